"""The confidence set of a prediction that has no limit on a side, such as a ratio's two rays."""

from itertools import pairwise
from math import inf, isfinite

import numpy as np

from ..core.notes import Code
from .profiles import Path, Profile
from .words import digits_between, listed, number

# A figure shows this much of a ray, in multiples of the span of the estimate and the finite ends.
SHOWN_SPANS = 3


def limits(profile: Profile) -> list[tuple[float, float]]:
    """The pieces, with an infinite end in place of the value reached where there is no limit."""
    sides = {note.values["side"] for note in profile.notes if note.code == Code.NO_LIMIT}
    edges = [edge for piece in profile.pieces for edge in piece]
    edges[0], edges[-1] = (
        (-inf if "lower" in sides else edges[0]),
        (inf if "upper" in sides else edges[-1]),
    )
    return list(zip(edges[::2], edges[1::2], strict=True))


def is_unbounded(profile: Profile) -> bool:
    return limits(profile) != profile.pieces


def pieces_in_words(profile: Profile) -> str:
    """As in 'up to -5.007 and from 1.487 up', or '1 to 2 and 3 to 4'."""
    pieces = limits(profile)
    finite = [edge for piece in pieces for edge in piece if isfinite(edge)]
    # Enough for the narrowest piece or gap.
    digits = max((digits_between(*pair) for pair in pairwise(finite)), default=4)
    forms = {(True, True): "{} to {}", (False, True): "up to {1}", (True, False): "from {0} up"}
    return listed(
        [
            forms.get((isfinite(low), isfinite(high)), "all values").format(
                number(low, digits), number(high, digits)
            )
            for low, high in pieces
        ]
    )


def cropped(profile: Profile) -> Profile:
    """For a figure: without the huge values next to a pole, which would dwarf all others."""
    if not is_unbounded(profile):
        return profile
    path, edges = profile.path, np.ravel(limits(profile))
    marks = np.append(edges[np.isfinite(edges)], profile.estimate)
    # The whole line has no end to go by, so half of its points set the scale.
    reach = SHOWN_SPANS * np.ptp(marks) or np.median(abs(path.values - profile.estimate))
    first, last = path.values.searchsorted([marks.min() - reach, marks.max() + reach], "right")
    # Each ray keeps a point beside its end.
    first = max(min(first, path.values.searchsorted(marks.min()) - 1), 0)
    rows = slice(first, max(last, path.values.searchsorted(marks.max(), "right") + 1))
    values, statistics = path.values[rows], path.statistics[rows]
    shown = Path(
        values=values,
        statistics=statistics,
        objectives=path.objectives[rows],
        slopes=path.slopes[rows],
        parameters={name: each[rows] for name, each in path.parameters.items()},
        failed=path.failed[(values[0] <= path.failed) & (path.failed <= values[-1])],
    )
    ends = {
        side: end.model_copy(update={"reached": values[place], "statistic": statistics[place]})
        for side, end, place in (("lower", profile.lower, 0), ("upper", profile.upper, -1))
    }
    pieces = np.clip(profile.pieces, values[0], values[-1]).tolist()
    shares = {name: each[rows] for name, each in profile.shares.items()}
    return profile.model_copy(update={"path": shown, "pieces": pieces, "shares": shares, **ends})
