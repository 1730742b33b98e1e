"""Private parts of AMICI that simulations need. They are the same in 1.0 and 1.2."""

import ctypes
import sys
from functools import cache
from types import ModuleType
from typing import Any

import amici.sim.sundials as asd
import numpy as np
from amici._installation import amici as native

from ...core.likelihood.box import Vector

# What the PEtab v2 importer calls the experiment of the measurements that name none.
DEFAULT_EXPERIMENT = "__default__"
_ENDS, _BYTES = ctypes.c_size_t * 2, ctypes.c_char * sys.maxsize
_POINTERS = (asd.ModelPtr, asd.SolverPtr)


def run_silently(model: asd.Model, solver: asd.Solver, edata: asd.ExpData) -> Any:
    """Simulate by the C++ function. The public one logs a dozen lines for each failure."""
    return native.run_simulation(_raw(solver), edata, _raw(model))


def _raw(handle: Any) -> Any:
    return handle.get() if isinstance(handle, _POINTERS) else handle


def parameter_mapping(petab_problem: Any, conditions: Any, model: asd.Model) -> Any:
    """From PEtab v1's scaled parameters to the model's, in some conditions.

    The public `fill_in_parameters` needs it, and no public function makes it.
    """
    from amici.sim.sundials.petab.v1._parameter_mapping import create_parameter_mapping

    return create_parameter_mapping(
        petab_problem, conditions, True, model, fill_fixed_parameters=False
    )


def import_time(module: ModuleType) -> float:
    """When this process loaded a compiled model, to tell whether its file is still that one."""
    return getattr(module, module.__name__)._get_import_time()


def is_added_by_importer(name: str) -> bool:
    """Whether the PEtab v2 importer has added this id to the model. It keeps no list of them."""
    return name.startswith("_petab")


def is_experiment_indicator(name: str) -> bool:
    """Whether it is one of the constants that select an experiment, or hold its values."""
    return name.startswith("_petab_experiment")


def as_array(vector: Any) -> Vector:
    """One of AMICI's results, which are C++ vectors, by a copy of its memory.

    Reading it number by number, the supported way, can take as long as the simulation, and AMICI's
    `stdVec2ndarray` runs without the GIL and crashes.
    """
    if type(vector) is not asd.DoubleVector or not _can_copy():
        return np.asarray(vector, float)
    return _copied(vector)


@cache
def _can_copy() -> bool:
    """Whether a std::vector starts with its first and last address, as in the usual libraries."""
    probe = asd.DoubleVector([0.5, -2.0, 3.0])
    # Or the end of its storage could pass for the end of its numbers.
    probe.reserve(8)
    first, last = _ENDS.from_address(int(probe.this))[:]
    return last - first == 8 * len(probe) and _copied(probe).tolist() == list(probe)


def _copied(vector: Any) -> Vector:
    first, last = _ENDS.from_address(int(vector.this))[:]
    return np.frombuffer(bytearray(_BYTES.from_address(first)[: last - first]))  # type: ignore[arg-type]
