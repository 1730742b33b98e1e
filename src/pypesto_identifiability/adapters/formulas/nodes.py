"""A formula whose names are looked up, and its value at one set of parameters.

Two nodes are equal if they are the same function of the parameters, in whichever condition.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...core.functionals import in_time
from ...core.functionals.dual import Dual, apply
from ...core.functionals.in_dose import half_maximal_dose
from ...core.functionals.panels import Curve, Timeline
from ...core.functionals.pending import Pending, finish, ready, together
from ...core.likelihood.box import Box, Vector, linear_per_scaled
from ...core.likelihood.likelihood import Meter, Purpose

# The relative error of a function that is evaluated exactly.
ROUNDING = 1e-13


class Condition(Protocol):
    """A simulation, in which `set` may change some things."""

    @property
    def changed(self) -> Sequence[str]: ...

    @property
    def start(self) -> float: ...

    def answer(self, requests: Sequence["Request"], point: "Point") -> list[Dual]:
        """From one solve."""
        ...

    def timeline(self, point: "Point") -> Timeline: ...

    def error(self, purpose: Purpose) -> float:
        """The relative error of its outputs."""
        ...


class Request(NamedTuple):
    output: "Output"
    # Of what is changed in its condition.
    values: tuple[float, ...]
    times: Vector
    derivatives: bool


@dataclass
class Point:
    """The parameters, and what `set` or `ec50` gives to other names."""

    x: Vector
    box: Box
    meter: Meter
    purpose: Purpose
    # Whether the likelihood is asked for next, with derivatives or without; or None.
    ahead: bool | None = None
    settings: Mapping[str, float] = field(default_factory=dict)
    known: dict[Hashable, Dual] = field(default_factory=dict)

    @cached_property
    def linear(self) -> Vector:
        return self.box.linear(self.x)

    def having(self, settings: Mapping[str, float]) -> "Point":
        return replace(self, settings={**self.settings, **settings}) if settings else self

    def answer(self, requests: list[Request]) -> list[Dual]:
        """With one solve for each condition. Together they count as one simulation."""
        self.meter.count(requests[0].derivatives)
        groups: dict[Hashable, list[int]] = {}
        for number, request in enumerate(requests):
            groups.setdefault((id(request.output.condition), request.values), []).append(number)
        answers: dict[int, Dual] = {}
        for numbers in groups.values():
            group = [requests[number] for number in numbers]
            answers |= zip(numbers, group[0].output.condition.answer(group, self), strict=True)
        return [answers[number] for number in range(len(requests))]


class Node(ABC):
    @abstractmethod
    def read(self, point: Point, times: Vector, derivatives: bool) -> Pending[Dual]:
        """One value for each time, or one for all."""

    @property
    def parts(self) -> Sequence["Node"]:
        return ()

    @property
    def is_timed(self) -> bool:
        """Whether it matters when it is read."""
        return any(part.is_timed for part in self.parts)

    @property
    def gain(self) -> float:
        """How much of the solver's absolute error it has, where that is the same everywhere."""
        return 0.0

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()


@dataclass(frozen=True)
class Constant(Node):
    value: float

    def read(self, point: Point, times: Vector, derivatives: bool) -> Pending[Dual]:
        return ready(Dual(self.value))


@dataclass(frozen=True)
class Estimated(Node):
    index: int

    def read(self, point: Point, times: Vector, derivatives: bool) -> Pending[Dual]:
        if not derivatives:
            return ready(Dual(point.linear[self.index]))
        chain = linear_per_scaled(point.linear, point.box.log_base)
        return ready(Dual(point.linear[self.index], chain * (np.arange(len(chain)) == self.index)))


@dataclass(frozen=True)
class Setting(Node):
    name: str

    def read(self, point: Point, times: Vector, derivatives: bool) -> Pending[Dual]:
        return ready(Dual(point.settings[self.name]))


@dataclass(frozen=True)
class Time(Node):
    is_timed = True

    def read(self, point: Point, times: Vector, derivatives: bool) -> Pending[Dual]:
        return ready(Dual(times))


@dataclass(frozen=True)
class Output(Node):
    """An observable, its σ, or a state."""

    condition: Condition = field(compare=False)
    # Among the observables, and after them the states.
    column: int
    # All that decides its values in that condition.
    design: Hashable
    is_sigma: bool = False
    is_timed = True
    gain = 1.0

    def read(self, point: Point, times: Vector, derivatives: bool) -> Pending[Dual]:
        values = tuple(point.settings[name] for name in self.condition.changed)
        [answer] = yield [Request(self, values, times, derivatives)]
        return answer


@dataclass(frozen=True)
class Arithmetic(Node):
    """Steps in order: each a node, or a function of earlier steps. The last is the result."""

    steps: tuple[Node | tuple[str, tuple[int, ...]], ...]

    @cached_property
    def parts(self) -> Sequence[Node]:
        return [step for step in self.steps if isinstance(step, Node)]

    @property
    def gain(self) -> float:
        gains: list[float] = []
        for step in self.steps:
            gains.append(step.gain if isinstance(step, Node) else self._gain(*step, gains))
        return gains[-1]

    def _gain(self, function: str, inputs: tuple[int, ...], gains: list[float]) -> float:
        if function in ("+", "-"):
            return max(gains[each] for each in inputs)
        for varying, number in {"*": [inputs, inputs[::-1]], "/": [inputs]}.get(function, []):
            if isinstance(factor := self.steps[number], Constant) and factor.value:
                return gains[varying] * abs(factor.value) ** (1 if function == "*" else -1)
        return 0.0

    def read(self, point: Point, times: Vector, derivatives: bool) -> Pending[Dual]:
        leaves = iter(
            (yield from together([p.read(point, times, derivatives) for p in self.parts]))
        )
        found: list[Dual] = []
        for step in self.steps:
            found.append(
                next(leaves)
                if isinstance(step, Node)
                else apply(step[0], [found[each] for each in step[1]])
            )
        return found[-1]


@dataclass(frozen=True)
class Functional(Node):
    """`at`, `auc` and their like: a number from the whole curve of `body`."""

    function: str
    body: Node
    arguments: tuple[Node, ...]
    text: str = field(compare=False)
    condition: Condition | None = field(compare=False)
    # What ec50 varies.
    dose: str = ""

    @property
    def parts(self) -> Sequence[Node]:
        return (self.body, *self.arguments)

    @cached_property
    def is_timed(self) -> bool:
        return any(each.is_timed for each in self.arguments)

    @property
    def gain(self) -> float:
        return self.body.gain if self.function in ("at", "peak", "trough") else 0.0

    def read(self, point: Point, times: Vector, derivatives: bool) -> Pending[Dual]:
        # Within another functional it is read once in each of that one's rounds.
        key = (id(self), tuple(point.settings.items()), derivatives)
        if key in point.known:
            return point.known[key]
        arguments = yield from together([a.read(point, times, derivatives) for a in self.arguments])
        curve = self._curve(point)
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
    def _simulated(self) -> Condition | None:
        return next((n.condition for n in self.body.walk() if isinstance(n, Output)), None)

    def _curve(self, point: Point) -> Curve:
        error = self._simulated.error(point.purpose) if self._simulated else ROUNDING
        timeline = self.condition.timeline(point) if self.condition else Timeline()
        return Curve(self.text, partial(self.body.read, point), error, timeline)

    def _of(
        self, curve: Curve, point: Point, given: list[Dual], derivatives: bool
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
