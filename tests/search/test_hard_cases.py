"""Problems that only a search gets right, each against a scan or a closed form."""

import shutil

import numpy as np
import pypesto
import pytest
from scipy import optimize
from small_problems import CHI2, T, assert_ends, codes, complex_step, least_squares, write_tables

import pypesto_identifiability as pid

DATA_SETS = range(10)


def two_wells(a, b):
    return [(b**2 - 1) / 0.1, (b - 1) / 2, a * (1 + 4.5 * (b + 1))]


def runs(values, inside):
    """The first and last value of each stretch of a scan that is not rejected."""
    edges = np.flatnonzero(np.diff(np.concatenate([[0], inside, [0]])))
    return np.column_stack([values[edges[::2]], values[edges[1::2] - 1]])


@pytest.mark.parametrize("seed", DATA_SETS)
def test_a_fit_given_as_one_point_finds_the_other_well(seed):
    problem = least_squares(two_wells, {"a": None, "b": None}, "terms")
    found = pid.parameter_profile(
        problem, {"a": 0, "b": 1}, threshold=CHI2, parameters=["a"], seed=seed
    )
    assert_ends(found.parameters["a"], -1.80606, 1.80606)


@pytest.mark.parametrize("seed", DATA_SETS)
def test_a_well_counts_that_only_the_calibrated_threshold_takes_in(seed):
    class Loud(pid.ParametricBootstrap):
        """The third residual is always √6, so every rise of a is 3."""

        def draw(self, fitted, rng):
            return fitted.mean + np.array([0, 0, np.sqrt(6)])

    def residuals(a, b):
        return [(b**2 - 1) / 0.1, (b - 1) * np.sqrt(1.1), a * (1 + 4.5 * (b + 1))]

    problem = least_squares(residuals, {"a": None, "b": None}, "terms")
    threshold = pid.Threshold.bootstrap_calibrated(Loud(19))
    found = pid.analyze(problem, threshold=threshold, parameters=["a"], rank=False, seed=seed)
    a = found.profiles[0].parameters["a"]
    assert a.threshold == pytest.approx(3, abs=0.01)
    assert_ends(a, -1.290, 1.290, share=3e-3)


@pytest.mark.parametrize("seed", DATA_SETS)
def test_every_alias_of_a_frequency_is_a_piece(seed):
    times = np.arange(30)

    def waves(f):
        return np.column_stack([np.sin(2 * np.pi * f * times), np.cos(2 * np.pi * f * times)])

    data = waves(0.23)[:, 0] + np.random.default_rng(seed).normal(0, 0.3, 30)
    bounds = {"a": (-3, 3), "b": (-3, 3), "f": (0.05, 1.95)}
    problem = pid.model_problem(lambda p: waves(p[2]) @ p[:2], data, bounds, 0.3)
    found = pid.analyze(problem, threshold=CHI2, parameters=["f"], rank=False).profiles[0]
    grid = np.linspace(0.22, 0.24, 801)
    scan = np.array([np.linalg.lstsq(waves(f), data)[1][0] for f in grid]) / (2 * 0.3**2)
    [first] = runs(grid, scan <= scan.min() + T)
    expected = [first, 1 - first[::-1], 1 + first, 2 - first[::-1]]
    np.testing.assert_allclose(found.parameters["f"].pieces, expected, atol=1e-4)


@pytest.mark.parametrize("seed", DATA_SETS)
def test_the_time_of_a_step_has_the_pieces_of_a_scan(seed):
    times = np.arange(40)
    data = np.where(times < 17.5, 1.0, 2.0) + np.random.default_rng(seed).normal(0, 0.5, 40)
    bounds = {"when": (0, 39), "before": (-3, 3), "after": (-3, 3)}
    problem = pid.model_problem(lambda p: np.where(times < p[0], p[1], p[2]), data, bounds, 0.5)
    found = pid.analyze(problem, threshold=CHI2, rank=False).profiles[0].parameters["when"]
    scan = np.array([k * data[:k].var() + (40 - k) * data[k:].var() for k in range(1, 40)]) / 0.5
    expected = runs(np.arange(39), scan <= scan.min() + T) + np.array([0, 1])
    np.testing.assert_allclose(found.pieces, expected, atol=0.01)
    assert found.verdict == "identifiable"


