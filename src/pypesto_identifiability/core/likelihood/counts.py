"""Poisson and negative binomial counts. For a count y with the mean μ and the size k,

    P(y) = Γ(y + k) / (Γ(k) y!) · (k / (k + μ))ᵏ · (μ / (k + μ))ʸ,   Var y = μ + μ² / k

and an infinite size gives Poisson's P(y) = μʸ exp(−μ) / y!. A row's term is −log P(y) less that of
a Poisson law with μ = y, so that large counts lose no digits. Its residual is the deviance
residual.
"""

import numpy as np
from scipy import special, stats

from .box import Vector
from .censoring import NEGATIVE_ERROR

# A mean of 0 is raised to this, so that its log and its Fisher information stay finite.
LEAST_MEAN = 1e-100
# The term of a count of 0 is nearly straight in the mean, but its expected curvature has no limit
# as the mean falls. This much more variance keeps such a row from stopping every step.
ZERO_VARIANCE = 0.01
# From here on, four terms of Stirling's series are exact to rounding.
STIRLING_FROM = 25.0


def deviation(mean: Vector, size: float) -> Vector:
    """The standard deviation of counts; NaN where the mean is negative."""
    possible = mean >= -NEGATIVE_ERROR * max(mean.max(), 1.0)
    mean = np.maximum(mean, LEAST_MEAN)
    return np.where(possible & (size > 0), np.sqrt(mean * (1 + mean / size)), np.nan)


def constant(counts: Vector) -> float:
    """What `terms` leaves out: the −log L of Poisson laws whose means are the counts."""
    return float(np.sum(special.gammaln(counts + 1) - special.xlogy(counts, counts) + counts))


def terms(counts: Vector, mean: Vector, size: float) -> tuple[Vector, ...]:
    """The fields of `RowTerms`. The noise parameter is 1/√size, which acts like a relative σ."""
    mean = np.maximum(mean, LEAST_MEAN)
    miss, variance = mean - counts, mean * (1 + mean / size)
    if size == np.inf:
        values = half_deviance = special.kl_div(counts, mean)
        by_noise = np.zeros(len(counts))
    else:
        total = counts + size
        log_ratio = np.log1p(miss / total)
        half_deviance = special.rel_entr(counts, mean) + total * log_ratio
        rest, slope = _stirling_rest(np.append(total, size))
        values = half_deviance + 0.5 * np.log1p(counts / size) - rest[:-1] + rest[-1]
        by_size = log_ratio - miss / (size + mean) - 0.5 * counts / (size * total)
        by_noise = -2 * size * (by_size - slope[:-1] + slope[-1])
    return (
        values,
        np.copysign(np.sqrt(2 * abs(half_deviance)), miss),
        miss / variance,
        by_noise,
        variance / (variance + ZERO_VARIANCE * (counts == 0)),
        (mean / (mean + size)) ** 2,
    )


def tails(counts: Vector, mean: Vector, size: float) -> tuple[Vector, Vector, Vector]:
    """The probabilities of a lower count, of this one, and of a higher one."""
    mean = np.maximum(mean, LEAST_MEAN)
    law = stats.poisson(mean) if size == np.inf else stats.nbinom(size, size / (size + mean))
    return law.cdf(counts - 1), law.pmf(counts), law.sf(counts)


def draw(mean: Vector, size: float, rng: np.random.Generator) -> Vector:
    rates = np.maximum(mean, 0)
    return rng.poisson(rates if size == np.inf else rng.gamma(size, rates / size)).astype(float)


def _stirling_rest(x: Vector) -> tuple[Vector, Vector]:
    """log Γ(x) less Stirling's formula, and its derivative. Γ itself would cancel at a large x."""
    square, is_large = x**-2.0, x >= STIRLING_FROM
    rest = (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680))) / x
    slope = -square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))
    exact = special.gammaln(x) - (x - 0.5) * np.log(x) + x - 0.5 * np.log(2 * np.pi)
    exact_slope = special.digamma(x) - np.log(x) + 0.5 / x
    return np.where(is_large, rest, exact), np.where(is_large, slope, exact_slope)
