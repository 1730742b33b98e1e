"""Products and sums of parameters as predictions, which need no simulation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..likelihood.box import Box, Matrix, Vector, linear_per_scaled
from ..likelihood.likelihood import Purpose
from ..profile.intervals import Quantity
from ..rank import Combination

# These stand in for 0 and for infinity. A point with a denominator of 0 is a witness too.
_TINY, _HUGE = 1e-30, 1e100


@dataclass(frozen=True)
class CombinationFunctions:
    """A product of positive parameters is read by its logarithm, in which holding it is linear."""

    box: Box
    combinations: tuple[Combination, ...]

    def quantity(self, index: int) -> Quantity:
        is_product, coefficients = self.combinations[index]
        is_positive = self.box.natural_log_base[list(coefficients)].all()
        return Quantity(index, is_prediction=True, is_log=bool(is_product and is_positive))

    @np.errstate(all="ignore")
    def evaluate(
        self,
        x: Vector,
        which: Sequence[int],
        derivatives: bool,
        purpose: Purpose,
        ahead: bool = False,
    ) -> tuple[Vector, Matrix | None]:
        linear = self.box.linear(x)
        values, slopes = np.zeros(len(which)), np.zeros((len(which), len(x)))
        for row, index in enumerate(which):
            is_product, coefficients = self.combinations[index]
            members, weights = list(coefficients), np.array(list(coefficients.values()))
            own = linear[members]
            if not is_product:
                values[row], slopes[row, members] = weights @ own, weights
            elif self.quantity(index).is_log:
                values[row], slopes[row, members] = weights @ np.log(own), weights / own
            else:
                own = np.where(own == 0, _TINY, own)
                values[row] = np.prod(own**weights)
                slopes[row, members] = weights * values[row] / own
        if not derivatives:
            return _finite(values), None
        return _finite(values), _finite(slopes * linear_per_scaled(linear, self.box.log_base))

    def errors(self, index: int) -> tuple[float, float]:
        return 8 * float(np.spacing(1.0)), 0.0


def _finite(values: Matrix) -> Matrix:
    return np.where(np.isnan(values), 0.0, values).clip(-_HUGE, _HUGE)
