"""Reading local files, and writing new ones."""

import logging
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from bs4 import UnicodeDammit

from ...core.errors import InputError, suggestion
from .findings import FaultError

MEGABYTE = 1_000_000

# It logs what it cannot decode, and our own message says that better.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        if not path.is_file():
            raise FaultError(_why_no_file(path))
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise FaultError(f"the file cannot be read: {error.strerror}.") from error
    if len(content) > max_bytes:
        raise FaultError(f"the file is larger than the limit of {max_bytes // MEGABYTE} MB.")
    return content


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a file in UTF-8, UTF-16 with a byte order mark, or Windows-1252."""
    content = read_bytes(path, max_bytes)
    # A fixed order, since detectors that guess from statistics are often wrong about a small table.
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise FaultError(
            "this is not text in UTF-8, UTF-16 with a byte order mark, or Windows-1252. "
            "Save it as UTF-8 text; a workbook or an archive cannot be read."
        )
    return text.lstrip("\ufeff")


def write_new_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """All of them or none, and none over another. The folder is made if need be."""
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise InputError(f"{folder} already holds {', '.join(taken)}. Choose another folder.")
    try:
        with ExitStack() as undo:
            for each in (*reversed(folder.parents), folder):
                if not each.is_dir():
                    each.mkdir()
                    undo.callback(each.rmdir)
            for name, content in files.items():
                with (folder / name).open("xb") as file:
                    undo.callback((folder / name).unlink)
                    file.write(content)
            undo.pop_all()
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be written: {error.strerror}.") from error


def _why_no_file(path: Path) -> str:
    if path.is_dir():
        return "this is a folder, not a file." + "".join(
            f" Did you mean {file}?" for file in sorted(path.glob("*.yaml"))[:1]
        )
    if path.exists():
        return "this is not a regular file."
    missing = f"the file is missing from {path.parent}."
    if (maker := path.with_name(f"make_{path.stem}.py")).is_file():
        return f"{missing} The script {maker.name} in that folder makes it."
    return missing + suggestion(path.name, (file.name for file in path.parent.glob("*")))
