"""The residuals of a fit: over time, against the fitted value, and against normal quantiles."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from ...core.errors import InputError
from ...records.adequacy import FitCheck, SeriesResiduals
from ...records.base import Floats
from ...records.context import Names
from ...records.diagnosis import concerns, leading_misfits
from ...records.words import listed
from .canvas import BLUE, GREY, INK, RED, Canvas, PanelSize, add_legend, line_panels, style_axes
from .labels import Y_LETTERS, labels_of
from .sketch import Panel

_MARKS: dict[bool, dict[str, Any]] = {
    False: {"marker": "o", "color": INK, "label": "residual"},
    True: {"marker": "x", "color": RED, "label": "in a series with a misfit"},
}
# Fitted values that span this factor get a log axis.
_WIDE = 100


class Observed(NamedTuple):
    """The series of one observable, and which of them have a misfit."""

    label: str
    series: list[SeriesResiduals]
    failed: list[bool]


def observed(check: FitCheck, given: Names, names: Sequence[str] | None = None) -> list[Observed]:
    """The named observables, or all with the strongest misfit first."""
    misfits = leading_misfits(check)
    labels = labels_of((each.observable for each in check.series), given.observables, Y_LETTERS)
    groups = {name: Observed(label, [], []) for name, label in labels.items()}
    for series in check.series:
        group = groups[series.observable]
        group.series.append(series)
        group.failed.append(any(concerns(m, series.observable, series.condition) for m in misfits))
    if names is None:
        names = list(dict.fromkeys([*(m.observable for m in misfits if m.observable), *groups]))
    names = [names] if isinstance(names, str) else list(names)
    if not names or not set(names) <= groups.keys():
        raise InputError(f"Cannot plot {names}. The observables are {listed(list(groups), 30)}.")
    return [groups[name] for name in names]


def plot_residuals(groups: Sequence[Observed], target: Canvas = None) -> Figure:
    """A row of three panels for each observable."""
    figure, axes = line_panels(target, 3 * len(groups), PanelSize(columns=3))
    for row, group in enumerate(groups):
        _draw(axes[3 * row : 3 * row + 3], group)
    add_legend(target, figure, axes)
    return figure


def _draw(axes: Sequence[Axes | Panel], group: Observed) -> None:
    times, values, residuals = (
        np.concatenate([getattr(series, field) for series in group.series])
        for field in ("times", "simulations", "residuals")
    )
    failed = np.repeat(group.failed, [series.times.size for series in group.series])
    by_time, by_value, by_quantile = axes
    finite = times[np.isfinite(times)]
    axis = "time" if group.series[0].has_times or group.series[0].condition else "row"
    axis += "" if finite.size == times.size else " (steady states last)"
    steady = finite.max() + (0.3 * np.ptp(finite) or 1) if finite.size else 0.0
    label = "residual (σ)"
    style_axes(by_time, group.label, axis, label)
    style_axes(by_value, "", "fitted value", label, log_x=values.max() > _WIDE * values.min() > 0)
    for ax, x in ((by_time, np.nan_to_num(times, nan=steady)), (by_value, values)):
        ax.axhline(0, color=BLUE, lw=1)
        for level in (-2, 2):
            ax.axhline(level, color=GREY, ls=":", lw=0.8, label="95 % of noise")
        _scatter(ax, x, residuals, failed)

    style_axes(by_quantile, "", "normal quantile", label)
    order, ranks = np.argsort(residuals), np.arange(1, residuals.size + 1)
    # The k-th of n uniform values has a beta distribution.
    low, middle, high = special.ndtri(
        special.betaincinv(ranks, ranks[::-1], np.array([[0.025], [0.5], [0.975]]))
    )
    by_quantile.plot(middle, middle, color=BLUE, lw=1)
    for edge in (low, high):
        by_quantile.plot(middle, edge, color=GREY, ls=":", lw=0.8)
    _scatter(by_quantile, middle, residuals[order], failed[order])


def _scatter(ax: Axes | Panel, x: Floats, y: Floats, failed: Any) -> None:
    for kind, mark in _MARKS.items():
        if (chosen := failed == kind).any():
            ax.plot(x[chosen], y[chosen], ls="", ms=2.5 if x.size < 200 else 1.5, zorder=3, **mark)
