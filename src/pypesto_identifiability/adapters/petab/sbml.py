"""Read the SBML model, within limits."""

import re
from xml.parsers import expat

import libsbml

from ...core.errors import quoted
from .files import MEGABYTE
from .findings import FaultError
from .formulas import Expansion

MAX_BYTES = 50 * MEGABYTE
MAX_DEPTH = 200
MAX_OPERANDS = 2000
MAX_ELEMENTS = 2_000_000


def read_sbml(text: str) -> libsbml.SBMLDocument:
    # The text is decoded already, so its declaration may name the wrong encoding.
    text = re.sub(r"\A(\s*)<\?xml[^>]*\?>", r"\1", text)
    _check_xml(text)
    document = libsbml.readSBMLFromString(f'<?xml version="1.0" encoding="UTF-8"?>{text}')
    for index in range(document.getNumErrors()):
        error = document.getError(index)
        if error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR:
            message = " ".join(error.getMessage().split())
            raise FaultError(f"line {error.getLine()} is not valid SBML: {message}")
    if document.getModel() is None:
        raise FaultError("the file holds no SBML model.")
    _check_expansion(document.getModel())
    return document


def quantity_ids(model: libsbml.Model) -> set[str]:
    """The ids that a formula or a condition can name."""
    quantities = [*model.getListOfSpecies(), *model.getListOfParameters()]
    quantities += [*model.getListOfCompartments(), *model.getListOfReactions()]
    for reaction in model.getListOfReactions():
        quantities += [*reaction.getListOfReactants(), *reaction.getListOfProducts()]
    return {quantity.getId() for quantity in quantities} - {""}


def _check_xml(text: str) -> None:
    """libSBML recurses without a limit, and takes the whole process down when the stack ends."""
    parser = expat.ParserCreate()
    children = [0]
    in_formula = [False]
    elements = 0

    def refuse(cause: str) -> None:
        raise FaultError(f"line {parser.CurrentLineNumber} {cause}")

    def start(tag: str, _attributes: object) -> None:
        nonlocal elements
        elements += 1
        children[-1] += 1
        if elements > MAX_ELEMENTS:
            refuse(f"is past the limit of {MAX_ELEMENTS:,} XML elements.")
        if len(children) > MAX_DEPTH:
            refuse(f"is nested deeper than the limit of {MAX_DEPTH} levels.")
        # A sum of n terms becomes n levels in libSBML.
        if in_formula[-1] and children[-1] > MAX_OPERANDS:
            refuse(f"is past the limit of {MAX_OPERANDS:,} operands of one operator.")
        tag = tag.rpartition(":")[2]
        if tag in ("externalModelDefinition", "submodel"):
            refuse("includes another model. Flatten the models into one file.")
        children.append(0)
        in_formula.append(tag == "apply")

    def end(_tag: str) -> None:
        children.pop()
        in_formula.pop()

    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.StartDoctypeDeclHandler = lambda *_: refuse("has a DOCTYPE, which SBML does not use.")
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise FaultError(f"this is not well-formed XML: {error}.") from error


def _check_expansion(model: libsbml.Model) -> None:
    functions = {each.getId(): each.getMath() for each in model.getListOfFunctionDefinitions()}
    expansion = Expansion({name: math for name, math in functions.items() if math is not None})
    for element in model.getListOfAllElements():
        math = element.getMath() if hasattr(element, "getMath") else None
        if math is not None:
            try:
                expansion.measure(math)
            except FaultError as fault:
                kind = quoted(element.getElementName())
                raise FaultError(f"the {kind} in line {element.getLine()} {fault}") from fault
