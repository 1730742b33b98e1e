"""The errors that a user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy, and needs no traceback."""


def unknown_id(kind: str, name: object, choices: Iterable[str]) -> InputError:
    choices = list(choices)
    by_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(str(name).lower(), by_case, n=1)
    guess = f" Did you mean {by_case[nearest[0]]!r}?" if nearest else ""
    return InputError(
        f"There is no {kind} {name!r}.{guess} The choices: {', '.join(choices) or 'none'}."
    )
