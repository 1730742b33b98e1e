"""Step rules: how a side gets from one point of its profile to the next.

A rule aims in the height √(statistic / T), which is linear in the quantity along a parabola.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

from ..optimize.constrained import Solver
from .constants import PREDICTOR
from .continuation import Constraint, State

# A step to values that are known goes so far that rounding cannot leave it short of them.
PAST_GAP = 1.001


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
        return sqrt(max(objective - self.floor, 0.0) / self.threshold)

    def scale(self, state: State, reach: float) -> float:
        """The length over which the profile changes.

        In another well it is the way from the side's start. A penalty as wide as the distance
        to the fit would let the refit slip back there.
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

    def shorter(self, here: State, shift: float, objective: float) -> Refusal:
        """The refusal of a step that rose to `objective`."""
        start = self.course.height(here.objective)
        wanted = max(start + PREDICTOR.least_climb, 1.0) - start
        share = wanted / max(self.course.height(objective) - start, 1e-9)
        return Refusal(shift, abs(shift) * min(0.5, max(sqrt(share) if start else share, 1e-3)))
