"""What one rank or one profile says about a quantity: the reasons for a report's verdicts."""

from collections.abc import Iterator
from typing import Literal

from ..core.notes import Code
from ..core.vocabulary import BlindSpot, Practical, Status, Structural, Verdict
from . import catalogue
from .base import Record
from .catalogue import ENDS, NOTES
from .context import rule_name
from .profiles import NamedProfile, Profile
from .rank import RankRecord
from .rays import is_unbounded

_PRACTICAL = {
    Verdict.IDENTIFIABLE: Practical.DETERMINED,
    Verdict.PRACTICALLY_NON_IDENTIFIABLE: Practical.POORLY_DETERMINED,
    Verdict.STRUCTURALLY_NON_IDENTIFIABLE: Practical.POORLY_DETERMINED,
}
NOT_IDENTIFIABLE = (Structural.IN_COMBINATION, Structural.NON_IDENTIFIABLE)


class Reason(Record):
    """What one rank or profile says on one axis. A null verdict decides nothing."""

    source: Literal["rank", "profile"]
    verdict: Structural | Practical | None
    text: str

    def __str__(self) -> str:
        return self.text


def rank_reason(name: str, rank: RankRecord, *, profile_jumps: bool) -> Reason:
    """The structural verdict of a rank on one parameter."""
    verdict, blind_spot = rank.verdicts[name], rank.blind_spots.get(name)
    if profile_jumps and verdict in NOT_IDENTIFIABLE:
        # Derivatives cannot see a jump, so an effect that they miss is no evidence.
        verdict, blind_spot = None, BlindSpot.JUMP
    if verdict is None:
        texts = [catalogue.NO_RANK_VERDICT.says(reason=catalogue.BLIND_SPOTS[blind_spot])]
    elif verdict == Structural.IDENTIFIABLE:
        texts = [catalogue.STRUCTURALLY_IDENTIFIABLE.says()]
    elif verdict == Structural.NON_IDENTIFIABLE:
        texts = [catalogue.NO_EFFECT.says()]
    elif group := rank.group_of(name):
        texts = [*group.sentences, group.remedy]
    else:
        texts = [catalogue.COMPENSATION.says(parameters="other parameters")]
    text = " ".join([f"Rank at {rank.times}:", *texts])
    return Reason(source="rank", verdict=verdict, text=text)


def flatness_reason(item: NamedProfile) -> Reason:
    """The structural verdict of a flat profile."""
    profile = item.profile
    text = (
        NOTES[Code.NO_EFFECT].says()
        if profile.structural == Structural.NON_IDENTIFIABLE
        else catalogue.COMPENSATION.says(parameters=profile.compensated_by or "other parameters")
    )
    return Reason(source="profile", verdict=profile.structural, text=f"Flat profile: {text}")


def shape_reason(item: NamedProfile) -> Reason:
    """The practical verdict of a profile."""
    text = " ".join([f"Profile ({rule_name(item.result.threshold_rule)}):", *_shape(item.profile)])
    return Reason(source="profile", verdict=_PRACTICAL.get(item.profile.verdict), text=text)


def pending_reason() -> Reason:
    """Why an unfinished run has no verdict on a parameter, and how to get one."""
    text = f"{catalogue.PENDING.says()} {NOTES[Code.PROVISIONAL].remedy}"
    return Reason(source="profile", verdict=None, text=text)


def _shape(profile: Profile) -> Iterator[str]:
    if profile.verdict == Verdict.CONSTANT:
        yield NOTES[Code.CONSTANT].says()
        return
    if profile.verdict == Verdict.STRUCTURALLY_NON_IDENTIFIABLE:
        yield catalogue.FLAT.says()
        return
    lower, upper = profile.lower, profile.upper
    sides = {"lower": [lower], "upper": [upper]}
    for side, ends in ({"both": [lower, upper]} if lower.status == upper.status else sides).items():
        limiting = list(dict.fromkeys(name for end in ends for name in end.limited_by))
        status = ends[0].status
        has_no_limit = status == Status.BOUND and is_unbounded(profile)
        message = NOTES[Code.NO_LIMIT] if has_no_limit else ENDS[status].message
        yield message.says(side=side, parameters=limiting or ["another parameter"])
    if profile.verdict == Verdict.INCONCLUSIVE:
        if not (lower.status.gave_up or upper.status.gave_up):
            yield catalogue.NO_THRESHOLD.says()
        yield catalogue.UNDECIDED.says()
