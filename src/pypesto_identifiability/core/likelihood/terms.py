"""A likelihood that is a sum over the measurements, and so can be evaluated on other data too.

    −log L(θ) = Σᵢ termᵢ(meanᵢ(θ), σᵢ(θ), datumᵢ) + constant − log prior(θ)

A `Simulator` gives the means and the σ, and `Data` the terms. The curvature is that of Gauss and
Newton, JᵀJ with Jᵢⱼ = (∂meanᵢ/∂θⱼ) / σᵢ, to which a σ that varies adds its own information.
"""

import copy
import math
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from .box import Box, Mask, Matrix, Vector
from .continuous import noise_curvature
from .data import Data as Data
from .data import RowTerms
from .differences import updated_jacobian
from .error_control import ErrorControl
from .likelihood import Evaluation, Kinks, Likelihood, Meter, Purpose, SimulationError
from .projection import Factors, best_factors


class Simulation(NamedTuple):
    """The model's value and σ for each row, on the scale of the row's transformation."""

    # On a log scale, −inf where the model is 0. Only a row below a detection limit may have that.
    mean: Vector
    sigma: Vector
    d_mean: Matrix | None = None
    # None, beside a `d_mean`, where no σ depends on a parameter.
    d_log_sigma: Matrix | None = None
    # Of negative binomial counts. Their σ follows from it and the mean, and `d_log_sigma` is the
    # derivative of log 1/√size.
    size: float = np.inf


class Simulator(Protocol):
    """A model. It knows nothing of the measured values."""

    meter: Meter

    @property
    def error_control(self) -> ErrorControl | None:
        """None for a model that is exact."""
        ...

    def simulate(self, x: Vector, derivatives: bool, purpose: Purpose) -> Simulation:
        """Raises `SimulationError`."""
        ...


class Rows(NamedTuple):
    """A simulation set against the data: the `source` of a `TermLikelihood`'s evaluations."""

    simulation: Simulation
    sigma: Vector
    terms: RowTerms
    prior: Evaluation | None

    @property
    def residuals(self) -> Vector:
        return self.terms.residuals


