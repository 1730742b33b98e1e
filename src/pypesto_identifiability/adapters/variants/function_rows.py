"""Variants of a `model_problem` with other rows. Its function knows only the rows that it had."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...core.errors import InputError, quoted
from ...core.likelihood.box import Vector, to_scaled
from ...records.adequacy import row_id
from ...records.changes import Change
from ..arrays import floats, require_layout
from ..internals.of_pypesto import all_names
from ..model import ModelFunction, ModelObjective, PythonModel
from ..petab.columns import CellKind, Column
from ..petab.findings import FaultError, Findings
from ..petab.grid import read_grid
from ..petab.numerals import decimal_marks, standard_number
from .rows import after_dropping, require_rows

_NUMBER = Column(CellKind.NUMBER, required=True, may_be_empty=False)
_COLUMNS = {"row": _NUMBER, "measurement": _NUMBER, "sigma": Column(CellKind.NUMBER)}


@dataclass(frozen=True)
class _SomeRows:
    """A model, or its Jacobian, that gives some of its rows, and some more than once."""

    function: ModelFunction
    rows: NDArray[np.int64]
    shape: tuple[int, ...]
    is_jacobian: bool

    def __call__(self, parameters: Vector) -> Vector:
        values, count = floats(self.function(parameters)), int(np.prod(self.shape))
        if not self.is_jacobian:
            require_layout(values, self.shape, "The model's values")
            values = values.ravel()
        if len(values) != count:
            raise InputError(f"The model returns {len(values)} rows for {count} data.")
        return values[self.rows]


def with_rows(
    objective: ModelObjective, drop: Sequence[str], add: Sequence[tuple[str, str]]
) -> tuple[ModelObjective, list[Change]]:
    """An added row measures again what an earlier row has, under that row's noise model."""
    model, data = objective.model, objective.model.data
    groups = {"series": {name: data.series == i for i, name in enumerate(model.series_names)}}
    row_ids = [row_id(row) for row in range(len(data))]
    kept, changes = after_dropping(drop, groups, row_ids, np.ones(len(data), bool))
    tables = [_read_rows(name, text, model) for name, text in add]
    changes += [
        Change(kind="add", name=name, measurements=len(table))
        for (name, _), table in zip(add, tables, strict=True)
    ]
    numbers, values, sigmas = np.vstack([np.empty((0, 3)), *tables]).T
    rows, first = np.r_[np.flatnonzero(kept), numbers.astype(np.int64)], int(kept.sum())
    require_rows(rows >= 0, drop)
    data = data.at(rows, to_scaled(values, data.log_base[rows[first:]]))
    sigma = None if model.sigma is None else model.sigma[rows]
    if sigma is not None:
        sigma[first:] = np.where(np.isnan(sigmas), sigma[first:], sigmas)
    changed = replace(
        model,
        function=_SomeRows(model.function, rows, model.shape, False),
        jacobian=model.jacobian and _SomeRows(model.jacobian, rows, model.shape, True),
        data=data,
        sigma=sigma,
        shape=rows.shape,
        times=None if model.times is None else model.times[rows],
    )
    return ModelObjective(changed, objective.box, all_names(objective)), changes


def _read_rows(name: str, text: str, model: PythonModel) -> Vector:
    """The row, measurement and σ of each line. σ is NaN where it is not given."""
    findings, place = Findings(name), name
    try:
        grid = read_grid(text, _COLUMNS, name, findings)
        if findings.faults or not grid.rows:
            raise FaultError("; ".join(findings.faults) or "there are no rows below the header.")
        for title in set(grid.header) - set(_COLUMNS):
            raise FaultError(f"the column {quoted(title)} is none of {', '.join(_COLUMNS)}.")
        marks = decimal_marks(cell for row in grid.rows.values() for cell in row.values())
        table = []
        for number, cells in grid.rows.items():
            place = f"{name}, row {number}"
            table.append([_number(cells, title, marks) for title in _COLUMNS])
            _check_row(model, *table[-1])
    except FaultError as fault:
        raise InputError(f"The rows cannot be added. In {place}: {fault}") from fault
    return np.array(table)


def _number(cells: dict[str, str], title: str, marks: set[str]) -> float:
    text = cells.get(title, "")
    if not text and _COLUMNS[title].may_be_empty:
        return np.nan
    if (number := standard_number(text, marks)) is None or not np.isfinite(float(number)):
        raise FaultError(f"{title} must be a number, not {quoted(text)}.")
    return float(number)


def _check_row(model: PythonModel, row: float, value: float, sigma: float) -> None:
    if row not in range(len(model.data)):
        raise FaultError(f"row must be a datum's number, 0 to {len(model.data) - 1}, not {row:g}.")
    if model.data.log_base[int(row)] and value <= 0:
        raise FaultError(f"the measurement must be above 0, not {value:g}.")
    if model.data.counts and (value < 0 or value % 1):
        raise FaultError(f"a count must be a whole number from 0 on, not {value:g}.")
    if not np.isnan(sigma) and (model.sigma is None or model.is_plain or model.data.counts):
        raise FaultError("a row can have a sigma of its own only where all σ are known.")
    if sigma <= 0:
        raise FaultError(f"sigma must be above 0, not {sigma:g}.")
