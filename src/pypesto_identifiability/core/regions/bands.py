"""Simultaneous bands from the model's values on the boundary of the whole region R.

    band(t) = [ min { y(t, θ) : θ in R }, max { y(t, θ) : θ in R } ]

R holds the true parameters with the probability of its level, so the band holds at all times at
once. The extremes are sought on R's boundary, as Arutjunjan and Schäfer do, and tested within it.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ..errors import InputError
from ..evidence import Evidence, collect_evidence
from ..inference import Inference
from ..likelihood.box import Matrix
from ..profile.intervals import END_TOLERANCE, Point, Quantity, Stop, Trace
from ..profile.predictions import is_constant
from ..search.rounds import Search
from ..search.trials import predictions
from ..vocabulary import Status
from ..workspace import in_batches
from .boundary import RegionTracer
from .level import Goal
from .outline import RegionOutline

# From about this many predictions on, a region of two parameters takes less CPU time than their
# profiles. One of three takes more for each prediction, so it never catches up.
BREAK_EVEN = 100
# By the number of parameters: every eighth or every second point of a curve is simulated.
STRIDE = {2: 8, 3: 2}
# The points that look for a peak of the output inside the region.
INTERIOR_POINTS = 64


def trace_on_region(
    inference: Inference, names: Mapping[Quantity, str], shared: int, insist: bool
) -> dict[Quantity, Evidence] | None:
    """The evidence for a simultaneous band, or None where profiles are cheaper or must do.

    `shared` counts the predictions that one simulation gives together. With `insist`, the cost
    does not count, and a region that cannot give the band is an error.
    """
    if not insist and (len(inference.testable) != 2 or shared < BREAK_EVEN):
        return None
    try:
        return _trace(inference, len(names))
    except InputError as error:
        if insist:
            raise InputError(f'{error} The method "profiles" needs no region.') from error
        return None


def _trace(inference: Inference, count: int) -> dict[Quantity, Evidence]:
    coordinates = inference.testable
    if len(coordinates) not in STRIDE:
        raise InputError(f"A band from the region takes 2 or 3 parameters, not {len(coordinates)}.")
    inference.search.resolve(range(count))
    tracer = RegionTracer(inference, coordinates, fix_others=False, tolerance=END_TOLERANCE / 2)
    if tracer.kind != "joint":
        raise InputError("This threshold gives no region of all parameters.")
    [(goal, outline)] = tracer.trace([inference.threshold.level])
    if outline.failure or outline.pieces > 1:
        reason = outline.failure or "it has several pieces"
        raise InputError(f"The region cannot give the band: {reason}.")

    points = _samples(goal, outline)
    missing = np.full(count, np.nan)
    values = in_batches(inference.runner, "Band", predictions, points, list(range(count)), missing)
    if np.isnan(values).any():
        raise InputError("The output cannot be computed on all of the region's boundary.")
    functions, search = inference.runner.workspace.functions, inference.search
    assert functions is not None
    constants = {
        Quantity(index, True): float(column[0])
        for index, column in enumerate(values.T)
        if is_constant(column, column[:0], functions.errors(index))
    }
    quantities = [q for index in range(count) if (q := Quantity(index, True)) not in constants]
    calibrations = dict.fromkeys(quantities, tracer.calibrated) if tracer.calibrated else {}
    if quantities:
        search.precision = inference.statistic.precision(goal.rise, END_TOLERANCE / 2)
        head_start = partial(_add_ends, search, goal, points, values)
        search.trace(dict.fromkeys(quantities, goal.rise), head_start)
        search.fail_unresolved_ends()
    return collect_evidence(inference, search.sets, constants, calibrations)


def _samples(goal: Goal, outline: RegionOutline) -> Matrix:
    """The fit, and then parameter sets all over the boundary."""
    curves = np.split(outline.points, outline.curve_starts[1:])
    chosen = np.vstack([curve[:: STRIDE[len(goal.coordinates)]] for curve in curves])
    points = np.tile(goal.fit.x, (1 + len(chosen), 1))
    points[1:, list(goal.coordinates)] = chosen
    return points


def _add_ends(search: Search, goal: Goal, points: Matrix, values: Matrix) -> None:
    """Hand the search each prediction's extremes on the boundary, and points within to test them.

    The search traces on by profile from an extreme on the box's edge, and from any point within
    that lies beyond an end: an output may peak inside the region.
    """
    fit, box = goal.fit, search.box
    extremes = {-1: values.argmin(axis=0), 1: values.argmax(axis=0)}
    rows = np.unique(list(extremes.values()))
    rng = search.runner.workspace.rng(6)
    fractions = np.sqrt(rng.random((INTERIOR_POINTS, 1)))
    within = np.vstack(
        [
            fit.x + fractions * (points[rng.integers(len(points), size=INTERIOR_POINTS)] - fit.x),
            fit.x + 0.95 * (points[rows] - fit.x),
            *goal.optima,
        ]
    )
    tried = np.vstack([points[rows], box.clip(within)])
    added = search.add_points(tried)
    objective = search.pool.objectives[added]
    at_row = dict(zip(rows, objective, strict=False))
    for quantity in search.sets:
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
            search.add_trace(quantity, Trace(direction, ends, stop))
