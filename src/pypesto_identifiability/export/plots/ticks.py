"""A few round ticks with whole values, for matplotlib's axes and for our own panels."""

import math
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator

from ...records.words import digits_between, number


def tick_values(low: float, high: float, log: bool) -> Any:
    """For a log axis of any length too. Some may lie outside the range."""
    if not log or high < 8 * low:
        bins = 4 if digits_between(low, high) < 5 and high > 0.01 else 3
        return MaxNLocator(bins, steps=[1, 2, 5, 10], min_n_ticks=2).tick_values(low, high)
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    if high < 150 * low:
        return np.outer(10.0 ** np.arange(first, last + 1), [1, 3]).ravel()
    stride = math.ceil(math.log10(high / low) / 4.5)
    return 10.0 ** np.arange(first - first % stride, last + 1, stride)


def tick_label(value: float, low: float, high: float) -> str:
    """With no offset and no typeset exponent, which is slow."""
    return number(value, digits_between(low, high))


class _Ticks(Locator):
    def __init__(self, log: bool) -> None:
        self.log = log

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        # Each tick costs a millisecond, also where it is not seen.
        return [x for x in tick_values(low, high, self.log) if within(x, low, high)]


class _Numbers(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        assert self.axis is not None
        return tick_label(x, *sorted(self.axis.get_view_interval()))


def within(value: float, low: float, high: float) -> bool:
    """Whether a tick lies in a range, but for rounding."""
    return low - 1e-10 * abs(low) <= value <= high + 1e-10 * abs(high)


def style_axis(axis: Axis, log: bool) -> None:
    axis.set_major_locator(_Ticks(log))
    axis.set_major_formatter(_Numbers())
    axis.set_minor_locator(NullLocator())
