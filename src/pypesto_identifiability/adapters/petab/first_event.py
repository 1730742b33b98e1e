"""A workaround for timed switches in a pre-equilibration, which AMICI before 1.2 can get wrong.

It takes the direction of such a switch from the triggers' values at the last event, and so from
nothing if there has been none. An event that fires at the start, and changes nothing, sets them.
"""

from typing import Any

import libsbml

from ...core.errors import InputError
from ..internals.versions import misreads_timed_switches
from .sbml_math import TIME, maths_of, names_behind, names_in, nodes_of


def needs_first_event(problem: Any) -> bool:
    """Of a v1 problem. In v2 the events that start a pre-equilibration serve already."""
    measurements = problem.measurement_df
    if "preequilibrationConditionId" not in measurements:
        return False
    model = problem.model.sbml_model
    nodes = (node for math in maths_of(model) for node in nodes_of(math) if not node.isOperator())
    return (
        misreads_timed_switches()
        and measurements["preequilibrationConditionId"].fillna("").astype(bool).any()
        and any(_may_switch(node) and TIME in names_behind(model, names_in(node)) for node in nodes)
    )


def _may_switch(node: libsbml.ASTNode) -> bool:
    kinks = (libsbml.AST_FUNCTION_ABS, libsbml.AST_FUNCTION_MAX, libsbml.AST_FUNCTION_MIN)
    return bool(node.isRelational() or node.isUserFunction() or node.getType() in kinks)


def add_first_event(document: libsbml.SBMLDocument) -> None:
    if any(rule.isAlgebraic() for rule in document.getModel().getListOfRules()):
        raise InputError(
            "A timed switch in a pre-equilibration of a model with algebraic rules needs AMICI "
            "1.2, which Python 3.12 and later get."
        )
    if document.getLevel() < 3:
        document.setLevelAndVersion(3, 2, False)
    event = document.getModel().createEvent()
    event.setId("pypesto_identifiability_first_event")
    event.setUseValuesFromTriggerTime(True)
    trigger = event.createTrigger()
    trigger.setMath(libsbml.parseL3Formula("time >= -1e30"))
    trigger.setInitialValue(False)
    trigger.setPersistent(True)
