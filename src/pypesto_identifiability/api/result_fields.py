"""The fields that every result of a fit and a threshold has, in the problem's own terms."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ..core.inference import Inference, best_first
from ..core.likelihood.box import Vector
from ..core.likelihood.likelihood import Purpose
from ..core.notes import Code
from ..core.optimize.constrained import Corrector, Holds, refit
from ..core.optimize.fit import Start, unevaluated
from ..core.thresholds.asymptotic import chi_square_coverage
from ..core.thresholds.bootstrap import WildBootstrap
from ..core.thresholds.calibration import Calibrated
from ..core.thresholds.statistic import NoiseModel, suitable_kinds
from ..core.vocabulary import SAME_FIT
from ..records.base import Note
from ..records.context import Calibration, Fit, SearchInfo, ThresholdInfo
from .context import Context, Multistart
from .run import Run
from .series import fitted_series

# With fewer data per parameter, the wild bootstrap covers clearly less than it promises.
WILD_DATA_PER_PARAMETER = 15
# A χ² interval gets a note if it misses the true value so many times as often as it should.
TOLERATED_MISSES = 1.2
# How many optima, and how many other points of the pool, a result keeps beside its ends.
SAVED_POINTS = 24


def note(code: Code, **values: Any) -> Note:
    return Note(code=code, values=values)


def common_fields(
    run: Run,
    inference: Inference,
    notes: Sequence[Note] = (),
    provisional: bool = False,
    of_predictions: bool = False,
) -> dict[str, Any]:
    """The fields of `Analysis`. To be called last: it closes the account of the cost."""
    context = run.context
    fit, own_notes = _polished_fit_record(context, inference), [*_fit_notes(context, inference)]
    if inference.left_out and not of_predictions:
        left_out = context.ids_at(inference.left_out)
        own_notes.append(note(Code.NOISE_PARAMETERS_LEFT_OUT, parameters=left_out))
    return {
        "problem": context.info,
        "provenance": context.provenance,
        "fit": fit,
        "threshold_rule": threshold_record(context),
        "search": _search_record(context, inference),
        "notes": [*own_notes, *_few_data_notes(context, inference), *notes],
        "cost": run.take_cost(provisional),
        "provisional": provisional,
    }


def threshold_record(context: Context) -> ThresholdInfo:
    threshold, statistic = context.threshold, "negative_log_likelihood"
    assert threshold is not None
    if context.estimation.statistic.is_plain or threshold.kind == "beale":
        statistic = "sum_of_squares"
    elif context.estimation.has_priors:
        statistic = "negative_log_posterior"
    bootstrap = threshold.bootstrap
    return ThresholdInfo.model_validate(
        {
            "kind": threshold.kind,
            "level": threshold.level,
            "statistic": statistic,
            "bootstrap": bootstrap and {"kind": bootstrap.kind, **asdict(bootstrap)},
        }
    )


def calibration_record(
    inference: Inference, found: Calibrated, degrees: int = 1, level: float | None = None
) -> tuple[Calibration, list[Note]]:
    """The bootstrap behind one threshold, and the notes on it."""
    level, reported = level or inference.threshold.level, inference.reported
    rise, used = found.threshold(level), inference.calibrated_rise(found, degrees, level)
    record = Calibration(
        rises=inference.statistic.rise(found.rises, inference.fit.objective),
        threshold=reported(rise),
        asymptotic=reported(inference.asymptotic(degrees, level)),
        degrees_of_freedom=degrees,
        monte_carlo_error=reported(rise + found.monte_carlo_error(level)) - reported(rise),
        failed=found.failed,
        not_converged=found.not_converged,
    )
    notes = []
    if found.failed:
        total = len(found.failed) + len(found.rises)
        notes.append(note(Code.REPLICATES_FAILED, failed=len(found.failed), replicates=total))
    if used != rise:
        notes.append(
            note(Code.ASYMPTOTIC_THRESHOLD, calibrated=record.threshold, threshold=reported(used))
        )
    return record, notes


def _starts(inference: Inference) -> int:
    """All starts from scratch, with those of the multistart that failed."""
    return len(inference.search.starts) + sum(bool(start.failure) for start in inference.starts)


def _search_record(context: Context, inference: Inference) -> SearchInfo:
    search, count = inference.search, len(inference.ids)
    return SearchInfo(
        proposals=search.earlier_proposals + search.budget.proposals,
        quiet=search.ledger.quiet,
        chance_of_change=search.ledger.chance,
        starts=_starts(inference),
        reached_fit=search.reached_fit,
        budget_spent=not search.budget.affordable(),
        pool=context.estimation.box.linear(search.summary(SAVED_POINTS)[:, :count]),
    )


def fit_record(
    context: Context, x: Vector, objective: float, starts: Sequence[Start], reached: int
) -> Fit:
    """The fit at `x`, which so many of the starts have `reached`."""
    estimation, several = context.estimation, len(starts) > 1
    claimed = np.array([start.objective for start in best_first(starts)])
    return Fit(
        objective=objective,
        parameters=estimation.by_id(x),
        starts=np.where(np.isfinite(claimed), claimed, np.nan) if several else None,
        reached_best=reached if several else None,
        series=fitted_series(estimation, x[: len(estimation.ids)]),
    )


def _polished_fit_record(context: Context, inference: Inference) -> Fit:
    x = inference.fit.x
    objective = float(inference.statistic.own_objective(inference.fit.objective))
    if inference.box.pinned.any():
        # σ was held while the sum of squares was traced, and the fit may have moved since.
        held = Holds(tuple(np.flatnonzero(~inference.noise_parameters)))
        x = refit(inference.original, held, unevaluated(x), Corrector(50), 1e-9).local.point.x
        objective = inference.original.evaluate(x).value
    reached = sum(map(inference.search.is_fit, inference.start_rows))
    record = fit_record(context, x, objective, inference.starts, reached)
    if isinstance(context.given, Multistart):
        record._multistart = [start.x for start in context.starts], inference.starts
    return record


def _fit_notes(context: Context, inference: Inference) -> Iterator[Note]:
    """On the search for the fit, the solver, and what kind of objective this is."""
    estimation, search, gain = context.estimation, inference.search, inference.gain
    if np.isfinite(gain) and gain > max(SAME_FIT, 2 * inference.fit.noise):
        yield note(Code.RESTARTED, improvement=inference.reported(gain))
    if len(inference.starts) > 1 and search.reached_fit <= 1:
        yield note(Code.BEST_FOUND_ONCE, starts=_starts(inference))
    control, solver = estimation.amici and estimation.amici.error_control, context.solver_settings
    if control and control.has_tightened:
        yield note(Code.TIGHTENED, relative=solver["rtol"], absolute=solver["atol"])
    if control and control.has_shortened_steps:
        yield note(Code.STEPS_SHORTENED, max_step=solver["max_step"])
    if unknown := inference.unknown_noise():
        yield note(Code.NOISE_UNKNOWN, parameters=context.ids_at(unknown))
    if estimation.has_priors:
        yield note(Code.POSTERIOR)
    if estimation.black_box:
        yield note(Code.BLACK_BOX, reason=estimation.black_box)


def _few_data_notes(context: Context, inference: Inference) -> Iterator[Note]:
    """On a threshold that covers less than its level with so few data."""
    terms, threshold, size = context.estimation.terms, inference.threshold, len(inference.ids)
    if terms is None:
        return
    rows, noisy = len(terms.data), int(inference.noise_parameters.sum())
    covered = chi_square_coverage(threshold.level, rows, size - noisy)
    misses_too_often = 1 - covered > TOLERATED_MISSES * (1 - threshold.level)
    if threshold.kind == "chi_square" and noisy and misses_too_often:
        noise = NoiseModel.probed(terms.at(Purpose.TRACE), [inference.fit.x[:size]])
        others = [kind for kind in suitable_kinds(terms, noise) if kind != "chi_square"]
        yield note(Code.FEW_DATA_FOR_CHI_SQUARE, data=rows, parameters=size, thresholds=others)
    if isinstance(threshold.bootstrap, WildBootstrap) and rows < WILD_DATA_PER_PARAMETER * size:
        yield note(Code.FEW_DATA_FOR_WILD, data=rows, parameters=size)
