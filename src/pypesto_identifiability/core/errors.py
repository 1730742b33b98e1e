"""The errors that a user can fix, and the end of the time that a user has given."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy, and needs no traceback."""


class TimeLimitReached(Exception):
    """`result` holds the provisional profiles, or None. With a checkpoint, the call resumes."""

    result: Any = None


def quoted(text: str) -> str:
    return repr(text if len(text) <= 80 else text[:77] + "...")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A question that names the nearest choice, or nothing if none is near."""
    by_lower = {choice.lower(): choice for choice in islice(sorted(choices), 20_000)}
    near = get_close_matches(word[:100].lower(), by_lower, n=1)
    return f" Did you mean {quoted(by_lower[near[0]])}?" if near else ""


def unknown_id(kind: str, name: object, choices: Iterable[str]) -> InputError:
    choices = list(choices)
    guess, listed = suggestion(str(name), choices), ", ".join(choices) or "none"
    return InputError(f"There is no {kind} {name!r}.{guess} The choices: {listed}.")
