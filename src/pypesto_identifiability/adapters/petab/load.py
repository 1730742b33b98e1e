"""From PEtab files to a pyPESTO problem."""

import os
from numbers import Integral, Real
from typing import Any

import numpy as np
import petab.v2
import pypesto
from pypesto.petab import PetabImporter

from ...core.errors import InputError
from ..amici.portable import portable_objective
from .assemble import captured_errors
from .build import compiled_model
from .check import read_petab


def load_petab(
    path: str | os.PathLike[str],
    *,
    rtol: float | None = None,
    atol: float | None = None,
    solver_steps: int | None = None,
) -> pypesto.Problem:
    """Read and check a PEtab problem (v1 or v2), and compile its model unless it is cached.

    The nominal values are the problem's only guess. `problem.name` is the name of the YAML file,
    or of its folder if the file is called `problem.yaml`. `rtol`, `atol` and `solver_steps` are
    the solver's tolerances and its limit on steps; by default they are AMICI's.
    """
    _check_solver_settings(rtol, atol, solver_steps)
    petab_problem, summary = read_petab(path)
    with captured_errors():
        try:
            problem = _import(petab_problem, summary.name, rtol, atol, solver_steps)
        except InputError:
            raise
        except Exception as error:  # the stack refuses a feature with any kind of exception
            raise InputError(
                f"AMICI and pyPESTO cannot import this problem. {type(error).__name__}: {error}"
            ) from error
    problem.set_x_guesses(_nominal_guesses(petab_problem, problem))
    problem.name, problem.remarks = summary.name, summary.remarks
    return problem


def _check_solver_settings(rtol: float | None, atol: float | None, steps: int | None) -> None:
    if rtol is not None and not (isinstance(rtol, Real) and 1e-15 <= rtol <= 0.01):
        raise InputError(f"The relative tolerance must lie between 1e-15 and 0.01, not {rtol!r}.")
    if atol is not None and not (isinstance(atol, Real) and 0 < atol < np.inf):
        raise InputError(f"The absolute tolerance must be a number above 0, not {atol!r}.")
    if steps is not None and not (isinstance(steps, Integral) and 1 <= steps <= 10**12):
        raise InputError(f"The solver's steps must be a count from 1 to 1e12, not {steps!r}.")


def _import(
    petab_problem: Any, name: str, rtol: float | None, atol: float | None, steps: int | None
) -> pypesto.Problem:
    folder = compiled_model(petab_problem, name)
    importer = PetabImporter(
        petab_problem, output_folder=str(folder), model_name=folder.name, validate_petab=False
    )
    objective = importer.create_objective_creator().create_objective(guess_steadystate=False)
    solver = objective.amici_solver
    solver.set_relative_tolerance(float(rtol or solver.get_relative_tolerance()))
    solver.set_absolute_tolerance(float(atol or solver.get_absolute_tolerance()))
    # For pyPESTO's own calls of the objective. Ours allow for their output times themselves.
    outputs = max(edata.nt() for edata in objective.edatas)
    solver.set_max_steps(int(steps or max(solver.get_max_steps(), 10 * outputs)))
    return importer.create_problem(portable_objective(objective))


def _nominal_guesses(petab_problem: Any, problem: pypesto.Problem) -> np.ndarray:
    """One full vector in the box. A missing value becomes the middle of its scaled bounds."""
    is_v2 = isinstance(petab_problem, petab.v2.Problem)
    guess = np.array(petab_problem.x_nominal if is_v2 else petab_problem.x_nominal_scaled, float)
    free = guess[problem.x_free_indices]
    free = np.where(np.isnan(free), (problem.lb + problem.ub) / 2, free)
    guess[problem.x_free_indices] = np.clip(free, problem.lb, problem.ub)
    return guess[np.newaxis]