@pytest.mark.parametrize("seed", DATA_SETS)
@pytest.mark.parametrize("form", ["terms", "values"])
def test_single_precision_blames_no_bound(form, seed):
    times = np.linspace(0, 4, 40)
    data = 3 * np.exp(-0.7 * times) + np.random.default_rng(seed).normal(0, 0.1, 40)

    def model(p):
        return np.float32(p[0]) * np.exp(-np.float32(p[1]) * times.astype(np.float32))

    def objective(p):
        return float(np.sum(((model(p) - data.astype(np.float32)) / np.float32(0.1)) ** 2) / 2)

    bounds = {"size": (0, 10), "rate": (0, 10)}
    problem = pid.model_problem(model, data, bounds, 0.1)
    exact = pid.model_problem(lambda p: p[0] * np.exp(-p[1] * times), data, bounds, 0.1)
    if form == "values":
        problem = pypesto.Problem(
            pypesto.Objective(objective), [0, 0], [10, 10], x_names=list(bounds)
        )
    found, expected = (pid.analyze(each, threshold=CHI2, rank=False) for each in (problem, exact))
    assert set(found.verdicts.values()) == {"identifiable"}
    for name, (lower, upper) in expected.intervals.items():
        assert tuple(found.intervals[name]) == pytest.approx(
            (lower, upper), abs=(upper - lower) / 100
        )


@pytest.mark.parametrize("seed", DATA_SETS)
def test_a_prediction_that_moves_in_steps_has_one_interval(seed):
    times, grid = np.linspace(0.5, 10, 12), np.linspace(0, 10, 101)

    def curve(p, t):
        return p[0] * t * np.exp(-p[1] * t)

    data = curve([2, 0.3], times) + np.random.default_rng(seed).normal(0, 0.5, 12)
    problem = pid.model_problem(
        lambda p: curve(p, times), data, {"a": (0.1, 9), "k": (0.11, 3)}, 0.5
    )
    fit = pid.fit(problem)
    peak = pid.Prediction(lambda p: grid[curve([p["a"], p["k"]], grid).argmax()], label="peak")
    found = pid.prediction_profile(problem, fit, peak, threshold=CHI2).predictions["peak"]
    rates = pid.parameter_profile(problem, fit, threshold=CHI2).intervals["k"]
    expected = [grid[curve([1, k], grid).argmax()] for k in rates[::-1]]
    assert found.pieces == [pytest.approx(expected)]
    assert (found.lower.status, found.upper.status) == ("crossed", "crossed")


def test_an_end_that_is_still_moving_is_unsettled():
    problem = least_squares(two_wells, {"a": None, "b": None}, "terms")
    options = pid.TraceOptions(challenges=8, budget=0)
    found = pid.parameter_profile(problem, {"a": 0, "b": 1}, threshold=CHI2, options=options)
    a = found.parameters["a"]
    assert (a.lower.status, a.lower.value, a.verdict) == ("unsettled", None, "inconclusive")
    assert a.lower.reached == pytest.approx(-1.80606, abs=2e-3)
    assert found.search.budget_spent
    assert "larger budget" in " ".join(str(found).split())


def test_a_later_call_goes_on_from_the_pool(tmp_path):
    problem = least_squares(two_wells, {"a": None, "b": None}, "terms")
    first = pid.analyze(problem, threshold=CHI2, parameters=["b"], rank=False)
    first.save(tmp_path)
    idle = {"threshold": CHI2, "parameters": ["a"], "options": pid.TraceOptions(budget=0)}
    alone = pid.parameter_profile(problem, {"a": 0, "b": 1}, **idle)
    assert alone.intervals["a"].upper < 0.2
    later = pid.parameter_profile(problem, {"a": 0, "b": 1}, pool=pid.Report.load(tmp_path), **idle)
    assert later.parameters["a"].upper.reached == pytest.approx(1.80606, abs=2e-3)
    assert later.search.proposals >= first.profiles[0].search.proposals


