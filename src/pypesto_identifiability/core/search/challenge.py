"""Challenging an end: does a refit from somewhere else get below the threshold there?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Vector
from ..optimize.fit import unevaluated
from ..optimize.quadratic_model import QuadraticModel
from ..profile.continuation import constraint_of
from ..profile.intervals import Trace
from ..profile.side import Side
from ..profile.tracer import trace_side
from ..vocabulary import Status
from ..workspace import Workspace

# The starts that the ends set by bounds share, and the most that one of them gets.
BOX_STARTS = 12
MOST_BOX_STARTS = 4


class Challenge(NamedTuple):
    # Its `start` is the end.
    side: Side
    x: Vector


def challenges(workspace: Workspace, ends: Sequence[tuple[Side, Status]]) -> Iterator[Challenge]:
    """Random starts as the options ask. Where bounds set an end, some more in any case.

    Bounds that press have bent the profile, and there may be another way round them. Those starts
    redraw only what the data leave loose, and so come down quickly.
    """
    box, boxed = workspace.likelihood.box, sum(status is Status.BOX for _, status in ends)
    for side, status in ends:
        assert side.start is not None
        end = side.start.x
        rng = workspace.rng(2, side.quantity.position, side.direction + 1)
        for x in box.finite(end).latin_hypercube(workspace.options.challenges, rng):
            yield Challenge(side, x)
        if status is not Status.BOX:
            continue
        model = QuadraticModel(side.fit.local, box, fisher_only=True)
        loose = model.covariance(1e-3).diagonal() > model.units**2
        count = min(ceil(BOX_STARTS / boxed), MOST_BOX_STARTS) if loose.sum() > 2 else 0
        for x in box.finite(end).latin_hypercube(count, rng):
            yield Challenge(side, np.where(loose, x, end))


def challenge_end(workspace: Workspace, challenge: Challenge) -> list[Trace]:
    """The traces, both ways, from a lower refit at the end's value, if the start leads to one."""
    side, end = challenge.side, challenge.side.start
    assert end is not None
    constraint = constraint_of(
        workspace.likelihood, workspace.functions, side.quantity, side.fit.accuracy
    )
    at_end = constraint.differentiated(constraint.begin(unevaluated(end.x)))
    if at_end.failure:
        return []
    start = unevaluated(constraint.placed(challenge.x, end.value))
    holds = at_end.holds._replace(slack=0.01 * constraint.spread(at_end))
    found = constraint.refit(start, holds, workspace.solver(40), 0.01 * side.threshold)
    if not found.objective < side.fit.objective + 0.99 * side.threshold:
        return []
    return [trace_side(workspace, replace(side, start=found.point, direction=d)) for d in (-1, 1)]
