"""Initial values as SBML and PEtab mean them, by rewriting the model where AMICI would differ.

Where a table and the model both give one, the table's counts. AMICI lets the model's win.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Set
from functools import partial
from types import MappingProxyType
from typing import Any

import libsbml
import pandas as pd
import petab.v1

from ..internals.versions import loses_slopes_of_constant_states
from .findings import FaultError, Misreading
from .sbml_math import TIME, event_targets, names_behind, names_in, number_of, rule_targets

# A model with this parameter is built with an equation for every state.
KEEPS_STATES = "_petab_keeps_states"


class MendableProblem(petab.v1.Problem):
    """A v1 problem of our own, which can record a rewriting that its tables cannot express."""

    # By a state's id, the column that says which conditions set it after a preequilibration.
    state_switches: Mapping[str, str] = MappingProxyType({})


def state_switches(problem: Any) -> Mapping[str, str]:
    return problem.state_switches if isinstance(problem, MendableProblem) else {}


def overridden_assignments(problem: Any) -> Iterator[Misreading]:
    """Of the parameter table, in either version."""
    model = problem.model.sbml_model
    for name in problem.x_ids:
        if model.getParameter(name) and _assignment_wins(model, name):
            yield Misreading(
                f"the parameter table overrides the initial assignment of {name}",
                partial(_remove_assignment, model, name),
            )


def assigned_once(
    problem: Any, set_by_periods: Set[str] = frozenset(), set_again: Set[str] = frozenset()
) -> Iterator[Misreading]:
    """An initial assignment holds at the start only. AMICI keeps some of them up to date.

    Periods after the first change `set_by_periods`, and conditions after a preequilibration
    `set_again`.
    """
    model = problem.model.sbml_model
    set_later = event_targets(model).union(set_by_periods)
    changing = _changing(model) | set_later
    for name in [each.getSymbol() for each in model.getListOfInitialAssignments()]:
        if name in changing:
            continue
        read = names_behind(model, [name], at_start=True)
        followed = changing if model.getCompartment(name) or read & set_again else set_later
        if read & followed:
            yield Misreading(
                f"{name} keeps its initial value when what it was computed from changes",
                partial(make_state, model, name),
            )


def overridden_in_conditions(problem: petab.v1.Problem) -> Iterator[Misreading]:
    model, conditions = problem.model.sbml_model, problem.condition_df
    for name in list(conditions):
        gaps, assignment = conditions[name].isna().any(), model.getInitialAssignment(name)
        what = f"the condition table overrides the initial value of {name}"
        if model.getCompartment(name):
            yield Misreading(what, partial(_set_constant, problem, name, "size"))
            continue
        if model.getParameter(name) and name in event_targets(model) and not model.getRule(name):
            yield Misreading(what, partial(make_state, model, name))
        if problem.model.is_state_variable(name):
            # AMICI's own way needs a preequilibration in all rows or none, and no formula in a gap.
            if (
                preequilibrated(problem).nunique() > 1
                or (gaps and not _is_plain(problem, name))
                or _needs_more_than_numbers(problem, name)
            ):
                yield Misreading(what, partial(_set_state, problem, name))
        elif assignment and gaps and names_in(assignment.getMath()):
            yield Misreading(what, partial(_set_constant, problem, name, "initial"))
        elif assignment and (gaps or _assignment_wins(model, name)):
            yield Misreading(what, partial(_remove_assignment, model, name))


def estimated_constant_states(problem: Any, set_to_estimates: Set[str]) -> Iterator[Misreading]:
    """To be asked last, since other mendings make such states.

    Conditions give the quantities `set_to_estimates` values that depend on estimated parameters.
    """
    model = problem.model.sbml_model
    # In a model with events, AMICI keeps all states.
    is_kept = model.getNumEvents() or model.getParameter(KEEPS_STATES)
    if is_kept or not loses_slopes_of_constant_states():
        return
    for name in sorted(constant_states(model)):
        species = model.getSpecies(name)
        sources = [name, species.getCompartment()] if species else [name]
        if names_behind(model, sources, at_start=True) & {*problem.x_free_ids, *set_to_estimates}:
            meaning = f"{name} does not change, and starts at a value that is estimated"
            yield Misreading(meaning, partial(keep_constant_states, model))


def constant_states(model: libsbml.Model) -> set[str]:
    """Those that no reaction and no rule changes."""
    reacting: set[str] = set()
    for reaction in model.getListOfReactions():
        # A catalyst may stand on both sides. A stoichiometry that is not set is NaN.
        left, right = (
            Counter((each.getSpecies(), repr(each.getStoichiometry())) for each in side)
            for side in (reaction.getListOfReactants(), reaction.getListOfProducts())
        )
        reacting |= {name for name, _ in (left - right) + (right - left)}
    species = model.getListOfSpecies()
    idle = {s.getId() for s in species if s.getId() not in reacting or s.getBoundaryCondition()}
    rates = (rule for rule in model.getListOfRules() if rule.isRate())
    still = {rule.getVariable() for rule in rates if number_of(rule.getMath(), model) == 0}
    return (idle - rule_targets(model)) | still


def states_set_anew(problem: petab.v1.Problem, condition: str) -> list[str]:
    """The states of a rewritten problem that a condition sets after a preequilibration."""
    switches = state_switches(problem)
    return [
        name for name, switch in switches.items() if problem.condition_df.loc[condition, switch]
    ]


def _assignment_wins(model: libsbml.Model, name: str) -> bool:
    """AMICI can replace an assigned number, but not in the other initial assignments."""
    assignment = model.getInitialAssignment(name)
    if assignment is None:
        return False
    read = set().union(*(names_in(each.getMath()) for each in model.getListOfInitialAssignments()))
    return bool(names_in(assignment.getMath())) or name in names_behind(model, read)


def _remove_assignment(model: libsbml.Model, name: str) -> None:
    number = number_of(model.getInitialAssignment(name).getMath(), model)
    model.removeInitialAssignment(name)
    model.getParameter(name).setValue(1.0 if number is None else number)


def make_state(model: libsbml.Model, name: str) -> None:
    """Only with a rate rule does AMICI treat a parameter's value as an initial one."""
    element = model.getParameter(name) or model.getCompartment(name)
    if element is None:
        raise FaultError(
            f"AMICI would let {name} change. Assign it from a parameter that does not."
        )
    element.setConstant(False)
    rule = model.createRateRule()
    rule.setVariable(name)
    rule.setMath(libsbml.parseL3Formula("0"))


