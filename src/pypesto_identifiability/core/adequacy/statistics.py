"""The test statistics. Each reads columns of residuals r, and grows with the fault that it seeks.

    trend, curvature   the part of Σ r² that low polynomials explain (as Ramsey's RESET)
    runs               the correlation of neighbours in time (as Durbin and Watson's test)
    lack of fit        the part of Σ r² that the means of replicates explain
    offsets            the part of Σ r² that the means of the series explain, but for the largest
    outlier            the largest studentized residual
    spread             the slope of |r| against the fitted value's rank (as Glejser's test)
    excess             Σ r²

Those for a pattern measure it against the rest of the observable's residuals, so that a wrong σ is
not taken for one. None needs an exact distribution: `monte_carlo` supplies that.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.stats import rankdata

from ..likelihood.box import Matrix, Vector
from .faults import Fault
from .residuals import Indices, Residuals

# A test for a trend uses degrees of freedom // FREEDOM_PER_SHAPE polynomials, from 1 to MAX_SHAPES.
# More would dilute the lowest, which most misfits resemble.
MAX_SHAPES, FREEDOM_PER_SHAPE = 3, 4
# A shape or a row counts only if this fraction of its variance is left in the residuals.
MIN_SHAPE_VARIANCE, MIN_ROW_VARIANCE = 0.3, 0.05
# Fewer distinct times or values than these show no runs and no change of spread.
SHORTEST_RUN, SHORTEST_SPREAD = 6, 6
# Offsets are looked for among this many series or more, each with this many times or more.
FEWEST_SERIES, SHORTEST_SERIES = 3, 3
# One more residual of the stated size joins every sum of squares that a pattern is measured
# against, so that a pattern far below the noise is no finding.
PSEUDO_SQUARES = 1.0


class Layout(NamedTuple):
    """What each row is."""

    observable: Indices
    series: Indices
    time: Vector
    # Rows of one series with the same label here are replicates.
    replicate: Vector
    # Ascending with the size of the fitted value.
    value: Vector
    # Series with the same label here may be subjects in whom one thing is measured.
    cohort: Indices


class Test(NamedTuple):
    """One fault in some rows: of a series, of an observable, or all."""

    fault: Fault
    rows: Indices
    # From those rows' residuals, and the sum of squares of the first row's observable.
    statistic: Callable[[Matrix, Vector], Vector]


def groups(labels: Indices) -> list[Indices]:
    """The rows of each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def plan_tests(residuals: Residuals, layout: Layout) -> list[Test]:
    """Every test that these rows allow. The choice does not look at the residuals."""
    tests: list[Test] = []
    freedom, observables = residuals.freedom, groups(layout.observable)
    for rows in observables:
        degrees = float(freedom[rows].sum())
        series = [rows[part] for part in groups(layout.series[rows])]
        for part in series:
            tests += _series_tests(residuals, layout, part, freedom[part], degrees)
        value, time = (rankdata(axis[rows], "dense") for axis in (layout.value, layout.time))
        if len(series) > 1 or not ((value == time).all() or np.ptp(value + time) == 0):
            tests += _trend(Fault.CURVATURE, residuals, rows, layout.value[rows], degrees)
        if (
            value.max() > 1
            and len(left := rows[freedom[rows] > MIN_ROW_VARIANCE]) >= SHORTEST_SPREAD
        ):
            ranks = rankdata(layout.value[left])
            weights = (ranks - ranks.mean()) / len(left)
            tests.append(Test(Fault.SPREAD, left, partial(_spread, weights, freedom[left])))
        tests += _excess(rows, freedom[rows]) if len(series) > 1 else []
    for rows in groups(layout.cohort):
        tests += _offset_tests(layout, rows)
    return tests + (_excess(np.arange(len(freedom)), freedom) if len(observables) > 1 else [])


def evaluate(tests: Sequence[Test], layout: Layout, columns: Matrix) -> Matrix:
    """Each test's statistic for each column."""
    squares = _averaging(layout.observable, power=0) @ columns**2
    found = [t.statistic(columns[t.rows], squares[layout.observable[t.rows[0]]]) for t in tests]
    return np.reshape(found, (len(tests), columns.shape[1]))


def studentized(residuals: Matrix, freedom: Vector) -> Matrix:
    """The residuals' sizes, each raised for what the fit has absorbed of it."""
    scale = np.where(freedom > MIN_ROW_VARIANCE, np.maximum(freedom, MIN_ROW_VARIANCE) ** -0.5, 0.0)
    return abs(residuals) * scale[:, None]


def _series_tests(
    residuals: Residuals, layout: Layout, rows: Indices, freedom: Vector, degrees: float
) -> Iterator[Test]:
    yield from _excess(rows, freedom)
    yield from _trend(Fault.TREND, residuals, rows, layout.time[rows], degrees)
    if freedom.max() > MIN_ROW_VARIANCE:
        yield Test(Fault.OUTLIER, rows, partial(_outlier, freedom, degrees))
    times, cells = (
        np.unique(axis[rows], return_inverse=True)[1] for axis in (layout.time, layout.replicate)
    )
    if times.max() + 1 >= SHORTEST_RUN:
        yield Test(Fault.RUNS, rows, partial(_runs, _averaging(times)))
    within = len(rows) - cells.max() - 1
    if within >= 2 and freedom.sum() - within > MIN_SHAPE_VARIANCE:
        yield Test(Fault.LACK_OF_FIT, rows, partial(_lack_of_fit, _averaging(cells), within))


