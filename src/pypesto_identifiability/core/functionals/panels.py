"""A curve as Chebyshev series on panels, which are split until the series have converged.

On a panel, mapped to −1 ≤ s ≤ 1, the series Σ c_k·T_k(s) of degree n interpolates the curve at
the points s_j = −cos(π·j / n). It has converged when its last three coefficients are as small as
the solver's error, and no pulse can lie between its nodes. Areas are then integrals of the series
(Clenshaw and Curtis 1960), and extrema are roots of its derivative, so that no grid shows in
them. See Trefethen (2013), Approximation Theory and Approximation Practice.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import optimize

from ..likelihood.box import Mask, Matrix, Vector
from .curve import TINY, TimeCourse
from .pending import Pending, both, ready

DEGREE = 12
# A smooth curve converges within this many splits into 4. Later splits, at a kink, are into 16.
SMOOTH_DEPTH = 2
MAX_SPLITS = 4000
# Values under this share of the largest are not resolved for their own sake.
SMALLEST_SCALE = 1e-4
# A difference of this many tolerances is a jump, and not the solver's error.
JUMP = 100
# The solver takes many steps to get going after an event, all within this many narrowest panels.
RESTART = 300

NODES = -np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, DEGREE))
# Clenshaw and Curtis's, for a panel of width 1.
WEIGHTS = chebyshev.chebval(1.0, chebyshev.chebint(TO_SERIES, lbnd=-1)) / 2
# With s = cos φ, T_k is cos kφ. Between two angles h apart, it leaves its chord by k²h²/8 at most.
ANGLES = np.linspace(0, np.pi, 129)
ON_GRID = np.cos(np.outer(np.arange(DEGREE + 1), ANGLES))
BETWEEN_GRID = (np.arange(DEGREE + 1) * ANGLES[1]) ** 2 / 8


class PanelLayout(NamedTuple):
    """Panels that are still to be sampled. The last three are as in `Panels`."""

    left: Vector
    right: Vector
    depth: Vector
    is_break: Mask
    is_fixed: Mask

    @property
    def times(self) -> Matrix:
        # The solver cannot stop a rounding error after an event, so a break has only its ends.
        shares = np.where(self.is_break[:, None], NODES > 0, (NODES + 1) / 2)
        left, right = self.left[:, None], self.right[:, None]
        return np.where(shares == 1, right, left + (right - left) * shares)

    def split(self, chosen: Mask, narrowest: float) -> "PanelLayout":
        """The parts of some panels."""
        counts = np.where(self.depth[chosen] < SMOOTH_DEPTH, 4, 16)
        left, right, depth, count = (
            np.repeat(each, counts) for each in (*(each[chosen] for each in self[:3]), counts)
        )
        part = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        low, high = (left + (right - left) * (each / count) for each in (part, part + 1))
        high = np.where(part + 1 == count, right, high)
        return PanelLayout(low, high, depth + 1, high - low <= narrowest, np.zeros(len(low), bool))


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

    def root(self, panel: int, level: float, low: float, high: float) -> float:
        """The place between two others at which a panel's series passes a level."""

        def gap(place: float) -> float:
            return float(chebyshev.chebval(place, self.series[panel]) - level)

        if self.is_break[panel]:
            return 0.0
        if gap(low) * gap(high) >= 0:
            return min(low, high, key=lambda place: abs(gap(place)))
        return optimize.brentq(gap, low, high, xtol=1e-14)

    def rate(self, panel: int, place: float) -> float:
        """The slope by time."""
        slope = chebyshev.chebval(place, chebyshev.chebder(self.series[panel]))
        return float(slope * 2 / self.widths[panel])

    def may_reach(self) -> tuple[Vector, Vector]:
        """Bounds on each panel's values."""
        values, slack = self.series @ ON_GRID, abs(self.series) @ BETWEEN_GRID
        return values.min(axis=1) - slack, values.max(axis=1) + slack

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

    @property
    def size(self) -> float:
        return float(_size(self.values).max())

    @property
    def floor(self) -> float:
        """The size under which values are known to an absolute error only."""
        return SMALLEST_SCALE * self.size


def tails(values: Matrix) -> Matrix:
    """The size of the last coefficients, for values whose second axis runs over the nodes."""
    return abs(np.tensordot(values, TO_SERIES[-3:], (1, 1))).max(axis=-1)


def refine(
    curve: TimeCourse,
    layout: PanelLayout,
    probes: Vector,
    narrowest: float,
    interest: Callable[[Panels], float],
) -> Pending[Panels]:
    """Sample and split the panels. `interest` gives the size of the values that must be exact.

    A panel is split until its series has converged, fits the curve at the `probes`, and has too
    few of the solver's steps between any two of its nodes for a pulse.
    """
    kept: list[tuple[Matrix, ...]] = []
    probed, splits = None, 0
    while True:
        times = layout.times
        asked = np.append(times, probes if probed is None else [])
        counts = curve.steps(asked) if curve.steps else ready(0 * asked)
        (values, _), steps = yield from both(curve.sample(asked, False), counts)
        values = np.where(np.isfinite(values), values, np.nan)
        probed = values[times.size :] if probed is None else probed
        values, steps = (each[: times.size].reshape(times.shape) for each in (values, steps))
        new: tuple[Any, ...] = (times, values, *layout[2:])
        parts = [np.concatenate(each) for each in zip(*kept, new, strict=True)]
        order = np.argsort(parts[0][:, 0])
        panels = Panels(*(part[order] for part in parts))
        allowed = curve.tolerance * np.maximum(_size(values), max(interest(panels), panels.floor))
        allowed += _rounding(times, values) + TINY
        is_busy = (np.diff(steps) >= 1) & (np.diff(times) > RESTART * narrowest)
        is_open = (tails(values) > allowed) | is_busy.any(axis=1)
        is_open |= _misses(layout, values, probes, probed) > JUMP * allowed
        is_open &= ~layout.is_break
        splits += int(is_open.sum())
        if not is_open.any() or (curve.is_partial and splits > MAX_SPLITS):
            return panels
        if splits > MAX_SPLITS:
            raise curve.too_fast(panels.times[0, 0], panels.times[-1, -1])
        kept.append(tuple(part[~is_open] for part in new))
        layout = layout.split(is_open, narrowest)


def _size(values: Matrix) -> Vector:
    return abs(values).max(axis=1, where=np.isfinite(values), initial=0.0)


def _rounding(times: Matrix, values: Matrix) -> Vector:
    """How far the rounding of the times can move each panel's series."""
    return (
        DEGREE**2 * np.spacing(abs(times[:, -1])) * np.ptp(values, axis=1) / np.ptp(times, axis=1)
    )


def _misses(layout: PanelLayout, values: Matrix, probes: Vector, probed: Vector) -> Vector:
    """How far each panel's series is from the curve at the probes within it."""
    misses = np.zeros(len(values))
    panel = layout.left.searchsorted(probes) - 1
    if (within := (panel >= 0) & (probes < layout.right[panel])).any():
        panel = panel[within]
        places = 2 * (probes[within] - layout.left[panel]) / (layout.right - layout.left)[panel] - 1
        fitted = chebyshev.chebval(places, TO_SERIES @ values[panel].T, tensor=False)
        np.maximum.at(misses, panel, abs(fitted - probed[within]))
    return misses
