"""Each data set's share of a profile: its part of the statistic at every point.

The objective is a sum over data sets, so P(c) = Σₖ (Jₖ(θ(c)) − Jₖ(θ̂)). The prior is one more term.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..inference import Inference
from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import Purpose
from ..workspace import Workspace, in_batches
from .intervals import Point

Indices = NDArray[np.int64]

# Shares keep the digits down to this part of the threshold. More would only fill the report.
RESOLUTION = 1e-6


def rises(inference: Inference, points: Sequence[Point], data_sets: Indices) -> Matrix:
    """By point, how far each data set's terms lie above the fit's, and last the prior.

    A point that has not kept its parts costs a simulation without derivatives. NaN if that fails.
    """
    fit, sets = inference.fit, np.append(data_sets, data_sets.max() + 1)
    points = [Point(np.nan, fit.objective, fit.x), *points]
    lacking = [point.x for point in points if point.parts is None]
    distinct, places = np.unique(lacking, axis=0, return_inverse=True)
    missing = np.full(sets[-1] + 1, np.nan)
    simulated = iter(in_batches(inference.runner, "Shares", _sums, distinct, sets, missing)[places])
    sums = np.array(
        [next(simulated) if p.parts is None else np.bincount(sets, p.parts) for p in points]
    )
    statistic = inference.statistic
    return (sums[1:] - sums[0]) * (1.0 if statistic.squares is None else statistic.factor)


def _sums(workspace: Workspace, task: tuple[Matrix, Indices]) -> Matrix:
    points, sets = task
    likelihood, sums = (
        workspace.likelihood.at(Purpose.TRACE),
        np.full((len(points), sets[-1] + 1), np.nan),
    )
    for row, x in enumerate(points):
        if (parts := likelihood.parts(likelihood.evaluate(x))) is not None:
            sums[row] = np.bincount(sets, parts)
    return sums


def adding_up(shares: Matrix, statistics: Vector, threshold: float) -> Matrix:
    """The shares, rounded, with the statistic as their sum at each point.

    The tracer's simulations differ from these by the solver's error, which each share takes in
    proportion to its size.
    """
    sizes = abs(shares) + np.finfo(float).tiny
    gaps = statistics - shares.sum(axis=1)
    shares = shares + gaps[:, None] * (sizes / sizes.sum(axis=1, keepdims=True))
    if threshold > 0:
        shares = shares.round(int(np.ceil(-np.log10(RESOLUTION * threshold))))
    largest = np.nan_to_num(sizes).sum(axis=0).argmax()
    shares[:, largest] += statistics - shares.sum(axis=1)
    return shares
