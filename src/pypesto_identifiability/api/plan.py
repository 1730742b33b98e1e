"""`plan_experiments`: which new measurements would narrow the intervals most."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pypesto

from ..adapters.candidates import (
    STATE_NOISE,
    CandidateRows,
    Offers,
    PredictedRows,
    default_candidates,
    measured_name,
    predicted,
)
from ..adapters.prediction import Prediction
from ..adapters.predictor import make_predictor
from ..core.errors import InputError, quoted
from ..core.evidence import Evidence, confidence_sets, trace_profiles
from ..core.inference import Inference
from ..core.likelihood.box import LOG_BASES, Matrix, to_linear
from ..core.likelihood.likelihood import Purpose, SimulationError
from ..core.notes import Code
from ..core.options import require_count
from ..core.planning.forecast import LEAST_GAIN, Forecast
from ..core.planning.planner import Planner
from ..core.profile.intervals import Quantity
from ..core.thresholds.asymptotic import Threshold
from ..records.base import Note
from ..records.plan import Expected, NewMeasurement, Target, idea_name, measurement_name
from ..records.profiles import Profile
from ..results import PlanResult
from .context import FitLike, make_context
from .fit import find_fit
from .profile_record import profile_record
from .profiles import prediction_names, require_distinct, testable
from .result_fields import common_fields, note
from .run import start_run
from .settings import Settings, public_function
from .symmetries import adopt_scalings

Candidates = (
    Mapping[str, Prediction | Sequence[Prediction]] | Sequence[Prediction] | str | os.PathLike[str]
)
_SCALES = {base: name for name, base in LOG_BASES.items()}


@public_function
def plan_experiments(
    problem: pypesto.Problem,
    result: FitLike,
    candidates: Candidates | None = None,
    *,
    threshold: Threshold,
    targets: Sequence[str | Prediction] | None = None,
    n: int = 3,
    states: bool = False,
    **settings: Unpack[Settings],
) -> PlanResult:
    """Find the new measurements that would narrow the intervals most.

    Each candidate is simulated along each target's profile. A new value y with the noise σ would
    add its term to that profile, for normal noise

        P(c) + (y − f(θ(c)))² / (2 σ²)

    where θ(c) is the best fit with the target at c, and f the candidate's model value. The forecast
    is the width of the interval that results, averaged over the values y that are to be expected.

    Parameters
    ----------
    $problem
    $result
    candidates : mapping, list of Prediction, or path, optional
        By name, the predictions that would be measured together; or a list of single ones; or the
        path of a table. By default the measured series at new times.
    $threshold
    targets : list of str and Prediction, optional
        The parameters' ids and the predictions whose intervals are to be narrowed. By default all
        estimated parameters.
    n : int, default 3
        How many candidates to choose as the best set.
    states : bool, default False
        Whether the default candidates include the model's states that were never measured. Not
        every state can be: it may be a compartment that only the model has.
    $settings

    Returns
    -------
    PlanResult
        `ranking` has the candidates' names, best first, and `best_set` the `n` that do most
        together. `expected[candidate][target]` is one forecast.

    Notes
    -----
    Each outcome is weighted by exp(−its validation profile), after Litwin et al. (2022). The
    forecast is exact for a linear model with normal noise, under χ² and Beale's threshold. The
    target itself may act in any way. These are approximations:

    - The effect of the other parameters is linear about each point of the target's profile.
    - Laplace noise and counts are taken as normal noise of the same information, and no new value
      is censored.
    - A σ that depends on the simulated value gives no information of its own.
    - A bootstrap's threshold is not calibrated again.
    - Only the optima that the search has found count, so the forecast for a rugged profile is
      rough.

    Widths are on the parameter's scale, and an open side counts up to its bound. Eight in ten
    outcomes give a ratio within a forecast's `ratio_range`. A candidate `helps` if it takes 5 % off
    the width, closes an open side with a probability of 10 %, or moves the only closed end in by
    10 % of its value. The move of an end that stays open does not count, since the bounds set it.

    The default times of a series are its start, and a logarithmic grid from a tenth of its first
    time to 1.5 times its last. All sets of `n` candidates are tried if there are at most 300.
    Otherwise a greedy search may miss the very best. The forecasts run in the calling process,
    whatever the engine.

    Examples
    --------
    $line_problem
    >>> candidates = {
    ...     "at 2": pid.Prediction("a + 2 * b", validation=True, sigma=0.2),
    ...     "at 10": pid.Prediction("a + 10 * b", validation=True, sigma=0.2),
    ... }
    >>> fit, chi2 = pid.fit(problem), pid.Threshold.chi_square(0.95)
    >>> plan = pid.plan_experiments(problem, fit, candidates, threshold=chi2, targets=["b"], n=1)
    >>> plan.ranking, round(plan.expected["at 10"]["b"].width_ratio, 1)
    (['at 10', 'at 2'], 0.4)
    """
    require_count("n", n, 1)
    if states and candidates is not None:
        raise InputError(
            "states adds to the default candidates, so it cannot go with your own. Name the states "
            "among those, each with its sigma."
        )
    groups, remarks = _groups(candidates)
    ids, predictions = _split(targets)
    context = make_context(problem, result, settings).with_threshold(threshold)
    context = replace(context, remarks=[*context.remarks, *remarks])
    estimation, chosen = context.estimation, context.positions(ids or None)
    if states and estimation.amici is None:
        raise InputError("Only an AMICI model has states to offer. Give candidates instead.")
    offers = [predicted(estimation, list(_distinct(groups).values()))] if groups else []
    predictor = make_predictor(estimation, predictions) if predictions else None
    predictors = [o.simulator.predictor for o in offers if isinstance(o.simulator, PredictedRows)]
    identities = [each.identity(context.starts[0].x) for each in (*predictors, predictor) if each]
    asked = {"parameters": chosen, "predictions": identities, "states": states}
    with start_run(context, "plan_experiments", **asked) as run:
        inference = find_fit(run, predictor)
        parameters = testable(inference, chosen) if ids or not predictions else []
        names = {Quantity(index): estimation.ids[index] for index in parameters}
        names |= prediction_names(predictions)
        if groups:
            # Before the long part: a candidate that does not exist is the user's to mend.
            _rows(inference, offers, groups)
        # The noise of a target that is a new measurement is a coordinate that no scaling has.
        if parameters and len(inference.fit.x) == len(estimation.ids):
            inference.search.settle_fit()
            adopt_scalings(run, inference)
        evidence = trace_profiles(inference, names)

        offers = offers or default_candidates(estimation, _witnesses(inference, evidence), states)
        rows, measurements = _rows(inference, offers, groups)
        planner = Planner(inference, confidence_sets(evidence), Offers(offers))
        notes = [note(Code.STATE_NOISE, percent=100 * STATE_NOISE)] * (len(offers) > 1)
        notes += _caveats(planner, evidence, names, rows)
        names = {
            quantity: name for quantity, name in names.items() if quantity in planner.forecasters
        }
        if not names:
            raise InputError(f"There is nothing to plan for. {' '.join(map(str, notes))}")

        today = {
            q: _target(profile_record(context, inference, evidence[q]), q, predictions)
            for q in names
        }
        found = planner.rank(list(rows.values()), list(names), n, run.monitor.check)
        *singles, together = (
            {names[q]: _expected(forecast, today[q]) for q, forecast in each.items()}
            for each in (*found.singles, found.together)
        )
        if not any(each.helps for by_target in singles for each in by_target.values()):
            idle = list(names.values())
            notes.insert(0, note(Code.NO_CANDIDATE_HELPS, targets=idle, percent=100 * LEAST_GAIN))
        order = list(rows)
        return PlanResult(
            targets={names[quantity]: target for quantity, target in today.items()},
            candidates=measurements,
            expected=dict(zip(rows, singles, strict=True)),
            ranking=[order[index] for index in found.order],
            best_set=[order[index] for index in found.order if index in found.best_set],
            expected_together=together,
            **common_fields(run, inference, notes),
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
        require_distinct(list(map(measured_name, singles)), "candidates")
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
    require_distinct([*ids, *(each.name for each in predictions)], "targets")
    return ids, predictions


def _witnesses(inference: Inference, evidence: Mapping[Quantity, Evidence]) -> Matrix:
    """The fit, and the parameters at each end of the targets' intervals."""
    ends = [
        end for each in evidence.values() if not each.is_constant for end in each.edges.values()
    ]
    return np.array([inference.fit.x, *(end.point.x for end in ends)])


