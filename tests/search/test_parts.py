"""The pool, the proposals and the stopping rule, each by itself."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_problems import T, least_squares

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.optimize.fit import measure, polish
from pypesto_identifiability.core.profile.intervals import Quantity
from pypesto_identifiability.core.profile.side import Side
from pypesto_identifiability.core.profile.tracer import trace_side
from pypesto_identifiability.core.search import stopping
from pypesto_identifiability.core.search.confidence_set import ConfidenceSet
from pypesto_identifiability.core.search.pool import Basin, Pool
from pypesto_identifiability.core.search.proposals import Kind, Proposer
from pypesto_identifiability.core.search.stopping import Progress, Trouble
from pypesto_identifiability.core.workspace import Workspace


def basin(x, objective, errors=(0.1, 0.1)):
    return Basin(np.array(x, float), objective, np.array(errors), np.isinf(errors))


@given(st.lists(st.tuples(st.integers(0, 40), st.floats(0, 9), st.booleans()), max_size=80))
def test_the_pool_holds_each_point_once_with_its_last_exact_objective(entries):
    pool, expected = Pool(2), {}
    for place, objective, exact in entries:
        row = pool.add(np.array([place, -place], float), objective, exact)
        if exact or place not in expected:
            expected[place] = objective
        assert pool.x[row, 0] == place
    assert dict(zip(pool.x[:, 0], pool.objectives, strict=True)) == expected
    assert set(pool.x[pool.below(3), 0]) == {place for place in expected if expected[place] <= 3}


def test_optima_are_distinct_only_where_their_wald_intervals_are():
    pool, fit = Pool(2), basin([0, 0], 0)
    for each in (basin([3, 0], 2), fit, basin([0.001, 0], 0.001), basin([0.3, 0], 1)):
        pool.add_basin(each)
    assert [each.objective for each in pool.basins] == [0, 1, 2]
    assert [each.objective for each in pool.other_optima(fit)] == [2]


def test_two_points_of_one_ridge_are_one_optimum():
    pool = Pool(2)
    for x in ([0, -5], [0, 5]):
        pool.add_basin(basin(x, 0, (0.1, np.inf)))
    assert (len(pool), len(pool.basins)) == (2, 1)


def test_the_points_that_are_kept_lie_far_apart():
    pool = Pool(1)
    for x in (0, 0.1, 0.2, 5, 9.9, 10):
        pool.add(np.array([x]), 0)
    assert pool.x[pool.spread(pool.below(1), np.ones(1), 3), 0].tolist() == [0, 10, 5]


def traced(residuals, seed):
    """A proposer and the first parameter's confidence set, once that is traced."""
    likelihood = read_problem(least_squares(residuals, dict.fromkeys("abc"), "terms")).likelihood
    workspace, pool = Workspace(likelihood), Pool(3)
    fit = measure(workspace.likelihood, polish(workspace, np.full(3, 0.1)))
    around = Basin.around(fit.local, likelihood.box, fit.objective)
    pool.add_basin(around)
    found = ConfidenceSet(Quantity(0), 0.0)
    found.measure_from(Side(Quantity(0), 1, fit, fit.x[0], T))
    for side in list(found.sides_from_fit()):
        found.add(trace := trace_side(workspace, side))
        for point in trace.points:
            pool.add(point.x, point.objective)
    found.values = pool.x[:, 0]
    proposer = Proposer(likelihood, pool, np.random.default_rng(seed))
    proposer.centre_on(fit, around, T)
    return proposer, found


def sloppy(a, b, c):
    return [a / 0.3, (b + c) / 0.3, (b - c) / 100]


@pytest.mark.parametrize("seed", range(5))
def test_proposals_stay_in_the_box_and_aim_beyond_both_ends(seed):
    proposer, found = traced(sloppy, seed)
    proposals = proposer.draw(120, [found])
    assert all(abs(each.x).max() <= 3 for each in proposals)
    assert {each.kind for each in proposals} == set(Kind) - {Kind.STEP, Kind.SHELF, Kind.SWEEP}
    held = [each.side for each in proposals if each.kind is Kind.HOP]
    assert all(0 < side.direction * side.until - 0.3 * 1.96 < 0.01 for side in held)
    assert abs(sum(side.direction for side in held)) <= 1


def test_the_seed_decides_the_proposals():
    draws = [
        np.array([each.x for each in proposer.draw(12, [found])])
        for proposer, found in (traced(sloppy, seed) for seed in (0, 0, 1))
    ]
    assert np.array_equal(draws[0], draws[1])
    assert not np.array_equal(draws[0], draws[2])


def test_effort_goes_to_the_kind_that_has_paid():
    proposer, found = traced(sloppy, 0)
    before = Counter(each.kind for each in proposer.draw(60, [found]))
    for _ in range(6):
        proposer.record(Kind.APPROACH, success=True)
    after = Counter(each.kind for each in proposer.draw(60, [found]))
    assert after[Kind.APPROACH] > 3 * before[Kind.APPROACH]
    assert set(after) == set(before)


@pytest.mark.parametrize(("near", "held"), [(True, True), (False, False)])
def test_fresh_starts_are_held_at_ends_only_while_they_come_near_the_fit(near, held):
    proposer, found = traced(lambda a, b, c: [a, b, c], 0)
    for _ in range(30):
        proposer.record(Kind.FRESH, False, near)
    fresh = [each for each in proposer.draw(600, [found]) if each.kind is Kind.FRESH]
    assert any(each.side is None for each in fresh)
    assert any(each.side for each in fresh) == held


