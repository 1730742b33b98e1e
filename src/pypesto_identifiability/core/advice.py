"""What the points of a profile say about the way forward."""

from collections.abc import Sequence

import numpy as np

from .likelihood.box import Matrix, Vector
from .likelihood.likelihood import Accuracy, SimulationError
from .likelihood.terms import Simulator
from .optimize.quadratic_model import QuadraticModel
from .profile.intervals import Point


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
    ranked = [int(k) for k in np.argsort(-weight) if k != index and weight[k] > 3][:5]
    return [k for k in ranked if correlation[k] > 0.6], [k for k in ranked if correlation[k] < -0.6]


def representatives(path: Sequence[Point], count: int = 5) -> Matrix:
    """A few parameter sets spread along a profile, with both its ends."""
    positions = np.unique(np.linspace(0, len(path) - 1, count).round().astype(int))
    return np.array([path[position].x for position in positions])


def disagreement(candidates: Simulator, points: Matrix, fit: Vector) -> Vector | None:
    """Per candidate measurement, how far the points' simulations spread, in σ at the fit."""
    simulations = []
    for x in (fit, *points):
        try:
            simulations.append(candidates.simulate(x, False, Accuracy.OWN))
        except SimulationError:
            if not simulations:
                return None
    means = np.array([simulation.mean for simulation in simulations])
    with np.errstate(all="ignore"):
        scores = np.ptp(means, axis=0) / simulations[0].sigma
    return np.where(np.isfinite(scores), scores, 0.0)
