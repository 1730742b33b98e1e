"""A formula whose names are looked up, and its value at one set of parameters.

Two nodes are equal if they are the same function of the parameters, in whichever condition.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

import numpy as np

from ...core.functionals.curve import Timeline
from ...core.functionals.dual import Dual
from ...core.functionals.pending import Pending, ready, together
from ...core.likelihood.box import Box, Vector, linear_per_scaled
from ...core.likelihood.likelihood import Meter, Purpose
from .arithmetic import apply

# The relative error of a function that is evaluated exactly.
ROUNDING = 1e-13


class Condition(Protocol):
    """A simulation, in which `set` may change some things."""

    @property
    def changed(self) -> Sequence[str]: ...

    @property
    def start(self) -> float: ...

    def answer(self, requests: Sequence["Request"], point: "FormulaInputs") -> list[Dual]:
        """From one solve."""
        ...

    def timeline(self, point: "FormulaInputs") -> Timeline: ...

    def error(self, purpose: Purpose) -> float:
        """The relative error of its outputs."""
        ...

    def steps_per_pulse(self, purpose: Purpose) -> float:
        """Fewer steps than the solver takes through any pulse."""
        ...


class Request(NamedTuple):
    output: "Output"
    # Of what is changed in its condition.
    values: tuple[float, ...]
    times: Vector
    derivatives: bool


@dataclass
class FormulaInputs:
    """The parameters, and what `set` or `ec50` gives to other names."""

    x: Vector
    box: Box
    meter: Meter
    purpose: Purpose
    # Whether the likelihood is asked for next, with derivatives or without; or None.
    ahead: bool | None = None
    settings: Mapping[str, float] = field(default_factory=dict)
    # Whether a value that is small beside the solver's absolute error is simulated again.
    resolves_small: bool = False
    known: dict[Hashable, Dual] = field(default_factory=dict)

    @cached_property
    def linear(self) -> Vector:
        return self.box.linear(self.x)

    def having(self, settings: Mapping[str, float]) -> "FormulaInputs":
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


class Expression(ABC):
    @abstractmethod
    def read(self, point: FormulaInputs, times: Vector, derivatives: bool) -> Pending[Dual]:
        """One value for each time, or one for all."""

    @property
    def parts(self) -> Sequence["Expression"]:
        return ()

    @property
    def is_timed(self) -> bool:
        """Whether it matters when it is read."""
        return any(part.is_timed for part in self.parts)

    @property
    def gain(self) -> float:
        """How much of the solver's absolute error it has, where that is the same everywhere."""
        return 0.0

    @property
    def inner_curves(self) -> Sequence["Expression"]:
        """The parts that run along with its own time."""
        return [part for part in self.parts if part.is_timed]

    def walk(self) -> Iterator["Expression"]:
        yield self
        for part in self.parts:
            yield from part.walk()


@dataclass(frozen=True)
class Constant(Expression):
    value: float

    def read(self, point: FormulaInputs, times: Vector, derivatives: bool) -> Pending[Dual]:
        return ready(Dual(self.value))


@dataclass(frozen=True)
class Estimated(Expression):
    index: int

    def read(self, point: FormulaInputs, times: Vector, derivatives: bool) -> Pending[Dual]:
        if not derivatives:
            return ready(Dual(point.linear[self.index]))
        chain = linear_per_scaled(point.linear, point.box.log_base)
        return ready(Dual(point.linear[self.index], chain * (np.arange(len(chain)) == self.index)))


@dataclass(frozen=True)
class SetValue(Expression):
    name: str

    def read(self, point: FormulaInputs, times: Vector, derivatives: bool) -> Pending[Dual]:
        return ready(Dual(point.settings[self.name]))


@dataclass(frozen=True)
class Time(Expression):
    is_timed = True

    def read(self, point: FormulaInputs, times: Vector, derivatives: bool) -> Pending[Dual]:
        return ready(Dual(times))


@dataclass(frozen=True)
class Output(Expression):
    """An observable, its σ, a state, or the count of the solver's steps."""

    condition: Condition = field(compare=False)
    # Among the observables, and after them the states.
    column: int
    # All that decides its values in that condition.
    design: Hashable
    kind: Literal["value", "sigma", "steps"] = "value"
    # An observable's own formula, which shows where it switches.
    definition: Expression | None = field(default=None, compare=False)
    is_timed = True
    gain = 1.0

    def read(self, point: FormulaInputs, times: Vector, derivatives: bool) -> Pending[Dual]:
        values = tuple(point.settings[name] for name in self.condition.changed)
        [answer] = yield [Request(self, values, times, derivatives)]
        return answer

    @property
    def inner_curves(self) -> Sequence[Expression]:
        return [self.definition] if self.definition else []


@dataclass(frozen=True)
class Arithmetic(Expression):
    """Steps in order: each a node, or a function of earlier steps. The last is the result."""

    steps: tuple[Expression | tuple[str, tuple[int, ...]], ...]

    @cached_property
    def parts(self) -> Sequence[Expression]:
        return [step for step in self.steps if isinstance(step, Expression)]

    @cached_property
    def is_timed(self) -> bool:
        return super().is_timed

    @property
    def gain(self) -> float:
        gains: list[float] = []
        for step in self.steps:
            gains.append(step.gain if isinstance(step, Expression) else self._gain(*step, gains))
        return gains[-1]

    def _gain(self, function: str, inputs: tuple[int, ...], gains: list[float]) -> float:
        if function in ("+", "-"):
            return max(gains[each] for each in inputs)
        for varying, number in {"*": [inputs, inputs[::-1]], "/": [inputs]}.get(function, []):
            if isinstance(factor := self.steps[number], Constant) and factor.value:
                return gains[varying] * abs(factor.value) ** (1 if function == "*" else -1)
        return 0.0

    def read(self, point: FormulaInputs, times: Vector, derivatives: bool) -> Pending[Dual]:
        return (yield from self.read_steps(point, times, derivatives))[-1]

    def read_steps(
        self, point: FormulaInputs, times: Vector, derivatives: bool
    ) -> Pending[list[Dual]]:
        leaves = iter(
            (yield from together([p.read(point, times, derivatives) for p in self.parts]))
        )
        found: list[Dual] = []
        for step in self.steps:
            found.append(
                next(leaves)
                if isinstance(step, Expression)
                else apply(step[0], [found[each] for each in step[1]])
            )
        return found
