"""The formulas of an SBML model in SymPy, with the symbols that petab's formulas have."""

import libsbml
import sympy
from sbmlmath import TimeSymbol, sbml_math_to_sympy

from .schedule import ids_read_by, symbol


def from_sbml(math: libsbml.ASTNode, keeps_time: bool = False) -> sympy.Expr:
    """With `keeps_time` the time stays SBML's own symbol, so that it can be written back."""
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
