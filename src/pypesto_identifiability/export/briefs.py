"""The few lines on one quantity. What it has in common with others is in the topics."""

from collections.abc import Iterator

from ..core.notes import Code
from ..records.base import Note
from ..records.findings import Finding, Outcome, outcome
from ..records.profiles import Profile, by_name, digits_of
from ..records.rays import pieces_in_words
from ..records.report import ReportRecord
from ..records.sentences import sentence
from ..records.shares import MOST_NAMED, OTHERS, share_sentence, supports
from ..records.words import listed
from .remarks import labelled, measurement
from .topics import SHARED, named_in, topics

# One line for all notes of a code. `ends` is "its lower end", "its upper end" or "both ends".
_BRIEFS = {
    Code.COMPENSATED: "Changes in {parameters} make up for it.",
    Code.BOX_CROSSING: "The bounds of {parameters} set {ends}.",
    Code.REACH_OF_BOUNDS: "The bounds of {parameters} set {ends}.",
    Code.SIMULATION_FAILED: "Simulations failed before {ends} ({reason}).",
    Code.REFITS_STALLED: "It may go on past {ends}: {reason}.",
    Code.SET_BY_PRIOR: "Only the prior sets {ends}: the data add little to the rise there.",
    Code.JUMP: "It jumps across the threshold at {ends}.",
    Code.REPLICATES_FAILED: "{failed} of {replicates} bootstrap replicates failed.",
}
# The briefs that add to their topic only which end it is.
_IN_TOPICS = {Code.BOX_CROSSING, Code.REACH_OF_BOUNDS}
# The interval or a topic says these. A note of any other code gets its whole sentence.
_SAID_ELSEWHERE = {
    *SHARED,
    *(Code.OPEN_AT_BOUND, Code.BOX_EXIT, Code.WITHIN_BOX, Code.WIDEN_BOUNDS),
    *(Code.NO_EFFECT, Code.FIX_ONE_OF, Code.FIX_OR_REMOVE, Code.COMPENSATION_INCOMPLETE),
    *(Code.FIX_SOME_OF, Code.FIX_AT_LEAST_ONE_OF),
}
# With hints on more quantities than these, a terminal would scroll the table out of sight.
_MOST_HINTED = 6
# More names than these make a line too long for a card.
_NAMES = 5


def _brief(code: Code, notes: list[Note], profile: Profile) -> str:
    values = {key: str(value).rstrip(".") for key, value in notes[0].values.items()}
    names = named_in(notes)
    if code == Code.COMPENSATED and Code.COMPENSATION_INCOMPLETE in {n.code for n in profile.notes}:
        names = [*names[: _NAMES - 1], "others"]
    ends = "both ends" if len(notes) > 1 else f"its {values.get('side')} end"
    return _BRIEFS[code].format_map(values | {"parameters": listed(names, _NAMES), "ends": ends})


def _lines(profile: Profile, in_topics: bool, hints: bool) -> Iterator[str]:
    digits = digits_of(profile)
    if len(profile.pieces) > 1:
        yield f"Its pieces are {pieces_in_words(profile)}."
    by_code: dict[Code, list[Note]] = {}
    for note in [*profile.notes, *profile.advice]:
        by_code.setdefault(note.code, []).append(note)
    if Code.COMPENSATED in by_code or not hints:
        by_code.pop(Code.MOVES_WITH, None)
    for code, notes in by_code.items():
        if code in _BRIEFS:
            if in_topics or code not in _IN_TOPICS:
                yield _brief(code, notes, profile)
        elif code not in _SAID_ELSEWHERE:
            yield from (sentence(code, note.values, digits) for note in notes)
    # In a terminal, a line on every parameter would bury the table.
    named = any(
        len(s.names) <= MOST_NAMED and OTHERS not in s.names for s in supports(profile).values()
    )
    if in_topics and named and (rests := share_sentence(profile)):
        yield rests
    if hints and profile.measure_next:
        yield f"Measure next: {measurement(profile.measure_next[0])}."


def briefs(finding: Finding, *, in_topics: bool = True, hints: bool = True) -> list[str]:
    """What is worth knowing of one quantity, beside its interval.

    Without `in_topics`, for a reader who has the topics right above. `hints` are what moves with
    it and what to measure.
    """
    conflict = outcome(finding) == Outcome.CONFLICTING
    reasons = [*finding.structural_reasons, *finding.practical_reasons] if conflict else []
    own = labelled(
        finding, [list(_lines(item.profile, in_topics, hints)) for item in finding.profiles]
    )
    return [*dict.fromkeys(map(str, reasons)), *own]


def remarks_on(report: ReportRecord) -> dict[str, list[str]]:
    """For a terminal or a notebook: the topics, and then what is left to say of each quantity."""
    findings = by_name(report.parameters, report.predictions)
    remarks: dict[str, list[str]] = {}
    for topic in topics(report):
        remarks.setdefault(topic.title, []).append(topic.text)
    advised = [each for each in findings.values() if each.profile and each.profile.advice]
    hints = len(advised) <= _MOST_HINTED
    for name, finding in findings.items():
        remarks.setdefault(name, []).extend(briefs(finding, in_topics=False, hints=hints))
    if not hints:
        remarks["One by one"] = [
            "The saved report says for each parameter what moves with it, and what to measure."
        ]
    return remarks
