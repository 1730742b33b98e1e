"""The multistart, the bootstrap and the rank."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import chdtri

from ...core.errors import InputError
from ...records.base import Floats
from ...records.context import Calibration
from ...records.profiles import NamedProfile
from ...records.rank import RankRecord
from ...records.regions import RegionRecord
from ...records.words import percent, spoken
from .canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Canvas,
    PanelSize,
    add_legend,
    bars,
    line_panels,
    name_rows,
    panels,
    style_axes,
)
from .labels import length, parameter_labels, short
from .profiles import axis_label
from .sketch import Panel
from .style import COLUMN, PAGE, SMALL_SIZE

_RANK_ROWS, _TITLE_LETTERS = 25, 22


class NamedCalibration(NamedTuple):
    """A bootstrap, with what it calibrates."""

    name: str
    level: float
    calibration: Calibration


def calibrations(items: Sequence[NamedProfile]) -> list[NamedCalibration]:
    """The bootstraps behind these profiles."""
    return [
        NamedCalibration(
            axis_label(item, _TITLE_LETTERS),
            item.result.threshold_rule.level,
            item.profile.calibration,
        )
        for item in items
        if item.profile.calibration
    ]


def region_calibrations(region: RegionRecord) -> list[NamedCalibration]:
    """The bootstraps behind a region's levels."""
    names = [region.problem.names.parameters.get(name, name) for name in region.parameter_ids]
    return [
        NamedCalibration(", ".join(names), contour.level, contour.calibration)
        for contour in region.contours
        if contour.calibration
    ]


def plot_calibration(items: Sequence[NamedCalibration], target: Canvas = None) -> Figure:
    """The quantiles of the rises against those of χ², scaled to the asymptotic threshold."""
    if not items:
        raise InputError("There is no bootstrap to plot. Use Threshold.bootstrap_calibrated.")
    figure, axes = panels(target, len(items), PanelSize())
    for ax, (name, level, found) in zip(axes, items, strict=True):
        style_axes(
            ax,
            f"{short(name, _TITLE_LETTERS)}, {percent(level)}",
            "χ² quantile",
            "bootstrap quantile",
        )
        rises = np.sort(found.rises[np.isfinite(found.rises)])
        tails = 1 - np.arange(1, rises.size + 1) / (rises.size + 1)
        freedom = found.degrees_of_freedom
        expected = chdtri(freedom, tails) * found.asymptotic / chdtri(freedom, 1 - level)
        ax.plot(expected, rises, ".", ms=2.5, color=BLUE, label="replicates")
        ax.axline((0, 0), slope=1, color=GREY, lw=0.8, label="agreement")
        ax.axhline(found.threshold, color=INK, ls="--", lw=0.9, label="calibrated threshold")
        ax.axvline(found.asymptotic, color=ORANGE, ls=":", label="asymptotic threshold")
    add_legend(target, figure, axes)
    return figure


def _count_along(ax: Axes | Panel, count: int) -> None:
    """An x axis of the whole numbers from 1."""
    ticks = [n for n in MaxNLocator(5, integer=True).tick_values(0, count + 1) if 1 <= n <= count]
    ax.set_xlim(0.5 - 0.02 * count, 0.5 + 1.02 * count)
    ax.set_xticks(ticks, [f"{n:.0f}" for n in ticks])


def plot_waterfall(starts: Floats, target: Canvas = None) -> Figure:
    """The final objective of each start, above the best."""
    figure, (ax,) = line_panels(target, 1, PanelSize(COLUMN, 2), legend=0)
    finished = np.sort(starts[np.isfinite(starts)])
    failed = f", of which {starts.size - finished.size} failed" * (finished.size < starts.size)
    gaps = finished - finished[:1]
    title = f"{starts.size} starts{failed}"
    style_axes(ax, title, "start, from best to worst", "1 + objective − best", log_y=True)
    ax.plot(np.arange(1, gaps.size + 1), 1 + gaps, marker="o", color=BLUE, ms=3, lw=0.7)
    _count_along(ax, gaps.size)
    if gaps.max(initial=0) < 1:
        ax.set_ylim(0.95, 2.1)
    return figure


def plot_rank(rank: RankRecord, target: Canvas = None) -> Figure:
    """The singular values against their cutoff, and the largest shares of the null space."""
    names = sorted(rank.verdicts, key=lambda name: -round(rank.null_shares[name], 3))[:_RANK_ROWS]
    by_id = parameter_labels(rank.problem, 22)
    labels = [by_id[name] for name in names]
    margin = max(0.6, 0.15 + 0.056 * max(map(length, labels)))
    cell = PanelSize(PAGE / 2, max(1.8, 0.7 + 0.15 * len(names)), left=margin)
    figure, (left, right) = line_panels(target, 2, cell)
    title = f"rank {rank.rank} of {len(rank.verdicts)}"
    style_axes(left, title, "direction in parameter space", "singular value", log_y=True)
    values, index = rank.singular_values, np.arange(1, rank.singular_values.size + 1)
    clear = values > rank.cutoff
    left.plot(
        index[clear], values[clear], marker="o", ls="", color=BLUE, ms=3, label="above the cutoff"
    )
    if not clear.all():
        # A zero has no place on a log axis.
        shown = np.maximum(values[~clear], 1e-6 * rank.cutoff or 1e-16)
        unseen = "within numerical error"
        left.plot(index[~clear], shown, marker="x", ls="", ms=4, color=ORANGE, label=unseen)
    if rank.cutoff > 0:
        left.axhline(rank.cutoff, color=INK, ls="--", lw=0.7, label="cutoff")
    _count_along(left, values.size)

    title = f"the {len(names)} largest" if len(names) < len(rank.verdicts) else ""
    style_axes(right, title, "share of the null space", "")
    shares = [rank.null_shares[name] for name in names]
    bars(right, range(len(names)), 0, shares, color="#f3d9b8", lw=8)
    for row, name in enumerate(names):
        verdict = spoken(rank.verdicts[name] or "undecided")
        right.text(0.02, row, verdict, ha="left", va="center", color=INK, fontsize=SMALL_SIZE)
    right.set_xlim(0, 1)
    name_rows(right, labels)
    add_legend(target, figure, [left, right])
    return figure
