"""AMICI's results, which are C++ vectors, as arrays.

Reading one number by number, the supported way, can take as long as the simulation, and AMICI's
`stdVec2ndarray` runs without the GIL and crashes. So the memory is copied, where that is seen to
give the same numbers.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from amici._installation import amici as native

from ...core.likelihood.box import Vector

_ENDS = ctypes.c_size_t * 2


def as_array(vector: Any) -> Vector:
    return _copied(vector) if _can_copy() else np.array(vector, float)


@cache
def _can_copy() -> bool:
    """Whether a std::vector starts with its first and last address, as in the usual libraries."""
    probe = native.DoubleVector([0.5, -2.0, 3.0])
    # Or the end of its storage could pass for the end of its numbers.
    probe.reserve(8)
    first, last = _addresses(probe)
    return last - first == 8 * len(probe) and _copied(probe).tolist() == list(probe)


def _addresses(vector: Any) -> list[int]:
    return _ENDS.from_address(int(vector.this))[:]


def _copied(vector: Any) -> Vector:
    first, last = _addresses(vector)
    return np.frombuffer(bytearray(ctypes.string_at(first, last - first)))
