"""Results in a terminal."""

import io

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from ..records.words import one_line
from .tables import Table
from .views import View

# Wide enough that a table in a log or a pipe keeps each row on one line.
_PLAIN_WIDTH = 120


def _text(text: str, style: str = "") -> Text:
    # A Text is never read as markup.
    return Text(one_line(text).replace("\N{NO-BREAK SPACE}", " "), style=style)


def _verdict_style(cell: str) -> str:
    if cell in ("determined", "identifiable"):
        return "green"
    return "red" if cell.startswith(("conflicting", "inconclusive")) else "yellow"


def _table(table: Table) -> list[RenderableType]:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for i, column in enumerate(table.columns):
        # Folded, never cut: an ellipsis would hide digits.
        grid.add_column(
            _text(column), justify="right" if i in table.numeric else "left", overflow="fold"
        )
    verdicts = [column in ("Verdict", "Practical", "Structural") for column in table.columns]
    for row in table.rows:
        grid.add_row(
            *(
                _text(cell, _verdict_style(cell) if is_verdict else "")
                for cell, is_verdict in zip(row, verdicts, strict=True)
            )
        )
    title = [_text(table.title, "bold")] if table.title else []
    return [Text(), *title, grid, *(_text(line, "dim") for line in table.key)]


def _bullets(subject: str, sentences: list[str]) -> list[RenderableType]:
    grid = RichTable.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for sentence in sentences:
        grid.add_row(" -", _text(sentence))
    return [Text(), _text(subject, "bold"), grid] if sentences else []


def to_rich(shown: View) -> RenderableType:
    """A result for rich's console."""
    parts: list[RenderableType] = [_text(shown.title, "bold")]
    if opening := " ".join([*shown.lead, *shown.context]):
        parts.append(_text(opening))
    for table in shown.tables:
        parts += _table(table)
    for subject, sentences in [*shown.remarks.items(), ("Notes", shown.cautions)]:
        parts += _bullets(subject, sentences)
    return Group(*parts)


def to_text(shown: View) -> str:
    """A result as plain text."""
    buffer = io.StringIO()
    console = Console(file=buffer, width=_PLAIN_WIDTH, color_system=None, force_jupyter=False)
    console.print(to_rich(shown))
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def print_result(shown: View) -> None:
    """Print a result, in colour and at the window's width where there is a terminal."""
    console = Console()
    if console.is_terminal:
        console.print(to_rich(shown))
    else:
        # A pipe may have an encoding without χ or ≤.
        text = to_text(shown).encode(console.encoding, "replace").decode(console.encoding)
        console.out(text, highlight=False)
