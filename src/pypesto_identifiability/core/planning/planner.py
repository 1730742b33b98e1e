"""The candidates ranked by the mean of the targets' expected width ratios, and the best set.

Where the sets are too many to try, one is built greedily and then improved by exchanges.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from math import comb
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ..inference import Inference
from ..likelihood.box import Matrix
from ..likelihood.terms import Simulator
from ..profile.intervals import Quantity
from ..search.confidence_set import ConfidenceSet
from .forecast import Forecast, Forecaster
from .paths import PathResolution, PathTask, ProfilePath, follow

# If there are at most this many sets, all are tried.
MAX_SETS = 300
# Exchanges draw on this many of the candidates that came next at each step of building the set.
RUNNERS_UP = 4


class Ranking(NamedTuple):
    """The forecasts of each candidate and of the best set. A candidate is its position."""

    singles: list[dict[Quantity, Forecast]]
    order: list[int]
    best_set: tuple[int, ...]
    together: dict[Quantity, Forecast]


def path_tasks(
    inference: Inference,
    sets: Iterable[ConfidenceSet],
    noise_slopes: Matrix,
    resolution: PathResolution,
) -> Iterator[PathTask]:
    """`noise_slopes` are those of the candidates' log σ at the fit, where any σ is estimated."""
    search, slopes = inference.search, (np.nan_to_num(noise_slopes), inference.noise_parameters)
    optima = search.pool.other_optima(search.basin)
    for each in sets:
        rows = [
            search.pool.add(basin.x, basin.objective)
            for basin in optima[: resolution.optima]
            if basin.objective < each.ceiling + resolution.extra_rise
        ]
        points = [each.point(search.pool, row) for row in rows]
        known = tuple(point for point in points if np.isfinite(point.value))
        yield PathTask(each.side, tuple(each.traces), known, each.margin, resolution, *slopes)


def threshold_factor(inference: Inference, added: int) -> float:
    """Beale's threshold falls with each new measurement."""
    return inference.asymptotic(added=added) / inference.asymptotic()


class Planner:
    """Follows the profiles in `sets` once. After that a forecast needs no simulation."""

    def __init__(
        self,
        inference: Inference,
        sets: Mapping[Quantity, ConfidenceSet],
        candidates: Simulator,
        noise_slopes: Matrix,
    ) -> None:
        self.inference = inference
        tasks = list(path_tasks(inference, sets.values(), noise_slopes, PathResolution()))
        paths = inference.runner.renewed(candidates=candidates).run("Candidates", follow, tasks)
        # For the targets whose path could be followed.
        self.forecasters = {
            quantity: Forecaster(path, each.threshold, each.log_base)
            for (quantity, each), path in zip(sets.items(), paths, strict=True)
            if isinstance(path, ProfilePath)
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
            factor = threshold_factor(self.inference, len(rows))
            return {target: self.forecasters[target].forecast(rows, factor) for target in targets}

        def score(members: tuple[int, ...]) -> float:
            return fmean(each.width_ratio for each in forecasts(members).values())

        count = len(candidates)
        best = best_set(count, min(size, count), score)
        order = sorted(range(count), key=lambda index: score((index,)))
        return Ranking(
            [forecasts((index,)) for index in range(count)], order, best, forecasts(best)
        )


def best_set(count: int, size: int, score: Callable[[tuple[int, ...]], float]) -> tuple[int, ...]:
    """The `size` of `count` candidates whose `score` together is the lowest found."""

    def together(chosen: Iterable[int]) -> float:
        return score(tuple(sorted(chosen)))

    if comb(count, size) <= MAX_SETS:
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
