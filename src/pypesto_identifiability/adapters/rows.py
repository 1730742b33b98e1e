"""What the rows of a simulation stand for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.likelihood.box import Vector


class RowLabels(NamedTuple):
    observables: list[str]
    conditions: list[str]
    # Infinite for a steady state.
    times: Vector

    @classmethod
    def numbered(cls, series: Sequence[str]) -> "RowLabels":
        """For a model with no time: each row's number stands in."""
        return cls(list(series), [""] * len(series), np.arange(len(series), dtype=float))

    def series(self) -> dict[tuple[str, str], list[int]]:
        """The rows of each observable and condition."""
        rows: dict[tuple[str, str], list[int]] = {}
        for row, key in enumerate(zip(self.observables, self.conditions, strict=True)):
            rows.setdefault(key, []).append(row)
        return rows
