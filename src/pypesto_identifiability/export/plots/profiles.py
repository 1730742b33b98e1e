"""Profiles, and the paths of the other parameters along them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.errors import InputError
from ...core.vocabulary import Status
from ...records.base import Floats
from ...records.context import rule_name
from ...records.profiles import ProfileRecord, Traced, traced
from ...records.words import listed, spoken
from .canvas import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    LINES,
    LITERAL,
    ORANGE,
    PALE,
    Cell,
    Target,
    add_legend,
    dress,
    end_mark,
    panels,
    short,
)

PROFILE_CELL = Cell()
PATH_CELL = Cell(width=4.6, right=1.55, columns=2)


def choose(result: ProfileRecord, names: Sequence[str] | None) -> list[Traced]:
    """The named profiles of a result, or all."""
    items = dict(zip(result.profiles, traced(result), strict=True))
    wanted = [names] if isinstance(names, str) else list(items if names is None else names)
    if not wanted or not set(wanted) <= items.keys():
        raise InputError(f"Cannot plot {wanted}. The profiles are {listed(list(items), 30)}.")
    return [items[name] for name in wanted]


def draw_profile(ax: Axes, item: Traced) -> None:
    """One profile with its threshold, its confidence set and its ends."""
    profile, path = item.profile, item.profile.path
    title = f"{spoken(profile.verdict)}\n{rule_name(item.result.threshold_rule)}"
    squares = item.result.threshold_rule.statistic == "sum_of_squares"
    rise = "rise in sum of squares" if squares else "rise in objective"
    dress(ax, title, item.name, rise, log_x=profile.scale != "lin")
    for low, high in profile.pieces:
        ax.axvspan(low, high, color=PALE, lw=0, label="not rejected")
    ax.axhline(profile.threshold, color=INK, ls="--", lw=0.9, label="threshold")
    ax.plot(path.values, path.statistics, ".-", color=BLUE, lw=1.3, ms=4, label="profile")
    ax.plot(profile.estimate, 0, "*", color=INK, ms=8, zorder=6, label="best fit")
    for end, outward in ((profile.lower, "<"), (profile.upper, ">")):
        ax.plot(end.reached, end.statistic, **end_mark(end.status, outward))
        if end.status == Status.BOX:
            ax.axvline(end.reached, color=ORANGE, ls=":", lw=1.2)
    top = 1.6 * profile.threshold if profile.threshold > 0 else 1.0
    if path.failed.size:
        heights = np.full(path.failed.size, 0.92 * top)
        ax.plot(path.failed, heights, **end_mark(Status.FAILED, ""))
    ax.set_ylim(np.nanmin(path.statistics, initial=0) - 0.06 * top, top)


def plot_profiles(items: Sequence[Traced], target: Target = None) -> Figure:
    """One panel for each profile."""
    figure, axes = panels(target, len(items), PROFILE_CELL)
    for ax, item in zip(axes, items, strict=True):
        draw_profile(ax, item)
    add_legend(target, figure, axes)
    return figure


def others(item: Traced) -> dict[str, Floats]:
    """The paths of the parameters that were refitted."""
    paths = item.profile.path.parameters
    return {
        name: path for name, path in paths.items() if not (item.is_parameter and name == item.name)
    }


def _changes(item: Traced) -> tuple[dict[str, Floats], bool]:
    """The paths in a form without units: factors from the fit, unless one comes near zero."""
    paths = {name: path for name, path in others(item).items() if np.isfinite(path).any()}
    fit, info = item.result.fit.parameters, item.result.problem.parameters
    if all(
        min(np.nanmin(path), fit[name])
        > (1e-3 * np.nanmax(path) if info[name].scale == "lin" else 0)
        for name, path in paths.items()
    ):
        return {name: path / fit[name] for name, path in paths.items()}, True
    sizes = {name: np.nanmax(np.abs(path)) or 1.0 for name, path in paths.items()}
    return {name: (path - fit[name]) / sizes[name] for name, path in paths.items()}, False


def _draw_paths(ax: Axes, item: Traced) -> None:
    changes, factors = _changes(item)
    values = item.profile.path.values
    label = "factor from the fit" if factors else "change ÷ largest size"
    log_x = item.profile.scale != "lin"
    dress(ax, "other parameters, refitted", item.name, label, log_x=log_x, log_y=factors)
    moved = {n: np.nanmax(np.abs(np.log(c) if factors else c)) for n, c in changes.items()}
    order = sorted(changes, key=lambda name: -moved[name])
    named, rest = order[: len(LINES)], order[len(LINES) :]
    labels = [short(name, 20) for name in named]
    lines = [
        ax.plot(values, changes[name], ls=style, color=colour, lw=1.4, zorder=3)[0]
        for name, style, colour in zip(named, LINES, COLOURS, strict=False)
    ]
    if rest:
        # One line with gaps draws far faster than a hundred lines.
        x = np.tile(np.append(values, np.nan), len(rest))
        y = np.concatenate([np.append(changes[name], np.nan) for name in rest])
        lines += ax.plot(x, y, color=GREY, lw=0.5, alpha=0.6)
        labels.append(f"{len(rest)} more")
    ax.axvline(item.profile.estimate, color=GREY, lw=0.6)
    if factors and max(moved.values(), default=0) < 0.01:
        # Magnified, the refits' rounding would look like a trend.
        ax.set_ylim(0.989, 1.011)
    if lines:
        blank = ["."] * len(lines)
        legend = ax.legend(
            lines, blank, loc="upper left", bbox_to_anchor=(1, 1), fontsize=7, frameon=False
        )
        # Set afterwards, since a legend drops a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), labels, strict=True):
            text.set(text=name, **LITERAL)


def plot_paths(items: Sequence[Traced], target: Target = None) -> Figure:
    """One panel for each profile, which names the parameters that move most along it."""
    figure, axes = panels(target, len(items), PATH_CELL, legend=False)
    for ax, item in zip(axes, items, strict=True):
        _draw_paths(ax, item)
    return figure
