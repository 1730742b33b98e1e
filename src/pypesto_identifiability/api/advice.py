"""Advice on the parameters that the data do not determine."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..adapters.rows import RowLabels
from ..core.advice import companions, disagreement, representatives
from ..core.likelihood.box import Vector
from ..core.notes import Code
from ..core.optimize.quadratic_model import QuadraticModel
from ..core.vocabulary import Status, Structural, Verdict
from ..records.base import Note
from ..records.profiles import Profile, Suggestion
from .profile_record import Reader
from .study import Study, note

_UNDETERMINED = (Verdict.PRACTICALLY_NON_IDENTIFIABLE, Verdict.STRUCTURALLY_NON_IDENTIFIABLE)
# A measurement whose simulations differ by less, in σ, tells next to nothing.
USEFUL_SCORE = 0.05


def advised(study: Study, readers: Mapping[str, Reader]) -> dict[str, Profile]:
    """The parameters' profiles, with advice where they need it."""
    profiles = {name: reader.profile() for name, reader in readers.items()}
    needy = [name for name, profile in profiles.items() if profile.verdict in _UNDETERMINED]
    if not needy:
        return profiles
    estimation = study.estimation
    model = QuadraticModel(study.fit.local, study.runner.workspace.likelihood.box, fisher_only=True)
    candidates, labels = estimation.terms and estimation.terms.simulator, estimation.labels
    if estimation.amici:
        candidates = estimation.amici.dense(25, beyond=1.5)
        labels = candidates.labels
    for name in needy:
        # Past the box a ridge rises, and simulations differ, for reasons that no data can mend.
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
        suggestions = []
        if candidates and labels:
            scores = disagreement(candidates, representatives(points), study.fit.x)
            suggestions = [] if scores is None else _best(scores, labels)
            if scores is not None and not suggestions:
                advice.append(note(Code.NO_MEASUREMENT_HELPS))
        profiles[name] = profiles[name].model_copy(
            update={"advice": advice, "measure_next": suggestions}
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


def _best(scores: Vector, labels: RowLabels, count: int = 5) -> list[Suggestion]:
    """The best rows, at most two of one series, since its neighbouring times say the same."""
    useful = [
        row
        for rows in labels.series().values()
        for row in sorted(rows, key=lambda row: -scores[row])[:2]
        if scores[row] > USEFUL_SCORE
    ]
    return [
        Suggestion(
            observable=labels.observables[row],
            condition=labels.conditions[row],
            time=float(labels.times[row]) if np.isfinite(labels.times[row]) else None,
            score=float(scores[row]),
        )
        for row in sorted(useful, key=lambda row: -scores[row])[:count]
    ]
