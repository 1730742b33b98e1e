import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from small_problems import Line, T, codes

import pypesto_identifiability as pid
from pypesto_identifiability.core.likelihood.terms import Data
from pypesto_identifiability.core.thresholds.bootstrap import Fitted

KINDS = [pid.ParametricBootstrap, pid.ResidualBootstrap, pid.WildBootstrap]


def calibrated(bootstrap, level=0.95):
    return pid.Threshold.bootstrap_calibrated(bootstrap, level)


def fitted(residuals, series=None, laplace=False, log_base=0.0, mean=0.0):
    count = len(residuals)
    series = np.zeros(count, int) if series is None else np.array(series)
    data = Data(
        mean + np.array(residuals, float), np.full(count, laplace), np.full(count, log_base), series
    )
    return Fitted(data, np.full(count, mean), np.ones(count), np.zeros(count))


def test_with_a_known_sigma_the_rises_follow_chi_square():
    line = Line()
    threshold = calibrated(pid.ParametricBootstrap(399))
    found = pid.parameter_profile(line.problem(0.5), line.fit, threshold=threshold)
    for profile in found.parameters.values():
        calibration = profile.calibration
        assert stats.kstest(2 * calibration.rises, stats.chi2(1).cdf).pvalue > 0.01
        assert profile.threshold == pytest.approx(np.sort(calibration.rises)[379])
        assert 0.08 < calibration.monte_carlo_error < 0.4
        assert profile.upper.statistic == pytest.approx(profile.threshold, rel=1e-3)
    assert found.parameters["a"].threshold != found.parameters["b"].threshold


def test_the_rises_of_a_sum_of_squares_are_a_pivot():
    line = Line(count=6)
    threshold = calibrated(pid.ParametricBootstrap(599))
    found = pid.parameter_profile(
        line.problem(None), line.fit, threshold=threshold, parameters=["b"]
    )
    f_values = found.parameters["b"].calibration.rises / (line.squares / 4)
    assert stats.kstest(f_values, stats.f(1, 4).cdf).pvalue > 0.01


def test_each_rise_is_that_of_its_own_replicate():
    line = Line()
    threshold = calibrated(pid.ParametricBootstrap(39))
    found = pid.parameter_profile(line.problem(0.5), line.fit, threshold=threshold).parameters["b"]
    distances = (found.calibration.estimates - line.fit["b"]) / (0.5 * line.unit_error((0, 1)))
    np.testing.assert_allclose(np.sqrt(2 * found.calibration.rises), abs(distances), atol=0.12)


@pytest.mark.parametrize("offset", [0.5, -0.05], ids=["inside", "on its bound"])
def test_the_threshold_is_exact_though_small_rises_are_only_bounded(offset):
    times, drawn = np.linspace(0, 4, 12), []

    class Recorded(pid.ParametricBootstrap):
        def draw(self, fitted, rng):
            drawn.append(super().draw(fitted, rng))
            return drawn[-1]

    def decay(p):
        return p[0] * np.exp(-p[1] * times) + p[2]

    def lowest(data, start, free):
        def residuals(values):
            p = start.copy()
            p[free] = values
            return (decay(p) - data) / 0.1

        return optimize.least_squares(residuals, start[free] + 1e-3, bounds=(0, 9)).cost

    problem = pid.model_problem(decay, decay([2, 1, offset]), dict.fromkeys("akc", (0, 9)), 0.1)
    start, rule = {"a": 2, "k": 1, "c": 0.1}, calibrated(Recorded(59))
    found = pid.parameter_profile(problem, start, threshold=rule)
    fit = np.array(list(found.fit.parameters.values()))
    free = np.array([lowest(data, fit, [0, 1, 2]) for data in drawn[:59]])
    for index, profile in enumerate(found.parameters.values()):
        others = [each for each in range(3) if each != index]
        rises = np.array([lowest(data, fit, others) for data in drawn[:59]]) - free
        assert profile.threshold == pytest.approx(np.sort(rises)[56], abs=0.01)
        excess = profile.calibration.rises - rises
        assert excess.min() > -0.01
        assert excess.max() < 0.1


