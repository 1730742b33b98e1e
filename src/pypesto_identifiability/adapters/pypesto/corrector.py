"""The corrector as a pyPESTO optimizer."""

import time
from typing import Any

import numpy as np
import pypesto
from pypesto.optimize import Optimizer
from pypesto.result import OptimizerResult

from ...core.errors import InputError
from ...core.likelihood.box import Vector
from ...core.optimize.constrained import Corrector, Holds, refit
from ...core.optimize.fit import unevaluated
from ...core.options import require_count
from .problem import read_problem


class CorrectorOptimizer(Optimizer):
    """The package's own optimizer, a damped Gauss-Newton method within bounds.

    Each step d minimises a quadratic model of the objective J within the bounds:

        ∇J·d + ½ dᵀ (F + S + λ D) d

    F is the Fisher information, S a secant term for the curvature that F misses, and λ D the
    damping. All functions use it by default. Make one to change its settings, or to use it in
    `pypesto.optimize.minimize`, where it counts its evaluations but writes no trace of them.

    Parameters
    ----------
    tolerance : float, default 1e-6
        It stops when the quadratic model puts the minimum less than this much lower.
    maxiter : int, default 300
        The most steps of one start.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> data = [4.1, 5.6, 4.8, 5.3, 4.4, 5.9, 5.0, 4.9]
    >>> problem = pid.model_problem(lambda p: [p[0]] * 8, data, {"mean": (0, 10)}, sigma=0.6)
    >>> from pypesto.optimize import minimize
    >>> result = minimize(problem, pid.CorrectorOptimizer(), n_starts=2, progress_bar=False)
    >>> result.optimize_result.x[0].round(2).tolist()
    [5.0]
    """

    def __init__(self, tolerance: float = 1e-6, maxiter: int = 300) -> None:
        super().__init__()
        require_count("maxiter", maxiter, 0)
        if not tolerance > 0:
            raise InputError(f"tolerance must be above 0, not {tolerance!r}.")
        self.tolerance, self.maxiter = tolerance, maxiter

    def __repr__(self) -> str:
        return f"<CorrectorOptimizer tolerance={self.tolerance} maxiter={self.maxiter}>"

    def solver(self) -> Corrector:
        return Corrector(self.maxiter, thorough=True, stop=self.tolerance)

    def is_least_squares(self) -> bool:
        return False

    def minimize(
        self,
        problem: pypesto.Problem,
        x0: Vector,
        id: str | None = None,
        history_options: Any = None,
        optimize_options: Any = None,
    ) -> OptimizerResult:
        started = time.perf_counter()
        start = np.clip(np.asarray(x0, float), problem.lb, problem.ub)
        estimation = read_problem(problem, [start], check=False)
        solver = self.solver()
        local = refit(
            estimation.likelihood, Holds(), unevaluated(start), solver, self.tolerance
        ).local
        point, meter = local.point, estimation.likelihood.meter
        result = OptimizerResult(
            id=id,
            x=point.x,
            x0=start,
            fval=float(estimation.statistic.own_objective(point.value)),
            n_fval=meter.objective_calls + meter.gradient_calls,
            n_grad=meter.gradient_calls,
            exitflag=-1 if point.failure else int(local.converged),
            message=point.failure or ("Converged." if local.converged else "Out of iterations."),
            time=time.perf_counter() - started,
            optimizer=repr(self),
        )
        result.update_to_full(problem)
        return result
