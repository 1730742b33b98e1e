"""What each column of the user's table stands for, by its title."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ...core.errors import InputError, quoted, unknown_id
from ..petab.grid import plain
from .equations import Equations


class Role(Enum):
    """The value is what `init` says of such a column."""

    TIME = "the time"
    SUBJECT = "the subject or condition"
    VALUE = "the measured value"
    NAME = "what is measured"
    UNIT = "the unit"
    AMOUNT = "the dose"
    EVENT = "the kind of row"
    MISSING = "the mark of a missing value"
    COMPARTMENT = "the compartment"
    RATE = "the rate of an infusion"
    DURATION = "the duration of an infusion"
    INTERVAL = "the interval between doses"
    REPEATS = "the number of further doses"
    CENSORING = "the mark of a censored value"
    BELOW = "the mark of a value below the limit"
    LIMIT = "the lower limit of quantification"


# Without letter case or punctuation. Of two columns for one role, the earlier title has it.
_TITLES = {
    Role.SUBJECT: "id subject subjectid subj subjid usubjid patient patientid individual animal "
    "mouse condition conditionid treatment group experiment experimentid",
    Role.VALUE: "dv measurement value observation",
    Role.NAME: "dvid ytype observable observableid variable analyte readout species",
    Role.UNIT: "unit units",
    Role.AMOUNT: "amt amount",
    Role.EVENT: "evid",
    Role.MISSING: "mdv",
    Role.COMPARTMENT: "cmt",
    Role.RATE: "rate",
    Role.DURATION: "dur tinf",
    Role.INTERVAL: "ii",
    Role.REPEATS: "addl",
    Role.CENSORING: "cens",
    Role.BELOW: "blq bql bloq",
    Role.LIMIT: "lloq loq",
}
_RANKED = {t: (role, n) for role, titles in _TITLES.items() for n, t in enumerate(titles.split())}
_OF_DOSES = (Role.RATE, Role.DURATION, Role.INTERVAL, Role.REPEATS)
_UNITS = "(second|sec|minute|min|hour|hr|day|week|month|year)s?"
_TIMES = (rf"time(s|point)?([/.,]?(in)?({_UNITS}|[shd]))?", "t", _UNITS)
# Columns that change what the others mean, unless they hold only 0, and what to do about each.
UNHANDLED = {
    "ss": "Doses at a steady state are not handled. List the doses that led to it, with ADDL.",
    "limit": "A second limit of a censored value is not handled.",
    "adm": "Say with a column CMT where each dose goes, and leave this out with --ignore.",
    **dict.fromkeys(
        ("date", "dat1", "dat2", "dat3"),
        "Dates are not handled. If the time counts from the start, leave this out with --ignore.",
    ),
    **dict.fromkeys(
        ("f1", "f2", "alag1", "alag2"), "A dose's bioavailability or lag belongs in the model."
    ),
    **dict.fromkeys(("l2", "cont"), "Records that belong together are not handled."),
}
# Beside a column AMT these are NONMEM's, even if the model has such a name.
_NONMEM = {"id", "dv", "amt", "evid", "mdv", "cmt", "rate", "ii", "addl", "cens", "ss"}
_WITHOUT_MEANING = re.compile("(note|comment|remark|replicate|rep|replicateid)s?|tad|unnamed:\\d+")


class Heading(NamedTuple):
    """A column's title as it stands, and the name and the unit in it."""

    title: str
    name: str
    unit: str = ""

    @classmethod
    def of(cls, title: str, renamed: Mapping[str, str] | None = None) -> "Heading":
        text = title.lstrip("#@ ")
        parts = re.fullmatch(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]", text)
        name, unit = parts.groups() if parts else (text, "")
        for key in (title, name):
            if renamed and key in renamed:
                new = cls.of(renamed[key])
                return cls(title, new.name, new.unit or unit)
        # [A] is the concentration of A.
        return cls(title, re.sub(r"^\[(.+)\]$", r"\1", name), unit)

    @property
    def time_rank(self) -> int | None:
        """0 for a title that can only be the time, and more for those that may be."""
        ranks = (n for n, form in enumerate(_TIMES) if re.fullmatch(form, plain(self.name)))
        return next(ranks, None)


@dataclass
class Roles:
    """Each column is in one of these."""

    special: dict[Role, Heading] = field(default_factory=dict)
    measured: list[Heading] = field(default_factory=list)
    # By the id that each sets.
    settings: dict[str, Heading] = field(default_factory=dict)
    # Named like a state, and so either measured or its initial value. The cells tell which.
    of_states: dict[str, Heading] = field(default_factory=dict)
    unknown: list[Heading] = field(default_factory=list)
    ignored: list[Heading] = field(default_factory=list)


