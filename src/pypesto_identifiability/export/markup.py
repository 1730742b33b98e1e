"""Names with subscripts and Greek letters, as PEtab tables spell them: `\\sigma_{pErk}`, `k₁`.

A name is read into runs of plain text, which each format escapes in its own way. So no user's
text ever reaches HTML, LaTeX or matplotlib as code.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from ..records.words import one_line

# By the names of TeX's commands.
GREEK = {
    **{
        unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
        for letter in "αβγδζηθικλμνξπρστυχψω"
    },
    **{
        unicodedata.name(letter).split()[-1].title().replace("Lamda", "Lambda"): letter
        for letter in "ΓΔΘΛΞΠΣΥΦΨΩ"
    },
    **{"epsilon": "ϵ", "varepsilon": "ε", "phi": "ϕ", "varphi": "φ", "vartheta": "ϑ"},
    **{"varrho": "ϱ", "varsigma": "ς", "varpi": "ϖ"},
}
_COMMAND = re.compile(r"\\([A-Za-z]+)")
_FONTS = ("mathrm", "mathit", "text", "textrm")
# An id has underscores too, so it takes more than those to make a name TeX.
_IS_TEX = re.compile(r"[_^]\{|\\[A-Za-z]|^\{.*\}$|^\$.*\$$")
_SCRIPT = re.compile(r"([_^])(?:\{([^{}]*)\}|([^\W_])(?![^\W_]))")
_LEVELS = {"<sub>": -1, "<super>": 1}


class TextRun(NamedTuple):
    """Text at one height: −1 in a subscript, 1 in a superscript, else 0."""

    text: str
    level: int = 0


def _from_tex(name: str) -> list[TextRun] | None:
    """None if the name has more TeX than scripts, fonts and Greek letters."""
    text = re.sub(rf"\\(?:{'|'.join(_FONTS)})\{{([^{{}}]*)\}}", r"\1", name)
    text = _COMMAND.sub(lambda command: GREEK.get(command[1], command[0]), text)
    text = re.sub(r"\$([^$]+)\$", r"\1", text)
    if "\\" in text or "$" in text or text.count("{") != text.count("}"):
        return None
    found, position = [], 0
    for script in _SCRIPT.finditer(text):
        level = -1 if script[1] == "_" else 1
        found += [
            TextRun(text[position : script.start()]),
            TextRun(script[2] or script[3] or "", level),
        ]
        position = script.end()
    return [
        TextRun(re.sub("[{}]", "", part), level)
        for part, level in [*found, TextRun(text[position:])]
    ]


def _letters(run: TextRun) -> list[TextRun]:
    """Each character at its height, with Unicode's own small ones as plain letters."""
    found = []
    for letter in run.text:
        level = _LEVELS.get(unicodedata.decomposition(letter).partition(" ")[0])
        found.append(
            TextRun(unicodedata.normalize("NFKC", letter), level)
            if level
            else TextRun(letter, run.level)
        )
    return found


@lru_cache(maxsize=4096)
def runs(name: str, tex: bool = True) -> tuple[TextRun, ...]:
    """A name as it is to be set. Without `tex`, only Unicode's scripts are read."""
    name = unicodedata.normalize("NFC", one_line(name))
    read = _from_tex(name) if tex and _IS_TEX.search(name) else None
    if not (read and any(run.text for run in read)):
        read = [TextRun(name)]
    letters = [letter for run in read for letter in _letters(run)]
    return tuple(
        TextRun("".join(letter.text for letter in same), level)
        for level, same in groupby(letters, key=lambda letter: letter.level)
    )


def to_html(name: str) -> Markup:
    """The name, escaped and with its scripts."""
    tags = {0: Markup("{}"), -1: Markup("<sub>{}</sub>"), 1: Markup("<sup>{}</sup>")}
    return Markup().join(tags[run.level].format(run.text) for run in runs(name))


def says_more(name: str, key: str) -> bool:
    """Whether a name is more than its id with other punctuation."""
    texts = ("".join(run.text for run in runs(each)) for each in (name, key))
    return len({re.sub(r"[\W_]", "", text).casefold() for text in texts}) > 1
