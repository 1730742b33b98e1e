"""What is estimated, from where, and within which bounds."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ...core.errors import InputError, unknown_id
from ...records.words import listed, number
from .equations import Equations

# The bounds lie this factor below and above the model's value. Without one, they lie wider round 1.
SPAN, SPAN_WITHOUT_VALUE = 100.0, 1000.0

Bounds = Mapping[str, tuple[float, float]]


class TabledParameter(NamedTuple):
    id: str
    nominal: float
    lower: float
    upper: float
    is_estimated: bool = True

    @classmethod
    def around(cls, name: str, value: float) -> "TabledParameter":
        """No bound crosses 0, which most parameters of a model cannot."""
        if math.isnan(value):
            return cls(name, 1.0, 1 / SPAN_WITHOUT_VALUE, SPAN_WITHOUT_VALUE)
        lower, upper = sorted(float(f"{bound:.3g}") for bound in (value / SPAN, value * SPAN))
        return cls(name, value, lower, upper if value else SPAN)

    def within(self, bounds: Bounds) -> "TabledParameter":
        """With the user's bounds, if they name it. A guess outside them moves to their middle."""
        if self.id not in bounds:
            return self
        if not self.is_estimated:
            raise InputError(f"{self.id} is not estimated, so it takes no --bounds. --estimate it.")
        (lower, upper), nominal = bounds[self.id], self.nominal
        if not lower <= nominal <= upper:
            nominal = math.sqrt(lower) * math.sqrt(upper) if lower > 0 else lower / 2 + upper / 2
        return self._replace(nominal=nominal, lower=lower, upper=upper)

    @property
    def range(self) -> str:
        return f"from {number(self.nominal)}, between {number(self.lower)} and {number(self.upper)}"


def chosen_parameters(
    equations: Equations,
    estimate: Sequence[str] | None,
    per_subject: Sequence[str],
    set_by_columns: Collection[str],
    in_formulas: Collection[str],
    said: list[str],
) -> list[TabledParameter]:
    """The model's parameters, and the states and compartments that the user has named."""
    named = list(dict.fromkeys([*(estimate or ()), *per_subject]))
    for name in named:
        if name not in equations.ids:
            raise unknown_id("parameter or state", name, sorted(equations.ids - equations.computed))
        if name in set_by_columns:
            raise InputError(
                f"A column sets {name}, so it is not estimated unless you --ignore it."
            )
        if name in equations.computed or equations.is_derived(name):
            raise InputError(f"The model computes {name}. Estimate what it is computed from.")
    used = equations.used | set(in_formulas)
    left = [name for name in equations.parameters if name not in set_by_columns]
    if unused := [name for name in left if name not in used and name not in named]:
        said.append(f"Not estimated, since no formula reads them: {listed(unused)}.")
    values = {name: equations.initial_value(name) for name in (*left, *named) if name not in unused}
    for name in (name for name, value in values.items() if math.isinf(value)):
        raise InputError(f"The model gives {name} no finite value.")
    # A 0 gives no scale for bounds, and is mostly a switch or an input.
    estimated = {*named, *(name for name in values if estimate is None and values[name] != 0)}
    if valueless := [name for name in values if math.isnan(values[name])]:
        for name in (name for name in valueless if name not in estimated):
            raise InputError(f"{name} has no value. Give it one in the model, or --estimate it.")
        said.append(f"The model has no value for {listed(valueless)}. Check for a misspelling.")
    return [
        TabledParameter.around(name, value)._replace(is_estimated=name in estimated)
        for name, value in values.items()
    ]
