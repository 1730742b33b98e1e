"""Proposals: the starts from which to look for a better fit, a twin, or a point beyond an end.

They are a multistart's fresh points, the hops of basin hopping (Wales and Doye 1997), the uniform
crossover of genetic algorithms, and swaps. A new kind needs a `Kind`, a turn in `FOR_FIT` or
`FOR_ENDS`, and its point in `Proposer.for_fit` or `Proposer.for_end`.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.groups import groups_of
from ..likelihood.likelihood import Likelihood
from ..optimize.fit import Optimum
from ..optimize.quadratic_model import QuadraticModel
from ..profile.side import Side
from .confidence_set import ConfidenceSet
from .constants import PROPOSING
from .pool import Basin, Pool, distances


class Kind(StrEnum):
    # A random point, drawn by decades.
    FRESH = "fresh"
    # A known point with some parameters drawn again (basin hopping).
    HOP = "hop"
    # Some parameters of one known point, and the rest of another (crossover).
    CROSS = "cross"
    # The fit with two parameters exchanged, or with one reflected.
    SWAP = "swap"


# The kinds that take turns for the fit, and at an end.
FOR_FIT = (Kind.FRESH, Kind.HOP, Kind.FRESH, Kind.CROSS)
FOR_ENDS = (Kind.CROSS, Kind.FRESH, Kind.CROSS, Kind.HOP, Kind.FRESH)


class Proposal(NamedTuple):
    kind: Kind
    x: Vector
    # With a side, its quantity is held at `until`, just beyond the end that is its `start`.
    side: Side | None = None
    # The parameters that stay where x has them until the others have followed.
    leading: tuple[int, ...] = ()
    # Whether each group of experiments starts from x on its own, with all others at the fit.
    by_groups: bool = False
    # Whether the quantity moves in steps, so that the way to x is searched without a refit.
    is_stepped: bool = False
    # Whether the side's start is an inner edge, which says nothing about the outer ends.
    is_in_gap: bool = False


class Proposer:
    def __init__(self, likelihood: Likelihood, pool: Pool, rng: np.random.Generator) -> None:
        self.box, self.pool, self.rng = likelihood.box, pool, rng
        # Moving a scale or a σ leads nowhere new: the refit's first act is to put it back.
        movable = np.flatnonzero(~self.box.pinned)
        others = np.setdiff1d(movable, likelihood.linear_parameters)
        self.free = others if len(others) else movable
        # The share of the parameters that belong to a group of experiments.
        grouped = sum(group.weight for group in groups_of(likelihood))
        self._grouped = min(grouped, PROPOSING.most_sweeps / (PROPOSING.most_sweeps + 1))
        self._for_fit = self._by_groups = 0
        # By quantity and direction, the points of the pool that an end has had as a start.
        self._had: dict[Any, list[Vector]] = {}
        self._branches: list[Vector] = []

    def centre_on(self, fit: Optimum, basin: Basin, rise: float) -> None:
        self.fit, self.basin, self.rise = fit, basin, rise
        model = QuadraticModel(fit.local, self.box)
        self.units, self.covariance = model.units, model.covariance(1.0)

    def for_fit(self) -> Proposal:
        """A start for a free refit."""
        if self._by_groups + 0.5 < self._grouped * (self._by_groups + self._for_fit + 1):
            self._by_groups += 1
            return Proposal(Kind.FRESH, self._fresh(), by_groups=True)
        kind = FOR_FIT[self._for_fit % len(FOR_FIT)]
        self._for_fit += 1
        if kind is Kind.FRESH:
            return Proposal(kind, self._fresh())
        rows, others = self._not_rejected, self.pool.basins[1 : 1 + len(self.box)]
        x = self.fit.x if self.rng.random() < 0.5 else self.pool.x[self.rng.choice(rows)]
        if kind is Kind.CROSS and others:
            return Proposal(kind, self._cross(x, others[self.rng.integers(len(others))].x))
        return Proposal(Kind.HOP, self._hop(x))

    def exchanges(self) -> list[Proposal]:
        """The fit with the values of two parameters exchanged, where the bounds allow that."""
        values, found = self.box.linear(self.fit.x), []
        for pair in map(list, combinations(self.free.tolist(), 2)):
            exchanged = values.copy()
            exchanged[pair] = values[pair[::-1]]
            found += self._swap(self.box.scaled(exchanged), pair)
        return found

    def reflections(self) -> list[Proposal]:
        """The fit with the sign of one parameter changed."""
        linear = [index for index in self.free.tolist() if not self.box.log_base[index]]
        return [each for index in linear for each in self._swap(-self.fit.x, [index])]

    def leaps(self) -> list[Proposal]:
        """The fit with one parameter halfway to a bound, for twins whose values do not swap."""
        box = self.box.finite(self.fit.x)
        halfway = [box.halfway(self.fit.x, bound) for bound in (box.lower, box.upper)]
        found = (self._swap(x, [index]) for index in self.free.tolist() for x in halfway)
        return [each._replace(kind=Kind.HOP) for proposals in found for each in proposals]

    def _swap(self, x: Vector, moved: list[int]) -> list[Proposal]:
        """None for a move out of the box, or within what the data are expected to allow."""
        x = np.where(np.isin(np.arange(len(x)), moved), x, self.fit.x)
        is_due = np.array_equal(self.box.clip(x), x) and self.basin.leaves_out(x)
        return [Proposal(Kind.SWAP, x, leading=tuple(moved))] if is_due else []

    def add_branch(self, x: Vector) -> None:
        """Keep a point that has moved an end. Its branch may lead past other ends too."""
        if distances(x[None], np.array([self.fit.x, *self._branches]), self.units) > 1:
            self._branches.append(x)

    def from_branches(
        self, ends: Sequence[tuple[ConfidenceSet, int]], most: int, with_kept: bool
    ) -> list[Proposal]:
        """Starts for the ends from other optima that are not rejected, and from those points."""
        ceiling = self.fit.objective + self.rise
        proposals: list[Proposal] = []
        rivals = [each.x for each in self.pool.other_optima(self.basin) if each.objective < ceiling]
        for x in (*rivals[: PROPOSING.branches], *self._branches[: PROPOSING.branches * with_kept]):
            for target, direction in ends:
                had = self._had_by(target, direction)
                if len(proposals) < most and not any(np.array_equal(x, each) for each in had):
                    had.append(x)
                    proposals.append(Proposal(Kind.CROSS, x, _aimed(target, direction)))
        return proposals

    def for_end(self, target: ConfidenceSet, direction: int, kind: Kind) -> Proposal:
        """A start for a refit with the quantity held just beyond an end."""
        end, side = target.frontier(direction).point.x, _aimed(target, direction)
        if target.is_stepped(direction):
            # With no slope to follow, aim near the way to the lowest point that is past the end.
            further = target.further(direction)
            way = self.pool.x[further[self.pool.objectives[further].argmin()]] - self.fit.x
            aside = self.rng.multivariate_normal(0 * way, self.covariance) * self.rng.random()
            x = self.box.clip(self.fit.x + 2 * (way + aside))
            return Proposal(Kind.HOP, x, side, is_stepped=True)
        return Proposal(kind, self._start(kind, end, self._had_by(target, direction)), side)

    def for_gap(self, side: Side) -> list[Proposal]:
        """One turn of the kinds, with the quantity held just beyond an inner edge of a piece."""
        assert side.start is not None
        end, had = side.start.x, list[Vector]()
        return [Proposal(k, self._start(k, end, had), side, is_in_gap=True) for k in FOR_ENDS]

    def _start(self, kind: Kind, end: Vector, had: list[Vector]) -> Vector:
        if kind is not Kind.CROSS:
            return self._hop(end) if kind is Kind.HOP else self._fresh()
        had.append(other := self._far_from([end, self.fit.x, *had]))
        return other if self.rng.random() < 0.5 else self._cross(end, other)

    def _had_by(self, target: ConfidenceSet, direction: int) -> list[Vector]:
        return self._had.setdefault((target.quantity, direction), [])

    @property
    def _not_rejected(self) -> Any:
        return self.pool.below(self.fit.objective + self.rise)

    @cached_property
    def _sequence(self) -> Any:
        from scipy.stats import qmc  # slow to import

        return qmc.Sobol(len(self.box), rng=self.rng)

    def _fresh(self) -> Vector:
        """From a Sobol sequence, which fills each parameter's range evenly wherever it is cut."""
        with warnings.catch_warnings(action="ignore"):
            return self.box.finite(self.fit.x).starts_at(self._sequence.random(1))[0]

    def _hop(self, x: Vector) -> Vector:
        if self.rng.random() < PROPOSING.jittered or not len(self.free):
            return self.box.clip(x + PROPOSING.jitter * self.units * self.rng.normal(size=len(x)))
        weights = np.where(self.basin.loose[self.free], PROPOSING.loose_weight, 1.0)
        chosen = self.rng.choice(self.free, min(2, len(weights)), False, weights / weights.sum())
        anywhere = self.box.finite(x).starts_at(self.rng.random(len(x)))
        return np.where(np.isin(np.arange(len(x)), chosen), anywhere, x)

    def _cross(self, x: Vector, other: Vector) -> Vector:
        kept = self.rng.uniform(0, PROPOSING.most_kept)
        return np.where(self.rng.random(len(x)) < kept, x, other)

    def _far_from(self, known: Sequence[Vector]) -> Vector:
        """A point that is not rejected, the likelier the further from those known."""
        points = self.pool.x[self._not_rejected]
        weights = distances(points, np.array(known), self.units) ** PROPOSING.novelty + 1e-300
        return points[self.rng.choice(len(points), p=weights / weights.sum())].copy()


def _aimed(target: ConfidenceSet, direction: int) -> Side:
    end, beyond = target.frontier(direction).point, target.beyond(direction)
    return replace(target.side, direction=direction, start=end, until=beyond)
