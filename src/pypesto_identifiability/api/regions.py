"""`confidence_region`."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Literal, Unpack

import numpy as np
import pypesto

from ..adapters.pypesto.fits import Given
from ..adapters.pypesto.problem import tidy
from ..core.errors import InputError
from ..core.notes import Code
from ..core.regions.boundary import RegionTracer
from ..core.regions.level import Goal
from ..core.regions.outline import Outline
from ..core.regions.solid import NESTED_PLANES
from ..core.thresholds.asymptotic import Threshold
from ..records.base import Note
from ..records.regions import Contour
from ..results import RegionResult
from .profiles import open_session, positions, readable
from .session import Settings
from .study import Study, note

# The shares of the threshold between which a tolerance may lie.
TOLERANCES = (1e-10, 1e-2)


def confidence_region(
    problem: pypesto.Problem,
    result: Given,
    parameters: Sequence[str] | None = None,
    *,
    threshold: Threshold,
    levels: Sequence[float] | None = None,
    others: Literal["profile", "fix"] = "profile",
    tolerance: float | None = None,
    **settings: Unpack[Settings],
) -> RegionResult:
    """The values of two or more parameters (by default all) that the data do not reject together.

    levels: one boundary for each, in place of the threshold's own level.
    others: "profile" refits the remaining parameters, which gives a projection with as many
        degrees of freedom as it has parameters. "fix" keeps them at the fit, which gives a slice
        of the whole region, with its degrees of freedom.
    tolerance: how far from the level the boundary may lie, as a share of the threshold. By
        default 1e-5 for two parameters with none to refit, and otherwise 1e-3.
    """
    if others not in ("profile", "fix"):
        raise InputError(f'others must be "profile" or "fix", not {others!r}.')
    least, most = TOLERANCES
    if tolerance is not None and not (isinstance(tolerance, Real) and least <= tolerance <= most):
        raise InputError(f"tolerance must lie between {least:g} and {most:g}, not {tolerance!r}.")
    session, starts, noise = open_session(problem, result, threshold, settings)
    wanted = _levels(threshold, levels)
    chosen = None if parameters is None else positions(session.estimation, parameters)
    job = {"region": chosen, "levels": wanted, "others": others, "tolerance": tolerance}
    with session.start(threshold=threshold, fit=starts[0].x.tolist(), **job):
        study = Study(session, starts, replace(threshold, level=wanted[0]), noise)
        coordinates = readable(study, chosen)
        if not 2 <= len(coordinates) <= max(NESTED_PLANES):
            raise InputError(
                f"A region takes 2 to {max(NESTED_PLANES)} different parameters, not "
                f"{len(coordinates)}. Name them in `parameters`; for one, use parameter_profile."
            )
        tracer = RegionTracer(study, coordinates, others == "fix", tolerance)
        traced = tracer.trace(wanted)
        return RegionResult(
            parameter_ids=[study.estimation.ids[index] for index in coordinates],
            kind=tracer.kind,
            degrees_of_freedom=tracer.degrees,
            covariance=tracer.covariance,
            contours=[
                _contour(study, tracer, level, *pair)
                for level, pair in zip(wanted, traced, strict=True)
            ],
            **study.common_fields(),
        )


def _levels(threshold: Threshold, levels: Sequence[float] | float | None) -> list[float]:
    if levels is None:
        return [threshold.level]
    wanted = np.atleast_1d(np.array(levels, object)).tolist()
    if not wanted:
        raise InputError("The list of levels is empty.")
    # A threshold knows which levels it can take.
    return [float(replace(threshold, level=level).level) for level in wanted]


def _contour(
    study: Study, tracer: RegionTracer, level: float, goal: Goal, outline: Outline
) -> Contour:
    held = list(goal.coordinates)
    box, points = study.estimation.box, outline.points
    touches = (points == box.lower[held]) | (points == box.upper[held])
    full = np.tile(goal.fit.x, (len(points), 1))
    full[:, held] = points
    boundary = box.linear(full)[:, held]
    logged = touches & (box.log_base[held] > 0)
    boundary[logged] = [tidy(value) for value in boundary[logged]]

    calibration = None
    notes: list[Note] = []
    if tracer.calibrated:
        calibration, notes = study.calibration(tracer.calibrated, tracer.degrees, level)
    if clipped := [*np.array(held)[touches.any(axis=0)], *outline.limited_by]:
        notes.append(
            note(Code.REGION_CLIPPED, parameters=[study.estimation.ids[i] for i in clipped])
        )
    if outline.failure:
        notes.append(note(Code.REGION_INCOMPLETE, reason=outline.failure))
    elif outline.pieces > 1:
        notes.append(note(Code.PIECES, count=outline.pieces))
    error = max(outline.level_error, tracer.noise) / goal.rise
    rate = float(study.statistic.rate(np.array(goal.fit.objective)))
    return Contour(
        level=level,
        threshold=study.reported(goal.rise),
        boundary=boundary,
        on_box=touches.any(axis=1),
        curve_starts=outline.curve_starts,
        triangles=outline.triangles,
        gradients=outline.gradients if len(held) > 3 else None,
        area=None if outline.failure else outline.area,
        closure_error=outline.closure_error,
        level_error=error / study.statistic.precision(goal.rise, 1.0),
        # A sum of squares, not its logarithm, is what a linear model makes quadratic.
        fisher_radius=float(np.sqrt(2 * study.reported(goal.rise) / rate)),
        calibration=calibration,
        notes=notes,
    )
