"""The findings of a report, each said once for all the quantities that it concerns.

A rule yields the topics that it finds in a report. The words are those of `records/catalogue.py`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from ..core.notes import Code
from ..core.vocabulary import Verdict
from ..records import catalogue
from ..records.base import Note
from ..records.context import rule_name
from ..records.findings import Finding, Outcome, outcome
from ..records.forms import Form
from ..records.input_remarks import each_once
from ..records.messages import Message, Place, Values, common_values
from ..records.rank import Group, scaling_sentence
from ..records.rays import pieces_in_words
from ..records.report import ReportRecord
from ..records.words import listed

Findings = Mapping[str, Finding]
# The advice that a profile levels off, by the side that it speaks of.
_LEVELS_OFF = {"lower": Code.MAY_BE_ZERO, "upper": Code.MAY_BE_LARGE}
# The opening of a report describes so many twins and combinations, and counts the rest.
_MOST_TWINS, _MOST_COMBINATIONS = 2, 4
# The notes that suggest wider bounds.
BOUND_CODES = (Code.OPEN_AT_BOUND, Code.BOX_CROSSING, Code.REACH_OF_BOUNDS, Code.WITHIN_BOX)


@dataclass(frozen=True)
class Topic:
    """One finding with its remedy, the quantities that it concerns, and where it is shown."""

    title: str
    members: list[str]
    text: str
    place: Place = Place.FINDINGS


def by_message(notes: Iterable[Note]) -> dict[Message, list[Values]]:
    """The values of some notes, by their entry in the catalogue."""
    found: dict[Message, list[Values]] = {}
    for note in notes:
        found.setdefault(note.message, []).append(note.values)
    return found


def notes_of(finding: Finding, code: Code | None = None) -> list[Note]:
    """The notes and the advice of all profiles of a quantity, or those of one code."""
    profiles = [item.profile for item in finding.profiles]
    notes = [note for each in profiles for note in [*each.notes, *each.advice]]
    return [note for note in notes if code in (None, note.code)]


def having(findings: Findings, code: Code) -> dict[str, list[Note]]:
    """The quantities that have notes of this code."""
    return {name: notes for name, found in findings.items() if (notes := notes_of(found, code))}


def named_in(notes: list[Note], key: str = "parameters") -> list[str]:
    """The parameters that some notes name, each once."""
    lists = [note.values.get(key) for note in notes]
    return list(dict.fromkeys(name for ids in lists if isinstance(ids, list) for name in ids))


def wider_bounds_may_help(finding: Finding, note: Note) -> bool:
    """For a note on a bound: they cannot on a ridge, on a plateau or at a known limit."""
    is_flat = finding.profile and finding.profile.verdict == Verdict.STRUCTURALLY_NON_IDENTIFIABLE
    if is_flat or note.values.get("known"):
        return False
    plateaus = (Code.ANY_VALUE, _LEVELS_OFF.get(str(note.values.get("side"))))
    is_on_plateau = any(other.code in plateaus for other in notes_of(finding))
    return not (note.code == Code.OPEN_AT_BOUND and is_on_plateau)


def redundant_groups(report: ReportRecord) -> list[Group]:
    """The groups of parameters that compensate for one another, by the rank and the profiles."""
    ranks = [rank for rank in report.ranks if rank.design == "observations"] or report.ranks
    found = [group for rank in ranks for group in rank.groups]
    found += [
        Group(
            parameters=[name, *finding.profile.compensated_by],
            to_fix=named_in(notes_of(finding, Code.FIX_SOME_OF), key="choice"),
        )
        for name, finding in report.parameters.items()
        if finding.profile
        and finding.profile.compensated_by
        and not any(name in group.parameters for group in found)
    ]
    groups: list[Group] = []
    for group in found:
        joined = [each for each in groups if set(each.parameters) & set(group.parameters)]
        members = {name for each in (*joined, group) for name in each.parameters}
        forms = [form for each in (*joined, group) for form in each.combinations]
        groups = [each for each in groups if each not in joined]
        ordered = [name for name in report.problem.parameters if name in members]
        to_fix = [name for name in ordered if any(name in each.to_fix for each in (*joined, group))]
        groups.append(
            Group(parameters=ordered, combinations=list(dict.fromkeys(forms)), to_fix=to_fix)
        )
    return groups


def _more_times(findings: Findings, members: list[str]) -> Iterator[str]:
    for cause, message in catalogue.MORE_TIMES.items():
        if names := [n for n in members if n in findings and findings[n].cause == cause]:
            yield message.says(*names)


def _in_combination(report: ReportRecord) -> Iterator[Topic]:
    for group in redundant_groups(report):
        own = (each for each in report.symmetries if each.keys() <= set(group.parameters))
        texts = [*group.sentences, *(scaling_sentence(e, report.local_symmetries) for e in own)]
        texts += [*_more_times(report.parameters, group.parameters), group.remedy]
        yield Topic(catalogue.COMPENSATION.title, group.parameters, " ".join(texts))


def twin_topics(report: ReportRecord) -> Iterator[Topic]:
    """The other fits that are as good."""
    texts = [twin.sentence for twin in report.twins]
    return _first_of(texts, _MOST_TWINS, catalogue.TWIN, catalogue.MORE_TWINS)


def _combinations(report: ReportRecord) -> Iterator[Topic]:
    texts = [
        catalogue.ONLY_COMBINED.says(
            parameters=listed(list(found.form.coefficients), 30),
            kind=_kind_of(found.form),
            formula=name,
            pieces=pieces_in_words(found.profiles[0].profile),
        )
        for name, found in report.combinations.items()
    ]
    return _first_of(texts, _MOST_COMBINATIONS, catalogue.ONLY_COMBINED, catalogue.MORE_COMBINED)


def _kind_of(form: Form) -> str:
    numbers = list(form.coefficients.values())
    if set(numbers) == {1}:
        return "product" if form.is_product else "sum"
    if numbers == [1, -1]:
        return "ratio" if form.is_product else "difference"
    return "combination"


def _first_of(texts: list[str], most: int, message: Message, more: Message) -> Iterator[Topic]:
    yield from (Topic(message.title, [], text, message.place) for text in texts[:most])
    if len(texts) > most:
        yield Topic(more.title, [], more.says(count=len(texts) - most), more.place)


def _not_determined_by_data(report: ReportRecord) -> Iterator[Topic]:
    findings = report.parameters
    for kind in (Outcome.NO_EFFECT, Outcome.BY_PRIOR):
        if names := [name for name, each in findings.items() if outcome(each) is kind]:
            message = kind.message
            texts = [message.says(*names), *_more_times(findings, names), message.remedy]
            yield Topic(message.title, names, " ".join(texts), message.place)


def _notes_on_quantities(report: ReportRecord) -> Iterator[Topic]:
    found: dict[Message, dict[str, list[Values]]] = {}
    for name, finding in report.findings.items():
        notes = [
            note
            for note in notes_of(finding)
            if note.code not in BOUND_CODES
            or note.values.get("known")
            or wider_bounds_may_help(finding, note)
        ]
        for message, values in by_message(notes).items():
            found.setdefault(message, {})[name] = values
    # In the order of the catalogue. A quantity's own place is its card.
    headings: dict[tuple[str, Place], list[Message]] = {}
    for message in [*catalogue.NOTES.values(), *catalogue.AT_KNOWN_LIMIT.values()]:
        if message in found and (place := message.place & ~Place.OWN):
            headings.setdefault((message.title, place), []).append(message)
    for (title, place), messages in headings.items():
        texts = [each.says(*found[each], **common_values(found[each])) for each in messages]
        texts += dict.fromkeys(each.remedy for each in messages if each.remedy)
        members = dict.fromkeys(name for each in messages for name in found[each])
        yield Topic(title, list(members), " ".join(texts), place)


def _outdated_results(report: ReportRecord) -> Iterator[Topic]:
    message, best = catalogue.OUTDATED, report.fit
    for part in report.analyses:
        if best and report.is_outdated(part):
            gap = part.fit.objective - best.objective
            text = message.in_full(noun=part.noun, rule=rule_name(part.threshold_rule), gap=gap)
            yield Topic(message.title, [], text, message.place)


def _notes_on_results(report: ReportRecord) -> Iterator[Topic]:
    for note in (note for part in report.analyses for note in part.notes):
        if not (note.code == Code.NO_RANK and report.ranks):
            yield Topic(note.message.title, [], str(note), note.message.place)


RULES: list[Callable[[ReportRecord], Iterator[Topic]]] = [
    _outdated_results,
    twin_topics,
    _combinations,
    _notes_on_results,
    _in_combination,
    _not_determined_by_data,
    _notes_on_quantities,
]


def topics(report: ReportRecord, place: Place = Place.FINDINGS) -> list[Topic]:
    """What a report says in one place, in the order of the rules."""
    found = (topic for rule in RULES for topic in rule(report) if place in topic.place)
    return list({topic.text: topic for topic in found}.values())


def said_at(report: ReportRecord, place: Place) -> list[str]:
    """The texts of those topics."""
    return [topic.text for topic in topics(report, place)]


def cautions(report: ReportRecord) -> list[str]:
    """Every note on the report as a whole, wherever the page shows it."""
    found = (*_outdated_results(report), *_notes_on_results(report))
    return list(dict.fromkeys([*(topic.text for topic in found), *input_remarks(report)]))


def input_remarks(report: ReportRecord) -> list[str]:
    """What was tidied or skipped when the problem was read, each once."""
    remarks = (remark for part in report.sections for remark in part.problem.remarks)
    return [catalogue.INPUT.says(remark=remark) for remark in each_once(remarks)]
