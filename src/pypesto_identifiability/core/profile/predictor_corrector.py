"""Predictor-corrector continuation along a profile (Allgower and Georg 1990).

The predictor moves the quantity by s and minimises the quadratic model over the other parameters:

    d = −(H + λ U⁻²)⁻¹ (∇J + h s)

H is their curvature, and h their coupling to the quantity. s is chosen so that the model's rise
takes an equal share of the height that is left. The corrector is a refit from there.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from math import sqrt

import numpy as np
from scipy.optimize import brentq

from ..optimize.constants import TRUST
from ..optimize.constrained import Corrector, Solver
from ..optimize.quadratic_model import moved
from ..optimize.value_steps import broyden_pays, broyden_steps, evaluate_step
from .constants import PREDICTOR, TOLERANCE
from .continuation import Constraint, PredictedStep, State
from .steps import Course, Refusal, StepRule

# A step is aimed to this share of its rise: far inside the tolerance of an end.
AIM_TOLERANCE = 3e-5
# A step counts as predicted if it comes out worse by fewer tolerances than these.
AS_PREDICTED = 4
# A penalty falls short of its target, which is therefore moved out up to so many times.
MOST_GROWTHS = 4


class ModelRule(StepRule):
    def __init__(self, constraint: Constraint, course: Course, solver: Solver, points: int) -> None:
        super().__init__(constraint, course, solver)
        self.points = points
        # The damping for all further steps from a point at which one was refused. A shorter reach
        # alone would not bound the move of the other parameters, which is often what went wrong.
        self._retry_damping = 0.0
        self._last: State | None = None

    def first_reach(self, start: State) -> float:
        return self.course.unit * (0.5 if self.constraint.log_base else 1)

    def advance(self, trail: Sequence[State], reach: float, insist: bool) -> State | Refusal:
        here, course = trail[-1], self.course
        height = min(course.height(here.objective), 1.0)
        aim = height + (1 - height) / max(round((1 - height) * self.points), 1)
        if here is not self._last:
            self._last, self._retry_damping = here, 0.0
        if self._retry_damping:
            local = replace(here.local, damping=self._retry_damping, confident=False)
            here = replace(here, local=local)
        level = course.floor + aim**2 * course.threshold
        if course.direction * here.slope < 0:
            # From a hair above the threshold, a profile that falls is followed ahead, not back.
            level = max(level, here.objective + TOLERANCE.way * course.threshold)
        forecast = self.aim(here, np.inf if insist else level, reach, reach)
        outcome = self.follow(
            here, forecast, reach, np.inf if insist else PREDICTOR.hopeless * course.threshold
        )
        if isinstance(outcome, State) and not insist and self._skips_a_ridge(here, outcome):
            return Refusal(forecast.shift, abs(outcome.value - here.value) / 2)
        return outcome

    def next_reach(self, before: State, after: State, reach: float) -> float:
        stride = abs(after.value - before.value) or reach
        grown = stride * (PREDICTOR.growth if after.local.confident else PREDICTOR.growth / 2)
        low, high = self.constraint.limits
        if self.constraint.log_base and np.isfinite(high - low):
            return min(grown, PREDICTOR.longest_decades * self.course.unit)
        return min(grown, PREDICTOR.longest_share * (high - low))

    def retreat(self, inside: State, outside: State) -> State:
        """A point nearer the threshold, from one that lies a little above it."""
        gap = abs(outside.value - inside.value)
        forecast = self.aim(outside, self.course.ceiling, gap, 0.9 * gap)
        outcome = self.follow(outside, forecast, gap, np.inf)
        return outcome if isinstance(outcome, State) else outside

    def aim(self, here: State, level: float, ahead: float, behind: float) -> PredictedStep:
        """The step after which the model puts the objective at `level`, if one is in reach."""
        sign, threshold = self.course.direction, self.course.threshold
        forecaster = self.constraint.forecaster(here, self.course.scale(here, ahead))
        damping, need = here.local.damping, level - here.objective

        def forecast(distance: float) -> PredictedStep:
            return forecaster(sign * distance, damping)

        rest = forecast(0.0)
        while rest.step.length > TRUST.longest_move**2:
            damping *= TRUST.damping_factor
            rest = forecast(0.0)
        if rest.rise > need:
            # Far behind, the model turns up again.
            if sign * here.slope > 0:
                behind = min(behind, 3 * (rest.rise - need) / abs(here.slope))
            return _crossing(
                lambda d: forecast(-d), lambda f: (rest.rise - f.rise) / (rest.rise - need), behind
            )
        if rest.rise == need:
            return rest

        def fullness(at: PredictedStep) -> float:
            """1 where the step gets to the level, to its reach, or beyond the model's range."""
            further = at.step.length - rest.step.length
            return max(
                sqrt(max(at.rise - rest.rise, 0.0) / (need - rest.rise)),
                sqrt(
                    max(further, 0.0)
                    * max(
                        damping / (PREDICTOR.damping_share * threshold), TRUST.longest_move**-2 / 2
                    )
                ),
                sign * at.progress / ahead,
            )

        return _crossing(forecast, fullness, ahead, grow=here.holds.penalty is not None)

    def follow(
        self, here: State, forecast: PredictedStep, reach: float, patience: float
    ) -> State | Refusal:
        """Take a step and correct it, unless it comes out over `patience` worse than forecast."""
        threshold, step = self.course.threshold, forecast.step
        holds = self.constraint.holds_at(here, forecast.shift, self.course.scale(here, reach))
        subproblem = self.constraint.subproblem(here, holds)
        likelihood, local = subproblem.likelihood, subproblem.local
        model = subproblem.model()
        ours = isinstance(self.solver, Corrector)
        tolerance = TOLERANCE.way * threshold
        uses_broyden = ours and broyden_pays(likelihood, model)
        at_once = local.confident and ours and not uses_broyden
        trial = evaluate_step(likelihood, model, step, local.damping, tolerance, at_once)
        surprise = trial.value - local.point.value - step.change
        stride = abs(forecast.progress) or reach
        if surprise <= patience and not trial.failure and trial.gradient is None and ours:
            if uses_broyden:
                trial = broyden_steps(
                    likelihood, local, model, trial, local.damping, tolerance / 4
                )[0]
            trial = likelihood.evaluate(trial.x, derivatives=True)
        if trial.failure or surprise > patience:
            length = step.length + (stride / self.course.unit) ** 2
            added = PREDICTOR.damping_share * threshold / length
            self._retry_damping = max(2 * local.damping, local.damping + added)
        if trial.failure:
            return Refusal(forecast.progress, stride / PREDICTOR.growth, trial.failure)
        if surprise > patience:
            refusal = self.shorter(here, stride, here.objective + forecast.rise + surprise)
            return refusal._replace(shift=forecast.progress)

        confident = surprise < AS_PREDICTED * tolerance
        damping = local.damping / (TRUST.damping_factor if confident else 1)
        local = replace(local, damping=damping, confident=confident)
        local = (
            moved(likelihood, local, trial, model.units) if ours else replace(local, point=trial)
        )
        state = self.constraint.refit(subproblem.leave(local), holds, self.solver, tolerance)
        if not ours:
            state = self.constraint.differentiated(
                replace(state, local=replace(local, point=state.local.point))
            )
        if state.failure:
            return Refusal(forecast.progress, stride / PREDICTOR.growth, state.failure)
        # The damping that the refit needed across a valley says little about steps along it.
        damping = min(state.local.damping, PREDICTOR.most_damping_gain * damping)
        return replace(state, local=replace(state.local, damping=damping))

    def _skips_a_ridge(self, before: State, after: State) -> bool:
        """Whether the cubic through two points and their slopes crosses the threshold between."""
        gap, rise = after.value - before.value, after.objective - before.objective
        first, second = before.slope * gap, after.slope * gap
        t = np.linspace(0.1, 0.9, 5)
        cubic = (
            before.objective
            + t * rise
            + t * (1 - t) * ((first - rise) * (1 - t) - (second - rise) * t)
        )
        top = max(before.objective, after.objective) + TOLERANCE.way * self.course.threshold
        return bool(
            cubic.max()
            > max(top, self.course.ceiling - PREDICTOR.bump_margin * self.course.threshold)
        )


def _crossing(
    forecast: Callable[[float], PredictedStep],
    fullness: Callable[[PredictedStep], float],
    far: float,
    grow: bool = False,
) -> PredictedStep:
    """The forecast at which `fullness`, 0 at a distance of 0 and nearly linear, gets to 1."""
    forecast, near = cache(forecast), 0.0

    def miss(distance: float) -> float:
        error = fullness(forecast(distance)) - 1 if distance else -1.0
        return 0.0 if abs(error) < AIM_TOLERANCE else error

    for _ in range(MOST_GROWTHS if grow else 0):
        if miss(far) < 0:
            near, far = far, PREDICTOR.growth * far
    if not miss(far) > 0:
        return forecast(far)
    return forecast(brentq(miss, near, far, xtol=np.finfo(float).tiny, disp=False))
