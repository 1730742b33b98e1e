"""The two axes of a report, and how the verdicts of several results merge on each."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal

from ..core.notes import Code
from ..core.vocabulary import Practical, Structural, Verdict
from .profiles import Profile, Traced
from .rank import RankRecord
from .reasons import explain
from .shares import PRIOR

_PRACTICAL = {
    Verdict.IDENTIFIABLE: Practical.DETERMINED,
    Verdict.PRACTICALLY_NON_IDENTIFIABLE: Practical.POORLY_DETERMINED,
    Verdict.STRUCTURALLY_NON_IDENTIFIABLE: Practical.POORLY_DETERMINED,
}
_NOT_IDENTIFIABLE = (Structural.IN_COMBINATION, Structural.NON_IDENTIFIABLE)
Cause = Literal["sampling", "model"]
Assumption = Literal["prior", "limits"]


@dataclass(frozen=True)
class Reason:
    """What one rank or profile says on one axis. `str` gives the sentence."""

    name: str
    # None where this evidence decides nothing.
    verdict: Structural | Practical | None
    evidence: Traced | RankRecord

    @property
    def source(self) -> Literal["rank", "profile"]:
        """The kind of evidence."""
        return "rank" if isinstance(self.evidence, RankRecord) else "profile"

    @property
    def is_dense(self) -> bool:
        """Whether it speaks of many times, and not of those that were measured."""
        return isinstance(self.evidence, RankRecord) and self.evidence.design == "dense"

    def __str__(self) -> str:
        return explain(self.name, self.verdict, self.evidence)


@dataclass(frozen=True)
class Finding:
    """All that a report knows of one parameter or prediction."""

    structural: Structural | None
    practical: Practical | None
    structural_reasons: list[Reason]
    practical_reasons: list[Reason]
    # Every profile of it. The first gives the report's interval and verdict.
    profiles: list[Traced]
    # Why it is not structurally identifiable: "sampling" if more times would mend that, "model"
    # if they would not. None where no dense rank tells.
    cause: Cause | None = None
    # What determines it, where the data could not: "prior", or "limits" of other parameters.
    assumption: Assumption | None = None

    @property
    def profile(self) -> Profile | None:
        """The profile that gives the report's interval and verdict."""
        return self.profiles[0].profile if self.profiles else None


def _merged(reasons: Sequence[Reason]) -> str | None:
    verdicts = {reason.verdict for reason in reasons if reason.verdict is not None}
    return "conflicting" if len(verdicts) > 1 else next(iter(verdicts), None)


def _cause(verdict: str | None, dense: str | None) -> Cause | None:
    if verdict not in _NOT_IDENTIFIABLE:
        return None
    if dense == Structural.IDENTIFIABLE:
        return "sampling"
    return "model" if dense in _NOT_IDENTIFIABLE else None


def _assumption(item: Traced) -> Assumption | None:
    """What closes both sides of a profile beside the data."""
    profile, problem = item.profile, item.result.problem
    share = profile.shares.get(PRIOR)
    confined = {note.values["side"] for note in profile.notes if note.code is Code.WITHIN_BOX}
    found: list[Assumption] = []
    for side, end, place in (("lower", profile.lower, 0), ("upper", profile.upper, -1)):
        others = (name for name in end.witness if name != item.name)
        if problem.has_priors and (share is None or share[place] > 0):
            found.append("prior")
        elif side in confined or any(
            problem.parameters[n].is_bound(end.witness[n]) for n in others
        ):
            found.append("limits")
    return None if len(found) < 2 else "prior" if "prior" in found else "limits"


def _jumps(item: Traced) -> bool:
    return any(note.code is Code.JUMP for note in item.profile.notes)


def find(name: str, profiles: Sequence[Traced], ranks: Sequence[RankRecord]) -> Finding:
    """Merge the evidence: a missing verdict is ignored, a unanimous one kept, others conflict."""
    # Derivatives cannot see a jump, so what they miss beside one is no evidence.
    unseen = _NOT_IDENTIFIABLE if any(map(_jumps, profiles)) else ()
    structural = [
        Reason(name, None if rank.verdicts[name] in unseen else rank.verdicts[name], rank)
        for rank in ranks
        if name in rank.verdicts
    ] + [
        Reason(name, item.profile.structural, item) for item in profiles if item.profile.structural
    ]
    practical = [Reason(name, _PRACTICAL.get(item.profile.verdict), item) for item in profiles]

    # The designs answer two questions, so the dense one decides only where the measured does not.
    dense = [reason for reason in structural if reason.is_dense]
    measured = [reason for reason in structural if not reason.is_dense]
    deciding = measured if _merged(measured) else dense

    # No data can determine what the model's structure hides. Unless an assumption does, one of
    # the two is wrong.
    hidden = [reason for reason in deciding if reason.verdict in _NOT_IDENTIFIABLE]
    determined = [reason for reason in practical if reason.verdict == Practical.DETERMINED]
    closed = [item for item in profiles if item.profile.verdict is Verdict.IDENTIFIABLE]
    assumptions = [_assumption(item) for item in closed] if hidden else []
    against = [] if all(assumptions) else determined
    practical += hidden if against else []

    on_structural, on_practical = _merged(deciding + against), _merged(practical)
    return Finding(
        structural=Structural(on_structural) if on_structural else None,
        practical=Practical(on_practical) if on_practical else None,
        structural_reasons=measured + dense + against,
        practical_reasons=practical,
        profiles=list(profiles),
        cause=_cause(on_structural, _merged(dense)),
        assumption=assumptions[0] if assumptions and not against else None,
    )


class Outcome(Enum):
    """Both axes of a finding in one phrase of the table, with a sign that needs no colour."""

    DETERMINED = ("determined", "✓")
    POORLY_DETERMINED = ("poorly determined", "△")
    IN_COMBINATION = ("in combination", "⇄")
    NO_EFFECT = ("non-identifiable", "✕")
    BY_PRIOR = ("set by a prior", "◇")
    CONFLICTING = ("conflicting", "≠")
    INCONCLUSIVE = ("inconclusive", "?")
    CONSTANT = ("constant", "=")
    NOT_PROFILED = ("not profiled", "○")

    def __init__(self, label: str, sign: str) -> None:
        self.label, self.sign = label, sign


def outcome(finding: Finding) -> Outcome:
    """The one thing to say first about a finding."""
    if finding.structural == Structural.CONFLICTING or finding.practical == Practical.CONFLICTING:
        return Outcome.CONFLICTING
    if finding.assumption == "prior":
        return Outcome.BY_PRIOR
    if finding.structural == Structural.IN_COMBINATION:
        return Outcome.IN_COMBINATION
    if finding.structural == Structural.NON_IDENTIFIABLE:
        return Outcome.NO_EFFECT
    if finding.practical is not None:
        return Outcome[finding.practical.name]
    if finding.profile is None:
        return Outcome.NOT_PROFILED
    constant = finding.profile.verdict == Verdict.CONSTANT
    return Outcome.CONSTANT if constant else Outcome.INCONCLUSIVE
