import ast
import subprocess
import sys
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import pypesto_identifiability as pid

PACKAGE = Path(pid.__file__).parent
ALLOWED = {
    "core": set(),
    "records": {"core"},
    "adapters": {"core", "records"},
    "export": {"core", "records"},
    "results": {"core", "records", "adapters", "export"},
    "comparisons": {"core", "records", "adapters", "export", "results"},
    "api": {"core", "records", "adapters", "results", "comparisons"},
}


def read_imports(package):
    """For each module, all that it imports anywhere, by full names: also inside functions."""
    files = {
        path.relative_to(package.parent).with_suffix("").parts: path
        for path in package.rglob("*.py")
    }
    names = {parts: parts[:-1] if parts[-1] == "__init__" else parts for parts in files}
    found = {name: set() for name in names.values()}
    for parts, path in files.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                found[names[parts]] |= {tuple(alias.name.split(".")) for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = parts[: -node.level] if node.level else ()
                base += tuple(node.module.split(".")) if node.module else ()
                members = [(*base, alias.name) for alias in node.names]
                found[names[parts]] |= {name if name in found else base for name in members}
    return found


IMPORTS = read_imports(PACKAGE)


@pytest.mark.parametrize("layer", ALLOWED)
def test_imports_go_one_way(layer):
    modules = [module for module in IMPORTS if module[1:2] == (layer,)]
    assert modules
    for module in modules:
        used = {"".join(name[1:2]) for name in IMPORTS[module] if name[0] == PACKAGE.name}
        assert used <= ALLOWED[layer] | {layer}, module


def test_no_files_import_each_other_in_a_circle():
    order = list(TopologicalSorter(IMPORTS).static_order())
    assert order.index((PACKAGE.name, "records", "base")) < order.index((PACKAGE.name, "results"))


def test_a_circle_through_a_function_would_be_seen(tmp_path):
    (tmp_path / "a.py").write_text("from .b import f")
    (tmp_path / "b.py").write_text("def f():\n    from . import a")
    with pytest.raises(CycleError):
        TopologicalSorter(read_imports(tmp_path)).prepare()


def test_the_core_needs_only_numpy_scipy_and_numba():
    outside = {
        name[0] for module in IMPORTS if module[1:2] == ("core",) for name in IMPORTS[module]
    }
    assert outside - sys.stdlib_module_names == {PACKAGE.name, "numpy", "scipy", "numba"}


def test_help_loads_none_of_the_stack():
    command = [sys.executable, "-X", "importtime", "-m", PACKAGE.name, "analyze", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"amici", "numba", "numpy", "pypesto", "matplotlib"}


def test_every_public_name_exists_and_is_documented():
    manual = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")
    for name in pid.__all__:
        assert getattr(pid, name).__doc__
        assert name in manual


LIBRARIES = ("amici", "petab", "pypesto")
INTERNALS = PACKAGE / "adapters" / "internals"
OUR_SOURCES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def names_defined_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            yield getattr(node, "attr", None) or getattr(node, "id", None)


def uses_of_internals(tree, ours):
    """Each use of a private name that is not among `ours`, of raw memory, or of a version."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if parts[0] == "ctypes" or (parts[0] in LIBRARIES and any(map(is_private, parts))):
                    yield ".".join(parts)
        elif isinstance(node, ast.Attribute):
            if node.attr == "__version__" or (is_private(node.attr) and node.attr not in ours):
                yield node.attr
        elif isinstance(node, ast.Call):
            function = ast.unparse(node.func).rpartition(".")[2]
            for text in (str(each.value) for each in node.args if isinstance(each, ast.Constant)):
                is_read = function in ("getattr", "hasattr", "startswith") and len(text) > 1
                if (is_read and is_private(text) and text not in ours) or (
                    function == "version" and text in LIBRARIES
                ):
                    yield text
        elif isinstance(node, ast.Constant) and str(node.value).endswith((".cpp", ".h")):
            yield node.value


def test_the_libraries_private_parts_are_used_in_one_package():
    named_tuples = {"_replace", "_asdict", "_fields", "_make"}
    outside = {path: tree for path, tree in OUR_SOURCES.items() if INTERNALS not in path.parents}
    ours = named_tuples.union(*map(names_defined_in, outside.values()))
    # An adapter can meet any library's object, so only what adapters define counts as theirs.
    adapters = [tree for path, tree in outside.items() if "adapters" in path.parts]
    of_adapters = named_tuples.union(*map(names_defined_in, adapters), {"_objective"})
    found = {
        (path.name, use)
        for path, tree in outside.items()
        for use in uses_of_internals(tree, of_adapters if tree in adapters else ours)
    }
    # Python's and SymPy's own interfaces, and the comparison of a report's provenance with ours.
    found = {use for use in found if use[1] not in ("_exit", "Python.h", "_print")}
    assert found <= {("identity.py", "petab")}


@pytest.mark.parametrize(
    "code",
    [
        "from amici._installation import amici",
        "import ctypes",
        "objective._objectives",
        "getattr(method, '_petab_problem', None)",
        "metadata.version('amici')",
        "folder.glob('*Jy*.cpp')",
    ],
)
def test_such_a_use_would_be_seen(code):
    assert list(uses_of_internals(ast.parse(code), ours=set()))


def test_a_class_name_has_one_meaning():
    counts = Counter(
        node.name
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ClassDef)
    )
    assert {name for name, count in counts.items() if count > 1} == set()