def _at_fit(inference: Inference, offers: Sequence[CandidateRows]) -> list[NewMeasurement | None]:
    """Each row at the fit; None where it has no value or no noise there."""
    found: list[NewMeasurement | None] = []
    squares, is_own = inference.statistic.squares, len(offers) == 1
    factor = (
        inference.fit.local.point.source.sigma[0] / np.asarray(squares.weights)[0] if squares else 1
    )
    for offer in offers:
        simulator, labels, log_base = offer[:3]
        try:
            mean, sigma, *_ = offer.simulate(inference.fit.x, False, Purpose.REPORT)
        except SimulationError as error:
            raise InputError(f"The candidates cannot be simulated at the fit: {error}.") from error
        values = to_linear(mean, log_base)
        for row, (output, condition, time) in enumerate(zip(*labels, strict=True)):
            record = {"name": output, "value": values[row], "sigma": factor * sigma[row]}
            if not (is_own and isinstance(simulator, PredictedRows)):
                when = time if time < np.inf else None
                record["name"] = measurement_name(output, condition, when, 12)
                if condition:
                    record |= {"idea": idea_name(output, when), "condition": condition}
            record["transformation"] = _SCALES[log_base[row]]
            usable = np.isfinite(mean[row]) and 0 < sigma[row] < np.inf
            found.append(NewMeasurement.model_validate(record) if usable else None)
    return found


