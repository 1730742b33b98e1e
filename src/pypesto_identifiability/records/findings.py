"""The two axes of a report, and how the verdicts of several results merge on each."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal

from ..core.notes import Code
from ..core.vocabulary import Practical, Structural, Verdict
from . import catalogue
from .forms import Form
from .messages import Message
from .profiles import CombinationProfile, NamedProfile, Profile
from .rank import RankRecord
from .reasons import (
    NOT_IDENTIFIABLE,
    Reason,
    flatness_reason,
    pending_reason,
    rank_reason,
    shape_reason,
)
from .shares import PRIOR

Cause = Literal["sampling", "model"]
Assumption = Literal["prior", "limits"]


@dataclass(frozen=True)
class Finding:
    """All that a report knows about one parameter or prediction.

    Attributes
    ----------
    practical : str or None
        Whether the data at hand determine it: "determined", "poorly_determined" or "conflicting".
    structural : str or None
        Whether noise-free data of this design could: "identifiable", "in_combination",
        "non_identifiable" or "conflicting". On both axes, None means that nothing decides.
    practical_reasons, structural_reasons : list
        What each rank and profile says. `str` gives each as a sentence.
    profile : Profile or None
        The profile that gives the report's interval and verdict.
    profiles : list
        Every `profile` of it, that one first, each with the `result` that it belongs to.
    cause : str or None
        Why it is not structurally identifiable: "sampling" if more time points would help, and
        "model" if not. None without a dense rank.
    assumption : str or None
        What determines it where the data cannot: a "prior", or the "limits" of other parameters.
    is_pending : bool
        Whether it has no profile only because a run had not finished.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
    >>> report = pid.analyze(problem, fit, threshold=chi2)
    >>> print(report.parameters["a"].practical, report.parameters["a"].structural)
    determined identifiable
    """

    structural: Structural | None
    practical: Practical | None
    structural_reasons: list[Reason]
    practical_reasons: list[Reason]
    profiles: list[NamedProfile]
    cause: Cause | None = None
    assumption: Assumption | None = None
    is_pending: bool = False

    @property
    def profile(self) -> Profile | None:
        """The profile that gives the report's interval and verdict."""
        return self.profiles[0].profile if self.profiles else None

    @property
    def verdict(self) -> Verdict | None:
        """That profile's verdict. It is "inconclusive" while the profile is pending."""
        if self.profile:
            return self.profile.verdict
        return Verdict.INCONCLUSIVE if self.is_pending else None


@dataclass(frozen=True, kw_only=True)
class CombinationFinding(Finding):
    """A product or a sum that the data determine, though they do not determine its members.

    It has all that the `Finding` of a prediction has, such as the `profile` with its interval.

    Attributes
    ----------
    exponents : dict of str to int
        The power of each parameter in a product. Empty for a sum.
    weights : dict of str to float
        The weight of each parameter in a sum. Empty for a product.
    exact : bool
        True if no amount of such data could separate the members, and False if these data cannot.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> bounds = {"k": (0.1, 10), "s": (0.1, 10)}
    >>> problem = pid.model_problem(lambda p: [p[0] / p[1]], [2.0], bounds, 0.1)
    >>> report = pid.analyze(problem, {"k": 2, "s": 1}, threshold=pid.Threshold.chi_square())
    >>> ratio = report.combinations["k / s"]
    >>> ratio.exponents, ratio.exact, [round(end, 2) for end in ratio.profile.interval]
    ({'k': 1, 's': -1}, True, [1.8, 2.2])
    """

    exponents: dict[str, int | float]
    weights: dict[str, int | float]
    exact: bool
    form: Form

    @classmethod
    def of(cls, profiles: Sequence[NamedProfile]) -> "CombinationFinding":
        """From the profiles of one combination, the leading one first."""
        first = profiles[0].profile
        assert isinstance(first, CombinationProfile)
        own = {name: getattr(first, name) for name in ("exponents", "weights", "exact", "form")}
        return cls(**vars(find(profiles[0].name, profiles, [])), **own)


def _merged(reasons: Sequence[Reason]) -> str | None:
    verdicts = {reason.verdict for reason in reasons if reason.verdict is not None}
    return "conflicting" if len(verdicts) > 1 else next(iter(verdicts), None)


def _cause(verdict: str | None, dense: str | None) -> Cause | None:
    if verdict not in NOT_IDENTIFIABLE:
        return None
    if dense == Structural.IDENTIFIABLE:
        return "sampling"
    return "model" if dense in NOT_IDENTIFIABLE else None


def _assumption(item: NamedProfile) -> Assumption | None:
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


def _jumps(item: NamedProfile) -> bool:
    return any(note.code is Code.JUMP for note in item.profile.notes)


def find(
    name: str,
    profiles: Sequence[NamedProfile],
    ranks: Sequence[RankRecord],
    is_pending: bool = False,
) -> Finding:
    """Merge the evidence: a missing verdict is ignored, a unanimous one kept, others conflict."""
    jumps = any(map(_jumps, profiles))
    by_design: dict[str, list[Reason]] = {"observations": [], "dense": []}
    for rank in ranks:
        if name in rank.verdicts:
            by_design[rank.design].append(rank_reason(name, rank, profile_jumps=jumps))
    measured, dense = by_design.values()
    measured += [flatness_reason(item) for item in profiles if item.profile.structural]
    practical = [shape_reason(item) for item in profiles] + [pending_reason()] * is_pending

    # The designs answer two questions, so the dense one decides only where the measured does not.
    deciding = measured if _merged(measured) else dense

    # No data can determine what the model's structure hides. Unless an assumption does, one of
    # the two is wrong.
    hidden = [reason for reason in deciding if reason.verdict in NOT_IDENTIFIABLE]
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
        is_pending=is_pending,
    )


class Outcome(Enum):
    """Both axes of a finding in one phrase of the table, with a sign that needs no colour."""

    DETERMINED = ("determined", "✓", catalogue.CROSSES)
    POORLY_DETERMINED = ("poorly determined", "△", catalogue.OPEN)
    IN_COMBINATION = ("in combination", "⇄", catalogue.COMPENSATION)
    NO_EFFECT = ("non-identifiable", "✕", catalogue.NO_EFFECT)
    BY_PRIOR = ("set by a prior", "◇", catalogue.ONLY_PRIOR)
    CONFLICTING = ("conflicting", "≠", catalogue.CONFLICT)
    INCONCLUSIVE = ("inconclusive", "?", catalogue.UNDECIDED)
    CONSTANT = ("constant", "=", catalogue.NOTES[Code.CONSTANT])
    NOT_PROFILED = ("not profiled", "○", catalogue.NOT_PROFILED)

    def __init__(self, label: str, sign: str, message: Message) -> None:
        self.label, self.sign, self.message = label, sign, message

    def says(self, *names: str) -> str:
        """What the phrase means for the named quantities, or for "it"."""
        return self.message.says(*names, parameters="other parameters", side="both")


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
    if finding.verdict is None:
        return Outcome.NOT_PROFILED
    return Outcome.CONSTANT if finding.verdict == Verdict.CONSTANT else Outcome.INCONCLUSIVE
