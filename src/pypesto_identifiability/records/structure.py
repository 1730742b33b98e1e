"""What a test of nested models must know of each, since `compare` has only their reports."""

from ..core.model_choice import NoiseRows
from ..core.vocabulary import Structural
from .base import Record
from .rank import RankRecord


class Structure(Record):
    """How the parameters of a fitted model act."""

    # By the rank of the measured design, less those on which it gives no verdict.
    verdicts: dict[str, Structural] = {}
    # How many parameters are redundant. None where the rank cannot say.
    n_redundant: int | None = None
    # The most that −log L changes as one parameter crosses its bounds, up to `CLEAR_EFFECT`. Fixed
    # parameters are here too where one of them may have switched off another.
    effects: dict[str, float] = {}
    # The parameters whose effect on the model depends on no parameter, like a polynomial's.
    linear: list[str] = []
    # The parameters that change only σ, with the rows that each is estimated from.
    noise: dict[str, NoiseRows] = {}

    @classmethod
    def of_rank(cls, rank: RankRecord) -> "Structure":
        """What a rank of the measured design says."""
        verdicts = {name: verdict for name, verdict in rank.verdicts.items() if verdict}
        is_decided = len(verdicts) == len(rank.verdicts)
        return cls(verdicts=verdicts, n_redundant=len(verdicts) - rank.rank if is_decided else None)
