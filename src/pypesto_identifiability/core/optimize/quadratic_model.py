"""The quadratic model of an objective around a point, and the steps that it proposes.

    m(d) = ∇J·d + ½ dᵀ (F + S) d

F is the Fisher matrix. S is a secant term that learns from each step the curvature which F misses,
as in NL2SOL (Dennis, Gay and Welsch 1981). Without F, S is the whole curvature and is updated by
BFGS. A step minimises m(d) + ½ λ ‖d / u‖² within the box, with the natural units u.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..kernels import damped_step, destination, secant_update, step_limits
from ..likelihood.box import Box, Mask, Matrix, Vector
from ..likelihood.differences import column, differentiate
from ..likelihood.likelihood import Evaluation, Kinks, Likelihood, SimulationError
from .constants import SECANT, TRUST, VALLEY

# Kinks are rounded over these widths in turn, for three Newton steps each.
ROUNDINGS = np.repeat(0.2 ** np.arange(12), 3)


@dataclass(frozen=True, slots=True)
class Local:
    """An optimizer's iterate: an evaluation, and what earlier steps have shown around it."""

    point: Evaluation
    # The curvature that the Fisher matrix misses; all of it, where there is no such matrix.
    secant: Matrix | None = None
    trusts_secant: bool = True
    damping: float = TRUST.initial_damping
    # Whether the last step came out as predicted, so that the next can ask for derivatives.
    confident: bool = True
    # How much lower the model puts the minimum, and whether the search for it came to an end.
    remaining: float = np.inf
    converged: bool = False
    # Whether it ended since no step succeeded, not even without the secant term.
    is_stuck: bool = False
    # The reason, where failed simulations kept the search from going further.
    blocked: str | None = None


class ModelStep(NamedTuple):
    move: Vector
    # The objective's predicted change, and the squared length of the move in natural units.
    change: float
    length: float