def test_crosses_at_an_end_go_through_the_far_parts_of_the_pool_in_turn():
    proposer, found = traced(lambda a, b, c: [a, 0 * b, 0 * c], 0)
    corners = [(b, c) for b in (-4.0, 4.0) for c in (-4.0, 4.0)]
    for b, c in corners:
        proposer.pool.add(np.array([0, b, c]), proposer.fit.objective)
    found.values = proposer.pool.x[:, 0]
    proposer.draw(60, [found])
    for direction in (-1, 1):
        assert {tuple(x[1:]) for x in found.approached[direction][:4]} == set(corners)


def test_challenges_are_the_least_that_each_end_gets_and_come_once():
    proposer, found = traced(sloppy, 0)
    proposals = proposer.obligatory([found], challenges=3)
    assert Counter(each.side.direction for each in proposals) == {-1: 3, 1: 3}
    assert proposer.obligatory([found], challenges=3) == []


SIGNS = [
    {"loose_parameters": 8},
    {"gaps": [1.5]},
    {"irregularities": 9},
    {"is_rugged": True},
    {"has_surprised": True},
]


@pytest.mark.parametrize("sign", SIGNS)
def test_each_sign_of_trouble_asks_for_more_than_a_parabolas_handful(sign):
    parabola = Trouble(10, ends=20)
    assert parabola.patience == stopping.HANDFUL
    assert parabola._replace(**sign).patience > 5 * stopping.HANDFUL


def test_optima_far_above_the_fit_ask_for_next_to_nothing():
    assert Trouble(10, gaps=[200, 300, 500]).patience == 0 < Trouble(10, gaps=[1, 2, 2]).patience
    assert Trouble(10, gaps=[200], ends=20).patience < stopping.HANDFUL + 1


def test_a_search_that_cannot_see_waits_for_no_long_quiet_run():
    rugged = Trouble(10, ends=20, is_rugged=True, has_surprised=True)
    assert rugged._replace(is_blind=True).patience == stopping.HANDFUL < rugged.patience


def test_a_fit_that_few_starts_reach_is_searched_for_longer():
    common, rare = (Trouble(10, starts=20, reached_fit=count).patience for count in (10, 1))
    assert common == 0 < rare


def test_a_change_begins_the_quiet_run_again_and_a_late_one_lengthens_it():
    progress = Progress()
    for _ in range(9):
        progress.record(1.0, changed=False)
    assert progress.wanted(10) == 1
    progress.record(1.0, changed=True)
    assert (progress.quiet, progress.wanted(10)) == (0, 20)


@pytest.mark.parametrize(("scale", "work", "share"), [(1, 0, 1), (3, 300, 3), (1, 2400, 1 / 4)])
def test_the_budget_follows_its_scale_and_the_size_of_the_model(scale, work, share):
    progress = Progress(scale, work)
    while progress.affordable():
        progress.record(10.0, changed=False)
    assert progress.is_spent()
    assert progress.effort == pytest.approx(share * stopping.BUDGET, abs=10)


@pytest.mark.parametrize(("work", "extra"), [(0, 0), (300 * 20**1.5, stopping.FOR_SETTLING - 600)])
def test_a_small_budget_is_filled_up_while_the_fit_moves(work, extra):
    progress = Progress(1, work)
    while progress.affordable():
        progress.record(10.0, changed=True, better_fit=True)
    assert progress.effort == pytest.approx(stopping.default_budget(work) + extra, abs=10)


def test_the_fit_of_many_parameters_is_tried_before_any_is_traced():
    assert Trouble(10).patience == 0 < Trouble(70).patience


def test_a_better_fit_stays_unsettled_for_some_proposals():
    progress = Progress()
    assert not progress.fit_unsettled
    progress.record(1.0, changed=True, better_fit=True)
    for _ in range(progress.fit_unsettled - 1):
        progress.record(1.0, changed=False)
    assert progress.fit_unsettled == 1


def test_overtime_goes_to_the_ends_that_are_moving_until_they_have_settled():
    proposer, moved = traced(sloppy, 0)
    ends = [(moved, -1), (moved, 1)]
    assert proposer.settle(ends, 16) == []
    assert moved.changed_by(moved.beyond(1) + 1)
    proposals = proposer.settle(ends, 2) + proposer.settle(ends, 16)
    assert [each.side.direction for each in proposals] == [1] * stopping.SETTLING
    assert proposer.settle(ends, 16) == []


@pytest.mark.parametrize("points", [2, 3, 12])
def test_a_parabola_takes_one_gradient_a_side_and_its_points_are_the_profile(points):
    rng = np.random.default_rng(points)
    design, bounds = rng.normal(size=(12, 4)), dict.fromkeys("abcd", (-50, 50))
    problem = pid.model_problem(lambda p: design @ p, design.sum(1), bounds, 0.1, lambda _: design)
    workspace = Workspace(read_problem(problem).likelihood, options=pid.TraceOptions(points=points))
    fit, meter = (
        measure(workspace.likelihood, polish(workspace, np.zeros(4))),
        workspace.likelihood.meter,
    )
    before = meter.gradient_calls
    trace = trace_side(workspace, Side(Quantity(2), 1, fit, fit.x[2], T))
    assert (meter.gradient_calls - before, len(trace.points)) == (1, points + 1)
    variance = 0.01 * np.linalg.inv(design.T @ design)[2, 2]
    for point in trace.points:
        rise, slope = (point.value - 1) ** 2 / (2 * variance), (point.value - 1) / variance
        assert point.objective - fit.objective == pytest.approx(rise, abs=2e-3)
        assert point.slope == pytest.approx(slope, rel=5e-3, abs=1e-3)
