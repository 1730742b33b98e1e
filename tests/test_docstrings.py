"""The examples in the docstrings run, and give what they show."""

import doctest
import shutil
from importlib import import_module
from pathlib import Path

import matplotlib
import pytest

import pypesto_identifiability as pid

PACKAGE = Path(pid.__file__).parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("name", WITH_EXAMPLES, ids=lambda name: name.partition(".")[2] or name)
def test_the_examples_run(name, examples, tmp_path, monkeypatch):
    """Each starts with no names, as a reader who copies it does, in a folder with the examples."""
    matplotlib.use("agg")
    shutil.copytree(examples, tmp_path / "petab_examples")
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    module = import_module(name)
    failed, tried = doctest.testmod(module, globs={}, optionflags=flags, verbose=False)
    assert tried
    assert not failed