class QuadraticModel:
    """The quadratic model around a point with derivatives. Laplace terms keep their kinks."""

    def __init__(
        self, local: Local, box: Box, held: Sequence[int] = (), fisher_only: bool = False
    ) -> None:
        point = local.point
        assert point.gradient is not None
        self.point, self.box, self.gradient = point, box, point.gradient
        self.hessian = curvature(local, local.trusts_secant and not fisher_only)
        diagonal = (self.hessian if point.fisher is None else point.fisher).diagonal().copy()
        if point.kinks is not None:
            diagonal += (point.kinks.jacobian**2).sum(axis=0)
        self.units, self.movable, self.weights, self.low, self.high = step_limits(
            point.x, box.lower, box.upper, box.log_base, diagonal, np.array(held, np.int64)
        )

    @property
    def information(self) -> Matrix:
        """The curvature, with each Laplace term at its expected one."""
        kinks = self.point.kinks
        return self.hessian if kinks is None else self.hessian + kinks.jacobian.T @ kinks.jacobian

    def step(
        self,
        damping: float,
        low: Vector | None = None,
        high: Vector | None = None,
        gradient: Vector | None = None,
    ) -> ModelStep:
        """The damped minimum of the model, for moves between `low` and `high`."""
        low = self.low if low is None else low
        high = self.high if high is None else high
        gradient = self.gradient if gradient is None else gradient
        if self.point.kinks is not None:
            return self._kinked_step(self.point.kinks, damping, low, high, gradient)
        *step, convex = damped_step(self.hessian, gradient, self.weights, damping, low, high)
        if not convex:
            self.hessian = self._convex(self.hessian)
            *step, _ = damped_step(self.hessian, gradient, self.weights, damping, low, high)
        return ModelStep(*step)

    def shifted(self, shifts: dict[int, float], damping: float) -> ModelStep:
        """The step that moves some coordinates by set amounts and refits the others."""
        low, high = self.low.copy(), self.high.copy()
        for index, shift in shifts.items():
            low[index] = high[index] = shift
        return self.step(damping, low, high)

    def destination(self, move: Vector) -> Vector:
        """Where a move leads: exactly on a bound where it goes to one."""
        return destination(self.point.x, move, self.box.lower, self.box.upper)

    def spectrum(self, matrix: Matrix, free: Mask) -> tuple[Vector, Matrix]:
        """The eigenvalues of a curvature among some parameters, in natural units and ascending.

        The columns of the second result are their directions, with 0 for the other parameters.
        """
        units = self.units[free]
        values, vectors = np.linalg.eigh(matrix[free][:, free] * (units * units[:, None]))
        directions = np.zeros((len(free), len(values)))
        directions[free] = vectors
        return values, directions

    def covariance(self, damping: float) -> Matrix:
        """The inverse curvature of the movable parameters; `damping` stands in where it is flat."""
        factor = self.covariance_factor(damping)
        return factor @ factor.T

    def covariance_factor(self, damping: float) -> Matrix:
        """L in C = L Lᵀ. In C itself, the flat directions round away the stiff ones."""
        values, directions = self.spectrum(self.information, self.movable)
        return directions * self.units[:, None] / np.sqrt(abs(values) + damping)

    def _convex(self, hessian: Matrix) -> Matrix:
        # Only the movable block: along a held coordinate a profile may well be concave.
        values, directions = self.spectrum(hessian, self.movable)
        values, slopes = abs(values), directions / self.units[:, None]
        convex = (slopes * np.maximum(values, 1e-13 * values.max())) @ slopes.T
        return np.where(self.movable & self.movable[:, None], convex, hessian)

    def _kinked_step(
        self, kinks: Kinks, damping: float, low: Vector, high: Vector, gradient: Vector
    ) -> ModelStep:
        """Minimise with Σ|r + Jd| in the model: primal-dual Newton steps as the kinks sharpen."""
        start, jacobian = kinks
        smooth = gradient - np.sign(start) @ jacobian
        move, dual = np.clip(0.0, low, high), np.zeros(len(start))

        def total(move: Vector, rounding: float) -> float:
            quadratic = move @ (
                smooth + 0.5 * (self.hessian @ move + damping * self.weights * move)
            )
            return float(quadratic + np.hypot(start + jacobian @ move, rounding).sum())

        self.hessian = self._convex(self.hessian) if self.movable.any() else self.hessian
        for rounding in ROUNDINGS:
            residuals = start + jacobian @ move
            size = np.hypot(residuals, rounding)
            weight = np.maximum(1 - dual * residuals / size, 1e-12) / size
            slope = smooth + self.hessian @ move + damping * self.weights * move
            update = damped_step(
                self.hessian + (jacobian.T * weight) @ jacobian,
                slope + (residuals / size) @ jacobian,
                self.weights,
                damping,
                np.minimum(low - move, 0.0),
                np.maximum(high - move, 0.0),
            )[0]
            dual = np.clip(residuals / size + weight * (jacobian @ update), -1, 1)
            before = total(move, rounding)
            for share in 0.25 ** np.arange(12):
                if total(move + share * update, rounding) <= before:
                    move = np.clip(move + share * update, low, high)
                    break
        length = float(self.weights @ move**2)
        return ModelStep(move, total(move, 0) - abs(start).sum() - 0.5 * damping * length, length)


def curvature(local: Local, with_secant: bool) -> Matrix:
    point = local.point
    if point.fisher is None:
        assert local.secant is not None
        return local.secant
    hessian = point.fisher
    if with_secant and point.beyond_fisher is not None:
        hessian = hessian + point.beyond_fisher
    if with_secant and local.secant is not None:
        hessian = hessian + local.secant
    return hessian


def with_derivatives(likelihood: Likelihood, local: Local, fresh: bool = False) -> Local:
    """`local`, ready for a model, or with a failed point.

    An objective with no curvature of its own gets one from differences of its gradient, at
    first and whenever a `fresh` one is asked for.
    """
    point = local.point
    if point.gradient is None and not point.failure:
        point = likelihood.evaluate(point.x, derivatives=True)
        local = replace(local, point=point)
    if point.failure or point.fisher is not None or (local.secant is not None and not fresh):
        return local
    try:
        return replace(local, secant=_differenced_hessian(likelihood, point))
    except SimulationError as error:
        return replace(local, point=Evaluation.failed(point.x, error))


