import subprocess
import sys

import pytest
from petab.v1.lint import measurement_table_has_timepoint_specific_mappings

from pypesto_identifiability.adapters.petab.check import Summary, check_petab
from pypesto_identifiability.core.errors import InputError

GAMMA = "gamma\tlog10\t0.01\t10\t0.5\t1"


def test_summaries(examples):
    assert check_petab(examples / "boarding_school" / "problem.yaml") == Summary(
        "boarding_school", 1, 3, 1, 1, 14, ()
    )
    assert check_petab(examples / "two_doses" / "problem.yaml") == Summary(
        "two_doses", 2, 4, 1, 2, 16, ()
    )


def test_a_check_is_silent_and_needs_no_amici(examples):
    code = (
        "import sys; from pypesto_identifiability.adapters.petab.check import check_petab\n"
        "for path in sys.argv[1:]: check_petab(path)\n"
        "print('amici' in sys.modules)"
    )
    paths = [examples / name / "problem.yaml" for name in ("boarding_school", "two_doses")]
    run = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("False\n", "")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("gamma|log10|10|0.01|0.5|1", "gamma has reversed bounds"),
        ("gamma|log10|0|10|0.5|1", "gamma has the scale log10, so its lower bound must be above 0"),
        ("gamma|lin||10|0.5|1", "gamma is estimated and needs two bounds"),
        ("gamma|lin|0|10||0", "gamma is not estimated, so it needs a finite nominalValue"),
        ("gamma|log2|0.01|10|0.5|1", "parameterScale 'log2' is not one of lin, log, log10"),
        ("gamma|lin|0.01|10|0.5|2", "estimate '2' is not 1, 0, true or false"),
        ("beta|lin|0.01|10|0.5|1", "beta is in parameters.tsv, row 3 already"),
        (
            "Gamma|lin|0|10|1|1",
            "parameterId 'Gamma' is not in the model or any other table. Did you mean 'gamma'?",
        ),
    ],
)
def test_faults_of_a_parameter(school, row, cause):
    school.replace("parameters.tsv", GAMMA, row.replace("|", "\t"))
    assert f"parameters.tsv, row 4: {cause}" in school.refusal()


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        (
            "measurements.tsv",
            "infected",
            "infectd",
            "row 2: observableId 'infectd' is not in the observable table. Did you mean 'infected'",
        ),
        ("measurements.tsv", "outbreak", "Outbreak", "Did you mean 'outbreak'?"),
        ("measurements.tsv", "\t1\t", "\t-1\t", "row 2: the time -1.0 lies before the start"),
        ("observables.tsv", "\tI\t", "\tI * gama\t", "row 2: in observableFormula, 'gama' is not"),
        ("observables.tsv", "\tI\t", "\t0,5 * I\t", "row 2, observableFormula: cannot be read"),
        ("observables.tsv", "\t15", "\t0", "row 2: noiseFormula must be above 0"),
        ("observables.tsv", "\tI\t", "\tcube(I)\t", "cube"),
        (
            "conditions.tsv",
            "\noutbreak",
            "\tn\noutbreak\t700",
            "the column 'n' is not in the model",
        ),
        ("conditions.tsv", "\noutbreak", "\tbeta\noutbreak\t1", "petab's linter: "),
        ("model.xml", "</sbml>", "", "model.xml: this is not well-formed XML"),
        ("model.xml", "<ci> gamma </ci>", "<ci> delta </ci>", "'delta'"),
        ("problem.yaml", "model.xml", "modell.xml", "Did you mean 'model.xml'?"),
        ("problem.yaml", "[measurements.tsv]", "[]", "no measurement table is listed"),
        (
            "problem.yaml",
            "measurements.tsv",
            "measurements.tsv, ./measurements.tsv",
            "listed twice",
        ),
        ("problem.yaml", "observable_files", "measurement_files", "line 7 repeats the key"),
        ("problem.yaml", "condition_files", "conditions_file", "Did you mean 'condition_files'?"),
        ("problem.yaml", "    observable", "\tobservable", "line 6 is not valid YAML"),
        ("problem.yaml", "version: 1", "version: 3", "format_version must be 1 or 2.0.0"),
        ("problem.yaml", "problems:", "extensions: {sciml: {}}\nproblems:", "extension 'sciml'"),
    ],
)
def test_faults_in_v1(school, name, old, new, cause):
    school.replace(name, old, new)
    assert cause in school.refusal()


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("experiments.tsv", "dose_10", "dose10", "row 2: conditionId 'dose10' is not in"),
        ("conditions.tsv", "gut", "Gut", "row 2: targetId 'Gut' is not in the model"),
        ("conditions.tsv", "\t10", "\tinf", "row 2: the targetValue must be finite"),
        ("measurements.tsv", "low", "lo", "row 2: experimentId 'lo' is not in"),
        ("measurements.tsv", "experimentId", "group", "no row has an experimentId"),
        ("problem.yaml", "sbml", "pysb", "only models with 'language: sbml'"),
    ],
)
def test_faults_in_v2(doses, name, old, new, cause):
    doses.replace(name, old, new)
    assert cause in doses.refusal()


