"""Profiles, and the paths of the other parameters along them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.errors import InputError
from ...core.vocabulary import Status
from ...records.base import Floats
from ...records.context import rule_name
from ...records.profiles import ProfileRecord, Traced, traced
from ...records.rays import cropped
from ...records.words import listed, spoken
from .canvas import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    LIGHT,
    LINES,
    PALE,
    Cell,
    Target,
    add_key,
    add_legend,
    distinct,
    dress,
    end_mark,
    line_panels,
)
from .curve import smooth, tangents
from .sketch import Panel

PROFILE_CELL = Cell()
PATH_CELL = Cell(width=3.5, right=1.35, columns=2)
# What the key of such a cell has room for.
KEY_LETTERS = 19
# More lines than these merge into a blot.
_GREY_PATHS = 12


def choose(result: ProfileRecord, names: Sequence[str] | None) -> list[Traced]:
    """The named profiles of a result, or all."""
    items = dict(zip(result.profiles, traced(result), strict=True))
    wanted = [names] if isinstance(names, str) else list(items if names is None else names)
    if not wanted or not set(wanted) <= items.keys():
        raise InputError(f"Cannot plot {wanted}. The profiles are {listed(list(items), 30)}.")
    return [items[name] for name in wanted]


def label(item: Traced) -> str:
    """A parameter's name in PEtab, else its id; a prediction's label."""
    names = item.result.problem.names.parameters if item.is_parameter else {}
    return names.get(item.name, item.name)


def kinds_of_end(items: Sequence[Traced]) -> int:
    """How many marks the ends of these profiles add to a legend."""
    ends = {end.status for item in items for end in (item.profile.lower, item.profile.upper)}
    return len(ends | {Status.FAILED for item in items if item.profile.path.failed.size})


def draw_profile(ax: Axes | Panel, item: Traced, title: str, rule: str = "") -> None:
    """One profile with its threshold, its confidence set and its ends.

    `rule` names the threshold in the legend.
    """
    profile = cropped(item.profile)
    path = profile.path
    squares = item.result.threshold_rule.statistic == "sum_of_squares"
    rise = "rise in sum of squares" if squares else "rise in objective"
    dress(ax, title, label(item), rise, log_x=profile.scale != "lin")
    for low, high in profile.pieces:
        ax.axvspan(low, high, color=PALE, lw=0, label="not rejected")
    threshold = f"threshold ({rule})" if rule else "threshold"
    ax.axhline(profile.threshold, color=INK, ls="--", lw=0.7, label=threshold)
    ax.plot(*smooth(profile), color=BLUE, lw=1.3, label="profile")
    info = item.result.problem.parameters[item.name] if item.is_parameter else None
    beyond = tangents(profile, (info.lower_bound, info.upper_bound) if info else (None, None))
    if beyond.values.size:
        ax.plot(*beyond, color=LIGHT, lw=1.3, label="its tangent, past an end")
    ax.plot(path.values, path.statistics, marker=".", ls="", color=BLUE, ms=3.5)
    ax.plot(profile.estimate, 0, marker="*", ls="", color=INK, ms=6, zorder=6, label="best fit")
    for end, outward in ((profile.lower, "<"), (profile.upper, ">")):
        ax.plot(end.reached, end.statistic, **end_mark(end.status, outward))
    top = 1.36 * profile.threshold if profile.threshold > 0 else 1.0
    if path.failed.size:
        heights = np.full(path.failed.size, 0.92 * top)
        ax.plot(path.failed, heights, **end_mark(Status.FAILED, ""))
    ax.set_ylim(np.nanmin(path.statistics, initial=0) - 0.06 * top, top)


def plot_profiles(
    items: Sequence[Traced], target: Target = None, verdict: Callable[[Traced], str] | None = None
) -> Figure:
    """One panel for each profile. `verdict` gives its title, in the words of a report's table."""
    rules = [rule_name(item.result.threshold_rule) for item in items]
    # A legend has room for one short rule. Others go under each title.
    in_legend = len(set(rules)) == 1 and "bootstrap" not in rules[0]
    cell = PROFILE_CELL if in_legend else replace(PROFILE_CELL, top=0.38)
    figure, axes = line_panels(target, len(items), cell, legend=5 + kinds_of_end(items))
    for ax, item, rule in zip(axes, items, rules, strict=True):
        title = verdict(item) if verdict else spoken(item.profile.verdict)
        title += ", provisional" * item.result.provisional
        draw_profile(ax, item, title if in_legend else f"{title}\n{rule}", rule * in_legend)
    add_legend(target, figure, axes)
    return figure


