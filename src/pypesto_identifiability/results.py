"""The results that a user gets.

Each is a record of `records`, which has its fields, with the methods that print, plot and save it.
A method imports what it needs, so that reading a report loads neither matplotlib nor pyPESTO.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ConfigDict

from .core.paths import user_path
from .records.adequacy import CheckRecord
from .records.bands import BandRecord
from .records.base import Record
from .records.context import Cost, rule_name
from .records.diagnosis import verdict_label
from .records.plan import PlanRecord
from .records.profiles import ProfileRecord
from .records.rank import RankRecord
from .records.regions import RegionRecord
from .records.report import ReportRecord
from .records.update import updated
from .records.words import counted, listed, percent

if TYPE_CHECKING:
    import pypesto
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from rich.console import RenderableType

    from .export.views import View


class Result(Record):
    """What all results have in common.

    A result is frozen and holds values in linear units. `print` shows it as a table with its
    findings, and so does a notebook. Each kind has `plot`, `to_dataframe` and `to_dict`.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    >>> rank = pid.structural_rank(problem)
    >>> rank, isinstance(rank, pid.Result)
    (<RankResult: rank 2 of 2>, True)
    """

    # So that a report takes the bare records that were read from a file.
    model_config = ConfigDict(from_attributes=True)

    def to_dict(self) -> dict[str, Any]:
        """Give the whole result as plain JSON values.

        Returns
        -------
        dict
            Every field, in linear units. None stands for a missing value, so there is no NaN.

        Examples
        --------
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> profiles.to_dict()["parameters"]["a"]["lower"]["status"]
        'crossed'
        """
        return self.model_dump(mode="json")

    def to_dataframe(self) -> "DataFrame":
        """Give the result as a table, in linear units and at full precision.

        Returns
        -------
        pandas.DataFrame
            One row for each profile, time of a band, boundary point of a region, parameter of a
            rank, residual of a check, or candidate and target of a plan. An open end is NaN.

        Examples
        --------
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> profiles.to_dataframe()[["id", "lower", "upper"]].round(2)
          id  lower  upper
        0  a    0.8    1.2
        1  b    1.8    2.2
        """
        from .export.frames import to_dataframe

        return to_dataframe(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._caption()}>"

    def _caption(self) -> str:
        raise NotImplementedError

    @property
    def view(self) -> "View":
        """The sentences and tables that the terminal and the page lay out. Not for scripts."""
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
    """Profile likelihoods and confidence intervals of parameters or predictions.

    `parameter_profile` and `prediction_profile` return it. `print` shows it as a table.

    How to read an interval
    -----------------------
    A profile fixes one quantity at a value and refits all other parameters. The confidence
    interval holds the values at which the objective then exceeds its minimum by no more than the
    threshold. `intervals[id]` gives its ends, and `verdicts[id]` says whether to report them:

    identifiable
        The data set both ends. Report the interval.
    practically_non_identifiable
        At least one side is open. Its end is None, or is a number that only the bounds of other
        parameters set (status "box"). Report that side as open.
    structurally_non_identifiable
        The profile is flat. More data of the same kind cannot help: fix a parameter, or measure
        something else.
    inconclusive
        The computation failed or did not finish. That says nothing about the data.
    constant
        No parameter changes this prediction.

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
    fit : Fit
        The optimum from which the result was computed.
    notes : list
        What to know about the analysis as a whole. `str` gives each as a sentence.
    cost : Cost
        The simulations and the CPU time that it took.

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
        names : sequence of str, optional
            The ids or labels of the profiles to draw. By default all.
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> len(profiles.plot(axes=Figure()).axes)
        2
        """
        from .export.plots.profiles import choose, plot_profiles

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
        names : sequence of str, optional
            The ids or labels of the profiles to draw. By default all.
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> len(profiles.plot_paths(["a"], axes=Figure()).axes)
        1
        """
        from .export.plots.paths import plot_paths
        from .export.plots.profiles import choose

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
        names : sequence of str, optional
            The ids or labels of the profiles to draw. By default all.
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Notes
        -----
        A profile keeps its 50 largest shares, and sums the rest as "other data sets". A report says
        that an end is set mainly by the fewest data sets that give 80 % of the positive shares.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> len(profiles.plot_shares(["a"], axes=Figure()).axes)
        1
        """
        from .export.plots.profiles import choose
        from .export.plots.shares import plot_shares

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
        names : sequence of str, optional
            The ids or labels of the profiles to draw. By default all.
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> bootstrap = pid.ParametricBootstrap(replicates=19)
        >>> fit, calibrated = {"a": 1, "b": 2}, pid.Threshold.bootstrap_calibrated(bootstrap)
        >>> profiles = pid.parameter_profile(problem, fit, threshold=calibrated)
        >>> len(profiles.plot_calibration(axes=Figure()).axes)
        2
        """
        from .export.plots.diagnostics import calibrations, plot_calibration
        from .export.plots.profiles import choose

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
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> len(profiles.to_pypesto().profile_result.list[0])
        2
        """
        from .adapters.pypesto.store import to_pypesto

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
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> profiles.to_ensemble().n_x
        2
        """
        from .adapters.pypesto.ensemble import to_ensemble

        return to_ensemble([self])

    def _caption(self) -> str:
        return f"{listed(list(self.profiles), 4)} ({rule_name(self.threshold_rule)})"


