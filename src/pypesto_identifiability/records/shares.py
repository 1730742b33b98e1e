"""What the shares of a profile say: which data sets set each end."""

from typing import NamedTuple

import numpy as np

from ..core.vocabulary import Status
from .profiles import Profile
from .words import listed

# The shares that are no data set.
PRIOR, OTHERS, NEW_MEASUREMENT = "prior", "other data sets", "new measurement"
# An end is attributed to the fewest data sets that make up this part of the positive shares there.
# A sentence names at most so many.
MOST_OF_THE_RISE, MOST_NAMED = 0.8, 3


class Support(NamedTuple):
    """The data sets that mainly set an end, and their part of all shares that are above 0 there."""

    names: list[str]
    part: float


def supports(profile: Profile) -> dict[str, Support]:
    """For "lower" and "upper", where the profile crosses the threshold."""
    found = {}
    for side, end, place in (("lower", profile.lower, 0), ("upper", profile.upper, -1)):
        # A share below 0 is of data that fit better there, and so do not limit the interval.
        pushes = np.maximum([share[place] for share in profile.shares.values()], 0)
        if end.status is Status.CROSSED and pushes.sum() > 0:
            order = np.argsort(-pushes, kind="stable")
            parts = np.cumsum(pushes[order]) / pushes.sum()
            count = int(np.searchsorted(parts, MOST_OF_THE_RISE)) + 1
            names = list(profile.shares)
            found[side] = Support([names[i] for i in order[:count]], float(parts[count - 1]))
    return found


def prior_ends(profile: Profile) -> list[str]:
    """The sides whose end only the prior sets."""
    return [side for side, support in supports(profile).items() if support.names == [PRIOR]]


def share_sentence(profile: Profile) -> str:
    """Which data set the ends. An end that only the prior sets has a note instead."""
    found = supports(profile) if len(profile.shares) > 1 else {}
    sources = {
        side: _source(support) for side, support in found.items() if support.names != [PRIOR]
    }
    if len(sources) == 2 and sources["lower"] == sources["upper"]:
        return f"Both ends are set mainly by {sources['lower']}."
    parts = [f"{side} end is set mainly by {source}" for side, source in sources.items()]
    return f"The {'; the '.join(parts)}." if parts else ""


def _source(support: Support) -> str:
    names = support.names
    if len(names) > MOST_NAMED or OTHERS in names:
        return "many data sets together"
    if names == [NEW_MEASUREMENT]:
        return "the noise of the new measurement"
    if len(names) == 1:
        return f"one data set, {names[0]}"
    return listed([f"the {n}" if n in (PRIOR, NEW_MEASUREMENT) else n for n in sorted(names)])
