"""Points around the confidence region, for the search of predictions.

A prediction need not be monotone, so its extremes may lie where its gradient does not lead.
"""

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..optimize.fit import Optimum
from ..profile.constants import TOLERANCE
from ..profile.intervals import Point, Quantity
from ..profile.predictions import probe_points, rim_points
from ..profile.side import Side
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


def points_around(workspace: Workspace, fit: Optimum, pool: Pool, rise: float) -> Matrix:
    """Points on all sides of the fit, for a prediction whose slope has led nowhere."""
    near, _ = probe_points(workspace, fit, rise)
    inside = pool.x[pool.below(fit.objective + rise)]
    rim = inside[np.union1d(inside.argmin(axis=0), inside.argmax(axis=0))]
    # Points twice as far out show where a prediction that moves in steps has its next one.
    return np.vstack([near, workspace.likelihood.box.clip(2 * rim - fit.x)])
