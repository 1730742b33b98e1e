"""`refit`: the one way to an optimizer, with coordinates or a prediction held.

A coordinate is held by leaving it out. A prediction g is held at c by the augmented Lagrangian

    J(θ) + μ (g(θ) − c) + ½ ((g(θ) − c) / w)²,    μ ← μ + (g(θ) − c) / w²

(Nocedal and Wright, Numerical Optimization, section 17.3).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.differences import updated_jacobian
from ..likelihood.likelihood import (
    Evaluation,
    Functions,
    Likelihood,
    Purpose,
    Reading,
    SimulationError,
)
from .constants import MULTIPLIERS, RESCUE
from .gauss_newton import correct
from .quadratic_model import Local
from .racing import NO_RACE, Race
from .weak_directions import is_kinked, settle


class Solver(Protocol):
    """An optimizer."""

    @property
    def uses_derivatives(self) -> bool: ...

    def tolerance(self, objective: float) -> float:
        """How far above a minimum of that size it may stop."""
        ...

    def minimize(
        self, likelihood: Likelihood, held: Sequence[int], start: Local, tolerance: float
    ) -> Local: ...


@dataclass(frozen=True)
class Corrector:
    """Our own optimizer. A `thorough` one searches weak directions, and hands over on a stall.

    It gives up where it has lost its `race`. `stop` is a tolerance that the user has set.
    """

    iterations: int = 12
    thorough: bool = False
    rescues: Sequence[Solver] = ()
    race: Race = NO_RACE
    stop: float | None = None
    uses_derivatives = True

    def tolerance(self, objective: float) -> float:
        return 1e-6 if self.stop is None else self.stop

    def minimize(
        self, likelihood: Likelihood, held: Sequence[int], start: Local, tolerance: float
    ) -> Local:
        tolerance = tolerance if self.stop is None else self.stop
        descend = settle if self.thorough else correct
        local = descend(likelihood, held, start, tolerance, self.iterations, self.race)
        for rescue in self.rescues:
            for _ in range(1 if rescue.uses_derivatives else RESCUE.restarts):
                stalled = not local.converged or local.remaining > max(
                    RESCUE.stalled * tolerance, RESCUE.least_stall
                )
                kinked = is_kinked(likelihood, held, local)
                if local.point.failure or not (stalled or kinked):
                    return local
                if kinked and rescue.uses_derivatives:
                    break
                rescued = rescue.minimize(likelihood, held, local, tolerance)
                if not rescued.point.value < local.point.value - tolerance / 3:
                    break
                again = settle(likelihood, held, rescued, tolerance, self.iterations)
                local = local if again.point.failure else again
        return local


@dataclass(frozen=True)
class Relay:
    """One optimizer, and then another from where it has stopped."""

    first: Solver
    second: Solver
    uses_derivatives = True

    def tolerance(self, objective: float) -> float:
        return self.second.tolerance(objective)

    def minimize(
        self, likelihood: Likelihood, held: Sequence[int], start: Local, tolerance: float
    ) -> Local:
        found = self.first.minimize(likelihood, held, start, tolerance)
        return self.second.minimize(likelihood, held, found, tolerance)


@dataclass(frozen=True)
class Penalty:
    """The augmented Lagrangian's terms, which draw a prediction to its target."""

    target: float
    multiplier: float
    # A miss of one width costs ½.
    width: float

    def multiplier_at(self, value: float) -> float:
        return self.multiplier + (value - self.target) / self.width**2

    def cost(self, value: float) -> float:
        miss = value - self.target
        return self.multiplier * miss + 0.5 * (miss / self.width) ** 2

    def apply(self, point: Evaluation) -> Evaluation:
        if point.reading is None:
            return point
        value, slope = point.reading
        penalised = replace(point, value=point.value + self.cost(value), source=point)
        if slope is None or point.gradient is None:
            return penalised
        return replace(
            penalised,
            gradient=point.gradient + self.multiplier_at(value) * slope,
            fisher=None if point.fisher is None else point.fisher + self._stiffness(point),
        )

    def enter(self, local: Local) -> Local:
        return self._carry(local, self.apply(local.point), 1)

    def leave(self, local: Local) -> Local:
        return local if local.point.failure else self._carry(local, local.point.source, -1)

    def _carry(self, local: Local, point: Evaluation, sign: int) -> Local:
        # With no Fisher matrix the secant is the whole curvature, the penalty's included.
        if point.gradient is not None and point.fisher is None and local.secant is not None:
            return replace(local, point=point, secant=local.secant + sign * self._stiffness(point))
        return replace(local, point=point)

    def _stiffness(self, point: Evaluation) -> Vector:
        assert point.reading is not None
        slope = np.asarray(point.reading.gradient) / self.width
        return slope[:, None] * slope


