"""Checks by values alone, before a rank calls a parameter redundant.

Derivatives can prove an effect, but not its absence: they may have failed where it shows, and they
are 0 on both sides of a jump. A jump is found by bisection on the second difference f(x − h) − 2
f(x) + f(x + h). That falls as h² for a smooth f and as h at a kink, but stays at a jump.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np

from .likelihood.box import Box, Matrix, Vector
from .likelihood.likelihood import Purpose, SimulationError
from .likelihood.terms import Simulator
from .vocabulary import BlindSpot

# A change by this fraction of a row's size is no error of the solver.
NOTICEABLE = 1e-4
# At a jump, the second difference keeps this fraction of its size over the last 10 halvings. At a
# kink it keeps a thousandth.
JUMP_FRACTION, LAST_HALVINGS = 0.3, 10
HALVINGS = 24
# A parameter without effect changes no value by over this fraction, as the solver's steps may.
UNCHANGED = 1e-6


def derivatives_failed(simulator: Simulator, points: Matrix, succeeded: list[bool]) -> bool:
    """Whether the model has values but no derivatives at the first point, or at most of them."""
    only_values = [
        not ok and _simulates(simulator, x) for x, ok in zip(points, succeeded, strict=True)
    ]
    return only_values[0] or sum(only_values) > sum(succeeded)


def changes_nothing(simulator: Simulator, box: Box, points: Matrix, index: int) -> bool:
    """Whether all values stay as one parameter moves to its bounds, and to another point's value.

    A simulation that fails proves nothing, so most of the points must have been compared.
    """
    finite, compared = box.finite(points[0]), 0
    for x, other in zip(points, np.roll(points, len(points) // 2, axis=0), strict=True):
        found, is_moved = [], np.arange(len(x)) == index
        for source in (x, other, finite.lower, finite.upper):
            try:
                found.append(_values(simulator, np.where(is_moved, source, x)))
            except SimulationError:
                found.append(np.array([np.nan]))
        here, there = found[:2]
        if any((abs(each - here) > UNCHANGED * abs(here)).any() for each in found[1:]):
            return False
        compared += bool(np.isfinite(here + there).all())
    return 2 * compared > len(points)


def blind_spot(
    simulator: Simulator, box: Box, points: Matrix, index: int, seems_without_effect: bool
) -> BlindSpot | None:
    """What moving one parameter shows that its derivatives do not.

    It moves from the first of the `points` over the range that they span. `seems_without_effect`
    says that its derivatives are all 0.
    """

    @cache
    def moved(value: float) -> Vector:
        x = points[0].copy()
        x[index] = value
        return _values(simulator, box.clip(x))

    found = {}
    for value in np.unique(points[:, index]).tolist():
        with suppress(SimulationError):
            found[value] = moved(value)
    if len(found) < 2:
        return None
    values, rows = list(found), np.array(list(found.values()))
    sizes = np.nan_to_num(abs(rows)).max(axis=0)
    # A mean that is next to nothing beside its σ may be all error.
    means, sigmas = np.split(sizes, 2)
    sizes = np.concatenate([means + np.minimum(sigmas, means.max()), sigmas]) + 1e-300
    changes = np.nan_to_num(abs(np.diff(rows, axis=0)) / sizes).max(axis=1)
    for place in np.argsort(-changes)[:2] if changes.max() > NOTICEABLE else ():
        with suppress(SimulationError):
            if _jumps(lambda value: moved(value) / sizes, *values[place : place + 2]):
                return BlindSpot.JUMP
    return BlindSpot.UNSEEN if seems_without_effect and changes.max() > NOTICEABLE else None


def _jumps(function: Callable[[float], Vector], low: float, high: float) -> bool:
    """Close in on the largest second difference. That of a smooth function soon vanishes."""
    values, second_differences = np.linspace(low, high, 3), []
    rows = np.array([function(value) for value in values])
    for _ in range(HALVINGS):
        between = (values[:-1] + values[1:]) / 2
        values = np.insert(values, [1, 2], between)
        rows = np.insert(rows, [1, 2], [function(value) for value in between], axis=0)
        second = np.nan_to_num(abs(np.diff(rows, 2, axis=0))).max(axis=1)
        first = int(second.argmax())
        values, rows = values[first : first + 3], rows[first : first + 3]
        second_differences.append(second[first])
        if second_differences[-1] < NOTICEABLE:
            return False
    return bool(second_differences[-1] > JUMP_FRACTION * second_differences[-1 - LAST_HALVINGS])


def _values(simulator: Simulator, x: Vector) -> Vector:
    """The rows' means and then their σ; NaN where there is none."""
    simulation = simulator.simulate(x, False, Purpose.REFINE)
    values = np.concatenate([simulation.mean, simulation.sigma])
    return np.where(np.isfinite(values), values, np.nan)


def _simulates(simulator: Simulator, x: Vector) -> bool:
    try:
        _values(simulator, x)
    except SimulationError:
        return False
    return True
