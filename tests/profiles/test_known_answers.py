"""Small problems that other tools get wrong. Each must hold with derivatives and without."""

import copy

import numpy as np
import pytest
from scipy import stats
from small_problems import CHI2, FORMS, Z, assert_ends, codes, least_squares

import pypesto_identifiability as pid

pytestmark = pytest.mark.parametrize("form", FORMS)
WIDE = (-10, 10)


def chain(a, b):
    return [(a - 1) / 0.5, b - a]


def profile(form, residuals, bounds, fit=None, **arguments):
    problem = least_squares(residuals, bounds, form)
    result = fit or pid.fit(problem, n_starts=20, seed=0)
    return pid.parameter_profile(problem, result, threshold=CHI2, **arguments)


def calls(result):
    return result.cost.objective_calls + result.cost.gradient_calls


@pytest.mark.parametrize("fit", [{"a": 1, "b": 1}, {"a": 1.4, "b": 0}], ids=["optimum", "poor fit"])
def test_linear_model_from_any_fit(form, fit):
    found = profile(form, chain, {"a": WIDE, "b": WIDE}, fit)
    assert_ends(found.parameters["a"], 1 - 0.97998, 1 + 0.97998)
    assert_ends(found.parameters["b"], 1 - 2.19131, 1 + 2.19131)
    assert found.verdicts == {"a": "identifiable", "b": "identifiable"}
    assert ("restarted" in codes(found)) == (fit["b"] == 0)


@pytest.mark.parametrize("top", [1e7, np.inf])
def test_a_wide_box_costs_no_more_than_a_narrow_one(form, top):
    def residuals(a):
        return [(a - 0.4) / 0.003]

    wide = profile(form, residuals, {"a": (0, top)}, {"a": 0.4})
    assert_ends(wide.parameters["a"], 0.4 - 0.0058799, 0.4 + 0.0058799)
    assert calls(wide) <= 1.5 * calls(profile(form, residuals, {"a": (0.3, 0.5)}, {"a": 0.4}))
    assert_ends(profile(form, residuals, {"a": (0, top)}).parameters["a"], 0.3941201, 0.4058799)


def test_a_fit_in_the_worse_well_restarts(form):
    found = profile(form, lambda a: [(a**2 - 1) / 0.6, (a - 1) / 1.2], {"a": None}, {"a": -0.85355})
    assert found.fit.parameters["a"] == pytest.approx(1, abs=1e-4)
    assert "restarted" in codes(found)
    assert_ends(found.parameters["a"], -1.19347, 1.46716)
    assert len(found.parameters["a"].pieces) == 1


def test_two_wells_give_two_pieces(form):
    found = profile(form, lambda a: [(a**2 - 1) / 0.3, (a - 1) / 1.5], {"a": None}).parameters["a"]
    expected = [[-1.18082, -0.72365], [0.64522, 1.25925]]
    np.testing.assert_allclose(found.pieces, expected, atol=3e-4)
    assert_ends(found, -1.18082, 1.25925)
    assert "pieces" in codes(found)


@pytest.mark.parametrize("parameters", [None, ["a"]])
def test_another_optimum_widens_the_interval(form, parameters):
    def residuals(a, b):
        return [(b**2 - 1) / 0.1, (b - 1) / 2, a * (1 + 4.5 * (b + 1))]

    found = profile(form, residuals, {"a": None, "b": None}, parameters=parameters)
    assert_ends(found.parameters["a"], -1.80606, 1.80606)


def test_an_equally_good_optimum_widens_the_interval(form):
    def residuals(a, b):
        return [(b**2 - 1) / 0.1, a * (5 + 4 * b**3 / (b**2 + 1e-12) ** 1.5)]

    problem = least_squares(residuals, {"a": None, "b": None}, form)
    result = pid.fit(problem, seed=0)
    result.optimize_result.list.sort(key=lambda run: -run.x[1])
    for run in result.optimize_result.list:
        run.fval = 0.0
    found = pid.parameter_profile(problem, result, threshold=CHI2, parameters=["a"])
    assert_ends(found.parameters["a"], -Z, Z)


