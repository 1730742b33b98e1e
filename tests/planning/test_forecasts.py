"""Forecasts against closed forms, and against profiles of the data that they foresee."""

from itertools import combinations

import numpy as np
import pypesto
import pytest
from scipy import optimize, special, stats

import pypesto_identifiability as pid
from pypesto_identifiability.core.planning.branches import TracedBranch, main_branches
from pypesto_identifiability.core.planning.planner import best_set
from pypesto_identifiability.core.profile.intervals import Point, Trace

CHI2 = pid.Threshold.chi_square(0.95)
Z = stats.norm.ppf(0.975)


def linear_problem(seed, sigma, rows=9, size=3):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(rows, size)) + rng.normal(size=(rows, 1))
    data = design @ rng.normal(size=size) + 0.1 * rng.normal(size=rows)
    ids = [f"p{i}" for i in range(size)]
    problem = pid.model_problem(
        lambda p: design @ p, data, dict.fromkeys(ids, (-200, 200)), sigma, lambda p: design
    )
    fit = dict(zip(ids, np.linalg.lstsq(design, data)[0], strict=True))
    return problem, fit, design, data, rng


def combination(weights, **more):
    return pid.Prediction(lambda p: sum(w * p[f"p{i}"] for i, w in enumerate(weights)), **more)


def deviations(targets, design):
    return np.sqrt(np.diag(targets @ np.linalg.inv(design.T @ design) @ targets.T))


@pytest.mark.parametrize("seed", range(4))
def test_a_linear_model_gets_its_closed_form(seed):
    problem, fit, design, _, rng = linear_problem(seed, 0.1)
    new = {f"c{k}": rng.normal(size=(k, 3)) * 10 ** rng.uniform(-1, 2) for k in (1, 2, 5)}
    new["replicates"] = np.repeat(new["c1"], 3, axis=0)
    candidates = {name: [combination(row) for row in rows] for name, rows in new.items()}
    candidates["precise"] = combination(new["c1"][0], validation=True, sigma=0.01)
    new["precise"] = 10 * new["c1"]
    weights = rng.normal(size=3)
    targets = [*fit, combination(weights, label="sum")]
    plan = pid.plan_experiments(problem, fit, candidates, targets=targets, n=2, threshold=CHI2)

    def widths(*names):
        rows = np.vstack([design, *(new[name] for name in names)])
        return 2 * Z * 0.1 * deviations(np.vstack([np.eye(3), weights]), rows)

    for name, expected in plan.expected.items():
        found = list(expected.values())
        assert [each.width for each in found] == pytest.approx(widths(name), rel=2e-3)
        ratios = widths(name) / widths()
        assert [each.width_ratio for each in found] == pytest.approx(ratios, rel=2e-3)
        assert [each.ratio_range[0] for each in found] == pytest.approx(ratios, rel=5e-3)
        assert [each.closes for each in found] == pytest.approx([1] * 4)

    def score(*names):
        return np.mean(widths(*names) / widths())

    assert np.all(np.diff([score(name) for name in plan.ranking]) > -1e-3)
    assert score(*plan.best_set) < min(score(*pair) for pair in combinations(new, 2)) + 1e-3
    together = [each.width for each in plan.expected_together.values()]
    assert together == pytest.approx(widths(*plan.best_set), rel=2e-3)


@pytest.mark.parametrize("sigma", [None, "estimate"])
@pytest.mark.parametrize("count", [1, 4])
def test_an_unknown_sigma_follows_the_new_data(sigma, count):
    problem, fit, design, data, rng = linear_problem(7, sigma, rows=12)
    new, rows = 2 * rng.normal(size=(count, 3)), 12 + count
    plan = pid.plan_experiments(
        problem,
        fit | ({"sigma": 0.1} if sigma else {}),
        {"new": [combination(row) for row in new]},
        targets=list(fit),
        threshold=CHI2 if sigma else pid.Threshold.beale(0.95),
    )
    # Under the validation profile, the old sum of squares over the new is Beta(n/2, count/2).
    growth = special.beta(6 - 0.5, count / 2) / special.beta(6, count / 2)
    root = np.sqrt(np.linalg.lstsq(design, data)[1].item()) * growth
    reach = np.expm1(Z**2 / rows) if sigma else stats.f.ppf(0.95, 1, rows - 3) / (rows - 3)
    widths = 2 * root * np.sqrt(reach) * deviations(np.eye(3), np.vstack([design, new]))
    assert [each.width for each in plan.expected["new"].values()] == pytest.approx(
        widths, rel=0.015
    )


