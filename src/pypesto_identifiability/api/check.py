"""`check_fit`."""

from typing import Unpack

import numpy as np
import pypesto

from ..adapters.data_sets import place_of, written_labels
from ..adapters.model import scaled_point
from ..adapters.pypesto.problem import EstimationProblem
from ..adapters.rows import RowLabels
from ..core.adequacy import monte_carlo
from ..core.adequacy.faults import Fault
from ..core.adequacy.residuals import Residuals
from ..core.adequacy.statistics import Layout
from ..core.errors import InputError
from ..core.inference import best_first
from ..core.likelihood.box import Vector, to_linear
from ..core.likelihood.likelihood import Evaluation
from ..core.optimize.fit import polish_first
from ..records.adequacy import FitCheck, Misfit, SeriesResiduals
from ..results import CheckResult, ProfileResult
from .context import FitLike, make_context
from .fit import given_or_fitted
from .run import Run, start_run
from .settings import Settings, public_function


@public_function
def check_fit(
    problem: pypesto.Problem, result: FitLike, **settings: Unpack[Settings]
) -> CheckResult:
    """Test whether the model and its noise describe the data, by the residuals of the fit.

    An interval means little if the model is wrong. Under a right one, the quantile residuals

        rᵢ = Φ⁻¹(Fᵢ(yᵢ))

    are standard normal, where Fᵢ is the fitted distribution of the measurement yᵢ. For normal
    noise, rᵢ = (yᵢ − fᵢ) / σᵢ. Each series is tested for trends, runs, lack of fit against
    replicates, outliers, a spread that follows the value, and size, and the series of an observable
    for offsets from each other. All tests together call a right model inadequate 5 % of the time.

    Parameters
    ----------
    $problem
    $result
    $settings

    Returns
    -------
    CheckResult
        `adequate` is the verdict, and `misfits` says which test has failed on which data.

    Raises
    ------
    InputError
        If the objective does not give its single measurements. Those of `load_petab` and
        `model_problem` do.

    Notes
    -----
    The `fault` of a misfit names its test:

    - `trend` and `curvature`: a low polynomial in time, or in the fitted value.
    - `runs`: neighbours in time on the same side of the fit, in a series of six times or more.
    - `lack_of_fit`: replicates that agree better with each other than with the fit.
    - `outlier`: one residual far beyond the others.
    - `spread`: residuals that grow or shrink with the fitted value, in six rows or more.
    - `offsets`: series of one observable that lie to different sides of their fits.
    - `excess`: residuals larger than σ allows.

    The p-values come from up to 1,999 sets of simulated noise, and are corrected for the number of
    tests. For a count or a censored row, `seed` draws the quantile within its step. A misfit is
    clear at p ≤ 0.01. A single outlier is clear only at p ≤ 0.001, or at 5 standard deviations.

    In a `model_problem`, rows with the same model value are replicates, and without `times` their
    order stands for time. An estimated σ needs two more data than the curve has parameters, or
    there is no test. A censored row whose range has a probability above 0.999 is left out.

    Examples
    --------
    $line_problem
    >>> pid.check_fit(problem, pid.fit(problem)).adequate
    True
    >>> constant = pid.model_problem(lambda p: p[0] + 0 * t, data, {"a": (-10, 10)}, sigma=0.2)
    >>> pid.check_fit(constant, pid.fit(constant)).adequate
    False
    """
    context = make_context(problem, result, settings)
    estimation = context.estimation
    if estimation.terms is None:
        raise InputError(
            "The check needs the single measurements, which this objective does not give. "
            "Problems from PEtab and from model_problem do."
        )
    with start_run(context, "check_fit") as run:
        points = [start.x for start in best_first(given_or_fitted(run)) if not start.failure]
        estimation.terms.find_factors(points[0])
        _, fit = polish_first(run.runner(estimation.terms), points)
        return CheckResult(
            **dict(_check_at(estimation, fit.local.point, context.seed)),
            problem=context.info,
            objective=float(estimation.statistic.own_objective(fit.objective)),
            parameters=estimation.by_id(fit.x),
            cost=run.take_cost(),
        )


def with_fit_check(run: Run, profiles: ProfileResult) -> ProfileResult:
    """The result with the check of its fit, where the objective allows one."""
    estimation = run.context.estimation
    if estimation.terms is None:
        return profiles
    x = scaled_point(profiles.fit.parameters, estimation.ids, estimation.box, "fit")
    fit = estimation.terms.evaluate(x, derivatives=True)
    check = None if fit.failure else _check_at(estimation, fit, run.context.seed)
    return profiles.model_copy(update={"check": check, "cost": profiles.cost + run.take_cost()})


def _check_at(estimation: EstimationProblem, fit: Evaluation, seed: int) -> FitCheck:
    """The check of an optimum that was evaluated with derivatives."""
    terms, labels, mean = estimation.terms, written_labels(estimation), fit.source.simulation.mean
    assert terms is not None
    rng, linear = np.random.default_rng([seed, 16]), to_linear(mean, terms.data.log_base)
    observables = np.unique(labels.observables, return_inverse=True)[1]
    layout = Layout(
        observables,
        np.unique(np.c_[labels.observables, labels.conditions], axis=0, return_inverse=True)[1],
        labels.times,
        # The replicates of a Python model are the rows that it gives one value.
        labels.times if estimation.amici else mean,
        abs(linear),
        # It has no conditions either, so any of its series may be subjects.
        observables if estimation.amici else 0 * observables,
    )
    residuals = Residuals.at(terms, fit, rng)
    outcomes, failed = monte_carlo.run_tests(residuals, layout, rng)
    times: Vector = np.where(np.isinf(labels.times), np.nan, labels.times)
    return FitCheck(
        adequate=not failed if outcomes else None,
        p_value=min((outcome.p_value for outcome in outcomes), default=None),
        tests=len(outcomes),
        noise=terms.data.counts or "continuous",
        misfits=[_misfit(estimation, outcome, residuals, layout, labels) for outcome in failed],
        overstated={
            labels.observables[rows[0]]: monte_carlo.size_ratio(residuals, rows)
            for rows in monte_carlo.overstated(residuals, layout)
        },
        series=[
            SeriesResiduals(
                observable=observable,
                condition=condition,
                times=times[rows],
                has_times=estimation.has_times,
                simulations=linear[rows],
                residuals=residuals.values[rows],
            )
            for (observable, condition), rows in labels.series().items()
        ],
    )


def _misfit(
    estimation: EstimationProblem,
    outcome: monte_carlo.TestOutcome,
    residuals: Residuals,
    layout: Layout,
    labels: RowLabels,
) -> Misfit:
    rows, time, place = outcome.rows, np.inf, None
    if outcome.fault is Fault.OUTLIER:
        row = monte_carlo.worst_row(residuals, rows)
        size, time = monte_carlo.outlier_size(residuals, row), labels.times[row]
        place = place_of(estimation, row)
    elif outcome.fault is Fault.SPREAD:
        size = monte_carlo.spread_ratio(residuals, layout, rows)
    else:
        size = monte_carlo.size_ratio(residuals, rows)
    return Misfit(
        fault=outcome.fault,
        observable=None if np.ptp(layout.observable[rows]) else labels.observables[rows[0]],
        condition=None if np.ptp(layout.series[rows]) else labels.conditions[rows[0]],
        p_value=outcome.p_value,
        score=outcome.score,
        size=size,
        time=time if np.isfinite(time) else None,
        row=place[0] if place else None,
        table=place[1] if place else None,
    )
