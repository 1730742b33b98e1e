"""Challenging an end: does a refit from somewhere else get below the threshold there?"""

from dataclasses import replace
from typing import NamedTuple

from .evidence import Trace
from .holding import holder_of
from .optimum import unevaluated
from .tracer import Side, trace_side
from .workspace import Workspace


class Challenge(NamedTuple):
    # Its `start` is the end.
    side: Side
    number: int


def challenge_end(workspace: Workspace, challenge: Challenge) -> Trace | None:
    """The trace onward from a lower refit at the end's value, if a random start finds one."""
    side, number = challenge
    quantity, end = side.quantity, side.start
    assert end is not None
    holder = holder_of(workspace.likelihood, workspace.functions, quantity, side.fit.accuracy)
    at_end = holder.differentiated(holder.begin(unevaluated(end.x)))
    if at_end.failure:
        return None
    rng = workspace.rng(2, quantity.position, side.direction + 1, number)
    drawn = workspace.likelihood.box.finite(end.x).latin_hypercube(1, rng)[0]
    start = unevaluated(holder.placed(drawn, end.value))
    holds = at_end.holds._replace(slack=0.01 * holder.spread(at_end))
    found = holder.refit(start, holds, workspace.solver(200), 0.01 * side.threshold)
    if not found.objective < side.fit.objective + 0.99 * side.threshold:
        return None
    return trace_side(workspace, replace(side, start=found.point))
