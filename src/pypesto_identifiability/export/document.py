"""report.json: a summary for scripts, and every result whole. Run it to print the schema."""

import json
from typing import Any, Literal

from ..core.vocabulary import Practical, Structural, Verdict
from ..records.adequacy import FitCheck
from ..records.bands import BandRecord
from ..records.base import Record
from ..records.context import Cost, Fit, ProblemInfo, ThresholdInfo
from ..records.findings import Cause, CombinationFinding, Finding
from ..records.plan import PlanRecord
from ..records.profiles import End, ProfileRecord
from ..records.rank import RankRecord
from ..records.reasons import Reason
from ..records.regions import RegionRecord
from ..records.report import ReportRecord
from ..records.twins import Twin
from .remarks import all_advice, all_notes
from .topics import cautions

SCHEMA_VERSION = 1
_READABLE_PARAMETERS = 20


class Entry(Record):
    """One parameter or prediction. What only a profile can give is null without one."""

    verdict: Verdict | None = None
    provisional: bool = False
    estimate: float | None = None
    threshold: float | None = None
    threshold_rule: ThresholdInfo | None = None
    pieces: list[tuple[float, float]] = []
    lower: End | None = None
    upper: End | None = None
    compensated_by: list[str] = []
    structural: Structural | None
    structural_cause: Cause | None = None
    practical: Practical | None
    structural_reasons: list[Reason]
    practical_reasons: list[Reason]
    notes: list[str]
    advice: list[str]


class CombinationEntry(Entry):
    """A product, which has exponents, or a sum, which has weights. Its profile has closed."""

    exponents: dict[str, int | float]
    weights: dict[str, int | float]
    # Whether its members are structurally not identifiable, and not only with these data.
    exact: bool


class Sections(Record):
    """The results, from which everything else in the file follows."""

    profiles: list[ProfileRecord]
    ranks: list[RankRecord]
    bands: list[BandRecord]
    regions: list[RegionRecord]
    plans: list[PlanRecord] = []


class Document(Record):
    """An identifiability report. Values are in linear units, and null stands for no value."""

    schema_version: Literal[1]
    # Whether any result is from a run that had not finished.
    provisional: bool = False
    problem: ProblemInfo
    fit: Fit | None
    check: FitCheck | None = None
    parameters: dict[str, Entry]
    predictions: dict[str, Entry]
    combinations: dict[str, CombinationEntry] = {}
    symmetries: list[dict[str, int]] = []
    local_symmetries: list[dict[str, int]] = []
    twins: list[Twin] = []
    notes: list[str]
    cost: Cost
    sections: Sections


def _entry(finding: Finding, estimate: float | None) -> Entry:
    fields: dict[str, Any] = {"estimate": estimate, "verdict": finding.verdict}
    fields["provisional"] = finding.is_pending
    if finding.profiles:
        leading = finding.profiles[0]
        names = ("verdict", "estimate", "threshold", "pieces", "lower", "upper", "compensated_by")
        fields = {name: getattr(leading.profile, name) for name in names}
        fields["threshold_rule"] = leading.result.threshold_rule
        fields["provisional"] = leading.result.provisional
    return Entry(
        **fields,
        structural=finding.structural,
        structural_cause=finding.cause,
        practical=finding.practical,
        structural_reasons=finding.structural_reasons,
        practical_reasons=finding.practical_reasons,
        notes=all_notes(finding),
        advice=all_advice(finding),
    )


def _combination_entry(found: CombinationFinding) -> CombinationEntry:
    entry = dict(_entry(found, None))
    return CombinationEntry(
        **entry, exponents=found.exponents, weights=found.weights, exact=found.exact
    )


def to_document(report: ReportRecord) -> Document:
    """The report as it is written."""
    fitted = report.fit.parameters if report.fit else {}
    return Document(
        schema_version=1,
        provisional=report.provisional,
        problem=report.problem,
        fit=report.fit,
        check=report.check,
        parameters={
            name: _entry(finding, fitted.get(name)) for name, finding in report.parameters.items()
        },
        predictions={name: _entry(finding, None) for name, finding in report.predictions.items()},
        combinations={name: _combination_entry(each) for name, each in report.combinations.items()},
        symmetries=report.symmetries,
        local_symmetries=report.local_symmetries,
        twins=report.twins,
        notes=cautions(report),
        cost=report.cost,
        sections=Sections(
            profiles=report.profiles,
            ranks=report.ranks,
            bands=report.bands,
            regions=report.regions,
            plans=report.plans,
        ),
    )


def to_json(report: ReportRecord) -> str:
    """The text of report.json."""
    # The text grows with the square of their number, and a line for each value adds half again.
    indent = 1 if len(report.problem.parameters) <= _READABLE_PARAMETERS else None
    return to_document(report).model_dump_json(indent=indent) + "\n"


def schema() -> dict[str, Any]:
    """The JSON Schema of report.json."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    content = Document.model_json_schema()
    # A description is a class's docstring, of which only the first paragraph is about the file.
    for definition in content["$defs"].values():
        if "description" in definition:
            definition["description"] = definition["description"].partition("\n\n")[0]
    return dialect | content | {"title": "pypesto-identifiability report"}


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
