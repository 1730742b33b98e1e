"""Is a profile flat inside the box, and if so, why?

It is flat where P(c) ≤ ε, the error of the objective, or where only bounds make it rise. Resets
then put the other parameters back to the fit, which shows those that compensate. The method is
that of commol's design notes. A member of an exact scaling needs none of this.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..combinations.scalings import partners_of
from ..likelihood.box import Box, Mask, Vector
from ..likelihood.likelihood import Likelihood, Purpose
from ..optimize.constants import ALLOWED_ERROR
from ..optimize.constrained import Corrector, Holds, refit
from ..optimize.fit import Optimum, unevaluated
from ..optimize.quadratic_model import Local, QuadraticModel
from ..optimize.racing import Race
from ..workspace import Workspace
from .bounds import bound_costs, by_decades, cost_of_box, leeway, on_bound
from .constants import RIDGES
from .continuation import Constraint, State, constraint_of
from .intervals import Point
from .ridges import follow_ridge, is_scaled
from .side import Side

_POLISHER = Corrector(iterations=20)


class Suspect(NamedTuple):
    """A quantity whose profile may be flat."""

    side: Side
    # The points below and above the fit, each outward.
    below: tuple[Point, ...]
    above: tuple[Point, ...]
    tolerance: float


class Exit(NamedTuple):
    """Where a ridge leaves the box, and through which parameters' bounds."""

    direction: int
    value: float
    parameters: tuple[int, ...]


@dataclass(frozen=True)
class Resets:
    """The objective with a parameter moved along its flat profile, and the others as at the fit."""

    # The largest change at the profile's points and at the ends of the box; infinite on a failure.
    largest_change: float
    # The largest rise of a reset inside the box that could be simulated.
    largest_rise: float
    # Those that raise the objective when each alone goes back to its fitted value.
    compensating: tuple[int, ...]
    # The rise when all that are not named go back together.
    rise_of_rest: float
    others_on_bound: tuple[int, ...]


@dataclass(frozen=True)
class Flatness:
    """The polished points of a profile that is flat inside the box."""

    points: tuple[Point, ...]
    exits: tuple[Exit, ...]
    resets: Resets | None
    # The other members of its exact scalings.
    scaled_with: tuple[int, ...] = ()


def may_be_flat(fit: Optimum, likelihood: Likelihood) -> Mask:
    """The parameters that the curvature at the fit does not already show to be otherwise."""
    model = by_decades(QuadraticModel(fit.local, likelihood.box, fisher_only=True))
    alone = abs(model.information.diagonal()) * model.units**2
    together = model.units**2 / np.maximum(model.covariance(1e-8).diagonal(), 1e-300)
    return together < RIDGES.left_of_curvature * np.maximum(alone, 10)


