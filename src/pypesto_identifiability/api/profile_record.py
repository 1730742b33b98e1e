"""From the evidence on one quantity to its profile: verdict, ends, path and notes, by id."""

from collections.abc import Iterator

import numpy as np

from ..adapters.pypesto.problem import tidy
from ..core.evidence import Evidence
from ..core.inference import Inference
from ..core.likelihood.box import Vector, linear_per_scaled, to_linear
from ..core.notes import Code
from ..core.profile.intervals import Quantity
from ..core.profile.verdicts import FlatnessCause, structure, verdict
from ..core.vocabulary import Status, Verdict
from ..records.base import Note
from ..records.profiles import End, Path, Profile
from .context import Context
from .result_fields import calibration_record, note

SIDES = {-1: "lower", 1: "upper"}


def profile_record(context: Context, inference: Inference, evidence: Evidence) -> Profile:
    quantity, calibrated = evidence.quantity, evidence.calibration
    lower, upper = (end_record(context, inference, evidence, direction) for direction in SIDES)
    found, cause = _verdict(inference, evidence), FlatnessCause(None, (), ())
    if evidence.flatness and found is Verdict.STRUCTURALLY_NON_IDENTIFIABLE:
        noisy = frozenset(np.flatnonzero(inference.noise_parameters).tolist())
        cause = structure(evidence.flatness, evidence.rise, inference.precision, noisy)
    calibration, notes = calibration_record(inference, calibrated) if calibrated else (None, [])
    if calibration and calibrated and not quantity.is_prediction:
        estimates = to_linear(calibrated.fits[:, quantity.position], _log_base(context, quantity))
        calibration = calibration.model_validate(dict(calibration, estimates=estimates))
    edges = [edge for piece in evidence.pieces for edge in piece]
    inner = [_linear(context, quantity, edge.point.value) for edge in edges[1:-1]]
    limits = [lower.reached, *inner, upper.reached]
    scale = "log" if quantity.is_log else "lin"
    scale = scale if quantity.is_prediction else context.estimation.scales[quantity.position]
    return Profile.model_validate(
        {
            "verdict": found,
            "threshold": inference.reported(evidence.rise),
            "estimate": _linear(context, quantity, evidence.estimate),
            "scale": scale,
            "pieces": list(zip(limits[::2], limits[1::2], strict=True)),
            "structural": cause.verdict,
            "compensated_by": context.ids_at(cause.compensated_by),
            "lower": lower,
            "upper": upper,
            "path": _path(context, inference, evidence),
            "calibration": calibration,
            "notes": [
                *_flatness_notes(context, evidence, cause),
                *interval_notes(context, inference, evidence),
                *notes,
            ],
        }
    )


def end_record(context: Context, inference: Inference, evidence: Evidence, direction: int) -> End:
    quantity, stop = evidence.quantity, evidence.stop(direction)
    point = evidence.edges[direction].point
    reached, witness = _linear(context, quantity, point.value), context.estimation.by_id(point.x)
    if not quantity.is_prediction:
        witness[context.estimation.ids[quantity.position]] = reached
    return End(
        status=stop.status,
        value=reached if stop.status.has_value else None,
        reached=reached,
        statistic=inference.reported(point.objective - inference.fit.objective),
        witness=witness,
        limited_by=context.ids_at(stop.limited_by),
    )


def interval_notes(context: Context, inference: Inference, evidence: Evidence) -> Iterator[Note]:
    """What a reader should know about the interval as a whole, and about each end."""
    if evidence.is_constant:
        yield note(Code.CONSTANT, value=evidence.estimate)
        return
    rise, tolerance = evidence.rise, inference.precision.tolerance
    if rise <= tolerance:
        shown = inference.reported(min(tolerance, 10 * rise))
        yield note(Code.BELOW_TOLERANCE, threshold=inference.reported(rise), tolerance=shown)
    if len(evidence.pieces) > 1:
        yield note(Code.PIECES, count=len(evidence.pieces))
    for leaving in evidence.flatness.exits if evidence.flatness else ():
        yield note(
            Code.BOX_EXIT,
            side=SIDES[leaving.direction],
            value=_linear(context, evidence.quantity, leaving.value),
            parameters=context.ids_at(leaving.parameters),
        )
    for direction in SIDES:
        yield from _end_notes(context, inference, evidence, direction)


