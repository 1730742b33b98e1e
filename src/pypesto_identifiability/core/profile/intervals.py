"""What tracing finds, and the confidence set C = { c : P(c) ≤ T } that follows from it.

The profile P is the lower envelope of all traces, and C is the union of what they cover.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Vector
from ..vocabulary import BLIND, BLURRED, Status

# An end's statistic is the threshold to within this share of it.
END_TOLERANCE = 1e-3
# The share by which a point of the curve may lie above another branch: too little to see.
CURVE_TOLERANCE = 0.015


class Quantity(NamedTuple):
    """A parameter or a prediction, by its position among its kind."""

    position: int
    is_prediction: bool = False
    # Whether a prediction's function gives its natural logarithm.
    is_log: bool = False


class Point(NamedTuple):
    """A parameter set, with the quantity's value there (on its scale) and the profile's slope."""

    value: float
    objective: float
    x: Vector
    slope: float = np.nan
    # Each row's part of the objective and last the prior's, where the tracer has kept them.
    parts: Vector | None = None


@dataclass(frozen=True)
class Stop:
    """Why a trace ends where it does."""

    status: Status
    # The parameters whose bounds cost something here: newly, or all the way from the fit.
    limited_by: tuple[int, ...] = ()
    confined_by: tuple[int, ...] = ()
    jumped: bool = False
    reason: str = ""
    # Whether a prediction grows without limit here. Its status is `bound`, as at an infinite one.
    unbounded: bool = False

    @property
    def is_stalled(self) -> bool:
        """Whether refits were lost in the solver's error, on this side or on others."""
        return self.reason in (BLURRED, BLIND)


@dataclass(frozen=True)
class Trace:
    """An unbroken run of points that are not rejected, in the order they were found."""

    direction: int
    points: tuple[Point, ...]
    # None where nothing is known about the values beyond the last point.
    stop: Stop | None = None
    failed: tuple[float, ...] = ()
    # A point that is not rejected, on the far side of the pole at which the trace ends.
    past_pole: Point | None = None

    def under(self, ceiling: float, tolerance: float) -> "Trace | None":
        """What still stands when the objective may rise only to `ceiling`."""
        inside = [point.objective <= ceiling + tolerance for point in self.points]
        if not all(inside):
            kept = self.points[: inside.index(False)]
            return replace(self, points=kept, stop=None) if kept else None
        crossed = self.stop and self.stop.status.has_value and not self.stop.jumped
        if crossed and self.points[-1].objective < ceiling - tolerance:
            return replace(self, stop=None)
        return self


class Edge(NamedTuple):
    point: Point
    stop: Stop | None

    @property
    def is_unbounded(self) -> bool:
        return bool(self.stop and self.stop.unbounded)


class Piece(NamedTuple):
    lower: Edge
    upper: Edge

    def edge(self, direction: int) -> Edge:
        return self.upper if direction > 0 else self.lower


class Margin(NamedTuple):
    """The distance within which two values are the same end, which depends on where they are.

    It is a share of the value's size, but of no less than `finest` and no more than `coarsest`.
    """

    finest: float
    coarsest: float

    def at(self, values: Vector | float) -> Vector:
        return END_TOLERANCE * np.minimum(np.hypot(values, self.finest), self.coarsest)


def pieces(traces: Sequence[Trace], margin: Margin) -> list[Piece]:
    """The connected parts of what the traces cover. Values within `margin` count as one."""
    groups: list[list[Trace]] = []
    top = -np.inf
    for trace in sorted(traces, key=lambda trace: _span(trace)[0]):
        low, high = _span(trace)
        if not groups or low > top + margin.at(low):
            groups.append([])
        groups[-1].append(trace)
        top = max(top, high)
    return [Piece(_edge(group, -1, margin), _edge(group, 1, margin)) for group in groups]


def proven_apart(found: Sequence[Piece]) -> list[Piece]:
    """Join neighbours unless the threshold is crossed on both sides of the gap between them."""
    joined = [found[0]]
    for piece in found[1:]:
        stops = (joined[-1].upper.stop, piece.lower.stop)
        if all(stop and stop.status.has_value for stop in stops):
            joined.append(piece)
        else:
            joined[-1] = Piece(joined[-1].lower, piece.upper)
    return joined


def envelope(traces: Sequence[Trace], noise: float) -> list[Point]:
    """The points by value, less those that lie above another trace: the profile is the lowest."""
    points = [point for trace in traces for point in trace.points]
    points.sort(key=lambda point: (point.value, point.objective, np.isnan(point.slope)))
    values = np.array([point.value for point in points])
    objectives = np.array([point.objective for point in points])
    keep = np.concatenate([[True], np.diff(values) > 0])
    for trace in traces:
        keep &= ~(objectives > interpolate(sorted(trace.points, key=_value), values) + noise)
    return [point for point, kept in zip(points, keep, strict=True) if kept]


def interpolate(curve: Sequence[Point], values: Vector) -> Vector:
    """The objective on the cubics through ascending points and their slopes; NaN outside them."""
    known, objectives, slopes = np.array([(p.value, p.objective, p.slope) for p in curve]).T
    left = np.clip(np.searchsorted(known, values) - 1, 0, max(len(known) - 2, 0))
    right = np.minimum(left + 1, len(known) - 1)
    gap, rise = known[right] - known[left], objectives[right] - objectives[left]
    t = (values - known[left]) / np.where(gap > 0, gap, np.inf)
    first, second = (np.nan_to_num(slopes[side] * gap - rise) for side in (left, right))
    # The limit of Fritsch and Carlson (1980), within which a cubic invents no deep dip.
    first, second = (np.clip(each, -2 * abs(rise), 2 * abs(rise)) for each in (first, second))
    cubic = objectives[left] + t * rise + t * (1 - t) * (first * (1 - t) - second * t)
    return np.where((values >= known[0]) & (values <= known[-1]), cubic, np.nan)


def unexplained_rise(first: Point, second: Point) -> float:
    """How far the rise between two points lies outside what their slopes allow; 0 without slopes.

    On one convex or concave stretch it is 0. Otherwise there is a jump, a bump or another branch.
    """
    rise, gap = second.objective - first.objective, second.value - first.value
    low, high = sorted((first.slope * gap, second.slope * gap))
    return rise - min(max(rise, low), high) if np.isfinite(low + high) else 0.0


def _value(point: Point) -> float:
    return point.value


def _span(trace: Trace) -> tuple[float, float]:
    values = [point.value for point in trace.points]
    return min(values), max(values)


def _edge(group: Sequence[Trace], direction: int, margin: Margin) -> Edge:
    outermost = max(
        (point for trace in group for point in trace.points),
        key=lambda point: (direction * point.value, -point.objective),
    )
    near = margin.at(outermost.value)
    stops = [
        Edge(trace.points[-1], trace.stop)
        for trace in group
        if trace.stop
        and trace.direction == direction
        and direction * (outermost.value - trace.points[-1].value) <= near
    ]
    return max(
        stops,
        key=lambda edge: (
            bool(edge.stop and not edge.stop.status.gave_up),
            direction * edge.point.value,
            # Several branches may end on one bound.
            -edge.point.objective,
        ),
        default=Edge(outermost, None),
    )
