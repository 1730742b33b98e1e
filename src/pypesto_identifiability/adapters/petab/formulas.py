"""Limits on formulas, applied before SymPy sees them, since it can work on one without end."""

import math
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import libsbml

from .findings import FaultError

MAX_CHARACTERS = 20_000
MAX_DEPTH = 150
MAX_TERMS = 1_000_000
MAX_EXPONENT = 1_000_000

# A name that is no function, and no exponent of a number.
_ID = re.compile(r"(?<![\w.])[^\W\d]\w*\b(?!\s*\()")
_CHAINS = (libsbml.AST_PLUS, libsbml.AST_TIMES)
_POWERS = (libsbml.AST_POWER, libsbml.AST_FUNCTION_POWER)


def ids_in(formula: Any) -> list[str]:
    """The ids that a cell names, without the functions."""
    if not isinstance(formula, str):
        return []
    return list(dict.fromkeys(_ID.findall(formula)))


def has_log_with_base(text: str) -> bool:
    opened = []
    for token in re.findall(r"\blog\s*\(|[(),]", text):
        if token.endswith("("):
            opened.append(token)
        elif opened and token == ")":
            opened.pop()
        elif opened and opened[-1] != "(":
            return True
    return False


@contextmanager
def long_formulas() -> Iterator[None]:
    """petab and SymPy recurse once or more for each term of a sum."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, 5 * MAX_CHARACTERS))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


def check_formula(text: str) -> None:
    """Refuse the formula of a table if it is past a limit."""
    if len(text) > MAX_CHARACTERS:
        raise FaultError(f"is longer than the limit of {MAX_CHARACTERS:,} characters.")
    depth = 0
    for bracket in re.findall(r"[()]", text):
        depth += 1 if bracket == "(" else -1
        if depth > MAX_DEPTH:
            raise FaultError(f"is nested deeper than the limit of {MAX_DEPTH} levels.")
    if re.search(r"[\d.][eE][+-]?0*[1-9]\d{3}", _ID.sub("", text)):
        raise FaultError("holds a number with too large an exponent.")
    tree = libsbml.parseL3Formula(text.replace("**", "^"))
    if tree is None:
        reason = libsbml.getLastParseL3Error().rpartition(" at position ")[2].partition(":")
        raise FaultError(
            f"cannot be read near character {reason[0]}: {reason[2].strip()}. "
            "Numbers in a formula need a decimal point, not a comma."
        )
    Expansion({}).measure(tree)


class Expansion:
    """Measures formulas as they will be once the named definitions are written out in them."""

    def __init__(self, definitions: Mapping[str, libsbml.ASTNode]) -> None:
        self._definitions = definitions
        self._known: dict[tuple[object, ...], tuple[int, float]] = {}

    def measure(
        self,
        node: libsbml.ASTNode,
        arguments: Mapping[str, tuple[int, float]] | None = None,
        depth: int = 0,
    ) -> tuple[int, float]:
        """The number of terms, and the highest power that any of them is raised to."""
        if depth > MAX_DEPTH:
            raise FaultError(f"is nested deeper than the limit of {MAX_DEPTH} levels.")
        name = node.getName() if node.isName() or node.isUserFunction() else ""
        if arguments and name in arguments:
            return arguments[name]
        parts = [self.measure(operand, arguments, depth + 1) for operand in _operands(node)]
        if name in self._definitions:
            return self._written_out(name, parts, depth)
        terms = 1 + sum(terms for terms, _ in parts)
        power = max((power for _, power in parts), default=1.0)
        if node.getType() in _POWERS and len(parts) == 2:
            power = _raised(node, parts[0][1])
        if terms > MAX_TERMS:
            raise FaultError(f"expands to more than the limit of {MAX_TERMS:,} terms.")
        if power > MAX_EXPONENT:
            raise FaultError(f"has an exponent above the limit of {MAX_EXPONENT:,}.")
        return terms, power

    def _written_out(
        self, name: str, parts: list[tuple[int, float]], depth: int
    ) -> tuple[int, float]:
        key = (name, *parts)
        if key not in self._known:
            if len(self._known) > MAX_TERMS // 10:
                raise FaultError("expands to too many different function calls.")
            body, arguments = self._definitions[name], {}
            if body.isLambda() and body.getNumChildren():
                *variables, body = (body.getChild(i) for i in range(body.getNumChildren()))
                arguments = {v.getName(): part for v, part in zip(variables, parts, strict=False)}
            self._known[key] = self.measure(body, arguments, depth + 1)
        return self._known[key]


def _operands(node: libsbml.ASTNode) -> list[libsbml.ASTNode]:
    """libSBML nests a long sum or product in pairs, which is not the user's nesting."""
    kinds = (libsbml.AST_PLUS, libsbml.AST_MINUS) if node.isOperator() else ()
    chain = kinds if node.getType() in kinds else set(_CHAINS) & {node.getType()}
    operands, pending = [], [node.getChild(i) for i in range(node.getNumChildren())]
    while pending:
        child = pending.pop()
        if child.getType() in chain and child.getNumChildren() > 1:
            pending += [child.getChild(i) for i in range(child.getNumChildren())]
        else:
            operands.append(child)
    return operands[::-1]


def _raised(node: libsbml.ASTNode, power_of_base: float) -> float:
    exponent = abs(libsbml.SBMLTransforms.evaluateASTNode(node.getChild(1)))
    if math.isnan(exponent):
        return power_of_base  # the exponent is not a constant
    # libSBML reads a^b^c as (a^b)^c and PEtab as a^(b^c), so allow for the larger.
    tower = node.getType() == node.getChild(0).getType() == libsbml.AST_POWER
    return max(power_of_base * max(exponent, 1), power_of_base ** min(exponent, 40) * tower)
