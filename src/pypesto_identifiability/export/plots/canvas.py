"""Panels, axes and marks that all figures share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike, NDArray

from ...core.errors import InputError
from ...core.vocabulary import Status
from ...records.catalogue import ENDS
from ..markup import runs
from .labels import LETTER, X_LETTERS, Y_LETTERS, length, short
from .sketch import Panel, Sketch
from .style import (
    FRAME_WIDTH,
    LABEL_PAD,
    LABEL_SIZE,
    PAGE,
    SMALL_SIZE,
    TICK_LENGTH,
    TICK_PAD,
    TITLE_PAD,
    WIDTHS,
)
from .ticks import style_axis

# Where a plot goes: one axes for each panel, an empty figure to lay out, or a new pyplot figure.
Canvas: TypeAlias = Axes | Sequence[Axes] | NDArray[Any] | Figure | None

INK, GREY, BLUE, PALE, ORANGE, RED = (
    "#1c2430",
    "#77808c",
    "#1f5fa8",
    "#dbe8f6",
    "#b86200",
    "#b3261e",
)
LIGHT = "#86aedb"
LINES: list[Any] = ["-", "--", "-.", (0, (1, 1))]
# Nine colours and four styles of line make 36 pairs, in which neighbours differ by both.
COLOURS = [
    *(BLUE, ORANGE, "#00785a", "#8e4a9e", RED),
    *("#2a9fbf", "#7a7500", "#d65fa0", "#4d3319"),
]
# The lines that a panel's key names, and the letters that it has room for.
NAMED_LINES, KEY_LETTERS = len(LINES), 19
# A user's text is never read as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


@dataclass(frozen=True)
class PanelSize:
    """The size of one panel with its margins, in inches.

    A row of panels is stretched or shrunk to the nearest of a journal's widths.
    """

    width: float = PAGE / 3
    height: float = 1.8
    left: float = 0.58
    right: float = 0.15
    top: float = 0.25
    bottom: float = 0.42
    columns: int = 3


# A panel with a key at its right.
KEYED_PANEL = PanelSize(width=3.5, right=1.35, columns=2)
# In inches: the height of a line of the legend, and the width of an entry and of its mark.
_LEGEND_LINE, _LEGEND_ENTRY, _LEGEND_MARK = 0.135, 1.65, 0.39


def panels(
    target: Canvas,
    count: int,
    cell: PanelSize,
    *,
    legend: int = 4,
    projection: str | None = None,
) -> tuple[Figure, list[Axes]]:
    """So many axes: the user's, or a grid of cells above room for a `legend` of so many entries."""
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
    target: Canvas, count: int, cell: PanelSize, *, legend: int = 4
) -> tuple[Figure, Sequence[Axes | Panel]]:
    """Like `panels`, for plots that need no more than a sketch can give."""
    if not isinstance(target, Sketch):
        return panels(target, count, cell, legend=legend)
    return target, [Panel(target, box, GREY) for box in _lay_out(target, count, cell, legend)]


