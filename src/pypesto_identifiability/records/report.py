"""The report: any results of one problem, and what they say together."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import PrivateAttr

from ..core.errors import InputError
from ..core.vocabulary import Verdict
from .adequacy import FitCheck
from .bands import BandRecord
from .base import Floats, Record
from .context import Analysis, Cost, Fit, ProblemInfo
from .findings import CombinationFinding, Finding, find
from .identity import is_better, odd_pair
from .plan import PlanRecord
from .profiles import (
    Interval,
    NamedProfile,
    ProfileRecord,
    by_name,
    combination_profiles,
    named_profiles,
)
from .rank import RankRecord
from .reduction import ReductionRecord
from .regions import RegionRecord
from .twins import Twin
from .witnesses import Points, once_each

Section = ProfileRecord | RankRecord | BandRecord | RegionRecord | PlanRecord
# The share of the way from an end to the next point of its profile.
_INSIDE = 0.02
_Findings = dict[str, Finding]
_Combined = dict[str, CombinationFinding]


class ReportRecord(Record):
    """Results of one problem, each kept whole."""

    problem: ProblemInfo
    profiles: list[ProfileRecord] = []
    ranks: list[RankRecord] = []
    bands: list[BandRecord] = []
    regions: list[RegionRecord] = []
    plans: list[PlanRecord] = []
    # The results when last read, and what they say of the parameters, predictions and combinations.
    _cache: tuple[list[Section], _Findings, _Findings, _Combined] = PrivateAttr(([], {}, {}, {}))

    @classmethod
    def of(cls, *results: "Section | ReportRecord") -> Self:
        """A report of these results and reports, with each result once."""
        for result in results:
            if not isinstance(result, Section | ReportRecord):
                raise InputError(
                    "A report takes profiles, ranks, bands, regions, plans and other reports, "
                    f"not a {type(result).__module__}.{type(result).__name__}."
                )
        groups = [each.sections if isinstance(each, ReportRecord) else [each] for each in results]
        if not any(groups):
            raise InputError("A report needs at least one result.")
        if pair := odd_pair(groups):
            one, other = pair
            cause = (
                f"{one.name!r} (hash {one.hash[:12]}) and {other.name!r} (hash {other.hash[:12]})"
                if one.hash != other.hash
                else f"two forms of {one.name!r} whose objectives differ at the same parameters"
            )
            raise InputError(
                f"These results are of different problems, {cause}. Only results of the same "
                "model, data and bounds go in one report."
            )
        sections: list[Section] = []
        for group in groups:
            sections += [part for part in group if part not in sections]
        return cls.from_sections(sections)

    @classmethod
    def from_sections(cls, sections: Sequence[Section]) -> Self:
        """A report of distinct results that are known to be of one problem."""
        return cls(
            problem=sections[0].problem,
            profiles=[part for part in sections if isinstance(part, ProfileRecord)],
            ranks=[part for part in sections if isinstance(part, RankRecord)],
            bands=[part for part in sections if isinstance(part, BandRecord)],
            regions=[part for part in sections if isinstance(part, RegionRecord)],
            plans=[part for part in sections if isinstance(part, PlanRecord)],
        )

    @property
    def sections(self) -> list[Section]:
        """Every result in the report."""
        return [*self.profiles, *self.ranks, *self.bands, *self.regions, *self.plans]

    @property
    def analyses(self) -> list[Analysis]:
        """The results that have a fit and a threshold."""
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
        checks = [part.check for part in self._current if part.check]
        return min(checks, key=lambda check: check.provisional, default=None)

    @property
    def reduction(self) -> ReductionRecord | None:
        """The steps that led to this problem, if `reduce` has made the report."""
        return next(filter(None, (part.reduction for part in self.profiles)), None)

    @property
    def cost(self) -> Cost:
        """The cost of all results together."""
        return sum((section.cost for section in self.sections), Cost())

    def _findings(self) -> tuple[_Findings, _Findings, _Combined]:
        """Those on the parameters, on the predictions and on the combinations."""
        sections = self.sections
        # A copy of a report has its cache, but may have other results.
        if list(map(id, self._cache[0])) != list(map(id, sections)):
            parameters, predictions, combinations = self._profiles_by_quantity()
            ranked = {name for rank in self.ranks for name in rank.verdicts}
            pending = {name for part in self.profiles for name in part.pending} - parameters.keys()
            self._cache = (
                sections,
                {
                    name: find(name, parameters.get(name, []), self.ranks, name in pending)
                    for name in self.problem.parameters
                    if name in parameters or name in ranked | pending
                },
                {label: find(label, items, []) for label, items in predictions.items()},
                {name: CombinationFinding.of(items) for name, items in combinations.items()},
            )
        return self._cache[1:]

    def _profiles_by_quantity(self) -> list[dict[str, list[NamedProfile]]]:
        """Of each kind of quantity, widened by the other results' witnesses."""
        analyses = self.analyses
        stored = [Points.of(each) for each in analyses] if len(analyses) > 1 else []
        items = [item for result in self.profiles for item in named_profiles(result)]
        parameters: dict[str, list[NamedProfile]] = {}
        predictions: dict[str, list[NamedProfile]] = {}
        for item in once_each(items, stored, self.is_outdated):
            group = parameters if item.is_parameter else predictions
            group.setdefault(item.name, []).append(item)
        combinations: dict[str, list[NamedProfile]] = {}
        items = [item for result in self._current for item in combination_profiles(result)]
        for item in once_each(items, stored, self.is_outdated):
            # One that a witness has opened is no longer known to be determined.
            if item.profile.verdict == Verdict.IDENTIFIABLE:
                combinations.setdefault(item.name, []).append(item)
        return [
            {name: sorted(own, key=self._precedence) for name, own in group.items()}
            for group in (parameters, predictions, combinations)
        ]

    def _precedence(self, item: NamedProfile) -> tuple[bool, ...]:
        is_inconclusive = item.profile.verdict == Verdict.INCONCLUSIVE
        return self.is_outdated(item.result), item.result.provisional, is_inconclusive

    @property
    def parameters(self) -> dict[str, Finding]:
        """The finding on each parameter that a profile or a rank has looked at, or is to."""
        return dict(self._findings()[0])

    @property
    def predictions(self) -> dict[str, Finding]:
        """The finding on each prediction."""
        return dict(self._findings()[1])

    @property
    def combinations(self) -> dict[str, CombinationFinding]:
        """The finding on each product or sum that is determined in place of its members."""
        return dict(self._findings()[2])

    @property
    def findings(self) -> dict[str, Finding]:
        """Those on the parameters, the predictions and the combinations, each by its name."""
        found = by_name(self.parameters, self.predictions)
        return found | {name: each for name, each in self.combinations.items() if name not in found}

    @property
    def symmetries(self) -> list[dict[str, int]]:
        """The exact scalings of the measured design: the power of λ for each member."""
        ranks = [rank for rank in self.ranks if rank.design == "observations"]
        found = [part.symmetries for part in ranks] + [part.symmetries for part in self.profiles]
        return max(found, key=len, default=[])

    @property
    def local_symmetries(self) -> list[dict[str, int]]:
        """Those of them that hold around the fit, but fail at some point far from it."""
        parts: list[RankRecord | ProfileRecord] = [*self.profiles]
        parts += [rank for rank in self.ranks if rank.design == "observations"]
        return [each for each in self.symmetries if any(each in p.local_symmetries for p in parts)]

    @property
    def twins(self) -> list[Twin]:
        """The other fits that are as good as the best one."""
        fit = self.fit
        results = sorted(self._current, key=lambda part: (-len(part.twins), part.fit is not fit))
        return list(results[0].twins) if results else []

    @property
    def _current(self) -> list[ProfileRecord]:
        return [part for part in self.profiles if not self.is_outdated(part)]

    @property
    def intervals(self) -> dict[str, Interval]:
        """The outer ends of each profiled parameter and prediction."""
        return {
            name: found.profile.interval if found.profile else Interval(None, None)
            for name, found in by_name(self.parameters, self.predictions).items()
            if found.verdict
        }

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """The profile's verdict on each. `parameters` has the merged axes."""
        findings = by_name(self.parameters, self.predictions)
        return {name: found.verdict for name, found in findings.items() if found.verdict}


def known_points(
    analysis: Analysis, ids: Sequence[str], defaults: Mapping[str, float], *, paths: bool = False
) -> Floats:
    """A result's fit, pool and witnesses, with a column for each of `ids`, in linear units.

    With `paths`, also every point of its profiles, and one just inside each end. A witness may lie
    a rounding error above the threshold of the next run, which would then not count it.
    """
    own = list(analysis.problem.parameters)
    named = [analysis.fit.parameters]
    blocks = [analysis.search.pool] if analysis.search else []
    for profile in analysis.every_profile if isinstance(analysis, ProfileRecord) else ():
        named += [profile.lower.witness, profile.upper.witness]
        if paths and len(path := Points.of(analysis, [profile]).parameters) > 1:
            blocks += [path, path[[0, -1]] + _INSIDE * (path[[1, -2]] - path[[0, -1]])]
    if isinstance(analysis, BandRecord):
        blocks.append(Points.of(analysis).parameters)
    points = np.vstack([[[point[name] for name in own] for point in named], *blocks])
    columns = dict(zip(own, points.T, strict=True))
    return np.column_stack(
        [columns.get(name, np.full(len(points), defaults[name])) for name in ids]
    )