def test_a_parabola_needs_a_handful_and_a_larger_budget_more():
    problem = least_squares(lambda a, b: [a, b - a], {"a": (-9, 9), "b": (-9, 9)}, "terms")
    searches = [
        pid.analyze(problem, threshold=CHI2, options=pid.TraceOptions(budget=budget))
        .profiles[0]
        .search
        for budget in (1, 4)
    ]
    assert all(each.quiet == each.proposals for each in searches)
    assert searches[0].proposals <= 12 < searches[1].proposals
    assert searches[1].chance_of_change < searches[0].chance_of_change <= 0.05
    assert all(each.reached_fit == each.starts >= 20 for each in searches)


def test_the_starts_are_counted_against_the_fit_that_is_used():
    problem = least_squares(lambda a: [(a**2 - 1) / 0.2, (a - 1) / 0.5], {"a": None}, "terms")
    fit = pid.fit(problem, 10)
    fit.optimize_result.list = [run for run in fit.optimize_result.list if run.x[0] < 0]
    report = pid.analyze(problem, fit, threshold=CHI2)
    assert report.fit.parameters["a"] == pytest.approx(1)
    assert (len(report.fit.starts) > 1, report.fit.reached_best) == (True, 0)


@pytest.mark.parametrize("points", [3, 15])
def test_the_curve_is_the_lower_of_two_branches_at_evenly_spread_points(points):
    def residuals(a, b):
        return [(b**2 - 1) / 0.1, (b - 1) / 2.5, a * (1.5 + 0.7 * b)]

    def lowest(a):
        fits = [
            optimize.least_squares(lambda b: np.ravel(residuals(a, b[0])), [b]) for b in (-1, 1)
        ]
        return min(each.cost for each in fits)

    problem = least_squares(residuals, {"a": None, "b": None}, "terms")
    found = pid.analyze(problem, threshold=CHI2, options=pid.TraceOptions(points=points))
    path = found.profiles[0].parameters["a"].path
    np.testing.assert_allclose(path.statistics, list(map(lowest, path.values)), atol=0.03 * T)
    assert abs(np.diff(np.sqrt(abs(path.statistics) / T))).max() < 2.3 / points


@pytest.mark.parametrize("seed", range(4))
def test_a_noise_that_no_residual_is_left_for_decides_nothing(seed):
    x = np.array([0.0, 1.0])
    problem = pid.model_problem(
        lambda p: np.polyval(p[::-1], x), [1, 3], dict.fromkeys("abc", (-9, 9)), "estimate"
    )
    found = pid.analyze(problem, threshold=CHI2, rank=False, seed=seed).profiles[0]
    assert set(found.verdicts.values()) == {"inconclusive"}
    assert "noise_unknown" in codes(found)


def test_the_correctors_own_arguments_take_effect():
    def residuals(p):
        return np.array([10 * (p[1] - p[0] ** 2), 1 - p[0]])

    problem = pid.model_problem(
        residuals,
        [0, 0],
        dict.fromkeys("ab", (-3, 3)),
        1.0,
        lambda p: complex_step(lambda *p: residuals(p), p),
        start={"a": -2, "b": 2},
    )
    reached = [
        pid.fit(problem, 0, optimizer=pid.CorrectorOptimizer(**given)).optimize_result.fval[0]
        for given in ({}, {"maxiter": 0}, {"tolerance": 100.0})
    ]
    assert min(reached[1:]) > reached[0] + 0.5
    with pytest.raises(pid.InputError, match="maxiter"):
        pid.CorrectorOptimizer(maxiter=-1)


