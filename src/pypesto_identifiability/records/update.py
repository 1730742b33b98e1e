"""A report brought up to date: a new result replaces only one of its quantity and threshold.

Nor does it replace one with a witness that it lacks.
"""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from .bands import Band, BandRecord
from .context import Analysis
from .identity import is_better
from .plan import PlanRecord
from .profiles import Profile, ProfileRecord, combination_profiles, named_profiles
from .regions import Contour, RegionRecord
from .report import ReportRecord, Section
from .witnesses import SAME_END, Points, supported

A = TypeVar("A", bound=Analysis)
# The share by which the areas of two tracings of one region may differ.
_SAME_AREA = 0.02


def updated(earlier: ReportRecord, new: ReportRecord) -> ReportRecord:
    """The new results, and after them all that they leave of the problem's earlier ones."""
    # The fit of a run that had no interval yet gives way to any other result.
    if not all(each.is_fit_alone for each in earlier.analyses):
        profiles = [each for each in new.profiles if not each.is_fit_alone]
        new = new.model_copy(update={"profiles": profiles})
    finished = [each for each in earlier.profiles if not each.provisional]
    if new.provisional and finished:
        # Nor does a provisional result stand beside a finished one of its quantity.
        profiles = [
            left
            for each in new.profiles
            for left in (_profiles_left(each, finished) if each.provisional else [each])
        ]
        new = new.model_copy(update={"profiles": profiles})
    bands = [_with_earlier_edges(each, earlier.bands) for each in new.bands]
    sections = new.model_copy(update={"bands": bands}).sections
    left = [each for each in _left(earlier, new) if each not in sections]
    return ReportRecord.from_sections(sections + left)


def _left(earlier: ReportRecord, new: ReportRecord) -> Iterator[Section]:
    for profiles in earlier.profiles:
        if profiles.is_fit_alone and not new.analyses:
            yield profiles
        yield from _profiles_left(profiles, new.profiles)
    designs = {rank.design for rank in new.ranks}
    yield from (rank for rank in earlier.ranks if rank.design not in designs)
    for bands in earlier.bands:
        yield from _bands_left(bands, new.bands)
    for region in earlier.regions:
        yield from _region_left(region, new.regions)
    yield from (plan for plan in earlier.plans if not _is_replanned(plan, new.plans))


def _rivals(old: A, news: Sequence[A], ignored: set[str] | None = None) -> list[A]:
    """The new results that may replace parts of an old one."""
    rule = old.threshold_rule.model_dump(exclude=ignored)
    return [
        new
        for new in news
        if new.threshold_rule.model_dump(exclude=ignored) == rule
        and (old.provisional or not new.provisional)
        # A quick run must not cost a thorough one. Other software may compute another objective.
        and (
            old.provisional
            or not is_better(old, new)
            or old.provenance.versions != new.provenance.versions
        )
    ]


def _profiles_left(old: ProfileRecord, news: Sequence[ProfileRecord]) -> Iterator[ProfileRecord]:
    rivals = _rivals(old, news)

    def refutes(kind: str, name: str, profile: Profile) -> bool:
        empty: dict[str, object] = {"parameters": {}, "predictions": {}, "combinations": {}}
        alone = old.model_copy(update=empty | {kind: {name: profile}})
        stored = [Points.of(alone)]
        return any(supported(item, stored) is not item for item in refuted)

    points = [Points.of(old)]
    refuted = [
        item
        for new in rivals
        for item in (*named_profiles(new), *combination_profiles(new))
        if supported(item, points) is not item
    ]
    parameters = {
        name: profile
        for name, profile in old.parameters.items()
        if not any(name in new.parameters for new in rivals) or refutes("parameters", name, profile)
    }
    predictions = {}
    definitions: dict[str, str] = {}
    for label, profile in old.predictions.items():
        name, meaning = label, old.definitions.get(label)
        # A label may be used again for something else. The old prediction then says what it is.
        if meaning and any(new.definitions.get(label, meaning) != meaning for new in news):
            name = f"{label} [{meaning}]"
        if refutes("predictions", label, profile) or not any(
            name in (other, f"{other} [{new.definitions.get(other)}]")
            for new in rivals
            for other in new.predictions
        ):
            predictions[name] = profile
            definitions |= {name: meaning} if meaning else {}
    combinations = {
        name: profile
        for name, profile in old.combinations.items()
        if not any(name in new.combinations or is_better(new, old) for new in rivals)
        or refutes("combinations", name, profile)
    }
    if parameters or predictions or combinations:
        left = {"parameters": parameters, "predictions": predictions, "definitions": definitions}
        yield old.model_copy(update={**left, "combinations": combinations})


