"""Curves made of arcs. An arc is the six control points Pᵢ of a quintic Bézier curve:

    B(t) = Σᵢ C(5, i) tⁱ (1 − t)⁵⁻ⁱ Pᵢ,   0 ≤ t ≤ 1

P₀, P₁, P₄ and P₅ set its ends and their tangents, which leaves P₂ and P₃ to bend it onto the level.
"""

import numpy as np

from ..likelihood.box import Matrix, Vector
from .plane import angle_between, length

_POWERS = np.arange(6)
_BINOMIALS = np.array([1, 5, 10, 10, 5, 1])
# From a cubic's control points to those of the same curve as a quintic.
_RAISE = np.array([[10, 0, 0, 0], [4, 6, 0, 0], [1, 6, 3, 0]]) / 10
_RAISE = np.vstack([_RAISE, _RAISE[::-1, ::-1]])


def straight(start: Vector, end: Vector) -> Matrix:
    return np.linspace(start, end, 6)


def hermite(start: Vector, leaving: Vector, end: Vector, arriving: Vector) -> Matrix:
    """The cubic with these unit tangents, its handles as long as a circle's would be."""
    handle = length(end - start) / (3 * np.cos(angle_between(leaving, arriving) / 4) ** 2)
    return _RAISE @ np.array([start, start + handle * leaving, end - handle * arriving, end])


def bent(arc: Matrix, fractions: Vector, moves: Matrix) -> Matrix:
    """The arc with two of its points moved, and its ends and their tangents as they were."""
    moved = arc.copy()
    moved[2:4] += np.linalg.solve(_weights(fractions)[:, 2:4], moves)
    return moved


def along(arcs: Matrix, fractions: Vector) -> Matrix:
    """Points of one arc, or one point of each of many."""
    # Relative to the start, so that a straight arc on a bound stays on it.
    start = arcs[..., 0, :]
    return start + (_weights(fractions)[..., None] * (arcs - start[..., None, :])).sum(axis=-2)


def _weights(fractions: Vector) -> Matrix:
    return (
        _BINOMIALS * fractions[..., None] ** _POWERS * (1 - fractions[..., None]) ** _POWERS[::-1]
    )


def polygon(arcs: Matrix, count: int) -> Matrix:
    """About `count` points along a run of arcs, with all their ends, and denser where they bend."""
    chords = np.linalg.norm(arcs[:, -1] - arcs[:, 0], axis=1)
    bends = np.linalg.norm(np.diff(arcs, 2, axis=1), axis=2).sum(axis=1)
    weights = np.sqrt(bends) / max(np.sqrt(bends).sum(), 1e-3 * np.sqrt(chords.sum()), 1e-300)
    weights = 3 * weights + chords / max(chords.sum(), 1e-300)
    counts = np.maximum(np.round(count * weights / max(weights.sum(), 1)), 1).astype(int)
    fractions = np.concatenate([np.arange(each) / each for each in counts])
    return np.vstack([along(np.repeat(arcs, counts, axis=0), fractions), arcs[-1, -1]])


def signed_area(points: Matrix) -> float:
    """The area of a closed polygon, negative where it runs clockwise."""
    x, y = (points - points[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def distance(points: Matrix, point: Vector) -> float:
    """From a point to a polygon's sides."""
    sides, offsets = np.diff(points, axis=0), point - points[:-1]
    fractions = (offsets * sides).sum(axis=1) / np.maximum((sides**2).sum(axis=1), 1e-300)
    return float(np.linalg.norm(offsets - np.clip(fractions, 0, 1)[:, None] * sides, axis=1).min())
