# What pypesto-ident init assumed. The files are yours to edit.
# The model gives no initial value to central and gut, so that is 0.
# data.csv: the columns are separated by commas.
# Of the columns, TIME is the time, ID is the subject or condition, AMT is the dose, II is the interval between doses, ADDL is the number of further doses and DV is the measured value.
# The column WT sets WT in each experiment.
# Added to gut, as amounts: 24 doses.
# To stay after a sample of the same time, doses come 1e-09 of that time later in 12 cases.
# As in NONMEM, a dose that ADDL implies follows a sample of its time.
# 4 experiments: ID_1, ID_2, ID_3 and ID_4.
# The model's initial values hold at time 0.
# The observable DV = Cp has 64 measurements, with normal noise of σ = sqrt(sigma_add^2 + (sigma_prop * DV)^2).
# Estimated: CL, from 5, between 0.05 and 500.
# Estimated: V, from 50, between 0.5 and 5000.
# Estimated: ka for each subject (ka_1 to ka_4), from 1, between 0.01 and 100.
# Estimated: sigma_add, from 0.7, between 4e-5 and 70.
# Estimated: sigma_prop, from 0.2, between 0.0001 and 10.
format_version: 2.0.0
model_files:
  model:
    location: model.xml
    language: sbml
parameter_files:
- parameters.tsv
observable_files:
- observables.tsv
measurement_files:
- measurements.tsv
condition_files:
- conditions.tsv
experiment_files:
- experiments.tsv
