"""The report: any results of one problem, and what they say together."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from ..core.errors import InputError
from ..core.vocabulary import SAME_FIT, Verdict
from .adequacy import FitCheck
from .bands import BandRecord
from .base import Floats, Record
from .context import Analysis, Cost, Fit, ProblemInfo
from .findings import Finding, find
from .plan import PlanRecord
from .profiles import Interval, Profile, ProfileRecord, Traced, by_name, traced
from .rank import RankRecord
from .reduction import ReductionRecord
from .regions import RegionRecord

Section = ProfileRecord | RankRecord | BandRecord | RegionRecord | PlanRecord


def is_better(one: Analysis, other: Analysis) -> bool:
    """Whether the first result stands on a clearly better fit than the second."""
    best, rows = one.fit.objective, one.problem.measurements
    if one.problem.is_sum_of_squares and rows:
        # Its log-likelihood is −n/2 · log S, whatever the data's units.
        return other.fit.objective > best * math.exp(2 * SAME_FIT / rows)
    # An objective of unknown units may be small throughout.
    return other.fit.objective > best + min(SAME_FIT, max(1e-3 * abs(best), 1e-6))


class ReportRecord(Record):
    """Results of one problem, each kept whole."""

    problem: ProblemInfo
    profiles: list[ProfileRecord] = []
    ranks: list[RankRecord] = []
    bands: list[BandRecord] = []
    regions: list[RegionRecord] = []
    plans: list[PlanRecord] = []

    @classmethod
    def of(cls, *results: "Section | ReportRecord") -> Self:
        """A report of these results and reports, with each result once."""
        sections: list[Section] = []
        for result in results:
            if not isinstance(result, Section | ReportRecord):
                raise InputError(
                    "A report takes profiles, ranks, bands, regions, plans and other reports, "
                    f"not a {type(result).__module__}.{type(result).__name__}."
                )
            parts = result.sections if isinstance(result, ReportRecord) else [result]
            sections += [part for part in parts if part not in sections]
        if not sections:
            raise InputError("A report needs at least one result.")
        problem = sections[0].problem
        for other in (section.problem for section in sections):
            if other.hash != problem.hash:
                raise InputError(
                    f"These results are of different problems, {problem.name!r} (hash "
                    f"{problem.hash[:12]}) and {other.name!r} (hash {other.hash[:12]}). Only "
                    "results of the same model, data and bounds go in one report."
                )
        return cls(
            problem=problem,
            profiles=[part for part in sections if isinstance(part, ProfileRecord)],
            ranks=[part for part in sections if isinstance(part, RankRecord)],
            bands=[part for part in sections if isinstance(part, BandRecord)],
            regions=[part for part in sections if isinstance(part, RegionRecord)],
            plans=[part for part in sections if isinstance(part, PlanRecord)],
        )

    def merge(self, other: "Section | ReportRecord") -> Self:
        """A new report with the results of both."""
        return self.of(self, other)

    @property
    def sections(self) -> list[Section]:
        """Every result in the report."""
        return [*self.profiles, *self.ranks, *self.bands, *self.regions, *self.plans]

    @property
    def analyses(self) -> list[Analysis]:
        """The results that stand on a fit and a threshold."""
        return [*self.profiles, *self.bands, *self.regions, *self.plans]

    @property
    def provisional(self) -> bool:
        """Whether any result is from a run that had not finished."""
        return any(analysis.provisional for analysis in self.analyses)

    def is_outdated(self, analysis: Analysis) -> bool:
        """Whether another result of the report found a better fit than this one's."""
        return any(is_better(other, analysis) for other in self.analyses)

    @property
    def fit(self) -> Fit | None:
        """The best fit of any result, from the most starts. None in a report of ranks alone."""
        fits = [part.fit for part in self.analyses if not self.is_outdated(part)]
        return max(fits, key=lambda fit: 0 if fit.starts is None else fit.starts.size, default=None)

    @property
    def check(self) -> FitCheck | None:
        """The tests of the best fit's residuals, if a result has made them."""
        current = (part.check for part in self.profiles if not self.is_outdated(part))
        return next(filter(None, current), None)

    @property
    def reduction(self) -> ReductionRecord | None:
        """The steps that led to this problem, if `reduce` has made the report."""
        return next(filter(None, (part.reduction for part in self.profiles)), None)

    @property
    def cost(self) -> Cost:
        """The cost of all results together."""
        return sum((section.cost for section in self.sections), Cost())

    def _grouped(self, *, parameters: bool) -> dict[str, list[Traced]]:
        groups: dict[str, list[Traced]] = {}
        for result in self.profiles:
            for item in traced(result):
                if item.is_parameter == parameters:
                    groups.setdefault(item.name, []).append(item)
        return {name: sorted(items, key=self._precedence) for name, items in groups.items()}

    def _precedence(self, item: Traced) -> tuple[bool, ...]:
        is_inconclusive = item.profile.verdict == Verdict.INCONCLUSIVE
        return self.is_outdated(item.result), item.result.provisional, is_inconclusive

    @property
    def parameters(self) -> dict[str, Finding]:
        """The finding on each parameter that a profile or a rank has looked at."""
        profiles = self._grouped(parameters=True)
        return {
            name: find(name, profiles.get(name, []), self.ranks)
            for name in self.problem.parameters
            if name in profiles or any(name in rank.verdicts for rank in self.ranks)
        }

    @property
    def predictions(self) -> dict[str, Finding]:
        """The finding on each prediction."""
        profiles = self._grouped(parameters=False)
        return {label: find(label, items, []) for label, items in profiles.items()}

    def _leading(self) -> dict[str, Profile]:
        findings = by_name(self.parameters, self.predictions)
        return {name: found.profile for name, found in findings.items() if found.profile}

    @property
    def intervals(self) -> dict[str, Interval]:
        """The outer ends of each profiled parameter and prediction."""
        return {name: profile.interval for name, profile in self._leading().items()}

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """The profile's verdict on each. `parameters` has the merged axes."""
        return {name: profile.verdict for name, profile in self._leading().items()}


def known_points(analysis: Analysis, ids: Sequence[str], defaults: Mapping[str, float]) -> Floats:
    """A result's fit, pool and witnesses, with a column for each of `ids`, in linear units."""
    own = list(analysis.problem.parameters)
    named = [analysis.fit.parameters]
    blocks = [analysis.search.pool] if analysis.search else []
    if isinstance(analysis, ProfileRecord):
        named += [
            end.witness for each in analysis.profiles.values() for end in (each.lower, each.upper)
        ]
    if isinstance(analysis, BandRecord):
        blocks += [
            w for band in analysis.bands for w in (band.lower_witnesses, band.upper_witnesses)
        ]
    points = np.vstack([[[point[name] for name in own] for point in named], *blocks])
    columns = dict(zip(own, points.T, strict=True))
    return np.column_stack(
        [columns.get(name, np.full(len(points), defaults[name])) for name in ids]
    )
