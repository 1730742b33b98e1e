"""Whether an SBML model is linear and time-invariant: x′ = A·x + b, with constant A and b."""

from functools import cache, reduce
from typing import NamedTuple

import libsbml

from .initial_values import constant_states
from .sbml_math import TIME, names_behind, names_in
from .sbml_terms import flat_document

# Stands for any power above 1, and for all that is no polynomial.
_NONLINEAR = 2


class LinearRates(NamedTuple):
    # The states that stay as they start, such as a volume. They count among A and b.
    constants: frozenset[str]
    # Whether b may differ from 0.
    has_sources: bool
    # All that A and b are computed from.
    read: frozenset[str]


@cache
def linear_rates(sbml: str, dosed: frozenset[str]) -> LinearRates | None:
    """None unless the formulas show it. Doses or other changes set the states `dosed`."""
    model = flat_document(sbml).getModel()
    if not sbml or model.getNumEvents() or any(r.isAlgebraic() for r in model.getListOfRules()):
        return None
    rules = [each for each in model.getListOfRules() if each.isRate()]
    laws = [each.getKineticLaw() for each in model.getListOfReactions() if each.isSetKineticLaw()]
    rates = [each.getMath() for each in (*rules, *laws) if each.isSetMath()]
    parts = [p for r in model.getListOfReactions() for p in (*r.reactants, *r.products)]
    # What the rates of reactions are multiplied or divided by.
    factors = {each.getId() for each in (*model.getListOfCompartments(), *parts)}
    factors |= {each.getConversionFactor() for each in (model, *model.getListOfSpecies())}
    read = names_behind(model, factors.union(*map(names_in, rates)) - {""}, at_start=True)
    if TIME in read or any(each.isSetStoichiometryMath() for each in parts):
        return None
    constants = constant_states(model) - dosed
    states = {each.getId() for each in model.getListOfSpecies()} | {r.getVariable() for r in rules}
    degrees = _Degrees(model, states - constants)
    of_rates = set[int]().union(*map(degrees.of, rates))
    if _NONLINEAR in of_rates or any(any(degrees.of_name(name)) for name in factors - {""}):
        return None
    return LinearRates(frozenset(constants), 0 in of_rates, frozenset(read))


class _Degrees:
    """The degrees of a formula's terms in some variables. The number 0 has no terms."""

    def __init__(self, model: libsbml.Model, variables: set[str]) -> None:
        self.model, self.variables = model, variables
        self.of_name = cache(self._of_name)

    def _of_name(self, name: str) -> set[int]:
        reaction = self.model.getReaction(name)
        rule = reaction.getKineticLaw() if reaction else None
        if rule := rule or self.model.getAssignmentRuleByVariable(name):
            return self.of(rule.getMath())
        return {int(name in self.variables)}

    def of(self, math: libsbml.ASTNode) -> set[int]:
        if math.getType() == libsbml.AST_NAME:
            return self.of_name(math.getName())
        if math.isNumber() and math.getValue() == 0:
            return set()
        parts = [self.of(math.getChild(i)) for i in range(math.getNumChildren())]
        match math.getType():
            case libsbml.AST_PLUS | libsbml.AST_MINUS:
                return set().union(*parts)
            case libsbml.AST_TIMES:
                return reduce(_of_product, parts, {0})
            case libsbml.AST_DIVIDE if not any(parts[1]):
                return parts[0]
        return {_NONLINEAR if any(map(any, parts)) else 0}


def _of_product(first: set[int], second: set[int]) -> set[int]:
    return {min(a + b, _NONLINEAR) for a in first for b in second}
