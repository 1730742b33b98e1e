"""A likelihood that is a sum over measurements, and so can be taken on other data."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..kernels import HALF_LOG_TWO_PI, noise_curvature, row_terms
from .box import Box, Mask, Matrix, Vector, to_scaled
from .likelihood import Accuracy, Evaluation, Kinks, Likelihood, Meter, SimulationError
from .projection import Factors, best_factors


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

    @property
    def tolerances(self) -> tuple[float, float] | None:
        """The solver's relative and absolute tolerance; None for a model that is exact."""
        ...

    def simulate(self, x: Vector, derivatives: bool, accuracy: Accuracy) -> Simulation:
        """Raises `SimulationError`."""
        ...

    def tighten(self, points: Sequence[Vector]) -> bool:
        """See `Likelihood.tighten`."""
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

    has_rows = True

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
        self.factors: Factors | None = None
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

    def tighten(self, points: Sequence[Vector]) -> bool:
        return self.simulator.tighten(points)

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

    def find_factors(self, near: Vector) -> None:
        if self.factors is not None or self.prior is not None or self.data.laplace.any():
            return
        middle = self.box.finite(near).at_shares(np.random.default_rng(0).random(len(near)))
        # The second probe lies part of the way to a random point: far, but seldom saturated.
        points = [
            self.at(Accuracy.QUICK).evaluate(x, True) for x in (near, (3 * near + middle) / 4)
        ]
        if not any(point.failure for point in points):
            simulations = [(point.x, *point.source.simulation) for point in points]
            slopes = [(x, m, d, 0 * d if s is None else s) for x, m, _, d, s in simulations]
            self.factors = Factors.found_in(slopes, self.box, self.data.log_base)
            self.linear_parameters = self.factors.indices.tolist()

    @np.errstate(all="ignore")
    def projected(self, point: Evaluation, movable: Mask) -> Evaluation:
        if self.factors is None or point.failure or not movable[self.factors.indices].any():
            return point
        (indices, of_mean, of_sigma), rows, box = self.factors, point.source, self.box
        old, linear, free = rows.simulation, box.linear(point.x)[indices], movable[indices]
        least, most = np.where(
            free, box.linear(np.array([box.lower, box.upper]))[:, indices] / linear, 1.0
        )
        bases = self.data.log_base
        factors, mean, sigma = best_factors(
            of_mean, of_sigma, least, most, old.mean, rows.sigma, self.data.values, bases
        )
        x = point.x.copy()
        x[indices[free]] = to_scaled(linear * factors, box.log_base[indices])[free]
        found = self.assemble(box.clip(x), Simulation(mean, sigma), None)
        return found if found.value < point.value else point

    def broyden(self, reference: Evaluation, trial: Evaluation) -> Evaluation | None:
        old, new, move = reference.source.simulation, trial.source.simulation, trial.x - reference.x
        prior = self.prior.evaluate(trial.x, True) if self.prior else None
        # The surprise goes to the parameters that have moved the row the most (Schubert 1970).
        shares = old.d_mean**2 * move
        shares /= (shares @ move + 1e-300)[:, None]
        d_mean = old.d_mean + (new.mean - old.mean - old.d_mean @ move)[:, None] * shares
        found = self.assemble(
            trial.x, Simulation(new.mean, new.sigma, d_mean, old.d_log_sigma), prior
        )
        return None if found.failure else found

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
