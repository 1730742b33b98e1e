"""The report: any results of one problem, merged, loaded and saved together."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.paths import user_path
from ..records.context import Cost
from ..records.report import ReportRecord
from ..records.update import updated
from ..records.words import counted
from .bands import BandResult
from .base import Result
from .check import CheckResult
from .docstrings import with_shared_text
from .plan import PlanResult
from .profiles import ProfileResult
from .rank import RankResult
from .regions import RegionResult

if TYPE_CHECKING:
    import pypesto
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@with_shared_text
class Report(Result, ReportRecord):
    """Any results of one problem, and what they say together.

    `analyze` returns one, `Report.of` builds one from results, and `Report.load` reads a saved
    one. `print` shows its table and findings, and `save` writes a page with all figures.

    How to read an interval
    -----------------------
    $reading_an_interval

    An interval may have gaps. `parameters[id].profile.pieces` lists its parts, and
    `parameters[id].profile.lower.status` says why it ends where it does (see `End`).

    Attributes
    ----------
    intervals : dict of str to Interval
        The lower and the upper end of each profiled parameter and prediction, in linear units.
    verdicts : dict of str to Verdict
        The verdict of each profile, which compares equal to its text.
    parameters, predictions : dict of str to Finding
        By id or label: the structural and the practical verdict, their reasons, and the profile.
    combinations : dict of str to CombinationFinding
        By formula: the products and sums that are determined though their members are not.
    symmetries : list of dict
        The exact scalings: in each, the power of a common factor λ that multiplies each member.
        `local_symmetries` lists those of them that fail at some point far from the fit.
    twins : list of Twin
        The separate optima that fit as well as `fit`.
    fit : Fit or None
        The best fit of any result. None in a report of ranks alone.
    check : CheckResult or None
        The tests of that fit's residuals. The intervals assume that it is `adequate`.
    profiles, ranks, bands, regions, plans : list
        The results themselves.
    provisional : bool
        Whether a run had not finished, so that ends and verdicts may still change.
    cost : Cost
        The simulations and the CPU time of all results.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> bounds = {"a": (0, 5), "b": (0, 5)}
    >>> problem = pid.model_problem(lambda p: p, [1.0, 0.1], bounds, sigma=0.1)
    >>> chi2 = pid.Threshold.chi_square(0.95)
    >>> report = pid.analyze(problem, threshold=chi2, n_starts=2)
    >>> [round(end, 2) for end in report.intervals["a"]], report.verdicts["a"] == "identifiable"
    ([0.8, 1.2], True)

    The data do not reject b = 0, its lower bound, so that side is open:

    >>> report.intervals["b"].lower, round(report.intervals["b"].upper, 2)
    (None, 0.3)
    >>> print(report.verdicts["b"], report.parameters["b"].profile.lower.status)
    practically_non_identifiable bound
    """

    profiles: list[ProfileResult] = []  # type: ignore[assignment]
    ranks: list[RankResult] = []  # type: ignore[assignment]
    bands: list[BandResult] = []  # type: ignore[assignment]
    regions: list[RegionResult] = []  # type: ignore[assignment]
    plans: list[PlanResult] = []  # type: ignore[assignment]

    @property
    def sections(  # type: ignore[override]
        self,
    ) -> list[ProfileResult | RankResult | BandResult | RegionResult | PlanResult]:
        """Every result in the report."""
        return [*self.profiles, *self.ranks, *self.bands, *self.regions, *self.plans]

    @property
    def check(self) -> CheckResult | None:
        """The check of the best fit, as `check_fit` gives it. Its cost is in the profiles'."""
        check = super().check
        if check is None or (fit := self.fit) is None:
            return None
        made_at = {"objective": fit.objective, "parameters": fit.parameters}
        return CheckResult(**dict(check), **made_at, problem=self.problem, cost=Cost())

    def to_dict(self) -> dict[str, Any]:
        """Give the content of report.json.

        Returns
        -------
        dict
            A summary under "fit", "parameters" and "predictions", and each result in "sections".

        Examples
        --------
        $small_problem
        >>> report = pid.analyze(problem, fit, threshold=chi2)
        >>> round(report.to_dict()["parameters"]["a"]["upper"]["value"], 2)
        1.2
        """
        from ..export.document import to_document

        return to_document(self).model_dump(mode="json")

    def plot(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw every parameter's interval between its bounds, or else the first result.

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
        >>> report = pid.analyze(problem, fit, threshold=chi2)
        >>> len(report.plot(axes=Figure()).axes)
        1
        """
        from ..export.plots.intervals import plot_intervals

        items = [item for found in self.parameters.values() for item in found.profiles]
        first, *_ = self.profiles or self.ranks or self.bands or self.regions or self.plans
        return plot_intervals(items, axes) if items else first.plot(axes=axes)

    def plot_combinations(
        self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None
    ) -> "Figure":
        """Draw, for each combination, the points that the data do not reject.

        Parameters
        ----------
        $axes

        Returns
        -------
        $figure

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> bounds = {"k": (0.1, 10), "s": (0.1, 10)}
        >>> problem = pid.model_problem(lambda p: [p[0] / p[1]], [2.0], bounds, 0.1)
        >>> report = pid.analyze(problem, {"k": 2, "s": 1}, threshold=pid.Threshold.chi_square())
        >>> len(report.plot_combinations(axes=Figure()).axes)
        1
        """
        from ..export.plots.combinations import plot_combinations

        return plot_combinations([found.profiles[0] for found in self.combinations.values()], axes)

    def plot_corner(
        self,
        parameters: Sequence[str] | None = None,
        *,
        axes: "Axes | Sequence[Axes] | Figure | None" = None,
    ) -> "Figure":
        """Draw the regions of pairs of parameters, with the profiles on the diagonal.

        Parameters
        ----------
        parameters : sequence of str, optional
            The ids, in their order. By default all that are in a region of two.
        $axes

        Returns
        -------
        $figure

        Examples
        --------
        >>> from matplotlib.figure import Figure
        $small_problem
        >>> region = pid.confidence_region(problem, fit, ["a", "b"], threshold=chi2)
        >>> report = pid.analyze(problem, fit, threshold=chi2).merge(region)
        >>> len(report.plot_corner(axes=Figure()).axes)
        4
        """
        from ..export.plots.regions import plot_corner

        return plot_corner(self, parameters, axes)

    def to_ensemble(self) -> "pypesto.ensemble.Ensemble":
        """Collect the points that the data do not reject, from all profiles of the best fit.

        They are no random sample, so use their extremes and not their percentiles.

        Returns
        -------
        pypesto.ensemble.Ensemble
            One vector for each point, on the parameters' scales.

        Examples
        --------
        $small_problem
        >>> report = pid.analyze(problem, fit, threshold=chi2)
        >>> report.to_ensemble().n_x
        2
        """
        from ..adapters.pypesto.ensemble import to_ensemble

        return to_ensemble([each for each in self.profiles if not self.is_outdated(each)])

    @classmethod
    def of(  # type: ignore[override]
        cls,
        *results: "ProfileResult | RankResult | BandResult | RegionResult | PlanResult | Report",
    ) -> "Report":
        """Build a report from results of one problem.

        Parameters
        ----------
        *results : ProfileResult, RankResult, BandResult, RegionResult, PlanResult or Report
            At least one.

        Returns
        -------
        Report
            With each distinct result once.

        Raises
        ------
        InputError
            If the results differ in the model, the data or the bounds.

        Examples
        --------
        $small_problem
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> pid.Report.of(profiles, pid.structural_rank(problem))
        <Report: problem, 2 results>
        """
        return super().of(*results)

    def merge(  # type: ignore[override]
        self, other: "ProfileResult | RankResult | BandResult | RegionResult | PlanResult | Report"
    ) -> "Report":
        """Join this report with another result of the same problem.

        Where two results disagree about a parameter, its verdict becomes "conflicting".

        Parameters
        ----------
        other : ProfileResult, RankResult, BandResult, RegionResult, PlanResult or Report
            The result to add.

        Returns
        -------
        Report
            A new report. Neither input is changed.

        Raises
        ------
        InputError
            If the results differ in the model, the data or the bounds.

        Notes
        -----
        A quantity with several profiles has a row for each. `intervals` and `verdicts` take the
        profile with the best fit, then one that is not inconclusive, then the first. A dense rank
        never conflicts with that of the measured times.

        Ends within 0.1 % of a piece's width count as one. A witness of another result counts if the
        profile would pass over it by 2 % of the threshold. Nothing is simulated for this, so a
        prediction is checked only against its own profiles.

        Results of one problem have the same hash of parameters, bounds, data and model. Python code
        is compared by its values at 15 points. Where a result still has its model, that must also
        give the other's objective at the fit and the witnesses, within 0.01. An AMICI model may
        differ by 0.05, plus ten times the solver's error.

        Examples
        --------
        $small_problem
        >>> report = pid.analyze(problem, fit, threshold=chi2)
        >>> total = pid.prediction_profile(problem, fit, pid.Prediction("a + b"), threshold=chi2)
        >>> [round(end, 2) for end in report.merge(total).intervals["a + b"]]
        [2.72, 3.28]
        """
        return self.of(self, other)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Read a saved report. That needs neither the model nor a solver.

        Parameters
        ----------
        path : str or path
            The report's folder, its JSON file, or an HDF5 file that holds it.

        Returns
        -------
        Report
            Equal to the one that was saved.

        Raises
        ------
        InputError
            If the file is missing, damaged, or from a newer release.

        Examples
        --------
        $small_problem
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> paths = pid.Report.of(profiles).save("out")
        >>> pid.Report.load("out").intervals == profiles.intervals
        True
        """
        from ..export.load import read_report

        return super().of(read_report(user_path(path)))

    def save(
        self,
        folder: str | os.PathLike[str],
        pypesto_result: "pypesto.Result | None" = None,
        *,
        formats: str | Iterable[str] = ("png",),
    ) -> list[Path]:
        """Write the page, the tables, the figures, report.json and report.h5 into a folder.

        A report of the same problem in the folder is merged with this one. A new result replaces
        an earlier one of the same quantity and threshold, unless the earlier one has a better fit
        or a wider interval. A report of another problem moves to the subfolder "earlier".

        Parameters
        ----------
        $folder
        pypesto_result : pypesto.Result, optional
            A multistart, whose starts report.h5 then keeps too.
        $formats

        Returns
        -------
        $paths

        Notes
        -----
        A prediction is the same quantity if its label and its definition agree. If only the label
        does, the earlier one stays as "label [definition]". A band replaces one whose times it
        includes, and keeps any edge that lay further out. A region stays if it is over 2 % larger
        than the new one. A rank replaces one of its design, and a plan one of the same targets,
        candidates and `n`. A provisional profile never replaces a finished one. A worse fit
        replaces a better one only if the software's versions differ.

        report.h5 keeps the starts, profiles and samples that it holds. Figures are drawn again in
        every format that the folder has. Outdated ones are known by a mark in the file, so none of
        yours is removed.

        Examples
        --------
        $small_problem
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> paths = pid.Report.of(profiles).save("out")
        >>> {"report.html", "intervals.tsv", "profiles.png"} <= {path.name for path in paths}
        True
        """
        from ..adapters.pypesto import store
        from ..export import files, hdf5
        from ..export import folder as output
        from ..export.document import to_json
        from ..export.gallery import figure_formats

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
        """Add the report and its profiles to a pyPESTO result file, which keeps all it holds.

        Parameters
        ----------
        path : str or path
            An existing file of the same problem, as `pypesto.store.write_result` writes it.

        Returns
        -------
        pathlib.Path
            That file.

        Examples
        --------
        >>> from pypesto.store import write_result
        $small_problem
        >>> report = pid.analyze(problem, fit, threshold=chi2)
        >>> write_result(pid.fit(problem, 2), "fit.h5")
        >>> pid.Report.load(report.add_to_hdf5("fit.h5")) == report
        True
        """
        from ..adapters.pypesto import store
        from ..export import hdf5, load
        from ..export.document import to_json

        file = user_path(path)
        stored = load.stored_report(file)
        merged = ReportRecord.of(stored, self) if stored else self
        store.check_file(file, self.problem)
        with hdf5.editing(file) as draft:
            store.add_profiles(draft, merged.profiles)
            hdf5.write_text(draft, to_json(merged))
        return file

    def _caption(self) -> str:
        return f"{self.problem.name}, {counted(len(self.sections), 'result')}"
