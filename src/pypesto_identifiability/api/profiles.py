"""`parameter_profile` and `prediction_profile`."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from typing import Any, Unpack

import numpy as np
import pypesto

from ..adapters.prediction import Prediction, prediction_list
from ..adapters.predictor import make_predictor
from ..adapters.pypesto.fits import Given, read_starts
from ..adapters.pypesto.problem import EstimationProblem
from ..adapters.variants.plain import plain_problem
from ..core.errors import InputError, unknown_id
from ..core.evidence import Evidence, find_flat, gather
from ..core.notes import Code
from ..core.optimize.fit import Start, refit_error
from ..core.profile.intervals import Quantity
from ..core.thresholds.asymptotic import Threshold
from ..core.thresholds.statistic import NoiseModel
from ..records.base import Note
from ..records.profiles import Precision
from ..results import ProfileResult
from .advice import advised
from .fit import Multistart, fit_starts, start_points
from .profile_record import Reader
from .relatives import adopt
from .session import Session, Settings
from .shares import with_shares
from .structure import with_structure
from .study import Study, note, vet_threshold


def parameter_profile(
    problem: pypesto.Problem,
    result: Given | Multistart,
    *,
    threshold: Threshold,
    parameters: Sequence[str] | None = None,
    **settings: Unpack[Settings],
) -> ProfileResult:
    """Profile parameters (by default all estimated ones): verified ends, verdicts and advice.

    `result` is a pyPESTO result, an earlier report, or a mapping from id to value in linear units,
    of this problem or a related one. It is polished first. Neither it nor `problem` is changed.
    """
    session, starts, noise = open_session(problem, result, threshold, settings)
    chosen = None if parameters is None else positions(session.estimation, parameters)
    with session.start(threshold=threshold, parameters=chosen):
        study = Study(session, starts, threshold, noise)
        return with_structure(study, profile_parameters(study, chosen))


def prediction_profile(
    problem: pypesto.Problem,
    result: Given | Multistart,
    predictions: Prediction | Sequence[Prediction],
    *,
    threshold: Threshold,
    **settings: Unpack[Settings],
) -> ProfileResult:
    """Profile predictions, with the same ends, witnesses and verdicts as parameters get."""
    predictions = prediction_list(predictions, "predictions", least=1)
    names = {
        Quantity(index, is_prediction=True): each.name for index, each in enumerate(predictions)
    }
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InputError(f"{count} predictions are called {name!r}. Give each its own label.")
    session, starts, noise = open_session(problem, result, threshold, settings)
    predictor = make_predictor(session.estimation, predictions)
    job = predictor.identity(starts[0].x)
    with session.start(threshold=threshold, predictions=job):
        study = Study(session, starts, threshold, noise, predictor, bool(predictor.noises))
        definitions = {each.name: each.definition for each in predictions}
        session.watch.provisional = partial(_provisional, study, names, definitions=definitions)
        evidence = gather(study, names)
        flat = find_flat(study, evidence)
        readers = {name: Reader(study, evidence, q, flat.get(q)) for q, name in names.items()}
        profiles = with_shares(study, readers, {n: each.profile() for n, each in readers.items()})
        return _result(study, predictions=profiles, definitions=definitions)


def open_session(
    problem: pypesto.Problem, result: Given | Multistart, threshold: Threshold, settings: Settings
) -> tuple[Session, list[Start], NoiseModel | None]:
    """Check the arguments that every analysis of a given fit has."""
    if isinstance(result, Multistart):
        session = Session(problem, [], settings)
        starts = [Start(x, np.nan) for x in start_points(session, result.n_starts)]
        session.pending_fit = partial(fit_starts, session, [start.x for start in starts], result)
    else:
        problem = plain_problem(problem)
        starts = read_starts(problem, result)
        session = Session(problem, [starts[0].x], settings)
        adopt(session, result, starts)
    session.job["starts"] = sha256(np.array([start.x for start in starts]).tobytes()).hexdigest()
    return (
        session,
        starts,
        vet_threshold(session, threshold, [start.x for start in starts if not start.failure]),
    )


def positions(estimation: EstimationProblem, parameters: Sequence[str]) -> list[int]:
    """Where some ids are among the estimated parameters."""
    names = [parameters] if isinstance(parameters, str) else list(dict.fromkeys(parameters))
    if not names:
        raise InputError("The list of parameters is empty.")
    for name in names:
        if name in estimation.fixed:
            raise InputError(
                f"{name} is fixed. The estimated parameters: {', '.join(estimation.ids)}."
            )
        if name not in estimation.ids:
            raise unknown_id("estimated parameter", name, estimation.ids)
    return [estimation.ids.index(name) for name in names]


def readable(study: Study, chosen: Sequence[int] | None) -> list[int]:
    """The chosen parameters, or all that the threshold can speak of."""
    ids, left_out = study.estimation.ids, study.left_out
    if silent := [ids[index] for index in chosen or () if index in left_out]:
        raise InputError(
            f"This threshold gives no interval for the noise parameter {', '.join(silent)}. "
            "Use χ² or the parametric bootstrap for it."
        )
    return list(chosen or study.readable)


def profile_parameters(
    study: Study, chosen: Sequence[int] | None, brief: bool = False
) -> ProfileResult:
    """`brief` leaves out the shares and the advice that cost simulations."""
    names = {Quantity(index): study.estimation.ids[index] for index in readable(study, chosen)}
    study.session.watch.provisional = partial(_provisional, study, names)
    evidence = gather(study, names)
    flat = find_flat(study, evidence)
    readers = {name: Reader(study, evidence, q, flat.get(q)) for q, name in names.items()}
    profiles = advised(study, readers, brief)
    return _result(study, parameters=profiles if brief else with_shares(study, readers, profiles))


def _provisional(study: Study, names: dict[Quantity, str], **more: Any) -> ProfileResult | None:
    """The profiles that have both ends so far. A bootstrap's are not known before it is done."""
    evidence = Evidence(study.search.traced_so_far(), {})
    if study.threshold.bootstrap or not evidence.sets:
        return None
    profiles = {names[q]: Reader(study, evidence, q).profile() for q in names if q in evidence.sets}
    kind = "predictions" if next(iter(names)).is_prediction else "parameters"
    said = note(Code.PROVISIONAL, done=len(profiles), total=len(names))
    return _result(study, unfinished=said, **{kind: profiles}, **more)


def _result(study: Study, unfinished: Note | None = None, **profiles: Any) -> ProfileResult:
    precision, notes = study.precision, [unfinished] if unfinished else []
    error = refit_error(study.runner.workspace, study.fit)
    rate = float(study.statistic.rate(np.array(study.fit.objective)))
    # It is a difference of two evaluations, each with its own noise.
    if error > max(precision.tolerance, precision.evaluation_floor):
        notes.append(
            note(Code.INACCURATE_REFIT, error=rate * error, tolerance=rate * precision.tolerance)
        )
    return ProfileResult(
        precision=Precision(
            tolerance=rate * precision.tolerance,
            optimizer_tolerance=rate * precision.optimizer,
            noise_floor=rate * precision.noise,
            evaluation_floor=rate * precision.evaluation_floor,
            refit_error=rate * error,
        ),
        **profiles,
        **study.common_fields(notes, provisional=unfinished is not None),
    )
