"""Challenging an end: does a refit from somewhere else get below the threshold there?"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .evidence import Trace
from .holding import holder_of
from .local import LocalModel
from .optimum import unevaluated
from .tracer import Side, trace_side
from .workspace import Workspace


class Challenge(NamedTuple):
    # Its `start` is the end.
    side: Side
    number: int
    count: int


def challenge_end(workspace: Workspace, challenge: Challenge) -> list[Trace]:
    """The traces, both ways, from a lower refit at the end's value, if a random start finds one."""
    side, number, count = challenge
    quantity, end = side.quantity, side.start
    assert end is not None
    holder = holder_of(workspace.likelihood, workspace.functions, quantity, side.fit.accuracy)
    at_end = holder.differentiated(holder.begin(unevaluated(end.x)))
    if at_end.failure:
        return []
    rng = workspace.rng(2, quantity.position, side.direction + 1)
    drawn = workspace.likelihood.box.finite(end.x).latin_hypercube(count, rng)[number]
    # The first starts keep what the data determine, and so come down quickly.
    model = LocalModel(side.fit.local, workspace.likelihood.box, fisher_only=True)
    loose = model.covariance(1e-3).diagonal() > model.units**2
    if number < 2 and loose.any():
        drawn = np.where(loose, drawn, end.x)
    start = unevaluated(holder.placed(drawn, end.value))
    holds = at_end.holds._replace(slack=0.01 * holder.spread(at_end))
    found = holder.refit(start, holds, workspace.solver(60), 0.01 * side.threshold)
    if not found.objective < side.fit.objective + 0.99 * side.threshold:
        return []
    return [trace_side(workspace, replace(side, start=found.point, direction=d)) for d in (-1, 1)]
