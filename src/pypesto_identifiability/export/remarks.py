"""The notes and the advice on a quantity, in words."""

from ..core.notes import Code
from ..records.context import rule_name
from ..records.findings import Finding
from ..records.plan import measurement_name
from ..records.profiles import Profile, Suggestion, digits_of
from ..records.rays import pieces_in_words
from ..records.sentences import sentence
from ..records.words import chance, number


def measurement(suggestion: Suggestion) -> str:
    """A suggested measurement, with the side that it helps and by how much."""
    name = measurement_name(suggestion.observable, suggestion.condition, suggestion.time)
    if suggestion.width_ratio is None:
        return f"{name} (the simulations differ by {number(suggestion.score, 2)} σ)"
    side = "both sides" if suggestion.side == "both" else f"the {suggestion.side} side"
    closes = round(suggestion.closes or 0, 2)
    narrows = f"narrows {side}" if suggestion.side == "both" else f"narrows only {side}"
    effect = f"closes {side} with a chance of {chance(closes)}" if closes else narrows
    return f"{name} ({effect}, expected width {chance(suggestion.width_ratio)} of today's)"


def profile_notes(profile: Profile) -> list[str]:
    """What the reader should know about one profile."""
    digits = digits_of(profile)
    return [
        sentence(note.code, note.values, digits)
        + (f" They are {pieces_in_words(profile)}." if note.code == Code.PIECES else "")
        for note in profile.notes
    ]


def profile_advice(profile: Profile) -> list[str]:
    """What to do about one profile."""
    advice = [sentence(note.code, note.values, digits_of(profile)) for note in profile.advice]
    if profile.measure_next:
        best = "; ".join(measurement(suggestion) for suggestion in profile.measure_next[:3])
        advice.append(f"Measure next: {best}.")
    return advice


def labelled(finding: Finding, texts: list[list[str]]) -> list[str]:
    """Each sentence once. One that only some of the profiles have names their threshold."""
    return list(
        dict.fromkeys(
            text
            if all(text in others for others in texts)
            else f"({rule_name(item.result.threshold_rule)}) {text}"
            for item, own in zip(finding.profiles, texts, strict=True)
            for text in own
        )
    )


def finding_notes(finding: Finding) -> list[str]:
    """The notes of all profiles of one quantity."""
    return labelled(finding, [profile_notes(item.profile) for item in finding.profiles])


def finding_advice(finding: Finding) -> list[str]:
    """The advice of all profiles of one quantity."""
    return labelled(finding, [profile_advice(item.profile) for item in finding.profiles])
