"""Ending a side: on the threshold with a witness, or without a crossing and with the reason."""

from dataclasses import replace

import numpy as np

from ..likelihood.likelihood import Evaluation, Purpose
from ..optimize.fit import unevaluated
from ..optimize.gauss_newton import open_damping
from ..optimize.quadratic_model import RAZOR_CURVATURE, Local, QuadraticModel
from ..optimize.weak_directions import escape
from ..vocabulary import BLURRED, Status
from ..workspace import Workspace
from .continuation import Constraint, State, constraint_of
from .intervals import END_TOLERANCE, Stop
from .side import Side
from .steps import ModelRule, StepRule
from .widening import limits_of_reach, restraint

# Within this share of the threshold a point is a candidate for the end, and up to the second
# it is worth stepping back from.
NEAR = 0.05
OVERSHOOT = 0.35
# The share of the threshold by which the solver may move the objective more than it did at the fit.
SOLVER_MISS = 0.003
# The rounds of refitting and landing at one end, and the landings aimed off by the solver's error.
MOST_ROUNDS, MOST_AIMS = 8, 4
# A landing goes no further than this share of the side's length, over which the model holds.
LANDING_REACH = 0.2
# A refit with over so many tolerances left to gain is stuck, or too far off to finish in landing.
STUCK, UNFINISHED = 10, 20
# The share of the threshold by which the solver's error may blur a valley at an end.
BLUR_AT_END = 5 * END_TOLERANCE
INEXACT = "the objective depends on the solver's tolerances here"
# A point this share of the threshold lower after a tight refit had not been on the profile.
IMPROVED = 0.01
# An end within so many tolerances is there but for the solver's error. On a shallow profile the
# tolerance shrinks, to this share at most.
THERE, FINEST_SHARE = 3, 0.02
# A landing may come out this share of the threshold worse than forecast.
LANDING_PATIENCE = 0.1
# The damping of a landing: at least this from a settled point, and so many times more after a miss.
SETTLED_DAMPING, DISTRUST = 0.1, 100


