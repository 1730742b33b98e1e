"""What a run knows before it has finished: the fit, its check, and the profiles as far as traced.

Making such a result runs no task and moves no fit, so the run goes on to the same numbers.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..core.evidence import Evidence, collect_evidence
from ..core.inference import Inference, best_first
from ..core.notes import Code
from ..core.optimize.fit import Start, reached_best
from ..core.profile.intervals import Edge, Piece, Quantity, Stop
from ..core.vocabulary import Status
from ..records.adequacy import FitCheck
from ..records.base import Note
from ..records.context import Fit
from ..records.profiles import Profile
from ..results import ProfileResult
from .check_record import fit_check
from .profile_record import SIDES, profile_record
from .result_fields import common_fields, fit_record, note, threshold_record
from .run import Run


def best_start_so_far(run: Run, ended: Mapping[int, Start]) -> ProfileResult | None:
    """During a multistart, whose starts `ended` has by their index. None if all have failed."""
    context, own = run.context, run.context.estimation.statistic.own_objective
    origins = [context.starts[index].x for index in sorted(ended)]
    ends = [end._replace(objective=float(own(end.objective))) for _, end in sorted(ended.items())]
    if all(end.failure for end in ends):
        return None
    best, reached = best_first(ends)[0], reached_best([end.objective for end in ended.values()])
    fit = fit_record(context, best.x, best.objective, ends, reached)
    fit._multistart = origins, ends
    return ProfileResult(
        problem=context.info,
        provenance=context.provenance,
        threshold_rule=threshold_record(context),
        fit=fit,
        check=_check(run, fit),
        pending=list(run.to_profile),
        notes=[note(Code.PROVISIONAL_FIT, done=len(ends), starts=len(context.starts))],
        provisional=True,
        cost=run.take_cost(provisional=True),
    )


def fit_so_far(run: Run, inference: Inference) -> ProfileResult:
    """Once the fit is polished, and before any interval is known."""
    return _result(run, inference, note(Code.PROVISIONAL_FIT))


def profiles_so_far(
    run: Run,
    inference: Inference,
    names: Mapping[Quantity, str],
    definitions: Mapping[str, str] | None = None,
) -> ProfileResult:
    """While the profiles are traced and searched. Those of predictions have `definitions`."""
    sets = {q: each for q, each in inference.search.traced_so_far().items() if q in names}
    # A bootstrap's threshold is known only at its end, so no value is yet known to lie under it.
    if inference.threshold.bootstrap or not sets:
        return fit_so_far(run, inference)
    found = collect_evidence(inference, sets, {}, {})
    profiles = {names[q]: _unsettled(run, inference, evidence) for q, evidence in found.items()}
    done = sum(all(edge.stop for edge in each.edges.values()) for each in found.values())
    unfinished = note(Code.PROVISIONAL, done=done, total=len(names))
    if definitions is None:
        return _result(run, inference, unfinished, parameters=profiles)
    defined = {label: definitions[label] for label in profiles}
    return _result(run, inference, unfinished, predictions=profiles, definitions=defined)


def final_profiles(run: Run, inference: Inference, **fields: Any) -> ProfileResult:
    """Once the search has ended, so that the profiles in `fields` will not change."""
    return _result(run, inference, note(Code.PROVISIONAL_EXTRAS), **fields)


def _result(run: Run, inference: Inference, unfinished: Note, **fields: Any) -> ProfileResult:
    common = common_fields(run, inference, [unfinished], True, "predictions" in fields)
    known = {*fields.get("parameters", ()), *run.context.ids_at(inference.left_out)}
    pending = [name for name in run.to_profile if name not in known]
    check = _check(run, common["fit"], is_final=unfinished.code is Code.PROVISIONAL_EXTRAS)
    return ProfileResult(**common, **fields, pending=pending, check=check)


def _check(run: Run, fit: Fit, is_final: bool = False) -> FitCheck | None:
    check = fit_check(run.context, fit)
    return check and check.model_copy(update={"provisional": not is_final})


def _unsettled(run: Run, inference: Inference, evidence: Evidence) -> Profile:
    """A profile that claims no end and no gap, since the search may yet find values there."""
    edges = {
        direction: Edge(point, stop if stop and stop.status.gave_up else Stop(Status.UNSETTLED))
        for direction, (point, stop) in evidence.edges.items()
    }
    unsettled = replace(evidence, edges=edges, pieces=[Piece(edges[-1], edges[1])])
    profile = profile_record(run.context, inference, unsettled)
    # The usual note on an unsettled end asks for a larger budget, which would start another run.
    codes = {
        side: Code.NOT_SEARCHED if evidence.edges[direction].stop else Code.NOT_TRACED
        for direction, side in SIDES.items()
    }
    notes = [
        note(codes[str(each.values["side"])], **each.values)
        if each.code is Code.UNSETTLED
        else each
        for each in profile.notes
    ]
    return profile.model_copy(update={"notes": notes})
