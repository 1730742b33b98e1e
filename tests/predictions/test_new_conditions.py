"""`set` gives what a condition of the tables gives, or a closed form."""

import numpy as np
import pytest
from sbml_problems import sbml, write_problem

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.predictor import make_predictor
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.likelihood import Purpose
from pypesto_identifiability.core.optimize.precision import tighten

K = 0.3


def species(*names):
    return dict.fromkeys(names, ("cell", "concentration", 1, False))


@pytest.fixture(scope="module")
def primed(tmp_path_factory):
    """In v1. A relaxes to `supply` / k, in some conditions from a pre-equilibration."""
    model = sbml(
        compartments={"cell": 1},
        species=species("A", "B", "C"),
        parameters={"k": K, "supply": 0},
        initial={"C": "2 * B"},
        reactions=[("", "A", "supply"), *((name, "", f"k * {name}") for name in "ABC")],
    )
    path = write_problem(
        tmp_path_factory.mktemp("primed"),
        model,
        parameter=[
            "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate",
            f"k|lin|0.01|10|{K}|1",
        ],
        condition=["conditionId|supply|A", "rest|3|", "washed|0|", "loaded|1|7"],
        observable=["observableId|observableFormula|noiseFormula", "level|A|1"],
        measurement=[
            "observableId|preequilibrationConditionId|simulationConditionId|time|measurement",
            *("level|rest|washed|1|7", "level||loaded|1|6"),
        ],
    )
    return read_problem(pid.load_petab(path))


@pytest.fixture(scope="module")
def dosed(tmp_path_factory):
    """In v2. A starts at `dose` and decays. It gets 5 more at the time 4, or once it is gone."""
    model = sbml(
        compartments={"cell": 1},
        species=species("A"),
        parameters={"k": K, "dose": 1, "supply": 0},
        initial={"A": "dose"},
        reactions=[("", "A", "supply"), ("A", "", "k * A")],
    )
    path = write_problem(
        tmp_path_factory.mktemp("dosed"),
        model,
        parameter=[
            "parameterId|lowerBound|upperBound|nominalValue|estimate",
            f"k|0.01|10|{K}|true",
        ],
        condition=["conditionId|targetId|targetValue", "small|dose|2", "more|A|A + 5"],
        experiment=[
            "experimentId|time|conditionId",
            "once|0|small",
            "twice|0|small",
            "twice|4|more",
            "rested|-inf|small",
            "rested|0|more",
        ],
        observable=["observableId|observableFormula|noiseFormula", "level|A|1"],
        measurement=[
            "observableId|experimentId|time|measurement",
            "level|once|1|2",
            "level|twice|6|3",
            "level|rested|1|4",
        ],
    )
    return read_problem(pid.load_petab(path))


def assert_is(estimation, prediction, truth):
    predictor = make_predictor(estimation, [prediction])
    value, slope = predictor.evaluate(np.array([K]), [0], True, Purpose.REPORT)
    assert value[0] == pytest.approx(truth(K), rel=1e-6)
    assert slope[0, 0] == pytest.approx(
        np.imag(truth(K + 1e-30j)) / 1e-30, rel=1e-4, abs=1e-5 * value[0]
    )


def relaxed(start, supply, k):
    return supply / k + (start - supply / k) * np.exp(-2 * k)


@pytest.mark.parametrize(
    ("output", "condition", "changes", "truth"),
    [
        ("A", "washed", {"supply": 9}, lambda k: relaxed(3 / k, 9, k)),
        ("A", "washed", {"A": 4}, lambda k: relaxed(4, 0, k)),
        ("A", "loaded", {"A": 4, "supply": 2}, lambda k: relaxed(4, 2, k)),
        ("A", "rest", {"A": 4}, lambda k: relaxed(4, 3, k)),
        ("A", "loaded", {"k": 1}, lambda k: relaxed(7, 1, 1)),
        ("C", "loaded", {"C": 4}, lambda k: relaxed(4, 0, k)),
        ("A + C", "loaded", {"B": 4, "A": 0}, lambda k: relaxed(8, 1, k)),
    ],
)
def test_changes_in_v1(primed, output, condition, changes, truth):
    assert_is(primed, pid.Prediction(output, 2, condition=condition, set=changes), truth)


@pytest.mark.parametrize(("name", "cause"), [("k", "pre-equilibration"), ("C", "a column for it")])
def test_what_amici_cannot_change_after_a_preequilibration(primed, name, cause):
    with pytest.raises(pid.InputError, match=cause):
        make_predictor(primed, [pid.Prediction("A", 2, condition="washed", set={name: 1})])


@pytest.mark.parametrize(
    ("prediction", "truth"),
    [
        (pid.Prediction("A", 2, condition="once", set={"supply": 3}), lambda k: relaxed(2, 3, k)),
        (pid.Prediction("dose / k", condition="once"), lambda k: 2 / k),
        (
            pid.Prediction("level", 6, condition="twice", set={"dose": 9}),
            lambda k: 9 * np.exp(-6 * k) + 5 * np.exp(-2 * k),
        ),
        (pid.Prediction("A", 2, condition="rested", set={"supply": 3}), lambda k: relaxed(5, 3, k)),
        (pid.Prediction("A", 2, condition="rested", set={"A": 4}), lambda k: relaxed(4, 0, k)),
        (pid.Prediction("ec50(A, dose, 1, 9, 6, twice)"), lambda k: 5),
    ],
)
def test_changes_in_v2(dosed, prediction, truth):
    assert_is(dosed, prediction, truth)


def test_experiments_that_still_differ_need_a_name(dosed):
    with pytest.raises(pid.InputError, match="needs a condition"):
        make_predictor(dosed, [pid.Prediction("A", 6, set={"dose": 9})])


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("auc(A, 0, inf, twice)", lambda k: 7 / k),
        ("peak(A, 0, 10, twice)", lambda k: 5 + 2 * np.exp(-4 * k)),
        ("trough(A, 0, 6, twice)", lambda k: 2 * np.exp(-4 * k)),
        ("peak_time(A, 0, 10, twice)", lambda k: 4),
        ("time_to(A, 3, 0, 10, twice)", lambda k: 4),
        ("time_to(A, 3, 4.5, 10, twice)", lambda k: 4 + np.log((5 + 2 * np.exp(-4 * k)) / 3) / k),
    ],
)
def test_a_second_dose_needs_no_differences(dosed, formula, truth):
    before = dosed.likelihood.meter.objective_calls
    assert_is(dosed, pid.Prediction(formula), truth)
    assert dosed.likelihood.meter.objective_calls - before <= 5


def test_a_changed_condition_follows_tighter_tolerances(load_example):
    estimation = read_problem(load_example("two_doses"))
    predictor = make_predictor(estimation, [pid.Prediction("gut", 2, set={"gut": 3})])
    x = np.array([5.0, 0.25, 1, 0.5])

    def error():
        return abs(predictor.evaluate(x, [0], False, Purpose.REPORT)[0][0] / (3 * np.exp(-10)) - 1)

    loose = error()
    assert tighten(estimation.likelihood, [x], 1e-10)
    assert error() < loose / 10 < 1e-6
