import threading
from dataclasses import replace

import numpy as np
import pytest
from engines import jobs
from hypothesis import given, settings
from hypothesis import strategies as st
from pypesto.engine import MultiProcessEngine, MultiThreadEngine, SingleCoreEngine
from threadpoolctl import threadpool_limits

from pypesto_identifiability.adapters.engines.payload import Payloads, pack, work
from pypesto_identifiability.adapters.engines.process import ProcessEngine
from pypesto_identifiability.adapters.engines.scheduler import Scheduler
from pypesto_identifiability.core.errors import InputError


class OwnThreads(MultiThreadEngine):
    pass


class OwnProcesses(MultiProcessEngine):
    pass


STREAMING = {
    "none": None,
    "single": SingleCoreEngine(),
    "threads": MultiThreadEngine(2),
    "pypesto-fork": MultiProcessEngine(2, "fork"),
    "fork": ProcessEngine(2, "fork"),
}
ENGINES = STREAMING | {"own-threads": OwnThreads(2), "own-processes": OwnProcesses(2, "fork")}


def each(engines):
    return pytest.mark.parametrize("engine", engines.values(), ids=engines)


@each(ENGINES | {"pypesto-spawn": MultiProcessEngine(1, "spawn")})
def test_every_engine_gives_the_same_bits(engine, school, two_doses):
    matrix = np.random.default_rng(0).normal(size=(200, 200))
    with threadpool_limits(1):
        solutions = [jobs.solve(matrix, seed) for seed in range(3)]
    offset = 10
    with threadpool_limits(2), Scheduler(engine) as scheduler:
        assert scheduler.run("closure", lambda x: x + offset, jobs.apply, [1, 2, 3]) == [11, 12, 13]
        assert scheduler.run("nothing", None, jobs.apply, []) == []
        assert scheduler.run("solve", matrix, jobs.solve, range(3), [1, 3, 2]) == solutions
        assert scheduler.run("blas", None, jobs.blas_threads, range(2)) == [{1}, {1}]
        for problem in school, two_doses:
            points = [problem.x_guesses[0] * factor for factor in (1, 1.01, 0.99)]
            expected = [jobs.value_and_gradient(problem.objective, x) for x in points]
            found = scheduler.run("model", problem.objective, jobs.value_and_gradient, points)
            assert found == expected


@each(ENGINES)
def test_the_blas_setting_is_restored_even_after_an_error(engine, tmp_path):
    with threadpool_limits(2):
        before = jobs.blas_threads()
        with pytest.raises(InputError, match="zero is refused"), Scheduler(engine) as scheduler:
            scheduler.run("stage", tmp_path / "log", jobs.refuse_zero, [0])
        assert jobs.blas_threads() == before != {1}


@each(STREAMING)
def test_an_error_does_not_wait_for_the_queue(engine, tmp_path):
    with Scheduler(engine) as scheduler:
        with pytest.raises(InputError, match="zero is refused"):
            scheduler.run("stage", tmp_path / "log", jobs.refuse_zero, range(2000))
        assert scheduler.run("next", abs, jobs.apply, [-1, -2, -3]) == [1, 2, 3]
    assert len(jobs.lines(tmp_path / "log")) < 1000


@each(ENGINES)
def test_an_interrupt_passes_through(engine):
    def interrupt(argument):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), Scheduler(engine) as scheduler:
        scheduler.run("stage", interrupt, jobs.apply, [1])


@pytest.mark.parametrize("engine", [None, SingleCoreEngine()])
def test_one_core_makes_no_copy(engine, tmp_path):
    shared = jobs.Tracked(tmp_path / "log")
    with Scheduler(engine) as scheduler:
        [(_, identity)] = scheduler.run("stage", shared, jobs.who, [0])
    assert identity == shared.identity
    assert jobs.lines(shared.log) == []


@pytest.mark.parametrize("name", ["threads", "pypesto-fork", "fork"])
def test_each_worker_has_one_copy_of_its_own_for_all_stages(name, tmp_path):
    shared = jobs.Tracked(tmp_path / "log")
    with Scheduler(ENGINES[name]) as scheduler:
        seen = {pair for _ in range(3) for pair in scheduler.run("s", shared, jobs.who, range(9))}
    workers, copies = map(set, zip(*seen, strict=True))
    assert len(seen) == len(workers) == len(copies) == 2
    assert shared.identity not in copies
    assert jobs.lines(shared.log).count("unpickled") == 2
    assert jobs.lines(shared.log).count("pickled") == (2 if name == "threads" else 1)


@pytest.mark.parametrize("name", ["own-threads", "own-processes"])
def test_another_engine_gets_one_pickle_that_each_worker_opens_once(name, tmp_path):
    shared = jobs.Tracked(tmp_path / "log")
    with Scheduler(ENGINES[name]) as scheduler:
        seen = set(scheduler.run("stage", shared, jobs.who, range(12)))
    workers, copies = map(set, zip(*seen, strict=True))
    assert len(workers) == len(copies) == jobs.lines(shared.log).count("unpickled")
    assert jobs.lines(shared.log).count("pickled") == 1


@each({"none": None, "thread": MultiThreadEngine(1), "fork": ProcessEngine(1, "fork")})
def test_heavier_tasks_start_first(engine, tmp_path):
    log = tmp_path / "log"
    with Scheduler(engine) as scheduler:
        results = scheduler.run("stage", log, jobs.logged_square, range(4), [1, 5, 1, 9])
    assert results == [0, 1, 4, 9]
    assert jobs.lines(log) == ["3", "1", "0", "2"]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.integers(), st.floats()), max_size=12))
def test_weights_never_change_the_results(tasks):
    arguments, weights = [task[0] for task in tasks], [task[1] for task in tasks]
    with Scheduler(MultiThreadEngine(3)) as scheduler:
        results = scheduler.run("stage", str, jobs.apply, arguments, weights)
    assert results == [str(argument) for argument in arguments]


def test_the_progress_bar_counts_on_stderr_without_a_thread(capsys):
    threads, came = set(threading.enumerate()), []
    with Scheduler(ProcessEngine(2, "fork"), progress_bar=True) as scheduler:

        def arrived(index, result):
            came.append((index, result))
            scheduler.bars.show("trace [/k1]", len(came), 7)

        scheduler.run("stage", abs, jobs.apply, range(3), arrived=arrived)
        scheduler.run("stage", abs, jobs.apply, range(4), arrived=arrived)
        assert set(threading.enumerate()) <= threads
    assert sorted(came[3:]) == [(index, index) for index in range(4)]
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "trace [/k1]" in printed.err
    assert "7/7" in printed.err


def test_nothing_is_printed_by_default(capsys):
    with Scheduler(None) as scheduler:
        scheduler.run("stage", abs, jobs.apply, range(3))
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("engine", [4, "dask", MultiProcessEngine])
def test_what_is_not_an_engine_is_refused(engine):
    with pytest.raises(InputError, match="must be a pyPESTO engine"):
        Scheduler(engine)


def test_a_problem_that_cannot_be_pickled_is_explained():
    with Scheduler(ProcessEngine(1)) as scheduler, pytest.raises(InputError, match=r"sent.*lock"):
        scheduler.run("stage", threading.Lock(), jobs.apply, [1])


def test_a_worker_with_other_versions_refuses_the_work():
    payload = Payloads().of(abs)
    foreign = replace(payload, versions=payload.versions.replace("amici ", "amici 0."))
    with pytest.raises(InputError, match="Install the same versions"):
        work(foreign, pack((jobs.apply, -1)))
