"""Private attributes of pyPESTO's objects. They have no getters, in 0.7 or 0.8."""

import copy
from typing import Any

from pypesto import ObjectiveBase


def summands(aggregated: ObjectiveBase) -> list[ObjectiveBase]:
    """The objectives that an `AggregatedObjective` adds up."""
    return aggregated._objectives


def with_summands(aggregated: ObjectiveBase, parts: list[ObjectiveBase]) -> ObjectiveBase:
    """A deep copy of an `AggregatedObjective`, which adds up `parts` in place of its own."""
    other = copy.copy(aggregated)
    rest = {key: value for key, value in vars(aggregated).items() if key != "_objectives"}
    vars(other).update(copy.deepcopy(rest), _objectives=parts)
    return other


def all_names(objective: ObjectiveBase) -> list[str]:
    """The names of an objective's parameters. The public `x_names` leaves out the fixed ones."""
    return objective._x_names


def fixed_ids(amici_objective: ObjectiveBase) -> list[str]:
    """The parameters that the problem around an `AmiciObjective` has fixed."""
    return amici_objective._fixed_parameter_ids


def full_parameter_mapping(amici_objective: ObjectiveBase) -> Any:
    """From PEtab v1's parameters to the model's. The public one has numbers for the fixed ones."""
    return amici_objective._parameter_mapping_full


def experiment_manager(v2_objective: ObjectiveBase) -> Any:
    """AMICI's `ExperimentManager`, from which a PEtab v2 objective takes its data at each call."""
    return v2_objective._petab_simulator.exp_man


def petab_problem_of_starts(startpoint_method: object) -> Any:
    """The PEtab problem from whose priors pyPESTO draws starts; None for any other method."""
    return getattr(startpoint_method, "_petab_problem", None)
