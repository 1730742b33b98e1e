"""`compare`: models side by side, with their information criteria and tests."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np
import pypesto

from ..comparisons import Comparison
from ..core import model_choice
from ..core.errors import InputError, TimeLimitReached, unknown_id
from ..core.likelihood.box import LOG_BASES, linear_per_scaled, to_scaled
from ..core.thresholds.bootstrap import (
    Bootstrap,
    ParametricBootstrap,
)
from ..core.vocabulary import SAME_FIT
from ..records.comparison import Model, Obstacle
from ..records.context import rule_name
from ..records.entries import entries
from ..records.freedom import Freedom, structure_of
from ..records.nesting import data_obstacle, is_pressed_towards, nesting_obstacle, on_boundary
from ..records.report import ReportRecord
from ..results import ProfileResult, Report
from .null_bootstrap import BootstrapTest
from .settings import Settings, public_function


@public_function
def compare(
    reports: Mapping[str, Report | ProfileResult],
    *,
    nested: Iterable[str] = (),
    problem: pypesto.Problem | None = None,
    bootstrap: Bootstrap | None = None,
    **settings: Unpack[Settings],
) -> Comparison:
    """Set reports side by side, and test each model that is nested in the first.

    With L the maximised likelihood, the statistic of the likelihood-ratio test is

        Λ = 2 · (log L(first) − log L(nested))

    Its distribution is χ², with the difference in rank as its degrees of freedom. For a sum of
    squares, and where σ is estimated from few data, the F test is used. Where the nested model
    fixes a σ, the distribution is that of a linear model. Where it leaves a parameter undefined,
    none of these holds, and only a bootstrap gives a p-value.

    Parameters
    ----------
    reports : mapping
        Reports or profile results by name, the largest model first.
    nested : list of str, optional
        The names of models that are special cases of the first, though they are no variants of it,
        such as a shorter polynomial in a function of its own.
    problem : pypesto.Problem, optional
        The first report's problem. Only a bootstrap needs it.
    bootstrap : Bootstrap, optional
        How to draw data from each nested model for a bootstrap test, which also holds on a bound
        and with undefined parameters. The keywords below serve only this test.
    $settings

    Returns
    -------
    Comparison
        `models[name]` has each model's information criteria with its test, or the reason why it has
        none. `parameters` and `predictions` have their intervals side by side.

    Notes
    -----
    The F test replaces χ² where that would reject over 6 % of true models at the 5 % level. Its p
    can then exceed 0.05 for a value just outside the χ² interval, which is too narrow. With several
    estimated σ, or noise that is not normal, the tests `f` and `fixed_noise` are approximate.

    A model's `on_boundary` lists the parameters that it fixes on or below a bound of the first. The
    χ² and F tests are conservative there: with one such parameter, p is twice too large.

    Its `undefined` lists those that it makes redundant, or that have lost over three quarters of
    their effect and change −log L by under 0.5 across their bounds. A peak that is fixed at a
    height near the noise passes as defined, though χ² rejects it too often. Use the bootstrap
    there.

    A model that is only declared nested does not show what it fixes. If it lacks two or more
    parameters, it has a test only where those act linearly in a `model_problem`.

    The bootstrap fits both models to each replicate, by a multistart if the real data needed a
    search or have a rival optimum. Only the parametric bootstrap can test a value of σ.

    In a report of `reduce`, the criteria also count the parameters in `chosen_by_data`. A report
    that was made anew from the reduced problem does not know them.

    The information criteria are None with priors. A plain sum of squares counts its σ as one more
    parameter.

    Examples
    --------
    $line_problem
    >>> chi2 = pid.Threshold.chi_square(0.95)
    >>> full = pid.analyze(problem, threshold=chi2)
    >>> simpler = pid.analyze(pid.variant(problem, fix={"b": 2}), threshold=chi2)
    >>> tested = pid.compare({"full": full, "b = 2": simpler}).models["b = 2"]
    >>> tested.degrees_of_freedom, round(tested.p_value, 2)
    (1, 0.64)
    """
    if not isinstance(reports, Mapping) or len(reports) < 2:
        raise InputError(
            'compare takes two or more reports by name, such as {"full": report, "reduced": other}.'
        )
    named = {str(name): ReportRecord.of(report) for name, report in reports.items()}
    (first_name, first), *others = named.items()
    declared = {nested} if isinstance(nested, str) else set(nested)
    for name in declared - dict(others).keys():
        raise unknown_id("later model", name, dict(others))
    if (problem is None) != (bootstrap is None):
        raise InputError("A bootstrap test needs both the first report's problem and a bootstrap.")
    if not isinstance(bootstrap, Bootstrap | None):
        raise InputError(f"bootstrap must be one such as ParametricBootstrap(), not {bootstrap!r}.")
    resampled = BootstrapTest(problem, first, bootstrap, settings) if bootstrap else None
    models = {first_name: _model(first)}
    for name, report in others:
        model = _model(report)
        try:
            test = _test(first, report, models[first_name], model, name in declared, resampled)
        except TimeLimitReached as stop:
            # The fit of one of the models says nothing about the comparison.
            stop.result = None
            raise
        models[name] = model.model_copy(update=test)
    return Comparison(
        models=models,
        parameters=entries(named, parameters=True),
        predictions=entries(named, parameters=False),
        names={k: v for each in named.values() for k, v in each.problem.names.parameters.items()},
    )


def _model(report: ReportRecord) -> Model:
    problem, log_likelihood = report.problem, _log_likelihood(report)
    count, rows = len(problem.parameters), problem.measurements
    chosen = report.reduction.chosen_by_data if report.reduction else []
    criteria: dict[str, Any] = {}
    if log_likelihood is not None:
        criteria = model_choice.criteria(
            log_likelihood, count + len(chosen) + problem.is_sum_of_squares, rows
        )._asdict()
    return Model(
        problem=problem.name,
        changes=list(map(str, problem.changes)),
        thresholds=list(dict.fromkeys(rule_name(each.threshold_rule) for each in report.profiles)),
        provisional=report.provisional,
        objective=report.fit and report.fit.objective,
        n_parameters=count,
        n_measurements=rows,
        n_redundant=structure_of(report).n_redundant or 0,
        chosen_by_data=chosen,
        log_likelihood=log_likelihood,
        **criteria,
    )


def _log_likelihood(report: ReportRecord) -> float | None:
    if report.fit is None or report.problem.has_priors:
        return None
    return _of_squares(report) if report.problem.is_sum_of_squares else -report.fit.objective


def _of_squares(report: ReportRecord) -> float:
    """The log-likelihood with all σ times the one factor that fits best."""
    assert report.fit is not None
    squares = logs = 0.0
    for series in report.fit.series:
        base = np.array(LOG_BASES[series.transformation])
        misses = to_scaled(series.simulations, base) - to_scaled(series.measurements, base)
        squares += np.sum((misses / series.sigmas) ** 2)
        logs += np.log(series.sigmas * linear_per_scaled(series.measurements, base)).sum()
    rows = report.problem.measurements or 0
    return float(model_choice.squares_log_likelihood(max(squares, 1e-300), rows) - logs)


def _test(
    first: ReportRecord,
    other: ReportRecord,
    full: Model,
    model: Model,
    is_declared: bool,
    resampled: BootstrapTest | None,
) -> dict[str, Any]:
    """The fields of `Model` that hold its test against the first."""
    obstacle = data_obstacle(first, other)
    if is_declared and obstacle is Obstacle.UNKNOWN_DATA:
        obstacle = None
    if not (obstacle or is_declared):
        obstacle = nesting_obstacle(first.problem, other.problem)
    fixed = full.n_parameters - model.n_parameters
    if not obstacle and fixed <= 0:
        obstacle = Obstacle.LARGER if fixed else Obstacle.SAME_PARAMETERS
    if obstacle or full.log_likelihood is None or model.log_likelihood is None:
        return {"no_test": obstacle or Obstacle.PRIORS}

    freedom = Freedom.between(first, other)
    kinds = {each.threshold_rule.kind for each in first.analyses}
    # A ratio of sums of squares does not depend on σ, so it cannot test a value of it.
    by_squares = (first.problem.is_sum_of_squares or kinds == {"beale"}) and not freedom.fixed_noise
    if by_squares and other.fit and other.fit.series:
        statistic = 2 * (_of_squares(first) - _of_squares(other))
    else:
        statistic, by_squares = 2 * (full.log_likelihood - model.log_likelihood), False
    if statistic < -2 * SAME_FIT and not is_pressed_towards(first, other.problem):
        return {"no_test": Obstacle.FITS_BETTER, "statistic": statistic}
    degrees = freedom.degrees
    if degrees is not None:
        # Fixing a redundant parameter takes no freedom away, unless the bounds make it cost.
        degrees = max(degrees, int(statistic > 2 * SAME_FIT))
    found = {
        "statistic": statistic,
        "degrees_of_freedom": degrees,
        "on_boundary": on_boundary(first.problem, other.problem),
        "undefined": freedom.undefined or freedom.unknown,
    }
    if degrees == 0 and not found["undefined"]:
        return found | {"test": "f" if by_squares else "chi_square", "p_value": 1.0}
    if resampled:
        return found | _by_bootstrap(resampled, other, statistic, freedom, by_squares)
    if found["undefined"]:
        obstacle = Obstacle.UNDEFINED if freedom.undefined else Obstacle.MAYBE_UNDEFINED
        return found | {"no_test": obstacle}
    if degrees is None:
        return found | {"no_test": Obstacle.UNKNOWN_DEGREES}
    return found | _by_distribution(first, statistic, degrees, freedom, by_squares)


def _by_bootstrap(
    test: BootstrapTest, other: ReportRecord, statistic: float, freedom: Freedom, by_squares: bool
) -> dict[str, Any]:
    if freedom.fixed_noise and not isinstance(test.bootstrap, ParametricBootstrap):
        return {"no_test": Obstacle.FIXED_NOISE}
    p_value = test.p_value(other, statistic, freedom.undefined or freedom.unknown, by_squares)
    if p_value is None:
        return {"no_test": Obstacle.BOOTSTRAP_FAILED}
    return {"test": "bootstrap", "p_value": p_value}


def _by_distribution(
    first: ReportRecord, statistic: float, degrees: int, freedom: Freedom, by_squares: bool
) -> dict[str, Any]:
    structure, rows = structure_of(first), first.problem.measurements or 0
    rank = len(first.problem.parameters) - (structure.n_redundant or 0) - len(structure.noise)
    of_model = degrees - len(freedom.fixed_noise)
    keeps_noise = len(structure.noise) > len(freedom.fixed_noise)
    if (by_squares or structure.noise) and (
        rows <= rank or any(each.degrees < 0.5 for each in freedom.fixed_noise)
    ):
        return {"no_test": Obstacle.NO_RESIDUALS}
    test, tail = "chi_square", partial(model_choice.chi_square_tail, degrees=of_model)
    if by_squares or (
        keeps_noise and model_choice.are_too_few_for_chi_square(of_model, rows, rank)
    ):
        test, tail = "f", partial(model_choice.f_tail, degrees=of_model, rows=rows, rank=rank)
    if not freedom.fixed_noise:
        return {"test": test, "p_value": float(tail(statistic))}
    rest = tail if of_model > 0 else None
    p_value = model_choice.fixed_noise_p_value(statistic, freedom.fixed_noise, rest)
    return {"test": "fixed_noise", "p_value": p_value}
