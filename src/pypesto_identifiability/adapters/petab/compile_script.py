"""The build's process: turn the pickled PEtab problem on standard input into a compiled model.

A process of its own keeps AMICI's output, working directory and imports out of the user's session.
Arguments: the module's name and the folder to build in.
"""

import gc
import os
import pickle
import re
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from ..internals.extension import compile_extension
from ..internals.generated_code import (
    repair_measurements,
    reserve_argument_names,
    restore_ids,
    switch_off_conservation_laws,
)
from ..internals.of_sympy import cache_repeated_work
from .formulas import long_formulas
from .initial_values import KEEPS_STATES
from .messages import captured
from .readers import reader_of
from .sbml import quantity_ids

# The exit status when AMICI refuses the problem, as against a failure of the compiler.
REFUSED = 3
# The file in the built package that keeps AMICI's warnings for every later load.
WARNINGS = "warnings.txt"
# For `python -c`. The imports take a third of a small model's build, and less with the garbage
# collector off and without matplotlib, which petab imports only where it is installed.
PROGRAM = f"""
import gc, sys
gc.disable()
sys.modules["matplotlib"] = None
from {__name__} import main
main()
"""


def blank_out_names(problem: Any) -> None:
    """AMICI writes names into C++ strings and comments as they are, so remove what ends those."""

    def harmless(name: Any) -> Any:
        return re.sub(r'["\\\x00-\x1f]', " ", name) if isinstance(name, str) else name

    for element in problem.model.sbml_model.getListOfAllElements():
        if element.isSetName():
            element.setName(harmless(element.getName()))
    reader_of(problem).rename_observables(problem, harmless)


def stop_with_parent() -> None:
    """The parent holds our input open for as long as it waits. We lead our own process group."""
    while os.read(0, 1):
        pass
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGTERM)
    os._exit(1)


@long_formulas()
def main() -> None:
    name, folder = sys.argv[1], Path(sys.argv[2])
    problem = pickle.load(sys.stdin.buffer)
    # The collector has been off during the imports, whose objects all live to the end.
    gc.freeze()
    gc.enable()
    cache_repeated_work()
    threading.Thread(target=stop_with_parent, daemon=True).start()
    ids = {*quantity_ids(problem.model.sbml_model), *problem.x_ids}
    try:
        blank_out_names(problem)
        reserve_argument_names(ids)
        if KEEPS_STATES in ids:
            switch_off_conservation_laws()
        with captured() as said:
            reader_of(problem).write_sources(problem, name, folder)
    except Exception as error:
        print(f"{type(error).__name__}: {error}", error.__cause__ or "")
        sys.exit(REFUSED)
    restore_ids(name, folder, ids)
    repair_measurements(folder)
    compile_extension(name, folder)
    (folder / name / WARNINGS).write_text("\n".join(said.warnings), encoding="utf-8")