def _verdict(inference: Inference, evidence: Evidence) -> Verdict:
    if evidence.is_constant:
        return Verdict.CONSTANT
    if not evidence.is_reliable:
        return Verdict.INCONCLUSIVE
    if evidence.flatness and evidence.flatness.scaled_with:
        return Verdict.STRUCTURALLY_NON_IDENTIFIABLE
    lower, upper = (evidence.stop(direction).status for direction in SIDES)
    return verdict(lower, upper, evidence.flatness is not None, evidence.rise, inference.precision)


def _end_notes(
    context: Context, inference: Inference, evidence: Evidence, direction: int
) -> Iterator[Note]:
    side, stop = SIDES[direction], evidence.stop(direction)
    end = end_record(context, inference, evidence, direction)
    box, x = inference.box, evidence.edges[direction].point.x
    match stop.status:
        case Status.BOUND if stop.unbounded:
            yield note(Code.NO_LIMIT, side=side, reached=end.reached)
        case Status.BOUND:
            position = evidence.quantity.position
            known = {"known": 1} if box.is_known[int(direction > 0), position] else {}
            yield note(Code.OPEN_AT_BOUND, side=side, bound=end.reached, **known)
        case Status.UNREACHABLE if end.limited_by:
            yield note(
                Code.REACH_OF_BOUNDS, side=side, reached=end.reached, parameters=end.limited_by
            )
        case Status.UNREACHABLE:
            yield note(Code.UNREACHABLE, side=side, reached=end.reached)
        case Status.BOX:
            yield note(Code.BOX_CROSSING, side=side, value=end.reached, parameters=end.limited_by)
        case Status.FAILED:
            code = Code.REFITS_STALLED if stop.is_stalled else Code.SIMULATION_FAILED
            yield note(code, side=side, reached=end.reached, reason=stop.reason)
        case Status.MAX_STEPS:
            steps = context.options.max_steps
            yield note(Code.MAX_STEPS, side=side, reached=end.reached, steps=steps)
        case Status.UNSETTLED:
            yield note(Code.UNSETTLED, side=side, reached=end.reached)
    if stop.jumped:
        yield note(Code.JUMP, side=side, value=end.reached, statistic=end.statistic)
    is_known = np.where(x - box.lower < box.upper - x, box.is_known[0], box.is_known[1])
    if chosen := [index for index in stop.confined_by if not is_known[index]]:
        yield note(Code.WITHIN_BOX, side=side, parameters=context.ids_at(chosen))
    if facts := [index for index in stop.confined_by if is_known[index]]:
        yield note(Code.WITHIN_BOX, side=side, parameters=context.ids_at(facts), known=1)


def _flatness_notes(context: Context, evidence: Evidence, cause: FlatnessCause) -> Iterator[Note]:
    resets = evidence.flatness.resets if evidence.flatness else None
    named = {
        Code.COMPENSATED: cause.compensated_by,
        Code.FLAT_BESIDE_BOUND: resets.others_on_bound if resets else (),
    }
    for code in cause.codes:
        yield note(code, parameters=context.ids_at(named[code])) if code in named else note(code)


def _path(context: Context, inference: Inference, evidence: Evidence) -> Path:
    statistic, fit, ids = inference.statistic, inference.fit, context.estimation.ids
    points, log_base = evidence.points(), _log_base(context, evidence.quantity)
    values = to_linear(np.array([point.value for point in points]), log_base)
    objectives = np.array([point.objective for point in points])
    slopes = np.array([point.slope for point in points]) * statistic.rate(objectives)
    parameters = context.estimation.box.linear(np.array([point.x[: len(ids)] for point in points]))
    failed = np.unique([value for trace in evidence.traces for value in trace.failed])
    return Path(
        values=values,
        statistics=statistic.rise(objectives - fit.objective, fit.objective),
        objectives=statistic.own_objective(objectives),
        slopes=slopes / linear_per_scaled(values, log_base),
        parameters=dict(zip(ids, parameters.T, strict=True)),
        failed=to_linear(failed, log_base),
    )


def _log_base(context: Context, quantity: Quantity) -> Vector:
    if quantity.is_prediction:
        return np.array(float(quantity.is_log))
    return np.array(context.estimation.box.log_base[quantity.position])


def _linear(context: Context, quantity: Quantity, value: float) -> float:
    """A value in linear units. One on a bound reads as that bound was typed."""
    box, log_base = context.estimation.box, _log_base(context, quantity)
    linear = float(to_linear(np.array(value), log_base))
    if quantity.is_prediction or not log_base:
        return linear
    at_bound = value in (box.lower[quantity.position], box.upper[quantity.position])
    return tidy(linear) if at_bound else linear
