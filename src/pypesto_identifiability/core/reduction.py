"""Which parameter to fix next, and at what value (after Maiwald et al. 2016).

A parameter whose profile is flat may be fixed anywhere on the flat stretch. One whose profile stays
below the threshold T up to a limit (0, or a bound) may be fixed there. The cost of a move is

    cost = profile(value) / T

and the moves are tried by ascending cost, and at equal cost in the order of `Ground`.

A move that switches off a part of the model removes that part's other parameters too. It has as
many degrees of freedom, and so a higher threshold, which it may meet though its own profile is
closed. It comes before all moves but those that cost nothing by the model's structure: fixing one
of the part's parameters on a bound would keep a part that the data do not need.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from .likelihood.box import Vector, to_linear, to_scaled

# A rise below this fraction of the threshold costs nothing, and decides no order.
NEGLIGIBLE_COST = 0.01
# At the edge of a ridge a partner sits on its bound, so a member is fixed this far inside.
RIDGE_MARGIN = 0.1


class Ground(StrEnum):
    """Why a parameter may be fixed. The strongest reason comes first."""

    NO_EFFECT = "no_effect"
    REDUNDANT = "redundant"
    SWITCHES_OFF = "switches_off"
    ZERO = "zero"
    LARGE = "large"
    LOWER_BOUND = "lower_bound"
    UPPER_BOUND = "upper_bound"
    # Level around this fit, though the model's structure does not make it so.
    FLAT = "flat"

    @property
    def is_structural(self) -> bool:
        """Whether no data could prefer one value to another."""
        return self in (Ground.NO_EFFECT, Ground.REDUNDANT)

    @property
    def is_chosen_by_data(self) -> bool:
        """Whether the value is an estimate in effect, and not a simpler model."""
        return self in (Ground.LARGE, Ground.LOWER_BOUND, Ground.UPPER_BOUND, Ground.FLAT)


# By a parameter and its limit, the other parameters that have no effect there.
Switches = Mapping[tuple[str, float], Sequence[str]]


class Move(NamedTuple):
    """A proposal to fix one parameter."""

    name: str
    value: float
    ground: Ground
    # What the profile says it costs, as a fraction of the threshold.
    cost: float = 0.0
    # Whether the ground holds only if the fit stays as good as it is.
    must_be_free: bool = False
    # The parameters that it switches off, and how many dimensions the model loses in all.
    removed: Sequence[str] = ()
    degrees: int = 1

    def ceiling(self, statistic: float, threshold: float) -> float:
        """The highest statistic that is allowed after the move, given the `statistic` before it."""
        return (
            min(statistic + NEGLIGIBLE_COST * threshold, threshold)
            if self.must_be_free
            else threshold
        )


class Undetermined(NamedTuple):
    """A parameter's profile, in linear units and fractions of the threshold."""

    values: Vector
    costs: Vector
    # Whether its bounds or its scale keep it above 0. Its range is then measured by decades.
    is_positive: bool
    estimate: float
    nominal: float
    # Why a range of values fits equally well, if one does.
    flat: Ground | None
    # Whether the profile stays under the threshold to each bound, and levels off towards it.
    open_below: bool
    open_above: bool
    may_be_zero: bool
    may_be_large: bool
    # Whether the rank names it as the one to fix in its group.
    is_chosen: bool = False


def moves(parameters: Mapping[str, Undetermined], switches: Switches) -> list[Move]:
    """What may be fixed, in the order in which to try it."""
    found = [move for name, each in parameters.items() for move in _moves(name, each)]
    grounds = list(Ground)

    def order(move: Move) -> tuple[float, int, bool]:
        cost = move.cost if move.cost > NEGLIGIBLE_COST else 0.0
        return cost, grounds.index(move.ground), not parameters[move.name].is_chosen

    found.sort(key=order)
    return [
        *(move for move in found if move.ground.is_structural),
        *_switching_off(switches, found),
        *(move for move in found if not (move.ground.is_structural or move[:2] in switches)),
    ]


def _switching_off(switches: Switches, single: Sequence[Move]) -> list[Move]:
    """At 0 before a bound, then the cheapest, and then the largest part."""
    costs = {move[:2]: move.cost for move in single}
    redundant = {move.name for move in single if move.ground.is_structural}
    found = [
        Move(
            name,
            limit,
            Ground.SWITCHES_OFF,
            # A closed profile says only that it costs more than the threshold.
            costs.get((name, limit), np.inf),
            removed=removed,
            degrees=max(len({name, *removed} - redundant), 1),
        )
        for (name, limit), removed in switches.items()
    ]
    return sorted(
        found, key=lambda move: (move.value != 0, max(move.cost, NEGLIGIBLE_COST), -move.degrees)
    )


def _moves(name: str, profile: Undetermined) -> Iterator[Move]:
    values, costs = profile.values, profile.costs
    if profile.flat is not None:
        yield Move(name, _on_the_ridge(profile), profile.flat, must_be_free=True)
        yield Move(name, profile.estimate, profile.flat)
    if profile.may_be_zero or (values[0] <= 0 <= values[-1] and not profile.is_positive):
        yield Move(name, 0.0, Ground.ZERO, float(np.interp(0.0, values, costs)))
    if profile.open_below and values[0] != 0:
        yield Move(name, float(values[0]), Ground.LOWER_BOUND, float(costs[0]))
    if profile.open_above and values[-1] != 0:
        ground = Ground.LARGE if profile.may_be_large else Ground.UPPER_BOUND
        yield Move(name, float(values[-1]), ground, float(costs[-1]))


def _on_the_ridge(profile: Undetermined) -> float:
    """The nominal value, which is what the user knows, or else a round number mid-way."""
    base = np.array(float(profile.is_positive))
    level = to_scaled(
        np.append(profile.values[profile.costs <= NEGLIGIBLE_COST], profile.estimate), base
    )
    low, width = level.min(), np.ptp(level)
    middle = float(to_linear(low + width / 2, base))
    margin = 0.0 if profile.flat is Ground.NO_EFFECT else RIDGE_MARGIN * width
    for value in (profile.nominal, *(float(f"{middle:.{digits}g}") for digits in range(1, 7))):
        if low + margin <= to_scaled(np.array(value), base) <= low + width - margin:
            return value
    return profile.estimate
