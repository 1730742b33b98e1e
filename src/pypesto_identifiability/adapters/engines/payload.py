"""The large object that the tasks of a stage share, on its way to workers and once there."""

import pickle
import sys
import sysconfig
import threading
import uuid
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

import cloudpickle

from ...core.errors import InputError
from .blas import one_blas_thread

# Workers of a cluster outlive our runs, so they keep only the latest problems.
_KEPT_PER_THREAD = 4


@dataclass(frozen=True)
class Payload:
    """A pickled object, or only its token for a worker that has it already."""

    token: str
    versions: str
    content: bytes | None

    def token_only(self) -> "Payload":
        return replace(self, content=None)


class PayloadMissing(Exception):
    """A worker got the token of a payload that it does not hold."""


class Payloads:
    """Pickles each object once."""

    def __init__(self) -> None:
        # Holding the object keeps its id from being reused.
        self._packed: dict[int, tuple[object, Payload]] = {}

    def of(self, shared: object) -> Payload:
        if id(shared) not in self._packed:
            self._packed[id(shared)] = shared, Payload(uuid.uuid4().hex, _versions(), pack(shared))
        return self._packed[id(shared)][1]


class _Opened(threading.local):
    def __init__(self) -> None:
        self.objects: dict[str, object] = {}


_opened = _Opened()


def dumps(value: object) -> bytes:
    """Pickle anything, closures and AMICI's objects included."""
    if sys.modules.get("amici") is None:
        # Then none of its objects can exist, and a plain Python model is no reason to import it.
        return cloudpickle.dumps(value)
    from ..amici import portable

    return portable.dumps(value)


def pack(value: object) -> bytes:
    try:
        return dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The problem cannot be sent to other processes: {error}. Keep open files, locks "
            "and the like out of the objective, or run it without an engine."
        ) from error


def work(payload: Payload, call: bytes) -> bytes:
    """Run a pickled `(function, argument)` on a worker, and return the pickled result."""
    shared = _open(payload)
    function, argument = pickle.loads(call)
    with one_blas_thread():
        return dumps(function(shared, argument))


def forget_payloads() -> None:
    """Drop what this thread has opened."""
    _opened.objects.clear()


def _open(payload: Payload) -> Any:
    objects = _opened.objects
    if payload.token not in objects:
        if payload.content is None:
            raise PayloadMissing
        if payload.versions != _versions():
            raise InputError(
                f"A worker has {_versions()}, and this process has {payload.versions}. "
                "Install the same versions on both."
            )
        if len(objects) == _KEPT_PER_THREAD:
            del objects[next(iter(objects))]
        objects[payload.token] = pickle.loads(payload.content)
    objects[payload.token] = objects.pop(payload.token)  # Now the most recently used.
    return objects[payload.token]


@cache
def _versions() -> str:
    names = ("pypesto-identifiability", "pypesto", "amici")
    packages = ", ".join(f"{name} {version(name)}" for name in names)
    return f"Python {sysconfig.get_python_version()}, {packages}"
