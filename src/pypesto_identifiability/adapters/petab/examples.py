"""The example problems that come with the package."""

import os
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError, suggestion
from ...core.paths import user_path
from .files import write_new_files

_PACKAGE = Path(__file__).parents[2]


@dataclass(frozen=True)
class Example:
    name: str
    title: str
    folder: Path


def list_examples() -> list[Example]:
    """The examples by name, each with the title of its README."""
    # A wheel holds them inside the package, and a checkout at its top.
    root = _PACKAGE / "petab_examples"
    if not root.is_dir():
        root = _PACKAGE.parents[1] / "petab_examples"
    folders = sorted(file.parent for file in root.glob("*/problem.yaml"))
    return [Example(folder.name, _title(folder), folder) for folder in folders]


def copy_example(name: str, destination: str | os.PathLike[str]) -> Path:
    """Copy an example's files into a folder, and return the path of its `problem.yaml` there.

    The folder is made if need be. If it holds a file of the same name, nothing is copied.
    """
    folders = {example.name: example.folder for example in list_examples()}
    if name not in folders:
        raise InputError(
            f"There is no example {name!r}.{suggestion(name, folders)} "
            f"The examples are {', '.join(folders)}."
        )
    folder = user_path(destination)
    files = sorted(file for file in folders[name].iterdir() if file.is_file())
    write_new_files(folder, {file.name: file.read_bytes() for file in files})
    return folder / "problem.yaml"


def _title(folder: Path) -> str:
    return (folder / "README.md").read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
