"""Observables, their noise and their derivatives, from the formulas of the PEtab table.

A parameter that enters only these leaves the states alone, so it needs no sensitivity equations.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import libsbml

from ..petab.branching import deciding_names
from ..petab.formulas import long_formulas
from ..petab.sbml_symbols import in_terms_of
from ..petab.sbml_terms import flat_document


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
    """A formula or a derivative, and the symbols whose values it takes."""

    function: Callable[..., Any]
    arguments: tuple[str, ...]
    # Whether it is just its one argument.
    is_symbol: bool = False

    def at(self, values: Mapping[str, Any]) -> Any:
        return self.function(*(values[name] for name in self.arguments))


# Of an observable and of its σ, each None where it is zero.
Pair = tuple[Partial | None, Partial | None]


class Terms(NamedTuple):
    values: Pair
    # By each symbol that the two read.
    slopes: dict[str, Pair]


@cache
def terms_of(name: str, observable: Observable) -> Terms | None:
    """None if NumPy cannot evaluate all of them."""
    with long_formulas():
        formula, noise = _expressions(name, observable)
        if not (_is_plain(formula) and _is_plain(noise)):
            return None
        symbols = sorted({each.name for each in formula.free_symbols | noise.free_symbols})
        slopes = {each: found for each in symbols if (found := partials(name, observable, each))}
        is_whole = len(slopes) == len(symbols)
        return Terms((_partial(formula), _partial(noise)), slopes) if is_whole else None


@cache
def written_out_observable(
    name: str, observable: Observable, sbml: str, known: frozenset[str]
) -> Observable:
    """With the model's definitions in the place of all but the `known` ids."""
    model = flat_document(sbml).getModel()
    with long_formulas():
        formula, noise = (in_terms_of(known, model, e) for e in _expressions(name, observable))
    return replace(observable, formula=formula, noise_formula=noise)


@cache
def is_rational(observable: Observable) -> bool:
    """Whether it has no condition, no varying exponent and no function but the logarithm."""
    texts = (
        str(each).replace("**", "^") for each in (observable.formula, observable.noise_formula)
    )
    return all(math and not deciding_names(math) for math in map(libsbml.parseL3Formula, texts))


@cache
def partials(name: str, observable: Observable, symbol: str) -> Pair | None:
    """The derivatives by a symbol. None if NumPy cannot evaluate one, as beside a step."""
    if str(observable.noise_formula) == symbol and symbol not in observable.own_symbols:
        return None, Partial(lambda: 1.0, ())
    import sympy

    with long_formulas():
        slopes = []
        for expression in map(_with_whole_powers, _expressions(name, observable)):
            same = [each for each in expression.free_symbols if each.name == symbol]
            slopes.append(sum(map(expression.diff, same), sympy.Integer(0)))
        if not all(map(_is_plain, slopes)):
            return None
        first, second = (_partial(slope) for slope in slopes)
    return first, second


@cache
def _expressions(name: str, observable: Observable) -> tuple[Any, Any]:
    from petab.v1.math import sympify_petab

    # petab reads its own expressions through text, in which a root becomes x ^ 1/2, or x / 2.
    formula, noise = (
        sympify_petab(each) if isinstance(each, str) else each
        for each in (observable.formula, observable.noise_formula)
    )
    return formula, noise.subs({each: formula for each in noise.free_symbols if each.name == name})


def _with_whole_powers(expression: Any) -> Any:
    """petab reads 2 as 2.0, and sympy's derivative of (a·x)^2.0 is 0/0 at x = 0."""
    return expression.replace(
        lambda each: each.is_Pow and each.exp.is_Float and float(each.exp).is_integer(),
        lambda each: each.base ** int(each.exp),
    )


def _is_plain(slope: Any) -> bool:
    """At a jump or a kink only AMICI knows which side its own value is on."""
    import sympy

    rough = (sympy.Piecewise, sympy.Heaviside, sympy.DiracDelta, sympy.Derivative, sympy.sign)
    # Python cannot compile an expression of some thousand terms.
    return not slope.has(*rough) and sympy.count_ops(slope) < 500


@cache
def _partial(slope: Any) -> Partial | None:
    """Equal expressions, as the derivatives of a sum often are, give the same object."""
    import sympy

    if slope == 0:
        return None
    symbols = sorted(slope.free_symbols, key=str)
    function = sympy.lambdify(symbols, slope, "numpy", docstring_limit=0)
    return Partial(function, tuple(map(str, symbols)), bool(slope.is_Symbol))
