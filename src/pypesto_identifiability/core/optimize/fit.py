"""The fit: finding it, polishing it, and measuring how exactly the objective is known there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.likelihood import Accuracy, Evaluation, Likelihood
from ..workspace import Workspace
from .constrained import Corrector, Holds, refit
from .gauss_newton import open_damping
from .quadratic_model import INITIAL_DAMPING, Local, QuadraticModel, with_derivatives

# Looser tolerances are used only where they move the objective, and its minimum, by less.
HARMLESS_ERROR = 6e-4


@dataclass(frozen=True)
class Optimum:
    """A polished fit."""

    # With derivatives, at `accuracy`: the cheapest that was found to be harmless here.
    local: Local
    accuracy: Accuracy
    # At the problem's own tolerances, without sensitivities, like every witness.
    objective: float
    noise: float

    @property
    def x(self) -> Vector:
        return self.local.point.x


class Start(NamedTuple):
    """Where one start of a multistart ended."""

    x: Vector
    objective: float
    failure: str | None = None


def unevaluated(x: Vector) -> Local:
    return Local(Evaluation(x, np.nan))


def optimize_start(workspace: Workspace, x: Vector) -> Start:
    """One start of a multistart."""
    own = workspace.likelihood
    if workspace.optimizer is not None:
        local = refit(own, Holds(), unevaluated(x), workspace.optimizer, 0.0).local
        return Start(local.point.x, local.point.value, local.point.failure)
    best = own.evaluate(x)
    for accuracy in (Accuracy.ROUGH, Accuracy.QUICK) if own.has_tolerances else (Accuracy.OWN,):
        tolerance = 1e-4 if own.has_tolerances else 1e-10
        solver, start = Corrector(300, thorough=True), unevaluated(best.x)
        found = refit(own.at(accuracy), Holds(), start, solver, tolerance).local.point
        exact = own.evaluate(found.x)
        best = min(exact, best, key=lambda point: point.value)
        if abs(exact.value - found.value) < 5 * HARMLESS_ERROR:
            break
    return Start(best.x, best.value, best.failure)


def polish(workspace: Workspace, x: Vector) -> Optimum | str:
    """The optimum that x leads to, or the reason why it cannot be simulated."""
    own, local = workspace.likelihood, unevaluated(x)
    failure = ""
    for accuracy in Accuracy.ROUGH, Accuracy.QUICK, Accuracy.OWN:
        if accuracy is not Accuracy.OWN and not own.has_tolerances:
            continue
        likelihood = own.at(accuracy)
        if accuracy is not Accuracy.OWN:
            local = with_derivatives(likelihood, unevaluated(x))
            # Descending on a badly solved objective would lead away from the true optimum.
            if local.point.failure or abs(local.point.value - own.evaluate(x).value) > 0.01:
                local = unevaluated(x)
                continue
        tolerance = 1e-6 if own.has_tolerances else 1e-11
        found = refit(likelihood, Holds(), local, workspace.verifier(300), tolerance).local
        exact = own.evaluate(found.point.x)
        failure = found.point.failure or exact.failure or ""
        if not failure and (accuracy is Accuracy.OWN or _harmless(own, found, exact)):
            found = replace(found, damping=min(found.damping, INITIAL_DAMPING), confident=True)
            return Optimum(found, accuracy, exact.value, _noise(own, found, exact))
        x = x if failure else found.point.x
        local = unevaluated(x)
    return failure


def _harmless(own: Likelihood, found: Local, exact: Evaluation) -> bool:
    reference = own.evaluate(exact.x, derivatives=True)
    # At the problem's own tolerances, asking for sensitivities may change the value too.
    own_error = 0.0 if reference.failure else abs(reference.value - exact.value)
    if abs(found.point.value - exact.value) > HARMLESS_ERROR + 1.5 * own_error:
        return False
    if own_error > HARMLESS_ERROR or reference.gradient is None or found.point.gradient is None:
        return True
    model = QuadraticModel(found, own.box, fisher_only=True)
    error = reference.gradient - found.point.gradient
    shift = error @ model.covariance(open_damping(1e-3)) @ error / 2
    # At an optimum the gradient hides errors of scale, which the curvature shows.
    loose, exact_curvature = np.diag(model.hessian), np.diag(np.asarray(reference.fisher))
    agree = np.allclose(loose * model.units**2, exact_curvature * model.units**2, 0.3, 1e-4)
    return bool(shift <= HARMLESS_ERROR and agree)


def _noise(own: Likelihood, found: Local, exact: Evaluation) -> float:
    """The error of one evaluation: the larger of what is predicted and what is measured."""
    if own.has_tolerances:
        others = [own.at(Accuracy.TIGHT).evaluate(exact.x).value]
    else:
        # Moves too small to matter show the jitter of a solver that we cannot tighten.
        nudge = 1e-13 * np.maximum(abs(exact.x), 1e-3 * QuadraticModel(found, own.box).units)
        others = [own.evaluate(own.box.clip(exact.x + sign * nudge)).value for sign in (1, -1)]
    measured = [abs(other - exact.value) for other in others if np.isfinite(other)]
    return max([own.propagated_error(exact), *measured])


def refit_error(workspace: Workspace, fit: Optimum) -> float:
    """How far from the fit's objective the optimizer ends when it starts at the fit."""
    own = workspace.likelihood
    again = refit(own.at(fit.accuracy), Holds(), fit.local, workspace.solver(), 1e-6).local.point
    return (
        0.0 if np.array_equal(again.x, fit.x) else abs(own.evaluate(again.x).value - fit.objective)
    )


def reached_best(objectives: Sequence[float]) -> int:
    """How many starts ended at the best optimum."""
    return sum(objective <= min(objectives) + 0.01 for objective in objectives)
