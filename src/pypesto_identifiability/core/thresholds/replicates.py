"""One replicate of a bootstrap: its free fit, and for each quantity a fit with that held.

Any point with the held value bounds the held minimum from above. The free fit's quadratic model
gives a good one for a simulation without derivatives. Most rises are far too small to be the
quantile, and such a bound is all that they need.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.likelihood import Evaluation, Purpose, Reading, SimulationError
from ..likelihood.terms import TermLikelihood
from ..optimize.constants import TRUST
from ..optimize.constrained import Corrector, Holds, Relay, Solver, refit
from ..optimize.fit import Optimum, unevaluated
from ..optimize.quadratic_model import Local, QuadraticModel, moved
from ..optimize.value_steps import broyden_steps, evaluate_step
from ..profile.continuation import State, constraint_of
from ..profile.intervals import Quantity
from ..workspace import Workspace
from .bootstrap import Bootstrap, Fitted

# How closely each replicate is fitted: far inside the Monte Carlo error of any threshold.
FIT_TOLERANCE = 0.01
# The steps of a replicate's free fit, and of a held one, which starts beside its minimum.
FREE_ITERATIONS, HELD_ITERATIONS = 60, 40
# A replicate that fails is tried again with short first steps.
CAUTIOUS_DAMPING = 30.0
# A bound is lowered while a step without derivatives promises so much.
BOUND_TOLERANCE = 0.03
# A prediction is held to within this many of its standard errors.
HELD_PRECISION = 0.05
# Up to this many standard errors, the profile's slope corrects for what the hold has missed.
MAX_CORRECTED_MISS = 0.2


class HeldQuantity(NamedTuple):
    """What a replicate's held fit keeps at the original fit's value."""

    coordinates: tuple[int, ...] = ()
    prediction: int | None = None
    value: float = np.nan

    @classmethod
    def of(cls, quantity: Quantity, estimate: float) -> "HeldQuantity":
        if quantity.is_prediction:
            return cls((), quantity.position, estimate)
        return cls((quantity.position,))


class Minimum(NamedTuple):
    """Of a replicate's objective, free or with a quantity held."""

    objective: float = np.nan
    converged: bool = True
    # Whether it is the objective at a point that was not refitted, and so may be too high.
    is_bound: bool = False
    failure: str = ""


class Replicate(NamedTuple):
    """One replicate's free fit, and a held one for each target."""

    x: Vector
    # The objective of the original data there.
    original: float
    free: Minimum
    held: tuple[Minimum, ...]

    @classmethod
    def failed(cls, task: "ReplicateTask", reason: str) -> "Replicate":
        failure = Minimum(failure=reason)
        return cls(task.fit.x, np.inf, failure, (failure,) * len(task.targets))

    @property
    def rises(self) -> Vector:
        """NaN where a fit has failed."""
        return np.maximum([each.objective - self.free.objective for each in self.held], 0.0)

    def bounds_from(self, limits: Vector) -> list[int]:
        """The targets whose rise is only a bound, and not under their limit."""
        is_bound = [each.is_bound for each in self.held]
        return np.flatnonzero(is_bound & (self.rises >= limits)).tolist()


class ReplicateTask(NamedTuple):
    number: int
    bootstrap: Bootstrap
    fitted: Fitted
    fit: Optimum
    targets: Sequence[HeldQuantity]
    # For each target, the rise up to which a bound will do.
    limits: Vector
    # The same replicate, as it was fitted with higher limits.
    earlier: Replicate | None = None


def fit_replicate(workspace: Workspace, task: ReplicateTask) -> Replicate:
    """Draw one replicate here, so that no engine can hand the worker the original data."""
    terms = workspace.likelihood
    assert isinstance(terms, TermLikelihood)
    terms = terms.on_data(task.bootstrap.draw(task.fitted, workspace.rng(1, task.number)))
    found = _ReplicateFit(workspace, terms.at(Purpose.TRACE), task, TRUST.initial_damping).run()
    if np.isnan(found.rises).any():
        again = _ReplicateFit(workspace, terms.at(Purpose.REPORT), task, CAUTIOUS_DAMPING).run()
        found = min(found, again, key=lambda replicate: np.isnan(replicate.rises).sum())
    return found


