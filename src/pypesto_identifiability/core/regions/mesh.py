"""A watertight mesh of triangles over a stack of closed curves, or rings.

Neighbouring rings are joined by a strip that advances along both by equal fractions of their
lengths. The first and the last ring are filled by ear clipping.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..likelihood.box import Matrix, Vector
from .containment import Indices


def stitch(rings: Sequence[Matrix], bounds: Matrix) -> list[Indices]:
    """Strips of triangles: a cap, one between each two rings, and a cap.

    A ring is a closed curve in a plane whose lower and upper `bounds` are given, or a single
    point. Indices count through all rings in turn.
    """
    offsets = np.cumsum([0, *map(len, rings)])
    flat = [ring[: max(len(ring) - 1, 1)] for ring in rings]
    indices = [first + np.arange(len(ring)) for first, ring in zip(offsets, flat, strict=False)]
    strips = [
        _strip(lower, upper, *pair, bounds)
        for (lower, upper), pair in zip(pairwise(flat), pairwise(indices), strict=True)
    ]
    return [indices[0][_cap(flat[0])][:, ::-1], *strips, indices[-1][_cap(flat[-1])]]


def _strip(lower: Matrix, upper: Matrix, below: Indices, above: Indices, bounds: Matrix) -> Indices:
    """Zip two rings together: each side gets a triangle, in the order of the sides' middles."""
    on_lower = np.arange(len(lower) + len(upper) - 1) < len(lower) - (len(lower) == 1)
    if len(lower) > 1 and len(upper) > 1:
        ours, theirs = _creases(lower, bounds), _creases(upper, bounds)
        lower, upper = _whitened(lower), _whitened(upper)
        pairs = np.array(sorted((ours[key], theirs[key]) for key in ours.keys() & theirs.keys()))
        pairs = pairs if len(pairs) else np.array([[0, _facing(lower, upper)]])
        below, above = np.roll(below, -pairs[0, 0]), np.roll(above, -pairs[0, 1])
        first = _arc_fractions(np.roll(lower, -pairs[0, 0], axis=0))
        second = _arc_fractions(np.roll(upper, -pairs[0, 1], axis=0))
        sizes = (len(lower), len(upper))
        marks = np.vstack([(pairs - pairs[0]) % sizes, sizes])
        if (np.diff(marks[:, 1]) > 0).all():
            # Crease meets crease, so that no facet cuts off an edge of the box.
            second = np.interp(second, second[marks[:, 1]], first[marks[:, 0]])
        middles = np.concatenate([fractions[1:] + fractions[:-1] for fractions in (first, second)])
        on_lower = np.argsort(middles, kind="stable") < len(lower)
    i: Indices = np.cumsum(on_lower) - on_lower
    j = np.arange(len(i)) - i
    ahead = np.where(on_lower, below[(i + 1) % len(below)], above[(j + 1) % len(above)])
    return np.column_stack([below[i % len(below)], ahead, above[j % len(above)]])


def _creases(ring: Matrix, bounds: Matrix) -> dict[tuple[int, int], int]:
    """The vertices at which a ring joins or leaves a bound, by the bounds before and after."""
    faces = (ring[:, None] == bounds).reshape(-1, 4) @ (1, 2, 4, 8)
    after = faces & np.roll(faces, -1)
    before = np.roll(after, 1)
    return {(before[i], after[i]): int(i) for i in np.flatnonzero(before != after)}


def _facing(lower: Matrix, upper: Matrix) -> int:
    """The vertex of the upper ring from which it follows the lower one most closely."""
    even = np.arange(128) / 128
    first, second = _at(lower, even), _at(upper, even)
    shift = min(range(128), key=lambda by: ((first - np.roll(second, -by, axis=0)) ** 2).sum())
    return int(np.argmin(abs(_arc_fractions(upper)[:-1] - even[shift])))


def _whitened(ring: Matrix) -> Matrix:
    """A ring, moved and sheared so that the area within has its centre at 0 and unit moments."""
    here = ring - ring.mean(axis=0)
    here = here / np.ptp(here, axis=0)
    ahead = np.roll(here, -1, axis=0)
    weights = here[:, 0] * ahead[:, 1] - here[:, 1] * ahead[:, 0]
    weights = weights[:, None] / weights.sum()
    both = here + ahead
    centre = (weights * both).sum(axis=0) / 3
    moments = sum((weights * each).T @ each for each in (here, ahead, both)) / 12
    factor = np.linalg.cholesky(moments - np.outer(centre, centre))
    return np.linalg.solve(factor, (here - centre).T).T


def _arc_fractions(ring: Matrix) -> Vector:
    sides = np.linalg.norm(np.roll(ring, -1, axis=0) - ring, axis=1)
    return np.concatenate([[0.0], np.cumsum(sides)]) / sides.sum()


def _at(ring: Matrix, fractions: Vector) -> Matrix:
    known = _arc_fractions(ring)[:-1]
    return np.column_stack([np.interp(fractions, known, column, period=1) for column in ring.T])


def _cap(ring: Matrix) -> Indices:
    """Fill a ring by cutting off ears, so that no triangle leaves a bent one."""
    left, triangles = list(range(len(ring))), []
    points = _whitened(ring) if len(ring) > 2 else ring
    while len(left) > 2:
        here = points[left]
        before, after = np.roll(here, 1, axis=0), np.roll(here, -1, axis=0)
        spans = np.where(_side(before, here, after) > 0, ((after - before) ** 2).sum(1), np.inf)
        order = np.argsort(spans)
        ears = (i for i in order if not _covers(before[i], here[i], after[i], here))
        ear = int(next(ears, order[0]))
        triangles.append((left[ear - 1], left[ear], left[(ear + 1) % len(left)]))
        del left[ear]
    return np.array(triangles, np.int64).reshape(-1, 3)


def _side(start: Matrix, end: Matrix, points: Matrix) -> Vector:
    """Positive for points to the left of a line."""
    line, offsets = end - start, points - start
    return line[..., 0] * offsets[..., 1] - line[..., 1] * offsets[..., 0]


def _covers(a: Vector, b: Vector, c: Vector, points: Matrix) -> bool:
    sides = [_side(start, end, points) for start, end in ((a, b), (b, c), (c, a))]
    return bool((np.min(sides, axis=0) > 1e-12).any())
