"""The bootstraps: ways to draw other data that vary as the real data do.

    datum*ᵢ = meanᵢ + σᵢ εᵢ

The mean and σ are those of the fit. The parametric bootstrap draws ε from the row's own
distribution, the residual bootstrap from the standardised residuals of the row's series, and the
wild bootstrap (Wu 1986) takes the row's own residual with a random sign.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..likelihood.box import Vector, to_linear, to_scaled
from ..likelihood.data import Data
from ..options import require_count

Indices = NDArray[np.int64]

# Centring a shorter series would remove much of its noise, so such series are pooled.
SHORTEST_SERIES = 4


class Fitted(NamedTuple):
    """The data and the fit that a bootstrap imitates, on the transformed scale."""

    data: Data
    mean: Vector
    sigma: Vector
    # The diagonal of the hat matrix, between 0 and 1.
    leverage: Vector
    # Makes up for the noise that fitting has absorbed, where no estimated σ does.
    inflation: float = 1.0
    # Of negative binomial counts.
    size: float = np.inf

    @property
    def residuals(self) -> Vector:
        """(datum − mean) / σ, where a censored row's datum is the nearest point of its range."""
        limits = self.data.censoring
        nearest = self.mean.clip(limits.lower, limits.upper) if limits else self.data.values
        # A model of 0 on a log scale is −inf, and lies within its range.
        misses = np.subtract(nearest, self.mean, out=0 * self.sigma, where=nearest != self.mean)
        return misses / self.sigma


@dataclass(frozen=True)
class Bootstrap(ABC):
    """A way to draw other data that vary as the real data do. Use one of its three subclasses.

    - `ParametricBootstrap` trusts the noise model.
    - `ResidualBootstrap` assumes only that the residuals of a series are alike.
    - `WildBootstrap` lets the noise's size vary in an unknown way.

    Parameters
    ----------
    replicates : int, default 199
        How many data sets to draw.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> isinstance(pid.WildBootstrap(replicates=99), pid.Bootstrap)
    True
    """

    replicates: int = 199
    kind: ClassVar[str]

    def __post_init__(self) -> None:
        require_count("replicates", self.replicates, 1)

    @abstractmethod
    def draw(self, fitted: Fitted, rng: np.random.Generator) -> Vector:
        """The values of one replicate."""

    def objection(self, data: Data) -> str | None:
        """Why this bootstrap cannot resample these data."""
        reason = data.why_no_residuals
        return reason and f"it resamples residuals, and {reason}. The parametric one does not"


@dataclass(frozen=True)
class ParametricBootstrap(Bootstrap):
    """Draws new data from the fitted model and its own noise distribution.

    For normal noise, with the fit's value fᵢ and σᵢ on the scale of the row's transformation,

        yᵢ* = fᵢ + σᵢ εᵢ,    εᵢ ~ N(0, 1)

    It assumes that the noise model is right. It is the only bootstrap for counts and censored data.

    Parameters
    ----------
    replicates : int, default 199
        How many data sets to draw.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> data = [4.1, 5.6, 4.8, 5.3, 4.4, 5.9, 5.0, 4.9]
    >>> problem = pid.model_problem(lambda p: [p[0]] * 8, data, {"mean": (0, 10)}, sigma=0.6)
    >>> threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(39))
    >>> found = pid.parameter_profile(problem, {"mean": 5}, threshold=threshold)
    >>> len(found.parameters["mean"].calibration.rises)
    39
    """

    kind = "parametric"

    def objection(self, data: Data) -> str | None:
        return None

    def draw(self, fitted: Fitted, rng: np.random.Generator) -> Vector:
        return fitted.data.draw(fitted.mean, fitted.sigma, fitted.size, rng)


