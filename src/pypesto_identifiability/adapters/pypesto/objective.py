"""Any pyPESTO objective as a likelihood, seen from outside."""

import copy
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pypesto import ObjectiveBase
from pypesto.C import FVAL, GRAD, HESS, MODE_FUN, MODE_RES, RES, SRES
from pypesto.history import NoHistory

from ...core.likelihood.box import Box, Matrix, Vector
from ...core.likelihood.differences import differentiate
from ...core.likelihood.likelihood import Evaluation, Likelihood, Meter, SimulationError
from ..derivatives import check_derivatives


@dataclass(frozen=True)
class VectorLayout:
    """Where the estimated parameters sit in pyPESTO's full vector."""

    # With the fixed values in their places.
    template: Vector
    free: list[int]

    def full(self, x: Vector) -> Vector:
        full = self.template.copy()
        full[self.free] = x
        return full


class TermObjective(ObjectiveBase):
    """An objective that answers from our data terms: a value and two derivatives, no residuals."""

    def check_mode(self, mode: str) -> bool:
        return mode == MODE_FUN

    def check_sensi_orders(self, sensi_orders: tuple[int, ...], mode: str) -> bool:
        return mode == MODE_FUN and max(sensi_orders, default=0) <= 2


def pypesto_answer(point: Evaluation, free: NDArray[np.int64], size: int) -> dict[str, Any]:
    """An evaluation in the `free` parameters, as an objective of the full vector returns it."""
    found: dict[str, Any] = {FVAL: point.value}
    if point.failure:
        found.update({GRAD: np.full(size, np.nan), HESS: np.full((size, size), np.nan)})
    elif point.gradient is not None:
        found.update({GRAD: np.zeros(size), HESS: np.zeros((size, size))})
        found[GRAD][free], found[HESS][np.ix_(free, free)] = point.gradient, point.fisher
    return found


@contextmanager
def user_code(meter: Meter) -> Iterator[None]:
    """Time a call of the user's model, and turn whatever it raises into a failed simulation."""
    started = time.thread_time()
    try:
        with np.errstate(all="ignore"):
            yield
    except SimulationError:
        raise
    except Exception as error:
        raise SimulationError(f"{type(error).__name__}: {error}") from error
    finally:
        meter.solver_seconds += time.thread_time() - started


class ObjectiveLikelihood(Likelihood):
    """The sum of some objectives over the full vector. It works on copies of them."""

    def __init__(self, objectives: Sequence[ObjectiveBase], layout: VectorLayout, box: Box) -> None:
        self.objectives = [copy.deepcopy(objective) for objective in objectives]
        for objective in self.objectives:
            objective.history = NoHistory()
        self.layout, self.box, self.meter = layout, box, Meter()
        self.has_gradient = all(o.has_grad if o.has_fun else o.has_sres for o in objectives)
        self.has_hessian = all(o.has_hess or not o.has_fun for o in objectives)

    def evaluate(self, x: Vector, derivatives: bool = False) -> Evaluation:
        try:
            if derivatives and self.has_gradient:
                return self._call(x, 2 if self.has_hessian else 1)
            point = self._call(x, 0)
            if not derivatives:
                return point
            size = max(1.0, abs(point.value))
            slopes, _ = differentiate(self._value, x, np.array([point.value]), self.box, size)
            return Evaluation(x, point.value, slopes[0])
        except SimulationError as error:
            return Evaluation.failed(x, error)

    def check_gradient(self, ids: Sequence[str], near: Sequence[Vector]) -> None:
        def with_gradient(x: Vector) -> tuple[Vector, Matrix]:
            point = self._call(x, 1)
            return np.array([point.value]), np.atleast_2d(np.asarray(point.gradient))

        if self.has_gradient:
            what = "gradient" if all(each.has_fun for each in self.objectives) else "sres"
            check_derivatives(
                f"The objective's {what}", self._value, with_gradient, self.box, ids, near
            )

    def _value(self, x: Vector) -> Vector:
        return np.array([self._call(x, 0).value])

    def _call(self, x: Vector, order: int) -> Evaluation:
        self.meter.count(order > 0)
        free = self.layout.free
        with user_code(self.meter):
            parts = [_terms(objective, self.layout.full(x), order) for objective in self.objectives]
            total = [np.sum(terms, axis=0, dtype=float) for terms in zip(*parts, strict=True)]
            value = float(total[0].item())
            gradient = total[1].ravel()[free] if order else None
            hessian = np.atleast_2d(total[2])[np.ix_(free, free)] if order == 2 else None
        if not np.isfinite(value):
            raise SimulationError(f"the objective is {value}")
        if not all(part is None or np.isfinite(part).all() for part in (gradient, hessian)):
            raise SimulationError("the objective's derivatives are not finite")
        return Evaluation(x, value, gradient, hessian)


def _terms(objective: ObjectiveBase, full: Vector, order: int) -> list[Vector]:
    """The value and its derivatives up to `order`."""
    if objective.has_fun:
        found = objective.call_unprocessed(
            full, (0, 1, 2)[: order + 1], MODE_FUN, return_dict=False
        )
        return [np.asarray(found[key]) for key in (FVAL, GRAD, HESS)[: order + 1]]
    found = objective.call_unprocessed(full, (0, 1) if order else (0,), MODE_RES, return_dict=False)
    residuals = np.asarray(found[RES], float).ravel()
    if not order:
        return [residuals @ residuals / 2]
    jacobian = np.asarray(found[SRES], float).reshape(len(residuals), -1)
    return [residuals @ residuals / 2, residuals @ jacobian, jacobian.T @ jacobian][: order + 1]