def test_a_held_fit_goes_on_from_the_optimum_that_the_free_one_has_found():
    """The process k is idle at the fit, and half of the replicates leave that plateau."""

    def model(p):
        return np.repeat([p[0], p[1] / (1 + p[1])], 2)

    bounds, scales = {"a": (1e-6, 1e3), "k": (1e-6, 1e3)}, dict.fromkeys("ak", "log10")
    problem = pid.model_problem(model, [-0.01] * 4, bounds, 0.1, scales=scales)
    rule = calibrated(pid.ParametricBootstrap(99))
    found = pid.parameter_profile(problem, {"a": 1e-6, "k": 1e-6}, threshold=rule)
    own = found.parameters["a"].calibration
    # The rows of a and of k are apart, so the rise of a follows from its estimate alone.
    np.testing.assert_allclose(own.rises, (own.estimates / 0.1) ** 2, atol=0.05)


def test_replicate_rows_at_one_time_stay_separate():
    problem = pid.model_problem(lambda p: np.full(6, p[0]), [90, 110] * 3, {"c": (0, 200)})
    found = pid.parameter_profile(
        problem, {"c": 100}, threshold=calibrated(pid.ResidualBootstrap(199), 0.9)
    )
    estimates = found.parameters["c"].calibration.estimates
    assert np.mean(estimates) == pytest.approx(100, abs=1)
    assert np.std(estimates) == pytest.approx(10 / np.sqrt(6), rel=0.2)


def test_noise_is_drawn_on_the_transformed_scale():
    problem = pid.model_problem(
        lambda p: [p[0]],
        [1000.0],
        {"c": (1e-3, 1e9)},
        0.5,
        scales={"c": "log10"},
        transformation="log10",
    )
    found = pid.parameter_profile(
        problem, {"c": 1000}, threshold=calibrated(pid.ParametricBootstrap(299))
    )
    decades = np.log10(found.parameters["c"].calibration.estimates)
    assert np.std(decades) == pytest.approx(0.5, rel=0.15)
    assert np.mean(decades) == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_ridge_keeps_its_verdict(kind):
    line = Line()
    bounds = {"a": (-5, 5), "k": (1, 2), "s": (0.5, 4)}
    problem = pid.model_problem(lambda p: p[0] + p[1] * p[2] * line.times, line.data, bounds, 0.5)
    found = pid.parameter_profile(
        problem, {"a": 1, "k": 1.5, "s": 1.3}, threshold=calibrated(kind(39))
    )
    k = found.parameters["k"]
    assert (k.verdict, k.structural) == ("structurally_non_identifiable", "in_combination")
    assert "asymptotic_threshold" in codes(k)
    assert found.verdicts["a"] == "identifiable"
    assert ("few_data_for_wild" in codes(found)) == (kind is pid.WildBootstrap)


def test_replicates_that_fail_are_listed_and_decide_nothing():
    line = Line()

    def fragile(p):
        if p[1] > line.fit["b"] + 0.01:
            raise RuntimeError("too steep")
        return line.design @ p

    problem = pid.model_problem(fragile, line.data, {"a": (-9, 9), "b": (-9, 9)}, 0.5)
    found = pid.parameter_profile(
        problem, line.fit, threshold=calibrated(pid.ParametricBootstrap(39))
    )
    a = found.parameters["a"]
    assert len(a.calibration.failed) + len(a.calibration.rises) == 39
    assert all("too steep" in reason for reason in a.calibration.failed.values())
    assert a.verdict == "inconclusive"
    assert "replicates_failed" in codes(a)


def test_the_seed_decides_the_threshold():
    line = Line()

    def threshold(seed):
        rule = calibrated(pid.ResidualBootstrap(19))
        return (
            pid.parameter_profile(line.problem(None), line.fit, threshold=rule, seed=seed)
            .parameters["a"]
            .threshold
        )

    assert threshold(1) == threshold(1) != threshold(2)


