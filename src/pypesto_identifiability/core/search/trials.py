"""The search's tasks: trying a proposal, and evaluating points of the pool."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import Accuracy, Likelihood, SimulationError
from ..optimize.constrained import Corrector, Holds, Solver, refit
from ..optimize.fit import Optimum, Start, unevaluated
from ..optimize.quadratic_model import Local, with_derivatives
from ..profile.continuation import constraint_of
from ..profile.ends import NEAR
from ..profile.side import Side
from ..profile.tracer import trace_from
from ..workspace import Workspace
from .pool import Basin
from .proposals import Kind, Proposal

# The share of the threshold to which a proposal is refitted, and the steps that it may take.
TOLERANCE, ITERATIONS = 0.02, 100
# Halvings of the way to a prediction's step: to a thousandth of it.
BISECTIONS = 10


class Outcome(NamedTuple):
    """What a trial has found, and what it has cost, in gradients."""

    points: list[Start]
    basin: Basin | None
    effort: float


def try_proposal(workspace: Workspace, task: tuple[Proposal, Optimum, float]) -> Outcome:
    """Trace or refit, and give up on whatever will not get below `cutoff`."""
    (kind, x, side), fit, rise = task
    own, meter = workspace.likelihood, workspace.likelihood.meter
    before = (meter.gradient_calls, meter.objective_calls)
    points, basin, local = [], None, unevaluated(x)
    if side and kind in (Kind.APPROACH, Kind.PLATEAU):
        trace = trace_from(workspace, side, None, points=1).trace
        points = [Start(point.x, point.objective) for point in trace.points]
    elif side and kind is Kind.STEP:
        points = _across_step(workspace, side, x)
    elif side:
        local = _held(workspace, side, x)
        points = [] if local.point.failure else [Start(local.point.x, local.point.value)]
    if side is None or (kind is Kind.GAP and not side.quantity.is_prediction):
        basin = _descended(workspace, own.at(fit.accuracy), local, fit.objective + rise, rise)
    values = (meter.objective_calls - before[1]) / (len(own.box) + 1)
    return Outcome(points, basin, meter.gradient_calls - before[0] + values)


def describe(workspace: Workspace, task: tuple[Vector, Optimum, float]) -> Basin | None:
    """The basin in which a start has ended. Its optimizer may have stopped short of the bottom."""
    x, fit, rise = task
    likelihood = workspace.likelihood.at(fit.accuracy)
    local = with_derivatives(likelihood, unevaluated(x))
    if local.point.value < fit.objective + 5 * rise:
        return _descended(workspace, likelihood, local, fit.objective + rise, rise)
    return None if local.point.failure else Basin.around(local, likelihood.box, local.point.value)


def _descended(
    workspace: Workspace, likelihood: Likelihood, start: Local, cutoff: float, rise: float
) -> Basin | None:
    solver = workspace.explorer(ITERATIONS, cutoff)
    local = refit(likelihood, Holds(), start, solver, TOLERANCE * rise).local
    local = with_derivatives(likelihood, local)
    exact = (
        workspace.likelihood.evaluate(local.point.x) if likelihood.has_tolerances else local.point
    )
    if local.point.failure or exact.failure:
        return None
    return Basin.around(local, likelihood.box, exact.value)


def _held(workspace: Workspace, side: Side, x: Vector) -> Local:
    """A refit from x, with the side's quantity held at `until`."""
    assert side.start is not None
    assert side.until is not None
    accuracy, cutoff = side.fit.accuracy, side.fit.objective + side.threshold
    constraint = constraint_of(workspace.likelihood, workspace.functions, side.quantity, accuracy)
    holds = constraint.holds_beside(side.start, side.until, abs(side.start.value - side.origin))
    start, tolerance = unevaluated(constraint.placed(x, side.until)), TOLERANCE * side.threshold
    solver: Solver = Corrector(ITERATIONS, cutoff=cutoff)
    local = refit(constraint.likelihood, holds, start, solver, tolerance).local
    # Back on the threshold it has found the known end, whose weak directions are searched.
    if local.point.value < cutoff + NEAR * side.threshold or local.point.failure:
        return local
    solver = workspace.explorer(ITERATIONS, cutoff)
    return refit(constraint.likelihood, holds, local, solver, tolerance).local


def _across_step(workspace: Workspace, side: Side, x: Vector) -> list[Start]:
    """For a prediction with no slope to follow: its first step past the end, on the way to x."""
    assert side.until is not None
    which, end = [side.quantity.position], side.until

    def is_past(x: Vector) -> bool:
        return side.direction * (predictions(workspace, (x[None], which)).item() - end) > 0

    near, far = side.fit.x, x
    if not is_past(far):
        return []
    for _ in range(BISECTIONS):
        middle = (near + far) / 2
        near, far = (near, middle) if is_past(middle) else (middle, far)
    return [Start(far, workspace.likelihood.evaluate(far).value)]


def objectives(workspace: Workspace, task: tuple[Matrix, Accuracy]) -> Vector:
    points, accuracy = task
    return np.array([workspace.likelihood.at(accuracy).evaluate(x).value for x in points])


def predictions(workspace: Workspace, task: tuple[Matrix, Sequence[int]]) -> Matrix:
    """Some predictions at some points; NaN for those that cannot be computed."""
    points, which = task
    functions = workspace.functions
    assert functions is not None

    def read(x: Vector, which: Sequence[int]) -> Vector:
        try:
            return functions.evaluate(x, which, False, Accuracy.OWN)[0]
        except SimulationError:
            if len(which) == 1:
                return np.array([np.nan])
            half = len(which) // 2
            return np.concatenate([read(x, which[:half]), read(x, which[half:])])

    return np.array([read(x, which) for x in points])