class Ends:
    """Verifies the end of a `trail`, and puts the witness last in it.

    Whatever rule and optimizer found the way, the corrector decides the end, and the witness is
    evaluated at the problem's own tolerances.
    """

    def __init__(
        self,
        workspace: Workspace,
        side: Side,
        rule: StepRule,
        model_rule: ModelRule,
        trail: list[State],
    ) -> None:
        self.workspace, self.side, self.trail = workspace, side, trail
        self.rule, self.model_rule, self.course = rule, model_rule, rule.course
        self.own = self._at(Purpose.REPORT)
        self.slack = END_TOLERANCE * side.threshold
        # Loose tolerances change a value, and so do derivatives: a steady state waits for them.
        self.error = max(side.fit.noise, abs(side.fit.local.point.value - side.fit.objective))
        # The last point with derivatives, once the side has crossed the threshold.
        self.crossing: Local | None = None

    @property
    def constraint(self) -> Constraint:
        return self.rule.constraint

    def accept(self, state: State) -> None:
        """Put a point last in the trail, in place of those that it does not get beyond."""
        trail, sign = self.trail, self.side.direction
        while len(trail) > 1 and sign * (trail[-1].value - state.value) >= 0:
            trail.pop()
        trail.append(state)
        # A step rule looks back by two points.
        if len(trail) > 2:
            light = self.workspace.likelihood.lightened(trail[-3].local.point)
            trail[-3] = replace(trail[-3], local=Local(light))

    def arrive(self, state: State) -> State | Stop:
        """Turn a new point into the end if it is near the threshold, or hand it back."""
        for _ in range(MOST_ROUNDS):
            excess = self._excess(state)
            ahead = self.side.direction * (state.value - self.trail[-1].value) >= 0
            if ahead and NEAR < excess <= OVERSHOOT:
                back = self.rule.retreat(self.trail, state)
                if not back.objective < state.objective:
                    break
                state = back
                continue
            near = self.constraint.differentiated(state) if abs(excess) <= NEAR else None
            if near is None or near.failure:
                break
            if not self._nearly_settled(near):
                state = near = self._settle(near)
                if not near.settled or abs(self._excess(near)) > NEAR:
                    continue
            if near.local.blocked and near.local.remaining > STUCK * self._tolerance(near):
                # The other parameters press against failing simulations: that rise proves nothing.
                return self.give_up(Status.FAILED, near.local.blocked)
            landing = self._land(near)
            if not isinstance(landing, State):
                return landing or near
            state = landing
        return state

    def jump(self, beyond: State) -> State | Stop | None:
        """Judge a rise past the threshold over the shortest step there is.

        Returns the end; or the point beyond, if it is not rejected after all; or None if the
        last point of the trail has improved, so that the walk can go on from it.
        """
        beyond, before = self._settle(beyond), self.trail[-1]
        if self._excess(beyond) <= 0:
            return beyond
        here = self.trail[-1] = self._settle(before)
        if here.objective < before.objective - IMPROVED * self.side.threshold:
            return None
        # A rise from below must be one that the refit's model does not take back.
        lowest = max(here.objective, beyond.objective - beyond.local.remaining)
        if not beyond.settled or lowest < self.course.ceiling - self.slack:
            return self.give_up(
                Status.FAILED, beyond.local.blocked or "no refit converges beyond this value"
            )
        witness = self.own.likelihood.evaluate(here.local.point.x)
        if witness.value > self.course.ceiling + self.slack:
            return self.give_up(Status.FAILED, witness.failure or "the objective is too noisy here")
        stop, below = self._close(here, witness), witness.value < self.course.ceiling - self.slack
        return replace(stop, jumped=below and stop.status.has_value)

    def give_up(self, status: Status, reason: str = "") -> Stop:
        """End without a crossing, on the last point that holds at the problem's own tolerances."""
        limited: tuple[int, ...] = ()
        if status is Status.UNREACHABLE:
            last = self.constraint.differentiated(self.trail[-1])
            if not last.failure:
                limited = limits_of_reach(self.constraint.likelihood, self.side, last.local)
        while self.workspace.likelihood.has_tolerances:
            witness = self.own.likelihood.evaluate(self.trail[-1].local.point.x)
            if witness.value <= self.course.ceiling + self.slack:
                self.trail[-1] = self._as_witness(self.trail[-1], witness)
                break
            status, limited = Status.FAILED, ()
            reason = witness.failure or INEXACT
            if len(self.trail) == 1:
                break
            self.trail.pop()
        return Stop(status, limited, reason=reason)

    def is_blurred(self, state: State, share: float = NEAR) -> bool:
        """Whether the solver is too inexact here for a refit to find the valley's floor."""
        likelihood, local = self.constraint.likelihood, self.constraint.differentiated(state).local
        if local.point.failure or local.point.fisher is None:
            return False
        point, model = local.point, QuadraticModel(local, likelihood.box)
        curvatures = np.asarray(point.fisher).diagonal()
        index, nudge = (curvatures * model.units**2).argmax(), np.zeros(len(point.x))
        if curvatures[index] * model.units[index] ** 2 < RAZOR_CURVATURE:
            return False
        # Moves of a thousandth of the valley's width change nothing but the solver's error.
        nudge[index] = 1e-3 / np.sqrt(curvatures[index])
        nearby = [model.box.clip(point.x + k * nudge) for k in (-2, -1, 1, 2)]
        values = [likelihood.evaluate(x).value - model.gradient @ (x - point.x) for x in nearby]
        return not (np.isfinite(values).all() and np.ptp(values) <= share * self.side.threshold)

    def _excess(self, state: State) -> float:
        return (state.objective - self.course.ceiling) / self.side.threshold

    def _tolerance(self, state: State) -> float:
        """How closely an end must meet the threshold: closer where the profile is shallow."""
        tolerance = self.side.precision * self.side.threshold
        span = abs(state.value - self.course.origin)
        if self.constraint.log_base:
            span = min(span, 0.5 * self.course.unit)
        shallow = 0.5 * self.side.precision * span * abs(state.slope)
        if not shallow < tolerance:
            return tolerance
        return min(tolerance, max(shallow, FINEST_SHARE * tolerance, self.error))

    def _settle(self, state: State) -> State:
        if state.settled:
            return state
        verifier, tolerance = self.workspace.verifier(), self._tolerance(state)
        settled = self.constraint.refit(state.local, state.holds, verifier, tolerance)
        is_misled = settled.local.is_stuck and settled.local.remaining > STUCK * tolerance
        if is_misled and self.constraint.likelihood.is_looser_than(Purpose.REFINE):
            # In a narrow valley, a rough Jacobian points to its wall.
            self.rule.constraint = self.model_rule.constraint = self._at(Purpose.REFINE)
            start = unevaluated(settled.local.point.x)
            settled = self.constraint.refit(start, settled.holds, verifier, tolerance)
        return state if settled.failure else replace(settled, settled=settled.local.converged)

    def _at(self, purpose: Purpose) -> Constraint:
        workspace = self.workspace
        return constraint_of(workspace.likelihood, workspace.functions, self.side.quantity, purpose)

    def _nearly_settled(self, state: State) -> bool:
        """Whether the step that lands on the threshold will also finish the refit."""
        subproblem, tolerance = self.constraint.subproblem(state), self._tolerance(state)
        if state.settled or subproblem.local.point.fisher is None:
            return state.settled
        planned = -subproblem.model().step(state.local.damping).change
        possible = -subproblem.model(fisher_only=True).step(open_damping(tolerance)).change
        if planned > UNFINISHED * tolerance or possible > tolerance + 1.5 * planned:
            return False
        return not escape(
            subproblem.likelihood, state.holds.coordinates, subproblem.local, tolerance
        )

    def _land(self, near: State) -> Stop | State | None:
        """Step onto the threshold.

        Returns the end; or a point to try again from; or None where no short step gets there.
        """
        ceiling, tolerance, sign = self.course.ceiling, self._tolerance(near), self.side.direction
        span = LANDING_REACH * max(abs(near.value - self.course.origin), 1e-9 * self.course.unit)
        ahead, behind = (
            min(span, abs(self.constraint.limits[d > 0] - near.value)) for d in (sign, -sign)
        )
        if ahead == 0 and near.objective <= ceiling:
            return None
        optimal = near.settled or near.local.remaining <= THERE * tolerance
        there = optimal and abs(near.objective - ceiling) <= THERE * tolerance
        if near.settled:
            # What a settled point's model still promises has been tried, and is not there.
            near = replace(
                near, local=replace(near.local, damping=max(near.local.damping, SETTLED_DAMPING))
            )
        model, level, tried = self.constraint.subproblem(near).model(), ceiling, []
        # Once there, a small miss is the solver's error and not the model's, so aim off by as much.
        for _ in range(MOST_AIMS if there else 1):
            forecast = self.model_rule.aim(near, level, ahead or 1e-9 * span, behind)
            if abs(near.objective + forecast.rise - level) > tolerance:
                break
            tried.append(self.own.likelihood.evaluate(model.destination(forecast.step.move)))
            if abs(tried[-1].value - ceiling) <= tolerance:
                return self._close(near, tried[-1])
            if tried[-1].failure:
                break
            if abs(tried[-1].value - ceiling) <= SOLVER_MISS * self.side.threshold + self.error:
                level -= tried[-1].value - ceiling
            else:
                # The model is wrong along that step, and aiming off would leave the profile.
                near = replace(
                    near, local=replace(near.local, damping=DISTRUST * near.local.damping)
                )
        if there:
            return self._nearest(near, [*tried, self.own.likelihood.evaluate(near.local.point.x)])
        if not tried:
            return None
        outcome = self.model_rule.follow(
            near, forecast, span, LANDING_PATIENCE * self.side.threshold
        )
        return outcome if isinstance(outcome, State) else None

    def _nearest(self, near: State, tried: list[Evaluation]) -> Stop | State | None:
        """The end among points that the solver's noise has scattered about the threshold."""
        best = min(tried, key=lambda point: abs(point.value - self.course.ceiling))
        if abs(best.value - self.course.ceiling) <= 2 * self.side.precision * self.side.threshold:
            return self._close(near, best)
        if not self.constraint.likelihood.is_looser_than(Purpose.REFINE):
            return None
        # Loose tolerances mislead here, though they did not at the fit.
        self.rule.constraint = self.model_rule.constraint = self.own
        again = self.own.refit(
            unevaluated(near.local.point.x), near.holds, self.rule.solver, self.slack
        )
        return None if again.failure else self.own.differentiated(again)

    def _close(self, near: State, witness: Evaluation) -> Stop:
        modelled = self.constraint.differentiated(near)
        if self.is_blurred(modelled, BLUR_AT_END):
            self.accept(self._as_witness(near, witness))
            return Stop(Status.FAILED, reason=BLURRED)
        value = self.own.value_at(witness)
        limited, confined = restraint(self.constraint.likelihood, self.side, modelled.local, value)
        if limited and self.constraint.likelihood.is_looser_than(Purpose.REPORT):
            # Loose sensitivities of a very fast process now and then go far wrong. Twice is rare.
            second = self._at(Purpose.REFINE)
            local = replace(near.local, point=unevaluated(witness.x).point)
            if not (again := second.differentiated(replace(near, local=local))).failure:
                limited, confined = restraint(second.likelihood, self.side, again.local, value)
        self.crossing = near.local
        self.accept(self._as_witness(near, witness))
        return Stop(Status.BOX if limited else Status.CROSSED, limited, confined)

    def _as_witness(self, state: State, witness: Evaluation) -> State:
        return replace(state, local=Local(witness), value=self.own.value_at(witness))
