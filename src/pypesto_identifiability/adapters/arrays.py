"""A user's arrays, checked."""

from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.likelihood.box import LOG_BASES, Vector


def floats(values: Any) -> Vector:
    """NaN in place of what a mask hides, and of a complex number."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        array = np.where(array.imag == 0, array.real, np.nan)
    array = np.array(array, float)
    # A masked array is slow to make, and this runs for every evaluation.
    rows = values if array.ndim > 1 and isinstance(values, list | tuple) else [values]
    if any(isinstance(row, np.ma.MaskedArray) for row in rows):
        array[np.ma.getmaskarray(np.ma.array(values))] = np.nan
    return array


def require_layout(values: Vector, shape: tuple[int, ...], what: str) -> None:
    """Two tables of one size but of different shapes would be paired wrongly."""
    if values.ndim > 1 and values.shape != shape:
        sides = [[side for side in each if side > 1] for each in (values.shape, shape)]
        if min(map(len, sides)) > 1 and sides[0] != sides[1]:
            raise InputError(f"{what} have the shape {values.shape}, and the data {shape}.")


def numbers(values: Any, what: str) -> Vector:
    try:
        return floats(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers only: {error}.") from error


def log_base_of(scale: str, what: str) -> float:
    if scale not in LOG_BASES:
        raise InputError(f'{what} must be "lin", "log" or "log10", not {scale!r}.')
    return LOG_BASES[scale]


def bounds_pair(name: str, given: Any) -> tuple[float, float]:
    try:
        lower, upper = np.array(given, float).tolist()
        if lower < upper:
            return float(lower), float(upper)
    except (TypeError, ValueError):
        pass
    raise InputError(f"The bounds of {name} must be a lower and a higher number, not {given!r}.")
