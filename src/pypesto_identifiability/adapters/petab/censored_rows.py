"""Censored measurements, in pyPESTO's columns `measurementType` and `censoringBounds`."""

import math
import re
from typing import Any

import pandas as pd

from ...core.errors import quoted
from .findings import FaultError, Findings

_KIND, _BOUNDS = "measurementType", "censoringBounds"
_KINDS = "left-censored, right-censored or interval-censored"


def side_of(kind: Any) -> str | None:
    """ "left", "right" or "interval", if a measurementType says so."""
    found = re.fullmatch(r"(left|right|interval)[\W_]*censored", str(kind).strip().lower())
    return found[1] if found else None


def limits_of(side: str, cell: Any) -> tuple[float, float]:
    """The range that a cell of censoringBounds gives. Raises `FaultError`."""
    try:
        bounds = [] if pd.isna(cell) else [float(part) for part in str(cell).split(";")]
    except ValueError:
        bounds = []
    if len(bounds) != 1 + (side == "interval"):
        wanted = "two numbers with ';' between them" if side == "interval" else "one number"
        raise FaultError(f"a row that is {side}-censored needs {wanted} in {_BOUNDS}.")
    low, high = (
        -math.inf if side == "left" else bounds[0],
        math.inf if side == "right" else bounds[-1],
    )
    if not (low < high and (math.isfinite(low) or math.isfinite(high))):
        raise FaultError(f"{_BOUNDS} must give a range with a finite end, not {low} to {high}.")
    return low, high


def with_stand_ins(table: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """With a number from its range as each censored row's measurement, for petab and AMICI."""
    cells = table.reindex(columns=[_KIND, _BOUNDS]).dropna(how="all")
    table = table.copy()
    for place, kind, cell in cells.itertuples():
        with findings.at(place):
            if side := side_of(kind):
                low, high = limits_of(side, cell)
                table.loc[place, "measurement"] = high if math.isfinite(high) else low
                table.loc[place, _KIND] = f"{side}-censored"
            elif "censor" in str(kind).lower():
                raise FaultError(f"{_KIND} must be {_KINDS}, not {quoted(kind)}.")
            elif pd.notna(cell):
                raise FaultError(f"a row with {_BOUNDS} needs the {_KIND} {_KINDS}.")
    return table
