"""`fit`: a seeded multistart."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pypesto

from ..adapters.pypesto.fits import make_result
from ..adapters.pypesto.problem import guesses
from ..adapters.pypesto.starts import following_priors
from ..core.likelihood.box import Box, Vector
from ..core.optimize.fit import Start, multistart, reached_best
from ..core.options import require_count
from .session import Session, Settings

logger = logging.getLogger(__name__)


@dataclass
class Multistart:
    """In place of a result: a fit to be made once all arguments are checked, and then kept here."""

    n_starts: int
    result: pypesto.Result | None = None


def fit(
    problem: pypesto.Problem, n_starts: int = 20, **settings: Unpack[Settings]
) -> pypesto.Result:
    """Fit a problem from `n_starts` points: its guesses (PEtab's nominal values), then random ones.

    With `n_starts=0` only the guesses are polished. The result's `reached_best` says how many
    starts ended at the best optimum.
    """
    session = Session(problem, [], settings)
    origins, planned = start_points(session, n_starts), Multistart(n_starts)
    with session.start(starts=n_starts):
        fit_starts(session, origins, planned, is_alone=True)
    return planned.result


def start_points(session: Session, n_starts: int) -> list[Vector]:
    require_count("The number of starts", n_starts, 0)
    problem, box = session.problem, session.estimation.box
    points = guesses(problem, box)
    initial = Box(box.clip(problem.lb_init), box.clip(problem.ub_init), box.log_base)
    initial = initial.finite(points[0] if points else initial.clip(np.zeros(len(box))))
    rng = np.random.default_rng([session.seed, 0])
    drawn = initial.random_starts(max(n_starts - len(points), 0), rng)
    points += list(following_priors(problem, drawn, rng))
    return points or [(initial.lower + initial.upper) / 2]


def fit_starts(
    session: Session, origins: Sequence[Vector], planned: Multistart, is_alone: bool = False
) -> list[Start]:
    """Where the starts end, best first, with the problem's own objectives."""
    starts = multistart(session.runner(session.estimation.likelihood), origins, is_alone)
    count = reached_best([start.objective for start in starts])
    logger.info("%d of %d starts reached the best optimum.", count, len(starts))
    own = session.estimation.statistic.own_objective
    starts = [start._replace(objective=float(own(start.objective))) for start in starts]
    planned.result = make_result(session.problem, origins, starts)
    planned.result.reached_best = count
    return sorted(starts, key=lambda start: start.objective)
