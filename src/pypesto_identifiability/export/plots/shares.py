"""The data sets' shares along a profile."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.errors import InputError
from ...records.profiles import Traced
from ...records.rays import cropped
from ...records.shares import OTHERS
from .canvas import COLOURS, GREY, INK, LINES, Target, add_key, distinct, dress, line_panels
from .profiles import KEY_LETTERS, PATH_CELL, label
from .sketch import Panel

SHARE_CELL = PATH_CELL


def _draw(ax: Axes | Panel, item: Traced) -> None:
    profile = cropped(item.profile)
    values = profile.path.values
    dress(ax, "shares of the data sets", label(item), "rise", log_x=profile.scale != "lin")
    ax.axhline(0, color=GREY, lw=0.6)
    ax.axhline(profile.threshold, color=INK, ls="--", lw=0.6)
    lines = ax.plot(values, profile.path.statistics, color=INK, lw=2.2, alpha=0.35)
    # The largest come first.
    named = [name for name in profile.shares if name != OTHERS][: len(LINES)]
    for name, style, colour in zip(named, LINES, COLOURS, strict=False):
        lines += ax.plot(values, profile.shares[name], ls=style, color=colour, lw=1.1, zorder=3)
    labels = ["all together", *distinct(named, KEY_LETTERS)]
    if rest := [share for name, share in profile.shares.items() if name not in named]:
        lines += ax.plot(values, sum(rest), color=GREY, lw=0.8)
        labels.append("the others")
    add_key(ax, lines, labels)


def plot_shares(items: Sequence[Traced], target: Target = None) -> Figure:
    """One panel for each profile, which names the data sets with the largest shares."""
    if not all(item.profile.shares for item in items):
        raise InputError(
            "These profiles have no shares, which need the single measurements. Problems from "
            "PEtab and from model_problem give them."
        )
    figure, axes = line_panels(target, len(items), SHARE_CELL, legend=0)
    for ax, item in zip(axes, items, strict=True):
        _draw(ax, item)
    return figure
