"""Proposals: where to try for a better fit, or for a point beyond an end that is not rejected."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.groups import groups_of
from ..likelihood.likelihood import Likelihood
from ..optimize.fit import Optimum
from ..optimize.quadratic_model import QuadraticModel
from ..profile.intervals import CURVE_TOLERANCE, Point, Quantity, proven_apart
from ..profile.side import Side
from .confidence_set import ConfidenceSet
from .pool import Basin, Pool, distances

# A jitter's standard deviation in natural units: out of a basin, but not out of all fit.
JITTER = 0.5
# A loose parameter is sent as far as this share of the threshold, which leaves room to go on.
PLATEAU_LEVEL = 0.6
# A prediction need not be monotone, so its extremes may lie where its gradient does not lead. So
# many of the loosest parameters are sent from the fit to nearly the threshold.
MOST_SENT, SENT_LEVEL = 12, 0.9
# Sides that only explore meet their threshold to this share of it.
ROUGH_PRECISION = 0.02
# Every end is approached from so many of the distinct optima that are not rejected.
MOST_RIVALS = 3
# The shares of hops that jitter all parameters, and of starts near a point that are crosses. Like
# the next two, they were set on the generated problems of the benchmark.
JITTERED, CROSSED = 1 / 3, 1 / 3
# A hop draws a loose parameter so many times as often as another.
LOOSE_WEIGHT = 4.0
# A cross keeps up to this share of the first point. At an end, this share of them keeps none of it.
MOST_KEPT, WHOLLY_OTHER = 0.6, 0.5
# A point of the pool is drawn with this power of its distance from those that an end has had.
NOVELTY = 4
# A fresh start that is held at an end must find the whole fit again. Such starts get their full
# share while at least this part of all fresh ones come near it.
NEAR_SHARE = 0.25
# An end that makes a parameter identifiable gets so many times the proposals, and that of a scale
# or a σ so many times fewer: it moves only when the others find a new branch.
STAKE = 2.0
# The most sweeps for each proposal that could move the parameters which all experiments share.
MOST_SWEEPS = 4
# Multiples of it, modulo 1, fill a range evenly however many are taken.
GOLDEN = (np.sqrt(5) - 1) / 2


class Kind(StrEnum):
    # A start from scratch.
    FRESH = "fresh"
    # The same for one group of experiments after another, with the others' parameters at the fit.
    SWEEP = "sweep"
    # A point of the pool with two parameters drawn again, or with all of them jittered.
    HOP = "hop"
    # Some parameters of one point of the pool, and the rest of another.
    CROSS = "cross"
    # A loose parameter's profile, from a point of the pool.
    PLATEAU = "plateau"
    # An end's own profile, from a point of the pool far from all that it was approached from.
    APPROACH = "approach"
    # A value between the pieces or outside them, held at first and then let go.
    GAP = "gap"
    # A value at which the curve is level above the fit, held from a start elsewhere.
    SHELF = "shelf"
    # For a prediction that moves in steps: a way near that to the lowest point past its end.
    STEP = "step"


# The shares of the proposals before any success, in the search for the fit and for the ends.
FOR_FIT: dict[Kind, float] = {Kind.FRESH: 2, Kind.HOP: 2, Kind.GAP: 1}
FOR_ENDS: dict[Kind, float] = {
    Kind.FRESH: 3,
    Kind.HOP: 3,
    Kind.CROSS: 4,
    Kind.GAP: 1,
    Kind.APPROACH: 1,
    Kind.PLATEAU: 1,
}
SETTLERS = (Kind.HOP, Kind.CROSS, Kind.FRESH)


class Proposal(NamedTuple):
    kind: Kind
    x: Vector
    # What is traced or held. Its `start` is the end aimed at, and `until` the value to reach.
    side: Side | None = None


class Proposer:
    """Draws proposals, and gives each kind a share of them that grows with its successes."""

    def __init__(self, likelihood: Likelihood, pool: Pool, rng: np.random.Generator) -> None:
        self.box, self.pool, self.rng = likelihood.box, pool, rng
        # Moving a scale or a σ leads nowhere new: the refit's first act is to put it back.
        movable = np.flatnonzero(~self.box.pinned)
        others = np.setdiff1d(movable, likelihood.linear_parameters)
        self.free = others if len(others) else movable
        # How many times as many parameters belong to a group of experiments as do not.
        grouped = sum(group.weight for group in groups_of(likelihood))
        self._grouped_odds = grouped / max(1 - grouped, grouped / MOST_SWEEPS)
        self.begin_accounts()
        self._fresh: list[Vector] = []
        self._looks: Counter[Quantity] = Counter()
        self._shelf_looks: Counter[Quantity] = Counter()
        self._obliged: set[object] = set()
        self._offset = rng.random()

    def begin_accounts(self) -> None:
        self.tries: Counter[Kind] = Counter()
        self.successes: Counter[Kind] = Counter()
        self._fresh_and_near = 0

    def centre_on(self, fit: Optimum, basin: Basin, rise: float) -> None:
        self.fit, self.basin, self.rise = fit, basin, rise
        model = QuadraticModel(fit.local, self.box)
        self.units, self.covariance = model.units, model.covariance(1.0)

    def record(self, kind: Kind, success: bool, came_near: bool = True) -> None:
        self.tries[kind] += 1
        self.successes[kind] += success
        self._fresh_and_near += came_near and kind is Kind.FRESH

    @property
    def _held_per_free(self) -> int:
        """How many fresh starts are held at an end for each that is free."""
        near = (self._fresh_and_near + 1) / (self.tries[Kind.FRESH] + 1)
        return round((FOR_ENDS[Kind.FRESH] - 1) * min(near / NEAR_SHARE, 1))

    def obligatory(self, sets: Sequence[ConfidenceSet], challenges: int) -> list[Proposal]:
        """What every end gets once: an approach from each rival optimum, and its challenges."""
        ceiling = self.fit.objective + self.rise
        rivals = [b for b in self.pool.other_optima(self.basin) if b.objective < ceiling]
        rows = np.array([self.pool.add(b.x, b.objective) for b in (self.basin, *rivals)])
        proposals = []
        if any(each.quantity.is_prediction for each in sets) and Kind.PLATEAU not in self._obliged:
            self._obliged.add(Kind.PLATEAU)
            loosest = np.argsort(-self.basin.errors / self.units, kind="stable")
            sent = loosest[~self.box.pinned[loosest]][:MOST_SENT].tolist()
            proposals += [self._sent(i, d, rows[0], SENT_LEVEL) for i in sent for d in (-1, 1)]
        for target, direction in ((s, d) for s in sets for d in (-1, 1) if s.can_move(d)):
            key = (target.quantity, direction)
            for row in self.pool.spread(rows, self.units, MOST_RIVALS + 1)[1:]:
                due = sum((*key, other) in self._obliged for other in rows) < MOST_RIVALS
                if due and (*key, row) not in self._obliged and np.isfinite(target.values[row]):
                    self._obliged.add((*key, row))
                    proposals.append(self._approach(target, direction, row))
            if key not in self._obliged:
                self._obliged.add(key)
                aim = _aimed(target, direction)
                proposals += [Proposal(Kind.FRESH, self._drawn(), aim) for _ in range(challenges)]
        return proposals

    def draw(self, count: int, sets: Sequence[ConfidenceSet]) -> list[Proposal]:
        """With no sets, all aim at a better fit."""
        ends = [(s, d) for s in sets for d in (-1, 1) if s.can_move(d)]
        stepped = [(s, d) for s, d in ends if s.is_stepped(d)]
        fresh = 1 + self._held_per_free
        shares = FOR_ENDS | {Kind.FRESH: fresh} if ends else dict(FOR_FIT)
        if any(each.is_rugged for each in sets):
            shares[Kind.STEP if stepped else Kind.GAP] = sum(shares.values())
        shelves = {s: found for s in sets if not s.quantity.is_prediction and (found := s.shelves)}
        if shelves:
            shares[Kind.SHELF] = 2
        if not (self.basin.loose.any() or len(self.pool.basins) > 1):
            shares.pop(Kind.CROSS, None)  # the points of one parabola have nothing to trade
        if self._grouped_odds:
            shares[Kind.SWEEP] = self._grouped_odds * (1 if ends else sum(FOR_FIT.values()))
        planned, proposals = self.tries.copy(), []
        for _ in range(count):
            kind = min(shares, key=lambda k: (planned[k] + 0.5) / (shares[k] + self.successes[k]))
            planned[kind] += 1
            if kind is Kind.PLATEAU:
                proposals.append(self._plateau())
            elif kind is Kind.SWEEP:
                proposals.append(Proposal(kind, self._drawn()))
            elif kind is Kind.SHELF:
                proposals.append(self._shelf(shelves))
            elif kind is Kind.GAP:
                proposals.append(self._gap(sets))
            # The first pair of fresh starts is free.
            elif not ends or (
                kind is Kind.FRESH and (planned[kind] < 3 or planned[kind] % fresh == 0)
            ):
                x = self._drawn() if kind is Kind.FRESH else self._near(self._member())
                proposals.append(Proposal(kind, x))
            else:
                proposals.append(self._aim(kind, stepped if kind is Kind.STEP else ends))
        return proposals

    def settle(self, ends: Sequence[tuple[ConfidenceSet, int]], most: int) -> list[Proposal]:
        """What the ends that are still moving lack, and nothing else."""
        due = [(kind, [end]) for end in ends for kind in SETTLERS[: end[0].settling(end[1])]]
        return [self._aim(*each) for each in due[:most]]

    def _aim(self, kind: Kind, ends: Sequence[tuple[ConfidenceSet, int]]) -> Proposal:
        """At the end that has had the least of this kind. An irregular or moving one needs more."""

        def attention(end: tuple[ConfidenceSet, int]) -> float:
            target, direction = end
            weight = 1 + (direction in target.moved) + target.irregularity(direction) / 2
            weight *= STAKE ** (target.is_closed - self._is_factor(target.quantity))
            had = target.aimed[direction, kind] + self.rng.random() / 2
            return had / weight - bool(target.settling(direction))

        target, direction = min(ends, key=attention)
        target.aimed[direction, kind] += 1
        end, aim = target.end(direction).point.x, _aimed(target, direction)
        if kind in (Kind.FRESH, Kind.HOP):
            return Proposal(kind, self._hop(end) if kind is Kind.HOP else self._drawn(), aim)
        if kind is Kind.STEP:
            further = target.further(direction)
            way = self.pool.x[further[self.pool.objectives[further].argmin()]] - self.fit.x
            aside = self.rng.multivariate_normal(0 * way, self.covariance) * self.rng.random()
            return Proposal(kind, self.box.clip(self.fit.x + 2 * (way + aside)), aim)
        row = self._novel([end, self.fit.x, *target.approached[direction]], target.values)
        if kind is Kind.APPROACH:
            return self._approach(target, direction, row)
        target.approached[direction].append(other := self.pool.x[row].copy())
        x = other if self.rng.random() < WHOLLY_OTHER else self._cross(end, other)
        return Proposal(kind, x, aim)

    def _is_factor(self, quantity: Quantity) -> bool:
        return not quantity.is_prediction and quantity.position not in self.free

    def _approach(self, target: ConfidenceSet, direction: int, row: int) -> Proposal:
        start = target.point(self.pool, row)
        target.approached[direction].append(start.x)
        side = replace(_aimed(target, direction), start=start, precision=ROUGH_PRECISION)
        return Proposal(Kind.APPROACH, start.x, side)

    def _plateau(self) -> Proposal:
        looseness = np.minimum(self.basin.errors / self.units, 1.0)[self.free]
        index = int(self.rng.choice(self.free, p=looseness / looseness.sum()))
        row = self.rng.choice(self.pool.below(self.fit.objective + PLATEAU_LEVEL * self.rise / 2))
        box = self.box.finite(self.pool.x[row])
        upward = self.rng.random() * box.width[index] > (self.pool.x[row] - box.lower)[index]
        return self._sent(index, 1 if upward else -1, row, PLATEAU_LEVEL)

    def _sent(self, index: int, direction: int, row: int, level: float) -> Proposal:
        x = self.pool.x[row].copy()
        start = (
            None if np.array_equal(x, self.fit.x) else Point(x[index], self.pool.objectives[row], x)
        )
        side = Side(Quantity(index), direction, self.fit, self.fit.x[index], level * self.rise)
        return Proposal(Kind.PLATEAU, x, replace(side, start=start, precision=ROUGH_PRECISION))

    def _shelf(self, shelves: Mapping[ConfidenceSet, Sequence[Point]]) -> Proposal:
        target = min(shelves, key=lambda each: self._shelf_looks[each.quantity] + self.rng.random())
        self._shelf_looks[target.quantity] += 1
        point = shelves[target][int(self.rng.integers(len(shelves[target])))]
        is_fresh = self._held_per_free and self.rng.random() < 0.5
        x = self._drawn() if is_fresh else self._hop(self._member())
        lower = point.objective - self.fit.objective - CURVE_TOLERANCE * target.threshold
        return Proposal(
            Kind.SHELF, x, replace(target.side, start=point, until=point.value, threshold=lower)
        )

    def _gap(self, sets: Sequence[ConfidenceSet]) -> Proposal:
        rugged = [each for each in sets if each.is_rugged]
        target = min(rugged, key=lambda each: self._looks[each.quantity], default=None)
        if target is None or self.rng.random() < 1 / (1 + len(rugged)):
            target = None
            quantity = min(map(Quantity, self.free.tolist()), key=self._looks.__getitem__)
        else:
            quantity = target.quantity
        self._looks[quantity] += 1
        share, x = (self._looks[quantity] * GOLDEN + self._offset) % 1, self._member()
        if target is None or not quantity.is_prediction:
            shares = np.full(len(x), share)
            value = self.box.finite(self.fit.x).at_shares(shares)[quantity.position]
            side = Side(quantity, 1, self.fit, self.fit.x[quantity.position], self.rise)
            return Proposal(Kind.GAP, x, replace(side, start=side.first_point, until=value))
        found = proven_apart(target.pieces)
        low, high = (found[0].lower.point.value, found[-1].upper.point.value)
        value = low + (2 * share - 0.5) * (high - low)
        return Proposal(Kind.GAP, x, replace(_aimed(target, 1), until=value))

    def _near(self, x: Vector) -> Vector:
        """A start for a better fit: a hop, or now and then a cross with one of the best optima."""
        others = self.pool.basins[1 : 1 + len(x)]
        if others and self.rng.random() < CROSSED:
            return self._cross(x, others[self.rng.integers(len(others))].x)
        return self._hop(x)

    def _hop(self, x: Vector) -> Vector:
        if self.rng.random() < JITTERED:
            return self.box.clip(x + JITTER * self.units * self.rng.normal(size=len(x)))
        weights = np.where(self.basin.loose[self.free], LOOSE_WEIGHT, 1.0)
        chosen = self.rng.choice(self.free, min(2, len(weights)), False, weights / weights.sum())
        x = x.copy()
        # Half of the values come from the range that the data are known to allow.
        inside = self.pool.x[self.pool.below(self.fit.objective + self.rise)]
        allowed = self.rng.uniform(inside.min(axis=0), inside.max(axis=0))
        is_wide = np.ptp(inside, axis=0) > self.units
        anywhere = self.box.finite(x).at_shares(self.rng.random(len(x)))
        x[chosen] = np.where(is_wide & (self.rng.random(len(x)) < 0.5), allowed, anywhere)[chosen]
        return x

    def _cross(self, x: Vector, other: Vector) -> Vector:
        return np.where(self.rng.random(len(x)) < self.rng.uniform(0, MOST_KEPT), x, other)

    def _member(self) -> Vector:
        """The fit, or any point that is not rejected."""
        rows = self.pool.below(self.fit.objective + self.rise)
        return self.fit.x if self.rng.random() < 0.5 else self.pool.x[self.rng.choice(rows)].copy()

    def _novel(self, known: Sequence[Vector], values: Vector) -> int:
        """A point that is not rejected, the likelier the further from those known."""
        rows = self.pool.below(self.fit.objective + self.rise)
        rows = rows[np.isfinite(values[rows])]
        weights = distances(self.pool.x[rows], np.array(known), self.units) ** NOVELTY + 1e-300
        return int(self.rng.choice(rows, p=weights / weights.sum()))

    def _drawn(self) -> Vector:
        """Fresh starts come in pairs, one in each half of every range."""
        if not self._fresh:
            self._fresh = list(self.box.finite(self.fit.x).latin_hypercube(2, self.rng))
        return self._fresh.pop()


def _aimed(target: ConfidenceSet, direction: int) -> Side:
    end, beyond = target.end(direction).point, target.beyond(direction)
    return replace(target.side, direction=direction, start=end, until=beyond)
