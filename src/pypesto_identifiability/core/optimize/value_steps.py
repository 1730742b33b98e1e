"""Steps that reuse the last Jacobian, and so cost a simulation without derivatives.

A chord step solves the damped model again with the old Jacobian A and the new residuals r:

    d = −(AᵀA + λ U⁻²)⁻¹ Aᵀ r

The first is the geodesic acceleration of Transtrum and Sethna (2012), with a difference over the
whole step. It bends a step back into a curved valley. After a good step, Broyden's update of A
gives further ones.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import optimize

from ..likelihood.box import Vector
from ..likelihood.likelihood import Evaluation, Likelihood, Purpose
from .constants import TRUST, VALLEY, VALUE_STEPS
from .quadratic_model import Local, ModelStep, QuadraticModel


def broyden_pays(likelihood: Likelihood, model: QuadraticModel) -> bool:
    enough = model.movable.sum() >= VALUE_STEPS.least_parameters
    # With a prediction held they save a third of a proposal's time, but slow down the tracer.
    is_due = model.point.reading is None or likelihood.purpose is Purpose.EXPLORE
    return bool(likelihood.has_rows and enough and is_due and model.point.kinks is None)


def broyden_steps(
    likelihood: Likelihood,
    local: Local,
    model: QuadraticModel,
    best: Evaluation,
    damping: float,
    tolerance: float,
) -> tuple[Evaluation, float | None]:
    """Go on from a good step with Broyden's updates of the old Jacobian, while that gains.

    Also returns the damping of the last step that gained.
    """
    last = None
    reference: Evaluation | None = model.point
    held, first = np.flatnonzero(~model.movable).tolist(), model.point.value - best.value
    for _ in range(VALUE_STEPS.most):
        reference = reference and likelihood.broyden(reference, best)
        if reference is None:
            break
        updated = QuadraticModel(replace(local, point=reference), model.box, held)
        step = updated.step(damping)
        too_long = abs(step.move / model.units).max() > TRUST.longest_move
        if too_long or -step.change < max(tolerance, VALUE_STEPS.least_share * first):
            break
        trial = likelihood.evaluate(updated.destination(step.move))
        if -step.change > VALUE_STEPS.least_to_project:
            trial = likelihood.projected(trial, model.movable)
        if not trial.value < best.value:
            break
        ratio, best, last = (trial.value - best.value) / step.change, trial, damping
        if ratio < TRUST.fair:
            break
        damping /= TRUST.damping_factor if ratio > TRUST.good else 1
    return best, last


def evaluate_step(
    likelihood: Likelihood,
    model: QuadraticModel,
    step: ModelStep,
    damping: float,
    slack: float,
    derivatives: bool,
) -> Evaluation:
    """Evaluate a step. Where it comes out over `slack` worse than predicted, bend it."""
    origin = model.point
    trial = likelihood.evaluate(model.destination(step.move), derivatives)
    expected = origin.value + step.change + slack
    if trial.value > expected + VALUE_STEPS.least_to_project:
        trial = likelihood.projected(trial, model.movable)
    if origin.kinks is not None or likelihood.frozen_gradient(origin, origin) is None:
        return trial
    searched = False
    for _ in range(VALUE_STEPS.most):
        if trial.value <= expected:
            break
        bent = _chord(likelihood, model, trial, damping, trial.value - expected + slack)
        if (bent is None or bent.value >= trial.value) and not searched:
            bent, searched = _valley_floor(likelihood, model, trial, slack), True
        if bent is None or bent.value >= trial.value:
            break
        trial = bent
    return trial


def _chord(
    likelihood: Likelihood, model: QuadraticModel, trial: Evaluation, damping: float, excess: float
) -> Evaluation | None:
    """A step from `trial` with the old Jacobian, if it promises a fair share of the `excess`."""
    if trial.failure:
        return None
    move = trial.x - model.point.x
    gradient = likelihood.frozen_gradient(model.point, trial) + damping * model.weights * move
    low = np.where(model.movable, model.box.lower - trial.x, 0.0)
    high = np.where(model.movable, model.box.upper - trial.x, 0.0)
    bend = model.step(damping, low, high, gradient)
    # A bend longer than the step itself has left the model's range.
    if bend.length > ((move / model.units) ** 2).sum() or not -bend.change > TRUST.fair * excess:
        return None
    return likelihood.evaluate(model.box.clip(trial.x + bend.move))


def _valley_floor(
    likelihood: Likelihood, model: QuadraticModel, trial: Evaluation, slack: float
) -> Evaluation | None:
    """The lowest point across a valley whose walls are too bent for a linear correction.

    The frozen gradient says on which wall a point lies. A failed simulation is the other wall.
    """
    across = _stiff_direction(model, trial.x)
    if across is None:
        return None
    seen = {0.0: trial}

    def slope(offset: float) -> float:
        if offset not in seen:
            seen[offset] = likelihood.evaluate(model.box.clip(trial.x + offset * across))
        if seen[offset].failure:
            return np.nan
        found = float(np.asarray(likelihood.frozen_gradient(model.point, seen[offset])) @ across)
        return found if found**2 > slack else 0.0

    # The floor lies a small share of the step away, or the step was too long anyway.
    span = np.sqrt(model.weights @ (trial.x - model.point.x) ** 2 / (model.weights @ across**2))
    offsets = span * np.array(VALLEY.offsets)
    near = next((offset for offset in offsets if np.isfinite(slope(offset))), None)
    if near is None:
        return None
    side = np.sign(slope(near))
    further = (offset for offset in offsets if side * (offset - near) < 0)
    with suppress(StopIteration):
        far = next(offset for offset in further if not side * slope(offset) > 0)
        wall = -slope(near)
        optimize.brentq(
            lambda s: np.nan_to_num(slope(s), nan=wall),
            near,
            far,
            maxiter=TRUST.most_trials,
            disp=False,
        )
    return min(seen.values(), key=lambda point: point.value)


def _stiff_direction(model: QuadraticModel, x: Vector) -> Vector | None:
    """The way across the valley, one width long, if the move to x dwarfs that width."""
    fisher, units, box = model.point.fisher, model.units, model.box
    free = model.movable & (x > box.lower) & (x < box.upper)
    length = (((x - model.point.x) / units) ** 2).sum()
    if (
        fisher is None
        or not (fisher.diagonal() * units**2)[free].sum() * length >= VALLEY.widths**2
    ):
        return None
    values, vectors = model.spectrum(fisher, free)
    if len(values) > 1 and values[-1] < VALLEY.stiffness_gap * values[-2]:
        return None
    return vectors[:, -1] * units / np.sqrt(values[-1])
