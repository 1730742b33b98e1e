"""A table of predictions, read as forgivingly as PEtab's own tables."""

import re
from pathlib import Path
from typing import Any
from unicodedata import normalize

from ...core.errors import InputError, quoted, suggestion
from ...core.paths import user_path
from ..doses import parse_doses
from ..prediction import Prediction
from .columns import TEXT, VALUE, CellKind, Column
from .files import MEGABYTE, read_text
from .findings import FaultError, Findings
from .grid import read_grid
from .numerals import decimal_marks, standard_number

_COLUMNS = {
    "formula": Column(CellKind.FORMULA),
    "observable": Column(CellKind.FORMULA),
    "time": Column(CellKind.NUMBER),
    "label": TEXT,
    "condition": Column(CellKind.ID),
    "set": Column(CellKind.VALUES),
    "doses": Column(CellKind.VALUES),
    "window": Column(CellKind.NUMBER),
    "factor": VALUE,
    "placeholders": Column(CellKind.VALUES),
    "validation": Column(CellKind.FLAG),
    "sigma": Column(CellKind.NUMBER),
}
# A table needs one of the first two columns, which mean the same.
_OUTPUT = Column(CellKind.FORMULA, required=True, may_be_empty=False)
_HAS_FORMULA = re.compile(r'(^|[\t;,])[ "\xa0\ufeff]*formula[ "\xa0]*([\t;,\r]|$)', re.I | re.M)
# A dash or a ditto mark, or what R and spreadsheets write for a missing value.
_NO_NAME = re.compile(r"[-–—\"'〃″”„]*|NA|#?N/A")
# A comma parts them only before another, since it may be a decimal comma.
_BETWEEN_ASSIGNMENTS = r";|,(?=\s*[^\W\d]\w*\s*=)"
_NUMBERS = ("time", "window", "sigma")
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def read_predictions(path: Path) -> tuple[list[Prediction], list[str]]:
    """The predictions, and remarks on what was tidied."""
    rows, remarks = _read(path, _COLUMNS, {})
    return [prediction for _, prediction in rows], remarks


def read_candidates(path: Path) -> tuple[dict[str, list[Prediction]], list[str]]:
    """New measurements by their candidate's name, and remarks. Without names, each row is one."""
    rows, remarks = _read(path, _COLUMNS | {"candidate": TEXT}, {"validation": "true"})
    groups: dict[str, list[Prediction]] = {}
    spellings: dict[str, str] = {}
    for name, prediction in rows:
        if (first := spellings.setdefault(normalize("NFKC", name).casefold(), name)) != name:
            raise InputError(
                f"{path}: the candidates {quoted(first)} and {quoted(name)} look like one. Spell "
                "them alike to measure them together, or give them clearly different names."
            )
        alone = prediction.label or prediction.definition.removeprefix("new measurement of ")
        groups.setdefault(name or alone, []).append(prediction)
    return groups, remarks


def _read(
    path: Path, columns: dict[str, Column], preset: dict[str, str]
) -> tuple[list[tuple[str, Prediction]], list[str]]:
    place, findings = str(path), Findings(path)
    try:
        text = read_text(user_path(path), MEGABYTE)
        columns = columns | {"formula" if _HAS_FORMULA.search(text) else "observable": _OUTPUT}
        grid = read_grid(text, columns, path.name, findings)
        if findings.faults:
            raise FaultError(findings.faults[0].removeprefix(f"{path.name}, "))
        for title in (title for title in grid.header if title not in columns):
            raise FaultError(
                f"the column {quoted(title)} is none of {', '.join(columns)}."
                f"{suggestion(title, columns)}"
            )
        marks = decimal_marks(
            part.rpartition("=")[2].strip()
            for row in grid.rows.values()
            for title in (*_NUMBERS, "factor", "set", "doses")
            for part in re.split(_BETWEEN_ASSIGNMENTS, row.get(title, ""))
        )
        predictions: list[tuple[str, Prediction]] = []
        for number, row in grid.rows.items():
            place = f"{path}, row {number}"
            cells = {title: cell for title, cell in row.items() if cell} | preset
            name, above = cells.pop("candidate", ""), predictions[-1][0] if predictions else ""
            name = "" if _NO_NAME.fullmatch(name) else name
            # A spreadsheet saves a merged cell in its first row only.
            if above and not name:
                raise FaultError(
                    f"the candidate is empty. Write {quoted(above)} again if this row is measured "
                    "with the one above, or else give it a name of its own."
                )
            predictions.append((name, _prediction(cells, marks)))
    except (FaultError, InputError) as error:
        raise InputError(f"{place}: {error}") from error
    if not predictions:
        raise InputError(f"{path} has a header, but no predictions.")
    return predictions, findings.remarks


def _prediction(cells: dict[str, str], marks: set[str]) -> Prediction:
    def value(text: str) -> float | str:
        number = standard_number(text.strip(), marks)
        return text.strip() if number is None else float(number)

    outputs = [cells.pop(title) for title in ("formula", "observable") if title in cells]
    if len(outputs) != 1:
        raise FaultError("give one formula or observable.")
    fields: dict[str, Any] = {"output": outputs[0], **cells}
    for title in cells.keys() & {*_NUMBERS, "factor"}:
        fields[title] = value(cells[title])
    if "validation" in cells:
        if cells["validation"].lower() not in _FLAGS:
            raise FaultError(
                f"validation must be true or false, not {quoted(cells['validation'])}."
            )
        fields["validation"] = _FLAGS[cells["validation"].lower()]
    for title in ("placeholders", "set"):
        fields[title] = {name: value(text) for name, text in _assignments(cells.get(title, ""))}
    if "doses" in cells:
        fields["doses"] = parse_doses(cells["doses"], value)
    return Prediction(**fields)


def _assignments(cell: str) -> list[tuple[str, str]]:
    pairs = [each.split("=") for each in re.split(_BETWEEN_ASSIGNMENTS, cell) if each.strip()]
    names = {pair[0].strip() for pair in pairs if len(pair) == 2 and pair[1].strip()}
    if len(names) < len(pairs):
        raise FaultError(f"write name=value;name=value, with each name once, not {quoted(cell)}.")
    return [(name.strip(), text) for name, text in pairs]
