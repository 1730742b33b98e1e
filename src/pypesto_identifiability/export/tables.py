"""Tables as TSV and Markdown, in which a user's text stays text."""

import re
from dataclasses import dataclass, field

import pandas as pd

from ..records.words import one_line


@dataclass(frozen=True)
class Table:
    """Rows of plain text."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    # The columns to align to the right.
    numeric: range
    key: list[str] = field(default_factory=list)
    # By the ids in the first column, the names for print.
    names: dict[str, str] = field(default_factory=dict)


def _spreadsheet_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = one_line(cell)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def to_tsv(frame: pd.DataFrame) -> str:
    """The frame as TSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    safe = frame.map(_spreadsheet_text).rename(columns=_spreadsheet_text)
    return str(safe.to_csv(sep="\t", index=False, lineterminator="\n"))


def _markdown(text: str) -> str:
    # An underscore inside a word is no emphasis, and ids are full of them.
    special = r"[\\`*\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", one_line(text))


def to_markdown(table: Table) -> str:
    """The table in GitHub's Markdown, under its title."""
    rule = ["--:" if i in table.numeric else ":--" for i in range(len(table.columns))]
    header, *body = [list(map(_markdown, row)) for row in [table.columns, *table.rows]]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])
    return "\n\n".join([f"## {_markdown(table.title)}", grid, *map(_markdown, table.key)]) + "\n"
