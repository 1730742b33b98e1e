"""How a variant differs from the problem that it was made from."""

from typing import Literal

from .base import Record
from .words import counted, number

# Where added rows are from, if from no file.
PYTHON_TABLE = "a table in Python"


class Change(Record):
    """One change, in linear units. `str` gives it in words."""

    # "unused" is a parameter that no measurement is left for, and that is therefore fixed.
    kind: Literal["fix", "free", "bounds", "drop", "add", "unused", "known_limit"]
    # The parameter, what was left out, or where the added rows are from.
    name: str
    value: float | None = None
    # An infinite bound is None.
    lower: float | None = None
    upper: float | None = None
    measurements: int = 0

    def __str__(self) -> str:
        low = "-inf" if self.lower is None else number(self.lower, 6)
        high = "inf" if self.upper is None else number(self.upper, 6)
        value, rows = number(self.value or 0.0, 6), counted(self.measurements, "measurement")
        return {
            "fix": f"{self.name} fixed at {value}",
            "free": f"{self.name} estimated between {low} and {high}",
            "bounds": f"{self.name} bounded by {low} and {high}",
            "known_limit": f"the bounds of {self.name} taken as known limits",
            "drop": f"{self.name} left out ({rows})",
            "add": f"{rows} added from {self.name}",
            "unused": f"{self.name} fixed at {value}, since no measurement is left for it",
        }[self.kind]
