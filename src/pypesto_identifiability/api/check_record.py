"""From the residuals of a fit to its check, by observable and condition."""

import numpy as np

from ..adapters.data_sets import place_of, written_labels
from ..adapters.model import scaled_point
from ..adapters.pypesto.problem import EstimationProblem
from ..adapters.rows import RowLabels
from ..core.adequacy import monte_carlo
from ..core.adequacy.faults import Fault
from ..core.adequacy.residuals import Residuals
from ..core.adequacy.statistics import Layout
from ..core.likelihood.box import Vector, to_linear
from ..core.likelihood.likelihood import Evaluation
from ..records.adequacy import FitCheck, Misfit, SeriesResiduals
from ..records.context import Fit
from .context import Context


def fit_check(context: Context, fit: Fit) -> FitCheck | None:
    """The check of a result's fit, where the objective allows one."""
    estimation = context.estimation
    if estimation.terms is None:
        return None
    x = scaled_point(fit.parameters, estimation.ids, estimation.box, "fit")
    point = estimation.terms.evaluate(x, derivatives=True)
    return None if point.failure else check_at(estimation, point, context.seed)


def check_at(estimation: EstimationProblem, fit: Evaluation, seed: int) -> FitCheck:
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
