"""Advice on the parameters that the data do not determine."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from ..adapters.candidates import measured_series
from ..core.advice import companions, measure_next
from ..core.likelihood.likelihood import SimulationError
from ..core.notes import Code
from ..core.optimize.quadratic_model import QuadraticModel
from ..core.planning.paths import QUICK
from ..core.planning.planner import Planner
from ..core.profile.intervals import Quantity
from ..core.vocabulary import Status, Structural, Verdict
from ..records.base import Note
from ..records.profiles import Profile, Suggestion
from .profile_record import Reader
from .study import Study, note

_UNDETERMINED = (Verdict.PRACTICALLY_NON_IDENTIFIABLE, Verdict.STRUCTURALLY_NON_IDENTIFIABLE)
_SIDES: dict[int, Literal["lower", "both", "upper"]] = {-1: "lower", 0: "both", 1: "upper"}
# The new times at which each measured series is considered.
TIMES = 20


def advised(study: Study, readers: Mapping[str, Reader]) -> dict[str, Profile]:
    """The parameters' profiles, with advice where they need it."""
    profiles = {name: reader.profile() for name, reader in readers.items()}
    needy = [name for name, profile in profiles.items() if profile.verdict in _UNDETERMINED]
    if not needy:
        return profiles
    estimation = study.estimation
    model = QuadraticModel(study.fit.local, study.runner.workspace.likelihood.box, fisher_only=True)
    suggested = _suggestions(study, [readers[name].quantity for name in needy])
    for name in needy:
        # Past the box a ridge rises, and the others move, for reasons that no data can mend.
        flatness = readers[name].flatness
        points = list(flatness.points) if flatness else readers[name].points()
        advice = list(_options(name, profiles[name]))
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


def _options(name: str, profile: Profile) -> Iterator[Note]:
    lower, upper = profile.lower, profile.upper
    if profile.structural is Structural.NON_IDENTIFIABLE:
        yield note(Code.FIX_OR_REMOVE)
        return
    if profile.compensated_by:
        yield note(
            Code.FIX_ONE_OF, parameters=[name, *profile.compensated_by], value=profile.estimate
        )
    for side, end in (("lower", lower), ("upper", upper)):
        if end.status is Status.BOX:
            yield note(Code.WIDEN_BOUNDS, side=side, parameters=end.limited_by)
    if profile.verdict is Verdict.STRUCTURALLY_NON_IDENTIFIABLE:
        return
    sides = (("lower", lower, 0, Code.MAY_BE_ZERO), ("upper", upper, -1, Code.MAY_BE_LARGE))
    for side, end, place, limit in sides:
        if end.status is not Status.BOUND:
            continue
        # A bound stands for the limit only where the profile has levelled off towards it.
        level = not abs(profile.path.slopes[place] * end.reached) > 0.05 * profile.threshold
        if level and 0 <= 5 * lower.reached <= upper.reached:
            yield note(limit, bound=end.reached)
        else:
            yield note(Code.WIDEN_BOUNDS, side=side, parameters=[name])


def _suggestions(study: Study, targets: Sequence[Quantity]) -> dict[Quantity, list[Suggestion]]:
    """For each target along whose profile the measured series could be simulated."""
    if (offer := measured_series(study.estimation, TIMES)) is None:
        return {}
    try:
        slopes = offer.noise_slopes(study.fit.x)
    except SimulationError:
        return {}
    sets = {target: study.search.sets[target] for target in targets}
    planner, labels = Planner(study, sets, offer.simulator, slopes, QUICK), offer.labels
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
            for row, spread, forecast in measure_next(planner, target, labels.series().values())
        ]
        for target in planner.grids
    }