def test_a_plateau_against_the_whole_likelihood_on_a_grid():
    times, data, sigma = np.array([1.0, 2.0]), np.array([0.9, 1.02]), 0.1
    rates = np.logspace(-1, 2, 3001)

    def model(k, t):
        return 1 - np.exp(-np.multiply.outer(k, t))

    problem = pid.model_problem(
        lambda p: model(p[0], times), data, {"k": (0.1, 100)}, sigma, scales={"k": "log10"}
    )
    candidates = {t: pid.Prediction(lambda p, t=t: model(p["k"], t)) for t in (0.03, 0.2, 0.7)}
    plan = pid.plan_experiments(problem, {"k": 2}, candidates, threshold=CHI2)
    today = 0.5 * (((model(rates, times) - data) / sigma) ** 2).sum(axis=1)
    outcomes = np.linspace(-0.5, 1.5, 401)[:, None]
    for time in candidates:
        surface = today + 0.5 * ((outcomes - model(rates, time)) / sigma) ** 2
        weights = special.softmax(-surface.min(axis=1))
        inside = surface <= surface.min(axis=1, keepdims=True) + Z**2 / 2
        widths = [np.ptp(np.log10(rates[row])) for row in inside]
        expected = plan.expected[str(time)]["k"]
        assert expected.width == pytest.approx(weights @ widths, rel=0.04)
        assert expected.closes == pytest.approx(weights @ ~inside[:, -1], abs=0.04)
    assert plan.targets["k"].open_sides == ["upper"]


@pytest.fixture(scope="module")
def ridge():
    """Only a · b is measured."""
    bounds, scales = dict.fromkeys("ab", (1e-3, 1e3)), dict.fromkeys("ab", "log10")
    return pid.model_problem(
        lambda p: np.full(4, p[0] * p[1]), [1.0, 1.1, 0.9, 1.0], bounds, 0.1, scales=scales
    )


def test_a_ridge_closes_only_by_what_tells_its_factors_apart(ridge):
    factor = pid.Prediction(lambda p: np.log10(p["a"]), validation=True, sigma=0.005)
    candidates = {"again": pid.Prediction(lambda p: p["a"] * p["b"]), "a": factor}
    plan = pid.plan_experiments(ridge, {"a": 1, "b": 1}, candidates, threshold=CHI2)
    assert (plan.ranking, plan.helpful, plan.best_for("b")) == (["a", "again"], ["a"], "a")
    # A well some 300 times narrower than the ridge.
    assert plan.expected["a"]["a"].width == pytest.approx(2 * Z * 0.005, rel=0.03)
    of_product = np.log10((1 + Z * 0.05) / (1 - Z * 0.05))
    assert plan.expected["a"]["b"].width == pytest.approx(of_product, rel=0.15)
    assert plan.expected["a"]["a"].closes > 0.95
    assert plan.expected["again"]["a"].closes < 0.01
    assert plan.expected["again"]["a"].width_ratio == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("scale", ["lin", "log10"])
def test_more_of_the_same_closes_no_ridge_that_ends_on_a_partners_bound(scale):
    bounds, scales = {"a": (1e-3, 1e3), "b": (0.01, 100)}, dict.fromkeys("ab", scale)
    problem = pid.model_problem(lambda p: [p[0] * p[1]], [1.0], bounds, 0.05, scales=scales)
    factor = pid.Prediction(lambda p: np.log10(p["a"]), validation=True, sigma=0.005)
    candidates = {"again": pid.Prediction(lambda p: p["a"] * p["b"]), "a": factor}
    plan = pid.plan_experiments(problem, {"a": 1, "b": 1}, candidates, threshold=CHI2)
    assert plan.expected["again"]["a"].closes < 0.01
    assert plan.expected["a"]["a"].closes > 0.95


