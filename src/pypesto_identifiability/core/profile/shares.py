"""Each data set's share of a profile: its part of the statistic at every point."""

import numpy as np
from numpy.typing import NDArray

from ..inference import Inference
from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import Accuracy
from ..likelihood.terms import TermLikelihood
from ..workspace import Workspace, in_batches

Indices = NDArray[np.int64]

# Shares keep the digits down to this part of the threshold. More would only fill the report.
RESOLUTION = 1e-6


def rises(inference: Inference, points: Matrix, data_sets: Indices) -> Matrix:
    """By point, how far each data set's terms lie above the fit's, and last the prior.

    A point costs one simulation without derivatives. One that fails has NaN.
    """
    distinct, places = np.unique(np.vstack([inference.fit.x, points]), axis=0, return_inverse=True)
    missing = np.full(data_sets.max() + 2, np.nan)
    task = (data_sets, inference.fit.accuracy)
    parts = in_batches(inference.runner, "Shares", _parts, distinct, task, missing)
    found = parts[places[1:]] - parts[places[0]]
    statistic = inference.statistic
    return found if statistic.squares is None else statistic.factor * found


def _parts(workspace: Workspace, task: tuple[Matrix, tuple[Indices, Accuracy]]) -> Matrix:
    points, (data_sets, accuracy) = task
    terms = workspace.likelihood.at(accuracy)
    assert isinstance(terms, TermLikelihood)
    parts = np.full((len(points), data_sets.max() + 2), np.nan)
    for row, x in enumerate(points):
        point = terms.evaluate(x)
        if not point.failure:
            parts[row, :-1] = np.bincount(data_sets, terms.row_values(point.source))
            parts[row, -1] = point.source.prior.value if point.source.prior else 0.0
    return parts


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