def examine(workspace: Workspace, suspect: Suspect) -> Flatness | None:
    """Polish both sides until they are decided. None unless the profile is flat."""
    side, tolerance, own = suspect.side, suspect.tolerance, workspace.likelihood
    if is_scaled(workspace, side.quantity):
        return _along_scalings(workspace, side)
    floor = side.fit.objective
    # Most suspects are cleared by their highest point, without any close polishing.
    highest = max((*suspect.below, *suspect.above), key=lambda point: point.objective, default=None)
    constraint = constraint_of(own, workspace.functions, side.quantity, side.fit.polished_for)
    if highest is not None and highest.objective > floor + ALLOWED_ERROR.tracing:
        state = _polished(constraint, highest, floor, ALLOWED_ERROR.tracing)
        if not _flat_or_boxed(constraint, state, floor, ALLOWED_ERROR.tracing):
            return None

    constraint = constraint_of(own, workspace.functions, side.quantity, Purpose.REFINE)
    tightly = constraint_of(own, workspace.functions, side.quantity, Purpose.VERIFY)
    tight_objective = _TightObjective(own, side.fit)
    flat = [Point(side.origin, floor, side.fit.x, 0.0)]
    # By direction: the last flat point, and the first one that has risen.
    risen: dict[int, tuple[Point, State]] = {}
    for direction, outward in ((-1, suspect.below), (1, suspect.above)):
        last, behind = flat[0], side.fit.local
        for point in outward:
            state = tight_objective.state(_polished(constraint, point, floor, tolerance))
            if state.objective > floor + tolerance and not side.quantity.is_prediction:
                # Off a bent ridge a refit may crawl, so it gets a second start on the ridge.
                ahead = _along_ridge(own.box, behind, side.quantity.position, point)
                again = _polished(constraint, point._replace(x=ahead), floor, tolerance)
                state = min(state, tight_objective.state(again), key=lambda each: each.objective)
            if own.has_tolerances and 1 < (state.objective - floor) / tolerance < RIDGES.jitters:
                # So small a gain is lost in the jitter of the solver that was to find it.
                again = _polished(tightly, state.point, floor - tight_objective.offset, tolerance)
                state = min(state, tight_objective.state(again), key=lambda each: each.objective)
            if not state.failure and state.objective > floor + RIDGES.jitters * tolerance:
                risen[direction] = (last, state)
                break
            # A slighter rise does not show which bound has made it, and counts as none.
            if not _flat_or_boxed(constraint, state, floor, tolerance):
                return None
            flat.append(state.point)
            last = state.point if state.objective <= floor + tolerance else last
            behind = state.local if state.local.point.gradient is not None else behind

    # The exits cost most, and lie before the risen points.
    if _is_too_short(suspect, own.box, [*flat, *(state.point for _, state in risen.values())]):
        return None
    exits = []
    for direction, (last, state) in risen.items():
        leaving = _exit(constraint, tight_objective, state, last, flat, tolerance)
        if leaving is None:
            return None
        flat = [point for point in flat if direction * (point.value - leaving[0].value) <= 0]
        flat.append(leaving[0])
        exits.append(Exit(direction, leaving[0].value, leaving[1]))

    # A ridge leaves through the bound of a partner that has moved along it. A plateau has none.
    units = by_decades(QuadraticModel(side.fit.local, own.box)).units
    moves = np.ptp([own.box.natural(point.x) for point in flat], axis=0) / units > RIDGES.least_move
    is_ridge = all(moves[list(each.parameters)].any() for each in exits)
    if not is_ridge or _is_too_short(suspect, own.box, flat):
        return None
    flat.sort(key=lambda point: point.value)
    resets = None if side.quantity.is_prediction else _reset(own, tight_objective, side, flat)
    return Flatness(tuple(flat), tuple(exits), resets)


def _along_scalings(workspace: Workspace, side: Side) -> Flatness:
    assert workspace.scalings is not None
    ridges = {d: follow_ridge(workspace, replace(side, direction=d)) for d in (-1, 1)}
    exits = [Exit(d, r.points[-1].value, r.blockers) for d, r in ridges.items() if r.blockers]
    points = (*ridges[-1].points[:0:-1], *ridges[1].points)
    others = partners_of(workspace.scalings, side.quantity.position)
    return Flatness(points, tuple(exits), None, others)


def _along_ridge(box: Box, behind: Local, index: int, goal: Point) -> Vector:
    """Where a ridge leads, if it is straight by decades, as that of a product is."""
    model = by_decades(QuadraticModel(behind, box, [index], fisher_only=True))
    shift = box.natural(goal.x)[index] - model.point.x[index]
    move = model.shifted({index: shift}, RIDGES.damping).move
    x = box.from_natural(model.destination(move))
    x[index] = goal.value
    return x


def _is_too_short(suspect: Suspect, box: Box, points: list[Point]) -> bool:
    """Whether they span no more of the profile than a parabola is flat over."""
    side = suspect.side

    def span(points: Sequence[Point]) -> float:
        if side.quantity.is_prediction:
            return float(np.ptp([point.value for point in points]))
        return float(np.ptp([box.natural(point.x)[side.quantity.position] for point in points]))

    share = min(RIDGES.lengths * np.sqrt(suspect.tolerance / side.threshold), 0.5)
    return span(points) <= share * span([side.first_point, *suspect.below, *suspect.above])


