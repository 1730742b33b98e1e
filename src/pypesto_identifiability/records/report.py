"""The report: any results of one problem, and what they say together."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.vocabulary import Verdict
from .bands import BandResult
from .base import Result, Target
from .context import Analysis, Cost, Fit, ProblemInfo
from .findings import Finding, find
from .profiles import Interval, Profile, ProfileResult, Traced, by_name, traced
from .rank import RankResult
from .regions import RegionResult

if TYPE_CHECKING:
    import pypesto
    from matplotlib.figure import Figure

Section = ProfileResult | RankResult | BandResult | RegionResult


class Report(Result):
    """Results of one problem, each kept whole. Build one with `Report.of` or `Report.load`."""

    problem: ProblemInfo
    profiles: list[ProfileResult] = []
    ranks: list[RankResult] = []
    bands: list[BandResult] = []
    regions: list[RegionResult] = []

    @classmethod
    def of(cls, *results: "Section | Report") -> "Report":
        """A report of these results and reports, with each result once."""
        sections: list[Section] = []
        for result in results:
            if not isinstance(result, Section | Report):
                raise InputError(
                    "A report takes profiles, ranks, bands, regions and other reports, "
                    f"not a {type(result).__module__}.{type(result).__name__}."
                )
            parts = result.sections if isinstance(result, Report) else [result]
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
            profiles=[part for part in sections if isinstance(part, ProfileResult)],
            ranks=[part for part in sections if isinstance(part, RankResult)],
            bands=[part for part in sections if isinstance(part, BandResult)],
            regions=[part for part in sections if isinstance(part, RegionResult)],
        )

    def merge(self, other: "Section | Report") -> "Report":
        """A new report with the results of both."""
        return Report.of(self, other)

    @property
    def sections(self) -> list[Section]:
        """Every result in the report."""
        return [*self.profiles, *self.ranks, *self.bands, *self.regions]

    @property
    def analyses(self) -> list[Analysis]:
        """The results that stand on a fit and a threshold."""
        return [*self.profiles, *self.bands, *self.regions]

    def is_outdated(self, analysis: Analysis) -> bool:
        """Whether another result of the report found a better fit than this one's."""
        best = min(other.fit.objective for other in self.analyses)
        # Two runs polish one optimum to slightly different values. The relative term
        # serves a sum of squares, whose units are the data's.
        slack = min(0.01, max(1e-3 * abs(best), 1e-6))
        return analysis.fit.objective > best + slack

    @property
    def fit(self) -> Fit | None:
        """The best fit of any result, None in a report of ranks alone."""
        return next((part.fit for part in self.analyses if not self.is_outdated(part)), None)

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

    def _precedence(self, item: Traced) -> tuple[bool, bool]:
        return self.is_outdated(item.result), item.profile.verdict == Verdict.INCONCLUSIVE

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

    def to_dict(self) -> dict[str, Any]:
        """The content of report.json."""
        from ..export.document import to_document

        return to_document(self).model_dump(mode="json")

    def plot(self, *, axes: Target = None) -> "Figure":
        """Draw every interval in its box; without any, the report's first result."""
        from ..export.plots.intervals import plot_intervals

        items = [item for found in self.parameters.values() for item in found.profiles]
        return plot_intervals(items, axes) if items else self.sections[0].plot(axes=axes)

    def plot_corner(
        self, parameters: Sequence[str] | None = None, *, axes: Target = None
    ) -> "Figure":
        """Draw the regions of pairs, with the profiles on the diagonal."""
        from ..export.plots.regions import plot_corner

        return plot_corner(self, parameters, axes)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Read a report's folder, its JSON file, or an HDF5 file that holds it."""
        from ..export.load import read_report

        return read_report(Path(path).expanduser())

    def save(
        self,
        folder: str | os.PathLike[str],
        pypesto_result: "pypesto.Result | None" = None,
        *,
        formats: str | Iterable[str] = ("png",),
    ) -> list[Path]:
        """Write the report's files, with figures as png, svg or pdf, and return their paths.

        report.h5 gets `pypesto_result` as pyPESTO's own result, or else one made from the report.
        """
        from ..adapters.pypesto import store
        from ..export import files, load
        from ..export import folder as output

        if pypesto_result is not None:
            store.check_problem(pypesto_result.problem, self.problem)
        target = Path(folder).expanduser()
        paths = output.write_folder(self, target, formats)
        hdf5 = target / "report.h5"
        # Rendering a report again must not cost it the multistart that was saved with it.
        if pypesto_result is None and load.holds_part_of(hdf5, self):
            return [*paths, self.add_to_hdf5(hdf5)]
        with files.replacing(hdf5) as draft:
            store.write_fit(draft, self.problem, self.fit, pypesto_result)
            store.append_profiles(draft, self.problem, self.profiles)
            output.write_hdf5_group(self, draft)
        return [*paths, hdf5]

    def add_to_hdf5(self, path: str | os.PathLike[str]) -> Path:
        """Add the report and its profiles to a pyPESTO result file, which keeps all it holds."""
        from ..adapters.pypesto import store
        from ..export import files, load
        from ..export import folder as output

        file = Path(path).expanduser()
        stored = load.stored_report(file)
        merged = stored.merge(self) if stored else self
        new = merged.profiles[len(stored.profiles) if stored else 0 :]
        with files.editing(file) as draft:
            store.append_profiles(draft, self.problem, new)
            output.write_hdf5_group(merged, draft)
        return file