def _covers(new: Band, old: Band) -> bool:
    # A steady state is NaN, which equals nothing.
    times, wanted = (np.nan_to_num(band.times, nan=np.inf) for band in (new, old))
    same = (new.title, new.over) == (old.title, old.over)
    return same and bool(np.isin(wanted, times).all())


def _band_rivals(old: BandRecord, news: Sequence[BandRecord]) -> list[BandRecord]:
    return [new for new in _rivals(old, news) if (new.kind, new.given) == (old.kind, old.given)]


def _with_earlier_edges(new: BandRecord, olds: Sequence[BandRecord]) -> BandRecord:
    """With the edges of the bands that it replaces, where those lie further out."""
    bands = new.bands
    for old in olds:
        if _band_rivals(old, [new]) and not (is_better(new, old) or is_better(old, new)):
            for other in old.bands:
                bands = [_widened(band, other) if _covers(band, other) else band for band in bands]
    return new.model_copy(update={"bands": bands})


def _widened(new: Band, old: Band) -> Band:
    times, wanted = (np.nan_to_num(band.times, nan=np.inf) for band in (new, old))
    rows = (times[:, None] == wanted).argmax(axis=0)
    margins = SAME_END * (new.upper - new.lower)[rows]
    # Two functions may have one name, and a bootstrap gives another threshold each time.
    holds = abs(old.estimate - new.estimate[rows]) <= margins
    holds &= old.thresholds <= (1 + SAME_END) * new.thresholds[rows]
    fields = dict(new)
    for side, direction in (("lower", -1), ("upper", 1)):
        further = holds & (direction * (getattr(old, side) - getattr(new, side)[rows]) > margins)
        for name in (side, f"{side}_status", f"{side}_witnesses"):
            column = np.array(fields[name], object)
            column[rows[further]] = np.array(getattr(old, name), object)[further]
            fields[name] = column.tolist()
    return Band(**fields)


def _bands_left(old: BandRecord, news: Sequence[BandRecord]) -> Iterator[BandRecord]:
    newer = [band for new in _band_rivals(old, news) for band in new.bands]
    if bands := [band for band in old.bands if not any(_covers(new, band) for new in newer)]:
        yield old.model_copy(update={"bands": bands})


def _is_replanned(old: PlanRecord, news: Sequence[PlanRecord]) -> bool:
    """Whether a new plan answers the same question: the same targets, candidates and set size."""

    def question(plan: PlanRecord) -> tuple[object, ...]:
        targets = {name: target.definition for name, target in plan.targets.items()}
        offered = {
            name: [each.definition for each in rows] for name, rows in plan.candidates.items()
        }
        return targets, offered, len(plan.best_set)

    return any(question(new) == question(old) for new in _rivals(old, news))


def _is_larger(old: Contour, new: Contour) -> bool:
    """Whether the new one has missed a part. An incomplete contour has no area."""
    is_inside = old.threshold <= (1 + SAME_END) * new.threshold
    return is_inside and (old.area or 0) > (1 + _SAME_AREA) * (new.area or 0)


def _region_left(old: RegionRecord, news: Sequence[RegionRecord]) -> Iterator[RegionRecord]:
    newer = [
        (contour, is_better(new, old))
        for new in _rivals(old, news, ignored={"level"})
        if (new.kind, set(new.parameter_ids)) == (old.kind, set(old.parameter_ids))
        for contour in new.contours
    ]
    contours = [
        each
        for each in old.contours
        if not any(
            new.level == each.level and (is_refitted or not _is_larger(each, new))
            for new, is_refitted in newer
        )
    ]
    if contours:
        yield old.model_copy(update={"contours": contours})