def _offset_tests(layout: Layout, cohort: Indices) -> list[Test]:
    series = (cohort[part] for part in groups(layout.series[cohort]))
    courses = [rows for rows in series if len(np.unique(layout.time[rows])) >= SHORTEST_SERIES]
    if len(courses) < FEWEST_SERIES:
        return []
    counts = np.array([len(rows) for rows in courses])
    by_series = _averaging(np.repeat(np.arange(len(counts)), counts), power=1.0)
    return [Test(Fault.OFFSETS, np.concatenate(courses), partial(_offsets, by_series, counts))]


def _averaging(labels: Indices, power: float = 0.5) -> csr_array:
    """Sums the rows of each label. With the default power, sums of noise keep its variance."""
    return csr_array((np.bincount(labels)[labels] ** -power, (labels, np.arange(len(labels)))))


def _likelihood_ratio(explained: Vector, total: Vector, degrees: float) -> Vector:
    """The likelihood ratio statistic, ν · log(total / (total − explained)), as its cube root.

    The cube root is nearly normal (Wilson and Hilferty 1931), so that series can be compared.
    """
    rest = np.maximum(total - explained, 0) + PSEUDO_SQUARES
    return np.cbrt(max(degrees, 1) * np.log1p(explained / rest))


def _excess(rows: Indices, freedom: Vector) -> list[Test]:
    return [Test(Fault.EXCESS, rows, _size)] if freedom.sum() > MIN_SHAPE_VARIANCE else []


def _size(residuals: Matrix, _: Vector) -> Vector:
    return np.cbrt((residuals**2).sum(axis=0))


def _trend(
    fault: Fault, residuals: Residuals, rows: Indices, axis: Vector, degrees: float
) -> list[Test]:
    """Would the lowest polynomials that the fit cannot follow improve it? As Ramsey's RESET.

    They are taken in the rank along the axis, which suits even and geometric spacing alike.
    """
    ranks = rankdata(axis)
    shapes = int(np.clip(degrees // FREEDOM_PER_SHAPE, 1, MAX_SHAPES))
    followed = round(float((residuals.directions[rows] ** 2 @ residuals.absorbed).sum()))
    count = min(shapes + followed, len(np.unique(ranks)))
    if len(rows) < 2:
        return []
    powers = np.polynomial.legendre.legvander(2 * ranks / (len(rows) + 1) - 1, count - 1)
    basis = np.linalg.qr(powers)[0]
    left, mixes = (
        part[..., -shapes:] for part in np.linalg.eigh(residuals.covariance(rows, basis))
    )
    kept = left > MIN_SHAPE_VARIANCE
    contrasts = (basis @ mixes[:, kept] / np.sqrt(left[kept])).T
    return [Test(fault, rows, partial(_explained, contrasts, degrees))] if kept.any() else []


def _explained(contrasts: Matrix, degrees: float, residuals: Matrix, total: Vector) -> Vector:
    return _likelihood_ratio(((contrasts @ residuals) ** 2).sum(axis=0), total, degrees)


def _outlier(freedom: Vector, degrees: float, residuals: Matrix, total: Vector) -> Vector:
    return _likelihood_ratio(studentized(residuals, freedom).max(axis=0) ** 2, total, degrees)


def _runs(by_time: csr_array, residuals: Matrix, _: Vector) -> Vector:
    """The correlation of neighbours, which Durbin and Watson's statistic measures too."""
    means = by_time @ residuals
    squares = (means**2).sum(axis=0) + PSEUDO_SQUARES
    return np.arctanh((means[1:] * means[:-1]).sum(axis=0) / squares)


def _lack_of_fit(by_cell: csr_array, within: int, residuals: Matrix, _: Vector) -> Vector:
    return _likelihood_ratio(
        ((by_cell @ residuals) ** 2).sum(axis=0), (residuals**2).sum(axis=0), within
    )


def _offsets(by_series: csr_array, counts: Indices, residuals: Matrix, _: Vector) -> Vector:
    """A one-way analysis of variance that no single series can fail, as that is its own trend."""
    means = by_series @ residuals
    within = np.maximum((residuals**2).sum(axis=0) - counts @ means**2, 0)
    squares = counts[:, None] * (means - np.median(means, axis=0)) ** 2
    explained = squares.sum(axis=0) - squares.max(axis=0)
    return _likelihood_ratio(explained, explained + within, counts.sum() - len(counts))


def _spread(weights: Vector, freedom: Vector, residuals: Matrix, _: Vector) -> Vector:
    """The slope of the residuals' size against the rank of the value, as in Glejser's test."""
    sizes = studentized(residuals, freedom)
    return abs(weights @ sizes) / (sizes.sum(axis=0) + PSEUDO_SQUARES)
