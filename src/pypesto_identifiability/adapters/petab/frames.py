"""The tables of a problem that petab has read, as the format spells them."""

import math
from typing import Any

import numpy as np
import pandas as pd

from .censored_rows import side_of
from .reader import Tables
from .readers import reader_of


def frames_of(problem: Any) -> Tables:
    return {kind: frame_of(problem, kind) for kind in reader_of(problem).columns}


def frame_of(problem: Any, kind: str) -> pd.DataFrame:
    """With its id as a column, NaN in its empty cells, and rows labelled by their position."""
    reader = reader_of(problem)
    columns, frame = reader.columns[kind], getattr(problem, f"{kind}_df")
    if frame is None:
        frame = pd.DataFrame(columns=[title for title, each in columns.items() if each.required])
    frame = frame.reset_index(drop=frame.index.name is None or frame.index.name in frame)
    frame = frame.assign(**reader.exact_cells(problem, kind))
    cells = frame.to_numpy(object, na_value=None)
    blank = np.isin(cells, np.array([None, ""])) & (frame.dtypes != np.float64).to_numpy()
    frame = frame.mask(blank, math.nan) if blank.any() else frame
    return frame.set_axis([f"{kind}_df, row {number}" for number in range(2, len(frame) + 2)])


def has_censored_rows(problem: Any) -> bool:
    return any(map(side_of, reader_of(problem).measurement_types(problem)))
