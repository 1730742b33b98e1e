"""What the PEtab specification says and AMICI's importer misses, against closed forms."""

import copy

import numpy as np
import petab.v1
import petab.v2
import pytest
from pypesto.petab import PetabImporter
from sbml_problems import sbml, write_problem
from small_problems import CHI2, Z, assert_ends

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab.build import compiled_model
from pypesto_identifiability.adapters.petab.check import read_petab
from pypesto_identifiability.adapters.petab.formulas import long_formulas
from pypesto_identifiability.adapters.pypesto.fits import read_starts
from pypesto_identifiability.adapters.pypesto.problem import read_problem

FIT = {"a0": 5, "s": 1}
LONG_SUM = " + ".join(f"s * S / {601 * (i + 1)} * {i + 1}" for i in range(601))


def model(inflow):
    return sbml(
        compartments={"cell": 1.0, "room": 9.0},
        species=dict.fromkeys("ABS", ("cell", "concentration", 1.0, False))
        | {"G": ("room", "concentration", 0.0, False)},
        parameters={"a0": 0.0, "kb": 0.0, "kbase": 0.25, "u": 1.0, "F": 5.0, "F0": 0.0, "u0": 0.0},
        initial={"a0": "2", "S": "a0", "kb": "2 * kbase", "F0": "F", "u0": "u", "room": "F / 5"},
        reactions=[
            ("B", None, "kb * B"),
            (None, "A", inflow),
            ("A", None, "A"),
            (None, "G", "1 - G"),
        ],
        events=[("time >= 5", {"F": "2 * F"})],
    )


V1 = {
    "model": model("piecewise(u, time < 100, 3 * u)"),
    "parameter": [
        "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate",
        "a0|lin|0|10|5|1",
        "s|lin|0.5|2|1|1",
    ],
    "condition": ["conditionId|kb", "slow|0.1", "fast|2", "usual|"],
    "observable": [
        "observableId|observableFormula|noiseFormula",
        "start|S|0.5",
        "decay|B|1",
        "kept|F0 + room + G|1",
        "level|s * A|0.1",
        f"many|{LONG_SUM}|1",
    ],
    "measurement": [
        "observableId|simulationConditionId|time|measurement",
        "start|slow|0|5",
        f"decay|slow|1|{np.exp(-0.1)}",
        f"decay|fast|1|{np.exp(-2)}",
        f"decay|usual|1|{np.exp(-0.5)}",
        "level|slow|50|1",
        f"kept|slow|6|{7 - np.exp(-6)}",
    ],
}
V2 = {
    "model": model("u"),
    "parameter": [
        "parameterId|lowerBound|upperBound|nominalValue|estimate",
        "a0|0|10|5|true",
        "s|0.5|2|1|true",
    ],
    "condition": ["conditionId|targetId|targetValue", "low|u|1", "high|u|3", "reset|F|1"],
    "experiment": [
        "experimentId|time|conditionId",
        "steps|0|low",
        "steps|10|high",
        "clash|0|",
        "clash|5|reset",
        "rest|-inf|high",
    ],
    "observable": [
        "observableId|observableFormula|noiseFormula",
        "start|S|0.5",
        "level|A|1",
        "doubled|F|1",
        "kept|u0 + F0|1",
        "late|s * piecewise(A, time > 1, 0)|0.1",
        "root|sqrt(S + 4)|1e6",
    ],
    "measurement": [
        "observableId|experimentId|time|measurement",
        "start|steps|0|5",
        "level|steps|inf|3",
        "level|rest|2|3",
        "kept|steps|inf|6",
        "doubled|clash|6|2",
        "late|clash|0.5|0",
        "late|clash|2|1",
        "root|clash|2|3",
    ],
}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return {v: write_problem(tmp_path_factory.mktemp("v"), **t) for v, t in ((1, V1), (2, V2))}


@pytest.fixture(scope="module")
def problems(paths):
    return {version: pid.load_petab(path) for version, path in paths.items()}


def assert_fits_exactly(problem):
    """The tables' measurements are the closed forms."""
    x = problem.x_guesses[0]
    point = read_problem(problem).terms.evaluate(x)
    np.testing.assert_allclose(point.source.residuals * point.source.sigma, 0, atol=1e-5)
    assert problem.objective(x) == pytest.approx(point.value, abs=1e-6)


def petab_problem(version, path):
    return (petab.v1 if version == 1 else petab.v2).Problem.from_yaml(str(path))


@pytest.mark.parametrize("version", [1, 2])
def test_tables_override_initial_assignments_and_periods_precede_events(problems, version):
    assert_fits_exactly(problems[version])
    found = pid.parameter_profile(problems[version], FIT, threshold=CHI2)
    assert_ends(found.parameters["a0"], 5 - Z / 2, 5 + Z / 2)
    assert_ends(found.parameters["s"], 1 - Z / 10, 1 + Z / 10)


