"""A curve as Chebyshev series on panels, which are split until the series have converged.

A series has converged when its last coefficients are as small as the solver's error. So no grid
shows in what is read from it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from ..likelihood.box import Mask, Matrix, Vector
from ..likelihood.likelihood import SimulationError
from .dual import Dual
from .pending import Pending

DEGREE = 12
# The first panels are even, and shrink towards the start and each switch, where transients begin.
EVEN_PANELS, GRADING = 8, 4.0 ** -np.arange(1, 9)
# As a share of the window: a panel this narrow holds a jump, and is not split.
NARROWEST = 1e-9
# A smooth curve converges within so many splits by 4. A kink is then closed in on by 16.
SMOOTH_DEPTH = 2
MOST_SPLITS = 4000
# Values under this share of the largest are not resolved for their own sake.
SMALLEST_SCALE = 1e-6
# A difference of so many tolerances across no time is a jump.
JUMP = 100

NODES = -np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, DEGREE))
# Clenshaw and Curtis's, for a panel of width 1.
WEIGHTS = chebyshev.chebval(1.0, chebyshev.chebint(TO_SERIES, lbnd=-1)) / 2


class Timeline(NamedTuple):
    """What is known of a curve before it is simulated."""

    start: float = -np.inf
    # How long it takes to do something.
    duration: float = 1.0
    # When its inputs switch, at times that the parameters do not move, and at times that they do.
    fixed: Vector = np.zeros(0)
    moving: Vector = np.zeros(0)


@dataclass(frozen=True)
class Curve:
    """A formula as a function of time."""

    name: str
    # At some times, with derivatives or without.
    read: Callable[[Vector, bool], Pending[Dual]]
    # The relative error of its values.
    error: float
    timeline: Timeline

    @property
    def tolerance(self) -> float:
        return min(max(10 * self.error, 1e-11), 1e-5)

    def sample(self, times: Matrix, derivatives: bool) -> Pending[Dual]:
        """A finite value for each time and, unless it is 0, a gradient for each."""
        value, gradient = yield from self.read(times.ravel(), derivatives)
        value = np.broadcast_to(value, times.size).reshape(times.shape)
        if not np.isfinite(value).all():
            time = times[~np.isfinite(value)].min()
            raise SimulationError(f"{self.name} has no finite value at the time {time:.6g}")
        if isinstance(gradient, np.ndarray):
            gradient = np.broadcast_to(gradient, (times.size, gradient.shape[-1]))
            gradient = gradient.reshape(*times.shape, -1)
        return Dual(value, gradient)


@dataclass(frozen=True)
class Panels:
    """In the order of time, with a row of nodes for each."""

    times: Matrix
    values: Matrix
    # How often each was split.
    depth: Vector
    # Those too narrow for a series, and among them those at a switch that stands still.
    is_break: Mask
    is_fixed: Mask

    @property
    def widths(self) -> Vector:
        return self.times[:, -1] - self.times[:, 0]

    @cached_property
    def series(self) -> Matrix:
        return self.values @ TO_SERIES.T

    def time_at(self, panel: int, place: float) -> float:
        """A place runs from −1 to 1 across a panel."""
        return float(self.times[panel, 0] + self.widths[panel] * (place + 1) / 2)

    def may_reach(self) -> tuple[Vector, Vector]:
        """Bounds on each panel's values."""
        spread = abs(self.series[:, 1:]).sum(axis=1)
        return self.series[:, 0] - spread, self.series[:, 0] + spread

    def outline(self, panel: int) -> tuple[Vector, Vector]:
        """Places in a panel between which its series only rises or only falls, and the values."""
        if self.is_break[panel]:
            return np.array([-1.0, 1.0]), self.values[panel, [0, -1]]
        series = self.series[panel]
        slope = chebyshev.chebder(series)
        roots = chebyshev.chebroots(chebyshev.chebtrim(slope, 1e-13 * abs(slope).max()))
        inner = np.sort(roots.real[(roots.imag == 0) & (abs(roots.real) < 1)])
        first, last = self.values[panel, [0, -1]]
        return np.r_[-1.0, inner, 1.0], np.r_[first, chebyshev.chebval(inner, series), last]

    def has_moving_jump(self, tolerance: float) -> bool:
        within = np.ptp(self.values[self.is_break & ~self.is_fixed], axis=1)
        # Two solves may put a jump on different sides of an edge.
        between = abs(self.values[1:, 0] - self.values[:-1, -1])
        return bool((np.r_[within, between] > JUMP * tolerance * abs(self.values).max()).any())