def test_a_weak_optimizer_does_not_lower_a_bootstraps_threshold():
    times = np.linspace(0, 4, 12)
    data = 3 * np.exp(-0.7 * times) + np.random.default_rng(0).normal(0, 0.3, 12)
    problem = pid.model_problem(
        lambda p: p[0] * np.exp(-p[1] * times), data, {"size": (0, 10), "rate": (0, 10)}, 0.3
    )
    threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(39))
    weak = pypesto.optimize.ScipyOptimizer(options={"maxiter": 1})
    default, other = (
        pid.parameter_profile(
            problem, {"size": 3, "rate": 0.7}, threshold=threshold, optimizer=each
        )
        for each in (None, weak)
    )
    for name, profile in default.parameters.items():
        assert other.parameters[name].threshold == pytest.approx(profile.threshold, abs=0.02)


@pytest.mark.parametrize("factor", [1e-12, 1e-30])
def test_a_tiny_prediction_is_not_a_constant(factor, load_example):
    problem = load_example("boarding_school")
    fit = pid.fit(problem, 0)
    predictions = [
        pid.Prediction(lambda p: factor * p["gamma"], label="rate"),
        pid.Prediction("I", 5, factor=factor, label="tiny"),
        pid.Prediction("I", 5, label="plain"),
    ]
    found = pid.prediction_profile(problem, fit, predictions, threshold=CHI2).intervals
    gamma = pid.parameter_profile(problem, fit, threshold=CHI2).intervals["gamma"]
    np.testing.assert_allclose(found["rate"], factor * np.array(gamma), rtol=1e-3)
    np.testing.assert_allclose(found["tiny"], factor * np.array(found["plain"]), rtol=1e-3)


@pytest.mark.parametrize("size", [1e-18, 1e-30])
def test_tiny_states_give_the_intervals_of_large_ones(size, examples, tmp_path):
    """With beta at 0, I decays at the rate gamma from I0."""
    times = np.linspace(0.5, 6, 12)
    data = 2 * np.exp(-0.7 * times) + np.random.default_rng(0).normal(0, 0.05, 12)
    folder = shutil.copytree(examples / "boarding_school", tmp_path / "tiny")
    tables = {
        "conditions": ["conditionId", "only"],
        "observables": ["observableId observableFormula noiseFormula", "seen gain*unit*I 0.05"],
        "measurements": [
            "observableId simulationConditionId time measurement",
            *(f"seen only {time} {value}" for time, value in zip(times, data, strict=True)),
        ],
        "parameters": [
            "parameterId parameterScale lowerBound upperBound nominalValue estimate",
            f"I0 lin 0 1 {size} 0",
            f"unit lin 0 1e40 {1 / size} 0",
            "beta lin 0 1 0 0",
            "gamma log10 0.01 10 1 1",
            "gain log10 0.01 100 1 1",
        ],
    }
    write_tables(folder, tables)
    bounds = {"gamma": (0.01, 10), "gain": (0.01, 100)}
    exact = pid.model_problem(lambda p: p[1] * np.exp(-p[0] * times), data, bounds, 0.05)
    problem, expected = pid.load_petab(folder / "problem.yaml"), pid.analyze(exact, threshold=CHI2)
    assert pid.fit(problem, 2).optimize_result.fval[0] == pytest.approx(
        expected.fit.objective, abs=1e-3
    )
    found = pid.parameter_profile(problem, {"gamma": 1, "gain": 1}, threshold=CHI2)
    for name, interval in expected.intervals.items():
        assert_ends(found.parameters[name], *interval)


def test_a_fit_alone_lets_a_start_cross_a_shallow_stretch():
    """The misfit falls by under 1 % a decade, and then to 0. The circle keeps the steps short."""

    def residuals(x):
        b = np.log10(x[0])
        return np.array([10 * np.tanh(b / 0.3) + 0.04 * b, 2 * np.cos(b), 2 * np.sin(b)])

    problem = pid.model_problem(residuals, [0, 0, 0], {"b": (0.5, 1e6)}, 1.0, scales={"b": "log10"})
    assert pid.fit(problem, 12).reached_best == 12
