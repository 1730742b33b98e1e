"""One target's expected interval after new measurements.

    width ratio = Σ_z weight(z) · width(z) / today's width

The sum runs over the outcomes z that `Surfaces` draws. Widths are on the target's scale.
"""

from typing import NamedTuple

import numpy as np

from ..likelihood.box import Mask, Matrix, Vector
from .grid import CellGrid, RowSets
from .paths import ProfilePath
from .surface import Surfaces

# A candidate helps a target if it takes this fraction off its width, or closes a side this often.
LEAST_GAIN, MIN_CLOSING_CHANCE = 0.05, 0.1
# A bound sets the width of an open interval. So it also helps to move the closed end in by
# MIN_SHIFT of its value, if that takes more than NEGLIGIBLE_GAIN off the width.
MIN_SHIFT, NEGLIGIBLE_GAIN = 0.1, 0.01


class Forecast(NamedTuple):
    """A target's interval after new measurements, averaged over their outcomes. On its scale."""

    ends: Vector
    width_ratio: float
    # The width ratios that a tenth of the outcomes stay below, and a tenth exceed.
    spread: Vector
    # The chances that the lower side is closed, the upper, and both.
    closes: Vector
    # The chance for each side that is open today, and 0 for a closed one.
    gained: Vector
    # How far each end moves in, as a fraction of today's width.
    inward: Vector
    helps: bool

    @property
    def side(self) -> int:
        """The side that gains most, by closing or else by moving in: −1, 1, or 0 for both alike."""
        lower, upper = self.gained if self.gained.max() >= MIN_CLOSING_CHANCE else self.inward
        return int(upper > lower / 2) - int(lower > upper / 2)

    @property
    def closing(self) -> float:
        """The chance that `side` is newly closed."""
        return float(self.gained[int(self.side > 0)] if self.side else self.gained.min())


class Forecaster:
    """Reads a path, with no further simulation. `rise` is today's threshold."""

    def __init__(self, path: ProfilePath, rise: float, log_base: float) -> None:
        self.grid, self.rise, self.log_base = CellGrid(path), rise, log_base
        self._today = Surfaces(self.grid, np.empty((1, 0), np.int64)).intervals(rise)

    def forecasts(self, sets: RowSets, factor: float) -> list[Forecast]:
        """What measuring each set of rows would do, if it changes the threshold by a factor."""
        ends, closed, weights = Surfaces(self.grid, sets).intervals(factor * self.rise)
        today, was_closed = self._today.ends[0, :, 0], self._today.closed[0, :, 0]
        width = today[1] - today[0]

        def expected(by_side: Matrix | Mask) -> Matrix:
            return (by_side * weights[:, None]).sum(axis=2)

        mean_ends = expected(ends)
        ratios, moves = np.diff(mean_ends)[:, 0] / width, (mean_ends - today) * [1, -1]
        closes = np.clip(expected(np.hstack([closed, closed.all(axis=1, keepdims=True)])), 0, 1)
        gained = closes[:, :2] * ~was_closed
        shifted = moves >= MIN_SHIFT * (1 / self.log_base if self.log_base else abs(today))
        tightens = (shifted & was_closed).any(axis=1) & (1 - ratios > NEGLIGIBLE_GAIN)
        # An end that stays open follows the bounds, so it gains nothing by moving.
        gains = expected((ends - today[:, None]) * (closed | was_closed[:, None])) @ [1, -1] / width
        helps = (gains >= LEAST_GAIN) | (gained.max(axis=1) >= MIN_CLOSING_CHANCE)
        helps |= tightens & ~was_closed.all()
        spreads = _quantiles((ends[:, 1] - ends[:, 0]) / width, weights, [0.1, 0.9])
        fields = mean_ends, ratios.tolist(), spreads, closes, gained, moves / width, helps.tolist()
        return list(map(Forecast._make, zip(*fields, strict=True)))


def _quantiles(values: Matrix, weights: Matrix, shares: list[float]) -> Matrix:
    """Of each row of weighted values."""
    rows, order = np.arange(len(values))[:, None], values.argsort(axis=1)
    below = weights[rows, order].cumsum(axis=1)[:, None] < np.array(shares)[:, None]
    return values[rows, order[rows, below.sum(axis=2)]]
