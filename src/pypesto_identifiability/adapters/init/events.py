"""The samples and the doses in the rows of the user's table."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...core.errors import quoted
from ..petab.findings import FaultError, Findings
from .equations import Equations
from .ids import cell
from .roles import Heading, Role, Roles
from .sheet import Sheet, is_missing

# Of one row. A slip in ADDL must not fill the memory.
MAX_REPEATS = 10_000

_BELOW_LIMIT = re.compile(r"blq|bql|bloq|blloq|<\s*l?loq", re.IGNORECASE)
_FLAGS = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}


class Sample(NamedTuple):
    row: int
    time: float
    # The column's name or, in a long table, what the row calls its observable.
    output: str
    value: float
    # "left" or "right" if the value is only a limit.
    side: str = ""


class GivenDose(NamedTuple):
    row: int
    time: float
    # As the table names or numbers it. Empty if it does not.
    compartment: str
    amount: float
    # 0 for a bolus.
    rate: float
    # Whether ADDL implies it, and it has no row of its own.
    is_implied: bool = False


def listed_order(event: Sample | GivenDose) -> tuple[float, bool, int]:
    """As in NONMEM, a dose that ADDL implies comes after all rows of its time."""
    return event.time, isinstance(event, GivenDose) and event.is_implied, event.row


@dataclass
class Events:
    samples: list[Sample] = field(default_factory=list)
    doses: list[GivenDose] = field(default_factory=list)

    @property
    def start(self) -> float:
        """When the simulation starts: at 0, unless a row comes earlier."""
        return min(0.0, *(s.time for s in self.samples), *(dose.time for dose in self.doses))


class EventReader:
    def __init__(
        self,
        sheet: Sheet,
        roles: Roles,
        loq: float | None,
        equations: Equations,
        findings: Findings,
    ) -> None:
        self.equations = equations
        self.sheet, self.roles, self.loq, self.findings = sheet, roles, loq, findings
        self.columns = [*filter(None, [roles.special.get(Role.VALUE)]), *roles.measured]
        # How many values were left out or read as limits, by the words for them.
        self.counts: Counter[str] = Counter()
        self._outputs_at_loq: set[str] = set()
        self._units: dict[str, str] = {}

    def read(self, times: Mapping[int, float]) -> Events:
        """Of the rows that have these times."""
        events = Events()
        for row, time in times.items():
            with self.findings.at(f"{self.sheet.name}, row {row}"):
                if (compartment := self._dosed_compartment(row)) is not None:
                    events.doses += self._doses(row, time, compartment)
                elif self._number(row, Role.EVENT) == 2:
                    self.counts["rows with EVID 2, which are left out"] += 1
                elif self._flag(row, Role.MISSING, (0, 1)):
                    self.counts["rows with MDV 1, which are left out"] += 1
                else:
                    events.samples += self._samples(row, time)
        return events

    def _text(self, row: int, role: Role) -> str:
        heading = self.roles.special.get(role)
        return self.sheet.rows[row][heading.title] if heading else ""

    def _title(self, role: Role) -> str:
        return self.roles.special[role].title if role in self.roles.special else ""

    def _number(self, row: int, role: Role) -> float | None:
        return self.sheet.number(self._text(row, role), self._title(role))

    def _label(self, row: int, role: Role) -> str:
        """A name, or a number in one spelling. NONMEM reads an empty cell as 0."""
        content = self.sheet.content(text := self._text(row, role))
        if text in ("", ".", "NA") or (content == 0 and role is Role.COMPARTMENT):
            return ""
        return content if isinstance(content, str) else cell(content)

    def _flag(self, row: int, role: Role, allowed: tuple[int, ...]) -> int:
        text = self._text(row, role)
        flag = _FLAGS[text.lower()] if text.lower() in _FLAGS else self._number(row, role) or 0
        if flag not in allowed:
            choices = " or ".join(map(str, allowed))
            raise FaultError(f"{self._title(role)} must be {choices}, not {quoted(text)}.")
        return int(flag)

    def _dosed_compartment(self, row: int) -> str | None:
        """None if the row is no dose."""
        event, amount = self._number(row, Role.EVENT), self._number(row, Role.AMOUNT)
        compartment = self._label(row, Role.COMPARTMENT)
        if re.fullmatch(r"-\d+", compartment):
            raise FaultError(f"CMT {compartment} turns a compartment off, which is not handled.")
        if event in (3, 4):
            raise FaultError(
                f"EVID {event:g} is a reset event, which is not handled. Give the rows from it on "
                "an ID of their own, with times that count from it."
            )
        if event in (0, 2) and amount:
            raise FaultError(f"the row has a dose, but EVID {event:g} says that it is none.")
        if event in (0, 2) or (event is None and not amount):
            return None
        if event is None or event == 1:
            return compartment
        # nlmixr's older code for a bolus is 100 · compartment + 1.
        if event % 100 != 1 or not 100 < event < 10_000:
            raise FaultError(
                f"EVID {event:g} is not handled. A sample has 0, and a dose 1, or 101 as in "
                "nlmixr. An infusion has a RATE."
            )
        coded = cell(event // 100)
        if compartment.isdigit() and compartment != coded:
            raise FaultError(f"EVID {event:g} doses compartment {coded}, but CMT is {compartment}.")
        return compartment or coded

    def _doses(self, row: int, time: float, compartment: str) -> list[GivenDose]:
        amount = self._number(row, Role.AMOUNT)
        if amount is None or amount < 0:
            raise FaultError("the row is a dose, and needs an AMT of 0 or more.")
        texts = (self.sheet.rows[row][column.title] for column in self.columns)
        if any(not is_missing(text) and self.sheet.content(text) != 0 for text in texts):
            if not (self._number(row, Role.EVENT) or self._flag(row, Role.MISSING, (0, 1))):
                raise FaultError(
                    "the row has both a dose and a measured value. Give each its own row, in the "
                    "order in which they were taken."
                )
            self.counts["values in the rows of doses, which are left out"] += 1
        interval = self._number(row, Role.INTERVAL) or 0.0
        repeats = self._number(row, Role.REPEATS) or 0.0
        if not (repeats.is_integer() and 0 <= repeats <= MAX_REPEATS):
            raise FaultError(f"ADDL must be a count from 0 to {MAX_REPEATS:,}, not {repeats:g}.")
        if repeats and interval <= 0:
            raise FaultError("ADDL needs an II above 0: the time between the doses.")
        if interval and Role.REPEATS not in self.roles.special:
            raise FaultError("II needs a column ADDL: the number of further doses.")
        rate = self._rate(row, amount)
        return [
            GivenDose(row, float(cell(time + n * interval)), compartment, amount, rate, n > 0)
            for n in range(int(repeats) + 1 if amount else 0)
        ]

    def _rate(self, row: int, amount: float) -> float:
        rate, duration = (self._number(row, role) or 0.0 for role in (Role.RATE, Role.DURATION))
        if rate in (-1, -2):
            raise FaultError(
                f"RATE {rate:g} leaves the infusion's {'rate' if rate == -1 else 'duration'} to "
                "the model, which is not handled: PEtab's times are numbers. Give the RATE itself."
            )
        if rate < 0 or duration < 0:
            raise FaultError("an infusion's RATE or duration cannot be negative.")
        if rate and duration and abs(rate * duration - amount) > 1e-3 * amount:
            raise FaultError(f"RATE times {self._title(Role.DURATION)} is not the dose.")
        return amount / duration if duration else rate

    def _samples(self, row: int, time: float) -> Iterator[Sample]:
        flagged = self._flag(row, Role.CENSORING, (0, 1, -1))
        is_below = self._flag(row, Role.BELOW, (0, 1))
        if (flagged or is_below) and len(self.columns) > 1:
            raise FaultError(
                "the row is censored, but has several measured columns. Write the limit in the "
                "cell itself, as in <0.1."
            )
        for column in self.columns:
            text, output = self.sheet.rows[row][column.title], self._output(row, column)
            if limit := re.fullmatch(r"([<≤>≥])=?\s*([^a-zA-Z\s].*)", text):
                side = "left" if limit[1] in "<≤" else "right"
                value = self.sheet.number(limit[2], column.title)
            elif _BELOW_LIMIT.fullmatch(text):
                side, value = "left", self._limit(row, output, None)
            else:
                side = "right" if flagged == -1 else "left" if flagged or is_below else ""
                value = self.sheet.number(text, column.title)
                # Beside CENS the value is the limit. Beside BLQ it is often 0, or half the limit.
                if side == "left" and not (flagged and value):
                    value = self._limit(row, output, value)
            if value is None and side:
                raise FaultError(f"{column.title} is censored, and needs its limit as its value.")
            if value is None:
                self.counts["missing values, which are left out"] += 1
                continue
            self._require_one_unit(row, output)
            yield Sample(row, time, output, value, side)

    def _output(self, row: int, column: Heading) -> str:
        if column != self.roles.special.get(Role.VALUE):
            return column.name
        role = Role.NAME if Role.NAME in self.roles.special else Role.COMPARTMENT
        label = self._label(row, role)
        return self.equations.named(label) or label or column.name

    def _limit(self, row: int, output: str, value: float | None) -> float:
        if (limit := self._number(row, Role.LIMIT)) is not None:
            return limit
        if self.loq is not None:
            self._outputs_at_loq.add(output)
            if len(self._outputs_at_loq) > 1:
                raise FaultError("--loq is one limit for one observable. Add a column LLOQ.")
            return self.loq
        if not value:
            raise FaultError(
                "the value is below a limit that is not given. Give it with --loq, in a column "
                "LLOQ, or in the cell, as in <0.1."
            )
        self.counts["rows below the limit, whose own value is taken as that limit"] += 1
        return value

    def _require_one_unit(self, row: int, output: str) -> None:
        unit = self._text(row, Role.UNIT)
        if unit and (first := self._units.setdefault(output, unit)) != unit:
            raise FaultError(
                f"{output} is in {quoted(unit)} here, and in {quoted(first)} above. Units are not "
                "converted."
            )