def others(item: Traced) -> dict[str, Floats]:
    """The paths of the parameters that were refitted."""
    paths = item.profile.path.parameters
    return {
        name: path for name, path in paths.items() if not (item.is_parameter and name == item.name)
    }


def _changes(item: Traced) -> tuple[list[str], Floats, bool]:
    """The paths as rows without units: factors from the fit, unless one comes near zero."""
    named = others(item)
    paths = np.array(list(named.values())).reshape(len(named), item.profile.path.values.size)
    known = np.isfinite(paths).any(axis=1)
    names, paths = list(compress(named, known)), paths[known]
    fit = np.array([item.result.fit.parameters[name] for name in names]).reshape(-1, 1)
    linear = np.array([item.result.problem.parameters[name].scale == "lin" for name in names])
    least = np.nanmin(np.hstack([paths, fit]), axis=1)
    sizes = np.nanmax(abs(paths), axis=1, initial=0)
    if np.all(least > 1e-3 * sizes * linear):
        return names, paths / fit, True
    return names, (paths - fit) / np.where(sizes > 0, sizes, 1)[:, None], False


def _draw_paths(ax: Axes | Panel, item: Traced) -> None:
    item = item._replace(profile=cropped(item.profile))
    names, changes, factors = _changes(item)
    values = item.profile.path.values
    change = "factor from the fit" if factors else "change ÷ largest size"
    log_x = item.profile.scale != "lin"
    dress(ax, "other parameters, refitted", label(item), change, log_x=log_x, log_y=factors)
    moved = np.nanmax(abs(np.log(changes) if factors else changes), axis=1, initial=0)
    order = np.argsort(-moved, kind="stable")
    named, rest = order[: len(LINES)], order[len(LINES) :]
    given = item.result.problem.names.parameters
    labels = distinct([given.get(names[row], names[row]) for row in named], KEY_LETTERS)
    lines = [
        ax.plot(values, changes[row], ls=style, color=colour, lw=1.1, zorder=3)[0]
        for row, style, colour in zip(named, LINES, COLOURS, strict=False)
    ]
    if rest.size:
        shown = rest[:_GREY_PATHS]
        # One line with gaps draws far faster than many lines.
        x = np.tile(np.append(values, np.nan), shown.size)
        y = np.c_[changes[shown], np.full(shown.size, np.nan)].ravel()
        lines += ax.plot(x, y, color=GREY, lw=0.5, alpha=0.6)
        labels.append(
            f"{rest.size} more" if shown.size == rest.size else f"next {shown.size} of {rest.size}"
        )
    ax.axvline(item.profile.estimate, color=GREY, lw=0.6)
    if moved.max(initial=0) < 0.01:
        # Magnified, the refits' rounding would look like a trend.
        ax.set_ylim(factors - 0.011, factors + 0.011)
    add_key(ax, lines, labels)


def plot_paths(items: Sequence[Traced], target: Target = None) -> Figure:
    """One panel for each profile, which names the parameters that move most along it."""
    figure, axes = line_panels(target, len(items), PATH_CELL, legend=0)
    for ax, item in zip(axes, items, strict=True):
        _draw_paths(ax, item)
    return figure