class _Wrapper(Likelihood):
    def __init__(self, inner: Likelihood) -> None:
        self.inner = inner
        self.box, self.meter, self.purpose = inner.box, inner.meter, inner.purpose
        self.has_gradient, self.error_control = inner.has_gradient, inner.error_control
        self.has_rows = inner.has_rows

    def at(self, purpose: Purpose) -> Self:
        other = super().at(purpose)
        other.inner = self.inner.at(purpose)
        return other


class WithReading(_Wrapper):
    """A likelihood whose evaluations also carry one prediction."""

    def __init__(self, inner: Likelihood, functions: Functions, index: int) -> None:
        super().__init__(inner)
        self.functions, self.index = functions, index

    def evaluate(self, x: Vector, derivatives: bool = False) -> Evaluation:
        try:
            reading = self.reading(x, derivatives, ahead=True)
        except SimulationError as error:
            return Evaluation.failed(x, error)
        point = self.inner.evaluate(x, derivatives)
        return point if point.failure else replace(point, reading=reading)

    def read(self, point: Evaluation) -> Evaluation:
        """An evaluation of the inner likelihood, with the reading added."""
        try:
            return point if point.failure else replace(point, reading=self.reading(point.x, True))
        except SimulationError as error:
            return Evaluation.failed(point.x, error)

    def reading(self, x: Vector, derivatives: bool, ahead: bool = False) -> Reading:
        values, slopes = self.functions.evaluate(x, [self.index], derivatives, self.purpose, ahead)
        return Reading(values[0], None if slopes is None else slopes[0])

    def frozen_gradient(self, reference: Evaluation, trial: Evaluation) -> Vector | None:
        return self.inner.frozen_gradient(reference, trial)

    def broyden(self, reference: Evaluation, trial: Evaluation) -> Evaluation | None:
        updated, old, new = self.inner.broyden(reference, trial), reference.reading, trial.reading
        if updated is None or old is None or new is None:
            return None
        slopes, move = np.asarray(old.gradient)[None], trial.x - reference.x
        [slope] = updated_jacobian(slopes, move, np.array([new.value - old.value]))
        return replace(updated, reading=Reading(new.value, slope))


class AugmentedLagrangian(_Wrapper):
    """A likelihood with a reading, and a penalty on it."""

    def __init__(self, inner: Likelihood, penalty: Penalty) -> None:
        super().__init__(inner)
        self.penalty = penalty

    def evaluate(self, x: Vector, derivatives: bool = False) -> Evaluation:
        return self.penalty.apply(self.inner.evaluate(x, derivatives))

    def frozen_gradient(self, reference: Evaluation, trial: Evaluation) -> Vector | None:
        gradient = self.inner.frozen_gradient(reference.source, trial.source)
        if gradient is None or reference.reading is None or trial.reading is None:
            return None
        force = self.penalty.multiplier_at(trial.reading.value)
        return gradient + force * np.asarray(reference.reading.gradient)

    def broyden(self, reference: Evaluation, trial: Evaluation) -> Evaluation | None:
        updated = self.inner.broyden(reference.source, trial.source)
        return updated and self.penalty.apply(updated)


class Holds(NamedTuple):
    """What a refit keeps: coordinates where the start has them, and a prediction at a target.

    A minimum under any penalty is an exact point of the prediction's profile, so a tracer that
    does not mind where it lands leaves `slack`, the miss it accepts, infinite.
    """

    coordinates: tuple[int, ...] = ()
    penalty: Penalty | None = None
    slack: float = np.inf


class Refit(NamedTuple):
    local: Local
    # The penalty at whose minimum `local` lies.
    penalty: Penalty | None = None


def refit(
    likelihood: Likelihood, holds: Holds, start: Local, solver: Solver, tolerance: float
) -> Refit:
    """Minimise the objective under `holds`. A failure is in the returned point."""
    penalty, local, miss = holds.penalty, start, np.inf
    if penalty is None:
        return Refit(solver.minimize(likelihood, holds.coordinates, start, tolerance))
    for remaining in reversed(range(MULTIPLIERS.most_rounds)):
        penalised = AugmentedLagrangian(likelihood, penalty)
        local = penalty.leave(
            solver.minimize(penalised, holds.coordinates, penalty.enter(local), tolerance)
        )
        if local.point.reading is None:
            break
        value, before = local.point.reading.value, miss
        miss = abs(value - penalty.target)
        out_of_reach = (
            remaining < MULTIPLIERS.most_rounds - MULTIPLIERS.least_rounds and miss > 0.99 * before
        )
        if miss <= holds.slack or out_of_reach or not remaining:
            break
        width = (
            penalty.width / MULTIPLIERS.narrowing
            if miss > MULTIPLIERS.enough_progress * before
            else penalty.width
        )
        penalty = Penalty(penalty.target, penalty.multiplier_at(value), width)
    return Refit(local, penalty)
