"""One tracing task: a side of a profile."""

from dataclasses import dataclass

from ..likelihood.likelihood import Purpose
from ..optimize.fit import Optimum
from .intervals import END_TOLERANCE, Point, Quantity


@dataclass(frozen=True)
class Side:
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
    # A curve that is traced already. The side then runs only as long as it lies below that.
    known: tuple[Point, ...] = ()
    purpose: Purpose = Purpose.TRACE
    # Where only points are wanted, and no end: the rise at which the side has gone far enough.
    enough: float | None = None

    @property
    def first_point(self) -> Point:
        return self.start or Point(self.origin, self.fit.objective, self.fit.x)
