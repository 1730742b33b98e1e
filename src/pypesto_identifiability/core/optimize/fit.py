"""The fit: finding it, polishing it, and measuring how exactly the objective is known there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..likelihood.box import Vector
from ..likelihood.likelihood import Accuracy, Evaluation, Likelihood
from ..tasks import TaskFailure
from ..vocabulary import SAME_FIT
from ..workspace import Runner, Workspace
from .constrained import Corrector, Holds, refit
from .gauss_newton import RACING_SHARE, Race, open_damping
from .quadratic_model import (
    INITIAL_DAMPING,
    Local,
    QuadraticModel,
    with_derivatives,
    with_weak_curvature,
)

# Looser tolerances polish the fit only where they move the objective, and its minimum, by less.
HARMLESS_ERROR = 6e-4
# Sides can bear more, 0.1 % of the usual threshold, since each end is landed at the own ones.
BEARABLE_ERROR = 2e-3
# They cannot bear values that jitter with a larger deviation: refits at an end chase such gains.
BEARABLE_JITTER = 5e-4
# That is measured at so many points, this share of the parameters' standard errors away.
JITTER_PROBES, JITTER_MOVE = 8, 0.02
# With half the error at the fit that an end may have, some end will have too much. Tightening the
# tolerances at once then saves tracing twice.
FIT_ERROR = 5e-3
# Coarse tolerances can reject a start near the threshold if they move its objective by less than
# 2 % of that. They serve to explore where they move the fit's by less than a quarter of it.
COARSE_ERROR, COARSE_GUIDE = 0.04, 0.5
# The steps that one start may take, and the least gain that counts at its end.
START_ITERATIONS, START_TOLERANCE = 300, 1e-4
# The least gain that a polish takes, with an ODE solver and with an exact model.
SOLVED_POLISH, EXACT_POLISH = 1e-6, 1e-11
# So many of the best starts are tried as the fit before it counts as failed.
MOST_FIRST_POINTS = 5
# Starts run in heats, each as large as all before it, and race to get within a margin of the best
# so far. A start within it is no start that has lost: a threshold may leave it unrejected.
FIRST_HEAT, RACING_MARGIN = 2, 5.0
# A start may crawl far above the best, and then find a way down. With no search to make up for
# those that gave up there, they go on until their steps gain under this share of the way.
PATIENT_SHARE = 0.005
# The accuracies at which a start runs in turn, each with the least gain that counts there.
LEGS = {
    Accuracy.COARSE: COARSE_ERROR / 2,
    Accuracy.ROUGH: START_TOLERANCE,
    Accuracy.QUICK: START_TOLERANCE,
}
# Loose derivatives are harmless if each parameter's curvature agrees to this share, or this much.
CURVATURE_AGREEMENT = (0.3, 1e-4)


@dataclass(frozen=True)
class Optimum:
    """A polished fit."""

    # With derivatives, at `accuracy`: the cheapest that sides can bear here.
    local: Local
    accuracy: Accuracy
    # At the problem's own tolerances, without sensitivities, like every witness.
    objective: float
    noise: float
    # How much higher the objective is at tighter tolerances.
    tight_error: float = 0.0
    allows_coarse: bool = False
    polished_at: Accuracy = Accuracy.OWN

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


def is_rejected(coarse: float, finer: float, cutoff: float) -> bool:
    """Whether a refit at coarse tolerances has shown that its start leads to nothing."""
    allowed = max(COARSE_ERROR, RACING_SHARE * (finer - cutoff))
    return cutoff < finer < np.inf and abs(coarse - finer) < allowed


def optimize_start(workspace: Workspace, task: tuple[Vector, Race]) -> Start:
    """One start of a multistart, which gives up where it will not get below the cutoff."""
    own, (x, race) = workspace.likelihood, task
    if workspace.optimizer is not None:
        local = refit(own, Holds(), unevaluated(x), workspace.optimizer, 0.0).local
        return Start(local.point.x, local.point.value, local.point.failure)
    best = own.evaluate(x)
    for accuracy, tolerance in (
        LEGS if own.has_tolerances else {Accuracy.OWN: EXACT_POLISH}
    ).items():
        solver, start = Corrector(START_ITERATIONS, thorough=True, race=race), unevaluated(best.x)
        found = refit(own.at(accuracy), Holds(), start, solver, tolerance).local.point
        exact = own.evaluate(found.x)
        best = min(exact, best, key=lambda point: point.value)
        if accuracy is Accuracy.COARSE:
            if is_rejected(found.value, exact.value, race.cutoff):
                break
        elif abs(exact.value - found.value) < race.tolerance(5 * HARMLESS_ERROR, found.value):
            break
    return Start(best.x, best.value, best.failure)


def multistart(runner: Runner, origins: Sequence[Vector], is_alone: bool = False) -> list[Start]:
    """Where each start ends. All go on at tighter tolerances if those change the best.

    `is_alone` says that no search will follow.
    """
    runner.workspace.likelihood.find_factors(origins[0])
    starts: list[Start] = []
    done = count(1)

    def arrived(*_: object) -> None:
        runner.show("Starts", next(done), len(origins))

    runner.show("Starts", 0, len(origins))
    while waiting := origins[len(starts) : len(starts) + max(len(starts), FIRST_HEAT)]:
        cutoff = min((start.objective for start in starts), default=np.inf) + RACING_MARGIN
        race = Race(cutoff, share=PATIENT_SHARE if is_alone else RACING_SHARE)
        found = runner.run("Fit", optimize_start, [(x, race) for x in waiting], arrived=arrived)
        starts += [
            Start(origin, np.inf, each.reason) if isinstance(each, TaskFailure) else each
            for origin, each in zip(waiting, found, strict=True)
        ]
    own, best = runner.workspace.likelihood, min(starts, key=lambda start: start.objective)
    if best.failure:
        raise InputError(
            f"The model cannot be simulated at any of the {len(starts)} starts: "
            f"{best.failure}. Check the model, narrow the bounds, or give a start that works."
        )
    tight = own.at(Accuracy.TIGHT).evaluate(best.x).value if own.has_tolerances else np.inf
    if FIT_ERROR < abs(tight - best.objective) < np.inf and own.tighten([best.x]):
        return multistart(runner.renewed(), [start.x for start in starts], is_alone)
    return starts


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
            if local.point.failure or abs(local.point.value - own.evaluate(x).value) > SAME_FIT:
                local = unevaluated(x)
                continue
        tolerance = SOLVED_POLISH if own.has_tolerances else EXACT_POLISH
        found = refit(
            likelihood, Holds(), local, workspace.verifier(START_ITERATIONS), tolerance
        ).local
        exact = own.evaluate(found.point.x)
        failure = found.point.failure or exact.failure or ""
        if not failure:
            reference = found.point if accuracy is Accuracy.OWN else own.evaluate(exact.x, True)
            if accuracy is Accuracy.OWN or _is_near(own, found, exact, reference, HARMLESS_ERROR):
                return _measured(own, found, accuracy, exact, reference)
        x = x if failure else found.point.x
        local = unevaluated(x)
    return failure


def _measured(
    own: Likelihood, found: Local, polished_at: Accuracy, exact: Evaluation, reference: Evaluation
) -> Optimum:
    """`exact` and `reference` are at the problem's own tolerances, the second with derivatives."""
    found = replace(found, damping=min(found.damping, INITIAL_DAMPING), confident=True)
    accuracy = polished_at
    for looser in (Accuracy.ROUGH, Accuracy.MEDIUM) if own.has_tolerances else ():
        loose, likelihood = found, own.at(looser)
        if looser is not polished_at:
            loose = replace(found, point=likelihood.evaluate(exact.x, True))
            if loose.point.failure or not _is_near(own, loose, exact, reference, BEARABLE_ERROR):
                continue
        if _jitter(likelihood, loose) <= BEARABLE_JITTER:
            found, accuracy = loose, looser
            break
    found = with_weak_curvature(own.at(accuracy), found)
    errors = _errors(own, found, exact)
    noise = max([own.propagated_error(exact), *map(abs, errors)])
    tight_error = sum(errors) * own.has_tolerances
    coarse = own.at(Accuracy.COARSE).evaluate(exact.x) if own.has_tolerances else None
    allows_coarse = bool(coarse and abs(coarse.value - exact.value) < COARSE_GUIDE)
    return Optimum(found, accuracy, exact.value, noise, tight_error, allows_coarse, polished_at)


