"""The branches of a target's profile: the curves of local optima, of which it is the lowest.

New data may favour a branch that today lies above another, so a forecast needs each of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..profile.intervals import CURVE_TOLERANCE, Margin, Point, Stop, Trace, interpolate
from ..profile.side import Side
from ..profile.tracer import trace_side
from ..workspace import Workspace

# The fraction of the threshold to which the points of a forecast are refitted.
TOLERANCE = 0.005


class TracedBranch(NamedTuple):
    """Points by ascending value, and why they end below and above."""

    points: tuple[Point, ...]
    stops: tuple[Stop | None, Stop | None]
    # The values that stay when the points are thinned: the ends, today's ends and the minimum.
    landmarks: tuple[float, ...]

    @classmethod
    def of(cls, traces: Sequence[Trace]) -> "TracedBranch":
        points = sorted((p for trace in traces for p in trace.points), key=lambda p: p.value)
        stops = {trace.direction: trace.stop for trace in traces}
        landmarks = [points[0], points[-1], min(points, key=lambda point: point.objective)]
        landmarks += [trace.points[-1] for trace in traces]
        return cls(tuple(points), (stops.get(-1), stops.get(1)), tuple(p.value for p in landmarks))


def branches(
    workspace: Workspace,
    side: Side,
    traces: Sequence[Trace],
    optima: Sequence[Point],
    extra_rise: float,
    count: int | None,
) -> list[TracedBranch]:
    """The traced profile and one through each other optimum, each traced to T + `extra_rise`.

    Of more than `count`, the main ones.
    """
    side = replace(side, threshold=side.threshold + extra_rise, precision=TOLERANCE)
    all_traced = list(_distinct(traces, side))
    for optimum in optima:
        if count and sum(len(traced.points) > 1 for traced in all_traced) >= count:
            break
        # The search has often set out from this very point.
        if not any(
            np.array_equal(p.x, optimum.x) for traced in all_traced[1:] for p in traced.points
        ):
            sides = (replace(side, direction=d, start=optimum) for d in (-1, 1))
            all_traced.append(TracedBranch.of([trace_side(workspace, each) for each in sides]))
    if extra_rise:
        all_traced = [_continued(workspace, side, traced) for traced in all_traced]
    return main_branches(all_traced, count)


def _distinct(traces: Sequence[Trace], side: Side) -> Iterator[TracedBranch]:
    """A branch for each start of the traces: the fit's, then those that lie lower somewhere."""
    groups: dict[bytes, dict[int, Trace]] = {side.fit.x.tobytes(): {}}
    for trace in sorted(traces, key=lambda trace: len(trace.points)):
        groups.setdefault(trace.points[0].x.tobytes(), {})[trace.direction] = trace
    all_traced = [TracedBranch.of(list(group.values())) for group in groups.values() if group]
    kept = all_traced[:1]
    for traced in sorted(
        all_traced[1:], key=lambda traced: traced.points[0].value - traced.points[-1].value
    ):
        values, objectives = np.array([point[:2] for point in traced.points]).T
        known = np.fmin.reduce([interpolate(each.points, values) for each in kept])
        if not (objectives >= known - CURVE_TOLERANCE * side.threshold).all():
            kept.append(traced)
    yield from kept


def main_branches(all_traced: Sequence[TracedBranch], count: int | None) -> list[TracedBranch]:
    """The branches with the minimum and the two ends, and the first others up to `count` in all."""
    all_traced = [traced for traced in all_traced if len(traced.points) > 1]
    if not all_traced:
        return all_traced
    needed = [
        np.argmin([min(point.objective for point in traced.points) for traced in all_traced]),
        np.argmin([traced.points[0].value for traced in all_traced]),
        np.argmax([traced.points[-1].value for traced in all_traced]),
    ]
    kept = list(dict.fromkeys([*needed, *range(len(all_traced))]))
    return [all_traced[index] for index in sorted(kept[: count and max(count, len({*needed}))])]


def _continued(workspace: Workspace, side: Side, traced: TracedBranch) -> TracedBranch:
    points, stops, ceiling = traced.points, list(traced.stops), side.fit.objective + side.threshold
    for direction, end in ((-1, 0), (1, -1)):
        last = points[end]
        if (
            continues_past(stops[end])
            and last.objective < ceiling - 10 * TOLERANCE * side.threshold
        ):
            trace = trace_side(workspace, replace(side, direction=direction, start=last))
            new = tuple(p for p in trace.points if direction * (p.value - last.value) > 0)
            points, stops[end] = (*points, *new) if end else (*new[::-1], *points), trace.stop
    return TracedBranch(
        points, (stops[0], stops[1]), (*traced.landmarks, points[0].value, points[-1].value)
    )


def continues_past(stop: Stop | None) -> bool:
    """Whether the profile runs on smoothly past a stop."""
    return stop is None or (stop.status.has_value and not stop.jumped)


def thinned(traced: TracedBranch, side: Side, count: int, margin: Margin) -> list[Point]:
    """The landmarks, and up to `count` in all, far apart in value and in height."""
    values, objectives = np.array([point[:2] for point in traced.points]).T
    heights = np.sqrt((objectives - objectives.min()) / side.threshold)
    is_marked, gaps = np.isin(values, traced.landmarks), np.full(len(values), 1e9)
    kept: list[int] = []
    while (wanted := gaps * (is_marked if gaps[is_marked].any() else len(kept) < count)).any():
        kept.append(place := int(wanted.argmax()))
        apart = abs(values - values[place])
        distances = apart / (np.ptp(values) or 1) + abs(heights - heights[place]) / 4
        gaps = np.minimum(gaps, distances * (apart > margin.at(values)))
    return [traced.points[place] for place in sorted(kept)]
