"""What a report says of the parameters that the data do not determine."""

import math
from collections.abc import Collection, Mapping

from ..core.reduction import Ground, Undetermined
from ..core.vocabulary import Status, Structural, Verdict
from .findings import Finding, Outcome, outcome
from .forms import Form
from .nesting import bounds_of
from .profiles import Profile
from .rank import Group
from .reduction import Hindrance, Open
from .report import ReportRecord

# A lower bound may stand for 0 if a parameter can be so many times as large.
_WIDE = 5
_FLAT = {Structural.NON_IDENTIFIABLE: Ground.NO_EFFECT, Structural.IN_COMBINATION: Ground.REDUNDANT}


def levels_off(profile: Profile, side: str) -> bool:
    """Whether the bound on an open side stands for the limit there, 0 or infinity."""
    end, place = (profile.lower, 0) if side == "lower" else (profile.upper, -1)
    is_level = not abs(profile.path.slopes[place] * end.reached) > 0.05 * profile.threshold
    is_wide = 0 <= _WIDE * profile.lower.reached <= profile.upper.reached
    return end.status is Status.BOUND and is_level and is_wide


def not_determined(report: ReportRecord) -> dict[str, Finding]:
    """Of the parameters that were profiled."""
    return {
        name: finding
        for name, finding in report.parameters.items()
        if finding.profile and outcome(finding) is not Outcome.DETERMINED
    }


def undetermined(report: ReportRecord, nominal: Mapping[str, float]) -> dict[str, Undetermined]:
    """Those whose profiles can say where they may be fixed."""
    found = {}
    for name, finding in not_determined(report).items():
        profile, group = finding.profile, _group(report, name)
        assert profile is not None
        ends = profile.lower.status, profile.upper.status
        # With no reliable threshold, nothing is known to be under it.
        if profile.verdict is Verdict.INCONCLUSIVE and not any(end.gave_up for end in ends):
            continue
        is_flat = profile.verdict is Verdict.STRUCTURALLY_NON_IDENTIFIABLE
        found[name] = Undetermined(
            values=profile.path.values,
            costs=profile.path.statistics / profile.threshold,
            is_positive=bounds_of(report.problem.parameters[name])[0] > 0 or profile.scale != "lin",
            estimate=profile.estimate,
            nominal=nominal[name],
            flat=_FLAT.get(
                finding.structural or Structural.IDENTIFIABLE, Ground.FLAT if is_flat else None
            ),
            open_below=ends[0] is Status.BOUND,
            open_above=ends[1] is Status.BOUND,
            may_be_zero=levels_off(profile, "lower"),
            may_be_large=levels_off(profile, "upper"),
            is_chosen=name in group.to_fix,
        )
    return found


def limits(report: ReportRecord, name: str) -> list[float]:
    """The values at which a parameter might switch off others: 0, and open or known bounds."""
    assert report.fit is not None
    low, high = bounds_of(report.problem.parameters[name])
    profile = finding.profile if (finding := report.parameters.get(name)) else None
    largest = profile.upper.reached if profile else report.fit.parameters[name]
    is_known = name in report.problem.known_limits
    may_be_zero = low <= 0 <= high or (0 < _WIDE * low <= largest and not is_known)
    ends = (profile.lower.status, profile.upper.status) if profile else (None, None)
    bounds = [
        bound
        for bound, status in zip((low, high), ends, strict=True)
        if (is_known or status is Status.BOUND) and bound and math.isfinite(bound)
    ]
    return [0.0] * may_be_zero + bounds


def exact_forms(report: ReportRecord, name: str) -> list[Form]:
    """The combinations that the rank names in a parameter's group."""
    return _group(report, name).forms


def _group(report: ReportRecord, name: str) -> Group:
    groups = (rank.group_of(name) for rank in report.ranks if rank.design == "observations")
    return next(filter(None, groups), Group(parameters=[]))


def partners(report: ReportRecord, name: str) -> list[str]:
    """The parameters that make up for one."""
    profile = report.parameters[name].profile
    members = _group(report, name).parameters or (profile.compensated_by if profile else [])
    return [other for other in members if other != name]


def open_because(
    report: ReportRecord, protected: Collection[str], refused: Mapping[tuple[str, float], Open]
) -> dict[str, Open]:
    """Why each is still estimated. `refused` has the values at which each was tried in vain."""
    found = {}
    for name, finding in not_determined(report).items():
        assert finding.profile is not None
        tried = [each for key, each in refused.items() if key[0] == name]
        ends = finding.profile.lower, finding.profile.upper
        limiting = [other for end in ends if end.status is Status.BOX for other in end.limited_by]
        if name in protected:
            found[name] = Open(hindrance=Hindrance.PROTECTED)
        elif len(report.problem.parameters) == 1:
            found[name] = Open(hindrance=Hindrance.LAST)
        elif tried:
            found[name] = min(tried, key=lambda each: (each.statistic is None, each.statistic or 0))
        elif limiting and not any(end.status.gave_up for end in ends):
            parameters = list(dict.fromkeys(limiting))
            found[name] = Open(hindrance=Hindrance.OTHER_BOUNDS, parameters=parameters)
        else:
            found[name] = Open(hindrance=Hindrance.INCONCLUSIVE)
    return found
