"""The candidates ranked by the mean of the targets' expected width ratios, and the best set.

Where the sets are too many to try, one is built greedily and then improved by exchanges.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product
from math import ceil, comb
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ..inference import Inference
from ..profile.intervals import Quantity
from ..search.confidence_set import ConfidenceSet
from ..workspace import Candidates
from .forecast import Forecast, Forecaster
from .paths import PathResolution, PathTask, ProfilePath, follow

# If there are at most this many sets, all are tried.
MAX_SETS = 300
# Exchanges draw on this many of the candidates that came next at each step of building the set.
RUNNERS_UP = 4
# So many rows get their forecasts at once. More would only take memory.
BATCH_ROWS = 256

# A set of candidates, by their positions in ascending order.
Members = tuple[int, ...]


class Ranking(NamedTuple):
    """The forecasts of each candidate and of the best set. A candidate is its position."""

    singles: list[dict[Quantity, Forecast]]
    order: list[int]
    best_set: Members
    together: dict[Quantity, Forecast]


def path_tasks(
    inference: Inference,
    sets: Iterable[ConfidenceSet],
    candidates: Candidates,
    resolution: PathResolution,
) -> Iterator[PathTask]:
    """Raises `SimulationError` if the candidates cannot be simulated at the fit."""
    search, at_fit = inference.search, candidates.with_noise_slopes(inference.fit.x)
    optima = search.pool.other_optima(search.basin)
    for each in sets:
        rows = [
            search.pool.add(basin.x, basin.objective)
            for basin in optima[: resolution.optima]
            if basin.objective < each.ceiling + resolution.extra_rise
        ]
        points = [each.point(search.pool, row) for row in rows]
        known = tuple(point for point in points if np.isfinite(point.value))
        yield PathTask(
            each.side,
            tuple(each.traces),
            known,
            each.margin,
            resolution,
            at_fit,
            inference.noise_parameters,
        )


def threshold_factor(inference: Inference, added: int) -> float:
    """Beale's threshold falls with each new measurement."""
    return inference.asymptotic(added=added) / inference.asymptotic()


class Planner:
    """Follows the profiles in `sets` once. After that a forecast needs no simulation."""

    def __init__(
        self,
        inference: Inference,
        sets: Mapping[Quantity, ConfidenceSet],
        candidates: Candidates,
    ) -> None:
        self.inference = inference
        tasks = list(path_tasks(inference, sets.values(), candidates, PathResolution()))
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
        """By the mean width ratio of the targets. `between` is called before each batch of sets."""

        def forecasts(sets: Sequence[Members]) -> list[dict[Quantity, Forecast]]:
            rows = [[row for member in members for row in candidates[member]] for members in sets]
            found: list[dict[Quantity, Forecast]] = [{} for _ in sets]
            for count in set(map(len, rows)):
                alike = [place for place, each in enumerate(rows) if len(each) == count]
                factor, step = threshold_factor(self.inference, count), ceil(BATCH_ROWS / count)
                for first, target in product(range(0, len(alike), step), targets):
                    between()
                    batch = alike[first : first + step]
                    of_batch = np.array([rows[place] for place in batch])
                    results = self.forecasters[target].forecasts(of_batch, factor)
                    for place, forecast in zip(batch, results, strict=True):
                        found[place][target] = forecast
            return found

        def score(by_target: Mapping[Quantity, Forecast]) -> float:
            return fmean(each.width_ratio for each in by_target.values())

        count = len(candidates)
        singles = forecasts([(index,) for index in range(count)])
        known: dict[Members, float] = {(index,): score(each) for index, each in enumerate(singles)}

        def scores(sets: Sequence[Members]) -> list[float]:
            due = [members for members in sets if members not in known]
            known.update(zip(due, map(score, forecasts(due)), strict=True))
            return [known[members] for members in sets]

        best = best_set(count, min(size, count), scores)
        order = sorted(range(count), key=lambda index: known[index,])
        return Ranking(singles, order, best, forecasts([best])[0])


def best_set(
    count: int, size: int, scores: Callable[[Sequence[Members]], Sequence[float]]
) -> Members:
    """The `size` of `count` candidates whose score together is the lowest found."""

    def ranked(chosen: Sequence[int], others: Sequence[int]) -> list[int]:
        """The others, by how well each does together with the chosen."""
        found = scores([tuple(sorted([*chosen, each])) for each in others])
        return [others[place] for place in np.argsort(found, kind="stable")]

    if comb(count, size) <= MAX_SETS:
        sets = list(combinations(range(count), size))
        return sets[int(np.argmin(scores(sets)))]
    chosen: list[int] = []
    reserve: set[int] = set()
    for _ in range(size):
        best, *others = ranked(chosen, sorted(set(range(count)) - set(chosen)))
        chosen.append(best)
        reserve.update(others[:RUNNERS_UP])
    for place in range(size - 1):
        rest = chosen[:place] + chosen[place + 1 :]
        chosen[place] = ranked(rest, [chosen[place], *sorted(reserve - set(chosen))])[0]
    return tuple(sorted(chosen))
