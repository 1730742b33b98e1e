"""Which rows belong to one simulation, and what the columns that stay constant set in it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from ...core.errors import quoted, suggestion
from ...records.words import listed
from ..petab.findings import FaultError, Findings
from ..petab.grid import plain
from .equations import Equations
from .ids import cell, id_part
from .roles import UNHANDLED, Heading, Role, Roles
from .sheet import Sheet, is_missing

# Some write these for a missing value.
_PLACEHOLDERS = (-99, -999, -9999)
_SUMMARIES = ("total", "sum", "mean", "average", "median", "sd", "sem")


@dataclass
class Subject:
    """The rows of one subject or condition."""

    # Its experiment's id will be made of this, such as ID_1, and its own parameters' of the label.
    name: str
    label: str
    rows: list[int]
    settings: dict[str, float] = field(default_factory=dict)


def refuse_placeholders(
    values: dict[int, float], title: str, sheet: Sheet, findings: Findings
) -> None:
    """A -99 among values that are otherwise not negative is no measurement."""
    negative = {row: value for row, value in values.items() if value < 0}
    if negative and all(value in _PLACEHOLDERS for value in negative.values()):
        row, value = next(iter(negative.items()))
        cause = f"{title} is {value:g}. If that stands for a missing value, write . in its place."
        findings.fault(f"{sheet.name}, row {row}", cause)


class Grouping:
    """Sorts the rows into subjects, and settles the roles that depend on the cells."""

    def __init__(
        self, sheet: Sheet, roles: Roles, times: dict[int, float], findings: Findings
    ) -> None:
        self.sheet, self.roles, self.times, self.findings = sheet, roles, times, findings

    def subjects(self, equations: Equations) -> list[Subject]:
        roles, column = self.roles, self.roles.special.get(Role.SUBJECT)
        named = self._named_by(column) if column else []
        for name, heading in roles.of_states.items():
            if self._is_initial_value(heading, named):
                roles.settings[name] = heading
            else:
                roles.measured.append(heading)
        values = {name: self._numbers(heading) for name, heading in roles.settings.items()}
        self.findings.stop_at_faults()
        subjects = named or self._told_apart_by(values)
        for name, heading in roles.settings.items():
            with self.findings.at(f"column {quoted(heading.title)}"):
                for subject in subjects:
                    subject.settings[name] = self._setting(subject, name, values[name], equations)
        for heading in roles.unknown:
            with self.findings.at(f"column {quoted(heading.title)}"):
                self._require_harmless(heading, subjects, equations)
        return subjects

    def _named_by(self, column: Heading) -> list[Subject]:
        found: dict[str, Subject] = {}
        for row in self.times:
            with self.findings.at(f"{self.sheet.name}, row {row}"):
                text = self.sheet.rows[row][column.title]
                if is_missing(text) and text.lower() != "none":
                    raise FaultError(f"{column.title} has no value. Write it in every row.")
                whole = re.fullmatch(r"([0-9]+)([.,]0+)?", text)
                label = whole[1] if whole else text
                key = label.lstrip("0") if whole else label.casefold()
                name = f"{id_part(column.name)}_{id_part(label)}"
                subject = found.setdefault(key, Subject(name, label, []))
                if not whole and label != subject.label:
                    raise FaultError(
                        f"{quoted(label)} and {quoted(subject.label)} look like one. Spell them "
                        "alike, or give them clearly different names."
                    )
                subject.rows.append(row)
        for key, subject in found.items():
            # NONMEM skips a row whose ID has a C before it.
            is_marked = key.startswith("c") and key[1:].strip() in found
            if is_marked or (key.rstrip(":") in _SUMMARIES and len(found) > 1):
                cause = (
                    f"{quoted(subject.label)} may be a comment or a summary. Start such a row with "
                    "'# ', or give the subject another name."
                )
                self.findings.fault(f"{self.sheet.name}, row {subject.rows[0]}", cause)
        return list(found.values())

    def _told_apart_by(self, values: dict[str, dict[int, float]]) -> list[Subject]:
        """With no column for it, each combination of settings is a condition."""
        varying = {name: own for name, own in values.items() if len(set(own.values())) > 1}
        found: dict[tuple[float, ...], Subject] = {}
        for row in self.times:
            for name in (name for name, own in varying.items() if row not in own):
                cause = f"{name} has no value. Write it in every row, or add a column ID."
                self.findings.fault(f"{self.sheet.name}, row {row}", cause)
            key = tuple(own.get(row, 0.0) for own in varying.values())
            name = (
                "_".join(f"{n}_{id_part(cell(v))}" for n, v in zip(varying, key, strict=True))
                or "all"
            )
            found.setdefault(key, Subject(name, "_".join(map(cell, key)), [])).rows.append(row)
        spans = sorted(
            (min(t), max(t)) for t in map(self._times_of, (s.rows for s in found.values()))
        )
        if varying and all(first[1] < second[0] for first, second in pairwise(spans)):
            self.findings.fault(
                listed(list(varying)),
                "the values follow each other in time, and a covariate that varies in time is not "
                "handled. If each value is an experiment of its own, add a column ID.",
            )
        self.findings.stop_at_faults()
        return list(found.values())

    def _times_of(self, rows: Iterable[int]) -> set[float]:
        return {self.times[row] for row in rows}

    def _by_content(self, heading: Heading, rows: Iterable[int]) -> dict[float | str, list[int]]:
        found: dict[float | str, list[int]] = {}
        for row in rows:
            if not is_missing(text := self.sheet.rows[row][heading.title]):
                found.setdefault(self.sheet.content(text), []).append(row)
        return found

    def _is_initial_value(self, heading: Heading, subjects: list[Subject]) -> bool:
        """Whether a column labels whole time courses, as no measured one would."""
        within = [self._by_content(heading, subject.rows) for subject in subjects]
        if any(len(found) > 1 for found in within):
            return False
        if any(len(self._times_of(rows)) > 1 for found in within for rows in found.values()):
            return True
        times = list(map(self._times_of, self._by_content(heading, self.times).values()))
        if not times:
            return False
        is_only_at_start = set().union(*times) == {0} and (bool(subjects) or len(times) == 1)
        return is_only_at_start or (min(map(len, times)) > 1 and bool(set.intersection(*times)))

    def _numbers(self, heading: Heading) -> dict[int, float]:
        values = {}
        for row in self.times:
            with self.findings.at(f"{self.sheet.name}, row {row}"):
                value = self.sheet.number(self.sheet.rows[row][heading.title], heading.title)
                if value is not None:
                    values[row] = value
        refuse_placeholders(values, heading.title, self.sheet, self.findings)
        return values

    def _setting(
        self, subject: Subject, name: str, values: dict[int, float], equations: Equations
    ) -> float:
        rows = [row for row in subject.rows if row in values]
        if not rows:
            raise FaultError(f"it sets {name}, and has no value for {subject.name}.")
        for row in (row for row in rows if values[row] != values[rows[0]]):
            measured = f" If it is measured, say so with --observable {name}={name}."
            raise FaultError(
                f"it sets {name}, but changes within {subject.name}, from {cell(values[rows[0]])} "
                f"in row {rows[0]} to {cell(values[row])} in row {row}. A covariate that varies in "
                f"time is not handled.{measured * (name in equations.states)}"
            )
        return values[rows[0]]

    def _require_harmless(
        self, heading: Heading, subjects: list[Subject], equations: Equations
    ) -> None:
        """A column that we do not know may be left out only if it describes whole subjects."""
        key, title = plain(heading.name), heading.title
        contents = self._by_content(heading, self.times)
        if not (filled := [rows[0] for content, rows in contents.items() if content != 0]):
            return
        if key in UNHANDLED:
            raise FaultError(f"row {filled[0]} uses it. {UNHANDLED[key]}")
        if key in ("dose", "dosage") and Role.AMOUNT not in self.roles.special:
            raise FaultError(
                f"the model has no such name. If each filled cell is a dose at that row's time, "
                f"add --column {quoted(f'{title}=AMT')}. If it is a state's initial value or a "
                f"parameter, add --column {quoted(f'{title}=ID_IN_THE_MODEL')}."
            )
        within = [self._by_content(heading, subject.rows) for subject in subjects]
        has_courses = any(len(self._times_of(subject.rows)) > 1 for subject in subjects)
        if has_courses and all(len(found) <= 1 for found in within):
            return
        is_text = all(isinstance(content, str) for content in contents)
        use = (
            f"If it names the subject or condition, add --column {quoted(f'{title}=ID')}."
            if is_text
            else f"If it is measured, add --observable {quoted(f'{heading.name}=FORMULA')}. If the "
            f"model has another name for it, add --column {quoted(f'{title}=ID_IN_THE_MODEL')}."
        )
        raise FaultError(
            "it varies from row to row, and is no column of ours and nothing that the model lets "
            f"a table set.{suggestion(heading.name, equations.ids)} {use} To leave it out, add "
            f"--ignore {quoted(title)}."
        )