def tails(values: Matrix) -> Matrix:
    """The size of the last coefficients, for values whose second axis runs over the nodes."""
    return abs(np.tensordot(values, TO_SERIES[-3:], (1, 1))).max(axis=-1)


def resolve(
    curve: Curve, first: float, last: float, interest: Callable[[Panels], float]
) -> Pending[Panels]:
    """The curve in a window. `interest` gives the size of the values that must be exact."""
    narrowest = NARROWEST * max(last - first, 1e-3 * abs(first), 1e-3 * abs(last))
    left, right, is_break, is_fixed = _first_panels(curve.timeline, first, last, narrowest)
    depth, splits = np.zeros(len(left)), 0
    kept: list[tuple[Matrix, ...]] = []
    while True:
        # The solver cannot stop a rounding error after an event, so a break has only its ends.
        shares = np.where(is_break[:, None], NODES > 0, (NODES + 1) / 2)
        times = np.where(
            shares == 1, right[:, None], left[:, None] + (right - left)[:, None] * shares
        )
        values = (yield from curve.sample(times, False)).value
        new = (times, values, depth, is_break, is_fixed)
        parts = [np.concatenate(each) for each in zip(*kept, new, strict=True)]
        order = np.argsort(parts[0][:, 0])
        panels = Panels(*(part[order] for part in parts))
        floor = max(interest(panels), SMALLEST_SCALE * abs(panels.values).max())
        scale = np.maximum(abs(values).max(axis=1), floor)
        is_open = (tails(values) > curve.tolerance * scale) & ~is_break
        if not is_open.any():
            return panels
        splits += int(is_open.sum())
        if splits > MOST_SPLITS:
            raise SimulationError(
                f"{curve.name} changes too fast to be followed from {first:.6g} to {last:.6g}, "
                "or is only rounding noise"
            )
        kept.append(tuple(part[~is_open] for part in new))
        count = 4 if depth[0] < SMOOTH_DEPTH else 16
        edges = np.linspace(left[is_open], right[is_open], count + 1, axis=1)
        left, right = edges[:, :-1].ravel(), edges[:, 1:].ravel()
        depth = np.full(len(left), depth[0] + 1)
        is_break, is_fixed = right - left <= narrowest, np.zeros(len(left), bool)


def _first_panels(
    timeline: Timeline, first: float, last: float, narrowest: float
) -> tuple[Vector, Vector, Mask, Mask]:
    switches = np.r_[timeline.fixed, timeline.moving]
    switches = switches[(first <= switches) & (switches <= last)]
    even = np.linspace(first, last, EVEN_PANELS + 1)
    inner = np.r_[
        even[1:-1], np.add.outer(np.r_[first, switches], (even[1] - first) * GRADING).flat
    ]
    inner = inner[_distance(inner, switches) > 2 * narrowest]
    edges = np.r_[first, last, inner, switches - narrowest, switches + narrowest]
    edges = np.unique(edges.clip(first, last))
    middles = (edges[:-1] + edges[1:]) / 2
    is_break = _distance(middles, switches) < narrowest
    is_fixed = is_break & (_distance(middles, timeline.moving) >= narrowest)
    return edges[:-1], edges[1:], is_break, is_fixed


def _distance(times: Vector, others: Vector) -> Vector:
    return abs(np.subtract.outer(times, others)).min(axis=1, initial=np.inf)
