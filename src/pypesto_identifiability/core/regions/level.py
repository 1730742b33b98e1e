"""The function whose zeros are a region's boundary, which is the level set where the rise is T.

    excess(v) = 2 (√(rise(v) · T) − T),   rise(v) = min { J(θ) : θ has the values v } − J(θ̂)

Near the boundary this is rise − T. Unlike that, it is linear along a ray where J is a parabola, so
the secant rule needs few steps.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Mask, Matrix, Vector
from ..likelihood.likelihood import Evaluation, Likelihood, Purpose, SimulationError
from ..optimize.constants import ALLOWED_ERROR, TRUST
from ..optimize.constrained import Holds, refit
from ..optimize.fit import Optimum
from ..optimize.quadratic_model import (
    Local,
    QuadraticModel,
    moved,
    with_derivatives,
)
from ..profile.widening import costly_bounds
from ..workspace import Runner, Workspace

# The fraction of the level's tolerance to which the other parameters are refitted.
REFIT_FRACTION = 0.02


class Goal(NamedTuple):
    """One region to be traced. The parameters beside `coordinates` are profiled unless pinned."""

    fit: Optimum
    coordinates: tuple[int, ...]
    rise: float
    # How far from the level a point of the boundary may lie, in the objective's units.
    tolerance: float
    # The least tolerance that the solver's noise allows.
    finest: float
    # The other optima that are not rejected.
    optima: tuple[Vector, ...] = ()

    @property
    def ceiling(self) -> float:
        return self.fit.objective + self.rise

    @property
    def floor(self) -> float:
        """Below this, a point is a better fit."""
        return self.fit.objective - max(self.tolerance, 2 * self.fit.noise, 1e-5)


class BelowFit(Exception):
    """A better point than the fit has turned up."""

    def __init__(self, x: Vector) -> None:
        self.x = x


def pinned(likelihood: Likelihood, which: Mask, x: Vector) -> Likelihood:
    other = copy.copy(likelihood)
    other.box = likelihood.box.pin(which, x)
    return other


class Level:
    """The objective at given values of the region's parameters, the others at their best.

    Its methods raise `SimulationError` and `BelowFit`.
    """

    def __init__(self, workspace: Workspace, goal: Goal, starts: Sequence[Vector]) -> None:
        self.workspace, self.goal, self.own = workspace, goal, workspace.likelihood
        self.held = list(goal.coordinates)
        loose_solves_suffice = goal.tolerance > 3 * ALLOWED_ERROR.polishing
        self.likelihood = self.own.at(Purpose.TRACE if loose_solves_suffice else Purpose.REPORT)
        self.profiles = int((~self.own.box.pinned).sum()) > len(self.held)
        # The profiled parameters whose bounds have cost something on the boundary.
        self.limited_by: set[int] = set()
        # The refits so far, for each valley of the profiled parameters. The lowest one counts.
        self._valleys = [[Local(Evaluation(x, np.nan))] for x in starts]
        self._known: dict[bytes, tuple[float, Local]] = {}
        self._at_fit = QuadraticModel(goal.fit.local, self.own.box, fisher_only=True)
        self._metric = np.linalg.inv(self._at_fit.covariance(1.0)[np.ix_(self.held, self.held)])

    def excess(self, values: Vector) -> float:
        """Negative inside the region, and positive outside."""
        rise = max(self._best(values)[0] - self.goal.fit.objective, 0.0)
        return 2 * (float(np.sqrt(rise * self.goal.rise)) - self.goal.rise)

    def gradient(self, values: Vector) -> Vector:
        local = self._best(values)[1]
        if self.profiles:
            model = QuadraticModel(local, self.own.box, self.held)
            fisher = QuadraticModel(local, self.own.box, self.held, fisher_only=True)
            self.limited_by.update(costly_bounds(fisher, self._at_fit, self.goal.rise))
            # What is left of the refit moves the gradient to first order, the value to second.
            rest = model.step(local.damping).move
            return np.asarray(model.gradient + model.hessian @ rest)[self.held]
        point = self.likelihood.evaluate(local.point.x, derivatives=True)
        if point.gradient is None:
            raise SimulationError(point.failure)
        return point.gradient[self.held]

    def _best(self, values: Vector) -> tuple[float, Local]:
        key = values.tobytes()
        if key not in self._known:
            if self.profiles:
                found = [self._refit(valley, values) for valley in self._valleys]
                local = min(found, key=lambda local: local.point.value)
            else:
                local = Local(self.own.evaluate(self.placed(self.goal.fit.x, values)))
            point = local.point
            if self.profiles and self.own.has_tolerances and not point.failure:
                point = self.own.evaluate(point.x)
            if point.failure:
                raise SimulationError(point.failure)
            if point.value < self.goal.floor:
                raise BelowFit(point.x)
            self._known[key] = point.value, local
        return self._known[key]

    def placed(self, x: Vector, values: Vector) -> Vector:
        moved_x = x.copy()
        moved_x[self.held] = values
        return moved_x

    def _refit(self, valley: list[Local], values: Vector) -> Local:
        offsets = np.array([local.point.x[self.held] for local in valley]) - values
        nearest = int(np.argmin(((offsets @ self._metric) * offsets).sum(axis=1)))
        valley[nearest] = near = with_derivatives(self.likelihood, valley[nearest])
        local, holds = self._predicted(near, values), Holds(self.goal.coordinates)
        tolerance = REFIT_FRACTION * self.goal.tolerance
        if self.workspace.optimizer and not local.point.failure:
            local = refit(self.likelihood, holds, local, self.workspace.optimizer, tolerance).local
        if not local.point.failure:
            local = refit(self.likelihood, holds, local, self.workspace.verifier(), tolerance).local
        rejected = local.point.value > self.goal.ceiling - self.goal.tolerance
        if rejected and local.blocked and local.remaining > self.goal.tolerance:
            # The other parameters press against failing simulations: that rise proves nothing.
            return Local(Evaluation.failed(local.point.x, local.blocked))
        if not local.point.failure:
            valley.append(replace(local, damping=min(local.damping, TRUST.initial_damping)))
        return local

    def _predicted(self, near: Local, values: Vector) -> Local:
        """A start for the refit: the others moved as the curvature says, or else left alone."""
        unmoved = self.placed(near.point.x, values)
        if near.point.failure:
            return Local(self.likelihood.evaluate(unmoved, derivatives=True))
        model = QuadraticModel(near, self.own.box, self.held)
        shifts = dict(zip(self.held, values - near.point.x[self.held], strict=True))
        step = model.shifted(shifts, TRUST.initial_damping)
        point = self.likelihood.evaluate(self.placed(model.destination(step.move), values), True)
        if point.value > near.point.value + step.change + self.goal.rise:
            other = self.likelihood.evaluate(unmoved, derivatives=True)
            point = min(point, other, key=lambda point: point.value)
        if point.failure:
            return Local(point)
        return moved(self.likelihood, near, point, model.units)


class LevelValues(NamedTuple):
    excesses: Vector
    # A parameter set that fits better than the fit.
    better: Vector | None = None


def read_level(runner: Runner, goal: Goal, batches: Sequence[Matrix]) -> list[Vector]:
    """`Level.excess` at each point of each batch, or NaN where it fails. Raises `BelowFit`."""
    found = runner.run("Mesh", _read_batch, [(goal, points) for points in batches])
    for each in found:
        if isinstance(each, LevelValues) and each.better is not None:
            raise BelowFit(each.better)
    return [
        each.excesses if isinstance(each, LevelValues) else np.full(len(points), np.nan)
        for each, points in zip(found, batches, strict=True)
    ]


def _read_batch(workspace: Workspace, task: tuple[Goal, Matrix]) -> LevelValues:
    goal, points = task
    level = Level(workspace, goal, [goal.fit.x, *goal.optima])
    excesses = np.full(len(points), np.nan)
    for row, values in enumerate(points):
        try:
            excesses[row] = level.excess(values)
        except SimulationError:
            continue
        except BelowFit as found:
            return LevelValues(excesses, found.x)
    return LevelValues(excesses)


def measure_noise(workspace: Workspace, task: tuple[Optimum, Matrix]) -> float:
    """The solver's error around the level. The bound that its tolerances give is far too wide."""
    (fit, points), own = task, workspace.likelihood
    if not own.has_tolerances:
        return fit.noise
    pairs = [(own.evaluate(x).value, own.at(Purpose.VERIFY).evaluate(x).value) for x in points]
    errors = [abs(ours - tight) for ours, tight in pairs if np.isfinite(ours + tight)]
    return float(np.median(errors)) if errors else fit.noise
