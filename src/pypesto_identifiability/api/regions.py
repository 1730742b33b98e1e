"""`confidence_region`."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Literal, Unpack

import numpy as np
import pypesto

from ..adapters.pypesto.problem import tidy
from ..core.errors import InputError
from ..core.inference import Inference
from ..core.notes import Code
from ..core.regions.boundary import RegionTracer
from ..core.regions.level import Goal
from ..core.regions.outline import RegionOutline
from ..core.regions.solid import NESTED_PLANES
from ..core.thresholds.asymptotic import Threshold
from ..records.base import Note
from ..records.regions import Contour
from ..results import RegionResult
from .context import Context, FitLike, make_context
from .fit import find_fit
from .profiles import testable
from .result_fields import calibration_record, common_fields, note
from .run import start_run
from .settings import Settings, public_function

# The shares of the threshold between which a tolerance may lie.
TOLERANCES = (1e-10, 1e-2)


@public_function
def confidence_region(
    problem: pypesto.Problem,
    result: FitLike,
    parameters: Sequence[str] | None = None,
    *,
    threshold: Threshold,
    levels: Sequence[float] | None = None,
    others: Literal["profile", "fix"] = "profile",
    tolerance: float | None = None,
    **settings: Unpack[Settings],
) -> RegionResult:
    """Trace the joint confidence region of two or more parameters.

    The region holds the values that the data do not reject together. With J the objective, θ̂ the
    best fit and ψ the chosen parameters, it is

        { ψ : min over the other parameters of J(θ) − J(θ̂) ≤ T }

    where the threshold T has one degree of freedom for each parameter in ψ. The boundary follows
    the likelihood itself, and is an ellipse only for a linear model.

    Parameters
    ----------
    $problem
    $result
    parameters : list of str, optional
        The ids of the region's parameters. By default all estimated ones.
    $threshold
    levels : list of float, optional
        One boundary for each, in place of the threshold's own level.
    others : {"profile", "fix"}, default "profile"
        "profile" fits the remaining parameters again, which gives a projection. "fix" keeps them at
        the fit, which gives a slice of the region of all parameters, with that region's threshold.
    tolerance : float, optional
        How far from the level the boundary may lie, as a share of the threshold. By default 1e-5
        for two parameters with none to refit, and otherwise 1e-3.
    $settings

    Returns
    -------
    RegionResult
        `boundary` in linear units, `area`, and `contains(points)`. `contours` has each level.

    Notes
    -----
    With k degrees of freedom, the χ² threshold is ½ χ²ₖ, and Beale's is Ŝ · k · F(k, n − p) / (n −
    p) on the sum of squares. One set of bootstrap replicates serves all levels.

    The tolerance is at least 20 times the ODE solver's error, and a default of 1e-5 becomes 1e-3 if
    the model is too noisy for it. Each contour's `level_error` is the largest error that a check
    found. Holes and separate pieces have curves of their own, which begin at its `curve_starts`. A
    hole of under a few percent of the area may be missed.

    - Where the region meets a bound, the boundary follows the bound, with the note
      `region_clipped`.
    - An unbounded region, a failed simulation or a jump gives the note `region_incomplete`. Then
      `area` is None, and `contains` raises an error.
    - If the Fisher matrix of the chosen parameters is singular, an `InputError` names them. Their
      profiles show the cause.

    For three parameters, planar curves are joined into a mesh, the contour's `triangles`. Its
    facets lie within about 2 % of the threshold, so `contains` is less exact, most of all beside a
    bound. A region that branches along every parameter is incomplete. For four to six parameters,
    `contains` uses the quadratic model at the nearest point of the boundary. The region is
    incomplete if random points show that to be wrong by 30 % of the threshold.

    Examples
    --------
    $line_problem
    >>> chi2 = pid.Threshold.chi_square(0.95)
    >>> region = pid.confidence_region(problem, pid.fit(problem), ["a", "b"], threshold=chi2)
    >>> round(region.area, 2)
    0.11
    >>> region.contains([[1.3, 1.9], [1.3, 2.05]]).tolist()
    [True, False]
    """
    if others not in ("profile", "fix"):
        raise InputError(f'others must be "profile" or "fix", not {others!r}.')
    least, most = TOLERANCES
    if tolerance is not None and not (isinstance(tolerance, Real) and least <= tolerance <= most):
        raise InputError(f"tolerance must lie between {least:g} and {most:g}, not {tolerance!r}.")
    context = make_context(problem, result, settings).with_threshold(threshold)
    wanted, chosen = _levels(threshold, levels), context.positions(parameters)
    context = replace(context, threshold=replace(threshold, level=wanted[0]))
    asked = {"parameters": chosen, "levels": wanted, "others": others, "tolerance": tolerance}
    with start_run(context, "confidence_region", **asked) as run:
        inference = find_fit(run)
        coordinates = testable(inference, chosen)
        if not 2 <= len(coordinates) <= max(NESTED_PLANES):
            raise InputError(
                f"A region takes 2 to {max(NESTED_PLANES)} different parameters, not "
                f"{len(coordinates)}. Name them in `parameters`; for one, use parameter_profile."
            )
        tracer = RegionTracer(inference, coordinates, others == "fix", tolerance)
        traced = tracer.trace(wanted)
        return RegionResult(
            parameter_ids=context.ids_at(coordinates),
            kind=tracer.kind,
            degrees_of_freedom=tracer.degrees,
            covariance=tracer.covariance,
            contours=[
                _contour(context, inference, tracer, level, *pair)
                for level, pair in zip(wanted, traced, strict=True)
            ],
            **common_fields(run, inference),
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
    context: Context,
    inference: Inference,
    tracer: RegionTracer,
    level: float,
    goal: Goal,
    outline: RegionOutline,
) -> Contour:
    held = list(goal.coordinates)
    box, points = context.estimation.box, outline.points
    touches = (points == box.lower[held]) | (points == box.upper[held])
    full = np.tile(goal.fit.x, (len(points), 1))
    full[:, held] = points
    boundary = box.linear(full)[:, held]
    logged = touches & (box.log_base[held] > 0)
    boundary[logged] = [tidy(value) for value in boundary[logged]]

    calibration = None
    notes: list[Note] = []
    if tracer.calibrated:
        calibration, notes = calibration_record(inference, tracer.calibrated, tracer.degrees, level)
    if clipped := [*np.array(held)[touches.any(axis=0)], *outline.limited_by]:
        notes.append(note(Code.REGION_CLIPPED, parameters=context.ids_at(clipped)))
    if outline.failure:
        notes.append(note(Code.REGION_INCOMPLETE, reason=outline.failure))
    elif outline.pieces > 1:
        notes.append(note(Code.PIECES, count=outline.pieces))
    error = max(outline.level_error, tracer.noise) / goal.rise
    rate = float(inference.statistic.rate(np.array(goal.fit.objective)))
    return Contour(
        level=level,
        threshold=inference.reported(goal.rise),
        boundary=boundary,
        on_box=touches.any(axis=1),
        curve_starts=outline.curve_starts,
        triangles=outline.triangles,
        gradients=outline.gradients if len(held) > 3 else None,
        area=None if outline.failure else outline.area,
        closure_error=outline.closure_error,
        level_error=error / inference.statistic.precision(goal.rise, 1.0),
        # A sum of squares, not its logarithm, is what a linear model makes quadratic.
        fisher_radius=float(np.sqrt(2 * inference.reported(goal.rise) / rate)),
        calibration=calibration,
        notes=notes,
    )
