"""One quantity held at a value: the same steps for a parameter and for a prediction.

At a constrained minimum the profile's slope is ∂J/∂θᵢ for a parameter, and minus the Lagrange
multiplier for a prediction (the envelope theorem). So it costs no further simulation.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.likelihood import Evaluation, Functions, Likelihood, Purpose
from ..optimize.constrained import (
    AugmentedLagrangian,
    Holds,
    Penalty,
    Refit,
    Solver,
    WithReading,
    refit,
)
from ..optimize.quadratic_model import Local, ModelStep, QuadraticModel, with_derivatives
from .constants import PREDICTOR
from .intervals import Point, Quantity


@dataclass(frozen=True, slots=True)
class State:
    """A point of a profile, with what is needed to go on from it."""

    local: Local
    value: float
    # The profile's slope, or NaN.
    slope: float
    holds: Holds
    # Whether it was refitted as tightly as an end is.
    settled: bool = False

    @property
    def objective(self) -> float:
        return self.local.point.value

    @property
    def failure(self) -> str | None:
        return self.local.point.failure

    @property
    def point(self) -> Point:
        return Point(self.value, self.objective, self.local.point.x, self.slope)


class PredictedStep(NamedTuple):
    """A step along the profile, as the local model sees it."""

    shift: float
    step: ModelStep
    # The change of the quantity, and of the objective.
    progress: float
    rise: float


class Subproblem(NamedTuple):
    """The unconstrained problem that a hold turns into, and the way back from it."""

    likelihood: Likelihood
    local: Local
    holds: Holds

    def model(self, fisher_only: bool = False) -> QuadraticModel:
        return QuadraticModel(self.local, self.likelihood.box, self.holds.coordinates, fisher_only)

    def leave(self, local: Local) -> Local:
        return self.holds.penalty.leave(local) if self.holds.penalty else local


class Constraint(ABC):
    """Refits a likelihood with one quantity held."""

    likelihood: Likelihood
    # The range of the quantity, and its scale.
    limits = (-np.inf, np.inf)
    log_base = 0.0

    def refit(self, start: Local, holds: Holds, solver: Solver, tolerance: float) -> State:
        return self.state(refit(self.likelihood, holds, start, solver, tolerance), holds)

    def differentiated(self, state: State) -> State:
        local = with_derivatives(self.likelihood, state.local)
        return (
            state
            if local is state.local
            else self.state(Refit(local, state.holds.penalty), state.holds)
        )

    def subproblem(self, state: State, holds: Holds | None = None) -> Subproblem:
        holds = holds or state.holds
        if holds.penalty is None:
            return Subproblem(self.likelihood, state.local, holds)
        return Subproblem(
            AugmentedLagrangian(self.likelihood, holds.penalty),
            holds.penalty.enter(state.local),
            holds,
        )

    @abstractmethod
    def begin(self, local: Local) -> State:
        """The state at a point that need not lie on the profile."""

    @abstractmethod
    def state(self, found: Refit, holds: Holds) -> State: ...

    @abstractmethod
    def value_at(self, point: Evaluation) -> float: ...

    @abstractmethod
    def unit(self, state: State) -> float:
        """The length of a large move of the quantity."""

    @abstractmethod
    def spread(self, state: State) -> float:
        """A length over which the profile surely rises by no more than about ½."""

    @abstractmethod
    def holds_at(self, state: State, shift: float, scale: float) -> Holds:
        """What keeps the quantity `shift` from its value; the profile changes over `scale`."""

    @abstractmethod
    def holds_beside(self, point: Point, value: float, scale: float) -> Holds:
        """What keeps the quantity at a value near a point of its profile, from any start."""

    @abstractmethod
    def placed(self, x: Vector, value: float) -> Vector:
        """A start near x for a refit at `value`."""

    @abstractmethod
    def forecaster(self, state: State, scale: float) -> Callable[[float, float], PredictedStep]:
        """A function from a shift and a damping to the step that makes it."""

    @abstractmethod
    def is_spent(self, state: State, direction: int) -> bool:
        """Whether the box lets the quantity go no further."""


class ParameterConstraint(Constraint):
    def __init__(self, likelihood: Likelihood, index: int) -> None:
        self.likelihood, self.index = likelihood, index
        box = likelihood.box
        self.limits = (box.lower[index], box.upper[index])
        self.log_base = box.log_base[index]
        self.holds = Holds((index,))

    def begin(self, local: Local) -> State:
        return self.state(Refit(local), self.holds)

    def state(self, found: Refit, holds: Holds) -> State:
        point = found.local.point
        slope = np.nan
        if point.gradient is not None and (
            point.fisher is not None or found.local.secant is not None
        ):
            # The gradient where the remaining correction would lead is the profile's slope.
            model = QuadraticModel(found.local, self.likelihood.box, holds.coordinates)
            move = model.step(found.local.damping).move
            if point.kinks is None:
                slope = point.gradient[self.index] + model.hessian[self.index] @ move
        return State(found.local, point.x[self.index], slope, holds)

    def value_at(self, point: Evaluation) -> float:
        return float(point.x[self.index])

    def unit(self, state: State) -> float:
        return float(QuadraticModel(state.local, self.likelihood.box).units[self.index])

    def spread(self, state: State) -> float:
        model = QuadraticModel(state.local, self.likelihood.box)
        curvature = abs(model.information[self.index, self.index])
        return float((curvature + model.units[self.index] ** -2) ** -0.5)

    def holds_at(self, state: State, shift: float, scale: float) -> Holds:
        return self.holds

    def holds_beside(self, point: Point, value: float, scale: float) -> Holds:
        return self.holds

    def placed(self, x: Vector, value: float) -> Vector:
        x = x.copy()
        x[self.index] = value
        return self.likelihood.box.clip(x)

    def forecaster(self, state: State, scale: float) -> Callable[[float, float], PredictedStep]:
        model = self.subproblem(state).model()

        def forecast(shift: float, damping: float) -> PredictedStep:
            step = model.shifted({self.index: shift}, damping)
            return PredictedStep(shift, step, shift, step.change)

        return forecast

    def is_spent(self, state: State, direction: int) -> bool:
        return bool(state.value == self.limits[direction > 0])


class PredictionConstraint(Constraint):
    def __init__(self, likelihood: Likelihood, functions: Functions, index: int) -> None:
        self.reader = self.likelihood = WithReading(likelihood, functions, index)

    def begin(self, local: Local) -> State:
        local = with_derivatives(self.reader.inner, local)
        local = replace(local, point=self.reader.read(local.point))
        if local.point.reading is None:
            return State(local, np.nan, np.nan, Holds())
        state = State(local, local.point.reading.value, 0.0, Holds())
        return replace(state, holds=self.holds_at(state, 0.0, self.unit(state) / 3))

    def state(self, found: Refit, holds: Holds) -> State:
        reading, penalty = found.local.point.reading, found.penalty
        if reading is None or penalty is None:
            return State(found.local, np.nan, np.nan, holds)
        holds = Holds(holds.coordinates, penalty)
        force = penalty.multiplier_at(reading.value)
        point = found.local.point
        if reading.gradient is not None and (
            point.fisher is not None or found.local.secant is not None
        ):
            model = QuadraticModel(
                penalty.enter(found.local), self.likelihood.box, holds.coordinates
            )
            force += (
                float(reading.gradient @ model.step(found.local.damping).move) / penalty.width**2
            )
        return State(found.local, reading.value, -force, holds)

    def value_at(self, point: Evaluation) -> float:
        return point.reading.value if point.reading else np.nan

    def unit(self, state: State) -> float:
        """Three standard errors: the prediction's own scale, whatever its value."""
        slope = self._slope(state)
        covariance = QuadraticModel(state.local, self.likelihood.box).covariance(1.0)
        error = np.sqrt(max(float(slope @ covariance @ slope), 0.0))
        return float(3 * error or 1e-6 * abs(state.value) or 1e-100)

    def spread(self, state: State) -> float:
        return self.unit(state) / 3

    def holds_at(self, state: State, shift: float, scale: float) -> Holds:
        return _penalty(state.value + shift, state.slope, scale)

    def holds_beside(self, point: Point, value: float, scale: float) -> Holds:
        slack = abs(value - point.value) / 2
        return _penalty(value, point.slope, PREDICTOR.penalty_width * scale)._replace(slack=slack)

    def placed(self, x: Vector, value: float) -> Vector:
        return self.likelihood.box.clip(x)

    def forecaster(self, state: State, scale: float) -> Callable[[float, float], PredictedStep]:
        subproblem = self.subproblem(state, self.holds_at(state, 0.0, scale))
        model, slope, penalty = subproblem.model(), self._slope(state), subproblem.holds.penalty
        assert penalty is not None

        def forecast(shift: float, damping: float) -> PredictedStep:
            step = model.step(damping, gradient=model.gradient - slope * (shift / penalty.width**2))
            progress = float(slope @ step.move)
            penalty_cost = (
                penalty.cost(state.value + progress) - progress * shift / penalty.width**2
            )
            return PredictedStep(shift, step, progress, step.change - penalty_cost)

        return forecast

    def is_spent(self, state: State, direction: int) -> bool:
        point, box = state.local.point, self.likelihood.box
        if point.reading is None or point.reading.gradient is None:
            return False
        slope = direction * point.reading.gradient
        room = np.where(slope > 0, box.upper - point.x, point.x - box.lower)
        return not room[slope != 0].any()

    def _slope(self, state: State) -> Vector:
        assert state.local.point.reading is not None
        return np.asarray(state.local.point.reading.gradient)


def _penalty(target: float, slope: float, scale: float) -> Holds:
    slope = 0.0 if np.isnan(slope) else slope
    width = PREDICTOR.penalty_width * min(scale, 2 / abs(slope) if slope else np.inf)
    return Holds((), Penalty(target, -slope, max(width, 1e-140)))


def constraint_of(
    likelihood: Likelihood, functions: Functions | None, quantity: Quantity, purpose: Purpose
) -> Constraint:
    if not quantity.is_prediction:
        return ParameterConstraint(likelihood.at(purpose), quantity.position)
    assert functions is not None
    return PredictionConstraint(likelihood.at(purpose), functions, quantity.position)
