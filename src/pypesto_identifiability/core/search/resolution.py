"""The check that a simulated prediction, and its interval, are more than the solver's error."""

from collections.abc import Sequence

import numpy as np

from ..likelihood.box import Mask, Matrix, Vector
from ..likelihood.likelihood import Purpose, SimulationError
from ..profile.intervals import Quantity, Stop, Trace
from ..profile.side import Side
from ..tasks import TaskFailure
from ..vocabulary import Status
from ..workspace import Runner, Workspace
from .confidence_set import ConfidenceSet

UNRESOLVED = "the prediction is lost in the ODE solver's error"
# The error may be this share of an end's value, and of the interval's width.
ALLOWED = 0.05


def prediction_errors(workspace: Workspace, task: tuple[Vector, Sequence[int]]) -> Vector:
    """How far the verifying solve moves some predictions at a point; NaN where it fails."""
    (x, which), functions = task, workspace.functions
    assert functions is not None
    if not workspace.likelihood.has_tolerances:
        return np.zeros(len(which))
    try:
        reported, verified = (
            functions.evaluate(x, which, False, each)[0]
            for each in (Purpose.REPORT, Purpose.VERIFY)
        )
    except SimulationError:
        return np.full(len(which), np.nan)
    return abs(reported - verified)


def are_noise(workspace: Workspace, points: Matrix, values: Matrix, which: Sequence[int]) -> Mask:
    """Which predictions are lost in their error at the first point, and hardly more at the others.

    `values` has a row for each point, and a column for each of `which`.
    """
    is_lost = prediction_errors(workspace, (points[0], which)) > ALLOWED * abs(values[0])
    control = workspace.likelihood.error_control
    for column in np.flatnonzero(is_lost).tolist():
        # One that passes through 0 at the fit is lost there, and nowhere else.
        row = np.nanargmax(abs(values[:, column]))
        [error] = prediction_errors(workspace, (points[row], [which[column]]))
        least = max(error / ALLOWED, control.tolerances[1] if control else 0.0)
        is_lost[column] = abs(values[row, column]) < least
    return is_lost


def untraced(side: Side) -> ConfidenceSet:
    """The set of a prediction that is noise: both its sides fail at the fit."""
    found = ConfidenceSet(side.quantity, 0.0)
    found.measure_from(side)
    for direction in (-1, 1):
        found.add(Trace(direction, (side.first_point,), Stop(Status.FAILED, reason=UNRESOLVED)))
    return found


def fail_unresolved_ends(runner: Runner, sets: dict[Quantity, ConfidenceSet]) -> None:
    """Let each end of a prediction fail whose value the verifying solve does not confirm."""
    ends = [
        (each, edge)
        for quantity, each in sets.items()
        if quantity.is_prediction and runner.workspace.likelihood.has_tolerances
        for edge in map(each.frontier, (-1, 1))
        if edge.stop and not (edge.stop.jumped or edge.stop.status.gave_up or edge.is_unbounded)
    ]
    tasks = [(edge.point.x, [each.quantity.position]) for each, edge in ends]
    errors = runner.run("Tolerances", prediction_errors, tasks) if tasks else []
    for (each, edge), error in zip(ends, errors, strict=True):
        size = each.width
        if edge.stop and edge.stop.status.has_value:
            size = min(size, abs(edge.point.value))
        if not isinstance(error, TaskFailure) and error[0] > ALLOWED * size:
            each.restate(edge, Stop(Status.FAILED, reason=UNRESOLVED))
