"""The array loops that run at every step, compiled by numba."""

import numpy as np
from numba import njit

from .likelihood.box import Mask, Matrix, Vector

HALF_LOG_TWO_PI = 0.5 * np.log(2 * np.pi)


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

        share, blocking = 1.0, -1
        for a in range(count):
            room = (high[free[a]] if move[a] > 0 else low[free[a]]) - step[free[a]]
            if abs(move[a]) * share > abs(room):
                share, blocking = abs(room / move[a]), a
        for a in range(count):
            i = free[a]
            step[i] = min(max(step[i] + share * move[a], low[i]), high[i])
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


@njit(cache=True, nogil=True)
def row_terms(
    mean: Vector, sigma: Vector, data: Vector, laplace: Mask
) -> tuple[Vector, Vector, Vector, Vector]:
    """The rows' −log densities, their residuals, and their slopes by the mean and by log σ."""
    values = np.empty(len(data))
    residuals = np.empty(len(data))
    by_mean = np.empty(len(data))
    by_log_sigma = np.empty(len(data))
    for i in range(len(data)):
        residual = (mean[i] - data[i]) / sigma[i]
        if laplace[i]:
            values[i] = abs(residual) + np.log(2 * sigma[i])
            by_mean[i] = np.sign(residual) / sigma[i]
            by_log_sigma[i] = 1 - abs(residual)
        else:
            values[i] = 0.5 * residual**2 + np.log(sigma[i]) + HALF_LOG_TWO_PI
            by_mean[i] = residual / sigma[i]
            by_log_sigma[i] = 1 - residual**2
        residuals[i] = residual
    return values, residuals, by_mean, by_log_sigma


@njit(cache=True, nogil=True)
def noise_curvature(
    scaled_jacobian: Matrix, d_log_sigma: Matrix, residuals: Vector, laplace: Mask
) -> tuple[Matrix, Matrix]:
    """What a σ that varies adds to the curvature: a positive part, and the indefinite rest.

    The positive part has the right expectation, and keeps steps short while σ is far too small.
    """
    size = d_log_sigma.shape[1]
    positive = np.zeros((size, size))
    rest = np.zeros((size, size))
    for row in range(len(residuals)):
        residual = residuals[row]
        if laplace[row]:
            weight, exact, mixed = 0.5 + 0.5 * abs(residual), abs(residual), -np.sign(residual)
        else:
            weight, exact, mixed = 1 + residual**2, 2 * residual**2, -2 * residual
        for i in range(size):
            slope = d_log_sigma[row, i]
            if slope == 0:
                continue
            for j in range(size):
                square = slope * d_log_sigma[row, j]
                cross = mixed * slope * scaled_jacobian[row, j]
                positive[i, j] += weight * square
                rest[i, j] += (exact - weight) * square + cross
                rest[j, i] += cross
    return positive, rest
