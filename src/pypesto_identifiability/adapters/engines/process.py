"""Worker processes on this machine.

They are our own, since the executors of `concurrent.futures` (Python 3.11) and of loky 3.7 cannot
lose a worker, which a crash in a solver or a lack of memory causes. In both, one death among four
workers failed all eight tasks of a stage. An executor for each worker would confine that, but it
then waited without end for a worker that was killed while it sent a large result.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from ...core.errors import InputError
from ...core.options import require_count
from ...core.tasks import TaskFailure
from .base import Function, Stream, StreamingEngine, Workers
from .payload import Payload, PayloadMissing, Payloads, dumps, pack, work

_STARTED = "started"
# More than any one machine has cores.
_MOST_PROCESSES = 4096
# The seconds after which a wait for the workers is interrupted, so that a time limit can act.
_LONGEST_WAIT = 0.5


class ProcessEngine(StreamingEngine):
    """Runs tasks in processes on this machine. Pass it as `engine`.

    If a worker dies, its task is tried once more, and no other task is lost. It also serves as the
    engine of pyPESTO's own functions.

    Parameters
    ----------
    n_procs : int, optional
        The largest number of workers. By default, the cores that this process may use.
    method : {"fork", "spawn", "forkserver"}, optional
        How workers start, by default as Python chooses for the platform. Unless they are forked,
        a script must do its work under `if __name__ == "__main__":`.

    Notes
    -----
    The problem is sent with cloudpickle, so lambdas and closures work, but open files and locks do
    not. Unlike pyPESTO's engines, this one can send an AMICI objective that was built without HDF5,
    as pip builds it. Ctrl-C kills the workers at once.

    Of pyPESTO's `MultiProcessEngine` and `MultiThreadEngine` we take only the settings, since they
    return nothing until their last task has ended. Threads share whatever `copy.deepcopy` does not
    copy, so use processes if your objective keeps state in a closure. Any other engine runs the
    tasks itself, and a checkpoint then saves them only at the end of each stage.

    A task whose second try dies too is reported as failed. An exception in a task stops the run.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> data = [4.1, 5.6, 4.8, 5.3, 4.4, 5.9, 5.0, 4.9]
    >>> problem = pid.model_problem(lambda p: [p[0]] * 8, data, {"mean": (0, 10)}, sigma=0.6)
    >>> result = pid.fit(problem, n_starts=4, engine=pid.ProcessEngine(2))
    >>> result.optimize_result.x[0].round(2).tolist()
    [5.0]
    """

    def __init__(self, n_procs: int | None = None, method: str | None = None):
        super().__init__()
        if n_procs is not None:
            require_count("The number of processes", n_procs, 1, _MOST_PROCESSES)
        methods = multiprocessing.get_all_start_methods()
        if method is not None and method not in methods:
            raise InputError(f"The start method must be one of {methods}, not {method!r}.")
        self.n_procs = _usable_cores() if n_procs is None else int(n_procs)
        self.method = method

    def workers(self) -> Workers:
        return _Pool(self.n_procs, self.method)


def _usable_cores() -> int:
    # A batch system grants a job only some of the machine's cores.
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Worker:
    """A process with a pipe of its own, so that its death leaves no shared queue locked."""

    def __init__(self, context: Any):
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_worker_main, args=(far_end,), daemon=True)
        self.process.start()
        far_end.close()
        self.started = False
        self.tokens: set[str] = set()

    def send(self, payload: Payload, call: bytes) -> None:
        with suppress(OSError):  # A death shows when the answer is read.
            self.pipe.send(
                (payload.token_only() if payload.token in self.tokens else payload, call)
            )
        self.tokens.add(payload.token)

    def receive(self) -> bytes | str | BaseException | None:
        """The next message, or None if the process is dead."""
        with suppress(EOFError, OSError):
            if self.pipe.poll():
                return self.pipe.recv()
        return None

    def kill(self) -> int:
        """End the process, and return its exit code."""
        self.process.kill()
        self.process.join()
        self.pipe.close()
        return self.process.exitcode


class _Pool(Workers):
    def __init__(self, size: int, method: str | None):
        self._size = size
        self._context = multiprocessing.get_context(method)
        self._payloads = Payloads()
        self._workers: list[_Worker] = []

    def stream(self, shared: Any, function: Function, arguments: Mapping[int, Any]) -> Stream:
        payload = self._payloads.of(shared)
        waiting = deque(arguments)
        running: dict[_Worker, int] = {}
        retried: set[int] = set()
        for worker in [each for each in self._workers if not each.process.is_alive()]:
            self._workers.remove(worker)  # It died between stages, which is no task's fault.
            worker.kill()
        try:
            while waiting or running:
                while len(self._workers) < min(self._size, len(waiting) + len(running)):
                    self._workers.append(_Worker(self._context))
                for worker in self._workers:
                    if waiting and worker not in running:
                        key = running[worker] = waiting.popleft()
                        worker.send(payload, pack((function, arguments[key])))
                while not (ready := _answered_or_dead(running)):
                    self.while_waiting()
                for worker in ready:
                    message = worker.receive()
                    if message == _STARTED:
                        worker.started = True
                        continue
                    key = running.pop(worker)
                    if isinstance(message, bytes):
                        yield key, pickle.loads(message)
                    elif isinstance(message, PayloadMissing):
                        worker.tokens.clear()
                        waiting.appendleft(key)
                    elif isinstance(message, BaseException):
                        raise message
                    else:
                        failure = self._remove_dead(worker)
                        if key in retried:
                            yield key, failure
                        else:
                            retried.add(key)
                            waiting.appendleft(key)
        except BaseException:
            self.close()
            raise

    def _remove_dead(self, worker: _Worker) -> TaskFailure:
        worker.process.join(timeout=5)  # Its pipe closes before its exit code is there.
        code = worker.kill()
        self._workers.remove(worker)
        if code < 0:
            return TaskFailure(f"its worker was ended by signal {-code}, {signal.strsignal(-code)}")
        if not worker.started:
            raise InputError(
                "A worker process could not start. Unless workers are forked, they import the "
                'main script: put its work under `if __name__ == "__main__":`.'
            )
        return TaskFailure(f"its worker exited with code {code}")

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()
        while self._workers:
            self._workers.pop().kill()


def _answered_or_dead(workers: Mapping[_Worker, int]) -> list[_Worker]:
    """Wait a while for some workers to answer or to die."""
    ends = [end for each in workers for end in (each.pipe, each.process.sentinel)]
    ready = wait(ends, _LONGEST_WAIT)
    return [each for each in workers if each.pipe in ready or each.process.sentinel in ready]


def _worker_main(pipe: Connection) -> None:
    """The main thread of a worker, which ends it when the parent is gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer.
    parent = multiprocessing.parent_process()
    assert parent is not None
    if sys.platform == "linux":
        import fcntl

        # The kernel kills us when the parent's end of this pipe closes, which works even while
        # compiled code holds the interpreter's lock.
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
    # Tasks get a new thread, since OpenMP hangs in one that had used it before a fork.
    threading.Thread(target=_run_tasks, args=(pipe,), daemon=True).start()
    parent.join()
    os._exit(1)


def _run_tasks(pipe: Connection) -> None:
    try:
        pipe.send(_STARTED)
        while True:
            payload, call = pipe.recv()
            try:
                answer = pickle.dumps(work(payload, call))
            except BaseException as error:
                answer = _pickled_error(error)
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()  # Workers are killed, so nothing else would write it.
            pipe.send_bytes(answer)
    finally:
        os._exit(1)


def _pickled_error(error: BaseException) -> bytes:
    origin = "In a worker process:\n" + "".join(traceback.format_exception(error))
    error.add_note(origin)
    try:
        pickled = dumps(error)
        pickle.loads(pickled)
    except Exception:
        return dumps(RuntimeError(origin))
    return pickled
