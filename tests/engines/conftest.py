import os
from pathlib import Path

import numpy as np
import pypesto.optimize
import pytest

from pypesto_identifiability.adapters.petab.load import load_petab


@pytest.fixture(scope="session")
def environment():
    """For processes that must import `engines.jobs`."""
    return os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}


@pytest.fixture(scope="session")
def school(examples):
    return load_petab(examples / "boarding_school" / "problem.yaml")


@pytest.fixture(scope="session")
def two_doses(examples):
    return load_petab(examples / "two_doses" / "problem.yaml")


@pytest.fixture(scope="session")
def pypesto_fit(school):
    """The objectives that a short multistart of pyPESTO reaches on an engine."""

    def fit(engine):
        np.random.seed(0)
        optimizer = pypesto.optimize.ScipyOptimizer(options={"maxiter": 5})
        result = pypesto.optimize.minimize(
            school, optimizer, n_starts=3, engine=engine, progress_bar=False
        )
        return result.optimize_result.fval

    return fit
