"""A profile along an exact scaling, which is flat and so needs no refit.

Each point is still simulated, since it is a witness. The tracer takes over where a partner reaches
a bound, or where the objective changes after all: by the solver's error, or as a scaling is local.
"""

from dataclasses import replace
from math import ceil, log
from typing import NamedTuple

import numpy as np

from ..combinations.scalings import furthest, rescale
from ..vocabulary import Status
from ..workspace import Workspace
from .constants import RIDGES, TOLERANCE
from .intervals import END_TOLERANCE, Point, Quantity, Trace
from .side import Side


class Ridge(NamedTuple):
    """The points from a side's start outward, and what ends them, if bounds do."""

    points: tuple[Point, ...]
    is_at_bound: bool = False
    blockers: tuple[int, ...] = ()


def is_scaled(workspace: Workspace, quantity: Quantity) -> bool:
    """Whether a quantity is a member of a scaling that leaves the traced objective as it is."""
    powers = workspace.scalings
    if powers is None or quantity.is_prediction:
        return False
    return bool(powers[:, quantity.position].any())


def follow_ridge(workspace: Workspace, side: Side) -> Ridge:
    assert workspace.scalings is not None
    own, index, first = workspace.likelihood, side.quantity.position, side.first_point
    slide = furthest(workspace.scalings, own.box, first.x, index, side.direction)
    bound = (own.box.upper if side.direction > 0 else own.box.lower)[index]
    # No scaling gets through 0 to a bound on its other side.
    if slide.is_endless and np.isfinite(bound) and bound != 0:
        return Ridge((first,))
    points, decades = [first._replace(slope=0.0)], abs(slide.shifts[index]) / log(10)
    count = max(workspace.options.points, min(ceil(decades), RIDGES.most_points))
    ceiling = side.fit.objective + (1 + END_TOLERANCE / 2) * side.threshold
    for step in range(1, count + 1) if decades > RIDGES.least_decades else ():
        found = own.evaluate(rescale(own.box, first.x, slide.shifts * (step / count)))
        if not (_is_level(side, first, found.value) and found.value <= ceiling):
            return Ridge(tuple(points))
        points.append(Point(float(found.x[index]), found.value, found.x, 0.0))
    is_at_bound = len(points) > 1 and (slide.is_endless or points[-1].value == bound)
    return Ridge(tuple(points), is_at_bound, slide.blockers)


def _is_level(side: Side, start: Point, objective: float) -> bool:
    return abs(objective - start.objective) <= TOLERANCE.solver * side.threshold


def with_blockers(workspace: Workspace, side: Side, trace: Trace) -> Trace:
    """Where a scaling holds, only bounds make a member cross: `box`, unless they are known."""
    assert workspace.scalings is not None
    if not (trace.stop and trace.stop.status is Status.CROSSED):
        return trace
    own, last = workspace.likelihood, trace.points[-1]
    box, index = own.box, side.quantity.position
    slide, back = (
        furthest(workspace.scalings, box, last.x, index, d)
        for d in (side.direction, -side.direction)
    )
    end, behind = (rescale(box, last.x, shifts) for shifts in (slide.shifts, back.shifts / 10))
    if not all(_is_level(side, last, own.evaluate(x).value) for x in (end, behind)):
        return trace
    is_known = np.where(end - box.lower < box.upper - end, *box.is_known)
    if not (limited := tuple(other for other in slide.blockers if not is_known[other])):
        return trace
    confined = tuple(other for other in trace.stop.confined_by if other not in limited)
    stop = replace(trace.stop, status=Status.BOX, limited_by=limited, confined_by=confined)
    return replace(trace, stop=stop)
