"""The results that a user gets: records that print, plot and save themselves.

Each method imports what it needs, so that reading a report loads neither matplotlib nor pyPESTO.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike
from pydantic import ConfigDict

from .records.bands import BandRecord
from .records.base import Flags, Record
from .records.profiles import ProfileRecord
from .records.rank import RankRecord
from .records.regions import RegionRecord
from .records.report import ReportRecord

if TYPE_CHECKING:
    import pypesto
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from rich.console import RenderableType

    from .export.plots.canvas import Target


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

    def __str__(self) -> str:
        from .export.text import to_text

        return to_text(self)

    def __rich__(self) -> "RenderableType":
        from .export.text import to_rich

        return to_rich(self)

    def _repr_html_(self) -> str:
        from .export.html import notebook_html

        return notebook_html(self)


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


class Report(Result, ReportRecord):
    """Results of one problem, each kept whole. Build one with `Report.of` or `Report.load`."""

    profiles: Sequence[ProfileResult] = []
    ranks: Sequence[RankResult] = []
    bands: Sequence[BandResult] = []
    regions: Sequence[RegionResult] = []

    def to_dict(self) -> dict[str, Any]:
        """The content of report.json."""
        from .export.document import to_document

        return to_document(self).model_dump(mode="json")

    def plot(self, *, axes: "Target" = None) -> "Figure":
        """Draw every interval in its box; without any, the report's first result."""
        from .export.plots.intervals import plot_intervals

        items = [item for found in self.parameters.values() for item in found.profiles]
        first, *_ = self.profiles or self.ranks or self.bands or self.regions
        return plot_intervals(items, axes) if items else first.plot(axes=axes)

    def plot_corner(
        self, parameters: Sequence[str] | None = None, *, axes: "Target" = None
    ) -> "Figure":
        """Draw the regions of pairs, with the profiles on the diagonal."""
        from .export.plots.regions import plot_corner

        return plot_corner(self, parameters, axes)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Read a report's folder, its JSON file, or an HDF5 file that holds it."""
        from .export.load import read_report

        return cls.of(read_report(Path(path).expanduser()))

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
        from .adapters.pypesto import store
        from .export import files, load
        from .export import folder as output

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
        from .adapters.pypesto import store
        from .export import files, load
        from .export import folder as output

        file = Path(path).expanduser()
        stored = load.stored_report(file)
        merged = stored.merge(self) if stored else self
        new = merged.profiles[len(stored.profiles) if stored else 0 :]
        with files.editing(file) as draft:
            store.append_profiles(draft, self.problem, new)
            output.write_hdf5_group(merged, draft)
        return file
