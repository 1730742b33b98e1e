"""The formulas of an SBML model in SymPy, with the symbols that petab's formulas have."""

from collections.abc import Set

import libsbml
import sympy

from .initial_values import initial_value
from .sbml_math import TIME, names_behind
from .schedule import ids_read_by, symbol


def from_sbml(math: libsbml.ASTNode, keeps_time: bool = False) -> sympy.Expr:
    """With `keeps_time` the time stays SBML's own symbol, so that it can be written back."""
    # It takes half a second to import, and most checks of a problem never come here.
    from sbmlmath import TimeSymbol, sbml_math_to_sympy

    formula = sbml_math_to_sympy(math, ignore_units=True)
    if keeps_time:
        return formula
    return formula.xreplace(
        {
            each: symbol("time" if isinstance(each, TimeSymbol) else each.name)
            for each in formula.free_symbols
        }
    )


def written_out(model: libsbml.Model, formula: sympy.Expr) -> sympy.Expr:
    """With the formula of each assignment rule in the place of its variable."""
    rules = {name: model.getAssignmentRuleByVariable(name) for name in ids_read_by(formula)}
    return formula.xreplace(
        {
            symbol(name): written_out(model, from_sbml(rule.getMath()))
            for name, rule in rules.items()
            if rule
        }
    )


def in_terms_of(known: Set[str], model: libsbml.Model, formula: sympy.Expr) -> sympy.Expr:
    """With its rules written out, and also the values of the constants that are not `known`."""
    formula = written_out(model, formula)
    changing = {TIME, *(each.getId() for each in model.getListOfSpecies())}
    changing |= {rule.getVariable() for rule in model.getListOfRules() if rule.isRate()}
    return formula.xreplace(
        {
            symbol(name): in_terms_of(known, model, from_sbml(initial_value(model, name)))
            for name in set(ids_read_by(formula)) - known
            if (model.getParameter(name) or model.getCompartment(name))
            and changing.isdisjoint(names_behind(model, [name], at_start=True))
        }
    )
