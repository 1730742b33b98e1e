"""The result of `structural_rank`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..records.rank import RankRecord
from .base import Result
from .docstrings import with_shared_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@with_shared_text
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
        $axes

        Returns
        -------
        $figure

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
        from ..export.plots.diagnostics import plot_rank

        return plot_rank(self, axes)

    def _caption(self) -> str:
        return f"rank {self.rank} of {len(self.verdicts)}"
