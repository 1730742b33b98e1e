"""`check_fit`."""

from typing import Unpack

import pypesto

from ..core.errors import InputError
from ..core.inference import best_first
from ..core.optimize.fit import polish_first
from ..results import CheckResult
from .check_record import check_at
from .context import FitLike, make_context
from .fit import given_or_fitted
from .run import start_run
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
            **dict(check_at(estimation, fit.local.point, context.seed)),
            problem=context.info,
            objective=float(estimation.statistic.own_objective(fit.objective)),
            parameters=estimation.by_id(fit.x),
            cost=run.take_cost(),
        )
