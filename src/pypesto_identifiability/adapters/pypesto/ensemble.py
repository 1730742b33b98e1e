"""The parameter sets that are not rejected, for `pypesto.ensemble`."""

from collections.abc import Iterator, Sequence

import numpy as np
from pypesto.ensemble import Ensemble

from ...core.errors import InputError
from ...core.likelihood.box import LOG_BASES, Matrix, to_scaled
from ...core.profile.intervals import END_TOLERANCE
from ...records.profiles import ProfileRecord


def to_ensemble(results: Sequence[ProfileRecord]) -> Ensemble:
    """The fit and the points of the profiles under their thresholds, as pyPESTO's free vectors."""
    if not results:
        raise InputError("The report has no profiles, whose points would make the ensemble.")
    infos = results[0].problem.parameters
    bases = np.array([LOG_BASES[info.scale] for info in infos.values()])
    points = np.vstack([block for result in results for block in _points(result)])
    first = np.sort(np.unique(points, axis=0, return_index=True)[1])
    lower = [-np.inf if each.lower_bound is None else each.lower_bound for each in infos.values()]
    upper = [np.inf if each.upper_bound is None else each.upper_bound for each in infos.values()]
    return Ensemble(
        to_scaled(points[first], bases).T,
        x_names=list(infos),
        lower_bound=np.nan_to_num(to_scaled(np.array(lower), bases), nan=-np.inf, neginf=-np.inf),
        upper_bound=to_scaled(np.array(upper), bases),
    )


def _points(result: ProfileRecord) -> Iterator[Matrix]:
    """Not the search's pool, which also has rejected optima, and no objectives to tell them by."""
    ids = list(result.problem.parameters)
    yield np.array([[result.fit.parameters[name] for name in ids]])
    for profile in result.profiles.values():
        path = profile.path
        inside = path.statistics <= (1 + 2 * END_TOLERANCE) * profile.threshold
        yield np.column_stack([path.parameters[name] for name in ids])[inside]
