"""Whether a prediction grows without limit just ahead of its profile's last point.

A ratio does where its denominator reaches 0. The parameters then converge while the value runs
off, so no number of steps gets there. A search along their line of approach does.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.likelihood import Evaluation, SimulationError
from ..optimize.constrained import WithReading
from .constants import POLES
from .continuation import Constraint, PredictionConstraint, State

GOLDEN = (3 - np.sqrt(5)) / 2


class Pole(NamedTuple):
    """Points that are not rejected: one next to the pole, and one on its far side if any is."""

    witness: Evaluation
    beyond: Evaluation | None


class PoleWatch:
    """Reads the last step of a prediction's `trail`, which has set out from `fit`."""

    def __init__(self, trail: Sequence[State], fit: Vector, units: Vector) -> None:
        self.trail, self.fit, self.units = trail, fit, units
        # At the first step, or at the last look for a pole.
        self._steepness = np.inf

    def has_steepened(self) -> bool:
        """Whether a look for a pole is due."""
        step, share = self._last_step()
        if not share:
            return False
        rise = abs(self.trail[-1].value - self.trail[-2].value)
        steepness = rise / float(np.linalg.norm(step / self.units))
        is_due = steepness > POLES.steeper * self._steepness and share < POLES.converging
        self._steepness = steepness if is_due else min(self._steepness, steepness)
        return is_due

    def ahead(self, likelihood: WithReading, direction: int, ceiling: float) -> Pole | None:
        """The pole on the line of the last step, if the objective there is under `ceiling`."""
        (step, share), x = self._last_step(), self.trail[-1].local.point.x
        return find_pole(likelihood, x, step / share, share, direction, ceiling) if share else None

    def _last_step(self) -> tuple[Vector, float]:
        """The last move of the parameters, and its share of their way from the fit."""
        if len(self.trail) < 2:
            return np.zeros(0), 0.0
        before, x = (state.local.point.x for state in self.trail[-2:])
        step, way = (np.linalg.norm((x - each) / self.units) for each in (before, self.fit))
        return x - before, float(step / max(way, step)) if step else 0.0


def crosses_a_pole(constraint: Constraint, here: State, there: State) -> bool:
    """Whether a prediction has got to its new value the other way round, through infinity.

    The values between the two may then be rejected.
    """
    reading, x, rise = here.local.point.reading, here.local.point.x, there.value - here.value
    if not (isinstance(constraint, PredictionConstraint) and reading and rise):
        return False
    move = there.local.point.x - x
    if reading.gradient is not None and reading.gradient @ move * rise >= 0:
        return False
    try:
        middle = constraint.reader.reading(x + move / 2, False).value
    except SimulationError:
        return False
    return not 0 <= (middle - here.value) / rise <= 1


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
        if after > POLES.furthest or not not_rejected(after):
            return None
        before, top, after = top, after, 3 * after
    # A value that stays, as where the bounds end the line, is a limit.
    if height(after) == height(top):
        return None
    rounding = (np.spacing(abs(x))[way != 0] / abs(way[way != 0])).min() / POLES.precision
    error = max(likelihood.functions.errors(likelihood.index)[0], rounding)
    nearest = min(POLES.nearest_errors * error, POLES.first_reading / 100)
    if (pole := _highest(height, (before, top, after), POLES.precision * nearest)) is None:
        return None
    distances = np.geomspace(POLES.first_reading, nearest, POLES.readings)
    heights = np.array([height(pole - each) for each in distances])
    if not np.isfinite(heights).all():
        return None
    gains = np.diff(heights)
    if not (gains[0] > 0 and (gains[1:] >= POLES.least_gain_ratio * gains[:-1]).all()):
        return None
    if not (witness := not_rejected(max(pole - max(nearest, POLES.nearest_witness), 0.0))):
        return None
    past = (pole + each for each in POLES.beyond if height(pole + each) < height(0.0))
    return Pole(witness, next(filter(None, map(not_rejected, past)), None))


def _highest(
    height: Callable[[float], float], bracket: tuple[float, float, float], tolerance: float
) -> float | None:
    """The highest point between two lower ones, by golden sections. None at a smooth maximum."""
    before, top, after = bracket
    lowest = height(before)
    while after - before > tolerance:
        if height(top) - min(height(before), height(after)) <= POLES.precision * (
            height(top) - lowest
        ):
            return None
        trial = top + GOLDEN * ((after if after - top > top - before else before) - top)
        if height(trial) > height(top):
            trial, top = top, trial
        before, after = (trial, after) if trial < top else (before, trial)
    return top
