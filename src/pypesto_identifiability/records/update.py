"""A report brought up to date: a new result replaces only one of its quantity and threshold."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from .bands import Band, BandRecord
from .context import Analysis
from .plan import PlanRecord
from .profiles import ProfileRecord
from .regions import RegionRecord
from .report import ReportRecord, Section, is_better

A = TypeVar("A", bound=Analysis)


def updated(earlier: ReportRecord, new: ReportRecord) -> ReportRecord:
    """The new results, and after them all that they leave of the earlier ones."""
    finished = [each for each in earlier.profiles if not each.provisional]
    if new.provisional and finished:
        # Nor does a provisional result stand beside a finished one of its quantity.
        profiles = [
            left
            for each in new.profiles
            for left in (_profiles_left(each, finished) if each.provisional else [each])
        ]
        new = new.model_copy(update={"profiles": profiles})
    return ReportRecord.of(new, *_left(earlier, new))


def _left(earlier: ReportRecord, new: ReportRecord) -> Iterator[Section]:
    for profiles in earlier.profiles:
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
    parameters = {
        name: profile
        for name, profile in old.parameters.items()
        if not any(name in new.parameters for new in rivals)
    }
    predictions = {}
    definitions: dict[str, str] = {}
    for label, profile in old.predictions.items():
        name, meaning = label, old.definitions.get(label)
        # A label may be used again for something else. The old prediction then says what it is.
        if meaning and any(new.definitions.get(label, meaning) != meaning for new in news):
            name = f"{label} [{meaning}]"
        if not any(
            name in (other, f"{other} [{new.definitions.get(other)}]")
            for new in rivals
            for other in new.predictions
        ):
            predictions[name] = profile
            definitions |= {name: meaning} if meaning else {}
    if parameters or predictions:
        left = {"parameters": parameters, "predictions": predictions, "definitions": definitions}
        yield old.model_copy(update=left)


def _covers(new: Band, old: Band) -> bool:
    # A steady state is NaN, which equals nothing.
    times, wanted = (np.nan_to_num(band.times, nan=np.inf) for band in (new, old))
    same = (new.title, new.over) == (old.title, old.over)
    return same and bool(np.isin(wanted, times).all())


def _bands_left(old: BandRecord, news: Sequence[BandRecord]) -> Iterator[BandRecord]:
    rivals = [new for new in _rivals(old, news) if (new.kind, new.given) == (old.kind, old.given)]
    newer = [band for new in rivals for band in new.bands]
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


def _region_left(old: RegionRecord, news: Sequence[RegionRecord]) -> Iterator[RegionRecord]:
    levels = {
        contour.level
        for new in _rivals(old, news, ignored={"level"})
        if (new.kind, set(new.parameter_ids)) == (old.kind, set(old.parameter_ids))
        for contour in new.contours
    }
    if contours := [contour for contour in old.contours if contour.level not in levels]:
        yield old.model_copy(update={"contours": contours})
