"""The part of a model that one parameter switches off, as a flow of 0 does a compartment.

A parameter belongs to that part if moving it across its bounds changes the objective, and no longer
does once the switch is at its limit. That must hold at the fit and at a point far from it, since
at the fit alone a third parameter may hide the effect.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from math import isfinite

import numpy as np

from .likelihood.box import Vector
from .likelihood.likelihood import Likelihood
from .optimize.fit import Optimum
from .structure import probed_values

# A change of the objective J counts as solver error up to ABSOLUTE + RELATIVE · |J − J(fit)|.
ABSOLUTE_ERROR, RELATIVE_ERROR = 1e-3, 1e-5
# A parameter is switched off only if it keeps less than this share of its usual effect. Without
# this test, one that hardly acts at all would belong to every part.
REMAINING_EFFECT = 1e-3


class PartFinder:
    """Finds parts by values of the objective alone."""

    def __init__(self, likelihood: Likelihood, fit: Optimum) -> None:
        self.likelihood, self.lowest = likelihood, fit.objective
        self.values = probed_values(likelihood.box, fit.x)
        points = fit.x, likelihood.box.towards_random(fit.x)
        self.points = [(x, value) for x in points if isfinite(value := self._objective(x))]
        self._usual_effect = cache(self._effect)

    def switched_off(self, switch: int, limit: float, among: Sequence[int]) -> list[int]:
        """The parameters of `among` that lose their effect with `switch` at `limit`."""
        points = []
        for x, _ in self.points:
            off = _moved(x, switch, limit)
            if not isfinite(value := self._objective(off)):
                return []
            points.append((off, value))
        return [index for index in among if index != switch and self._is_off(points, index)]

    def _is_off(self, points: Sequence[tuple[Vector, float]], index: int) -> bool:
        largest = 0.0
        for x, value in points:
            error = ABSOLUTE_ERROR + RELATIVE_ERROR * abs(value - self.lowest)
            for change in self._changes(x, value, index):
                # A move that makes the simulation fail has an effect.
                if not change <= error:
                    return False
                largest = max(largest, change)
        return largest < REMAINING_EFFECT * self._usual_effect(index)

    def _effect(self, index: int) -> float:
        changes = (each for x, value in self.points for each in self._changes(x, value, index))
        return max(filter(isfinite, changes), default=0.0)

    def _changes(self, x: Vector, value: float, index: int) -> Iterator[float]:
        for probed in self.values[:, index]:
            yield abs(self._objective(_moved(x, index, probed)) - value)

    @np.errstate(all="ignore")
    def _objective(self, x: Vector) -> float:
        return self.likelihood.evaluate(x).value


def _moved(x: Vector, index: int, value: float) -> Vector:
    moved = x.copy()
    moved[index] = value
    return moved
