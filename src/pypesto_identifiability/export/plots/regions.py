"""Joint regions, and the corner plot."""

from collections.abc import Sequence
from itertools import combinations, cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.errors import InputError
from ...records.base import Floats
from ...records.context import method_name
from ...records.findings import outcome
from ...records.regions import Contour, RegionRecord
from ...records.report import ReportRecord
from ...records.words import listed, percent
from .canvas import (
    BLUE,
    GREY,
    INK,
    LINES,
    LITERAL,
    ORANGE,
    Canvas,
    PanelSize,
    add_legend,
    panels,
    style_axes,
    typeset,
)
from .labels import Y_LETTERS, parameter_labels
from .profiles import draw_profile
from .style import COLUMN, LABEL_SIZE, PAGE, SMALL_SIZE, WIDE_COLUMN


def fisher_ellipse(region: RegionRecord, contour: Contour, names: Sequence[str]) -> Floats:
    """The Fisher ellipse, or its shadow on two of the parameters, in linear units."""
    pair = [region.parameter_ids.index(name) for name in names]
    variances, directions = np.linalg.eigh(np.nan_to_num(region.covariance[np.ix_(pair, pair)]))
    angles = np.linspace(0, 2 * np.pi, 181)
    circle = contour.fisher_radius * np.array([np.cos(angles), np.sin(angles)])
    offsets = directions * np.sqrt(variances.clip(0)) @ circle
    rows = []
    for name, offset in zip(names, offsets, strict=True):
        fit, scale = region.fit.parameters[name], region.problem.parameters[name].scale
        # Clipped, a nearly singular matrix cannot overflow.
        exponent = (offset * (np.log(10) if scale == "log10" else 1)).clip(-200, 200)
        rows.append(fit + offset if scale == "lin" else fit * np.exp(exponent))
    return np.array(rows)


def _curves(region: RegionRecord, contour: Contour, names: Sequence[str]) -> tuple[Floats, Floats]:
    """Rows of coordinates with a gap between curves: all points, and those on the box."""
    points = contour.boundary.reshape(-1, len(region.parameter_ids))
    points = points[:, [region.parameter_ids.index(name) for name in names]]
    clipped = np.where(contour.on_box[:, None], points, np.nan)
    gaps = contour.curve_starts[1:]
    return np.insert(points, gaps, np.nan, axis=0).T, np.insert(clipped, gaps, np.nan, axis=0).T


def _title(region: RegionRecord) -> str:
    return f"{region.kind} region, {method_name(region.threshold_rule)}"


def _level(contour: Contour) -> str:
    return percent(contour.level) + (", incomplete" if contour.area is None else "")


def _draw_plane(ax: Axes, region: RegionRecord, names: Sequence[str]) -> None:
    log_x, log_y = (region.problem.parameters[name].scale != "lin" for name in names)
    x, y = (parameter_labels(region.problem, Y_LETTERS)[name] for name in names)
    style_axes(ax, _title(region), x, y, log_x=log_x, log_y=log_y)
    planar = len(region.parameter_ids) == 2
    for contour, style in zip(sorted(region.contours, key=lambda c: c.level), cycle(LINES[:3])):
        points, clipped = _curves(region, contour, names)
        ax.plot(*points, color=BLUE, ls=style, lw=1.4 if planar else 0.4, label=_level(contour))
        if planar and contour.area is not None and contour.curve_starts.size == 1:
            ax.fill(*points, color=BLUE, alpha=0.08, lw=0)
        if contour.on_box.any():
            width = 3.5 if planar else 1
            ax.plot(*clipped, "s-", color=ORANGE, lw=width, ms=width, label="on a bound")
    ax.plot(*(region.fit.parameters[n] for n in names), "*", color=INK, ms=6, label="best fit")
    # The region sets the view, which a poor ellipse may leave.
    ax.margins(0.12)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    for contour in region.contours:
        ellipse = fisher_ellipse(region, contour, names)
        ax.plot(*ellipse, color=INK, ls=":", lw=0.9, label="Fisher ellipse")


