"""Counts, Laplace noise and censored rows, against SciPy's distributions and optimizers."""

import checks_cases as cases
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from small_problems import CHI2, T, assert_ends, codes

import pypesto_identifiability as pid
from pypesto_identifiability.core.likelihood.censoring import Censoring

TIMES = cases.TIMES
RNG = np.random.default_rng(3)
COUNTS = RNG.poisson(cases.curve())
SPREAD_COUNTS = RNG.poisson(RNG.gamma(3, 10 * cases.curve() / 3))
LEVELS = cases.curve() + 0.5 * RNG.normal(size=24)
LOW, HIGH, MIDDLE = LEVELS < 0.8, LEVELS > 7, (LEVELS > 2) & (LEVELS < 3)
MARKS = [
    "left" if low else "right" if high else (2, 3) if middle else None
    for low, high, middle in zip(LOW, HIGH, MIDDLE, strict=True)
]


def censored_terms(law):
    within = law.cdf(3) - law.cdf(2)
    chances = [law.logcdf(0.8), law.logsf(7), np.log(np.where(MIDDLE, within, 1))]
    return np.select([LOW, HIGH, MIDDLE], chances, law.logpdf(LEVELS))


def negative_binomial(mean, size):
    return stats.nbinom.logpmf(SPREAD_COUNTS, size, size / (size + mean))


CLIPPED = {"data": LEVELS.clip(0.8, 7), "censored": MARKS, "sigma": "estimate"}
# The arguments of the problem, and its log-likelihoods from the mean and any noise parameter.
KINDS = {
    "poisson": (
        {"data": COUNTS, "distribution": "poisson"},
        lambda mean: stats.poisson.logpmf(COUNTS, mean),
    ),
    "estimated size": (
        {"data": SPREAD_COUNTS, "distribution": "negative_binomial", "amount": 100.0},
        negative_binomial,
    ),
    "given size": (
        {"data": SPREAD_COUNTS, "distribution": "Negative binomial", "size": 3, "amount": 100.0},
        lambda mean: negative_binomial(mean, 3),
    ),
    "censored": (CLIPPED, lambda mean, sigma: censored_terms(stats.norm(mean, sigma))),
    "censored on a log scale": (
        {"data": LEVELS.clip(0.8), "censored": LOW, "sigma": "estimate", "transformation": "log10"},
        lambda mean, sigma: np.where(
            LOW,
            stats.lognorm.logcdf(0.8, sigma * np.log(10), scale=mean),
            stats.lognorm.logpdf(LEVELS.clip(0.8), sigma * np.log(10), scale=mean),
        ),
    ),
    "laplace": (
        {"data": LEVELS, "distribution": "laplace", "sigma": "estimate"},
        lambda mean, scale: stats.laplace.logpdf(LEVELS, mean, scale),
    ),
    "censored laplace": (
        CLIPPED | {"distribution": "laplace"},
        lambda mean, scale: censored_terms(stats.laplace(mean, scale)),
    ),
}


