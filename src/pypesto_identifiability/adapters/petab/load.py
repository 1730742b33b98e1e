"""From a PEtab problem to a pyPESTO problem."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import petab.v1
import petab.v2
import pypesto
from pypesto.objective import AggregatedObjective, AmiciObjective, NegLogParameterPriors

from ...core.errors import InputError
from ...core.likelihood.box import LOG_BASES, to_scaled
from ...core.options import TraceOptions
from ...records.changes import Change
from ..amici.builders import builder_for
from ..amici.censored import with_censoring
from ..amici.integrator import steps_for
from ..amici.measurements import read_amici
from ..amici.portable import portable_objective
from ..amici.survey import choose_absolute_tolerance, choose_max_step, part_to_survey
from ..amici.tables import BlackBoxError, tables_of
from ..facts import Facts, ProblemWithFacts
from ..pypesto.problem import guesses, middle, parts_of, read_space
from ..pypesto.starts import PriorStartpoints, start_priors
from ..variants.lineage import Lineage
from .build import build_warnings, compiled_model
from .check import read_petab
from .formulas import long_formulas
from .frames import frame_of, has_censored_rows
from .messages import Messages, captured, warning_remarks
from .priors import OBJECTIVE, prior_of
from .readers import reader_of


def load_petab(
    path: str | os.PathLike[str] | petab.v1.Problem | petab.v2.Problem,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    solver_steps: int | None = None,
    max_step: float | None = None,
) -> pypesto.Problem:
    """Load a PEtab problem, of version 1 or 2, as a pyPESTO problem.

    The files are checked, and the model is compiled unless a build of it is cached. The objective
    is the negative log-likelihood, plus the negative log-priors of the parameter table.

    Parameters
    ----------
    path
        The problem's YAML file. Or a `petab.v1.Problem` or `petab.v2.Problem`, which is left as
        it is.
    rtol
        The ODE solver's relative tolerance; by default 1e-8.
    atol
        Its absolute tolerance. By default this is 1e-12 times the size of the smallest state, or
        1e-16 if that is more.
    solver_steps
        The most steps of one simulation; by default 10,000, or more if its output times need it.
    max_step
        The longest step in time. By default there is a limit only if longer steps are seen to
        pass over a trigger, a pulse or an input.

    Returns
    -------
    pypesto.Problem
        Its only guess is the nominal values. It has three more attributes: `name` is that of the
        YAML file, or of its folder if the file is called `problem.yaml`; `source` is the path;
        and `remarks` says what was tidied, skipped or rewritten.

    Raises
    ------
    InputError
        If the problem has faults, each of which is listed with its file and row, or if the model
        cannot be compiled.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.load_petab("petab_examples/boarding_school/problem.yaml")
    >>> problem.name, problem.x_names
    ('boarding_school', ['I0', 'beta', 'gamma'])
    """
    _check_solver_settings(rtol, atol, solver_steps, max_step)
    petab_problem, summary, written = read_petab(path)
    source = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    limits = tuple(Change(kind="known_limit", name=name) for name in written.known_limits)
    facts = Facts(summary.name, source, lineage=Lineage(changes=limits))
    with importing() as said:
        folder = compiled_model(petab_problem, summary.name)
        objective = amici_objective(petab_problem, folder, folder.name)
        set_solver(objective, rtol, atol, solver_steps, max_step)
        problem = pypesto_problem(petab_problem, objective, facts)
        defaults = _choose_solver_settings(
            problem, atol=atol, solver_steps=solver_steps, max_step=max_step
        )
    warned = [*build_warnings(folder), *said.warnings]
    problem.written = replace(written, build=folder.name, solver_defaults=tuple(defaults.items()))
    problem.remarks = (*summary.remarks, *warning_remarks("the importer", warned, summary.remarks))
    return problem


@contextmanager
def importing() -> Iterator[Messages]:
    """Collect the importers' messages, and turn whatever they raise into an `InputError`."""
    with captured() as said, long_formulas(), np.errstate(divide="ignore"):
        try:
            yield said
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"AMICI and pyPESTO cannot import this problem. {type(error).__name__}: {error}"
            ) from error


