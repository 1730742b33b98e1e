"""Which measurements a variant leaves out, and the rows that it adds."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ...core.errors import InputError, unknown_id
from ...core.likelihood.box import Mask
from ...core.paths import user_path
from ...records.changes import PYTHON_TABLE, Change
from ..petab.files import read_text
from ..petab.findings import FaultError
from ..petab.tables import MAX_BYTES

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Rows: TypeAlias = Table | Mapping[str, Any] | Sequence[Mapping[str, Any]] | Sequence[Table]
# By the kind of id, such as "observable", the rows of each id.
Groups: TypeAlias = Mapping[str, Mapping[str, Mask]]


def after_dropping(
    names: Sequence[str], groups: Groups, row_ids: Sequence[str | None], kept: Mask
) -> tuple[Mask, list[Change]]:
    """The rows that are left. A name may have its kind before it, as in `dataset:A` or `row:17`."""
    left, changes = kept.copy(), []
    for name in names:
        rows = _one_row(name, row_ids) if name.startswith("row:") else _rows_of(name, groups)
        rows = rows & kept
        if not rows.any():
            raise InputError(f"{name} has no measurements to leave out.")
        left &= ~rows
        changes.append(Change(kind="drop", name=name, measurements=int(rows.sum())))
    return left, changes


def require_rows(kept: Mask, dropped: Sequence[str]) -> None:
    if not kept.any():
        raise InputError(f"Without {', '.join(dropped)} no measurement is left to fit.")


def _one_row(name: str, row_ids: Sequence[str | None]) -> Mask:
    if name not in row_ids:
        known = list(filter(None, row_ids))
        raise InputError(
            f"There is no measurement in {name}. The first is {known[0]}, and the last {known[-1]}."
        )
    return np.array([name == each for each in row_ids])


def _rows_of(name: str, groups: Groups) -> Mask:
    found = {
        kind: ids[key]
        for kind, ids in groups.items()
        for key in (name, name.removeprefix(f"{kind}:"))
        if key in ids
    }
    if not found:
        kinds = " or ".join(groups).replace(" or ", ", ", len(groups) - 2)
        raise unknown_id(kinds, name, dict.fromkeys(key for ids in groups.values() for key in ids))
    first, *others = found.values()
    if not all(np.array_equal(first, other) for other in others):
        raise InputError(
            f"{name} names different sets of measurements. Say which to leave out: "
            f"{' or '.join(f'{kind}:{name}' for kind in found)}."
        )
    return first


def table_texts(rows: Rows | None) -> list[tuple[str, str]]:
    """The name and the text of each table, so that rows from Python get a file's checks."""
    if rows is None:
        return []
    if isinstance(rows, str | os.PathLike):
        try:
            return [(os.fspath(rows), read_text(user_path(rows), MAX_BYTES))]
        except FaultError as fault:
            raise InputError(f"{rows}: {fault}") from fault
    if isinstance(rows, list | tuple) and not any(isinstance(row, Mapping) for row in rows):
        return [text for table in rows for text in table_texts(table)]
    is_one_row = isinstance(rows, Mapping) and not any(map(np.ndim, rows.values()))
    try:
        frame = pd.DataFrame([rows] if is_one_row else rows)
    except (ValueError, TypeError) as error:
        raise InputError(
            "add takes measurement rows: a table's path, a data frame, or a list of mappings from "
            f"column to value. {error}"
        ) from error
    return [(PYTHON_TABLE, frame.to_csv(sep="\t", index=False))]
