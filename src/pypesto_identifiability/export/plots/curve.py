"""A profile as a smooth curve through its stored values and slopes."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...core.vocabulary import Status
from ...records.base import Floats
from ...records.profiles import Profile

# The points drawn between two stored ones; fewer where those are many anyway.
_BETWEEN, _ENOUGH = 16, 200
# A tangent rises by this share of the threshold, within this share of the profile's width.
_RISE, _REACH = 0.3, 0.25
# An end further below the threshold than this share of it is a jump, and no crossing.
_CROSSING = 0.02


class DrawnCurve(NamedTuple):
    """Values in linear units, and the statistic at each. NaN parts one line from the next."""

    values: Floats
    statistics: Floats


def monotone(x: Floats, y: Floats, slopes: Floats, at: Floats) -> Floats:
    """The curve through points and their slopes that has no extremum between two of them.

    It is Hermite's cubic, and so exact for a parabola, until the slopes at a stretch's ends sum
    to three times its mean slope. Past that a cubic may overshoot, and a denominator holds it
    back while the slopes are kept. A slope against the direction of its stretch counts as 0.
    """
    left = np.clip(np.searchsorted(x, at) - 1, 0, x.size - 2)
    gap, rise = x[left + 1] - x[left], y[left + 1] - y[left]
    t = (at - x[left]) / gap
    per_rise = np.divide(gap, rise, out=np.zeros_like(gap), where=abs(rise) > 1e-100)
    first, second = (np.clip(slopes[side] * per_rise, 0, 1e12) for side in (left, left + 1))
    tension = np.maximum(3, first + second)
    share = t**3 + (tension - second) * t**2 * (1 - t) + first * t * (1 - t) ** 2
    return y[left] + rise * share / (1 + (tension - 3) * t * (1 - t))


def _stretches(profile: Profile) -> list[tuple[Floats, Floats, Floats]]:
    """Each piece's points and slopes, on the scale of the plot's axis."""
    path, is_log = profile.path, profile.scale != "lin"
    with np.errstate(divide="ignore", invalid="ignore"):
        x = np.log(path.values) if is_log else path.values
    slopes = path.slopes * path.values if is_log else path.slopes
    usable = np.flatnonzero(np.isfinite(x + path.statistics))
    usable = usable[np.unique(x[usable], return_index=True)[1]]
    gaps = [(one[1] + other[0]) / 2 for one, other in pairwise(profile.pieces)]
    found = []
    for part in np.split(usable, np.searchsorted(path.values[usable], gaps)):
        if part.size > 1:
            own, y = x[part], path.statistics[part]
            # Without derivatives, the neighbours give a point its slope.
            guessed = np.gradient(y, own, edge_order=2 if part.size > 2 else 1)
            found.append((own, y, np.where(np.isfinite(slopes[part]), slopes[part], guessed)))
    return found


def _joined(profile: Profile, lines: list[tuple[Floats, Floats]]) -> DrawnCurve:
    x, y = np.hstack([np.empty((2, 0)), *(np.c_[np.array(line), [np.nan] * 2] for line in lines)])
    return DrawnCurve(x if profile.scale == "lin" else np.exp(x), y)


def smooth(profile: Profile) -> DrawnCurve:
    """The profile over each of its pieces."""
    lines = []
    for x, y, slopes in _stretches(profile):
        count = max(2, min(_BETWEEN, _ENOUGH // x.size))
        at = np.append(np.linspace(x[:-1], x[1:], count, endpoint=False, axis=1), x[-1])
        lines.append((at, monotone(x, y, slopes, at)))
    return _joined(profile, lines)


def tangents(
    profile: Profile, bounds: tuple[float | None, float | None] = (None, None)
) -> DrawnCurve:
    """A short tangent past each crossing of the threshold, where no point is stored."""
    stretches, threshold, lines = _stretches(profile), profile.threshold, []
    with np.errstate(divide="ignore"):
        low, high = (
            limit if bound is None else bound if profile.scale == "lin" else np.log(bound)
            for bound, limit in zip(bounds, (-np.inf, np.inf), strict=True)
        )
    for i, (x, y, slopes) in enumerate(stretches):
        for place, outward, end in ((0, -1, profile.lower), (-1, 1, profile.upper)):
            is_outer = not 0 <= i + outward < len(stretches)
            crosses = end.status in (Status.CROSSED, Status.BOX) or not is_outer
            if crosses and y[place] > (1 - _CROSSING) * threshold and slopes[place] * outward > 0:
                room = _REACH * (stretches[-1][0][-1] - stretches[0][0][0])
                if not is_outer:
                    room = min(room, abs(stretches[i + outward][0][~place] - x[place]) / 3)
                step = outward * min(_RISE * threshold / abs(slopes[place]), room)
                along = np.array([x[place], np.clip(x[place] + step, low, high)])
                lines.append((along, y[place] + slopes[place] * (along - x[place])))
    return _joined(profile, lines)
