"""Every public name has a full docstring, and the examples in all docstrings run."""

import doctest
import inspect
import re
import shutil
import typing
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


def sections(documented):
    """The text under each heading of a docstring in NumPy's style. None of it is inherited."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(documented.__doc__), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def types_in(annotation):
    parts = annotation if isinstance(annotation, list) else typing.get_args(annotation)
    return {each for part in parts for each in types_in(part)} if parts else {annotation}


PUBLIC = {name: getattr(pid, name) for name in pid.__all__}
CALLED = {
    name: each
    for name, each in PUBLIC.items()
    # A user reads the others: results, their parts, enumerations and errors.
    if inspect.isfunction(each) or "Parameters" in sections(each)
} | {
    f"Threshold.{name}": getattr(pid.Threshold, name)
    for name in ("chi_square", "beale", "bootstrap_calibrated")
}


@pytest.mark.parametrize("name", PUBLIC | CALLED)
def test_every_public_name_has_an_example(name):
    assert ">>> " in sections((PUBLIC | CALLED)[name]).get("Examples", "")


@pytest.mark.parametrize("name", CALLED)
def test_every_call_explains_its_parameters_and_what_it_returns(name):
    found = sections(CALLED[name])
    entries = re.findall(r"^(\w[\w, ]*?)(?: : .*)?$", found["Parameters"], flags=re.M)
    explained = {word for entry in entries for word in entry.split(", ")}
    assert explained == set(inspect.signature(CALLED[name]).parameters)
    assert inspect.isclass(CALLED[name]) or "Returns" in found


@pytest.mark.parametrize("name", CALLED)
def test_signatures_name_only_exported_types(name):
    signature = inspect.signature(CALLED[name])
    annotations = [each.annotation for each in signature.parameters.values()]
    used = types_in([*annotations, signature.return_annotation])
    ours = {each for each in used if getattr(each, "__module__", "").startswith(pid.__name__)}
    assert ours <= set(PUBLIC.values())
