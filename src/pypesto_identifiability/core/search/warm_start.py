"""A fit from the points of a related problem."""

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import Purpose
from ..optimize.fit import Start, multistart
from ..workspace import Runner, in_batches
from .trials import objectives

# The points that fit best as they are, and are refitted beside the relative's own fit. With a
# parameter fixed far from that fit, the end of its profile is often much the better start.
BEST_POINTS = 2


def refit_from(runner: Runner, fit: Vector, points: Matrix) -> list[Start]:
    """Where a relative's fit and the best of its other points lead, best first."""
    points = np.vstack([fit, points[(points != fit).any(axis=1)]])
    values = in_batches(runner, "Pool", objectives, points, Purpose.REPORT, np.inf)
    rows = dict.fromkeys([*np.argsort(values, kind="stable")[:BEST_POINTS], 0])
    return sorted(multistart(runner, list(points[list(rows)])), key=lambda start: start.objective)
