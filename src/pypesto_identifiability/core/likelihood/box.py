"""The space of the estimated parameters: the box lower ≤ x ≤ upper, and each parameter's scale.

A vector x is scaled as in pyPESTO: x = θ, log θ or log₁₀ θ, where θ is in linear units.
"""

from dataclasses import dataclass, replace
from math import log

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
Mask = NDArray[np.bool_]

# The natural logarithm of a scale's base; 0 stands for the linear scale.
LOG_BASES = {"lin": 0.0, "log": 1.0, "log10": log(10)}


def to_linear(scaled: Vector, log_base: Vector) -> Vector:
    # Not exp(scaled · ln 10): in a narrow valley, a witness must be right to its last digit.
    with np.errstate(over="ignore"):
        return np.where(log_base > 1, 10.0**scaled, np.where(log_base > 0, np.exp(scaled), scaled))


def to_scaled(linear: Vector, log_base: Vector) -> Vector:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(
            log_base > 1, np.log10(linear), np.where(log_base > 0, np.log(linear), linear)
        )


def linear_per_scaled(linear: Vector, log_base: Vector) -> Vector:
    """The derivative of `to_linear`, from the linear value."""
    return np.where(log_base > 0, linear * log_base, 1.0)


@dataclass(frozen=True)
class Box:
    """Bounds on the parameters' scales. A parameter with equal bounds is pinned."""

    lower: Vector
    upper: Vector
    log_base: Vector
    # The positions of the parameters whose bounds the user has declared to be known limits.
    known_limits: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def width(self) -> Vector:
        return self.upper - self.lower

    @property
    def pinned(self) -> Mask:
        return self.lower == self.upper

    @property
    def natural_log_base(self) -> Vector:
        """Scales that the bounds alone decide: log10 where they are positive, or else linear."""
        return np.where((self.log_base > 0) | (self.lower > 0), LOG_BASES["log10"], 0.0)

    def natural(self, x: Vector) -> Vector:
        """A point on the scales of `natural_log_base`."""
        return to_scaled(self.linear(x), self.natural_log_base)

    def from_natural(self, natural: Vector) -> Vector:
        """The inverse of `natural`, within the bounds."""
        return self.clip(to_scaled(to_linear(natural, self.natural_log_base), self.log_base))

    @property
    def is_known(self) -> Mask:
        """Which lower and upper bounds are known limits: those of 0, and the declared ones."""
        bounds = self.linear(np.array([self.lower, self.upper]))
        declared = np.isin(np.arange(len(self)), self.known_limits)
        return (bounds == 0) | (declared & np.isfinite(bounds))

    def clip(self, x: Vector) -> Vector:
        return np.minimum(np.maximum(x, self.lower), self.upper)

    def linear(self, x: Vector) -> Vector:
        return to_linear(x, self.log_base)

    def scaled(self, linear: Vector) -> Vector:
        return to_scaled(linear, self.log_base)

    def pin(self, which: Mask, x: Vector) -> "Box":
        return replace(
            self, lower=np.where(which, x, self.lower), upper=np.where(which, x, self.upper)
        )

    def finite(self, centre: Vector) -> "Box":
        """This box with each infinite bound moved in, so that points can be drawn from it."""
        with np.errstate(divide="ignore"):
            reach = np.where(
                self.log_base > 0, log(1e3) / self.log_base, 3 * np.maximum(abs(centre), 1)
            )
        return replace(
            self,
            lower=np.where(np.isfinite(self.lower), self.lower, centre - reach),
            upper=np.where(np.isfinite(self.upper), self.upper, centre + reach),
        )

    def at_fractions(self, fractions: Matrix) -> Matrix:
        """Map the unit cube onto the box, log-uniformly where a linear range exceeds 3 decades."""
        is_wide = (self.log_base == 0) & (self.lower > 0) & (self.upper > 1e3 * self.lower)
        with np.errstate(all="ignore"):
            by_decades = self.lower * (self.upper / self.lower) ** fractions
        return self.clip(np.where(is_wide, by_decades, self.lower + self.width * fractions))

    def starts_at(self, fractions: Matrix) -> Matrix:
        """Map the unit cube to starts, log-uniformly where positive bounds span 2 decades or more.

        Where the lower bound is 0, half are uniform, and half are log-uniform over the 4 decades
        below the upper bound.
        """
        is_linear, fractions = self.log_base == 0, np.asarray(fractions)
        with np.errstate(all="ignore"):
            by_decades = self.lower * (self.upper / self.lower) ** fractions
        is_wide = (self.lower > 0) & (self.upper >= 100 * self.lower)
        from_zero = self.upper * np.where(
            fractions < 0.5, 1e-4 ** (2 * fractions), 2 * fractions - 1
        )
        even = np.where(
            is_linear & (self.lower == 0), from_zero, self.lower + self.width * fractions
        )
        return self.clip(np.where(is_linear & is_wide, by_decades, even))

    def halfway(self, first: Vector, second: Vector) -> Vector:
        """The mean of two points, which is geometric wherever the bounds are positive."""
        by_decades = (self.log_base == 0) & (self.lower > 0)
        return np.where(by_decades, np.sqrt(abs(first * second)), (first + second) / 2)

    def random_starts(self, count: int, rng: np.random.Generator) -> Matrix:
        return self.starts_at(_latin_hypercube(len(self), count, rng))

    def towards_random(self, near: Vector, seed: int = 0) -> Vector:
        """A quarter of the way to a random point: far from `near`, but seldom saturated."""
        fractions = np.random.default_rng(seed).random(len(near))
        return (3 * near + self.finite(near).at_fractions(fractions)) / 4

    def latin_hypercube(self, count: int, rng: np.random.Generator) -> Matrix:
        return self.at_fractions(_latin_hypercube(len(self), count, rng))


def _latin_hypercube(size: int, count: int, rng: np.random.Generator) -> Matrix:
    from scipy.stats import qmc  # slow to import, and reading a report needs none of it

    return qmc.LatinHypercube(size, rng=rng).random(count)
