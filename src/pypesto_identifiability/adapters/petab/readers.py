"""The reader for each version of PEtab."""

from typing import Any

import petab.v2

from .reader import PetabReader
from .v1 import ReaderV1
from .v2 import ReaderV2

READERS: dict[int, PetabReader] = {1: ReaderV1(), 2: ReaderV2()}


def reader_of(problem: Any) -> PetabReader:
    """For a `petab.v1.Problem` or a `petab.v2.Problem`."""
    return READERS[2 if isinstance(problem, petab.v2.Problem) else 1]
