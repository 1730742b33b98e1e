"""The tables of intervals and verdicts."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..core.vocabulary import Status, Verdict
from ..records.catalogue import ENDS
from ..records.context import rule_name
from ..records.findings import CombinationFinding, Finding
from ..records.profiles import Profile, ProfileRecord, digits_of
from ..records.rays import is_unbounded, limits, pieces_in_words
from ..records.report import ReportRecord
from ..records.words import number, spoken
from .tables import Table


def end_text(value: float, status: Status, sign: str, digits: int) -> str:
    if np.isinf(value):
        return "no limit"
    if np.isnan(value):
        return "unknown"
    if status == Status.CROSSED:
        return number(value, digits)
    beyond = "" if status == Status.UNREACHABLE else f"{sign}\N{NO-BREAK SPACE}"
    return f"{beyond}{number(value, digits)} ({ENDS[status].mark})"


def marks_key(statuses: Sequence[Status]) -> list[str]:
    """What the word beside an end means, for each of these statuses that has one."""
    kinds = [kind for status, kind in ENDS.items() if status in statuses and kind.mark]
    return [f"({kind.mark}): {kind.meaning}" for kind in kinds]


def interval_cells(profile: Profile) -> list[str]:
    """A profile's estimate, lower end and upper end."""
    digits = digits_of(profile)
    if profile.verdict == Verdict.CONSTANT:
        return [number(profile.estimate, 6), "", ""]
    pieces = limits(profile)
    return [
        number(profile.estimate, digits),
        end_text(pieces[0][0], profile.lower.status, "≤", digits),
        end_text(pieces[-1][1], profile.upper.status, "≥", digits),
    ]


def _in_pieces(text: str, profile: Profile) -> str:
    return f"{text}, in {len(profile.pieces)} pieces" if len(profile.pieces) > 1 else text


def _interval_key(profiles: Sequence[tuple[str, Profile]]) -> list[str]:
    """The marks that occur, and the pieces of each set whose outer ends do not show its extent."""
    statuses = [
        end.status
        for _, each in profiles
        for end, edge in ((each.lower, limits(each)[0][0]), (each.upper, limits(each)[-1][1]))
        if each.verdict != Verdict.CONSTANT and np.isfinite(edge)
    ]
    return marks_key(statuses) + [
        f"{name}: {pieces_in_words(each)}."
        for name, each in profiles
        if is_unbounded(each) and len(each.pieces) > 1
    ]


def profile_tables(result: ProfileRecord) -> list[Table]:
    """The tables of one result's parameters and predictions, with the profiles' own verdicts."""
    groups: dict[str, Mapping[str, Profile]] = {
        "Parameter": result.parameters,
        "Prediction": result.predictions,
        "Combination": result.combinations,
    }
    tables = []
    for noun, profiles in groups.items():
        rows = [
            [name, *interval_cells(profile), _in_pieces(spoken(profile.verdict), profile)]
            for name, profile in profiles.items()
        ]
        rows += [
            [name, number(result.fit.parameters[name]), "", "", spoken(Verdict.INCONCLUSIVE)]
            for name in result.pending
            if noun == "Parameter"
        ]
        columns = [noun, "Estimate", "Lower", "Upper", "Verdict"]
        tables.append(Table("", columns, rows, range(1, 4), _interval_key(list(profiles.items()))))
    return [table for table in tables if table.rows]


def _practical(finding: Finding) -> str:
    if finding.practical is not None:
        return spoken(finding.practical)
    return spoken(finding.verdict) if finding.verdict else "not profiled"


def findings_table(report: ReportRecord, noun: str, findings: Mapping[str, Finding]) -> Table:
    """One row for each profile, and one for each parameter that has none."""
    items = [item for finding in findings.values() for item in finding.profiles]
    rules = list(dict.fromkeys(rule_name(item.result.threshold_rule) for item in items))
    fitted = report.fit.parameters if report.fit else {}
    rows = []
    for name, finding in findings.items():
        untested = "undecided" if finding.structural_reasons else "not tested"
        practical, structural = _practical(finding), spoken(finding.structural or untested)
        if isinstance(finding, CombinationFinding):
            structural = "exact" if finding.exact else "in practice"
        for item in finding.profiles:
            verdict = _in_pieces(practical, item.profile)
            verdict += ", from a worse fit" if report.is_outdated(item.result) else ""
            verdict += ", provisional" if item.result.provisional else ""
            rule = rule_name(item.result.threshold_rule)
            rows.append([name, *interval_cells(item.profile), verdict, structural, rule])
        if not finding.profiles:
            estimate = number(fitted[name]) if name in fitted else ""
            verdict = practical + ", provisional" * finding.is_pending
            rows.append([name, estimate, "", "", verdict, structural, ""])
    columns = {
        noun: True,
        "Estimate": bool(fitted),
        "Lower": bool(items),
        "Upper": bool(items),
        "Practical": any(finding.verdict for finding in findings.values()),
        "Kind" if noun == "Combination" else "Structural": noun != "Prediction",
        "Threshold": len(rules) > 1,
    }
    shown = [i for i, keep in enumerate(columns.values()) if keep]
    return Table(
        f"{noun}s ({rules[0]})" if len(rules) == 1 else f"{noun}s",
        [column for column, keep in columns.items() if keep],
        [[row[i] for i in shown] for row in rows],
        range(1, 1 + sum(i in (1, 2, 3) for i in shown)),
        _interval_key([(item.name, item.profile) for item in items]),
        report.problem.names.parameters if noun == "Parameter" else {},
    )


def report_tables(report: ReportRecord) -> list[Table]:
    """The tables of a report's parameters, combinations and predictions."""
    groups = by_noun(report).items()
    return [findings_table(report, noun, findings) for noun, findings in groups if findings]


def by_noun(report: ReportRecord) -> dict[str, Mapping[str, Finding]]:
    """A report's findings under the headings of their tables."""
    return {
        "Parameter": report.parameters,
        "Combination": report.combinations,
        "Prediction": report.predictions,
    }
