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

# Halvings of a cell: to a billionth of it, for a precise measurement on a long ridge.
BISECTIONS = 30


@njit(cache=True, nogil=True)
def _misfit(squares: float, count: int, inverse_degrees: float) -> float:
    """What `count` standardised residuals add to the objective, once an estimated σ has followed.

    For a σ that is estimated from n data, `inverse_degrees` is 1/n; for a known one, 0.
    """
    if inverse_degrees < 1e-12:
        return 0.5 * squares
    return float(0.5 * (1 / inverse_degrees + count) * np.log1p(squares * inverse_degrees))


@njit(cache=True, nogil=True)
def _height(cell: Vector, t: float, count: int, inverse_degrees: float) -> float:
    squares = max(cell[0] + t * (2 * cell[1] + t * cell[2]), 0.0)
    return float(cell[3] + t * (cell[4] + t * cell[5]) + _misfit(squares, count, inverse_degrees))


@njit(cache=True, nogil=True)
def _bottom(cell: Vector, count: int, inverse_degrees: float) -> float:
    """Where in a cell the profile is lowest, by reweighted least squares."""
    t = min(max(-cell[1] / (cell[2] + 1e-300), 0.0), 1.0)
    for _ in range(2):
        squares = max(cell[0] + t * (2 * cell[1] + t * cell[2]), 0.0)
        weight = (1 + count * inverse_degrees) / (1 + squares * inverse_degrees)
        t = -(cell[4] + weight * cell[1]) / (2 * cell[5] + weight * cell[2] + 1e-300)
        t = min(max(t, 0.0), 1.0)
    return float(t)


@njit(cache=True, nogil=True)
def _crossing(
    cell: Vector, inside: float, edge: int, ceiling: float, count: int, inverse_degrees: float
) -> float:
    """Where the profile passes the ceiling on the way to a cell's edge; the edge if it does not."""
    outside = float(edge)
    if _height(cell, outside, count, inverse_degrees) > ceiling:
        for _ in range(BISECTIONS):
            middle = (inside + outside) / 2
            if _height(cell, middle, count, inverse_degrees) > ceiling:
                outside = middle
            else:
                inside = middle
    return outside


@njit(cache=True, nogil=True)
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
    found = np.zeros((3, outcomes))
    # Of each cell, two parabolas in t: the squared residuals, and today's profile with its offset.
    cells = np.empty((nodes - 1, 6))
    for i in range(nodes - 1):
        step = roots[i + 1] - roots[i]
        cells[i, 3] = 0.5 * roots[i] ** 2 + offsets[i] if joined[i] else np.inf
        cells[i, 4] = roots[i] * step + offsets[i + 1] - offsets[i]
        cells[i, 5] = 0.5 * step**2
    places, heights = np.empty(nodes - 1), np.empty(nodes - 1)
    for outcome in range(outcomes):
        for i in range(nodes - 1):
            cell = cells[i]
            cell[0] = cell[1] = cell[2] = 0.0
            for row in range(count):
                left = residuals[i, row, outcome]
                step = residuals[i + 1, row, outcome] - left
                cell[0] += left * left
                cell[1] += left * step
                cell[2] += step * step
            places[i] = _bottom(cell, count, inverse_degrees)
            heights[i] = _height(cell, places[i], count, inverse_degrees)
        found[0, outcome] = heights.min()
        ceiling = found[0, outcome] + rise
        for side in range(2):
            sign, furthest = 2 * side - 1, -np.inf
            # From the outside in. Branches overlap, so a later cell may still reach further.
            for order in range(nodes - 1):
                i = nodes - 2 - order if side else order
                if heights[i] <= ceiling and sign * values[i + side] > furthest:
                    t = _crossing(cells[i], places[i], side, ceiling, count, inverse_degrees)
                    value = sign * (values[i] + t * (values[i + 1] - values[i]))
                    if value > furthest:
                        furthest, found[1 + side, outcome] = value, i + t
    return found
