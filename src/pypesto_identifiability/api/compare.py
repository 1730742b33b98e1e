"""`compare`: models side by side, with their information criteria and tests."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np
import pypesto

from ..adapters.pypesto.fits import read_starts
from ..comparisons import Comparison
from ..core import model_choice
from ..core.errors import InputError, unknown_id
from ..core.likelihood.box import LOG_BASES, linear_per_scaled, to_scaled
from ..core.notes import Code
from ..core.thresholds.asymptotic import Threshold
from ..core.thresholds.bootstrap import Bootstrap
from ..core.vocabulary import SAME_FIT
from ..records.comparison import Model, Obstacle
from ..records.context import rule_name
from ..records.entries import entries
from ..records.nesting import data_obstacle, is_pressed_towards, nesting_obstacle, on_boundary
from ..records.profiles import ProfileRecord
from ..records.report import ReportRecord
from .profiles import open_session
from .session import Settings
from .study import Study


def compare(
    reports: Mapping[str, ReportRecord | ProfileRecord],
    *,
    nested: Iterable[str] = (),
    problem: pypesto.Problem | None = None,
    bootstrap: Bootstrap | None = None,
    **settings: Unpack[Settings],
) -> Comparison:
    """Set reports side by side, by name, and test each model that is nested in the first.

    nested: the names of models that are special cases of the first, though they are no variants
        of it, such as a shorter polynomial in a function of its own.
    problem, bootstrap: the first report's problem, and how to draw data from each nested model.
        With them the test is a bootstrap's, which also holds for a value on a bound.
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
    resampled = partial(_resampled, problem, first, bootstrap, settings) if bootstrap else None
    models = {first_name: _model(first)}
    for name, report in others:
        model = _model(report)
        test = _test(first, report, models[first_name], model, name in declared, resampled)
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
    ranks = [rank for rank in report.ranks if rank.design == "observations"]
    criteria: dict[str, Any] = {}
    if log_likelihood is not None:
        criteria = model_choice.criteria(
            log_likelihood, count + problem.is_sum_of_squares, rows
        )._asdict()
    return Model(
        problem=problem.name,
        changes=list(map(str, problem.changes)),
        thresholds=list(dict.fromkeys(rule_name(each.threshold_rule) for each in report.profiles)),
        provisional=report.provisional,
        objective=report.fit and report.fit.objective,
        n_parameters=count,
        n_measurements=rows,
        n_redundant=min((count - r.rank for r in ranks if all(r.verdicts.values())), default=0),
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
    resampled: Callable[[ReportRecord], float | None] | None,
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

    kinds = {each.threshold_rule.kind for each in first.analyses}
    by_squares = first.problem.is_sum_of_squares or kinds == {"beale"}
    if by_squares and other.fit and other.fit.series:
        statistic = 2 * (_of_squares(first) - _of_squares(other))
    else:
        statistic, by_squares = 2 * (full.log_likelihood - model.log_likelihood), False
    if statistic < -2 * SAME_FIT and not is_pressed_towards(first, other.problem):
        return {"no_test": Obstacle.FITS_BETTER, "statistic": statistic}
    # Fixing a redundant parameter takes no freedom away, unless the bounds make it cost something.
    degrees = max(fixed - full.n_redundant + model.n_redundant, int(statistic > 2 * SAME_FIT))
    found = {
        "statistic": statistic,
        "degrees_of_freedom": degrees,
        "on_boundary": on_boundary(first.problem, other.problem),
        "test": "f" if by_squares else "chi_square",
    }
    if not degrees:
        return found | {"p_value": 1.0}
    if resampled:
        if (p_value := resampled(other)) is None:
            return found | {"test": None, "no_test": Obstacle.BOOTSTRAP_FAILED}
        return found | {"test": "bootstrap", "p_value": p_value}
    if by_squares:
        rank = full.n_parameters - full.n_redundant - len(_noise_parameters(first))
        rows = full.n_measurements or 0
        return found | {"p_value": model_choice.f_p_value(statistic, degrees, rows, rank)}
    return found | {"p_value": model_choice.chi_square_p_value(statistic, degrees)}


def _noise_parameters(report: ReportRecord) -> Collection[str]:
    notes = (note for each in report.analyses for note in each.notes)
    lists = (n.values["parameters"] for n in notes if n.code == Code.NOISE_PARAMETERS_LEFT_OUT)
    return next((names for names in lists if isinstance(names, list)), [])


def _resampled(
    problem: pypesto.Problem,
    first: ReportRecord,
    bootstrap: Bootstrap,
    settings: Settings,
    other: ReportRecord,
) -> float | None:
    # The lowest level, since a p-value needs no quantile.
    threshold = Threshold.bootstrap_calibrated(bootstrap, 0.5)
    session, starts, noise = open_session(problem, first, threshold, settings)
    if session.info.hash != first.problem.hash:
        raise InputError("problem must be the one that the first report is of.")
    ids = session.estimation.ids
    held = [index for index, name in enumerate(ids) if name not in other.problem.parameters]
    if unknown := [ids[index] for index in held if ids[index] not in other.problem.fixed_values]:
        raise InputError(
            f"A bootstrap test needs the value at which the nested model fixes {unknown[0]}. Make "
            "that model with variant."
        )
    with session.start(test=other.problem.hash, bootstrap=bootstrap):
        study = Study(session, starts, threshold, noise)
        x = study.box.clip(read_starts(session.problem, other)[0].x)
        return model_choice.bootstrap_p_value(study.runner, study.fit, x, held, bootstrap)
