"""Where an SBML model is more than sums, products and ratios, and so may have dead zones."""

from functools import cache
from typing import NamedTuple

import libsbml

from .sbml_math import maths_of, names_behind, names_in, nodes_of
from .sbml_terms import flat_document

_POWERS = (libsbml.AST_POWER, libsbml.AST_FUNCTION_POWER)
# A logarithm is never level, and the conditions of a piecewise formula are nodes of their own.
_HARMLESS = (libsbml.AST_FUNCTION_LN, libsbml.AST_FUNCTION_LOG, libsbml.AST_FUNCTION_PIECEWISE)


class Branching(NamedTuple):
    # All that a condition, an exponent or a function such as max or tanh reads.
    names: frozenset[str]
    has_events: bool

    @staticmethod
    @cache
    def of(sbml: str) -> "Branching | None":
        """None where the model's text is not known."""
        if not sbml:
            return None
        model = flat_document(sbml).getModel()
        names = set().union(*map(deciding_names, maths_of(model)))
        for event in model.getListOfEvents():
            parts = (event.getTrigger(), event.getDelay(), event.getPriority())
            names.update(*(names_in(part.getMath()) for part in parts if part))
        return Branching(frozenset(names_behind(model, names, True)), model.getNumEvents() > 0)


def deciding_names(math: libsbml.ASTNode) -> set[str]:
    names: set[str] = set()
    for node in nodes_of(math):
        if node.getType() in _POWERS:
            names |= names_in(node.getChild(1))
        elif node.getType() == libsbml.AST_FUNCTION_PIECEWISE:
            names.update(*(names_in(node.getChild(i)) for i in range(1, node.getNumChildren(), 2)))
        elif node.getNumChildren() and not node.isOperator() and node.getType() not in _HARMLESS:
            names |= names_in(node)
    return names