def _draw_solid(ax: Any, region: RegionRecord) -> None:
    if ax.name != "3d":
        raise InputError("A region of three parameters needs axes with projection='3d'.")
    names = region.parameter_ids
    logs = [region.problem.parameters[name].scale != "lin" for name in names]

    def placed(rows: Any) -> list[Any]:
        return [np.log10(row) if log else row for row, log in zip(rows, logs, strict=True)]

    for contour, style in zip(sorted(region.contours, key=lambda c: c.level), cycle(LINES)):
        points, clipped = _curves(region, contour, names)
        if contour.triangles is not None and contour.triangles.size:
            corners = placed(contour.boundary.T)
            ax.plot_trisurf(*corners, triangles=contour.triangles, color=BLUE, alpha=0.2, lw=0)
        ax.plot(*placed(points), color=BLUE, ls=style, lw=0.5, label=_level(contour))
        if contour.on_box.any():
            ax.plot(*placed(clipped), "s", color=ORANGE, ms=2, label="on a bound")
    fit = placed([[region.fit.parameters[name]] for name in names])
    ax.plot(*fit, "*", color=INK, ms=8, label="best fit")
    for axis, name, log in zip((ax.xaxis, ax.yaxis, ax.zaxis), names, logs, strict=True):
        label = ("log₁₀ " if log else "") + parameter_labels(region.problem)[name]
        axis.label.set(fontsize=LABEL_SIZE, **typeset(label))
        axis.get_major_locator().set_params(nbins=4)
    ax.tick_params(labelsize=SMALL_SIZE, color=GREY)
    ax.set_title(_title(region), fontsize=LABEL_SIZE, loc="left", **LITERAL)


def plot_region(region: RegionRecord, target: Canvas = None) -> Figure:
    """Curves for two parameters, a mesh for three, and a view on each pair for more."""
    names = region.parameter_ids
    if len(names) == 3:
        figure, axes = panels(
            target,
            1,
            PanelSize(WIDE_COLUMN, 4, 0.2, 0.6, bottom=0.3),
            legend=2 + len(region.contours),
            projection="3d",
        )
        _draw_solid(axes[0], region)
    else:
        pairs = list(combinations(names, 2))
        cell = PanelSize(COLUMN, 2.9, left=0.7) if len(pairs) == 1 else PanelSize(height=2.1)
        figure, axes = panels(target, len(pairs), cell, legend=3 + len(region.contours))
        for ax, pair in zip(axes, pairs, strict=True):
            _draw_plane(ax, region, pair)
    add_legend(target, figure, axes)
    return figure


def planar_regions(report: ReportRecord) -> dict[frozenset[str], RegionRecord]:
    """For each pair its first region; a slice only where there is no other."""
    ordered = sorted(report.regions, key=lambda r: (report.is_outdated(r), r.kind == "slice"))
    return {frozenset(r.parameter_ids): r for r in ordered[::-1] if len(r.parameter_ids) == 2}


def plot_corner(
    report: ReportRecord, parameters: Sequence[str] | None, target: Canvas = None
) -> Figure:
    """Regions below the diagonal, and profiles on it."""
    regions, findings = planar_regions(report), report.parameters
    if not regions:
        raise InputError("A corner plot needs regions of two parameters. Merge some in first.")
    known = list(report.problem.parameters)
    names = list(parameters or [name for name in known if any(name in pair for pair in regions)])
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"Unknown parameter {unknown[0]!r}. Choose from {listed(known, 30)}.")
    size = len(names)
    side = min(PAGE / 3, PAGE / size)
    cell = PanelSize(side, 0.25 + 0.8 * side, right=0.06, columns=size)
    figure, axes = panels(target, size**2, cell, legend=10)
    for i, ax in enumerate(axes):
        y, x = names[i // size], names[i % size]
        if x == y and x in findings and findings[x].profiles:
            item = findings[x].profiles[0]
            level = percent(item.result.threshold_rule.level)
            draw_profile(ax, item, outcome(findings[x]).label, level)
        elif i % size < i // size and frozenset((x, y)) in regions:
            _draw_plane(ax, regions[frozenset((x, y))], (x, y))
            if size > 3:
                # A narrow panel has no room for it.
                ax.set_title("", loc="left")
        else:
            ax.set_axis_off()
    # One range for each column, so that a profile stands above its regions.
    for column in range(size):
        drawn = [ax for ax in axes[column::size] if ax.axison]
        limits = [limit for ax in drawn for limit in ax.get_xlim()]
        for ax in drawn:
            ax.set_xlim(min(limits), max(limits))
    add_legend(target, figure, axes)
    return figure