def with_weak_curvature(likelihood: Likelihood, local: Local) -> Local:
    """`local` with the true curvature along its weak directions, for one gradient each.

    Near a fold of the model, the Fisher matrix has none there and the residuals have it all.
    """
    point, model = local.point, QuadraticModel(local, likelihood.box, fisher_only=True)
    free = model.movable & (np.minimum(-model.low, model.high) > SECANT.probe * model.units)
    if (
        not likelihood.has_rows
        or point.kinks is not None
        or _is_in_narrow_valley(point, model.units)
    ):
        return local
    values, directions = model.spectrum(model.hessian, free)
    weak = directions[:, (values > SECANT.weak[0]) & (values < SECANT.weak[1])]
    moves, turns = SECANT.probe * weak * model.units[:, None], np.zeros_like(weak)
    for move, turn in zip(moves.T, turns.T, strict=True):
        there = likelihood.evaluate(point.x + move, derivatives=True)
        if there.failure:
            return local
        # The new Jacobian with the old residuals.
        turn[:] = np.asarray(likelihood.frozen_gradient(there, point)) - model.gradient
    duals = moves / (SECANT.probe * model.units[:, None]) ** 2
    half = (turns - 0.5 * duals @ (moves.T @ turns)) @ duals.T
    return replace(local, secant=half + half.T, trusts_secant=True)


def _is_in_narrow_valley(point: Evaluation, units: Vector) -> bool:
    return bool((np.asarray(point.fisher).diagonal() * units**2).max() > VALLEY.curvature)


def _differenced_hessian(likelihood: Likelihood, point: Evaluation) -> Matrix:
    def evaluated(x: Vector, derivatives: bool = True) -> Vector:
        result = likelihood.evaluate(x, derivatives)
        if result.failure:
            raise SimulationError(result.failure)
        return np.asarray(result.gradient) if derivatives else np.array([result.value])

    box, x, size = likelihood.box, point.x, max(1.0, abs(point.value))
    _, steps = differentiate(
        lambda x: evaluated(x, False), x, np.array([point.value]), box, size, stretch=10
    )
    # On a bound the slope is steep, so the step that shows it is too short to show it change.
    pressed = ((x == box.lower) | (x == box.upper)) & (point.gradient != 0)
    steps[pressed] = np.minimum(
        1e-3 / abs(np.asarray(point.gradient)[pressed]), box.width[pressed] / 1e3
    )
    steps = np.maximum(steps, 16 * np.spacing(abs(x)))
    hessian = np.zeros((len(x), len(x)))
    for index in np.flatnonzero(~box.pinned).tolist():
        hessian[index] = column(evaluated, x, np.asarray(point.gradient), box, index, steps[index])[
            0
        ]
    return 0.5 * (hessian + hessian.T)


@np.errstate(over="ignore")
def moved(likelihood: Likelihood, local: Local, new: Evaluation, units: Vector) -> Local:
    """Carry what is known to the point `new`, and learn the curvature along the way there."""
    old = local.point
    assert old.gradient is not None
    assert new.gradient is not None
    move, turn = new.x - old.x, new.gradient - old.gradient
    arrived = Local(new, local.secant, local.trusts_secant, local.damping, local.confident)
    if not move.any():
        return arrived
    if new.fisher is None or old.fisher is None:
        return replace(arrived, secant=_quasi_newton(curvature(local, True), move, turn, units))

    if _is_in_narrow_valley(new, units):
        return replace(arrived, secant=None)
    frozen = likelihood.frozen_gradient(old, new)
    missed = (
        turn - 0.5 * (old.fisher + new.fisher) @ move if frozen is None else new.gradient - frozen
    )
    secant = np.zeros_like(new.fisher) if local.secant is None else local.secant
    # Trust the secant term while the model predicts the objective better with it than without.
    bend = new.value - old.value - old.gradient @ move
    with_it, without = (abs(bend - move @ curvature(local, on) @ move / 2) for on in (True, False))
    secant = secant_update(secant, move, missed, units, SECANT.safe_cosine)
    return replace(arrived, secant=secant, trusts_secant=bool(with_it <= SECANT.grace * without))


def _quasi_newton(hessian: Matrix, move: Vector, turn: Vector, units: Vector) -> Matrix:
    along = hessian @ move
    if move @ turn > 0 and move @ along > 1e-3 * (move @ turn):
        return (
            hessian + np.outer(turn, turn / (move @ turn)) - np.outer(along, along / (move @ along))
        )
    return secant_update(hessian, move, turn, units, np.inf)
