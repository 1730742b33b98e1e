"""Spare petab and AMICI the rows of a v1 measurement table, which they visit one by one."""

import copy
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import petab.v1

_CONDITIONS = ["simulationConditionId", "preequilibrationConditionId"]


def with_distinct_rows(problem: petab.v1.Problem, *more: str) -> petab.v1.Problem:
    """With the last row of each observable and condition, and of each value in `more` columns."""
    rows, short = problem.measurement_df, copy.copy(problem)
    titles = [title for title in ("observableId", *_CONDITIONS, *more) if title in rows]
    short.measurement_df = rows.drop_duplicates(titles, keep="last").reset_index(drop=True)
    return short


def set_measurements(edatas: Sequence[Any], rows: pd.DataFrame, observables: Sequence[str]) -> None:
    """Put all rows into the `ExpData` that AMICI made from some of them, in AMICI's layout."""
    simulated, before = (
        rows.get(title, pd.Series("", rows.index)).fillna("") for title in _CONDITIONS
    )
    groups = dict(list(rows.groupby([simulated, before])))
    for edata in edatas:
        condition, _, first = edata.id.partition("+")
        own = groups[condition, first]
        # A time is repeated as often as any one observable is measured at it.
        repeats = own.groupby(["time", "observableId"]).cumcount()
        counts = (repeats + 1).groupby(own["time"]).max()
        times = np.repeat(counts.index.to_numpy(float), counts)
        places = np.searchsorted(times, own["time"]) + repeats.to_numpy()
        columns = pd.Index(observables).get_indexer(own["observableId"])
        measured, sigma = np.full((2, len(times), len(observables)), np.nan)
        measured[places, columns] = own["measurement"]
        if "noiseParameters" in own:
            cells = own["noiseParameters"]
            sigma[places, columns] = [c if isinstance(c, Number) else np.nan for c in cells]
        edata.set_timepoints(times)
        edata.set_measurements(measured.ravel())
        edata.set_noise_scales(sigma.ravel())
