"""The rows of a measurement table, in the order in which we simulate them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import compress, count
from typing import Any

import numpy as np
import pandas as pd

from ...core.likelihood.censoring import Censoring, scaled_limits
from ...core.likelihood.data import Data
from ...records.words import place
from ..rows import RowLabels
from .censored_rows import limits_of, side_of
from .check import Written
from .frames import frame_of
from .overrides import ORIGINAL_ID
from .readers import reader_of


def measured_rows(problem: Any, labels: RowLabels) -> pd.DataFrame:
    """AMICI sorts them by condition, observable and time, and keeps the order of replicates."""
    table = frame_of(problem, "measurement").dropna(subset="measurement")
    parts = table.reindex(columns=list(reader_of(problem).simulation_columns))
    conditions = ["+".join(map(str, filter(pd.notna, row))) for row in parts.to_numpy()]
    keys = _keys(table["observableId"].tolist(), conditions, table["time"].to_numpy(float))
    names = dict(zip(keys, table.index, strict=True))
    return table.reindex([names.get(key) for key in _keys(*labels)])


def places_in_files(written: Written) -> list[tuple[int, str | None] | None]:
    """Each measurement's row, with its table if there are several. None if a variant added it."""
    files = written.manifest.tables["measurement"]
    labels = (label.rpartition(", row ") for label in written.tables["measurement"].index)
    return [
        (int(row), name if len(files) > 1 else None) if name in files and row.isdigit() else None
        for name, _, row in labels
    ]


def place_of_row(
    problem: Any, written: Written | None, labels: RowLabels, row: int
) -> tuple[int, str | None] | None:
    """The same for one simulated row. With no files, it is that of the problem's own table."""
    number = int(measured_rows(problem, labels).index[row].rpartition(" ")[2])
    if written is None:
        return number, None
    # The first row below the header is row 2.
    return list(compress(places_in_files(written), written.kept))[number - 2]


def data_sets(problem: Any, labels: RowLabels) -> list[str]:
    """For each row, its datasetId; without one, its observable and condition."""
    given = [None] * len(labels.times)
    if "datasetId" in problem.measurement_df:
        given = measured_rows(problem, labels)["datasetId"].tolist()
    return [
        place(observable, condition) if pd.isna(name) else str(name)
        for name, observable, condition in zip(
            given, written_ids(problem, labels), labels.conditions, strict=True
        )
    ]


def censoring_of(problem: Any, labels: RowLabels, data: Data) -> Censoring:
    """The rows of one observable are taken to come from one assay."""
    table, limits = measured_rows(problem, labels), np.array([data.values, data.values])
    for row, (kind, bounds) in enumerate(table[["measurementType", "censoringBounds"]].to_numpy()):
        if side := side_of(kind):
            limits[:, row] = scaled_limits(limits_of(side, bounds), data.log_base[row])
    assays = np.unique(written_ids(problem, labels), return_inverse=True)[1]
    return Censoring.seen_in(limits[0], limits[1], assays)


def written_ids(problem: Any, labels: RowLabels) -> list[str]:
    """Each row's observable as the user named it, before any split by its overrides."""
    if ORIGINAL_ID not in problem.observable_df:
        return list(labels.observables)
    table = frame_of(problem, "observable")
    ids = dict(zip(table["observableId"], table[ORIGINAL_ID], strict=True))
    return [ids[name] for name in labels.observables]


def _keys(observables: Any, conditions: Any, times: Any) -> list[Hashable]:
    """With the number of each replicate."""
    counters: defaultdict[Hashable, Iterator[int]] = defaultdict(count)
    places = zip(observables, conditions, times.tolist(), strict=True)
    return [(place, next(counters[place])) for place in places]
