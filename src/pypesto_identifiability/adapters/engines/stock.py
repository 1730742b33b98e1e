"""Workers for pyPESTO's own engines, and for any other."""

import copy
import pickle
import threading
from collections import deque
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from typing import Any

from pypesto.engine import Engine, Task

from ...core.errors import InputError
from .base import Function, Stream, Workers
from .payload import Payload, PayloadMissing, Payloads, forget_payloads, pack, work


class InlineWorkers(Workers):
    """The calling thread."""

    def stream(self, shared: Any, function: Function, arguments: Mapping[int, Any]) -> Stream:
        for key, argument in arguments.items():
            yield key, function(shared, argument)


class ThreadWorkers(Workers):
    """Threads, each with its own copy of what is shared."""

    def __init__(self, n_threads: int):
        self._pool = ThreadPoolExecutor(n_threads)
        self._copying = threading.Lock()
        # Holding the original keeps its id from being reused.
        self._copies: dict[tuple[int, int], tuple[Any, Any]] = {}

    def stream(self, shared: Any, function: Function, arguments: Mapping[int, Any]) -> Stream:
        def call(argument: Any) -> Any:
            return function(self._copy_of(shared), argument)

        keys = {self._pool.submit(call, argument): key for key, argument in arguments.items()}
        try:
            for future in as_completed(keys):
                yield keys[future], future.result()
        finally:
            for future in keys:
                future.cancel()

    def _copy_of(self, shared: Any) -> Any:
        owner = threading.get_ident(), id(shared)
        if owner not in self._copies:
            with self._copying:
                self._copies[owner] = shared, copy.deepcopy(shared)
        return self._copies[owner][1]

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class MPIWorkers(Workers):
    """The ranks that `MPIPoolEngine` would use. Each asks for a payload when it lacks it."""

    def __init__(self) -> None:
        from mpi4py import MPI
        from mpi4py.futures import MPIPoolExecutor

        if MPI.COMM_WORLD.Get_rank() != 0:
            raise InputError(
                "Every MPI rank is running the whole analysis. Start it through mpi4py's pool: "
                "mpiexec -n N python -m mpi4py.futures SCRIPT"
            )
        self._pool = MPIPoolExecutor()
        self._payloads = Payloads()

    def stream(self, shared: Any, function: Function, arguments: Mapping[int, Any]) -> Stream:
        payload = self._payloads.of(shared)
        waiting = deque((key, payload.token_only()) for key in arguments)
        running: dict[Future[bytes], int] = {}
        while waiting or running:
            # With no queue in the pool, a payload goes to the rank that has just asked for it.
            while waiting and len(running) < self._pool.num_workers:
                key, sent = waiting.popleft()
                running[self._pool.submit(work, sent, pack((function, arguments[key])))] = key
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                key = running.pop(future)
                if isinstance(future.exception(), PayloadMissing):
                    waiting.appendleft((key, payload))
                else:
                    yield key, pickle.loads(future.result())

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class EngineWorkers(Workers):
    """Any engine, through `execute` alone."""

    def __init__(self, engine: Engine):
        self._engine = engine
        self._payloads = Payloads()

    def stream(self, shared: Any, function: Function, arguments: Mapping[int, Any]) -> Stream:
        payload = self._payloads.of(shared)
        tasks = [
            _PickledTask(payload, pack((function, argument))) for argument in arguments.values()
        ]
        results = self._engine.execute(tasks, progress_bar=False)
        yield from zip(arguments, map(pickle.loads, results), strict=True)

    def close(self) -> None:
        forget_payloads()


class _PickledTask(Task):
    def __init__(self, payload: Payload, call: bytes):
        super().__init__()
        self.payload = payload
        self.call = call

    def execute(self) -> bytes:
        return work(self.payload, self.call)
