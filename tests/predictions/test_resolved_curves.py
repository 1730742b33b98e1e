"""No excursion, pulse or jump of a curve is missed, and no value is the solver's noise."""

import dosing
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sbml_problems import sbml, write_problem
from scipy import optimize
from small_problems import CHI2, assert_ends

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.predictor import make_predictor
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.likelihood import Purpose

seeded = settings(derandomize=True, deadline=None, max_examples=25)
BOUNDS = {"a": (1e-3, 1e3), "b": (1e-3, 1e3)}
PLANE = pid.model_problem(lambda p: p, [10.0, 0.3], BOUNDS, np.array([0.1, 0.003]))
DOSE_TIMES = np.arange(0, 168, 24)
DOSED = " + ".join(
    f"a * (exp(-b * max(time - {d}, 0)) - exp(-2 * max(time - {d}, 0)))" for d in DOSE_TIMES
)


def computed(problem, formula, x, purpose=Purpose.REPORT, **fields):
    predictor = make_predictor(read_problem(problem), [pid.Prediction(formula, **fields)])
    values, slopes = predictor.evaluate(np.array(x, float), [0], True, purpose)
    return values[0], slopes[0]


def assert_is(problem, formula, truth, x, share=1e-6, **fields):
    """In its value and its gradient, of which `truth` is a function of x."""
    x = np.array(x, float)
    value, slopes = computed(problem, formula, x, **fields)
    steps = 1e-6 * np.diag(x)
    expected = [(truth(x + step) - truth(x - step)) / 2e-6 for step in steps]
    assert value == pytest.approx(truth(x), rel=share)
    size = max(*np.abs(expected), abs(value))
    assert slopes * x == pytest.approx(expected, abs=1e-3 * size)


def crossings(curve, level, last):
    grid = np.linspace(0, last, 20001)
    cells = np.flatnonzero(np.diff(curve(grid) > level))
    return np.array(
        [optimize.brentq(lambda t: curve(t) - level, *grid[i : i + 2], xtol=1e-13) for i in cells]
    )


def time_above(curve, level, last):
    return np.sum(np.diff(crossings(curve, level, last))[::2])


def dosed(x):
    def curve(times):
        since = np.maximum(np.subtract.outer(times, DOSE_TIMES), 0)
        return x[0] * (np.exp(-x[1] * since) - np.exp(-2 * since)).sum(axis=-1)

    return curve


@pytest.mark.parametrize("level", [1, 5.9, 6.08, 6.085])
def test_each_excursion_of_repeated_doses_counts(level):
    formula = f"auc({DOSED} > {level}, 0, 168)"
    assert_is(PLANE, formula, lambda x: time_above(dosed(x), level, 168), [10, 0.3])


def test_the_interval_of_the_time_above_a_level():
    twin = pid.Prediction(lambda p: time_above(dosed([p["a"], p["b"]]), 5.9, 168), label="twin")
    asked = pid.Prediction(f"auc({DOSED} > 5.9, 0, 168)", label="above")
    fit, quick = {"a": 10, "b": 0.3}, pid.TraceOptions(budget=0)
    found = pid.prediction_profile(PLANE, fit, [asked, twin], threshold=CHI2, options=quick)
    assert found.predictions["above"].estimate == pytest.approx(4.55, abs=0.005)
    assert_ends(found.predictions["above"], *found.intervals["twin"])


PULSES = {
    "exp(-u^2)": np.sqrt(np.pi),
    "exp(-abs(u))": 2,
    "1 / cosh(u)^2": 2,
    "(tanh(u + 1) - tanh(u - 1)) / 2 / tanh(1)": 2 / np.tanh(1),
    "max(1 - u^2, 0)": 4 / 3,
    "piecewise(1, u > -1 && u < 1, 0)": 2,
}


@seeded
@given(st.sampled_from(list(PULSES)), st.floats(50, 950), st.floats(-3, 0), st.integers(-6, 6))
def test_a_pulse_of_any_shape_and_width_in_any_unit(shape, centre, log_width, decades):
    centre, width, last = np.array([centre, 10**log_width, 1000]) * 10.0**decades
    pulse = shape.replace("u", f"((time - {centre}) / {width})")
    assert_is(PLANE, f"peak(a * {pulse} + 1, 0, {last})", lambda x: x[0] + 1, [10, 1], 2e-3)
    for end in (last, "inf"):
        area = f"auc(a * {pulse}, 0, {end})"
        assert_is(PLANE, area, lambda x: x[0] * width * PULSES[shape], [10, 1], share=1e-3)


