"""Tracing one side of a profile, from a start to its end."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..functionals.in_time import PAST_WINDOW
from ..likelihood.box import Vector
from ..likelihood.likelihood import Purpose, SimulationError
from ..optimize.constrained import Corrector
from ..optimize.fit import unevaluated
from ..optimize.quadratic_model import Local, QuadraticModel
from ..optimize.weak_directions import is_kinked
from ..vocabulary import BLURRED, Status
from ..workspace import Workspace
from .continuation import Constraint, PredictionConstraint, State, constraint_of
from .ends import INEXACT, NEAR, Ends
from .intervals import (
    CURVE_TOLERANCE,
    END_TOLERANCE,
    Point,
    Stop,
    Trace,
    interpolate,
    unexplained_rise,
)
from .poles import find_pole
from .side import Side
from .steps import PAST_GAP, Course, ModelRule, RaueRule, Refusal

# An infinite bound counts as reached this many natural units from the fit.
HORIZON_LINEAR = 1e8
HORIZON_DECADES = 30
# A prediction that has not moved in so many steps has run out of attainable values.
MISSES = 5
# The ODE solves that the fast path may spend on a side, for each step that it may take.
SIMULATIONS_PER_STEP = 30
# So often in that budget the pace is taken. A side gives up if it would need so many budgets.
PACE_CHECKS, HOPELESS_PACE = 8, 5
# A profile that moves in steps is followed to this share of the box.
FINEST_STEP = 0.005
# A witness that a side sets out from is refitted to this share of the threshold and of its spread.
START_TOLERANCE = 0.01
# The corrector's steps at one point: on the fast path, on a kink, and after Raue's step.
FAST_ITERATIONS, KINKED_ITERATIONS, RAUE_ITERATIONS = 12, 15, 60
# A point this share of the threshold below the fit ends the side: the search restarts from it.
BELOW_FIT = 0.05
# Shares of the side's length so far. A rise past the threshold over the first is a jump, a failure
# within the second is where the model ends, and a prediction that gains under the third has not
# moved. One that falls back by the fourth has passed a turning point.
JUMP_SHARE, FAILURE_SHARE, STANDSTILL, TURNING_SHARE = 1e-5, 1e-3, 1e-7, 0.02
# The leaps over a patch of failing simulations, as shares of that length.
LEAPS = (0.02, 0.1, 0.3, 1.0)
# Three steps that together add under this share to it are crawling.
CRAWL = 0.01
# A pole is looked for each time that a prediction has become so many times as steep, in a step
# under this share of the parameters' way from the fit.
STEEPER, CONVERGING = 10, 0.2
# A point keeps up to so many rows for the shares. More would fill the memory.
MOST_PARTS = 2000


class Traced(NamedTuple):
    trace: Trace
    # Where the threshold was crossed, with derivatives: a start for a similar quantity.
    crossing: Local | None


def trace_side(workspace: Workspace, side: Side) -> Trace:
    return trace_from(workspace, side, None, workspace.options.points).trace


def trace_roughly(workspace: Workspace, side: Side) -> Trace:
    """With no points on the way."""
    return trace_from(workspace, side, None, 1).trace


def trace_from(workspace: Workspace, side: Side, neighbour: Local | None, points: int) -> Traced:
    """Trace from the side's start, or from the crossing of a `neighbour`ing quantity's side."""
    constraint = constraint_of(
        workspace.likelihood, workspace.functions, side.quantity, side.purpose
    )
    local = neighbour or (unevaluated(side.start.x) if side.start else side.fit.local)
    start = constraint.differentiated(constraint.begin(local))
    if start.failure:
        stop = Stop(Status.FAILED, reason=start.failure)
        return Traced(Trace(side.direction, (side.first_point,), stop), None)
    walk = _Walk(workspace, side, constraint, start, points)
    if side.start or (neighbour and not workspace.fast_path):
        holds = start.holds._replace(slack=START_TOLERANCE * constraint.spread(start))
        refitted = constraint.refit(
            start.local, holds, walk.rule.solver, START_TOLERANCE * side.threshold
        )
        # A prediction that slips away under its penalty is better continued from where it was.
        has_stayed = abs(refitted.value - start.value) <= 5 * holds.slack
        if has_stayed and not walk.crosses_a_pole(start, refitted):
            refitted = constraint.differentiated(refitted)
            walk.trail[0] = start if refitted.failure else refitted
    found = walk.run()
    if found and found.reason == INEXACT and constraint.likelihood.is_looser_than(Purpose.REPORT):
        # Loose tolerances mislead here, though they did not at the fit.
        exactly = replace(side, purpose=Purpose.REPORT)
        return trace_from(workspace, exactly, neighbour, points)
    if side.start and found and found.status.has_value and not found.jumped:
        is_behind = side.direction * (walk.trail[-1].value - side.start.value) < 0
        if is_behind and side.start.objective < walk.course.ceiling - NEAR * side.threshold:
            # It has slipped to another branch, whose end says nothing about this witness.
            return Traced(Trace(side.direction, (side.start,)), None)
    path = _from_first_point(side, [_with_parts(workspace, each) for each in walk.trail], found)
    trace = Trace(side.direction, path, found, tuple(walk.failed), walk.past_pole)
    return Traced(trace, walk.ends.crossing)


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


class _Walk:
    def __init__(
        self, workspace: Workspace, side: Side, constraint: Constraint, start: State, points: int
    ) -> None:
        self.workspace, self.side = workspace, side
        self.trail = [start]
        self.failed: list[float] = []
        self.past_pole: Point | None = None
        # Of a prediction, at its first step or at the last look for a pole.
        self._steepness = np.inf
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
        solver = workspace.solver(FAST_ITERATIONS if fast else RAUE_ITERATIONS)
        solver = (
            workspace.verifier(KINKED_ITERATIONS) if kinked and not workspace.optimizer else solver
        )
        model_rule = ModelRule(constraint, self.course, solver, points)
        self.rule = model_rule if fast else RaueRule(constraint, self.course, solver)
        self.ends = Ends(workspace, side, self.rule, model_rule, self.trail)

    def run(self) -> Stop | None:
        """None where the side has reached known values, or a better fit."""
        side, course, trail = self.side, self.course, self.trail
        max_steps = self.workspace.options.max_steps
        budget, first = SIMULATIONS_PER_STEP * max(max_steps, 30), self._simulations()
        mark, marked = trail[-1], first
        reach, misses = self.rule.first_reach(trail[-1]), 0
        if stop := self._as_parabola():
            return stop
        for _ in range(100 + 5 * max_steps):
            here = trail[-1]
            known = side.until is not None and side.direction * (here.value - side.until) >= 0
            if side.known and len(trail) > 1:
                [curve] = interpolate(side.known, np.array([here.value]))
                known = here.objective > curve - CURVE_TOLERANCE * side.threshold / 2
            if known or here.objective < course.floor - BELOW_FIT * course.threshold:
                return None
            if misses >= MISSES or self._at_limit(here):
                self._lower_last_point()
                return self._give_up(
                    Status.UNREACHABLE if side.quantity.is_prediction else Status.BOUND
                )
            if len(trail) > max_steps or self._simulations() > first + budget:
                break
            if (spent := self._simulations() - marked) > budget / PACE_CHECKS:
                if self._share_of_way(mark, here) < spent / (HOPELESS_PACE * budget):
                    break
                mark, marked = here, self._simulations()
            outcome = self._step(here, reach)
            if isinstance(outcome, Stop):
                return outcome
            if isinstance(outcome, Refusal):
                reach = outcome.reach
                continue
            progress = side.direction * (outcome.value - here.value)
            if side.quantity.is_prediction and progress <= STANDSTILL * abs(
                here.value - course.origin
            ):
                misses += 1
            else:
                misses, reach = 0, self.rule.next_reach(here, outcome, reach)
            self.ends.accept(outcome)
            if self._has_steepened() and (stop := self._at_pole()):
                return stop
            if self._is_crawling() and self.ends.is_blurred(outcome):
                break
        if self.ends.is_blurred(trail[-1]):
            return self.ends.give_up(Status.FAILED, BLURRED)
        return self._give_up(Status.MAX_STEPS)

    def _give_up(self, status: Status, reason: str = "") -> Stop:
        if reason.endswith(PAST_WINDOW):
            # Nothing has failed: the data do not reject the last time of the window.
            status, reason = Status.UNREACHABLE, ""
        return self._at_pole() or self.ends.give_up(status, reason)

    def _last_step(self) -> tuple[Vector, float]:
        """A prediction's last move of the parameters, and its share of their way from the fit."""
        if len(self.trail) < 2 or not self.side.quantity.is_prediction:
            return np.zeros(0), 0.0
        before, x = (state.local.point.x for state in self.trail[-2:])
        step, way = (np.linalg.norm((x - each) / self._units) for each in (before, self.side.fit.x))
        return x - before, float(step / max(way, step)) if step else 0.0

    @cached_property
    def _units(self) -> Vector:
        return QuadraticModel(self.side.fit.local, self.workspace.likelihood.box).units

    def _has_steepened(self) -> bool:
        step, share = self._last_step()
        if not share:
            return False
        rise = abs(self.trail[-1].value - self.trail[-2].value)
        steepness = rise / float(np.linalg.norm(step / self._units))
        is_due = steepness > STEEPER * self._steepness and share < CONVERGING
        self._steepness = steepness if is_due else min(self._steepness, steepness)
        return is_due

    def _at_pole(self) -> Stop | None:
        """End the side if a prediction grows without limit just ahead."""
        (step, share), own = self._last_step(), self.ends.own
        if not (share and isinstance(own, PredictionConstraint)):
            return None
        here, ceiling = self.trail[-1], self.course.ceiling
        x, direction = here.local.point.x, self.side.direction
        if not (pole := find_pole(own.reader, x, step / share, share, direction, ceiling)):
            return None
        self.ends.accept(State(Local(pole.witness), own.value_at(pole.witness), np.nan, here.holds))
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
        if not (points := rule.straight_to_end(fit) if fits else []):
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
        finest = max(JUMP_SHARE * scale, 1e-15 * distance, 4 * np.spacing(abs(here.value)))
        finest = finest if distance else 1e-11 * course.unit
        insist, reach = reach <= finest, min(max(reach, finest), self._room(here))
        outcome = self.rule.advance(self.trail, reach, insist)
        if isinstance(outcome, Refusal):
            if not outcome.failure:
                return outcome
            self.failed.append(here.value + outcome.shift)
            if abs(outcome.shift) > max(FAILURE_SHARE * distance, 1e-6 * course.unit):
                return outcome
            return self._leap(here) or self._give_up(Status.FAILED, outcome.failure)

        if (
            self.side.direction * (here.value - outcome.value) > TURNING_SHARE * distance
            and not insist
        ):
            # A prediction has overshot a turning point.
            return Refusal(0.0, reach / 4)
        if not insist and self.crosses_a_pole(here, outcome):
            return Refusal(0.0, min(reach, abs(outcome.value - here.value)) / 4)
        if self._hides_a_step(here, outcome):
            return Refusal(0.0, abs(outcome.value - here.value) / 2)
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
        solver = Corrector(RAUE_ITERATIONS, thorough=True)
        lowered = self.rule.constraint.refit(last.local, last.holds, solver, tolerance / 2)
        self.trail[-1] = min(last, lowered, key=lambda state: state.objective)

    def crosses_a_pole(self, here: State, there: State) -> bool:
        """Whether a prediction has got to its new value the other way round, through infinity.

        The values between the two may then be rejected.
        """
        constraint, reading = self.rule.constraint, here.local.point.reading
        x, rise = here.local.point.x, there.value - here.value
        if not (isinstance(constraint, PredictionConstraint) and reading and rise):
            return False
        move = there.local.point.x - x
        if reading.gradient is not None and reading.gradient @ move * rise >= 0:
            return False
        try:
            middle = constraint.reader.reading(x + move / 2, False).value
        except SimulationError:
            return False
        return not 0 <= (middle - here.value) / rise <= 1

    def _hides_a_step(self, here: State, there: State) -> bool:
        """Whether the objective has changed between two points at which it has no slope at all.

        It then moves in steps, and one of those in between may be rejected.
        """
        is_level = here.slope == 0 == there.slope and not self.side.quantity.is_prediction
        is_long = abs(there.value - here.value) > FINEST_STEP * np.ptp(self.rule.constraint.limits)
        rise = abs(unexplained_rise(here.point, there.point))
        return is_level and is_long and rise > self.side.precision * self.side.threshold

    def _leap(self, here: State) -> State | None:
        """A point that is not rejected, beyond a patch where the model cannot be simulated."""
        constraint, sign = self.rule.constraint, self.side.direction
        span = max(abs(here.value - self.course.origin), 0.01 * self.course.unit)
        for share in LEAPS:
            reach = min(share * span, self._room(here))
            start = unevaluated(constraint.placed(here.local.point.x, here.value + sign * reach))
            holds = constraint.holds_at(here, sign * reach, span)
            unmoved = constraint.refit(
                start, holds, self.rule.solver, START_TOLERANCE * self.side.threshold
            )
            for state in (unmoved, self.rule.advance(self.trail, reach, insist=True)):
                if isinstance(state, Refusal) or state.objective > self.course.ceiling:
                    continue
                state = constraint.differentiated(state)
                if not state.failure and sign * (state.value - here.value) > 0.5 * reach:
                    return state
        return None

    def _share_of_way(self, then: State, now: State) -> float:
        """How much of the way to the threshold, or to the bound, lies between two points."""
        before, after = (self.course.height(state.objective) for state in (then, now))
        return max(
            (after - before) / max(1 - before, END_TOLERANCE),
            abs(now.value - then.value) / min(self._room(then), self.course.unit),
        )

    def _is_crawling(self) -> bool:
        first, last = self.trail[-4:][0].value, self.trail[-1].value
        return abs(last - first) < CRAWL * abs(last - self.course.origin)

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
            is_far = gap > LEAPS[0] * abs(self.side.until - self.trail[0].value)
            room = min(room, gap * (self.rule.share_of_gap if is_far else PAST_GAP))
        return room

    def _at_limit(self, here: State) -> bool:
        constraint = self.rule.constraint
        horizon = HORIZON_DECADES if constraint.log_base else HORIZON_LINEAR
        if self.side.quantity.is_prediction:
            horizon = 10.0**HORIZON_DECADES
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
