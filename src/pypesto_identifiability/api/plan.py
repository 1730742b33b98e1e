"""`plan_experiments`: which new measurements would narrow the intervals most."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import pypesto

from ..adapters.candidates import (
    STATE_NOISE,
    Joined,
    Offer,
    PredictedRows,
    default_offers,
    measured_name,
    predicted,
)
from ..adapters.prediction import Prediction
from ..adapters.predictor import make_predictor
from ..adapters.pypesto.fits import Given
from ..core.errors import InputError, quoted
from ..core.evidence import Evidence, gather
from ..core.likelihood.box import LOG_BASES, Matrix, to_linear
from ..core.likelihood.likelihood import Purpose, SimulationError
from ..core.notes import Code
from ..core.options import require_count
from ..core.planning.forecast import LEAST_GAIN, Forecast
from ..core.planning.planner import Planner
from ..core.profile.intervals import Quantity
from ..core.thresholds.asymptotic import Threshold
from ..records.base import Note
from ..records.plan import Expected, NewMeasurement, Target, measurement_name
from ..results import PlanResult
from .fit import Multistart
from .profile_record import Reader
from .profiles import open_session, positions, readable
from .session import Settings
from .study import Study, note

Candidates = (
    Mapping[str, Prediction | Sequence[Prediction]] | Sequence[Prediction] | str | os.PathLike[str]
)
_SCALES = {base: name for name, base in LOG_BASES.items()}


def plan_experiments(
    problem: pypesto.Problem,
    result: Given | Multistart,
    candidates: Candidates | None = None,
    *,
    threshold: Threshold,
    targets: Sequence[str | Prediction] | None = None,
    n: int = 3,
    **settings: Unpack[Settings],
) -> PlanResult:
    """Forecast each target's interval after each candidate, rank them, and choose the best `n`.

    candidates: a mapping from a name to the predictions that would be measured together, a list
        of single ones, or the path of a table. By default the measured series at new times and
        each unmeasured state.
    targets: parameters' ids and predictions; by default all estimated parameters.
    """
    require_count("n", n, 1)
    groups, remarks = _groups(candidates)
    ids, predictions = _split(targets)
    session, starts, noise = open_session(problem, result, threshold, settings)
    estimation = session.estimation
    chosen = positions(estimation, ids) if ids else None
    offers = [predicted(estimation, list(_distinct(groups).values()))] if groups else []
    predictor = make_predictor(estimation, predictions) if predictions else None
    predictors = [o.simulator.predictor for o in offers if isinstance(o.simulator, PredictedRows)]
    job = [each.identity(starts[0].x) for each in (*predictors, predictor) if each]
    with session.start(threshold=threshold, parameters=chosen, predictions=job):
        study = Study(session, starts, threshold, noise, predictor)
        parameters = readable(study, chosen) if ids or not predictions else []
        names = {Quantity(index): estimation.ids[index] for index in parameters}
        names |= {Quantity(index, True): each.name for index, each in enumerate(predictions)}
        if groups:
            # Before the long part: a candidate that does not exist is the user's to mend.
            _rows(study, offers, groups)
        evidence = gather(study, names)

        offers = offers or default_offers(estimation, _witnesses(study, evidence))
        rows, measurements = _rows(study, offers, groups)
        slopes = np.vstack([offer.noise_slopes(study.fit.x) for offer in offers])
        simulator = Joined([offer.simulator for offer in offers])
        planner = Planner(study, evidence.sets, simulator, slopes)
        notes = [note(Code.STATE_NOISE, percent=100 * STATE_NOISE)] * (len(offers) > 1)
        notes += _doubts(planner, evidence, names, rows)
        names = {
            quantity: name for quantity, name in names.items() if quantity in planner.forecasters
        }
        if not names:
            raise InputError(f"There is nothing to plan for. {' '.join(map(str, notes))}")

        today = {q: _target(Reader(study, evidence, q), predictions) for q in names}
        found = planner.rank(list(rows.values()), list(names), n, session.watch.look)
        *singles, together = (
            {names[q]: _expected(forecast, today[q]) for q, forecast in each.items()}
            for each in (*found.singles, found.together)
        )
        if not any(each.helps for by_target in singles for each in by_target.values()):
            idle = list(names.values())
            notes.insert(0, note(Code.NO_CANDIDATE_HELPS, targets=idle, percent=100 * LEAST_GAIN))
        fields, order = study.common_fields(notes), list(rows)
        info = fields["problem"]
        fields["problem"] = info.model_copy(update={"remarks": [*info.remarks, *remarks]})
        return PlanResult(
            targets={names[quantity]: target for quantity, target in today.items()},
            candidates=measurements,
            expected=dict(zip(rows, singles, strict=True)),
            ranking=[order[index] for index in found.order],
            best_set=[order[index] for index in found.order if index in found.best_set],
            expected_together=together,
            **fields,
        )


def _groups(candidates: Candidates | None) -> tuple[dict[str, list[Prediction]], list[str]]:
    """The user's candidates by name, and remarks on their table."""
    if candidates is None:
        return {}, []
    if isinstance(candidates, str | os.PathLike):
        from ..adapters.petab.predictions import read_candidates

        return read_candidates(Path(candidates))
    if isinstance(candidates, Mapping):
        groups = {str(name): _listed(group) for name, group in candidates.items()}
    else:
        singles = _listed(candidates)
        _require_distinct(list(map(measured_name, singles)), "candidates")
        groups = {measured_name(each): [each] for each in singles}
    if not groups:
        raise InputError("There are no candidates. Leave them out to get the default ones.")
    return groups, []


