"""What the periods of an experiment change, and when, in a form that needs no build."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import sympy

# The start of every id that we add to a model for its experiments. It is that of AMICI's own.
ADDED = "_petab_experiment_"
_SMOOTH = (sympy.Add, sympy.Mul, sympy.Pow, sympy.exp, sympy.log, sympy.Symbol, sympy.Number)


class PeriodChange(NamedTuple):
    """A new value of one quantity. Doses that differ only in their amounts share a formula."""

    target: str
    # It has `number_symbol(k)` in the place of the kth number.
    formula: sympy.Expr
    numbers: tuple[float, ...]

    @classmethod
    def of(cls, target: str, value: sympy.Expr) -> "PeriodChange":
        numbers: list[float] = []

        def without_numbers(part: sympy.Expr) -> sympy.Expr:
            if part.is_Number:
                numbers.append(float(part))
                return number_symbol(len(numbers) - 1)
            if part.is_Pow and part.exp.is_Number:
                return without_numbers(part.base) ** part.exp
            return part.func(*map(without_numbers, part.args)) if part.args else part

        return cls(target, without_numbers(value), tuple(numbers))


class Period(NamedTuple):
    """All its changes are computed from the values before any of them."""

    time: float
    changes: tuple[PeriodChange, ...]


# In the order of time.
Schedule = tuple[Period, ...]
# By time, the new value of each target.
TimedValues = Mapping[float, Mapping[str, sympy.Expr]]


def symbol(name: str) -> sympy.Symbol:
    """As petab makes it."""
    return sympy.Symbol(name, real=True)


@cache
def number_symbol(position: int) -> sympy.Symbol:
    return symbol(f"{ADDED}number_{position}")


def ids_read_by(formula: sympy.Expr) -> list[str]:
    """In order, and without the time and the places of numbers."""
    names = (each.name for each in formula.free_symbols)
    return sorted(n for n in names if n != "time" and not n.startswith(f"{ADDED}number_"))


def is_smooth(formula: sympy.Expr) -> bool:
    """Whether it has no branch, and so no kink and no range in which a parameter has no effect."""
    return all(isinstance(part, _SMOOTH) for part in sympy.preorder_traversal(formula))


def with_values(schedule: Schedule, dropped: frozenset[str], added: TimedValues) -> Schedule:
    """Without its changes of some targets, and with other changes of those."""
    changes = {time: [each for each in own if each.target not in dropped] for time, own in schedule}
    for time, values in added.items():
        changes.setdefault(time, []).extend(PeriodChange.of(*each) for each in values.items())
    return tuple(Period(time, tuple(changes[time])) for time in sorted(changes) if changes[time])
