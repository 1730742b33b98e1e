"""The form of an entry in `catalogue.py`, and how its text is filled in.

One text serves a single note, and also many notes that are said together. It is a format string
with these fields, beside the values of the notes:

| Field | Of one note | Of the notes of a and b |
|---|---|---|
| `{it}` | it | a and b |
| `{names}` | no value | a and b |
| `{interval}`, `{profile}` | the interval | the intervals of a and b |
| `{is|are}`, or any such pair | is | are |
| `{parameters}` | p and q | all that the notes name |
| `{any_parameter}` | p or q | the same, with "or" |
| `{sides}` | the lower side | both sides, if that holds for each |

A part in [brackets] is left out if it lacks a value, as where the notes have different numbers.
The first letter of the result is made a capital, so a text must not begin with a user's name.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Flag, auto

from ..core.notes import NoteValue
from .words import listed, number

Values = Mapping[str, NoteValue]
# A sentence names so many quantities, and so many different causes of failures.
_MOST_NAMES, _MOST_REASONS = 8, 3


class Place(Flag):
    """Where a finding is shown. report.json has every note, whatever its place."""

    # For a note that only repeats another in other words.
    JSON_ONLY = 0
    # Before any number, since no interval can be trusted.
    ALARM = auto()
    # In the summary at the top of a report.
    OPENING = auto()
    # Once for all the quantities that have it, under "Findings".
    FINDINGS = auto()
    # With its own quantity or result. The remedy is left out there if "Findings" has it.
    OWN = auto()


@dataclass(frozen=True)
class Message:
    """One finding in words: what was found, and what to do about it."""

    finding: str
    # Under "Findings" it stands once for many notes, so it has no fields there.
    remedy: str = ""
    # The heading under "Findings". Messages with the same title are shown together.
    title: str = ""
    place: Place = Place.OWN

    @property
    def text(self) -> str:
        """The finding and its remedy, to be filled in."""
        return f"{self.finding} {self.remedy}"

    def says(self, *names: str, **values: NoteValue) -> str:
        """The finding about the named quantities, or about "it"."""
        return fill(self.finding, names, values)

    def in_full(self, *names: str, **values: NoteValue) -> str:
        """The finding and its remedy."""
        return fill(self.text, names, values)


class _Fields(dict[str, str]):
    """The fields of a text, which also choose between the two forms of `{is|are}`."""

    def __init__(self, names: Sequence[str], values: Values, digits: int) -> None:
        self.is_plural = len(names) > 1
        self["it"] = listed(names, _MOST_NAMES) or "it"
        for noun in ("interval", "profile"):
            self[noun] = f"the {noun}{'s' * self.is_plural}" + f" of {self['it']}" * bool(names)
        if names:
            self["names"] = self["it"]
        for key, value in values.items():
            if isinstance(value, float):
                self[key] = number(value, digits)
            elif not isinstance(value, list):
                self[key] = str(value).rstrip(".")
            elif value:
                self[key] = listed(value)
        if isinstance(parameters := values.get("parameters"), list):
            self["any_parameter"] = listed(parameters, _MOST_NAMES, "or")
        if isinstance(kinds := values.get("thresholds"), list) and "beale" in kinds:
            self["beale"] = "Beale's threshold"
        side = values.get("side")
        if side:
            self["sides"] = "both sides" if side == "both" else f"the {side} side"

    def __missing__(self, key: str) -> str:
        if "|" not in key:
            raise KeyError(key)
        return key.split("|")[self.is_plural]


def fill(text: str, names: Sequence[str], values: Values, digits: int = 4) -> str:
    """A text of the catalogue about these quantities, with numbers to so many digits."""
    fields, parts = _Fields(names, values, digits), []
    for position, part in enumerate(re.split(r"[\[\]]", text)):
        if position % 2:
            with suppress(KeyError):
                parts.append(part.format_map(fields))
        else:
            # A stored note that lacks a value must not cost the user the report around it.
            for key in re.findall(r"\{(\w+)\}", part):
                fields.setdefault(key, "?")
            parts.append(part.format_map(fields))
    filled = "".join(parts).strip()
    return filled[:1].upper() + filled[1:]


def common_values(notes: Mapping[str, Sequence[Values]]) -> dict[str, NoteValue]:
    """The values of one sentence for many notes, which are given by their quantities.

    Lists of ids are united, and so are the causes of failures. Any other value is kept only if
    all notes have the same.
    """
    every = [values for own in notes.values() for values in own]
    common: dict[str, NoteValue] = {}
    for key in {key for values in every for key in values} - {"side"}:
        found = [values[key] for values in every if key in values]
        if lists := [value for value in found if isinstance(value, list)]:
            common[key] = list(dict.fromkeys(name for ids in lists for name in ids))
        elif key == "reason":
            reasons = list(dict.fromkeys(str(value).rstrip(".") for value in found))
            common[key] = "; ".join(reasons[:_MOST_REASONS])
        elif found.count(found[0]) == len(every):
            common[key] = found[0]
    first, *others = ({each["side"] for each in own if "side" in each} for own in notes.values())
    if first and all(sides == first for sides in others):
        common["side"] = "both" if len(first) > 1 else first.pop()
    return common
