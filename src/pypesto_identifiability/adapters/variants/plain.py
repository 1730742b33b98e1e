"""A hierarchical problem in its plain form, in which the inner parameters can be held."""

from dataclasses import replace

import numpy as np
import pypesto

from ...core.errors import InputError
from ..facts import Facts


def plain_problem(problem: pypesto.Problem) -> pypesto.Problem:
    """The problem itself, unless it is hierarchical. The user's compiled model serves again."""
    if not isinstance(problem, pypesto.problem.HierarchicalProblem):
        return problem
    old = getattr(problem, "objective", None)
    if not hasattr(getattr(old, "amici_object_builder", None), "petab_problem"):
        raise InputError(
            "This hierarchical problem hides its inner parameters, and has no PEtab tables from "
            "which to make its plain form. Make it with pyPESTO's PetabImporter, or use load_petab."
        )
    from ..petab.findings import Findings
    from ..petab.load import importing, pypesto_problem
    from .petab_tables import renewed_objective, written_of
    from .priors import joined_priors, split_priors
    from .space import problem_on, space_of

    findings = Findings("behind this hierarchical one")
    written, objective = renewed_objective(written_of(problem, old), old, findings)
    facts = Facts(getattr(problem, "name", written.name), None, tuple(findings.remarks), written)
    with importing():
        tabled = pypesto_problem(objective.amici_object_builder.petab_problem, objective, facts)
    space = space_of(tabled)
    # The user may have changed the outer problem since its import. Its guesses come first.
    count = len(problem.x_guesses_full)
    for name, row in space.items():
        space[name] = replace(row, guesses=np.repeat(row.guesses, count + 1))
    for name, row in space_of(problem).items():
        space[name] = replace(row, guesses=np.r_[row.guesses, space[name].guesses[-1]])
    parts, priors = split_priors(tabled)
    return problem_on(space, parts, joined_priors(priors, space), tabled.startpoint_method, facts)
