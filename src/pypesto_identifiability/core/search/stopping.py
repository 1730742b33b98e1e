"""When the search has seen enough: Good and Turing's estimate of a surprise, and the budget.

Each proposal ends in a minimum. The share of n proposals whose minimum was met only once estimates
the chance that the next meets a new one (Good 1953). We weigh each such minimum by how near it came
to changing an answer, add the changes themselves, and stop when

    (prior + changes + min(Σ weights, K)) / n ≤ risk.

Near misses are only a hint, and in a sloppy valley every refit stops at a height of its own. K lets
the outcomes overrule them: n proposals without a change put its chance below 3 / n with 95 %
confidence, which is the rule of three (Hanley and Lippman-Hand 1983).

The search for the fit and that for the ends each stop by this rule.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import ceil

from .constants import BUDGET, STOPPING


def default_budget(work: float) -> float:
    """In gradients, each of which integrates `work` equations."""
    return float(BUDGET.gradients * max(work / BUDGET.small_model, 1.0) ** (BUDGET.growth - 1))


@dataclass
class Tally:
    """What the proposals for one target, the fit or an end, have met."""

    prior: float = 0.0
    proposals: int = 0
    # Those that could not be optimised. They are no evidence, and lower no estimate.
    failures: int = 0
    # The weights of its changes so far, and the confirmations that the last one still lacks.
    changes: float = 0.0
    unconfirmed: int = 0
    # How often each minimum was met, by its height above what would change the target.
    met: dict[float, int] = field(default_factory=dict)

    def meet(self, height: float | None) -> None:
        """Count a proposal. None stands for the minimum that the target is in."""
        self.proposals += 1
        self.unconfirmed = max(self.unconfirmed - 1, 0)
        if height is not None:
            reach = STOPPING.same_height * (1 + abs(height))
            known = next((each for each in self.met if abs(each - height) <= reach), height)
            self.met[known] = self.met.get(known, 0) + 1

    def change(self, size: float, confirmations: int) -> None:
        """Count a change, whose `size` is 1 if it is just material."""
        self.changes += STOPPING.change * min(size, 1.0)
        self.unconfirmed = max(self.unconfirmed, confirmations)

    def lower(self, by: float) -> None:
        """The target has moved down, and so all other minima lie higher above it."""
        self.met = {height + by: times for height, times in self.met.items()}

    @property
    def near_misses(self) -> float:
        """The weights of the minima that were met only once."""
        heights = (max(height, 0.0) for height, times in self.met.items() if times == 1)
        return sum((1 + height / STOPPING.near_height) ** -2 for height in heights)

    @property
    def surprises(self) -> float:
        return self.prior + self.changes + self.near_misses


def _surprises(tallies: Collection[Tally]) -> float:
    most = STOPPING.most_near_misses + STOPPING.near_misses_per_target * len(tallies)
    near_misses = min(sum(each.near_misses for each in tallies), most)
    return STOPPING.prior + sum(each.prior + each.changes for each in tallies) + near_misses


def chance(tallies: Collection[Tally]) -> float:
    """The estimated chance that another proposal for one of these targets changes something."""
    surprises = _surprises(tallies)
    return min(surprises / max(sum(each.proposals for each in tallies), surprises), 1.0)


def proposals_due(tallies: Collection[Tally], scale: float) -> int:
    """How many more must meet nothing new until the chance is the risk, divided by `scale`."""
    wanted = round(scale * _surprises(tallies) / STOPPING.risk) if tallies else 0
    given_up = sum(each.failures for each in tallies) // STOPPING.retries
    return max(wanted - given_up - sum(each.proposals for each in tallies), 0)


@dataclass
class Budget:
    """What a search may spend. It counts simulations, so that every engine agrees."""

    scale: float = 1.0
    # The equations that are integrated for one gradient.
    work: float = 0.0
    proposals: int = 0
    spent: float = 0.0

    def charge(self, gradients: float) -> None:
        self.proposals += 1
        self.spent += gradients

    def affordable(self, share: float = 1.0) -> int:
        """How many proposals of the usual cost are left in a share of it."""
        left = self._left(share * default_budget(self.work))
        return left if left >= BUDGET.least_round * self.proposals else 0

    def confirmable(self) -> int:
        """The same for confirmations, without which no end counts."""
        return self._left(max(BUDGET.overtime * default_budget(self.work), BUDGET.least_overtime))

    def _left(self, gradients: float) -> int:
        usual = (self.spent + BUDGET.usual_cost) / (self.proposals + 1)
        return max(ceil((self.scale * gradients - self.spent) / usual), 0)
