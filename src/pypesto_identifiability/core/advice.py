"""What the points of a profile say about the way forward."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .likelihood.box import Vector
from .optimize.quadratic_model import QuadraticModel
from .planning.grid import Grid
from .planning.planner import Forecast, Planner
from .profile.intervals import CURVE_TOLERANCE, Point, Quantity

# Suggestions in all, and of one series, whose neighbouring times say the same.
SUGGESTIONS, PER_SERIES = 5, 2
# Only so many rows get a forecast, and none whose simulations move by less, in standard deviations.
SHORTLIST, IDLE = 16, 0.05
# At most so many companions are named. Each has moved by so many of its own standard errors, and
# with at least this correlation.
MOST_COMPANIONS, LEAST_MOVE, LEAST_CORRELATION = 5, 3, 0.6


def companions(
    fit: QuadraticModel, index: int, path: Sequence[Point]
) -> tuple[list[int], list[int]]:
    """The parameters that rise with one along its profile, and those that fall, most first.

    A parameter counts when it has moved further than the data would allow it to alone.
    """
    moves = np.array([point.x for point in path]) - fit.point.x
    weight = abs(moves).max(axis=0) * np.sqrt(abs(fit.information.diagonal()))
    centred = moves - moves.mean(axis=0)
    spread = np.linalg.norm(centred, axis=0)
    correlation = centred[:, index] @ centred / np.maximum(spread[index] * spread, 1e-300)
    ranked = [int(k) for k in np.argsort(-weight) if k != index and weight[k] > LEAST_MOVE][
        :MOST_COMPANIONS
    ]
    return [k for k in ranked if correlation[k] > LEAST_CORRELATION], [
        k for k in ranked if correlation[k] < -LEAST_CORRELATION
    ]


def disagreement(grid: Grid, rise: float) -> tuple[Vector, Vector]:
    """Per candidate, how far its simulations spread along a profile: in σ, and with the slack."""
    inside, fit = grid.statistics <= (1 + CURVE_TOLERANCE) * rise, grid.statistics.argmin()
    spreads = np.hypot(grid.sigmas, np.linalg.norm(grid.slacks.astype(float), axis=2))
    changes = abs(grid.means - grid.means[fit]) / spreads + abs(grid.log_scales)
    return np.ptp(grid.means[inside], axis=0) / grid.sigmas[fit], changes[inside].max(axis=0)


def measure_next(
    planner: Planner, target: Quantity, series: Iterable[Sequence[int]]
) -> list[tuple[int, float, Forecast]]:
    """The rows that help a target most, each with its spread in σ and its forecast."""
    spreads, promise = disagreement(planner.grids[target], planner.rises[target])
    groups = [_best(rows, -promise, 2 * PER_SERIES) for rows in series]
    shortlist = _best([row for rows in groups for row in rows], -promise, SHORTLIST)
    forecasts = {row: planner.forecast(target, [row]) for row in shortlist if promise[row] > IDLE}
    ratios = {row: each.width_ratio for row, each in forecasts.items() if each.helps}
    kept = [row for rows in groups for row in _best(ratios.keys() & set(rows), ratios, PER_SERIES)]
    return [(row, float(spreads[row]), forecasts[row]) for row in _best(kept, ratios, SUGGESTIONS)]


def _best(rows: Iterable[int], costs: Vector | Mapping[int, float], count: int) -> list[int]:
    return sorted(rows, key=lambda row: (costs[row], row))[:count]
