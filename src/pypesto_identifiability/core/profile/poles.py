"""Whether a prediction grows without limit just ahead of its profile's last point.

A ratio does where its denominator reaches 0. The parameters then converge while the value runs
off, so no number of steps gets there. A search along their line of approach does.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.likelihood import Evaluation, SimulationError
from ..optimize.constrained import WithReading

# All distances are shares of the way that the parameters have come from the fit.
# The line is followed this far at most.
FURTHEST = 2.0
# The growth is read at so many distances in equal ratios, from this one down to so many times the
# prediction's relative error.
READINGS, FIRST_READING, NEAREST_ERRORS = 4, 1e-2, 1e2
# The pole is located to this share of the nearest reading.
FINEST = 1e-3
# The gain between two readings stays for a logarithm, grows for a pole, and dies at a finite limit.
LEAST_GAIN_RATIO = 0.9
# Three values that agree to this share of their rise lie around an ordinary maximum.
LEVEL = 1e-3
# The witness lies no nearer to the pole than this, and the point beyond it at the first of these
# that is not rejected.
NEAREST_WITNESS, BEYOND = 1e-8, (0.3, 0.1, 1e-2, 1e-3)
GOLDEN = (3 - np.sqrt(5)) / 2


class Pole(NamedTuple):
    """Points that are not rejected: one next to the pole, and one on its far side if any is."""

    witness: Evaluation
    beyond: Evaluation | None


def find_pole(
    likelihood: WithReading, x: Vector, way: Vector, first: float, direction: int, ceiling: float
) -> Pole | None:
    """The pole on the line x + s · way, if the objective there is under `ceiling`.

    The prediction has been moving in `direction` along that line, last over the distance `first`.
    """

    def place(s: float) -> Vector:
        return likelihood.box.clip(x + s * way)

    @cache
    def height(s: float) -> float:
        try:
            return direction * likelihood.reading(place(s), False).value
        except SimulationError:
            return -np.inf

    def not_rejected(s: float) -> Evaluation | None:
        point = likelihood.evaluate(place(s))
        return point if point.value <= ceiling else None

    before, top, after = -first, 0.0, first
    while height(after) > height(top):
        if after > FURTHEST or not not_rejected(after):
            return None
        before, top, after = top, after, 3 * after
    # A value that stays, as where the bounds end the line, is a limit.
    if height(after) == height(top):
        return None
    rounding = (np.spacing(abs(x))[way != 0] / abs(way[way != 0])).min() / FINEST
    error = max(likelihood.functions.errors(likelihood.index)[0], rounding)
    nearest = min(NEAREST_ERRORS * error, FIRST_READING / 100)
    if (pole := _highest(height, (before, top, after), FINEST * nearest)) is None:
        return None
    distances = np.geomspace(FIRST_READING, nearest, READINGS)
    heights = np.array([height(pole - each) for each in distances])
    if not np.isfinite(heights).all():
        return None
    gains = np.diff(heights)
    if not (gains[0] > 0 and (gains[1:] >= LEAST_GAIN_RATIO * gains[:-1]).all()):
        return None
    if not (witness := not_rejected(max(pole - max(nearest, NEAREST_WITNESS), 0.0))):
        return None
    past = (pole + each for each in BEYOND if height(pole + each) < height(0.0))
    return Pole(witness, next(filter(None, map(not_rejected, past)), None))


def _highest(
    height: Callable[[float], float], bracket: tuple[float, float, float], tolerance: float
) -> float | None:
    """The highest point between two lower ones, by golden sections. None at a smooth maximum."""
    before, top, after = bracket
    lowest = height(before)
    while after - before > tolerance:
        if height(top) - min(height(before), height(after)) <= LEVEL * (height(top) - lowest):
            return None
        trial = top + GOLDEN * ((after if after - top > top - before else before) - top)
        if height(trial) > height(top):
            trial, top = top, trial
        before, after = (trial, after) if trial < top else (before, trial)
    return top