def test_a_prediction_is_calibrated_like_the_parameter_it_equals():
    line, rule = Line(), calibrated(pid.ParametricBootstrap(39))
    parameter = pid.parameter_profile(line.problem(0.5), line.fit, threshold=rule).parameters["b"]
    prediction = pid.Prediction(lambda p: np.exp(p["b"]), label="exp b")
    found = pid.prediction_profile(
        line.problem(0.5), line.fit, prediction, threshold=rule
    ).predictions["exp b"]
    np.testing.assert_allclose(found.calibration.rises, parameter.calibration.rises, atol=0.02)
    assert found.calibration.asymptotic == pytest.approx(T)
    assert np.log(found.upper.value) == pytest.approx(parameter.upper.value, abs=2e-3)


def test_too_few_replicates_are_refused():
    calibrated(pid.ParametricBootstrap(19))
    with pytest.raises(pid.InputError, match="at least 19"):
        calibrated(pid.ParametricBootstrap(18))


@pytest.mark.parametrize(
    ("bootstrap", "cause"),
    [
        (pid.ResidualBootstrap(block_length=7), "blocks of 7"),
        (pid.ResidualBootstrap(residual_scale="log"), "above 0"),
    ],
)
def test_a_residual_bootstrap_that_does_not_suit_the_data(bootstrap, cause):
    problem = pid.model_problem(lambda p: np.full(12, p[0]), np.arange(12.0), {"c": (0, 20)})
    with pytest.raises(pid.InputError, match=cause):
        pid.parameter_profile(problem, {"c": 5}, threshold=calibrated(bootstrap))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(1, 5), st.sampled_from(["moving", "stationary"]))
def test_residuals_stay_within_their_series(seed, length, scheme):
    first, second = np.arange(10.0) - 4.5, 100 * (np.arange(10.0) - 4.5)
    bootstrap = pid.ResidualBootstrap(block_length=length, scheme=scheme)
    drawn = bootstrap.draw(
        fitted([*first, *second], [0] * 10 + [1] * 10), np.random.default_rng(seed)
    )
    assert set(drawn[:10].round(9)) <= set(first)
    assert set(drawn[10:].round(9)) <= set(second)
    if scheme == "moving":
        np.testing.assert_allclose(np.diff(drawn[:length]), 1)


def test_stationary_blocks_have_the_mean_length_asked_for():
    bootstrap = pid.ResidualBootstrap(block_length=4, scheme="stationary")
    drawn = bootstrap.draw(fitted(np.arange(4000.0) - 1999.5), np.random.default_rng(0))
    assert np.mean(~np.isclose(np.diff(drawn), 1)) == pytest.approx(1 / 4, abs=0.02)


def test_series_of_one_row_are_pooled_and_keep_their_noise():
    drawn = pid.ResidualBootstrap().draw(
        fitted([-2, -1, 1, 2], series=range(4)), np.random.default_rng(0)
    )
    assert set(drawn.round(9)) <= {-2, -1, 1, 2}


def test_log_residuals_are_ratios():
    bootstrap = pid.ResidualBootstrap(residual_scale="log")
    drawn = bootstrap.draw(fitted([10, -5] * 4, mean=10.0), np.random.default_rng(0))
    assert set(drawn.round(9)) == {5, 20}


def test_the_wild_bootstrap_keeps_each_residual_in_its_row():
    drawn = pid.WildBootstrap().draw(fitted(np.arange(1.0, 21)), np.random.default_rng(0))
    np.testing.assert_allclose(abs(drawn), np.arange(1, 21))
    assert set(np.sign(drawn)) == {-1, 1}


def test_laplace_rows_get_laplace_noise():
    drawn = pid.ParametricBootstrap().draw(
        fitted(np.zeros(3000), laplace=True), np.random.default_rng(0)
    )
    assert stats.kstest(drawn, stats.laplace.cdf).pvalue > 0.01
