import shutil
import socket
import sys
from pathlib import Path

import dask
import distributed
import pytest
from engines import jobs

from pypesto_identifiability.adapters.amici.portable import dumps
from pypesto_identifiability.adapters.engines.dask import DaskEngine
from pypesto_identifiability.adapters.engines.scheduler import Scheduler
from pypesto_identifiability.adapters.petab.load import load_petab
from pypesto_identifiability.core.errors import InputError
from pypesto_identifiability.core.tasks import TaskFailure

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler, and two spawned workers that have an empty cache and no compiler."""
    folder = tmp_path_factory.mktemp("dask")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        local_directory=str(folder),
        env={"PYPESTO_IDENT_CACHE": str(folder / "cache"), "CXX": "none", "PATH": ""},
        scheduler_kwargs={"allowed_failures": 0},
        **LOOPBACK,
    ) as cluster:
        yield cluster


@pytest.fixture
def engine(cluster):
    return DaskEngine(cluster.scheduler_address)


def test_workers_need_no_build_folder(engine, school, two_doses, examples, tmp_path, monkeypatch):
    build = Path(school.objective.amici_model.module.extension_path).parents[1]
    shutil.copytree(build, tmp_path / "cache" / build.name)
    monkeypatch.setenv("PYPESTO_IDENT_CACHE", str(tmp_path / "cache"))
    homeless = load_petab(examples / "boarding_school" / "problem.yaml")
    dumps(homeless.objective)  # From here on, this process has the build in memory.
    shutil.rmtree(tmp_path / "cache")
    with Scheduler(engine) as scheduler:
        for problem in homeless, two_doses:
            objective = problem.objective
            points = [problem.x_guesses[0] * factor for factor in (1, 1.01, 0.99, 1.02)]
            found = scheduler.run("model", objective, jobs.value_and_gradient, points)
            assert found == [jobs.value_and_gradient(objective, x) for x in points]
            files = scheduler.run("file", objective, jobs.model_file, range(4))
            assert jobs.model_file(objective, None) not in files
        assert scheduler.run("blas", None, jobs.blas_threads, [0]) == [{1}]


def test_each_worker_opens_what_is_shared_once(engine, tmp_path):
    shared = jobs.Tracked(tmp_path / "log")
    with Scheduler(engine) as scheduler:
        seen = {pair for _ in range(3) for pair in scheduler.run("s", shared, jobs.who, range(9))}
    assert len(seen) == len({worker for worker, _ in seen})
    assert jobs.lines(shared.log) == ["pickled"] + len(seen) * ["unpickled"]


def test_an_error_is_raised_and_frees_the_cluster(engine, cluster, tmp_path):
    with Scheduler(engine) as scheduler, pytest.raises(InputError, match="zero is refused"):
        scheduler.run("stage", tmp_path / "log", jobs.refuse_zero, range(400))
    jobs.wait_until(lambda: not cluster.scheduler.tasks)
    assert len(jobs.lines(tmp_path / "log")) < 399


def test_pypesto_can_optimize_through_a_client_that_stays_open(cluster, pypesto_fit):
    with distributed.Client(cluster) as client:
        assert pypesto_fit(DaskEngine(client)) == pypesto_fit(None)
        assert client.submit(abs, -1).result() == 1


def test_a_killed_worker_costs_only_its_own_task(engine, tmp_path):
    with Scheduler(engine) as scheduler:
        results = scheduler.run("stage", tmp_path / "log", jobs.die, ["a", "always", "b", "c"])
    assert results == ["a", TaskFailure("each Dask worker that took it died"), "b", "c"]


def test_a_lost_scheduler_is_explained():
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        Scheduler(DaskEngine(cluster.scheduler_address, timeout=1)) as scheduler,
    ):
        cluster.loop.add_callback(cluster.loop.call_later, 0.5, cluster.scheduler.close)
        for _ in range(2):
            with pytest.raises(InputError, match="Dask scheduler went away"):
                scheduler.run("stage", abs, jobs.apply, [1, 2])


def test_an_unreachable_scheduler_is_explained():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        engine = DaskEngine(f"tcp://127.0.0.1:{ours.getsockname()[1]}", timeout=0.5)
        with pytest.raises(InputError, match="No Dask scheduler answers"), Scheduler(engine):
            pass


@pytest.mark.parametrize("address", [None, " ", 8786])
def test_what_is_not_an_address_is_refused(address):
    with pytest.raises(InputError, match="needs a scheduler's address"):
        DaskEngine(address)


def test_a_missing_dask_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="pip install distributed"):
        DaskEngine("unused")
