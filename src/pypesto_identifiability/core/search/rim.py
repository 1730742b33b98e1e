"""Points around the confidence region, for the search of predictions.

A prediction need not be monotone, so its extremes may lie where its gradient does not lead.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import Purpose
from ..optimize.constants import TRUST
from ..optimize.fit import Optimum
from ..optimize.quadratic_model import QuadraticModel
from ..profile.constants import TOLERANCE
from ..profile.intervals import Point, Quantity
from ..profile.predictions import probe_points
from ..profile.side import Side
from ..profile.tracer import trace_from
from ..tasks import TaskFailure
from ..workspace import Runner, Workspace
from .constants import PROPOSING
from .pool import Pool


def trace_rim(runner: Runner, fit: Optimum, looseness: Vector, rise: float) -> list[Point]:
    """Points near both ends of every parameter. Only the loosest may take more than one step."""
    loosest = np.argsort(-looseness, kind="stable")
    movable, level = ~runner.workspace.likelihood.box.pinned, PROPOSING.rim_height * rise
    tasks = [
        (
            Side(Quantity(index), direction, fit, fit.x[index], level, TOLERANCE.way),
            rank < PROPOSING.rim_parameters,
        )
        for rank, index in enumerate(loosest[movable[loosest]].tolist())
        for direction in (-1, 1)
    ]
    found = runner.run("Rim", rim_points, tasks)
    return [point for points in found if not isinstance(points, TaskFailure) for point in points]


def rim_points(workspace: Workspace, task: tuple[Side, bool]) -> Sequence[Point]:
    """Points towards the end of a parameter's side, from the fit's model and with no gradient.

    If the flag is set, a side that proves to be no parabola is traced.
    """
    side, may_trace = task
    fit, index = side.fit, side.quantity.position
    likelihood = workspace.likelihood.at(Purpose.TRACE)
    model = QuadraticModel(fit.local, likelihood.box, fisher_only=True)
    shift = np.sqrt(2 * side.threshold * model.covariance(TRUST.initial_damping)[index, index])
    shift = np.clip(side.direction * shift, model.low[index], model.high[index])
    move = model.shifted({index: shift}, TRUST.initial_damping).move
    point = likelihood.evaluate(model.destination(move))
    height = np.sqrt(max(point.value - fit.objective, 0.0) / side.threshold)
    if may_trace and not abs(height - 1) < PROPOSING.near_rim:
        rough = replace(
            side, purpose=Purpose.EXPLORE, enough=(1 - PROPOSING.near_rim) ** 2 * side.threshold
        )
        return trace_from(workspace, rough, None, points=1).trace.points
    if 1 < height < np.inf:
        point = likelihood.evaluate(model.destination(move / height))
    return [] if point.failure else [Point(point.x[index], point.value, point.x)]


def points_around(workspace: Workspace, fit: Optimum, pool: Pool, rise: float) -> Matrix:
    """Points on all sides of the fit, for a prediction whose slope has led nowhere."""
    near, _ = probe_points(workspace, fit, rise)
    inside = pool.x[pool.below(fit.objective + rise)]
    rim = inside[np.union1d(inside.argmin(axis=0), inside.argmax(axis=0))]
    # Points twice as far out show where a prediction that moves in steps has its next one.
    return np.vstack([near, workspace.likelihood.box.clip(2 * rim - fit.x)])
