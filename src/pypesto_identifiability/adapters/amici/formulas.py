"""Derivatives by the parameters that enter only observables and noise, from their formulas.

Such a parameter leaves the states alone, so it needs no sensitivity equations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from ..petab.formulas import long_formulas


@dataclass(frozen=True)
class Observable:
    """One row of a PEtab observable table."""

    # Text in v1, and petab's SymPy expressions in v2.
    formula: Any
    noise_formula: Any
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
) -> tuple[Partial | None, Partial | None] | None:
    """The derivatives of an observable and of its σ, each None where it is zero.

    None if NumPy cannot evaluate one of them, as beside a step.
    """
    if str(observable.noise_formula) == symbol and symbol not in observable.own_symbols:
        return None, Partial(lambda: 1.0, ())
    import sympy

    with long_formulas():
        slopes = []
        for expression in _expressions(name, observable):
            same = [each for each in expression.free_symbols if each.name == symbol]
            slopes.append(sum(map(expression.diff, same), sympy.Integer(0)))
        if not all(map(_is_plain, slopes)):
            return None
        first, second = (_partial(slope) for slope in slopes)
    return first, second


@cache
def _expressions(name: str, observable: Observable) -> tuple[Any, Any]:
    from petab.v1.math import sympify_petab

    formula, noise = sympify_petab(observable.formula), sympify_petab(observable.noise_formula)
    return formula, noise.subs({each: formula for each in noise.free_symbols if each.name == name})


def _is_plain(slope: Any) -> bool:
    """At a jump or a kink only AMICI knows which side its own value is on."""
    import sympy

    rough = (sympy.Piecewise, sympy.Heaviside, sympy.DiracDelta, sympy.Derivative, sympy.sign)
    # Python cannot compile an expression of some thousand terms.
    return not slope.has(*rough) and sympy.count_ops(slope) < 500


def _partial(slope: Any) -> Partial | None:
    import sympy

    if slope == 0:
        return None
    symbols = sorted(slope.free_symbols, key=str)
    return Partial(sympy.lambdify(symbols, slope, "numpy"), tuple(map(str, symbols)))