def _lay_out(
    target: Figure, count: int, cell: PanelSize, legend: int
) -> list[tuple[float, float, float, float]]:
    columns = min(count, cell.columns)
    rows = math.ceil(count / columns)
    width = min(WIDTHS, key=lambda each: abs(each - columns * cell.width))
    strip = 0.06 + _LEGEND_LINE * math.ceil(legend / int(width / _LEGEND_ENTRY)) if legend else 0
    height, across = rows * cell.height + strip, width / columns
    target.set_layout_engine("none")
    target.set_size_inches(width, height)
    return [
        (
            (i % columns * across + cell.left) / width,
            1 - ((i // columns + 1) * cell.height - cell.bottom) / height,
            (across - cell.left - cell.right) / width,
            (cell.height - cell.top - cell.bottom) / height,
        )
        for i in range(count)
    ]


def _legend_columns(labels: Sequence[str], width: float) -> int:
    """The most that fit side by side."""
    inches = np.array([_LEGEND_MARK + length(label) * LETTER * SMALL_SIZE / 72 for label in labels])
    for columns in range(len(labels), 1, -1):
        if sum(column.max() for column in np.array_split(inches, columns)) < width:
            return columns
    return 1


def typeset(text: str) -> dict[str, Any]:
    """The properties of matplotlib's text for lines of names. Only our own markup is parsed."""
    lines = [runs(line) for line in text.split("\n")]
    every = [run for line in lines for run in line]
    # Mathtext has no way to escape these everywhere.
    awkward = any(set(run.text) & set("$\\{}") for run in every)
    scripted = any(run.level for run in every) and not awkward
    forms = {0: "{}", -1: "$_{{\\text{{{}}}}}$", 1: "$^{{\\text{{{}}}}}$"}
    forms = forms if scripted else {0: "{}", -1: "_{}", 1: "^{}"}
    shown = "\n".join("".join(forms[run.level].format(run.text) for run in line) for line in lines)
    return {"text": shown, "parse_math": scripted, "usetex": False}


def style_axes(
    ax: Axes | Panel, title: str, x: str, y: str, *, log_x: bool = False, log_y: bool = False
) -> None:
    """Set the scales, ticks and labels of a panel."""
    x, y = short(x, X_LETTERS), short(y, Y_LETTERS)
    if isinstance(ax, Panel):
        ax.title, ax.x.label, ax.y.label, ax.x.log, ax.y.log = title, x, y, log_x, log_y
        return
    if log_x:
        ax.set_xscale("log")
    if log_y:
        ax.set_yscale("log")
    style_axis(ax.xaxis, log_x)
    style_axis(ax.yaxis, log_y)
    ticks: dict[str, Any] = {"length": TICK_LENGTH, "pad": TICK_PAD, "width": FRAME_WIDTH}
    ax.tick_params(labelsize=SMALL_SIZE, color=GREY, **ticks)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set(color=GREY, linewidth=FRAME_WIDTH)
    # With `y` given, matplotlib skips a slow search for the title's place.
    ax.set_title("", fontsize=LABEL_SIZE, loc="left", y=1.0, pad=TITLE_PAD).set(**typeset(title))
    ax.set_xlabel("", fontsize=LABEL_SIZE, labelpad=LABEL_PAD).set(**typeset(x))
    ax.set_ylabel("", fontsize=LABEL_SIZE, labelpad=LABEL_PAD).set(**typeset(y))


def name_rows(ax: Axes | Panel, names: Sequence[str]) -> None:
    """Make the y axis a list, from the top down: row i is at height i."""
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_yticks(range(len(names)), names)
    if isinstance(ax, Axes):
        shown = [typeset(name) for name in names]
        labels = ax.set_yticklabels([each["text"] for each in shown])
        for label, properties in zip(labels, shown, strict=True):
            label.set(**properties)


def bars(
    ax: Axes | Panel, rows: ArrayLike, left: ArrayLike, right: ArrayLike, **style: Any
) -> None:
    """Level bars as one line with gaps, which draws far faster than one for each."""
    y, first, last, gap = np.broadcast_arrays(rows, left, right, np.nan)
    ax.plot(np.c_[first, last, gap].ravel(), np.repeat(y, 3), solid_capstyle="butt", **style)


def unframe(ax: Axes | Panel) -> None:
    """Leave out the frame, the x axis and the marks of the ticks."""
    ax.set_xticks([], [])
    if isinstance(ax, Panel):
        ax.framed = False
    else:
        ax.spines[:].set_visible(False)
        ax.tick_params(color="none")


# An open end's arrow starts at the bound, where it leaves a best fit on that bound in sight.
_OUTWARD = {
    shape: MarkerStyle(shape, transform=Affine2D().translate(*shift))
    for shape, shift in {"<": (-1, 0), ">": (1, 0), "v": (0, 0), "^": (0, 0)}.items()
}


def line_styles(names: Sequence[str], every: Sequence[str]) -> list[dict[str, Any]]:
    """For the named lines of a panel. A name's place among `every` name decides its colour."""
    pairs: list[tuple[str, Any]] = []
    for place in map(every.index, names):
        colour = COLOURS[place % len(COLOURS)]
        options = ((colour, LINES[(place + shift) % len(LINES)]) for shift in range(len(LINES)))
        pairs.append(next(pair for pair in options if pair not in pairs))
    return [{"color": colour, "ls": line, "lw": 1.1, "zorder": 3} for colour, line in pairs]


def fit_mark() -> dict[str, Any]:
    """The marker of the estimate on an interval's bar."""
    style = {"marker": "|", "ls": "", "ms": 9, "mew": 1, "zorder": 6}
    return style | {"color": INK, "label": "best fit"}


def end_mark(status: Status, outward: str) -> dict[str, Any]:
    """The marker of an end: its shape tells the status, not only its colour."""
    marker, colour, fill = {
        Status.CROSSED: ("o", BLUE, BLUE),
        Status.BOX: ("s", ORANGE, "white"),
        Status.BOUND: (_OUTWARD.get(outward), ORANGE, "white"),
        Status.UNREACHABLE: ("D", ORANGE, "white"),
        Status.FAILED: ("X", RED, RED),
        Status.UNSETTLED: ("h", RED, "white"),
        Status.MAX_STEPS: ("P", RED, "white"),
    }[status]
    style = {"ls": "", "ms": 4.5, "mew": 1.0, "zorder": 5, "clip_on": False}
    return style | {"marker": marker, "mec": colour, "mfc": fill, "label": ENDS[status].legend}


def add_legend(target: Canvas, figure: Figure, axes: Sequence[Any]) -> None:
    """One legend for all panels: under a figure of ours, inside the first of the user's axes."""
    entries: dict[str, Any] = {}
    for ax in axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if not entries:
        return
    style: dict[str, Any] = {"fontsize": SMALL_SIZE, "frameon": False, "columnspacing": 1.2}
    if target is None or isinstance(target, Figure):
        columns = _legend_columns(list(entries), figure.get_figwidth())
        style |= {"loc": "lower center", "ncols": columns}
        style |= {"labelspacing": 0.25, "borderpad": 0}
        figure.legend(list(entries.values()), list(entries), **style)
    else:
        axes[0].legend(list(entries.values()), list(entries), **style)


def add_key(ax: Axes | Panel, lines: Sequence[Line2D], names: Sequence[str]) -> None:
    """Name a panel's lines, at its right."""
    if isinstance(ax, Panel):
        ax.key = list(zip(lines, names, strict=True))
    elif lines:
        blank = ["."] * len(lines)
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderpad": 0}
        spacing: dict[str, Any] = {"handlelength": 1.7, "handletextpad": 0.5, "labelspacing": 0.4}
        legend = ax.legend(lines, blank, fontsize=SMALL_SIZE, frameon=False, **place, **spacing)
        # Set afterwards, since a legend drops a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(**typeset(name))
