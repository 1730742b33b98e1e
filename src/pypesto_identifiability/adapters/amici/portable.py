"""AMICI objects and objectives that reach other processes and machines unchanged.

pyPESTO's own pickling needs an AMICI with HDF5, rebuilds the original measurements, and
expects to find the model's build folder. Ours carries the state and the compiled model.
"""

import copy
import io
import pickle
from collections.abc import Iterable
from functools import cache
from typing import Any

import amici.sim.sundials as asd
import cloudpickle
from pypesto.objective import AggregatedObjective, AmiciObjective, ObjectiveBase

from ..internals.of_pypesto import summands, with_summands
from .settings import model_state, restore_model, restore_solver, solver_state


class PortableAmici:
    """Private copies of a model and its data, which pickle and deep-copy."""

    def __init__(self, model: asd.Model, edatas: Iterable[asd.ExpData]):
        self.model = model.clone()
        self.edatas = [asd.ExpData(edata) for edata in edatas]

    def __deepcopy__(self, memo: dict[int, Any]) -> "PortableAmici":
        return PortableAmici(self.model, self.edatas)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (dumps(self),)


def portable_objective(objective: ObjectiveBase) -> ObjectiveBase:
    """An equivalent objective that pickles; `objective` itself if it holds no AMICI model."""
    if isinstance(objective, AmiciObjective):
        portable = _blank_objective(_stock_class(objective))
        vars(portable).update(vars(copy.deepcopy(objective)))
        return portable
    if isinstance(objective, AggregatedObjective):
        parts = [portable_objective(part) for part in summands(objective)]
        if any(new is not old for new, old in zip(parts, summands(objective), strict=True)):
            return with_summands(objective, parts)
    return objective


def dumps(value: object) -> bytes:
    """Pickle anything: closures, and AMICI objects and objectives wherever they lie in it."""
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, asd.Model | asd.ModelPtr):
            return restore_model, (model_state(value),)
        if isinstance(value, asd.Solver | asd.SolverPtr):
            return restore_solver, (solver_state(value),)
        if isinstance(value, asd.ExpDataPtr):
            return asd.ExpData(value).__reduce__()
        if isinstance(value, PortableAmici):
            return object.__new__, (type(value),), vars(value)
        if isinstance(value, AmiciObjective):
            return _blank_objective, (_stock_class(value),), vars(value)
        return super().reducer_override(value)


class _PortableObjective:
    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (dumps(self),)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


@cache
def _portable_class(stock: type) -> type:
    # The same name, since pyPESTO writes it into its result files.
    return type(stock.__name__, (_PortableObjective, stock), {"__module__": __name__})


def _stock_class(objective: object) -> type:
    cls = type(objective)
    return cls.__bases__[1] if isinstance(objective, _PortableObjective) else cls


def _blank_objective(stock: type) -> Any:
    return object.__new__(_portable_class(stock))
