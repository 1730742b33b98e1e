"""Starting from what a given result knows, be it of this problem or of a related one."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ..adapters.pypesto.fits import Given, estimated_in, holds
from ..adapters.pypesto.problem import EstimationProblem
from ..core.likelihood.box import Vector
from ..core.optimize.fit import Start
from ..core.search.warm_start import refit_from
from ..records.context import Analysis
from ..records.report import ReportRecord
from ..records.words import listed
from .session import Session, analyses_in


def adopt(session: Session, result: Given, starts: Sequence[Start]) -> None:
    """Take a result's pool and, unless its fit is of this very problem, plan to fit again."""
    estimation, ids = session.estimation, set(session.estimation.ids)
    theirs = estimated_in(result, session.problem)
    if isinstance(result, Analysis | ReportRecord):
        session.earlier += analyses_in(result)
        is_own = session.owns(result)
        valued = theirs | result.problem.fixed_values.keys()
    elif isinstance(result, Mapping):
        is_own, valued = theirs >= ids, theirs
    else:
        is_own = theirs == ids and _claim_holds(estimation, starts[0])
        valued = theirs | set((result.problem or session.problem).x_names)
    if is_own:
        return
    remark = "the given fit has other parameters or another objective, so it served as a start"
    if missing := [name for name in estimation.ids if name not in valued]:
        remark = f"the given fit has no value for {listed(missing)}, so the problem's guess served"
    session.remark(remark)
    session.pending_fit = partial(_fit_again, session, [s.x for s in starts if not s.failure])


def _claim_holds(estimation: EstimationProblem, start: Start) -> bool:
    value = estimation.likelihood.evaluate(start.x).value
    return holds(start.objective, float(estimation.statistic.own_objective(value)))


def _fit_again(session: Session, ends: Sequence[Vector]) -> list[Start]:
    """One start only: how often a relative's starts agreed says nothing about this problem."""
    session.known += ends[1:]
    runner = session.runner(session.estimation.likelihood)
    # A run that resumes finds its own provisional points among these.
    points = session.scheduler.remembered("Points to refit", session.earlier_points(ends[0]))
    best, *others = refit_from(runner, ends[0], points)
    session.known += [start.x for start in others if not start.failure]
    return [best._replace(objective=np.nan)]
