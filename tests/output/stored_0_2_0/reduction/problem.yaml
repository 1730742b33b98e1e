# Written by pypesto-identifiability: 437ad597 1242e485 32c6c809 2d3c2807 d5554f2b a68ff03c
format_version: 1
parameter_file: parameters.tsv
problems:
- sbml_files:
  - model.xml
  observable_files:
  - observables.tsv
  measurement_files:
  - measurements.tsv
  condition_files:
  - conditions.tsv
