"""The adaptive step of Raue et al. (2009), for objectives without derivatives.

It aims at a rise of T / 10: it halves after twice that, and doubles after half. Each refit starts
on the line through the last two points.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..likelihood.likelihood import Evaluation
from ..optimize.quadratic_model import Local
from .constants import RAUE
from .continuation import State
from .intervals import END_TOLERANCE
from .steps import Refusal, StepRule


class RaueRule(StepRule):
    # Its refits may land on the known branch, across values that are rejected.
    share_of_gap = 0.5

    def first_reach(self, start: State) -> float:
        low, high = self.constraint.limits
        # A share of the box says nothing about a parameter that its box dwarfs.
        return min(
            RAUE.first_of_box * (high - low), RAUE.first_of_error * self.constraint.spread(start)
        )

    def advance(self, trail: Sequence[State], reach: float, insist: bool) -> State | Refusal:
        here, shift = trail[-1], self.course.direction * reach
        state = self._visit(trail[-2:], here.value + shift, reach)
        if state.failure:
            return Refusal(shift, reach / 2, state.failure)
        rise = state.objective - here.objective
        if rise > 2 * RAUE.rise * self.course.threshold and not insist:
            return self.shorter(here, shift, state.objective)
        return state

    def next_reach(self, before: State, after: State, reach: float) -> float:
        gentle = after.objective - before.objective < RAUE.rise * self.course.threshold / 2
        return 2 * reach if gentle else reach

    def _visit(self, line: Sequence[State], value: float, length: float) -> State:
        first, last = line[0], line[-1]
        share = (
            (value - last.value) / (last.value - first.value) if last.value != first.value else 0
        )
        # A prediction's last step may have fallen far short of its target.
        share = min(share, RAUE.extrapolation)
        x = last.local.point.x + share * (last.local.point.x - first.local.point.x)
        slope = last.slope + share * (last.slope - first.slope)
        holds = self.constraint.holds_at(
            replace(last, slope=slope), value - last.value, self.course.scale(last, length)
        )._replace(slack=END_TOLERANCE * length)
        low, high = self.constraint.limits
        value = (
            high if value > high - 1e-9 * length else low if value < low + 1e-9 * length else value
        )
        start = Local(Evaluation(self.constraint.placed(x, value), np.nan), last.local.secant)
        return self.constraint.refit(
            start, holds, self.solver, RAUE.tolerance * self.course.threshold
        )
