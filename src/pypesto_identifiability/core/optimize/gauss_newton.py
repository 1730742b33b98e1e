"""The corrector: Levenberg and Marquardt's damped Gauss-Newton method, in a box.

Each step minimises the quadratic model plus ½ λ ‖d / u‖². The ratio ρ of the true gain to the
predicted one decides whether the step is taken, and whether λ falls or grows. The refit ends when
the model predicts less than the tolerance.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..likelihood.likelihood import Evaluation, Likelihood
from .constants import TRUST, VALUE_STEPS
from .quadratic_model import Local, QuadraticModel, moved, with_derivatives
from .racing import NO_RACE, Race
from .value_steps import broyden_pays, broyden_steps, evaluate_step


def open_damping(tolerance: float) -> float:
    """A damping that hides no gain of `tolerance` within several natural units."""
    return tolerance / 20


def correct(
    likelihood: Likelihood,
    held: Sequence[int],
    start: Local,
    tolerance: float,
    iterations: int,
    race: Race = NO_RACE,
) -> Local:
    """Minimise over the coordinates not held, until less than `tolerance` is left to gain."""
    if likelihood.linear_parameters and start.point.gradient is None:
        movable = ~likelihood.box.pinned
        movable[list(held)] = False
        start = replace(
            start, point=likelihood.projected(likelihood.evaluate(start.point.x), movable)
        )
    local = with_derivatives(likelihood, replace(start, is_stuck=False))
    if local.point.failure:
        return local
    history = [local.point.value]
    while True:
        model, value = QuadraticModel(local, likelihood.box, held), local.point.value
        goal = tolerance + 1e-13 * abs(value)
        boldest = model.step(open_damping(goal))
        remaining = max(-boldest.change, 0.0)
        pace = max(goal, race.share * (value - race.cutoff))
        crawling = len(history) > TRUST.patience and history[-TRUST.patience - 1] - value < pace
        converged = (
            remaining <= race.tolerance(goal, value) or crawling or race.is_known(local.point)
        )
        if converged or len(history) > iterations:
            return replace(local, remaining=remaining, converged=converged)
        if race.is_known(ahead := Evaluation(model.destination(boldest.move), value - remaining)):
            # A value shows whether the model is right about that, and saves a gradient.
            ahead = likelihood.evaluate(ahead.x)
            if race.is_known(ahead) and ahead.value < value:
                return replace(local, point=ahead, remaining=0.0, converged=True)
        better = _descend(likelihood, local, model, goal)
        if better.point is local.point:
            if not local.trusts_secant or local.point.fisher is None:
                return replace(better, remaining=remaining, converged=True, is_stuck=True)
            better = replace(local, trusts_secant=False)
        local = better
        history.append(local.point.value)


def _descend(
    likelihood: Likelihood, local: Local, model: QuadraticModel, tolerance: float
) -> Local:
    """One step down, or the same point where no step that is worth taking succeeds."""
    point, damping, confident = local.point, local.damping, local.confident
    step = model.step(damping)
    while -step.change < TRUST.good * tolerance and damping > open_damping(tolerance):
        damping /= TRUST.damping_factor
        step = model.step(damping)
    while (excess := abs(step.move / model.units).max() / TRUST.longest_move) > 1:
        damping = max(2 * damping * excess, -TRUST.first_damping_share * step.change / step.length)
        step = model.step(damping)
    failure, uses_broyden = None, broyden_pays(likelihood, model)
    for _ in range(TRUST.most_trials):
        predicted = -step.change
        if not predicted > TRUST.acceptable * tolerance:
            break
        trial = evaluate_step(
            likelihood, model, step, damping, TRUST.fair * predicted, confident and not uses_broyden
        )
        if predicted > VALUE_STEPS.least_to_project and trial.gradient is None:
            trial = likelihood.projected(trial, model.movable)
        ratio = (point.value - trial.value) / predicted
        if ratio > TRUST.acceptable and trial.gradient is None:
            if uses_broyden:
                bolder = damping / (TRUST.damping_factor if ratio > TRUST.good else 1)
                trial, last = broyden_steps(likelihood, local, model, trial, bolder, tolerance)
                # What has worked with an updated Jacobian will half work with a new one.
                damping = np.sqrt(damping * last) if last else damping
            gain = point.value - trial.value
            trial = likelihood.evaluate(trial.x, derivatives=True)
            ratio = min(ratio, (point.value - trial.value) / predicted)
            is_noise = gain < TRUST.noisy_gain * tolerance or gain > TRUST.noisy_gain * predicted
            if ratio <= TRUST.acceptable and is_noise and not trial.failure:
                break
        if ratio < TRUST.fair or trial.failure:
            # The damping that would have predicted this outcome, within limits.
            surprise = predicted * min(np.inf if trial.failure else 1 - ratio, TRUST.damping_factor)
            damping = max(2 * damping, damping + surprise / step.length)
        elif ratio > TRUST.good:
            damping /= TRUST.damping_factor
        if ratio > TRUST.acceptable and not trial.failure:
            local = replace(
                local, damping=damping, confident=ratio > (TRUST.fair if confident else TRUST.good)
            )
            return replace(moved(likelihood, local, trial, model.units), blocked=failure)
        failure, confident = trial.failure, False
        step = model.step(damping)
    return replace(local, blocked=failure, confident=False)
