"""The names that a PEtab problem's tables give beside their ids."""

from collections import Counter
from typing import Any

from ...records.context import Names


def names_of(problem: Any) -> Names:
    """Of a `petab.v1.Problem` or a `petab.v2.Problem`."""
    kinds = ("parameter", "observable", "condition")
    return Names(**{f"{kind}s": _names(problem, kind) for kind in kinds})


def _names(problem: Any, kind: str) -> dict[str, str]:
    table, title = getattr(problem, f"{kind}_df"), f"{kind}Name"
    if table is None or title not in table:
        return {}
    cells = zip(table.index, table[title].to_numpy(object, na_value=""), strict=True)
    names = {str(key): str(name).strip() or str(key) for key, name in cells}
    # A label must tell its subject from the others.
    uses = Counter(names.values())
    return {
        key: name if uses[name] == 1 else f"{name} ({key})"
        for key, name in names.items()
        if name != key
    }