class _ReplicateFit:
    def __init__(
        self, workspace: Workspace, terms: TermLikelihood, task: ReplicateTask, damping: float
    ) -> None:
        self.workspace, self.terms, self.task = workspace, terms, task
        # The model is the same at the original fit, so this start costs no simulation.
        point = terms.reassemble(task.fit.local.point)
        self.free = self.origin = Local(point, damping=damping, confident=False)
        # Predictions at the free fit, by their index.
        self.readings: dict[int, Reading] = {}

    def run(self) -> Replicate:
        task, original = self.task, self.workspace.likelihood
        assert isinstance(original, TermLikelihood)
        self.free = self._free_fit(unevaluated(task.earlier.x) if task.earlier else self.origin)
        if failure := _failure(self.free):
            return Replicate.failed(task, failure)
        held = list(task.earlier.held) if task.earlier else [Minimum()] * len(task.targets)
        due = task.earlier.bounds_from(task.limits) if task.earlier else range(len(held))
        self._read([task.targets[column] for column in due])
        for column in due:
            try:
                # A bound that is asked for again has proved too high.
                limit = -np.inf if task.earlier else task.limits[column]
                held[column], local = self._held_fit(task.targets[column], limit)
            except SimulationError as error:
                held[column] = Minimum(failure=str(error))
                continue
            if local.point.value < _minimum(self.free).objective - FIT_TOLERANCE:
                # The free fit has missed the optimum.
                again = self._free_fit(local)
                self.free = local if again.point.failure else again
                self._read([task.targets[later] for later in due if later > column])
        point = self.free.point
        return Replicate(
            point.x, original.reassemble(point).value, _minimum(self.free), tuple(held)
        )

    def _free_fit(self, start: Local) -> Local:
        solver = self._solver(FREE_ITERATIONS)
        return refit(self.terms, Holds(), start, solver, FIT_TOLERANCE / 2).local

    def _solver(self, iterations: int) -> Solver:
        """Whichever optimizer finds the way, the corrector decides whether a fit has converged.

        A held fit that was less thorough than the free one would inflate the rise.
        """
        optimizer, corrector = self.workspace.optimizer, Corrector(iterations, thorough=True)
        return Relay(optimizer, corrector) if optimizer else corrector

    def _read(self, targets: Sequence[HeldQuantity]) -> None:
        """All predictions share one simulation. If it fails, each is read on its own later."""
        which = [each.prediction for each in targets if each.prediction is not None]
        self.readings, functions = {}, self.workspace.functions
        if functions and which and self.free.point.gradient is not None:
            with suppress(SimulationError):
                x, purpose = self.free.point.x, self.terms.purpose
                values, slopes = functions.evaluate(x, which, True, purpose)
                readings = map(Reading, values, np.asarray(slopes))
                self.readings = dict(zip(which, readings, strict=True))

    def _held_fit(self, target: HeldQuantity, limit: float) -> tuple[Minimum, Local]:
        """A bound will do for a rise of up to `limit`. Raises `SimulationError`."""
        ceiling = _minimum(self.free).objective + limit
        if target.prediction is None:
            return self._with_coordinates(Holds(target.coordinates), ceiling)
        return self._with_prediction(target.prediction, target.value, ceiling)

    def _with_coordinates(self, holds: Holds, ceiling: float) -> tuple[Minimum, Local]:
        terms, origin, free = self.terms, self.origin, self.free
        held, start = list(holds.coordinates), origin
        if np.array_equal(origin.point.x[held], free.point.x[held]):
            start = free
        elif free.point.gradient is not None and len(held) < (~terms.box.pinned).sum():
            model, damping = QuadraticModel(free, terms.box, held), TRUST.initial_damping
            trial = self._moved_back(model, held, damping)
            if trial.value <= ceiling:
                return Minimum(trial.value, is_bound=True), Local(trial)
            if trial.value < origin.point.value:
                trial = terms.evaluate(trial.x, derivatives=True)
            if trial.value < origin.point.value:
                start = moved(terms, replace(free, damping=damping), trial, model.units)
        solver = self._solver(HELD_ITERATIONS)
        found = refit(terms, holds, start, solver, FIT_TOLERANCE).local
        if _failure(found) or found.point.value > origin.point.value:
            found = refit(terms, holds, origin, solver, FIT_TOLERANCE).local
        if failure := _failure(found):
            raise SimulationError(failure)
        return _minimum(found), found

    def _moved_back(self, model: QuadraticModel, held: list[int], damping: float) -> Evaluation:
        """The free fit with the held values, and the others refitted by its Jacobian."""
        terms, x = self.terms, self.free.point.x.copy()
        shifts = self.origin.point.x[held] - x[held]
        # Further away the model says nothing of how the others move.
        if abs(shifts / model.units[held]).max() <= 1:
            x = model.destination(model.shifted(dict(zip(held, shifts, strict=True)), damping).move)
        x[held] = self.origin.point.x[held]
        trial = terms.projected(terms.evaluate(x), model.movable)
        if trial.failure:
            return trial
        return broyden_steps(terms, self.free, model, trial, damping, BOUND_TOLERANCE)[0]

    def _with_prediction(self, index: int, value: float, ceiling: float) -> tuple[Minimum, Local]:
        terms, free, quantity = self.terms, self.free, Quantity(index, is_prediction=True)
        constraint = constraint_of(terms, self.workspace.functions, quantity, terms.purpose)
        if reading := self.readings.get(index):
            local = replace(free, point=replace(free.point, reading=reading))
            state = State(local, reading.value, 0.0, Holds())
        elif failure := (state := constraint.begin(free)).failure:
            raise SimulationError(failure)
        assert state.local.point.reading is not None
        spread = constraint.spread(state)
        holds = constraint.holds_at(state, value - state.value, spread / 2)

        def at_value(objective: float, reached: float, slope: float) -> float:
            """The slope makes up for what is left of the miss. The original fit has none."""
            is_near = abs(value - reached) <= MAX_CORRECTED_MISS * spread
            corrected = objective + slope * (value - reached) if is_near else np.inf
            return min(corrected, self.origin.point.value)

        subproblem, damping = constraint.subproblem(state, holds), TRUST.initial_damping
        model = subproblem.model()
        step, gradient = model.step(damping), np.asarray(state.local.point.reading.gradient)
        if holds.penalty and model.point.value + step.change <= ceiling:
            trial = evaluate_step(
                subproblem.likelihood, model, step, damping, BOUND_TOLERANCE, derivatives=False
            )
            if trial.reading:
                # The penalty is stiff, and would magnify the step's error into a far steeper slope.
                slope = -holds.penalty.multiplier_at(state.value + gradient @ step.move)
                if (bound := at_value(trial.source.value, trial.reading.value, slope)) <= ceiling:
                    return Minimum(bound, is_bound=True), Local(trial.source)

        solver, slack = self._solver(HELD_ITERATIONS), HELD_PRECISION * spread
        state = constraint.refit(state.local, holds._replace(slack=slack), solver, FIT_TOLERANCE)
        if failure := _failure(state.local):
            raise SimulationError(failure)
        found = _minimum(state.local)
        lowest = at_value(found.objective, state.value, state.slope)
        return found._replace(objective=lowest), state.local


def _failure(local: Local) -> str | None:
    stuck = local.blocked and local.remaining > 10 * FIT_TOLERANCE
    return local.point.failure or (local.blocked if stuck else None)


def _minimum(local: Local) -> Minimum:
    """The objective, less any small decrease that the quadratic model still predicts."""
    remaining = local.remaining if local.remaining <= FIT_TOLERANCE else 0.0
    return Minimum(local.point.value - remaining, local.converged)
