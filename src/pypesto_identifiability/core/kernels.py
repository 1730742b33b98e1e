"""The arithmetic of each step of a refit, compiled by numba. A step is the quadratic programme

    minimise  g·d + ½ dᵀ(H + λW)d   subject to   low ≤ d ≤ high

g is the gradient, H the curvature, λ the Levenberg-Marquardt damping and W a diagonal of weights. A
primal active-set method solves it: solve for the free coordinates, stop at the first bound on the
way, and release a bound whose multiplier has the wrong sign.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .likelihood.box import Mask, Matrix, Vector


# Sums may be taken in any order, which lets the processor take several terms at once.
@njit(cache=True, nogil=True, fastmath={"reassoc"})
def box_minimum(
    hessian: Matrix, gradient: Vector, low: Vector, high: Vector
) -> tuple[Vector, bool]:
    """Minimise g·d + ½ dᵀHd over low ≤ d ≤ high by an active set.

    The flag is False where H is not positive definite on the coordinates that move.
    """
    size = len(gradient)
    step = np.empty(size)
    stuck = np.empty(size, np.bool_)
    for i in range(size):
        step[i] = min(max(0.0, low[i]), high[i])
        stuck[i] = (
            low[i] == high[i]
            or (step[i] == low[i] and gradient[i] > 0)
            or (step[i] == high[i] and gradient[i] < 0)
        )
    free = np.empty(size, np.int64)
    factor = np.empty((size, size))
    move = np.empty(size)
    for _ in range(10 + 5 * size):
        count = 0
        for i in range(size):
            if not stuck[i]:
                free[count] = i
                count += 1
        # Cholesky factor of the free block, with the forward substitution in the same pass.
        for a in range(count):
            i = free[a]
            for b in range(a + 1):
                total = hessian[i, free[b]]
                for c in range(b):
                    total -= factor[a, c] * factor[b, c]
                if b < a:
                    factor[a, b] = total / factor[b, b]
                    continue
                total += 1e-14 * abs(hessian[i, i])
                if not total > 0:
                    return step, False
                factor[a, a] = np.sqrt(total)
            total = -gradient[i]
            for j in range(size):
                total -= hessian[i, j] * step[j]
            for c in range(a):
                total -= factor[a, c] * move[c]
            move[a] = total / factor[a, a]
        for a in range(count - 1, -1, -1):
            for c in range(a + 1, count):
                move[a] -= factor[c, a] * move[c]
            move[a] /= factor[a, a]

        fraction, blocking = 1.0, -1
        for a in range(count):
            room = (high[free[a]] if move[a] > 0 else low[free[a]]) - step[free[a]]
            if abs(move[a]) * fraction > abs(room):
                fraction, blocking = abs(room / move[a]), a
        for a in range(count):
            i = free[a]
            step[i] = min(max(step[i] + fraction * move[a], low[i]), high[i])
        if blocking >= 0:
            i = free[blocking]
            step[i] = high[i] if move[blocking] > 0 else low[i]
            stuck[i] = True
            continue

        strongest, release = 0.0, -1
        for i in range(size):
            if stuck[i] and low[i] < high[i]:
                slope, rounding = gradient[i], abs(gradient[i])
                for j in range(size):
                    slope += hessian[i, j] * step[j]
                    rounding += abs(hessian[i, j] * step[j])
                inward = (-slope if step[i] == low[i] else slope) - 1e-13 * rounding
                if inward > strongest:
                    strongest, release = inward, i
        if release < 0:
            break
        stuck[release] = False
    return step, True


@njit(cache=True, nogil=True)
def damped_step(
    hessian: Matrix, gradient: Vector, weights: Vector, damping: float, low: Vector, high: Vector
) -> tuple[Vector, float, float, bool]:
    """`box_minimum` with ½·damping·Σ wᵢdᵢ² added: d, the undamped change, Σ wᵢdᵢ², the flag."""
    damped = hessian.copy()
    for i in range(len(gradient)):
        damped[i, i] += damping * weights[i]
    step, convex = box_minimum(damped, gradient, low, high)
    change, length = 0.0, 0.0
    for i in range(len(gradient)):
        slope = gradient[i]
        for j in range(len(gradient)):
            slope += 0.5 * hessian[i, j] * step[j]
        change += slope * step[i]
        length += weights[i] * step[i] ** 2
    return step, change, length, convex


@njit(cache=True, nogil=True)
def step_limits(
    x: Vector,
    lower: Vector,
    upper: Vector,
    log_base: Vector,
    curvature: Vector,
    held: NDArray[np.int64],
) -> tuple[Vector, Mask, Vector, Vector, Vector]:
    """The natural units u, which parameters may move, their weights 1/u², `low` and `high`.

    A natural unit is the length of a large move: a decade on a log scale, and on a linear one the
    parameter's size or ten standard deviations.
    """
    size = len(x)
    units, movable = np.empty(size), np.empty(size, np.bool_)
    weights, low, high = np.zeros(size), np.zeros(size), np.zeros(size)
    for i in range(size):
        movable[i] = lower[i] != upper[i]
    for i in held:
        movable[i] = False
    for i in range(size):
        if log_base[i] > 0:
            units[i] = np.log(10.0) / log_base[i]
        else:
            unit = 10 / np.sqrt(abs(curvature[i])) if curvature[i] != 0 else np.inf
            unit = min(max(abs(x[i]), unit), upper[i] - lower[i])
            units[i] = unit if 0 < unit < 1e100 else max(abs(x[i]), 1.0)
        if movable[i]:
            weights[i] = 1 / max(units[i] ** 2, 1e-300)
            low[i], high[i] = lower[i] - x[i], upper[i] - x[i]
    return units, movable, weights, low, high


@njit(cache=True, nogil=True)
def destination(x: Vector, move: Vector, lower: Vector, upper: Vector) -> Vector:
    """Where a move leads within the box: exactly on a bound where it goes to one."""
    there = np.empty(len(x))
    for i in range(len(x)):
        if move[i] >= upper[i] - x[i]:
            there[i] = upper[i]
        elif move[i] <= lower[i] - x[i]:
            there[i] = lower[i]
        else:
            there[i] = min(max(x[i] + move[i], lower[i]), upper[i])
    return there


@njit(cache=True, nogil=True, error_model="numpy")
def secant_update(
    matrix: Matrix, move: Vector, turn: Vector, units: Vector, safe_cosine: float
) -> Matrix:
    """A symmetric matrix near `matrix` that maps `move` to `turn`.

    The rank-one update keeps what earlier steps have taught, and is taken if its error and the move
    have the safe cosine. The other is Powell's, which changes the matrix least in natural units.
    """
    size = len(move)
    error, along, error_size, move_size = turn.copy(), 0.0, 0.0, 0.0
    for i in range(size):
        for j in range(size):
            error[i] -= matrix[i, j] * move[j]
        along += error[i] * move[i]
        error_size += (error[i] * units[i]) ** 2
        move_size += (move[i] / units[i]) ** 2
    is_safe = abs(along) > safe_cosine * np.sqrt(error_size * move_size)
    updated, direction = matrix.copy(), np.empty(size)
    if not move_size > 0:
        return updated
    for i in range(size):
        direction[i] = error[i] / along if is_safe else move[i] / units[i] ** 2 / move_size
    for i in range(size):
        for j in range(size):
            mixed = error[i] * direction[j] + direction[i] * error[j]
            updated[i, j] += mixed - along * (direction[i] * direction[j])
    return updated
