"""Formulas of parameters and time, which need no compiled model, against closed forms."""

import pickle

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from petab.v1.math import sympify_petab
from small_problems import CHI2, Line, Z, assert_ends, least_squares

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.predictor import make_predictor
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.functionals.sampling import default_times, refined_times
from pypesto_identifiability.core.likelihood.likelihood import Purpose, SimulationError

seeded = settings(derandomize=True, deadline=None, max_examples=25)
PLANE = read_problem(
    pid.model_problem(lambda p: p, [1.0, 1.0], {"a": (1e-3, 1e3), "b": (1e-3, 1e3)}, 1.0)
)
BATEMAN = "exp(-a * time) - exp(-b * time)"
rates = st.floats(-1.5, 0.5).map(lambda exponent: 10**exponent)


def computed(formula, a, b, **fields):
    predictor = make_predictor(PLANE, [pid.Prediction(formula, **fields)])
    x = np.array([a, b], float)
    value, slopes = predictor.evaluate(x, [0], True, Purpose.REPORT)
    assert predictor.evaluate(x, [0], False, Purpose.REPORT)[0] == pytest.approx(value)
    return value[0], slopes[0]


def assert_is(formula, truth, a, b, share=1e-6, **fields):
    """In its value and, by complex steps of the closed form, in its gradient."""
    value, slopes = computed(formula, a, b, **fields)
    expected = np.imag([truth(a + 1e-30j, b), truth(a, b + 1e-30j)]) / 1e-30
    assert value == pytest.approx(truth(a, b), rel=1e-7)
    assert slopes * [a, b] == pytest.approx(expected * [a, b], rel=share, abs=share * abs(value))


TRIGONOMETRIC = [
    name + end for name in ("sin", "cos", "tan", "sec", "csc", "cot") for end in ("", "h")
]
UNARY = [*TRIGONOMETRIC, *(f"arc{name}" for name in TRIGONOMETRIC)]
UNARY += ["exp", "log", "ln", "log2", "log10", "sqrt", "abs", "sign"]


