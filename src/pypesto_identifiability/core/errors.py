"""The errors that a user can fix, and the end of the time that a user has given."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any


class InputError(ValueError):
    """Bad input: an argument, a file or a problem that cannot be used as it is.

    It is a `ValueError` whose message names the cause and the remedy. The command prints that
    message without a traceback, and exits with the status 2.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> try:
    ...     pid.Threshold.chi_square(95)
    ... except pid.InputError as error:
    ...     print(error)
    The level must lie between 0 and 1, like 0.95, not 95.
    """


class TimeLimitReached(Exception):
    """The `time_limit` of a call has passed. With a `checkpoint`, the same call resumes.

    Attributes
    ----------
    result : ProfileResult or None
        The best fit so far, its check and whatever is traced, marked as provisional. Until the
        search has ended, each end is "unsettled" and each verdict "inconclusive". None if there is
        no fit yet, and from `fit`, `check_fit`, `structural_rank`, `compare` and `reduce`.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> data = [4.1, 5.6, 4.8, 5.3, 4.4, 5.9, 5.0, 4.9]
    >>> problem = pid.model_problem(lambda p: [p[0]] * 8, data, {"mean": (0, 10)}, sigma=0.6)
    >>> try:
    ...     pid.fit(problem, time_limit=0)
    ... except pid.TimeLimitReached as stop:
    ...     print(stop, stop.result)
    The time limit was reached before the work was done. None
    """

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
