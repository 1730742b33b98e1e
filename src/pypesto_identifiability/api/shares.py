"""The shares of the data sets, added to labelled profiles."""

from collections.abc import Mapping

import numpy as np

from ..adapters.data_sets import data_set_names
from ..core.evidence import Evidence
from ..core.inference import Inference
from ..core.likelihood.box import Matrix
from ..core.notes import Code
from ..core.profile.shares import adding_up, rises
from ..records.profiles import Profile
from ..records.shares import NEW_MEASUREMENT, OTHERS, PRIOR, prior_ends
from .context import Context
from .result_fields import note

# A profile names so many data sets and sums the rest: with hundreds of parameters and of data
# sets, all would outweigh the rest of the report.
MOST_SHARES = 50


def with_shares(
    context: Context,
    inference: Inference,
    evidence: Mapping[str, Evidence],
    profiles: Mapping[str, Profile],
) -> dict[str, Profile]:
    """The profiles with their shares, where the objective gives its single measurements."""
    estimation = context.estimation
    if estimation.terms is None or not profiles:
        return dict(profiles)
    reserved = (PRIOR, OTHERS, NEW_MEASUREMENT)
    labels = [f"{name} (data)" if name in reserved else name for name in data_set_names(estimation)]
    labels += [NEW_MEASUREMENT] * (len(inference.box) > len(estimation.ids))
    numbers = {name: number for number, name in enumerate(dict.fromkeys(labels))}
    names = [*numbers, PRIOR] if estimation.has_priors else list(numbers)
    paths = [evidence[name].points() for name in profiles]
    points = [point for path in paths for point in path]
    # The only share needs no simulation.
    found = np.zeros((len(points), 1))
    if len(names) > 1:
        found = rises(inference, points, np.array([numbers[name] for name in labels]))[
            :, : len(names)
        ]
    parts = np.split(found, np.cumsum([len(path) for path in paths[:-1]], dtype=int))
    return {
        name: _with_largest(profile, names, part)
        for (name, profile), part in zip(profiles.items(), parts, strict=True)
    }


def _with_largest(profile: Profile, names: list[str], shares: Matrix) -> Profile:
    """The largest share comes first."""
    sizes = np.nan_to_num(abs(shares)).max(axis=0)
    order = np.argsort(-sizes, kind="stable").tolist()
    kept = [i for place, i in enumerate(order) if place < MOST_SHARES or names[i] == PRIOR]
    keys, columns = [names[i] for i in kept], shares[:, kept]
    if len(kept) < len(names):
        keys, columns = [*keys, OTHERS], np.c_[columns, np.delete(shares, kept, axis=1).sum(axis=1)]
    columns = adding_up(columns, profile.path.statistics, profile.threshold)
    profile = Profile(**dict(profile, shares=dict(zip(keys, columns.T, strict=True))))
    notes = [note(Code.SET_BY_PRIOR, side=side) for side in prior_ends(profile)]
    return profile.model_copy(update={"notes": [*profile.notes, *notes]})
