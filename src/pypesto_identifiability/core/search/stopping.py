"""When the search has seen enough: a run of proposals that changed nothing, or the budget's end.

The numbers were set on the generated problems of benchmarks/generated.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

# The quiet run that a parabola needs.
HANDFUL = 6
# Branches come from loose parameters, which can trade places. So many make one more proposal due
# for each of them and for each sign that an end is irregular; beyond the most, no more are.
LOOSE_PER_PROPOSAL, MOST_LOOSE = 4, 15
# Each end gets so many proposals where there is a rival optimum, where a proposal has changed
# anything, or where these shares of the parameters are loose or of the ends irregular. Misses
# thin out fast below those shares, and so do the proposals: with this power.
PER_END, LOOSE_SHARE, IRREGULAR_SHARE, FALL_OFF = 20, 0.5, 0.6, 4
# An optimum within so many thresholds of the fit is a rival, and one further up counts ever less:
# a fit that is far better than all others has seldom a better one beside it.
RIVALRY = 2.0
# Proposals for each pair of distinct optima: where there are many, there are many more. No number
# covers a large box, so the limit falls with the parameters.
PER_PAIR, MOST_TIMES_PARAMETERS = 8, 2000
# Where fewer starts than one in so many reach the fit, a rival as rare may have been missed. Each
# start beyond that asks for one more proposal, up to a limit: the fit may be one no start finds.
COMMON, RARE = 5, 30
# Loose parameters multiply that by up to so many more: most starts then end on a plateau.
SLOPPY_RARITY = 4
# Without any such sign, the fit still gets a proposal for so many parameters before any is traced:
# a better one that turns up later has them all traced again.
PER_FIRST_LOOK = 15
# Proposals where a profile has jumps or pieces: enough to look into every hundredth of a range.
RUGGED = 200
# Settling the fit takes at most this share of the budget, before any tracing.
FIT_SHARE = 0.5
# The default budget, in gradients. A value counts as one parameter's part of a gradient.
BUDGET = 12_000
# A model with more equations than these gets fewer gradients, so that the search's time grows with
# only this power of a gradient's.
SMALL_MODEL, GROWTH = 300, 1 / 3
# While the fit or an end is moving, the search may take so many times its budget.
OVERTIME = 2.0
# No end counts until the fit has settled. A budget under so many gradients is filled up for that.
FOR_SETTLING = 3600
# The gradients that a proposal is taken to cost before any has run.
USUAL_COST = 30
# An end is still moving until so many proposals aimed at it have changed nothing. The fit is until
# one for each parameter has, within these limits.
SETTLING, SETTLING_FIT = 3, (18, 60)


def default_budget(work: float) -> float:
    """In gradients, each of which integrates `work` equations."""
    return float(BUDGET * max(work / SMALL_MODEL, 1.0) ** (GROWTH - 1))


class Trouble(NamedTuple):
    """The signs that a problem has more to it than one parabola."""

    parameters: int
    loose_parameters: int = 0
    # How far the other optima lie above the fit, in thresholds.
    gaps: Sequence[float] = ()
    # The starts from scratch, and how many of them reached the fit.
    starts: int = 1
    reached_fit: int = 1
    # The ends that can move, and the signs among them; no ends while only the fit is sought.
    ends: int = 0
    irregularities: int = 0
    is_rugged: bool = False
    # Whether any proposal has changed anything.
    has_surprised: bool = False
    # Whether refits stall in the solver's error. No quiet run is evidence then, however long.
    is_blind: bool = False

    @property
    def patience(self) -> float:
        """The quiet run that these signs ask for."""
        if self.is_blind:
            return HANDFUL
        loose = self.loose_parameters
        partners = min(max(loose - 1, 0), MOST_LOOSE) / LOOSE_PER_PROPOSAL
        looseness = loose / self.parameters / LOOSE_SHARE
        if not self.ends:
            rivals = sum((RIVALRY / max(gap, RIVALRY)) ** 2 for gap in self.gaps)
            pairs = PER_PAIR * rivals * max(rivals - 1, 0) / 2
            rarity = np.clip(self.starts / max(self.reached_fit, 1) - COMMON, 0, RARE)
            rarity *= 1 + SLOPPY_RARITY * min(looseness, 1.0) ** (FALL_OFF - 1)
            signs = loose * partners / 2 + min(pairs, MOST_TIMES_PARAMETERS / self.parameters)
            return max(signs + rarity, self.parameters // PER_FIRST_LOOK)
        severity = max(
            looseness,
            self.irregularities / self.ends / IRREGULAR_SHARE,
            RIVALRY / max(min(self.gaps, default=np.inf), RIVALRY),
            self.has_surprised,
        )
        each = PER_END * min(severity, 1.0) ** FALL_OFF
        branches = (loose + self.irregularities) * partners
        return HANDFUL + max(each * self.ends, branches) + RUGGED * self.is_rugged


@dataclass
class Progress:
    """How hard a search has tried. It counts simulations, so that every engine agrees."""

    # Scales the budget and the quiet run alike.
    scale: float = 1.0
    # The equations that are integrated for one gradient.
    work: float = 0.0
    parameters: int = 0
    proposals: int = 0
    # How many in a row have changed nothing, and how many more must leave an improved fit as it is.
    quiet: int = 0
    fit_unsettled: int = 0
    # The longest quiet run that a success has ended.
    longest_wait: int = 0
    # In gradients, and the part of it that went into settling a better fit.
    effort: float = 0.0
    settling_effort: float = 0.0

    def record(self, effort: float, changed: bool, better_fit: bool = False) -> None:
        self.proposals += 1
        self.effort += effort
        self.settling_effort += effort * bool(better_fit or self.fit_unsettled)
        if changed:
            self.longest_wait = max(self.longest_wait, self.quiet + 1)
        self.quiet = 0 if changed else self.quiet + 1
        self.fit_unsettled = max(self.fit_unsettled - 1, 0)
        if better_fit:
            self.unsettle_fit()

    def unsettle_fit(self) -> None:
        self.quiet = 0
        self.fit_unsettled = min(max(self.parameters, SETTLING_FIT[0]), SETTLING_FIT[1])

    def begin_run(self) -> None:
        """Proposals that aimed at the fit say nothing about the ends."""
        self.quiet = self.longest_wait = 0

    def wanted(self, patience: float) -> int:
        """How many more proposals must change nothing. A late success asks for a longer run."""
        patience = max(patience, 2 * self.longest_wait)
        return max(round(self.scale * patience) - self.quiet, 0)

    def affordable(self, share: float = 1.0) -> int:
        """How many proposals of the usual cost are left in a share of the budget."""
        usual = (self.effort + USUAL_COST) / (self.proposals + 1)
        budget = self.scale * default_budget(self.work)
        extra = min(self.settling_effort, max(self.scale * FOR_SETTLING - budget, 0))
        return max(ceil((share * budget + extra - self.effort) / usual), 0)

    def is_spent(self) -> bool:
        return not self.affordable()
