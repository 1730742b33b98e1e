"""Any pyPESTO optimizer as a solver for `refit`."""

import copy
import logging
import threading
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pypesto
from pypesto.optimize import FidesOptimizer, OptimizeOptions, Optimizer, ScipyOptimizer

from ...core.errors import InputError
from ...core.likelihood.box import Matrix, Vector
from ...core.likelihood.likelihood import Evaluation, Likelihood
from ...core.likelihood.terms import TermLikelihood
from ...core.optimize.quadratic_model import Local, QuadraticModel, with_derivatives

_SCIPY_WITHOUT_DERIVATIVES = {"nelder-mead", "powell", "cobyla", "cobyqa"}
_WITH_DERIVATIVES = {"FidesOptimizer", "IpoptOptimizer", "NLoptOptimizer", "CorrectorOptimizer"}
_GLOBAL_GENERATOR = threading.Lock()


class PypestoSolver:
    def __init__(self, optimizer: Optimizer, seed: int = 0) -> None:
        if not isinstance(optimizer, Optimizer):
            raise InputError(f"optimizer must be a pyPESTO optimizer, not {optimizer!r}.")
        self.optimizer, self.seed = copy.deepcopy(optimizer), seed
        if isinstance(optimizer, FidesOptimizer):
            self.optimizer.verbose = logging.CRITICAL

    @property
    def uses_derivatives(self) -> bool:
        if isinstance(self.optimizer, ScipyOptimizer):
            return self.optimizer.method.lower() not in _SCIPY_WITHOUT_DERIVATIVES
        return any(cls.__name__ in _WITH_DERIVATIVES for cls in type(self.optimizer).__mro__)

    def tolerance(self, objective: float) -> float:
        """Each optimizer keeps its tolerance on the objective under another name."""
        optimizer, size = self.optimizer, max(1.0, abs(objective))
        options = getattr(optimizer, "options", None) or {}
        if isinstance(optimizer, FidesOptimizer):
            return options.get("fatol", 1e-8) + options.get("frtol", 1e-8) * abs(objective)
        if isinstance(optimizer, ScipyOptimizer):
            if optimizer.method.lower() == "nelder-mead":
                return options.get("fatol", optimizer.tol or 1e-4)
            default = 2.2e-9 if optimizer.method.lower() == "l-bfgs-b" else 1e-6
            return options.get("ftol", optimizer.tol or default) * size
        return 1e-6 * size

    def minimize(
        self, likelihood: Likelihood, held: Sequence[int], start: Local, tolerance: float
    ) -> Local:
        view = _FreeObjective(likelihood, held, start.point.x)
        if view.best.failure or not view.free.any():
            return Local(view.best, start.secant, converged=True)
        box, optimizer = likelihood.box, copy.deepcopy(self.optimizer)
        problem = pypesto.Problem(
            view.objective(optimizer.is_least_squares(), self.uses_derivatives),
            box.lower[view.free],
            box.upper[view.free],
            copy_objective=False,
        )
        converged = False
        with warnings.catch_warnings(), np.errstate(all="ignore"), self._seeded(start.point.x):
            warnings.simplefilter("ignore")
            try:
                optimizer.minimize(
                    problem=problem,
                    x0=start.point.x[view.free],
                    id="0",
                    optimize_options=OptimizeOptions(allow_failed_starts=False),
                )
                converged = True
            except (ArithmeticError, ValueError, RuntimeError) as error:
                # Optimizers give up on a failed simulation in many ways. The best point stands.
                if view.calls <= 1 and not view.saw_failure:
                    raise InputError(f"{self.optimizer} cannot run here: {error}") from error
        return Local(view.best, start.secant, converged=converged)

    @contextmanager
    def _seeded(self, start: Vector) -> Iterator[None]:
        """Stochastic optimizers draw from NumPy's global generator, so seed and restore it."""
        if isinstance(self.optimizer, ScipyOptimizer | FidesOptimizer):
            yield
            return
        with _GLOBAL_GENERATOR:
            state = np.random.get_state()
            np.random.seed(zlib.crc32(start.tobytes(), self.seed % 2**32))
            try:
                yield
            finally:
                np.random.set_state(state)