def _check_solver_settings(
    rtol: float | None, atol: float | None, steps: int | None, max_step: float | None
) -> None:
    if max_step is not None and not (isinstance(max_step, Real) and 0 < max_step < np.inf):
        raise InputError(f"The longest step must be a time above 0, not {max_step!r}.")
    if rtol is not None and not (isinstance(rtol, Real) and 1e-15 <= rtol <= 0.01):
        raise InputError(f"The relative tolerance must lie between 1e-15 and 0.01, not {rtol!r}.")
    if atol is not None and not (isinstance(atol, Real) and 0 < atol < np.inf):
        raise InputError(f"The absolute tolerance must be a number above 0, not {atol!r}.")
    if steps is not None and not (isinstance(steps, Integral) and 1 <= steps <= 10**12):
        raise InputError(f"The solver's steps must be a count from 1 to 1e12, not {steps!r}.")


def amici_objective(
    petab_problem: Any, folder: Path | str, module: str, model: Any = None
) -> AmiciObjective:
    """On the module that is compiled in `folder` or, in v1, on a model that is loaded already."""
    objective = builder_for(petab_problem, folder, module).objective(model)
    return with_censoring(objective) if has_censored_rows(petab_problem) else objective


def set_solver(
    objective: AmiciObjective,
    rtol: float | None = None,
    atol: float | None = None,
    steps: float | None = None,
    max_step: float | None = None,
) -> None:
    solver = objective.amici_solver
    solver.set_relative_tolerance(float(rtol or solver.get_relative_tolerance()))
    solver.set_absolute_tolerance(float(atol or solver.get_absolute_tolerance()))
    solver.set_max_step_size(float(max_step or solver.get_max_step_size()))
    # For pyPESTO's own calls of the objective. Ours allow for their times and steps themselves.
    longest = solver.get_max_step_size() or np.inf
    needed = 5 * max(steps_for(edata, longest) for edata in objective.edatas)
    solver.set_max_steps(int(steps or max(solver.get_max_steps(), needed)))


def _choose_solver_settings(
    problem: pypesto.Problem, **given: float | None
) -> dict[str, float | None]:
    """Choose the settings that were not given from simulations at the guess, and return them."""
    objective, (box, layout, _) = next(parts_of(problem.objective)), read_space(problem)
    solver, [guess] = objective.amici_solver, guesses(problem, box)
    # A problem that we cannot simulate ourselves keeps AMICI's settings.
    with suppress(BlackBoxError):
        seconds = TraceOptions().simulation_seconds
        simulator, _ = read_amici(tables_of(objective), layout, box, [guess], seconds, check=False)
        simulator = part_to_survey(simulator)
        if given["max_step"] is None:
            choose_max_step(solver, simulator, guess)
        if given["atol"] is None:
            choose_absolute_tolerance(solver, simulator, guess)
    set_solver(objective, steps=given["solver_steps"])
    chosen = {
        "atol": solver.get_absolute_tolerance(),
        "solver_steps": solver.get_max_steps(),
        "max_step": solver.get_max_step_size() or None,
    }
    return {name: value for name, value in chosen.items() if given[name] is None}


def pypesto_problem(
    petab_problem: Any, objective: AmiciObjective, facts: Facts
) -> ProblemWithFacts:
    """As pyPESTO's importer makes it, but with every prior, and with one guess in the box."""
    table, fixed = frame_of(petab_problem, "parameter"), petab_problem.x_fixed_indices
    has_scales = reader_of(petab_problem).has_scales
    scales = list(table["parameterScale"]) if has_scales else ["lin"] * len(table)
    bases = np.array([LOG_BASES[scale] for scale in scales])
    lower, upper, nominal = (
        table[title].to_numpy(float) for title in ("lowerBound", "upperBound", "nominalValue")
    )
    start = np.where(np.isin(range(len(table)), fixed), nominal, nominal.clip(lower, upper))
    lower, upper, guess = (to_scaled(each, bases) for each in (lower, upper, start))
    rows = [each for each in enumerate(table.to_dict("records")) if each[0] not in fixed]
    terms = [prior.term(index) for index, row in rows if (prior := prior_of(row, OBJECTIVE))]
    priors = NegLogParameterPriors(list(filter(None, terms))) if any(terms) else None
    tables_of(objective).complete([guess, lower, upper])
    objective = portable_objective(objective)
    problem = ProblemWithFacts(
        AggregatedObjective([objective, priors]) if priors else objective,
        lower,
        upper,
        x_fixed_indices=fixed,
        x_fixed_vals=guess[fixed].tolist(),
        x_names=petab_problem.x_ids,
        x_scales=scales,
        x_priors_defs=priors,
        startpoint_method=PriorStartpoints(start_priors(petab_problem)),
        copy_objective=False,
        facts=facts,
    )
    box, layout, _ = read_space(problem)
    free = guess[layout.free]
    problem.set_x_guesses([layout.full(np.where(np.isnan(free), middle(box), free))])
    return problem
