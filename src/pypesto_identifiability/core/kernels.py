"""The quadratic programme that gives each step of a refit, compiled by numba.

    minimise  g·d + ½ dᵀ(H + λW)d   subject to   low ≤ d ≤ high

g is the gradient, H the curvature, λ the Levenberg-Marquardt damping and W a diagonal of weights. A
primal active-set method solves it: solve for the free coordinates, stop at the first bound on the
way, and release a bound whose multiplier has the wrong sign.
"""

import numpy as np
from numba import njit

from .likelihood.box import Matrix, Vector


@njit(cache=True, nogil=True)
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
def natural_units(x: Vector, width: Vector, log_base: Vector, curvature: Vector) -> Vector:
    """The length of a large move in each parameter, whatever its units.

    A decade on a log scale. On a linear one, the parameter's size or ten standard deviations.
    """
    units = np.empty(len(x))
    for i in range(len(x)):
        if log_base[i] > 0:
            units[i] = np.log(10.0) / log_base[i]
            continue
        unit = 10 / np.sqrt(abs(curvature[i])) if curvature[i] != 0 else np.inf
        unit = min(max(abs(x[i]), unit), width[i])
        units[i] = unit if 0 < unit < 1e100 else max(abs(x[i]), 1.0)
    return units
