"""The corrector: damped Gauss-Newton in a box, with a secant term and chord corrections."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from ..likelihood.box import Vector
from ..likelihood.likelihood import Evaluation, Likelihood
from .quadratic_model import Local, QuadraticModel, Step, moved, with_derivatives

# The most that one step moves a parameter, in natural units: further, no model has held.
LONGEST_MOVE = 2.0
# So many steps that together gain less than the tolerance end the search.
PATIENCE = 5
# A refit that must get below a cutoff gives up once its steps gain under this share of the way.
RACING_SHARE = 0.1
# Further above the cutoff a point lies on a valley's wall, from where it may go anywhere.
NEAR_CUTOFF = 2.0
# The shares of its promised gain that make a step acceptable, fair and good, as in any trust
# region (Nocedal and Wright, Numerical Optimization, algorithm 4.1).
ACCEPTABLE, FAIR, GOOD = 0.05, 0.3, 0.7
# A gain of under so many tolerances, or over so many times its promise, that vanishes when
# derivatives are asked for was the solver's noise, as that of any shorter step would be.
NOISY_GAIN = 5
# Each refused step at least doubles the damping, so these span more than seven decades of it.
MOST_TRIALS = 25
# Chord corrections converge linearly. After so many, a new Jacobian is the cheaper way on.
MOST_CHORDS = 5
# A value costs about a gradient's share of one parameter, so with few, Broyden's steps do not pay.
LEAST_FOR_BROYDEN = 5
# They go on while each promises this share of what the first step gained, so many at most.
BROYDEN_SHARE, MOST_BROYDEN = 0.1, 6
# After a good one, the damping falls so many times.
BROYDEN_GROWTH = 3
# Below this change of the objective, the quadratic model fits scales and σ as well as a projection.
LEAST_TO_PROJECT = 0.3
# A valley is narrow when a step is so many of its widths long, and it has a single floor when one
# direction is so much stiffer than the next.
NARROW, STIFFNESS_GAP = 300, 100
# The damping falls so many times after a good step, and a bad one counts as at most so many times
# its promise. The first damping of a step that is too long costs this share of its promise.
DAMPING_FACTOR, FIRST_DAMPING_SHARE = 4, 0.02
# A valley's floor is bracketed at these shares of the step, and then sought with so many values.
FLOOR_OFFSETS, FLOOR_ITERATIONS = (0.0, -0.02, 0.02, -0.2, 0.2), 30


def open_damping(tolerance: float) -> float:
    """A damping that hides no gain of `tolerance` within several natural units."""
    return tolerance / 20


@dataclass(frozen=True)
class Race:
    """When an exploring refit gives up: it cannot get below `cutoff`, or finds nothing new."""

    cutoff: float = np.inf
    # A minimum that is known, and for each coordinate the distance within which nothing else lies.
    known: Vector | None = None
    radius: Vector | float = 0.0
    share: float = RACING_SHARE
    # The least gain for which a start of a multistart goes on.
    least_gain: float = 0.0

    def tolerance(self, tolerance: float, value: float) -> float:
        """The least gain that counts, so far above the cutoff."""
        return max(tolerance, self.share * (value - self.cutoff) / PATIENCE**2)

    def is_known(self, point: Evaluation) -> bool:
        if self.known is None or not point.value < self.cutoff + NEAR_CUTOFF:
            return False
        return bool((abs(point.x - self.known) <= self.radius).all())


NO_RACE = Race()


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
        crawling = len(history) > PATIENCE and history[-PATIENCE - 1] - value < pace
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
    while -step.change < GOOD * tolerance and damping > open_damping(tolerance):
        damping /= DAMPING_FACTOR
        step = model.step(damping)
    while (excess := abs(step.move / model.units).max() / LONGEST_MOVE) > 1:
        damping = max(2 * damping * excess, -FIRST_DAMPING_SHARE * step.change / step.length)
        step = model.step(damping)
    failure, coasts = None, can_coast(likelihood, model)
    for _ in range(MOST_TRIALS):
        promised = -step.change
        if not promised > ACCEPTABLE * tolerance:
            break
        trial = attempt(likelihood, model, step, damping, FAIR * promised, confident and not coasts)
        if promised > LEAST_TO_PROJECT and trial.gradient is None:
            trial = likelihood.projected(trial, model.movable)
        ratio = (point.value - trial.value) / promised
        if ratio > ACCEPTABLE and trial.gradient is None:
            if coasts:
                bolder = damping / (BROYDEN_GROWTH if ratio > GOOD else 1)
                trial, last = coast(likelihood, local, model, trial, bolder, tolerance)
                # What has worked with an updated Jacobian will half work with a new one.
                damping = np.sqrt(damping * last) if last else damping
            gain = point.value - trial.value
            trial = likelihood.evaluate(trial.x, derivatives=True)
            ratio = min(ratio, (point.value - trial.value) / promised)
            is_noise = gain < NOISY_GAIN * tolerance or gain > NOISY_GAIN * promised
            if ratio <= ACCEPTABLE and is_noise and not trial.failure:
                break
        if ratio < FAIR or trial.failure:
            # The damping that would have predicted this outcome, within limits.
            surprise = promised * min(np.inf if trial.failure else 1 - ratio, DAMPING_FACTOR)
            damping = max(2 * damping, damping + surprise / step.length)
        elif ratio > GOOD:
            damping /= DAMPING_FACTOR
        if ratio > ACCEPTABLE and not trial.failure:
            local = replace(local, damping=damping, confident=ratio > (FAIR if confident else GOOD))
            return replace(moved(likelihood, local, trial, model.units), blocked=failure)
        failure, confident = trial.failure, False
        step = model.step(damping)
    return replace(local, blocked=failure, confident=False)


def can_coast(likelihood: Likelihood, model: QuadraticModel) -> bool:
    enough = model.movable.sum() >= LEAST_FOR_BROYDEN
    return bool(likelihood.has_rows and enough and model.point.kinks is None)


def coast(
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
    for _ in range(MOST_BROYDEN):
        reference = reference and likelihood.broyden(reference, best)
        if reference is None:
            break
        updated = QuadraticModel(replace(local, point=reference), model.box, held)
        step = updated.step(damping)
        too_long = abs(step.move / model.units).max() > LONGEST_MOVE
        if too_long or -step.change < max(tolerance, BROYDEN_SHARE * first):
            break
        trial = likelihood.evaluate(updated.destination(step.move))
        if -step.change > LEAST_TO_PROJECT:
            trial = likelihood.projected(trial, model.movable)
        if not trial.value < best.value:
            break
        ratio, best, last = (trial.value - best.value) / step.change, trial, damping
        if ratio < FAIR:
            break
        damping /= BROYDEN_GROWTH if ratio > GOOD else 1
    return best, last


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
    if trial.value > expected + LEAST_TO_PROJECT:
        trial = likelihood.projected(trial, model.movable)
    if origin.kinks is not None or likelihood.frozen_gradient(origin, origin) is None:
        return trial
    searched = False
    for _ in range(MOST_CHORDS):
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
    if bend.length > ((move / model.units) ** 2).sum() or not -bend.change > FAIR * excess:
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
    offsets = span * np.array(FLOOR_OFFSETS)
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
            maxiter=FLOOR_ITERATIONS,
            disp=False,
        )
    return min(seen.values(), key=lambda point: point.value)


def _stiff_direction(model: QuadraticModel, x: Vector) -> Vector | None:
    """The way across the valley, one width long, if the move to x dwarfs that width."""
    fisher, units, box = model.point.fisher, model.units, model.box
    free = model.movable & (x > box.lower) & (x < box.upper)
    length = (((x - model.point.x) / units) ** 2).sum()
    if fisher is None or not (fisher.diagonal() * units**2)[free].sum() * length >= NARROW**2:
        return None
    values, vectors = np.linalg.eigh((fisher * np.outer(units, units))[np.ix_(free, free)])
    if len(values) > 1 and values[-1] < STIFFNESS_GAP * values[-2]:
        return None
    direction = np.zeros(len(x))
    direction[free] = vectors[:, -1] * units[free] / np.sqrt(values[-1])
    return direction
