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
    """Damped Gauss-Newton in a box, with a secant term, for `pypesto.optimize.minimize`.

    It stops when its model puts the minimum less than `tolerance` lower. It simulates the model
    itself, so it counts its evaluations but writes no trace of them.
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
