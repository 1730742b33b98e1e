"""The result of `confidence_band`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..records.bands import BandRecord
from ..records.context import rule_name
from ..records.words import listed
from .base import Result
from .docstrings import with_shared_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@with_shared_text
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
    $fit_notes_cost

    Examples
    --------
    $small_problem
    >>> line = lambda p, t: p["a"] + p["b"] * t
    >>> band = pid.confidence_band(problem, fit, line, times=[0, 1], threshold=chi2)
    >>> band.lower.round(2).tolist(), band.upper.round(2).tolist()
    ([0.8, 2.72], [1.2, 3.28])
    """

    def plot(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw the data, the fit and the band, in one panel for each output and condition.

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
        >>> line = lambda p, t: p["a"] + p["b"] * t
        >>> band = pid.confidence_band(problem, fit, line, times=[0, 1], threshold=chi2)
        >>> len(band.plot(axes=Figure()).axes)
        1
        """
        from ..export.plots.series import plot_bands

        return plot_bands(self, self.bands, axes)

    def _caption(self) -> str:
        outputs = listed(list(dict.fromkeys(band.output for band in self.bands)), 4)
        return f"{outputs} ({self.kind}, {rule_name(self.threshold_rule)})"
