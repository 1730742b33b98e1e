"""`analyze`: the main job, from a problem to a report."""

from collections.abc import Sequence
from typing import Unpack

import pypesto

from ..core.inference import Inference
from ..core.thresholds.asymptotic import Threshold
from ..results import Report
from .check_record import fit_check
from .context import FitLike, Multistart, make_context
from .fit import find_fit
from .profiles import profile_parameters
from .rank import Ranks, take_ranks
from .run import Run, start_run
from .settings import Settings, public_function
from .structure import with_structure


@public_function
def analyze(
    problem: pypesto.Problem,
    result: FitLike | None = None,
    *,
    threshold: Threshold,
    parameters: Sequence[str] | None = None,
    n_starts: int = 20,
    rank: bool = True,
    combinations: bool = True,
    **settings: Unpack[Settings],
) -> Report:
    """Find out which parameters the data determine, how well, and if not, why.

    It fits the problem unless it is given a result, profiles the parameters, tests the residuals
    of the fit, and takes the structural rank. `fit`, `parameter_profile`, `check_fit` and
    `structural_rank` each do one of these steps, and say what it computes.

    Parameters
    ----------
    $problem
    $result By default `Multistart(n_starts)`.
    $threshold
    parameters : list of str, optional
        The ids of the parameters to profile. By default all estimated ones.
    n_starts : int, default 20
        The size of the multistart, if there is no `result`.
    rank : bool, default True
        Whether to take the structural rank.
    combinations : bool, default True
        Whether to look for products and sums of open parameters that the data do determine.
    $settings

    Returns
    -------
    Report
        `intervals` and `verdicts` hold the answers by id, `combinations` what is determined of the
        other parameters, and `twins` any other fit that is as good. Print it for a summary, or
        `save` it as a page with figures and tables.

    Raises
    ------
    InputError
        If an argument is wrong, or the threshold does not suit the problem.

    Examples
    --------
    $line_problem
    >>> report = pid.analyze(problem, threshold=pid.Threshold.chi_square(0.95))
    >>> print(report.verdicts["b"])
    identifiable
    >>> round(report.intervals["b"].lower, 2), round(report.intervals["b"].upper, 2)
    (1.85, 2.09)
    """
    given = Multistart(n_starts) if result is None else result
    context = make_context(problem, given, settings).with_threshold(threshold)
    chosen = context.positions(parameters)
    asked = {"parameters": chosen, "rank": rank, "combinations": combinations}
    with start_run(context, "analyze", **asked) as run:
        run.will_profile(chosen)
        return analyze_fit(run, find_fit(run), chosen, rank=rank, combinations=combinations)


def analyze_fit(
    run: Run,
    inference: Inference,
    chosen: Sequence[int] | None = None,
    *,
    rank: bool = True,
    combinations: bool = True,
) -> Report:
    """The steps after the fit: profile, check and rank."""
    profiles = profile_parameters(run, inference, chosen, combinations=combinations)
    check = fit_check(run.context, profiles.fit)
    checked = profiles.model_copy(update={"check": check, "cost": profiles.cost + run.take_cost()})
    ranks = take_ranks(run, inference.fit.x) if rank else Ranks()
    noted = checked.model_copy(update={"notes": [*checked.notes, *ranks.notes]})
    return Report.of(with_structure(run, inference, noted), *ranks.results)
