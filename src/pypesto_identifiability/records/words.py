"""Numbers, lists and names as a reader sees them."""

import math
import re
from collections.abc import Sequence


def number(value: float, digits: int = 4) -> str:
    """A number to so many significant digits, with a short exponent."""
    if 10**digits <= abs(value) < 1e5:
        return f"{value:.0f}"
    return re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", f"{value + 0.0:.{digits}g}")


def digits_between(low: float, high: float) -> int:
    """The significant digits that show the width of an interval to two of its own."""
    if not high > low:
        return 4
    size = max(abs(low), abs(high))
    return min(16, max(4, math.ceil(math.log10(size / (high - low))) + 2))


def percent(level: float) -> str:
    """A confidence level, with a space that does not break."""
    return f"{100 * level:.6g}\N{NO-BREAK SPACE}%"


def chance(share: float) -> str:
    """A share in whole percent, as exact as a forecast is."""
    return percent(round(share, 2))


def listed(items: Sequence[str], most: int = 12, word: str = "and") -> str:
    """'a, b and c', cut short where the list is long."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def counted(count: int, noun: str) -> str:
    """'1 point', '2 points'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spoken(keyword: str) -> str:
    """A keyword of the JSON as words."""
    return keyword.replace("non_", "non-").replace("_", " ")


def one_line(text: str) -> str:
    """Text without the control characters that would break a row or steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def place(output: str, condition: str) -> str:
    """An output in a condition, which a problem may leave unnamed."""
    return f"{output} in {condition}" if condition else output
