"""PEtab's priors: their support, their draws, and their terms in a pyPESTO objective."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from ...core.likelihood.box import LOG_BASES, Vector, linear_per_scaled, to_linear, to_scaled
from .findings import FaultError
from .grid import plain
from .tables import values_in

OBJECTIVE = {
    "objectivePriorType": "objectivePriorParameters",
    "priorDistribution": "priorParameters",
}
INITIALIZATION = {"initializationPriorType": "initializationPriorParameters"}

_DISTRIBUTIONS: dict[str, Callable[..., Any]] = {
    "uniform": lambda low, high: stats.uniform(low, high - low),
    "loguniform": lambda low, high: stats.loguniform(low, high),
    "normal": lambda mean, sigma: stats.norm(mean, sigma),
    "lognormal": lambda mean, sigma: stats.lognorm(sigma, scale=np.exp(mean)),
    "laplace": lambda centre, width: stats.laplace(centre, width),
    "loglaplace": lambda centre, width: stats.loglaplace(1 / width, scale=np.exp(centre)),
    "cauchy": lambda centre, width: stats.cauchy(centre, width),
    "gamma": lambda shape, width: stats.gamma(shape, scale=width),
    "chisquare": lambda freedom: stats.chi2(freedom),
    "exponential": lambda width: stats.expon(scale=width),
    "rayleigh": lambda width: stats.rayleigh(scale=width),
}
_OF_ONE_NUMBER = ("chisquare", "exponential", "rayleigh")
# These keep pyPESTO's terms, which have residuals for its least-squares optimizers.
_IN_PYPESTO = {"normal": "normal", "laplace": "laplace", "lognormal": "logNormal"}


@dataclass(frozen=True)
class Prior:
    family: str
    numbers: tuple[float, ...]
    # The parameter's scale, and whether the distribution is that of the scaled value.
    scale: str = "lin"
    on_scale: bool = False

    @cached_property
    def distribution(self) -> Any:
        return _DISTRIBUTIONS[self.family](*self.numbers)

    @property
    def support(self) -> tuple[float, float]:
        """In linear units."""
        ends = np.array(self.numbers if "uniform" in self.family else self.distribution.support())
        low, high = to_linear(ends, self._base) if self.on_scale else ends
        return float(low), float(high)

    def quantiles(self, shares: Vector, lower: float, upper: float) -> Vector:
        """Within some bounds. These and the quantiles are on the parameter's scale."""
        ends = np.array([lower, upper])
        low, high = self.distribution.cdf(ends if self.on_scale else to_linear(ends, self._base))
        found = self.distribution.ppf(low + (high - low) * shares)
        return np.clip(
            found
            if self.on_scale
            else to_scaled(found.clip(0) if self._base else found, self._base),
            lower,
            upper,
        )

    def term(self, index: int) -> dict[str, Any] | None:
        """An entry of `NegLogParameterPriors`, for a parameter whose bounds keep to the support.

        As in pyPESTO, the density is not scaled up for what the bounds cut off, and a
        `parameterScaleUniform` adds nothing.
        """
        from pypesto.objective import get_parameter_prior_dict

        if self.on_scale and self.family == "uniform":
            return None
        name = f"parameterScale{self.family.title()}" if self.on_scale else self.family
        if self.family in _IN_PYPESTO:
            name = _IN_PYPESTO.get(name, name)
            return get_parameter_prior_dict(index, name, list(self.numbers), self.scale)
        flat = (lambda x: 0.0) if self.family == "uniform" else None
        return {
            "index": index,
            "density_fun": lambda x: self._log_density(x)[0],
            "density_dx": lambda x: self._log_density(x)[1],
            "density_ddx": lambda x: self._log_density(x)[2],
            "residual": flat,
            "residual_dx": flat,
            "type": name,
            "parameters": list(self.numbers),
            "scale": self.scale,
        }

    @property
    def _base(self) -> Vector:
        return np.array(LOG_BASES[self.scale])

    @cached_property
    def _constant(self) -> float:
        median = self.distribution.median()
        return float(self.distribution.logpdf(median) - self._kernel(median)[0])

    @np.errstate(all="ignore")
    def _log_density(self, scaled: float) -> tuple[float, float, float]:
        """With its first two derivatives by the scaled value."""
        x = to_linear(np.array(scaled, float), self._base)
        value, slope, bend = self._kernel(x)
        chain = linear_per_scaled(x, self._base)
        bend = bend * chain**2 + slope * chain * self._base
        return float(value + self._constant), float(slope * chain), float(bend)

    def _kernel(self, x: Any) -> tuple[Any, Any, Any]:
        """The log-density up to a constant, and its first two derivatives."""
        first, last = self.numbers[0], self.numbers[-1]
        if self.family == "cauchy":
            off, spread = x - first, (x - first) ** 2 + last**2
            return -np.log(spread), -2 * off / spread, 2 * (off**2 - last**2) / spread**2
        if self.family == "loglaplace":
            off = np.log(x) - first
            power = -1 - np.sign(off) / last
            return -np.log(x) - abs(off) / last, power / x, -power / x**2
        # The others are x^power · exp(−rate · x − square · x²).
        match self.family:
            case "gamma":
                power, rate, square = first - 1, 1 / last, 0.0
            case "chisquare":
                power, rate, square = first / 2 - 1, 0.5, 0.0
            case "exponential":
                power, rate, square = 0.0, 1 / first, 0.0
            case "rayleigh":
                power, rate, square = 1.0, 0.0, 0.5 / first**2
            case _:
                power, rate, square = -float(self.family == "loguniform"), 0.0, 0.0
        value, slope, bend = -(rate + square * x) * x, -rate - 2 * square * x, -2 * square
        if power:
            return value + power * np.log(x), slope + power / x, bend - power / x**2
        return value, slope, bend


