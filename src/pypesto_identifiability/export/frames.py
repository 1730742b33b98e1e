"""Results as data frames, at full precision."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.vocabulary import Verdict
from ..records.adequacy import CheckRecord
from ..records.bands import BandRecord
from ..records.base import Record
from ..records.context import ProblemInfo
from ..records.plan import PlanRecord
from ..records.profiles import (
    CombinationProfile,
    NamedProfile,
    ProfileRecord,
    combination_profiles,
    named_profiles,
)
from ..records.rank import RankRecord
from ..records.rays import limits
from ..records.regions import RegionRecord
from ..records.report import ReportRecord
from .plan import plan_frame

_INTERVAL_COLUMNS = [
    *("id", "kind", "estimate", "lower", "upper", "verdict", "structural", "practical"),
    *("lower_status", "upper_status", "lower_reached", "upper_reached", "pieces"),
    *("compensated_by", "level", "threshold_kind", "threshold", "fit_objective", "provisional"),
]
_NUMBERS = [
    *("estimate", "lower", "upper", "lower_reached", "upper_reached"),
    *("level", "threshold", "fit_objective"),
]


def _word(verdict: str | None) -> str | None:
    return None if verdict is None else str(verdict)


def _interval_row(item: NamedProfile) -> dict[str, Any]:
    profile, rule = item.profile, item.result.threshold_rule
    kind = "combination" if isinstance(profile, CombinationProfile) else "prediction"
    return {
        "id": item.name,
        "kind": "parameter" if item.is_parameter else kind,
        "estimate": profile.estimate,
        "lower": profile.lower.value,
        "upper": profile.upper.value,
        "verdict": str(profile.verdict),
        "structural": _word(profile.structural),
        "lower_status": str(profile.lower.status),
        "upper_status": str(profile.upper.status),
        "lower_reached": profile.lower.reached,
        "upper_reached": profile.upper.reached,
        "pieces": " ".join(f"[{low!r}, {high!r}]" for low, high in limits(profile)),
        "compensated_by": ", ".join(profile.compensated_by),
        "level": rule.level,
        "threshold_kind": rule.kind,
        "threshold": profile.threshold,
        "fit_objective": item.result.fit.objective,
        "provisional": item.result.provisional,
    }


def _unprofiled_row(name: str, estimate: float | None, is_pending: bool) -> dict[str, Any]:
    row = {"id": name, "kind": "parameter", "estimate": estimate}
    return row | {"verdict": str(Verdict.INCONCLUSIVE), "provisional": True} if is_pending else row


def _intervals(rows: list[dict[str, Any]], problem: ProblemInfo) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=_INTERVAL_COLUMNS)
    frame["fixed"] = "; ".join(
        f"{name} = {value!r}" for name, value in problem.fixed_values.items()
    )
    frame["changes"] = "; ".join(map(str, problem.changes))
    return frame.astype(dict.fromkeys(_NUMBERS, float))


def _report(report: ReportRecord) -> pd.DataFrame:
    fitted = report.fit.parameters if report.fit else {}
    rows = []
    groups = (report.parameters, report.predictions, report.combinations)
    for name, finding in (item for findings in groups for item in findings.items()):
        axes = {"structural": _word(finding.structural), "practical": _word(finding.practical)}
        unprofiled = _unprofiled_row(name, fitted.get(name), finding.is_pending)
        rows += [row | axes for row in list(map(_interval_row, finding.profiles)) or [unprofiled]]
    return _intervals(rows, report.problem)


def _bands(result: BandRecord) -> pd.DataFrame:
    frames = [
        pd.DataFrame(
            {
                "output": band.output,
                "condition": band.condition,
                # PEtab's way to write a steady state.
                "time": np.where(np.isnan(band.times), np.inf, band.times)
                if band.over == "time"
                else np.nan,
                "estimate": band.estimate,
                "lower": band.lower,
                "upper": band.upper,
                "lower_status": list(map(str, band.lower_status)),
                "upper_status": list(map(str, band.upper_status)),
                "kind": result.kind,
                "level": result.threshold_rule.level,
                "threshold_kind": result.threshold_rule.kind,
                "threshold": band.thresholds,
                "over": band.over,
                "value": np.where(np.isnan(band.times), np.inf, band.times),
                "setting": band.setting,
            }
        )
        for band in result.bands
    ]
    return pd.concat(frames, ignore_index=True)


def _region(result: RegionRecord) -> pd.DataFrame:
    frames = []
    for contour in result.contours:
        points = contour.boundary.reshape(-1, len(result.parameter_ids))
        curves = np.searchsorted(contour.curve_starts, np.arange(len(points)), side="right") - 1
        about = pd.DataFrame({"level": contour.level, "curve": curves, "on_box": contour.on_box})
        frames.append(
            pd.concat([about, pd.DataFrame(points, columns=result.parameter_ids)], axis=1)
        )
    return pd.concat(frames, ignore_index=True)


def _rank(result: RankRecord) -> pd.DataFrame:
    groups = [result.group_of(name) for name in result.verdicts]
    return pd.DataFrame(
        {
            "id": list(result.verdicts),
            "structural": list(map(_word, result.verdicts.values())),
            "null_share": [result.null_shares[name] for name in result.verdicts],
            "group": [", ".join(group.parameters) if group else "" for group in groups],
            "combinations": [", ".join(group.combinations) if group else "" for group in groups],
        }
    )


def _residuals(result: CheckRecord) -> pd.DataFrame:
    frames = [
        pd.DataFrame(
            {
                "observable": series.observable,
                "condition": series.condition,
                "time": np.where(np.isnan(series.times), np.inf, series.times),
                "simulation": series.simulations,
                "residual": series.residuals,
            }
        )
        for series in result.series
    ]
    return pd.concat(frames, ignore_index=True)


def to_dataframe(result: Record) -> pd.DataFrame:
    """One row for each profile, time of a band, point of a boundary or parameter of a rank."""
    match result:
        case ProfileRecord():
            rows = map(_interval_row, [*named_profiles(result), *combination_profiles(result)])
            pending = [_unprofiled_row(n, result.fit.parameters[n], True) for n in result.pending]
            return _intervals([*rows, *pending], result.problem).drop(columns="practical")
        case BandRecord():
            return _bands(result)
        case RegionRecord():
            return _region(result)
        case PlanRecord():
            return plan_frame(result)
        case RankRecord():
            return _rank(result)
        case CheckRecord():
            return _residuals(result)
        case ReportRecord():
            return _report(result)
    raise TypeError(f"{type(result).__name__} is not a result")
