"""Profiles with their thresholds and ends."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.errors import InputError
from ...core.vocabulary import Status
from ...records.context import rule_name
from ...records.profiles import NamedProfile, ProfileRecord, named_profiles
from ...records.rays import cropped
from ...records.words import listed, spoken
from .canvas import (
    BLUE,
    INK,
    LIGHT,
    PALE,
    Canvas,
    PanelSize,
    add_legend,
    end_mark,
    line_panels,
    style_axes,
)
from .curve import smooth, tangents
from .labels import X_LETTERS, labels_of, parameter_labels
from .sketch import Panel

PROFILE_PANEL = PanelSize()


def choose(result: ProfileRecord, names: Sequence[str] | None) -> list[NamedProfile]:
    """The named profiles of a result, or all."""
    items = dict(zip(result.profiles, named_profiles(result), strict=True))
    wanted = [names] if isinstance(names, str) else list(items if names is None else names)
    if not wanted or not set(wanted) <= items.keys():
        raise InputError(f"Cannot plot {wanted}. The profiles are {listed(list(items), 30)}.")
    return [items[name] for name in wanted]


def axis_label(item: NamedProfile, most: int = X_LETTERS) -> str:
    """A parameter's name in PEtab, else its id; a prediction's label. It has so many letters."""
    if item.is_parameter:
        return parameter_labels(item.result.problem, most)[item.name]
    return labels_of([*item.result.predictions, *item.result.combinations], {}, most)[item.name]


def kinds_of_end(items: Sequence[NamedProfile]) -> int:
    """How many marks the ends of these profiles add to a legend."""
    ends = {end.status for item in items for end in (item.profile.lower, item.profile.upper)}
    return len(ends | {Status.FAILED for item in items if item.profile.path.failed.size})


def draw_profile(ax: Axes | Panel, item: NamedProfile, title: str, rule: str = "") -> None:
    """One profile with its threshold, its confidence set and its ends.

    `rule` names the threshold in the legend.
    """
    profile = cropped(item.profile)
    path = profile.path
    squares = item.result.threshold_rule.statistic == "sum_of_squares"
    rise = "rise in sum of squares" if squares else "rise in objective"
    style_axes(ax, title, axis_label(item), rise, log_x=profile.scale != "lin")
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
    items: Sequence[NamedProfile],
    target: Canvas = None,
    verdict: Callable[[NamedProfile], str] | None = None,
) -> Figure:
    """One panel for each profile. `verdict` gives its title, in the words of a report's table."""
    rules = [rule_name(item.result.threshold_rule) for item in items]
    # A legend has room for one short rule. Others go under each title.
    in_legend = len(set(rules)) == 1 and "bootstrap" not in rules[0]
    cell = PROFILE_PANEL if in_legend else replace(PROFILE_PANEL, top=0.38)
    figure, axes = line_panels(target, len(items), cell, legend=5 + kinds_of_end(items))
    for ax, item, rule in zip(axes, items, rules, strict=True):
        title = verdict(item) if verdict else spoken(item.profile.verdict)
        title += ", provisional" * item.result.provisional
        draw_profile(ax, item, title if in_legend else f"{title}\n{rule}", rule * in_legend)
    add_legend(target, figure, axes)
    return figure
