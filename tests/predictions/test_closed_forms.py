import numpy as np
import pytest
from pypesto.optimize import ScipyOptimizer
from scipy import stats
from small_problems import (
    CHI2,
    Line,
    Z,
    assert_ends,
    guide_problem,
    guide_states,
    least_squares,
    worked_example,
)

import pypesto_identifiability as pid

NELDER_MEAD = {"optimizer": ScipyOptimizer("Nelder-Mead", options={"fatol": 1e-8, "xatol": 1e-8})}
RAUE = {"options": pid.TraceOptions(step="raue")}


def guide_b(step):
    return pid.Prediction(
        lambda p: guide_states(p["k1"], p["k2"], step)[-1, 1], label=f"B at {step}"
    )


def at(time, **arguments):
    return pid.Prediction(lambda p: p["a"] + p["b"] * time, label="y", **arguments)


@pytest.mark.parametrize("settings", [{}, RAUE, NELDER_MEAD], ids=["fast", "raue", "nelder-mead"])
def test_the_guide_example(shared, settings):
    guide = worked_example(shared, "guide")
    predictions = [guide_b(20), guide_b(50)]
    found = pid.prediction_profile(
        guide_problem(shared, 10), guide["fit"], predictions, threshold=CHI2, **settings
    )
    for label in ("B at 20", "B at 50"):
        assert_ends(found.predictions[label], *guide["intervals"][label])
        assert found.verdicts[label] == "identifiable"


def test_a_conserved_sum_is_constant_at_once(shared):
    total = pid.Prediction(lambda p: guide_states(p["k1"], p["k2"], 20)[-1].sum(), label="total")
    fit = worked_example(shared, "guide")["fit"]
    found = pid.prediction_profile(guide_problem(shared, 10), fit, total, threshold=CHI2)
    assert found.verdicts["total"] == "constant"
    assert found.predictions["total"].pieces == [pytest.approx((1000, 1000))]
    assert found.cost.objective_calls + found.cost.gradient_calls < 100


@pytest.mark.parametrize("settings", [{}, RAUE], ids=["fast", "raue"])
def test_a_line_and_its_multipliers(settings):
    line = Line()
    found = pid.prediction_profile(
        line.problem(0.5), line.fit, at(8), threshold=CHI2, **settings
    ).predictions["y"]
    centre, error = line.estimate @ [1, 8], 0.5 * line.unit_error((1, 8))
    assert_ends(found, centre - Z * error, centre + Z * error)
    slopes = (found.path.values - centre) / error**2
    np.testing.assert_allclose(found.multipliers, -slopes, atol=0.02 * slopes.max())


def test_a_validation_interval_adds_the_noise():
    line = Line()
    found = pid.prediction_profile(
        line.problem(0.5), line.fit, at(8, validation=True), threshold=CHI2
    )
    centre, half = line.estimate @ [1, 8], Z * 0.5 * np.hypot(1, line.unit_error((1, 8)))
    assert_ends(found.predictions["y"], centre - half, centre + half)
    assert list(found.predictions["y"].upper.witness) == ["a", "b"]
    assert found.fit.objective == pytest.approx(line.problem(0.5).objective(line.estimate))


@pytest.mark.parametrize("sigma", [None, 3.0, "estimate"])
@pytest.mark.parametrize("validation", [False, True])
def test_beale_gives_the_textbook_intervals(sigma, validation):
    line = Line()
    fit = line.fit | ({"sigma": 1} if sigma == "estimate" else {})
    found = pid.prediction_profile(
        line.problem(sigma), fit, at(8, validation=validation), threshold=pid.Threshold.beale()
    )
    half = (
        stats.t.ppf(0.975, 10)
        * np.sqrt(line.squares / 10)
        * np.hypot(validation, line.unit_error((1, 8)))
    )
    centre = line.estimate @ [1, 8]
    assert_ends(found.predictions["y"], centre - half, centre + half)


@pytest.mark.parametrize(
    "kind", [pid.ParametricBootstrap, pid.ResidualBootstrap, pid.WildBootstrap]
)
def test_a_calibrated_validation_interval_is_about_the_textbook_one(kind):
    line = Line(count=40)
    threshold = pid.Threshold.bootstrap_calibrated(kind(199), 0.8)
    found = pid.prediction_profile(
        line.problem(None), line.fit, at(3, validation=True), threshold=threshold
    )
    half = stats.t.ppf(0.9, 38) * np.sqrt(line.squares / 38) * np.hypot(1, line.unit_error((1, 3)))
    assert found.intervals["y"].upper - line.estimate @ [1, 3] == pytest.approx(half, rel=0.2)


def test_a_new_measurement_on_a_log_scale():
    problem = pid.model_problem(
        lambda p: [p[0]] * 4, [100.0] * 4, {"c": (1, 1e4)}, 0.1, transformation="log10"
    )
    prediction = pid.Prediction(lambda p: p["c"], label="y", validation=True)
    found = pid.prediction_profile(problem, {"c": 100}, prediction, threshold=CHI2)
    half = Z * 0.1 * np.sqrt(1.25)
    assert_ends(found.predictions["y"], 10 ** (2 - half), 10 ** (2 + half))