def test_it_says_when_none_helps(ridge):
    plan = pid.plan_experiments(ridge, {"a": 1, "b": 1}, threshold=CHI2)
    assert (len(plan.ranking), plan.helpful, plan.best_for("a")) == (4, [], None)
    assert "no_candidate_helps" in [note.code for note in plan.notes]
    assert "none helps on its own" in str(plan)


def test_two_optima_are_told_apart_and_hide_nothing():
    # The sign of a is unknown, and b has the same profile under either.
    problem = pid.model_problem(
        lambda p: [p[0] ** 2, p[1]], [4.0, 1.0], {"a": (-5, 5), "b": (-5, 5)}, 0.1
    )
    candidates = {
        "sign": pid.Prediction(lambda p: p["a"], validation=True, sigma=0.3),
        "square": pid.Prediction(lambda p: p["a"] ** 2),
        "mixed": pid.Prediction(
            lambda p: p["b"] + 0.1 * np.sign(p["a"]), validation=True, sigma=0.02
        ),
    }
    plan = pid.plan_experiments(problem, pid.fit(problem, n_starts=8), candidates, threshold=CHI2)
    assert plan.expected["sign"]["a"].width == pytest.approx(2 * Z * 0.1 / 4, rel=0.03)
    assert plan.expected["sign"]["b"].width_ratio == pytest.approx(1, abs=0.01)
    assert plan.expected["square"]["a"].width_ratio == pytest.approx(0.99, abs=0.01)
    # With the sign known the width would be 0.08, but many outcomes leave both signs.
    b, outcomes = np.linspace(-0.6, 0.6, 2001), np.linspace(-0.5, 0.5, 201)[:, None]
    surface = 0.5 * (b / 0.1) ** 2 + 0.5 * ((abs(outcomes - b) - 0.1) / 0.02) ** 2
    widths = [np.ptp(b[row <= row.min() + Z**2 / 2]) for row in surface]
    mean = special.softmax(-surface.min(axis=1)) @ widths
    assert plan.expected["mixed"]["b"].width == pytest.approx(mean, rel=0.05)


@pytest.mark.parametrize("scale", ["lin", "log10"])
@pytest.mark.parametrize("new", [[40], [90], [0.1, 40, 90]])
def test_no_sample_tells_twins_apart_that_predict_it_alike(scale, new):
    def log_plasma(ka, ke, volume, t):
        rise = -np.expm1(-abs(ka - ke) * t) / abs(ka - ke)
        return np.log(300 / volume * ka * rise) - min(ka, ke) * t

    def problem_at(times):
        bounds = {"ka": (0.01, 100), "ke": (0.011, 90), "V": (0.1, 1000)}
        data, scales = log_plasma(1, 0.1, 30, times), dict.fromkeys(bounds, scale)
        return pid.model_problem(lambda p: log_plasma(*p, times), data, bounds, 0.15, scales=scales)

    times, fit = np.array([0.5, 1, 2, 4, 8, 12, 24]), {"ka": 1, "ke": 0.1, "V": 30}
    samples = [pid.Prediction(lambda p, t=t: log_plasma(p["ka"], p["ke"], p["V"], t)) for t in new]
    plan = pid.plan_experiments(problem_at(times), fit, {"new": samples}, threshold=CHI2)
    after = pid.parameter_profile(problem_at(np.append(times, new)), fit, threshold=CHI2)
    for name, ends in after.intervals.items():
        width = np.ptp(np.log10(ends) if scale == "log10" else ends)
        assert plan.expected["new"][name].width == pytest.approx(width, rel=0.1)


