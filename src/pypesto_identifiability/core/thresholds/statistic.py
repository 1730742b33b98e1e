"""The statistic that a threshold applies to, and which thresholds suit a problem.

It is the rise of −log L, or that of a weighted sum of squares S of n rows. For the second, the
common factor of all σ is profiled out, so that the objective that is traced is

    J = n/2 · (1 + log(S / n)) + constant

and a rise ΔJ is reported as the rise of S, which is Ŝ · (exp(2 ΔJ / n) − 1).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..likelihood.box import Mask, Vector
from ..likelihood.continuous import HALF_LOG_TWO_PI
from ..likelihood.likelihood import Likelihood
from ..likelihood.terms import Simulation, TermLikelihood
from ..rank import sample_points
from .asymptotic import Threshold
from .bootstrap import ParametricBootstrap

_NAMES = {
    "chi_square": "χ² (Threshold.chi_square, --threshold chi2)",
    "beale": "Beale's (Threshold.beale, --threshold beale)",
    "bootstrap_calibrated": "a bootstrap's (Threshold.bootstrap_calibrated, --threshold bootstrap)",
}


class NoiseModel(NamedTuple):
    """How σ depends on the parameters."""

    # The parameters that change σ and nothing else.
    parameters: Mask
    is_constant: bool
    # Whether all σ keep their ratios, and only noise parameters are needed to scale them.
    has_one_factor: bool

    @classmethod
    def constant(cls, size: int) -> "NoiseModel":
        return cls(np.zeros(size, bool), True, True)

    @classmethod
    def of(cls, simulations: Sequence[Simulation]) -> "NoiseModel":
        """From simulations, with derivatives, at a few different points."""
        moves_mean = np.any([np.asarray(s.d_mean).any(axis=0) for s in simulations], axis=0)
        slopes = [s.d_log_sigma for s in simulations if s.d_log_sigma is not None]
        if not any(slope.any() for slope in slopes):
            return cls.constant(len(moves_mean))
        noise = np.any([slope.any(axis=0) for slope in slopes], axis=0) & ~moves_mean
        together = all(np.allclose(slope, slope[0], rtol=1e-6, atol=0) for slope in slopes)
        return cls(noise, False, bool(together and noise.any()))

    @classmethod
    def probed(cls, terms: TermLikelihood, near: Sequence[Vector]) -> "NoiseModel":
        """From the first two points that can be simulated, at or around those `near`."""
        simulations = []
        for x in (
            *near[:1],
            *sample_points(terms.box, near[0], 8, np.random.default_rng(0))[:0:-1],
            *near[1:],
        ):
            point = terms.evaluate(x, derivatives=True)
            simulations += [] if point.failure else [point.source.simulation]
            if len(simulations) == 2:
                break
        if not simulations:
            raise InputError(f"The model cannot be simulated: {point.failure}.")
        return cls.of(simulations)


def check_suitable(
    threshold: Threshold, terms: TermLikelihood | None, noise: NoiseModel | None
) -> None:
    """Refuse a threshold that does not suit the problem, and name those that do."""
    reason = _objection(threshold, terms, noise)
    if reason is None:
        return
    suitable = [_NAMES[kind] for kind in suitable_kinds(terms, noise)]
    raise InputError(
        f"The threshold {threshold.kind} does not suit this problem: {reason}. "
        f"Thresholds that do: {'; '.join(suitable)}."
    )


def suitable_kinds(terms: TermLikelihood | None, noise: NoiseModel | None) -> list[str]:
    """The kinds of threshold that suit the problem."""
    every = (
        Threshold.chi_square(),
        Threshold.beale(),
        Threshold.bootstrap_calibrated(ParametricBootstrap()),
    )
    return [each.kind for each in every if _objection(each, terms, noise) is None]


def _objection(
    threshold: Threshold, terms: TermLikelihood | None, noise: NoiseModel | None
) -> str | None:
    if threshold.kind == "chi_square":
        if terms is not None and terms.weights is not None:
            return "it needs a log-likelihood, and this is a sum of squares with no σ"
        return None
    if terms is None or noise is None:
        return (
            "it needs the single measurements, which this objective does not give "
            "(problems from PEtab and from model_problem do)"
        )
    if threshold.bootstrap is not None:
        return threshold.bootstrap.objection(terms.data)
    if terms.prior is not None:
        return "it reads a sum of squares, which leaves no place for the priors"
    if reason := terms.data.why_not_normal:
        return f"it needs normal errors, and {reason}"
    if not noise.has_one_factor:
        return "it needs all σ equal or known up to one factor, and they vary independently here"
    return None


def reads_squares(threshold: Threshold, terms: TermLikelihood, noise: NoiseModel) -> bool:
    """Whether rises are taken relative to the sum of squares, so that σ's size drops out."""
    if threshold.bootstrap is None:
        return threshold.kind == "beale"
    # Resampled residuals bring their own size, which a fixed σ would misread.
    resamples = not isinstance(threshold.bootstrap, ParametricBootstrap)
    plain = terms.prior is None and terms.data.has_normal_noise
    return terms.weights is not None or (resamples and plain and noise.is_constant)


@dataclass(frozen=True)
class Statistic:
    """The likelihood that is traced, and how its values read in the problem's own terms."""

    likelihood: Likelihood
    # For a sum of squares S, with weights 1/σ²: the statistic is `factor` times its rise.
    factor: float = 1.0
    # Whether the problem's own objective is S, and not −log L.
    is_plain: bool = False

    @property
    def squares(self) -> TermLikelihood | None:
        terms = self.likelihood
        return terms if isinstance(terms, TermLikelihood) and terms.weights is not None else None

    def sum_of_squares(self, objective: Vector | float) -> Vector:
        terms = self.squares
        assert terms is not None
        return len(terms.data) * np.exp(
            2 * (np.asarray(objective) - self._constant()) / len(terms.data) - 1
        )

    def rise(self, rise: Vector | float, fit: float) -> Vector:
        """A rise of the traced objective above `fit`, as it is reported."""
        if self.squares is None:
            return np.asarray(rise)
        return (
            self.factor
            * self.sum_of_squares(fit)
            * np.expm1(2 * np.asarray(rise) / len(self.squares.data))
        )

    def rate(self, objective: Vector) -> Vector:
        """The derivative of the reported statistic by the traced objective."""
        if self.squares is None:
            return np.ones_like(objective)
        return 2 * self.factor * self.sum_of_squares(objective) / len(self.squares.data)

    def own_objective(self, objective: Vector | float) -> Vector:
        """The problem's objective, where the traced one is `objective`."""
        if self.squares is None:
            return np.asarray(objective)
        squares = self.sum_of_squares(objective)
        return squares if self.is_plain else self._constant() + squares / 2

    def precision(self, threshold: float, wanted: float) -> float:
        """The relative error of the traced threshold that gives `wanted` in the reported one."""
        if self.squares is None:
            return wanted
        growth = 2 * threshold / len(self.squares.data)
        return wanted * float(-np.expm1(-growth) / growth)

    def _constant(self) -> float:
        terms = self.squares
        assert terms is not None
        assert terms.weights is not None
        return float(
            np.log(terms.weights).sum() + len(terms.data) * HALF_LOG_TWO_PI + terms.data.constant
        )
