"""The data sets' shares along a profile."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.errors import InputError
from ...records.profiles import NamedProfile
from ...records.rays import cropped
from ...records.shares import NEW_MEASUREMENT, OTHERS, PRIOR
from .canvas import (
    GREY,
    INK,
    KEY_LETTERS,
    KEYED_PANEL,
    NAMED_LINES,
    Canvas,
    add_key,
    line_panels,
    line_styles,
    style_axes,
)
from .labels import labels_of
from .profiles import axis_label
from .sketch import Panel

_NO_DATA_SET = (PRIOR, OTHERS, NEW_MEASUREMENT)


def _draw(ax: Axes | Panel, item: NamedProfile) -> None:
    profile = cropped(item.profile)
    values, log_x = profile.path.values, profile.scale != "lin"
    style_axes(ax, "shares of the data sets", axis_label(item), "rise", log_x=log_x)
    ax.axhline(0, color=GREY, lw=0.6)
    ax.axhline(profile.threshold, color=INK, ls="--", lw=0.6)
    lines = ax.plot(values, profile.path.statistics, color=INK, lw=2.2, alpha=0.35)
    # The largest come first.
    named = [name for name in profile.shares if name != OTHERS][:NAMED_LINES]
    every = sorted(set(named).union(*(each.shares for each in item.result.profiles.values())))
    for name, style in zip(named, line_styles(named, every), strict=True):
        lines += ax.plot(values, profile.shares[name], **style)
    # A prior is no data set, and has none of the words that the data sets share.
    labels = labels_of([name for name in every if name not in _NO_DATA_SET], {}, KEY_LETTERS)
    key = ["all together", *(labels.get(name, name) for name in named)]
    if rest := [share for name, share in profile.shares.items() if name not in named]:
        lines += ax.plot(values, sum(rest), color=GREY, lw=0.8)
        key.append("the others")
    add_key(ax, lines, key)


def plot_shares(items: Sequence[NamedProfile], target: Canvas = None) -> Figure:
    """One panel for each profile, which names the data sets with the largest shares."""
    if not all(item.profile.shares for item in items):
        raise InputError(
            "These profiles have no shares, which need the single measurements. Problems from "
            "PEtab and from model_problem give them."
        )
    figure, axes = line_panels(target, len(items), KEYED_PANEL, legend=0)
    for ax, item in zip(axes, items, strict=True):
        _draw(ax, item)
    return figure
