"""Cheap probes of how each parameter acts on a fitted model, which a comparison of models needs.

They find whether a parameter has any effect, whether the model is linear in it, and from how many
rows a σ is estimated. For rows with the weights w, that number is Kish's (Σ w)² / Σ w².
"""

from collections.abc import Callable, Iterable

import numpy as np

from .likelihood.box import Box, Mask, Matrix, Vector, linear_per_scaled, to_linear
from .likelihood.likelihood import Evaluation
from .likelihood.terms import TermLikelihood
from .model_choice import CLEAR_EFFECT, NoiseRows
from .optimize.fit import Optimum
from .thresholds.calibration import fitted_rows

# Where a parameter is tried, as fractions of its range. Round ones could hide an effect.
PROBED_FRACTIONS = np.array([0.61, 0.23, 0.93, 0.42, 0.06, 0.78])
# Derivatives that agree to this fraction are equal. Finite differences are no more exact.
AGREEMENT = 1e-5


def probed_values(box: Box, x: Vector) -> Matrix:
    """Values across each parameter's range, in a column for each."""
    centre = np.where(np.isfinite(x), x, box.lower)
    return box.finite(centre).at_fractions(PROBED_FRACTIONS[:, None])


def effect(rise: Callable[[Vector], float], box: Box, x: Vector, index: int) -> float:
    """The most that `rise` differs from 0 as one coordinate of x moves, up to `CLEAR_EFFECT`.

    Finite moves also show the time of a step, which has no derivative. A move that makes the
    simulation fail has an effect.
    """
    largest = 0.0
    for value in probed_values(box, x)[:, index]:
        moved = x.copy()
        moved[index] = value
        largest = max(largest, abs(rise(moved)))
        if largest >= CLEAR_EFFECT:
            return CLEAR_EFFECT
    return largest


def linear_parameters(terms: TermLikelihood, fit: Evaluation) -> Mask:
    """Which parameters have the same derivatives, in linear units, at the fit and far from it."""
    far = terms.evaluate(terms.box.towards_random(fit.x), derivatives=True)
    if far.failure:
        return np.zeros(len(fit.x), bool)
    here, there = (_linear_jacobian(terms, point) for point in (fit, far))
    return np.linalg.norm(here - there, axis=0) < AGREEMENT * np.linalg.norm(here, axis=0)


def _linear_jacobian(terms: TermLikelihood, point: Evaluation) -> Matrix:
    simulation, bases, box = point.source.simulation, terms.data.log_base, terms.box
    by_row = linear_per_scaled(to_linear(simulation.mean, bases), bases)
    return (
        simulation.d_mean * by_row[:, None] / linear_per_scaled(box.linear(point.x), box.log_base)
    )


def noise_rows(terms: TermLikelihood, fit: Optimum, indices: Iterable[int]) -> list[NoiseRows]:
    """For each noise parameter, its rows, weighted by how much of their σ it sets."""
    slopes, found = fit.local.point.source.simulation.d_log_sigma, []
    freedom = 1 - fitted_rows(terms, fit).leverage
    for index in indices:
        weights = abs(slopes[:, index]) / abs(slopes[:, index]).max()
        rows = weights.sum() ** 2 / (weights @ weights)
        found.append(NoiseRows(float(rows), float(rows * (weights @ freedom) / weights.sum())))
    return found
