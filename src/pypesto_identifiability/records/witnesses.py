"""A report's profiles, each as wide as the witnesses of all its results show it to be.

A point that the data do not reject is a witness for every parameter, whichever run found it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from ..core.notes import Code
from ..core.vocabulary import Status, Verdict
from .bands import BandRecord
from .base import Floats, Note
from .context import Analysis
from .identity import is_better
from .profiles import (
    CombinationProfile,
    End,
    NamedProfile,
    Path,
    Profile,
    ProfileRecord,
    named_profiles,
)
from .rays import cropped

# Two ends are one within this share of their piece's width, and two thresholds within this share.
SAME_END = 1e-3
# A witness of another quantity counts if the profile would pass over it by this share of the
# threshold. Less may be the error of a refit.
CLEAR_RISE = 0.02
# The definition of a prediction by a Python function, perhaps with a factor and a σ.
_FUNCTION = re.compile(r"(new measurement of )?(\S+ × \()?\w+\)?(, .*)?")
_SIDES: tuple[Literal["lower", "upper"], ...] = ("lower", "upper")


class _Witness(NamedTuple):
    value: float
    statistic: float
    parameters: dict[str, float]


@dataclass(frozen=True)
class Points:
    """Parameter sets that a result has stored, with their statistics from its own fit."""

    result: Analysis
    # One row for each point, one column for each estimated parameter, in linear units.
    parameters: Floats
    statistics: Floats

    @classmethod
    def of(cls, result: Analysis, profiles: Sequence[Profile] | None = None) -> "Points":
        """The fit and the points of the paths and band edges; with `profiles`, only theirs."""
        ids = list(result.problem.parameters)
        blocks: list[Floats] = []
        statistics: list[Floats] = []
        if profiles is None:
            blocks.append(np.array([[result.fit.parameters[name] for name in ids]]))
            statistics.append(np.zeros(1))
            profiles = result.every_profile if isinstance(result, ProfileRecord) else []
        for path in (each.path for each in profiles):
            unknown = np.full(len(path.values), np.nan)
            blocks.append(np.column_stack([path.parameters.get(name, unknown) for name in ids]))
            statistics.append(path.statistics)
        for band in result.bands if isinstance(result, BandRecord) else ():
            blocks += [band.lower_witnesses, band.upper_witnesses]
            statistics += [band.thresholds] * 2
        return cls(result, np.vstack(blocks), np.concatenate(statistics))


def once_each(
    items: Sequence[NamedProfile], stored: Sequence[Points], is_outdated: Callable[[Analysis], bool]
) -> list[NamedProfile]:
    """Each profile as `supported` gives it. One that grows gives way to a peer that has it all."""
    found = [item if is_outdated(item.result) else supported(item, stored) for item in items]
    listed = [new is old for new, old in zip(found, items, strict=True)]
    for index, item in enumerate(found):
        listed[index] = listed[index] or not any(
            (other.name, other.is_parameter) == (item.name, item.is_parameter)
            and are_peers(item, other)
            and not _reaches_beyond(item.profile, other.profile)
            for other in compress(found, listed)
        )
    return list(compress(found, listed))


def supported(item: NamedProfile, stored: Sequence[Points]) -> NamedProfile:
    """A profile with all that other results show its set to hold; itself if they add nothing."""
    profile = item.profile
    if profile.verdict == Verdict.CONSTANT:
        return item
    others = [points for points in stored if points.result is not item.result]
    for peer in (each for points in others for each in _same_quantity(item, points.result)):
        if are_peers(item, peer) and _reaches_beyond(peer.profile, profile):
            profile = _joined(profile, peer.profile)
    for points in others:
        for witness in _missed(item._replace(profile=profile), points):
            profile = _stretched(profile, witness)
    return item if profile is item.profile else item._replace(profile=profile)


def are_peers(one: NamedProfile, other: NamedProfile) -> bool:
    """Whether two profiles of a quantity are of one confidence set: by fit and by threshold."""
    return (
        one.result.threshold_rule == other.result.threshold_rule
        and not (is_better(one.result, other.result) or is_better(other.result, one.result))
        and abs(other.profile.threshold / one.profile.threshold - 1) <= CLEAR_RISE / 2
    )


def _same_quantity(item: NamedProfile, result: Analysis) -> Iterator[NamedProfile]:
    if not isinstance(result, ProfileRecord):
        return
    if item.is_parameter:
        if item.name in result.parameters:
            yield NamedProfile(item.name, result.parameters[item.name], result, True)
        return
    if isinstance(item.profile, CombinationProfile):
        if item.name in result.combinations:
            yield NamedProfile(item.name, result.combinations[item.name], result, False)
        return
    meaning = item.result.definitions.get(item.name)
    for other in named_profiles(result):
        if other.is_parameter or not meaning or result.definitions.get(other.name) != meaning:
            continue
        # A function is defined only by its name, so its value at the fit must agree too.
        gap = abs(other.profile.estimate - item.profile.estimate)
        # A ray's width says nothing about how exact the estimate is.
        width = min(high - low for low, high in cropped(item.profile).pieces)
        if gap <= SAME_END * width or not _FUNCTION.fullmatch(meaning):
            yield other


def _distances(profile: Profile, values: Floats) -> Floats:
    """How far each value lies outside the pieces; 0 where it is the same end, on either scale."""
    lows, highs = np.array(profile.pieces).T
    outside = np.maximum(lows - values[:, None], values[:, None] - highs)
    margins = np.tile(SAME_END * (highs - lows), (len(values), 1))
    with np.errstate(all="ignore"):
        by_decades = SAME_END * abs(np.log(highs / lows) * values[:, None])
    distances = np.where(outside > np.fmin(margins, by_decades), outside, 0).min(axis=1)
    # Beyond an end on its bound lie only the values past the horizon of an infinite one.
    distances[(values < lows[0]) & (profile.lower.status == Status.BOUND)] = 0
    distances[(values > highs[-1]) & (profile.upper.status == Status.BOUND)] = 0
    return distances


def _reaches_beyond(one: Profile, other: Profile) -> bool:
    inside = one.path.values[one.path.statistics <= one.threshold]
    return bool(_distances(other, np.concatenate([np.ravel(one.pieces), inside])).any())


def _united(pieces: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    united: list[tuple[float, float]] = []
    for low, high in sorted(pieces):
        if united and low <= united[-1][1]:
            low, top = united.pop()
            high = max(high, top)
        united.append((low, high))
    return united


def _joined(one: Profile, other: Profile) -> Profile:
    """The union of two sets. Each end comes whole, with its notes, from the one that has it."""
    if not _reaches_beyond(one, other):
        return other
    owners = {
        "lower": min(one, other, key=lambda each: each.lower.reached),
        "upper": max(one, other, key=lambda each: each.upper.reached),
    }
    ends: dict[str, End] = {side: getattr(owners[side], side) for side in _SIDES}
    pieces = _united([*one.pieces, *other.pieces])
    # An end that is not closed decides the verdict, and one that was given up does so first.
    worst = max(_SIDES, key=lambda s: (ends[s].status.gave_up, ends[s].status != Status.CROSSED))
    lead = owners[worst]
    verdict = lead.verdict
    is_closed = ends[worst].status == Status.CROSSED
    if is_closed and Verdict.INCONCLUSIVE not in (one.verdict, other.verdict):
        verdict = Verdict.IDENTIFIABLE

    def notes(field: str) -> list[Note]:
        own = [n for n in getattr(lead, field) if "side" not in n.values and n.code != Code.PIECES]
        return own + [
            n for s in _SIDES for n in getattr(owners[s], field) if n.values.get("side") == s
        ]

    counted = [Note(code=Code.PIECES, values={"count": len(pieces)})] * (len(pieces) > 1)
    path, shares = _joined_paths(one, other)
    fields = {"verdict": verdict, "pieces": pieces, "estimate": one.estimate, **ends}
    fields |= {"path": path, "shares": shares, "advice": notes("advice")}
    return lead.model_copy(update=fields | {"notes": counted + notes("notes")})


def _joined_paths(one: Profile, other: Profile) -> tuple[Path, dict[str, Floats]]:
    """Where both have points, those of the lower curve."""
    keeps = []
    for ours, theirs in ((one, other), (other, one)):
        values, path = ours.path.values, theirs.path
        lows, highs = np.array(theirs.pieces).T
        is_covered = ((lows <= values[:, None]) & (values[:, None] <= highs)).any(axis=1)
        is_lower = ours.path.statistics <= np.interp(values, path.values, path.statistics)
        keeps.append(~is_covered | is_lower | np.isin(values, ours.path.values[[0, -1]]))
    values = np.concatenate([one.path.values, other.path.values])
    rows = np.flatnonzero(np.concatenate(keeps))
    rows = rows[np.unique(values[rows], return_index=True)[1]]

    def column(ours: Floats, theirs: Floats) -> Floats:
        return np.concatenate([ours, theirs])[rows]

    def columns(ours: dict[str, Floats], theirs: dict[str, Floats]) -> dict[str, Floats]:
        same = ours.keys() == theirs.keys()
        return {name: column(ours[name], theirs[name]) for name in ours if same}

    path = Path(
        **{
            name: column(getattr(one.path, name), getattr(other.path, name))
            for name in ("values", "statistics", "objectives", "slopes")
        },
        parameters=columns(one.path.parameters, other.path.parameters),
        failed=np.union1d(one.path.failed, other.path.failed),
    )
    return path, columns(one.shares, other.shares)


def _statistics(points: Points, item: NamedProfile) -> Floats | None:
    """Those of another result's points, from the fit of `item` and in its units, if known."""
    source, target = points.result, item.result
    rule = source.threshold_rule
    if rule.statistic != target.threshold_rule.statistic:
        return None
    if rule.statistic != "sum_of_squares" or source.problem.is_sum_of_squares:
        return points.statistics + source.fit.objective - target.fit.objective
    # Each run has weighed the squares by its own σ, which only its threshold shows.
    profiles = named_profiles(source) if isinstance(source, ProfileRecord) else []
    if not profiles or rule != target.threshold_rule or is_better(target, source):
        return None
    theirs, ours = (
        each.calibration.asymptotic if each.calibration else each.threshold
        for each in (profiles[0].profile, item.profile)
    )
    return points.statistics * ours / theirs


