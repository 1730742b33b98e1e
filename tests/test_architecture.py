import ast
import subprocess
import sys
from pathlib import Path

import pypesto_identifiability as pid

PACKAGE = Path(pid.__file__).parent
ALLOWED = {
    "core": {"core"},
    "records": {"core", "records"},
    "adapters": {"core", "records", "adapters"},
    "export": {"core", "records", "export"},
    "api": {"core", "records", "adapters", "export", "api"},
}


def imports(path):
    """The modules that a file imports as it loads, by their full names."""
    package = [PACKAGE.name, *path.relative_to(PACKAGE).parts[:-1]]
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            yield base + (node.module or node.names[0].name).split(".")


def test_imports_go_one_way():
    for layer, allowed in ALLOWED.items():
        for path in (PACKAGE / layer).rglob("*.py"):
            assert {name[1] for name in imports(path) if name[0] == PACKAGE.name} <= allowed, path


def test_the_core_needs_only_numpy_scipy_and_numba():
    outside = {name[0] for path in (PACKAGE / "core").rglob("*.py") for name in imports(path)}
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