def test_a_parameter_that_overrides_an_initial_assignment(doses):
    math = '<math xmlns="http://www.w3.org/1998/Math/MathML"><ci> k_elim </ci></math>'
    assignment = f'<initialAssignment symbol="k_abs">{math}</initialAssignment>'
    listed = f"<listOfInitialAssignments>{assignment}</listOfInitialAssignments>"
    doses.replace("model.xml", "<listOfReactions>", listed + "<listOfReactions>")
    assert not doses.read().model.sbml_model.getInitialAssignment("k_abs")
    assert "overrides the initial assignment of k_abs" in check_petab(doses.yaml).remarks[0]


def test_preequilibration_in_only_some_rows(school):
    school.table("conditions.tsv", "conditionId|N", "outbreak|763", "before|700")
    school.replace(
        "measurements.tsv", "measurement\n", "measurement\tpreequilibrationConditionId\n"
    )
    school.replace("measurements.tsv", "\t1\t3\n", "\t1\t3\tbefore\n")
    assert not measurement_table_has_timepoint_specific_mappings(school.read().measurement_df)


def test_faults_of_several_files_are_listed_together(school):
    school.replace("parameters.tsv", "\t0.01\t10\t", "\t10\t0.01\t")
    school.replace("measurements.tsv", "outbreak\t5", "other\t5")
    places = [line.split(":")[0] for line in school.refusal().splitlines()[1:]]
    assert places == ["- parameters.tsv, row 4", "- measurements.tsv, row 6"]


def test_nothing_to_estimate_and_no_data(school):
    school.write("parameters.tsv", school.text("parameters.tsv").replace("\t1\n", "\t0\n"))
    school.write("measurements.tsv", school.text("measurements.tsv").splitlines()[0])
    assert "nothing is estimated" in school.refusal()
    assert "there are no data" in school.refusal()


def test_a_log_scale_needs_positive_data(doses):
    columns = "observableId|observableFormula|noiseFormula|noiseDistribution"
    doses.table("observables.tsv", columns, "concentration|plasma|sigma|log-normal")
    doses.replace("measurements.tsv", "8.44", "0")
    assert "row 2: concentration is compared on a log scale" in doses.refusal()


def test_a_path_that_is_no_yaml_file(school):
    with pytest.raises(InputError, match=r"a folder, not a file. Did you mean .*problem.yaml"):
        check_petab(school.folder)
    with pytest.raises(InputError, match="the file is missing"):
        check_petab(school.folder / "nowhere" / "problem.yaml")
    with pytest.raises(InputError, match="YAML"):
        check_petab(school.folder / "model.xml")


def test_hierarchical_problems(school):
    school.replace("observables.tsv", "\tI\t", "\tscale * I\t")
    school.replace("parameters.tsv", "estimate", "estimate\tparameterType")
    school.replace("parameters.tsv", GAMMA, f"{GAMMA}\nscale\tlin\t0\t9\t1\t1\tscaling")
    assert "scale" in school.read().x_free_ids
    assert check_petab(school.yaml).remarks == (
        "hierarchical parameters are estimated like the others: scale",
    )
    school.replace("measurements.tsv", "measurement\n", "measurement\tmeasurementType\n")
    school.replace("measurements.tsv", "\t1\t3\n", "\t1\t3\tordinal\n")
    assert "row 2: ordinal data need hierarchical optimization" in school.refusal()


def test_a_compartment_size_in_a_condition_becomes_a_parameter(school):
    school.table("conditions.tsv", "conditionId|compartment", "outbreak|2", "usual|")
    problem = school.read()
    assert problem.condition_df.to_dict("list") == {"compartment_size": [2, 1]}
    assignment = problem.model.sbml_model.getInitialAssignment("compartment")
    assert assignment.getMath().getName() == "compartment_size"
