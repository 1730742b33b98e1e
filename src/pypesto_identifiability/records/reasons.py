"""Why a quantity got its verdicts, in words."""

from ..core.vocabulary import Practical, Status, Structural, Verdict
from .context import rule_name
from .profiles import Profile, Traced
from .rank import BLIND_SPOTS, RankRecord
from .words import listed

_SIDES = {
    Status.CROSSED: "crosses the threshold {side} the fit",
    Status.BOX: "crosses the threshold {side} the fit only because of other parameters' bounds",
    Status.BOUND: "is still under the threshold where it meets the bound {side} the fit",
    Status.UNREACHABLE: "is still under the threshold where its reach ends {side} the fit",
    Status.FAILED: "stopped {side} the fit where simulations failed",
    Status.UNSETTLED: "was still widening {side} the fit when the search ended",
    Status.MAX_STEPS: "ran out of steps {side} the fit",
}


def _from_rank(name: str, rank: RankRecord) -> str:
    opening = f"The sensitivities at {rank.times}"
    verdict = rank.verdicts[name]
    if name in rank.blind_spots:
        return f"{opening} give no verdict: {BLIND_SPOTS[rank.blind_spots[name]]}."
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
        text += f" Data at these times can determine {listed(group.combinations)}."
    return f"{text} {group.remedy}." if group and group.to_fix else text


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


def explain(
    name: str, verdict: Structural | Practical | None, evidence: Traced | RankRecord
) -> str:
    """What one rank or profile says of a quantity, as a sentence."""
    if isinstance(evidence, RankRecord):
        if verdict is None and evidence.verdicts[name] is not None:
            return "The sensitivities give no verdict: they cannot see the jump in its profile."
        return _from_rank(name, evidence)
    return (
        _from_resets(evidence.profile) if isinstance(verdict, Structural) else _from_shape(evidence)
    )
