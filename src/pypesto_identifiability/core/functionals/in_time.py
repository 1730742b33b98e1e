"""A curve's value, area, extremes and crossings.

Each is found from the values of f(t, x) alone. Its gradient by x then follows from the curve's
sensitivities ∇f at a few times. With ′ for the derivative by time:

    value at τ          ∇f(τ) + f′(τ)·∇τ
    area from a to b    ∫ ∇f dt + f(b)·∇b − f(a)·∇a − Σ (f(τ₊) − f(τ₋))·∇τ, over the jumps τ
    smooth peak at τ    ∇f(τ) for its height, and −∇f′(τ) / f″(τ) for its time
    time of f(τ) = c    (∇c − ∇f(τ)) / f′(τ)

The area's is Leibniz's rule, and those of the times follow from the implicit function theorem.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import SimulationError
from .breaks import KINK, NARROWEST, jumps, motion, resolve
from .curve import MovingBreakError, TimeCourse
from .dual import Dual
from .panels import DEGREE, SMOOTH_DEPTH, TO_SERIES, WEIGHTS, Panels, tails
from .pending import Pending, both, ready, together
from .scan import CELLS, inner_shares, scan

# The step of a difference in time, as a share of the time since the start.
TIME_STEP = 1e-4
# An endless window is taken in up to MAX_PARTS parts, each of which makes it GROWTH times as long.
# For a curve that costs no simulation the factor is UNSIMULATED_GROWTH, up to the time HORIZON.
GROWTH, MAX_PARTS, UNSIMULATED_GROWTH, HORIZON = 8, 16, 1e5, 1e30
# Values that last, but under this share of a curve's largest, are what rounding has left of a zero.
ROUNDING = 1e-14
# A curve that is at its peak for this share of the window has no time of its peak.
PLATEAU = 0.05
# Added to the reason why a time has no value, if a longer window might give it one.
PAST_WINDOW = ", and is still on its way"


def value_at(curve: TimeCourse, time: Dual, derivatives: bool) -> Pending[Dual]:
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


def area(curve: TimeCourse, first: Dual, last: Dual, derivatives: bool) -> Pending[Dual]:
    """The integral over a window, which may have no end."""
    _check_window(curve, first.value, last.value, endless=True)
    if first.value == last.value:
        height = (yield from curve.sample(np.array(first.value), False)).value
        return Dual(0.0, height * (last.gradient - first.gradient))
    if last.value == np.inf:
        parts = yield from _parts_until_converged(curve, first.value)
    else:
        parts = [(yield from resolve(curve, first.value, last.value, _mean_size))]
    value = sum(panels.widths @ panels.values @ WEIGHTS for panels in parts)
    if not derivatives:
        return Dual(value)
    inside = sum((yield from together([_area_gradient(curve, panels) for panels in parts])))
    ends = parts[-1].values[-1, -1] * last.gradient - parts[0].values[0, 0] * first.gradient
    return Dual(value, inside + ends)


def _area_gradient(curve: TimeCourse, panels: Panels) -> Pending[Any]:
    """The area under the sensitivities, less each jump's height times the gradient of its time."""
    moving = jumps(curve, panels)
    moves = motion(curve, panels, moving) if moving else ready(np.zeros(0))
    (_, slopes), shifts = yield from both(curve.sample(panels.times, True), moves)
    weights = np.outer(panels.widths, WEIGHTS)
    inside = np.tensordot(weights, slopes, 2) if isinstance(slopes, np.ndarray) else 0.0
    return inside + (panels.values[moving, 0] - panels.values[moving, -1]) @ shifts


def extreme(
    curve: TimeCourse, first: Dual, last: Dual, derivatives: bool, sign: int
) -> Pending[Dual]:
    """The highest value in a window, or with a `sign` of −1 the lowest."""
    _check_window(curve, first.value, last.value)
    if first.value == last.value:
        return (yield from value_at(curve, last, derivatives))
    top = yield from _extremum(curve, sign, first.value, last.value)
    if top.is_pinned and abs(top.value) < top.panels.floor:
        # On its own, so small a value is simulated more exactly.
        top = top._replace(value=(yield from curve.sample(np.array(top.time), False)).value)
    if not derivatives:
        return Dual(top.value)
    if top.is_pinned:
        time = yield from _pinned_time(curve, top, first, last)
        return Dual(top.value, (yield from value_at(curve, time, True)).gradient)
    # The curve is level here, so the move of the peak itself changes nothing.
    slopes = yield from _sensitivities(curve, top.panels, top.panel)
    return Dual(top.value, _read(slopes, top.place))


