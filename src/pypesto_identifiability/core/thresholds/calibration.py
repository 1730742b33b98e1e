"""Thresholds calibrated by a bootstrap (Beran 1988).

Each of B replicates of the data has its own objective J*. It is fitted twice: freely, and with a
quantity g held at its value in the original fit θ̂, which is the replicate's true value.

    rise = min { J*(θ) : g(θ) = g(θ̂) } − min J*(θ)

The threshold at the level q is the ⌈(B + 1) q⌉-th smallest of the B rises.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.likelihood import Purpose, SimulationError
from ..likelihood.terms import TermLikelihood
from ..optimize.constants import TRUST
from ..optimize.constrained import Corrector, Holds, Relay, Solver, refit
from ..optimize.fit import Optimum
from ..optimize.quadratic_model import Local, QuadraticModel, moved
from ..optimize.value_steps import evaluate_step
from ..profile.continuation import constraint_of
from ..profile.intervals import Quantity
from ..tasks import TaskFailure
from ..workspace import Runner, Workspace
from .asymptotic import quantile_rank
from .bootstrap import Bootstrap, Fitted

# How closely each replicate is fitted: far inside the Monte Carlo error of any threshold.
FIT_TOLERANCE = 0.01
# The steps of a replicate's free fit, and of a held one, which starts beside its minimum.
FREE_ITERATIONS, HELD_ITERATIONS = 60, 40
# A replicate that fails is tried again with short first steps.
CAUTIOUS_DAMPING = 30.0
# A prediction is held to within this many of its standard errors.
HELD_PRECISION = 0.05
# Up to this many standard errors, the profile's slope corrects for what the hold has missed.
MAX_CORRECTED_MISS = 0.2


class HeldQuantity(NamedTuple):
    """What a replicate's held fit keeps at the original fit's value."""

    coordinates: tuple[int, ...] = ()
    prediction: int | None = None
    value: float = np.nan

    @classmethod
    def of(cls, quantity: Quantity, estimate: float) -> "HeldQuantity":
        if quantity.is_prediction:
            return cls((), quantity.position, estimate)
        return cls((quantity.position,))


class Replicate(NamedTuple):
    """One replicate's free fit and, per target, its rise, or NaN and the reason."""

    x: Vector
    # The objective of the original data there.
    original: float
    rises: Vector
    converged: tuple[bool, ...]
    failures: tuple[str, ...]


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
        count = len(self.rises)
        rank, spread = quantile_rank(count, level), max(round(sqrt(count * level * (1 - level))), 1)
        low, high = max(rank - spread, 1), min(rank + spread, count)
        return (self._sorted_at(high) - self._sorted_at(low)) * spread / max(high - low, 1)

    def _sorted_at(self, rank: int) -> float:
        return (
            float(np.sort(self.rises)[min(rank, len(self.rises)) - 1]) if len(self.rises) else 0.0
        )


class _ReplicateTask(NamedTuple):
    number: int
    bootstrap: Bootstrap
    fitted: Fitted
    fit: Optimum
    targets: Sequence[HeldQuantity]


def calibrate(
    runner: Runner, fit: Optimum, bootstrap: Bootstrap, targets: Sequence[HeldQuantity]
) -> list[Calibrated]:
    """Fit the bootstrap's replicates, and collect the rises of each target."""
    terms = runner.workspace.likelihood
    assert isinstance(terms, TermLikelihood)
    fitted = fitted_rows(terms, fit)
    tasks = [
        _ReplicateTask(number, bootstrap, fitted, fit, targets)
        for number in range(bootstrap.replicates)
    ]
    replicates = [
        _failed_replicate(fit.x, len(targets), found.reason)
        if isinstance(found, TaskFailure)
        else found
        for found in runner.run("Bootstrap", fit_replicate, tasks)
    ]
    calibrated = []
    for column in range(len(targets)):
        kept = {n: found for n, found in enumerate(replicates) if not found.failures[column]}
        calibrated.append(
            Calibrated(
                np.array([found.rises[column] for found in kept.values()]),
                np.array([found.x for found in kept.values()]).reshape(-1, len(fit.x)),
                np.array([found.original for found in kept.values()]),
                {n: found.failures[column] for n, found in enumerate(replicates) if n not in kept},
                [n for n, found in kept.items() if not found.converged[column]],
            )
        )
    return calibrated


def fitted_rows(terms: TermLikelihood, fit: Optimum) -> Fitted:
    """What a bootstrap needs of the fit: each row's mean, σ and leverage."""
    rows = fit.local.point.source
    scaled = rows.simulation.d_mean / rows.sigma[:, None]
    covariance = QuadraticModel(fit.local, terms.box, fisher_only=True).covariance(1e-3)
    leverage = np.clip(((scaled @ covariance) * scaled).sum(axis=1), 0, 1)
    if terms.data.censoring is not None and rows.terms.mean_weights is not None:
        # A row far inside its range says nothing of the noise, like one that is fitted exactly.
        leverage = 1 - (1 - leverage) * np.minimum(rows.terms.mean_weights, 1)
    fixed_sigma = terms.weights is None and rows.simulation.d_log_sigma is None
    inflation = max(1 - leverage.mean(), 0.25) ** -0.5 if fixed_sigma else 1.0
    mean, size = rows.simulation.mean, rows.simulation.size
    return Fitted(terms.data, mean, rows.sigma, leverage, inflation, size)


