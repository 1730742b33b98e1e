"""Hold BLAS to one thread: workers then neither crowd each other nor round differently."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

import scipy.linalg  # noqa: F401  # Only a loaded library can be limited, and SciPy has its own.
from threadpoolctl import ThreadpoolController


class _Limit:
    """The limit belongs to the whole process, so the last of its users lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.applied = ExitStack()


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_limit, "lock", threading.Lock()))


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """The search is slow, and is repeated only after an import."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _limit.lock:
        if _limit.users == 0:
            _limit.applied.enter_context(_libraries(len(sys.modules)).limit(limits=1))
        _limit.users += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.users -= 1
            if _limit.users == 0:
                _limit.applied.close()
