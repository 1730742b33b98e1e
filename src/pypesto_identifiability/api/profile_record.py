"""From the evidence on one quantity to its labelled profile."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..adapters.pypesto.problem import tidy
from ..core.evidence import Evidence
from ..core.likelihood.box import linear_per_scaled, to_linear
from ..core.notes import Code
from ..core.profile.flatness import Flatness
from ..core.profile.intervals import (
    CURVE_TOLERANCE,
    Edge,
    Point,
    Quantity,
    Stop,
    Trace,
    envelope,
    proven_apart,
)
from ..core.profile.verdicts import Structure, structure, verdict
from ..core.vocabulary import Status, Verdict
from ..records.base import Note
from ..records.profiles import End, Path, Profile
from .study import Study, note

SIDES = {-1: "lower", 1: "upper"}
# What an edge counts as when the rounds ran out before it was traced.
_UNFINISHED = Stop(Status.UNSETTLED)


class Reader:
    def __init__(
        self, study: Study, evidence: Evidence, quantity: Quantity, flatness: Flatness | None = None
    ) -> None:
        self.study, self.quantity, self.flatness = study, quantity, flatness
        self.calibrated = evidence.calibrations.get(quantity)
        self.constant = evidence.constants.get(quantity)
        self.scale = "lin" if quantity.is_prediction else study.estimation.scales[quantity.position]
        self.log_base = np.array(
            0.0 if quantity.is_prediction else study.estimation.box.log_base[quantity.position]
        )
        if self.constant is None:
            found = evidence.sets[quantity]
            self.rise, self.estimate, self.traces = found.threshold, found.estimate, found.traces
            self.pieces = proven_apart(found.pieces)
            self.edges = {direction: found.end(direction) for direction in SIDES}
        else:
            point = Point(self.constant, study.fit.objective, study.fit.x)
            self.rise, self.estimate = study.asymptotic(), self.constant
            self.traces, self.pieces = [Trace(0, (point,))], []
            self.edges = dict.fromkeys(SIDES, Edge(point, Stop(Status.UNREACHABLE)))

    def profile(self) -> Profile:
        study = self.study
        lower, upper = self.end(-1), self.end(1)
        shape = self.verdict()
        why = Structure(None, (), ())
        if self.flatness and shape is Verdict.STRUCTURALLY_NON_IDENTIFIABLE:
            noisy = frozenset(np.flatnonzero(study.noise_parameters).tolist())
            why = structure(self.flatness, self.rise, study.precision, noisy)
        calibration, notes = study.calibration(self.calibrated) if self.calibrated else (None, [])
        if calibration and self.calibrated and not self.quantity.is_prediction:
            estimates = to_linear(self.calibrated.fits[:, self.quantity.position], self.log_base)
            calibration = calibration.model_validate(dict(calibration, estimates=estimates))
        inner = [self._linear(edge.point.value) for piece in self.pieces for edge in piece][1:-1]
        limits = [lower.reached, *inner, upper.reached]
        return Profile.model_validate(
            {
                "verdict": shape,
                "threshold": study.reported(self.rise),
                "estimate": self._linear(self.estimate),
                "scale": self.scale,
                "pieces": list(zip(limits[::2], limits[1::2], strict=True)),
                "structural": why.verdict,
                "compensated_by": self._ids(why.compensated_by),
                "lower": lower,
                "upper": upper,
                "path": self._path(),
                "calibration": calibration,
                "notes": [*self._structure_notes(why), *self.notes(), *notes],
            }
        )

    def verdict(self) -> Verdict:
        if self.constant is not None:
            return Verdict.CONSTANT
        if self.study.is_unreliable or (self.calibrated and self.calibrated.mostly_failed):
            return Verdict.INCONCLUSIVE
        lower, upper = (self._stop(direction).status for direction in SIDES)
        return verdict(lower, upper, self.flatness is not None, self.rise, self.study.precision)

    def end(self, direction: int) -> End:
        point, stop = self.edges[direction].point, self._stop(direction)
        reached, witness = self._linear(point.value), self.study.estimation.by_id(point.x)
        if not self.quantity.is_prediction:
            witness[self.study.estimation.ids[self.quantity.position]] = reached
        return End(
            status=stop.status,
            value=reached if stop.status.has_value else None,
            reached=reached,
            statistic=self.study.reported(point.objective - self.study.fit.objective),
            witness=witness,
            limited_by=self._ids(stop.limited_by),
        )

    def points(self) -> list[Point]:
        """The profile's points by value, from end to end."""
        lowest, highest = (self.edges[direction].point for direction in SIDES)
        points = envelope(self.traces, CURVE_TOLERANCE * self.rise)
        if self.flatness:
            flat = self.flatness.points
            points = [*flat, *(p for p in points if not flat[0].value <= p.value <= flat[-1].value)]
        between = sorted(
            (p for p in points if lowest.value < p.value < highest.value), key=lambda p: p.value
        )
        return [lowest, *between, highest] if lowest.value < highest.value else [lowest]

    def notes(self) -> Iterator[Note]:
        if self.constant is not None:
            yield note(Code.CONSTANT, value=self.constant)
            return
        study = self.study
        if self.rise <= study.precision.tolerance:
            tolerance = study.reported(min(study.precision.tolerance, 10 * self.rise))
            yield note(
                Code.BELOW_TOLERANCE, threshold=study.reported(self.rise), tolerance=tolerance
            )
        if len(self.pieces) > 1:
            yield note(Code.PIECES, count=len(self.pieces))
        for leaving in self.flatness.exits if self.flatness else ():
            where = {"side": SIDES[leaving.direction], "value": self._linear(leaving.value)}
            yield note(Code.BOX_EXIT, **where, parameters=self._ids(leaving.parameters))
        for direction in SIDES:
            yield from self._side_notes(direction)

    def _side_notes(self, direction: int) -> Iterator[Note]:
        side, end, stop = SIDES[direction], self.end(direction), self._stop(direction)
        box, x = self.study.box, self.edges[direction].point.x
        match stop.status:
            case Status.BOUND if stop.unbounded:
                yield note(Code.NO_LIMIT, side=side, reached=end.reached)
            case Status.BOUND:
                position = self.quantity.position
                known = {"known": 1} if box.is_known[int(direction > 0), position] else {}
                yield note(Code.OPEN_AT_BOUND, side=side, bound=end.reached, **known)
            case Status.UNREACHABLE if end.limited_by:
                yield note(
                    Code.REACH_OF_BOUNDS, side=side, reached=end.reached, parameters=end.limited_by
                )
            case Status.UNREACHABLE:
                yield note(Code.UNREACHABLE, side=side, reached=end.reached)
            case Status.BOX:
                yield note(
                    Code.BOX_CROSSING, side=side, value=end.reached, parameters=end.limited_by
                )
            case Status.FAILED:
                code = Code.REFITS_STALLED if stop.is_stalled else Code.SIMULATION_FAILED
                yield note(code, side=side, reached=end.reached, reason=stop.reason)
            case Status.MAX_STEPS:
                steps = self.study.session.options.max_steps
                yield note(Code.MAX_STEPS, side=side, reached=end.reached, steps=steps)
            case Status.UNSETTLED:
                yield note(Code.UNSETTLED, side=side, reached=end.reached)
        if stop.jumped:
            yield note(Code.JUMP, side=side, value=end.reached, statistic=end.statistic)
        is_known = np.where(x - box.lower < box.upper - x, box.is_known[0], box.is_known[1])
        if chosen := [index for index in stop.confined_by if not is_known[index]]:
            yield note(Code.WITHIN_BOX, side=side, parameters=self._ids(chosen))
        if facts := [index for index in stop.confined_by if is_known[index]]:
            yield note(Code.WITHIN_BOX, side=side, parameters=self._ids(facts), known=1)

    def _structure_notes(self, why: Structure) -> Iterator[Note]:
        for code in why.codes:
            assert self.flatness is not None
            assert self.flatness.resets is not None
            named = {
                Code.COMPENSATED: why.compensated_by,
                Code.FLAT_BESIDE_BOUND: self.flatness.resets.others_on_bound,
            }
            yield note(code, parameters=self._ids(named[code])) if code in named else note(code)

    def _path(self) -> Path:
        study, points = self.study, self.points()
        values = to_linear(np.array([point.value for point in points]), self.log_base)
        objectives = np.array([point.objective for point in points])
        slopes = np.array([point.slope for point in points]) * study.statistic.rate(objectives)
        ids = study.estimation.ids
        parameters = study.estimation.box.linear(
            np.array([point.x[: len(ids)] for point in points])
        )
        failed = np.unique([value for trace in self.traces for value in trace.failed])
        return Path(
            values=values,
            statistics=study.statistic.rise(objectives - study.fit.objective, study.fit.objective),
            objectives=study.statistic.own_objective(objectives),
            slopes=slopes / linear_per_scaled(values, self.log_base),
            parameters=dict(zip(ids, parameters.T, strict=True)),
            failed=to_linear(failed, self.log_base),
        )

    def _stop(self, direction: int) -> Stop:
        return self.edges[direction].stop or _UNFINISHED

    def _linear(self, value: float) -> float:
        linear, box = float(to_linear(np.array(value), self.log_base)), self.study.estimation.box
        position = self.quantity.position
        at_bound = self.log_base and value in (box.lower[position], box.upper[position])
        return tidy(linear) if at_bound else linear

    def _ids(self, indices: Sequence[int]) -> list[str]:
        return [self.study.estimation.ids[index] for index in indices]
