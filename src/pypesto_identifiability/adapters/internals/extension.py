"""Compile the C++ sources that AMICI wrote for a model into a Python extension.

AMICI writes some twenty files, most of a few lines, and the compiler would spend nearly all its
time on the headers that each of them includes. So the short files are compiled as one, together
with SWIG's wrapper and with the same optimisation. Long files stay apart, to compile in parallel.
"""

import os
import re
import runpy
import sys
from pathlib import Path

# In bytes. From here on, a file's own code takes about as long to compile as its headers.
LONG_SOURCE = 20_000


def compile_extension(name: str, folder: Path) -> None:
    """Build the package `name` from its sources in `folder`.

    This changes the working directory, `sys.argv` and standard error, so it needs a process of
    its own.
    """
    _join_short_sources(name, folder)
    # CMake reports errors on one stream and the compiler on the other.
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    # AMICI's `build_model_extension` would start another Python, which imports AMICI again.
    script = str(folder / "setup.py")
    places = [f"--build-lib={folder}", f"--build-temp={folder / 'build'}"]
    sys.argv = [script, "--quiet", "build_ext", *places]
    runpy.run_path(script, run_name="__main__")


def _join_short_sources(name: str, folder: Path) -> None:
    """Move the short sources from the model's library into SWIG's wrapper."""
    # main.cpp is no part of the extension, and the library needs one source: the list of ids.
    special = {"main.cpp", f"{name}.cpp", "wrapfunctions.cpp"}
    functions = [
        source
        for source in sorted(folder.glob("*.cpp"))
        if source.name not in special and _can_join(source)
    ]
    # These come first, so that no macro of SUNDIALS' solvers or of Python meets a model's id.
    lines = [line for source in functions for line in _include_in_isolation(source)]
    lines.append('#include "wrapfunctions.cpp"')
    with (folder / "swig" / f"{name}.i").open("a") as interface:
        interface.write("\n".join(["", "%begin %{", *lines, "%}", ""]))
    joined = " ".join([*(source.name for source in functions), "wrapfunctions.cpp"])
    with (folder / "CMakeLists.txt").open("a") as recipe:
        recipe.write(f"\nset_source_files_properties({joined} PROPERTIES HEADER_FILE_ONLY ON)\n")


def _can_join(source: Path) -> bool:
    # Only the library is told where Boost is.
    return source.stat().st_size < LONG_SOURCE and "boost/" not in source.read_text()


def _include_in_isolation(source: Path) -> list[str]:
    """Lines that include a source and then undo its macros: AMICI 1.0 makes one of each id."""
    headers = re.findall(r'^#include "(\w+\.h)"', source.read_text(), re.MULTILINE)
    definitions = "".join(source.with_name(header).read_text() for header in headers)
    macros = dict.fromkeys(re.findall(r"^#define (\w+)", definitions, re.MULTILINE))
    return [
        *(f'#pragma push_macro("{macro}")' for macro in macros),
        f'#include "{source.name}"',
        *(f'#pragma pop_macro("{macro}")' for macro in macros),
    ]