def assert_as_petab(formula, a, b):
    expression = sympify_petab(formula)
    symbols = {each.name: each for each in expression.free_symbols}

    def exact(a, b):
        return complex(expression.subs({symbols[n]: {"a": a, "b": b}[n] for n in symbols}))

    if exact(a, b).imag:
        with pytest.raises(SimulationError):
            computed(formula, a, b)
        return
    value, slopes = computed(formula, a, b)
    step = 1e-6
    differences = [exact(a + step, b) - exact(a - step, b), exact(a, b + step) - exact(a, b - step)]
    assert value == pytest.approx(exact(a, b).real, rel=1e-10, abs=1e-12)
    assert slopes == pytest.approx(np.real(differences) / (2 * step), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("function", UNARY)
def test_each_function_is_petabs(function):
    for a in (0.3, 2.0):
        assert_as_petab(f"{function}(a * b)", a, 0.9)


@pytest.mark.parametrize(
    "formula",
    [
        "min(a, b) * max(a, 2 * b) + pow(a, b)",
        "piecewise(a, a > b && !(b >= 2), b^2, a < 0.1 || false, 1e-1 * a)",
        "piecewise(sqrt(a - 1), a > 1, b)",
        "2^-a^2 - -b",
    ],
)
def test_choices_and_signs_are_petabs(formula):
    assert_as_petab(formula, 0.7, 0.4)
    assert_as_petab(formula, 1.3, 1.9)


@seeded
@given(
    st.lists(st.tuples(st.sampled_from("+-*/^"), st.sampled_from(["a", "b", "1.5"])), max_size=4)
)
def test_operators_bind_as_in_petab(pairs):
    assert_as_petab("-a" + "".join(map("".join, pairs)), 1.1, 0.7)


@seeded
@given(rates, st.floats(1.5, 300), st.floats(1.2, 3000))
def test_a_pulse_in_any_window(a, ratio, widths):
    b = a * ratio

    def top(a, b):
        return np.log(b / a) / (b - a)

    def integral(a, b):
        return (1 - np.exp(-a * end)) / a - (1 - np.exp(-b * end)) / b

    end = float(widths * top(a, b))
    assert_is(f"peak_time({BATEMAN}, 0, {end})", top, a, b)
    height = lambda a, b: np.exp(-a * top(a, b)) - np.exp(-b * top(a, b))  # noqa: E731
    assert_is(f"peak({BATEMAN}, 0, {end})", height, a, b)
    assert_is(f"-trough(-({BATEMAN}), 0, {end})", height, a, b)
    assert_is(f"auc({BATEMAN}, 0, {end})", integral, a, b)
    assert_is(f"auc({BATEMAN}, 0, inf)", lambda a, b: 1 / a - 1 / b, a, b)


@seeded
@given(rates, st.floats(-5, -0.01))
def test_the_time_to_a_level(a, decades):
    assert_is("time_to(exp(-a * time), b, 0, 1000)", lambda a, b: -np.log(b) / a, a, 10**decades)


@seeded
@given(st.floats(-3, 2), st.floats(0.5, 4), st.sampled_from([0, 1e-4]), st.sampled_from("+-"))
def test_the_ec50_of_a_hill_curve(decades, b, low, sign):
    def truth(a, b):
        half = (low**b / (a**b + low**b) if low else 0) / 2 + 500**b / (a**b + 500**b) / 2
        return a * (half / (1 - half)) ** (1 / b)

    formula = f"ec50(3 {sign} dose^b / (a^b + dose^b), dose, {low}, 500, 0)"
    assert_is(formula, truth, 10**decades, b, share=1e-4)


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("auc(time^2, a, b)", lambda a, b: (b**3 - a**3) / 3),
        ("at(sin(a * time), b)", lambda a, b: np.sin(a * b)),
        ("peak(a * time^2, 0, b)", lambda a, b: a * b**2),
        ("peak_time(exp(-time), a, b)", lambda a, b: a),
        ("auc(a * time - at(a * time, b), 0, 2)", lambda a, b: 2 * a - 2 * a * b),
        ("peak(auc(a * time, time - 1, time), 1, b)", lambda a, b: a * (b - 0.5)),
        (
            "time_to(exp(-a * time), peak(exp(-a * time), b, 9) / 2, b, 9)",
            lambda a, b: b + np.log(2) / a,
        ),
        ("time_to(sin(a * time), 0.5, 0, 100)", lambda a, b: np.pi / 6 / a),
        ("time_to(time * (2 * a - time), 0.999 * a^2, 0, 50)", lambda a, b: a * (1 - 0.001**0.5)),
        ("ec50(auc(dose / (a + dose), 0, b), dose, 0, 9, 0)", lambda a, b: 9 * a / (2 * a + 9)),
        ("auc(max(time - b, 0), 0, 5)", lambda a, b: (5 - b) ** 2 / 2),
    ],
)
def test_moving_ends_and_functions_of_functions(formula, truth):
    assert_is(formula, truth, 0.7, 2.3, share=1e-4)


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("auc(exp(-a * time) > 1 / b, 0, 10)", lambda a, b: np.log(b) / a),
        ("peak(min(a * time, b - time), 0, 10)", lambda a, b: a * b / (1 + a)),
        ("peak_time(min(a * time, b - time), 0, 10)", lambda a, b: b / (1 + a)),
        ("peak(piecewise(a * time, time < b, 0), 0, 10)", lambda a, b: a * b),
        ("time_to(piecewise(0, time < b, 2), a, 0, 10)", lambda a, b: b),
        ("time_to(max(b - a * time, 0), 0, 0, 10)", lambda a, b: b / a),
    ],
)
def test_jumps_and_kinks_that_the_parameters_move(formula, truth):
    assert_is(formula, truth, 0.7, 2.3, share=1e-3)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("time_to(a * time, 100, 0, 5)", "never passes 100 from the time 0 to 5"),
        ("time_to(1 - exp(-time), 1, 0, 500)", "never passes 1"),
        ("peak_time(a - exp(-time), 0, 500)", "no single peak"),
        ("auc(a / (1 + time), 0, inf)", "still growing"),
        ("auc(a, 5, 1)", "needs its start before its end"),
        ("peak(a, 0, inf)", "needs an end"),
        ("auc(a / time, 0, 1)", "no finite value at the time 0"),
        ("ec50(a + 0 * dose, dose, 0, 1, 0)", "no halfway point"),
        ("ec50(a * dose, dose, 2, 1, 0)", "rising"),
        ("log(-a^2)", "not finite"),
    ],
)
def test_what_does_not_exist_at_the_fit(formula, cause):
    line = Line()
    with pytest.raises(pid.InputError, match=f"cannot be computed at the fit.*{cause}"):
        pid.prediction_profile(line.problem(0.5), line.fit, pid.Prediction(formula), threshold=CHI2)


