"""All intervals, each against its own box."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.vocabulary import Status
from ...records.context import ParameterInfo, rule_name
from ...records.profiles import Traced
from ...records.words import number
from .canvas import BLUE, GREY, INK, LITERAL, Cell, Target, add_legend, end_mark, panels, short


def _position(item: Traced) -> Callable[[float], float]:
    """A value's place in the box on the parameter's scale, from 0 to 1."""
    info, profile = item.result.problem.parameters[item.name], item.profile

    def scaled(value: float | None) -> float:
        if value is None or (info.scale != "lin" and value <= 0):
            return np.nan
        return value if info.scale == "lin" else np.log(value)

    first, last = scaled(profile.lower.reached), scaled(profile.upper.reached)
    # An infinite side is cut a little past the interval.
    margin = (last - first) / 2 or 1.0
    low = np.nan_to_num(scaled(info.lower_bound), nan=first - margin)
    high = np.nan_to_num(scaled(info.upper_bound), nan=last + margin)
    return lambda value: float((scaled(value) - low) / (high - low))


def _draw_marks(ax: Axes, items: Sequence[Traced]) -> None:
    """One line for each kind of mark, which draws far faster than one for each row."""
    pieces, fits = [], []
    ends: dict[tuple[Status, str], list[tuple[float, int]]] = defaultdict(list)
    for row, item in enumerate(items):
        profile, at = item.profile, _position(item)
        pieces += [(row, at(low), at(high)) for low, high in profile.pieces]
        fits.append(at(profile.estimate))
        for end, outward in ((profile.lower, "<"), (profile.upper, ">")):
            ends[end.status, outward].append((at(end.reached), row))
    rows, lows, highs = np.reshape(pieces, (-1, 3)).T
    ax.hlines(rows, lows, highs, color=BLUE, lw=3)
    for kind, places in ends.items():
        ax.plot(*np.transpose(places), **end_mark(*kind))
    ax.plot(fits, range(len(items)), "|", color=INK, ms=12, mew=1.3, zorder=6, label="best fit")


def _write_bounds(ax: Axes, row: int, info: ParameterInfo) -> None:
    floor = "−∞" if info.scale == "lin" else "0"
    lower = floor if info.lower_bound is None else number(info.lower_bound, 3)
    upper = "∞" if info.upper_bound is None else number(info.upper_bound, 3)
    upper += "" if info.scale == "lin" else " (log)"
    ax.text(-0.025, row, lower, ha="right", va="center", fontsize=7.5, color=GREY)
    ax.text(1.025, row, upper, ha="left", va="center", fontsize=7.5, color=GREY)


def plot_intervals(items: Sequence[Traced], target: Target = None) -> Figure:
    """One row for each profile of a parameter."""
    rules = [rule_name(item.result.threshold_rule) for item in items]
    several = len(set(rules)) > 1
    labels = [
        short(item.name) + (f" ({rule})" if several else "")
        for item, rule in zip(items, rules, strict=True)
    ]
    left = 0.25 + 0.072 * max(map(len, labels))
    cell = Cell(9.1, 0.45 + 0.26 * len(items), left, right=0.1, top=0.4, bottom=0.05)
    figure, (ax,) = panels(target, 1, cell)
    ax.hlines(range(len(items)), 0, 1, color="#e3e6ea", lw=7, label="between the bounds")
    _draw_marks(ax, items)
    for row, item in enumerate(items):
        _write_bounds(ax, row, item.result.problem.parameters[item.name])
    ax.set(xlim=(-0.12, 1.16), ylim=(len(items) - 0.5, -0.5), xticks=[])
    ax.set_yticks(range(len(items)), labels, fontsize=8.5, **LITERAL)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    title = "Confidence intervals within their bounds" + ("" if several else f" ({rules[0]})")
    ax.set_title(title, fontsize=10, y=1.0, **LITERAL)
    add_legend(target, figure, [ax])
    return figure