def test_the_bend_of_a_loose_parameter_is_not_taken_for_information():
    times = np.array([1.0, 2, 3, 4, 6, 8])

    def model(fast, slow, t):
        return 10 * (np.exp(-slow * t) - np.exp(-fast * t))

    bounds = {"fast": (1, 100), "slow": (0.01, 0.9)}
    problem = pid.model_problem(lambda p: model(*p, times), model(3, 0.25, times), bounds, 0.5)
    early = np.array([0.03, 0.1, 0.2])
    candidate = [pid.Prediction(lambda p, t=t: model(p["fast"], p["slow"], t)) for t in early]
    fit = {"fast": 3, "slow": 0.25}
    plan = pid.plan_experiments(problem, fit, {"early": candidate}, targets="slow", threshold=CHI2)
    both = np.append(times, early)
    for fast in (3, 20):
        truth = optimize.curve_fit(
            lambda t, slow, fast=fast: model(fast, slow, t), times, model(3, 0.25, times), [0.25]
        )[0]
        data = np.append(model(3, 0.25, times), model(fast, truth[0], early))
        more = pid.model_problem(lambda p: model(*p, both), data, bounds, 0.5)
        lower, upper = pid.parameter_profile(more, fit, threshold=CHI2).intervals["slow"]
        assert plan.expected["early"]["slow"].width == pytest.approx(upper - lower, rel=0.1)


def test_an_objective_without_data_terms_takes_candidates_with_a_sigma():
    objective = pypesto.Objective(fun=lambda x: 0.5 * x @ x, grad=lambda x: x)
    problem = pypesto.Problem(objective, [-9, -9], [9, 9], x_names=["a", "b"])
    fit, total = (
        {"a": 0, "b": 0},
        pid.Prediction(lambda p: p["a"] + p["b"], validation=True, sigma=1),
    )
    plan = pid.plan_experiments(problem, fit, {"sum": total}, threshold=CHI2)
    assert plan.expected["sum"]["a"].width_ratio == pytest.approx(np.sqrt(2 / 3), rel=2e-3)
    with pytest.raises(pid.InputError, match="Give candidates"):
        pid.plan_experiments(problem, fit, threshold=CHI2)


def test_counts_are_forecast_by_their_information():
    problem = pid.model_problem(
        lambda p: p[0] * np.array([1, 3, 1e-9]),
        [98, 305, 0],
        {"rate": (1, 1e3)},
        distribution="poisson",
    )
    plan = pid.plan_experiments(problem, {"rate": 100}, threshold=CHI2)
    ratios = [plan.expected[name]["rate"].width_ratio for name in plan.candidates]
    assert ratios == pytest.approx(np.sqrt([4 / 5, 4 / 7, 1]), rel=0.01)
    direct = pid.Prediction("log(rate)", validation=True, sigma=0.05)
    given = {"count": pid.Prediction("12 * rate"), "direct": direct}
    scores = pid.plan_experiments(problem, {"rate": 100}, given, threshold=CHI2).scores
    assert scores == pytest.approx({"count": 0.5, "direct": np.sqrt(0.5)}, rel=0.01)


def test_a_large_set_is_improved_by_exchanges():
    # The best single covers most, but the best pair does without it.
    covers = [{1, 2, 3, 4}, {0, 1, 2}, {3, 4, 5}, *[set()] * 40]

    def scores(sets):
        return [-len(set().union(*(covers[each] for each in members))) for members in sets]

    assert best_set(len(covers), 2, scores) == (1, 2)


@pytest.mark.parametrize(("count", "expected"), [(1, [1, 3]), (3, [1, 2, 3]), (None, [1, 2, 3, 4])])
def test_a_brief_path_keeps_the_bottom_and_both_ends(count, expected):
    """The first is a fit that has been polished since its sides were traced."""
    curves = [[(0, 0)], [(-1, 2), (0, 0.001), (1, 2)], [(0.5, 1), (2, 1)], [(1.5, 1), (4, 2)]]
    curves.append([(2, 0.5), (3, 1)])
    runs = [
        TracedBranch.of([Trace(1, tuple(Point(*each, np.zeros(1)) for each in curve))])
        for curve in curves
    ]
    assert [runs.index(run) for run in main_branches(runs, count)] == expected