def test_a_shallow_crossing(form):
    found = profile(form, lambda a: [1.97 * np.tanh(a)], {"a": WIDE}, {"a": 0})
    assert_ends(found.parameters["a"], -2.98510, 2.98510)


def test_a_wall_on_one_side(form):
    found = profile(form, lambda a: [a if a.real > 0 else 1e4 * a], {"a": None}, {"a": 0})
    assert_ends(found.parameters["a"], -0.000196, 1.95996)
    assert found.intervals["a"].lower == pytest.approx(-Z / 1e4, rel=1e-3)


def test_failures_just_past_the_end(form):
    found = profile(form, lambda a: [a if abs(a.real) <= 1.97 else np.nan], {"a": None}, {"a": 0})
    assert_ends(found.parameters["a"], -Z, Z)
    assert found.verdicts["a"] == "identifiable"


@pytest.mark.parametrize("raises", [False, True])
def test_a_failure_is_never_a_rise(form, raises):
    def residuals(a):
        if a.real > 1 and raises:
            raise RuntimeError("no convergence")
        return [a if a.real <= 1 else np.inf]

    found = profile(form, residuals, {"a": None}, {"a": 0}).parameters["a"]
    assert found.lower.value == pytest.approx(-Z, abs=1e-3)
    assert (found.upper.status, found.upper.value) == ("failed", None)
    assert 0.995 <= found.upper.reached <= 1
    assert found.verdict == "inconclusive"
    assert "simulation_failed" in codes(found)


def test_failures_that_stop_another_parameter_are_no_rise_either(form):
    def residuals(a, b):
        return [a / 2, (b - a) / 0.3 if b.real <= 0.5 else np.nan]

    found = profile(form, residuals, {"a": WIDE, "b": WIDE}, {"a": 0, "b": 0}).parameters["a"]
    assert found.upper.status == "failed"
    assert found.lower.value == pytest.approx(-2 * Z, abs=4e-3)


def test_a_patch_of_failures_is_crossed(form):
    found = profile(form, lambda a: [np.nan if 0.6 < a.real < 0.7 else a], {"a": None}, {"a": 0})
    assert_ends(found.parameters["a"], -Z, Z)


def test_a_jump_keeps_the_last_point_inside(form):
    found = profile(form, lambda a: [a if a.real < 1 else a + 5], {"a": None}, {"a": 0})
    end = found.parameters["a"].upper
    assert end.status == "crossed"
    assert 1 - 1e-3 < end.value < 1
    assert end.statistic == pytest.approx(0.5, abs=2e-3)
    assert "jump" in codes(found.parameters["a"])


def product(k, s):
    return [(k * s - 0.4) / 0.003]


def assert_ridge(found, name, partner):
    assert found.verdicts[name] == "structurally_non_identifiable"
    assert found.parameters[name].structural == "in_combination"
    assert found.parameters[name].compensated_by == [partner]


@pytest.mark.parametrize("fit", [None, {"k": 0.4, "s": 1}, {"k": 0.8, "s": 0.5}])
def test_a_product(form, fit):
    found = profile(form, product, {"k": (0.2, 0.8), "s": (0.5, 2)}, fit)
    assert_ridge(found, "k", "s")
    assert_ridge(found, "s", "k")


def test_a_ratio(form):
    found = profile(form, lambda k, s: [(k / s - 0.4) / 0.003], {"k": (0.1, 1), "s": (0.5, 2)})
    assert_ridge(found, "k", "s")
    assert_ridge(found, "s", "k")


@pytest.mark.parametrize("fit", ["multistart", "centre", "on a bound"])
@pytest.mark.parametrize(
    ("box", "ends"), [((0.8, 1.25), (0.315296, 0.507350)), ((0.99, 1.01), (0.390218, 0.409980))]
)
def test_a_ridge_that_leaves_the_box(form, box, ends, fit):
    fits = {"centre": {"k": 0.4, "s": 1}, "on a bound": {"k": 0.4 / box[0], "s": box[0]}}
    found = profile(form, product, {"k": (0.2, 0.8), "s": box}, fits.get(fit))
    k = found.parameters["k"]
    assert_ridge(found, "k", "s")
    assert_ends(k, *ends)
    assert [(end.status, end.limited_by) for end in (k.lower, k.upper)] == [("box", ["s"])] * 2
    exits = sorted(note.values["value"] for note in k.notes if note.code == "box_exit")
    assert exits == pytest.approx([0.4 / box[1], 0.4 / box[0]], abs=1e-5)


