"""Step rules: how a side gets from one point to the next."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from ..likelihood.likelihood import Evaluation
from ..optimize.constrained import Corrector, Solver
from ..optimize.gauss_newton import DAMPING_FACTOR, LONGEST_MOVE, attempt, can_coast, coast
from ..optimize.quadratic_model import Local, moved
from .continuation import Constraint, Forecast, State

# Raue's target for the rise of one step, as a share of the threshold.
RAUE_SHARE = 0.1
# A step that climbs so many times as far as it was meant to has skipped a point.
SKIPPED = 2.2
# Points on the way are refitted to this share of the threshold, which no plot shows.
WAY_TOLERANCE = 0.02
# A step that comes out worse than forecast by this share of the threshold is not worth correcting.
HOPELESS = 0.5
# A side is nearly a parabola if one step meets the height of the threshold to this share.
PARABOLA = 0.25
# A stride grows so much after a step that came out as forecast, half as much after another, and
# shrinks so much after a failed simulation.
GROWTH, SHRINKAGE = 3.0, 2.5
# How often a prediction's target is moved out so: to 81 times the reach.
MOST_GROWTHS = 4
# No stride is longer than so many decades, or this share of a linear range: a barrier could hide.
LONGEST_DECADES, LONGEST_SHARE = 2, 0.25
# A step that would leave less than this part of one to the threshold goes all the way.
LEFTOVER = 0.35
# A step is aimed to this share of its rise: far inside the tolerance of an end.
AIM_TOLERANCE = 3e-5
# A bump between two points that comes within this share of the threshold may reach it.
BUMP_MARGIN = 0.15
# Raue's first step, as a share of the box and of the standard error, whichever is less.
RAUE_FIRST_OF_BOX, RAUE_FIRST_OF_ERROR = 0.01, 0.6
# It is refitted to this share of the threshold, since its optimizer may have no model to stop on.
RAUE_TOLERANCE = 1e-4
# A step to values that are known goes so far that rounding cannot leave it short of them.
PAST_GAP = 1.001
# A Raue step that rises by so many thresholds is cut back by its height, and not just halved.
RAUE_FAR_ABOVE = 10
# Its start is extrapolated by at most so many last steps, and it may miss by this share of itself.
RAUE_EXTRAPOLATION, RAUE_SLACK = 4, 1e-3
# In tolerances of a point on the way: the surprises under which a step needed no correction,
# earns less damping, and lets the next take its gradient at once.
EXACT, SMOOTH, CONFIDENT = 2, 3, 5
# The refit may leave the damping so many times as high as the step had it.
MOST_DAMPING_GAIN = 100
# Damping that a refused step adds makes its like cost this share of the threshold. A new step may
# spend this share on damping.
REFUSAL_COST, DAMPING_SHARE = 0.3, 0.2
# After a refusal the next step aims this much higher, in heights, and keeps at least this share.
LEAST_CLIMB, SHORTEST_RETRY = 0.3, 1e-3
# A retreat goes back at most this share of the way to the last point.
LONGEST_RETREAT = 0.9


@dataclass(frozen=True)
class Course:
    """Where a side is heading."""

    direction: int
    # The quantity and the objective at the fit.
    origin: float
    floor: float
    threshold: float
    # A length on which the quantity is known to vary.
    unit: float
    # The quantity where the side sets out.
    start: float

    @property
    def ceiling(self) -> float:
        return self.floor + self.threshold

    def height(self, objective: float) -> float:
        """√(statistic / threshold), which is nearly linear in the quantity."""
        return sqrt(max(objective - self.floor, 0.0) / self.threshold)

    def scale(self, state: State, reach: float) -> float:
        """The length over which the profile changes.

        In another well it is not the distance to the fit: so soft a hold would slip into that one.
        """
        way = min(abs(state.value - self.origin), abs(state.value - self.start))
        return max(way, min(reach, self.unit / 3))


class Refusal(NamedTuple):
    """A step that was too long: what was tried, and how far to go in its place."""

    shift: float
    reach: float
    failure: str | None = None


class StepRule(ABC):
    # How much of the way to values that are known one step may take.
    share_of_gap = PAST_GAP

    def __init__(self, constraint: Constraint, course: Course, solver: Solver) -> None:
        self.constraint, self.course, self.solver = constraint, course, solver

    @abstractmethod
    def first_reach(self, start: State) -> float: ...

    @abstractmethod
    def advance(self, trail: Sequence[State], reach: float, insist: bool) -> State | Refusal:
        """The next point, at most `reach` beyond the last. `insist` takes it however it rises."""

    @abstractmethod
    def next_reach(self, before: State, after: State, reach: float) -> float: ...

    @abstractmethod
    def retreat(self, trail: Sequence[State], outside: State) -> State:
        """A point nearer the threshold, after one that lies a little above it."""

    def shorter(self, here: State, shift: float, objective: float) -> Refusal:
        """The refusal of a step that rose to `objective`."""
        start = self.course.height(here.objective)
        share = (max(start + LEAST_CLIMB, 1.0) - start) / max(
            self.course.height(objective) - start, 1e-9
        )
        return Refusal(
            shift, abs(shift) * min(0.5, max(sqrt(share) if start else share, SHORTEST_RETRY))
        )


class RaueRule(StepRule):
    """The adaptive step of Raue et al. (2009), with starts on the line through the last two."""

    # Its refits may land on the known branch, across values that are rejected.
    share_of_gap = 0.5

    def first_reach(self, start: State) -> float:
        low, high = self.constraint.limits
        # A share of the box says nothing about a parameter that its box dwarfs.
        return min(
            RAUE_FIRST_OF_BOX * (high - low), RAUE_FIRST_OF_ERROR * self.constraint.spread(start)
        )

    def advance(self, trail: Sequence[State], reach: float, insist: bool) -> State | Refusal:
        here, shift = trail[-1], self.course.direction * reach
        state = self._visit(trail[-2:], here.value + shift, reach)
        if state.failure:
            return Refusal(shift, reach / 2, state.failure)
        rise = state.objective - here.objective
        if rise > 2 * RAUE_SHARE * self.course.threshold and not insist:
            far_above = rise > RAUE_FAR_ABOVE * self.course.threshold
            return (
                self.shorter(here, shift, state.objective)
                if far_above
                else Refusal(shift, reach / 2)
            )
        return state

    def next_reach(self, before: State, after: State, reach: float) -> float:
        gentle = after.objective - before.objective < RAUE_SHARE * self.course.threshold / 2
        return 2 * reach if gentle else reach

    def retreat(self, trail: Sequence[State], outside: State) -> State:
        here, gap = trail[-1], outside.value - trail[-1].value
        if not gap:
            return outside
        last = [*trail[-2:], outside]
        shares = [(state.value - here.value) / gap for state in last]
        excess = [state.objective - self.course.ceiling for state in last]
        roots = np.roots(np.linalg.lstsq(np.vander(shares), excess)[0])
        share = min((root.real for root in roots if 0 < root.real < 1), default=0.5)
        return self._visit([here, outside], here.value + share * gap, abs(gap))

    def _visit(self, line: Sequence[State], value: float, length: float) -> State:
        first, last = line[0], line[-1]
        share = (
            (value - last.value) / (last.value - first.value) if last.value != first.value else 0
        )
        # A prediction's last step may have fallen far short of its target.
        share = min(share, RAUE_EXTRAPOLATION)
        x = last.local.point.x + share * (last.local.point.x - first.local.point.x)
        slope = last.slope + share * (last.slope - first.slope)
        holds = self.constraint.holds_at(
            replace(last, slope=slope), value - last.value, self.course.scale(last, length)
        )._replace(slack=RAUE_SLACK * length)
        low, high = self.constraint.limits
        value = (
            high if value > high - 1e-9 * length else low if value < low + 1e-9 * length else value
        )
        start = Local(Evaluation(self.constraint.placed(x, value), np.nan), last.local.secant)
        return self.constraint.refit(
            start, holds, self.solver, RAUE_TOLERANCE * self.course.threshold
        )


class ModelRule(StepRule):
    """The fast path: the local model aims each step at a rise, and predicts the others' move."""

    def __init__(self, constraint: Constraint, course: Course, solver: Solver, points: int) -> None:
        super().__init__(constraint, course, solver)
        self.points = points
        # Whether the last step was too long, and whether it needed no correction.
        self.refused, self.was_exact = False, True
        self.damping = 0.0

    def first_reach(self, start: State) -> float:
        return self.course.unit * (0.5 if self.constraint.log_base else 1)

    def advance(self, trail: Sequence[State], reach: float, insist: bool) -> State | Refusal:
        here, course = trail[-1], self.course
        height = min(course.height(here.objective), 1.0)
        aim = height + (1 - height) / max(ceil((1 - height) * self.points - LEFTOVER), 1)
        if self.refused:
            local = replace(
                here.local, damping=max(here.local.damping, self.damping), confident=False
            )
            here = replace(here, local=local)
        level = course.floor + aim**2 * course.threshold
        if course.direction * here.slope < 0:
            # From a hair above the threshold, a profile that falls is followed ahead, not back.
            level = max(level, here.objective + WAY_TOLERANCE * course.threshold)
        forecast = self.aim(here, np.inf if insist else level, reach, reach)
        outcome = self.follow(
            here, forecast, reach, np.inf if insist else HOPELESS * course.threshold
        )
        if isinstance(outcome, State) and not insist and self._skips_a_ridge(here, outcome):
            outcome = Refusal(forecast.shift, abs(outcome.value - here.value) / 2)
        if isinstance(outcome, State) and not insist and aim < 1:
            # A step that skips a point leaves a hole in the curve.
            excess = (course.height(outcome.objective) - height) / (aim - height)
            if excess > SKIPPED:
                return Refusal(forecast.shift, abs(outcome.value - here.value) / excess)
        self.refused = isinstance(outcome, Refusal)
        return outcome

    def straight_to_end(self, fit: State) -> list[State]:
        """The points of a side that is nearly a parabola, or none. Only the last takes a gradient.

        The others lie on the bow that leaves the fit along the first step and ends in the last.
        """
        course, reach, likelihood = self.course, self.first_reach(fit), self.constraint.likelihood
        forecast = self.aim(fit, course.ceiling, reach, reach)
        if forecast.rise < (1 - WAY_TOLERANCE) * course.threshold:
            return []
        model, origin = self.constraint.subproblem(fit).model(), fit.local.point.x
        move, tolerance = forecast.step.move, WAY_TOLERANCE * course.threshold
        trial = likelihood.projected(likelihood.evaluate(model.destination(move)), model.movable)
        if not abs((height := course.height(trial.value)) - 1) < PARABOLA:
            return []
        # That value shows how far along the bow the threshold lies.
        move, bend = move / height, (trial.x - origin - move) / height**2
        point = likelihood.evaluate(likelihood.box.clip(origin + move + bend), derivatives=True)
        if point.failure:
            return []
        start = moved(likelihood, fit.local, point, model.units)
        end = self.constraint.refit(start, fit.holds, self.solver, tolerance)
        if not abs(course.height(end.objective) - 1) < PARABOLA / 2:
            return []
        gap = end.value - fit.value
        rise, first, last = end.objective - fit.objective, fit.slope * gap, end.slope * gap
        second, third = 3 * rise - 2 * first - last, first + last - 2 * rise
        way = []
        for t in np.arange(1, self.points) / self.points:
            x = origin + t * move + t**2 * (end.local.point.x - origin - move)
            point = likelihood.evaluate(likelihood.box.clip(x))
            cubic = fit.objective + t * (first + t * (second + t * third))
            if not abs(point.value - cubic) < tolerance / 2:
                return []
            value, slope = (
                self.constraint.value_at(point),
                (first + t * (2 * second + 3 * t * third)) / gap,
            )
            way.append(State(replace(fit.local, point=point), value, slope, fit.holds))
        return [*way, end]

    def next_reach(self, before: State, after: State, reach: float) -> float:
        stride = abs(after.value - before.value) or reach
        grown = stride * (GROWTH if after.local.confident else GROWTH / 2)
        low, high = self.constraint.limits
        if self.constraint.log_base and np.isfinite(high - low):
            return min(grown, LONGEST_DECADES * self.course.unit)
        return min(grown, LONGEST_SHARE * (high - low))

    def retreat(self, trail: Sequence[State], outside: State) -> State:
        gap = abs(outside.value - trail[-1].value)
        forecast = self.aim(outside, self.course.ceiling, gap, LONGEST_RETREAT * gap)
        outcome = self.follow(outside, forecast, gap, np.inf)
        return outcome if isinstance(outcome, State) else outside

    def aim(self, here: State, level: float, ahead: float, behind: float) -> Forecast:
        """The step after which the model puts the objective at `level`, if one is in reach."""
        sign, threshold = self.course.direction, self.course.threshold
        forecaster = self.constraint.forecaster(here, self.course.scale(here, ahead))
        damping, need = here.local.damping, level - here.objective

        def forecast(distance: float) -> Forecast:
            return forecaster(sign * distance, damping)

        rest = forecast(0.0)
        while rest.step.length > LONGEST_MOVE**2:
            damping *= DAMPING_FACTOR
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

        def fullness(at: Forecast) -> float:
            """1 where the step gets to the level, to its reach, or beyond the model's range."""
            further = at.step.length - rest.step.length
            return max(
                sqrt(max(at.rise - rest.rise, 0.0) / (need - rest.rise)),
                sqrt(
                    max(further, 0.0)
                    * max(damping / (DAMPING_SHARE * threshold), LONGEST_MOVE**-2 / 2)
                ),
                sign * at.progress / ahead,
            )

        return _crossing(forecast, fullness, ahead, grow=here.holds.penalty is not None)

    def follow(
        self, here: State, forecast: Forecast, reach: float, patience: float
    ) -> State | Refusal:
        """Take a step and correct it, unless it comes out over `patience` worse than forecast."""
        threshold, step = self.course.threshold, forecast.step
        holds = self.constraint.holds_at(here, forecast.shift, self.course.scale(here, reach))
        subproblem = self.constraint.subproblem(here, holds)
        likelihood, local = subproblem.likelihood, subproblem.local
        model = subproblem.model()
        ours = isinstance(self.solver, Corrector)
        tolerance = WAY_TOLERANCE * threshold
        coasts = ours and can_coast(likelihood, model)
        at_once = local.confident and ours and (self.was_exact or not coasts)
        trial = attempt(likelihood, model, step, local.damping, tolerance, at_once)
        surprise = trial.value - local.point.value - step.change
        stride, self.was_exact = abs(forecast.progress) or reach, abs(surprise) < EXACT * tolerance
        if surprise <= patience and not trial.failure and trial.gradient is None and ours:
            if coasts:
                trial = coast(likelihood, local, model, trial, local.damping, tolerance / 4)[0]
            trial = likelihood.evaluate(trial.x, derivatives=True)
        length = step.length + (stride / self.course.unit) ** 2
        if trial.failure:
            self.damping = DAMPING_FACTOR * local.damping
            return Refusal(forecast.progress, stride / SHRINKAGE, trial.failure)
        if surprise > patience:
            self.damping = local.damping + REFUSAL_COST * threshold / length
            refusal = self.shorter(here, stride, here.objective + forecast.rise + surprise)
            return refusal._replace(shift=forecast.progress)

        damping = local.damping / DAMPING_FACTOR if surprise < SMOOTH * tolerance else local.damping
        local = replace(local, damping=damping, confident=surprise < CONFIDENT * tolerance)
        local = (
            moved(likelihood, local, trial, model.units) if ours else replace(local, point=trial)
        )
        state = self.constraint.refit(subproblem.leave(local), holds, self.solver, tolerance)
        if not ours:
            state = self.constraint.differentiated(
                replace(state, local=replace(local, point=state.local.point))
            )
        if state.failure:
            return Refusal(forecast.progress, stride / SHRINKAGE, state.failure)
        # Trouble across the valley says little about the next step along it.
        return replace(
            state,
            local=replace(
                state.local, damping=min(state.local.damping, MOST_DAMPING_GAIN * damping)
            ),
        )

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
        top = max(before.objective, after.objective) + WAY_TOLERANCE * self.course.threshold
        return bool(
            cubic.max() > max(top, self.course.ceiling - BUMP_MARGIN * self.course.threshold)
        )


def _crossing(
    forecast: Callable[[float], Forecast],
    fullness: Callable[[Forecast], float],
    far: float,
    grow: bool = False,
) -> Forecast:
    """The forecast at which `fullness`, 0 at a distance of 0 and nearly linear, gets to 1."""
    forecast, near = cache(forecast), 0.0

    def miss(distance: float) -> float:
        error = fullness(forecast(distance)) - 1 if distance else -1.0
        return 0.0 if abs(error) < AIM_TOLERANCE else error

    # A penalty falls short of its target, so its target may lie beyond the reach.
    for _ in range(MOST_GROWTHS if grow else 0):
        if miss(far) < 0:
            near, far = far, GROWTH * far
    if not miss(far) > 0:
        return forecast(far)
    return forecast(brentq(miss, near, far, xtol=np.finfo(float).tiny, disp=False))
