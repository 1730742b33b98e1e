"""The user's table, from text, a workbook or a data frame, as cells of text."""

import csv
import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from ...core.errors import quoted, unknown_id
from ...records.words import listed
from ..petab.columns import CellKind, Column
from ..petab.files import read_bytes, read_text
from ..petab.findings import FaultError, Findings
from ..petab.grid import MAX_ROWS, is_error_value, opening_rows, plain, read_grid
from ..petab.numerals import marks_of_table, standard_number
from ..petab.tables import MAX_BYTES, NO_VALUE

_MISSING = {*NO_VALUE, "", ".", "-", "–", "—", "na"}


@dataclass(frozen=True)
class Sheet:
    name: str
    header: list[str]
    # By the number that a spreadsheet shows, and then by the column's title.
    rows: dict[int, dict[str, str]]
    # The decimal marks of its numbers.
    marks: set[str]

    def number(self, text: str, title: str) -> float | None:
        """The number in a cell of a column, or None if the value is missing."""
        if is_missing(text):
            return None
        if (number := standard_number(text, self.marks)) and math.isfinite(float(number)):
            return float(number)
        kind = "a spreadsheet's error value" if is_error_value(text) else "not a number"
        raise FaultError(f"{title} {quoted(text)} is {kind}.")

    def content(self, text: str) -> float | str:
        """What is equal for cells that say the same, such as 70 and 70.0."""
        try:
            return float(standard_number(text, self.marks) or "")
        except (FaultError, ValueError):
            return text


def is_missing(text: str) -> bool:
    return text in _MISSING


def read_sheet(
    data: Path | pd.DataFrame, sheet: str | None, is_time: Callable[[str], bool], findings: Findings
) -> Sheet:
    """The header is a row with a title that `is_time`. Raises `FaultError`."""
    name = data.name if isinstance(data, Path) else "the data frame"
    is_workbook = isinstance(data, Path) and data.suffix.lower() in (".xlsx", ".xlsm")
    if sheet is not None and not is_workbook:
        raise FaultError("--sheet is for a workbook, and this is none.")
    if isinstance(data, pd.DataFrame):
        text = data.to_csv(sep="\t", index=any(data.index.names))
    elif is_workbook:
        texts_of_sheets = _workbook_texts(data)
        sheet = _chosen_sheet(texts_of_sheets, sheet, is_time)
        name, text = f"{name}, sheet {quoted(sheet)}", texts_of_sheets[sheet]
        if len(texts_of_sheets) > 1:
            findings.remark(name, "the other sheets are not read")
    elif data.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise FaultError("this kind of workbook cannot be read. Save it as .xlsx or as CSV.")
    else:
        text = read_text(data, MAX_BYTES)
    # NONMEM's own files may have only blanks between their cells.
    lines = text.splitlines()
    is_spaced = not any(re.search("[\t;,]", line) for line in lines if not line.startswith("#"))
    if is_spaced:
        text = "\n".join("\t".join(re.sub(r"\s+(?=[(\[])", "", line).split()) for line in lines)
    grid = read_grid(text, _columns(text, is_time), name, findings)
    for number, cells in grid.rows.items() if is_spaced else ():
        if not all(cells.values()):
            findings.fault(f"{name}, row {number}", "a cell is lacking. Write . for no value.")
    texts = {text.lstrip("<>=≤≥ ") for cells in grid.rows.values() for text in cells.values()}
    is_from_numbers = is_workbook or isinstance(data, pd.DataFrame)
    marks = {"."} if is_from_numbers else marks_of_table(texts, grid.separator)
    if marks == {","}:
        findings.remark(name, "commas in numbers are read as decimal marks")
    return Sheet(name, grid.header, grid.rows, marks)


def _headers(text: str, is_time: Callable[[str], bool]) -> list[list[str]]:
    rows = (list(filter(plain, cells)) for cells in opening_rows(text))
    return [titles for titles in rows if len(titles) > 1 and any(map(is_time, titles))]


def _columns(text: str, is_time: Callable[[str], bool]) -> dict[str, Column]:
    """The header's own titles, by which the reader of all tables finds it again."""
    if not (headers := _headers(text, is_time)):
        raise FaultError(
            "no header was found that has a column for the time beside others. Call that column "
            "time, or name it with --column COLUMN=time."
        )
    # NONMEM's header may start with #, as a comment above a header does.
    titles = max(headers, key=lambda titles: (not titles[0].startswith("#"), len(titles)))
    return {
        title: Column(CellKind.NUMBER, required=True, may_be_empty=title == titles[-1])
        for title in titles
    }


def _workbook_texts(path: Path) -> dict[str, str]:
    """Unlike pandas, openpyxl itself tells an error value such as #DIV/0! from an empty cell."""
    from openpyxl import load_workbook

    content, texts = io.BytesIO(read_bytes(path, MAX_BYTES)), {}
    try:
        for sheet in load_workbook(content, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows, text = islice(sheet.iter_rows(values_only=True), MAX_ROWS + 1), io.StringIO()
            csv.writer(text, delimiter="\t").writerows(rows)
            texts[sheet.title] = text.getvalue()
    except Exception as error:  # openpyxl raises all kinds
        raise FaultError(f"this workbook cannot be read: {error}.") from error
    return texts


def _chosen_sheet(texts: dict[str, str], given: str | None, is_time: Callable[[str], bool]) -> str:
    if given is not None:
        if given not in texts:
            raise unknown_id("sheet", given, texts)
        return given
    tables = [name for name, text in texts.items() if _headers(text, is_time)] or list(texts)
    if len(tables) != 1:
        sheets = listed(list(map(quoted, tables)))
        raise FaultError(f"the workbook has the sheets {sheets}. Choose one with --sheet.")
    return tables[0]