def test_a_sum(form):
    found = profile(form, lambda k, s: [(k + s - 0.4) / 0.003], {"k": (0, 0.3), "s": (0, 0.3)})
    assert_ridge(found, "k", "s")
    assert_ridge(found, "s", "k")


@pytest.mark.parametrize("box", [None, (-np.inf, np.inf)])
def test_a_parameter_that_nothing_reads(form, box):
    found = profile(form, lambda a, u: [a], {"a": None, "u": box})
    assert found.verdicts == {"a": "identifiable", "u": "structurally_non_identifiable"}
    assert found.parameters["u"].structural == "non_identifiable"
    assert_ends(found.parameters["a"], -Z, Z)


def test_a_weak_effect_is_not_a_flat_profile(form):
    found = profile(form, lambda a, u: [a, u / 100], {"a": None, "u": None}, {"a": 0, "u": 0})
    assert found.verdicts["u"] == "practically_non_identifiable"


def test_a_bound_that_costs_next_to_nothing(form):
    found = profile(form, lambda a, b: [a, b - 0.1 * a], {"a": None, "b": (-0.15, 3)})
    assert found.verdicts["a"] == "identifiable"
    assert_ends(found.parameters["a"], -1.95943, 1.95996, share=1e-4)


def test_a_bound_that_costs_the_same_at_the_fit_only_gets_a_note(form):
    found = profile(form, lambda a, b: [a, b + 3], {"a": WIDE, "b": (0, 10)}).parameters["a"]
    assert found.verdict == "identifiable"
    assert codes(found) == ["within_box"] * 2


def test_a_bound_sets_the_end_that_would_follow_it(form):
    # With b free, a would reach from -1.96 to 1.96. The bound stops it at 0.39.
    found = profile(form, lambda a, b: [a, 10 * (b + a - 1.2)], {"a": WIDE, "b": (1, 10)})
    a = found.parameters["a"]
    assert (a.lower.status, a.upper.status, a.upper.limited_by) == ("crossed", "box", ["b"])


def test_a_fit_on_its_own_bound(form):
    found = profile(form, lambda a: [a + 0.5], {"a": (0, 10)}).parameters["a"]
    assert (found.lower.status, found.lower.value, found.lower.reached) == ("bound", None, 0)
    assert found.upper.value == pytest.approx(1.52274, abs=1e-3)
    assert found.verdict == "practically_non_identifiable"


def test_giving_up_is_no_evidence(form):
    options = pid.TraceOptions(max_steps=1, budget=0)
    found = profile(form, chain, {"a": WIDE, "b": WIDE}, {"a": 1, "b": 1}, options=options)
    assert set(found.verdicts.values()) == {"inconclusive"}
    assert found.parameters["a"].upper.status == "max_steps"


def test_fixed_parameters_keep_the_ids_in_place(form):
    centres = np.array([0.0, 8.0, -2.0, 0.0, 25.0])
    bounds = {"p": None, "q": (6, 10), "r": (-4, 0), "s": None, "t": (20, 30)}
    problem = least_squares(
        lambda *x: (np.array(x) - centres) / [1, 0.2, 0.3, 1, 0.4], bounds, form
    )
    problem.fix_parameters([0, 3], [1.0, 2.0])
    found = pid.parameter_profile(problem, pid.fit(problem, 3), threshold=CHI2)
    assert list(found.parameters) == list(found.parameters["q"].lower.witness) == ["q", "r", "t"]
    for name, centre, sigma in (("q", 8, 0.2), ("r", -2, 0.3), ("t", 25, 0.4)):
        assert_ends(found.parameters[name], centre - Z * sigma, centre + Z * sigma)


