"""The parts of a formula that tell where its curve switches, and where it may hide a pulse."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ...core.functionals.curve import Switching, TimeCourse, Timeline
from ...core.functionals.pending import Pending, together
from ...core.likelihood.box import Matrix, Vector
from .nodes import (
    ROUNDING,
    Arithmetic,
    Condition,
    Constant,
    Expression,
    FormulaInputs,
    Output,
    Time,
)

Step = Expression | tuple[str, tuple[int, ...]]

# These change their branch where their two arguments are equal, where their argument is 0, and
# where it is whole.
_OF_TWO, _OF_SIGN, _OF_WHOLE = (
    {"<", "<=", ">", ">=", "min", "max"},
    {"abs", "sign"},
    {"floor", "ceiling"},
)
# These make no narrow pulse of broad arguments.
_WITHOUT_PULSES = {"+", "-", "*", "if", "&&", "||", "!", "xor", *_OF_TWO}


class CurveStructure:
    """What can be told of a formula's curve before it is read."""

    def __init__(self, body: Expression) -> None:
        self.body = body

    def curve(
        self, name: str, point: FormulaInputs, condition: Condition | None = None
    ) -> TimeCourse:
        """At one set of parameters, on the timeline of a condition: by default, its outputs'."""
        condition = condition or self._simulated
        switchings = [
            Switching(partial(function.read, point), partial(level.read, point), is_simulated)
            for function, level, is_simulated in self._switchings
        ]
        return TimeCourse(
            name,
            partial(self.body.read, point),
            self._simulated.error(point.purpose) if self._simulated else ROUNDING,
            condition.timeline(point) if condition else Timeline(),
            switchings,
            partial(self._read_terms, point) if self._terms else None,
            partial(self._read_steps, point) if self._counters else None,
        )

    def _read_terms(self, point: FormulaInputs, times: Vector) -> Pending[tuple[Matrix, Matrix]]:
        assert self._terms is not None
        formula, switchings, others = self._terms
        found = yield from formula.read_steps(point, times, False)
        rows = np.array([found[step].value for step in (*switchings, *others)])
        return rows[: len(switchings)], rows[len(switchings) :]

    def _read_steps(self, point: FormulaInputs, times: Vector) -> Pending[Vector]:
        counts = yield from together(
            [each.read(point, times.clip(each.condition.start), False) for each in self._counters]
        )
        least = [each.condition.steps_per_pulse(point.purpose) for each in self._counters]
        return np.reciprocal(least) @ [count.value for count in counts]

    @cached_property
    def _simulated(self) -> Condition | None:
        return next((n.condition for n in self.body.walk() if isinstance(n, Output)), None)

    @cached_property
    def _counters(self) -> list[Output]:
        """The steps of each simulation that runs along with the curve."""
        outputs = {id(n.condition): n for n in _running(self.body) if isinstance(n, Output)}
        return [replace(each, kind="steps") for each in outputs.values()]

    @cached_property
    def _graph(self) -> "_Graph":
        graph = _Graph()
        graph.watch(graph.add(self.body))
        for node in _running(self.body):
            if not isinstance(node, Arithmetic):
                for inner in node.inner_curves:
                    graph.watch(graph.add(inner))
        return graph

    @cached_property
    def _switchings(self) -> list[tuple[Expression, Expression, bool]]:
        graph = self._graph
        return [
            (graph.formula([step])[0], graph.formula([level])[0], graph.is_costly[step])
            for step, level in graph.switchings.items()
        ]

    @cached_property
    def _terms(self) -> tuple[Arithmetic, list[int], list[int]] | None:
        """One formula of all terms in time alone, with its switching and its watched steps."""
        graph = self._graph
        switchings = [step for step in graph.switchings if not graph.is_costly[step]]
        others = [step for step in graph.watched if step not in switchings]
        if not switchings + others:
            return None
        formula, places = graph.formula(switchings + others)
        return formula, places[: len(switchings)], places[len(switchings) :]


def _running(node: Expression) -> Iterator[Expression]:
    yield node
    for inner in node.inner_curves:
        yield from _running(inner)


class _Graph:
    """The steps of some formulas, each once, and those of their switching functions."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.is_timed: list[bool] = []
        # Whether each time costs it a simulation, or a function of another curve.
        self.is_costly: list[bool] = []
        # The step of each switching function, and that of its level.
        self.switchings: dict[int, int] = {}
        # The terms in time alone whose roots and extrema may be pulses.
        self.watched: list[int] = []
        self._places: dict[object, int] = {}

    def add(self, node: Expression) -> int:
        """The step of a formula's result."""
        places: list[int] = []
        for step in node.steps if isinstance(node, Arithmetic) else [node]:
            if isinstance(step, Expression):
                places.append(self._place(step))
            else:
                places.append(self._place((step[0], tuple(places[each] for each in step[1]))))
                self._note_features(places[-1])
        return places[-1]

    def watch(self, step: int) -> None:
        is_term = self.is_timed[step] and not self.is_costly[step]
        if is_term and step not in self.watched and self.steps[step] != Time():
            self.watched.append(step)

    def formula(self, wanted: Sequence[int]) -> tuple[Arithmetic, list[int]]:
        """With only the steps that some need, and the places of those in it."""
        needed = set(wanted)
        for number in reversed(range(max(wanted) + 1)):
            if number in needed and isinstance(step := self.steps[number], tuple):
                needed.update(step[1])
        places = {number: place for place, number in enumerate(sorted(needed))}
        steps = tuple(
            step
            if isinstance(step, Expression)
            else (step[0], tuple(places[each] for each in step[1]))
            for step in map(self.steps.__getitem__, places)
        )
        return Arithmetic(steps), [places[number] for number in wanted]

    def _place(self, step: Step) -> int:
        # Outputs of two conditions may be equal as nodes, and are still read apart.
        key = (
            id(step)
            if isinstance(step, Output) or (isinstance(step, Expression) and step.parts)
            else step
        )
        if key not in self._places:
            self._places[key] = len(self.steps)
            self.steps.append(step)
            if isinstance(step, Expression):
                self.is_timed.append(step.is_timed)
                self.is_costly.append(step.is_timed and step != Time())
            else:
                self.is_timed.append(any(self.is_timed[each] for each in step[1]))
                self.is_costly.append(any(self.is_costly[each] for each in step[1]))
        return self._places[key]

    def _note_features(self, number: int) -> None:
        step = self.steps[number]
        if isinstance(step, Expression) or not self.is_timed[number]:
            return
        function, inputs = step
        zero = self._place(Constant(0.0))
        if function in _OF_TWO:
            level = next((each for each in inputs if not self.is_timed[each]), zero)
            gap = inputs[0] if inputs[1] == zero else self._place(("-", inputs))
            self.switchings[gap] = level
        elif function in _OF_SIGN:
            self.switchings[inputs[0]] = zero
        elif function in _OF_WHOLE:
            angle = self._place(("*", (self._place(Constant(np.pi)), inputs[0])))
            self.switchings[self._place(("sin", (angle,)))] = zero
        if function not in _WITHOUT_PULSES or self.is_costly[number]:
            for each in inputs:
                self.watch(each)
