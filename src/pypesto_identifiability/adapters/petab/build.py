"""Compile a PEtab problem's model into the cache."""

import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from functools import partial
from pathlib import Path
from typing import IO, Any

from ...core.errors import InputError
from . import compile_script
from .cache import ensure_build
from .fingerprint import build_name
from .messages import HARMLESS
from .readers import reader_of


def compiled_model(problem: Any, label: str) -> Path:
    """The folder that holds the problem's compiled module, which has the folder's name."""
    problem = reader_of(problem).compiled_part(problem)
    name = build_name(problem)
    return ensure_build(name, label, partial(_compile, problem, name))


def build_warnings(folder: Path) -> list[str]:
    """What AMICI warned of when it made this build."""
    files = folder.glob(f"{folder.name}/{compile_script.WARNINGS}")
    lines = (line for file in files for line in file.read_text(encoding="utf-8").splitlines())
    # The cache outlives a release, and with it the list of what is harmless.
    return [line for line in lines if not HARMLESS.search(line)]


def _compile(problem: Any, name: str, folder: Path) -> None:
    environment = _environment()
    _require_compiler(environment)
    sources = folder / f"{name}_sources"
    # The child ends itself and its compilers when its input closes, however this process ends.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        with subprocess.Popen(
            [sys.executable, "-P", "-c", compile_script.PROGRAM, name, sources],
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=err,
            cwd=folder,
            env=environment,
            start_new_session=True,
        ) as run:
            assert run.stdin is not None
            with contextlib.suppress(BrokenPipeError):  # its own error says more
                pickle.dump(problem, run.stdin)
                run.stdin.flush()
            run.wait()
        output, errors = map(_text_of, (out, err))
    if run.returncode == compile_script.REFUSED:
        raise InputError(f"AMICI cannot import this problem. {output.strip()}")
    if run.returncode:
        raise InputError(f"The model could not be compiled:\n{_reasons(output or errors)}")
    (sources / name).rename(folder / name)
    shutil.rmtree(sources)


def _text_of(stream: IO[bytes]) -> str:
    stream.seek(0)
    return stream.read().decode(errors="replace")


def _environment() -> dict[str, str]:
    # AMICI looks for swig, cmake and ninja on PATH, which lacks them unless the venv is activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    # A compiler takes some hundred MB, and a shared machine may have hundreds of cores.
    jobs = str(min(os.cpu_count() or 1, 8))
    # The child starts in another folder, and must find this very package.
    given = [str(Path(__file__).parents[3]), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    modules = os.pathsep.join(map(os.path.abspath, filter(None, given)))
    ours = {"PATH": path, "PYTHONPATH": modules, "PYTHONUTF8": "1"}
    # A model must be wrapped by the SWIG that wrapped AMICI, and CMake may prefer the system's.
    swig = shutil.which("swig", path=path) or "swig"
    return {"AMICI_PARALLEL_COMPILE": jobs, "SWIG": swig, **os.environ, **ours}


def _require_compiler(environment: dict[str, str]) -> None:
    if sys.platform == "win32":
        return  # CMake finds Visual Studio without PATH
    chosen = environment.get("CXX", "").strip()
    names = [chosen, chosen.split()[0]] if chosen else ["c++", "g++", "clang++"]
    if not any(shutil.which(name, path=environment["PATH"]) for name in names):
        raise InputError(
            f"No C++ compiler was found (looked for {', '.join(dict.fromkeys(names))}), and AMICI "
            "needs one to build the model. Install g++ or clang++, or set CXX to its path."
        )
    if not Path(sysconfig.get_path("include"), "Python.h").is_file():
        raise InputError(
            "Python's C headers are missing, and AMICI needs them to build the model. "
            "On Debian and Ubuntu they are in the package python3-dev."
        )


def _reasons(log: str) -> str:
    """The first errors in a compiler's log, or else its end."""
    lines = [line[:300] for line in log.splitlines() if line.strip()]
    first = next(
        (i for i, line in enumerate(lines) if "error:" in line or "Error at" in line), None
    )
    shown = lines[-12:] if first is None else lines[first : first + 12]
    return "\n".join(shown).partition("\nTraceback (")[0]
