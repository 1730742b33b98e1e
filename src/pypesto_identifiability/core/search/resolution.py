"""The check that a simulated prediction, and its interval, are more than the solver's error."""

from collections.abc import Sequence

import numpy as np

from ..likelihood.box import Mask, Matrix, Vector
from ..likelihood.likelihood import Purpose, SimulationError
from ..profile.intervals import Edge, Stop, Trace
from ..profile.side import Side
from ..vocabulary import Status
from ..workspace import Workspace
from .confidence_set import ConfidenceSet

UNRESOLVED = "the prediction is lost in the ODE solver's error"
# The error may be this share of an end's value, and of the interval's width.
ALLOWED = 0.05


def verified_predictions(workspace: Workspace, task: tuple[Vector, Sequence[int]]) -> Vector:
    """Some predictions at a point, by the verifying solve; NaN where it fails."""
    (x, which), functions = task, workspace.functions
    assert functions is not None
    try:
        return functions.evaluate(x, which, False, Purpose.VERIFY)[0]
    except SimulationError:
        return np.full(len(which), np.nan)


def are_lost(workspace: Workspace, x: Vector, values: Vector, which: Sequence[int]) -> Mask:
    """Which of the `values` of some predictions at x are lost in their error."""
    if not workspace.likelihood.has_tolerances:
        return np.zeros(len(which), bool)
    return abs(verified_predictions(workspace, (x, which)) - values) > ALLOWED * abs(values)


def is_noise(workspace: Workspace, points: Matrix, values: Vector, position: int) -> bool:
    """Whether a prediction is lost even at that of some points where it is largest.

    One that passes through 0 at the fit is lost there, and nowhere else.
    """
    row, control = np.nanargmax(abs(values)), workspace.likelihood.error_control
    is_tiny = control is not None and abs(values[row]) < control.tolerances[1]
    return bool(is_tiny or are_lost(workspace, points[row], values[[row]], [position])[0])


def untraced(side: Side) -> ConfidenceSet:
    """The set of a prediction that is noise: both its sides fail at the fit."""
    found = ConfidenceSet(side.quantity, 0.0)
    found.measure_from(side)
    for direction in (-1, 1):
        found.add(Trace(direction, (side.first_point,), Stop(Status.FAILED, reason=UNRESOLVED)))
    return found


def is_unresolved(confidence_set: ConfidenceSet, edge: Edge, error: float) -> bool:
    """Whether an end of a prediction claims a value that is lost in this error."""
    assert edge.stop is not None
    if edge.stop.jumped or edge.stop.status.gave_up or edge.is_unbounded:
        return False
    size = confidence_set.width
    if edge.stop.status.has_value:
        size = min(size, abs(edge.point.value))
    return error > ALLOWED * size
