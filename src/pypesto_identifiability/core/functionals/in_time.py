"""A curve's value, area, extremes and crossings.

Each is found from values alone. Its gradient then follows from the curve's sensitivities at a few
times, by Leibniz's rule or the implicit function theorem.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import optimize

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import SimulationError
from .dual import Dual
from .panels import SMOOTH_DEPTH, TO_SERIES, WEIGHTS, Curve, Panels, resolve, tails
from .pending import Pending

# The step of a difference in time, as a share of the time since the start.
TIME_STEP = 1e-4
# Two slopes, or a sensitivity and its series, that differ by this share show a kink.
KINK = 0.02
# An endless window grows by this factor, so many times, until its second half adds nothing.
GROWTH, MOST_GROWTHS = 8, 8
# A curve that is at its peak for this share of the window has no time of its peak.
PLATEAU = 0.05


class MovingBreakError(Exception):
    """The result hangs on a jump or a kink that the parameters move, which no sensitivity shows."""


def value_at(curve: Curve, time: Dual, derivatives: bool) -> Pending[Dual]:
    """At one time or at many."""
    times = np.asarray(time.value, float)
    if np.isnan(times).any():
        raise SimulationError(f"the time at which to read {curve.name} is no number")
    if not np.any(time.gradient):
        return (yield from curve.sample(times, derivatives))
    start = curve.timeline.start
    since = times - start if np.isfinite(start) else np.where(times == 0, 1.0, abs(times))
    if not (np.isfinite(since) & (since > 0)).all():
        raise MovingBreakError
    step = TIME_STEP * since
    found = yield from curve.sample(np.stack([times - step, times, times + step]), True)
    before, after = np.diff(found.value, axis=0) / step
    size = abs(before) + abs(after) + abs(found.value[1]) / since
    if (abs(after - before) > KINK * size).any():
        raise MovingBreakError
    own = found.gradient[1] if isinstance(found.gradient, np.ndarray) else 0.0
    return Dual(found.value[1], own + np.asarray((before + after) / 2)[..., None] * time.gradient)


def area(curve: Curve, first: Dual, last: Dual, derivatives: bool) -> Pending[Dual]:
    """The integral over a window, which may have no end."""
    _check_window(curve, first.value, last.value, endless=True)
    if first.value == last.value:
        height = (yield from curve.sample(np.array(first.value), False)).value
        return Dual(0.0, height * (last.gradient - first.gradient))
    if last.value == np.inf:
        panels = yield from _until_it_fades(curve, first.value)
    else:
        panels = yield from resolve(curve, first.value, last.value, _mean_size)
    weights = np.outer(panels.widths, WEIGHTS)
    value = (weights * panels.values).sum()
    if not derivatives:
        return Dual(value)
    if panels.has_moving_jump(curve.tolerance):
        raise MovingBreakError
    slopes = (yield from curve.sample(panels.times, True)).gradient
    inside = np.tensordot(weights, slopes, 2) if isinstance(slopes, np.ndarray) else 0.0
    ends = panels.values[-1, -1] * last.gradient - panels.values[0, 0] * first.gradient
    return Dual(value, inside + ends)


def extreme(curve: Curve, first: Dual, last: Dual, derivatives: bool, sign: int) -> Pending[Dual]:
    """The highest value in a window, or with a `sign` of −1 the lowest."""
    _check_window(curve, first.value, last.value)
    if first.value == last.value:
        return (yield from value_at(curve, last, derivatives))
    top = yield from _summit(curve, sign, first.value, last.value)
    if not derivatives:
        return Dual(top.value)
    if top.is_pinned:
        time = _pinned_time(top, first, last)
        return Dual(top.value, (yield from value_at(curve, time, True)).gradient)
    # The curve is level here, so the move of the peak itself changes nothing.
    slopes = yield from _sensitivities(curve, top.panels, top.panel)
    return Dual(top.value, _read(slopes, top.place))


def peak_time(curve: Curve, first: Dual, last: Dual, derivatives: bool) -> Pending[Dual]:
    """When the curve is highest in a window."""
    _check_window(curve, first.value, last.value)
    if first.value == last.value:
        return last
    top = yield from _summit(curve, 1, first.value, last.value)
    if np.ptp(top.ties) > PLATEAU * (last.value - first.value):
        raise SimulationError(
            f"{curve.name} has no single peak: it is as high at the time {top.ties.min():.4g} as "
            f"at {top.ties.max():.4g}"
        )
    if not derivatives:
        return Dual(top.time)
    if top.is_pinned:
        return _pinned_time(top, first, last)
    slopes = yield from _sensitivities(curve, top.panels, top.panel)
    bend = _read(top.panels.series[top.panel], top.place, 2)
    return Dual(top.time, -_read(slopes, top.place, 1) / bend * top.panels.widths[top.panel] / 2)


def time_to(curve: Curve, level: Dual, first: Dual, last: Dual, derivatives: bool) -> Pending[Dual]:
    """When the curve first reaches a level, from below or from above."""
    _check_window(curve, first.value, last.value)
    if not np.isfinite(level.value):
        raise SimulationError(f"the level for {curve.name} is {level.value}")
    if first.value == last.value:
        raise SimulationError(f"the window for {curve.name} is empty")

    def interest(panels: Panels) -> float:
        return abs(level.value) or abs(panels.values).max()

    panels = yield from resolve(curve, first.value, last.value, interest)
    side = np.sign(panels.values[0, 0] - level.value)
    if side == 0:
        return first
    found = _first_crossing(panels, level.value, side, curve.tolerance * interest(panels))
    if found is None:
        raise SimulationError(
            f"{curve.name} never passes {level.value:.6g} from the time {first.value:.6g} to "
            f"{last.value:.6g}, where it stays between {panels.values.min():.4g} and "
            f"{panels.values.max():.4g}"
        )
    panel, place = found
    time = panels.time_at(panel, place)
    if not derivatives or panels.is_fixed[panel]:
        return Dual(time)
    slopes = yield from _sensitivities(curve, panels, panel)
    rate = _read(panels.series[panel], place, 1) * 2 / panels.widths[panel]
    return Dual(time, (level.gradient - _read(slopes, place)) / rate)


class _Summit(NamedTuple):
    panels: Panels
    panel: int
    place: float
    time: float
    value: float
    # At an end of the window or at a break, where the curve need not be level.
    is_pinned: bool
    # The times at which the curve is as high, within its error.
    ties: Vector


def _summit(curve: Curve, sign: int, first: float, last: float) -> Pending[_Summit]:
    panels = yield from resolve(curve, first, last, lambda p: abs((sign * p.values).max()))
    heights = sign * panels.values
    noise = curve.tolerance * abs(heights.max())
    bounds = sign * panels.may_reach()[sign > 0]
    points = [
        (height, panel, place)
        for panel in np.flatnonzero(
            np.maximum(bounds, heights.max(axis=1)) >= heights.max()
        ).tolist()
        for places, values in [panels.outline(panel)]
        for place, height in zip(places.tolist(), (sign * values).tolist(), strict=True)
    ]
    best = max(points)
    ties = [panels.time_at(*where) for height, *where in points if height >= best[0] - noise]
    # Beside an end or a break, the solver's error could make a peak of its own.
    corners = [(0, 0), (len(heights) - 1, -1)]
    corners += [
        (panel, node) for panel in np.flatnonzero(panels.is_break).tolist() for node in (0, -1)
    ]
    panel, node = next((c for c in corners if heights[c] >= best[0] - noise / 10), (None, 0))
    ties = np.r_[ties, panels.times[heights >= best[0] - noise]]
    if panel is not None:
        time, value = panels.times[panel, node], panels.values[panel, node]
        return _Summit(panels, panel, 1.0 if node else -1.0, time, value, True, ties)
    height, panel, place = best
    return _Summit(panels, panel, place, panels.time_at(panel, place), sign * height, False, ties)


def _pinned_time(top: _Summit, first: Dual, last: Dual) -> Dual:
    for end in (first, last):
        if top.time == end.value:
            return end
    if not top.panels.is_fixed[top.panel]:
        raise MovingBreakError
    return Dual(top.time)


def _first_crossing(
    panels: Panels, level: float, side: float, noise: float
) -> tuple[int, float] | None:
    """The panel and the place. A curve that only creeps up to the level does not cross it."""
    nearest = side * (panels.may_reach()[int(side < 0)] - level)
    nearest = np.minimum(nearest, (side * (panels.values - level)).min(axis=1))
    found = None
    for panel in np.flatnonzero(nearest <= 0).tolist():
        places, values = panels.outline(panel)
        gaps = side * (values - level)
        if found is None and (gaps <= 0).any():
            after = int(np.argmax(gaps <= 0))
            found = panel, _root(panels, panel, level, places[max(after - 1, 0)], places[after])
            if panels.is_break[panel] or panels.depth[panel] > SMOOTH_DEPTH:
                return found  # it may land on the level, and stay
        if found and (
            gaps.min() < -noise or (panel == len(nearest) - 1 and _is_steep(gaps, noise))
        ):
            return found
    return None


def _is_steep(gaps: Vector, noise: float) -> bool:
    """Whether the window ends just as the curve passes the level."""
    return bool(gaps[-1] <= 0 and gaps[-2] > 1e3 * noise)


def _root(panels: Panels, panel: int, level: float, low: float, high: float) -> float:
    def gap(place: float) -> float:
        return float(chebyshev.chebval(place, panels.series[panel]) - level)

    if panels.is_break[panel]:
        return 0.0
    if gap(low) * gap(high) >= 0:
        return min(low, high, key=lambda place: abs(gap(place)))
    return optimize.brentq(gap, low, high, xtol=1e-14)


def _sensitivities(curve: Curve, panels: Panels, panel: int) -> Pending[Matrix]:
    """Their series in one panel, by coefficient and parameter."""
    depth = panels.depth[panel]
    if panels.is_break[panel] or depth > SMOOTH_DEPTH + 1:
        raise MovingBreakError
    slopes = (yield from curve.sample(panels.times[panel], True)).gradient
    if not isinstance(slopes, np.ndarray):
        return np.zeros(len(TO_SERIES))
    if depth >= SMOOTH_DEPTH and (tails(slopes[None])[0] > KINK * abs(slopes).max(axis=0)).any():
        raise MovingBreakError
    return TO_SERIES @ slopes


def _read(series: Matrix, place: float, derivative: int = 0) -> Any:
    return chebyshev.chebval(place, chebyshev.chebder(series, derivative))


def _mean_size(panels: Panels) -> float:
    return float(panels.widths @ abs(panels.values) @ WEIGHTS / panels.widths.sum())


def _until_it_fades(curve: Curve, first: float) -> Pending[Panels]:
    timeline = curve.timeline
    length = np.r_[timeline.duration, timeline.fixed - first, timeline.moving - first].max()
    for _ in range(MOST_GROWTHS):
        length *= GROWTH
        panels = yield from resolve(curve, first, first + length, _mean_size)
        parts = panels.widths * (abs(panels.values) @ WEIGHTS)
        late = parts[panels.times[:, -1] > first + length / 2].sum()
        if late < curve.tolerance * parts.sum():
            return panels
    if parts.any():
        raise SimulationError(
            f"the area under {curve.name} is still growing at the time {first + length:.3g}"
        )
    return panels


def _check_window(curve: Curve, first: float, last: float, endless: bool = False) -> None:
    if not (np.isfinite(first) and first <= last and (endless or np.isfinite(last))):
        needs = "an end" if np.isfinite(first) and last == np.inf else "its start before its end"
        raise SimulationError(
            f"the window for {curve.name} runs from {first:.6g} to {last:.6g}, and needs {needs}"
        )