def test_a_brief_pulse_has_its_interval():
    pulse = "a * exp(-((time - 333) / 0.3)^2) + 1"
    formulas = [f"peak({pulse}, 0, 1000)", f"time_to({pulse} + time / 100, 6, 0, 1000)"]
    found = pid.prediction_profile(
        PLANE, {"a": 10, "b": 0.3}, list(map(pid.Prediction, formulas)), threshold=CHI2
    )

    def reached(a):
        return optimize.brentq(
            lambda t: a * np.exp(-(((t - 333) / 0.3) ** 2)) + t / 100 - 5, 0, 333
        )

    assert_ends(found.predictions[formulas[0]], 11 - 0.196, 11 + 0.196)
    assert_ends(found.predictions[formulas[1]], reached(10.196), reached(9.804))


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("peak_time(exp(-((time - 30 * a) / 0.01)^2), 0, 1000)", lambda x: 30 * x[0]),
        ("trough(1 - a / (1 + ((time - 333) / 1e-3)^2), 0, 1000)", lambda x: 1 - x[0]),
        (
            "peak(a * (time - 333) * exp(-(time - 333)^2 / 2e-4), 0, 1000)",
            lambda x: x[0] / 164.8721271,
        ),
        (
            "auc(sin(0.2 * 3.141592653589793 * time) > 0.9999, 0, 1000) * a",
            lambda x: x[0] * 1000 * np.arccos(0.9999) / np.pi,
        ),
        ("peak(a * at(exp(-((time - 333) / 0.3)^2), time - 0.1), 1, 1000)", lambda x: x[0]),
        (
            "auc(exp(-time) + a * exp(-((time - 333) / 0.3)^2), 0, inf)",
            lambda x: 1 + x[0] * 0.3 * np.sqrt(np.pi),
        ),
        ("auc(exp(-b * time) * sin(time), 0, inf)", lambda x: 1 / (1 + x[1] ** 2)),
        (
            "auc(exp(-1e9 * b * time) + 1e-18 * exp(-1e-9 * a * time), 0, inf)",
            lambda x: 1e-9 / x[0] + 1e-9 / x[1],
        ),
        ("auc(a / (1 + time)^1.5, 0, inf)", lambda x: 2 * x[0]),
        ("time_to(a * exp(-b * time), 1e-30, 0, 1000)", lambda x: np.log(1e30 * x[0]) / x[1]),
        (
            "1e100 * trough(a * exp(-b * time), 0, 1000)",
            lambda x: 1e100 * x[0] * np.exp(-1000 * x[1]),
        ),
    ],
)
def test_features_of_other_kinds(formula, truth):
    assert_is(PLANE, formula, truth, [10, 0.3])


@pytest.fixture(scope="module")
def theophylline(shared, tmp_path_factory):
    problem = pid.load_petab(dosing.theophylline(shared, tmp_path_factory.mktemp("doses")))
    fit = pid.fit(problem, n_starts=0)
    return problem, fit, fit.optimize_result[0].x


def subject_4(shared, problem, x):
    parameters = dict(zip(problem.x_names, x, strict=True))
    return lambda times: dosing.concentration(shared, 4, parameters, times)


@pytest.mark.parametrize("level", [4, 8.5, 8.62])
def test_each_excursion_after_a_period_counts(shared, theophylline, level):
    problem, _, x = theophylline

    def truth(x):
        return time_above(subject_4(shared, problem, x), level, 168)

    assert_is(problem, f"auc(conc > {level}, 0, 168, ID_4)", truth, x, share=1e-4)


def test_the_figure_of_the_fit_has_every_peak(shared, theophylline):
    problem, fit, x = theophylline
    quick = pid.TraceOptions(budget=0)
    found = pid.parameter_profile(problem, fit, threshold=CHI2, parameters=["CL"], options=quick)
    [series] = [each for each in found.fit.series if each.condition == "ID_4"]
    fine = np.linspace(0, 168, 20001)
    curve, truth = np.interp(fine, series.curve_times, series.curve), subject_4(shared, problem, x)
    assert curve[(fine > 120) & (fine < 144)].max() == pytest.approx(8.63, abs=0.01)
    assert curve == pytest.approx(truth(fine), abs=0.015)
    assert len(series.curve) < 500


