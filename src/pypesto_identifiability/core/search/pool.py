"""The pool: the parameter sets that any task has found, and the distinct optima among them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from ..likelihood.box import Box, Mask, Matrix, Vector
from ..optimize.quadratic_model import Local, QuadraticModel
from .constants import SEARCH_LIMITS

Rows = NDArray[np.int64]

# Two minima are one if their objectives agree to this, and their Wald intervals to this share.
SAME_OBJECTIVE, SAME_INTERVAL = 0.02, 0.05
# A standard error that changes by this factor between these two dampings is not the objective's.
SET_BY_DAMPING, DAMPINGS = 1.5, (1e-6, 1e-1)


class Basin(NamedTuple):
    """A local minimum, with each parameter's standard error there; infinite where that is flat."""

    x: Vector
    objective: float
    errors: Vector
    # The parameters whose 95 % interval reaches over a natural unit from it.
    loose: Mask

    @classmethod
    def around(cls, local: Local, box: Box, objective: float) -> "Basin":
        model = QuadraticModel(local, box, fisher_only=True)
        errors, damped = (np.sqrt(model.covariance(d).diagonal()) for d in DAMPINGS)
        errors[errors > SET_BY_DAMPING * damped] = np.inf
        learnt = np.sqrt(QuadraticModel(local, box).covariance(DAMPINGS[0]).diagonal())
        return cls(local.point.x, objective, errors, 2 * np.minimum(errors, learnt) > model.units)

    def matches(self, other: "Basin") -> bool:
        """Whether both describe one optimum, or two points of one ridge."""
        closed = np.isfinite(self.errors)
        if not np.array_equal(closed, np.isfinite(other.errors)):
            return False
        shifts = abs(self.x - other.x)[closed] / 2 + abs(self.errors[closed] - other.errors[closed])
        return bool((shifts <= 2 * SAME_INTERVAL * self.errors[closed]).all())

    def is_apart(self, other: "Basin") -> bool:
        """Whether the Wald intervals of some parameter do not overlap."""
        return bool((abs(self.x - other.x) > 2 * (self.errors + other.errors)).any())

    def leaves_out(self, x: Vector) -> bool:
        """Whether x lies outside the Wald interval of some parameter."""
        return self.is_apart(self._replace(x=x, errors=0 * x))


class Pool:
    """A point that is not rejected is a witness for every quantity, whichever task found it."""

    def __init__(self, size: int) -> None:
        self._x, self._objectives = np.empty((0, size)), np.empty(0)
        self._rows: dict[bytes, int] = {}
        # The rows whose objective is from the problem's own tolerances, and not from looser ones.
        self.exact: set[int] = set()
        self.basins: list[Basin] = []

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def x(self) -> Matrix:
        return self._x[: len(self)]

    @property
    def objectives(self) -> Vector:
        return self._objectives[: len(self)]

    def add(self, x: Vector, objective: float, exact: bool = False) -> int:
        """The row of x. Of two objectives at one point, an exact one counts."""
        count = len(self)
        row = self._rows.setdefault(x.tobytes(), count)
        if row == len(self._x):
            self._x = np.resize(self._x, (2 * row + 16, len(x)))
            self._objectives = np.resize(self._objectives, 2 * row + 16)
        if row == count or exact:
            self._x[row], self._objectives[row] = x, objective
        if exact:
            self.exact.add(row)
        return row

    def objective_at(self, x: Vector) -> float:
        return float(self._objectives[self._rows[x.tobytes()]])

    def add_basin(self, basin: Basin) -> None:
        self.add(basin.x, basin.objective, exact=True)
        same = (b for b in self.basins if abs(b.objective - basin.objective) < SAME_OBJECTIVE)
        if not any(basin.matches(other) for other in same):
            self.basins = sorted([*self.basins, basin], key=lambda each: each.objective)

    def below(self, ceiling: float) -> Rows:
        return np.flatnonzero(self.objectives <= ceiling)

    def other_optima(self, fit: Basin) -> list[Basin]:
        """The minima that lie apart from the fit and from each other, best first."""
        kept = [fit]
        for basin in self.basins:
            if len(kept) <= SEARCH_LIMITS.most_optima and all(map(basin.is_apart, kept)):
                kept.append(basin)
        return kept[1:]

    def spread(self, rows: Rows, units: Vector, count: int) -> Rows:
        """Up to `count` of the rows, each the furthest from those before it."""
        chosen: list[int] = []
        gaps = np.full(len(rows), np.inf)
        while len(chosen) < min(count, len(rows)):
            chosen.append(rows[gaps.argmax()])
            gaps = np.minimum(gaps, distances(self.x[rows], self.x[chosen[-1:]], units))
        return np.array(chosen, np.int64)


def distances(points: Matrix, others: Matrix, units: Vector) -> Vector:
    """From each point to the nearest of the others, in natural units."""
    return cdist(points / units, others / units).min(axis=1)
