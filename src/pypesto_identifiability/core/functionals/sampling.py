"""The times at which straight lines between a curve's values draw it well.

With L the line through the points that are kept, the time of the largest |f(t) − L(t)| is added
until that error is under a share of the curve's range. This is the greedy refinement of Ramer
(1972) and of Douglas and Peucker (1973), with vertical distances.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from ..likelihood.box import Mask, Vector
from .breaks import resolve
from .curve import TimeCourse
from .pending import Pending, both

# No gap is much longer than this share of the whole, since a band's width changes there too.
EVEN_GAPS = 20
# The line may miss the curve by this share of its range, which is about a drawn line's width.
MISS = 0.005
# Each time of a band costs two profiles, so a series is thinned to MAX_MEASURED times. Up to
# USUALLY_ADDED are then added for errors over MISS, and up to MAX_ADDED for errors over FEATURE.
MAX_MEASURED, USUALLY_ADDED, FEATURE, MAX_ADDED = 100, 40, 0.05, 400
LATE_START = 2**-8
# A figure's curve costs little. It is drawn to this share, with at most this many points.
DRAWN_MISS, MAX_DRAWN = 0.001, 2000
# The relative error to which a curve is resolved for drawing.
DRAWING_ERROR = 1e-6
# Each panel's series is read at these places.
_PLACES = np.linspace(-1, 1, 33)


class Polyline(NamedTuple):
    """A curve at enough ascending times that straight lines show every peak and jump."""

    times: Vector
    values: Vector

    def in_logs(self, least: float = 0.0) -> "Polyline":
        """As on a log axis that ends at `least`."""
        return Polyline(self.times, np.log(self.values.clip(least)))

    @property
    def size(self) -> float:
        """Its range. The solver's error on a level curve is no shape."""
        return float(max(np.ptp(self.values), 1e-3 * abs(self.values).max()))


def polyline(curve: TimeCourse, given: Vector) -> Pending[Polyline]:
    """At some ascending times and between them, wherever the curve has a value."""
    curve = replace(curve, error=max(curve.error, DRAWING_ERROR), is_partial=True)
    whole = resolve(curve, given[0], given[-1], lambda each: each.size)
    panels, (at_given, _) = yield from both(whole, curve.sample(given, False))
    is_series = ~panels.is_break & np.isfinite(panels.values).all(axis=1)
    inner = _PLACES[1:-1]
    between = panels.times[is_series, :1] + np.outer(panels.widths[is_series], (inner + 1) / 2)
    fitted = chebyshev.chebval(inner, panels.series[is_series].T)
    times = np.concatenate([given, panels.times, between], axis=None)
    values = np.concatenate([at_given, panels.values, fitted], axis=None)
    times, rows = np.unique(times[np.isfinite(values)], return_index=True)
    return Polyline(times, values[np.isfinite(values)][rows])


def plot_times(curve: Polyline) -> Vector:
    """The fewest of a polyline's times that draw it."""
    if len(curve.times) < 3:
        return curve.times
    is_kept = np.isin(curve.times, curve.times[[0, -1]])
    return curve.times[_thinned(curve, is_kept, DRAWN_MISS, MAX_DRAWN)]


def default_times(start: float, measured: Vector) -> Vector:
    """The start, the measured times, and more in the long gaps. A steady state is kept."""
    finite = np.unique(measured[np.isfinite(measured)])
    if len(finite) > MAX_MEASURED:
        finite = finite[np.linspace(0, len(finite) - 1, MAX_MEASURED).round().astype(int)]
    if len(finite):
        finite = np.union1d(finite, [start])
        even = np.linspace(start, finite[-1], EVEN_GAPS + 1)
        is_alone = abs(even[:, None] - finite).min(axis=1) > 0.99 * (even[1] - start)
        finite = np.union1d(finite, _rounded(even[is_alone], start))
    return np.union1d(finite, measured[np.isinf(measured)])


def refined_times(curve: Polyline, times: Vector) -> Vector:
    """`times` and, one by one, the time at which the line misses most.

    Those at which the curve has no value are left out, unless it has none at all.
    """
    if not len(given := np.intersect1d(times, curve.times)):
        return times
    # A curve that has no value at the start, such as a ratio, is taken up a little later.
    is_shown = curve.times >= times[0] + (given[0] - times[0]) * LATE_START
    curve = Polyline(curve.times[is_shown], curve.values[is_shown])
    is_kept = np.isin(curve.times, [*given, *curve.times[[0, -1]]])
    is_kept = _thinned(curve, _thinned(curve, is_kept, MISS, USUALLY_ADDED), FEATURE, MAX_ADDED)
    added = [_shortest(curve, time) for time in np.setdiff1d(curve.times[is_kept], given)]
    return np.unique(np.r_[given, added, times[np.isinf(times)]])


def _thinned(curve: Polyline, is_kept: Mask, miss: float, most: int) -> Mask:
    """Keep up to `most` more points, each where the line through the kept ones misses most."""
    is_kept, allowed = is_kept.copy(), miss * curve.size
    for _ in range(most):
        line = np.interp(curve.times, curve.times[is_kept], curve.values[is_kept])
        misses = abs(curve.values - line)
        if misses.max() <= allowed:
            break
        is_kept[misses.argmax()] = True
    return is_kept


def _shortest(curve: Polyline, time: float) -> float:
    """With as few digits as leave the curve's value nearly the same."""
    start, value = curve.times[0], np.interp(time, *curve)
    for digits in range(3, 12):
        short = float(f"{time:.{digits}g}")
        is_near = abs(short - time) <= 0.005 * (time - start) and short <= curve.times[-1]
        if is_near and abs(np.interp(short, *curve) - value) <= MISS / 2 * curve.size:
            return short
    return time


def _rounded(times: Vector, start: float) -> Vector:
    return np.array([float(f"{start + float(f'{time - start:.3g}'):.12g}") for time in times])
