"""The fit θ̂ = arg min J: the multistart, the polish, and the error of J there.

Starts run in heats, each several times as large as all before it, and race to get near the best so
far. Each runs at loose tolerances first, and at tighter ones only while it may still matter.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..likelihood.box import Vector
from ..likelihood.likelihood import Evaluation, Likelihood, Purpose
from ..tasks import TaskFailure
from ..vocabulary import SAME_FIT
from ..workspace import Runner, Workspace
from .constants import ALLOWED_ERROR, RACING, TRUST
from .constrained import Corrector, Holds, refit
from .precision import agrees, choose_slack, tighten
from .quadratic_model import Local, QuadraticModel, with_derivatives, with_weak_curvature
from .racing import Race, is_rejected

# The least gain that a polish takes, with an ODE solver and with an exact model.
SOLVED_POLISH, EXACT_POLISH = 1e-6, 1e-11
# So many of the best starts are tried as the fit before it counts as failed.
MOST_FIRST_POINTS = 5


@dataclass(frozen=True)
class Optimum:
    """A polished fit."""

    # With derivatives, as tracing sees it.
    local: Local
    # As it is reported: without sensitivities, like every witness.
    objective: float
    noise: float
    # How much higher the verifying solve puts the objective.
    tight_error: float = 0.0
    # The cheapest purpose that finds this very minimum.
    polished_for: Purpose = Purpose.REPORT

    @property
    def x(self) -> Vector:
        return self.local.point.x


class Polished(NamedTuple):
    """A minimum, and how it is reported: `exact` without derivatives, and `reference` with."""

    local: Local
    purpose: Purpose
    exact: Evaluation
    reference: Evaluation


class Start(NamedTuple):
    """Where one start of a multistart ended."""

    x: Vector
    objective: float
    # Why it could not be optimised at all, or else why it stopped short of a minimum.
    failure: str | None = None
    interruption: str | None = None


def unevaluated(x: Vector) -> Local:
    return Local(Evaluation(x, np.nan))


def optimize_start(workspace: Workspace, task: tuple[Vector, Race]) -> Start:
    """One start of a multistart, which gives up where it will not get below the cutoff."""
    own, (x, race) = workspace.likelihood, task
    if workspace.optimizer is not None:
        local = refit(own, Holds(), unevaluated(x), workspace.optimizer, 0.0).local
        return Start(local.point.x, local.point.value, local.point.failure, interruption(local))
    best, legs = own.evaluate(x), []
    # The purposes for which it runs in turn, each with the least gain that counts there.
    plan = [(Purpose.EXPLORE, ALLOWED_ERROR.rejecting / 2)]
    plan += [(each, RACING.tolerance) for each in (Purpose.TRACE, Purpose.REFINE)]
    for purpose, tolerance in plan if own.has_tolerances else [(Purpose.REPORT, EXACT_POLISH)]:
        tolerance = max(tolerance, race.least_gain)
        solver, start = Corrector(RACING.iterations, thorough=True, race=race), unevaluated(best.x)
        legs.append(refit(own.at(purpose), Holds(), start, solver, tolerance).local)
        found = legs[-1].point
        exact = own.evaluate(found.x)
        best = min(exact, best, key=lambda point: point.value)
        if purpose is Purpose.EXPLORE:
            if is_rejected(found.value, exact.value, race.cutoff):
                break
        elif abs(exact.value - found.value) < race.tolerance(ALLOWED_ERROR.tracing, found.value):
            break
    if best.failure or all(leg.point.failure for leg in legs):
        return Start(best.x, np.inf, best.failure or legs[-1].point.failure)
    return Start(best.x, best.value, None, interruption(legs[-1]))


def interruption(local: Local) -> str | None:
    """Why a refit has stopped short of a minimum, if it has."""
    if local.point.failure or (local.blocked and local.remaining > SAME_FIT):
        return local.point.failure or local.blocked
    return None if local.converged else "the optimizer had not converged"


def multistart(
    runner: Runner,
    origins: Sequence[Vector],
    is_alone: bool = False,
    on_end: Callable[[int, Start], None] = lambda index, end: None,
) -> list[Start]:
    """Where each start ends. All go on at tighter tolerances if those change the best.

    `is_alone` says that no search will follow. `on_end` gets each start's end as it comes.
    """
    runner.workspace.likelihood.find_factors(origins[0])
    starts: list[Start] = []
    done = count(1)

    def arrived(index: int, end: Start | TaskFailure) -> None:
        if isinstance(end, Start):
            on_end(len(starts) + index, end)
        runner.show("Starts", next(done), len(origins))

    runner.show("Starts", 0, len(origins))
    while waiting := origins[len(starts) : len(starts) + RACING.heat * max(len(starts), 1)]:
        cutoff = min((start.objective for start in starts), default=np.inf) + RACING.margin
        # A search polishes the best start and its rivals.
        race = (
            Race(cutoff, share=RACING.share_without_search)
            if is_alone
            else Race(cutoff, least_gain=SAME_FIT / 10)
        )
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
    if tighten(own, [best.x], ALLOWED_ERROR.reporting):
        return multistart(runner.renewed(), [start.x for start in starts], is_alone, on_end)
    return starts


def polish(workspace: Workspace, x: Vector) -> Polished | str:
    """The minimum that x leads to, or the reason why it cannot be simulated."""
    own, failure = workspace.likelihood, ""
    tolerance = SOLVED_POLISH if own.has_tolerances else EXACT_POLISH
    ladder = pairwise((Purpose.TRACE, Purpose.REFINE, Purpose.REPORT))
    loose = [each for each, stricter in ladder if own.at(each).is_looser_than(stricter)]
    for purpose in (*loose, Purpose.REPORT):
        likelihood, local = own.at(purpose), unevaluated(x)
        if purpose in loose:
            local = with_derivatives(likelihood, local)
            # Descending on a badly solved objective would lead away from the true optimum.
            if local.point.failure or abs(local.point.value - own.evaluate(x).value) > SAME_FIT:
                continue
        verifier = workspace.verifier(RACING.iterations)
        found = refit(likelihood, Holds(), local, verifier, tolerance).local
        exact = own.evaluate(found.point.x)
        if failure := found.point.failure or exact.failure or "":
            continue
        x, reference = exact.x, own.evaluate(exact.x, True) if purpose in loose else found.point
        if purpose not in loose or agrees(own, found, exact, reference, ALLOWED_ERROR.polishing):
            return Polished(found, purpose, exact, reference)
    return failure


def measure(own: Likelihood, polished: Polished) -> Optimum:
    """Choose how loosely each purpose is solved around a minimum, and measure its error."""
    found, purpose, exact, reference = polished
    control = own.error_control
    before = control.slack_of(purpose) if control else 0
    found = replace(found, damping=min(found.damping, TRUST.initial_damping), confident=True)
    found = with_weak_curvature(own.at(Purpose.TRACE), choose_slack(own, found, exact, reference))
    if control and control.slack_of(purpose) > before:
        purpose = Purpose.REFINE if purpose is Purpose.TRACE else Purpose.REPORT
    errors = _errors(own, found, exact)
    noise = max([own.propagated_error(exact), *map(abs, errors)])
    return Optimum(found, exact.value, noise, sum(errors) * own.has_tolerances, purpose)


def adopt(runner: Runner, polished: Polished) -> tuple[Runner, Optimum]:
    """Make a minimum the fit, and get a runner whose workers solve as exactly as it needs."""
    control = runner.workspace.likelihood.error_control
    before = control and dict(control.slack)
    fit = measure(runner.workspace.likelihood, polished)
    return (runner.renewed() if control and control.slack != before else runner), fit


def polish_first(runner: Runner, points: Sequence[Vector]) -> tuple[Runner, Optimum]:
    """`adopt` the minimum from the first of a few points that can be simulated."""
    for x in points[:MOST_FIRST_POINTS]:
        [found] = runner.run("Polish", polish, [x])
        if isinstance(found, Polished):
            return adopt(runner, found)
        reason = found if isinstance(found, str) else found.reason
    raise InputError(f"The model cannot be simulated at the given fit: {reason}.")


def _errors(own: Likelihood, found: Local, exact: Evaluation) -> list[float]:
    """Measurements of the error of one evaluation."""
    if own.has_tolerances:
        others = [own.at(Purpose.VERIFY).evaluate(exact.x).value]
    else:
        # Moves too small to matter show the jitter of a solver that we cannot tighten.
        nudge = 1e-13 * np.maximum(abs(exact.x), 1e-3 * QuadraticModel(found, own.box).units)
        others = [own.evaluate(own.box.clip(exact.x + sign * nudge)).value for sign in (1, -1)]
    return [other - exact.value for other in others if np.isfinite(other)]


def refit_error(workspace: Workspace, fit: Optimum) -> float:
    """How far from the fit's objective the optimizer ends when it starts at the fit."""
    own = workspace.likelihood
    likelihood = own.at(fit.polished_for)
    is_other = own.at(Purpose.TRACE).is_looser_than(fit.polished_for)
    start = replace(fit.local, point=unevaluated(fit.x).point) if is_other else fit.local
    again = refit(likelihood, Holds(), start, workspace.solver(), SOLVED_POLISH).local.point
    return (
        0.0 if np.array_equal(again.x, fit.x) else abs(own.evaluate(again.x).value - fit.objective)
    )


def reached_best(objectives: Sequence[float]) -> int:
    """How many starts ended at the best optimum."""
    return sum(objective <= min(objectives) + SAME_FIT for objective in objectives)