def _listed(given: object) -> list[Prediction]:
    items = list(given) if isinstance(given, Sequence) else [given]
    if not items or not all(isinstance(each, Prediction) for each in items):
        raise InputError(
            f"A candidate must be a Prediction or a list of them, not {quoted(repr(given))}."
        )
    return [each for each in items if isinstance(each, Prediction)]


def _split(targets: Sequence[str | Prediction] | None) -> tuple[list[str], list[Prediction]]:
    if targets is None:
        return [], []
    items = list(targets) if np.iterable(targets) and not isinstance(targets, str) else [targets]
    ids = list(dict.fromkeys(each for each in items if isinstance(each, str)))
    predictions = [each for each in items if isinstance(each, Prediction)]
    if not items or not all(isinstance(each, str | Prediction) for each in items):
        raise InputError("targets must be a list of parameters' ids and Predictions.")
    for each in (each for each in predictions if each.validation):
        raise InputError(
            f"The target {each.name!r} has noise that no data reduce: drop validation."
        )
    _require_distinct([*ids, *(each.name for each in predictions)], "targets")
    return ids, predictions


def _require_distinct(names: Sequence[str], kind: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} {kind} are called {name!r}. Give each its own label.")


def _witnesses(study: Study, evidence: Evidence) -> Matrix:
    """The fit, and the parameters at each end of the targets' intervals."""
    ends = [each.end(direction) for each in evidence.sets.values() for direction in (-1, 1)]
    return np.array([study.fit.x, *(end.point.x for end in ends)])


def _at_fit(study: Study, offers: Sequence[Offer]) -> list[NewMeasurement | None]:
    """Each row at the fit; None where it has no value or no noise there."""
    found: list[NewMeasurement | None] = []
    squares, is_own = study.statistic.squares, len(offers) == 1
    factor = (
        study.fit.local.point.source.sigma[0] / np.asarray(squares.weights)[0] if squares else 1
    )
    for simulator, labels, log_base in offers:
        try:
            mean, sigma, *_ = simulator.simulate(study.fit.x, False, Purpose.REPORT)
        except SimulationError as error:
            raise InputError(f"The candidates cannot be simulated at the fit: {error}.") from error
        values = to_linear(mean, log_base)
        for row, (output, condition, time) in enumerate(zip(*labels, strict=True)):
            if not (is_own and isinstance(simulator, PredictedRows)):
                output = measurement_name(output, condition, time if time < np.inf else None, 12)
            record = {"name": output, "value": values[row], "sigma": factor * sigma[row]}
            record["transformation"] = _SCALES[log_base[row]]
            usable = np.isfinite(mean[row]) and 0 < sigma[row] < np.inf
            found.append(NewMeasurement.model_validate(record) if usable else None)
    return found


