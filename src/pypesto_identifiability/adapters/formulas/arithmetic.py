"""The functions of PEtab's math, with gradients by the chain rule: ∇f(a, b) = f_a·∇a + f_b·∇b.

SymPy differentiates the elementary functions. The chain rule and the operators are ours, since a
whole formula through `diff` and `lambdify` is wrong where models often are. At A = B = 0 it gives
NaN for the slope of A^n / (K^n + A^n) by n, and for that of sqrt(k*A + k*B) by k. At
A = B = 1e-170 the slope of A / B overflows. And exp(ln(k)) gets a value for k < 0.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...core.functionals.dual import Dual


class Rule(NamedTuple):
    value: Callable[..., Any]
    # By each argument, from the value and the arguments. None for a step function.
    slopes: Callable[..., Sequence[Any]] | None = None


def _elementary(value: Callable[..., Any], in_sympy: str) -> Rule:
    return Rule(value, lambda y, a: (_derivative(in_sympy)(a),))


@cache
def _derivative(function: str) -> Callable[..., Any]:
    """Of a function of a, in SymPy's spelling."""
    import sympy

    a = sympy.Symbol("a", real=True)
    return sympy.lambdify(a, sympy.sympify(function, {"a": a}).diff(a), "numpy")


def _truth(test: Callable[..., Any]) -> Rule:
    return Rule(lambda *arguments: 1.0 * test(*arguments))


def _power_slopes(y: Any, a: Any, b: Any) -> Sequence[Any]:
    # A Hill term at a dose of 0 does not depend on its exponent.
    return b * a ** (b - 1), np.where(y == 0, 0.0, y * np.log(a))


_ANGLES = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
RULES = {
    "+": Rule(np.add, lambda y, a, b: (1.0, 1.0)),
    "-": Rule(np.subtract, lambda y, a, b: (1.0, -1.0)),
    "*": Rule(np.multiply, lambda y, a, b: (b, a)),
    "/": Rule(np.divide, lambda y, a, b: (1 / b, -y / b)),
    "pow": Rule(np.power, _power_slopes),
    "min": Rule(np.minimum, lambda y, a, b: (a <= b, a > b)),
    "max": Rule(np.maximum, lambda y, a, b: (a >= b, a < b)),
    "if": Rule(lambda c, a, b: np.where(c != 0, a, b), lambda y, c, a, b: (0.0, c != 0, c == 0)),
    "ln": _elementary(np.log, "log(a)"),
    "log2": _elementary(np.log2, "log(a, 2)"),
    "log10": _elementary(np.log10, "log(a, 10)"),
    **{
        name: _elementary(getattr(np, name), f"{name.replace('arc', 'a')}(a)")
        for name in ("exp", "sqrt", "abs", *_ANGLES, *(f"arc{each}" for each in _ANGLES))
    },
    "sign": Rule(np.sign),
    "floor": Rule(np.floor),
    "ceiling": Rule(np.ceil),
    "==": _truth(np.equal),
    "!=": _truth(np.not_equal),
    "<": _truth(np.less),
    "<=": _truth(np.less_equal),
    ">": _truth(np.greater),
    ">=": _truth(np.greater_equal),
    "&&": _truth(np.logical_and),
    "||": _truth(np.logical_or),
    "xor": _truth(np.logical_xor),
    "!": _truth(np.logical_not),
}


def apply(function: str, arguments: Sequence[Dual]) -> Dual:
    """One of `RULES`. What has no value comes out as NaN or infinite."""
    rule, values = RULES[function], [np.asarray(each.value, float) for each in arguments]
    value = rule.value(*values)
    gradient: Any = 0.0
    if rule.slopes and any(isinstance(each.gradient, np.ndarray) for each in arguments):
        for slope, each in zip(rule.slopes(value, *values), arguments, strict=True):
            if isinstance(each.gradient, np.ndarray):
                factor = np.asarray(slope, float)[..., None]
                # Neither a branch that is not taken nor a root of a fixed 0 spoils the sum.
                is_idle = (factor == 0) | (each.gradient == 0)
                gradient = gradient + np.where(is_idle, 0.0, factor * each.gradient)
    return Dual(value, gradient)
