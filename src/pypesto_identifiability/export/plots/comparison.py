"""Each quantity's intervals in several models, on one axis."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...records.comparison import ComparisonRecord, ModelEntry
from ...records.words import number
from .canvas import (
    BLUE,
    INK,
    Canvas,
    PanelSize,
    add_legend,
    bars,
    end_mark,
    fit_mark,
    line_panels,
    name_rows,
    style_axes,
)
from .labels import labels_of, length
from .sketch import Panel
from .style import SMALL_SIZE
from .ticks import pretty

_FIXED: dict[str, Any] = {
    "marker": "*",
    "ls": "",
    "ms": 6,
    "zorder": 6,
    "color": INK,
    "clip_on": False,
}


class Row(NamedTuple):
    """One quantity, with an entry or None for each model."""

    name: str
    entries: Mapping[str, ModelEntry | None]
    # The models whose report is from a run that had not finished.
    provisional: Sequence[str] = ()


def rows_of(comparison: ComparisonRecord) -> list[Row]:
    """The predictions, and then the parameters."""
    rows = [*comparison.predictions.items(), *comparison.parameters.items()]
    labels = labels_of((name for name, _ in rows), comparison.names, 24)
    return [
        Row(
            labels[name],
            {model: row.get(model) for model in comparison.models},
            comparison.provisional,
        )
        for name, row in rows
    ]


def _draw(ax: Axes | Panel, row: Row) -> None:
    entries = [each for each in row.entries.values() if each and each.estimate is not None]
    estimated = [each for each in entries if not each.is_fixed]
    log = bool(estimated) and all(each.scale != "lin" for each in estimated)
    values = [side.reached for each in entries for side in (each.lower, each.upper) if side]
    values += [each.estimate or 0.0 for each in entries]
    shown = np.log10([value for value in values if value > 0]) if log else np.array(values or [0.0])
    margin = 0.06 * np.ptp(shown) or 0.1 * max(abs(shown[0]), 1)
    limits = np.array([shown.min() - margin, shown.max() + margin])
    low, high = 10**limits if log else limits
    style_axes(ax, row.name, "", "", log_x=log)
    ax.set_xlim(low, high)
    for place, entry in enumerate(row.entries.values()):
        if entry is None or entry.estimate is None:
            continue
        if entry.estimate < low:
            # A log axis has no place for it.
            text = f" fixed at {pretty(number(entry.estimate))}"
            ax.text(low, place, text, ha="left", va="center", fontsize=SMALL_SIZE, color=INK)
        elif entry.is_fixed:
            ax.plot([entry.estimate], [place], label="fixed", **_FIXED)
        else:
            ax.plot([entry.estimate], [place], **fit_mark())
        if entry.lower and entry.upper:
            bars(ax, place, *np.transpose(entry.pieces), color=BLUE, lw=2.2)
            for side, outward in ((entry.lower, "<"), (entry.upper, ">")):
                ax.plot([side.reached], [place], **end_mark(side.status, outward))


def plot_comparison(rows: Sequence[Row], target: Canvas = None) -> Figure:
    """One panel for each quantity, with a line for each model."""
    models = [
        label + ", provisional" * (name in rows[0].provisional)
        for name, label in labels_of(rows[0].entries, {}, 16).items()
    ]
    left = 0.18 + 0.056 * max(map(length, models))
    cell = PanelSize(height=0.55 + 0.18 * len(models), left=left, bottom=0.3)
    figure, axes = line_panels(target, len(rows), cell, legend=6)
    for ax, row in zip(axes, rows, strict=True):
        _draw(ax, row)
        name_rows(ax, models)
    add_legend(target, figure, axes)
    return figure