def test_predictions_after_a_late_step_and_of_a_long_sum(problems):
    asked = [
        pid.Prediction("level", np.inf, condition="usual", label="steady"),
        pid.Prediction("many", 1, condition="usual", label="long"),
    ]
    found = pid.prediction_profile(problems[1], FIT, asked, threshold=CHI2).predictions
    assert_ends(found["steady"], 3 - 0.3 * Z, 3 + 0.3 * Z)
    assert found["long"].estimate == pytest.approx(5, rel=1e-4)


def test_a_v1_measurement_at_the_steady_state_after_a_late_step(tmp_path):
    rows = [*V1["measurement"], "level|fast|inf|3"]
    assert_fits_exactly(pid.load_petab(write_problem(tmp_path, **V1 | {"measurement": rows})))


@pytest.mark.parametrize("version", [1, 2])
def test_a_problem_that_petab_has_read(paths, problems, version):
    given = petab_problem(version, paths[version])
    before = copy.deepcopy(given)
    problem = pid.load_petab(given)
    assert_fits_exactly(problem)
    assert read_problem(problem).describe().hash == read_problem(problems[version]).describe().hash
    assert given.model.sbml_model.toSBML() == before.model.sbml_model.toSBML()
    assert given.condition_df.equals(before.condition_df)


@long_formulas()
def imported_by_pypesto(version, path):
    """With the build that load_petab made, which spares one: the tables decide the refusal."""
    mended = read_petab(path)[0]
    folder = compiled_model(mended, "test")
    importer = PetabImporter(
        mended, output_folder=str(folder), model_name=folder.name, validate_petab=False
    )
    problem = importer.create_problem()
    parts = getattr(problem.objective, "_objectives", [problem.objective])
    parts[0].amici_object_builder.petab_problem = petab_problem(version, path)
    return problem


@pytest.mark.parametrize(
    ("version", "causes"),
    [
        (1, ["initial assignment of a0", "initial value of kb", "F0 keeps"]),
        (2, ["initial assignment of a0", "event event0 comes after", "steady state of steps"]),
    ],
)
def test_pypestos_own_import_is_refused_with_the_way_out(paths, version, causes):
    with pytest.raises(pid.InputError, match="load_petab") as refusal:
        pid.fit(imported_by_pypesto(version, paths[version]), 0)
    for cause in causes:
        assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("tables", "changes", "cause"),
    [
        (
            V2,
            {
                "observable": [
                    "observableId|observableFormula|noiseFormula|observablePlaceholders",
                    "one|s * gain * S|1|gain",
                    "two|gain * A|1|gain",
                ],
                "measurement": [
                    "observableId|experimentId|time|measurement|observableParameters",
                    "one|steps|1|5|2",
                    "two|steps|1|5|3",
                ],
            },
            "row 3: the placeholder gain is declared by one already",
        ),
        (
            V2,
            {
                "experiment": [
                    "experimentId|time|conditionId",
                    "steps|0|low",
                    "clash|1|reset",
                    "rest|0|",
                ]
            },
            "row 7: the time 0.5 lies before the start of the simulation, at 1",
        ),
        (
            V1,
            {"observable": [*V1["observable"][:5], "bits|log(abs(A), 2)|1"]},
            "row 6: in v1, AMICI and petab disagree",
        ),
        (
            V1,
            {"model": V1["model"].replace('id="kbase" value="0.25"', 'id="kbase"')},
            "kbase has no value",
        ),
        (
            V1,
            {"parameter": [*V1["parameter"], "F|lin|0|9|1|1"]},
            "row 4: the model sets F by a rule or an event",
        ),
    ],
)
def test_what_has_no_one_meaning_is_refused(tmp_path, tables, changes, cause):
    with pytest.raises(pid.InputError, match=cause):
        pid.check_petab(write_problem(tmp_path, **tables | changes))


def test_the_control_group_of_liu_gets_no_virus(load_benchmark):
    problem = load_benchmark("Liu")
    x = problem.x_guesses[0]
    assert problem.objective(x) == pytest.approx(723.357, abs=1e-3)
    assert read_problem(problem).terms.evaluate(x).value == pytest.approx(723.357, abs=1e-3)


def test_zhao_has_a_zero_on_a_log_scale(load_benchmark):
    problem = load_benchmark("Zhao")
    assert -np.inf in problem.x_fixed_vals
    [start] = read_starts(problem, pid.fit(problem, 0))
    assert start.objective <= problem.objective(problem.x_guesses[0])
    assert problem.objective(start.x) == pytest.approx(start.objective, abs=1e-3)