def find_heading(name: str, headings: Collection[Heading]) -> Heading | None:
    """The column that a flag names, by its whole title or without its unit."""
    for matches in (
        [each for each in headings if name == each.title],
        [each for each in headings if name in (each.name, Heading.of(each.title).name)],
        [each for each in headings if name.lower() == each.name.lower()],
    ):
        if len({each.name for each in matches}) == 1:
            return matches[0]
    return None


def assign_roles(
    headings: list[Heading],
    equations: Equations,
    *,
    observed: Iterable[str],
    in_formulas: Collection[str],
    renamed: Collection[str],
    ignore: Iterable[str],
) -> Roles:
    """`observed` are the names that were given formulas, and `in_formulas` what those read."""
    roles = Roles(ignored=_ignored(headings, ignore))
    written = {name for each in headings for name in (each.title, Heading.of(each.title).name)}
    for title in (title for title in renamed if title not in written):
        raise unknown_id("column", title, [each.title for each in headings])
    left = [each for each in headings if each not in roles.ignored]
    _require_distinct(left, renamed)
    measured = {found.name for name in observed if (found := find_heading(name, left))}
    has_doses = any(plain(each.name) == "amt" for each in left)

    def is_the_models(each: Heading) -> bool:
        is_nonmem = has_doses and plain(each.name) in _NONMEM
        return each.name in equations.ids and not is_nonmem and each.time_rank != 0

    free = [each for each in left if not is_the_models(each)]
    times = [each for each in free if each.time_rank is not None and each.name not in measured]
    if not times:
        raise InputError("No column is left for the time. Name it with --column COLUMN=time.")
    roles.special[Role.TIME] = min(times, key=lambda each: each.time_rank or 0)
    known = [each for each in free if plain(each.name) in _RANKED]
    for each in sorted(known, key=lambda each: _RANKED[plain(each.name)][1]):
        role = _RANKED[plain(each.name)][0]
        if role is Role.VALUE or each.name not in measured:
            roles.special.setdefault(role, each)
    _settle_dependent_roles(roles.special, free)

    for each in (each for each in left if each not in roles.special.values()):
        is_unhandled = plain(each.name) in UNHANDLED and each in free
        name = None if is_unhandled else equations.named(each.name)
        is_wide = Role.VALUE not in roles.special
        if each.name in measured or (name in equations.computed and is_wide):
            roles.measured.append(each)
        elif name and name in equations.states and is_wide and each.unit != "0":
            if roles.of_states.setdefault(name, each) != each:
                roles.measured += [roles.of_states.pop(name), each]
        elif (name and name not in equations.computed) or (not name and each.name in in_formulas):
            if roles.settings.setdefault(name or each.name, each) != each:
                raise InputError(f"Two columns set {name}. Leave one out with --ignore.")
        elif _WITHOUT_MEANING.fullmatch(plain(each.name)):
            roles.ignored.append(each)
        else:
            roles.unknown.append(each)
    return roles


def _ignored(headings: list[Heading], names: Iterable[str]) -> list[Heading]:
    found = []
    for given in names:
        # A title may hold a comma itself.
        for name in [given] if find_heading(given, headings) else map(str.strip, given.split(",")):
            if not (heading := find_heading(name, headings)):
                raise unknown_id("column", name, [each.title for each in headings])
            found.append(heading)
    return found


def _require_distinct(headings: list[Heading], renamed: Collection[str]) -> None:
    """What looks like a unit may tell two columns apart, as in A (mean) and A (SD)."""
    first: dict[str, Heading] = {}
    for each in headings:
        if each.unit == "0" or each.title in renamed or Heading.of(each.title).name != each.name:
            continue
        if (other := first.setdefault(each.name, each)) != each:
            raise InputError(
                f"The columns {quoted(other.title)} and {quoted(each.title)} both stand for "
                f"{each.name}. Leave one out with --ignore or, if they are replicates, say so "
                f"with --column {quoted(f'{each.title}={each.name}')}."
            )


def _settle_dependent_roles(special: dict[Role, Heading], free: list[Heading]) -> None:
    """Some titles mean what they seem to only beside another column."""
    if Role.NAME in special and Role.VALUE not in special:
        values = [each for each in free if plain(each.name) in ("conc", "concentration", "y")]
        if values:
            special[Role.VALUE] = values[0]
        else:
            del special[Role.NAME]
    for role in _OF_DOSES if Role.AMOUNT not in special else ():
        special.pop(role, None)
