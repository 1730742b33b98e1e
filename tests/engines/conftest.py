import os
from pathlib import Path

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
