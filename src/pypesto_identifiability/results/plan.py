"""The result of `plan_experiments`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..records.plan import PlanRecord
from ..records.words import counted, listed
from .base import Result
from .docstrings import with_shared_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@with_shared_text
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
    $fit_notes_cost

    Examples
    --------
    Measuring a once more narrows its interval by a factor of √2:

    $small_problem
    >>> plan = pid.plan_experiments(problem, fit, threshold=chi2, targets=["a"], n=1)
    >>> round(plan.scores[plan.ranking[0]], 1)
    0.7
    """

    def plot(self, *, axes: "Axes | Sequence[Axes] | Figure | None" = None) -> "Figure":
        """Draw the width ratio of each target for the best candidates and the best set.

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
        >>> plan = pid.plan_experiments(problem, fit, threshold=chi2, targets=["a"], n=1)
        >>> len(plan.plot(axes=Figure()).axes)
        1
        """
        from ..export.plots.plan import plot_plan

        return plot_plan(self, axes)

    def _caption(self) -> str:
        return f"{counted(len(self.ranking), 'candidate')} for {listed(list(self.targets), 4)}"
