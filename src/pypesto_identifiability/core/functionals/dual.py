"""Arithmetic on numbers that carry their gradients: forward-mode differentiation."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Dual(NamedTuple):
    """A number, or one for each time, and its gradient along a last axis; 0 where it has none."""

    value: Any
    gradient: Any = 0.0

    def times(self, other: "Dual") -> "Dual":
        return apply("*", (self, other))


class Rule(NamedTuple):
    value: Callable[..., Any]
    # By each argument, from the value and the arguments. None for a step function.
    slopes: Callable[..., Sequence[Any]] | None = None


def _unary(value: Callable[..., Any], slope: Callable[..., Any]) -> Rule:
    return Rule(value, lambda y, a: (slope(y, a),))


def _truth(test: Callable[..., Any]) -> Rule:
    return Rule(lambda *arguments: 1.0 * test(*arguments))


def _power_slopes(y: Any, a: Any, b: Any) -> Sequence[Any]:
    # A Hill term at a dose of 0 does not depend on its exponent.
    return b * a ** (b - 1), np.where(y == 0, 0.0, y * np.log(a))


RULES = {
    "+": Rule(np.add, lambda y, a, b: (1.0, 1.0)),
    "-": Rule(np.subtract, lambda y, a, b: (1.0, -1.0)),
    "*": Rule(np.multiply, lambda y, a, b: (b, a)),
    "/": Rule(np.divide, lambda y, a, b: (1 / b, -y / b)),
    "pow": Rule(np.power, _power_slopes),
    "min": Rule(np.minimum, lambda y, a, b: (a <= b, a > b)),
    "max": Rule(np.maximum, lambda y, a, b: (a >= b, a < b)),
    "if": Rule(lambda c, a, b: np.where(c != 0, a, b), lambda y, c, a, b: (0.0, c != 0, c == 0)),
    "exp": _unary(np.exp, lambda y, a: y),
    "ln": _unary(np.log, lambda y, a: 1 / a),
    "log2": _unary(np.log2, lambda y, a: 1 / (a * np.log(2))),
    "log10": _unary(np.log10, lambda y, a: 1 / (a * np.log(10))),
    "sqrt": _unary(np.sqrt, lambda y, a: 0.5 / y),
    "abs": _unary(np.abs, lambda y, a: np.sign(a)),
    "sin": _unary(np.sin, lambda y, a: np.cos(a)),
    "cos": _unary(np.cos, lambda y, a: -np.sin(a)),
    "tan": _unary(np.tan, lambda y, a: 1 + y**2),
    "sinh": _unary(np.sinh, lambda y, a: np.cosh(a)),
    "cosh": _unary(np.cosh, lambda y, a: np.sinh(a)),
    "tanh": _unary(np.tanh, lambda y, a: np.cosh(a) ** -2),
    "arcsin": _unary(np.arcsin, lambda y, a: (1 - a**2) ** -0.5),
    "arccos": _unary(np.arccos, lambda y, a: -((1 - a**2) ** -0.5)),
    "arctan": _unary(np.arctan, lambda y, a: 1 / (1 + a**2)),
    "arcsinh": _unary(np.arcsinh, lambda y, a: (a**2 + 1) ** -0.5),
    "arccosh": _unary(np.arccosh, lambda y, a: (a**2 - 1) ** -0.5),
    "arctanh": _unary(np.arctanh, lambda y, a: 1 / (1 - a**2)),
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
