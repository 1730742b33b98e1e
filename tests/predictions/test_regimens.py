"""New doses in place of an experiment's own, against closed forms."""

import dosing
import numpy as np
import pytest
from sbml_problems import sbml, write_problem
from scipy.optimize import minimize_scalar

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab.predictions import read_predictions
from pypesto_identifiability.adapters.predictor import make_predictor
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.cli.commands import app
from pypesto_identifiability.core.likelihood.likelihood import Purpose

CHI2, QUICK = pid.Threshold.chi_square(0.95), pid.TraceOptions(budget=0)
TWICE_DAILY = pid.Dose("gut", 200, every=12, count=14)
DOSES, SAMPLES = dosing.generated_study(3, 4)
WEIGHT = DOSES[DOSES.ID == 2].WT.iloc[0]


def assert_is(estimation, prediction, truth):
    """`truth` takes the parameters by id. The gradient is by the scaled ones."""
    x = estimation.amici.centre * 1.1

    def at(x):
        return truth(estimation.by_id(x))

    predictor = make_predictor(estimation, [prediction])
    expected = [(at(x + step) - at(x - step)) / 2e-5 for step in 1e-5 * np.eye(len(x))]
    # The second takes the shortcuts, and ends a pre-equilibration sooner.
    for purpose, error in ((Purpose.REPORT, 1e-6), (Purpose.REFINE, 1e-5)):
        value, slopes = predictor.evaluate(x, [0], True, purpose)
        assert value[0] == pytest.approx(at(x), rel=error, abs=1e-7)
        assert slopes[0] == pytest.approx(expected, rel=1e-4, abs=1e-5 * (1 + abs(value[0])))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return dosing.write_study(tmp_path_factory.mktemp("study"), DOSES, SAMPLES)


@pytest.fixture(scope="module")
def problem(path):
    return pid.load_petab(path)


@pytest.fixture(scope="module")
def study(problem):
    return read_problem(problem)


def oral(p, time, starts=tuple(range(0, 168, 12)), amount=200, weight=WEIGHT):
    central = dosing.bateman(p["ka_2"], p["CL"] / p["V"], time, starts, [amount] * len(starts))
    return central / (p["V"] * weight / 70)


def infused(k, time, starts, amount, duration):
    since = np.maximum(time - np.array(starts, float), 0)
    running = np.minimum(since, duration)
    return (
        amount / duration / k * (1 - np.exp(-k * running)) * np.exp(-k * (since - running))
    ).sum()


def last_peak(p):
    return -minimize_scalar(lambda t: -oral(p, t), bounds=(156, 168), options={"xatol": 1e-9}).fun


@pytest.mark.parametrize(
    ("output", "time", "doses", "truth"),
    [
        ("conc", 100, [TWICE_DAILY], lambda p: oral(p, 100)),
        ("gut", 0, [TWICE_DAILY], lambda p: 200),
        ("gut", 1, [pid.Dose("gut", 200, start=2)], lambda p: 0),
        ("gut", 2, [pid.Dose("gut", 200, start=2), pid.Dose("gut", 1, start=2)], lambda p: 201),
        (
            "gut",
            0.3,
            [pid.Dose("gut", 1, every=0.1, count=9)],
            lambda p: np.exp(-p["ka_2"] * 0.1 * np.arange(4)).sum(),
        ),
        ("conc", 30, [], lambda p: 0),
        ("conc", np.inf, [TWICE_DAILY], lambda p: 0),
        ("central", 7, [pid.Dose("central", 50)], lambda p: 50 * np.exp(-7 * p["CL"] / p["V"])),
        (
            "conc",
            9,
            [pid.Dose("gut", "3 * WT * CL / ka_2", start=1)],
            lambda p: oral(p, 9, [1], 3 * WEIGHT * p["CL"] / p["ka_2"]),
        ),
        ("auc(central, 0, inf)", None, [TWICE_DAILY], lambda p: 2800 * p["V"] / p["CL"]),
        ("peak(conc, 0, 170)", None, [TWICE_DAILY], last_peak),
        ("trough(conc, 150, 160)", None, [TWICE_DAILY], lambda p: oral(p, 156)),
        (
            "at(conc, 30) - at(conc, 30, ID_2)",
            None,
            [TWICE_DAILY],
            lambda p: oral(p, 30) - dosing.concentration_after(DOSES, 2, p, 30),
        ),
    ],
)
def test_boluses(study, output, time, doses, truth):
    assert_is(study, pid.Prediction(output, time, condition="ID_2", doses=doses), truth)


