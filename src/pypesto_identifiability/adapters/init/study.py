"""The user's table as subjects, each with its settings, samples and doses."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ...core.errors import InputError, quoted
from ...records.words import listed
from ..petab.findings import FaultError, Findings
from .equations import Equations
from .events import EventReader, Events
from .roles import Heading, Role, Roles, assign_roles
from .sheet import Sheet, is_missing, read_sheet
from .subjects import Grouping, Subject, refuse_placeholders


@dataclass(frozen=True)
class TableOptions:
    """What the user has said of the table, as `init_petab` takes it."""

    # The names that were given formulas, and the ids that those read.
    observed: Collection[str]
    in_formulas: Collection[str]
    columns: Mapping[str, str]
    ignore: Sequence[str]
    sheet: str | None
    loq: float | None


@dataclass(frozen=True)
class Study:
    roles: Roles
    # Only those that have samples.
    subjects: list[tuple[Subject, Events]]


def read_study(
    data: Path | pd.DataFrame, equations: Equations, options: TableOptions, said: list[str]
) -> Study:
    """Raises an `InputError` that lists the faults. `said` gets what is assumed."""
    findings = Findings(data if isinstance(data, Path) else "that was given", kind="table")

    def is_time(title: str) -> bool:
        return Heading.of(title, options.columns).time_rank is not None

    with findings.at(data.name if isinstance(data, Path) else "the data frame"):
        sheet = read_sheet(data, options.sheet, is_time, findings)
    findings.stop_at_faults()
    headings = [Heading.of(title, options.columns) for title in sheet.header]
    marker = _comment_column(sheet)
    roles = assign_roles(
        [each for each in headings if each.title != marker],
        equations,
        observed=options.observed,
        in_formulas=options.in_formulas,
        renamed=options.columns,
        ignore=options.ignore,
    )
    times = _times(sheet, roles.special[Role.TIME], marker, findings)
    subjects = Grouping(sheet, roles, times, findings).subjects(equations)
    findings.stop_at_faults()

    reader = EventReader(sheet, roles, options.loq, equations, findings)
    events = [reader.read({row: times[row] for row in each.rows}) for each in subjects]
    for output in dict.fromkeys(sample.output for each in events for sample in each.samples):
        values = {s.row: s.value for each in events for s in each.samples if s.output == output}
        refuse_placeholders(values, output, sheet, findings)
    for subject, own in zip(subjects, events, strict=True):
        with findings.at(subject.name):
            _check_times(own, times, has_doses=any(each.doses for each in events))
    findings.stop_at_faults()
    pairs = list(zip(subjects, events, strict=True))
    if not any(own.samples for own in events):
        raise InputError(
            f"No measured value was found in {sheet.name}. {' '.join(_described(roles))} Say which "
            "column is measured with --observable COLUMN=FORMULA."
        )
    said += [f"{remark}." for remark in findings.remarks if "are separated by" not in remark]
    said += _described(roles)
    said += [f"The number of {what}: {count:,}." for what, count in reader.counts.items()]
    if empty := [subject.name for subject, own in pairs if not own.samples]:
        said.append(f"Left out for having no measurement: {listed(empty)}.")
    return Study(roles, [(subject, own) for subject, own in pairs if own.samples])


def _comment_column(sheet: Sheet) -> str | None:
    """NONMEM's first column C, in which a C marks a row to skip."""
    title = sheet.header[0]
    marks = (cells[title] for cells in sheet.rows.values())
    is_marker = title == "C" and all(is_missing(t) or t.split()[0] in "Cc" for t in marks)
    return title if is_marker else None


def _times(
    sheet: Sheet, column: Heading, marker: str | None, findings: Findings
) -> dict[int, float]:
    """Of each row that holds data."""
    times = {}
    for position, (row, cells) in enumerate(sheet.rows.items()):
        text = cells[column.title]
        if marker and not is_missing(cells[marker]):
            findings.remark(sheet.name, "rows that are marked with C are skipped")
        elif position == 0 and text and not any(_has_number(sheet, t) for t in cells.values()):
            findings.remark(sheet.name, f"row {row} is taken for units, and skipped")
        else:
            with findings.at(f"{sheet.name}, row {row}"):
                if ":" in text:
                    raise FaultError(
                        f"{column.title} {quoted(text)} is a date or a time of day. Give the time "
                        "since the start, as a number."
                    )
                if (time := sheet.number(text, column.title)) is None:
                    raise FaultError(f"{column.title} has no value.")
                times[row] = time
    if not (times or findings.faults):
        findings.fault(sheet.name, "there are no data below the header.")
    findings.stop_at_faults()
    return times


def _has_number(sheet: Sheet, text: str) -> bool:
    with suppress(FaultError):
        return sheet.number(text, "") is not None
    return ":" in text


def _check_times(events: Events, times: Mapping[int, float], has_doses: bool) -> None:
    for sample in (each for each in events.samples if each.time < 0 and not has_doses):
        raise FaultError(
            f"row {sample.row} has the time {sample.time:g}, and the model's initial values hold "
            "at 0. Count the time from the start of the experiment."
        )
    latest: dict[str, float] = {}
    rows = sorted({s.row for s in events.samples} | {dose.row for dose in events.doses})
    doses = {dose.row: dose for dose in events.doses if not dose.is_implied}
    for row in rows:
        # The latest time since each compartment's first dose.
        latest = {compartment: max(time, times[row]) for compartment, time in latest.items()}
        if (dose := doses.get(row)) and dose.time < latest.setdefault(dose.compartment, dose.time):
            raise FaultError(
                f"the time goes back at the dose in row {row}. Sort the rows by time or, if "
                "another occasion or subject starts there, give it an ID of its own."
            )


def _described(roles: Roles) -> list[str]:
    def titles(headings: Sequence[Heading]) -> str:
        return listed([each.title for each in headings], 30)

    parts = [f"{each.title} is {role.value}" for role, each in roles.special.items()]
    sentences = [f"Of the columns, {listed(parts, 30)}."]
    if roles.measured:
        sentences.append(f"Measured columns: {titles(roles.measured)}.")
    for name, each in roles.settings.items():
        sentences.append(f"The column {each.title} sets {name} in each experiment.")
        if name in roles.of_states:
            sentences[-1] += f" If it is measured, add --observable {name}={name}."
    if roles.unknown:
        sentences.append(f"Not used, since the model has no such name: {titles(roles.unknown)}.")
    if roles.ignored:
        sentences.append(f"Ignored: {titles(roles.ignored)}.")
    used = [*roles.special.values(), *roles.measured, *roles.settings.values()]
    if any(each.unit not in ("", "0") for each in used) or Role.UNIT in roles.special:
        sentences.append("Units are not converted, so the model must be in those of the table.")
    return sentences
