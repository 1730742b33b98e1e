"""Tables for pdfLaTeX: in ASCII, with no package, and within the text of a page."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from ..records.catalogue import ENDS
from .markup import GREEK, TextRun, runs
from .tables import Table

_SYMBOLS = {
    **{"≤": "le", "≥": "ge", "≠": "ne", "≈": "approx", "±": "pm", "×": "times", "÷": "div"},
    **{"·": "cdot", "⋅": "cdot", "→": "to", "←": "gets", "↔": "leftrightarrow", "∞": "infty"},
    **{"⇌": "rightleftharpoons", "∂": "partial", "√": "surd", "∅": "emptyset", "ℓ": "ell"},
    **{letter: name for name, letter in GREEK.items()},
}
_LETTERS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a row either would be read as its option.
    "[": "{[}",
    "*": "{*}",
    "\N{NO-BREAK SPACE}": "~",
    **{"−": "$-$", "–": "--", "—": "---", "°": r"$^\circ$", "′": "$'$", "…": r"\dots{}"},
    **{"‘": "`", "’": "'", "“": "``", "”": "''", "⁄": "/"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}"},
    **{"œ": r"\oe{}", "Œ": r"\OE{}", "ł": r"\l{}", "Ł": r"\L{}", "ı": r"\i{}"},
    **{symbol: f"$\\{name}$" for symbol, name in _SYMBOLS.items()},
    # TeX has no commands for the Greek letters that look like Latin ones.
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
}
# Unicode's combining marks, and the commands that set them.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_SCRIPTS = {0: "{}", -1: r"\textsubscript{{{}}}", 1: r"\textsuperscript{{{}}}"}
_NUMBER = r"-?\d[\d.]*(?:e-?\d+)?"

# In points. The text of LaTeX's article class is narrower than a journal's.
_TEXT_WIDTH, _COLUMN_GAP = 345.0, 7.0
# The sizes to try, each with the width of its em.
_SIZES = {"footnotesize": 8.5, "scriptsize": 8.0, "tiny": 6.9}
# In ems, a wrapped column that still holds a word. Only to keep that is the type made tiny.
_NARROW = 5.5
# Computer Modern's widths in ems, rounded up. Any other letter is no wider than `_WIDE`.
_WIDTHS = {
    **dict.fromkeys("bdhknpquvxy", 0.56),
    **dict.fromkeys("acegoz0123456789", 0.5),
    **dict.fromkeys("frstI_ ()-", 0.38),
    **dict.fromkeys("ijl.,:;[]", 0.3),
    **dict.fromkeys("mMW", 1.03),
}
_WIDE = 0.8
# The lines that fit a page beside a caption.
_PAGE_LINES = 40
# LaTeX can hold back only so many floats, with room for the document's own.
_MOST_FLOATS = 20
# What stays together where a word is too long for its column.
_UNBROKEN = r"[ -~]{1,3}|."


def _letter(letter: str) -> str:
    if letter in _LETTERS or letter.isascii():
        return _LETTERS.get(letter, letter)
    base, *marks = list(unicodedata.normalize("NFKD", letter))
    if base != letter and not marks:
        return _letter(base)
    if marks and base.isascii() and base.isalpha() and all(mark in _ACCENTS for mark in marks):
        return "".join(f"\\{_ACCENTS[mark]}{{" for mark in marks[::-1]) + base + "}" * len(marks)
    if marks and (base in _LETTERS or base.isascii()):
        return "".join(_letter(each) for each in (base, *marks) if not unicodedata.combining(each))
    # pdfLaTeX has no font for it, and its number keeps two names apart.
    return f"{{[}}U+{ord(letter):04X}]"


def _set(parts: Sequence[TextRun], breakable: bool = False) -> str:
    pieces = [
        _SCRIPTS[level].format("".join(map(_letter, piece)))
        for text, level in parts
        for piece in (re.findall(_UNBROKEN, text) if breakable else [text])
    ]
    joint = r"\penalty500{}" * breakable
    return joint.join(pieces).replace("U+", f"U+{joint}")


def _ems(parts: Sequence[TextRun]) -> float:
    return sum(
        (5.2 if "U+" in _letter(letter) else _WIDTHS.get(letter, _WIDE)) * (0.87 if level else 1)
        for text, level in parts
        for letter in text
    )


def _number(text: str) -> tuple[str, float]:
    """A number in math, and its width."""
    digits, _, power = text.partition("e")
    if not power:
        return f"${digits}$", _ems([TextRun(digits.replace("-", "−"))])
    factor, shown = ("", "") if digits == "1" else (rf"{digits} \times ", f"{digits} × ")
    parts = [TextRun(f"{shown}10".replace("-", "−")), TextRun(power.replace("-", "−"), 1)]
    return f"${factor}10^{{{power}}}$", _ems(parts)


class _Cell:
    """A cell's code and its width in ems."""

    def __init__(self, text: str, *, is_name: bool = False) -> None:
        self.parts = runs(text, tex=is_name)
        self.code, self.ems = _set(self.parts), _ems(self.parts)

    @property
    def longest_word(self) -> float:
        words = "".join(run.text for run in self.parts).split(" ")
        return max(_ems([TextRun(word)]) for word in words)

    @classmethod
    def numeric(cls, text: str, notes: dict[str, str]) -> "_Cell":
        """With its numbers in math, and a letter in place of the word beside an end."""
        cell = cls("")
        found = re.search(r" \((\w+)\)$", text)
        note = notes.get(found[1], "") if found else ""
        text = f"{text[: found.start()]} ({note})" if found and note else text
        for i, part in enumerate(re.split(f"({_NUMBER})", text)):
            code, ems = _number(part) if i % 2 else (_set(runs(part, False)), _ems([TextRun(part)]))
            cell.code, cell.ems = cell.code + code, cell.ems + ems
        return cell