def test_an_interrupt_changes_nothing(form):
    countdown = [-1]

    def residuals(a, b):
        countdown[0] -= 1
        if countdown[0] == 0:
            raise KeyboardInterrupt
        return chain(a, b)

    problem = least_squares(residuals, {"a": WIDE, "b": WIDE}, form)
    result = pid.fit(problem, 2)
    runs = copy.deepcopy(result.optimize_result.list)
    countdown[0] = 20
    with pytest.raises(KeyboardInterrupt):
        pid.parameter_profile(problem, result, threshold=CHI2)
    assert (problem.x_fixed_indices, problem.dim, result.profile_result.list) == ([], 2, [])
    np.testing.assert_equal(
        [dict(run) for run in result.optimize_result.list], [dict(run) for run in runs]
    )
    found = pid.parameter_profile(problem, result, threshold=CHI2)
    assert_ends(found.parameters["a"], 1 - 0.97998, 1 + 0.97998)


@pytest.mark.parametrize("level", [0.90, 0.95, 0.99])
def test_each_level_has_its_own_ends(form, level):
    problem = least_squares(chain, {"a": WIDE, "b": WIDE}, form)
    threshold = pid.Threshold.chi_square(level)
    found = pid.parameter_profile(problem, {"a": 1, "b": 1}, threshold=threshold).parameters["a"]
    half = 0.5 * stats.norm.ppf((1 + level) / 2)
    assert_ends(found, 1 - half, 1 + half)
    assert found.threshold == pytest.approx(stats.chi2.ppf(level, 1) / 2)


@pytest.mark.parametrize("factor", [1, 1e-9, 1e6])
def test_a_prediction_that_runs_out_of_values(form, factor):
    problem = least_squares(lambda a: [a + 0.5], {"a": (0, 10)}, form)
    prediction = pid.Prediction(lambda p: factor * p["a"], label="c·a")
    found = pid.prediction_profile(problem, {"a": 0}, prediction, threshold=CHI2).predictions["c·a"]
    assert (found.lower.status, found.lower.reached) == ("unreachable", 0)
    assert found.upper.value == pytest.approx(1.52274 * factor, rel=1e-3)


def test_a_prediction_with_no_slope_at_the_fit(form):
    problem = least_squares(chain, {"a": WIDE, "b": WIDE}, form)
    prediction = pid.Prediction(lambda p: (p["a"] - 1) ** 2, label="square")
    found = pid.prediction_profile(problem, {"a": 1, "b": 1}, prediction, threshold=CHI2)
    square = found.predictions["square"]
    assert square.upper.value == pytest.approx((0.5 * Z) ** 2, rel=1e-3)
    assert square.lower.status == "unreachable"
    assert square.lower.reached == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("weights", [(1, 0), (1, 1), (2, -3)])
def test_a_linear_prediction(form, weights):
    problem = least_squares(chain, {"a": WIDE, "b": WIDE}, form)
    prediction = pid.Prediction(lambda p: weights[0] * p["a"] + weights[1] * p["b"], label="g")
    found = pid.prediction_profile(problem, {"a": 1, "b": 1}, prediction, threshold=CHI2)
    g, centre = found.predictions["g"], sum(weights)
    variance = 0.25 * centre**2 + weights[1] ** 2
    assert_ends(g, centre - Z * variance**0.5, centre + Z * variance**0.5)
    slopes = (g.path.values - centre) / variance
    np.testing.assert_allclose(g.multipliers, -slopes, atol=0.02 * slopes.max())


def test_predictions_on_a_ridge(form):
    problem = least_squares(product, {"k": (0.2, 0.8), "s": (0.8, 1.25)}, form)
    predictions = [
        pid.Prediction(lambda p: p["k"] * p["s"], label="product"),
        pid.Prediction(lambda p: p["k"], label="k"),
    ]
    found = pid.prediction_profile(problem, {"k": 0.4, "s": 1}, predictions, threshold=CHI2)
    assert found.verdicts == {"product": "identifiable", "k": "structurally_non_identifiable"}
    assert_ends(found.predictions["product"], 0.4 - 0.003 * Z, 0.4 + 0.003 * Z)
    assert_ends(found.predictions["k"], 0.315296, 0.507350)