def reference(kind):
    def objective(x):
        amount, rate, *noise = 10 ** np.asarray(x)
        return -KINDS[kind][1](amount * np.exp(-rate * TIMES), *noise).sum()

    return objective


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.floats(-0.15, 0.15), min_size=3, max_size=3))
def test_the_objective_and_its_gradient_are_scipys(kind, shifts):
    problem, guess = cases.decay(**KINDS[kind][0])
    x = np.log10(list(guess.values())) + shifts[: len(guess)]
    value, gradient = problem.objective(x, sensi_orders=(0, 1))
    assert value == pytest.approx(reference(kind)(x), rel=1e-9)
    assert gradient == pytest.approx(optimize.approx_fprime(x, reference(kind), 1e-7), 1e-3, 2e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_each_end_is_where_an_independent_refit_crosses_the_threshold(kind):
    problem, guess = cases.decay(**KINDS[kind][0])
    report = pid.analyze(problem, guess, threshold=CHI2)
    objective, fit = reference(kind), np.log10(list(report.fit.parameters.values()))

    def lowest(function, start):
        options = {"xatol": 1e-5, "fatol": 1e-5}
        return optimize.minimize(function, start, method="Nelder-Mead", options=options).fun

    best = lowest(objective, fit + 0.02)
    assert report.fit.objective == pytest.approx(best, abs=1e-3)
    assert report.ranks[0].rank == len(guess)
    for index, name in enumerate(guess):
        for end in np.log10(report.intervals[name]):
            held = lowest(lambda x: objective(np.insert(x, index, end)), np.delete(fit, index))  # noqa: B023
            assert held - best == pytest.approx(T, rel=3e-3)
    # The fast path's cost. A kinked profile is no parabola, so it is also searched for longer.
    traced = pid.parameter_profile(
        problem, guess, threshold=CHI2, options=pid.TraceOptions(budget=0)
    )
    assert traced.cost.gradient_calls < 50 * len(guess)


def constant_rate(counts, **more):
    bounds = {"rate": (0, 1e9)} | more.pop("bounds", {})
    more = {"distribution": "poisson"} | more
    return pid.model_problem(lambda x: np.full(len(counts), x[0]), counts, bounds, **more)


def test_no_counts_at_all_limit_a_rate_from_above():
    profile = pid.parameter_profile(constant_rate([0] * 5), {"rate": 1}, threshold=CHI2)
    assert profile.intervals["rate"] == (None, pytest.approx(T / 5, rel=2e-3))


@pytest.mark.parametrize("count", [1, 3, 10**8])
def test_one_count_has_the_interval_of_its_deviance(count):
    def excess(rate):
        return rate - count - count * np.log(rate / count) - T

    ends = optimize.brentq(excess, 1e-9, count), optimize.brentq(excess, count, 10 * count)
    found = pid.parameter_profile(constant_rate([count]), {"rate": count / 2}, threshold=CHI2)
    assert_ends(found.parameters["rate"], *ends)


def test_counts_that_spread_like_poissons_leave_the_size_open_above():
    counts = [9, 11, 10, 12, 8, 10, 13, 7]
    problem = constant_rate(counts, distribution="negative_binomial")
    report = pid.analyze(problem, {"rate": 5, "size": 2}, threshold=CHI2)
    assert report.fit.objective == pytest.approx(-stats.poisson.logpmf(counts, 10).sum(), abs=1e-4)
    assert report.intervals["size"].upper is None
    assert report.intervals["size"].lower > 2


def test_a_negative_expected_count_is_a_failed_simulation():
    problem = pid.model_problem(lambda x: x, [2], {"a": (-5, 50)}, distribution="poisson")
    assert problem.objective(np.array([-1.0])) == np.inf
    assert pid.fit(problem, 10).optimize_result.x[0] == pytest.approx([2], rel=1e-5)


def test_values_that_are_all_below_the_limit_leave_the_lower_side_open():
    problem = pid.model_problem(
        lambda x: np.full(4, x[0]), [1] * 4, {"level": (-20, 20)}, 0.5, censored=[True] * 4
    )
    found = pid.parameter_profile(problem, {"level": 3}, threshold=CHI2).intervals["level"]
    assert found == (None, pytest.approx(1 - 0.5 * stats.norm.ppf(np.exp(-T / 4)), abs=2e-3))


def test_censored_rows_that_the_fit_explains_say_nothing_about_the_noise():
    problem, guess = cases.decay(
        [10, 3, 1, 1, 1],
        np.array([0, 2, 6, 7, 8]),
        sigma="estimate",
        censored=[False] * 2 + [True] * 3,
    )
    found = pid.parameter_profile(problem, guess, threshold=CHI2, parameters=["k"])
    assert "noise_unknown" in codes(found)
    assert found.verdicts["k"] == "inconclusive"


def test_a_replicate_is_censored_as_the_data_were():
    lower = np.array([-np.inf, 1.0, 5.0, 9.0, 5.0])
    upper = np.array([1.0, 2.0, 5.0, np.inf, 5.0])
    assay = Censoring.seen_in(lower, upper, np.array([0, 0, 0, 0, 1]))
    again = assay.of(np.array([4.0, 0.5, 1.5, 0.1, 0.1]))
    assert again.lower.tolist() == [4, -np.inf, 1, -np.inf, 0.1]
    assert again.upper.tolist() == [4, 1, 2, 1, 0.1]
    assert again.of(np.full(5, 10.0)).upper.tolist() == [np.inf] * 4 + [10]


@pytest.mark.parametrize("kind", ["poisson", "estimated size", "censored on a log scale"])
def test_the_parametric_bootstrap_is_near_chi_square(kind):
    bootstrap = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(199))
    problem, guess = cases.decay(**KINDS[kind][0])
    found = pid.parameter_profile(problem, guess, threshold=bootstrap, parameters=["k"])
    calibration = found.parameters["k"].calibration
    assert not calibration.failed
    assert stats.kstest(2 * calibration.rises, stats.chi2(1, scale=1.1).cdf).pvalue > 0.01


