"""Whether an SBML model has a trigger, pulse or input that could hide within one step of a solver.

The solver finds a switch by a change of sign between two of its steps, and a model at rest takes
very long ones. A comparison that is linear in time changes its sign only once, and cannot hide.
"""

from functools import cache
from typing import NamedTuple

import libsbml

from .branching import deciding_names
from .sbml_math import TIME, maths_of, names_behind, names_in, nodes_of
from .sbml_terms import flat_document

_SUMS = (libsbml.AST_PLUS, libsbml.AST_MINUS)


class HiddenFeatures(NamedTuple):
    may_exist: bool
    # Whether a trigger compares the time more than once, and so may hold only between two times.
    has_windows: bool

    @staticmethod
    @cache
    def of(sbml: str) -> "HiddenFeatures":
        """A model whose text is not known may have any."""
        if not sbml:
            return HiddenFeatures(True, False)
        model = flat_document(sbml).getModel()
        reader = _Reader(model)
        triggers = [event.getTrigger() for event in model.getListOfEvents()]
        has_windows = any(
            sum(
                node.getNumChildren() - 1
                for node in nodes_of(each.getMath())
                if reader.is_timer(node)
            )
            > 1
            for each in filter(None, triggers)
        )
        return HiddenFeatures(has_windows or any(map(reader.hides, maths_of(model))), has_windows)


class _Reader:
    def __init__(self, model: libsbml.Model) -> None:
        self.model = model
        species = {each.getId() for each in model.getListOfSpecies() if not each.getConstant()}
        rated = {rule.getVariable() for rule in model.getListOfRules() if rule.isRate()}
        self.states = species | rated

    def reads(self, node: libsbml.ASTNode) -> set[str]:
        return names_behind(self.model, names_in(node))

    def is_timer(self, node: libsbml.ASTNode) -> bool:
        """Whether it is a comparison that is linear in time, and reads no state."""
        sides = _children(node)
        return node.isRelational() and TIME in self.reads(node) and all(map(self._is_linear, sides))

    def hides(self, node: libsbml.ASTNode) -> bool:
        if self.is_timer(node):
            return False
        if node.getType() == libsbml.AST_NAME_TIME:
            return True
        if (
            node.isLogical()
            or node.getType() == libsbml.AST_FUNCTION_PIECEWISE
            or node.isOperator()
        ):
            exponent = node.getType() == libsbml.AST_POWER and self.reads(node.getChild(1))
            return bool(exponent and exponent & self.states) or any(
                map(self.hides, _children(node))
            )
        # A function of a state, such as exp or sin, may be a pulse with that state as its clock.
        deciding = names_behind(self.model, deciding_names(node))
        return bool(deciding & self.states) or any(map(self.hides, _children(node)))

    def _is_linear(self, node: libsbml.ASTNode) -> bool:
        read, parts = self.reads(node), _children(node)
        if read & self.states:
            return False
        if TIME not in read or node.getType() == libsbml.AST_NAME_TIME:
            return True
        if node.getType() == libsbml.AST_NAME:
            rule = self.model.getAssignmentRuleByVariable(node.getName())
            return bool(rule) and self._is_linear(rule.getMath())
        timed = [TIME in self.reads(part) for part in parts]
        is_scaled = (node.getType() == libsbml.AST_TIMES and sum(timed) == 1) or (
            node.getType() == libsbml.AST_DIVIDE and not timed[1]
        )
        return (is_scaled or node.getType() in _SUMS) and all(map(self._is_linear, parts))


def _children(node: libsbml.ASTNode) -> list[libsbml.ASTNode]:
    return [node.getChild(i) for i in range(node.getNumChildren())]