def peak_time(curve: TimeCourse, first: Dual, last: Dual, derivatives: bool) -> Pending[Dual]:
    """When the curve is highest in a window."""
    _check_window(curve, first.value, last.value)
    if first.value == last.value:
        return last
    top = yield from _extremum(curve, 1, first.value, last.value)
    if np.ptp(top.ties) > PLATEAU * (last.value - first.value):
        raise SimulationError(
            f"{curve.name} has no single peak: it is as high at the time {top.ties.min():.4g} as "
            f"at {top.ties.max():.4g}"
        )
    if not derivatives:
        return Dual(top.time)
    if top.is_pinned:
        return (yield from _pinned_time(curve, top, first, last))
    slopes = yield from _sensitivities(curve, top.panels, top.panel)
    bend = _read(top.panels.series[top.panel], top.place, 2)
    return Dual(top.time, -_read(slopes, top.place, 1) / bend * top.panels.widths[top.panel] / 2)


def time_to(
    curve: TimeCourse, level: Dual, first: Dual, last: Dual, derivatives: bool
) -> Pending[Dual]:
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
    while closer := _closer_window(panels, level.value, side):
        panels = yield from resolve(curve, *closer, interest)
    found = _first_crossing(panels, level.value, side, curve.tolerance * interest(panels))
    if found is None:
        gaps = side * (panels.values.ravel() - level.value)
        is_late = gaps[-1] == gaps.min() < gaps[-DEGREE] - curve.tolerance * interest(panels)
        raise SimulationError(
            f"{curve.name} never passes {level.value:.6g} from the time {first.value:.6g} to "
            f"{last.value:.6g}, where it stays between {panels.values.min():.4g} and "
            f"{panels.values.max():.4g}" + PAST_WINDOW * bool(is_late)
        )
    panel, place = found
    time = panels.time_at(panel, place)
    if not derivatives or panels.is_fixed[panel]:
        return Dual(time)
    if panels.is_break[panel] and panel in jumps(curve, panels):
        return Dual(time, (yield from motion(curve, panels, [panel]))[0])
    slopes = yield from _sensitivities(curve, panels, panel)
    return Dual(time, (level.gradient - _read(slopes, place)) / panels.rate(panel, place))


def _closer_window(panels: Panels, level: float, side: float) -> tuple[float, float] | None:
    """Where a curve passes a level that is lost beside its larger values, without those."""
    times, values = panels.times.ravel(), panels.values.ravel()
    passed = int(np.argmax(side * (values - level) <= 0))
    large = np.flatnonzero(abs(values[:passed]) > panels.floor)
    if not (0 < abs(level) < panels.floor and len(large)):
        return None
    window = times[min(large[-1] + 1, passed - 1)], times[passed]
    return window if 0 < np.ptp(window) < np.ptp(times) and large[-1] + 1 < passed else None


class _Extremum(NamedTuple):
    panels: Panels
    panel: int
    place: float
    time: float
    value: float
    # At an end of the window or at a break, where the curve need not be level.
    is_pinned: bool
    # The times at which the curve is as high, within its error.
    ties: Vector


