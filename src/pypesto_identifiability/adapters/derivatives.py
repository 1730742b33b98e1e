"""A user's derivatives, set against differences of their function.

A derivative counts as wrong only where differences of several sizes agree with each other and
not with it, at two points. A kink, noise or a solver's error lets them disagree, and so passes.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.likelihood.box import Box, Matrix, Vector
from ..core.likelihood.differences import VectorFunction, column
from ..core.likelihood.likelihood import SimulationError

# Relative to the parameter. The first serves for most functions, and then no other is taken.
STEPS = (1e-4, 1e-3, 1e-2, 1e-1, 1e-5, 1e-6)
# An approximate derivative within this share of the differences does no harm.
ALLOWED_ERROR = 0.05
# Differences that are this close, at three steps in a row, are taken for the truth.
CONSISTENT = 0.01
# A change below this share of the function's size may be single precision or a solver's error.
VISIBLE = 1e-4


class _Fault(NamedTuple):
    given: float
    found: float
    x: Vector


def check_derivatives(
    what: str,
    function: VectorFunction,
    derivatives: Callable[[Vector], tuple[Vector, Matrix]],
    box: Box,
    ids: Sequence[str],
    near: Sequence[Vector],
) -> None:
    """Raise an `InputError` that names `what`. `derivatives` gives the values and the Jacobian."""
    suspects: dict[int, list[_Fault]] = {i: [] for i in np.flatnonzero(~box.pinned).tolist()}
    for x in _points(box, near):
        if not suspects:
            return
        try:
            centre, jacobian = derivatives(x)
        except SimulationError:
            continue
        for index in list(suspects):
            verdict = _judged(function, x, centre, jacobian[:, index], box, index)
            if verdict is True:
                del suspects[index]
            elif isinstance(verdict, _Fault):
                suspects[index].append(verdict)
        if wrong := [index for index, faults in suspects.items() if len(faults) == 2]:
            given, found, x = suspects[wrong[0]][0]
            name, names = ids[wrong[0]], ", ".join(ids[index] for index in wrong)
            scaled = " on its log scale" if box.log_base[wrong[0]] else ""
            raise InputError(
                f"{what} is wrong for {names}. By {name}{scaled}, "
                f"at {name} = {box.linear(x)[wrong[0]]:.4g}, it gives {given:.4g} where finite "
                f"differences give {found:.4g}. Correct it, or leave it out."
            )


def _points(box: Box, near: Sequence[Vector]) -> Matrix:
    """Beside a known point, since at an optimum any multiple of a gradient is right, and beyond."""
    rng = np.random.default_rng(0)
    finite = box.finite(near[0] if near else box.clip(np.zeros(len(box))))
    drawn = finite.latin_hypercube(4, rng)
    if near:
        offsets = rng.uniform(0.05, 0.2, (2, len(box))) * rng.choice([-1, 1], (2, len(box)))
        beside = near[0] + offsets * _units(near[0], box)
        inside = (beside > box.lower) & (beside < box.upper)
        drawn[:2] = box.clip(np.where(inside, beside, 2 * near[0] - beside))
    return drawn


def _units(x: Vector, box: Box) -> Vector:
    size = np.where((box.log_base > 0) | (x == 0), 1.0, abs(x))
    return np.minimum(size, box.width / 2)


def _judged(
    function: VectorFunction, x: Vector, centre: Vector, given: Vector, box: Box, index: int
) -> _Fault | bool | None:
    """True for a right column of the Jacobian, and None where the differences cannot tell."""
    unit, norm = _units(x, box)[index], np.linalg.norm
    slopes: dict[float, Vector] = {}
    for share in STEPS:
        try:
            slope, change = column(function, x, centre, box, index, share * unit)
        except SimulationError:
            continue
        if change and not slope.any():  # a rounded function's step
            continue
        slopes[share] = slope
        if norm(slopes[share] - given) <= ALLOWED_ERROR * norm(given):
            # A plateau says nothing about the formula.
            return bool(norm(given) * unit > VISIBLE * norm(centre)) or None
    shares = sorted(slopes, reverse=True)
    for share, *smaller in zip(shares, shares[1:], shares[2:], strict=False):
        found = slopes[share]
        error = norm(found - given)
        spread = max(norm(slopes[each] - found) for each in smaller)
        if spread <= CONSISTENT * min(error, norm(found)) and error * share * unit > VISIBLE * norm(
            centre
        ):
            row = int(np.argmax(abs(found - given)))
            return _Fault(float(given[row]), float(found[row]), x)
    return None
