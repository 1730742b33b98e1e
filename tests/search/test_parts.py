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
from pypesto_identifiability.core.profile.intervals import Point, Quantity, Stop, Trace
from pypesto_identifiability.core.profile.side import Side
from pypesto_identifiability.core.profile.tracer import trace_side
from pypesto_identifiability.core.search.confidence_set import ConfidenceSet
from pypesto_identifiability.core.search.constants import BUDGET, STOPPING
from pypesto_identifiability.core.search.ledger import Ledger
from pypesto_identifiability.core.search.pool import Basin, Pool
from pypesto_identifiability.core.search.proposals import Kind, Proposal, Proposer
from pypesto_identifiability.core.search.stopping import (
    Budget,
    Tally,
    chance,
    proposals_due,
)
from pypesto_identifiability.core.search.trials import Trial
from pypesto_identifiability.core.vocabulary import Status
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
    """A ledger and the first parameter's confidence set, once that is traced."""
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
    ledger = Ledger(proposer, Budget())
    ledger.look_at_fit(around, 0, 0.0, False)
    ledger.look_at_ends([found])
    return ledger, found


def sloppy(a, b, c):
    return [a / 0.3, (b + c) / 0.3, (b - c) / 100]


@pytest.mark.parametrize("seed", range(5))
def test_proposals_stay_in_the_box_and_aim_beyond_both_ends(seed):
    ledger, _ = traced(sloppy, seed)
    held = ledger.for_ends()
    assert all(abs(each.x).max() <= 3 for each in [*held, *ledger.for_fit(1.0)])
    assert {each.kind for each in held} == {Kind.FRESH, Kind.HOP, Kind.CROSS}
    assert all(0 < each.side.direction * each.side.until - 0.3 * 1.96 < 0.01 for each in held)
    assert abs(sum(each.side.direction for each in held)) <= 1


def test_the_seed_decides_the_proposals():
    draws = [[each.x for each in traced(sloppy, seed)[0].for_ends()] for seed in (0, 0, 1)]
    assert np.array_equal(draws[0], draws[1])
    assert not np.array_equal(draws[0], draws[2])


def test_crosses_at_an_end_go_through_the_far_parts_of_the_pool_in_turn():
    ledger, found = traced(lambda a, b, c: [a, 0 * b, 0 * c], 0)
    proposer, corners = ledger.proposer, [(b, c) for b in (-4.0, 4.0) for c in (-4.0, 4.0)]
    for b, c in corners:
        proposer.pool.add(np.array([0, b, c]), proposer.fit.objective)
    for _ in corners:
        proposer.for_end(found, 1, Kind.CROSS)
    assert {tuple(x[1:]) for x in proposer._had_by(found, 1)} == set(corners)


def test_challenges_are_the_least_that_each_end_gets_and_come_once():
    ledger, _ = traced(sloppy, 0)
    assert Counter(each.side.direction for each in ledger.challenges(3)) == {-1: 3, 1: 3}
    assert ledger.challenges(3) == []


def test_a_start_that_could_not_be_optimised_is_no_evidence():
    ledger, _ = traced(sloppy, 0)
    proposals, before = ledger.for_ends(), ledger.chance
    for each in proposals:
        ledger.record(each, Trial(effort=5.0))
    assert (ledger.quiet, ledger.chance) == (0, before)
    assert ledger.for_ends()
    assert ledger.budget.spent == 5 * len(proposals)


def test_a_swap_that_has_lost_excuses_no_proposal_that_is_due():
    ledger, _ = traced(sloppy, 0)
    due = proposals_due([ledger.fit], 1.0)
    for _ in range(4 * STOPPING.retries):
        ledger.record(Proposal(Kind.SWAP, np.zeros(3)), Trial())
    assert proposals_due([ledger.fit], 1.0) == due > 0


def test_an_end_that_has_moved_is_unsettled_until_proposals_have_left_it_alone():
    ledger, found = traced(sloppy, 0)
    further = Point(0.9, found.ceiling, np.array([0.9, 0, 0]))
    found.add(Trace(1, (found.end(1).point, further), Stop(Status.CROSSED)))
    ledger.look_at_ends([found])
    assert [ledger.is_unsettled(found.quantity, d) for d in (-1, 1)] == [False, True]
    while ledger.is_unsettled(found.quantity, 1):
        for each in ledger.for_ends():
            ledger.record(each, Trial(further.x, found.ceiling, is_known=True))
    assert ledger.ends[found.quantity, 1].proposals >= STOPPING.end_confirmations


@given(st.lists(st.none() | st.floats(0, 50), max_size=60), st.floats(0.5, 4))
def test_the_search_stops_once_its_estimate_is_down_to_the_risk(heights, scale):
    tally = Tally()
    for height in heights:
        tally.meet(height)
    for _ in range(proposals_due([tally], scale)):
        tally.meet(None)
    assert proposals_due([tally], scale) == 0
    assert 0 < chance([tally]) <= 1.2 * STOPPING.risk / scale


def test_only_a_minimum_that_was_met_once_is_a_surprise_and_a_near_one_the_larger():
    def surprises(*heights):
        tally = Tally()
        for height in heights:
            tally.meet(height)
        return tally.surprises

    assert surprises(None, None) == surprises(0.5, 0.51) == 0
    assert 0 < surprises(100) < surprises(0.5) / 100 < surprises(0.5, 1) / 100


def test_near_misses_that_never_change_anything_do_not_keep_the_search_going():
    tally = Tally()
    while proposals_due([tally], 1.0):
        tally.met[tally.proposals * 1e-6] = 1
        tally.meet(None)
    # The rule of three: a chance of 5 % would leave so many without a change in under 5 % of runs.
    assert (1 - STOPPING.risk) ** tally.proposals < 0.05
    assert tally.proposals < 100


@pytest.mark.parametrize(("scale", "work", "share"), [(1, 0, 1), (3, 300, 3), (1, 2400, 1 / 4)])
def test_the_budget_follows_its_scale_and_the_size_of_the_model(scale, work, share):
    budget = Budget(scale, work)
    while budget.affordable():
        budget.charge(10.0)
    assert 1 - BUDGET.least_round <= budget.spent / (share * BUDGET.gradients) <= 1
    assert budget.confirmable()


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
