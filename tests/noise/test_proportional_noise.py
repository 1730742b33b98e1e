"""A `model_problem` whose σ grows with the model, and one that knows its times."""

import numpy as np
import pytest
from scipy import optimize, stats
from small_problems import CHI2, assert_ends

import pypesto_identifiability as pid

TIMES = np.geomspace(0.25, 12, 30)
NOISE = {"proportional": {"sigma_prop": 0.12}, "combined": {"sigma_add": 0.2, "sigma_prop": 0.12}}


def decay(p):
    return p[0] * np.exp(-p[1] * TIMES)


def deviation(mean, noise):
    return np.hypot(noise[0] if len(noise) == 2 else 0, noise[-1] * mean)


def case(kind, **more):
    """The problem, its −log L by SciPy in linear units, and the true values."""
    truth = {"a": 10.0, "k": 0.4} | NOISE[kind]
    mean = decay([10, 0.4])
    draws = np.random.default_rng(3).normal(size=30)
    data = mean + deviation(mean, list(NOISE[kind].values())) * draws

    def objective(p):
        return -stats.norm.logpdf(data, decay(p), deviation(decay(p), p[2:])).sum()

    bounds = {"a": (1, 100), "k": (0.01, 2)}
    return pid.model_problem(decay, data, bounds, kind, **more), objective, truth


def least(objective, start):
    found = optimize.minimize(lambda logs: objective(np.exp(logs)), np.log(start), tol=1e-9)
    return found.fun


def ends(profile, best, centre):
    """Where a profile has risen by the threshold, within a factor of 2 from its centre."""

    def excess(value):
        return profile(value) - best - stats.chi2.ppf(0.95, 1) / 2

    return [optimize.brentq(excess, centre, centre * far, xtol=1e-5) for far in (0.5, 2)]


@pytest.mark.parametrize("kind", NOISE)
def test_the_objective_and_its_gradient(kind):
    problem, objective, truth = case(kind)
    assert problem.x_names == list(truth)

    def scaled(x):
        return objective(np.r_[x[:2], 10 ** x[2:]])

    x = np.r_[9.0, 0.45, np.log10(list(NOISE[kind].values()))]
    value, gradient = problem.objective(x, (0, 1))
    assert value == pytest.approx(scaled(x), rel=1e-12)
    assert gradient == pytest.approx(optimize.approx_fprime(x, scaled, 1e-8), rel=1e-4, abs=1e-4)
    # σ still follows the model when its own parameters are fixed.
    known = pid.variant(problem, fix=NOISE[kind])
    assert known.objective(x[:2], (1,)) == pytest.approx(gradient[:2], rel=1e-6)


@pytest.mark.parametrize("kind", NOISE)
def test_an_interval_and_a_new_measurement(kind):
    problem, objective, truth = case(kind)
    start, chi2 = np.array(list(truth.values())), {"threshold": CHI2}
    best = least(objective, start)
    found = pid.parameter_profile(problem, pid.fit(problem, 4), parameters=["a"], **chi2)
    assert found.fit.objective == pytest.approx(best, abs=1e-4)
    expected = ends(lambda a: least(lambda p: objective(np.r_[a, p]), start[1:]), best, 10)
    assert_ends(found.parameters["a"], *expected)

    def with_measurement(z):
        return least(lambda p: objective(p) + ((z - p[0]) / deviation(p[0], p[2:])) ** 2 / 2, start)

    new = pid.Prediction("a", validation=True, label="new")
    profile = pid.prediction_profile(problem, found.fit.parameters, new, **chi2).predictions["new"]
    assert_ends(profile, *ends(with_measurement, best, 10))


def test_with_times_the_fit_and_its_residuals_are_drawn_against_them(tmp_path):
    problem, _, truth = case("combined", times=TIMES)
    pid.analyze(problem, truth, threshold=CHI2, parameters=["k"], rank=False).save(tmp_path)
    report = pid.Report.load(tmp_path)
    assert report.fit.series[0].times == pytest.approx(TIMES)
    axes = report.check.plot().axes[0]
    assert axes.get_xlabel() == "time"
    assert axes.lines[-1].get_xdata() == pytest.approx(TIMES)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"sigma": "proportionel"}, "Did you mean 'proportional'"),
        ({"sigma": "combined", "transformation": "log"}, 'needs transformation="lin"'),
        ({"times": [1, 2]}, "one finite number for each of the 3 data"),
        ({"times": [1, 2, np.nan]}, "one finite number for each of the 3 data"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(pid.InputError, match=cause):
        pid.model_problem(lambda p: p * np.ones(3), [1, 2, 3], {"a": (0, 5)}, **arguments)
