"""Find the header and the rows in a table's text, as a person or a spreadsheet saved it."""

import csv
import difflib
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from ...core.errors import quoted, suggestion
from .columns import CellKind, Column
from .findings import FaultError, Findings

MAX_ROWS = 200_000
MAX_CELLS = 5_000_000
HEADER_WITHIN_ROWS = 100

_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas"}
_PADDING = " \t\r\n\xa0\u202f\u200b\ufeff"


@dataclass(frozen=True)
class TextTable:
    """`rows` holds the cells by column name, under the row number that a spreadsheet shows."""

    separator: str
    header: list[str]
    rows: dict[int, dict[str, str]]


def read_grid(text: str, columns: Mapping[str, Column], name: str, findings: Findings) -> TextTable:
    separator, header_row = _find_header(text, columns)
    if separator != "\t":
        findings.remark(name, f"the columns are separated by {_SEPARATORS[separator]}")
    needed = sum(not column.may_be_empty for column in columns.values())
    records = _records(text, separator, needed)
    for number, cells in islice(records, header_row - 1):
        if _looks_like_data(cells, columns):
            raise FaultError(
                f"row {number} looks like data, but the header is in row {header_row}."
            )
        if any(cells):
            findings.remark(name, "the text above the header is skipped")
    _, written = next(records)
    header = _standard_header(written, columns, name, findings)
    first_is_free_text = header[0] not in columns or columns[header[0]].cell is CellKind.TEXT
    rows: dict[int, dict[str, str]] = {}
    comments = []
    for number, cells in records:
        if len(rows) * len(header) > MAX_CELLS:
            raise FaultError(f"the table has more than the limit of {MAX_CELLS:,} cells.")
        if not any(cells):
            continue
        is_comment = not any(cells[1:]) or not (first_is_free_text or is_error_value(cells[0]))
        if cells[0].startswith("#") and is_comment:
            comments.append(number)
        elif cells == written:
            findings.remark(name, "repeats of the header are skipped")
        else:
            with findings.at(f"{name}, row {number}"):
                rows[number] = _by_column(cells, header, separator, columns)
    if comments:
        more = f" and {len(comments) - 10} more" if len(comments) > 10 else ""
        listed = ", ".join(map(str, comments[:10]))
        findings.remark(name, f"rows that start with # are skipped ({listed}{more})")
    return TextTable(separator, [title for title in header if title], rows)


def opening_rows(text: str) -> Iterator[list[str]]:
    """The rows that may be the header, as each separator would split them."""
    for separator in _SEPARATORS:
        with suppress(FaultError):
            yield from (cells for _, cells in _records(_opening(text), separator))


def _opening(text: str) -> str:
    """The first lines will do, and a wrong separator can turn all that follows into one cell."""
    return "".join(islice(io.StringIO(text, newline=""), HEADER_WITHIN_ROWS))


def plain(word: str) -> str:
    """A column name or keyword without its letter case, spaces and punctuation."""
    return re.sub(r"[\s_-]", "", word).lower()


def is_error_value(cell: str) -> bool:
    """What a spreadsheet shows for a failed formula, in any language: #N/A, #BEZUG!, #NV, ####."""
    word = cell.removeprefix("#")
    if word == cell or not word or word[0].isspace():
        return False
    capitals = word.isupper() and len(word) > 1 and not re.search(r"\d", word)
    return capitals or bool(re.fullmatch(r"\S+[!?]|##+", word))


def _records(text: str, separator: str, needed: int = 0) -> Iterator[tuple[int, list[str]]]:
    """With `needed`, the least cells of a row, a quoted cell that holds a row is refused."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, start=1):
            if len(cells) > MAX_CELLS // 100:
                raise FaultError(f"row {number} has over the limit of {MAX_CELLS // 100:,} cells.")
            if number > MAX_ROWS:
                raise FaultError(f"the table has more than the limit of {MAX_ROWS:,} rows.")
            inside = (line for cell in cells for line in cell.splitlines()[1:])
            if needed and any(line.count(separator) >= max(1, needed - 1) for line in inside):
                raise FaultError(
                    f'in row {number}, a quotation mark (") is not closed, and swallows the next '
                    'row. Remove it, or write it as """".'
                )
            yield number, [cell.strip(_PADDING) for cell in cells]
    except csv.Error as error:
        raise FaultError(f"line {reader.line_num} cannot be read: {error}.") from error


def _find_header(text: str, columns: Mapping[str, Column]) -> tuple[str, int]:
    """The separator and the number of the first row that names every required column."""
    required = {plain(title): title for title, column in columns.items() if column.required}
    nearest: tuple[list[str], int, list[str]] = (list(required.values()), 0, [])
    lines, unreadable = _opening(text), None
    for separator in _SEPARATORS:
        try:
            for number, cells in _records(lines, separator):
                found = {plain(cell) for cell in cells}
                missing = [title for key, title in required.items() if key not in found]
                if not missing:
                    return separator, number
                if len(missing) < len(nearest[0]):
                    nearest = missing, number, cells
        except FaultError as fault:
            unreadable = unreadable or fault
    missing, number, cells = nearest
    if number:
        others = [cell for cell in cells if plain(cell) not in map(plain, columns)]
        hint = suggestion(missing[0], others).replace("Did you mean", "Is it misspelt as")
        raise FaultError(f"the header in row {number} lacks {', '.join(missing)}.{hint}")
    raise unreadable or FaultError(
        f"no header with the columns {', '.join(missing)} was found. "
        "Columns must be separated by tabs, commas or semicolons."
    )


def _looks_like_data(cells: list[str], columns: Mapping[str, Column]) -> bool:
    needed = max(3, sum(not column.may_be_empty for column in columns.values()))
    words = [cell for cell in cells if cell and " " not in cell]
    return len(words) >= needed and not cells[0].startswith("#")


def _standard_header(
    written: list[str], columns: Mapping[str, Column], name: str, findings: Findings
) -> list[str]:
    standard = {plain(title): title for title in columns}
    header = [title if title in columns else standard.get(plain(title), title) for title in written]
    absent = [key for key, title in standard.items() if title not in header]
    seen = set()
    for was, title in zip(written, header, strict=True):
        if title and title in seen:
            raise FaultError(f"the column {quoted(title)} appears twice.")
        seen.add(title)
        if was != title:
            findings.remark(name, f"the column {quoted(was)} is read as {title}")
        elif title not in columns:
            near = difflib.get_close_matches(plain(title)[:100], absent, n=1, cutoff=0.87)
            if near and columns[standard[near[0]]].cell is not CellKind.TEXT:
                raise FaultError(
                    f"the column {quoted(title)} would be skipped. Did you mean "
                    f"{standard[near[0]]}? If not, give it a name that is less like it."
                )
    return header


def _by_column(
    cells: list[str], header: list[str], separator: str, columns: Mapping[str, Column]
) -> dict[str, str]:
    # A first column with no name holds the row numbers that pandas and R write.
    stray = any(cells[len(header) :]) or any(
        cell and not title for cell, title in zip(cells[1:], header[1:], strict=False)
    )
    # A cell that was split at its own comma can push the rest into columns that may be empty.
    last = columns.get(header[-1])
    shifted = separator != "\t" and len(cells) > len(header) and (not last or last.may_be_empty)
    if stray or shifted:
        advice = "" if separator == "\t" else f" Put a cell that holds '{separator}' in quotes."
        raise FaultError(f"the row has more cells than the header has names.{advice}")
    padded = cells + [""] * (len(header) - len(cells))
    return {title: cell for title, cell in zip(header, padded, strict=False) if title}
