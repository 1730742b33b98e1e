"""What an SBML model defines its quantities as, in the terms of a formula."""

from functools import cache, reduce
from itertools import pairwise

import libsbml

from ..formulas.syntax import Term, call

_OPERATORS = {"plus": "+", "minus": "-", "times": "*", "divide": "/", "power": "^"}
_OPERATORS |= {"eq": "==", "neq": "!=", "lt": "<", "leq": "<=", "gt": ">", "geq": ">="}
_OPERATORS |= {"and": "&&", "or": "||", "not": "!", "ceil": "ceiling"}
# What each gives with no arguments.
_FOLDED = {"+": 0.0, "*": 1.0, "&&": 1.0, "||": 0.0, "xor": 0.0, "min": 0.0, "max": 0.0}


@cache
def flat_document(sbml: str) -> libsbml.SBMLDocument:
    """With no function definitions or local parameters, and under the ids that AMICI uses."""
    document = libsbml.readSBMLFromString(sbml)
    if document.getModel() is None:
        document = libsbml.SBMLDocument()
        document.createModel()
    for conversion in ("expandFunctionDefinitions", "promoteLocalParameters"):
        properties = libsbml.ConversionProperties()
        properties.addOption(conversion, True)
        document.convert(properties)
    return document


def term_of(math: libsbml.ASTNode) -> Term:
    if math.getType() == libsbml.AST_NAME_TIME:
        return "time"
    if math.getType() == libsbml.AST_NAME:
        return str(math.getName())
    if math.isNumber() or math.isConstant():
        return float(math.getValue())
    name = math.getOperatorName() if math.isOperator() else math.getName()
    function = _OPERATORS.get(name, name)
    parts = [term_of(math.getChild(i)) for i in range(math.getNumChildren())]
    if function in _FOLDED:
        return reduce(lambda a, b: call(function, a, b), parts or [_FOLDED[function]])
    if math.isRelational():
        pairs = (call(function, a, b) for a, b in pairwise(parts))
        return reduce(lambda a, b: call("&&", a, b), pairs)
    match function, parts:
        case "-", [operand]:
            return call("-", 0.0, operand)
        case "log", [base, operand]:
            return call("/", call("ln", operand), call("ln", base))
        case "root", [degree, operand]:
            return call("^", operand, call("/", 1.0, degree))
        case "quotient" | "rem", [a, b]:
            ratio = call("/", a, b)
            whole = call("*", call("sign", ratio), call("floor", call("abs", ratio)))
            return whole if function == "quotient" else call("-", a, call("*", whole, b))
    return call(function, *parts)