def keep_constant_states(model: libsbml.Model) -> None:
    """AMICI drops a state whose rate is 0, and with it the sensitivities that a period gives it."""
    if not model.getParameter(KEEPS_STATES):
        new_parameter(model, KEEPS_STATES, 0.0)


def _changing(model: libsbml.Model) -> set[str]:
    rates = {rule.getVariable() for rule in model.getListOfRules() if rule.isRate()}
    return {TIME, *rates, *event_targets(model), *(s.getId() for s in model.getListOfSpecies())}


def preequilibrated(problem: petab.v1.Problem) -> pd.Series:
    before = problem.measurement_df.get("preequilibrationConditionId")
    return pd.Series([False]) if before is None else before.notna()


def _ids_in(cells: pd.Series) -> list[str]:
    return sorted(set(cells[cells.notna() & pd.to_numeric(cells, errors="coerce").isna()]))


def _around_preequilibration(problem: petab.v1.Problem, name: str) -> tuple[pd.Series, pd.Series]:
    """A column's cells in the conditions that are preequilibrated, and in those that follow."""
    rows = problem.measurement_df.reindex(
        columns=["preequilibrationConditionId", "simulationConditionId"]
    )
    before, after = (
        problem.condition_df[name].loc[ids.unique()] for _, ids in rows.dropna().items()
    )
    return before, after


def _needs_more_than_numbers(problem: petab.v1.Problem, name: str) -> bool:
    """AMICI takes no id after a preequilibration, and no estimated one where there is any."""
    after = _around_preequilibration(problem, name)[1]
    is_estimated = set(_ids_in(problem.condition_df[name])) & set(problem.x_free_ids)
    return bool(len(after) and (_ids_in(after) or is_estimated))


def _is_plain(problem: petab.v1.Problem, name: str) -> bool:
    """Whether AMICI can fill a gap with the model's value: a number, or a plain parameter."""
    model = problem.model.sbml_model
    math = initial_value(model, name)
    if not math.isName():
        return not names_in(math)
    source = math.getName()
    if source in problem.x_free_ids:
        # After a preequilibration it would be a constant, which has no gradient.
        return not preequilibrated(problem).any()
    is_computed = names_behind(model, [source], at_start=True) != {source}
    return not (is_computed or source in {*problem.condition_df, *_changing(model)})


