"""Lists, times and assignments as they are typed after a flag."""

import math
from collections.abc import Iterable

from ..core.errors import InputError

MOST_TIMES = 10_000


def parse_ids(text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def parse_numbers(text: str | None, flag: str) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in text.replace(",", " ").split()]
    except ValueError as error:
        raise InputError(f"{flag} takes numbers between commas, not {text!r}.") from error


def parse_times(text: str | None) -> list[float] | None:
    if text is None or ":" not in text:
        return parse_numbers(text, "--times")
    match parse_numbers(text.replace(":", ","), "--times"):
        case [first, last, count] if count.is_integer() and 2 <= count <= MOST_TIMES:
            return [first + (last - first) * step / (count - 1) for step in range(int(count))]
    raise InputError(
        f"A range of times is FIRST:LAST:COUNT, with 2 to {MOST_TIMES} times, not {text!r}."
    )


def number_or_id(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.strip()


def parse_placeholders(assignments: Iterable[str] | None) -> dict[str, float | str]:
    placeholders = {}
    for assignment in assignments or ():
        name, _, value = assignment.partition("=")
        if not (name.strip() and value.strip()):
            raise InputError(f"--placeholder takes NAME=VALUE, not {assignment!r}.")
        placeholders[name.strip()] = number_or_id(value)
    return placeholders


def parse_duration(text: str | None) -> float:
    """Seconds, from `90`, `90s`, `30m`, `1.5h` or `1:30:00`. Infinite for None."""
    from pandas import Timedelta

    if text is None:
        return math.inf
    try:
        unit = "s" if text.strip().replace(".", "", 1).isdigit() else ""
        seconds = Timedelta(text.lower() + unit).total_seconds()
    except (ValueError, OverflowError):
        seconds = math.nan
    if not seconds >= 0:
        raise InputError(f"--time-limit takes a time such as 90, 30m, 2h or 1:30:00, not {text!r}.")
    return seconds
