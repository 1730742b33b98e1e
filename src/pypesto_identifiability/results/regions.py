"""The result of `confidence_region`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..records.regions import RegionRecord
from ..records.words import listed, percent
from .base import Result
from .docstrings import with_shared_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@with_shared_text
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
    $fit_notes_cost

    Examples
    --------
    $small_problem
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
        $small_problem
        >>> region = pid.confidence_region(problem, fit, ["a", "b"], threshold=chi2)
        >>> region.contains([[1.1, 2.1], [1.3, 2.0]]).tolist()
        [True, False]
        """
        from ..records.membership import contains

        return contains(self, points, level)

    def plot(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw the region: curves for two parameters, a surface for three, and pairs for more.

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
        >>> region = pid.confidence_region(problem, fit, ["a", "b"], threshold=chi2)
        >>> len(region.plot(axes=Figure()).axes)
        1
        """
        from ..export.plots.regions import plot_region

        return plot_region(self, axes)

    def plot_calibration(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw the quantiles of the bootstrap's joint statistic against those of χ².

        The region must have a threshold from `Threshold.bootstrap_calibrated`.

        Parameters
        ----------
        $axes

        Returns
        -------
        $figure

        Examples
        --------
        >>> from matplotlib.figure import Figure
        $small_bootstrap
        >>> region = pid.confidence_region(problem, fit, ["a", "b"], threshold=calibrated)
        >>> len(region.plot_calibration(axes=Figure()).axes)
        1
        """
        from ..export.plots.diagnostics import plot_calibration, region_calibrations

        return plot_calibration(region_calibrations(self), axes)

    def _caption(self) -> str:
        levels = listed([percent(contour.level) for contour in self.contours])
        return f"{listed(self.parameter_ids, 4)} ({self.kind}, {levels})"