def initial_value(model: libsbml.Model, name: str) -> libsbml.ASTNode:
    if assignment := model.getInitialAssignment(name):
        return assignment.getMath().deepCopy()
    if compartment := model.getCompartment(name):
        text = repr(compartment.getSize() if compartment.isSetSize() else 1.0)
    elif species := model.getSpecies(name):
        size, is_amount = species.getCompartment(), species.getHasOnlySubstanceUnits()
        if species.isSetInitialAmount():
            text = repr(species.getInitialAmount()) + ("" if is_amount else f" / {size}")
        else:
            text = repr(species.getInitialConcentration()) + (f" * {size}" if is_amount else "")
    else:
        text = repr(model.getParameter(name).getValue())
    return libsbml.parseL3FormulaWithModel(text, model)


def _set_state(problem: MendableProblem, name: str) -> None:
    # Only what AMICI takes for a constant may change after a preequilibration, and a column with
    # an id is none. So the model reads each id itself, where a column of numbers tells it to.
    model, conditions = problem.model.sbml_model, problem.condition_df
    is_set_there = any(cells.notna().any() for cells in _around_preequilibration(problem, name))
    choices = {}
    for source in _ids_in(conditions[name]) if is_set_there else ():
        read = source
        if model.getParameter(source) is None:
            read = new_parameter(model, f"{name}_from_{source}", 1.0)
            conditions[read] = source
        choices[read] = new_parameter(model, f"{name}_is_{source}", 0.0)
        conditions[choices[read]] = (conditions[name] == source).astype(float)
    if choices:
        numbers = pd.to_numeric(conditions[name], errors="coerce")
        conditions[name] = numbers.fillna(0.0).where(conditions[name].notna())
    switch = _set_by_parameter(problem, name, "initial", switched=True)
    assignment = model.getInitialAssignment(name)
    for read, choice in choices.items():
        assignment.setMath(_either(read, choice, assignment.getMath().deepCopy()))
    problem.state_switches = {**problem.state_switches, name: switch}


def _set_constant(problem: petab.v1.Problem, name: str, role: str) -> None:
    model = problem.model.sbml_model
    gaps = problem.condition_df[name].isna().any()
    read = names_behind(model, names_in(initial_value(model, name))) if gaps else set()
    if preequilibrated(problem).any() and _changing(model) & {name, *read}:
        raise FaultError(
            f"AMICI cannot set {name} again after a preequilibration, since it or what its initial "
            "assignment reads changes in time. Use PEtab v2."
        )
    _set_by_parameter(problem, name, role, switched=bool(read))


def _set_by_parameter(problem: petab.v1.Problem, name: str, role: str, switched: bool) -> str:
    """Move a column to a new parameter, which an initial assignment reads.

    If `switched`, a second new parameter says where the column has a value. Its id is returned.
    """
    model, conditions = problem.model.sbml_model, problem.condition_df
    own, column = initial_value(model, name), conditions.pop(name)
    number = number_of(own, model)
    default = 1.0 if number is None else number
    value, switch = new_parameter(model, f"{name}_{role}", default), ""
    conditions[value] = column.fillna(default)
    math = libsbml.parseL3Formula(value)
    if switched:
        switch = new_parameter(model, f"{name}_is_given", 0.0)
        conditions[switch] = column.notna().astype(float)
        math = _either(value, switch, own)
    assign_initially(model, name, math)
    return switch


def _either(name: str, switch: str, otherwise: libsbml.ASTNode) -> libsbml.ASTNode:
    """The parameter `name` where the switch is on."""
    math = libsbml.parseL3Formula(f"piecewise(0, {switch} > 0.5, 0)")
    # As text, an id such as pi would be read as the constant.
    math.getChild(0).setType(libsbml.AST_NAME)
    math.getChild(0).setName(name)
    math.removeChild(2)
    math.addChild(otherwise)
    return math


def assign_initially(model: libsbml.Model, name: str, math: libsbml.ASTNode) -> None:
    assignment = model.getInitialAssignment(name) or model.createInitialAssignment()
    assignment.setSymbol(name)
    assignment.setMath(math)


def new_parameter(model: libsbml.Model, name: str, value: float) -> str:
    while model.getElementBySId(name):
        name += "_"
    parameter = model.createParameter()
    parameter.setId(name)
    parameter.setConstant(True)
    parameter.setValue(value)
    return name