def _extremum(curve: TimeCourse, sign: int, first: float, last: float) -> Pending[_Extremum]:
    panels = yield from resolve(curve, first, last, lambda p: abs((sign * p.values).max()))
    heights = sign * panels.values
    noise = curve.tolerance * max(abs(heights.max()), panels.floor)
    bounds = sign * panels.may_reach()[sign > 0]
    points = [
        (height, panel, place)
        for panel in np.flatnonzero(
            np.maximum(bounds, heights.max(axis=1)) >= heights.max() - noise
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
    panel, node = max(corners, key=heights.__getitem__)
    ties = np.r_[ties, panels.times[heights >= best[0] - noise]]
    # An extremum that is no larger than that error has no place of its own.
    if heights[panel, node] >= best[0] - (noise if abs(best[0]) < noise else noise / 10):
        time, value = panels.times[panel, node], panels.values[panel, node]
        return _Extremum(panels, panel, 1.0 if node else -1.0, time, value, True, ties)
    height, panel, place = best
    return _Extremum(panels, panel, place, panels.time_at(panel, place), sign * height, False, ties)


def _pinned_time(curve: TimeCourse, top: _Extremum, first: Dual, last: Dual) -> Pending[Dual]:
    for end in (first, last):
        if top.time == end.value:
            return end
    if top.panels.is_fixed[top.panel]:
        return Dual(top.time)
    return Dual(top.time, (yield from motion(curve, top.panels, [top.panel]))[0])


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
            found = panel, panels.root(panel, level, places[max(after - 1, 0)], places[after])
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


def _sensitivities(curve: TimeCourse, panels: Panels, panel: int) -> Pending[Matrix]:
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


def _mean_size(panels: Panels, earlier: float = 0.0) -> float:
    """With the area of any `earlier` window spread over this one."""
    return float((earlier + panels.widths @ abs(panels.values) @ WEIGHTS) / panels.widths.sum())


def _parts_until_converged(curve: TimeCourse, first: float) -> Pending[list[Panels]]:
    """The parts of an endless window, up to one whose second half adds nothing."""
    timeline = curve.timeline
    if curve.steps:
        least = np.r_[timeline.duration, timeline.fixed - first, timeline.moving - first].max()
        lengths = least * GROWTH ** np.arange(1.0, MAX_PARTS + 1)
    else:
        shortest, least = yield from _time_scales(curve, first)
        earlier, later = np.log([least / shortest, HORIZON / least]) // np.log(UNSIMULATED_GROWTH)
        lengths = least * UNSIMULATED_GROWTH ** np.arange(-max(earlier + 1, 0), max(later, 0) + 1)
    parts: list[Panels] = []
    total = 0.0
    for begin, end in pairwise([0.0, *lengths]):
        interest = partial(_mean_size, earlier=total)
        parts.append(panels := (yield from resolve(curve, first + begin, first + end, interest)))
        sizes = panels.widths * (abs(panels.values) @ WEIGHTS)
        total += sizes.sum()
        late = sizes[panels.times[:, -1] > first + end / 2].sum()
        if end >= least and late < curve.tolerance * total:
            return parts
    if total:
        raise SimulationError(
            f"the area under {curve.name} is still growing at the time {first + end:.3g}"
        )
    return parts


def _time_scales(curve: TimeCourse, first: float) -> Pending[tuple[float, float]]:
    """The longest window that resolves a curve's start, and one that holds all of its area.

    They come from a scan by decades, for a curve that costs no simulation.
    """
    since = HORIZON ** (2 * inner_shares(CELLS) - 1)
    since = since[since > NARROWEST * abs(first)]
    # An oscillation cannot be followed that far, and shows on the grid as long as it lasts.
    with suppress(SimulationError):
        probes = (yield from scan(curve, first + since, NARROWEST * since, 8 * CELLS)).probes
        since = np.union1d(since, probes - first)
    values = (yield from replace(curve, is_partial=True).sample(first + since, False)).value
    sizes = np.where(np.isfinite(values), abs(values), 0.0)
    masses = since * sizes
    if masses[-1] > curve.tolerance * masses.max():
        masses *= sizes > ROUNDING * sizes.max()
    if not len(alive := since[masses > curve.tolerance * masses.max()]):
        return 1.0, 1.0
    return alive[0] / ROUNDING, 2 * alive[-1]


def _check_window(curve: TimeCourse, first: float, last: float, endless: bool = False) -> None:
    if not (np.isfinite(first) and first <= last and (endless or np.isfinite(last))):
        needs = "an end" if np.isfinite(first) and last == np.inf else "its start before its end"
        raise SimulationError(
            f"the window for {curve.name} runs from {first:.6g} to {last:.6g}, and needs {needs}"
        )
