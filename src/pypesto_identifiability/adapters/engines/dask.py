"""Workers of a Dask cluster."""

import logging
import pickle
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ...core.errors import InputError
from ...core.tasks import TaskFailure
from .base import Function, Stream, StreamingEngine, Workers
from .payload import Payload, Payloads, pack, work

logger = logging.getLogger(__name__)


class DaskEngine(StreamingEngine):
    """Runs tasks on a `dask.distributed` cluster. Pass it as `engine`.

    The workers get the compiled model with the problem, so they need no shared folder and no
    compiler. They do need the same versions of this package, pyPESTO and AMICI.

    Parameters
    ----------
    address_or_client : str or distributed.Client
        The address of a scheduler, such as "tcp://node1:8786", or a client, which is left open.
    timeout : float, default 10
        The seconds to wait for a scheduler at that address.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> data = [4.1, 5.6, 4.8, 5.3, 4.4, 5.9, 5.0, 4.9]
    >>> problem = pid.model_problem(lambda p: [p[0]] * 8, data, {"mean": (0, 10)}, sigma=0.6)
    >>> from distributed import Client
    >>> with Client(n_workers=1, processes=False, dashboard_address=None) as client:
    ...     result = pid.fit(problem, n_starts=2, engine=pid.DaskEngine(client))
    >>> result.optimize_result.x[0].round(2).tolist()
    [5.0]
    """

    def __init__(self, address_or_client: Any, *, timeout: float = 10.0):
        super().__init__()
        is_address = isinstance(address_or_client, str) and address_or_client.strip()
        if not (isinstance(address_or_client, _distributed().Client) or is_address):
            raise InputError(
                "DaskEngine needs a scheduler's address, such as tcp://node1:8786, "
                f"or a distributed.Client, not {address_or_client!r}."
            )
        self.address_or_client = address_or_client
        self.timeout = timeout

    def workers(self) -> Workers:
        if not isinstance(self.address_or_client, str):
            return _Cluster(self.address_or_client, owned=False)
        address = self.address_or_client.strip()
        try:
            client = _distributed().Client(address, timeout=self.timeout, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). "
                "Start one with `dask scheduler`, and give the address that it prints."
            ) from error
        return _Cluster(client, owned=True)


def _distributed() -> ModuleType:
    try:
        import distributed
    except ImportError as error:
        raise InputError("The Dask engine needs Dask: pip install distributed.") from error
    return distributed


class _Cluster(Workers):
    def __init__(self, client: Any, owned: bool):
        self._client = client
        self._owned = owned
        self._payloads = Payloads()
        self._sent: dict[str, Any] = {}

    def stream(self, shared: Any, function: Function, arguments: Mapping[int, Any]) -> Stream:
        try:
            if not self._client.nthreads():
                logger.warning("The Dask scheduler has no workers yet. Waiting for one.")
        except OSError as error:
            raise _lost(error) from error
        payload = self._payloads.of(shared)
        if payload.token not in self._sent:
            # Unlike scattered data, the result of a task outlives the worker that holds it.
            self._sent[payload.token] = self._client.submit(_hold, payload, pure=False)
        held = self._sent[payload.token]
        lost_keys = []
        for key, result in self._attempt(held, function, arguments):
            if isinstance(result, TaskFailure):
                lost_keys.append(key)
            else:
                yield key, result
        # Dask fails all tasks of a worker that dies, so each is tried again on its own.
        for key in lost_keys:
            yield from self._attempt(held, function, {key: arguments[key]})

    def _attempt(self, held: Any, function: Function, arguments: Mapping[int, Any]) -> Stream:
        distributed = _distributed()
        keys = {}
        try:
            for rank, (key, argument) in enumerate(arguments.items()):
                call = pack((function, argument))
                keys[self._client.submit(work, held, call, pure=False, priority=-rank)] = key
            for future in distributed.as_completed(keys, loop=self._client.loop):
                try:
                    result = pickle.loads(future.result())
                except distributed.KilledWorker:
                    result = TaskFailure("each Dask worker that took it died")
                except distributed.CancelledError as error:
                    raise _lost(error) from error
                yield keys.pop(future), result
                future.release()
        finally:
            for future in keys:
                future.release()

    def close(self) -> None:
        while self._sent:
            self._sent.popitem()[1].release()
        if self._owned:
            self._client.close()


def _lost(error: BaseException) -> InputError:
    return InputError(f"The Dask scheduler went away or cancelled the run: {error}")


def _hold(payload: Payload) -> Payload:
    return payload
