"""Loading the scientific stack, which is most of a short command's time."""

import atexit
import gc
import os
import sys
from functools import cache
from importlib import import_module


@cache
def load_stack() -> None:
    """Import all that an analysis needs."""
    _import("api.analyze", "adapters.petab.load", "export.folder")


@cache
def load_petab_reader() -> None:
    """Import only what reads and checks a PEtab problem."""
    # petab imports matplotlib's pyplot wherever it can, for plots that we never draw.
    is_hidden = sys.modules.setdefault("matplotlib", None) is None  # type: ignore[arg-type]
    try:
        _import("adapters.petab.check")
    finally:
        if is_hidden:
            del sys.modules["matplotlib"]


def _import(*modules: str) -> None:
    """Import some of our modules, and hide all that they load from the garbage collector.

    The imports make a million objects that live to the end. The collector would go through them
    again and again: as they are made, in each forked worker, and at the exit.
    """
    # The analyses use one BLAS thread, and the others would spin as they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    try:
        for module in modules:
            import_module(f"...{module}", __name__)
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(gc.freeze)