def _notes(table: Table) -> tuple[dict[str, str], list[str]]:
    """The letter for each word of the table's key, and the key's sentences with those letters."""
    letters: dict[str, str] = {}
    sentences = []
    for line in table.key:
        word, _, meaning = line.removeprefix("(").partition("): ")
        if word and word in (kind.mark for kind in ENDS.values()):
            letters[word] = chr(ord("a") + len(letters))
            line = f"({letters[word]}) {meaning}"
        sentences.append(_set(runs(line, False)))
    return letters, sentences


def _shared(ems: list[float], wrapping: list[int], em: float) -> dict[int, float]:
    """In points, the width of each column that must wrap. A narrow one keeps its own."""
    room = _TEXT_WIDTH - _COLUMN_GAP * len(ems)
    room -= em * sum(width for i, width in enumerate(ems) if i not in wrapping)
    left = sorted(wrapping, key=ems.__getitem__)
    while left and em * ems[left[0]] <= room / len(left):
        room -= em * ems[left.pop(0)]
    return {i: max(math.floor(room / len(left)), 3.2 * em) for i in left}


def _fitted(ems: list[float], wrapping: list[int]) -> tuple[str, dict[int, float]]:
    """The type size, and the columns that wrap at it."""
    large, small, tiny = ((size, _shared(ems, wrapping, em)) for size, em in _SIZES.items())
    if not large[1]:
        return large
    return small if min(small[1].values(), default=math.inf) >= _NARROW * _SIZES[small[0]] else tiny


def _pages(heights: list[int]) -> Iterator[range]:
    start, lines = 0, 0
    for row, height in enumerate(heights):
        if lines and lines + height > _PAGE_LINES:
            yield range(start, row)
            start, lines = row, 0
        lines += height
    yield range(start, len(heights))


def to_latex(table: Table) -> str:
    """The table for \\input. A long one is continued in further floats."""
    letters, key = _notes(table)
    header = [_Cell(column) for column in table.columns]
    body = [
        [
            _Cell.numeric(text, letters)
            if i in table.numeric
            else _Cell(table.names.get(text, text) if i == 0 else text, is_name=i == 0)
            for i, text in enumerate(row)
        ]
        for row in table.rows
    ]
    ems = [max(cell.ems for cell in column) for column in zip(header, *body, strict=True)]
    size, wrapped = _fitted(ems, [i for i in range(len(ems)) if i not in table.numeric])
    alignment = "".join(
        f"p{{{wrapped[i]:.0f}pt}}" if i in wrapped else "r" if i in table.numeric else "l"
        for i in range(len(ems))
    )

    def line(row: list[_Cell]) -> str:
        cells = [
            r"\raggedright " + _set(cell.parts, _SIZES[size] * cell.longest_word > wrapped[i])
            if i in wrapped
            else cell.code
            for i, cell in enumerate(row)
        ]
        return " & ".join(cells) + (r" \tabularnewline" if wrapped else r" \\")

    # A wrapped line is seldom full.
    heights = [
        max([1, *(math.ceil(1.25 * _SIZES[size] * row[i].ems / w) for i, w in wrapped.items())])
        for row in body
    ]
    spare = (_TEXT_WIDTH - _SIZES[size] * sum(ems)) / len(ems)
    gap, lines = min(max(spare, _COLUMN_GAP), 2 * _COLUMN_GAP), []
    for page, rows in enumerate(_pages(heights), start=1):
        title = _set(runs(table.title + ", continued" * (rows.start > 0) + ".", False))
        lines += [r"\begin{table*}[tp]", *[r"\addtocounter{table}{-1}"] * (rows.start > 0)]
        lines += [rf"\caption{{{' '.join([title, *key])}}}", r"\smallskip"]
        lines += [rf"\centering\{size}\setlength{{\tabcolsep}}{{{gap / 2:.1f}pt}}"]
        lines += [r"\renewcommand{\arraystretch}{1.2}", rf"\begin{{tabular}}{{{alignment}}}"]
        lines += [r"\hline", line(header), r"\hline", *(line(body[row]) for row in rows)]
        lines += [r"\hline", r"\end{tabular}", r"\end{table*}"]
        lines += [r"\clearpage"] * (page % _MOST_FLOATS == 0)
    return "\n".join(lines) + "\n"
