"""Information criteria, and the distributions of the statistic that tests a nested model.

With k parameters and n measurements:

    AIC  = 2k − 2 log L                      (Akaike 1974)
    AICc = AIC + 2k (k + 1) / (n − k − 1)    (Hurvich and Tsai 1989)
    BIC  = k log n − 2 log L                 (Schwarz 1978)

The statistic is 2 (log L_full − log L_nested). For many data it is χ², with one degree of freedom
for each parameter that is fixed (Wilks 1938). For few data with an estimated σ, the F test is exact
in a linear model.
"""

from collections.abc import Callable, Sequence
from math import log, pi
from typing import NamedTuple

import numpy as np
from scipy import special

from .likelihood.box import Vector

# A parameter that can change −log L by this much, about the usual threshold, has a clear effect.
CLEAR_EFFECT = 2.0
# χ² is used while a test at LEVEL rejects a true model no more often than MAX_ACTUAL_LEVEL.
LEVEL, MAX_ACTUAL_LEVEL = 0.05, 0.06
# The steps in which distributions are convolved.
STEPS = 2000


class NoiseRows(NamedTuple):
    """The rows from which a σ is estimated, and the degrees of freedom of their residuals."""

    rows: float
    degrees: float


class Criteria(NamedTuple):
    aic: float
    # None without a number of data, and AICc also where they are too few.
    aicc: float | None
    bic: float | None


def criteria(log_likelihood: float, parameters: int, rows: int | None) -> Criteria:
    """AIC, AICc and BIC of a fit to `rows` measurements."""
    aic = 2 * parameters - 2 * log_likelihood
    if rows is None:
        return Criteria(aic, None, None)
    spare = rows - parameters - 1
    aicc = aic + 2 * parameters * (parameters + 1) / spare if spare > 0 else None
    return Criteria(aic, aicc, parameters * log(rows) - 2 * log_likelihood)


def squares_log_likelihood(squares: float, rows: int) -> float:
    """log L of a sum of squares, under normal noise with the σ that fits best."""
    return -rows / 2 * (log(2 * pi * squares / rows) + 1)


def chi_square_tail(statistic: Vector | float, degrees: int) -> Vector:
    """The probability of a larger statistic, which is twice the difference in log-likelihood."""
    return special.chdtrc(degrees, np.maximum(statistic, 0.0))


def f_tail(statistic: Vector | float, degrees: int, rows: int, rank: int) -> Vector:
    """The same by the F test, where σ is estimated and the statistic is n · log(S₀ / S₁)."""
    excess = np.expm1(np.clip(np.divide(statistic, rows), 0.0, 500.0))
    return special.fdtrc(degrees, rows - rank, excess * (rows - rank) / degrees)


def are_too_few_for_chi_square(degrees: int, rows: int, rank: int) -> bool:
    """Whether χ² would reject clearly too often, for not knowing that σ is estimated."""
    return bool(f_tail(special.chdtri(degrees, LEVEL), degrees, rows, rank) > MAX_ACTUAL_LEVEL)


def fixed_noise_p_value(
    statistic: float, noise: Sequence[NoiseRows], rest: Callable[[Vector], Vector] | None
) -> float:
    """The p-value of a model that fixes some σ, exact for a linear model with normal noise.

    Each such σ adds U − n − n · log(U / n) to the statistic, where U is χ² with the ν degrees of
    freedom of its n rows. That is χ²₁ only if n − ν, the parameters that they fit, is far below √n.
    `rest` is the tail of what the other fixed parameters add.
    """
    grid = np.linspace(0, max(statistic, 0.0), STEPS + 1)
    tail, *others = [_noise_tail(grid, each) for each in noise] + ([rest(grid)] if rest else [])
    for other in others:
        # P(A + B > x) = P(B > x) + Σ P(B in a step) · P(A > x − that step's middle).
        tail = other + np.r_[0, np.convolve(-np.diff(other), (tail[:-1] + tail[1:]) / 2)[:STEPS]]
    return float(np.clip(tail[-1], 0, 1))


def _noise_tail(statistic: Vector, noise: NoiseRows) -> Vector:
    # u − 1 − log u = statistic / n has its two roots on the two branches of Lambert's W.
    argument = -np.exp(-1 - np.clip(statistic / noise.rows, 1e-14, 700))
    low, high = (-noise.rows * special.lambertw(argument, branch).real for branch in (0, -1))
    return special.chdtr(noise.degrees, low) + special.chdtrc(noise.degrees, high)
