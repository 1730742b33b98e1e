"""`analyze`: the main job, from a problem to a report."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pypesto

from ..adapters.fits import Given, read_starts
from ..core.errors import InputError
from ..core.notes import Code
from ..core.thresholds import Threshold
from ..results.report import Report
from .fit import in_own_terms, multistart, start_points
from .profiles import positions, profile_parameters
from .rank import rank_around
from .session import Session, Settings
from .study import Study, note, vet_threshold


def analyze(
    problem: pypesto.Problem,
    result: Given | None = None,
    *,
    threshold: Threshold,
    parameters: Sequence[str] | None = None,
    n_starts: int = 20,
    rank: bool = True,
    **settings: Unpack[Settings],
) -> Report:
    """Fit (unless given a result), profile the parameters, take the structural rank, and report."""
    starts = [] if result is None else read_starts(problem, result)
    session = Session(problem, [start.x for start in starts[:1]], settings)
    origins = [starts[0].x] if starts else start_points(session, n_starts)
    noise = vet_threshold(session, threshold, origins)
    chosen = None if parameters is None else positions(session.subject, parameters)
    job = {"starts": len(origins), "fit": origins[0].tolist(), "rank": rank}
    with session.start(threshold=threshold, parameters=chosen, **job):
        if not starts:
            found = in_own_terms(session, multistart(session, origins))
            starts = sorted(found, key=lambda start: np.inf if start.failure else start.objective)
        study = Study(session, starts, threshold, noise)
        profiles = profile_parameters(study, chosen)
        if not rank:
            return Report.of(profiles)
        try:
            return Report.of(profiles, rank_around(session, study.fit.x))
        except InputError as error:
            notes = [*profiles.notes, note(Code.NO_RANK, reason=str(error))]
            return Report.of(profiles.model_copy(update={"notes": notes}))
