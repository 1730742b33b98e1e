"""Variable projection (Golub and Pereyra 1973): scales and σ are fitted without a simulation.

Take the means m and the data y in units of σ. The best factor c for a parameter that multiplies

    the means of some rows:          c = Σ m y / Σ m²
    the σ of n rows:                 c² = Σ (m − y)² / n
    both, as in proportional noise:  n c² + c Σ m y − Σ y² = 0

On a log scale, log c is the weighted mean of log datum − log model.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .box import Box, Mask, Matrix, Vector, linear_per_scaled

# Derivatives that agree to this fraction are equal. Finite differences are no more exact.
AGREEMENT = 1e-6


def _per_log(box: Box, x: Vector) -> Vector:
    linear = box.linear(x)
    return linear / linear_per_scaled(linear, box.log_base)


@np.errstate(all="ignore")
def powers_of_means(box: Box, x: Vector, mean: Vector, d_mean: Matrix, row_bases: Vector) -> Matrix:
    """∂ log m / ∂ log θ, by row and parameter. It is NaN for a mean of 0."""
    return d_mean * _per_log(box, x) * np.where(row_bases > 0, row_bases, 1 / mean)[:, None]


class Factors(NamedTuple):
    """The parameters that only multiply some rows' means, their σ, or both."""

    indices: NDArray[np.int64]
    # By factor, then by row.
    of_mean: Mask
    of_sigma: Mask

    @classmethod
    def found_in(
        cls, probes: Sequence[tuple[Vector, Vector, Matrix, Matrix]], box: Box, row_bases: Vector
    ) -> "Factors":
        """From x, the means and the derivatives of mean and log σ, at points far apart."""
        powers = [
            [powers_of_means(box, x, mean, d_mean, row_bases), d_log_sigma * _per_log(box, x)]
            for x, mean, d_mean, d_log_sigma in probes
        ]
        # By probe, mean or σ, row and parameter. A mean of 0 agrees with any power.
        power = np.array(powers)
        unknown = np.isnan(power)
        one = (abs(power - 1) < AGREEMENT).any(axis=0)
        pure = (np.where(one, abs(power - 1) < AGREEMENT, power == 0) | unknown).all(axis=(0, 1, 2))
        acts, both = one.any(axis=1), (one[0] == one[1]).all(axis=0)
        is_linear = ~one[0][row_bases > 0].any(axis=0)
        single = (acts[0] != acts[1]) | (acts[0] & both & is_linear)
        # Scales come first, since σ follows from the residuals that they leave.
        indices = np.flatnonzero(pure & single & (box.lower > np.where(box.log_base, -np.inf, 0)))
        indices = indices[np.argsort(~acts[0][indices], kind="stable")]
        return cls(indices, one[0].T[indices].copy(), one[1].T[indices].copy())


@njit(cache=True, nogil=True, error_model="numpy")
def best_factors(
    indices: NDArray[np.int64],
    of_mean: Mask,
    of_sigma: Mask,
    x: Vector,
    lower: Vector,
    upper: Vector,
    log_base: Vector,
    movable: Mask,
    mean: Vector,
    sigma: Vector,
    data: Vector,
    row_bases: Vector,
) -> tuple[Vector, Vector, Vector]:
    """x with each movable factor at its best within the bounds, and the means and σ that result."""
    x, mean, sigma = x.copy(), mean.copy(), sigma.copy()
    for k, j in enumerate(indices):
        if not movable[j]:
            continue
        # Sums over the factor's rows, in units of σ.
        count = model = mixed = measured = logged = log_miss = 0.0
        for i in range(len(data)):
            if of_mean[k, i] and row_bases[i] > 0:
                logged += 1 / (row_bases[i] * sigma[i]) ** 2
                log_miss += (data[i] - mean[i]) / (row_bases[i] * sigma[i] ** 2)
            elif of_mean[k, i]:
                count += of_sigma[k, i]
                model += (mean[i] / sigma[i]) ** 2
                mixed += mean[i] * data[i] / sigma[i] ** 2
                measured += (data[i] / sigma[i]) ** 2
            elif of_sigma[k, i]:
                count += 1.0
                measured += ((mean[i] - data[i]) / sigma[i]) ** 2
        # There is no closed form for rows on both kinds of scale, and none that turns a sign.
        if logged > 0 and model == 0:
            factor = np.exp(log_miss / logged)
        elif count > 0 and measured > 0:
            factor = 2 * measured / (mixed + np.sqrt(mixed**2 + 4 * count * measured))
        elif mixed > 0 and model > 0 and logged == 0:
            factor = mixed / model
        else:
            continue
        old, base = x[j], log_base[j]
        best = old + np.log(factor) / base if base > 0 else old * factor
        x[j] = min(max(best, lower[j]), upper[j])
        factor = np.exp(base * (x[j] - old)) if base > 0 else x[j] / old
        for i in range(len(data)):
            if of_sigma[k, i]:
                sigma[i] *= factor
            if of_mean[k, i] and row_bases[i] > 0:
                mean[i] += np.log(factor) / row_bases[i]
            elif of_mean[k, i]:
                mean[i] *= factor
    return x, mean, sigma
