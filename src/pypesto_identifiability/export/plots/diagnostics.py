"""The multistart, the bootstrap and the rank."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import chdtri

from ...core.errors import InputError
from ...records.base import Floats
from ...records.context import Calibration
from ...records.profiles import Traced
from ...records.rank import RankRecord
from ...records.regions import RegionRecord
from ...records.words import percent, spoken
from .canvas import BLUE, GREY, INK, LITERAL, ORANGE, Cell, Target, add_legend, dress, panels, short

_RANK_ROWS = 25


class Calibrated(NamedTuple):
    """A bootstrap, with what it calibrates."""

    name: str
    level: float
    calibration: Calibration


def calibrations(items: Sequence[Traced]) -> list[Calibrated]:
    """The bootstraps behind these profiles."""
    return [
        Calibrated(item.name, item.result.threshold_rule.level, item.profile.calibration)
        for item in items
        if item.profile.calibration
    ]


def region_calibrations(region: RegionRecord) -> list[Calibrated]:
    """The bootstraps behind a region's levels."""
    return [
        Calibrated(", ".join(region.parameter_ids), contour.level, contour.calibration)
        for contour in region.contours
        if contour.calibration
    ]


def plot_calibration(items: Sequence[Calibrated], target: Target = None) -> Figure:
    """The quantiles of the rises against those of χ², scaled to the asymptotic threshold."""
    if not items:
        raise InputError("There is no bootstrap to plot. Use Threshold.bootstrap_calibrated.")
    figure, axes = panels(target, len(items), Cell())
    for ax, (name, level, found) in zip(axes, items, strict=True):
        dress(ax, f"{short(name)}\n{percent(level)}", "rise expected from χ²", "bootstrap rise")
        rises = np.sort(found.rises[np.isfinite(found.rises)])
        tails = 1 - np.arange(1, rises.size + 1) / (rises.size + 1)
        freedom = found.degrees_of_freedom
        expected = chdtri(freedom, tails) * found.asymptotic / chdtri(freedom, 1 - level)
        ax.plot(expected, rises, ".", ms=3, color=BLUE, label="replicates")
        ax.axline((0, 0), slope=1, color=GREY, lw=0.8, label="agreement")
        ax.axhline(found.threshold, color=INK, ls="--", lw=0.9, label="calibrated threshold")
        ax.axvline(found.asymptotic, color=ORANGE, ls=":", label="asymptotic threshold")
    add_legend(target, figure, axes)
    return figure


def plot_waterfall(starts: Floats, target: Target = None) -> Figure:
    """The final objective of each start, above the best."""
    figure, (ax,) = panels(target, 1, Cell(5.5, 2.5), legend=False)
    finished = np.sort(starts[np.isfinite(starts)])
    failed = f", of which {starts.size - finished.size} failed" * (finished.size < starts.size)
    gaps = finished - finished[:1]
    title = f"{starts.size} starts{failed}"
    dress(ax, title, "start, from best to worst", "1 + objective − best", log_y=True)
    ax.plot(np.arange(1, gaps.size + 1), 1 + gaps, "o-", color=BLUE, ms=4, lw=0.8)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if gaps.max(initial=0) < 1:
        ax.set_ylim(0.95, 2.1)
    return figure


def plot_rank(rank: RankRecord, target: Target = None) -> Figure:
    """The singular values against their cutoff, and the largest shares of the null space."""
    names = sorted(rank.verdicts, key=lambda name: -round(rank.null_shares[name], 3))[:_RANK_ROWS]
    cell = Cell(4.6, max(2.5, 1 + 0.19 * len(names)), left=1.6)
    figure, (left, right) = panels(target, 2, cell)
    title = f"rank {rank.rank} of {len(rank.verdicts)}"
    dress(left, title, "direction in parameter space", "singular value", log_y=True)
    values, index = rank.singular_values, np.arange(1, rank.singular_values.size + 1)
    clear = values > rank.cutoff
    left.plot(index[clear], values[clear], "o", color=BLUE, ms=4, label="seen by the data")
    if not clear.all():
        # A zero has no place on a log axis.
        shown = np.maximum(values[~clear], 1e-6 * rank.cutoff or 1e-16)
        left.plot(index[~clear], shown, "x", color=ORANGE, label="within numerical error")
    if rank.cutoff > 0:
        left.axhline(rank.cutoff, color=INK, ls="--", lw=0.9, label="cutoff")
    left.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))

    title = f"the {len(names)} largest" if len(names) < len(rank.verdicts) else ""
    dress(right, title, "share of the null space", "")
    right.barh(range(len(names)), [rank.null_shares[name] for name in names], 0.7, color="#f3d9b8")
    for row, name in enumerate(names):
        right.text(0.02, row, spoken(rank.verdicts[name] or "undecided"), va="center", fontsize=7.5)
    right.set_yticks(range(len(names)), [short(name, 22) for name in names], **LITERAL)
    right.set(xlim=(0, 1), ylim=(len(names) - 0.4, -0.6))
    add_legend(target, figure, [left, right])
    return figure
