"""The card of each parameter and prediction on the report's page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..records.context import rule_name
from ..records.findings import Outcome, outcome
from ..records.profiles import NamedProfile
from ..records.report import ReportRecord
from .interval_tables import by_noun, interval_cells
from .markup import says_more
from .remarks import own_lines
from .topics import Topic

if TYPE_CHECKING:
    from .gallery import Gallery, Picture


@dataclass(frozen=True)
class CardProfile:
    """One profile on a card."""

    # The estimate and the two ends.
    cells: list[str]
    # What sets it apart from the report's other profiles.
    remark: str
    # By the stem of the figure that each is a panel of.
    pictures: dict[str, "Picture"]


@dataclass(frozen=True)
class Card:
    noun: str
    name: str
    anchor: str
    # PEtab's name, if it says more than the id.
    label: str
    outcome: Outcome
    profiles: list[CardProfile]
    lines: list[str]
    # The findings that it shares with others: their titles, by their number on the page.
    topics: dict[int, str]


def _remark(report: ReportRecord, item: NamedProfile) -> str:
    rules = {rule_name(result.threshold_rule) for result in report.profiles}
    remarks = {
        rule_name(item.result.threshold_rule): len(rules) > 1,
        "from a worse fit; do not use": report.is_outdated(item.result),
        "provisional": item.result.provisional,
    }
    return "; ".join(text for text, holds in remarks.items() if holds)


def cards(report: ReportRecord, gallery: "Gallery", topics: Sequence[Topic]) -> Iterator[Card]:
    """Parameters first, in the order of the table."""
    keys = {id(finding): key for key, finding in report.findings.items()}
    names = report.problem.names.parameters
    for noun, findings in by_noun(report).items():
        for i, (name, finding) in enumerate(findings.items()):
            key = keys.get(id(finding), name)
            label = names.get(name, name) if noun == "Parameter" else name
            yield Card(
                noun,
                name,
                f"{noun.lower()}-{i + 1}",
                label if says_more(label, name) else "",
                outcome(finding),
                [
                    CardProfile(
                        interval_cells(item.profile),
                        _remark(report, item),
                        gallery.panels[id(item.profile)],
                    )
                    for item in finding.profiles
                ],
                own_lines(finding),
                {n: each.title for n, each in enumerate(topics, 1) if key in each.members},
            )