class CheckResult(Result, CheckRecord):
    """Tests of whether a fit's residuals look like the noise that was assumed.

    `check_fit` returns it. `print` says what is wrong, and what to try.

    Attributes
    ----------
    adequate : bool or None
        Whether the tests find no misfit. None if there are too few residuals to test.
    p_value : float or None
        How often a correct model gives a misfit as strong as the strongest one here.
    misfits : list
        The failed tests, strongest first: each `fault`, `observable`, `condition` and `p_value`.
    overstated : dict of str to float
        The observables whose σ is clearly too large, with the size of their residuals over σ.
    series : list
        The `residuals` of each observable in each condition, with their `times`.
    objective : float
        The objective at the fit that was tested.
    parameters : dict of str to float
        That fit, in linear units.

    Examples
    --------
    A straight line does not describe a parabola:

    >>> import numpy as np
    >>> import pypesto_identifiability as pid
    >>> t = np.linspace(0, 1, 30)
    >>> problem = pid.model_problem(lambda p: p[0] * t, t**2, {"k": (0, 5)}, 0.01)
    >>> check = pid.check_fit(problem, {"k": 1})
    >>> check.adequate
    False
    """

    def plot(
        self,
        observables: Sequence[str] | None = None,
        *,
        axes: "Axes | Sequence[Axes] | Figure | None" = None,
    ) -> "Figure":
        """Draw each observable's residuals over time, against the fit, and as a QQ plot.

        Parameters
        ----------
        observables : sequence of str, optional
            The ids of those to draw. By default all, with the strongest misfit first.
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import numpy as np
        >>> import pypesto_identifiability as pid
        >>> t = np.linspace(0, 1, 30)
        >>> problem = pid.model_problem(lambda p: p[0] * t, t**2, {"k": (0, 5)}, 0.01)
        >>> check = pid.check_fit(problem, {"k": 1})
        >>> len(check.plot(axes=Figure()).axes)
        3
        """
        from .export.plots.residuals import observed, plot_residuals

        return plot_residuals(observed(self, self.problem.names, observables), axes)

    def _caption(self) -> str:
        return verdict_label(self)


