"""Panels, axes and marks that all figures share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator
from numpy.typing import NDArray

from ...core.errors import InputError
from ...core.vocabulary import Status
from ...records.words import digits_between, number, one_line

# Where a plot goes: one axes for each panel, an empty figure to lay out, or a new pyplot figure.
Target: TypeAlias = Axes | Sequence[Axes] | NDArray[Any] | Figure | None

INK, GREY, BLUE, PALE, ORANGE, RED = (
    "#1c2430",
    "#77808c",
    "#1f5fa8",
    "#dbe8f6",
    "#b86200",
    "#b3261e",
)
LINES: list[Any] = ["-", "--", "-.", (0, (1, 1))]
COLOURS = [BLUE, ORANGE, "#00785a", "#8e4a9e"]
# A user's text is never read as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


@dataclass(frozen=True)
class Cell:
    """The size of one panel with its margins, in inches."""

    width: float = 3.3
    height: float = 2.35
    left: float = 0.75
    right: float = 0.2
    top: float = 0.45
    bottom: float = 0.5
    columns: int = 3


def panels(
    target: Target,
    count: int,
    cell: Cell,
    *,
    legend: bool = True,
    projection: str | None = None,
) -> tuple[Figure, list[Axes]]:
    """So many axes: the user's, or a grid of cells above a strip for the legend."""
    if target is not None and not isinstance(target, Figure):
        given = list(np.ravel(np.array(target, dtype=object)))
        if len(given) < count:
            raise InputError(f"This plot has {count} panels, but got {len(given)} axes.")
        return cast(Figure, given[0].figure.figure), given[:count]
    if target is None:
        from matplotlib import pyplot

        target = pyplot.figure()
    columns = min(count, cell.columns)
    rows = math.ceil(count / columns)
    strip = (0.35 if columns * cell.width > 9 else 0.55) if legend else 0
    width, height = columns * cell.width, rows * cell.height + strip
    target.set_layout_engine("none")
    target.set_size_inches(width, height)
    boxes = [
        (
            (i % columns * cell.width + cell.left) / width,
            1 - ((i // columns + 1) * cell.height - cell.bottom) / height,
            (cell.width - cell.left - cell.right) / width,
            (cell.height - cell.top - cell.bottom) / height,
        )
        for i in range(count)
    ]
    return target, [target.add_axes(box, projection=projection) for box in boxes]


class _Ticks(Locator):
    """A few round ticks, on a log axis of any length too."""

    def __init__(self, log: bool) -> None:
        self.log = log

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        if not self.log or high < 8 * low:
            bins = 4 if digits_between(low, high) < 5 and high > 0.01 else 3
            return MaxNLocator(bins, steps=[1, 2, 5, 10], min_n_ticks=2).tick_values(low, high)
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
        if high < 150 * low:
            return np.outer(10.0 ** np.arange(first, last + 1), [1, 3]).ravel()
        stride = math.ceil(math.log10(high / low) / 4.5)
        return 10.0 ** np.arange(first - first % stride, last + 1, stride)


class _Numbers(Formatter):
    """Whole values, with no offset and no typeset exponent, which is slow."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        assert self.axis is not None
        return number(x, digits_between(*sorted(self.axis.get_view_interval())))


def _style_axis(axis: Axis, log: bool) -> None:
    axis.set_major_locator(_Ticks(log))
    axis.set_major_formatter(_Numbers())
    axis.set_minor_locator(NullLocator())


def short(text: str, most: int = 36) -> str:
    """A name that fits a label. Long ids differ most at their two ends."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most - 1) // 2 :]}"


def dress(
    ax: Axes, title: str, x: str, y: str, *, log_x: bool = False, log_y: bool = False
) -> None:
    """Set the scales, ticks and labels of a panel."""
    if log_x:
        ax.set_xscale("log")
    if log_y:
        ax.set_yscale("log")
    _style_axis(ax.xaxis, log_x)
    _style_axis(ax.yaxis, log_y)
    ax.tick_params(labelsize=8, length=3, color=GREY)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    # With `y` given, matplotlib skips a slow search for the title's place.
    ax.set_title(title, fontsize=9, loc="left", y=1.0, **LITERAL)
    ax.set_xlabel(short(x), fontsize=9, **LITERAL)
    ax.set_ylabel(short(y, 28), fontsize=9, **LITERAL)


def end_mark(status: Status, outward: str) -> dict[str, Any]:
    """The marker of an end: its shape tells the status, not only its colour."""
    marker, colour, fill, label = {
        Status.CROSSED: ("o", BLUE, BLUE, "end set by the data"),
        Status.BOX: ("s", ORANGE, "white", "end set by other bounds"),
        Status.BOUND: (outward, ORANGE, "white", "open end"),
        Status.UNREACHABLE: ("D", ORANGE, "white", "limit of the model"),
        Status.FAILED: ("X", RED, RED, "simulation failed"),
        Status.MAX_STEPS: ("P", RED, "white", "out of steps"),
    }[status]
    style = {"ls": "", "ms": 6, "mew": 1.2, "zorder": 5, "clip_on": False}
    return style | {"marker": marker, "mec": colour, "mfc": fill, "label": label}


def add_legend(target: Target, figure: Figure, axes: Sequence[Axes]) -> None:
    """One legend for all panels: under a figure of ours, inside the first of the user's axes."""
    entries: dict[str, Any] = {}
    for ax in axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if not entries:
        return
    style: dict[str, Any] = {"fontsize": 7.5, "frameon": False, "columnspacing": 1.2}
    if target is None or isinstance(target, Figure):
        columns = max(2, int(figure.get_figwidth() / 1.5))
        style |= {"loc": "lower center", "ncols": columns, "labelspacing": 0.25, "borderpad": 0}
        figure.legend(list(entries.values()), list(entries), **style)
    else:
        axes[0].legend(list(entries.values()), list(entries), **style)
