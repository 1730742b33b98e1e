"""Which proposals come next, from what those so far have met."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..profile.intervals import Quantity, proven_apart
from .confidence_set import ConfidenceSet
from .constants import PROPOSING, STOPPING
from .pool import Basin
from .proposals import FOR_ENDS, Kind, Proposal, Proposer
from .stopping import Budget, Tally, chance, proposals_due
from .trials import Trial

End = tuple[Quantity, int]


class _Seen(NamedTuple):
    """An end as it was in the last round."""

    value: float
    pieces: int
    threshold: float


class Ledger:
    """The tallies of the fit and of the ends. It learns of a change by looking at them."""

    def __init__(self, proposer: Proposer, budget: Budget) -> None:
        self.proposer, self.budget = proposer, budget
        self.fit = Tally()
        self.ends: dict[End, Tally] = {}
        # How many proposals in a row have changed nothing.
        self.quiet = 0
        self._fit_seen: tuple[float, int] | None = None
        self._ends_seen: dict[End, _Seen] = {}
        self._movable: dict[End, ConfidenceSet] = {}
        self._challenged: set[End] = set()

    @property
    def chance(self) -> float:
        """That another proposal would change something: the larger of the two estimates."""
        return max(chance([self.fit]), chance(self.ends.values()) if self._movable else 0.0)

    def is_unsettled(self, quantity: Quantity, direction: int) -> bool:
        tally = self.ends.get((quantity, direction))
        return bool(self.fit.unconfirmed or (tally and tally.unconfirmed))

    def doubt(self, quantity: Quantity) -> None:
        """Let the ends of a late quantity count as just changed, so that each gets proposals."""
        confirmations = min(STOPPING.end_confirmations, self.budget.confirmable())
        for direction in (-1, 1):
            self.ends[quantity, direction] = Tally(unconfirmed=confirmations)

    def meet_start(self, objective: float) -> None:
        """Count a free refit that has ended there."""
        self.fit.meet((objective - self.proposer.fit.objective) / self.proposer.rise)

    def record(self, proposal: Proposal, trial: Trial) -> None:
        side = proposal.side
        tally = self.ends[side.quantity, side.direction] if side else self.fit
        self.budget.charge(trial.effort)
        if proposal.is_in_gap:
            return
        if not np.isfinite(trial.objective):
            # No swap is due by the stopping rule, so one that has lost excuses no other proposal.
            tally.failures += proposal.kind is not Kind.SWAP
            return
        self.quiet += 1
        if side is None:
            self.meet_start(trial.objective)
            return
        height = (trial.objective - side.fit.objective) / side.threshold - 1
        is_new = not trial.is_known and height > 2 * STOPPING.same_height
        tally.meet(height if is_new else None)

    def look_at_fit(self, basin: Basin, rivals: int, rarity: float, is_rugged: bool) -> None:
        """`rivals` other optima are not rejected, and the share `rarity` of the starts is."""
        before, known = self._fit_seen or (basin.objective, rivals)
        self._fit_seen = basin.objective, rivals
        self.fit.lower((gain := before - basin.objective) / self.proposer.rise)
        if gain > STOPPING.clear_gain:
            self._change(self.fit, gain / STOPPING.material_gain, STOPPING.fit_confirmations)
        elif rivals > known:
            self._change(self.fit, 1.0, 0)
        self.fit.prior = STOPPING.per_loose_parameter * int(basin.loose.sum())
        power = STOPPING.rugged_power if is_rugged else STOPPING.rarity_power
        self.fit.prior += STOPPING.when_rare * rarity**power

    def look_at_ends(self, sets: Sequence[ConfidenceSet]) -> None:
        self._movable = {(s.quantity, d): s for s in sets for d in (-1, 1) if s.can_move(d)}
        # However many times a band has, its ends have no more ways to go than the parameters'.
        shared = min(2 * len(self.proposer.box) / max(len(self._movable), 1), 1.0)
        for each, direction in ((s, d) for s in sets for d in (-1, 1)):
            end = (each.quantity, direction)
            tally, value = self.ends.setdefault(end, Tally()), each.frontier(direction).point.value
            now = _Seen(value, len(proven_apart(each.pieces)), each.threshold)
            before, self._ends_seen[end] = self._ends_seen.get(end, now), now
            share = each.share_of_width(before.value, value) * (
                direction * (value - before.value) > 0
            )
            if before.threshold == now.threshold and (share or now.pieces > before.pieces):
                size = max(share / STOPPING.material_share, now.pieces - before.pieces)
                self._change(tally, shared * size, STOPPING.end_confirmations)
                tally.met = {}
                if size >= 1:
                    self.proposer.add_branch(each.frontier(direction).point.x)
            tally.prior = shared * STOPPING.per_irregularity * each.irregularity(direction)
            tally.prior += STOPPING.when_rare * each.is_stepped(direction) / len(sets) / 2

    def _change(self, tally: Tally, size: float, confirmations: int) -> None:
        tally.change(size, confirmations)
        self.quiet = 0

    def for_fit(self, share: float) -> list[Proposal]:
        """The next round of free refits, within a share of the budget."""
        due = min(proposals_due([self.fit], self.budget.scale), self.budget.affordable(share))
        # The first few often show that the fit is common, and that no more are due.
        due = min(due, max(self.fit.proposals, PROPOSING.first_round))
        due = max(due, min(self.fit.unconfirmed, self.budget.confirmable()))
        return [self.proposer.for_fit() for _ in range(min(due, PROPOSING.round))]

    def for_ends(self) -> list[Proposal]:
        """The next round of held refits. Each goes to the end with the best chance of a change."""
        ends = [(each, end[1]) for end, each in self._movable.items()]
        if followed := self.proposer.from_branches(
            ends, PROPOSING.round, bool(self.budget.affordable())
        ):
            return followed
        tallies = {end: self.ends[end] for end in self._movable}
        tried = {end: tally.proposals + tally.failures for end, tally in tallies.items()}
        # A side that has given up is inconclusive whether it has settled or not.
        stops = {end: each.frontier(end[1]).stop for end, each in self._movable.items()}
        closed = [end for end, stop in stops.items() if stop and not stop.status.gave_up]
        chosen = [end for end in closed for _ in range(tallies[end].unconfirmed)]
        chosen = chosen[: min(self.budget.confirmable(), PROPOSING.round)]
        # Those of the ends that have reached their bounds count too.
        due = proposals_due(self.ends.values(), self.budget.scale) if tallies else 0
        mean = (STOPPING.prior + sum(each.surprises for each in tallies.values())) / (
            len(tallies) or 1
        )
        hopes = {end: (mean + tally.surprises) * self._stake(end) for end, tally in tallies.items()}
        while len(chosen) < min(due, self.budget.affordable(), PROPOSING.round):
            had = {end: tried[end] + chosen.count(end) + 1 for end in tallies}
            chosen.append(max(tallies, key=lambda end: hopes[end] / had[end]))
        proposals = []
        for number, end in enumerate(chosen):
            turn = tried[end] + chosen[:number].count(end) + list(tallies).index(end)
            kind = FOR_ENDS[turn % len(FOR_ENDS)]
            proposals.append(self.proposer.for_end(self._movable[end], end[1], kind))
        return proposals

    def for_gaps(self, sets: Sequence[ConfidenceSet]) -> list[Proposal]:
        """Held refits in the gaps between pieces, as far as the budget goes."""
        sides = (side for each in sets for side in each.sides_into_gaps())
        found = (proposal for side in sides for proposal in self.proposer.for_gap(side))
        return list(islice(found, self.budget.affordable()))

    def challenges(self, count: int) -> list[Proposal]:
        """The fresh starts that the user wants for each end, whatever the estimate or budget."""
        due = [end for end in self._movable if end not in self._challenged for _ in range(count)]
        self._challenged.update(due)
        return [self.proposer.for_end(self._movable[end], end[1], Kind.FRESH) for end in due]

    def _stake(self, end: End) -> float:
        """More for an end that decides a verdict, and less for that of a scale or a σ."""
        quantity = end[0]
        is_factor = not quantity.is_prediction and quantity.position not in self.proposer.free
        return float(2.0 ** (self._movable[end].is_closed - is_factor))
