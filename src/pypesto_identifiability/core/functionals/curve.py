"""A formula as a function of time, f(t, x), and what is known of its features beforehand.

A comparison a(t) > b(t) in the formula has the switching function g = a − b. The curve is smooth
between the roots of all such g and the times at which the model's inputs switch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import SimulationError
from .dual import Dual
from .pending import Pending

# Numbers below this may have lost digits to underflow.
TINY = 1e-290

# At some times, with derivatives or without.
Read = Callable[[Vector, bool], Pending[Dual]]


class MovingBreakError(Exception):
    """The result depends on a jump or kink that the parameters move. No sensitivity shows that."""


class Timeline(NamedTuple):
    """What is known of a curve before it is simulated."""

    start: float = -np.inf
    # How long it takes to do something.
    duration: float = 1.0
    # When its inputs switch, at times that the parameters do not move, and at times that they do.
    fixed: Vector = np.zeros(0)
    moving: Vector = np.zeros(0)


class Switching(NamedTuple):
    """A switching function: the curve changes its branch at each root, as `A > 5` does at A − 5."""

    read: Read
    # The side of the comparison that does not change with time, or 0.
    level: Read
    is_simulated: bool


@dataclass(frozen=True)
class TimeCourse:
    """A formula as a function of time."""

    name: str
    read: Read
    # The relative error of its values.
    error: float
    timeline: Timeline
    # The inner ones come first.
    switchings: Sequence[Switching] = ()
    # A row for each of its terms in time alone: the switching functions, and then the others.
    terms: Callable[[Vector], Pending[tuple[Matrix, Matrix]]] | None = None
    # The ODE solver's steps up to each time, divided by the fewest that it takes through a pulse.
    # None if nothing is simulated.
    steps: Callable[[Vector], Pending[Vector]] | None = None
    # Whether it may have no value at some times.
    is_partial: bool = False

    @property
    def tolerance(self) -> float:
        return min(max(10 * self.error, 1e-11), 1e-5)

    def of(self, switching: Switching) -> "TimeCourse":
        """One of its switching functions, which need not exist in a branch that is not taken."""
        return replace(self, read=switching.read, switchings=(), is_partial=True)

    def sample(self, times: Matrix, derivatives: bool) -> Pending[Dual]:
        """A value for each time and, unless it is 0, a gradient for each."""
        value, gradient = yield from self.read(times.ravel(), derivatives)
        value = np.broadcast_to(value, times.size).reshape(times.shape)
        if not (self.is_partial or np.isfinite(value).all()):
            time = times[~np.isfinite(value)].min()
            raise SimulationError(f"{self.name} has no finite value at the time {time:.6g}")
        if isinstance(gradient, np.ndarray):
            gradient = np.broadcast_to(gradient, (times.size, gradient.shape[-1]))
            gradient = gradient.reshape(*times.shape, -1)
        return Dual(value, gradient)

    def too_fast(self, first: float, last: float) -> SimulationError:
        return SimulationError(
            f"{self.name} changes too fast to be followed from {first:.6g} to {last:.6g}, "
            "or is only rounding noise"
        )