def _with_values(item: NamedProfile, stored: Points) -> list[tuple[Points, Floats]]:
    """The stored points at which a quantity is known, with its values there."""
    columns = dict(zip(stored.result.problem.parameters, stored.parameters.T, strict=True))
    if item.is_parameter:
        return [(stored, columns[item.name])]
    if isinstance(item.profile, CombinationProfile):
        return [(stored, item.profile.form.values(columns))]
    profiles = (other.profile for other in _same_quantity(item, stored.result))
    return [(Points.of(stored.result, [each]), each.path.values) for each in profiles]


def _missed(item: NamedProfile, stored: Points) -> Iterator[_Witness]:
    """Of the points that refute a profile, the furthest in each stretch outside its pieces."""
    profile, ids = item.profile, list(stored.result.problem.parameters)
    for points, values in _with_values(item, stored):
        if (statistics := _statistics(points, item)) is None:
            continue
        distances = _distances(profile, values)
        # Where a profile is shallow, a point at the threshold may lie well beyond a right end.
        slopes = abs(np.nan_to_num(profile.path.slopes[[0, -1]], nan=1e150))
        rises = distances * np.where(values < profile.estimate, *slopes)
        margins = profile.threshold + rises - statistics
        is_missed = (distances > 0) & (margins > CLEAR_RISE * profile.threshold)
        is_missed &= statistics <= (1 + SAME_END) * profile.threshold
        is_missed &= np.isfinite(points.parameters).all(axis=1)
        rows = np.flatnonzero(is_missed)
        rows = rows[np.argsort(distances[rows], kind="stable")]
        stretches = np.searchsorted([low for low, _ in profile.pieces], values[rows])
        for row in dict(zip(stretches, rows, strict=True)).values():
            parameters = dict(zip(ids, points.parameters[row].tolist(), strict=True))
            yield _Witness(float(values[row]), float(statistics[row]), parameters)


def _stretched(profile: Profile, witness: _Witness) -> Profile:
    """Out to a witness. Nothing is known of the values around it, so no gap or end is claimed."""
    value, ends = witness.value, {}
    below = max((high for _, high in profile.pieces if high < value), default=value)
    above = min((low for low, _ in profile.pieces if low > value), default=value)
    if not profile.lower.reached <= value <= profile.upper.reached:
        ends["lower" if value < profile.lower.reached else "upper"] = End(
            status=Status.UNSETTLED,
            value=None,
            reached=value,
            statistic=witness.statistic,
            witness=witness.parameters,
        )
    stale = (Code.PIECES, Code.OUTREACHED)
    notes = [n for n in profile.notes if n.values.get("side") not in ends and n.code not in stale]
    fields = {
        "verdict": Verdict.INCONCLUSIVE,
        "pieces": _united([*profile.pieces, (below, above)]),
        "notes": [Note(code=Code.OUTREACHED, values={"value": value}), *notes],
        "advice": [],
    }
    return profile.model_copy(update=fields | ends)
