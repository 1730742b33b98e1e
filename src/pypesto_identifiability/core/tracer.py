"""Tracing one side of a profile, from a start to a verified end."""

from dataclasses import dataclass, replace

import numpy as np

from .bounds import COSTLY_SHARE, bound_costs, held_by_bound
from .corrector import escape, open_damping
from .evidence import END_TOLERANCE, Point, Quantity, Stop, Trace
from .holding import Holder, State, holder_of
from .likelihood import Accuracy, Evaluation
from .local import Local, LocalModel
from .optimum import Optimum, unevaluated
from .steps import Course, ModelRule, RaueRule, Refusal, StepRule
from .vocabulary import Status
from .workspace import Workspace

# An infinite bound counts as reached this many natural units from the fit.
HORIZON_LINEAR = 1e8
HORIZON_DECADES = 30
# A prediction that has not moved in so many steps has run out of attainable values.
MISSES = 5
SIMULATIONS_PER_STEP = 25


@dataclass(frozen=True)
class Side:
    """One tracing task."""

    quantity: Quantity
    direction: int
    fit: Optimum
    # The quantity at the fit.
    origin: float
    threshold: float
    # The share of the threshold to which an end must meet it.
    precision: float = END_TOLERANCE / 2
    # Where to begin, if not at the fit, and the value from which the profile is known.
    start: Point | None = None
    until: float | None = None


def trace_side(workspace: Workspace, side: Side) -> Trace:
    return Tracer(workspace, side).run()


