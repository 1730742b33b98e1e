"""Run as a script: turn the pickled PEtab problem on standard input into a compiled model.

A process of its own keeps AMICI's output, working directory and imports out of the user's session.
Arguments: the module's name and the folder to build in.
"""

import contextlib
import gc
import os
import pickle
import re
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from .extension import compile_extension
from .first_event import add_first_event, needs_first_event
from .formulas import long_formulas
from .messages import captured

# The exit status when AMICI refuses the problem, as against a failure of the compiler.
REFUSED = 3
# The file in the built package that keeps AMICI's warnings for every later load.
WARNINGS = "warnings.txt"


def blank_out_names(problem: Any) -> None:
    """AMICI writes names into C++ strings and comments as they are, so remove what ends those."""

    def harmless(name: Any) -> Any:
        return re.sub(r'["\\\x00-\x1f]', " ", name) if isinstance(name, str) else name

    for element in problem.model.sbml_model.getListOfAllElements():
        if element.isSetName():
            element.setName(harmless(element.getName()))
    if hasattr(problem, "observables"):
        for observable in problem.observables:
            observable.name = harmless(observable.name)
    elif "observableName" in (table := problem.observable_df):
        table["observableName"] = table["observableName"].map(harmless)


def generate(problem: Any, name: str, folder: Path) -> None:
    """Write the model's C++ sources."""
    import petab.v2
    from amici.importers.petab import PetabImporter
    from amici.importers.petab.v1._sbml_import import import_model_sbml

    if isinstance(problem, petab.v2.Problem):
        importer = PetabImporter(
            problem, module_name=name, output_dir=folder, compile_=False, validate=False
        )
        # The only public way to the sources ends by importing the module, which is not built yet.
        with contextlib.suppress(ImportError):
            importer.import_module(force_import=True)
    else:
        import_model_sbml(
            petab_problem=problem, model_name=name, output_dir=folder, validate=False, compile=False
        )


def restore_ids(problem: Any, source: Path) -> None:
    """AMICI 1.0 lists ids such as k, w or y as amici_k, and then PEtab's values miss them."""
    from amici.importers.utils import RESERVED_SYMBOLS

    code = source.read_text()
    for name in RESERVED_SYMBOLS:
        if not problem.model.has_entity_with_id(f"amici_{name}"):
            code = code.replace(f'"amici_{name}",', f'"{name}",')
    source.write_text(code)


def repair_measurements(folder: Path) -> None:
    """AMICI 1.0 declares the data of an observable y as mamici_y, and then uses them as my."""
    declared = "".join(header.read_text() for header in folder.glob("my.h"))
    for name in re.findall(r"#define mamici_(\w) ", declared):
        # Only in assignments, since `my` is also an argument of these functions.
        use = re.compile(rf"\bm{name}\b")
        for source in folder.glob("*Jy*.cpp"):
            lines = source.read_text().splitlines(keepends=True)
            mended = (use.sub(f"mamici_{name}", line) if " = " in line else line for line in lines)
            source.write_text("".join(mended))


def stop_with_parent() -> None:
    """The parent holds our input open for as long as it waits. We lead our own process group."""
    while os.read(0, 1):
        pass
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGTERM)
    os._exit(1)


@long_formulas()
def main(name: str, folder: Path) -> None:
    # Unpickling imports petab, whose objects all live to the end: searching them finds no garbage.
    gc.disable()
    problem = pickle.load(sys.stdin.buffer)
    gc.freeze()
    gc.enable()
    threading.Thread(target=stop_with_parent, daemon=True).start()
    try:
        blank_out_names(problem)
        if needs_first_event(problem):
            add_first_event(problem.model.sbml_document)
            problem.model.sbml_model = problem.model.sbml_document.getModel()
        with captured() as said:
            generate(problem, name, folder)
    except Exception as error:
        print(f"{type(error).__name__}: {error}", str(error.__cause__ or "")[:300])
        sys.exit(REFUSED)
    restore_ids(problem, folder / f"{name}.cpp")
    repair_measurements(folder)
    compile_extension(name, folder)
    (folder / name / WARNINGS).write_text("\n".join(said.warnings), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
