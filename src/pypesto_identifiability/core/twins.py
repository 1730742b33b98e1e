"""Twins: separate optima that fit as well as the fit, which no local test can see.

Two points are separate if some parameter's profile rises between their values, since every way
from one to the other then has to climb at least that high. Two points of one ridge are not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .likelihood.box import Vector, to_linear, to_scaled
from .optimize.fit import Polished, polish
from .profile.intervals import Quantity, proven_apart
from .search.confidence_set import ConfidenceSet
from .search.pool import Basin
from .search.rounds import Search
from .vocabulary import SAME_FIT, Status


@dataclass(frozen=True)
class TwinRule:
    """What counts as a twin. Heights are above the fit, as fractions of the threshold."""

    # An optimum of the search is polished as a possible twin if it lies at most this high.
    unpolished: float = 0.05
    # Likewise the lowest traced point of a piece, which may be further from its optimum.
    untraced: float = 0.25
    # The least rise of a profile that separates: five times the tolerance of its points.
    barrier: float = 0.1
    # Two values are one within this share of a standard error. `SAME_FIT` allows 0.14.
    same_value: float = 0.2
    # The most twins that are reported. A periodic model has any number of them.
    most: int = 8


TWINS = TwinRule()


class Gap(NamedTuple):
    """Values of one parameter, on its scale, that lie between two optima and fit worse."""

    position: int
    low: float
    high: float
    is_rejected: bool


class OtherFit(NamedTuple):
    """A twin, and how it differs from the fit."""

    x: Vector
    objective: float
    # Each parameter of a cycle has the value that the next one has at the fit.
    swapped: list[list[int]]
    reflected: list[int]
    # The others that differ.
    changed: list[int]
    # A parameter and a value of it, in linear units, that lies between the two fits.
    separator: tuple[int, float]


def polish_rivals(search: Search) -> list[Basin]:
    """The fit, and the separate optima that may be as good, polished. They join the pool."""
    rough = _separate(search, search.pool.basins, TWINS.unpolished * search.rise)
    starts = [each.x for each in rough]
    for each in _parameter_sets(search).values():
        for lower, upper in proven_apart(each.pieces):
            low, high, index = lower.point.value, upper.point.value, each.quantity.position
            inside = [point for point in each.curve if low <= point.value <= high]
            best = min(inside, key=lambda point: point.objective, default=lower.point)
            is_met = any(low <= x[index] <= high for x in (search.fit.x, *starts))
            if not is_met and best.objective < search.fit.objective + TWINS.untraced * search.rise:
                starts.append(best.x)
    found = search.runner.run("Twins", polish, starts[: TWINS.most])
    polished = [each for each in found if isinstance(each, Polished)]
    rivals = [Basin.around(each.local, search.box, each.exact.value) for each in polished]
    before = search.basin
    for rival in rivals:
        search.pool.add(rival.x, rival.objective, exact=True)
    if rivals:
        search.go_on()
    return [before, *rivals]


def twins_of(search: Search, rivals: Sequence[Basin]) -> list[OtherFit]:
    """Among the `rivals` and the optima of the pool, those that are as good as the fit now."""
    current = [each._replace(objective=search.pool.objective_at(each.x)) for each in rivals]
    found = _separate(search, [*current, *search.pool.basins], SAME_FIT)
    return [_described(search, each) for each in found]


def _parameter_sets(search: Search) -> dict[Quantity, ConfidenceSet]:
    return {quantity: each for quantity, each in search.sets.items() if not quantity.is_prediction}


def _separate(search: Search, basins: Sequence[Basin], height: float) -> list[Basin]:
    """Those within a height of the fit that are separate from it and from those before them."""
    kept = [search.basin]
    for basin in basins:
        is_due = len(kept) <= TWINS.most and basin.objective <= search.fit.objective + height
        if is_due and all(any(_gaps(search, basin, other)) for other in kept):
            kept.append(basin)
    return kept[1:]


def _gaps(search: Search, first: Basin, second: Basin) -> Iterator[Gap]:
    """The stretches of each parameter that separate two optima. There are none on one ridge."""
    is_local = np.isfinite(first.errors + second.errors)
    are_isolated = (is_local | search.box.pinned).all() and not (first.loose | second.loose).any()
    level = max(first.objective, second.objective) + TWINS.barrier * search.rise
    for index in range(len(first.x)):
        left, right = sorted((first, second), key=lambda basin: basin.x[index])
        low, high = left.x[index], right.x[index]
        if (traced := search.sets.get(Quantity(index))) is None:
            # Without a profile, only two minima that are curved in every direction are separate.
            low, high = low + 2 * left.errors[index], high - 2 * right.errors[index]
            yield from [Gap(index, low, high, False)] * bool(are_isolated and low < high)
            continue
        for (_, before), (after, _) in pairwise(proven_apart(traced.pieces)):
            # The bounds may cut one ridge in two.
            by_data = all(e.stop and e.stop.status is Status.CROSSED for e in (before, after))
            is_between = low <= before.point.value and after.point.value <= high
            if is_between and (by_data or is_local[index]):
                yield Gap(index, before.point.value, after.point.value, True)
        hill = [p.value for p in traced.curve if low < p.value < high and p.objective > level]
        if hill and is_local[index]:
            yield Gap(index, (low + hill[0]) / 2, (hill[-1] + high) / 2, False)


def _described(search: Search, twin: Basin) -> OtherFit:
    fit, box = search.basin, search.box
    gaps = list(_gaps(search, fit, twin))
    # A parameter with no finite error is anywhere on its ridge in both.
    differs = abs(twin.x - fit.x) > np.maximum(twin.errors, fit.errors)
    moved = sorted({*np.flatnonzero(differs).tolist(), *(gap.position for gap in gaps)})
    ours, theirs = box.linear(fit.x), box.linear(twin.x)
    tolerances = TWINS.same_value * np.nan_to_num(twin.errors, posinf=0.0)

    def has(index: int, value: float) -> bool:
        """On the parameter's scale: in linear units, an error of decades would reach below 0."""
        scaled = to_scaled(np.array(value), box.log_base[index])
        return bool(abs(twin.x[index] - scaled) <= tolerances[index])

    nearest = {i: min(moved, key=lambda other: abs(theirs[i] - ours[other])) for i in moved}
    swapped = _cycles({i: j for i, j in nearest.items() if i != j and has(i, ours[j])})
    in_cycles = {index for cycle in swapped for index in cycle}
    others = [i for i in moved if i not in in_cycles]
    reflected = [i for i in others if ours[i] * theirs[i] < 0 and has(i, -ours[i])]
    changed = [i for i in others if i not in reflected]
    gap = min(gaps, key=lambda each: (not each.is_rejected, each.position in changed))
    low, high = to_linear(np.array([gap.low, gap.high]), box.log_base[gap.position])
    separator = gap.position, _round_between(low, high)
    return OtherFit(twin.x, twin.objective, swapped, reflected, changed, separator)


def _cycles(successors: dict[int, int]) -> list[list[int]]:
    cycles = []
    for first in successors:
        chain = [first]
        while (following := successors.get(chain[-1])) is not None and following not in chain:
            chain.append(following)
        if following == first == min(chain):
            cycles.append(chain)
    return cycles


def _round_between(low: float, high: float) -> float:
    """A number with few digits near the middle."""
    if low < 0 < high:
        return 0.0
    middle = float(np.copysign(np.sqrt(low * high), high) or (low + high) / 2)
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 16))
    return next((each for each in rounded if low < each < high), middle)
