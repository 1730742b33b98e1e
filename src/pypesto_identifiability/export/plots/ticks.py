"""A few round ticks with whole values, for matplotlib's axes and for the panels of a sketch."""

import math
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator

from ...records.words import digits_between, number

_RAISED = str.maketrans("−0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def tick_values(low: float, high: float, log: bool) -> Any:
    """For a log axis of any length too. Some may lie outside the range."""
    if not log or high < 8 * low:
        # As many as there is room for, by the length of their labels.
        letters = max(len(tick_label(float(f"{end:.2g}"), low, high)) for end in (low, high))
        bins = 3 if letters > 6 or digits_between(low, high) > 4 else 4 if letters > 4 else 5
        return MaxNLocator(bins, steps=[1, 2, 5, 10], min_n_ticks=2).tick_values(low, high)
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    if high < 50 * low:
        return np.outer(10.0 ** np.arange(first, last + 1), [1, 3]).ravel()
    stride = math.ceil(math.log10(high / low) / 4.5)
    return 10.0 ** np.arange(first - first % stride, last + 1, stride)


def pretty(text: str) -> str:
    """A number with a true minus sign and a raised exponent. Mathtext would be far slower."""
    digits, _, exponent = text.replace("-", "−").partition("e")
    if not exponent:
        return digits
    factor = {"1": "", "−1": "−"}.get(digits, f"{digits}×")
    return f"{factor}10{exponent.translate(_RAISED)}"


def tick_label(value: float, low: float, high: float, log: bool = False) -> str:
    """With no offset. An axis over decades has powers of ten throughout, or none."""
    if log and high >= 8 * low and not 2e-3 < low < high < 5e3:
        digits, exponent = f"{value:.0e}".split("e")
        return pretty(f"{digits}e{int(exponent)}")
    return pretty(number(value, digits_between(low, high)))


class _Ticks(Locator):
    def __init__(self, log: bool) -> None:
        self.log = log

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        # Each tick costs a millisecond, also where it is not seen.
        return [x for x in tick_values(low, high, self.log) if within(x, low, high)]


class _Numbers(Formatter):
    def __init__(self, log: bool) -> None:
        self.log = log

    def __call__(self, x: float, pos: int | None = None) -> str:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        return tick_label(x, low, high, self.log)


def within(value: float, low: float, high: float) -> bool:
    """Whether a tick lies in a range, but for rounding."""
    return low - 1e-10 * abs(low) <= value <= high + 1e-10 * abs(high)


def style_axis(axis: Axis, log: bool) -> None:
    axis.set_major_locator(_Ticks(log))
    axis.set_major_formatter(_Numbers(log))
    axis.set_minor_locator(NullLocator())
