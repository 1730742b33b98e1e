"""Doubting a minimum: plateaus, saddles and kinks all look like one to a quadratic model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import Likelihood
from .gauss_newton import attempt, correct, open_damping
from .quadratic_model import Local, QuadraticModel, Step, with_derivatives

# A parameter with less curvature than this over a decade is idle.
IDLE_CURVATURE = 1e-8
MOST_DECADES = 40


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
    ways = (_off_plateau, _across_plateau, _off_saddle)
    return next(filter(None, (way(likelihood, held, local, tolerance) for way in ways)), None)


def is_kinked(likelihood: Likelihood, held: Sequence[int], local: Local) -> bool:
    """Whether an objective with no curvature of its own rises far less than differences say."""
    if local.point.fisher is not None or local.point.failure:
        return False
    model = QuadraticModel(local, likelihood.box, held)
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
    point, model = local.point, QuadraticModel(local, likelihood.box, held, fisher_only=True)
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
    model = QuadraticModel(local, likelihood.box, held, fisher_only=True)
    slopes, curvatures, directions = _plateau_directions(model, tolerance)
    gains = np.where(abs(slopes) > curvatures, slopes**2 / (2 * curvatures), 0.0)
    for index in np.argsort(-gains)[:3]:
        if gains[index] < 3 * tolerance:
            break
        longest = abs(directions[index]).max()
        direction = -np.sign(slopes[index]) * directions[index] / longest
        decades = np.log10(1 + np.log(10) * abs(slopes[index]) / curvatures[index] * longest)
        for distance in (decades, decades - 0.7):
            move = np.clip(distance * direction * model.units, model.low, model.high)
            if distance < 0.3 or abs(move / model.units).max() < 0.3:
                break
            step = Step(move, -2 * tolerance, float(model.weights @ move**2))
            trial = attempt(likelihood, model, step, 1.0, tolerance, derivatives=False)
            if trial.value < point.value - tolerance:
                return Local(trial)
            if trial.value < point.value + tolerance:
                break
    return None


def _across_plateau(
    likelihood: Likelihood, held: Sequence[int], local: Local, tolerance: float
) -> Local | None:
    """The same by trying each decade, where derivatives may be differences that see nothing."""
    if likelihood.has_tolerances:
        return None
    point, model = local.point, QuadraticModel(local, likelihood.box, held, fisher_only=True)
    flat = abs(model.information.diagonal()) * model.units**2 < 10 * tolerance
    idle = np.flatnonzero(model.movable & (likelihood.box.log_base > 0) & flat)
    for index, sign in product(idle, (1, -1)):
        best = last = point
        for _ in range(MOST_DECADES):
            x = last.x.copy()
            x[index] += sign * model.units[index]
            if np.array_equal(x := model.box.clip(x), last.x):
                break
            last = likelihood.evaluate(x)
            if last.value > best.value + tolerance:
                break
            best = min(best, last, key=lambda each: each.value)
        if best.value < point.value - tolerance / 10:
            return Local(best)
    return None


def _plateau_directions(model: QuadraticModel, tolerance: float) -> tuple[Vector, Vector, Matrix]:
    """Slopes and curvatures along directions among the parameters on log scales, in decades."""
    gradient, axes = model.gradient * model.units, np.eye(len(model.units))
    information = model.information * np.outer(model.units, model.units)
    logarithmic, own = model.movable & (model.box.log_base > 0), information.diagonal()
    idle = logarithmic & (own < IDLE_CURVATURE)
    active = model.movable & ~idle & (np.where(gradient > 0, model.low, model.high) != 0)

    among = active & logarithmic
    values, vectors = np.linalg.eigh(information[np.ix_(among, among)])
    values = np.maximum(values, 1e-16 * values.max(initial=0.0))
    mixed = vectors.T @ axes[among]

    # Rounding would hide these among the eigenvalues, so each goes alone, with the others refitted.
    block, coupling = information[np.ix_(active, active)], information[np.ix_(active, idle)]
    ridge = np.diag(open_damping(tolerance) + 1e-12 * own[active])
    response = np.linalg.solve(block + ridge, coupling)
    slopes = gradient[idle] - gradient[active] @ response
    slopes[np.where(slopes > 0, model.low[idle], model.high[idle]) == 0] = 0.0
    curvatures = np.maximum(own[idle] - (coupling * response).sum(axis=0), 1e-4 * own[idle])
    return (
        np.append(mixed @ gradient, slopes),
        np.append(values, curvatures) + 1e-300,
        np.vstack([mixed, axes[idle]]),
    )
