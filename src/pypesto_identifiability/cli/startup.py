"""Loading the scientific stack, which is most of a short command's time."""

import atexit
import gc
import os
from functools import cache
from importlib import import_module


@cache
def load_stack() -> None:
    """Import all that an analysis needs, and hide it from the garbage collector.

    The imports make a million objects that live to the end. The collector would go through them
    again and again: as they are made, in each forked worker, and at the exit.
    """
    # The analyses use one BLAS thread, and the others would spin as they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    try:
        for module in ("api.analyze", "adapters.petab.load", "export.folder"):
            import_module(f"...{module}", __name__)
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(gc.freeze)
