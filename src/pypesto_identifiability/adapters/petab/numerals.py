"""Numbers as people write them: with a decimal point or comma, and with grouped digits."""

import math
import re
from collections.abc import Iterable

from ...core.errors import quoted
from .findings import FaultError

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
# One mark between three final digits and at most three others: 1,234 or 12.500.
_AMBIGUOUS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_INFINITE = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_SPACES = " \xa0\u202f'’"


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    # All groups share one separator, so that 91 618,242 has a decimal comma.
    grouped = rf"[1-9][0-9]{{0,2}}([{grouping}{_SPACES}])[0-9]{{3}}(?:\1[0-9]{{3}})*"
    whole = rf"(?:[0-9]+|{grouped})"
    return re.compile(rf"[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}")


_WITH_MARK = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that some of the texts use beyond doubt."""
    marks = set()
    for text in texts:
        fitting = _marks_that_fit(text.replace("−", "-"))
        if len(fitting) == 1 and fitting[0] in text:
            marks.add(fitting[0])
    return marks


def marks_of_table(texts: Iterable[str], separator: str) -> set[str]:
    """With no sign of another habit, a point is the decimal mark. Semicolons are such a sign."""
    return decimal_marks(texts) or (set() if separator == ";" else {"."})


def standard_number(text: str, marks: set[str]) -> str | None:
    """The text as Python writes numbers, or None if it is no number.

    `marks` are the decimal marks of the file, which settle what a text such as 1,234 means.
    """
    text = text.replace("−", "-")
    if _INFINITE.fullmatch(text):
        return str(float(text))
    fitting = _marks_that_fit(text)
    if not fitting:
        return None
    mark = fitting[0]
    if doubt := _AMBIGUOUS.fullmatch(text):
        mark = doubt[1]
        if marks != {mark}:
            raise FaultError(
                f"{quoted(text)} is ambiguous in this file. Write {text.replace(mark, '.')}0 "
                f"or {text.replace(mark, '')}, whichever you mean."
            )
    grouping = _SPACES + ("," if mark == "." else ".")
    number = text.translate(str.maketrans(mark, ".", grouping))
    if math.isinf(float(number)):
        raise FaultError(f"{quoted(text)} is too large a number.")
    return number


def _marks_that_fit(text: str) -> list[str]:
    return [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]
