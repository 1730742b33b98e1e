"""What the points of a profile say about the way forward."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .inference import Inference
from .likelihood.box import Matrix, Vector
from .likelihood.terms import Simulator
from .optimize.quadratic_model import Local, QuadraticModel
from .planning.forecast import Forecast, Forecaster
from .planning.grid import Grid
from .planning.paths import LEAN, QUICK, Route, follow
from .planning.planner import routes, threshold_factor
from .profile.bounds import by_decades
from .profile.intervals import CURVE_TOLERANCE, Point, Quantity
from .search.confidence_set import ConfidenceSet
from .search.stopping import default_budget
from .workspace import Workspace

# Suggestions in all, and of one series, whose neighbouring times say the same.
SUGGESTIONS, PER_SERIES = 5, 2
# Only so many rows get a forecast, and none whose simulations move by less, in standard deviations.
SHORTLIST, IDLE = 16, 0.05
# A quick path takes about so many gradients, and a lean one a third of that. The paths are lean
# where quick ones would take over this share of the search's budget.
QUICK_GRADIENTS, BUDGET_SHARE = 30, 0.5
# At most so many companions are named. Each has moved by so many of its own standard errors, and
# with at least this correlation.
MOST_COMPANIONS, LEAST_MOVE, LEAST_CORRELATION = 5, 3, 0.6
# A partial correlation at the fit below the first is none. The second stands in on a ridge.
LEAST_TIE, FLAT_CURVATURE = 1e-3, 1e-6


class Pick(NamedTuple):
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
    ties = -covariance @ own / errors / np.sqrt(abs(own[index]) or np.inf)
    centred = moves - moves.mean(axis=0)
    spread = np.linalg.norm(centred, axis=0)
    correlation = centred[:, index] @ centred / np.maximum(spread[index] * spread, 1e-300)
    follows = (abs(correlation) > LEAST_CORRELATION) & (ties * np.sign(correlation) > LEAST_TIE)
    ranked = [int(k) for k in np.argsort(-weight) if follows[k] and weight[k] > LEAST_MOVE]
    named = ranked[:MOST_COMPANIONS]
    return [k for k in named if correlation[k] > 0], [k for k in named if correlation[k] < 0]


def disagreement(grid: Grid, rise: float) -> tuple[Vector, Vector]:
    """Per candidate, how far its simulations spread along a profile: in σ, and with the slack."""
    inside, fit = grid.statistics <= (1 + CURVE_TOLERANCE) * rise, grid.statistics.argmin()
    spreads = np.hypot(grid.sigmas, np.linalg.norm(grid.slacks.astype(float), axis=2))
    changes = abs(grid.means - grid.means[fit]) / spreads + abs(grid.log_scales)
    return np.ptp(grid.means[inside], axis=0) / grid.sigmas[fit], changes[inside].max(axis=0)


def measure_next(
    inference: Inference,
    sets: Sequence[ConfidenceSet],
    candidates: Simulator,
    noise_slopes: Matrix,
    series: Iterable[Sequence[int]],
) -> dict[Quantity, list[Pick]]:
    """The rows that help each target most, for those along which they could be simulated."""
    workspace = inference.runner.workspace
    allowed = BUDGET_SHARE * max(workspace.options.budget, 1) * default_budget(workspace.work)
    effort = QUICK if QUICK_GRADIENTS * len(sets) <= allowed else LEAN
    shared = (tuple(series), threshold_factor(inference, 1))
    tasks = [
        (route, each.log_base, *shared)
        for route, each in zip(routes(inference, sets, noise_slopes, effort), sets, strict=True)
    ]
    # Each task keeps its path to itself: those of all targets would fill the memory.
    found = inference.runner.renewed(candidates=candidates).run("Candidates", _picks, tasks)
    return {
        each.quantity: picks
        for each, picks in zip(sets, found, strict=True)
        if isinstance(picks, list)
    }


def _picks(
    workspace: Workspace, task: tuple[Route, float, Sequence[Sequence[int]], float]
) -> list[Pick] | None:
    route, log_base, series, factor = task
    if (path := follow(workspace, route)) is None:
        return None
    target = Forecaster(path, route.side.threshold, log_base)
    spreads, promise = disagreement(target.grid, target.rise)
    groups = [_best(rows, -promise, 2 * PER_SERIES) for rows in series]
    shortlist = _best([row for rows in groups for row in rows], -promise, SHORTLIST)
    forecasts = {row: target.forecast([row], factor) for row in shortlist if promise[row] > IDLE}
    ratios = {row: each.width_ratio for row, each in forecasts.items() if each.helps}
    kept = [row for rows in groups for row in _best(ratios.keys() & set(rows), ratios, PER_SERIES)]
    best = _best(kept, ratios, SUGGESTIONS)
    return [Pick(row, float(spreads[row]), forecasts[row]) for row in best]


def _best(rows: Iterable[int], costs: Vector | Mapping[int, float], count: int) -> list[int]:
    return sorted(rows, key=lambda row: (costs[row], row))[:count]