@pytest.fixture(scope="module")
def injections(tmp_path_factory):
    """A bolus each day, and brief pulses of `flag` and `burst` at times that only a state tells."""
    model = sbml(
        compartments={},
        species={},
        parameters={"x": 0, "clock": 0, "burst": 0, "flag": 0, "k": 0.3, "dose": 10},
        initial={},
        rates={
            "x": "-k * x",
            "clock": "1",
            "burst": "dose / (1 + ((clock - 33) / 0.01)^2)^1.5 * (33 - clock) / 0.01^2",
        },
        events=[
            ("sin(2 * pi * (time - 1) / 24) > 0", {"x": "x + dose"}),
            ("clock > 0.7", {"flag": "1"}),
            ("clock > 0.701", {"flag": "0"}),
        ],
    )
    times = np.array([2, 5, 12, 30, 75, 100])
    rows = zip(times, injected([0.3, 10])(times), strict=True)
    yaml = write_problem(
        tmp_path_factory.mktemp("injections"),
        model,
        condition=["conditionId|targetId|targetValue", "rest|x|0"],
        experiment=["experimentId|time|conditionId", "c|0|rest"],
        observable=[
            "observableId|observableFormula|noiseFormula",
            "level|x|0.1",
            "high|piecewise(1, x > 9.99, 0)|1",
        ],
        measurement=[
            "observableId|experimentId|time|measurement",
            *(f"level|c|{time}|{value}" for time, value in rows),
            "high|c|100|0",
        ],
        parameter=[
            "parameterId|lowerBound|upperBound|nominalValue|estimate",
            "k|0.01|10|0.3|true",
            "dose|1|100|10|true",
        ],
    )
    return pid.load_petab(yaml)


def injected(x):
    def curve(times):
        since = np.subtract.outer(times, DOSE_TIMES + 1)
        return x[1] * (np.exp(-x[0] * abs(since)) * (since > 0)).sum(axis=-1)

    return curve


def after_doses(x):
    return injected(x)(DOSE_TIMES + 1 + 1e-12)


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("auc(x > 9.9, 0, 168)", lambda x: np.log(after_doses(x) / 9.9).sum() / x[0]),
        ("auc(high, 0, 168)", lambda x: np.log(after_doses(x) / 9.99).sum() / x[0]),
        ("peak(x, 0, 168)", lambda x: after_doses(x).max()),
        ("auc(x, 0, 168)", lambda x: (7 * x[1] - injected(x)(168)) / x[0]),
        ("auc(dose * flag, 0, 168)", lambda x: x[1] * 0.001),
        ("peak(burst, 0, 1000)", lambda x: x[1] * (1 - 1 / np.hypot(1, 3300))),
        ("peak(x * exp(-((time - 99) / 1e-3)^2), 0, 168)", lambda x: injected(x)(99)),
    ],
)
def test_events_and_pulses_of_a_compiled_model(injections, formula, truth):
    assert_is(injections, formula, truth, [0.3, 10], share=2e-4)


def test_the_figure_and_a_band_jump_at_each_dose(injections):
    fit, quick = {"k": 0.3, "dose": 10}, pid.TraceOptions(budget=0)
    found = pid.confidence_band(injections, fit, "level", threshold=CHI2, options=quick)
    [band], series = found.bands, next(s for s in found.fit.series if s.observable == "level")
    fine = np.linspace(0.003, 100, 20000)
    truth = injected([0.3, 10])(fine)
    assert np.interp(fine, series.curve_times, series.curve) == pytest.approx(truth, abs=0.015)
    assert np.interp(fine, band.times, band.estimate) == pytest.approx(truth, abs=0.5)
    assert (band.lower <= band.estimate).all()


@pytest.fixture(scope="module")
def two_doses(load_example):
    problem = load_example("two_doses")
    return problem, pid.fit(problem, n_starts=0)


def tail(p, time):
    ka, ke = p["k_abs"], p["k_elim"]
    return 20 * ka / (ka - ke) * (np.exp(-ke * time) - np.exp(-ka * time))


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("at(concentration, 200)", lambda p: tail(p, 200)),
        ("at(concentration, 100)", lambda p: tail(p, 100)),
        ("at(log10(plasma), 200)", lambda p: np.log10(tail(p, 200))),
        ("trough(plasma, 1, 200)", lambda p: tail(p, 200)),
    ],
)
def test_a_value_under_the_solvers_error_is_computed_more_exactly(two_doses, formula, truth):
    asked = [pid.Prediction(formula, condition="high", label="y"), pid.Prediction(truth, label="t")]
    found = pid.prediction_profile(
        *two_doses, asked, threshold=CHI2, options=pid.TraceOptions(budget=0)
    )
    assert found.verdicts["y"] == "identifiable"
    assert found.predictions["y"].estimate == pytest.approx(truth(found.fit.parameters), 1e-4, 0)
    assert found.intervals["y"] == pytest.approx(found.intervals["t"], rel=0.02, abs=0)


@pytest.mark.parametrize(
    ("formula", "time"), [("concentration", 2000), ("gut", 200), ("plasma", np.inf)]
)
def test_what_stays_under_the_solvers_error_is_inconclusive(two_doses, formula, time):
    asked = pid.Prediction(formula, time, condition="high", label="y")
    found = pid.prediction_profile(*two_doses, asked, threshold=CHI2)
    assert found.verdicts["y"] == "inconclusive"
    assert found.intervals["y"] == (None, None)
    assert "lost in the ODE solver's error" in str(found.predictions["y"].notes[0])