@pytest.mark.parametrize("time", [0, 1, 3, 6.5, 8, 30])
@pytest.mark.parametrize("duration", [3, 4, 9])
def test_infusions_that_pause_touch_and_overlap(study, time, duration):
    doses = [pid.Dose("central", "10 * V", every=4, count=3, duration=duration)]
    prediction = pid.Prediction("central", time, condition="ID_2", doses=doses)
    assert_is(
        study,
        prediction,
        lambda p: infused(p["CL"] / p["V"], time, [0, 4, 8], 10 * p["V"], duration),
    )


def test_a_regimen_takes_as_many_solves_however_long_it_is(study, solves):
    def count(doses, purpose):
        regimen = [pid.Dose("gut", 200, every=12, count=doses)]
        prediction = pid.Prediction("conc", 12 * doses, condition="ID_2", doses=regimen)
        predictor = make_predictor(study, [prediction])
        solves.clear()
        predictor.evaluate(study.amici.centre, [0], True, purpose)
        return len(solves)

    # One for the initial values, and one from each state.
    assert count(5, Purpose.TRACE) == count(500, Purpose.TRACE) == 3
    assert count(20, Purpose.REPORT) > 20


def test_the_tail_long_after_infusions_keeps_its_digits(study):
    doses = [pid.Dose("central", 100, every=4, count=9, duration=3)]
    prediction = pid.Prediction("central", 300, condition="ID_2", doses=doses)
    p = study.by_id(x := study.amici.centre)
    expected = infused(p["CL"] / p["V"], 300, range(0, 36, 4), 100, 3)
    [value], _ = make_predictor(study, [prediction]).evaluate(x, [0], False, Purpose.REFINE)
    assert expected < 1e-9
    assert value == pytest.approx(expected, rel=1e-4, abs=0)


def test_doses_with_set(study):
    changes = {"WT": 35, "gut": 40, "ka": 1}
    prediction = pid.Prediction("conc", 14, condition="ID_2", set=changes, doses=TWICE_DAILY)

    def truth(p):
        p = p | {"ka_2": 1}
        return oral(p, 14, weight=35) + oral(p, 14, [0], 40, weight=35)

    assert_is(study, prediction, truth)


@pytest.mark.parametrize(
    ("output", "fields", "cause"),
    [
        ("conc", {"doses": [pid.Dose("gutt", 1)]}, "Did you mean 'gut'"),
        ("conc", {"doses": [pid.Dose("gut", 1, start=-1)]}, "before 'ID_2' starts"),
        ("conc", {"doses": [pid.Dose("gut", "2 * G")]}, "no parameter 'G'"),
        ("conc", {"doses": [pid.Dose("gut", "ka_1")]}, "cannot read ka_1"),
        ("conc", {"doses": [pid.Dose("gut", "max(V, 1)")]}, "sums, products"),
        ("at(conc, 1, ID_1)", {"doses": [TWICE_DAILY]}, "would change nothing"),
        ("conc", {"doses": [TWICE_DAILY], "condition": None}, "needs a condition"),
    ],
)
def test_doses_that_cannot_be_given(study, output, fields, cause):
    with pytest.raises(pid.InputError, match=cause):
        make_predictor(study, [pid.Prediction(output, 1, **{"condition": "ID_2"} | fields)])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"amount": -1}, "amount must be"),
        ({"amount": np.nan}, "amount must be"),
        ({"count": 3}, "need every"),
        ({"count": 2.5, "every": 1}, "whole number"),
        ({"count": 2, "every": 0}, "every must be"),
        ({"duration": -1}, "duration must be"),
        ({"start": "noon"}, "start must be"),
        ({"state": 200}, "id of a state"),
    ],
)
def test_a_faulty_dose(fields, cause):
    with pytest.raises(pid.InputError, match=cause):
        pid.Dose(**{"state": "gut", "amount": 1} | fields)