class _TightObjective:
    """The objective for comparing with the fit's, free of the solver's jitter.

    It is solved at tight tolerances and, like the fit's, without sensitivities.
    """

    def __init__(self, own: Likelihood, fit: Optimum) -> None:
        self.likelihood, self.offset, self.fit = own, 0.0, fit
        tight = own.at(Purpose.VERIFY)
        if own.has_tolerances and np.isfinite(at_fit := tight.evaluate(fit.x).value):
            self.likelihood, self.offset = tight, fit.objective - at_fit

    def __call__(self, x: Vector) -> float:
        return self.likelihood.evaluate(x).value + self.offset

    def state(self, state: State) -> State:
        if state.failure:
            return state
        point = replace(state.local.point, value=self(state.local.point.x))
        return replace(state, local=replace(state.local, point=point))


def _polished(constraint: Constraint, point: Point, floor: float, tolerance: float) -> State:
    """A refit that goes on until the point is flat, or has stopped coming down."""
    state = constraint.differentiated(constraint.begin(unevaluated(point.x)))
    for _ in range(RIDGES.most_polishes):
        if state.failure:
            return state
        before, goal = state.objective, max(tolerance, state.objective - floor) / 10
        holds = state.holds._replace(slack=1e-3 * constraint.spread(state))
        state = constraint.refit(state.local, holds, _POLISHER, goal / 3)
        if state.objective - floor <= tolerance / 3 or before - state.objective < 3 * goal:
            break
    return state


def _flat_or_boxed(constraint: Constraint, state: State, floor: float, tolerance: float) -> bool:
    rise = state.objective - floor
    # A point clearly below the fit shows a slope, or a fit too rough to judge flatness by.
    if state.failure or rise < -RIDGES.jitters * tolerance:
        return False
    if rise <= tolerance:
        return True
    return cost_of_box(constraint.subproblem(state).model(fisher_only=True)) > rise / 2


def _first_bound(
    box: Box, fit: Optimum, index: int, first: Point, last: Point, tolerance: float
) -> Iterator[tuple[tuple[int, ...], Vector]]:
    """The partner whose bound a ridge meets, if it goes on as it has come, and the point there."""
    model = by_decades(QuadraticModel(fit.local, box, [index], fisher_only=True))
    x = box.natural(last.x)
    way = x - box.natural(first.x)
    moves = model.movable & (abs(way) > RIDGES.least_move * model.units)
    ahead = np.where(way > 0, model.box.upper, model.box.lower)
    lengths = np.where(moves, (ahead - x) / np.where(moves, way, 1.0), np.inf)
    if not np.isfinite(lengths[partner := int(lengths.argmin())]):
        return
    # One that drifts along a ridge of its own could as well have stayed.
    model.low[partner], model.high[partner] = -np.inf, np.inf
    free, held = (
        model.shifted({index: way[index], **more}, RIDGES.damping).change
        for more in ({}, {partner: 0.0})
    )
    if held > 2 * abs(free) + RIDGES.jitters * tolerance:
        start = box.from_natural(x + lengths[partner] * way * (moves | ~model.movable))
        start[partner] = box.upper[partner] if way[partner] > 0 else box.lower[partner]
        yield (partner,), start


