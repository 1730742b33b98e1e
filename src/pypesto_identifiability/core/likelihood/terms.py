"""A likelihood that is a sum over measurements, and so can be taken on other data."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..kernels import HALF_LOG_TWO_PI, noise_curvature, row_terms
from .box import Box, Mask, Matrix, Vector
from .likelihood import Accuracy, Evaluation, Kinks, Likelihood, Meter, SimulationError


class Simulation(NamedTuple):
    """The model's value and σ for each row, on the scale of the row's transformation."""

    mean: Vector
    sigma: Vector
    d_mean: Matrix | None = None
    # None, beside a `d_mean`, where no σ depends on a parameter.
    d_log_sigma: Matrix | None = None


class Simulator(Protocol):
    """A model. It knows nothing of the measured values."""

    meter: Meter
    # The solver's relative and absolute tolerance; None for a model that is evaluated exactly.
    tolerances: tuple[float, float] | None

    def simulate(self, x: Vector, derivatives: bool, accuracy: Accuracy) -> Simulation:
        """Raises `SimulationError`."""
        ...


@dataclass(frozen=True)
class Data:
    """The measurements, on the scales of their transformations, each series in time order."""

    values: Vector
    laplace: Mask
    log_base: Vector
    # −1 for a measurement not yet made.
    series: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def normal(cls, values: Vector) -> "Data":
        """One series with normal noise on the linear scale."""
        count = len(values)
        return cls(values, np.zeros(count, bool), np.zeros(count), np.zeros(count, np.int64))

    @cached_property
    def constant(self) -> float:
        """What the transformations add to −log L, less the constant of any row not yet measured."""
        logged = self.log_base > 0
        bases = self.log_base[logged]
        jacobian = np.sum(bases * self.values[logged] + np.log(bases))
        return float(jacobian - HALF_LOG_TWO_PI * np.sum(self.series < 0))


class Rows(NamedTuple):
    """A simulation set against the data: the `source` of a `TermLikelihood`'s evaluations."""

    simulation: Simulation
    sigma: Vector
    residuals: Vector
    by_mean: Vector
    by_log_sigma: Vector
    prior: Evaluation | None


class TermLikelihood(Likelihood):
    """Normal or Laplace terms, with an optional prior.

    With `weights`, σ is those times the one factor that fits best. The objective is then
    n/2 · log of the weighted sum of squares, whose rises do not depend on the noise's size.
    """

    def __init__(
        self,
        simulator: Simulator,
        data: Data,
        box: Box,
        prior: Likelihood | None = None,
        weights: Vector | None = None,
    ) -> None:
        self.simulator = simulator
        self.data = data
        self.box = box
        self.prior = prior
        self.weights = weights
        self.meter = simulator.meter
        self.has_tolerances = simulator.tolerances is not None

    def on_data(self, values: Vector) -> "TermLikelihood":
        other = copy.copy(self)
        other.data = replace(self.data, values=values)
        return other

    def evaluate(self, x: Vector, derivatives: bool = False) -> Evaluation:
        try:
            simulation = self.simulator.simulate(x, derivatives, self.accuracy)
        except SimulationError as error:
            return Evaluation.failed(x, error)
        prior = self.prior.evaluate(x, derivatives) if self.prior else None
        return self.assemble(x, simulation, prior)

    def reassemble(self, point: Evaluation) -> Evaluation:
        """Another likelihood's evaluation of the same model, on these data, with no simulation."""
        return self.assemble(point.x, point.source.simulation, point.source.prior)

    @np.errstate(all="ignore")
    def assemble(self, x: Vector, simulation: Simulation, prior: Evaluation | None) -> Evaluation:
        data, sigma = self.data, simulation.sigma
        if prior is not None and prior.failure:
            return prior
        if self.weights is not None:
            sigma = self.weights * self._best_factor(simulation.mean, self.weights)
        if not sigma.min() > 0:
            return Evaluation.failed(x, "a standard deviation of the noise is not positive")
        value, *slopes = row_terms(simulation.mean, sigma, data.values, data.laplace)
        value += data.constant + (prior.value if prior else 0.0)
        if not np.isfinite(value):
            return Evaluation.failed(x, "the model gave a value that is not finite")
        rows = Rows(simulation, sigma, slopes[0], slopes[1], slopes[2], prior)
        if simulation.d_mean is None:
            return Evaluation(x, value, source=rows)

        gradient = self._gradient(rows, rows)
        scaled = simulation.d_mean / sigma[:, None]
        smooth, kinks, beyond = scaled, None, None
        if data.laplace.any():
            smooth = scaled[~data.laplace]
            kinks = Kinks(rows.residuals[data.laplace], scaled[data.laplace])
        fisher = smooth.T @ smooth
        if self.weights is not None:
            beyond = np.outer(gradient, gradient) * (-2 / len(data))
        elif simulation.d_log_sigma is not None:
            noise, beyond = noise_curvature(
                scaled, simulation.d_log_sigma, rows.residuals, data.laplace
            )
            fisher += noise
        if prior is not None and prior.fisher is not None:
            fisher += prior.fisher
        if not np.isfinite(fisher.sum() + gradient.sum()):
            return Evaluation.failed(x, "the model gave a derivative that is not finite")
        return Evaluation(x, value, gradient, fisher, beyond, kinks, source=rows)

    def frozen_gradient(self, reference: Evaluation, trial: Evaluation) -> Vector:
        gradient = self._gradient(reference.source, trial.source)
        prior = reference.source.prior
        if prior is not None and prior.fisher is not None:
            gradient += prior.fisher @ (trial.x - reference.x)
        return gradient

    def propagated_error(self, point: Evaluation) -> float:
        rows: Rows = point.source
        relative, absolute = self.simulator.tolerances or (0.0, 0.0)
        relative = max(relative, float(np.spacing(1.0)))
        bases, mean = self.data.log_base, rows.simulation.mean
        errors = relative * abs(mean) + absolute
        logged = bases > 0
        errors[logged] = (relative + absolute * np.exp(-(bases * mean)[logged])) / bases[logged]
        terms = 0.5 * rows.residuals**2 + abs(np.log(rows.sigma)) + 1
        rounding = len(mean) * np.spacing(1.0) * terms.sum()
        second_order = 0.5 * np.sum((errors / rows.sigma) ** 2)
        return float(abs(rows.by_mean) @ errors + second_order + rounding)

    def _best_factor(self, mean: Vector, weights: Vector) -> float:
        residuals, data = (mean - self.data.values) / weights, self.data.values / weights
        # A perfect fit has no noise to estimate: rounding is all that is left.
        floor = 1e-30 * (data @ data) + 1e-280
        return float(np.sqrt((residuals @ residuals + floor) / len(data)))

    def _gradient(self, derivatives: Rows, slopes: Rows) -> Vector:
        simulation = derivatives.simulation
        gradient = slopes.by_mean @ np.asarray(simulation.d_mean)
        if self.weights is None and simulation.d_log_sigma is not None:
            gradient += slopes.by_log_sigma @ simulation.d_log_sigma
        if derivatives.prior is not None:
            gradient += np.asarray(derivatives.prior.gradient)
        return gradient
