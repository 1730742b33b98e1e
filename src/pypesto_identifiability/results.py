"""The results that a user gets: records that print, plot and save themselves.

Each method imports what it needs, so that reading a report loads neither matplotlib nor pyPESTO.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike
from pydantic import ConfigDict

from .core.paths import user_path
from .records.adequacy import CheckRecord
from .records.bands import BandRecord
from .records.base import Flags, Record
from .records.context import Cost
from .records.plan import PlanRecord
from .records.profiles import ProfileRecord
from .records.rank import RankRecord
from .records.regions import RegionRecord
from .records.report import ReportRecord
from .records.update import updated

if TYPE_CHECKING:
    import pypesto
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from rich.console import RenderableType

    from .export.plots.canvas import Target
    from .export.views import View


class Result(Record):
    """A record that a user gets back. It shows itself in a terminal and in a notebook."""

    # So that a report takes the bare records that were read from a file.
    model_config = ConfigDict(from_attributes=True)

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values."""
        return self.model_dump(mode="json")

    def to_dataframe(self) -> "DataFrame":
        """The result as a table, in linear units."""
        from .export.frames import to_dataframe

        return to_dataframe(self)

    def __repr__(self) -> str:
        from .export.views import caption

        return f"<{type(self).__name__}: {caption(self)}>"

    @property
    def view(self) -> "View":
        """The sentences and tables that it shows."""
        from .export.views import view

        return view(self)

    def __str__(self) -> str:
        from .export.text import to_text

        return to_text(self.view)

    def __rich__(self) -> "RenderableType":
        from .export.text import to_rich

        return to_rich(self.view)

    def _repr_html_(self) -> str:
        from .export.html import notebook_html

        return notebook_html(self.view)


class ProfileResult(Result, ProfileRecord):
    """The profiles of one call of `parameter_profile` or `prediction_profile`."""

    def plot(self, names: Sequence[str] | None = None, *, axes: "Target" = None) -> "Figure":
        """Draw each profile with its threshold and its ends."""
        from .export.plots.profiles import choose, plot_profiles

        return plot_profiles(choose(self, names), axes)

    def plot_paths(self, names: Sequence[str] | None = None, *, axes: "Target" = None) -> "Figure":
        """Draw how the other parameters move along each profile."""
        from .export.plots.profiles import choose, plot_paths

        return plot_paths(choose(self, names), axes)

    def plot_shares(self, names: Sequence[str] | None = None, *, axes: "Target" = None) -> "Figure":
        """Draw each data set's share along each profile."""
        from .export.plots.profiles import choose
        from .export.plots.shares import plot_shares

        return plot_shares(choose(self, names), axes)

    def plot_calibration(
        self, names: Sequence[str] | None = None, *, axes: "Target" = None
    ) -> "Figure":
        """Draw the bootstrap's rises against the χ² distribution that they replace."""
        from .export.plots.diagnostics import calibrations, plot_calibration
        from .export.plots.profiles import choose

        return plot_calibration(calibrations(choose(self, names)), axes)

    def to_pypesto(self, result: "pypesto.Result | None" = None) -> "pypesto.Result":
        """A new pyPESTO result with these profiles, and any given problem and fit."""
        from .adapters.pypesto.store import to_pypesto

        return to_pypesto(self, result)

    def to_ensemble(self) -> "pypesto.ensemble.Ensemble":
        """The fit and the profiles' points that are not rejected. They are no random sample."""
        from .adapters.pypesto.ensemble import to_ensemble

        return to_ensemble([self])


class CheckResult(Result, CheckRecord):
    """The tests of one call of `check_fit`."""

    def plot(self, observables: Sequence[str] | None = None, *, axes: "Target" = None) -> "Figure":
        """Draw each observable's residuals over time, against the fit, and as a QQ plot."""
        from .export.plots.residuals import observed, plot_residuals

        return plot_residuals(self.problem.names, observed(self, observables), axes)


class RankResult(Result, RankRecord):
    """The rank of the sensitivity matrix across the box, and each parameter's part in it."""

    def plot(self, *, axes: "Target" = None) -> "Figure":
        """Draw the singular values, and each parameter's share of the null space."""
        from .export.plots.diagnostics import plot_rank

        return plot_rank(self, axes)


class BandResult(Result, BandRecord):
    """The bands of one call of `confidence_band`."""

    def plot(self, *, axes: "Target" = None) -> "Figure":
        """Draw the data, the fit and the band, one panel for each output and condition."""
        from .export.plots.series import plot_bands

        return plot_bands(self, self.bands, axes)


