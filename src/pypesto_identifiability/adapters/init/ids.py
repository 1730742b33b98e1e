"""PEtab ids and numbers for the files that `init` writes."""

import re
from collections.abc import Iterable
from unicodedata import combining, normalize

# What PEtab's math, or a reader of its tables, would not take for an id.
_RESERVED = ("time", "inf", "infinity", "nan", "true", "false", "pi")


def id_part(text: str) -> str:
    """The text in the characters of an id."""
    letters = "".join(each for each in normalize("NFKD", text) if not combining(each))
    # Such as +drug and -drug.
    letters = re.sub("^[-−]", "minus ", letters).replace("+", " plus ")
    return re.sub(r"[^A-Za-z0-9_]+", "_", letters).strip("_") or "x"


def cell(value: float) -> str:
    """A number, less the rounding of its last binary digits."""
    return f"{value + 0.0:.15g}"


class NewIds:
    """Gives out valid ids, none of them twice."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def new(self, wanted: str) -> str:
        name = re.sub(r"^(?=\d)", "x", id_part(wanted))
        while name in self._taken or name.lower() in _RESERVED:
            name += "_"
        self._taken.add(name)
        return name
