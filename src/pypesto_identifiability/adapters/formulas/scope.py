"""What the names in a formula stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...core.errors import InputError, quoted, unknown_id
from .arithmetic import RULES
from .functional import Functional
from .nodes import Arithmetic, Condition, Constant, Estimated, Expression, SetValue, Time
from .syntax import FUNCTIONALS, Call, Term


@dataclass(frozen=True)
class Scope:
    """The parameters, which is all that a problem without an AMICI model has."""

    ids: Sequence[str]
    fixed: Mapping[str, float]
    # What is set: to a parameter, or (None) to a number that comes with each evaluation.
    changes: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def condition(self) -> Condition | None:
        return None

    def meaning(self, name: str) -> Expression | Term:
        """A node, or the formula that defines the name."""
        if name in self.changes:
            given = self.changes[name]
            return SetValue(name) if given is None else self.parameter(given)
        if name not in self.ids and name not in self.fixed:
            error = unknown_id("parameter", name, [*self.ids, *self.fixed])
            raise InputError(
                f"{error} States and observables need an AMICI model. Without one, give a formula "
                "or a function of the parameters."
            )
        return self.parameter(name)

    def parameter(self, name: str) -> Expression:
        if name in self.fixed:
            return Constant(self.fixed[name])
        if name not in self.ids:
            raise unknown_id("parameter", name, [*self.ids, *self.fixed])
        return Estimated(self.ids.index(name))

    def varying(self, name: str) -> "Scope":
        """With one more thing set."""
        return replace(self, changes={**self.changes, name: None})

    def named(self, condition: str) -> "Scope":
        """A condition as the tables have it."""
        raise InputError(f"This problem has no conditions, such as {quoted(condition)}.")

    def check_effect(self, name: str, node: Expression) -> None:
        """Refuse to set what is neither in the model nor in the formula."""
        if self.meaning(name) not in list(node.walk()):
            raise InputError(f"{quoted(name)} is set, but the formula does not read it.")

    def check_doses(self, node: Expression) -> None:
        """Refuse doses that reach nothing which the formula simulates."""
        raise InputError("Doses go into the states of an AMICI model, and this problem has none.")


def bind(term: Term, scope: Scope) -> Expression:
    """Look up each name, once, and write out the definitions."""
    steps: list[Expression | tuple[str, tuple[int, ...]]] = []
    places: dict[str, int] = {}

    def place(term: Expression | Term) -> int:
        if isinstance(term, str):
            if term not in places:
                places[term] = place(Time() if term == "time" else scope.meaning(term))
            return places[term]
        if isinstance(term, Expression):
            steps.append(term)
        elif not isinstance(term, Call):
            steps.append(Constant(term))
        elif term.function in FUNCTIONALS:
            steps.append(_functional(term, scope))
        elif term.function in RULES:
            inputs = tuple([place(each) for each in term.arguments])
            steps.append((term.function, inputs))
        else:
            raise InputError(f"A formula cannot read a rule that uses {term.function}.")
        return len(steps) - 1

    place(term)
    return (
        steps[0]
        if len(steps) == 1 and isinstance(steps[0], Expression)
        else Arithmetic(tuple(steps))
    )


def _functional(term: Call, scope: Scope) -> Expression:
    count = len(FUNCTIONALS[term.function])
    body, *arguments = term.arguments[:count]
    inner = scope.named("".join(term.texts[-1].split())) if term.arguments[count:] else scope
    condition = inner.condition
    dose = arguments.pop(0) if term.function == "ec50" else ""
    inner = inner.varying(dose) if dose else inner
    node = bind(body, inner)
    if dose:
        inner.check_effect(dose, node)
    given = tuple(bind(each, scope) for each in arguments)
    return Functional(term.function, node, given, "".join(term.texts[:1]), condition, dose)