def test_doses_need_a_model():
    estimation = read_problem(pid.model_problem(lambda p: p, [0.5], {"k": (0.1, 1)}, sigma=0.05))
    with pytest.raises(pid.InputError, match="AMICI model"):
        make_predictor(estimation, [pid.Prediction("k", doses=[TWICE_DAILY])])


@pytest.mark.parametrize(
    "text",
    [
        "formula\ttime\tdoses\nA\t1\tgut=200,every=12,count=14;central=2.5,duration=1\nA\t1\tnone\nA\t1\t\n",
        'Formula;Time;Doses\r\nA;1;"gut = 200; every = 12; count = 14; central = 2,5 duration=1"'
        "\r\nA;1;None\r\nA;1;\r\n",
    ],
)
def test_doses_in_a_table(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    found = [each.doses for each in read_predictions(tmp_path / "table.csv")[0]]
    assert found == [(TWICE_DAILY, pid.Dose("central", 2.5, duration=1)), (), None]


def test_bands_and_candidates(problem):
    fit, times = pid.fit(problem, n_starts=0), np.array([12.0, 100.0])
    given = {"condition": "ID_2", "doses": [TWICE_DAILY]}
    shared = {"threshold": CHI2, "options": QUICK}
    found = pid.confidence_band(problem, fit, "conc", times=times, **given, **shared)
    [band] = found.bands
    assert band.estimate == pytest.approx(oral(found.fit.parameters, times), rel=1e-6)
    witness = dict(zip(found.fit.parameters, band.upper_witnesses[1], strict=True))
    assert band.upper[1] == pytest.approx(oral(witness, 100), rel=1e-4)
    assert band.setting == "given 14 × 200 into gut every 12 from 0"

    # A larger dose stands out further from the additive noise.
    candidates = [
        pid.Prediction("conc", 0.5, condition="ID_2", doses=[pid.Dose("gut", amount)])
        for amount in (1, 1000)
    ]
    plan = pid.plan_experiments(problem, fit, candidates, targets=["ka_2"], **shared)
    assert "1000 into gut" in plan.best_set[0]


def test_the_command_stores_the_regimen(path, tmp_path):
    flags = f"--threshold chi2 --starts 0 --budget 0 --n-procs 1 --condition ID_2 -o {tmp_path}"
    asked = "--observable conc --times 100 --dose gut=200,every=12,count=14"
    for command in ("predict", "band"):
        app([command, str(path), *flags.split(), *asked.split()], standalone_mode=False)
    report = pid.Report.load(tmp_path)
    regimen = "given 14 × 200 into gut every 12 from 0"
    interval = report.intervals[f"conc at 100 in ID_2 {regimen}"]
    [band] = report.bands[0].bands
    assert band.setting == regimen
    assert interval.lower < oral(report.fit.parameters, 100) < interval.upper
    assert (band.lower[0], band.upper[0]) == pytest.approx(
        (interval.lower, interval.upper), rel=1e-3
    )


def decay_model(events=()):
    return sbml(
        compartments={"cell": 2},
        species={
            "A": ("cell", "concentration", 0, False),
            "B": ("cell", "concentration", 0, False),
        },
        parameters={"k": 0.3, "supply": 0, "load": 0},
        initial={"B": "load"},
        reactions=[("", "A", "supply * cell"), *((n, "", f"k * {n} * cell") for n in "AB")],
        events=events,
    )


def v1_problem(folder, conditions, before):
    path = write_problem(
        folder,
        decay_model(),
        parameter=[
            "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate",
            "k|log10|0.01|10|0.3|1",
        ],
        condition=conditions,
        observable=["observableId|observableFormula|noiseFormula", "level|A|1"],
        measurement=[
            "observableId|preequilibrationConditionId|simulationConditionId|time|measurement",
            f"level|{before}|single|1|6",
        ],
    )
    return read_problem(pid.load_petab(path))


@pytest.fixture(scope="module")
def in_v1(tmp_path_factory):
    return v1_problem(tmp_path_factory.mktemp("v1"), ["conditionId|load|A", "single|4|7"], "")


def decayed(p, *pairs):
    return sum(amount * np.exp(-p["k"] * since) for amount, since in pairs)


@pytest.mark.parametrize(
    ("dose", "truth"),
    [
        (pid.Dose("A", 2, every=3, count=2), lambda p: decayed(p, (2, 5), (2, 2))),
        (pid.Dose("A", "k", duration=2), lambda p: infused(p["k"], 5, [0], p["k"], 2)),
    ],
)
def test_doses_in_v1(in_v1, dose, truth):
    assert_is(in_v1, pid.Prediction("A", 5, doses=[dose]), truth)


def test_doses_after_a_pre_equilibration(tmp_path):
    estimation = v1_problem(tmp_path, ["conditionId|supply", "rest|3", "single|0"], "rest")
    prediction = pid.Prediction("A", 5, doses=[pid.Dose("A", "k", every=1, count=2)])
    assert_is(estimation, prediction, lambda p: decayed(p, (3 / p["k"] + p["k"], 5), (p["k"], 4)))


def test_an_initial_value_that_may_be_a_dose_is_left_to_the_user(in_v1):
    given = {"condition": "single", "doses": [pid.Dose("B", 2, start=1)]}
    with pytest.raises(pid.InputError, match="Say with set what B starts at"):
        make_predictor(in_v1, [pid.Prediction("B", 5, **given)])
    for changes, first in [({"load": 0}, 0), ({"B": 1}, 1)]:
        prediction = pid.Prediction("B", 5, set=changes, **given)
        assert_is(in_v1, prediction, lambda p, first=first: decayed(p, (first, 5), (2, 4)))


def with_own_infusion(folder, events):
    path = write_problem(
        folder,
        decay_model(events),
        parameter=["parameterId|lowerBound|upperBound|nominalValue|estimate", "k|0.01|10|0.3|true"],
        condition=[
            "conditionId|targetId|targetValue",
            *("start|A|7", "start|supply|10 * k", "stop|supply|0", "stop|A|A + 5"),
        ],
        experiment=["experimentId|time|conditionId", "treated|0|start", "treated|4|stop"],
        observable=["observableId|observableFormula|noiseFormula", "level|A|1"],
        measurement=["observableId|experimentId|time|measurement", "level|treated|6|3"],
    )
    return read_problem(pid.load_petab(path))


def test_an_experiments_own_infusion_gives_way(tmp_path):
    estimation = with_own_infusion(tmp_path, ())
    assert_is(
        estimation,
        pid.Prediction("A", 5),
        lambda p: decayed(p, (7, 5), (5, 1)) + infused(p["k"], 5, [0], 40 * p["k"], 4),
    )
    prediction = pid.Prediction("A", 5, doses=[pid.Dose("A", 2, start=1)])
    assert_is(estimation, prediction, lambda p: decayed(p, (2, 4)))


def test_a_model_with_events_gets_the_doses_compiled_in(tmp_path):
    estimation = with_own_infusion(tmp_path, [("time >= 3", {"A": "A / 2"})])
    doses = [pid.Dose("A", 2, every=3, count=2), pid.Dose("A", 6, start=4, duration=2)]

    def truth(p):
        # The event comes after the dose of its time.
        return decayed(p, (1, 5), (1, 2)) + infused(p["k"], 5, [4], 6, 2)

    assert_is(estimation, pid.Prediction("A", 5, doses=doses), truth)
