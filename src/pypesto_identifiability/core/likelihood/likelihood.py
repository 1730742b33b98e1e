"""The interface between the methods and an objective J(θ) = −log L(θ) − log prior(θ).

A `Likelihood` must give J and its gradient. Its other methods are shortcuts that need the single
measurements, and by default do nothing.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from .box import Box, Mask, Matrix, Vector
from .error_control import ErrorControl
from .error_control import Purpose as Purpose


class SimulationError(Exception):
    """The model could not be evaluated at a point."""


@dataclass(slots=True)
class Meter:
    """A running count of simulations, and of the CPU time inside them."""

    objective_calls: int = 0
    gradient_calls: int = 0
    solver_seconds: float = 0.0

    def count(self, derivatives: bool) -> None:
        if derivatives:
            self.gradient_calls += 1
        else:
            self.objective_calls += 1


class Reading(NamedTuple):
    """A prediction at a point."""

    value: float
    gradient: Vector | None


class Kinks(NamedTuple):
    """The terms of an objective that are absolute values: Laplace residuals."""

    residuals: Vector
    jacobian: Matrix


@dataclass(frozen=True, slots=True)
class Evaluation:
    """The objective at one point. A failed one has an infinite value and a reason."""

    x: Vector
    value: float
    gradient: Vector | None = None
    # The curvature that first derivatives give; None where the objective has none to offer.
    fisher: Matrix | None = None
    # A further, indefinite part of the Hessian that is known without second derivatives.
    beyond_fisher: Matrix | None = None
    kinks: Kinks | None = None
    reading: Reading | None = None
    # What the likelihood that made this evaluation needs in order to reuse it.
    source: Any = None
    failure: str | None = None

    @classmethod
    def failed(cls, x: Vector, reason: object) -> "Evaluation":
        return cls(x, np.inf, failure=str(reason))


class Likelihood(ABC):
    """A negative log-likelihood (or log-posterior) over a box."""

    box: Box
    meter: Meter
    purpose = Purpose.REPORT
    # False where gradients come from finite differences of the objective itself.
    has_gradient = True
    # None for a model that is exact, or whose solver is not ours to set.
    error_control: ErrorControl | None = None
    # Whether a value comes with each row's residual, from which a Jacobian can be updated.
    has_rows = False
    # The parameters that `projected` fits.
    linear_parameters: Sequence[int] = ()

    @property
    def has_tolerances(self) -> bool:
        """Whether the purposes differ."""
        return self.error_control is not None

    def is_looser_than(self, purpose: Purpose) -> bool:
        """Whether asking for that purpose would give a more exact solve."""
        control = self.error_control
        return bool(control and control.slack_of(self.purpose) > control.slack_of(purpose))

    @abstractmethod
    def evaluate(self, x: Vector, derivatives: bool = False) -> Evaluation:
        """The objective at a point of the box. A failure is returned, never raised."""

    def frozen_gradient(self, reference: Evaluation, trial: Evaluation) -> Vector | None:
        """The gradient at `trial`, were the model's Jacobian still that of `reference`."""
        return None

    def projected(self, point: Evaluation, movable: Mask) -> Evaluation:
        """The point with its movable scales and σ set to their optima, by variable projection.

        It has no derivatives, so that a refit which continues from it must simulate it.
        """
        return point

    def without_derivatives(self, point: Evaluation) -> Evaluation:
        """The point for keeping: with many rows, the derivatives would fill the memory."""
        return Evaluation(point.x, point.value, reading=point.reading)

    def parts(self, point: Evaluation) -> Vector | None:
        """Each row's part of the objective, or of its sum of squares, and last the prior's."""
        return None

    def find_factors(self, near: Vector) -> None:
        """Learn which parameters `projected` can fit, if that is not known yet."""
        return

    def broyden(self, reference: Evaluation, trial: Evaluation) -> Evaluation | None:
        """`trial` with the derivatives that Broyden's update makes of those of `reference`."""
        return None

    def propagated_error(self, point: Evaluation) -> float:
        """The error of one evaluation, as the solver's tolerances and rounding predict it."""
        return 8 * float(np.spacing(abs(point.value)))

    def at(self, purpose: Purpose) -> Self:
        other = copy.copy(self)
        other.purpose = purpose
        return other


class Functions(Protocol):
    """Predictions: scalar functions of the parameters that may share simulations."""

    def evaluate(
        self,
        x: Vector,
        which: Sequence[int],
        derivatives: bool,
        purpose: Purpose,
        ahead: bool = False,
    ) -> tuple[Vector, Matrix | None]:
        """The chosen functions and their gradients. Raises `SimulationError`.

        `ahead` promises the same call of the likelihood next, which may then share the simulation.
        """
        ...

    def errors(self, index: int) -> tuple[float, float]:
        """A function's relative and absolute error."""
        ...
