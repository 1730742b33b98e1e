"""Ending a side: on the threshold with a witness, or without a crossing and with the reason.

An end is a converged refit with |statistic − T| ≤ 0.001 T, never an interpolation. A point near T
is refitted thoroughly, and then lands on T by a step of the quadratic model.
"""

from dataclasses import replace

import numpy as np

from ..likelihood.likelihood import Evaluation, Purpose
from ..optimize.constants import TRUST, VALLEY
from ..optimize.fit import unevaluated
from ..optimize.quadratic_model import Local, QuadraticModel
from ..vocabulary import BLURRED, Status
from ..workspace import Workspace
from .constants import LANDING, PREDICTOR, TOLERANCE
from .continuation import Constraint, State, constraint_of
from .intervals import CURVE_TOLERANCE, END_TOLERANCE, Stop
from .predictor_corrector import ModelRule
from .side import Side
from .steps import StepRule
from .widening import limits_of_reach, restraint

INEXACT = "the objective depends on the solver's tolerances here"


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
            light = self.workspace.likelihood.without_derivatives(trail[-3].local.point)
            trail[-3] = replace(trail[-3], local=Local(light))

    def arrive(self, state: State) -> State | Stop:
        """Turn a new point into the end if it is near the threshold, or hand it back."""
        for _ in range(LANDING.most_rounds):
            excess, last = self._excess(state), self.trail[-1]
            is_ahead = self.side.direction * (state.value - last.value) >= 0
            has_overshot = is_ahead and TOLERANCE.near < excess <= LANDING.overshoot
            if has_overshot and self.rule is self.model_rule:
                back = self.model_rule.retreat(last, state)
                if not back.objective < state.objective:
                    break
                state = back
                continue
            near = self.constraint.differentiated(state) if abs(excess) <= TOLERANCE.near else None
            if near is None or near.failure:
                break
            if not near.settled:
                state = near = self._settle(near)
                if not near.settled or abs(self._excess(near)) > TOLERANCE.near:
                    continue
            if near.local.blocked and near.local.remaining > LANDING.stuck * self._tolerance(near):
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
        if here.objective < before.objective - CURVE_TOLERANCE * self.side.threshold:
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

    def is_lost_in_noise(self, state: State, share: float = TOLERANCE.near) -> bool:
        """Whether the solver is too inexact here for a refit to find the valley's floor."""
        likelihood, local = self.constraint.likelihood, self.constraint.differentiated(state).local
        if local.point.failure or local.point.fisher is None:
            return False
        point, model = local.point, QuadraticModel(local, likelihood.box)
        curvatures = np.asarray(point.fisher).diagonal()
        index, nudge = (curvatures * model.units**2).argmax(), np.zeros(len(point.x))
        if curvatures[index] * model.units[index] ** 2 < VALLEY.curvature:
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
        return min(tolerance, max(shallow, LANDING.finest_share * tolerance, self.error))

    def _settle(self, state: State) -> State:
        if state.settled:
            return state
        verifier, tolerance = self.workspace.verifier(), self._tolerance(state)
        settled = self.constraint.refit(state.local, state.holds, verifier, tolerance)
        is_misled = settled.local.is_stuck and settled.local.remaining > LANDING.stuck * tolerance
        if is_misled and self.constraint.likelihood.is_looser_than(Purpose.REFINE):
            # In a narrow valley, a rough Jacobian points to its wall.
            self.rule.constraint = self.model_rule.constraint = self._at(Purpose.REFINE)
            start = unevaluated(settled.local.point.x)
            settled = self.constraint.refit(start, settled.holds, verifier, tolerance)
        return state if settled.failure else replace(settled, settled=settled.local.converged)

    def _at(self, purpose: Purpose) -> Constraint:
        workspace = self.workspace
        return constraint_of(workspace.likelihood, workspace.functions, self.side.quantity, purpose)

    def _land(self, near: State) -> Stop | State | None:
        """Step onto the threshold from a settled point.

        Returns the end; or a point to try again from; or None where no short step gets there.
        """
        ceiling, tolerance, sign = self.course.ceiling, self._tolerance(near), self.side.direction
        span = LANDING.reach * max(abs(near.value - self.course.origin), 1e-9 * self.course.unit)
        ahead, behind = (
            min(span, abs(self.constraint.limits[d > 0] - near.value)) for d in (sign, -sign)
        )
        if ahead == 0 and near.objective <= ceiling:
            return None
        has_arrived = abs(near.objective - ceiling) <= LANDING.arrived * tolerance
        # Any gain that a settled point's model still predicts has been tried, and is not there.
        damping = max(near.local.damping, TRUST.initial_damping)
        near = replace(near, local=replace(near.local, damping=damping))
        model, level, tried = self.constraint.subproblem(near).model(), ceiling, []
        # So near the threshold a small miss is the solver's error: shift the target by it.
        for _ in range(LANDING.most_aims if has_arrived else 1):
            forecast = self.model_rule.aim(near, level, ahead or 1e-9 * span, behind)
            if abs(near.objective + forecast.rise - level) > tolerance:
                break
            tried.append(self.own.likelihood.evaluate(model.destination(forecast.step.move)))
            if abs(tried[-1].value - ceiling) <= tolerance:
                return self._close(near, tried[-1])
            if tried[-1].failure:
                break
            if (
                abs(tried[-1].value - ceiling)
                <= TOLERANCE.solver * self.side.threshold + self.error
            ):
                level -= tried[-1].value - ceiling
            else:
                # The model is wrong along that step, and a shifted target would leave the profile.
                near = replace(
                    near, local=replace(near.local, damping=LANDING.distrust * near.local.damping)
                )
        if has_arrived:
            return self._nearest(near, [*tried, self.own.likelihood.evaluate(near.local.point.x)])
        if not tried:
            return None
        outcome = self.model_rule.follow(
            near, forecast, span, PREDICTOR.hopeless * self.side.threshold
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
        if self.is_lost_in_noise(modelled, TOLERANCE.solver):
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
