"""The result of `check_fit`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..records.adequacy import CheckRecord
from ..records.diagnosis import verdict_label
from .base import Result
from .docstrings import with_shared_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@with_shared_text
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
        $axes

        Returns
        -------
        $figure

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
        from ..export.plots.residuals import observed, plot_residuals

        return plot_residuals(observed(self, self.problem.names, observables), axes)

    def _caption(self) -> str:
        return verdict_label(self)
