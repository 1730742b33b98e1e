from functools import cache
from pathlib import Path

import pytest
from needs import stop_without

import pypesto_identifiability as pid

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The folder of reference material that lies beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        stop_without("shared", f"the reference material is not at {folder}")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "petab_examples"


@pytest.fixture(scope="session")
def load_example(examples):
    """Loads an example by name, once. Tests must leave the problem as it is."""
    return cache(lambda name: pid.load_petab(examples / name / "problem.yaml"))


@pytest.fixture(scope="session")
def load_benchmark(shared):
    """Loads a published problem by its first author, once."""
    folder = shared / "petab-benchmarks"
    return cache(lambda author: pid.load_petab(next(folder.glob(f"{author}_*/*.yaml"))))


@pytest.fixture
def solves(monkeypatch):
    """A list that gets the starting time of each of our calls of AMICI's solver."""
    from pypesto_identifiability.adapters.amici import integrator

    starts, run = [], integrator.run_silently

    def recorded(model, solver, edata):
        starts.append(edata.t_start)
        return run(model, solver, edata)

    monkeypatch.setattr(integrator, "run_silently", recorded)
    return starts
