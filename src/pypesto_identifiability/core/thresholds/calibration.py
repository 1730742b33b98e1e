"""Thresholds calibrated by a bootstrap (Beran 1988).

Each of B replicates of the data has its own objective J*. It is fitted twice: freely, and with a
quantity g held at its value in the original fit θ̂, which is the replicate's true value.

    rise = min { J*(θ) : g(θ) = g(θ̂) } − min J*(θ)

The threshold at the level q is the ⌈(B + 1) q⌉-th smallest of the B rises.

Only the rises near that quantile or above it need to be exact. The others stay upper bounds, which
cost no gradient. Any bound that comes out among the rises that count is refitted after all.
"""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.terms import TermLikelihood
from ..optimize.fit import Optimum
from ..optimize.quadratic_model import QuadraticModel
from ..tasks import TaskFailure
from ..workspace import Runner
from .asymptotic import chi_square_rise, quantile_rank
from .bootstrap import Bootstrap, Fitted
from .replicates import FIT_TOLERANCE, HeldQuantity, Replicate, ReplicateTask, fit_replicate

# A bound will do up to this share of the χ² threshold. Where that proves too much, it is this share
# of the smallest rise that counts.
ROUGH_SHARE = 0.7


class Calibrated(NamedTuple):
    """The bootstrap's answer for one target."""

    rises: Vector
    # The free fits of the replicates that gave those rises, one per row.
    fits: Vector
    originals: Vector
    failed: dict[int, str]
    not_converged: list[int]

    @property
    def mostly_failed(self) -> bool:
        return 10 * len(self.failed) > len(self.failed) + len(self.rises)

    def threshold(self, level: float) -> float:
        """The quantile of the rises; the largest, where failures have left too few."""
        return self._sorted_at(quantile_rank(len(self.rises), level))

    def monte_carlo_error(self, level: float) -> float:
        """Half the range of the order statistics within one standard deviation of the quantile."""
        low, high, spread = self._ranks_around(level)
        return (self._sorted_at(high) - self._sorted_at(low)) * spread / max(high - low, 1)

    def least_that_counts(self, level: float) -> float:
        """The smallest rise on which the threshold or its error depends."""
        return self._sorted_at(self._ranks_around(level)[0])

    def _ranks_around(self, level: float) -> tuple[int, int, int]:
        count = len(self.rises)
        rank, spread = quantile_rank(count, level), max(round(sqrt(count * level * (1 - level))), 1)
        return max(rank - spread, 1), min(rank + spread, count), spread

    def _sorted_at(self, rank: int) -> float:
        return (
            float(np.sort(self.rises)[min(rank, len(self.rises)) - 1]) if len(self.rises) else 0.0
        )


def calibrate(
    runner: Runner,
    fit: Optimum,
    bootstrap: Bootstrap,
    targets: Sequence[HeldQuantity],
    level: float,
) -> list[Calibrated]:
    """Fit the bootstrap's replicates, and collect each target's rises: exactly from `level` up."""
    terms = runner.workspace.likelihood
    assert isinstance(terms, TermLikelihood)
    fitted, degrees = fitted_rows(terms, fit), [len(each.coordinates) or 1 for each in targets]
    limits = ROUGH_SHARE * np.array([chi_square_rise(level, each) for each in degrees])
    replicates: dict[int, Replicate] = {}
    due = list(range(bootstrap.replicates))
    while due:
        tasks = [
            ReplicateTask(number, bootstrap, fitted, fit, targets, limits, replicates.get(number))
            for number in due
        ]
        for task, found in zip(tasks, runner.run("Bootstrap", fit_replicate, tasks), strict=True):
            replicates[task.number] = (
                Replicate.failed(task, found.reason) if isinstance(found, TaskFailure) else found
            )
        calibrated = _by_target(list(replicates.values()))
        # A bound under the tolerance of a refit is as good as one.
        least = np.array([max(each.least_that_counts(level), FIT_TOLERANCE) for each in calibrated])
        too_rough = [column for each in replicates.values() for column in each.bounds_from(least)]
        limits = np.where(np.isin(np.arange(len(targets)), too_rough), ROUGH_SHARE * least, limits)
        due = [number for number, each in replicates.items() if each.bounds_from(limits)]
    return calibrated


def _by_target(replicates: Sequence[Replicate]) -> list[Calibrated]:
    rises, fits = np.array([r.rises for r in replicates]), np.array([r.x for r in replicates])
    originals, calibrated = np.array([each.original for each in replicates]), []
    for column, kept in enumerate(~np.isnan(rises.T)):
        held = [each.held[column] for each in replicates]
        failed = {number: each.failure for number, each in enumerate(held) if each.failure}
        not_converged = [
            number
            for number in np.flatnonzero(kept).tolist()
            if not (held[number].converged and replicates[number].free.converged)
        ]
        calibrated.append(
            Calibrated(rises[kept, column], fits[kept], originals[kept], failed, not_converged)
        )
    return calibrated


def fitted_rows(terms: TermLikelihood, fit: Optimum) -> Fitted:
    """What a bootstrap needs of the fit: each row's mean, σ and leverage."""
    rows = fit.local.point.source
    scaled = rows.simulation.d_mean / rows.sigma[:, None]
    factor = QuadraticModel(fit.local, terms.box, fisher_only=True).covariance_factor(1e-3)
    leverage = np.minimum(((scaled @ factor) ** 2).sum(axis=1), 1)
    if terms.data.censoring is not None and rows.terms.mean_weights is not None:
        # A row far inside its range says nothing of the noise, like one that is fitted exactly.
        leverage = 1 - (1 - leverage) * np.minimum(rows.terms.mean_weights, 1)
    fixed_sigma = terms.weights is None and rows.simulation.d_log_sigma is None
    inflation = max(1 - leverage.mean(), 0.25) ** -0.5 if fixed_sigma else 1.0
    mean, size = rows.simulation.mean, rows.simulation.size
    return Fitted(terms.data, mean, rows.sigma, leverage, inflation, size)
