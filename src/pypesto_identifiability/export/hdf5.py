"""The report's JSON, as UTF-8 bytes, in a group of an HDF5 file that pyPESTO leaves alone."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from ..core.errors import InputError
from .files import write, writing

DATASET = "identifiability/report"


@contextmanager
def editing(path: Path) -> Iterator[h5py.File]:
    """The file, or a new one, which is written whole if the block succeeds.

    It is edited in memory, since HDF5 crashes the process when one of its own writes fails.
    """
    with writing(path):
        content = io.BytesIO(path.read_bytes() if path.exists() else b"")
    with h5py.File(content, "r+" if content.getvalue() else "w") as file:
        yield file
    write(path.resolve(), content.getvalue())


def write_text(file: h5py.File, text: str) -> None:
    file.pop(DATASET, None)
    content = np.frombuffer(text.encode(), dtype=np.uint8)
    file.create_dataset(DATASET, data=content, compression="gzip", compression_opts=1)


def read_text(path: Path) -> bytes | None:
    """None if the file has no report."""
    try:
        with h5py.File(path, "r") as file:
            return np.asarray(file[DATASET]).tobytes() if DATASET in file else None
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, in use, or not an HDF5 file: {error}") from None


def holds_report(path: Path) -> bool:
    try:
        return read_text(path) is not None
    except InputError:
        return False
