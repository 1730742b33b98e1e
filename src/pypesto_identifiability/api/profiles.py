"""`parameter_profile` and `prediction_profile`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np
import pypesto

from ..adapters.prediction import Prediction, prediction_list
from ..adapters.predictor import make_predictor
from ..core.errors import InputError
from ..core.evidence import Evidence, trace_profiles, with_flatness
from ..core.inference import Inference
from ..core.notes import Code
from ..core.optimize.fit import refit_error
from ..core.profile.intervals import Quantity
from ..core.search.pool import Basin
from ..core.thresholds.asymptotic import Threshold
from ..core.twins import polish_rivals, twins_of
from ..records.base import Note
from ..records.profiles import Precision, Profile
from ..results import ProfileResult
from .advice import with_advice
from .combinations import Traced, combination_records, find_combinations, twin_record
from .context import FitLike, make_context
from .fit import find_fit
from .profile_record import profile_record
from .provisional import final_profiles, profiles_so_far
from .result_fields import common_fields, note
from .run import Run, start_run
from .settings import Settings, public_function
from .shares import with_shares
from .structure import with_structure
from .symmetries import adopt_scalings, symmetry_fields


@public_function
def parameter_profile(
    problem: pypesto.Problem,
    result: FitLike,
    *,
    threshold: Threshold,
    parameters: Sequence[str] | None = None,
    **settings: Unpack[Settings],
) -> ProfileResult:
    """Compute the parameters' profile likelihoods, confidence intervals and verdicts.

    The profile holds one parameter at a value c and fits all others again. With J the objective,
    θ̂ the best fit and T the threshold, the confidence set of the parameter θᵢ is

        { c : min over θ with θᵢ = c of J(θ) − J(θ̂) ≤ T }

    The fit is polished first, and is replaced if the search finds a better one.

    Parameters
    ----------
    $problem
    $result
    $threshold
    parameters : list of str, optional
        The ids of the parameters to profile. By default all estimated ones.
    $settings

    Returns
    -------
    ProfileResult
        `intervals[id]` has `lower` and `upper` in linear units, which are None on an open side.
        `verdicts[id]` says whether the data determine the parameter, and `parameters[id]` holds
        its whole profile, with notes and advice. `symmetries` has the exact scalings, and `twins`
        the other fits that are as good.

    References
    ----------
    Raue et al. (2009), Bioinformatics 25, 1923–1929.

    Examples
    --------
    $line_problem
    >>> chi2 = pid.Threshold.chi_square(0.95)
    >>> profiles = pid.parameter_profile(problem, pid.fit(problem), threshold=chi2)
    >>> round(profiles.intervals["b"].lower, 2), round(profiles.intervals["b"].upper, 2)
    (1.85, 2.09)
    """
    context = make_context(problem, result, settings).with_threshold(threshold)
    chosen = context.positions(parameters)
    with start_run(context, "parameter_profile", parameters=chosen) as run:
        run.will_profile(chosen)
        inference = find_fit(run)
        return with_structure(run, inference, profile_parameters(run, inference, chosen))


@public_function
def prediction_profile(
    problem: pypesto.Problem,
    result: FitLike,
    predictions: Prediction | Sequence[Prediction],
    *,
    threshold: Threshold,
    **settings: Unpack[Settings],
) -> ProfileResult:
    """Compute confidence intervals and verdicts for what the model predicts.

    The profile holds a prediction g at a value c and fits all parameters again. With J the
    objective, θ̂ the best fit and T the threshold, the confidence set is

        { c : min over θ with g(θ) = c of J(θ) − J(θ̂) ≤ T }

    A prediction may be well determined even where the parameters are not.

    Parameters
    ----------
    $problem
    $result
    predictions : Prediction or list of Prediction
        What to predict: an observable or a state at some time, a formula, or a Python function.
    $threshold
    $settings

    Returns
    -------
    ProfileResult
        `intervals`, `verdicts` and `predictions` by each prediction's label, or else by its
        formula and time.

    Notes
    -----
    A prediction that does not exist at the fit, such as the time of a level that is never reached,
    is an error. If it ceases to exist on the way to an end, that end is `failed`. A `time_to` that
    runs to the end of its window is `unreachable` there. An unbounded side has the status `bound`
    and the note `no_limit`.

    Within the curve of a function, `time` runs, and elsewhere it is the prediction's own. `time_to`
    counts from time 0. `ec50` tries doses from below, a decade apart, and takes the first crossing.

    Curves are resolved at doses, switches, comparisons and pulses. A pulse of the states can be
    missed if it is briefer than 3e-7 of the window. A result that depends on the time of a moving
    event or kink is differentiated by finite differences, which is much slower.

    Each simulated end is checked by a stricter solve. If that moves it by over 5 % of its value or
    of the interval's width, the side is `failed`.

    Some targets of `set` need one more build of the model: a compartment's size, a parameter that a
    v2 condition or an initial assignment sets, and some initial values that have no column in a v1
    condition table. After a preequilibration, such targets are refused in v1, and so is any
    estimated parameter. Later periods of a v2 experiment stay as they are.

    At an end of a validation interval the statistic includes the new measurement's noise, so the
    witness alone rises by less.

    References
    ----------
    Kreutz et al. (2012), BMC Systems Biology 6, 120.

    Examples
    --------
    $line_problem
    >>> later = pid.Prediction("a + 6 * b", label="at 6")
    >>> chi2 = pid.Threshold.chi_square(0.95)
    >>> profiles = pid.prediction_profile(problem, pid.fit(problem), [later], threshold=chi2)
    >>> round(profiles.intervals["at 6"].lower, 1), round(profiles.intervals["at 6"].upper, 1)
    (12.4, 13.4)
    """
    predictions = prediction_list(predictions, "predictions", least=1)
    require_distinct([each.name for each in predictions], "predictions")
    context = make_context(problem, result, settings).with_threshold(threshold)
    predictor = make_predictor(context.estimation, predictions)
    identity = predictor.identity(context.starts[0].x)
    with start_run(context, "prediction_profile", predictions=identity) as run:
        return profile_predictions(run, find_fit(run, predictor), predictions)


def profile_parameters(
    run: Run,
    inference: Inference,
    chosen: Sequence[int] | None,
    brief: bool = False,
    combinations: bool = False,
) -> ProfileResult:
    """`brief` leaves out the shares, and the advice that costs simulations."""
    names = {Quantity(index): inference.ids[index] for index in testable(inference, chosen)}
    context, search = run.context, inference.search
    run.monitor.provisional = partial(profiles_so_far, run, inference, names)
    search.settle_fit()
    scalings, notes = adopt_scalings(run, inference)
    traced: Traced = {}
    rivals: list[Basin] = []

    def go_on(curves: bool) -> None:
        traced.update(find_combinations(run, inference, scalings) if combinations else {})
        search.go_on(curves)
        rivals.extend(polish_rivals(search))

    found = with_flatness(inference, trace_profiles(inference, names, go_on=go_on))
    evidence, profiles = _records(run, inference, names, found)
    run.monitor.provisional = partial(final_profiles, run, inference, parameters=profiles)
    profiles = with_advice(run, inference, evidence, profiles, brief)
    if not brief:
        profiles = with_shares(context, inference, evidence, profiles)
    fields = {
        "parameters": profiles,
        **symmetry_fields(scalings, context.estimation.ids),
        "combinations": combination_records(context, inference, traced, found),
        "twins": [twin_record(context, inference, each) for each in twins_of(search, rivals)],
    }
    run.monitor.provisional = partial(final_profiles, run, inference, **fields)
    return _result(run, inference, notes, **fields)


def profile_predictions(
    run: Run, inference: Inference, predictions: Sequence[Prediction]
) -> ProfileResult:
    """`predictions` are those of the predictor that `find_fit` was given."""
    names = prediction_names(predictions)
    definitions = {each.name: each.definition for each in predictions}
    run.monitor.provisional = partial(profiles_so_far, run, inference, names, definitions)
    found = with_flatness(inference, trace_profiles(inference, names))
    evidence, profiles = _records(run, inference, names, found)
    profiles = with_shares(run.context, inference, evidence, profiles)
    return _result(run, inference, predictions=profiles, definitions=definitions)


def prediction_names(predictions: Sequence[Prediction]) -> dict[Quantity, str]:
    return {Quantity(i, is_prediction=True): each.name for i, each in enumerate(predictions)}


def require_distinct(names: Sequence[str], kind: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} {kind} are called {name!r}. Give each its own label.")


def testable(inference: Inference, chosen: Sequence[int] | None) -> list[int]:
    """The chosen parameters, or all for which the threshold gives an interval."""
    if left_out := [inference.ids[i] for i in chosen or () if i in inference.left_out]:
        raise InputError(
            f"This threshold gives no interval for the noise parameter {', '.join(left_out)}. "
            "Use χ² or the parametric bootstrap for it."
        )
    return list(chosen or inference.testable)


def _records(
    run: Run,
    inference: Inference,
    names: Mapping[Quantity, str],
    found: Mapping[Quantity, Evidence],
) -> tuple[dict[str, Evidence], dict[str, Profile]]:
    """The evidence and the profiles by name."""
    evidence = {name: found[quantity] for quantity, name in names.items()}
    return evidence, {n: profile_record(run.context, inference, e) for n, e in evidence.items()}


def _result(
    run: Run, inference: Inference, own_notes: Sequence[Note] = (), **fields: Any
) -> ProfileResult:
    precision, notes = inference.precision, list(own_notes)
    error = refit_error(inference.runner.workspace, inference.fit)
    rate = float(inference.statistic.rate(np.array(inference.fit.objective)))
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
        **fields,
        **common_fields(run, inference, notes, of_predictions="predictions" in fields),
    )
