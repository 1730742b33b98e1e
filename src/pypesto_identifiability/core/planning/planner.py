"""The expected intervals of some targets after new measurements, and the best set of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations
from math import comb
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ..inference import Inference
from ..likelihood.box import Matrix, Vector
from ..likelihood.terms import Simulator
from ..profile.intervals import Quantity
from ..search.confidence_set import ConfidenceSet
from .grid import Grid
from .paths import Effort, Path, Route, follow
from .surface import Surface

# A candidate helps a target if it takes this share off its width, or closes a side this often.
LEAST_GAIN, LEAST_CHANCE = 0.05, 0.1
# The width of an open interval is its bound's doing. Moving its closed end in by this share of
# that end's value helps as well, unless next to nothing comes off the width.
LEAST_SHIFT, NEGLIGIBLE = 0.1, 0.01
# Up to so many sets are all tried. Beyond that a set is built up, and then improved by exchanges.
MOST_SETS = 300
# Exchanges draw on so many of the candidates that came next at each step of building the set.
RUNNERS_UP = 4


class Forecast(NamedTuple):
    """A target's interval after new measurements, averaged over their outcomes. On its scale."""

    ends: Vector
    width_ratio: float
    # The width ratios that a tenth of the outcomes stay below, and a tenth exceed.
    spread: Vector
    # The chances that the lower side is closed, the upper, and both.
    closes: Vector
    # The chance for each side that is open today, and 0 for a closed one.
    gained: Vector
    # How far each end moves in, as a share of today's width.
    inward: Vector
    helps: bool

    @property
    def side(self) -> int:
        """The side that gains most, by closing or else by moving in: −1, 1, or 0 for both alike."""
        lower, upper = self.gained if self.gained.max() >= LEAST_CHANCE else self.inward
        return int(upper > lower / 2) - int(lower > upper / 2)

    @property
    def closing(self) -> float:
        """The chance that `side` is newly closed."""
        return float(self.gained[int(self.side > 0)] if self.side else self.gained.min())


class Ranking(NamedTuple):
    """Candidates go by their positions."""

    singles: list[dict[Quantity, Forecast]]
    order: list[int]
    best_set: tuple[int, ...]
    together: dict[Quantity, Forecast]


class Planner:
    """Follows the profiles in `sets` once. After that a forecast needs no simulation.

    `noise_slopes` are those of the candidates' log σ at the fit, where any σ is estimated.
    """

    def __init__(
        self,
        inference: Inference,
        sets: Mapping[Quantity, ConfidenceSet],
        candidates: Simulator,
        noise_slopes: Matrix,
        effort: Effort,
    ) -> None:
        self.inference = inference
        self.rises = {quantity: each.threshold for quantity, each in sets.items()}
        self._log_bases = {quantity: each.log_base for quantity, each in sets.items()}
        slopes = (np.nan_to_num(noise_slopes), inference.noise_parameters)
        search, routes = inference.search, []
        optima = search.pool.other_optima(search.basin)
        for each in sets.values():
            rows = [
                search.pool.add(basin.x, basin.objective)
                for basin in optima[: effort.optima]
                if basin.objective < each.ceiling + effort.further
            ]
            points = [each.point(search.pool, row) for row in rows]
            known = tuple(point for point in points if np.isfinite(point.value))
            routes.append(Route(each.side, tuple(each.traces), known, each.margin, effort, *slopes))
        paths = inference.runner.renewed(candidates=candidates).run("Candidates", follow, routes)
        # By target, for those whose path could be followed.
        self.grids = {q: Grid(p) for q, p in zip(sets, paths, strict=True) if isinstance(p, Path)}
        self._today = {
            q: Surface(grid, []).intervals(self.rises[q]) for q, grid in self.grids.items()
        }

    def rank(
        self,
        candidates: Sequence[Sequence[int]],
        targets: Sequence[Quantity],
        size: int,
        between: Callable[[], None],
    ) -> Ranking:
        """By the mean width ratio of the targets. `between` is called before each set of rows."""

        @cache
        def forecasts(members: tuple[int, ...]) -> dict[Quantity, Forecast]:
            between()
            rows = [row for member in members for row in candidates[member]]
            return {target: self.forecast(target, rows) for target in targets}

        def score(members: tuple[int, ...]) -> float:
            return fmean(each.width_ratio for each in forecasts(members).values())

        count = len(candidates)
        best = best_set(count, min(size, count), score)
        order = sorted(range(count), key=lambda index: score((index,)))
        return Ranking(
            [forecasts((index,)) for index in range(count)], order, best, forecasts(best)
        )

    def forecast(self, target: Quantity, rows: Sequence[int]) -> Forecast:
        """What measuring these rows together would do to a target."""
        factor = self.inference.asymptotic(added=len(rows)) / self.inference.asymptotic()
        ends, closed, weights = Surface(self.grids[target], rows).intervals(
            factor * self.rises[target]
        )
        today = self._today[target]
        ratios = (ends[1] - ends[0]) / np.ptp(today.ends)
        closes = np.clip(np.vstack([closed, closed.all(axis=0)]) @ weights, 0, 1)
        order, was_closed = np.argsort(ratios), today.closed[:, 0]
        gained, moves = closes[:2] * ~was_closed, (ends @ weights - today.ends[:, 0]) * [1, -1]
        log_base, gain = self._log_bases[target], 1 - float(ratios @ weights)
        shifted = moves >= LEAST_SHIFT * (1 / log_base if log_base else abs(today.ends[:, 0]))
        tightens = not was_closed.all() and (shifted & was_closed).any() and gain > NEGLIGIBLE
        return Forecast(
            ends @ weights,
            1 - gain,
            ratios[order[np.searchsorted(np.cumsum(weights[order]), [0.1, 0.9])]],
            closes,
            gained,
            moves / np.ptp(today.ends),
            bool(gain >= LEAST_GAIN or gained.max() >= LEAST_CHANCE or tightens),
        )


def best_set(count: int, size: int, score: Callable[[tuple[int, ...]], float]) -> tuple[int, ...]:
    """The `size` of `count` candidates whose `score` together is the lowest found."""

    def together(chosen: Iterable[int]) -> float:
        return score(tuple(sorted(chosen)))

    if comb(count, size) <= MOST_SETS:
        return min(combinations(range(count), size), key=together)
    chosen: list[int] = []
    reserve: set[int] = set()
    for _ in range(size):
        others = sorted(set(range(count)) - set(chosen))
        best, *others = sorted(others, key=lambda each: together([*chosen, each]))
        chosen.append(best)
        reserve.update(others[:RUNNERS_UP])
    for place in range(size - 1):
        rest = chosen[:place] + chosen[place + 1 :]
        rivals = [chosen[place], *sorted(reserve - set(chosen))]
        chosen[place] = min(rivals, key=lambda each: together([*rest, each]))
    return tuple(sorted(chosen))
