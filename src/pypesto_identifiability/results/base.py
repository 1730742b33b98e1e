"""What all results share: their printed forms, and their values as a table or as JSON."""

from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict

from ..records.base import Record
from .docstrings import with_shared_text

if TYPE_CHECKING:
    from pandas import DataFrame
    from rich.console import RenderableType

    from ..export.views import View


@with_shared_text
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
        $small_problem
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
        $small_problem
        >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
        >>> profiles.to_dataframe()[["id", "lower", "upper"]].round(2)
          id  lower  upper
        0  a    0.8    1.2
        1  b    1.8    2.2
        """
        from ..export.frames import to_dataframe

        return to_dataframe(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._caption()}>"

    def _caption(self) -> str:
        raise NotImplementedError

    @property
    def view(self) -> "View":
        """The sentences and tables that the terminal and the page lay out. Not for scripts."""
        from ..export.views import view

        return view(self)

    def __str__(self) -> str:
        from ..export.text import to_text

        return to_text(self.view)

    def __rich__(self) -> "RenderableType":
        from ..export.text import to_rich

        return to_rich(self.view)

    def _repr_html_(self) -> str:
        from ..export.html import notebook_html

        return notebook_html(self.view)