@pytest.mark.parametrize(
    ("formula", "fields", "cause"),
    [
        ("2 a", {}, "cannot be read at 'a'"),
        ("0,5 * a", {}, "point in each decimal"),
        ("__import__('os')", {}, "cannot be read"),
        ("AUC(a, 0, 1)", {}, "Did you mean 'auc'"),
        ("auc(a, 1)", {}, r"Write auc\(f, t0, t1\)"),
        ("exp(a, b)", {}, "takes one argument"),
        ("log(a, 2)", {}, "which argument"),
        ("ec50(a, 2, 0, 1, 0)", {}, "is an id"),
        ("2 * B", {}, "Did you mean 'b'"),
        ("auc(a, 0, 1, high)", {}, "no conditions"),
        ("a", {"set": {"dose": 1}}, "does not read it"),
        ("a", {"set": {"a": np.nan}}, "number or a parameter"),
        ("a", {"set": "a=1"}, "values by id"),
        ("a", {"window": 1}, "needs a time"),
    ],
)
def test_faulty_formulas(formula, fields, cause):
    with pytest.raises(pid.InputError, match=cause):
        make_predictor(PLANE, [pid.Prediction(formula, **fields)])


def test_a_long_formula_reaches_another_process():
    predictor = make_predictor(PLANE, [pid.Prediction(" + ".join(["a ** 2"] * 1200))])
    steps = pickle.loads(pickle.dumps(predictor.readings))[0].node.steps
    assert steps == predictor.readings[0].node.steps
    assert predictor.evaluate(np.array([2.0, 1]), [0], True, Purpose.REPORT)[1].tolist() == [
        [4800, 0]
    ]


def test_a_formula_of_a_plain_objective():
    problem = least_squares(lambda k: [(k - 2) / 0.2], {"k": (0.1, 9)}, "gradient")
    found = pid.prediction_profile(problem, {"k": 2}, pid.Prediction("log(2) / k"), threshold=CHI2)
    assert_ends(found.predictions["log(2) / k"], *np.log(2) / (2 + np.array([0.2, -0.2]) * Z))


@pytest.mark.parametrize(
    ("formula", "axis"),
    [("a + b * time", {"times": [0, 4]}), ("a + b * dose", {"over": "dose", "values": [0, 4]})],
)
def test_the_band_of_a_formula_without_a_model(formula, axis):
    line = Line()
    band = pid.confidence_band(line.problem(0.5), line.fit, formula, threshold=CHI2, **axis)
    half = [Z * 0.5 * line.unit_error((1, each)) for each in (0, 4)]
    np.testing.assert_allclose((band.upper - band.lower) / 2, half, rtol=2e-3)


def test_what_is_set_tells_predictions_apart():
    low, high = (
        pid.Prediction("a * dose", label="y", set={"dose": each}) for each in (1, 1.000001)
    )
    assert low.definition == "a * dose with dose = 1" != high.definition
    first, second = (make_predictor(PLANE, [each]).identity(np.ones(2)) for each in (low, high))
    assert first != second


@seeded
@given(rates, st.floats(2, 100), st.lists(st.integers(1, 200), min_size=1, max_size=12))
def test_default_times_hold_the_measured_ones_and_draw_the_curve(a, ratio, measured):
    def curve(times):
        return np.exp(-a * times) - np.exp(-a * ratio * times)

    assume(a * ratio * max(measured) < 1000)
    usual = default_times(0.0, np.array(measured, float))
    predictor = make_predictor(PLANE, [pid.Prediction(BATEMAN, 1)])
    times = refined_times(predictor.polyline(0, np.array([a, a * ratio]), usual), usual)
    fine = np.linspace(0, max(measured), 5000)
    assert {0, *measured} <= set(times)
    assert len(times) < 60
    assert abs(np.interp(fine, times, curve(times)) - curve(fine)).max() < 0.02 * curve(fine).max()
