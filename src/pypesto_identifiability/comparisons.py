"""The results that are about several models. They too print, plot and save themselves."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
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
from .results.docstrings import with_shared_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from .export.views import View


@with_shared_text
class Comparison(Result, ComparisonRecord):
    """Several models side by side: their fits, information criteria, tests and intervals.

    `compare` returns it. Each model that is nested in the first is tested against it.

    Attributes
    ----------
    models : dict
        By name: the `objective`, `aic`, `aicc` and `bic`, and the test's `statistic`,
        `degrees_of_freedom` and `p_value`. A small p rejects the nested model. Where there is no
        test, `no_test` says why.
    parameters, predictions : dict
        By id or label and then by model: the `estimate`, `verdict`, `lower` and `upper`.
    provisional : list of str
        The models whose analysis had not finished.

    Examples
    --------
    $small_problem
    $small_comparison
    >>> round(comparison.models["nested"].p_value, 3)  # 1.2 lies 2 σ from the data
    0.046
    """

    @property
    def view(self) -> "View":
        from .export.comparison import comparison_view

        return comparison_view(self)

    def _caption(self) -> str:
        return listed(list(self.models), 4)

    def to_dataframe(self) -> "DataFrame":
        """Give the intervals as a table, in linear units.

        Returns
        -------
        pandas.DataFrame
            One row for each quantity in each model.

        Examples
        --------
        $small_problem
        $small_comparison
        >>> comparison.to_dataframe().query("id == 'a'").verdict.tolist()
        ['determined', 'fixed']
        """
        from .export.comparison import intervals_frame

        return intervals_frame(self)

    def plot(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw one panel for each quantity, with its interval in each model.

        Parameters
        ----------
        $axes

        Returns
        -------
        $figure

        Examples
        --------
        >>> from matplotlib.figure import Figure
        $small_problem
        $small_comparison
        >>> len(comparison.plot(axes=Figure()).axes)
        2
        """
        from .export.plots.comparison import plot_comparison, rows_of

        return plot_comparison(rows_of(self), axes)

    def save(
        self, folder: str | os.PathLike[str], *, formats: str | Iterable[str] = ("png",)
    ) -> list[Path]:
        """Write comparison.html, comparison.json, and the tables and figures.

        Parameters
        ----------
        $folder
        $formats

        Returns
        -------
        $paths

        Examples
        --------
        $small_problem
        $small_comparison
        >>> "comparison.html" in [path.name for path in comparison.save("out")]
        True
        """
        from .export.comparison_folder import save_comparison
        from .export.folder import locked
        from .export.gallery import figure_formats

        target, kinds = user_path(folder), figure_formats(formats)
        with locked(target):
            return save_comparison(self, target, kinds)


@with_shared_text
class Reduction(Result, ReductionRecord):
    """A model in which undetermined parameters were fixed, and the steps that led to it.

    `reduce` returns it. The reduced model's intervals are conditional on the fixed values.

    Attributes
    ----------
    problem : pypesto.Problem
        The reduced problem.
    report, full : Report
        The analyses of the reduced and of the full model.
    fixed : dict of str to float
        The values that were fixed, in the order of the steps.
    steps : list
        Each with its `parameter`, `value` and `reason`, and the parameters that it has `removed`.
    stands_for : dict of str to str
        By id, what a parameter estimates now that its partners in a combination are fixed, as a
        formula in the full model's parameters.
    determined_by_fixing : list of str
        The parameters that are determined in the reduced model, and not in the full one.
    open : dict
        The parameters that are still undetermined. `str` of each says why it was not fixed.
    statistic, threshold : float
        How far the reduced objective lies above the full one, and how far it may.
    comparison : Comparison
        The models "full" and "reduced" side by side.
    cost : Cost
        Of all its analyses, except those of a report that it was given.

    Examples
    --------
    The data determine only the product a · b:

    $small_reduction
    >>> list(reduction.fixed), reduction.report.verdicts["a"] == "identifiable"
    (['b'], True)
    >>> reduction.determined_by_fixing, reduction.stands_for
    (['a'], {'a': 'a * b'})
    """

    comparison: Comparison
    problem: Any = Field(exclude=True)
    report: Report = Field(exclude=True)
    full: Report = Field(exclude=True)
    cost: Cost

    @property
    def view(self) -> "View":
        from .export.reduction import reduction_view
        from .export.topics import input_remarks

        shown = reduction_view(self)
        return replace(shown, cautions=[*shown.cautions, *input_remarks(self.full)])

    def _caption(self) -> str:
        return f"{counted(len(self.steps), 'step')}, {len(self.open)} open"

    def to_dict(self) -> dict[str, Any]:
        """Give the steps and the comparison as plain JSON values.

        Returns
        -------
        dict
            Every attribute but the problem and the two reports.

        Examples
        --------
        $small_reduction
        >>> reduction.to_dict()["steps"][0]["parameter"]
        'b'
        """
        return {"fixed": self.fixed, **super().to_dict()}

    def to_dataframe(self) -> "DataFrame":
        """Give the steps as a table.

        Returns
        -------
        pandas.DataFrame
            One row for each step, with a column for each watched prediction.

        Examples
        --------
        $small_reduction
        >>> reduction.to_dataframe().parameter.tolist()
        ['b']
        """
        from .export.reduction import steps_frame

        return steps_frame(self)

    def plot(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw each interval of the reduced model under the full model's.

        Parameters
        ----------
        $axes

        Returns
        -------
        $figure

        Examples
        --------
        >>> from matplotlib.figure import Figure
        $small_reduction
        >>> len(reduction.plot(axes=Figure()).axes)
        2
        """
        return self.comparison.plot(axes=axes)

    def save(
        self, folder: str | os.PathLike[str], *, formats: str | Iterable[str] = ("png",)
    ) -> list[Path]:
        """Write the reduced model's report and, if it is from PEtab, its PEtab files.

        The report of the full model goes into the subfolder "full".

        Parameters
        ----------
        $folder
        $formats

        Returns
        -------
        $paths

        Raises
        ------
        InputError
            If the objective has priors or data that its PEtab tables lack. The reports are
            written all the same.

        Examples
        --------
        $small_reduction
        >>> "reduction_steps.tsv" in [path.name for path in reduction.save("out")]
        True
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
