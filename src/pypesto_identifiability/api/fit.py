"""`fit`, and the first step of every analysis: from what was given to a polished fit."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Unpack

import numpy as np
import pypesto

from ..adapters.predictor import Predictor
from ..adapters.pypesto.fits import make_result
from ..core.inference import Inference, start_inference
from ..core.likelihood.box import Matrix, Vector, to_scaled
from ..core.optimize.fit import Start, multistart, reached_best
from ..core.profile.predictions import with_new_measurement
from ..core.search.warm_start import refit_from
from ..records.report import known_points
from .context import Context, Multistart, make_context
from .provisional import best_start_so_far, fit_so_far
from .run import Run, start_run
from .settings import Settings, public_function

logger = logging.getLogger(__name__)


@public_function
def fit(
    problem: pypesto.Problem, n_starts: int = 20, **settings: Unpack[Settings]
) -> pypesto.Result:
    """Find the maximum-likelihood estimate by a multistart.

    Each start minimises the objective J, usually the negative log-likelihood, within the bounds:

        θ̂ = argmin J(θ)

    The first starts are the problem's guesses, which for PEtab are the nominal values. The others
    form a Latin hypercube, which follows PEtab's initialization priors.

    Parameters
    ----------
    $problem
    n_starts : int, default 20
        The number of starts, the guesses included. With 0, only the guesses are polished.
    $settings

    Returns
    -------
    pypesto.Result
        Every start, best first, on the parameters' scales as in pyPESTO. Its `reached_best` counts
        the starts that ended within 0.01 of the best.

    Examples
    --------
    $line_problem
    >>> result = pid.fit(problem, n_starts=4)
    >>> result.optimize_result.x[0].round(2).tolist(), result.reached_best
    ([1.06, 1.97], 4)
    """
    context = make_context(problem, Multistart(n_starts), settings)
    with start_run(context, "fit") as run:
        ends, reached = _run_multistart(run, is_alone=True)
    result = make_result(context.problem, [start.x for start in context.starts], ends)
    result.reached_best = reached
    return result


class StartingPoints(NamedTuple):
    """What a search begins with."""

    # Fits of this problem. A multistart's are in the order of their origins.
    starts: Sequence[Start]
    # The points of earlier results, and how many proposals those of this problem have tried.
    pool: Matrix
    proposals: int


def find_fit(run: Run, predictor: Predictor | None = None) -> Inference:
    """The polished fit, with the test that is measured from it."""
    return polish_fit(run, starting_points(run), predictor)


def starting_points(run: Run) -> StartingPoints:
    """Run the multistart, or take the given fit, or refit from that of a related problem."""
    context = run.context
    own = [each for each in context.earlier if context.loaded.owns(each)]
    proposals = max((each.search.proposals for each in own if each.search), default=0)
    # A run that resumes keeps the pool that it began with, or its saved tasks would be of no use.
    pool, proposals = run.scheduler.remembered(
        "Earlier pool", (_earlier_points(context), proposals)
    )
    starts = [_refit_related(run)] if context.has_related_fit else given_or_fitted(run)
    return StartingPoints(starts, pool, proposals)


def given_or_fitted(run: Run) -> Sequence[Start]:
    """The starts of the given fit, or those of the multistart that was asked for in its place."""
    if isinstance(run.context.given, Multistart):
        return _run_multistart(run)[0]
    return run.context.starts


def polish_fit(run: Run, points: StartingPoints, predictor: Predictor | None = None) -> Inference:
    """The second half of `find_fit`, for a caller whose predictions depend on the first."""
    context, estimation = run.context, run.context.estimation
    assert context.threshold is not None
    likelihood, ids = estimation.likelihood, estimation.ids
    if predictor and predictor.noises:
        likelihood = with_new_measurement(likelihood)
    # A given point may be no optimum, so a stop before its polish would leave no fit to show.
    with nullcontext() if isinstance(context.given, Multistart) else run.monitor.paused():
        inference = start_inference(
            run.runner(likelihood, predictor),
            ids,
            replace(estimation.statistic, likelihood=likelihood),
            points.starts,
            context.threshold,
            context.noise,
        )
        run.monitor.provisional = partial(fit_so_far, run, inference)
    if predictor:
        # The fingerprint knows a function at the first start, where it may have saturated.
        at_fit = predictor.identity(inference.fit.x[: len(ids)])
        if run.scheduler.remembered("predictions", at_fit) != at_fit:
            run.scheduler.refuse_saved_work("predictions")
    if len(points.pool):
        padding = ((0, 0), (0, len(likelihood.box) - len(ids)))
        inference.search.continue_from(np.pad(points.pool, padding), points.proposals)
    return inference


def _run_multistart(run: Run, is_alone: bool = False) -> tuple[list[Start], int]:
    """Where each start ends, with the problem's own objective, and how many reach the best."""
    estimation, origins = run.context.estimation, [start.x for start in run.context.starts]
    ended: dict[int, Start] = {}
    if run.context.threshold:
        run.monitor.provisional = partial(best_start_so_far, run, ended)
    ends = multistart(run.runner(estimation.likelihood), origins, is_alone, ended.__setitem__)
    reached = reached_best([end.objective for end in ends])
    logger.info("%d of %d starts reached the best optimum.", reached, len(ends))
    own = estimation.statistic.own_objective
    return [end._replace(objective=float(own(end.objective))) for end in ends], reached


def _refit_related(run: Run) -> Start:
    """One start only: how often another problem's starts agreed says nothing about this one."""
    best, *others = (start.x for start in run.context.starts if not start.failure)
    runner = run.runner(run.context.estimation.likelihood)
    # A run that resumes would find its own provisional points among these.
    points = run.scheduler.remembered("Points to refit", _earlier_points(run.context, others))
    return refit_from(runner, best, points)[0]._replace(objective=np.nan)


def _earlier_points(context: Context, more: Sequence[Vector] = ()) -> Matrix:
    """The points of the earlier results, within the box. The first start has what they lack."""
    ids, box = context.estimation.ids, context.estimation.box
    values = context.estimation.by_id(context.starts[0].x)
    linear = [
        known_points(each, ids, values | each.problem.fixed_values, paths=context.loaded.owns(each))
        for each in context.earlier
    ]
    # A value at or below 0 lies under the box of a log scale.
    scaled = [to_scaled(np.where(box.log_base, x.clip(0), x), box.log_base) for x in linear]
    points = box.clip(np.vstack([np.empty((0, len(box))), *scaled, *more]))
    return np.unique(points[np.isfinite(points).all(axis=1)], axis=0)
