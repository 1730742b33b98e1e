"""The structural rank."""

from typing import Literal

from ..core.notes import Code
from ..core.vocabulary import BlindSpot, Structural
from .base import Floats, Record
from .catalogue import (
    BLIND_SPOTS,
    COMBINATIONS,
    COMPENSATION,
    LOCAL_SCALING,
    NO_RANK_VERDICT,
    NOTES,
    SCALING,
)
from .context import Cost, ProblemInfo, Provenance
from .forms import Form
from .words import listed


def scaling_sentence(powers: dict[str, int], local: list[dict[str, int]]) -> str:
    """What a scaling does, and where if it is among the `local` ones."""
    factors = {name: "λ" if abs(p) == 1 else f"λ^{abs(p)}" for name, p in powers.items()}
    moves = [f"{name} by {'1/' * (p < 0)}{factors[name]}" for name, p in powers.items()]
    texts = [SCALING.says(moves=listed(moves, 30))] + [LOCAL_SCALING.says()] * (powers in local)
    return " ".join(texts)


class Group(Record):
    """Parameters that compensate for one another.

    Attributes
    ----------
    parameters : list of str
        The members.
    combinations : list of str
        What the data can determine of them, such as "k1 * s". Empty if no simple form holds.
    forms : list
        The same as numbers: whether each `is_product`, and its `coefficients` by id.
    to_fix : list of str
        As many members as must be fixed, in a choice that works. Empty if that is not known.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> bounds = {"a": (0.1, 5), "b": (0.1, 5), "c": (0.1, 5)}
    >>> problem = pid.model_problem(lambda p: [p[0] * p[1], p[2]], [1, 2], bounds, 0.1)
    >>> rank = pid.structural_rank(problem)
    >>> rank.groups[0].parameters, len(rank.groups[0].to_fix)
    (['a', 'b'], 1)
    """

    parameters: list[str]
    combinations: list[str] = []
    forms: list[Form] = []
    to_fix: list[str] = []

    @property
    def sentences(self) -> list[str]:
        """That the members compensate for one another, and what the data determine of them."""
        texts = [COMPENSATION.says(parameters=listed(self.parameters, 30), it="one another")]
        return texts + [COMBINATIONS.says(combinations=self.combinations)] * bool(self.combinations)

    @property
    def remedy(self) -> str:
        """How many members to fix, and which."""
        if len(self.to_fix) > 1:
            code = Code.FIX_SOME_OF
        elif self.to_fix or len(self.parameters) == 2:
            code = Code.FIX_ONE_OF
        else:
            code = Code.FIX_AT_LEAST_ONE_OF
        choice = [listed(self.to_fix, 30)] if self.to_fix else []
        return NOTES[code].says(parameters="them", count=len(self.to_fix), choice=choice)


class RankRecord(Record):
    """The rank of the sensitivity matrix across the box, and each parameter's part in it."""

    schema_version: Literal[1] = 1
    problem: ProblemInfo
    provenance: Provenance
    design: Literal["observations", "dense"]
    # The highest clear rank, and how many of the points that could be simulated have it.
    rank: int
    points: int
    points_with_rank: int
    points_failed: int
    # At one point of that rank, with the level that a singular value had to clear.
    singular_values: Floats
    cutoff: float
    # None where the derivatives are too inaccurate to decide.
    verdicts: dict[str, Structural | None]
    null_shares: dict[str, float]
    groups: list[Group] = []
    # The exact scalings: in each, the power of λ that multiplies each of its members.
    symmetries: list[dict[str, int]] = []
    # Those of them that hold around the fit, but fail at some point far from it.
    local_symmetries: list[dict[str, int]] = []
    # Why some verdicts are None, though the derivatives seemed to tell.
    blind_spots: dict[str, BlindSpot] = {}
    cost: Cost

    @property
    def times(self) -> str:
        """The design, in words."""
        return "the measured times" if self.design == "observations" else "a dense grid of times"

    @property
    def caveats(self) -> list[str]:
        """On which parameters it gives no verdict, and why, in a sentence for each reason."""
        by_reason: dict[str, list[str]] = {}
        for name in (name for name, verdict in self.verdicts.items() if verdict is None):
            by_reason.setdefault(BLIND_SPOTS[self.blind_spots.get(name)], []).append(name)
        return [NO_RANK_VERDICT.says(*names, reason=reason) for reason, names in by_reason.items()]

    def group_of(self, parameter: str) -> Group | None:
        """Find the parameters that compensate for one.

        Parameters
        ----------
        parameter : str
            Its id.

        Returns
        -------
        Group or None
            The group that it is in, if any.

        Examples
        --------
        >>> import pypesto_identifiability as pid
        >>> bounds = {"a": (0.1, 5), "b": (0.1, 5), "c": (0.1, 5)}
        >>> problem = pid.model_problem(lambda p: [p[0] * p[1], p[2]], [1, 2], bounds, 0.1)
        >>> rank = pid.structural_rank(problem)
        >>> rank.group_of("a").parameters, rank.group_of("c")
        (['a', 'b'], None)
        """
        return next((group for group in self.groups if parameter in group.parameters), None)