class Tracer:
    """Walks a side with a step rule, and verifies where it ends."""

    def __init__(self, workspace: Workspace, side: Side, points: int | None = None) -> None:
        self.workspace, self.side = workspace, side
        self.points = points or workspace.options.points
        self.own = self._holder(Accuracy.OWN)
        self.holder = self._holder(side.fit.accuracy)
        self.trail: list[State] = []
        self.failed: list[float] = []
        # The last point with derivatives, once the side has crossed the threshold.
        self.end: Local | None = None

    def run(self, neighbour: Local | None = None) -> Trace:
        """Trace from the side's start, or from the end of a `neighbour`ing quantity's side."""
        side = self.side
        local = neighbour or (unevaluated(side.start.x) if side.start else side.fit.local)
        start = self.holder.differentiated(self.holder.begin(local))
        if start.failure:
            point = side.start or Point(side.origin, side.fit.objective, side.fit.x)
            return Trace(side.direction, (point,), Stop(Status.FAILED, reason=start.failure))
        unit = self.holder.unit(start)
        self.course = Course(side.direction, side.origin, side.fit.objective, side.threshold, unit)
        self._choose_rules()
        if side.start or (neighbour and not self.workspace.fast_path):
            holds = start.holds._replace(slack=0.01 * self.holder.spread(start))
            refitted = self.holder.refit(
                start.local, holds, self.rule.solver, 0.01 * side.threshold
            )
            start = start if refitted.failure else refitted
        self.trail.append(start)
        stop = self._walk()
        points = [state.point for state in self.trail]
        if side.start:
            # The start is the witness that this trace is to account for.
            covered = side.direction * (points[0].value - side.start.value) <= 0
            points = points if covered else [side.start, *points]
        elif neighbour is None and (len(points) > 1 or not stop or not stop.status.has_value):
            points[0] = Point(side.origin, side.fit.objective, side.fit.x, points[0].slope)
        return Trace(side.direction, tuple(points), stop, tuple(self.failed))

    def _holder(self, accuracy: Accuracy) -> Holder:
        workspace = self.workspace
        return holder_of(workspace.likelihood, workspace.functions, self.side.quantity, accuracy)

    def _choose_rules(self) -> None:
        fast = self.workspace.fast_path
        solver = self.workspace.solver(12 if fast else 60)
        self.model_rule = ModelRule(self.holder, self.course, solver, self.points)
        self.rule: StepRule = (
            self.model_rule if fast else RaueRule(self.holder, self.course, solver)
        )

    def _walk(self) -> Stop | None:
        side, course, trail = self.side, self.course, self.trail
        reach, misses = self.rule.first_reach(trail[-1]), 0
        max_steps = self.workspace.options.max_steps
        budget = self._simulations() + 1000 + SIMULATIONS_PER_STEP * max_steps
        for _ in range(100 + 5 * max_steps):
            here = trail[-1]
            if here.objective < course.floor - 0.05 * course.threshold:
                return None
            if side.until is not None and side.direction * (here.value - side.until) >= 0:
                return None
            if misses >= MISSES or self._at_limit(here):
                return self._open(
                    Status.UNREACHABLE if side.quantity.is_prediction else Status.BOUND
                )
            if len(trail) > max_steps or self._simulations() > budget:
                break
            distance = abs(here.value - course.origin)
            finest = max(1e-5 * distance, 1e-11 * course.unit, 4 * np.spacing(abs(here.value)))
            insist = reach <= finest
            reach = min(max(reach, finest), self._room(here))
            outcome = self.rule.advance(trail, reach, insist)

            if isinstance(outcome, Refusal) and outcome.failure:
                self.failed.append(here.value + outcome.shift)
                if abs(outcome.shift) <= max(1e-3 * distance, 1e-6 * course.unit):
                    outcome = self._leap(here) or outcome
                    if isinstance(outcome, Refusal):
                        return self._open(Status.FAILED, outcome.failure or "")
            if isinstance(outcome, Refusal):
                reach = outcome.reach
                continue
            arrival = self._arrive(outcome)
            if isinstance(arrival, Stop):
                return arrival
            if arrival.objective > course.ceiling and insist:
                arrival = self._settle(arrival)
                if arrival.objective > course.ceiling:
                    stop = self._jump()
                    if stop:
                        return stop
                    reach = max(reach, 0.01 * distance)
                    continue
            if arrival.objective > course.ceiling:
                stride = abs(outcome.value - here.value) or reach
                reach = self.rule.shorter(
                    here, stride, max(outcome.objective, arrival.objective)
                ).reach
                continue
            progress = side.direction * (arrival.value - here.value)
            missed = side.quantity.is_prediction and progress <= 1e-7 * distance
            misses = misses + 1 if missed else 0
            if not missed:
                reach = self.rule.next_reach(here, arrival, reach)
            self._accept(arrival)
        return self._open(Status.MAX_STEPS)

    def _simulations(self) -> int:
        """The count that a side's budget limits: ODE solves by our own corrector."""
        workspace = self.workspace
        meter, limited = (
            workspace.likelihood.meter,
            workspace.likelihood.has_tolerances and workspace.fast_path,
        )
        return (
            meter.objective_calls + meter.gradient_calls
            if limited and not workspace.optimizer
            else 0
        )

    def _accept(self, state: State) -> None:
        trail, sign = self.trail, self.side.direction
        while len(trail) > 1 and sign * (trail[-1].value - state.value) >= 0:
            trail.pop()
        trail.append(state)

    def _room(self, here: State) -> float:
        room = abs(self.holder.limits[self.side.direction > 0] - here.value)
        if self.side.until is not None and not self.side.quantity.is_prediction:
            room = min(room, 1.001 * abs(self.side.until - here.value))
        return room

    def _at_limit(self, here: State) -> bool:
        if self.holder.is_spent(here, self.side.direction):
            return True
        horizon = HORIZON_DECADES if self.holder.log_base else HORIZON_LINEAR
        endless = np.isinf(self.holder.limits[self.side.direction > 0])
        if self.side.quantity.is_prediction:
            horizon = 10.0**HORIZON_DECADES
        return bool(endless and abs(here.value - self.course.origin) > horizon * self.course.unit)

    def _leap(self, here: State) -> State | None:
        """A point that is not rejected, beyond a patch where the model cannot be simulated."""
        span = max(abs(here.value - self.course.origin), 0.01 * self.course.unit)
        for share in (0.02, 0.1, 0.3, 1.0):
            reach = min(share * span, self._room(here))
            shift = self.side.direction * reach
            start = unevaluated(self.holder.placed(here.local.point.x, here.value + shift))
            holds = self.holder.holds_at(here, shift, span)
            unmoved = self.holder.refit(start, holds, self.rule.solver, 0.01 * self.side.threshold)
            for state in (unmoved, self.rule.advance(self.trail, reach, insist=True)):
                if isinstance(state, State) and state.objective <= self.course.ceiling:
                    if self.side.direction * (state.value - here.value) > 0.5 * reach:
                        return self.holder.differentiated(state)
        return None

    def _tolerance(self, state: State) -> float:
        """How closely an end must meet the threshold: closer where the profile is shallow."""
        tolerance = self.side.precision * self.side.threshold
        span = abs(state.value - self.course.origin)
        if self.holder.log_base:
            span = min(span, 0.5 * self.course.unit)
        shallow = 0.5 * self.side.precision * span * abs(state.slope)
        if shallow < tolerance:
            error = abs(self.side.fit.local.point.value - self.side.fit.objective)
            return min(tolerance, max(shallow, 0.02 * tolerance, self.side.fit.noise, error))
        return tolerance

    def _settle(self, state: State) -> State:
        if state.settled:
            return state
        verifier = self.workspace.verifier()
        settled = self.holder.refit(state.local, state.holds, verifier, self._tolerance(state))
        return settled if settled.failure else replace(settled, settled=True)

    def _arrive(self, state: State) -> State | Stop:
        """Turn a new point into an end if it is near the threshold, or hand it back."""
        threshold = self.course.threshold
        for _ in range(8):
            excess = (state.objective - self.course.ceiling) / threshold
            if not -0.05 <= excess <= 0.35 or (
                self.side.direction * (state.value - self.trail[-1].value) < 0 and excess > 0.05
            ):
                break
            if excess > 0.05:
                back = self.rule.retreat(self.trail, state)
                if not back.objective < state.objective:
                    break
                state = back
                continue
            near = self.holder.differentiated(state)
            if not near.failure and not self._nearly_settled(near):
                near = self._settle(near)
            if near.failure:
                break
            if abs(near.objective - self.course.ceiling) > 0.05 * threshold:
                state = near
                continue
            if near.local.blocked and near.local.remaining > 10 * self._tolerance(near):
                # The other parameters press against failing simulations: that rise proves nothing.
                return self._open(Status.FAILED, near.local.blocked)
            landing = self._land(near)
            if isinstance(landing, Stop):
                return landing
            if landing is None:
                return near
            state = landing
        return state

    def _nearly_settled(self, state: State) -> bool:
        """Whether the step that lands on the threshold will also finish the refit."""
        if state.settled:
            return True
        subproblem, tolerance = self.holder.subproblem(state), self._tolerance(state)
        if subproblem.local.point.fisher is None:
            return False
        planned = -subproblem.model().step(state.local.damping).change
        possible = -subproblem.model(fisher_only=True).step(open_damping(tolerance)).change
        return (
            planned <= 20 * tolerance
            and possible <= tolerance + 1.5 * planned
            and not escape(
                subproblem.likelihood, state.holds.coordinates, subproblem.local, tolerance
            )
        )

    def _land(self, near: State) -> Stop | State | None:
        """Step onto the threshold, and check it at the problem's own tolerances.

        Returns the end; or a point to try again from; or None where no short step gets there.
        """
        ceiling, tolerance = self.course.ceiling, self._tolerance(near)
        span = 0.2 * max(abs(near.value - self.course.origin), 1e-9 * self.course.unit)
        ahead = min(span, abs(self.holder.limits[self.side.direction > 0] - near.value))
        behind = min(span, abs(self.holder.limits[self.side.direction < 0] - near.value))
        if ahead == 0 and near.objective <= ceiling:
            return None
        there = (
            abs(near.objective - ceiling) <= 3 * tolerance and near.local.remaining <= 3 * tolerance
        )
        # Once there, a miss is the solver's error and not the model's, so aim off by as much.
        tries = (
            4 if there or (near.settled and abs(near.objective - ceiling) <= 3 * tolerance) else 1
        )
        model, level = self.holder.subproblem(near).model(), ceiling
        steady = near
        if near.settled:
            # What a settled point's model still promises has been tried, and is not there.
            steady = replace(near, local=replace(near.local, damping=max(near.local.damping, 0.1)))
        best: Evaluation | None = None
        for _ in range(tries):
            forecast = self.model_rule.aim(steady, level, ahead or 1e-9 * span, behind)
            if abs(near.objective + forecast.rise - level) > tolerance:
                break
            point = self.own.likelihood.evaluate(model.destination(forecast.step.move))
            if best is None or abs(point.value - ceiling) < abs(best.value - ceiling):
                best = point
            if point.failure or abs(point.value - ceiling) <= tolerance:
                break
            level -= point.value - ceiling
        allowed = tolerance if tries == 1 else END_TOLERANCE * self.side.threshold
        if tries > 1 and (best is None or abs(best.value - ceiling) > allowed):
            best = self.own.likelihood.evaluate(near.local.point.x)
            if abs(best.value - ceiling) > allowed and self._tighten():
                start = self.holder.begin(unevaluated(best.x))
                return self.holder.refit(start.local, near.holds, self.rule.solver, tolerance)
        if best is None:
            return None
        if abs(best.value - ceiling) <= allowed:
            return self._close(near, best)
        if tries > 1 or best.failure:
            return None
        outcome = self.model_rule.follow(near, forecast, span, 0.1 * self.side.threshold)
        return outcome if isinstance(outcome, State) else None

    def _tighten(self) -> bool:
        """Go on at the problem's own tolerances, where looser ones have turned out to mislead."""
        if self.holder.likelihood.accuracy is Accuracy.OWN:
            return False
        self.holder = self.rule.holder = self.model_rule.holder = self.own
        return True

    def _jump(self) -> Stop | None:
        """The end where the profile jumps across the threshold, unless the last point can improve."""
        here = self.trail[-1]
        settled = self._settle(here)
        if settled.failure:
            return self._open(Status.FAILED, settled.failure)
        self.trail[-1] = settled
        if settled.objective < here.objective - 0.01 * self.side.threshold:
            return None
        witness = self.own.likelihood.evaluate(settled.local.point.x)
        if witness.value > self.course.ceiling + END_TOLERANCE * self.side.threshold:
            return self._open(Status.FAILED, witness.failure or "the objective is too noisy here")
        jumped = witness.value < self.course.ceiling - END_TOLERANCE * self.side.threshold
        return replace(self._close(settled, witness), jumped=jumped)

    def _close(self, near: State, witness: Evaluation) -> Stop:
        side = self.side
        costs = bound_costs(self.holder.subproblem(near).model())
        costly = [index for index, cost in costs.items() if cost > COSTLY_SHARE * side.threshold]
        confined: list[int] = []
        if costly:
            fit = LocalModel(side.fit.local, self.holder.likelihood.box)
            path = [state.local.point.x for state in (*self.trail, near)]
            confined = [
                index for index in costly if held_by_bound(fit, index, path, side.threshold)
            ]
        limited = tuple(index for index in costly if index not in confined)
        self.end = near.local
        end = replace(near, local=Local(witness), value=self.own.value_at(witness))
        self._accept(end)
        return Stop(Status.BOX if limited else Status.CROSSED, limited, tuple(confined))

    def _open(self, status: Status, reason: str = "") -> Stop:
        """End without a crossing, on the last point that holds at the problem's own tolerances."""
        allowed = self.course.ceiling + END_TOLERANCE * self.side.threshold
        while (
            self.holder.likelihood.accuracy is not Accuracy.OWN
            or self.own.likelihood.has_tolerances
        ):
            here = self.trail[-1]
            witness = self.own.likelihood.evaluate(here.local.point.x)
            if witness.value <= allowed:
                self.trail[-1] = replace(
                    here, local=Local(witness), value=self.own.value_at(witness)
                )
                break
            status = Status.FAILED
            reason = witness.failure or "the objective depends on the solver's tolerances here"
            if len(self.trail) == 1:
                break
            self.failed.append(self.trail.pop().value)
        return Stop(status, reason=reason)