def _exit_starts(
    constraint: Constraint,
    fit: Optimum,
    risen: State,
    last: Point,
    flat: Sequence[Point],
    tolerance: float,
) -> Iterator[tuple[tuple[int, ...], Vector]]:
    """Guesses of the partners through whose bounds a ridge leaves, each with a point on them."""
    box = constraint.likelihood.box
    behind = [p for p in flat if (last.value - p.value) * (risen.value - last.value) > 0]
    for index in risen.holds.coordinates if behind else ():
        first = max(behind, key=lambda point: abs(last.value - point.value))
        yield from _first_bound(box, fit, index, first, last, tolerance)
    if not _flat_or_boxed(constraint, risen, fit.objective, tolerance):
        return
    at_risen = constraint.subproblem(risen).model(fisher_only=True)
    models = map(by_decades, (at_risen, QuadraticModel(fit.local, box, fisher_only=True)))
    costs, at_fit = (bound_costs(model, leeway(model)) for model in models)
    # A bound that costs as much at the fit is not one through which the ridge leaves.
    costs = {index: cost - at_fit.get(index, 0.0) for index, cost in costs.items()}
    least = 1e-3 * (risen.objective - fit.objective)
    costly = tuple(i for i in sorted(costs, key=costs.__getitem__)[::-1] if costs[i] > least)
    # Beyond the exit the path bends, and may meet further bounds.
    for partners in dict.fromkeys([costly, costly[:1]]) if costly else ():
        yield partners, risen.local.point.x


def _exit(
    constraint: Constraint,
    tight_objective: _TightObjective,
    risen: State,
    last: Point,
    flat: Sequence[Point],
    tolerance: float,
) -> tuple[Point, tuple[int, ...]] | None:
    """Where the ridge leaves the box between two points, if bounds are what made the rise."""
    floor = tight_objective.fit.objective
    polisher = replace(_POLISHER, race=Race(floor + RIDGES.jitters * tolerance))
    for partners, x in _exit_starts(constraint, tight_objective.fit, risen, last, flat, tolerance):
        start, holds = unevaluated(x), Holds(partners)
        found = refit(constraint.likelihood, holds, start, polisher, tolerance / 100).local.point
        if (
            not found.failure
            and 1 < (tight_objective(found.x) - floor) / tolerance < RIDGES.jitters
        ):
            tightly, start = constraint.likelihood.at(Purpose.VERIFY), unevaluated(found.x)
            found = refit(tightly, holds, start, polisher, tolerance / 100).local.point
        if not found.failure and (objective := tight_objective(found.x)) <= floor + tolerance:
            break
    else:
        return None
    partners = tuple(sorted(partners))
    value = constraint.value_at(found)
    if (value - last.value) * (risen.value - last.value) < 0:
        return last, partners
    return Point(value, objective, found.x, 0.0), partners


def _reset(
    own: Likelihood, tight_objective: _TightObjective, side: Side, flat: list[Point]
) -> Resets:
    index, fit = side.quantity.position, side.fit
    fit_model = by_decades(QuadraticModel(fit.local, own.box))

    def rise(x: Vector, back: list[int], base: float) -> float:
        x = x.copy()
        x[back] = fit.x[back]
        return tight_objective(x) - base

    others = np.flatnonzero(~own.box.pinned & (np.arange(len(fit.x)) != index)).tolist()
    inside = np.array([rise(point.x, others, fit.objective) for point in flat])
    at_bounds = []
    for bound in (own.box.lower[index], own.box.upper[index]):
        if np.isfinite(bound):
            x = fit.x.copy()
            x[index] = bound
            at_bounds.append(tight_objective(x) - fit.objective)
    largest_rise = float(inside[np.isfinite(inside)].max(initial=0.0))

    alone: dict[int, float] = {}
    for other in others if largest_rise > 0 else ():
        furthest = max(flat, key=lambda point: abs(point.x[other] - fit.x[other]))
        alone[other] = rise(furthest.x, [other], furthest.objective)
    # A narrow box keeps every reset below the threshold, though the ridge is just as real.
    bar = min(side.threshold, RIDGES.compensating_share * largest_rise)
    named = tuple(other for other, risen in alone.items() if risen > bar)
    rest = [other for other in others if other not in named]
    return Resets(
        largest_change=float(abs(np.concatenate([inside, at_bounds])).max()),
        largest_rise=largest_rise,
        compensating=named,
        rise_of_rest=max(rise(end.x, rest, end.objective) for end in (flat[0], flat[-1])),
        others_on_bound=tuple(
            int(i) for i in np.flatnonzero(on_bound(fit_model, fit_model.point.x)) if i != index
        ),
    )
