"""From PEtab files to a pyPESTO problem."""

import os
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


def load_petab(path: str | os.PathLike[str]) -> pypesto.Problem:
    """Read and check a PEtab problem (v1 or v2), and compile its model unless it is cached.

    The nominal values are the problem's only guess. `problem.name` is the name of the YAML file,
    or of its folder if the file is called `problem.yaml`.
    """
    petab_problem, summary = read_petab(path)
    with captured_errors():
        try:
            problem = _import(petab_problem, summary.name)
        except InputError:
            raise
        except Exception as error:  # the stack refuses a feature with any kind of exception
            raise InputError(
                f"AMICI and pyPESTO cannot import this problem. {type(error).__name__}: {error}"
            ) from error
    problem.set_x_guesses(_nominal_guesses(petab_problem, problem))
    problem.name = summary.name
    return problem


def _import(petab_problem: Any, name: str) -> pypesto.Problem:
    folder = compiled_model(petab_problem, name)
    importer = PetabImporter(
        petab_problem, output_folder=str(folder), model_name=folder.name, validate_petab=False
    )
    objective = importer.create_objective_creator().create_objective(guess_steadystate=False)
    return importer.create_problem(portable_objective(objective))


def _nominal_guesses(petab_problem: Any, problem: pypesto.Problem) -> np.ndarray:
    """One full vector in the box. A missing value becomes the middle of its scaled bounds."""
    is_v2 = isinstance(petab_problem, petab.v2.Problem)
    guess = np.array(petab_problem.x_nominal if is_v2 else petab_problem.x_nominal_scaled, float)
    free = guess[problem.x_free_indices]
    free = np.where(np.isnan(free), (problem.lb + problem.ub) / 2, free)
    guess[problem.x_free_indices] = np.clip(free, problem.lb, problem.ub)
    return guess[np.newaxis]
