"""A variant's priors. As in PEtab, only an estimated parameter has one."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pypesto
from pypesto.objective import NegLogParameterPriors, NegLogPriors

from ..facts import facts_of
from ..internals.of_pypesto import summands
from ..petab.findings import Findings
from ..pypesto.problem import parts_of
from .space import Parameter, Space, space_of

# Entries of `NegLogParameterPriors`, by the id of their parameter.
Terms = dict[str, Sequence[dict[str, Any]]]


def split_priors(problem: pypesto.Problem) -> tuple[list[pypesto.ObjectiveBase], Terms]:
    """The parts of the objective that are no priors of single parameters, and those priors."""
    parts, priors = [], []
    for part in parts_of(problem.objective):
        inner = summands(part) if type(part) is NegLogPriors else [part]
        if all(type(each) is NegLogParameterPriors for each in inner):
            priors += [term for each in inner for term in each.prior_list]
        else:
            parts.append(part)
    terms: Terms = {}
    for term in priors:
        name = problem.x_names[term["index"]]
        terms[name] = [*terms.get(name, ()), term]
    return parts, terms


def joined_priors(terms: Terms, space: Space) -> NegLogParameterPriors | None:
    acting = [term for name, own in terms.items() if space[name].value is None for term in own]
    return NegLogParameterPriors(acting) if acting else None


@np.errstate(all="ignore")
def prior_terms_of_fixed(problem: pypesto.Problem, full: pypesto.Problem) -> float:
    """What the priors that act in `full` would add for the parameters that `problem` fixes."""
    values, acting = space_of(problem), split_priors(full)[1]
    return -sum(
        float(term["density_fun"](np.float64(values[name].value)))
        for name in acting.keys() & facts_of(problem).lineage.priors_of_fixed.keys()
        for term in acting[name]
    )


def priors_within_new_bounds(
    petab_problem: Any, space: Space, names: Collection[str], findings: Findings
) -> tuple[Mapping[str, Parameter], Terms]:
    """For parameters with new bounds and a prior in the table: as if the table had those bounds."""
    from ..petab.frames import frame_of
    from ..petab.parameters import settled_parameters
    from ..petab.priors import OBJECTIVE, prior_of

    table = frame_of(petab_problem, "parameter")
    parameters: Space = {}
    terms: Terms = {}
    for name in set(names) & set(table["parameterId"]):
        lower, upper = space[name].linear_bounds
        cells = {"lowerBound": lower, "upperBound": upper, "estimate": 1, "nominalValue": None}
        rows = table[table["parameterId"] == name].assign(**cells).astype({"nominalValue": float})
        [row] = settled_parameters(rows.set_axis(["the new bounds"]), findings).to_dict("records")
        findings.stop_at_faults()
        if prior := prior_of(row, OBJECTIVE):
            parameters[name] = space[name].bounded(row["lowerBound"], row["upperBound"])
            terms[name] = list(filter(None, [prior.term(list(space).index(name))]))
    return parameters, terms
