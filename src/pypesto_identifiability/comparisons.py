"""The results that are about several models. They too print, plot and save themselves."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from .core.errors import InputError
from .core.paths import user_path
from .records.comparison import ComparisonRecord
from .records.context import Cost
from .records.reduction import ReductionRecord
from .records.words import counted, listed
from .results import Report, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from .export.plots.canvas import Target
    from .export.views import View


class Comparison(Result, ComparisonRecord):
    """The models of one call of `compare`, side by side."""

    @property
    def view(self) -> "View":
        from .export.comparison import comparison_view

        return comparison_view(self)

    def __repr__(self) -> str:
        return f"<Comparison: {listed(list(self.models), 4)}>"

    def to_dataframe(self) -> "DataFrame":
        """One row for each quantity in each model."""
        from .export.comparison import intervals_frame

        return intervals_frame(self)

    def plot(self, *, axes: "Target" = None) -> "Figure":
        """Draw one panel for each quantity, with its interval in each model."""
        from .export.plots.comparison import plot_comparison, rows_of

        return plot_comparison(rows_of(self), axes)

    def save(
        self, folder: str | os.PathLike[str], *, formats: str | Iterable[str] = ("png",)
    ) -> list[Path]:
        """Write comparison.html with its tables and figures, and return their paths."""
        from .export.comparison_folder import save_comparison
        from .export.folder import locked
        from .export.gallery import figure_formats

        target, kinds = user_path(folder), figure_formats(formats)
        with locked(target):
            return save_comparison(self, target, kinds)


class Reduction(Result, ReductionRecord):
    """The steps of one call of `reduce`, and the model that they end on."""

    comparison: Comparison
    # The reduced `pypesto.Problem`, its report, and the report of the full one.
    problem: Any = Field(exclude=True)
    report: Report = Field(exclude=True)
    full: Report = Field(exclude=True)
    # Of all its analyses, less those of a report that it was given.
    cost: Cost

    @property
    def view(self) -> "View":
        from .export.reduction import reduction_view

        return reduction_view(self)

    def __repr__(self) -> str:
        return f"<Reduction: {counted(len(self.steps), 'step')}, {len(self.open)} open>"

    def to_dict(self) -> dict[str, Any]:
        """The steps and the comparison as strict JSON values."""
        return {"fixed": self.fixed, **super().to_dict()}

    def to_dataframe(self) -> "DataFrame":
        """One row for each step."""
        from .export.reduction import steps_frame

        return steps_frame(self)

    def plot(self, *, axes: "Target" = None) -> "Figure":
        """Draw each interval of the reduced model under the full model's."""
        return self.comparison.plot(axes=axes)

    def save(
        self, folder: str | os.PathLike[str], *, formats: str | Iterable[str] = ("png",)
    ) -> list[Path]:
        """Write the reduced problem, if it is from PEtab, and its report. Returns the files' paths.

        The report of the full model goes into the subfolder `full`. If the objective has priors or
        data that its PEtab tables lack, only the reports are written, and `InputError` says why.
        """
        from .adapters.variants.saving import petab_files
        from .export.comparison_folder import comparison_tables
        from .export.files import write
        from .export.folder import locked
        from .export.gallery import figure_formats
        from .export.problem_files import write_problem
        from .export.tables import to_tsv

        assert self.report.fit is not None
        target, kinds, fit = user_path(folder), figure_formats(formats), self.report.fit
        profiles = self.report.profiles[0].parameters.values()
        witnesses = [end.witness for each in profiles for end in (each.lower, each.upper)]
        try:
            files, refusal = petab_files(self.problem, fit.parameters, witnesses), None
        except InputError as error:
            files, refusal = {}, error
        tables = comparison_tables(self.comparison) | {"steps.tsv": to_tsv(self.to_dataframe())}
        with locked(target):
            paths = write_problem(target, files) if files else []
        paths += self.report.save(target, formats=kinds)
        paths += [write(target / f"reduction_{name}", text) for name, text in tables.items()]
        paths += self.full.save(target / "full", formats=kinds)
        if refusal:
            raise InputError(f"{target} has the reports, but not the reduced problem. {refusal}")
        return paths
