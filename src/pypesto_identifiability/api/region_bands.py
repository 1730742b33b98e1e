"""Simultaneous bands from the model's values on the boundary of the whole region."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..adapters.prediction import Prediction
from ..core.errors import InputError
from ..core.likelihood.box import Matrix, Vector
from ..core.profile.intervals import END_TOLERANCE, Point, Quantity, Stop, Trace
from ..core.profile.predictions import is_constant, objectives
from ..core.regions.level import Goal
from ..core.regions.outline import Outline
from ..core.search.rounds import Survey, predict
from ..core.tasks import TaskFailure
from ..core.vocabulary import Status
from .outlining import Outliner
from .profiles import readable
from .study import Study
from .tracing import Evidence

# From about so many predictions on, a region of two parameters takes less CPU time than their
# profiles. One of three takes more for each prediction, so it never catches up.
BREAK_EVEN = 100
# Every so-manyth point of a curve is simulated.
STRIDE = {2: 8, 3: 2}
INTERIOR_POINTS = 64
BATCH = 64


def gather_on_region(
    study: Study, predictions: Sequence[Prediction], insist: bool
) -> Evidence | None:
    """The evidence for a simultaneous band, or None where profiles are cheaper or must do.

    With `insist`, the cost does not count, and a region that cannot give the band is an error.
    """
    size = len(readable(study, None))
    # One simulation gives all times of an output by id. A function is called once for each.
    shared = sum(not callable(each.output) for each in predictions)
    if not insist and (size != 2 or shared < BREAK_EVEN):
        return None
    try:
        return _gather(study, len(predictions))
    except InputError as error:
        if insist:
            raise InputError(f'{error} The method "profiles" needs no region.') from error
        return None


def _gather(study: Study, count: int) -> Evidence:
    coordinates = readable(study, None)
    if len(coordinates) not in STRIDE:
        raise InputError(f"A band from the region takes 2 or 3 parameters, not {len(coordinates)}.")
    outliner = Outliner(study, coordinates, fix_others=False, tolerance=END_TOLERANCE / 2)
    if outliner.kind != "joint":
        raise InputError("This threshold gives no region of all parameters.")
    [(goal, outline)] = outliner.trace([study.threshold.level])
    if outline.failure or outline.pieces > 1:
        reason = outline.failure or "it has several pieces"
        raise InputError(f"The region cannot give the band: {reason}.")

    points = _samples(goal, outline)
    values = _predict(study, points, count)
    if np.isnan(values).any():
        raise InputError("The output cannot be computed on all of the region's boundary.")
    likelihood = study.runner.workspace.likelihood
    constants = {
        Quantity(index, True): float(column[0])
        for index, column in enumerate(values.T)
        if is_constant(column, column[:0], likelihood)
    }
    quantities = [q for index in range(count) if (q := Quantity(index, True)) not in constants]
    survey = Survey(study.runner, study.fit, quantities)
    calibrations = dict.fromkeys(quantities, outliner.calibrated) if outliner.calibrated else {}
    if quantities:
        survey.precision = study.statistic.precision(goal.rise, END_TOLERANCE / 2)
        survey.trace(
            dict.fromkeys(quantities, goal.rise), partial(_add_ends, study, goal, points, values)
        )
        study.fit = survey.fit
    return Evidence(survey, constants, calibrations)


def _samples(goal: Goal, outline: Outline) -> Matrix:
    """The fit, and then parameter sets all over the boundary."""
    curves = np.split(outline.points, outline.curve_starts[1:])
    chosen = np.vstack([curve[:: STRIDE[len(goal.coordinates)]] for curve in curves])
    points = np.tile(goal.fit.x, (1 + len(chosen), 1))
    points[1:, list(goal.coordinates)] = chosen
    return points


def _predict(study: Study, points: Matrix, count: int) -> Matrix:
    batches = [points[first : first + BATCH] for first in range(0, len(points), BATCH)]
    found = study.runner.run("Band", predict, [(batch, range(count)) for batch in batches])
    return np.vstack(
        [
            np.full((len(batch), count), np.nan) if isinstance(rows, TaskFailure) else rows
            for batch, rows in zip(batches, found, strict=True)
        ]
    )


def _add_ends(study: Study, goal: Goal, points: Matrix, values: Matrix, survey: Survey) -> None:
    """Hand the survey each prediction's extremes on the boundary, and points within to test them.

    The survey traces on by profile from an extreme on the box's edge, and from any point within
    that lies beyond an end: an output may peak inside the region.
    """
    fit, box = goal.fit, survey.box
    extremes = {-1: values.argmin(axis=0), 1: values.argmax(axis=0)}
    rows = np.unique(list(extremes.values()))
    rng = study.runner.workspace.rng(6)
    shares = np.sqrt(rng.random((INTERIOR_POINTS, 1)))
    within = np.vstack(
        [
            fit.x + shares * (points[rng.integers(len(points), size=INTERIOR_POINTS)] - fit.x),
            fit.x + 0.95 * (points[rows] - fit.x),
            *goal.optima,
        ]
    )
    tried = np.vstack([points[rows], box.clip(within)])
    [found] = study.runner.run("Band", objectives, [tried])
    objective: Vector = np.full(len(tried), np.inf) if isinstance(found, TaskFailure) else found
    for x, value in zip(tried, objective, strict=True):
        if value <= goal.ceiling + END_TOLERANCE * goal.rise:
            survey.witness(x, value)
    at_row = dict(zip(rows, objective, strict=False))
    for quantity in survey.traces:
        column = values[:, quantity.position]
        for direction, best in extremes.items():
            row = best[quantity.position]
            excess = (at_row[row] - goal.ceiling) / goal.rise
            if excess > END_TOLERANCE:
                continue
            x = points[row]
            on_box = (((x == box.lower) | (x == box.upper)) & ~box.pinned).any()
            stop = None if on_box or excess < -END_TOLERANCE else Stop(Status.CROSSED)
            ends = Point(column[0], fit.objective, fit.x), Point(column[row], at_row[row], x)
            survey.add(quantity, Trace(direction, ends, stop))
