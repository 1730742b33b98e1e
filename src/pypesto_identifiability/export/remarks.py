"""What is said about one quantity: in full for the JSON, and briefly for its card."""

from collections.abc import Iterator

from ..core.notes import Code
from ..records.context import rule_name
from ..records.findings import Finding, Outcome, outcome
from ..records.messages import Place, common_values, fill
from ..records.plan import measurement_name
from ..records.profiles import Profile, Suggestion, digits_of
from ..records.rays import pieces_in_words
from ..records.report import ReportRecord
from ..records.shares import MOST_NAMED, OTHERS, share_sentence, supports
from ..records.words import chance, number
from .topics import by_message, topics

# With advice on more quantities than these, a terminal would scroll the table out of sight.
_MOST_ADVISED = 6


def _measurement(suggestion: Suggestion) -> str:
    """A suggested measurement, with the side that it helps and by how much."""
    name = measurement_name(suggestion.observable, suggestion.condition, suggestion.time)
    if suggestion.width_ratio is None:
        return f"{name} (the simulations differ by {number(suggestion.score, 2)} σ)"
    side = "both sides" if suggestion.side == "both" else f"the {suggestion.side} side"
    closes = round(suggestion.closes or 0, 2)
    narrows = f"narrows {side}" if suggestion.side == "both" else f"narrows only {side}"
    effect = f"closes {side} with a probability of {chance(closes)}" if closes else narrows
    return f"{name} ({effect}; expected width: {chance(suggestion.width_ratio)} of the current one)"


def _measure_next(profile: Profile, most: int) -> list[str]:
    best = "; ".join(map(_measurement, profile.measure_next[:most]))
    return [f"Measure next: {best}."] if best else []


def _pieces(profile: Profile) -> list[str]:
    return [f"The pieces are {pieces_in_words(profile)}."] if len(profile.pieces) > 1 else []


def _once_each(finding: Finding, texts: list[list[str]]) -> list[str]:
    """The sentences of all its profiles. One that only some have names their threshold."""
    return list(
        dict.fromkeys(
            text
            if all(text in others for others in texts)
            else f"({rule_name(item.result.threshold_rule)}) {text}"
            for item, own in zip(finding.profiles, texts, strict=True)
            for text in own
        )
    )


def all_notes(finding: Finding) -> list[str]:
    """Every note on a quantity, with its remedy."""
    texts = [
        [*(note.text(digits_of(profile)) for note in profile.notes), *_pieces(profile)]
        for profile in (item.profile for item in finding.profiles)
    ]
    return _once_each(finding, texts)


def all_advice(finding: Finding) -> list[str]:
    """All advice on a quantity."""
    texts = [
        [*(note.text(digits_of(profile)) for note in profile.advice), *_measure_next(profile, 3)]
        for profile in (item.profile for item in finding.profiles)
    ]
    return _once_each(finding, texts)


def _lines(profile: Profile, on_card: bool, with_advice: bool) -> Iterator[str]:
    yield from _pieces(profile)
    notes = [*profile.notes, *profile.advice]
    if not with_advice or any(note.code == Code.COMPENSATED for note in notes):
        notes = [note for note in notes if note.code != Code.MOVES_WITH]
    for message, own in by_message(notes).items():
        is_shared = Place.FINDINGS in message.place
        if Place.OWN in message.place and (on_card or not is_shared):
            text = message.finding if is_shared else message.text
            yield fill(text, (), common_values({"": own}), digits_of(profile))
    # In a terminal, a line on every parameter would bury the table.
    has_few_sources = any(
        len(s.names) <= MOST_NAMED and OTHERS not in s.names for s in supports(profile).values()
    )
    if on_card and has_few_sources and (sources := share_sentence(profile)):
        yield sources
    if with_advice:
        yield from _measure_next(profile, 1)


def own_lines(finding: Finding, *, on_card: bool = True, with_advice: bool = True) -> list[str]:
    """What is worth knowing about one quantity, beside its interval.

    Off a card, the report's findings stand right above, so what they say is left out.
    """
    conflict = outcome(finding) == Outcome.CONFLICTING
    reasons = [*finding.structural_reasons, *finding.practical_reasons] if conflict else []
    texts = [list(_lines(item.profile, on_card, with_advice)) for item in finding.profiles]
    return [*dict.fromkeys(map(str, reasons)), *_once_each(finding, texts)]


def remarks_on(report: ReportRecord) -> dict[str, list[str]]:
    """For a terminal or a notebook: the findings, and then what is left to say of each quantity."""
    findings = report.findings
    remarks: dict[str, list[str]] = {}
    for topic in topics(report):
        remarks.setdefault(topic.title, []).append(topic.text)
    advised = [each for each in findings.values() if each.profile and each.profile.advice]
    with_advice = len(advised) <= _MOST_ADVISED
    for name, finding in findings.items():
        lines = own_lines(finding, on_card=False, with_advice=with_advice)
        remarks.setdefault(name, []).extend(lines)
    if not with_advice:
        remarks["For each parameter"] = [
            "The saved report lists the parameters that are correlated with it, and what to "
            "measure next."
        ]
    return remarks
