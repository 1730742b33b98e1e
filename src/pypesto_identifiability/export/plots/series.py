"""The fit against the data, and bands over time or a dose."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.vocabulary import Status
from ...records.bands import Band, BandRecord
from ...records.base import Flags, Floats
from ...records.context import Names, Series, method_name
from ...records.words import number, percent
from .canvas import (
    BLUE,
    GREY,
    INK,
    PALE,
    Canvas,
    PanelSize,
    add_legend,
    end_mark,
    line_panels,
    panels,
    style_axes,
)
from .labels import Y_LETTERS, distinct, labels_of
from .sketch import Panel
from .style import COLUMN

_PANEL = PanelSize(left=0.64)
_TITLE_LETTERS = 28
_BAND_PANEL = PanelSize(height=1.95, left=0.64, top=0.38)


def _steady_place(ax: Axes | Panel, *all_times: Floats) -> float:
    """Where steady states go: past the last time, under a tick of their own."""
    times = np.concatenate(all_times)
    finite = times[np.isfinite(times)]
    where = float(finite.max() + (0.3 * np.ptp(finite) or 1)) if finite.size else 0.0
    if finite.size < times.size:
        ticks = sorted({finite.min(), finite.max()}) if finite.size else []
        ax.set_xticks([*ticks, where], [*map(number, ticks), "steady"])
    return where


def _draw_data(ax: Axes | Panel, series: Series, steady: float) -> None:
    y, sigmas = series.measurements, np.nan_to_num(series.sigmas)
    if series.transformation == "lin":
        errors = np.array([sigmas, sigmas])
    else:
        factor = np.exp(sigmas) if series.transformation == "log" else 10**sigmas
        errors = np.abs([y - y / factor, y * factor - y])
    x = np.nan_to_num(series.times, nan=steady)
    label, size = "data ± σ" if sigmas.any() else "data", 2.5 if y.size < 100 else 1.2
    exact = _draw_censored(ax, x, series)
    style: dict[str, Any] = {"fmt": "o", "ms": size, "color": INK, "ecolor": GREY, "lw": 0.5}
    ax.errorbar(x[exact], y[exact], errors[:, exact], label=label, **style)


def _draw_censored(ax: Axes | Panel, x: Floats, series: Series) -> Flags:
    """Each limit of a censored value, pointing to where that lies. Returns the other rows."""
    rows = list(series.censored)
    limits = np.array(list(series.censored.values()), float).reshape(-1, 2)
    for side, marker, label in zip(limits.T, "^v", ("above a limit", "below a limit"), strict=True):
        if not np.isnan(side).all():
            ax.plot(x[rows], side, marker=marker, ls="", ms=3.5, mec=INK, mfc="white", label=label)
    return ~np.isin(np.arange(x.size), rows)


def _draw_model(ax: Axes | Panel, times: Floats, values: Floats, steady: float) -> None:
    order = np.argsort(times)
    ax.plot(times[order], values[order], color=BLUE, lw=1.2, zorder=3, label="best fit")
    # What no line reaches: a steady state, or the only time.
    alone = np.isnan(times) | (np.unique(times[np.isfinite(times)]).size == 1)
    if alone.any():
        x = np.nan_to_num(times[alone], nan=steady)
        ax.plot(x, values[alone], marker="_", ls="", color=BLUE, ms=14, mew=1.6, zorder=3)


def _conditions(conditions: Iterable[str], names: Names) -> dict[str, str]:
    """Their names. A condition may have its pre-equilibration after a plus sign."""
    return {
        key: " after ".join(names.conditions.get(part, part) for part in key.split("+"))
        for key in conditions
    }


def _draw_series(ax: Axes | Panel, series: Series, observable: str, condition: str) -> None:
    axis = "time" if series.has_times or series.condition else "row"
    style_axes(ax, condition, axis, observable, log_y=series.transformation != "lin")
    steady = _steady_place(ax, series.times)
    _draw_data(ax, series, steady)
    times, values = series.times, series.simulations
    if series.curve is not None and series.curve_times is not None:
        times, values = np.append(series.curve_times, times), np.append(series.curve, values)
    if series.transformation != "lin":
        # A curve that starts from next to nothing would squeeze the data on a log axis.
        least = np.nanmin([series.measurements, series.simulations]) / 100
        values = np.where(values < least, np.nan, values)
    _draw_model(ax, times, values, steady)


def _draw_agreement(ax: Axes | Panel, group: Sequence[Series], observable: str) -> None:
    log = all(series.transformation != "lin" for series in group)
    style_axes(ax, f"{len(group)} conditions", "best fit", observable, log_x=log, log_y=log)
    simulated = np.concatenate([series.simulations for series in group])
    measured = np.concatenate([series.measurements for series in group])
    ends = [np.nanmin([simulated, measured]), np.nanmax([simulated, measured])]
    ax.plot(ends, ends, color=BLUE, lw=1, label="best fit")
    exact = np.concatenate([_draw_censored(ax, series.simulations, series) for series in group])
    ax.plot(simulated[exact], measured[exact], marker="o", ls="", ms=2, color=INK, label="data")


def fit_panels(all_series: Sequence[Series]) -> list[list[Series]]:
    """A panel for each series; where they are many, one for each observable."""
    if len(all_series) <= 24:
        return [[series] for series in all_series]
    groups: dict[str, list[Series]] = {}
    for series in all_series:
        groups.setdefault(series.observable, []).append(series)
    return list(groups.values())


def plot_fit(
    names: Names, every: Sequence[Series], groups: Sequence[Sequence[Series]], target: Canvas = None
) -> Figure:
    """For some groups of `every` series: one over time, or several against the fitted values."""
    observables = labels_of((each.observable for each in every), names.observables, Y_LETTERS)
    titles = _conditions((each.condition for each in every), names)
    titles = labels_of(titles, titles, _TITLE_LETTERS)
    figure, axes = line_panels(target, len(groups), _PANEL)
    for ax, group in zip(axes, groups, strict=True):
        label = observables[group[0].observable]
        if len(group) == 1:
            _draw_series(ax, group[0], label, titles[group[0].condition])
        else:
            _draw_agreement(ax, group, label)
    add_legend(target, figure, axes)
    return figure


def _dose_axis(band: Band) -> tuple[Band, float | None]:
    """Doses that span decades go on a log axis, and a dose of 0 a decade below the smallest."""
    doses = np.concatenate([band.values, *(series.times for series in band.data)])
    above = doses[doses > 0]
    if band.over == "time" or (doses < 0).any() or not above.size or above.max() < 50 * above.min():
        return band, None
    zero = float(above.min() / 10)
    data = [each.model_copy(update={"times": np.maximum(each.times, zero)}) for each in band.data]
    return band.model_copy(update={"times": np.maximum(band.times, zero), "data": data}), zero


def _within_sight(band: Band) -> Band:
    """An edge that has no limit is drawn at most a little past all that have one."""
    below, above = (
        np.array(each) == Status.BOUND for each in (band.lower_status, band.upper_status)
    )
    if not (below | above).any():
        return band
    finite = np.concatenate([band.estimate, band.lower[~below], band.upper[~above]])
    room = np.ptp(finite) / 4 or abs(finite[0]) or 1.0
    lower, upper = np.clip([band.lower, band.upper], finite.min() - room, finite.max() + room)
    return band.model_copy(update={"lower": lower, "upper": upper})


def _band_labels(band: Band, result: BandRecord) -> tuple[str, str]:
    """Its output and its condition, each distinct from those of the other bands and the data."""
    names, bands = result.problem.names, result.bands
    outputs = [*(each.observable for each in result.fit.series), *(each.output for each in bands)]
    conditions = _conditions((each.condition for each in bands), names)
    titles = [f"{conditions[each.condition]} {each.setting}".strip() for each in (*bands, band)]
    output = labels_of(outputs, names.observables, Y_LETTERS)[band.output]
    return output, distinct(titles, _TITLE_LETTERS)[-1]


def _draw_band(ax: Axes, band: Band, result: BandRecord) -> None:
    band, zero = _dose_axis(_within_sight(band))
    data = band.data or [
        series
        for series in result.fit.series
        if (series.observable, series.condition) == (band.output, band.condition)
        and (band.over, band.setting) == ("time", "")
    ]
    rule = result.threshold_rule
    kind = f"{percent(rule.level)} {result.kind}, {method_name(rule)}"
    log = any(series.transformation != "lin" for series in data) and not np.any(band.lower <= 0)
    axis = band.over
    if zero in np.concatenate([band.values, *(series.times for series in data)]).tolist():
        axis += f" (0 drawn at {number(zero or 0)})"
    output, title = _band_labels(band, result)
    style_axes(ax, f"{title}\n{kind}".strip(), axis, output, log_x=zero is not None, log_y=log)
    steady = _steady_place(ax, band.times, *(series.times for series in data))
    x, order = np.nan_to_num(band.times, nan=steady), np.argsort(band.times)
    edges = band.lower[order], band.upper[order]
    ax.fill_between(
        band.times[order], *edges, fc=PALE, ec=BLUE, lw=0.5, label=f"{result.kind} band"
    )
    alone = np.isnan(band.times) | (np.isfinite(band.times).sum() == 1)
    if alone.any():
        ax.vlines(x[alone], band.lower[alone], band.upper[alone], color=PALE, lw=10)
    _draw_model(ax, band.times, band.estimate, steady)
    for series in data:
        _draw_data(ax, series, steady)
    sides = ((band.lower, band.lower_status, "v"), (band.upper, band.upper_status, "^"))
    for edge, statuses, outward in sides:
        for status in Status:
            marked = np.array([found == status for found in statuses], dtype=bool)
            if status != Status.CROSSED and marked.any():
                # An end that is unknown is marked on the fit.
                y = np.where(np.isnan(edge), band.estimate, edge)
                ax.plot(x[marked], y[marked], **end_mark(status, outward))


def plot_bands(result: BandRecord, bands: Sequence[Band], target: Canvas = None) -> Figure:
    """One panel for each band."""
    cell = PanelSize(COLUMN, 2.5, left=0.64, top=0.38) if len(bands) == 1 else _BAND_PANEL
    figure, axes = panels(target, len(bands), cell, legend=6)
    for ax, band in zip(axes, bands, strict=True):
        _draw_band(ax, band, result)
    add_legend(target, figure, axes)
    return figure
