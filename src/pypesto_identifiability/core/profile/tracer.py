"""Tracing one side of the profile P(c) = min { J(θ) − J(θ̂) : g(θ) = c } (Raue et al. 2009).

A step rule proposes the next point, and `Ends` verifies the last. A failed simulation shortens the
step, and never counts as a rise.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..functionals.in_time import PAST_WINDOW
from ..likelihood.likelihood import Purpose
from ..optimize.constrained import Corrector
from ..optimize.fit import unevaluated
from ..optimize.quadratic_model import Local, QuadraticModel
from ..optimize.weak_directions import is_kinked
from ..vocabulary import BLURRED, Status
from ..workspace import Workspace
from .constants import LIMITS, TOLERANCE
from .continuation import Constraint, PredictionConstraint, State, constraint_of
from .ends import INEXACT, Ends
from .intervals import CURVE_TOLERANCE, Point, Stop, Trace, interpolate, unexplained_rise
from .parabola import parabola_points
from .poles import PoleWatch, crosses_a_pole
from .predictor_corrector import ModelRule
from .raue import RaueRule
from .ridges import follow_ridge, is_scaled, with_blockers
from .side import Side
from .steps import PAST_GAP, Course, Refusal

# A point keeps up to so many rows for the shares. More would fill the memory.
MOST_PARTS = 2000


class TracedSide(NamedTuple):
    trace: Trace
    # Where the threshold was crossed, with derivatives: a start for a similar quantity.
    crossing: Local | None


def trace_side(workspace: Workspace, side: Side) -> Trace:
    """A member of an exact scaling first goes along that, as far as the bounds let it."""
    if not is_scaled(workspace, side.quantity):
        return trace_from(workspace, side, None, workspace.options.points).trace
    ridge = follow_ridge(workspace, side)
    *way, last = ridge.points
    if ridge.is_at_bound:
        return Trace(side.direction, ridge.points, Stop(Status.BOUND))
    if way and side.until is not None and side.direction * (last.value - side.until) >= 0:
        return Trace(side.direction, ridge.points)
    onward = replace(side, start=last) if way else side
    rest = trace_from(workspace, onward, None, workspace.options.points).trace
    return with_blockers(workspace, side, replace(rest, points=(*way, *rest.points)))


def trace_from(
    workspace: Workspace, side: Side, neighbour: State | None, points: int
) -> TracedSide:
    """Trace from the side's start, or from its state where a `neighbour`'s side has crossed."""
    constraint = constraint_of(
        workspace.likelihood, workspace.functions, side.quantity, side.purpose
    )
    local = unevaluated(side.start.x) if side.start else side.fit.local
    start = constraint.differentiated(neighbour or constraint.begin(local))
    if start.failure:
        stop = Stop(Status.FAILED, reason=start.failure)
        return TracedSide(Trace(side.direction, (side.first_point,), stop), None)
    walk = _SideWalk(workspace, side, constraint, start, points)
    if side.start or (neighbour and not workspace.fast_path):
        holds = start.holds._replace(slack=CURVE_TOLERANCE * constraint.spread(start))
        refitted = constraint.refit(
            start.local, holds, walk.rule.solver, CURVE_TOLERANCE * side.threshold
        )
        # A prediction that slips away under its penalty is better continued from where it was.
        has_stayed = abs(refitted.value - start.value) <= 5 * holds.slack
        if has_stayed and not crosses_a_pole(constraint, start, refitted):
            refitted = constraint.differentiated(refitted)
            walk.trail[0] = start if refitted.failure else refitted
    found = walk.run()
    if found and found.reason == INEXACT and constraint.likelihood.is_looser_than(Purpose.REPORT):
        # Loose tolerances mislead here, though they did not at the fit.
        exactly = replace(side, purpose=Purpose.REPORT)
        return trace_from(workspace, exactly, neighbour, points)
    if side.start and found and found.status.has_value and not found.jumped:
        is_behind = side.direction * (walk.trail[-1].value - side.start.value) < 0
        if (
            is_behind
            and side.start.objective < walk.course.ceiling - TOLERANCE.near * side.threshold
        ):
            # It has slipped to another branch, whose end says nothing about this witness.
            return TracedSide(Trace(side.direction, (side.start,)), None)
    path = _from_first_point(side, [_with_parts(workspace, each) for each in walk.trail], found)
    trace = Trace(side.direction, path, found, tuple(walk.failed), walk.past_pole)
    return TracedSide(trace, walk.ends.crossing)


def _with_parts(workspace: Workspace, state: State) -> Point:
    parts = workspace.likelihood.parts(state.local.point)
    is_small = parts is not None and len(parts) <= MOST_PARTS
    return state.point._replace(parts=parts) if is_small else state.point


def _from_first_point(side: Side, points: list[Point], stop: Stop | None) -> tuple[Point, ...]:
    """The points, so that they cover the fit or the witness that the side set out from."""
    first = side.first_point
    if side.start is None:
        first = first._replace(slope=points[0].slope)
        return (first, *(p for p in points if not np.array_equal(p.x, first.x)))
    # A start on the threshold may come out just above it when it is refitted.
    ceiling = side.fit.objective + side.threshold
    points = [*(point for point in points[:-1] if point.objective <= ceiling), points[-1]]
    beyond = [side.direction * (point.value - first.value) for point in points]
    if beyond[-1] < 0 and stop:
        # The witness lies a hair above the threshold, and is the end itself.
        return (first,)
    return tuple(points) if beyond[0] <= 0 else (first, *points)


class _SideWalk:
    def __init__(
        self, workspace: Workspace, side: Side, constraint: Constraint, start: State, points: int
    ) -> None:
        self.workspace, self.side = workspace, side
        self.trail = [start]
        self.failed: list[float] = []
        self.past_pole: Point | None = None
        self.poles = None
        if side.quantity.is_prediction:
            units = QuadraticModel(side.fit.local, workspace.likelihood.box).units
            self.poles = PoleWatch(self.trail, side.fit.x, units)
        self.course = Course(
            side.direction,
            side.origin,
            side.fit.objective,
            side.threshold,
            constraint.unit(start),
            start.value if side.start else side.origin,
        )
        # On a kink the local model is no guide, and the corrector needs its helpers at every step.
        kinked = is_kinked(workspace.likelihood, (), side.fit.local)
        fast = workspace.fast_path and not kinked
        solver = workspace.solver(
            TOLERANCE.way_iterations if fast else TOLERANCE.thorough_iterations
        )
        if kinked and not workspace.optimizer:
            solver = workspace.verifier(TOLERANCE.way_iterations)
        model_rule = ModelRule(constraint, self.course, solver, points)
        self.rule = model_rule if fast else RaueRule(constraint, self.course, solver)
        self.ends = Ends(workspace, side, self.rule, model_rule, self.trail)

    def run(self) -> Stop | None:
        """None where the side has reached known values or a better fit, or has gone far enough."""
        side, course, trail = self.side, self.course, self.trail
        max_steps = self.workspace.options.max_steps
        budget, first = LIMITS.simulations_per_step * max(max_steps, 30), self._simulations()
        reach, standstills = self.rule.first_reach(trail[-1]), 0
        if stop := self._as_parabola():
            return stop
        for _ in range(100 + 5 * max_steps):
            here = trail[-1]
            known = side.until is not None and side.direction * (here.value - side.until) >= 0
            if side.known and len(trail) > 1:
                [curve] = interpolate(side.known, np.array([here.value]))
                known = here.objective > curve - CURVE_TOLERANCE * side.threshold / 2
            if known or here.objective < course.floor - TOLERANCE.near * course.threshold:
                return None
            if side.enough is not None and here.objective >= course.floor + side.enough:
                return None
            if standstills >= LIMITS.most_standstills or self._at_limit(here):
                self._lower_last_point()
                return self._give_up(
                    Status.UNREACHABLE if side.quantity.is_prediction else Status.BOUND
                )
            if len(trail) > max_steps or self._simulations() > first + budget:
                break
            outcome = self._step(here, reach)
            if isinstance(outcome, Stop):
                return outcome
            if isinstance(outcome, Refusal):
                reach = outcome.reach
                continue
            progress = side.direction * (outcome.value - here.value)
            if side.quantity.is_prediction and progress <= LIMITS.standstill * abs(
                here.value - course.origin
            ):
                standstills += 1
            else:
                standstills, reach = 0, self.rule.next_reach(here, outcome, reach)
            self.ends.accept(outcome)
            if self.poles and self.poles.has_steepened() and (stop := self._at_pole()):
                return stop
            if self._is_crawling() and self.ends.is_lost_in_noise(outcome):
                break
        if self.ends.is_lost_in_noise(trail[-1]):
            return self.ends.give_up(Status.FAILED, BLURRED)
        return self._give_up(Status.MAX_STEPS)

    def _give_up(self, status: Status, reason: str = "") -> Stop:
        if reason.endswith(PAST_WINDOW):
            # Nothing has failed: the data do not reject the last time of the window.
            status, reason = Status.UNREACHABLE, ""
        return self._at_pole() or self.ends.give_up(status, reason)

    def _at_pole(self) -> Stop | None:
        """End the side if a prediction grows without limit just ahead."""
        own, holds = self.ends.own, self.trail[-1].holds
        if not (self.poles and isinstance(own, PredictionConstraint)):
            return None
        if not (pole := self.poles.ahead(own.reader, self.side.direction, self.course.ceiling)):
            return None
        self.ends.accept(State(Local(pole.witness), own.value_at(pole.witness), np.nan, holds))
        if pole.beyond:
            self.past_pole = Point(own.value_at(pole.beyond), pole.beyond.value, pole.beyond.x)
        return Stop(Status.BOUND, unbounded=True)

    def _as_parabola(self) -> Stop | None:
        """Try for the end in one step. Without it, the walk goes on from the furthest point."""
        side, rule, fit = self.side, self.rule, self.trail[0]
        is_plain = not (side.start or side.quantity.is_prediction) and np.isfinite(fit.slope)
        is_ours = rule.constraint.likelihood.has_rows and not self.workspace.optimizer
        if not (is_plain and is_ours and isinstance(rule, ModelRule)):
            return None
        fits = rule.points <= self.workspace.options.max_steps
        if not (points := parabola_points(rule, fit) if fits else []):
            return None
        self.trail += points[:-1]
        arrival = self.ends.arrive(points[-1])
        if isinstance(arrival, Stop):
            return arrival
        if arrival.objective <= self.course.ceiling:
            self.ends.accept(arrival)
        else:
            del self.trail[1:]
        return None

    def _step(self, here: State, reach: float) -> State | Refusal | Stop:
        """A point that is not rejected, a shorter reach to try, or the end."""
        course, distance = self.course, abs(here.value - self.course.origin)
        # Near 0 on a linear scale, a profile may change over every further decade.
        scale = distance if self.rule.constraint.log_base else min(distance, abs(here.value))
        finest = max(LIMITS.jump * scale, 1e-15 * distance, 4 * np.spacing(abs(here.value)))
        finest = finest if distance else 1e-11 * course.unit
        insist, reach = reach <= finest, min(max(reach, finest), self._room(here))
        outcome = self.rule.advance(self.trail, reach, insist)
        if isinstance(outcome, Refusal):
            if not outcome.failure:
                return outcome
            self.failed.append(here.value + outcome.shift)
            if abs(outcome.shift) > max(LIMITS.failure * distance, 1e-6 * course.unit):
                return outcome
            return self._leap(here) or self._give_up(Status.FAILED, outcome.failure)

        if (
            self.side.direction * (here.value - outcome.value) > LIMITS.turning * distance
            and not insist
        ):
            # A prediction has overshot a turning point.
            return Refusal(0.0, reach / 4)
        if not insist and crosses_a_pole(self.rule.constraint, here, outcome):
            return Refusal(0.0, min(reach, abs(outcome.value - here.value)) / 4)
        if self._hides_a_step(here, outcome):
            return Refusal(0.0, abs(outcome.value - here.value) / 2)
        is_near = outcome.objective <= course.ceiling + TOLERANCE.near * course.threshold
        if is_near and self.side.enough is not None:
            return outcome
        arrival = self.ends.arrive(outcome)
        if isinstance(arrival, Stop) or arrival.objective <= course.ceiling:
            return arrival
        if outcome.objective <= course.ceiling:
            return outcome
        if insist:
            return self.ends.jump(arrival) or Refusal(0.0, max(reach, 0.01 * distance))
        # A prediction may overshoot its reach, which must shrink all the same.
        stride = min(abs(outcome.value - here.value) or reach, reach)
        return self.rule.shorter(here, stride, max(outcome.objective, arrival.objective))

    def _lower_last_point(self) -> None:
        """On the way to a bound, a process that was idle may have become of use."""
        last, tolerance = self.trail[-1], CURVE_TOLERANCE * self.side.threshold
        if self.side.quantity.is_prediction or last.objective < self.course.floor + tolerance:
            return
        solver = Corrector(TOLERANCE.thorough_iterations, thorough=True)
        lowered = self.rule.constraint.refit(last.local, last.holds, solver, tolerance / 2)
        self.trail[-1] = min(last, lowered, key=lambda state: state.objective)

    def _hides_a_step(self, here: State, there: State) -> bool:
        """Whether the objective has changed between two points at which it has no slope at all.

        It then moves in steps, and one of those in between may be rejected.
        """
        is_level = here.slope == 0 == there.slope and not self.side.quantity.is_prediction
        is_long = abs(there.value - here.value) > LIMITS.finest_step * np.ptp(
            self.rule.constraint.limits
        )
        rise = abs(unexplained_rise(here.point, there.point))
        return is_level and is_long and rise > self.side.precision * self.side.threshold

    def _leap(self, here: State) -> State | None:
        """A point that is not rejected, beyond a patch where the model cannot be simulated."""
        constraint, sign = self.rule.constraint, self.side.direction
        span = max(abs(here.value - self.course.origin), 0.01 * self.course.unit)
        for share in LIMITS.leaps:
            reach = min(share * span, self._room(here))
            start = unevaluated(constraint.placed(here.local.point.x, here.value + sign * reach))
            holds = constraint.holds_at(here, sign * reach, span)
            unmoved = constraint.refit(
                start, holds, self.rule.solver, CURVE_TOLERANCE * self.side.threshold
            )
            for state in (unmoved, self.rule.advance(self.trail, reach, insist=True)):
                if isinstance(state, Refusal) or state.objective > self.course.ceiling:
                    continue
                state = constraint.differentiated(state)
                if not state.failure and sign * (state.value - here.value) > 0.5 * reach:
                    return state
        return None

    def _is_crawling(self) -> bool:
        first, last = self.trail[-4:][0].value, self.trail[-1].value
        return abs(last - first) < LIMITS.crawl * abs(last - self.course.origin)

    def _simulations(self) -> int:
        """The count that a side's budget limits. Other optimizers have limits of their own."""
        workspace, meter = self.workspace, self.workspace.likelihood.meter
        limited = (
            workspace.likelihood.has_tolerances and workspace.fast_path and not workspace.optimizer
        )
        return meter.objective_calls + meter.gradient_calls if limited else 0

    def _room(self, here: State) -> float:
        room = abs(self.rule.constraint.limits[self.side.direction > 0] - here.value)
        if known := self.side.known:
            # Downhill, a step that aims at a rise would pass over the whole dip.
            room = min(
                room, (known[-1].value - known[0].value) / (2 * self.workspace.options.points)
            )
        if self.side.until is not None and not self.side.quantity.is_prediction:
            gap = abs(self.side.until - here.value)
            is_far = gap > LIMITS.leaps[0] * abs(self.side.until - self.trail[0].value)
            room = min(room, gap * (self.rule.share_of_gap if is_far else PAST_GAP))
        return room

    def _at_limit(self, here: State) -> bool:
        constraint = self.rule.constraint
        horizon = LIMITS.horizon_decades if constraint.log_base else LIMITS.horizon_linear
        if self.side.quantity.is_prediction:
            horizon = 10.0**LIMITS.horizon_decades
        limit, distance = (
            constraint.limits[self.side.direction > 0],
            abs(here.value - self.course.origin),
        )
        if np.isinf(limit):
            return (
                constraint.is_spent(here, self.side.direction)
                or distance > horizon * self.course.unit
            )
        return abs(limit - here.value) <= 1e-13 * distance
