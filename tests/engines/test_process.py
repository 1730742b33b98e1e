import copy
import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from engines import jobs
from pypesto.engine import MultiProcessEngine, Task

from pypesto_identifiability.adapters.engines.process import ProcessEngine
from pypesto_identifiability.adapters.engines.scheduler import Scheduler
from pypesto_identifiability.core.errors import InputError
from pypesto_identifiability.core.tasks import TaskFailure

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="relies on the Linux kernel")

HANGING_RUN = """
import sys
from engines import jobs
from pypesto_identifiability.adapters.engines.process import ProcessEngine
from pypesto_identifiability.adapters.engines.scheduler import Scheduler

with Scheduler(ProcessEngine(2, sys.argv[2])) as scheduler:
    scheduler.run("stage", sys.argv[1], jobs.hang_in_c, range(10))
"""


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("engine", [ProcessEngine(2, "fork"), MultiProcessEngine(2, "fork")])
def test_a_killed_worker_costs_only_its_own_task(engine, tmp_path):
    log = tmp_path / "log"
    with Scheduler(engine) as scheduler:
        results = scheduler.run("stage", log, jobs.die, ["a", "always", "b", "once", "exit", "c"])
    assert results == [
        "a",
        TaskFailure(f"its worker was ended by signal 9, {signal.strsignal(9)}"),
        "b",
        "once",
        TaskFailure("its worker exited with code 3"),
        "c",
    ]
    assert sorted(jobs.lines(log)) == sorted(["a", "b", "c", *2 * ["always", "once", "exit"]])
    assert multiprocessing.active_children() == []


def test_a_death_between_stages_does_not_use_up_the_retry(tmp_path):
    with Scheduler(ProcessEngine(1, "fork")) as scheduler:
        [pid] = scheduler.run("stage", lambda _: os.getpid(), jobs.apply, [0])
        os.kill(pid, signal.SIGKILL)
        jobs.wait_until(lambda: not multiprocessing.active_children())
        assert scheduler.run("stage", tmp_path / "log", jobs.die, ["once"]) == ["once"]


@linux_only
@pytest.mark.parametrize(
    ("ending", "method"), [("ctrl-c", "fork"), ("kill", "fork"), ("kill", "forkserver")]
)
def test_no_worker_outlives_its_parent_even_in_c_code(ending, method, tmp_path, environment):
    log = tmp_path / "log"
    parent = subprocess.Popen(
        [sys.executable, "-c", HANGING_RUN, log, method],
        env=environment,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        jobs.wait_until(lambda: len(jobs.lines(log)) == 2)
        workers = [psutil.Process(int(pid)) for pid in jobs.lines(log)]
        if ending == "ctrl-c":
            os.killpg(parent.pid, signal.SIGINT)
        else:
            parent.kill()
        _, errors = parent.communicate(timeout=60)
        jobs.wait_until(lambda: all(map(is_gone, workers)), seconds=60)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(parent.pid, signal.SIGKILL)
    assert errors.count("KeyboardInterrupt") == (ending == "ctrl-c")
    assert len(jobs.lines(log)) == 2


def test_a_model_that_has_used_openmp_still_runs_after_a_fork(two_doses):
    objective, x = copy.deepcopy(two_doses.objective), two_doses.x_guesses[0]
    objective.calculator.petab_simulator.num_threads = 2
    expected = objective(x)

    def evaluate(x):
        signal.alarm(30)  # Turns a hang into a dead worker.
        return objective(x)

    with Scheduler(ProcessEngine(1, "fork")) as scheduler:
        assert scheduler.run("stage", evaluate, jobs.apply, [x]) == [pytest.approx(expected)]


def test_a_script_without_a_main_guard_is_explained(tmp_path, environment):
    script = tmp_path / "script.py"
    script.write_text(HANGING_RUN.replace("ProcessEngine(2,", "ProcessEngine(1,"))
    command = [sys.executable, script, tmp_path / "log", "spawn"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
    assert "InputError: A worker process could not start" in run.stderr.splitlines()[-1]


def test_workers_get_again_what_they_have_dropped():
    shared = [[number] for number in range(7)]
    with Scheduler(ProcessEngine(1, "fork")) as scheduler:
        found = [scheduler.run("s", each, list.__getitem__, [0]) for each in shared + shared]
    assert found == shared + shared


def test_an_error_brings_its_traceback(tmp_path):
    with Scheduler(ProcessEngine(1)) as scheduler, pytest.raises(InputError) as caught:
        scheduler.run("stage", tmp_path / "log", jobs.refuse_zero, [0])
    assert str(caught.value) == "zero is refused"
    assert "in refuse_zero" in caught.value.__notes__[0]


def test_an_error_that_cannot_be_unpickled_is_still_told():
    class Awkward(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def fail(argument):
        raise Awkward("this", "that")

    with Scheduler(ProcessEngine(1)) as scheduler, pytest.raises(RuntimeError, match="this and"):
        scheduler.run("stage", fail, jobs.apply, [0])


def test_pypesto_can_optimize_on_it(pypesto_fit):
    assert pypesto_fit(ProcessEngine(2)) == pypesto_fit(None)


def test_pypesto_is_told_of_a_lost_task():
    class Fatal(Task):
        def execute(self):
            os._exit(3)

    assert ProcessEngine(1).execute([]) == []
    with pytest.raises(RuntimeError, match="exited with code 3"):
        ProcessEngine(1).execute([Fatal()])


@linux_only
def test_the_default_is_the_cores_that_we_may_use():
    cores = os.sched_getaffinity(0)
    assert ProcessEngine().n_procs == len(cores)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert ProcessEngine().n_procs == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize("settings", [{"n_procs": 0}, {"n_procs": 1.5}, {"method": "threads"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match="must be"):
        ProcessEngine(**settings)
