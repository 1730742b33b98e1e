"""Task functions, in a module that any worker can import."""

import ctypes
import os
import signal
import threading
import time
import uuid
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from pypesto_identifiability.core.errors import InputError


class Tracked:
    """Writes a line to its log whenever it is pickled or unpickled."""

    def __init__(self, log):
        self.log = Path(log)
        self.identity = uuid.uuid4().hex

    def __getstate__(self):
        note(self.log, "pickled")
        return {"log": self.log}

    def __setstate__(self, state):
        self.__init__(state["log"])
        note(self.log, "unpickled")


def note(log, line):
    with open(log, "a") as file:
        file.write(f"{line}\n")


def lines(log):
    return log.read_text().splitlines() if log.exists() else []


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def apply(shared, argument):
    return shared(argument)


def who(shared, argument):
    time.sleep(0.01)
    return (os.getpid(), threading.get_ident()), shared.identity


def logged_square(log, argument):
    note(log, argument)
    return argument**2


def blas_threads(shared=None, argument=None):
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def solve(matrix, seed):
    right = np.random.default_rng(seed).normal(size=matrix.shape)
    return np.linalg.solve(matrix @ matrix.T, right).tobytes()


def refuse_zero(log, argument):
    if argument == 0:
        raise InputError("zero is refused")
    time.sleep(0.05)
    note(log, argument)


def die(log, argument):
    """Kill the worker: never, the first time, or always."""
    note(log, argument)
    if argument == "always" or (argument == "once" and lines(log).count("once") == 1):
        os.kill(os.getpid(), signal.SIGKILL)
    if argument == "exit":
        os._exit(3)
    return argument


def hang_in_c(log, argument):
    """Sleep in C with the interpreter's lock held, deaf to signals."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    note(log, os.getpid())
    ctypes.PyDLL(None).sleep(600)


def value_and_gradient(objective, x):
    value, gradient = objective(x, sensi_orders=(0, 1))
    return float(value), gradient.tolist()


def model_file(objective, argument):
    return str(objective.amici_model.module.extension_path)