def polish_first(runner: Runner, points: Sequence[Vector]) -> Optimum:
    """The optimum from the first of a few points that can be simulated."""
    for x in points[:MOST_FIRST_POINTS]:
        [found] = runner.run("Polish", polish, [x])
        if isinstance(found, Optimum):
            return found
        reason = found if isinstance(found, str) else found.reason
    raise InputError(f"The model cannot be simulated at the given fit: {reason}.")


def _is_near(
    own: Likelihood, found: Local, exact: Evaluation, reference: Evaluation, allowed: float
) -> bool:
    """Whether looser tolerances move the objective, and its minimum, by no more than `allowed`."""
    # At the problem's own tolerances, asking for sensitivities may change the value too.
    own_error = 0.0 if reference.failure else abs(reference.value - exact.value)
    if abs(found.point.value - exact.value) > allowed + 1.5 * own_error:
        return False
    if own_error > allowed or reference.gradient is None or found.point.gradient is None:
        return True
    model = QuadraticModel(found, own.box, fisher_only=True)
    error = reference.gradient - found.point.gradient
    shift = error @ model.covariance(open_damping(1e-3)) @ error / 2
    # At an optimum the gradient hides errors of scale, which the curvature shows.
    loose, exact_curvature = np.diag(model.hessian), np.diag(np.asarray(reference.fisher))
    agree = np.allclose(
        loose * model.units**2, exact_curvature * model.units**2, *CURVATURE_AGREEMENT
    )
    return bool(shift <= allowed and agree)


