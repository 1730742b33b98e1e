"""What several reports say of each quantity."""

from collections.abc import Mapping

from .comparison import ModelEnd, ModelEntry
from .findings import Finding, outcome
from .rays import cropped
from .report import ReportRecord


def entries(
    reports: Mapping[str, ReportRecord], *, parameters: bool
) -> dict[str, dict[str, ModelEntry]]:
    """By quantity and model, less the parameters that all models fix at one value."""
    own = {
        model: _parameters(each) if parameters else _predictions(each)
        for model, each in reports.items()
    }
    names = dict.fromkeys(name for found in own.values() for name in found)
    table = {
        name: {model: found[name] for model, found in own.items() if name in found}
        for name in names
    }
    return {
        name: row
        for name, row in table.items()
        if not all(each.is_fixed for each in row.values())
        or len({each.estimate for each in row.values()}) > 1
    }


def _parameters(report: ReportRecord) -> dict[str, ModelEntry]:
    findings, fitted = report.parameters, report.fit.parameters if report.fit else {}
    found = {
        name: _entry(findings.get(name))
        or ModelEntry(estimate=fitted.get(name), verdict="not profiled", scale=info.scale)
        for name, info in report.problem.parameters.items()
    }
    fixed = report.problem.fixed_values
    return found | {
        name: ModelEntry(estimate=value, verdict="fixed") for name, value in fixed.items()
    }


def _predictions(report: ReportRecord) -> dict[str, ModelEntry]:
    return {name: entry for name, found in report.predictions.items() if (entry := _entry(found))}


def _entry(finding: Finding | None) -> ModelEntry | None:
    if finding is None or (profile := finding.profile) is None:
        return None
    profile = cropped(profile)
    lower, upper = (
        ModelEnd(reached=end.reached, status=end.status) for end in (profile.lower, profile.upper)
    )
    return ModelEntry(
        estimate=profile.estimate,
        verdict=outcome(finding).label,
        scale=profile.scale,
        lower=lower,
        upper=upper,
        pieces=profile.pieces,
    )
