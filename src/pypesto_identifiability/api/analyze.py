"""`analyze`: the main job, from a problem to a report."""

from collections.abc import Sequence
from typing import Unpack

import pypesto

from ..adapters.pypesto.fits import Given
from ..core.errors import InputError
from ..core.notes import Code
from ..core.thresholds.asymptotic import Threshold
from ..results import Report
from .check import checked
from .fit import Multistart
from .profiles import open_session, positions, profile_parameters
from .rank import both_ranks
from .session import Settings
from .structure import with_structure
from .study import Study, note


def analyze(
    problem: pypesto.Problem,
    result: Given | Multistart | None = None,
    *,
    threshold: Threshold,
    parameters: Sequence[str] | None = None,
    n_starts: int = 20,
    rank: bool = True,
    **settings: Unpack[Settings],
) -> Report:
    """Fit (unless given a result), check the fit, profile the parameters, and take the rank."""
    given = Multistart(n_starts) if result is None else result
    session, starts, noise = open_session(problem, given, threshold, settings)
    chosen = None if parameters is None else positions(session.estimation, parameters)
    with session.start(threshold=threshold, parameters=chosen, rank=rank):
        return report_on(Study(session, starts, threshold, noise), chosen, rank)


def report_on(study: Study, chosen: Sequence[int] | None, rank: bool) -> Report:
    session = study.session
    profiles = checked(session, profile_parameters(study, chosen))
    try:
        ranks = both_ranks(session, study.fit.x) if rank else []
    except InputError as error:
        ranks, notes = [], [*profiles.notes, note(Code.NO_RANK, reason=str(error))]
        profiles = profiles.model_copy(update={"notes": notes})
    return Report.of(with_structure(study, profiles), *ranks)
