"""Rows below a detection limit where the model is exactly 0, before a dose or a lag."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sbml_problems import sbml, write_problem
from scipy import optimize, stats
from small_problems import CHI2, T

import pypesto_identifiability as pid

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TIMES = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16])
LIMIT, SIGMA = 0.1, 0.15
BOUNDS = {"amount": (1, 100), "k": (0.01, 1), "lag": (0, 0.99)}
TRUTH = {"amount": 10.0, "k": 0.2, "lag": 0.8}


def level(x):
    since = np.maximum(TIMES - x[2], 0)
    return x[0] * (np.exp(-x[1] * since) - np.exp(-2 * since))


def slopes(x):
    since = np.maximum(TIMES - x[2], 0)
    slow, fast = np.exp(-x[1] * since), np.exp(-2 * since)
    return np.c_[slow - fast, -x[0] * since * slow, x[0] * (x[1] * slow - 2 * fast) * (since > 0)]


VALUES = level([*TRUTH.values()]) * np.exp(SIGMA * np.random.default_rng(0).normal(size=12))
BELOW = VALUES < LIMIT


def lagged(jacobian=slopes, model=level, sigma=SIGMA, transformation="log", **more):
    data = np.maximum(VALUES, LIMIT)
    return pid.model_problem(
        model, data, BOUNDS, sigma, jacobian, transformation=transformation, censored=BELOW, **more
    )


def objective(model, seen=VALUES, sigma=SIGMA):
    """A row whose model is 0 has the chance 1, and is left out."""
    below, is_positive = seen < LIMIT, model > 0
    chances = stats.lognorm.logcdf(LIMIT, sigma, scale=model[below & is_positive])
    return -chances.sum() - stats.lognorm.logpdf(seen[~below], sigma, scale=model[~below]).sum()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(2, 50), st.floats(0.05, 0.9), st.floats(0.01, 0.95), st.booleans())
def test_the_value_and_gradient_are_those_without_such_rows(amount, k, lag, has_jacobian):
    x = np.array([amount, k, lag + 1e-3 * np.pi])
    value, gradient = lagged(slopes if has_jacobian else None).objective(x, sensi_orders=(0, 1))
    assert value == pytest.approx(objective(level(x)), rel=1e-9)
    expected = optimize.approx_fprime(x, lambda x: objective(level(x)))
    assert gradient == pytest.approx(expected, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"jacobian": None, "scales": {"amount": "log10", "k": "log"}},
        {"transformation": "log10", "sigma": SIGMA / np.log(10)},
        {"model": lambda x: level(x) - 1e-18},
    ],
)
def test_the_lag_has_the_interval_of_the_closed_form(changes, tmp_path):
    def lowest(lag):
        found = optimize.minimize(
            lambda x: objective(level([*x, lag])), [10, 0.2], bounds=[(1, 100), (0.01, 1)]
        )
        return found.fun

    best = optimize.minimize_scalar(lowest, bounds=(0.55, 0.95))
    ends = [optimize.brentq(lambda v: lowest(v) - best.fun - T, best.x, far) for far in (0.5, 0.98)]
    report = pid.analyze(lagged(**changes), threshold=CHI2, n_starts=5)
    assert report.intervals["lag"] == pytest.approx(ends, rel=1e-3)
    assert set(report.verdicts.values()) == {"identifiable"}
    assert (report.ranks[0].rank, report.check.adequate) == (3, True)
    assert report.check.series[0].residuals[:3].tolist() == [0, 0, 0]
    json.dumps(report.to_dict(), allow_nan=False)
    if not changes:
        report.save(tmp_path)
        assert pid.Report.load(tmp_path).fit.series[0].simulations[0] == 0


@pytest.mark.parametrize("noise", [{}, {"sigma": "estimate", "distribution": "laplace"}])
def test_no_replicate_of_a_bootstrap_fails(noise):
    threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(39))
    found = pid.parameter_profile(lagged(**noise), TRUTH, threshold=threshold, parameters=["lag"])
    profile = found.parameters["lag"]
    assert (profile.verdict, profile.calibration.failed) == ("identifiable", {})
    assert profile.interval.lower < TRUTH["lag"] < profile.interval.upper


@pytest.mark.parametrize("model", [lambda x: level(x) * (TIMES != 4), lambda x: level(x) - 0.05])
def test_a_measured_row_of_zero_and_a_negative_model_still_fail(model):
    assert lagged(None, model).objective(np.array([*TRUTH.values()])) == np.inf


def test_a_wrong_jacobian_is_still_named():
    with pytest.raises(pid.InputError, match="The jacobian is wrong for k"):
        pid.fit(lagged(lambda x: slopes(x) * [1, 2, 1]), 1)


def absorbed(ka, ke, times):
    return 10 * ka / (ka - ke) * (np.exp(-ke * times) - np.exp(-ka * times))


def oral_dose(folder, observable):
    """The first sample precedes any absorption, and the last lies under the solver's error."""
    times = np.array([0, 0.5, 1, 2, 3, 4, 6, 8, 12, 400])
    seen = absorbed(1.5, 0.2, times) * np.exp(SIGMA * np.random.default_rng(1).normal(size=10))
    model = sbml(
        compartments={"body": 1},
        species={"gut": ("body", "amount", 10, True), "blood": ("body", "amount", 0, True)},
        parameters={"ka": 1.5, "ke": 0.2},
        initial={},
        reactions=[("gut", "blood", "ka * gut"), ("blood", None, "ke * blood")],
    )
    cells = [f"|left-censored|{LIMIT}" if value < LIMIT else f"{value}||" for value in seen]
    path = write_problem(
        folder,
        model,
        condition=["conditionId", "oral"],
        observable=[
            "observableId|observableFormula|observableTransformation|noiseFormula",
            f"level|blood|{observable}",
        ],
        measurement=[
            "observableId|simulationConditionId|time|measurement|measurementType|censoringBounds",
            *(f"level|oral|{time}|{cell}" for time, cell in zip(times, cells, strict=True)),
        ],
        parameter=[
            "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate",
            "ka|log10|0.6|20|1.5|1",
            "ke|log10|0.05|0.5|0.2|1",
            "s|log10|0.01|2|0.15|1",
        ],
    )
    return pid.load_petab(path), times, seen


