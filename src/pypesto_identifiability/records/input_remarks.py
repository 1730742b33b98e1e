"""Remarks on the input, as they are shown."""

import re
from collections.abc import Iterable

from .words import listed

_ON_A_FILE = re.compile(r"([^:]+\.[A-Za-z]+): (.+)", re.DOTALL)


def each_once(remarks: Iterable[str]) -> list[str]:
    """The remarks, with those that say the same of several files joined into one."""
    files_by_text: dict[tuple[bool, str], list[str]] = {}
    for remark in dict.fromkeys(remarks):
        if found := _ON_A_FILE.fullmatch(remark):
            files_by_text.setdefault((True, found[2]), []).append(found[1])
        else:
            files_by_text[False, remark] = []
    return [
        f"{listed(files, len(files))}: {text}" if files else text
        for (_, text), files in files_by_text.items()
    ]