def prior_of(row: Mapping[str, Any], columns: Mapping[str, str]) -> Prior | None:
    """The prior in a row of a parameter table, `OBJECTIVE` or `INITIALIZATION`."""
    for type_column, numbers_column in columns.items():
        name, numbers = row.get(type_column), values_in(row.get(numbers_column) or math.nan)
        if not (isinstance(name, str) and name):
            if not numbers:
                continue
            if type_column == "priorDistribution":
                raise FaultError(f"has {numbers_column}, but no {type_column}.")
            name = "parameterScaleUniform"  # PEtab's default
        family, scale = plain(name).removeprefix("parameterscale"), row.get("parameterScale")
        on_scale = name.startswith("parameterScale")
        if type_column == "priorDistribution" or scale not in LOG_BASES:
            scale = "lin"
        if not numbers and family == "uniform":
            if on_scale or not math.isfinite(row["upperBound"] - row["lowerBound"]):
                return None
            numbers = [row["lowerBound"], row["upperBound"]]
        return Prior(family, _checked(family, numbers, numbers_column), str(scale), on_scale)
    return None


def _checked(family: str, cells: list[float | str], column: str) -> tuple[float, ...]:
    numbers = tuple(cell for cell in cells if not isinstance(cell, str) and math.isfinite(cell))
    if family in _OF_ONE_NUMBER and not len(cells) == len(numbers) == 1:
        raise FaultError(f"needs one number in {column}.")
    if family not in _OF_ONE_NUMBER and not len(cells) == len(numbers) == 2:
        raise FaultError(f"needs two numbers in {column}, with ';' between them.")
    if "uniform" in family and numbers[0] >= numbers[1]:
        raise FaultError(f"needs a lower and then a higher number in {column}.")
    if family in ("loguniform", "gamma") and numbers[0] <= 0:
        raise FaultError(f"needs numbers above 0 in {column}.")
    if "uniform" not in family and numbers[-1] <= 0:
        raise FaultError(f"needs a width above 0 in {column}.")
    return numbers
