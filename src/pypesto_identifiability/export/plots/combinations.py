"""The points that are not rejected, in the plane of a combination's members."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.errors import InputError
from ...records.base import Floats
from ...records.forms import Form
from ...records.profiles import CombinationProfile, NamedProfile
from ...records.witnesses import SAME_END, Points
from .canvas import BLUE, INK, ORANGE, Canvas, PanelSize, add_legend, line_panels, style_axes
from .labels import short
from .sketch import Panel

# The points of a line on which the combination has the value of an end.
_LINE_POINTS = 50


@np.errstate(all="ignore")
def _branches(end: float, x: Floats, a: float, b: float) -> list[Floats]:
    """The positive and the negative y with x^a · y^b = end. NaN where there is none."""
    power = end / x**a
    size = abs(power) ** (1 / b)
    return [np.where(np.sign(y**b) == np.sign(power), y, np.nan) for y in (size, -size)]


def _draw(ax: Axes | Panel, item: NamedProfile) -> None:
    """The first member against the rest. The combination then is first^a · rest^b, or the sum."""
    profile, stored = item.profile, Points.of(item.result)
    assert isinstance(profile, CombinationProfile)
    is_product = profile.form.is_product
    (first, a), *others = profile.form.coefficients.items()
    b = others[0][1]
    rest = Form(is_product=is_product, coefficients={name: each / b for name, each in others})
    inside = stored.statistics <= (1 + 2 * SAME_END) * profile.threshold
    columns = dict(zip(item.result.problem.parameters, stored.parameters[inside].T, strict=True))
    x, y = columns[first], rest.values(columns)
    is_log = bool(is_product and (x > 0).all() and (y > 0).all())
    style_axes(ax, short(item.name), first, str(rest), log_x=is_log, log_y=is_log)

    line = (np.geomspace if is_log else np.linspace)(x.min(), x.max(), _LINE_POINTS)
    # A product's line has a pole at 0, and must break there.
    line = np.union1d(line, np.clip(0.0, x.min(), x.max()))
    for end in np.ravel(profile.pieces):
        for level in _branches(end, line, a, b) if is_product else [(end - a * line) / b]:
            if (is_shown := (level >= np.nanmin(y)) & (level <= np.nanmax(y))).any():
                shown = np.where(is_shown, level, np.nan)
                ax.plot(line, shown, color=ORANGE, lw=0.7, label="an end of its interval")
    ax.plot(x, y, marker=".", ls="", color=BLUE, ms=2.5, zorder=3, label="not rejected")
    # The fit is the first of the stored points.
    ax.plot(x[0], y[0], marker="*", ls="", color=INK, ms=6, zorder=6, label="best fit")


def plot_combinations(items: Sequence[NamedProfile], target: Canvas = None) -> Figure:
    """One panel for each combination."""
    if not items:
        raise InputError("The report has no combination to draw.")
    figure, axes = line_panels(target, len(items), PanelSize(), legend=3)
    for ax, item in zip(axes, items, strict=True):
        _draw(ax, item)
    add_legend(target, figure, axes)
    return figure