def _jitter(likelihood: Likelihood, found: Local) -> float:
    """The standard deviation of the solver's error, over moves too short to change more."""
    model, x = QuadraticModel(found, likelihood.box, fisher_only=True), found.point.x
    widths = np.minimum(model.units, 1 / np.sqrt(abs(model.information.diagonal()) + 1e-300))
    moves = np.random.default_rng(0).normal(size=(JITTER_PROBES, len(x))) * widths
    nearby = likelihood.box.clip(x + moves * JITTER_MOVE / np.sqrt(len(x)))
    errors = [likelihood.evaluate(each).value - model.gradient @ (each - x) for each in nearby]
    return float(np.std(errors, ddof=1)) if np.isfinite(errors).all() else np.inf


def _errors(own: Likelihood, found: Local, exact: Evaluation) -> list[float]:
    """Measurements of the error of one evaluation."""
    if own.has_tolerances:
        others = [own.at(Accuracy.TIGHT).evaluate(exact.x).value]
    else:
        # Moves too small to matter show the jitter of a solver that we cannot tighten.
        nudge = 1e-13 * np.maximum(abs(exact.x), 1e-3 * QuadraticModel(found, own.box).units)
        others = [own.evaluate(own.box.clip(exact.x + sign * nudge)).value for sign in (1, -1)]
    return [other - exact.value for other in others if np.isfinite(other)]


def refit_error(workspace: Workspace, fit: Optimum) -> float:
    """How far from the fit's objective the optimizer ends when it starts at the fit."""
    own = workspace.likelihood
    start = (
        fit.local
        if fit.accuracy is fit.polished_at
        else replace(fit.local, point=unevaluated(fit.x).point)
    )
    again = refit(
        own.at(fit.polished_at), Holds(), start, workspace.solver(), SOLVED_POLISH
    ).local.point
    return (
        0.0 if np.array_equal(again.x, fit.x) else abs(own.evaluate(again.x).value - fit.objective)
    )


def reached_best(objectives: Sequence[float]) -> int:
    """How many starts ended at the best optimum."""
    return sum(objective <= min(objectives) + SAME_FIT for objective in objectives)