def _rows(
    inference: Inference,
    offers: Sequence[CandidateRows],
    groups: Mapping[str, Sequence[Prediction]],
) -> tuple[dict[str, list[int]], dict[str, list[NewMeasurement]]]:
    """Each candidate's rows among the offers', and its measurements at the fit."""
    found = _at_fit(inference, offers)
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
                f"{simulator.fault(inference.fit.x, row)}."
            )
        places[key] = row
        measurements.append(measurement.model_copy(update={"definition": prediction.definition}))
    rows = {name: [places[repr(each)] for each in group] for name, group in groups.items()}
    return rows, {name: [measurements[row] for row in rows[name]] for name in rows}


def _distinct(groups: Mapping[str, Sequence[Prediction]]) -> dict[str, Prediction]:
    """A measurement is simulated once, however many candidates and replicates have it."""
    return {repr(each): each for group in groups.values() for each in group}


def _caveats(
    planner: Planner,
    evidence: Mapping[Quantity, Evidence],
    names: Mapping[Quantity, str],
    rows: Mapping[str, Sequence[int]],
) -> list[Note]:
    patched = {
        row for each in planner.forecasters.values() for row in np.flatnonzero(each.grid.patched)
    }
    lost = confidence_sets(evidence).keys() - planner.forecasters.keys()
    unsure = {
        q for q, each in evidence.items() if any(each.stop(d).status.gave_up for d in (-1, 1))
    }
    subjects = {
        Code.TARGET_CONSTANT: [name for q, name in names.items() if evidence[q].is_constant],
        Code.TARGET_LOST: [name for q, name in names.items() if q in lost],
        Code.TARGET_UNSURE: [name for q, name in names.items() if q in unsure - lost],
        Code.CANDIDATE_PATCHED: [name for name in rows if patched.intersection(rows[name])],
    }
    return [note(code, names=named) for code, named in subjects.items() if named]


def _target(profile: Profile, quantity: Quantity, predictions: Sequence[Prediction]) -> Target:
    position, is_prediction = quantity.position, quantity.is_prediction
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
