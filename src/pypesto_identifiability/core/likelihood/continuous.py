"""Normal and Laplace noise. With the residual r = (mean − datum) / σ, a row's term is

    normal:   ½ r² + log σ + ½ log 2π
    Laplace:  |r| + log 2σ

on the scale of the row's transformation. The mask `laplace` says which rows have the second.
"""

import numpy as np
from numba import njit
from scipy import special

from .box import Mask, Matrix, Vector

HALF_LOG_TWO_PI = 0.5 * np.log(2 * np.pi)


@njit(cache=True, nogil=True, error_model="numpy")
def row_terms(
    mean: Vector, sigma: Vector, data: Vector, laplace: Mask
) -> tuple[Vector, Vector, Vector, Vector]:
    """The rows' −log densities, their residuals, and their slopes by the mean and by log σ."""
    values = np.empty(len(data))
    residuals = np.empty(len(data))
    by_mean = np.empty(len(data))
    by_log_sigma = np.empty(len(data))
    for i in range(len(data)):
        residual = (mean[i] - data[i]) / sigma[i]
        if laplace[i]:
            values[i] = abs(residual) + np.log(2 * sigma[i])
            by_mean[i] = np.sign(residual) / sigma[i]
            by_log_sigma[i] = 1 - abs(residual)
        else:
            values[i] = 0.5 * residual**2 + np.log(sigma[i]) + HALF_LOG_TWO_PI
            by_mean[i] = residual / sigma[i]
            by_log_sigma[i] = 1 - residual**2
        residuals[i] = residual
    return values, residuals, by_mean, by_log_sigma


@njit(cache=True, nogil=True)
def noise_curvature(
    scaled_jacobian: Matrix, d_log_sigma: Matrix, residuals: Vector, laplace: Mask
) -> tuple[Matrix, Matrix]:
    """What a σ that varies adds to the curvature: a positive part, and the indefinite rest.

    The positive part has the right expectation, and keeps steps short while σ is far too small.
    """
    size = d_log_sigma.shape[1]
    positive = np.zeros((size, size))
    half = np.zeros((size, size))
    for row in range(len(residuals)):
        residual = residuals[row]
        if laplace[row]:
            weight, exact, mixed = 0.5 + 0.5 * abs(residual), abs(residual), -np.sign(residual)
        else:
            weight, exact, mixed = 1 + residual**2, 2 * residual**2, -2 * residual
        for i in range(size):
            slope = d_log_sigma[row, i]
            if slope == 0:
                continue
            cross = mixed * slope
            for j in range(size):
                square = slope * d_log_sigma[row, j]
                positive[i, j] += weight * square
                half[i, j] += 0.5 * (exact - weight) * square + cross * scaled_jacobian[row, j]
    # The rest is this half plus its transpose.
    for i in range(size):
        for j in range(i + 1):
            half[i, j] = half[j, i] = half[i, j] + half[j, i]
    return positive, half


def draw(laplace: Mask, rng: np.random.Generator) -> Vector:
    """Each row's noise for a σ of 1."""
    return np.where(laplace, rng.laplace(size=len(laplace)), rng.normal(size=len(laplace)))


def normal_scores(z: Vector, laplace: Mask) -> Vector:
    """The standard normal values that lie at the same quantiles as z."""
    scores, own = z.copy(), z[laplace]
    scores[laplace] = -np.sign(own) * special.ndtri_exp(np.log(0.5) - abs(own))
    return scores


def term_slope(z: Vector, laplace: Mask) -> Vector:
    """The derivative of −log density at z."""
    return np.where(laplace, np.sign(z), z)


def log_cdf(z: Vector, laplace: Mask) -> Vector:
    """The log of the distribution function, at z = (value − mean) / σ."""
    of_laplace = np.where(z < 0, z + np.log(0.5), np.log1p(-0.5 * np.exp(-abs(z))))
    return np.where(laplace, of_laplace, special.log_ndtr(z))


def reversed_hazard(z: Vector, laplace: Mask) -> Vector:
    """The density over the distribution function."""
    of_laplace = 1 / (2 * np.exp(np.maximum(z, 0)) - 1)
    return np.where(laplace, of_laplace, np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2)))
