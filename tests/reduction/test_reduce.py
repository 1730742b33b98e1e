"""Reductions whose outcome is known."""

import numpy as np
import pypesto
import pytest
from small_problems import CHI2, T, Z, assert_ends, least_squares, products_problem

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.engines import checkpoint

QUICK = {"threshold": CHI2, "n_starts": 3}


def direct(data, sigma=1.0, scale="lin"):
    """Each parameter is measured once. The last is far from its bounds."""
    bounds = {f"k{i}": (0 if scale == "lin" else 1e-6, 100) for i in range(len(data))}
    return pid.model_problem(lambda p: p, data, bounds, sigma, scales=dict.fromkeys(bounds, scale))


@pytest.mark.parametrize("seed", range(6))
def test_the_cheapest_go_first_while_the_sum_stays_within_the_threshold(seed):
    data = np.append(np.random.default_rng(seed).uniform(0.25, 1.9, 4), 50)
    reduction = pid.reduce(direct(data, scale=("lin", "log10")[seed % 2]), **QUICK)
    order = np.argsort(data)[:4]
    totals = np.cumsum(data[order] ** 2 / 2)
    count = int((totals <= T).sum())
    assert list(reduction.fixed.items()) == [(f"k{i}", 0) for i in order[:count]]
    assert [step.statistic for step in reduction.steps] == pytest.approx(totals[:count], abs=1e-4)
    assert sum(step.rise for step in reduction.steps) == pytest.approx(reduction.statistic)
    assert set(reduction.open) == {f"k{i}" for i in order[count:]}
    for name, why in reduction.open.items():
        assert why.hindrance == "rejected"
        assert why.statistic > T
        assert f"{name}: Fixing it at" in " ".join(str(reduction).split())


@pytest.mark.parametrize("powers", [[[1, 1]], [[1, 1, 1]], [[1, -1, 0, 0], [0, 1, 1, 2]]])
def test_a_redundant_group_loses_just_its_excess(powers):
    reduction = pid.reduce(products_problem(np.array(powers)), **QUICK)
    assert [step.ground for step in reduction.steps] == ["redundant"] * (
        len(powers[0]) - len(powers)
    )
    assert set(reduction.report.verdicts.values()) == {"identifiable"}
    assert reduction.statistic == pytest.approx(0, abs=1e-4)
    assert reduction.comparison.models["reduced"].p_value == 1


def test_a_plain_objective_loses_a_summand_and_what_has_no_effect():
    problem = least_squares(lambda a, b, c: [4 * (a + b - 1)], dict.fromkeys("abc"), "gradient")
    reduction = pid.reduce(problem, **QUICK, protect=["a"])
    assert [(s.parameter, s.ground) for s in reduction.steps] == [
        ("c", "no_effect"),
        ("b", "redundant"),
    ]
    a = 1 - reduction.fixed["b"]
    assert_ends(reduction.report.parameters["a"].profile, a - Z / 4, a + Z / 4)
    assert problem.dim == 3


def test_what_is_protected_or_last_stays_open():
    reduction = pid.reduce(direct([0.5, 0.4, 50]), **QUICK, protect="k1")
    assert (reduction.fixed, reduction.open["k1"].hindrance) == ({"k0": 0}, "protected")
    reduction = pid.reduce(direct([0.5, 0.4]), **QUICK)
    assert (reduction.fixed, reduction.open["k0"].hindrance) == ({"k1": 0}, "last")
    with pytest.raises(pid.InputError, match="no parameter 'k9'"):
        pid.reduce(direct([1, 2]), **QUICK, protect=["k9"])


def test_a_determined_model_stays_as_it_is(tmp_path):
    reduction = pid.reduce(direct([20, 50]), **QUICK)
    assert (reduction.steps, reduction.open, reduction.statistic) == ([], {}, 0)
    assert "Nothing was fixed" in str(reduction)
    reduction.save(tmp_path)
    assert pid.Report.load(tmp_path).verdicts == reduction.full.verdicts


def test_where_zero_cannot_be_simulated_the_bound_serves():
    bounds = {"k": (1e-6, 10), "b": (-9, 9)}
    problem = pid.model_problem(lambda p: [p[0] + 0 * np.log(p[0]), p[1]], [0.5, 1], bounds, 1.0)
    [step] = pid.reduce(problem, **QUICK).steps
    assert (step.value, step.ground) == (1e-6, "lower_bound")


def test_beale_measures_the_rise_of_the_sum_of_squares():
    times = np.linspace(-1, 1, 12)
    data = 5 + 0.2 * times + np.tile([0.5, -0.5, -0.5, 0.5], 3)
    rise = np.sum((data - data.mean()) ** 2) - np.polyfit(times, data, 1, full=True)[1][0]
    for sigma in (None, "estimate", 7.0):
        problem = pid.model_problem(
            lambda p: p[0] + p[1] * times, data, {"a": (0, 9), "b": (0, 9)}, sigma
        )
        reduction = pid.reduce(problem, threshold=pid.Threshold.beale(), n_starts=2)
        assert (reduction.fixed, reduction.statistic) == ({"b": 0}, pytest.approx(rise, rel=1e-5))


