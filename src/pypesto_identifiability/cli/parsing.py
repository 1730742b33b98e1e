"""Lists, times and assignments as they are typed after a flag."""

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