@dataclass(frozen=True)
class ResidualBootstrap(Bootstrap):
    """Draws new data by resampling the fit's residuals within each series.

    With the fit's value fᵢ and σᵢ, and the standardised, centred residuals r,

        yᵢ* = fᵢ + σᵢ rⱼ,    j drawn from the rows of the same series

    Use it where you doubt the shape of the noise, or where the noise is correlated in time. Series
    of under four rows are pooled.

    Parameters
    ----------
    replicates : int, default 199
        How many data sets to draw.
    block_length : int, default 1
        Residuals are drawn in blocks of so many neighbours in time, which keeps their correlation.
    scheme : {"moving", "stationary"}, default "moving"
        Whether all blocks have that length, or random lengths with that mean.
    residual_scale : {"additive", "log"}, default "additive"
        Whether a residual is the difference of datum and model, or the logarithm of their ratio.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> data = [4.1, 5.6, 4.8, 5.3, 4.4, 5.9, 5.0, 4.9]
    >>> problem = pid.model_problem(lambda p: [p[0]] * 8, data, {"mean": (0, 10)})
    >>> threshold = pid.Threshold.bootstrap_calibrated(pid.ResidualBootstrap(39, block_length=2))
    >>> found = pid.parameter_profile(problem, {"mean": 5}, threshold=threshold)
    >>> len(found.parameters["mean"].calibration.rises)
    39
    """

    block_length: int = 1
    scheme: Literal["moving", "stationary"] = "moving"
    residual_scale: Literal["additive", "log"] = "additive"
    kind = "residual"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("block_length", self.block_length, 1)
        if self.scheme not in ("moving", "stationary"):
            raise InputError(f'scheme must be "moving" or "stationary", not {self.scheme!r}.')
        if self.residual_scale not in ("additive", "log"):
            raise InputError(
                f'residual_scale must be "additive" or "log", not {self.residual_scale!r}.'
            )

    def objection(self, data: Data) -> str | None:
        if reason := super().objection(data):
            return reason
        measured = data.series >= 0
        if (
            self.residual_scale == "log"
            and (to_linear(data.values, data.log_base)[measured] <= 0).any()
        ):
            return "log residuals need measurements above 0"
        shortest = min(len(rows) for rows in exchangeable_rows(data.series))
        if 2 * self.block_length > shortest:
            return f"blocks of {self.block_length} are over half of a series of {shortest} rows"
        return None

    def draw(self, fitted: Fitted, rng: np.random.Generator) -> Vector:
        data, logged = fitted.data, self.residual_scale == "log"
        residuals = fitted.residuals
        if logged:
            mean = to_linear(fitted.mean, data.log_base)
            if (mean[data.series >= 0] <= 0).any():
                raise InputError(
                    "Log residuals need a fitted model above 0 at every measurement. "
                    'Use residual_scale="additive".'
                )
            with np.errstate(all="ignore"):
                residuals = np.log(to_linear(data.values, data.log_base) / mean)
        centred, source = np.zeros(len(data)), np.arange(len(data))
        for rows in exchangeable_rows(data.series):
            centred[rows] = residuals[rows] - residuals[rows].mean()
            source[rows] = rows[self._positions(len(rows), rng)]
        noise = fitted.inflation * _with_norm_of(residuals[data.series >= 0], centred)[source]
        values = fitted.mean + fitted.sigma * noise
        if logged:
            values = to_scaled(mean * np.exp(noise), data.log_base)
        return _with_new_rows(fitted, values, rng)

    def _positions(self, count: int, rng: np.random.Generator) -> Indices:
        steps = np.arange(count)
        if self.scheme == "moving":
            fresh = steps % self.block_length == 0
            starts = rng.integers(count - self.block_length + 1, size=count)
        else:
            fresh = rng.random(count) < 1 / self.block_length
            starts = rng.integers(count, size=count)
        block = np.maximum.accumulate(np.where(fresh, steps, 0))
        return (starts[block] + steps - block) % count


@dataclass(frozen=True)
class WildBootstrap(Bootstrap):
    """Draws new data by giving each row's own residual a random sign.

    With the fit's value fᵢ, the residual eᵢ and the leverage hᵢ,

        yᵢ* = fᵢ ± c · eᵢ / (1 − hᵢ)

    where c keeps the overall size of the noise. Use it where that size varies from row to row in an
    unknown way. It assumes symmetric noise, needs about 15 data for each parameter, and gives no
    interval for a noise parameter.

    Parameters
    ----------
    replicates : int, default 199
        How many data sets to draw.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> data = [4.1, 5.6, 4.8, 5.3, 4.4, 5.9, 5.0, 4.9]
    >>> problem = pid.model_problem(lambda p: [p[0]] * 8, data, {"mean": (0, 10)})
    >>> threshold = pid.Threshold.bootstrap_calibrated(pid.WildBootstrap(39))
    >>> found = pid.parameter_profile(problem, {"mean": 5}, threshold=threshold)
    >>> len(found.parameters["mean"].calibration.rises)
    39
    """

    kind = "wild"

    def draw(self, fitted: Fitted, rng: np.random.Generator) -> Vector:
        # The rows that decide the fit have the smallest residuals, and are scaled up for it.
        sizes = fitted.residuals / np.maximum(1 - fitted.leverage, 0.1)
        noise = _with_norm_of(fitted.residuals, sizes) * rng.choice([-1.0, 1.0], len(sizes))
        return _with_new_rows(fitted, fitted.mean + fitted.inflation * fitted.sigma * noise, rng)


def _with_norm_of(residuals: Vector, noise: Vector) -> Vector:
    """The noise scaled to the residuals' norm, so that the fitted σ is a replicate's true σ."""
    return noise * (np.linalg.norm(residuals) / (np.linalg.norm(noise) or 1.0))


def exchangeable_rows(series: Indices) -> list[Indices]:
    """The groups of measured rows within which residuals are exchanged."""
    groups = [np.flatnonzero(series == label) for label in np.unique(series[series >= 0])]
    long = [rows for rows in groups if len(rows) >= SHORTEST_SERIES]
    short = [rows for rows in groups if len(rows) < SHORTEST_SERIES]
    if short and long and sum(map(len, short)) < SHORTEST_SERIES:
        short.append(long.pop())
    return [*long, np.concatenate(short)] if short else long


def _with_new_rows(fitted: Fitted, values: Vector, rng: np.random.Generator) -> Vector:
    """A measurement not yet made has no residual, and borrows one of the replicate's."""
    new = fitted.data.series < 0
    if new.any():
        drawn = ((values - fitted.mean) / fitted.sigma)[~new]
        values[new] = fitted.mean[new] + fitted.sigma[new] * rng.choice(drawn, new.sum())
    return values
