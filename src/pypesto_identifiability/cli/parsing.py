"""Lists, times and assignments as they are typed after a flag."""

import math
import re
from collections.abc import Iterable
from typing import Any

from ..core.errors import InputError

MOST_TIMES = 10_000


def parse_ids(text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def parse_numbers(text: str | None, flag: str) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in text.replace(",", " ").split()]
    except ValueError as error:
        raise InputError(f"{flag} takes numbers between commas, not {text!r}.") from error


def parse_times(text: str | None, flag: str = "--times") -> list[float] | None:
    """Numbers between commas, or a range, which may end in :log."""
    if text is None or ":" not in text:
        return parse_numbers(text, flag)
    numbers = text.lower().removesuffix(":log")
    match parse_numbers(numbers.replace(":", ","), flag):
        case [first, last, count] if count.is_integer() and 2 <= count <= MOST_TIMES:
            steps = range(int(count))
            if numbers == text.lower():
                return [first + (last - first) * step / (count - 1) for step in steps]
            if first > 0 < last:
                ratio = (last / first) ** (1 / (count - 1))
                return [float(f"{first * ratio**step:.12g}") for step in steps]
    raise InputError(
        f"A range for {flag} is FIRST:LAST:COUNT, with 2 to {MOST_TIMES} values, or for equal "
        f"ratios above 0 FIRST:LAST:COUNT:log, not {text!r}."
    )


def number_or_id(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.strip()


def parse_values(words: Iterable[str] | None, flag: str) -> dict[str, float | str]:
    """By name, a number or a parameter's id."""
    values = {}
    for assignment in (part for word in words or () for part in re.split(r"[,;](?=[^,;]*=)", word)):
        name, _, value = (part.strip() for part in assignment.partition("="))
        if not (name and value):
            raise InputError(f"{flag} takes NAME=VALUE, not {assignment!r}.")
        if name in values:
            raise InputError(f"{flag} names {name} twice.")
        values[name] = number_or_id(value)
    return values


def parse_assignments(words: Iterable[str] | None, flag: str, count: int) -> dict[str, Any]:
    """By id, a number from `ID=VALUE`, or with a `count` of 2 a pair from `ID=LOW:HIGH`."""
    found: dict[str, Any] = {}
    for assignment in (part for word in words or () for part in re.split(r",(?=[^,]*=)", word)):
        name, _, text = (part.strip() for part in assignment.partition("="))
        numbers = [number_or_id(part) for part in text.split(":")]
        if not name or [type(each) for each in numbers] != [float] * count:
            form = "ID=VALUE, such as k=0.5" if count == 1 else "ID=LOW:HIGH, such as k=0.1:10"
            raise InputError(f"{flag} takes {form}, not {assignment!r}.")
        if name in found:
            raise InputError(f"{flag} names {name} twice.")
        found[name] = numbers[0] if count == 1 else tuple(numbers)
    return found


def parse_dropped(words: Iterable[str] | None) -> list[str]:
    """Commas part the ids, except in a data set's that is marked as one."""
    lists = ([word] if word.startswith("dataset:") else word.split(",") for word in words or ())
    return [name.strip() for names in lists for name in names]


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