def test_the_prior_of_a_fixed_parameter_still_counts():
    prior = pypesto.objective.get_parameter_prior_dict(0, "normal", [1, 1], "lin")
    parts = [
        pypesto.Objective(fun=lambda x: x[1] ** 2),
        pypesto.objective.NegLogParameterPriors([prior]),
    ]
    problem = pypesto.Problem(pypesto.objective.AggregatedObjective(parts), [0, -9], [9, 9])
    reduction = pid.reduce(problem, **QUICK)
    assert (reduction.fixed, reduction.statistic) == ({"x0": 0}, pytest.approx(0.5, abs=1e-4))


def test_a_bootstrap_tests_the_reduced_model():
    threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(replicates=39))
    reduction = pid.reduce(direct([0.3, 50]), threshold=threshold, n_starts=2)
    assert reduction.fixed == {"k0": 0}
    assert reduction.threshold == reduction.full.parameters["k0"].profile.threshold
    assert reduction.comparison.models["reduced"].test == "bootstrap"


def test_a_watched_prediction_shows_what_the_steps_cost_it():
    total = pid.Prediction("3 * k0 + k1", label="total")
    reduction = pid.reduce(direct([0.5, 50]), **QUICK, watch=[total])
    assert reduction.steps[0].predictions == {"total": pytest.approx(50)}
    assert_ends(reduction.report.predictions["total"].profile, 50 - Z, 50 + Z)
    assert reduction.full.intervals["total"].upper == pytest.approx(51.5 + Z * 10**0.5, rel=1e-3)
    assert "narrower intervals for total" in " ".join(str(reduction).split())


def test_a_better_fit_of_the_full_model_restarts_the_reduction():
    """A wall keeps b from its optimum. It is gone only where k is 0, outside the box."""

    def model(p):
        return [p[0] - 0.5, p[1] - 8, 20 * (p[0] > 0) * np.exp(-((p[1] - 5) ** 2) / 0.5)]

    bounds = {"k": (1e-6, 9), "b": (0, 20)}
    problem = pid.model_problem(model, np.zeros(3), bounds, 1.0, scales={"k": "log10"})
    no_search = {"threshold": CHI2, "options": pid.TraceOptions(budget=0)}
    report = pid.analyze(problem, {"k": 0.5, "b": 3.8}, **no_search)
    assert report.fit.parameters["b"] < 5
    reduction = pid.reduce(problem, report, **no_search)
    assert reduction.full.fit.parameters["b"] == pytest.approx(8, abs=1e-3)
    assert reduction.statistic == pytest.approx(0.125, abs=1e-4)


def test_a_report_saves_the_first_analysis():
    problem = direct([0.5, 0.4, 50])
    report = pid.analyze(problem, **QUICK)
    assert pid.reduce(problem, report, threshold=CHI2).full == report
    other_level = pid.reduce(problem, report, threshold=pid.Threshold.chi_square(0.9))
    assert other_level.full.profiles[0].threshold_rule.level == 0.9


def test_it_resumes_where_it_was_stopped(tmp_path):
    calls, most = [0], [np.inf]

    def model(p):
        calls[0] += 1
        if calls[0] > most[0]:
            raise KeyboardInterrupt
        return p

    problem = pid.model_problem(model, [0.5, 0.4, 50], dict.fromkeys("abc", (0, 100)), 1.0)
    whole = pid.reduce(problem, **QUICK)
    needed, calls[0], most[0] = calls[0], 0, 0.9 * calls[0]
    with pytest.raises(KeyboardInterrupt):
        pid.reduce(problem, **QUICK, checkpoint=tmp_path / "work")
    calls[0], most[0] = 0, np.inf
    resumed = pid.reduce(problem, **QUICK, checkpoint=tmp_path / "work")
    assert (resumed.steps, resumed.report.intervals) == (whole.steps, whole.report.intervals)
    assert calls[0] < needed / 2
    checkpoint.clear_checkpoint(tmp_path / "work")
    assert not list(tmp_path.iterdir())


def test_only_watched_predictions_stand_beside_the_steps():
    problem = direct([0.5, 50])
    full = pid.analyze(problem, **QUICK)
    other = pid.Threshold.chi_square(0.68)
    earlier = pid.prediction_profile(problem, full, pid.Prediction("2 * k1"), threshold=other)
    watch = pid.Prediction("k0 + k1")
    reduction = pid.reduce(problem, pid.Report.of(earlier, full), **QUICK, watch=watch)
    assert list(reduction.comparison.predictions) == ["k0 + k1"]
    assert "different thresholds" not in " ".join(str(reduction).split())
    assert reduction.full.check == full.check


@pytest.mark.parametrize("watch", ["k0 + k1", ["k0 + k1"], 3])
def test_a_formula_in_place_of_a_prediction_is_told_how_to_become_one(watch):
    with pytest.raises(pid.InputError, match=r"watch must be .* such as Prediction\("):
        pid.reduce(direct([0.5, 50]), **QUICK, watch=watch)


def test_a_flag_of_the_command_as_a_keyword_is_told_its_place():
    with pytest.raises(TypeError, match=r"options=TraceOptions\(budget="):
        pid.reduce(direct([0.5, 50]), **QUICK, budget=4)
