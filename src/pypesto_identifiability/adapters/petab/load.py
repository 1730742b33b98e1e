"""From PEtab files to a pyPESTO problem."""

import logging
import os
from pathlib import Path

import numpy as np
import petab.v1
import petab.v2
import pypesto
from petab.versions import get_major_version
from pypesto.petab import PetabImporter

from .build import compiled_model


def load_petab(path: str | os.PathLike[str]) -> pypesto.Problem:
    """Read and check a PEtab problem (v1 or v2), and compile its model unless it is cached."""
    path = Path(path).absolute()
    name = path.parent.name if path.stem == "problem" else path.stem
    version = get_major_version(str(path))
    tables = (petab.v1 if version == 1 else petab.v2).Problem.from_yaml(str(path))
    logging.disable(logging.WARNING)
    try:
        folder = compiled_model(tables, name)
        importer = PetabImporter(
            tables, output_folder=str(folder), model_name=folder.name, validate_petab=False
        )
        objective = importer.create_objective_creator().create_objective(guess_steadystate=False)
        nominal = tables.x_nominal_scaled if version == 1 else tables.x_nominal
        problem = importer.create_problem(objective, x_guesses=np.array([nominal], dtype=float))
    finally:
        logging.disable(logging.NOTSET)
    problem.name = name
    return problem
