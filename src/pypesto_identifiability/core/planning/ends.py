"""The ends of a profile with new data added, for many outcomes at once. Compiled by numba.

At the position t between 0 and 1 in a cell of the grid, the new profile is

    ½ root(t)² + offset(t) + misfit(Σ r(t)²)

The first term is today's profile, and r are the standardised residuals of the m new data. Root,
offset and r are linear in t. The misfit is ½ Σ r² if σ is known, and (n + m)/2 · log(1 + Σ r² / n)
if it is estimated from n data. The ends lie where the new profile is T above its own minimum.
"""

import numpy as np
from numba import njit

from ..likelihood.box import Mask, Matrix, Vector

# An end is found to this much of the objective, in at most so many steps.
CLOSE_ENOUGH, MOST_STEPS = 1e-6, 30
# A σ that is estimated from more data than this is as good as known.
MOST_DEGREES = 1e8

# The coefficients (a, b, c) of a + b·t + c·t².
Parabola = tuple[float, float, float]
# The number m of new data, and 1/n for a σ that is estimated from n data; for a known one, 0.
Noise = tuple[int, float]

compiled = njit(cache=True, nogil=True, error_model="numpy")


@compiled
def _at(parabola: Parabola, t: float) -> float:
    return parabola[0] + t * (parabola[1] + t * parabola[2])


@compiled
def _misfit(squares: float, noise: Noise) -> float:
    """What standardised residuals add to the objective, once an estimated σ has followed."""
    count, inverse_degrees = noise
    if inverse_degrees * MOST_DEGREES < 1:
        return 0.5 * squares
    growth = 1 + max(squares, 0.0) * inverse_degrees
    return float(0.5 * (1 / inverse_degrees + count) * np.log(growth))


@compiled
def _weight(squares: float, noise: Noise) -> float:
    """The derivative of the misfit by the squares."""
    count, inverse_degrees = noise
    return 0.5 * (1 + count * inverse_degrees) / (1 + max(squares, 0.0) * inverse_degrees)


@compiled
def _bottom(today: Parabola, squares: Parabola, noise: Noise) -> float:
    """Where in a cell the profile is lowest, by reweighted least squares."""
    t = min(max(-squares[1] / (2 * squares[2] + 1e-300), 0.0), 1.0)
    for _ in range(2):
        weight = _weight(_at(squares, t), noise)
        t = -(today[1] + weight * squares[1]) / (2 * (today[2] + weight * squares[2]) + 1e-300)
        t = min(max(t, 0.0), 1.0)
    return t


@compiled
def _crossing(
    today: Parabola, squares: Parabola, noise: Noise, t: float, edge: int, ceiling: float
) -> float:
    """Where the profile passes the ceiling between t and a cell's edge; the edge if it does not.

    The misfit is concave in the squares. So with its tangent in its place the profile is a parabola
    that lies too high, and each step to where that meets the ceiling stays inside.
    """
    if _at(today, edge) + _misfit(_at(squares, edge), noise) <= ceiling:
        return float(edge)
    sign = 2 * edge - 1
    for _ in range(MOST_STEPS):
        room = ceiling - _at(today, t) - _misfit(_at(squares, t), noise)
        if room < CLOSE_ENOUGH:
            break
        weight = _weight(_at(squares, t), noise)
        curvature = today[2] + weight * squares[2]
        slope = sign * (today[1] + weight * squares[1] + 2 * curvature * t)
        t += sign * 2 * room / (slope + np.sqrt(slope**2 + 4 * curvature * room))
        t = min(max(t, 0.0), 1.0)
    return t


@compiled
def new_ends(
    values: Vector,
    roots: Vector,
    offsets: Vector,
    joined: Mask,
    residuals: Matrix,
    inverse_degrees: float,
    rise: float,
) -> Matrix:
    """For each outcome: the new profile's minimum, and its outer ends as positions on the grid.

    `offsets` add to root²/2 whatever the outcome. `residuals` are standardised, by node, then
    measurement, then outcome. In a cell they are linear, so a far narrower well is still found.
    """
    nodes, count, outcomes = residuals.shape
    cells, noise, found = nodes - 1, (count, inverse_degrees), np.zeros((3, outcomes))
    # The coefficients of each cell's parabolas: today's profile, and each outcome's squares.
    a, b, c = np.empty(cells), np.empty(cells), np.empty(cells)
    shape = (cells, outcomes)
    p, q, r = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    places, heights, lowest = np.empty(shape), np.empty(shape), np.full(outcomes, np.inf)
    for i in range(cells):
        step = roots[i + 1] - roots[i]
        a[i] = 0.5 * roots[i] ** 2 + offsets[i] if joined[i] else np.inf
        b[i], c[i] = roots[i] * step + offsets[i + 1] - offsets[i], 0.5 * step**2
        today = (a[i], b[i], c[i])
        for row in range(count):
            for k in range(outcomes):
                left = residuals[i, row, k]
                step = residuals[i + 1, row, k] - left
                p[i, k] += left * left
                q[i, k] += 2 * left * step
                r[i, k] += step * step
        for k in range(outcomes):
            places[i, k] = _bottom(today, (p[i, k], q[i, k], r[i, k]), noise)
        for k in range(outcomes):
            t, squares = places[i, k], (p[i, k], q[i, k], r[i, k])
            heights[i, k] = _at(today, t) + _misfit(_at(squares, t), noise)
            lowest[k] = min(lowest[k], heights[i, k])
    for k in range(outcomes):
        found[0, k], ceiling = lowest[k], lowest[k] + rise
        for side in range(2):
            sign, furthest = 2 * side - 1, -np.inf
            # From the outside in. Branches overlap, so a later cell may still reach further.
            for order in range(cells):
                i = cells - 1 - order if side else order
                if sign * values[i + side] > furthest and heights[i, k] <= ceiling:
                    today, squares = (a[i], b[i], c[i]), (p[i, k], q[i, k], r[i, k])
                    t = _crossing(today, squares, noise, places[i, k], side, ceiling)
                    value = sign * (values[i] + t * (values[i + 1] - values[i]))
                    if value > furthest:
                        furthest, found[1 + side, k] = value, i + t
    return found
