"""The structural rank."""

from typing import Literal

from ..core.vocabulary import BlindSpot, Structural
from .base import Floats, Record
from .context import Cost, ProblemInfo, Provenance
from .words import listed

BLIND_SPOTS = {
    BlindSpot.FAILED: "the derivatives could not be computed at the centre, or at most points",
    BlindSpot.JUMP: "the simulations jump, which derivatives cannot see",
    BlindSpot.UNSEEN: "a finite move changes the simulations, though the derivatives show nothing",
}


class Group(Record):
    """Parameters that make up for one another."""

    parameters: list[str]
    # What the data can determine of them, such as "k1 * s"; empty where no simple form holds.
    combinations: list[str] = []
    # As many members as must be fixed, in a choice that works; empty where that is not known.
    to_fix: list[str] = []

    @property
    def remedy(self) -> str:
        """How many members to fix, and which."""
        if len(self.to_fix) > 1:
            return f"Fix {len(self.to_fix)} of them, such as {listed(self.to_fix, 30)}"
        if self.to_fix:
            return f"Fix one of them, such as {self.to_fix[0]}"
        return f"Fix {'one' if len(self.parameters) == 2 else 'at least one'} of them"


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
            spot = self.blind_spots.get(name)
            reason = BLIND_SPOTS[spot] if spot else "the derivatives are too inaccurate to decide"
            by_reason.setdefault(reason, []).append(name)
        return [
            f"The rank gives no verdict on {listed(names, 8)}: {reason}."
            for reason, names in by_reason.items()
        ]

    def group_of(self, parameter: str) -> Group | None:
        """The group in which others make up for this parameter."""
        return next((group for group in self.groups if parameter in group.parameters), None)
