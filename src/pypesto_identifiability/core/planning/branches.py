"""The unbroken stretches of a target's profile. New data may favour any of them over the lowest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..profile.intervals import CURVE_TOLERANCE, Point, Stop, Trace, interpolate
from ..profile.side import Side
from ..profile.tracer import trace_side
from ..workspace import Workspace

# The share of the threshold to which the points of a forecast are refitted.
TOLERANCE = 0.005


class Run(NamedTuple):
    """Points by ascending value, and why they end below and above."""

    points: tuple[Point, ...]
    stops: tuple[Stop | None, Stop | None]
    # The values that stay when the points are thinned: the ends, today's ends and the bottom.
    marks: tuple[float, ...]

    @classmethod
    def of(cls, traces: Sequence[Trace]) -> "Run":
        points = sorted((p for trace in traces for p in trace.points), key=lambda p: p.value)
        stops = {trace.direction: trace.stop for trace in traces}
        marks = [points[0], points[-1], min(points, key=lambda point: point.objective)]
        marks += [trace.points[-1] for trace in traces]
        return cls(tuple(points), (stops.get(-1), stops.get(1)), tuple(p.value for p in marks))


def branches(
    workspace: Workspace,
    side: Side,
    traces: Sequence[Trace],
    optima: Sequence[Point],
    further: float,
) -> list[Run]:
    """The traced profile and one through each other optimum, all taken `further` up."""
    side = replace(side, threshold=side.threshold + further, precision=TOLERANCE)
    runs = list(_distinct(traces, side))
    for optimum in optima:
        # The search has often set out from this very point.
        if not any(np.array_equal(p.x, optimum.x) for run in runs[1:] for p in run.points):
            sides = (replace(side, direction=d, start=optimum) for d in (-1, 1))
            runs.append(Run.of([trace_side(workspace, each) for each in sides]))
    return [_continued(workspace, side, run) if further else run for run in runs]


def _distinct(traces: Sequence[Trace], side: Side) -> Iterator[Run]:
    """Traces with one start are one run: those from the fit, then any that add to them."""
    groups: dict[bytes, dict[int, Trace]] = {side.fit.x.tobytes(): {}}
    for trace in sorted(traces, key=lambda trace: len(trace.points)):
        groups.setdefault(trace.points[0].x.tobytes(), {})[trace.direction] = trace
    runs = [Run.of(list(group.values())) for group in groups.values() if group]
    kept = runs[:1]
    for run in sorted(runs[1:], key=lambda run: run.points[0].value - run.points[-1].value):
        values, objectives = np.array([point[:2] for point in run.points]).T
        known = np.fmin.reduce([interpolate(each.points, values) for each in kept])
        if not (objectives >= known - CURVE_TOLERANCE * side.threshold).all():
            kept.append(run)
    yield from kept


def main_branches(runs: Sequence[Run], count: int | None) -> list[Run]:
    """Those that hold the bottom and the two ends, and the first others up to `count` in all."""
    runs = [run for run in runs if len(run.points) > 1]
    if not runs:
        return runs
    needed = [
        np.argmin([min(point.objective for point in run.points) for run in runs]),
        np.argmin([run.points[0].value for run in runs]),
        np.argmax([run.points[-1].value for run in runs]),
    ]
    kept = list(dict.fromkeys([*needed, *range(len(runs))]))
    return [runs[index] for index in sorted(kept[: count and max(count, len({*needed}))])]


def _continued(workspace: Workspace, side: Side, run: Run) -> Run:
    points, stops, ceiling = run.points, list(run.stops), side.fit.objective + side.threshold
    for direction, end in ((-1, 0), (1, -1)):
        last = points[end]
        if goes_on(stops[end]) and last.objective < ceiling - 10 * TOLERANCE * side.threshold:
            trace = trace_side(workspace, replace(side, direction=direction, start=last))
            new = tuple(p for p in trace.points if direction * (p.value - last.value) > 0)
            points, stops[end] = (*points, *new) if end else (*new[::-1], *points), trace.stop
    return Run(points, (stops[0], stops[1]), (*run.marks, points[0].value, points[-1].value))


def goes_on(stop: Stop | None) -> bool:
    """Whether the profile runs on smoothly past a stop."""
    return stop is None or (stop.status.has_value and not stop.jumped)


def thinned(run: Run, side: Side, count: int, margin: float) -> list[Point]:
    """The marked points, and up to `count` in all, far apart in value and in height."""
    values, objectives = np.array([point[:2] for point in run.points]).T
    heights = np.sqrt((objectives - objectives.min()) / side.threshold)
    is_marked, gaps = np.isin(values, run.marks), np.full(len(values), 1e9)
    kept: list[int] = []
    while (wanted := gaps * (is_marked if gaps[is_marked].any() else len(kept) < count)).any():
        kept.append(place := int(wanted.argmax()))
        apart = abs(values - values[place])
        distances = apart / (np.ptp(values) or 1) + abs(heights - heights[place]) / 4
        gaps = np.minimum(gaps, distances * (apart > margin))
    return [run.points[place] for place in sorted(kept)]