def test_challenges_find_a_valley_that_no_start_had(form):
    def residuals(a, b):
        return [(b**2 - 1) / 0.1, (b - 1) / 2, a * (1 + 4.5 * (b + 1))]

    bounds, fit = {"a": None, "b": None}, {"a": 0, "b": 1}
    options = pid.TraceOptions(challenges=6)
    found = profile(form, residuals, bounds, fit, parameters=["a"], options=options)
    assert_ends(found.parameters["a"], -1.80606, 1.80606)


def predicted(form, residuals, bounds, fit, function):
    problem = least_squares(residuals, bounds, form)
    prediction = pid.Prediction(lambda p: function(**p), label="g")
    return pid.prediction_profile(problem, fit, prediction, threshold=CHI2).predictions["g"]


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a**3 - a,
        lambda a, b: a + b**2,
        lambda a, b: a * b,
        lambda a, b: max(0, a - 1.5),
        lambda a, b: np.exp(10 * a),
        lambda a, b: (1.05 + 0.3 * a) * np.exp(-1.05 - 0.3 * a),
    ],
)
def test_a_prediction_that_is_not_monotone_spans_the_whole_region(form, function):
    found = predicted(
        form, lambda a, b: [a, b], {"a": (-100, 2.5), "b": None}, {"a": 0, "b": 0}, function
    )
    disc = np.outer(np.linspace(0, Z, 60), np.exp(2j * np.pi * np.linspace(0, 1, 721))).ravel()
    values = np.vectorize(function, otypes=[float])(disc.real, disc.imag)
    ends = [found.lower.reached, found.upper.reached]
    assert ends == pytest.approx([values.min(), values.max()], abs=3e-3 * np.ptp(values))
    assert found.verdict != "inconclusive"


def test_a_product_of_two_parameters_on_their_bounds(form):
    bounds, fit = dict.fromkeys("ab", (0, 9)), {"a": 0, "b": 0}
    found = predicted(form, lambda a, b: [a + 0.1, b + 0.1], bounds, fit, lambda a, b: a * b)
    assert found.upper.value == pytest.approx((np.sqrt(Z**2 / 2 + 0.01) - 0.1) ** 2, rel=2e-3)


def test_a_sum_along_a_ridge(form):
    bounds = {"k": (0.2, 0.8), "s": (0.5, 2)}
    found = predicted(form, product, bounds, {"k": 0.75, "s": 0.4 / 0.75}, lambda k, s: k + s)
    assert found.upper.value == pytest.approx(2 + (0.4 + 0.003 * Z) / 2, rel=1e-3)


def test_a_refit_leaves_a_saddle(form):
    found = profile(
        form, lambda a, b: [a + 0.5, (b**2 - a) / 0.3], {"a": None, "b": None}, {"a": -0.04, "b": 0}
    )
    floor = 0.25 / 1.09
    assert found.intervals["a"].upper == pytest.approx(np.sqrt(Z**2 + floor) - 0.5, abs=2e-3)


def test_an_end_many_decades_below_the_fit_on_a_linear_scale(form):
    found = profile(form, lambda a: [np.log(a) / 7], {"a": (1e-30, 1e9)}, {"a": 1}).intervals["a"]
    assert np.log(found) == pytest.approx([-7 * Z, 7 * Z], rel=1e-3)


def test_a_ridge_with_two_branches(form):
    found = profile(form, product, {"k": None, "s": None})
    assert_ridge(found, "k", "s")
    assert len(found.parameters["k"].pieces) == 2


def test_a_ridge_with_no_bounds(form):
    bounds = dict.fromkeys("ks", (-np.inf, np.inf))
    found = profile(form, lambda k, s: [(k + s - 0.4) / 0.003], bounds, {"k": 0.1, "s": 0.3})
    assert [tuple(interval) for interval in found.intervals.values()] == [(None, None)] * 2
    assert "inconclusive" not in found.verdicts.values()