class TermLikelihood(Likelihood):
    """The terms of some `Data`, with an optional prior.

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
        self.error_control = simulator.error_control

    def on_data(self, values: Vector) -> "TermLikelihood":
        other = copy.copy(self)
        other.data = self.data.recording(values)
        return other

    def evaluate(self, x: Vector, derivatives: bool = False) -> Evaluation:
        try:
            simulation = self.simulator.simulate(x, derivatives, self.purpose)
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
        if data.censoring is not None:
            sigma = data.censoring.usable_sigma(simulation.mean, sigma)
        # A density shows such a σ by a value that is not finite, but a probability may not.
        if data.has_discrete and not sigma.min() > 0:
            return self._failed(x, sigma)
        terms = data.terms(simulation.mean, sigma, simulation.size)
        value = float(terms.values.sum()) + data.constant + (prior.value if prior else 0.0)
        if not math.isfinite(value):
            return self._failed(x, sigma)
        if data.censoring is not None and simulation.d_mean is not None:
            simulation = _with_finite_slopes(simulation, self._certain(terms))
        rows = Rows(simulation, sigma, terms, prior)
        if simulation.d_mean is None:
            return Evaluation(x, value, source=rows)

        gradient = self._gradient(rows, rows)
        scaled = _weighted(simulation.d_mean / sigma[:, None], terms.mean_weights)
        smooth, kinks, beyond = scaled, None, None
        if data.has_kinks:
            smooth = scaled[~data.kinked]
            kinks = Kinks(terms.residuals[data.kinked], scaled[data.kinked])
        fisher = smooth.T @ smooth
        if self.weights is not None:
            beyond = np.outer(gradient, gradient) * (-2 / len(data))
        elif simulation.d_log_sigma is not None:
            d_noise = _weighted(simulation.d_log_sigma, terms.noise_weights)
            noise, beyond = noise_curvature(scaled, d_noise, terms.residuals, data.kinked)
            fisher += noise
        if prior is not None and prior.fisher is not None:
            fisher += prior.fisher
        if not math.isfinite(fisher.sum() + gradient.sum()):
            return Evaluation.failed(x, "the model gave a derivative that is not finite")
        return Evaluation(x, value, gradient, fisher, beyond, kinks, source=rows)

    def _failed(self, x: Vector, sigma: Vector) -> Evaluation:
        if sigma.min() > 0:
            return Evaluation.failed(x, "the model gave a value that is not finite")
        if self.data.counts:
            return Evaluation.failed(x, "an expected count or its size is not positive")
        return Evaluation.failed(x, "a standard deviation of the noise is not positive")

    def frozen_gradient(self, reference: Evaluation, trial: Evaluation) -> Vector:
        gradient = self._gradient(reference.source, trial.source)
        prior = reference.source.prior
        if prior is not None and prior.fisher is not None:
            gradient += prior.fisher @ (trial.x - reference.x)
        return gradient

    def find_factors(self, near: Vector) -> None:
        if self.factors is not None or not self.data.has_normal_noise:
            return
        probes = []
        for x in (near, self.box.towards_random(near)):
            point = self.at(Purpose.REFINE).evaluate(x, True)
            # A model of 0 does not show which factors its row has.
            if point.failure or np.isinf(point.source.simulation.mean).any():
                return
            mean, _, d_mean, d_log_sigma = point.source.simulation[:4]
            probes.append((x, mean, d_mean, 0 * d_mean if d_log_sigma is None else d_log_sigma))
            found = Factors.found_in(probes, self.box, self.data.log_base)
            if not found.indices.size:
                break
        # The closed forms are those of normal terms.
        normal = ~((found.of_mean | found.of_sigma) & self.data.discrete).any(axis=1)
        self.factors = Factors._make(part[normal] for part in found)
        self.linear_parameters = self.factors.indices.tolist()

    def projected(self, point: Evaluation, movable: Mask) -> Evaluation:
        if self.factors is None or point.failure or not movable[self.factors.indices].any():
            return point
        rows, box, data = point.source, self.box, self.data
        x, mean, sigma = best_factors(
            *self.factors,
            *(point.x, box.lower, box.upper, box.log_base, movable),
            *(rows.simulation.mean, rows.sigma, data.values, data.log_base),
        )
        # The closed forms ignore the prior, so the new point is kept only if it is better.
        prior = self.prior.evaluate(x) if self.prior else None
        found = self.assemble(x, Simulation(mean, sigma), prior)
        return found if found.value < point.value else point

    @np.errstate(invalid="ignore")
    def broyden(self, reference: Evaluation, trial: Evaluation) -> Evaluation | None:
        old, new, move = reference.source.simulation, trial.source.simulation, trial.x - reference.x
        prior = self.prior.evaluate(trial.x, True) if self.prior else None
        d_mean = updated_jacobian(old.d_mean, move, new.mean - old.mean)
        updated = new._replace(d_mean=d_mean, d_log_sigma=old.d_log_sigma)
        found = self.assemble(trial.x, updated, prior)
        return None if found.failure else found

    def propagated_error(self, point: Evaluation) -> float:
        rows: Rows = point.source
        errors = self.solver_errors(rows)
        terms = 0.5 * rows.residuals**2 + abs(np.log(rows.sigma)) + 1
        rounding = len(errors) * np.spacing(1.0) * terms.sum()
        second_order = 0.5 * np.sum((errors / rows.sigma) ** 2)
        return float(abs(rows.terms.by_mean) @ errors + second_order + rounding)

    @np.errstate(all="ignore")
    def solver_errors(self, rows: Rows) -> Vector:
        """The error of each row's mean that the tolerances allow, or 0 where that cannot matter."""
        relative, absolute = self.error_control.tolerances if self.error_control else (0.0, 0.0)
        relative = max(relative, float(np.spacing(1.0)))
        bases, mean = self.data.log_base, rows.simulation.mean
        errors = relative * abs(mean) + absolute
        logged = bases > 0
        errors[logged] = (relative + absolute * np.exp(-(bases * mean)[logged])) / bases[logged]
        if self.data.censoring is not None:
            # Far below a detection limit, the model's log may be unknown without any harm.
            errors[self._certain(rows.terms)] = 0.0
        return errors

    def without_derivatives(self, point: Evaluation) -> Evaluation:
        rows = point.source
        light = rows and rows._replace(
            simulation=rows.simulation._replace(d_mean=None, d_log_sigma=None)
        )
        return replace(super().without_derivatives(point), source=light)

    def parts(self, point: Evaluation) -> Vector | None:
        if (rows := point.source) is None:
            return None
        values = rows.terms.values
        if self.weights is not None:
            values = ((rows.simulation.mean - self.data.values) / self.weights) ** 2
        return np.append(values, rows.prior.value if rows.prior else 0.0)

    def _certain(self, terms: RowTerms) -> Mask:
        """The censored rows whose probability is 1, to rounding."""
        return self.data.discrete & (terms.values < np.spacing(1.0))

    def _best_factor(self, mean: Vector, weights: Vector) -> float:
        residuals, data = (mean - self.data.values) / weights, self.data.values / weights
        # A perfect fit has no noise to estimate: rounding is all that is left.
        floor = 1e-30 * (data @ data) + 1e-280
        return float(np.sqrt((residuals @ residuals + floor) / len(data)))

    def _gradient(self, derivatives: Rows, slopes: Rows) -> Vector:
        simulation = derivatives.simulation
        gradient = slopes.terms.by_mean @ np.asarray(simulation.d_mean)
        if self.weights is None and simulation.d_log_sigma is not None:
            gradient += slopes.terms.by_log_sigma @ simulation.d_log_sigma
        if derivatives.prior is not None:
            gradient += np.asarray(derivatives.prior.gradient)
        return gradient


def _with_finite_slopes(simulation: Simulation, certain: Mask) -> Simulation:
    """A row with the probability 1 adds nothing to any derivative, though log 0 has none."""
    d_mean, d_log_sigma = (
        None if slopes is None else np.where(certain[:, None] & ~np.isfinite(slopes), 0.0, slopes)
        for slopes in (simulation.d_mean, simulation.d_log_sigma)
    )
    return simulation._replace(d_mean=d_mean, d_log_sigma=d_log_sigma)


def _weighted(jacobian: Matrix, weights: Vector | None) -> Matrix:
    return jacobian if weights is None else jacobian * np.sqrt(weights)[:, None]
