"""A problem rewritten so that constants of its model decide what its conditions would set.

PEtab v2's conditions are compiled into the model, and so is an initial assignment.
"""

from collections.abc import Sequence
from typing import Any

from .initial_values import new_parameter
from .readers import reader_of


def with_settable(
    problem: Any, names: Sequence[str], by_period: bool
) -> tuple[Any, dict[str, str]]:
    """A copy of a problem, and the id of the new constant for each of some quantities.

    The constant is the quantity's initial value or, `by_period`, a change of each first period.
    """
    reader = reader_of(problem)
    problem = reader.editable_copy(problem)
    model = problem.model.sbml_model
    constants = {name: new_parameter(model, f"{name}_as_set", 1.0) for name in names}
    reader.set_by_constants(problem, constants, by_period)
    for misreading in reader.misreadings(problem):
        misreading.mend()
    return problem, constants
