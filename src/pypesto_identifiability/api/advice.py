"""Advice on the parameters that the data do not determine."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from ..adapters.candidates import measured_series
from ..core.advice import companions, measure_next
from ..core.likelihood.likelihood import SimulationError
from ..core.notes import Code
from ..core.optimize.quadratic_model import QuadraticModel
from ..core.profile.intervals import Quantity
from ..core.vocabulary import Status, Structural, Verdict
from ..records.base import Note
from ..records.profiles import Profile, Suggestion
from ..records.rank import Group
from ..records.undetermined import levels_off
from .profile_record import Reader
from .rank import redundant_groups
from .study import Study, note

_UNDETERMINED = (Verdict.PRACTICALLY_NON_IDENTIFIABLE, Verdict.STRUCTURALLY_NON_IDENTIFIABLE)
_SIDES: dict[int, Literal["lower", "both", "upper"]] = {-1: "lower", 0: "both", 1: "upper"}
# The new times at which each measured series is considered.
TIMES = 20


def advised(study: Study, readers: Mapping[str, Reader], brief: bool = False) -> dict[str, Profile]:
    """The parameters' profiles, with advice where they need it; if `brief`, none that simulates."""
    profiles = {name: reader.profile() for name, reader in readers.items()}
    needy = [name for name, profile in profiles.items() if profile.verdict in _UNDETERMINED]
    if not needy:
        return profiles
    estimation = study.estimation
    model = QuadraticModel(study.fit.local, study.runner.workspace.likelihood.box, fisher_only=True)
    suggested = {} if brief else _suggestions(study, [readers[name].quantity for name in needy])
    is_redundant = any(profiles[name].compensated_by for name in needy)
    groups = redundant_groups(study.session, study.fit.x) if is_redundant and not brief else []
    for name in needy:
        # Past the box a ridge rises, and the others move, for reasons that no data can mend.
        flatness = readers[name].flatness
        points = list(flatness.points) if flatness else readers[name].points()
        advice = list(_options(name, profiles[name], groups))
        together, opposite = companions(model, estimation.ids.index(name), points)
        if together or opposite:
            ids = {
                "together": [estimation.ids[i] for i in together],
                "opposite": [estimation.ids[i] for i in opposite],
            }
            advice.insert(0, note(Code.MOVES_WITH, **ids))
        suggestions = suggested.get(readers[name].quantity)
        if suggestions == []:
            advice.append(note(Code.NO_MEASUREMENT_HELPS))
        profiles[name] = profiles[name].model_copy(
            update={"advice": advice, "measure_next": suggestions or []}
        )
    return profiles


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


def _suggestions(study: Study, targets: Sequence[Quantity]) -> dict[Quantity, list[Suggestion]]:
    """For each target along whose profile the measured series could be simulated."""
    if (offer := measured_series(study.estimation, TIMES)) is None:
        return {}
    try:
        slopes = offer.noise_slopes(study.fit.x)
    except SimulationError:
        return {}
    sets, labels = [study.search.sets[target] for target in targets], offer.labels
    found = measure_next(study, sets, offer.simulator, slopes, labels.series().values())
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