def fallback_optimizers(likelihood: Likelihood) -> list[PypestoSolver]:
    """The optimizers that take over where the corrector stalls."""
    fides = FidesOptimizer(options={"maxiter": 40, "fatol": 1e-6, "frtol": 0})
    simplex = ScipyOptimizer(
        "Nelder-Mead", options={"fatol": 1e-6, "xatol": np.inf, "maxfev": 2000}
    )
    # A black-box objective may have kinks, which gradients do not get past.
    is_black_box = not isinstance(likelihood, TermLikelihood) and len(likelihood.box) <= 20
    needed = (
        (fides, likelihood.has_gradient),
        (simplex, is_black_box or not likelihood.has_gradient),
    )
    return [PypestoSolver(optimizer) for optimizer, is_needed in needed if is_needed]


class _FreeObjective:
    """A likelihood over the coordinates that are not held. It remembers the best point."""

    def __init__(self, likelihood: Likelihood, held: Sequence[int], start: Vector) -> None:
        self.likelihood, self.start = likelihood, start
        self.free = ~likelihood.box.pinned
        self.free[list(held)] = False
        self.best = self.last = likelihood.evaluate(start)
        self.calls, self.saw_failure = 0, False
        # Keeps the square root in `residuals` real, and its own curvature small.
        self.offset = max(1e3, 2 * abs(self.best.value)) - self.best.value

    def objective(self, least_squares: bool, derivatives: bool) -> pypesto.Objective:
        if least_squares:
            return pypesto.Objective(fun=self.value, res=self.residuals, sres=self.jacobian)
        if not derivatives:
            return pypesto.Objective(fun=self.value)
        has_fisher = self.at(self.start[self.free], True).fisher is not None
        hessian = self.hessian if has_fisher else None
        return pypesto.Objective(fun=self.value_and_gradient, grad=True, hess=hessian)

    def at(self, free: Vector, derivatives: bool) -> Evaluation:
        x = self.start.copy()
        x[self.free] = free
        if not np.isfinite(x).all():
            return Evaluation.failed(x, "the optimizer asked for a point that is not finite")
        x, last = self.likelihood.box.clip(x), self.last
        if not np.array_equal(x, last.x) or (
            derivatives and last.gradient is None and not last.failure
        ):
            self.last = self.likelihood.evaluate(x, derivatives)
            self.calls += 1
            self.saw_failure |= bool(self.last.failure)
            self.best = min(self.last, self.best, key=lambda point: point.value)
        return self.last

    def value(self, free: Vector) -> float:
        return self.at(free, False).value

    def value_and_gradient(self, free: Vector) -> tuple[float, Vector]:
        point = self.at(free, True)
        gradient = np.full(len(point.x), np.nan) if point.gradient is None else point.gradient
        return point.value, gradient[self.free]

    def hessian(self, free: Vector) -> Matrix:
        local = with_derivatives(self.likelihood, Local(self.at(free, True), trusts_secant=False))
        if local.point.failure:
            return np.full((len(free), len(free)), np.nan)
        return QuadraticModel(local, self.likelihood.box).information[np.ix_(self.free, self.free)]

    def residuals(self, free: Vector) -> Vector:
        """With `jacobian`, a least-squares problem of the same value, gradient and curvature."""
        first = np.sqrt(2 * max(self.value(free) + self.offset, 1e-12))
        return np.concatenate([[first], np.zeros(len(free))])

    def jacobian(self, free: Vector) -> Matrix:
        values, vectors = np.linalg.eigh(self.hessian(free))
        slope = self.value_and_gradient(free)[1] / self.residuals(free)[0]
        return np.vstack([slope, np.sqrt(abs(values))[:, None] * vectors.T])