def test_a_petab_problem_with_a_sample_before_absorption(tmp_path):
    problem, times, seen = oral_dose(tmp_path / "problem", "log|s")

    def expected(x):
        return objective(absorbed(*10 ** x[:2], times), seen, 10 ** x[2])

    x = np.log10([1.2, 0.25, 0.2])
    value, gradient = problem.objective(x, sensi_orders=(0, 1))
    assert value == pytest.approx(expected(x), abs=1e-5)
    assert gradient == pytest.approx(optimize.approx_fprime(x, expected), rel=1e-3)

    report = pid.analyze(problem, threshold=CHI2, n_starts=2)
    assert report.fit.objective == pytest.approx(optimize.minimize(expected, x).fun, abs=1e-4)
    for end in np.log10(report.intervals["ke"]):
        held = optimize.minimize(lambda y, end=end: expected(np.insert(y, 1, end)), x[[0, 2]])
        assert held.fun - report.fit.objective == pytest.approx(T, rel=2e-3)
    assert set(report.verdicts.values()) == {"identifiable"}
    assert (report.ranks[0].rank, report.check.adequate) == (3, True)
    report.save(tmp_path / "report")

    threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(19))
    found = pid.parameter_profile(problem, report, threshold=threshold, parameters=["ke"])
    assert found.parameters["ke"].calibration.failed == {}


def test_proportional_noise_that_vanishes_with_the_model(tmp_path):
    problem, times, seen = oral_dose(tmp_path, "lin|s * abs(blood)")
    model, measured = absorbed(1.2, 0.25, times)[1:-1], seen[1:-1]
    x = np.log10([1.2, 0.25, 0.2])
    value, gradient = problem.objective(x, sensi_orders=(0, 1))
    assert value == pytest.approx(-stats.norm.logpdf(measured, model, 0.2 * model).sum(), abs=1e-5)
    assert np.isfinite(gradient).all()
    assert set(pid.analyze(problem, threshold=CHI2, n_starts=0).verdicts.values()) == {
        "identifiable"
    }
