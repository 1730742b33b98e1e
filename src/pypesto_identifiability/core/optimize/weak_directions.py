"""The search along weak directions: to a quadratic model, a plateau or a saddle is a minimum.

On a log scale x, a process too slow to matter changes the residuals in proportion to 10ˣ. With the
tiny slope g and curvature h that it has now, it would therefore gain g² / 2h, after a move of
log₁₀(1 + ln 10 · |g| / h) decades. A saddle lies along a null direction of the Fisher matrix.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import Evaluation, Likelihood
from .constants import RESCUE, WEAK
from .gauss_newton import correct, open_damping
from .quadratic_model import Local, ModelStep, QuadraticModel, with_derivatives
from .racing import NO_RACE, Race
from .value_steps import evaluate_step


def settle(
    likelihood: Likelihood,
    held: Sequence[int],
    start: Local,
    tolerance: float,
    iterations: int,
    race: Race = NO_RACE,
) -> Local:
    """`correct`, and go on while a fresh model or a weak direction leads lower."""
    local = correct(likelihood, held, start, tolerance, iterations, race)
    for _ in range(WEAK.most_escapes):
        if local.point.failure or not local.converged or race.is_known(local.point):
            break
        goal = race.tolerance(tolerance, local.point.value)
        if local.point.fisher is None:
            second = with_derivatives(likelihood, local, fresh=True)
        else:
            second = replace(local, trusts_secant=False)
        is_tried = local.is_stuck and local.point.fisher is not None
        again = local if is_tried else correct(likelihood, held, second, goal, iterations)
        if again.point.failure:
            break
        if again.point.value < local.point.value - goal:
            local = again
            continue
        if again.point is not local.point or local.point.fisher is None:
            local = again
        away = escape(likelihood, held, local, goal)
        if away is None:
            break
        again = correct(likelihood, held, away, tolerance, iterations, race)
        # A gain that is gone once derivatives are asked for was the solver's noise.
        if not again.point.value < local.point.value:
            break
        local = again
    return local


def escape(
    likelihood: Likelihood, held: Sequence[int], local: Local, tolerance: float
) -> Local | None:
    """A lower point that no step of the corrector would find."""
    model = QuadraticModel(local, likelihood.box, held, fisher_only=True)
    for direction, first, last in _weak_directions(likelihood, model, tolerance):
        if found := _line_search(likelihood, model, direction, first, last, tolerance):
            return Local(found)
    return None


def is_kinked(likelihood: Likelihood, held: Sequence[int], local: Local) -> bool:
    """Whether an objective with no curvature of its own rises far less than differences say."""
    if local.point.fisher is not None or local.point.failure:
        return False
    model = QuadraticModel(local, likelihood.box, held)
    for index in np.flatnonzero(model.movable & (model.hessian.diagonal() > 0)):
        move = np.zeros(len(model.units))
        move[index] = np.sqrt(RESCUE.kink_rise / model.hessian[index, index])
        if move[index] > min(model.high[index], -model.low[index], model.units[index] / 10):
            continue
        both = sum(likelihood.evaluate(local.point.x + sign * move).value for sign in (-1, 1))
        if both - 2 * local.point.value < RESCUE.kink_rise / RESCUE.kink_shortfall:
            return True
    return False


def _line_search(
    likelihood: Likelihood,
    model: QuadraticModel,
    direction: Vector,
    length: float,
    longest: float,
    tolerance: float,
) -> Evaluation | None:
    """A lower point on a ray: further out while the objective is flat, back where it rises."""
    flat, risen, value = 0.0, np.inf, model.point.value
    shortest = WEAK.saddle_move / 10
    while length >= shortest:
        move = np.clip(length * direction * model.units, model.low, model.high)
        length = abs(move / model.units).max()
        if length <= flat * (1 + 1e-9):
            return None
        step = ModelStep(move, -2 * tolerance, float(model.weights @ move**2))
        trial = evaluate_step(likelihood, model, step, 1.0, tolerance, derivatives=False)
        # An exact model's smallest gain is real, and may be the edge of a large one.
        if trial.value < value - tolerance * (1.0 if likelihood.has_tolerances else 0.1):
            return trial
        flat, risen = (length, risen) if trial.value < value + tolerance else (flat, length)
        if risen <= WEAK.saddle_move:
            length = 0.0 if flat else risen * shortest / WEAK.saddle_move
        elif risen - flat <= WEAK.narrowest_gain:
            return None
        else:
            length = min(2 * flat, longest) if np.isinf(risen) else (flat + risen) / 2
    return None


def _weak_directions(
    likelihood: Likelihood, model: QuadraticModel, tolerance: float
) -> Iterator[tuple[Vector, float, float]]:
    """Directions in natural units, each with the first and the longest move along it."""
    information = model.information * np.outer(model.units, model.units)
    # On a log scale, a process too slow or too fast to matter gains influence exponentially as it
    # comes into range. Read that way, its tiny derivatives say whether and where it would help.
    slopes, curvatures, directions = _plateaus(model, information, tolerance)
    gains = np.where(abs(slopes) > curvatures, slopes**2 / (2 * curvatures), 0.0)
    for index in (
        np.argsort(-gains)[: WEAK.most_directions] if model.point.fisher is not None else ()
    ):
        size = abs(directions[index]).max()
        decades = np.log10(1 + np.log(10) * abs(slopes[index]) / curvatures[index] * size)
        if gains[index] >= WEAK.worth_leaving * tolerance and decades > WEAK.saddle_move:
            yield -np.sign(slopes[index]) * directions[index] / size, decades, decades

    # Derivatives that no ODE solver gave may be differences, which see nothing on a plateau.
    unseen = (
        model.movable
        & (model.box.log_base > 0)
        & (abs(information.diagonal()) < WEAK.unseen_curvature * tolerance)
    )
    for axis in np.eye(len(unseen))[unseen] if not likelihood.has_tolerances else ():
        yield from ((sign * axis, 1.0, WEAK.longest_plateau) for sign in (1, -1))

    # A symmetry leaves neither slope nor curvature.
    pressed = np.where(model.gradient > 0, model.low, model.high) == 0
    free = model.movable & ~(pressed & (abs(model.gradient) * model.units > tolerance))
    values, vectors = model.spectrum(model.information, free)
    null = values < WEAK.null_curvature + 1e-13 * abs(values).max(initial=0.0)
    for vector in vectors.T[null][: WEAK.most_directions]:
        direction = vector / abs(vector).max()
        move = WEAK.saddle_move * direction * model.units
        room = [model.weights @ np.clip(s * move, model.low, model.high) ** 2 for s in (1, -1)]
        yield direction * (1 if room[0] >= room[1] else -1), WEAK.saddle_move, WEAK.saddle_move


def _plateaus(
    model: QuadraticModel, information: Matrix, tolerance: float
) -> tuple[Vector, Vector, Matrix]:
    """Slopes and curvatures along directions among the parameters on log scales, in decades."""
    gradient = model.gradient * model.units
    logarithmic, own = model.movable & (model.box.log_base > 0), information.diagonal()
    idle = logarithmic & (own < WEAK.idle_curvature)
    active = model.movable & ~idle & (np.where(gradient > 0, model.low, model.high) != 0)

    values, vectors = model.spectrum(model.information, active & logarithmic)
    values, mixed = np.maximum(values, 1e-16 * values.max(initial=0.0)) + 1e-300, vectors.T
    if not idle.any():
        return mixed @ gradient, values, mixed

    # Each idle parameter goes alone, with the others refitted.
    block, coupling = information[active][:, active], information[active][:, idle]
    ridge = np.diag(open_damping(tolerance) + 1e-12 * own[active])
    response = np.linalg.solve(block + ridge, coupling)
    slopes = gradient[idle] - gradient[active] @ response
    slopes[np.where(slopes > 0, model.low[idle], model.high[idle]) == 0] = 0.0
    curvatures = np.maximum(own[idle] - (coupling * response).sum(axis=0), 1e-4 * own[idle])
    return (
        np.append(mixed @ gradient, slopes),
        np.append(values, curvatures + 1e-300),
        np.vstack([mixed, np.eye(len(idle))[idle]]),
    )
