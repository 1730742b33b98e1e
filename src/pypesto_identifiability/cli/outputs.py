"""The output folder, and printing a result and saving it there."""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.paths import user_path


def print_and_save(result: Any, save: Callable[[], object]) -> None:
    """A closed pipe does not keep the result from the disk, nor a full disk from the terminal."""
    from ..export.text import print_result

    try:
        print_result(result.view)
        sys.stdout.flush()
    finally:
        save()


def figure_formats(formats: Sequence[str] | None) -> list[str]:
    return [str(each) for each in formats or ["png"]]


def writable_folder(given: Path) -> Path:
    """Find out now, not after the work, and without leaving a folder behind."""
    out = user_path(given)
    nearest = next(folder for folder in (out, *out.absolute().parents) if os.path.lexists(folder))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        reason = error.strerror if nearest.is_dir() else f"{nearest} is no folder"
        raise InputError(f"The output folder {out} cannot be written: {reason}.") from error
    return out


def names_for(sources: Sequence[Path]) -> list[str]:
    """Each report's folder, with as much of its path as tells it from the others."""
    paths = [Path(os.path.abspath(user_path(source))) for source in sources]
    paths = [path.parent if path.name in ("report.json", "report.h5") else path for path in paths]
    if len(set(paths)) < max(len(paths), 2):
        raise InputError("compare takes two or more different reports, the largest model first.")
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return [Path(*path.parts[-depth:]).as_posix() for path in paths]
