"""A problem rewritten so that constants of its model decide what its conditions would set.

PEtab v2's conditions are compiled into the model, and so is an initial assignment.
"""

import copy
from collections.abc import Sequence
from typing import Any

import libsbml
import petab.v2

from .frames import version_of
from .initial_values import new_parameter
from .misreadings import model_misreadings


def first_period(experiment: petab.v2.Experiment) -> petab.v2.ExperimentPeriod | None:
    """The one at which the measured time starts."""
    return next((p for p in experiment.sorted_periods if not p.is_preequilibration), None)


def with_settable(problem: Any, names: Sequence[str], by_period: bool) -> tuple[Any, list[str]]:
    """A copy of a problem, and the id of the new constant for each of some quantities.

    The constant is the quantity's initial value or, `by_period`, a change of each first period.
    """
    problem = copy.deepcopy(problem)
    model = problem.model.sbml_model
    constants = [new_parameter(model, f"{name}_as_set", 1.0) for name in names]
    if by_period:
        _set_in_periods(problem, dict(zip(names, constants, strict=True)))
    for name, constant in zip(names, constants, strict=True) if not by_period else ():
        assignment = model.getInitialAssignment(name) or model.createInitialAssignment()
        assignment.setSymbol(name)
        assignment.setMath(libsbml.parseL3Formula(constant))
    if version_of(problem) == 1:
        problem.condition_df = problem.condition_df.drop(columns=list(names), errors="ignore")
    for misreading in model_misreadings(problem):
        misreading.mend()
    return problem, constants


def _set_in_periods(problem: petab.v2.Problem, constants: dict[str, str]) -> None:
    for experiment in problem.experiments:
        if period := first_period(experiment):
            changes = problem.get_changes_for_period(period)
            values = {each.target_id: each.target_value for each in changes} | constants
            period.condition_ids = [f"{experiment.id}_as_set"]
            problem.add_condition(period.condition_ids[0], **values)
