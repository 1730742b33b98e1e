"""Derivatives by the parameters that enter only observables and noise, from their formulas.

Such a parameter leaves the states alone, so it needs no sensitivity equations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Observable:
    """One row of a PEtab observable table."""

    formula: str
    noise_formula: str
    log_base: float
    laplace: bool
    # The symbols of each formula that the SBML model does not have.
    own_symbols: frozenset[str]
    own_noise_symbols: frozenset[str]


class Partial(NamedTuple):
    """A derivative, and the symbols whose values it takes."""

    function: Callable[..., Any]
    arguments: tuple[str, ...]


@cache
def partials(
    name: str, observable: Observable, symbol: str
) -> tuple[Partial | None, Partial | None]:
    """The derivatives of an observable and of its σ; None where one is zero."""
    if observable.noise_formula == symbol and symbol not in observable.own_symbols:
        return None, Partial(lambda: 1.0, ())
    import sympy
    from petab.v1.math import sympify_petab

    formula = sympify_petab(observable.formula)
    noise = sympify_petab(observable.noise_formula)
    noise = noise.subs({each: formula for each in noise.free_symbols if each.name == name})

    def partial(expression: Any) -> Partial | None:
        derivative = sum(
            (expression.diff(each) for each in expression.free_symbols if each.name == symbol),
            sympy.Integer(0),
        )
        if derivative == 0:
            return None
        symbols = sorted(derivative.free_symbols, key=str)
        return Partial(sympy.lambdify(symbols, derivative, "numpy"), tuple(map(str, symbols)))

    return partial(formula), partial(noise)
