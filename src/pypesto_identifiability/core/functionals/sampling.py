"""The times at which straight lines between a curve's values draw it well."""

from collections.abc import Callable

import numpy as np

from ..likelihood.box import Vector

# No gap is much longer than this share of the whole, since a band's width changes there too.
EVEN_GAPS = 20
# The line may miss the curve by this share of its range, which is about a drawn line's width.
MISS = 0.005
# Each time costs two profiles, so longer series are thinned, and a wild curve is not followed.
MOST_MEASURED, MOST_ADDED = 100, 40
# The times tried within each gap, with more at its start, where a fast transient may lie.
_SHARES = np.r_[np.arange(1, 16) / 16, 2.0 ** -np.arange(5, 9)]


def usual_times(start: float, measured: Vector) -> Vector:
    """The start, the measured times, and more in the long gaps. A steady state is kept."""
    finite = np.unique(measured[np.isfinite(measured)])
    if len(finite) > MOST_MEASURED:
        finite = finite[np.linspace(0, len(finite) - 1, MOST_MEASURED).round().astype(int)]
    if len(finite):
        finite = np.union1d(finite, [start])
        even = np.linspace(start, finite[-1], EVEN_GAPS + 1)
        is_alone = abs(even[:, None] - finite).min(axis=1) > 0.99 * (even[1] - start)
        finite = np.union1d(finite, _rounded(even[is_alone], start))
    return np.union1d(finite, measured[np.isinf(measured)])


def following(curve: Callable[[Vector], Vector], times: Vector) -> Vector:
    """`times` and, one by one, the time at which the line misses most.

    Those at which the curve has no value are left out, unless it has none at all.
    """
    most = len(times) + MOST_ADDED
    # The second look is closer, between the times that the first has added.
    return _refined(curve, _refined(curve, times, most), most)


def _refined(curve: Callable[[Vector], Vector], times: Vector, most: int) -> Vector:
    finite = times[np.isfinite(times)]
    if len(finite) < 2:
        return times
    between = finite[:-1, None] + np.diff(finite)[:, None] * _SHARES
    grid = np.union1d(finite, _rounded(between.ravel(), finite[0]).clip(max=finite[-1]))
    values = curve(grid)
    grid, values = grid[np.isfinite(values)], values[np.isfinite(values)]
    if not len(grid):
        return times
    is_kept = np.isin(grid, [*finite, grid[0], grid[-1]])
    # The solver's error on a level curve is no shape.
    size = max(np.ptp(values), 1e-3 * abs(values).max())
    for _ in range(most - len(times)):
        misses = abs(values - np.interp(grid, grid[is_kept], values[is_kept]))
        if misses.max() <= MISS * size:
            break
        is_kept[misses.argmax()] = True
    return np.union1d(grid[is_kept], times[np.isinf(times)])


def _rounded(times: Vector, start: float) -> Vector:
    return np.array([float(f"{start + float(f'{time - start:.3g}'):.12g}") for time in times])
