"""The result of `parameter_profile` and `prediction_profile`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..records.context import rule_name
from ..records.profiles import ProfileRecord
from ..records.words import listed
from .base import Result
from .docstrings import with_shared_text

if TYPE_CHECKING:
    import pypesto
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@with_shared_text
class ProfileResult(Result, ProfileRecord):
    """Profile likelihoods and confidence intervals of parameters or predictions.

    `parameter_profile` and `prediction_profile` return it. `print` shows it as a table.

    How to read an interval
    -----------------------
    $reading_an_interval

    An interval may have gaps. `profiles[id].pieces` lists its parts, and
    `profiles[id].lower.status` says why it ends where it does (see `End`).

    Attributes
    ----------
    intervals : dict of str to Interval
        The lower and the upper end, by id or label, in linear units.
    verdicts : dict of str to Verdict
        The verdict on each, which compares equal to its text.
    parameters, predictions, profiles : dict of str to Profile
        Each profile in full: of the parameters, of the predictions, and of both.
    symmetries, twins, combinations
        As in a `Report`. Only `analyze` looks for combinations, and here each is its `Profile`.
    search
        The effort of the search for better fits and wider intervals.
    provisional : bool
        Whether the run had not finished, so that ends and verdicts may still change.
    pending : list of str
        The parameters of which such a run had traced nothing yet.
    $fit_notes_cost

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> bounds = {"a": (0, 5), "b": (0, 5)}
    >>> problem = pid.model_problem(lambda p: p, [1.0, 0.1], bounds, sigma=0.1)
    >>> chi2 = pid.Threshold.chi_square(0.95)
    >>> result = pid.parameter_profile(problem, pid.fit(problem, 2), threshold=chi2)
    >>> [round(end, 2) for end in result.intervals["a"]], result.verdicts["a"] == "identifiable"
    ([0.8, 1.2], True)

    The data do not reject b = 0, its lower bound, so that side is open:

    >>> result.intervals["b"].lower, round(result.intervals["b"].upper, 2)
    (None, 0.3)
    >>> print(result.verdicts["b"], result.profiles["b"].lower.status)
    practically_non_identifiable bound
    """

    def plot(
        self,
        names: Sequence[str] | None = None,
        *,
        axes: "Axes | Sequence[Axes] | Figure | None" = None,
    ) -> "Figure":
        """Draw each profile with its threshold and the ends of its interval.

        Parameters
        ----------
        $names
        $axes

        Returns
        -------
        $figure

        Examples
        --------
        >>> from matplotlib.figure import Figure
        $small_problem
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> len(profiles.plot(axes=Figure()).axes)
        2
        """
        from ..export.plots.profiles import choose, plot_profiles

        return plot_profiles(choose(self, names), axes)

    def plot_paths(
        self,
        names: Sequence[str] | None = None,
        *,
        axes: "Axes | Sequence[Axes] | Figure | None" = None,
    ) -> "Figure":
        """Draw how the other parameters move along each profile.

        A panel names the four that move most, and a parameter has one colour in all panels. One
        that only drifts, because the data do not constrain it there, is left out.

        Parameters
        ----------
        $names
        $axes

        Returns
        -------
        $figure

        Examples
        --------
        >>> from matplotlib.figure import Figure
        $small_problem
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> len(profiles.plot_paths(["a"], axes=Figure()).axes)
        1
        """
        from ..export.plots.paths import plot_paths
        from ..export.plots.profiles import choose

        return plot_paths(self.parameters, choose(self, names), axes)

    def plot_shares(
        self,
        names: Sequence[str] | None = None,
        *,
        axes: "Axes | Sequence[Axes] | Figure | None" = None,
    ) -> "Figure":
        """Draw each data set's contribution to each profile.

        Parameters
        ----------
        $names
        $axes

        Returns
        -------
        $figure

        Notes
        -----
        A profile keeps its 50 largest shares, and sums the rest as "other data sets". A report says
        that an end is set mainly by the fewest data sets that give 80 % of the positive shares.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        $small_problem
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> len(profiles.plot_shares(["a"], axes=Figure()).axes)
        1
        """
        from ..export.plots.profiles import choose
        from ..export.plots.shares import plot_shares

        return plot_shares(choose(self, names), axes)

    def plot_calibration(
        self,
        names: Sequence[str] | None = None,
        *,
        axes: "Axes | Sequence[Axes] | Figure | None" = None,
    ) -> "Figure":
        """Draw the quantiles of the bootstrap's statistic against those of χ².

        The profiles must have a threshold from `Threshold.bootstrap_calibrated`.

        Parameters
        ----------
        $names
        $axes

        Returns
        -------
        $figure

        Examples
        --------
        >>> from matplotlib.figure import Figure
        $small_bootstrap
        >>> profiles = pid.parameter_profile(problem, fit, threshold=calibrated)
        >>> len(profiles.plot_calibration(axes=Figure()).axes)
        2
        """
        from ..export.plots.diagnostics import calibrations, plot_calibration
        from ..export.plots.profiles import choose

        return plot_calibration(calibrations(choose(self, names)), axes)

    def to_pypesto(self, result: "pypesto.Result | None" = None) -> "pypesto.Result":
        """Convert the parameters' profiles for pyPESTO's plots and files.

        Parameters
        ----------
        result : pypesto.Result, optional
            Your own result, whose problem and fits the new one shares. It is not changed.

        Returns
        -------
        pypesto.Result
            A new result with these profiles. Without `result`, its objective is a placeholder.

        Notes
        -----
        pyPESTO computes intervals from the new result with χ², whatever threshold was used here.
        For a plain sum of squares S of n data, the likelihood ratios are (Ŝ / S)^(n/2).

        Examples
        --------
        $small_problem
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> len(profiles.to_pypesto().profile_result.list[0])
        2
        """
        from ..adapters.pypesto.store import to_pypesto

        return to_pypesto(self, result)

    def to_ensemble(self) -> "pypesto.ensemble.Ensemble":
        """Collect the fit and the points of the profiles that the data do not reject.

        They are no random sample, so use their extremes and not their percentiles.

        Returns
        -------
        pypesto.ensemble.Ensemble
            One vector for each point, on the parameters' scales.

        Examples
        --------
        $small_problem
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> profiles.to_ensemble().n_x
        2
        """
        from ..adapters.pypesto.ensemble import to_ensemble

        return to_ensemble([self])

    def _caption(self) -> str:
        return f"{listed(list(self.profiles), 4)} ({rule_name(self.threshold_rule)})"
