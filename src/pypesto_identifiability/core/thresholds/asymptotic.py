"""Thresholds: what the user assumes about the noise, and the rise T that follows from it.

For k quantities at the level q, with n measurements and p parameters that they determine:

    χ² (Wilks 1938):  T = ½ χ²ₖ(q)                                  as a rise of −log L
    Beale (1960):     T = n/2 · log(1 + k F(q; k, n − p) / (n − p))   as a rise of n/2 · log S

S is the weighted sum of squares. For a bootstrap's threshold, see `calibration`.
"""

from dataclasses import dataclass
from math import ceil, expm1, log1p
from numbers import Real
from typing import Literal

from scipy import special

from ..errors import InputError
from .bootstrap import Bootstrap


@dataclass(frozen=True)
class Threshold:
    """How far the objective may rise before a value is rejected. Use the three constructors."""

    kind: Literal["chi_square", "beale", "bootstrap_calibrated"]
    level: float
    bootstrap: Bootstrap | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.level, Real) or not 0 < self.level < 1:
            raise InputError(f"The level must lie between 0 and 1, like 0.95, not {self.level!r}.")
        if self.kind != "bootstrap_calibrated":
            return
        if not isinstance(self.bootstrap, Bootstrap):
            raise InputError(
                "bootstrap_calibrated needs a bootstrap, such as ParametricBootstrap(), "
                f"not {self.bootstrap!r}."
            )
        if quantile_rank(self.bootstrap.replicates, self.level) > self.bootstrap.replicates:
            raise InputError(
                f"{self.bootstrap.replicates} replicates are too few for the level {self.level:g}: "
                f"it takes at least {ceil(self.level / (1 - self.level) - 1e-9)}."
            )

    @classmethod
    def chi_square(cls, level: float = 0.95) -> "Threshold":
        """The noise model is right, and the data are many enough for Wilks' theorem."""
        return cls("chi_square", level)

    @classmethod
    def beale(cls, level: float = 0.95) -> "Threshold":
        """The errors are independent and normal, with a σ that is known up to one factor."""
        return cls("beale", level)

    @classmethod
    def bootstrap_calibrated(cls, bootstrap: Bootstrap, level: float = 0.95) -> "Threshold":
        """The bootstrap imitates how the data vary."""
        return cls("bootstrap_calibrated", level, bootstrap)


def quantile_rank(count: int, level: float) -> int:
    """The rank ⌈(count + 1) · level⌉ of the threshold among sorted rises, counting from 1."""
    return ceil((count + 1) * level - 1e-9)


def chi_square_rise(level: float, degrees: int) -> float:
    return float(special.gammaincinv(degrees / 2, level))


def beale_rise(level: float, degrees: int, rows: int, rank: int) -> float:
    """Beale's threshold, as a rise of n/2 · log S."""
    excess = degrees * float(special.fdtri(degrees, rows - rank, level)) / (rows - rank)
    return rows / 2 * log1p(excess)


def chi_square_coverage(level: float, rows: int, parameters: int) -> float:
    """What a χ² interval covers in a linear model with an estimated σ."""
    degrees = max(rows - parameters, 1)
    return float(special.fdtr(1, degrees, degrees * expm1(2 * chi_square_rise(level, 1) / rows)))
