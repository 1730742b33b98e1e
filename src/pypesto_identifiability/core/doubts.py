"""Doubting a minimum: plateaus, saddles and kinks all look like one to a quadratic model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .corrector import attempt, correct
from .likelihood import Likelihood
from .local import Local, LocalModel, Step, with_derivatives


def settle(
    likelihood: Likelihood, held: Sequence[int], start: Local, tolerance: float, iterations: int
) -> Local:
    """`correct`, then doubt the result: with a second model, and beyond plateaus."""
    local = correct(likelihood, held, start, tolerance, iterations)
    for _ in range(6):
        if local.point.failure or not local.converged:
            break
        if local.point.fisher is None:
            doubted = with_derivatives(likelihood, local, fresh=True)
        else:
            doubted = replace(local, trusts_secant=False)
        again = correct(likelihood, held, doubted, tolerance, iterations)
        if again.point.failure:
            break
        if again.point.value < local.point.value - tolerance:
            local = again
            continue
        if again.point is not local.point or local.point.fisher is None:
            local = again
        away = escape(likelihood, held, local, tolerance)
        if away is None:
            break
        again = correct(likelihood, held, away, tolerance, iterations)
        if again.point.failure:
            break
        local = again
    return local


def escape(
    likelihood: Likelihood, held: Sequence[int], local: Local, tolerance: float
) -> Local | None:
    """A lower point that no step of the corrector would find."""
    return _off_plateau(likelihood, held, local, tolerance) or _off_saddle(
        likelihood, held, local, tolerance
    )


def is_kinked(likelihood: Likelihood, held: Sequence[int], local: Local) -> bool:
    """Whether an objective with no curvature of its own rises far less than differences say."""
    if local.point.fisher is not None or local.point.failure:
        return False
    model = LocalModel(local, likelihood.box, held)
    for index in np.flatnonzero(model.movable & (model.hessian.diagonal() > 0)):
        move = np.zeros(len(model.units))
        move[index] = np.sqrt(0.2 / model.hessian[index, index])
        if move[index] > min(model.high[index], -model.low[index], model.units[index] / 10):
            continue
        both = sum(likelihood.evaluate(local.point.x + sign * move).value for sign in (-1, 1))
        if both - 2 * local.point.value < 0.08:
            return True
    return False


def _off_saddle(
    likelihood: Likelihood, held: Sequence[int], local: Local, tolerance: float
) -> Local | None:
    """Try the directions with neither slope nor positive curvature, as symmetries leave them."""
    point, model = local.point, LocalModel(local, likelihood.box, held, fisher_only=True)
    pressed = np.where(model.gradient > 0, model.low, model.high) == 0
    free = model.movable & ~(pressed & (abs(model.gradient) * model.units > tolerance))
    units = model.units[free]
    values, vectors = np.linalg.eigh(model.information[np.ix_(free, free)] * np.outer(units, units))
    for vector in vectors.T[values < 1e-6 + 1e-13 * abs(values).max(initial=0.0)][:3]:
        direction = np.zeros(len(point.x))
        direction[free] = vector * units
        for length in (0.2, 0.02):
            moves = [np.clip(sign * length * direction, model.low, model.high) for sign in (1, -1)]
            trial = likelihood.evaluate(
                model.destination(max(moves, key=lambda move: model.weights @ move**2))
            )
            if trial.value < point.value - tolerance / 10:
                return Local(trial)
            if trial.value < point.value + tolerance:
                break
    return None


def _off_plateau(
    likelihood: Likelihood, held: Sequence[int], local: Local, tolerance: float
) -> Local | None:
    """A point over `tolerance` lower, off a plateau that the quadratic model cannot see beyond.

    On a log scale, a process too slow or too fast to matter gains influence exponentially as it
    comes into range. Read that way, its tiny derivatives say whether and where it would help.
    """
    point = local.point
    if point.fisher is None or point.gradient is None:
        return None
    model = LocalModel(local, likelihood.box, held, fisher_only=True)
    pressed = np.where(point.gradient > 0, model.low, model.high) == 0
    free = model.movable & ~pressed & (likelihood.box.log_base > 0)
    if not free.any():
        return None
    units = model.units[free]
    values, vectors = np.linalg.eigh(model.information[np.ix_(free, free)] * np.outer(units, units))
    slopes = (point.gradient[free] * units) @ vectors
    values = np.maximum(values, 1e-16 * values[-1] + 1e-300)
    gains = np.where(abs(slopes) > values, slopes**2 / (2 * values), 0.0)
    for index in np.argsort(-gains)[:3]:
        if gains[index] < 3 * tolerance:
            break
        direction = -np.sign(slopes[index]) * vectors[:, index]
        direction /= abs(direction).max()
        needed = abs(slopes[index]) / values[index] * abs(vectors[:, index]).max()
        decades = np.log10(1 + np.log(10) * needed)
        for distance in (decades, decades - 0.7):
            move = np.zeros(len(point.x))
            move[free] = distance * direction * units
            move = np.clip(move, model.low, model.high)
            if distance < 0.3 or abs(move[free] / units).max() < 0.3:
                break
            step = Step(move, -2 * tolerance, float(model.weights @ move**2))
            trial = attempt(likelihood, model, step, 1.0, tolerance, derivatives=False)
            if trial.value < point.value - tolerance:
                return Local(trial)
            if trial.value < point.value + tolerance:
                break
    return None
