"""`Dose`: what a new regimen is made of, in Python and as text."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from math import inf
from numbers import Real
from typing import Any

from ..core.errors import InputError, quoted, suggestion
from .formulas.syntax import parse_formula

MAX_COUNT = 10_000
_TIMING = ("start", "every", "count", "duration")


@dataclass(frozen=True)
class Dose:
    """A bolus or an infusion, given once or at equal intervals.

    Give a list of them as `doses` to `Prediction` or `confidence_band`. The kth dose starts at

        t_k = start + k · every,  k = 0 … count − 1.

    A bolus adds `amount` to the state at t_k, and a value at that very time is read after it. An
    infusion adds amount / duration to the state's rate of change from t_k to t_k + duration.

    Parameters
    ----------
    state
        The id of the species, or other state, that receives it.
    amount
        What each dose adds, in the units of that state. Nothing scales it, so write a
        bioavailability or a volume into a formula of the parameters, as in "200 * F".
    start
        The time of the first dose.
    every
        The time from the start of one dose to that of the next.
    count
        The number of doses.
    duration
        How long each takes; 0 for a bolus.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> twice_daily = pid.Dose("gut", 200, every=12, count=14)
    >>> pid.Prediction("plasma", time=100, doses=[twice_daily]).name
    'plasma at 100 given 14 × 200 into gut every 12 from 0'
    >>> print(pid.Dose("plasma", "500 / V", start=24, duration=0.5))
    (500 / V) into plasma over 0.5 at 24
    """

    state: str
    amount: float | str
    _: KW_ONLY
    start: float = 0
    every: float | None = None
    count: int = 1
    duration: float = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.state, str) and self.state.isidentifier()):
            raise InputError(f"A dose needs the id of a state first, not {self.state!r}.")
        if isinstance(self.amount, str):
            parse_formula(self.amount)
        else:
            self._check("amount", "a number of 0 or more, or a formula", lambda value: value >= 0)
        self._check("start", "a time", lambda _: True)
        self._check("duration", "a number of 0 or more", lambda value: value >= 0)
        whole = f"a whole number from 1 to {MAX_COUNT}"
        self._check("count", whole, lambda value: value % 1 == 0 and 1 <= value <= MAX_COUNT)
        object.__setattr__(self, "count", int(self.count))
        if self.every is not None:
            self._check("every", "a number above 0", lambda value: value > 0)
        elif self.count > 1:
            raise InputError(f"{self.count} doses need every, the time from one to the next.")

    def _check(self, name: str, expected: str, holds: Callable[[float], bool]) -> None:
        value = getattr(self, name)
        if not (isinstance(value, Real) and abs(float(value)) < inf and holds(float(value))):
            raise InputError(f"A dose's {name} must be {expected}, not {value!r}.")
        object.__setattr__(self, name, float(value))

    @property
    def times(self) -> list[float]:
        """When each starts. No rounding puts it after a sample: 3 · 0.1 is 0.3 here."""
        every = self.every or 0.0
        start, step = Decimal(repr(self.start)), Decimal(repr(every))
        return [min(self.start + k * every, float(start + k * step)) for k in range(self.count)]

    def __str__(self) -> str:
        amount = self.amount
        text = f"({' '.join(amount.split())})" if isinstance(amount, str) else f"{amount:.12g}"
        text += f" into {self.state}" + f" over {self.duration:.12g}" * (self.duration > 0)
        if self.count == 1:
            return f"{text} at {self.start:.12g}"
        return f"{self.count} × {text} every {self.every:.12g} from {self.start:.12g}"


def dose_tuple(given: Any) -> tuple[Dose, ...] | None:
    """An argument that is one dose or several. None keeps an experiment's own."""
    if given is None:
        return None
    found = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(each, Dose) for each in found):
        raise InputError(
            f'doses takes a list such as [Dose("gut", 200, every=12, count=14)], not {given!r}.'
        )
    return found


def doses_in_words(doses: Sequence[Dose]) -> str:
    return f"given {' and '.join(map(str, doses)) or 'no doses'}"


def parse_doses(text: str, value: Callable[[str], float | str]) -> list[Dose]:
    """From `gut=200, every=12, count=14; central=50, duration=2`, or from `none`.

    `value` reads a number, and returns any other text. A comma may be a decimal mark, so it parts
    only where a name and an equals sign follow.
    """
    if text.strip().lower() == "none":
        return []
    fields: list[dict[str, Any]] = []
    for part in filter(str.strip, re.split(r";|[,\s](?=\s*[^\W\d]\w*\s*=)", text)):
        name, _, given = (each.strip() for each in part.partition("="))
        if not (name and given) or (name in _TIMING and (not fields or name in fields[-1])):
            raise InputError(
                "Write a dose as STATE=AMOUNT, and then any of start, every, count and duration "
                f"once, as in gut=200,every=12,count=14, not {quoted(text)}."
                f"{suggestion(name, _TIMING) if name not in _TIMING else ''}"
            )
        if name in _TIMING:
            fields[-1][name] = value(given)
        else:
            fields.append({"state": name, "amount": value(given)})
    if not fields:
        raise InputError("A dose is empty. Write none for no doses at all.")
    return [Dose(**each) for each in fields]
