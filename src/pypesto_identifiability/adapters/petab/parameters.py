"""The parameter table: its faults, and the bounds and guesses that it comes to."""

import math

import pandas as pd

from .findings import FaultError, Findings
from .priors import INITIALIZATION, OBJECTIVE, prior_of
from .reader import Row


def settled_parameters(parameters: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """The table with bounds inside the priors' support, and with equal bounds as fixed values."""
    parameters = parameters.copy()
    if "nominalValue" not in parameters:
        parameters["nominalValue"] = math.nan
    for place, row in parameters.to_dict("index").items():
        try:
            changes = _estimated(row, place, findings) if row["estimate"] else _fixed(row)
        except FaultError as fault:
            findings.fault(place, f"{row['parameterId']} {fault}")
            continue
        for title, cell in changes.items():
            parameters.loc[place, title] = cell
    if not parameters["estimate"].any():
        findings.fault("the parameter table", "nothing is estimated. Set 'estimate' in some rows.")
    return parameters


def _estimated(row: Row, place: str, findings: Findings) -> Row:
    """The cells to change."""
    name, given = row["parameterId"], (row["lowerBound"], row["upperBound"])
    lower, upper = given
    if math.isnan(lower) or math.isnan(upper):
        raise FaultError("is estimated and needs two bounds. They may be wide, or -inf and inf.")
    if lower > upper:
        raise FaultError(f"has reversed bounds: the lower is {lower} and the upper {upper}.")
    if lower == upper:
        findings.remark(place, f"{name} has equal bounds, so it is fixed at {lower}")
        return _fixed(row | {"nominalValue": lower}) | {"nominalValue": lower, "estimate": 0}
    changes: Row = {}
    start, prior = prior_of(row, INITIALIZATION), prior_of(row, OBJECTIVE)
    if prior:
        low, high = prior.support
        # A bound that is the support's end but for rounding stays as it was typed.
        lower = lower if lower >= low or math.isclose(lower, low, rel_tol=1e-12) else low
        upper = upper if upper <= high or math.isclose(upper, high, rel_tol=1e-12) else high
        if lower >= upper:
            raise FaultError(f"has a prior on [{low:g}, {high:g}], which its bounds leave out.")
        if (lower, upper) != given:
            findings.remark(place, f"the prior of {name} bounds it to [{lower:g}, {upper:g}]")
            changes |= {"lowerBound": lower, "upperBound": upper}
    if start and (start.support[0] >= upper or start.support[1] <= lower):
        raise FaultError("has an initialization prior that lies outside its bounds.")
    scale = row.get("parameterScale")
    if scale in ("log", "log10") and lower <= 0 and isinstance(row.get("parameterType"), str):
        # pyPESTO solves for an inner parameter in linear units, and only draws it on its scale.
        findings.remark(place, f"the bounds of {name} reach down to {lower:g}, so its scale is lin")
        changes["parameterScale"] = "lin"
    elif scale in ("log", "log10") and lower <= 0:
        raise FaultError(f"has the scale {scale}, so its lower bound must be above 0, not {lower}.")
    nominal = row["nominalValue"]
    if math.isinf(nominal):
        raise FaultError(f"cannot start from the nominal value {nominal}.")
    if nominal < lower or nominal > upper:
        outside = f"the nominal value {nominal}, outside its bounds [{lower}, {upper}]"
        findings.remark(place, f"{name} has {outside}, so the nearer bound is the guess")
    return changes


def _fixed(row: Row) -> Row:
    nominal = row["nominalValue"]
    if not math.isfinite(nominal):
        raise FaultError("is not estimated, so it needs a finite nominalValue.")
    if row.get("parameterScale") in ("log", "log10") and nominal < 0:
        raise FaultError(f"is fixed at {nominal}, so its scale must be lin.")
    return {}
