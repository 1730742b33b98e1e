"""The states after many doses, from a few solves of x′ = A·x + b with constant A and b.

Every period between two doses follows the same flow. With x₀ the solution from no amount at all,
and xᵢ that from the amount m of the state i alone, a period that starts from the states c has

    x(τ) = x₀(τ) + Σᵢ cᵢ·rᵢ(τ),    rᵢ(τ) = (xᵢ(τ) − x₀(τ)) / m,

at the lag τ since its start. The sensitivities follow by the product rule. Here states are
stacked: a row of their values, and under it a row for each of their sensitivities.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .likelihood.box import Matrix, Vector

Indices = NDArray[np.int64]
# Lags are one, but for rounding, within these shares of the latest start and of the lag itself.
# Two outputs so close would cost the solver a dozen steps, and the sensitivities some digits.
ROUNDING_OF_START, ROUNDING_OF_LAG = 4 * np.finfo(float).eps, 1e-11


def lags_of(starts: Vector, times: Vector) -> tuple[Vector, Indices, Indices]:
    """The distinct lags, the period of each time, and the position of each time's lag.

    The positions of the lags at which the periods end follow those of the times.
    """
    periods = starts.searchsorted(times, "right") - 1
    lags = np.concatenate([times - starts[periods], starts[1:] - starts[:-1]])
    ordered = np.sort(lags)
    rounding = ROUNDING_OF_START * max(-starts[0], starts[-1]) + ROUNDING_OF_LAG * ordered[1:]
    distinct = ordered[np.concatenate([[True], ordered[1:] - ordered[:-1] > rounding])]
    return distinct, periods, distinct.searchsorted(lags, "right") - 1


@njit(cache=True, nogil=True)
def superpose(
    solved: Matrix,
    amount: float,
    variables: Indices,
    added: Matrix,
    kept: Matrix,
    periods: Indices,
    positions: Indices,
) -> Matrix:
    """The stacked states at the times of `lags_of`.

    `solved` has x₀ and then the xᵢ of each of the `variables`, by lag. The period k starts from
    kept[k]·x + added[k], where x is the end of the one before, or 0.
    """
    count, rows, states = added.shape
    starts, found = np.zeros(added.shape), np.empty((len(periods), rows, states))
    for k in range(count):
        if k:
            _flow(
                solved, positions[len(periods) + k - 1], amount, variables, starts[k - 1], starts[k]
            )
        for row in range(rows):
            for j in range(states):
                starts[k, row, j] = kept[k, j] * starts[k, row, j] + added[k, row, j]
    for time in range(len(periods)):
        _flow(solved, positions[time], amount, variables, starts[periods[time]], found[time])
    return found


@njit(cache=True, nogil=True)
def _flow(
    solved: Matrix, lag: int, amount: float, variables: Indices, start: Matrix, end: Matrix
) -> None:
    for row in range(end.shape[0]):
        for j in range(end.shape[1]):
            total = 0.0
            for i in range(len(variables)):
                response = solved[i + 1, lag, 0, j] - solved[0, lag, 0, j]
                total += start[row, variables[i]] * response
                if row:
                    slope = solved[i + 1, lag, row, j] - solved[0, lag, row, j]
                    total += start[0, variables[i]] * slope
            end[row, j] = solved[0, lag, row, j] + total / amount
