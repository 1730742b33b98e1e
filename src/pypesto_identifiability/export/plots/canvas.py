"""Panels, axes and marks that all figures share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from ...core.errors import InputError
from ...core.vocabulary import Status
from ...records.words import one_line
from .sketch import Panel, Sketch
from .ticks import style_axis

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
    boxes = _lay_out(target, count, cell, legend)
    return target, [target.add_axes(box, projection=projection) for box in boxes]


def line_panels(
    target: Target, count: int, cell: Cell, *, legend: bool = True
) -> tuple[Figure, Sequence[Axes | Panel]]:
    """Like `panels`, for plots that need no more than a sketch can give."""
    if not isinstance(target, Sketch):
        return panels(target, count, cell, legend=legend)
    return target, [Panel(target, box, GREY) for box in _lay_out(target, count, cell, legend)]


def _lay_out(
    target: Figure, count: int, cell: Cell, legend: bool
) -> list[tuple[float, float, float, float]]:
    columns = min(count, cell.columns)
    rows = math.ceil(count / columns)
    strip = (0.35 if columns * cell.width > 9 else 0.55) if legend else 0
    width, height = columns * cell.width, rows * cell.height + strip
    target.set_layout_engine("none")
    target.set_size_inches(width, height)
    return [
        (
            (i % columns * cell.width + cell.left) / width,
            1 - ((i // columns + 1) * cell.height - cell.bottom) / height,
            (cell.width - cell.left - cell.right) / width,
            (cell.height - cell.top - cell.bottom) / height,
        )
        for i in range(count)
    ]


def short(text: str, most: int = 36) -> str:
    """A name that fits a label. Long ids differ most at their two ends."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most - 1) // 2 :]}"


def dress(
    ax: Axes | Panel, title: str, x: str, y: str, *, log_x: bool = False, log_y: bool = False
) -> None:
    """Set the scales, ticks and labels of a panel."""
    x, y = short(x), short(y, 28)
    if isinstance(ax, Panel):
        ax.title, ax.x.label, ax.y.label, ax.x.log, ax.y.log = title, x, y, log_x, log_y
        return
    if log_x:
        ax.set_xscale("log")
    if log_y:
        ax.set_yscale("log")
    style_axis(ax.xaxis, log_x)
    style_axis(ax.yaxis, log_y)
    ax.tick_params(labelsize=8, length=3, color=GREY)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    # With `y` given, matplotlib skips a slow search for the title's place.
    ax.set_title(title, fontsize=9, loc="left", y=1.0, **LITERAL)
    ax.set_xlabel(x, fontsize=9, **LITERAL)
    ax.set_ylabel(y, fontsize=9, **LITERAL)


def end_mark(status: Status, outward: str) -> dict[str, Any]:
    """The marker of an end: its shape tells the status, not only its colour."""
    marker, colour, fill, label = {
        Status.CROSSED: ("o", BLUE, BLUE, "end set by the data"),
        Status.BOX: ("s", ORANGE, "white", "end set by other bounds"),
        Status.BOUND: (outward, ORANGE, "white", "open end"),
        Status.UNREACHABLE: ("D", ORANGE, "white", "limit of the model"),
        Status.FAILED: ("X", RED, RED, "simulation failed"),
        Status.UNSETTLED: ("h", RED, "white", "still moving"),
        Status.MAX_STEPS: ("P", RED, "white", "out of steps"),
    }[status]
    style = {"ls": "", "ms": 6, "mew": 1.2, "zorder": 5, "clip_on": False}
    return style | {"marker": marker, "mec": colour, "mfc": fill, "label": label}


def add_legend(target: Target, figure: Figure, axes: Sequence[Any]) -> None:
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


def add_key(ax: Axes | Panel, lines: Sequence[Line2D], names: Sequence[str]) -> None:
    """Name a panel's lines, at its right."""
    if isinstance(ax, Panel):
        ax.key = list(zip(lines, names, strict=True))
    elif lines:
        blank = ["."] * len(lines)
        legend = ax.legend(
            lines, blank, loc="upper left", bbox_to_anchor=(1, 1), fontsize=7, frameon=False
        )
        # Set afterwards, since a legend drops a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, **LITERAL)
