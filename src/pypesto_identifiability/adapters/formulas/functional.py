"""The functions of a whole curve, such as `auc`, as nodes of a formula."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.functionals import in_time
from ...core.functionals.curve import TimeCourse
from ...core.functionals.dual import Dual
from ...core.functionals.in_dose import half_maximal_dose
from ...core.functionals.pending import Pending, finish, ready, together
from ...core.likelihood.box import Vector
from .curve_structure import CurveStructure
from .nodes import Condition, Expression, FormulaInputs


@dataclass(frozen=True)
class Functional(Expression):
    """`at`, `auc` and their like: a number from the whole curve of `body`."""

    function: str
    body: Expression
    arguments: tuple[Expression, ...]
    text: str = field(compare=False)
    condition: Condition | None = field(compare=False)
    # What ec50 varies.
    dose: str = ""

    @property
    def parts(self) -> Sequence[Expression]:
        return (self.body, *self.arguments)

    @cached_property
    def is_timed(self) -> bool:
        return any(each.is_timed for each in self.arguments)

    @property
    def inner_curves(self) -> Sequence[Expression]:
        if not self.is_timed:
            return ()
        # The body of ec50 has no values until it is given a dose.
        return self.arguments if self.dose else self.parts

    @property
    def gain(self) -> float:
        return self.body.gain if self.function in ("at", "peak", "trough") else 0.0

    def read(self, point: FormulaInputs, times: Vector, derivatives: bool) -> Pending[Dual]:
        # Within another functional it is read once in each of that one's rounds.
        key = (id(self), tuple(point.settings.items()), derivatives)
        if key in point.known:
            return point.known[key]
        arguments = yield from together([a.read(point, times, derivatives) for a in self.arguments])
        curve = self._structure.curve(self.text, point, self.condition)
        if self.function == "at" or not self.is_timed:
            found = yield from self._of(curve, point, arguments, derivatives)
        else:
            rows = [
                [_row(each, row, len(times)) for each in arguments] for row in range(len(times))
            ]
            each = yield from together([self._of(curve, point, row, derivatives) for row in rows])
            slopes = [np.broadcast_to(gradient, point.x.shape) for _, gradient in each]
            found = Dual(np.array([v for v, _ in each]), np.array(slopes) if derivatives else 0.0)
        if not self.is_timed:
            point.known[key] = found
        return found

    @cached_property
    def _structure(self) -> CurveStructure:
        return CurveStructure(self.body)

    def _of(
        self, curve: TimeCourse, point: FormulaInputs, given: list[Dual], derivatives: bool
    ) -> Pending[Dual]:
        if self.function != "ec50":
            return _IN_TIME[self.function](curve, *given, derivatives=derivatives)
        low, high, time = given

        def response(dose: float, derivatives: bool) -> Dual:
            at_dose = replace(curve, read=partial(self.body.read, point.having({self.dose: dose})))
            when = time if derivatives else Dual(time.value)
            return finish(in_time.value_at(at_dose, when, derivatives), point.answer)

        return ready(half_maximal_dose(self.text, response, low, high, curve.error, derivatives))


_IN_TIME: dict[str, Any] = {
    "at": in_time.value_at,
    "auc": in_time.area,
    "peak": partial(in_time.extreme, sign=1),
    "trough": partial(in_time.extreme, sign=-1),
    "peak_time": in_time.peak_time,
    "time_to": in_time.time_to,
}


def _row(dual: Dual, row: int, count: int) -> Dual:
    gradient = dual.gradient[row] if np.ndim(dual.gradient) == 2 else dual.gradient
    return Dual(np.broadcast_to(dual.value, count)[row], gradient)
