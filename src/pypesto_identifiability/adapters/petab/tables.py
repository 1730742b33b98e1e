"""PEtab tables as data frames of standard cells. A row's label names its file and row."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NoReturn

import pandas as pd

from ...core.errors import quoted, suggestion
from .censored_rows import side_of, with_stand_ins
from .columns import TEXT, CellKind, Column
from .files import MEGABYTE
from .findings import FaultError, Findings
from .grid import TextTable, is_error_value, plain, read_grid
from .manifest import Manifest
from .numerals import marks_of_table, standard_number
from .reader import PetabReader, Tables

MAX_BYTES = 20 * MEGABYTE

_ID = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
NO_VALUE = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None"}
_FLAGS = {"1": 1, "1.0": 1, "1,0": 1, "true": 1, "yes": 1}
_FLAGS |= {"0": 0, "0.0": 0, "0,0": 0, "false": 0, "no": 0}
_NUMERIC = (CellKind.NUMBER, CellKind.VALUE, CellKind.VALUES, CellKind.FORMULA)


def read_tables(
    manifest: Manifest,
    text_of: Callable[[str, int], str],
    model_ids: Collection[str],
    findings: Findings,
) -> Tables:
    """One frame for each kind of table of the format version, empty where none is listed."""
    reader = manifest.reader
    grids: dict[str, dict[str, TextTable]] = {kind: {} for kind in reader.columns}
    for kind, columns in reader.columns.items():
        for name in manifest.tables[kind]:
            with findings.at(name):
                grid = read_grid(text_of(name, MAX_BYTES), columns, name, findings)
                _refuse_foreign_columns(grid, reader, kind)
                _remark_on_skipped_columns(grid, reader, kind, name, findings)
                grids[kind][name] = grid
    declared = {kind: _declared_ids(files, reader, kind) for kind, files in grids.items()}
    declared["value"] = declared["parameter"] | set(model_ids)
    tables = {
        kind: _frame(files, reader, kind, declared, findings) for kind, files in grids.items()
    }
    return tables | {"measurement": with_stand_ins(tables["measurement"], findings)}


def values_in(cell: Any) -> list[float | str]:
    """The numbers and ids in a cell that lists them between semicolons."""
    if not isinstance(cell, str):
        return [] if pd.isna(cell) else [cell]
    return [part if _is_id(part) else float(part) for part in map(str.strip, cell.split(";"))]


def _is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text)) and text.lower() not in ("inf", "infinity", "nan")


def _declared_ids(files: dict[str, TextTable], reader: PetabReader, kind: str) -> set[str]:
    id_column = next(iter(reader.columns[kind]))
    return {row[id_column] for grid in files.values() for row in grid.rows.values()}


def _refuse_foreign_columns(grid: TextTable, reader: PetabReader, kind: str) -> None:
    foreign = {plain(title): each for title, each in reader.foreign_columns.get(kind, {}).items()}
    for title in grid.header:
        if column := foreign.get(plain(title)):
            harmless = {"", column.default, *NO_VALUE}
            if any(row[title] not in harmless for row in grid.rows.values()):
                raise FaultError(
                    f"PEtab v{reader.version} would skip the column {title}. "
                    f"Use {column.counterpart}."
                )


def _remark_on_skipped_columns(
    grid: TextTable, reader: PetabReader, kind: str, name: str, findings: Findings
) -> None:
    if kind in reader.further_columns:
        return
    # A foreign column holds only a default here, and scales get a remark of their own.
    known = {*reader.columns[kind], *reader.foreign_columns.get(kind, ()), "parameterScale"}
    others = [title for title in grid.header if title not in known]
    if filled := [title for title in others if any(row[title] for row in grid.rows.values())]:
        listed = ", ".join(map(quoted, filled[:10])) + ", ..." * (len(filled) > 10)
        findings.remark(name, f"columns that are not PEtab's are skipped ({listed})")


def _frame(
    files: dict[str, TextTable],
    reader: PetabReader,
    kind: str,
    declared: dict[str, set[str]],
    findings: Findings,
) -> pd.DataFrame:
    known = reader.columns[kind]
    other = reader.further_columns.get(kind, TEXT)
    titles = [title for grid in files.values() for title in grid.header]
    titles += [title for title, column in known.items() if column.required]
    columns = {title: known.get(title, other) for title in titles}
    rows = {}
    for name, grid in files.items():
        cell_reader = _CellReader(name, _marks(grid, columns), declared, findings)
        for number, cells in grid.rows.items():
            place, texts = f"{name}, row {number}", dict(cells)
            if kind == "measurement" and side_of(cells.get("measurementType")):
                # Its bounds say all. The cell may be empty, or hold a word such as BLQ.
                texts["measurement"] = "1"
            rows[place] = [
                cell_reader.read(texts.get(title, ""), title, column, place)
                for title, column in columns.items()
            ]
    frame = pd.DataFrame(list(rows.values()), list(rows), list(columns), dtype=object)
    typed = {title: _typed(frame[title], column) for title, column in columns.items()}
    return pd.DataFrame(typed, index=frame.index)


def _marks(grid: TextTable, columns: dict[str, Column]) -> set[str]:
    numeric = [title for title in grid.header if columns[title].cell in _NUMERIC]
    cells = {row[title] for row in grid.rows.values() for title in numeric}
    parts = (part.strip() for cell in cells for part in cell.split(";"))
    return marks_of_table(parts, grid.separator)


def _typed(cells: pd.Series, column: Column) -> pd.Series:
    """Floats if every cell is a number or empty, and else text: the types that petab expects."""
    if column.cell is CellKind.FLAG:
        return cells.infer_objects()
    filled = cells.dropna()
    if filled.empty or (
        column.cell in _NUMERIC
        and all(re.fullmatch(r"[+-]?([\d.]+|inf)([eE][+-]?\d+)?", cell) for cell in filled)
    ):
        return cells.astype(float)
    return cells


@dataclass(frozen=True)
class _CellReader:
    """Writes the cells of one file as the PEtab format spells them."""

    name: str
    marks: set[str]
    declared: dict[str, set[str]]
    findings: Findings

    def read(self, text: str, title: str, column: Column, place: str) -> Any:
        try:
            if not text or self._means_empty(text, title, column):
                if not column.may_be_empty:
                    raise FaultError("has no value. Fill it in, or delete the row.")
                return math.nan
            return self._standard(text, column)
        except FaultError as fault:
            self.findings.fault(place, f"{title} {fault}")
            return math.nan

    def _means_empty(self, text: str, title: str, column: Column) -> bool:
        """NA and its like are ids where the problem declares them, and else mean no value."""
        if text not in NO_VALUE:
            return False
        if column.cell is CellKind.ID:
            kind = "experiment" if title == "experimentId" else "condition"
            return column.may_be_empty and text not in self.declared.get(kind, ())
        return column.cell in (CellKind.NUMBER, CellKind.TEXT) or text not in self.declared["value"]

    def _standard(self, text: str, column: Column) -> Any:
        match column.cell:
            case _ if column.cell is not CellKind.TEXT and is_error_value(text):
                raise FaultError(
                    f"{quoted(text)} is a spreadsheet's error value. Mend it, or start the row "
                    "with '# ' to skip it."
                )
            case CellKind.ID if not _is_id(text):
                raise FaultError(
                    f"{quoted(text)} is not a valid id. Use ASCII letters, digits and _, start "
                    "with a letter or _, and avoid inf and nan."
                )
            case CellKind.NUMBER:
                return self._number(text) or self._refuse(text, "a number")
            case CellKind.VALUE:
                return self._value(text)
            case CellKind.VALUES:
                return ";".join(self._value(part.strip()) for part in text.rstrip(";").split(";"))
            case CellKind.FORMULA:
                return self._number(text) or re.sub(r"\s", " ", text.replace("−", "-"))
            case CellKind.KEYWORD:
                return self._keyword(text, column.keywords)
            case CellKind.FLAG if text.lower() not in _FLAGS:
                self._refuse(text, "1, 0, true or false")
            case CellKind.FLAG:
                return _FLAGS[text.lower()]
        return text

    def _number(self, text: str) -> str | None:
        number = standard_number(text, self.marks)
        if number and "," in text:
            meaning = "decimal marks" if self.marks == {","} else f"in {text} = {number}"
            if not any(seen.startswith(f"{self.name}: commas") for seen in self.findings.remarks):
                self.findings.remark(self.name, f"commas in numbers are read as {meaning}")
        return number

    def _value(self, text: str) -> str:
        if _is_id(text):
            return text
        return self._number(text) or self._refuse(text, "a number or an id (lists use ';')")

    def _keyword(self, text: str, keywords: tuple[str, ...]) -> str:
        keyword = {plain(keyword): keyword for keyword in keywords}.get(plain(text))
        if keyword is None:
            self._refuse(text, f"one of {', '.join(keywords)}", suggestion(text, keywords))
        if keyword != text:
            self.findings.remark(self.name, f"{quoted(text)} is read as {keyword}")
        return keyword

    @staticmethod
    def _refuse(text: str, expected: str, hint: str = "") -> NoReturn:
        raise FaultError(f"{quoted(text)} is not {expected}.{hint}")
