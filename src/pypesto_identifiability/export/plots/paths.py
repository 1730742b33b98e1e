"""How the other parameters move along a profile."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.notes import Code
from ...core.vocabulary import Verdict
from ...records.base import Floats
from ...records.profiles import NamedProfile, Profile
from ...records.rays import cropped
from .canvas import (
    GREY,
    KEY_LETTERS,
    KEYED_PANEL,
    NAMED_LINES,
    Canvas,
    add_key,
    line_panels,
    line_styles,
    style_axes,
)
from .labels import parameter_labels
from .profiles import axis_label
from .sketch import Panel

# More lines than these merge into a blot.
_GREY_PATHS = 12
# A move is free if the parameter's own profile stays below this share of its threshold. For a
# quadratic objective, that share is the squared correlation with the profiled quantity.
_FREE_MOVE = 0.02
# A path is erratic if its range is under this share of the distance that it covers.
_ERRATIC = 0.4
# A relative change below this is no movement.
_STILL = 0.01


def refitted(item: NamedProfile) -> dict[str, Floats]:
    """The paths of the parameters that were refitted along a profile."""
    paths = item.profile.path.parameters
    return {
        name: path for name, path in paths.items() if not (item.is_parameter and name == item.name)
    }


def _partners(profile: Profile) -> set[str]:
    """The parameters that the analysis has shown to move with a profiled one."""
    lists = (ids for n in profile.advice if n.code == Code.MOVES_WITH for ids in n.values.values())
    return set(profile.compensated_by).union(*(ids for ids in lists if isinstance(ids, list)))


def _interpolated(values: Floats, known: Floats, at_known: Floats) -> list[Floats]:
    """By straight lines, and where all numbers are positive also by power laws."""
    found = [np.interp(values, known, at_known)]
    if min(values.min(), known.min(), at_known.min()) > 0:
        found.append(np.exp(np.interp(np.log(values), np.log(known), np.log(at_known))))
    return found


def _stays_on_ridge(name: str, paths: Mapping[str, Floats], own: Profile) -> bool:
    """Whether the parameters that compensate for one do so just as along its own profile."""
    return all(
        any(
            np.allclose(paths[partner], expected, rtol=_STILL, atol=0)
            for expected in _interpolated(
                paths[name], own.path.values, own.path.parameters[partner]
            )
        )
        for partner in paths.keys() & own.path.parameters.keys() & set(own.compensated_by)
    )


def _wanders(name: str, item: NamedProfile, own: Profile | None) -> bool:
    """Whether a parameter moves only because the data leave it free, and not because it must.

    Its `own` profile tells: that is open, and flat over all values of the path. If it is flat
    because of a ridge, the path must also stay on that ridge. Without such a profile, a path
    wanders if it goes back and forth.
    """
    if own is not None and own.verdict == Verdict.IDENTIFIABLE:
        return False
    paths = item.profile.path.parameters
    path = paths[name][np.isfinite(paths[name])]
    if name in _partners(item.profile) or np.ptp(path) <= _STILL * abs(path).max():
        return False
    if own is None:
        path = np.log(path) if path.min() > 0 else path
        return bool(np.ptp(path) < _ERRATIC * abs(np.diff(path)).sum())
    if (item.is_parameter and item.name in _partners(own)) or not _stays_on_ridge(name, paths, own):
        return False
    values = own.path.values
    if own.scale != "lin":
        path, values = np.log(np.maximum(path, 1e-300)), np.log(np.maximum(values, 1e-300))
    return bool(np.interp(path, values, own.path.statistics).max() < _FREE_MOVE * own.threshold)


def _changes(item: NamedProfile, named: Mapping[str, Floats]) -> tuple[Floats, bool]:
    """The paths as rows without units, and whether those are ratios to the fit.

    They are, unless a path comes near zero.
    """
    paths = np.array(list(named.values())).reshape(len(named), item.profile.path.values.size)
    fit = np.array([item.result.fit.parameters[name] for name in named]).reshape(-1, 1)
    linear = np.array([item.result.problem.parameters[name].scale == "lin" for name in named])
    least = np.nanmin(np.hstack([paths, fit]), axis=1)
    sizes = np.nanmax(abs(paths), axis=1, initial=0)
    if np.all(least > 1e-3 * sizes * linear):
        return paths / fit, True
    return (paths - fit) / np.where(sizes > 0, sizes, 1)[:, None], False


def _draw(ax: Axes | Panel, item: NamedProfile, profiles: Mapping[str, Profile]) -> None:
    item, problem = item._replace(profile=cropped(item.profile)), item.result.problem
    values, paths = item.profile.path.values, refitted(item)
    is_known = np.isfinite(np.reshape(list(paths.values()), (-1, values.size))).any(axis=1)
    known = list(compress(paths, is_known))
    kept = {name: paths[name] for name in known if not _wanders(name, item, profiles.get(name))}
    changes, are_ratios = _changes(item, kept)
    left_out = len(known) - len(kept)
    title = "other parameters" + (f" (left out: {left_out} drifting freely)" if left_out else "")
    change = "ratio to the fit" if are_ratios else "change ÷ largest value"
    log_x = item.profile.scale != "lin"
    style_axes(ax, title, axis_label(item), change, log_x=log_x, log_y=are_ratios)

    moved = np.nanmax(abs(np.log(changes) if are_ratios else changes), axis=1, initial=0)
    visible = int(np.sum(moved >= _STILL * moved.max(initial=0)))
    named, rest = np.split(np.argsort(-moved, kind="stable"), [min(NAMED_LINES, visible)])
    ids, labels = list(kept), parameter_labels(problem, KEY_LETTERS)
    styles = line_styles([ids[row] for row in named], list(problem.parameters))
    lines = [
        ax.plot(values, changes[row], **style)[0] for row, style in zip(named, styles, strict=True)
    ]
    key = [labels[ids[row]] for row in named]
    if rest.size:
        shown = rest[:_GREY_PATHS]
        # One line with gaps draws far faster than many lines.
        x = np.tile(np.append(values, np.nan), shown.size)
        y = np.c_[changes[shown], np.full(shown.size, np.nan)].ravel()
        lines += ax.plot(x, y, color=GREY, lw=0.5, alpha=0.6)
        key.append(
            f"{rest.size} more" if shown.size == rest.size else f"next {shown.size} of {rest.size}"
        )
    # It gives the x axis the profile's range where every path is left out.
    ax.plot(values[[0, -1]], [float(are_ratios)] * 2, color=GREY, lw=0.3)
    ax.axvline(item.profile.estimate, color=GREY, lw=0.6)
    if moved.max(initial=0) < _STILL:
        # Magnified, the refits' rounding would look like a trend.
        ax.set_ylim(are_ratios - 0.011, are_ratios + 0.011)
    add_key(ax, lines, key)


def plot_paths(
    profiles: Mapping[str, Profile], items: Sequence[NamedProfile], target: Canvas = None
) -> Figure:
    """One panel for each item, which names the parameters that move most along it.

    `profiles` are the parameters' own, as far as there are any.
    """
    figure, axes = line_panels(target, len(items), KEYED_PANEL, legend=0)
    for ax, item in zip(axes, items, strict=True):
        _draw(ax, item, profiles)
    return figure
