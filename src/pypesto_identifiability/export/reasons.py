"""Why a parameter got its verdicts, and what to do next, in words."""

from ..core.notes import Code
from ..core.vocabulary import Status, Structural, Verdict
from ..records.findings import Finding, Reason
from ..records.profiles import Profile, Suggestion, Traced
from ..records.rank import RankResult
from .sentences import sentence
from .words import digits_of, listed, number, place, rule_name

_SIDES = {
    Status.CROSSED: "crosses the threshold {side} the fit",
    Status.BOX: "crosses the threshold {side} the fit only because of other parameters' bounds",
    Status.BOUND: "stays under the threshold {side} the fit, as far as the bound",
    Status.UNREACHABLE: "stays under the threshold {side} the fit, as far as the model reaches",
    Status.FAILED: "stopped {side} the fit where simulations failed",
    Status.MAX_STEPS: "ran out of steps {side} the fit",
}


def _from_rank(name: str, rank: RankResult) -> str:
    times = "the measured times" if rank.design == "observations" else "a dense grid of times"
    opening = f"The sensitivities at {times}"
    verdict = rank.verdicts[name]
    if verdict is None:
        return f"{opening} are too inaccurate to decide."
    if verdict == Structural.IDENTIFIABLE:
        return f"{opening} show an effect that no other parameters can imitate."
    if verdict == Structural.NON_IDENTIFIABLE:
        return f"{opening} show no effect of it on anything measured."
    group = rank.group_of(name)
    others = [other for other in group.parameters if other != name] if group else []
    text = f"{opening} show that {listed(others) or 'other parameters'} can make up for it."
    if group and group.combinations:
        text += f" The data can determine only {listed(group.combinations)}."
    return text


def _from_resets(profile: Profile) -> str:
    if profile.structural == Structural.NON_IDENTIFIABLE:
        return "With the other parameters at their fitted values, changing it changes nothing."
    partners = listed(profile.compensated_by) or "other parameters"
    return (
        f"Its profile is flat because changes in {partners} make up for it: with the others at "
        "their fitted values, the fit gets worse."
    )


def _from_shape(item: Traced) -> str:
    profile = item.profile
    opening = f"The profile ({rule_name(item.result.threshold_rule)})"
    lower, upper = profile.lower.status, profile.upper.status
    if profile.verdict == Verdict.CONSTANT:
        return "The value does not depend on the parameters."
    if profile.verdict == Verdict.STRUCTURALLY_NON_IDENTIFIABLE:
        return f"{opening} is flat: a whole range of values fits equally well."
    if profile.verdict == Verdict.INCONCLUSIVE and not (lower.gave_up or upper.gave_up):
        return f"{opening} has no reliable threshold, so it decides nothing."
    if lower == upper:
        shape = _SIDES[lower].format(side="on both sides of")
    else:
        shape = f"{_SIDES[lower].format(side='below')}; it {_SIDES[upper].format(side='above')}"
    undecided = " That decides nothing." if profile.verdict == Verdict.INCONCLUSIVE else ""
    return f"{opening} {shape}.{undecided}"


def explain(reason: Reason) -> str:
    """One reason as a sentence."""
    if isinstance(reason.evidence, RankResult):
        return _from_rank(reason.name, reason.evidence)
    if isinstance(reason.verdict, Structural):
        return _from_resets(reason.evidence.profile)
    return _from_shape(reason.evidence)


def _measurement(suggestion: Suggestion) -> str:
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
        sentence(note, digits)
        + (f" They are {listed(pieces)}." if note.code == Code.PIECES else "")
        for note in profile.notes
    ]


def profile_advice(profile: Profile) -> list[str]:
    """What to do about one profile."""
    advice = [sentence(note, digits_of(profile)) for note in profile.advice]
    if profile.measure_next:
        best = "; ".join(_measurement(suggestion) for suggestion in profile.measure_next[:3])
        advice.append(
            f"Measure next where the simulations along its profile differ most, in standard "
            f"deviations σ of the noise: {best}."
        )
    return advice


def _labelled(finding: Finding, texts: list[list[str]]) -> list[str]:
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
    return _labelled(finding, [profile_notes(item.profile) for item in finding.profiles])


def finding_advice(finding: Finding) -> list[str]:
    """The advice of all profiles of one quantity."""
    return _labelled(finding, [profile_advice(item.profile) for item in finding.profiles])