class RegionResult(Result, RegionRecord):
    """The region of one call of `confidence_region`, at each level asked for."""

    def contains(self, points: ArrayLike, level: float | None = None) -> Flags:
        """Whether points lie in the region, by its boundary alone: nothing is simulated.

        `points` are in linear units, with the last axis in the order of `parameter_ids`.
        `level` picks one of the contours, by default the first.
        """
        from .records.membership import contains

        return contains(self, points, level)

    def plot(self, *, axes: "Target" = None) -> "Figure":
        """Draw the levels: curves for two parameters, a mesh for three, pairwise views beyond."""
        from .export.plots.regions import plot_region

        return plot_region(self, axes)

    def plot_calibration(self, *, axes: "Target" = None) -> "Figure":
        """Draw the bootstrap's joint rises against the χ² distribution that they replace."""
        from .export.plots.diagnostics import plot_calibration, region_calibrations

        return plot_calibration(region_calibrations(self), axes)


class PlanResult(Result, PlanRecord):
    """The forecasts of one call of `plan_experiments`."""

    def plot(self, *, axes: "Target" = None) -> "Figure":
        """Draw what the best candidates, and the best set, are expected to do to each target."""
        from .export.plots.plan import plot_plan

        return plot_plan(self, axes)


class Report(Result, ReportRecord):
    """Results of one problem, each kept whole. Build one with `Report.of` or `Report.load`."""

    profiles: list[ProfileResult] = []  # type: ignore[assignment]
    ranks: list[RankResult] = []  # type: ignore[assignment]
    bands: list[BandResult] = []  # type: ignore[assignment]
    regions: list[RegionResult] = []  # type: ignore[assignment]
    plans: list[PlanResult] = []  # type: ignore[assignment]

    @property
    def check(self) -> CheckResult | None:
        """The check of the best fit, as `check_fit` gives it. Its cost is in the profiles'."""
        check = super().check
        if check is None or (fit := self.fit) is None:
            return None
        made_at = {"objective": fit.objective, "parameters": fit.parameters}
        return CheckResult(**dict(check), **made_at, problem=self.problem, cost=Cost())

    def to_dict(self) -> dict[str, Any]:
        """The content of report.json."""
        from .export.document import to_document

        return to_document(self).model_dump(mode="json")

    def plot(self, *, axes: "Target" = None) -> "Figure":
        """Draw every interval in its box; without any, the report's first result."""
        from .export.plots.intervals import plot_intervals

        items = [item for found in self.parameters.values() for item in found.profiles]
        first, *_ = self.profiles or self.ranks or self.bands or self.regions or self.plans
        return plot_intervals(items, axes) if items else first.plot(axes=axes)

    def plot_corner(
        self, parameters: Sequence[str] | None = None, *, axes: "Target" = None
    ) -> "Figure":
        """Draw the regions of pairs, with the profiles on the diagonal."""
        from .export.plots.regions import plot_corner

        return plot_corner(self, parameters, axes)

    def to_ensemble(self) -> "pypesto.ensemble.Ensemble":
        """The points that are not rejected, of all profiles that stand on the best fit."""
        from .adapters.pypesto.ensemble import to_ensemble

        return to_ensemble([each for each in self.profiles if not self.is_outdated(each)])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Read a report's folder, its JSON file, or an HDF5 file that holds it."""
        from .export.load import read_report

        return cls.of(read_report(user_path(path)))

    def save(
        self,
        folder: str | os.PathLike[str],
        pypesto_result: "pypesto.Result | None" = None,
        *,
        formats: str | Iterable[str] = ("png",),
    ) -> list[Path]:
        """Add the report to a folder, with figures as png, svg or pdf, and return the files' paths.

        A result there is replaced only by one of the same quantity and threshold that holds all its
        witnesses. The report of another problem moves to a subfolder. report.h5 also gets the
        starts of `pypesto_result`.
        """
        from .adapters.pypesto import store
        from .export import files, hdf5
        from .export import folder as output
        from .export.document import to_json
        from .export.gallery import figure_formats

        if pypesto_result is not None:
            store.check_problem(pypesto_result.problem, self.problem)
        target, kinds = user_path(folder), figure_formats(formats)
        with output.locked(target):
            earlier = output.earlier_report(target, self)
            report = updated(earlier, self) if earlier else self
            text = to_json(report)
            # These first, since all else can be made again from them.
            paths = [files.write(target / output.JSON, text), target / output.HDF5]
            with hdf5.editing(target / output.HDF5) as draft:
                store.add_fit(draft, self.problem, report.fit, pypesto_result)
                replaced = earlier.profiles if earlier else ()
                store.add_profiles(draft, report.profiles, replaced)
                hdf5.write_text(draft, text)
            return paths + output.render(report, earlier, target, kinds)

    def add_to_hdf5(self, path: str | os.PathLike[str]) -> Path:
        """Add the report and its profiles to a pyPESTO result file, which keeps all it holds."""
        from .adapters.pypesto import store
        from .export import hdf5, load
        from .export.document import to_json

        file = user_path(path)
        stored = load.stored_report(file)
        merged = stored.merge(self) if stored else self
        store.check_file(file, self.problem)
        with hdf5.editing(file) as draft:
            store.add_profiles(draft, merged.profiles)
            hdf5.write_text(draft, to_json(merged))
        return file
