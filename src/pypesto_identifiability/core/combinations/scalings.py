"""Moves along exact scalings, within the box.

A scaling with the powers v leaves the objective as it is when each θⱼ becomes λ^vⱼ · θⱼ. Several
are the rows of a matrix V. Together they reach the points

    log |θ| + Vᵀ t

so the furthest that they take one parameter within the bounds is a linear programme in t.
"""

from math import log
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog
from scipy.sparse.csgraph import connected_components

from ..likelihood.box import Box, Matrix, Vector
from ..profile.constants import LIMITS

# A move to 0 or to infinity ends here, in natural logarithms.
HORIZON = LIMITS.horizon_decades * log(10)
# A move that misses a bound by this share has only been rounded.
_ROUNDING = 1e-11
# The cost of any move beside the gain of the parameter. It keeps idle scalings where they are.
_INERTIA = 1e-4


class Slide(NamedTuple):
    """The furthest that the scalings take one parameter."""

    # The change of each log |θ|.
    shifts: Vector
    # The partners whose bounds stop it. None do where it gets to its own bound or to the horizon.
    blockers: tuple[int, ...]
    is_endless: bool


def linked(powers: Matrix) -> list[list[int]]:
    """The members of the scalings, in groups that share none."""
    is_member = powers != 0
    labels = connected_components(is_member.T @ is_member)[1]
    in_order = dict.fromkeys(labels[is_member.any(axis=0)])
    return [np.flatnonzero(labels == label).tolist() for label in in_order]


def partners_of(powers: Matrix, index: int) -> tuple[int, ...]:
    """The other members of a parameter's group."""
    groups = (members for members in linked(powers) if index in members)
    return tuple(other for other in next(groups, ()) if other != index)


@np.errstate(all="ignore")
def _log_room(box: Box, x: Matrix) -> tuple[Matrix, Matrix]:
    """How far each log |θ| may fall and rise, at one point or at many."""
    linear, lower, upper = box.linear(x), box.linear(box.lower), box.linear(box.upper)
    inner = np.where(linear > 0, lower, upper) / linear
    outer = np.where(linear > 0, upper, lower) / linear
    low = np.where((inner > 0) & (linear != 0), np.log(inner), -np.inf)
    high = np.where(linear != 0, np.log(outer), np.inf)
    return np.minimum(low, 0.0), np.maximum(high, 0.0)


@np.errstate(all="ignore")
def longest_move(box: Box, x: Matrix, way: Matrix) -> Vector:
    """The largest t for which log |θ| + t · way is in the box, at one point or at many."""
    low, high = _log_room(box, x)
    return np.where(way == 0, np.inf, np.where(way > 0, high, low) / way).min(axis=-1)


@np.errstate(all="ignore")
def rescale(box: Box, x: Matrix, shifts: Matrix) -> Matrix:
    """x with each log |θ| changed by its shift: exactly on a bound where it goes to one."""
    low, high = _log_room(box, x)
    moved = np.where(box.log_base > 0, x + shifts / box.log_base, x * np.exp(shifts))
    rises = np.where(box.linear(x) > 0, shifts > 0, shifts < 0)
    has_arrived = np.where(shifts > 0, high - shifts, shifts - low) <= _ROUNDING
    bounds = np.where(rises, box.upper, box.lower)
    return box.clip(np.where(has_arrived & (shifts != 0), bounds, moved))


def furthest(powers: Matrix, box: Box, x: Vector, index: int, direction: int) -> Slide:
    """Take a parameter as far down (−1) or up (1) as the scalings can."""
    sign = direction * np.sign(box.linear(x)[index])
    low, high = _log_room(box, x)
    own = high[index] if sign > 0 else -low[index]
    # Each row limits one log |θ| from above or from below. t is split into two positive parts.
    rows, limits = np.vstack([powers.T, -powers.T]), np.concatenate([high, -low])
    limits[index + len(x) * (sign <= 0)] = room = own if np.isfinite(own) else HORIZON
    kept, gain = np.flatnonzero(np.isfinite(limits)), sign * powers[:, index]
    found = linprog(_INERTIA - np.r_[gain, -gain], np.c_[rows, -rows][kept], limits[kept])
    shifts = np.subtract(*np.split(found.x, 2)) @ powers
    if not sign or sign * shifts[index] > room - _INERTIA**2:
        return Slide(shifts, (), bool(sign and np.isinf(own)))
    is_binding = found.ineqlin.marginals < -np.sqrt(_INERTIA)
    return Slide(shifts, tuple(sorted((kept[is_binding] % len(x)).tolist())), False)


def reaches(powers: Matrix, box: Box, points: Matrix, index: int, direction: int) -> Vector:
    """For each point, the furthest value to which one of the scalings takes a parameter."""
    signs = direction * np.sign(box.linear(points)[:, index])
    ways = (np.outer(signs, row / row[index]) for row in powers if row[index])
    lengths = np.max([longest_move(box, points, way) for way in ways], axis=0)
    shifts = np.outer(signs * np.minimum(lengths, HORIZON), np.arange(len(box)) == index)
    return rescale(box, points, shifts)[:, index]
