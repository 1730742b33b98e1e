"""One target's expected interval after new measurements.

    width ratio = Σ_z weight(z) · width(z) / today's width

The sum runs over the outcomes z that `Surface` draws. Widths are on the target's scale.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Vector
from .grid import CellGrid
from .paths import ProfilePath
from .surface import Surface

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
        self._today = Surface(self.grid, []).intervals(rise)

    def forecast(self, rows: Sequence[int], factor: float) -> Forecast:
        """What measuring these rows together would do, if they change the threshold by a factor."""
        ends, closed, weights = Surface(self.grid, rows).intervals(factor * self.rise)
        today = self._today
        ratios = (ends[1] - ends[0]) / np.ptp(today.ends)
        closes = np.clip(np.vstack([closed, closed.all(axis=0)]) @ weights, 0, 1)
        order, was_closed = np.argsort(ratios), today.closed[:, 0]
        gained, moves = closes[:2] * ~was_closed, (ends @ weights - today.ends[:, 0]) * [1, -1]
        log_base, gain = self.log_base, 1 - float(ratios @ weights)
        shifted = moves >= MIN_SHIFT * (1 / log_base if log_base else abs(today.ends[:, 0]))
        tightens = not was_closed.all() and (shifted & was_closed).any() and gain > NEGLIGIBLE_GAIN
        return Forecast(
            ends @ weights,
            1 - gain,
            ratios[order[np.searchsorted(np.cumsum(weights[order]), [0.1, 0.9])]],
            closes,
            gained,
            moves / np.ptp(today.ends),
            bool(gain >= LEAST_GAIN or gained.max() >= MIN_CLOSING_CHANCE or tightens),
        )
