"""What the formulas of an SBML model read and write."""

from collections.abc import Iterable, Iterator

import libsbml

# Stands for the model's time among the names. No id can be spelt so.
TIME = "<time>"


def nodes_of(math: libsbml.ASTNode | None) -> Iterator[libsbml.ASTNode]:
    pending = [] if math is None else [math]
    while pending:
        yield (node := pending.pop())
        pending += [node.getChild(i) for i in range(node.getNumChildren())]


def names_in(math: libsbml.ASTNode | None) -> set[str]:
    return {
        TIME if node.getType() == libsbml.AST_NAME_TIME else node.getName()
        for node in nodes_of(math)
        if node.getType() in (libsbml.AST_NAME, libsbml.AST_NAME_TIME)
    }


def maths_of(model: libsbml.Model) -> list[libsbml.ASTNode]:
    elements = [each for each in model.getListOfAllElements() if hasattr(each, "getMath")]
    return [math for each in elements if (math := each.getMath()) is not None]


def names_in_model(model: libsbml.Model) -> set[str]:
    return set().union(*map(names_in, maths_of(model)))


def names_behind(model: libsbml.Model, names: Iterable[str], at_start: bool = False) -> set[str]:
    """The names, and all that their rules, kinetic laws and, `at_start`, assignments read."""
    found, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            reaction = model.getReaction(name)
            source = (
                reaction.getKineticLaw() if reaction else model.getAssignmentRuleByVariable(name)
            )
            source = source or (at_start and model.getInitialAssignment(name))
            pending += names_in(source.getMath()) if source else ()
    return found


def number_of(math: libsbml.ASTNode | None, model: libsbml.Model) -> float | None:
    """The value of a formula that reads nothing."""
    if math is None or names_in(math):
        return None
    expanded = math.deepCopy()
    libsbml.SBMLTransforms.replaceFD(expanded, model.getListOfFunctionDefinitions())
    return float(libsbml.SBMLTransforms.evaluateASTNode(expanded))


def rule_targets(model: libsbml.Model) -> set[str]:
    return {rule.getVariable() for rule in model.getListOfRules()}


def changed_by(event: libsbml.Event) -> set[str]:
    return {change.getVariable() for change in event.getListOfEventAssignments()}


def event_targets(model: libsbml.Model) -> set[str]:
    return set().union(*map(changed_by, model.getListOfEvents()))


def valueless_ids(model: libsbml.Model) -> set[str]:
    """The parameters to which the model gives no value."""
    if any(rule.isAlgebraic() for rule in model.getListOfRules()):
        return set()  # it may determine any of them
    return {
        name
        for each in model.getListOfParameters()
        if not each.isSetValue()
        and not model.getInitialAssignment(name := each.getId())
        and not model.getAssignmentRuleByVariable(name)
    }
