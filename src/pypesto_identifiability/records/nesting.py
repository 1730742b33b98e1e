"""Whether two reports are of the same data, and one's model is a special case of the other's."""

import math

import numpy as np

from .base import Floats
from .comparison import Obstacle
from .context import ParameterInfo, ProblemInfo
from .report import ReportRecord


def data_obstacle(one: ReportRecord, other: ReportRecord) -> Obstacle | None:
    """Why the likelihoods of two reports cannot be set against each other."""
    if one.fit is None or other.fit is None:
        return Obstacle.NO_FIT
    ours, theirs = _measurements(one), _measurements(other)
    if not (len(ours) and len(theirs)):
        if not _are_kin(one.problem, other.problem):
            return Obstacle.UNKNOWN_DATA
    elif ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=1e-9, atol=0):
        return Obstacle.OTHER_DATA
    if one.problem.discrete_measurements != other.problem.discrete_measurements:
        return Obstacle.OTHER_KIND
    return Obstacle.PRIORS if one.problem.has_priors or other.problem.has_priors else None


def _measurements(report: ReportRecord) -> Floats:
    """Sorted, since two models may name and order the same data differently."""
    series = report.fit.series if report.fit else []
    return np.sort(np.concatenate([[], *(each.measurements for each in series)]))


def _are_kin(one: ProblemInfo, other: ProblemInfo) -> bool:
    return one.hash == other.hash or (one.family or one.hash) == (other.family or other.hash)


def nesting_obstacle(full: ProblemInfo, nested: ProblemInfo) -> Obstacle | None:
    """Why the second is not the first with some parameters fixed."""
    if not _are_kin(full, nested):
        return Obstacle.UNKNOWN_NESTING
    if not _lies_in(nested, full):
        return Obstacle.LARGER if _lies_in(full, nested) else Obstacle.NOT_NESTED
    return None


def _lies_in(inner: ProblemInfo, outer: ProblemInfo) -> bool:
    """A parameter that one table lacks has the model's own value there, which we do not know."""
    if inner.parameters.keys() - outer.parameters.keys():
        return False
    for name, info in outer.parameters.items():
        low, high = bounds_of(info)
        if name in inner.parameters:
            ends = bounds_of(inner.parameters[name])
        elif (value := inner.fixed_values.get(name)) is None or value == 0 < low:
            continue
        else:
            ends = value, value
        if not all(low <= end <= high or _is_at(end, low, high) for end in ends):
            return False
    both = inner.fixed_values.keys() & outer.fixed_values.keys()
    changed = {each.name for each in (*inner.changes, *outer.changes) if each.kind == "fix"}
    alone = (inner.fixed_values.keys() ^ outer.fixed_values.keys()) - outer.parameters.keys()
    same = all(_is_at(inner.fixed_values[name], outer.fixed_values[name]) for name in both)
    return same and not alone & changed


def on_boundary(full: ProblemInfo, nested: ProblemInfo) -> list[str]:
    """The parameters that the second fixes on a bound of the first, or at 0 below it."""
    return [
        name
        for name, info in full.parameters.items()
        if (value := nested.fixed_values.get(name)) is not None
        and (value < bounds_of(info)[0] or _is_at(value, *bounds_of(info)))
    ]


def is_pressed_towards(full: ReportRecord, nested: ProblemInfo) -> bool:
    """Whether the full fit sits on a bound below which the other is fixed, and may fit better."""
    fitted, infos = full.fit.parameters if full.fit else {}, full.problem.parameters
    return any(
        value < (low := bounds_of(infos[name])[0]) and math.isclose(fitted[name], low, rel_tol=1e-3)
        for name, value in nested.fixed_values.items()
        if name in fitted
    )


def bounds_of(info: ParameterInfo) -> tuple[float, float]:
    """With an infinite one for an open side."""
    low, high = info.lower_bound, info.upper_bound
    return -math.inf if low is None else low, math.inf if high is None else high


def _is_at(value: float, *places: float) -> bool:
    return any(math.isclose(value, place, rel_tol=1e-9) for place in places)
