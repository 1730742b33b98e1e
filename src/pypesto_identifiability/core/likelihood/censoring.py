"""Censored measurements, which are known only to lie between two limits. A row's term is

    −log( Φ((upper − mean) / σ) − Φ((lower − mean) / σ) )

where Φ is the distribution function of the row's noise. Below a detection limit, lower is −∞.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .box import Mask, Vector
from .continuous import log_cdf, reversed_hazard, term_slope

Indices = NDArray[np.int64]

# Beyond this many σ from its range, the formula for a normal term's curvature loses all digits.
# The curvature there is that of an uncensored row.
FAR = 1e3
# A negative value within this fraction of the largest one is the solver's error, and counts as 0.
NEGATIVE_ERROR = 1e-6
# Replaces a σ of 0 in a row that lies within its range for certain.
LEAST_SIGMA = 1e-100


class Censoring(NamedTuple):
    """What each row lies between, on the scale of its transformation. Equal for an exact value."""

    lower: Vector
    upper: Vector
    # How the assay censors: each range, with the rows whose value it would hide. Later ones win.
    ranges: tuple[tuple[float, float, Indices], ...]

    @classmethod
    def seen_in(cls, lower: Vector, upper: Vector, assays: Indices) -> "Censoring":
        """Infer each assay's ranges: one that censored a row applies to its other rows too."""
        seen = np.unique(np.c_[lower, upper, assays][lower < upper], axis=0)
        # Of two limits on one side, a row gets the one that is nearer to its value.
        seen = seen[np.lexsort((-seen[:, 0], seen[:, 1]))]
        others, own = [], []
        for low, high, assay in seen:
            outside = (upper <= low) | (lower >= high)
            others.append((low, high, np.flatnonzero((assays == assay) & outside)))
            own.append((low, high, np.flatnonzero((lower == low) & (upper == high))))
        return cls(lower, upper, (*others, *own))

    def of(self, values: Vector) -> "Censoring":
        """What the same assays would report of these values."""
        lower, upper = values.copy(), values.copy()
        for low, high, rows in self.ranges:
            hidden = rows[(values[rows] >= low) & (values[rows] < high)]
            lower[hidden], upper[hidden] = low, high
        return Censoring(lower, upper, self.ranges)

    def usable_sigma(self, mean: Vector, sigma: Vector) -> Vector:
        """Proportional noise vanishes with the model. Within its range, such a row is certain."""
        return np.where(
            (sigma == 0) & (self.lower < mean) & (mean < self.upper), LEAST_SIGMA, sigma
        )

    @property
    def stand_ins(self) -> Vector:
        """One number for each row: its value, or the upper limit of its range if it has one."""
        return np.where(np.isinf(self.upper), self.lower, self.upper)


@njit(cache=True, nogil=True)
def scaled_model(linear: Vector, log_base: Vector) -> Vector:
    """A model's values on the rows' scales. On a log scale 0, give or take rounding, is −inf."""
    scaled, largest = linear.copy(), 0.0
    for value in linear:
        largest = max(largest, value)
    for i, base in enumerate(log_base):
        if base > 0:
            value = 0.0 if -NEGATIVE_ERROR * largest <= linear[i] < 0 else linear[i]
            scaled[i] = np.log10(value) if base > 1 else np.log(value)
    return scaled


@np.errstate(divide="ignore")
def scaled_limits(limits: tuple[float, float], log_base: float) -> Vector:
    """A range on the scale of a transformation. On a log scale, one from 0 down is open."""
    return np.log(np.maximum(limits, 0)) / log_base if log_base else np.array(limits, float)


@np.errstate(all="ignore")
def terms(low: Vector, high: Vector, sigma: Vector, laplace: Mask) -> tuple[Vector, ...]:
    """The fields of `RowTerms`, from the standardised limits (limit − mean) / σ."""
    # By symmetry, work in the lower tail, whose log loses no digits.
    side = np.where(low + high > 0, -1.0, 1.0)
    a, b = np.minimum(side * low, side * high), np.maximum(side * low, side * high)
    log_b = log_cdf(b, laplace)
    log_ratio = log_cdf(a, laplace) - log_b
    inside, is_open = -np.expm1(log_ratio), np.isinf(a)
    a = np.where(is_open, 0.0, a)
    # The density at each limit, divided by the probability of the range.
    at_a, at_b = (
        reversed_hazard(a, laplace) * np.exp(log_ratio) / inside,
        reversed_hazard(b, laplace) / inside,
    )
    slope_a, slope_b = term_slope(a, laplace), term_slope(b, laplace)
    slope = at_b - at_a
    weight = np.maximum(slope**2 + slope_b * at_b - slope_a * at_a, 0)
    weight = np.where(laplace, weight, np.where(b < -FAR, 1.0, np.minimum(weight, 1)))
    values = -log_b - np.log(inside)
    return values, side * slope, side * slope / sigma, b * at_b - a * at_a, weight, weight


def tails(low: Vector, high: Vector, laplace: Mask) -> tuple[Vector, Vector, Vector]:
    """The probabilities of a value below the range, within it, and above it."""
    within = np.exp(-terms(low, high, np.ones(len(low)), laplace)[0])
    return np.exp(log_cdf(low, laplace)), within, np.exp(log_cdf(-high, laplace))