def _rows(
    study: Study, offers: Sequence[Offer], groups: Mapping[str, Sequence[Prediction]]
) -> tuple[dict[str, list[int]], dict[str, list[NewMeasurement]]]:
    """Each candidate's rows among the offers', and its measurements at the fit."""
    found = _at_fit(study, offers)
    if not groups:
        usable = {each.name: (row, each) for row, each in enumerate(found) if each}
        if not usable:
            raise InputError("No default candidate has a value at the fit. Give candidates.")
        return {n: [u[0]] for n, u in usable.items()}, {n: [u[1]] for n, u in usable.items()}
    places, measurements = {}, []
    for row, (key, prediction) in enumerate(_distinct(groups).items()):
        if (measurement := found[row]) is None:
            simulator = offers[0].simulator
            assert isinstance(simulator, PredictedRows)
            raise InputError(
                f"The candidate {measured_name(prediction)} has no value at the fit: "
                f"{simulator.fault(study.fit.x, row)}."
            )
        places[key] = row
        measurements.append(measurement.model_copy(update={"definition": prediction.definition}))
    rows = {name: [places[repr(each)] for each in group] for name, group in groups.items()}
    return rows, {name: [measurements[row] for row in rows[name]] for name in rows}


def _distinct(groups: Mapping[str, Sequence[Prediction]]) -> dict[str, Prediction]:
    """A measurement is simulated once, however many candidates and replicates have it."""
    return {repr(each): each for group in groups.values() for each in group}


def _doubts(
    planner: Planner,
    evidence: Evidence,
    names: Mapping[Quantity, str],
    rows: Mapping[str, Sequence[int]],
) -> list[Note]:
    patched = {
        row for each in planner.forecasters.values() for row in np.flatnonzero(each.grid.patched)
    }
    lost = evidence.sets.keys() - planner.forecasters.keys()
    stops = {q: [each.end(d).stop for d in (-1, 1)] for q, each in evidence.sets.items()}
    unsure = {q for q, both in stops.items() if any(not s or s.status.gave_up for s in both)}
    subjects = {
        Code.TARGET_CONSTANT: [name for q, name in names.items() if q in evidence.constants],
        Code.TARGET_LOST: [name for q, name in names.items() if q in lost],
        Code.TARGET_UNSURE: [name for q, name in names.items() if q in unsure - lost],
        Code.CANDIDATE_PATCHED: [name for name in rows if patched.intersection(rows[name])],
    }
    return [note(code, names=named) for code, named in subjects.items() if named]


def _target(reader: Reader, predictions: Sequence[Prediction]) -> Target:
    profile, (position, is_prediction) = reader.profile(), reader.quantity
    return Target(
        is_parameter=not is_prediction,
        scale=profile.scale,
        estimate=profile.estimate,
        lower=profile.lower.reached,
        upper=profile.upper.reached,
        lower_status=profile.lower.status,
        upper_status=profile.upper.status,
        definition=predictions[position].definition if is_prediction else "",
    )


def _expected(forecast: Forecast, target: Target) -> Expected:
    lower, upper = to_linear(forecast.ends, np.array(LOG_BASES[target.scale]))
    return Expected(
        width_ratio=forecast.width_ratio,
        ratio_range=tuple(forecast.spread),
        width=float(np.ptp(forecast.ends)),
        lower=lower,
        upper=upper,
        closes=forecast.closes[2],
        lower_closes=forecast.closes[0],
        upper_closes=forecast.closes[1],
        helps=forecast.helps,
    )