@pytest.mark.parametrize(("kind", "why"), [("poisson", "are counts"), ("censored", "are censored")])
@pytest.mark.parametrize("bootstrap", [None, pid.ResidualBootstrap(), pid.WildBootstrap()])
def test_thresholds_that_read_residuals_are_refused(kind, why, bootstrap):
    rule = pid.Threshold.bootstrap_calibrated(bootstrap) if bootstrap else pid.Threshold.beale()
    with pytest.raises(pid.InputError, match=f"{why}.*Thresholds that do: χ²"):
        pid.parameter_profile(*cases.decay(**KINDS[kind][0]), threshold=rule)


def test_a_variant_keeps_the_censoring_of_the_rows_that_stay():
    series = ["early"] * 6 + ["late"] * 18
    whole, _ = cases.decay(**CLIPPED, series=series)
    x = np.log10([10, 0.5, 0.4])
    expected = -censored_terms(stats.norm(cases.curve(), 0.4))[6:].sum()
    assert pid.variant(whole, drop="early").objective(x) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"distribution": "poison"}, "Did you mean 'poisson'"),
        ({"distribution": "poisson", "data": [1, 2.5]}, "Datum 1 is 2.5, but a count"),
        ({"distribution": "poisson", "data": [-1, 2]}, "Datum 0 is -1"),
        ({"distribution": "poisson", "sigma": 1}, "Counts take no sigma"),
        ({"distribution": "poisson", "transformation": "log"}, "no transformation"),
        ({"distribution": "poisson", "size": 3}, "size belongs to"),
        ({"distribution": "poisson", "censored": [True, False]}, "cannot be censored"),
        ({"distribution": "negative_binomial", "size": 0}, "size must be a number above 0"),
        ({"distribution": "laplace"}, "Give sigma"),
        ({"censored": [True, False]}, "Give sigma"),
        ({"sigma": 1, "censored": [True]}, "1 entries for 2 data"),
        ({"sigma": 1, "censored": "left"}, "one entry for each datum"),
        ({"sigma": 1, "censored": [0, 1]}, "censored has 0 for datum 0"),
        ({"sigma": 1, "censored": [None, (3, 2)]}, "which is no range"),
        ({"sigma": 1, "censored": ["left", None], "data": [np.nan, 1]}, "itself is the limit"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    arguments = {"data": [1, 2], "bounds": {"a": (0, 9)}} | arguments
    with pytest.raises(pid.InputError, match=message):
        pid.model_problem(lambda x: [x[0]] * 2, **arguments)


def test_a_report_keeps_and_draws_the_limits(tmp_path):
    report = pid.analyze(*cases.decay(**CLIPPED), threshold=CHI2, parameters=["k"], rank=False)
    report.save(tmp_path)
    [series] = pid.Report.load(tmp_path).fit.series
    ranges = {"left": (None, 0.8), "right": (7, None), (2, 3): (2, 3)}
    assert series.censored == {row: ranges[mark] for row, mark in enumerate(MARKS) if mark}
    assert (tmp_path / "residuals.png").is_file()


def test_a_validation_interval_has_the_problems_own_noise():
    new = pid.Prediction(lambda p: 0 * p["a"], label="noise", validation=True)
    problem, guess = cases.decay(LEVELS, sigma=0.5, distribution="laplace")
    found = pid.prediction_profile(problem, guess, new, threshold=CHI2).intervals["noise"]
    assert found == pytest.approx(stats.laplace(0, 0.5).interval(0.95), rel=2e-3)
    with pytest.raises(pid.InputError, match="these data are counts"):
        pid.prediction_profile(*cases.decay(**KINDS["poisson"][0]), new, threshold=CHI2)
