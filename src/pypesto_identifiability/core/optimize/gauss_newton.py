"""The corrector: damped Gauss-Newton in a box, with a secant term and chord corrections."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..likelihood.likelihood import Evaluation, Likelihood
from .quadratic_model import Local, QuadraticModel, Step, moved, with_derivatives
from .valley import recentre

# The most that one step moves a parameter, in natural units.
LONGEST_MOVE = 2.0
# So many steps that together gain less than the tolerance end the search.
PATIENCE = 5


def open_damping(tolerance: float) -> float:
    """A damping that hides no gain of `tolerance` within several natural units."""
    return tolerance / 20


def correct(
    likelihood: Likelihood, held: Sequence[int], start: Local, tolerance: float, iterations: int
) -> Local:
    """Minimise over the coordinates not held, until less than `tolerance` is left to gain."""
    local = with_derivatives(likelihood, start)
    if local.point.failure:
        return local
    history = [local.point.value]
    while True:
        model = QuadraticModel(local, likelihood.box, held)
        goal = tolerance + 1e-13 * abs(local.point.value)
        remaining = max(-model.step(open_damping(goal)).change, 0.0)
        crawling = len(history) > PATIENCE and history[-PATIENCE - 1] - history[-1] < goal
        if remaining <= goal or crawling or len(history) > iterations:
            return replace(local, remaining=remaining, converged=remaining <= goal or crawling)
        better = _descend(likelihood, local, model, goal)
        if better.point is local.point:
            if not local.trusts_secant or local.point.fisher is None:
                return replace(better, remaining=remaining, converged=True)
            better = replace(local, trusts_secant=False)
        local = better
        history.append(local.point.value)


def _descend(
    likelihood: Likelihood, local: Local, model: QuadraticModel, tolerance: float
) -> Local:
    """One step down, or the same point where no step that is worth taking succeeds."""
    point, damping, confident = local.point, local.damping, local.confident
    step = model.step(damping)
    while -step.change < 0.7 * tolerance and damping > open_damping(tolerance):
        damping /= 5
        step = model.step(damping)
    damping, step = within_reach(model, damping, step)
    failure = None
    for _ in range(25):
        promised = -step.change
        if not promised > 0.05 * tolerance:
            break
        trial = attempt(likelihood, model, step, damping, 0.3 * promised, confident)
        gained = point.value - trial.value
        if gained > 0.05 * promised and trial.gradient is None:
            trial = likelihood.evaluate(trial.x, derivatives=True)
        if gained < 0.3 * promised or trial.failure:
            # The damping that would have predicted this outcome, within limits.
            surprise = min(promised - gained if not trial.failure else np.inf, 4 * promised)
            damping = max(2 * damping, damping + surprise / step.length)
        elif gained > 0.7 * promised:
            damping /= 4
        if gained > 0.05 * promised and not trial.failure:
            local = replace(
                local,
                damping=damping,
                confident=(confident and gained > 0.5 * promised) or gained > 0.8 * promised,
            )
            return replace(moved(likelihood, local, trial, model.units), blocked=failure)
        failure, confident = trial.failure, False
        step = model.step(damping)
    return replace(local, blocked=failure, confident=False)


def within_reach(model: QuadraticModel, damping: float, step: Step) -> tuple[float, Step]:
    """Raise the damping until no parameter moves too far."""
    for _ in range(60):
        excess = abs(step.move / model.units).max() / LONGEST_MOVE
        if excess <= 1:
            break
        damping = max(2 * damping * excess, -0.02 * step.change / step.length)
        step = model.step(damping)
    return damping, step


def attempt(
    likelihood: Likelihood,
    model: QuadraticModel,
    step: Step,
    damping: float,
    slack: float,
    derivatives: bool,
) -> Evaluation:
    """Evaluate a step. Where it comes out over `slack` worse than predicted, bend it.

    A straight step leaves a curved valley. The residuals at its end show by how much, and the
    Jacobian at its start leads back, so each correction costs a simulation without derivatives.
    """
    origin = model.point
    trial = likelihood.evaluate(model.destination(step.move), derivatives)
    expected = origin.value + step.change + slack
    if origin.kinks is not None or likelihood.frozen_gradient(origin, origin) is None:
        return trial
    if trial.value > expected:
        trial = recentre(likelihood, model, trial, slack)
    for _ in range(5):
        if trial.failure or trial.value <= expected:
            break
        move = trial.x - origin.x
        gradient = likelihood.frozen_gradient(origin, trial) + damping * model.weights * move
        low = np.where(model.movable, model.box.lower - trial.x, 0.0)
        high = np.where(model.movable, model.box.upper - trial.x, 0.0)
        bend = model.step(damping, low, high, gradient)
        # A bend longer than the step itself has left the model's range.
        too_long = bend.length > ((move / model.units) ** 2).sum()
        if too_long or not -bend.change > 0.3 * (trial.value - expected + slack):
            break
        bent = likelihood.evaluate(model.box.clip(trial.x + bend.move))
        if bent.value > trial.value + 0.5 * bend.change:
            bent = recentre(likelihood, model, bent, slack)
        if not bent.value < trial.value:
            break
        trial = bent
    return trial