class RankResult(Result, RankRecord):
    """Local structural identifiability, from the rank of the sensitivity matrix.

    `structural_rank` returns it. If the rank is below the number of parameters, some direction
    in parameter space leaves all model outputs unchanged, whatever the noise.

    Attributes
    ----------
    rank : int
        The highest rank at any of the `points` within the bounds that were tried.
    verdicts : dict
        By id: "identifiable", "in_combination" if other parameters compensate for it,
        "non_identifiable" if it has no effect, or None if the derivatives cannot decide.
    groups : list of Group
        The parameters that compensate for one another.
    symmetries : list of dict
        The exact scalings. `{"k": 1, "s": -1}` says that k · λ with s / λ changes nothing.
    local_symmetries : list of dict
        Those of them that hold around the fit, but fail at some point far from it.
    null_shares : dict of str to float
        Each parameter's share of the null space, from 0 to 1.
    singular_values : numpy.ndarray
        At one point of that rank. Those above `cutoff` count.
    design : str
        "observations" for the measured times, or "dense" for a grid of times.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> bounds = {"a": (0.1, 5), "b": (0.1, 5), "c": (0.1, 5)}
    >>> problem = pid.model_problem(lambda p: [p[0] * p[1], p[2]], [1, 2], bounds, 0.1)
    >>> rank = pid.structural_rank(problem)
    >>> rank.rank, rank.groups[0].combinations
    (2, ['a * b'])
    >>> print(rank.verdicts["a"], rank.verdicts["c"])
    in_combination identifiable
    """

    def plot(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw the singular values, and each parameter's share of the null space.

        Parameters
        ----------
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> bounds = {"a": (0.1, 5), "b": (0.1, 5), "c": (0.1, 5)}
        >>> problem = pid.model_problem(lambda p: [p[0] * p[1], p[2]], [1, 2], bounds, 0.1)
        >>> rank = pid.structural_rank(problem)
        >>> len(rank.plot(axes=Figure()).axes)
        2
        """
        from .export.plots.diagnostics import plot_rank

        return plot_rank(self, axes)

    def _caption(self) -> str:
        return f"rank {self.rank} of {len(self.verdicts)}"


class BandResult(Result, BandRecord):
    """Confidence bands of model outputs over time or over a dose.

    `confidence_band` returns it. `result[output]` or `result[output, condition]` picks one `Band`.

    Attributes
    ----------
    bands : list of Band
        One for each output and condition.
    times, values, lower, upper : numpy.ndarray
        The times or doses and the two edges, if there is only one band.
    kind : str
        "pointwise" if the confidence level applies to each time, "simultaneous" if it applies to
        the whole curve, and "validation" if the band predicts one new measurement.
    fit : Fit
        The optimum from which the result was computed.
    notes : list
        What to know about the analysis as a whole. `str` gives each as a sentence.
    cost : Cost
        The simulations and the CPU time that it took.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
    >>> line = lambda p, t: p["a"] + p["b"] * t
    >>> band = pid.confidence_band(problem, fit, line, times=[0, 1], threshold=chi2)
    >>> band.lower.round(2).tolist(), band.upper.round(2).tolist()
    ([0.8, 2.72], [1.2, 3.28])
    """

    def plot(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw the data, the fit and the band, in one panel for each output and condition.

        Parameters
        ----------
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> line = lambda p, t: p["a"] + p["b"] * t
        >>> band = pid.confidence_band(problem, fit, line, times=[0, 1], threshold=chi2)
        >>> len(band.plot(axes=Figure()).axes)
        1
        """
        from .export.plots.series import plot_bands

        return plot_bands(self, self.bands, axes)

    def _caption(self) -> str:
        outputs = listed(list(dict.fromkeys(band.output for band in self.bands)), 4)
        return f"{outputs} ({self.kind}, {rule_name(self.threshold_rule)})"


class RegionResult(Result, RegionRecord):
    """A joint confidence region: the combinations of values that the data do not reject.

    `confidence_region` returns it.

    Attributes
    ----------
    parameter_ids : list of str
        The parameters, in the order of the columns of `boundary`.
    boundary : numpy.ndarray
        One row for each point of the boundary, in linear units.
    on_box : numpy.ndarray
        Which of those points lie on a parameter's bound. The data do not close the region there.
    area, volume : float or None
        The size in linear units. None if the boundary is incomplete.
    contours : list
        The `boundary`, `on_box` and `area` at each `level`. The attributes above are the first's.
    kind : str
        "joint" if it has all parameters, "projection" if the others are refitted, and "slice" if
        they are fixed at the fit.
    fit : Fit
        The optimum from which the result was computed.
    notes : list
        What to know about the analysis as a whole. `str` gives each as a sentence.
    cost : Cost
        The simulations and the CPU time that it took.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
    >>> region = pid.confidence_region(problem, fit, ["a", "b"], threshold=chi2)
    >>> round(region.area, 2)  # a circle of radius 0.1 × √5.99
    0.19
    """

    def contains(self, points: ArrayLike, level: float | None = None) -> NDArray[np.bool_]:
        """Tell which points lie in the region. It reads the boundary, and simulates nothing.

        Parameters
        ----------
        points : array_like
            In linear units, with the last axis in the order of `parameter_ids`.
        level : float, optional
            The confidence level of one of the contours. By default the first.

        Returns
        -------
        numpy.ndarray
            True for each point inside.

        Examples
        --------
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> region = pid.confidence_region(problem, fit, ["a", "b"], threshold=chi2)
        >>> region.contains([[1.1, 2.1], [1.3, 2.0]]).tolist()
        [True, False]
        """
        from .records.membership import contains

        return contains(self, points, level)

    def plot(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw the region: curves for two parameters, a surface for three, and pairs for more.

        Parameters
        ----------
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> region = pid.confidence_region(problem, fit, ["a", "b"], threshold=chi2)
        >>> len(region.plot(axes=Figure()).axes)
        1
        """
        from .export.plots.regions import plot_region

        return plot_region(self, axes)

    def plot_calibration(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw the quantiles of the bootstrap's joint statistic against those of χ².

        The region must have a threshold from `Threshold.bootstrap_calibrated`.

        Parameters
        ----------
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> bootstrap = pid.ParametricBootstrap(replicates=19)
        >>> fit, calibrated = {"a": 1, "b": 2}, pid.Threshold.bootstrap_calibrated(bootstrap)
        >>> region = pid.confidence_region(problem, fit, ["a", "b"], threshold=calibrated)
        >>> len(region.plot_calibration(axes=Figure()).axes)
        1
        """
        from .export.plots.diagnostics import plot_calibration, region_calibrations

        return plot_calibration(region_calibrations(self), axes)

    def _caption(self) -> str:
        levels = listed([percent(contour.level) for contour in self.contours])
        return f"{listed(self.parameter_ids, 4)} ({self.kind}, {levels})"


class PlanResult(Result, PlanRecord):
    """Forecasts of how much new measurements would narrow confidence intervals.

    `plan_experiments` returns it. A width ratio is an interval's expected width divided by its
    current width, so smaller is better and 1 means no gain.

    Attributes
    ----------
    ranking : list of str
        The names of the candidates, best first.
    scores : dict of str to float
        Each candidate's mean width ratio over the targets.
    helpful : list of str
        The candidates that narrow a target noticeably, or are likely to close an open side.
    expected : dict
        By candidate and then by target: the `width_ratio`, the expected `lower` and `upper` end,
        and the probability that the interval `closes`.
    best_set : list of str
        The candidates that help most together. `expected_together` has their forecast.
    targets : dict
        The current interval of each parameter or prediction that is to be narrowed.
    fit : Fit
        The optimum from which the result was computed.
    notes : list
        What to know about the analysis as a whole. `str` gives each as a sentence.
    cost : Cost
        The simulations and the CPU time that it took.

    Examples
    --------
    Measuring a once more narrows its interval by a factor of √2:

    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
    >>> plan = pid.plan_experiments(problem, fit, threshold=chi2, targets=["a"], n=1)
    >>> round(plan.scores[plan.ranking[0]], 1)
    0.7
    """

    def plot(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw the width ratio of each target for the best candidates and the best set.

        Parameters
        ----------
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> plan = pid.plan_experiments(problem, fit, threshold=chi2, targets=["a"], n=1)
        >>> len(plan.plot(axes=Figure()).axes)
        1
        """
        from .export.plots.plan import plot_plan

        return plot_plan(self, axes)

    def _caption(self) -> str:
        return f"{counted(len(self.ranking), 'candidate')} for {listed(list(self.targets), 4)}"


class Report(Result, ReportRecord):
    """Any results of one problem, and what they say together.

    `analyze` returns one, `Report.of` builds one from results, and `Report.load` reads a saved
    one. `print` shows its table and findings, and `save` writes a page with all figures.

    How to read an interval
    -----------------------
    A profile fixes one quantity at a value and refits all other parameters. The confidence
    interval holds the values at which the objective then exceeds its minimum by no more than the
    threshold. `intervals[id]` gives its ends, and `verdicts[id]` says whether to report them:

    identifiable
        The data set both ends. Report the interval.
    practically_non_identifiable
        At least one side is open. Its end is None, or is a number that only the bounds of other
        parameters set (status "box"). Report that side as open.
    structurally_non_identifiable
        The profile is flat. More data of the same kind cannot help: fix a parameter, or measure
        something else.
    inconclusive
        The computation failed or did not finish. That says nothing about the data.
    constant
        No parameter changes this prediction.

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
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> report = pid.analyze(problem, fit, threshold=chi2)
        >>> round(report.to_dict()["parameters"]["a"]["upper"]["value"], 2)
        1.2
        """
        from .export.document import to_document

        return to_document(self).model_dump(mode="json")

    def plot(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw every parameter's interval between its bounds, or else the first result.

        Parameters
        ----------
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> report = pid.analyze(problem, fit, threshold=chi2)
        >>> len(report.plot(axes=Figure()).axes)
        1
        """
        from .export.plots.intervals import plot_intervals

        items = [item for found in self.parameters.values() for item in found.profiles]
        first, *_ = self.profiles or self.ranks or self.bands or self.regions or self.plans
        return plot_intervals(items, axes) if items else first.plot(axes=axes)

    def plot_combinations(
        self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None
    ) -> "Figure":
        """Draw, for each combination, the points that the data do not reject.

        Parameters
        ----------
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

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
        from .export.plots.combinations import plot_combinations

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
        axes : Axes, sequence of Axes or Figure, optional
            One axes for each panel, or an empty figure. By default a new pyplot figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> region = pid.confidence_region(problem, fit, ["a", "b"], threshold=chi2)
        >>> report = pid.analyze(problem, fit, threshold=chi2).merge(region)
        >>> len(report.plot_corner(axes=Figure()).axes)
        4
        """
        from .export.plots.regions import plot_corner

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
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> report = pid.analyze(problem, fit, threshold=chi2)
        >>> report.to_ensemble().n_x
        2
        """
        from .adapters.pypesto.ensemble import to_ensemble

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
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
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
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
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
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> paths = pid.Report.of(profiles).save("out")
        >>> pid.Report.load("out").intervals == profiles.intervals
        True
        """
        from .export.load import read_report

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
        folder : str or path
            It is made if it does not exist.
        pypesto_result : pypesto.Result, optional
            A multistart, whose starts report.h5 then keeps too.
        formats : str or iterable of str
            The formats of the figures: any of "png", "svg" and "pdf".

        Returns
        -------
        list of pathlib.Path
            The files that were written.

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
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> paths = pid.Report.of(profiles).save("out")
        >>> {"report.html", "intervals.tsv", "profiles.png"} <= {path.name for path in paths}
        True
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
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> report = pid.analyze(problem, fit, threshold=chi2)
        >>> write_result(pid.fit(problem, 2), "fit.h5")
        >>> pid.Report.load(report.add_to_hdf5("fit.h5")) == report
        True
        """
        from .adapters.pypesto import store
        from .export import hdf5, load
        from .export.document import to_json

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