def fit_replicate(workspace: Workspace, task: _ReplicateTask) -> Replicate:
    """Draw one replicate here, so that no engine can hand the worker the original data."""
    terms = workspace.likelihood
    assert isinstance(terms, TermLikelihood)
    terms = terms.on_data(task.bootstrap.draw(task.fitted, workspace.rng(1, task.number)))
    found = _fit(workspace, terms.at(Purpose.TRACE), task, damping=TRUST.initial_damping)
    if any(found.failures):
        again = _fit(workspace, terms.at(Purpose.REPORT), task, damping=CAUTIOUS_DAMPING)
        found = min(found, again, key=lambda replicate: sum(map(bool, replicate.failures)))
    return found


def _failed_replicate(x: Vector, count: int, reason: str) -> Replicate:
    return Replicate(x, np.inf, np.full(count, np.nan), (False,) * count, (reason,) * count)


def _fit(
    workspace: Workspace, terms: TermLikelihood, task: _ReplicateTask, damping: float
) -> Replicate:
    # The model is the same at the original fit, so this start costs no simulation.
    origin = Local(terms.reassemble(task.fit.local.point), damping=damping, confident=False)
    solver, original = (
        _solver(workspace, Corrector(FREE_ITERATIONS, thorough=True)),
        workspace.likelihood,
    )
    assert isinstance(original, TermLikelihood)
    free = refit(terms, Holds(), origin, solver, FIT_TOLERANCE / 2).local
    if failure := _failure(free):
        return _failed_replicate(task.fit.x, len(task.targets), failure)
    held_fits: list[tuple[Local, float] | str] = []
    for target in task.targets:
        try:
            held, lowest = _held_fit(workspace, terms, origin, free, target)
        except SimulationError as error:
            held_fits.append(str(error))
            continue
        held_fits.append((held, lowest))
        if held.point.value < _lowest(free) - FIT_TOLERANCE:
            # The free fit has missed the optimum.
            again = refit(terms, Holds(), held, solver, FIT_TOLERANCE / 2).local
            free = held if again.point.failure else again
    return Replicate(
        free.point.x,
        original.reassemble(free.point).value,
        np.array(
            [np.nan if isinstance(h, str) else max(h[1] - _lowest(free), 0.0) for h in held_fits]
        ),
        tuple(not isinstance(h, str) and h[0].converged and free.converged for h in held_fits),
        tuple(held if isinstance(held, str) else "" for held in held_fits),
    )


def _solver(workspace: Workspace, corrector: Corrector) -> Solver:
    """Whichever optimizer finds the way, the corrector decides whether a fit has converged."""
    return Relay(workspace.optimizer, corrector) if workspace.optimizer else corrector


def _failure(local: Local) -> str | None:
    stuck = local.blocked and local.remaining > 10 * FIT_TOLERANCE
    return local.point.failure or (local.blocked if stuck else None)


def _lowest(local: Local) -> float:
    """The objective, less any small decrease that the quadratic model still predicts."""
    return local.point.value - (local.remaining if local.remaining <= FIT_TOLERANCE else 0.0)


def _held_fit(
    workspace: Workspace, terms: TermLikelihood, origin: Local, free: Local, target: HeldQuantity
) -> tuple[Local, float]:
    solver = _solver(workspace, Corrector(HELD_ITERATIONS))
    if target.prediction is not None:
        quantity = Quantity(target.prediction, is_prediction=True)
        constraint = constraint_of(terms, workspace.functions, quantity, terms.purpose)
        state = constraint.begin(free)
        if not state.failure:
            spread = constraint.spread(state)
            holds = constraint.holds_at(state, target.value - state.value, spread / 2)
            state = constraint.refit(
                state.local, holds._replace(slack=HELD_PRECISION * spread), solver, FIT_TOLERANCE
            )
        if failure := _failure(state.local):
            raise SimulationError(failure)
        # The slope makes up for what is left of the miss; the original fit is feasible too.
        miss = target.value - state.value
        lowest = (
            _lowest(state.local) + state.slope * miss
            if abs(miss) <= MAX_CORRECTED_MISS * spread
            else np.inf
        )
        return state.local, min(lowest, origin.point.value)

    holds = Holds(target.coordinates)
    held = refit(terms, holds, _warm_start(terms, origin, free, holds), solver, FIT_TOLERANCE).local
    if _failure(held) or held.point.value > origin.point.value:
        held = refit(terms, holds, origin, solver, FIT_TOLERANCE).local
    if failure := _failure(held):
        raise SimulationError(failure)
    return held, _lowest(held)


def _warm_start(terms: TermLikelihood, origin: Local, free: Local, holds: Holds) -> Local:
    """The free fit, moved by its model to the held values, unless they are far from it."""
    held = list(holds.coordinates)
    if free.point.gradient is None or len(held) == (~terms.box.pinned).sum():
        return origin
    model = QuadraticModel(free, terms.box, held)
    shifts = origin.point.x[held] - free.point.x[held]
    if not shifts.any():
        return free
    if abs(shifts / model.units[held]).max() > 1:
        return origin
    damping = max(free.damping, TRUST.initial_damping)
    step = model.shifted(dict(zip(held, shifts, strict=True)), damping)
    trial = evaluate_step(terms, model, step, damping, 5 * FIT_TOLERANCE, derivatives=True)
    if trial.gradient is None and not trial.failure:
        trial = terms.evaluate(trial.x, derivatives=True)
    if not trial.value < origin.point.value:
        return origin
    return moved(terms, replace(free, damping=damping), trial, model.units)
