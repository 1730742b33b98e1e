"""What the profile of a poorly determined parameter suggests: its companions, and what to measure.

A companion is a parameter that must move with it along its profile (Raue et al. 2009 read such
relations from the profiles too). The measurements come from the forecasts of `planning`, for a
shortlist of the rows whose simulations spread most along the profile.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .inference import Inference
from .likelihood.box import Vector
from .optimize.quadratic_model import Local, QuadraticModel
from .planning.forecast import Forecast, Forecaster
from .planning.grid import CellGrid
from .planning.paths import PathResolution, PathTask, follow
from .planning.planner import path_tasks, threshold_factor
from .profile.bounds import by_decades
from .profile.intervals import CURVE_TOLERANCE, Point, Quantity
from .search.confidence_set import ConfidenceSet
from .search.stopping import default_budget
from .workspace import Candidates, Workspace

# The most suggestions in all, and of one series, whose neighbouring times say the same.
SUGGESTIONS, PER_SERIES = 5, 2
# The number of rows that get a forecast.
SHORTLIST = 16
# A row gets none if its simulations move by less along the profile, in standard deviations.
MIN_CHANGE = 0.05
# Every analysis gives this advice, for each open parameter, so its paths are coarser than a plan's.
COARSE = PathResolution(kept=6, added=0, optima=1, extra_rise=0.0, branches=2)
# A coarse path takes about 8 gradients. If all would take over an eighth of the search's budget,
# they leave out the second branch.
COARSE_GRADIENTS, BUDGET_FRACTION = 8, 1 / 8
COARSEST = COARSE._replace(optima=0, branches=1)
MAX_COMPANIONS = 5
# A companion moves by this many of its standard errors, and has this correlation along the profile.
MIN_MOVE, MIN_CORRELATION = 3, 0.6
# A smaller partial correlation at the fit counts as none.
MIN_PARTIAL_CORRELATION = 1e-3
# The curvature that a flat direction is given, so that the Fisher matrix can be inverted.
FLAT_CURVATURE = 1e-6


class SuggestedRow(NamedTuple):
    """A row that is worth measuring, and how far its simulations spread along the profile, in σ."""

    row: int
    spread: float
    forecast: Forecast


def companions(
    fit: QuadraticModel, index: int, path: Sequence[Point]
) -> tuple[list[int], list[int]]:
    """The parameters that rise with one along its profile, and those that fall, most first.

    A parameter counts when it must move: it has gone further than the data allow it while this one
    stays and all others adapt, and the curvature at the fit ties the two in that direction. One
    that drifts along a ridge of its own fails both tests.
    """
    box, fit = fit.box, by_decades(fit)
    moves = np.array([box.natural(point.x) for point in path]) - fit.point.x
    covariance = QuadraticModel(Local(fit.point), fit.box, [index]).covariance(FLAT_CURVATURE)
    errors = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))
    weight, own = abs(moves).max(axis=0) / errors, fit.information[index]
    partial_correlation = -covariance @ own / errors / np.sqrt(abs(own[index]) or np.inf)
    centred = moves - moves.mean(axis=0)
    spread = np.linalg.norm(centred, axis=0)
    correlation = centred[:, index] @ centred / np.maximum(spread[index] * spread, 1e-300)
    follows = (abs(correlation) > MIN_CORRELATION) & (
        partial_correlation * np.sign(correlation) > MIN_PARTIAL_CORRELATION
    )
    ranked = [int(k) for k in np.argsort(-weight) if follows[k] and weight[k] > MIN_MOVE]
    named = ranked[:MAX_COMPANIONS]
    return [k for k in named if correlation[k] > 0], [k for k in named if correlation[k] < 0]


def disagreement(grid: CellGrid, rise: float) -> tuple[Vector, Vector]:
    """How far each candidate's simulations spread along a profile.

    First in σ, and then in standard deviations that include the other parameters' uncertainty.
    """
    inside, fit = grid.statistics <= (1 + CURVE_TOLERANCE) * rise, grid.statistics.argmin()
    spreads = np.hypot(grid.sigmas, np.linalg.norm(grid.covariance_factors.astype(float), axis=2))
    changes = abs(grid.means - grid.means[fit]) / spreads + abs(grid.log_scales)
    return np.ptp(grid.means[inside], axis=0) / grid.sigmas[fit], changes[inside].max(axis=0)


def measure_next(
    inference: Inference,
    sets: Sequence[ConfidenceSet],
    candidates: Candidates,
    series: Iterable[Sequence[int]],
) -> dict[Quantity, list[SuggestedRow]]:
    """The rows that help each target most, for those along which they could be simulated."""
    workspace = inference.runner.workspace
    allowed = BUDGET_FRACTION * max(workspace.options.budget, 1) * default_budget(workspace.work)
    resolution = COARSE if COARSE_GRADIENTS * len(sets) <= allowed else COARSEST
    shared = (tuple(series), threshold_factor(inference, 1))
    tasks = [
        (task, each.log_base, *shared)
        for task, each in zip(
            path_tasks(inference, sets, candidates, resolution), sets, strict=True
        )
    ]
    # Each task keeps its path to itself: those of all targets would fill the memory.
    found = inference.runner.renewed(candidates=candidates).run("Candidates", _suggestions, tasks)
    return {
        each.quantity: suggestions
        for each, suggestions in zip(sets, found, strict=True)
        if isinstance(suggestions, list)
    }


def _suggestions(
    workspace: Workspace, job: tuple[PathTask, float, Sequence[Sequence[int]], float]
) -> list[SuggestedRow] | None:
    task, log_base, series, factor = job
    if (path := follow(workspace, task)) is None:
        return None
    target = Forecaster(path, task.side.threshold, log_base)
    spreads, changes = disagreement(target.grid, target.rise)
    groups = [_best(rows, -changes, 2 * PER_SERIES) for rows in series]
    shortlist = _best([row for rows in groups for row in rows], -changes, SHORTLIST)
    if not (shortlist := [row for row in shortlist if changes[row] > MIN_CHANGE]):
        return []
    found = target.forecasts(np.array(shortlist)[:, None], factor)
    forecasts = dict(zip(shortlist, found, strict=True))
    ratios = {row: each.width_ratio for row, each in forecasts.items() if each.helps}
    kept = [row for rows in groups for row in _best(ratios.keys() & set(rows), ratios, PER_SERIES)]
    best = _best(kept, ratios, SUGGESTIONS)
    return [SuggestedRow(row, float(spreads[row]), forecasts[row]) for row in best]


def _best(rows: Iterable[int], costs: Vector | Mapping[int, float], count: int) -> list[int]:
    return sorted(rows, key=lambda row: (costs[row], row))[:count]
