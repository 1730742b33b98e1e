"""The notes and the advice on a quantity, in words."""

from ..core.notes import Code
from ..records.context import rule_name
from ..records.findings import Finding
from ..records.profiles import Profile, Suggestion, digits_of
from ..records.sentences import sentence
from ..records.words import listed, number, place


def measurement(suggestion: Suggestion) -> str:
    """A suggested measurement, with how far the simulations differ there."""
    # A model without conditions has no time either, and its rows are numbered.
    axis = "time" if suggestion.condition else "row"
    when = "steady state" if suggestion.time is None else f"{axis} {number(suggestion.time)}"
    where = place(suggestion.observable, suggestion.condition)
    return f"{where} at {when} ({number(suggestion.score, 2)} σ)"


def profile_notes(profile: Profile) -> list[str]:
    """What the reader should know about one profile."""
    digits = digits_of(profile)
    pieces = [f"{number(low, digits)} to {number(high, digits)}" for low, high in profile.pieces]
    return [
        sentence(note.code, note.values, digits)
        + (f" They are {listed(pieces)}." if note.code == Code.PIECES else "")
        for note in profile.notes
    ]


def profile_advice(profile: Profile) -> list[str]:
    """What to do about one profile."""
    advice = [sentence(note.code, note.values, digits_of(profile)) for note in profile.advice]
    if profile.measure_next:
        best = "; ".join(measurement(suggestion) for suggestion in profile.measure_next[:3])
        advice.append(
            f"Measure next where the simulations along its profile differ most, in standard "
            f"deviations σ of the noise: {best}."
        )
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
