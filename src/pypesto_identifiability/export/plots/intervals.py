"""All intervals, each against its own box."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.vocabulary import Status
from ...records.context import ParameterInfo, rule_name
from ...records.profiles import NamedProfile
from ...records.words import number
from .canvas import (
    BLUE,
    GREY,
    Canvas,
    PanelSize,
    add_legend,
    bars,
    end_mark,
    fit_mark,
    line_panels,
    name_rows,
    style_axes,
    unframe,
)
from .labels import length
from .profiles import axis_label, kinds_of_end
from .sketch import Panel
from .style import PAGE, SMALL_SIZE
from .ticks import pretty


def _position(item: NamedProfile) -> Callable[[float], float]:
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


def _draw_marks(ax: Axes | Panel, items: Sequence[NamedProfile]) -> None:
    """One line for each kind of mark, which draws far faster than one for each row."""
    pieces, fits = [], []
    ends: dict[tuple[Status, str], list[tuple[float, int]]] = defaultdict(list)
    for row, item in enumerate(items):
        profile, at = item.profile, _position(item)
        pieces += [(row, at(low), at(high)) for low, high in profile.pieces]
        fits.append(at(profile.estimate))
        for end, outward in ((profile.lower, "<"), (profile.upper, ">")):
            ends[end.status, outward].append((at(end.reached), row))
    bars(ax, *np.reshape(pieces, (-1, 3)).T, color=BLUE, lw=2.2)
    for kind, places in ends.items():
        ax.plot(*np.transpose(places), **end_mark(*kind))
    ax.plot(fits, range(len(items)), **fit_mark())


def _write_bounds(ax: Axes | Panel, row: int, info: ParameterInfo) -> None:
    floor = "−∞" if info.scale == "lin" else "0"
    lower = floor if info.lower_bound is None else pretty(number(info.lower_bound, 3))
    upper = "∞" if info.upper_bound is None else pretty(number(info.upper_bound, 3))
    upper += "" if info.scale == "lin" else " (log)"
    for x, text, side in ((-0.03, lower, "right"), (1.03, upper, "left")):
        ax.text(x, row, text, ha=side, va="center", fontsize=SMALL_SIZE, color=GREY)


def plot_intervals(items: Sequence[NamedProfile], target: Canvas = None) -> Figure:
    """One row for each profile of a parameter."""
    rules = [rule_name(item.result.threshold_rule) for item in items]
    several = len(set(rules)) > 1
    labels = [
        axis_label(item) + (f" ({rule})" if several else "")
        for item, rule in zip(items, rules, strict=True)
    ]
    left = 0.15 + 0.056 * max(map(length, labels))
    cell = PanelSize(PAGE, 0.25 + 0.19 * len(items), left, right=0.05, top=0.25, bottom=0)
    figure, (ax,) = line_panels(target, 1, cell, legend=2 + kinds_of_end(items))
    title = "Confidence intervals within their bounds" + ("" if several else f" ({rules[0]})")
    style_axes(ax, title, "", "")
    bars(ax, range(len(items)), 0, 1, color="#e3e6ea", lw=5, label="between the bounds")
    _draw_marks(ax, items)
    for row, item in enumerate(items):
        _write_bounds(ax, row, item.result.problem.parameters[item.name])
    ax.set_xlim(-0.14, 1.21)
    name_rows(ax, labels)
    unframe(ax)
    add_legend(target, figure, [ax])
    return figure