def test_a_plain_objective_needs_to_be_told_the_noise():
    problem = least_squares(lambda a: [a / 3], {"a": (-20, 20)}, "gradient")
    with pytest.raises(pid.InputError, match="Give its sigma"):
        pid.prediction_profile(
            problem, {"a": 0}, pid.Prediction(lambda p: p["a"], validation=True), threshold=CHI2
        )
    told = pid.Prediction(lambda p: p["a"], label="y", validation=True, sigma=4)
    assert_ends(
        pid.prediction_profile(problem, {"a": 0}, told, threshold=CHI2).predictions["y"],
        -5 * Z,
        5 * Z,
    )


def test_an_end_many_orders_below_the_estimate():
    problem = least_squares(lambda a: [a], {"a": (-9, 9)}, "terms")
    prediction = pid.Prediction(lambda p: np.exp(5 * p["a"]), label="y")
    found = pid.prediction_profile(problem, {"a": 0}, prediction, threshold=CHI2).intervals["y"]
    assert np.log([found.lower, found.upper]) == pytest.approx([-5 * Z, 5 * Z], rel=1e-3)


@pytest.mark.parametrize(("simultaneous", "degrees"), [(False, 1), (True, 2)])
@pytest.mark.parametrize("settings", [{}, RAUE], ids=["fast", "raue"])
def test_the_band_of_a_line(simultaneous, degrees, settings):
    line, times = Line(), np.array([9.0, -2, 0, 2.5, 5, 0])
    band = pid.confidence_band(
        line.problem(0.5),
        line.fit,
        lambda p, t: p["a"] + p["b"] * t,
        times=times,
        threshold=CHI2,
        simultaneous=simultaneous,
        **settings,
    )
    centre = line.fit["a"] + line.fit["b"] * times
    half = (
        np.sqrt(stats.chi2.ppf(0.95, degrees))
        * 0.5
        * np.array([line.unit_error((1, t)) for t in times])
    )
    np.testing.assert_array_equal(band.times, times)
    np.testing.assert_allclose([centre - band.lower, band.upper - centre], [half, half], rtol=2e-3)
    assert band.kind == ("simultaneous" if simultaneous else "pointwise")


@pytest.mark.parametrize("bound", [50, np.inf])
def test_times_with_the_same_ends_share_their_witnesses(bound):
    """Five periods of a wave, whose parameters are all estimated as 0."""

    def waves(times):
        return np.column_stack([np.ones_like(times), np.sin(times), np.cos(times)])

    design, times = waves(np.linspace(0, 2, 8)), np.arange(60) * np.pi / 6
    bounds = dict.fromkeys("abc", (-bound, bound))
    problem = pid.model_problem(lambda p: design @ p, np.zeros(8), bounds, 0.5, lambda p: design)
    formula, fit = "a + b * sin(time) + c * cos(time)", dict.fromkeys("abc", 0)
    band = pid.confidence_band(problem, fit, formula, times=times, threshold=CHI2).bands[0]
    variances = np.diag(waves(times) @ np.linalg.solve(design.T @ design, waves(times).T))
    half = Z * 0.5 * np.sqrt(variances)
    np.testing.assert_allclose([-band.lower, band.upper], [half, half], rtol=5e-4)
    witnesses = np.array(band.upper_witnesses)
    np.testing.assert_allclose((waves(times) * witnesses).sum(axis=1), band.upper, rtol=1e-9)
    assert len(np.unique(witnesses, axis=0)) <= 15


def test_a_jump_in_the_best_determined_of_many_parameters_is_found():
    names, sigma = [f"p{index}" for index in range(15)], np.r_[np.ones(14), 0.01]
    problem = pid.model_problem(lambda p: p, np.zeros(15), dict.fromkeys(names, (-9, 9)), sigma)
    prediction = pid.Prediction("p0 + 100 * (p14 > 0.015)", label="y")
    found = pid.prediction_profile(problem, dict.fromkeys(names, 0), prediction, threshold=CHI2)
    assert found.predictions["y"].upper.reached >= 100


@pytest.mark.parametrize(
    ("prediction", "cause"),
    [
        (lambda: pid.Prediction("B", time=1), "function of the parameters"),
        (lambda: pid.Prediction(lambda p: p["c"]), "KeyError: 'c'"),
        (lambda: pid.Prediction(lambda p: 1.0, time=3), "takes no time"),
        (lambda: pid.Prediction("a * time"), "needs a time"),
        (lambda: pid.Prediction("B +", time=1), "cannot be read at its end"),
        (lambda: pid.Prediction("B", time=1, window=-1), "above 0"),
        (lambda: pid.Prediction(lambda p: 1.0, factor="c"), "choices: a, b"),
        (lambda: [at(1), at(2)], "own label"),
    ],
)
def test_bad_predictions(prediction, cause):
    line = Line()
    with pytest.raises(pid.InputError, match=cause):
        pid.prediction_profile(line.problem(0.5), line.fit, prediction(), threshold=CHI2)
