"""Tables as TSV, Markdown and LaTeX, in which a user's text stays text."""

import re
import unicodedata

import pandas as pd

from ..records.words import one_line
from .views import Table

_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's \\ either would be read as its option.
    "[": "{[}",
    "*": "{*}",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "²": "$^2$",
    "\N{NO-BREAK SPACE}": "~",
    # pdfLaTeX knows Greek only as commands.
    **{
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
    **{
        letter: f"$\\{unicodedata.name(letter).split()[-1].title().replace('Lamda', 'Lambda')}$"
        for letter in "ΓΔΘΛΞΠΣΦΨΩ"
    },
}
# The rows that fit on a page, past which a table must be able to break.
_PAGE_ROWS = 40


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


def _latex(text: str) -> str:
    return one_line(text).translate(str.maketrans(_LATEX))


def _latex_number(text: str) -> str:
    def in_math(match: re.Match[str]) -> str:
        power = rf" \times 10^{{{match[2]}}}" if match[2] else ""
        return f"${match[1]}{power}$"

    parts = re.split(r"(-?\d[\d.]*(?:e-?\d+)?)", text)
    return "".join(
        re.sub(r"([-\d.]+)(?:e(.+))?", in_math, part) if i % 2 else _latex(part)
        for i, part in enumerate(parts)
    )


def to_latex(table: Table) -> str:
    """The table for \\input. A long one needs the longtable package."""
    alignment = "".join("r" if i in table.numeric else "l" for i in range(len(table.columns)))
    caption = rf"\caption{{{_latex(' '.join([table.title + '.', *table.key]))}}}"
    header = [r"\hline", " & ".join(map(_latex, table.columns)) + r" \\", r"\hline"]
    rows = [
        " & ".join(
            _latex_number(cell) if i in table.numeric else _latex(cell)
            for i, cell in enumerate(row)
        )
        + r" \\"
        for row in table.rows
    ]
    if len(rows) > _PAGE_ROWS:
        opening = [r"% Needs \usepackage{longtable}.", r"{\footnotesize"]
        opening += [rf"\begin{{longtable}}{{{alignment}}}", caption + r" \\", *header]
        opening += [r"\endfirsthead", *header, r"\endhead"]
        closing = [r"\end{longtable}}"]
    else:
        opening = [r"\begin{table}", r"\centering\footnotesize", caption]
        opening += [rf"\begin{{tabular}}{{{alignment}}}", *header]
        closing = [r"\end{tabular}", r"\end{table}"]
    return "\n".join([*opening, *rows, r"\hline", *closing]) + "\n"
