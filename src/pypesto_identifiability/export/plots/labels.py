"""Names that are shortened to fit a figure, and yet stay different from one another."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile

from ...records.context import ProblemInfo
from ...records.words import one_line
from ..markup import TextRun, runs
from .sketch import outline

# The width of an average letter, in ems.
LETTER = 0.57
# What the label of an axis has room for, in average letters.
X_LETTERS, Y_LETTERS = 32, 26
# The letters that are kept on each side of the part in which names differ.
_CONTEXT = 4


def length(name: str) -> float:
    """The width of a name as it is set, in average letters."""
    # No label has room for more, and measuring takes time.
    return outline(name[:200])[1] / LETTER


def _fits(name: str, most: int) -> bool:
    # No letter is twice as wide as the average, so a short name needs no measuring.
    return 2 * len(name) <= most or length(name) <= most


def _flat(name: str) -> str:
    return "".join({0: "", -1: "_", 1: "^"}[run.level] + run.text for run in runs(name))


def short(name: str, most: int = X_LETTERS) -> str:
    """A name that is no wider than so many average letters. It loses its middle if it must."""
    if _fits(name, most):
        return one_line(name)
    text = _flat(name)
    half = min(most, len(text)) // 2
    while half > 1 and length(f"{text[:half]}…{text[-half:]}") > most:
        half -= 1
    return f"{text[:half]}…{text[-half:]}"


def _without_shared_words(names: Sequence[str]) -> Sequence[str]:
    if len(names) < 2 or any(runs(name) != (TextRun(name),) for name in names):
        return names
    words = [re.findall(r"[^_ ]*[_ ]?", name) for name in names]
    shared = set(words[0]).intersection(*words) - {""}
    own = ["".join(word for word in each if word not in shared).rstrip("_ ") for each in words]
    are_distinct = all(own) and len(set(own)) == len(own)
    return [f"…{name}" for name in own] if shared and are_distinct else names


def _shared_start(texts: Sequence[str]) -> int:
    """The number of letters with which all of them begin."""
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))


def _where_they_differ(names: Sequence[str]) -> list[str]:
    texts = [_flat(name) for name in names]
    head = max(_shared_start(texts) - _CONTEXT, 0)
    tail = max(_shared_start([text[head:][::-1] for text in texts]) - _CONTEXT, 0)
    return ["…" * (head > 0) + text[head : len(text) - tail] + "…" * (tail > 0) for text in texts]


@lru_cache(maxsize=64)
def _labels(names: tuple[str, ...], most: int) -> dict[str, str]:
    all_fit = all(_fits(name, most) for name in names)
    alike: dict[str, list[str]] = {}
    for name, text in zip(names, names if all_fit else _without_shared_words(names), strict=True):
        alike.setdefault(short(text, most), []).append(name)
    taken = {label for label, group in alike.items() if len(group) == 1}
    labels = {alike[label][0]: label for label in taken}
    for group in (group for group in alike.values() if len(group) > 1):
        for name, text in zip(group, _where_they_differ(group), strict=True):
            label, copies = short(text, most), 1
            while label in taken:
                copies += 1
                label = f"{short(text, most - 5)} ({copies})"
            taken.add(label)
            labels[name] = label
    return labels


def distinct(names: Iterable[str], most: int) -> list[str]:
    """Labels of at most so many letters, which differ wherever the names do.

    If some name is too long, all lose the words that they share, and then their middle. Names
    that would still look alike keep the part in which they differ, or else get a number.
    """
    names = list(names)
    labels = _labels(tuple(dict.fromkeys(names)), most)
    return [labels[name] for name in names]


def labels_of(ids: Iterable[str], names: Mapping[str, str], most: int) -> dict[str, str]:
    """By id, a distinct label from its name in PEtab, or else from the id."""
    ids = list(dict.fromkeys(ids))
    return dict(zip(ids, distinct([names.get(key, key) for key in ids], most), strict=True))


def parameter_labels(problem: ProblemInfo, most: int = X_LETTERS) -> dict[str, str]:
    """The label of each estimated parameter, the same in every panel."""
    return labels_of(problem.parameters, problem.names.parameters, most)
