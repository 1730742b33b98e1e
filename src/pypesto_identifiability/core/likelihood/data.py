"""The measurements, and which term of −log L each of them gets.

The formulas are in `continuous` (normal and Laplace noise), `counts` and `censoring`. A new kind of
noise is one more such module, with a branch in `Data.terms`, `Data.draw` and
`Data.quantile_residuals`. The thresholds and the optimizer ask `Data` what they may assume.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from . import censoring, continuous, counts
from .box import Mask, Vector
from .censoring import Censoring
from .continuous import HALF_LOG_TWO_PI


class RowTerms(NamedTuple):
    """Each row's −log likelihood, less a constant, with its slopes and curvatures."""

    values: Vector
    # (model − datum) / σ. A count has its deviance residual, and a censored row σ · `by_mean`.
    residuals: Vector
    by_mean: Vector
    by_log_sigma: Vector
    # The curvatures by the mean and by log σ, relative to a normal row's. None where all are 1.
    mean_weights: Vector | None = None
    noise_weights: Vector | None = None


@dataclass(frozen=True)
class Data:
    """The measurements, on the scales of their transformations, each series in time order."""

    # A censored row has a limit of its range here.
    values: Vector
    laplace: Mask
    log_base: Vector
    # −1 for a measurement not yet made, which is exact and normal.
    series: NDArray[np.int64]
    counts: Literal["poisson", "negative_binomial"] | None = None
    censoring: Censoring | None = None

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def normal(cls, values: Vector) -> "Data":
        """One series with normal noise on the linear scale."""
        count = len(values)
        return cls(values, np.zeros(count, bool), np.zeros(count), np.zeros(count, np.int64))

    @cached_property
    def discrete(self) -> Mask:
        """The rows whose term is a probability and not a density: counts, and censored values."""
        if self.censoring is not None:
            return self.censoring.lower < self.censoring.upper
        return (self.series >= 0) & (self.counts is not None)

    @cached_property
    def has_discrete(self) -> bool:
        return bool(self.discrete.any())

    @cached_property
    def kinked(self) -> Mask:
        """The rows whose term is an absolute value."""
        return self.laplace & ~self.discrete

    @cached_property
    def has_kinks(self) -> bool:
        return bool(self.kinked.any())

    @property
    def has_normal_noise(self) -> bool:
        """Whether the noise of every row is normal, before any censoring."""
        return not (self.counts or self.laplace.any())

    @property
    def why_no_residuals(self) -> str | None:
        """Why these data have no residuals that a bootstrap could resample."""
        if self.counts:
            return "the measurements are counts"
        return "some measurements are censored" if self.has_discrete else None

    @property
    def why_not_normal(self) -> str | None:
        """Why −log L is not a weighted sum of squares."""
        if self.why_no_residuals or self.has_normal_noise:
            return self.why_no_residuals
        return "some measurements have Laplace noise"

    @cached_property
    def constant(self) -> float:
        """What −log L has beside the rows' terms, less the constant of any row not yet measured."""
        logged = (self.log_base > 0) & ~self.discrete
        bases = self.log_base[logged]
        jacobian = np.sum(bases * self.values[logged] + np.log(bases))
        of_counts = counts.constant(self.values[self.discrete]) if self.counts else 0.0
        return float(jacobian + of_counts - HALF_LOG_TWO_PI * np.sum(self.series < 0))

    def recording(self, values: Vector) -> "Data":
        """The data that the same assays would record of these values, censoring included."""
        if self.censoring is None:
            return replace(self, values=values)
        censored = self.censoring.of(values)
        return replace(self, values=censored.stand_ins, censoring=censored)

    def at(self, rows: NDArray[np.int64], exact: Vector) -> "Data":
        """Some rows, of which the last ones have the `exact` values in place of their own."""
        first = len(rows) - len(exact)
        values, lower, upper = (
            np.r_[column[rows[:first]], exact]
            for column in (self.values, *(self.censoring or [self.values] * 2)[:2])
        )
        series = self.series[rows]
        limits = Censoring.seen_in(lower, upper, series) if (lower < upper).any() else None
        return Data(values, self.laplace[rows], self.log_base[rows], series, self.counts, limits)

    def with_new_row(self) -> "Data":
        """With a last row for a measurement not yet made."""
        limits = self.censoring and self.censoring._replace(
            lower=np.append(self.censoring.lower, 0.0), upper=np.append(self.censoring.upper, 0.0)
        )
        return Data(
            np.append(self.values, 0.0),
            np.append(self.laplace, False),
            np.append(self.log_base, 0.0),
            np.append(self.series, -1),
            self.counts,
            limits,
        )

    def terms(self, mean: Vector, sigma: Vector, size: float) -> RowTerms:
        densities = continuous.row_terms(mean, sigma, self.values, self.laplace)
        if not self.has_discrete:
            return RowTerms(*densities)
        rows, fields = self.discrete, (*densities, *np.ones((2, len(mean))))
        if self.counts:
            own = counts.terms(self.values[rows], mean[rows], size)
        else:
            own = censoring.terms(*self._limits(mean, sigma), sigma[rows], self.laplace[rows])
        for field, part in zip(fields, own, strict=True):
            field[rows] = part
        return RowTerms(*fields)

    def draw(self, mean: Vector, sigma: Vector, size: float, rng: np.random.Generator) -> Vector:
        """Values from each row's distribution, before any censoring."""
        values = mean + sigma * continuous.draw(self.laplace, rng)
        if self.counts:
            values[self.discrete] = counts.draw(mean[self.discrete], size, rng)
        return values

    def quantile_residuals(
        self, mean: Vector, sigma: Vector, size: float, rng: np.random.Generator
    ) -> Vector:
        """The standard normal value at each datum's quantile; for a discrete row, a random one."""
        scores = continuous.normal_scores((self.values - mean) / sigma, self.kinked)
        rows = self.discrete
        if not self.has_discrete:
            return scores
        if self.counts:
            below, within, above = counts.tails(self.values[rows], mean[rows], size)
        else:
            below, within, above = censoring.tails(*self._limits(mean, sigma), self.laplace[rows])
        fraction = rng.random(len(within))
        below, above = below + fraction * within, above + (1 - fraction) * within
        nearer = np.maximum(np.minimum(below, above), np.finfo(float).tiny)
        scores[rows] = np.copysign(special.ndtri(nearer), below - above)
        return scores

    @np.errstate(invalid="ignore")
    def _limits(self, mean: Vector, sigma: Vector) -> tuple[Vector, Vector]:
        assert self.censoring is not None
        low, high = ((side - mean) / sigma for side in self.censoring[:2])
        # On a log scale, a model of 0 lies below any detection limit for certain.
        is_zero = np.isneginf(mean) & np.isneginf(self.censoring.lower)
        low[is_zero], high[is_zero] = -np.inf, censoring.FAR
        return low[self.discrete], high[self.discrete]
