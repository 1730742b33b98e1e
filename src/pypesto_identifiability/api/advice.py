"""Advice on the parameters that the data do not determine."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from ..adapters.candidates import Offers, measured_series
from ..adapters.pypesto.problem import EstimationProblem
from ..core.advice import companions, measure_next
from ..core.evidence import Evidence
from ..core.inference import Inference
from ..core.likelihood.likelihood import SimulationError
from ..core.notes import Code
from ..core.optimize.quadratic_model import QuadraticModel
from ..core.planning.forecast import MIN_CLOSING_CHANCE
from ..core.profile.intervals import Quantity
from ..core.vocabulary import Status, Structural, Verdict
from ..records.base import Note
from ..records.profiles import Profile, Suggestion
from ..records.rank import Group
from ..records.undetermined import levels_off
from .rank import redundant_groups
from .result_fields import note
from .run import Run

_UNDETERMINED = (Verdict.PRACTICALLY_NON_IDENTIFIABLE, Verdict.STRUCTURALLY_NON_IDENTIFIABLE)
_SIDES: dict[int, Literal["lower", "both", "upper"]] = {-1: "lower", 0: "both", 1: "upper"}
# The new times at which each measured series is considered.
TIMES = 20


def with_advice(
    run: Run,
    inference: Inference,
    evidence: Mapping[str, Evidence],
    profiles: Mapping[str, Profile],
    brief: bool = False,
) -> dict[str, Profile]:
    """The parameters' profiles, with advice where they need it; if `brief`, none that simulates."""
    context, fit, advised = run.context, inference.fit, dict(profiles)
    undetermined = [name for name, each in profiles.items() if each.verdict in _UNDETERMINED]
    if not undetermined:
        return advised
    model = QuadraticModel(fit.local, inference.box, fisher_only=True)
    targets = [evidence[name].quantity for name in undetermined]
    suggested = {} if brief else _suggestions(context.estimation, inference, targets)
    is_redundant = any(profiles[name].compensated_by for name in undetermined)
    groups = redundant_groups(run, fit.x) if is_redundant and not brief else []
    for name in undetermined:
        found, advice = evidence[name], list(_options(name, profiles[name], groups))
        # Past the box a ridge rises, and the others move, for reasons that no data can mend.
        points = list(found.flatness.points) if found.flatness else found.points()
        together, opposite = map(context.ids_at, companions(model, found.quantity.position, points))
        if together or opposite:
            advice.insert(0, note(Code.MOVES_WITH, together=together, opposite=opposite))
        suggestions = suggested.get(found.quantity)
        if suggestions and profiles[name].compensated_by:
            # The bounds set the width of a ridge, so only a measurement that breaks it helps.
            suggestions = [each for each in suggestions if (each.closes or 0) >= MIN_CLOSING_CHANCE]
        if suggestions == []:
            advice.append(note(Code.NO_MEASUREMENT_HELPS))
        advised[name] = profiles[name].model_copy(
            update={"advice": advice, "measure_next": suggestions or []}
        )
    return advised


def _which_to_fix(name: str, profile: Profile, groups: Sequence[Group]) -> Note:
    members = [name, *profile.compensated_by]
    group = next((each for each in groups if name in each.parameters), None)
    if group and len(group.to_fix) > 1:
        choice = group.to_fix
        return note(Code.FIX_SOME_OF, parameters=group.parameters, count=len(choice), choice=choice)
    code = Code.FIX_ONE_OF if group or len(members) == 2 else Code.FIX_AT_LEAST_ONE_OF
    return note(code, parameters=members, value=profile.estimate)


def _options(name: str, profile: Profile, groups: Sequence[Group]) -> Iterator[Note]:
    lower, upper = profile.lower, profile.upper
    if profile.structural is Structural.NON_IDENTIFIABLE:
        yield note(Code.FIX_OR_REMOVE)
        return
    if profile.compensated_by:
        yield _which_to_fix(name, profile, groups)
    for side, end in (("lower", lower), ("upper", upper)):
        if end.status is Status.BOX:
            yield note(Code.WIDEN_BOUNDS, side=side, parameters=end.limited_by)
    if profile.verdict is Verdict.STRUCTURALLY_NON_IDENTIFIABLE:
        return
    known = {
        each.values["side"]
        for each in profile.notes
        if each.code is Code.OPEN_AT_BOUND and each.values.get("known")
    }
    if levels_off(profile, "lower") and levels_off(profile, "upper"):
        yield note(Code.ANY_VALUE, lower=lower.reached, upper=upper.reached)
        return
    sides = (("lower", lower, Code.MAY_BE_ZERO), ("upper", upper, Code.MAY_BE_LARGE))
    for side, end, limit in sides:
        # Nothing lies beyond a known limit.
        if end.status is not Status.BOUND or (side in known and end.reached != 0):
            continue
        if levels_off(profile, side):
            yield note(limit, bound=end.reached)
        elif side not in known:
            yield note(Code.WIDEN_BOUNDS, side=side, parameters=[name])


def _suggestions(
    estimation: EstimationProblem, inference: Inference, targets: Sequence[Quantity]
) -> dict[Quantity, list[Suggestion]]:
    """For each target along whose profile the measured series could be simulated."""
    if (offer := measured_series(estimation, TIMES)) is None:
        return {}
    sets, labels = [inference.search.sets[target] for target in targets], offer.labels
    try:
        found = measure_next(inference, sets, Offers([offer]), labels.series().values())
    except SimulationError:
        return {}
    return {
        target: [
            Suggestion(
                observable=labels.observables[row],
                condition=labels.conditions[row],
                time=float(labels.times[row]) if np.isfinite(labels.times[row]) else None,
                score=spread,
                side=_SIDES[forecast.side],
                closes=forecast.closing,
                width_ratio=forecast.width_ratio,
            )
            for row, spread, forecast in picks
        ]
        for target, picks in found.items()
    }
