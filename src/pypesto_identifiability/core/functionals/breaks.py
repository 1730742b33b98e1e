"""Resolving a curve that is smooth only piecewise.

The curve changes its branch where an input switches, and at each root τ of a switching function,
g(τ, x) = 0. A narrow panel, called a break, is put around each such time, so that the panels
between them hold smooth pieces. By the implicit function theorem a root moves with the
parameters as

    ∇τ = −∇g(τ) / g′(τ).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Mask, Matrix, Vector
from .curve import MovingBreakError, Switching, TimeCourse
from .panels import JUMP, PanelLayout, Panels, refine
from .pending import Pending, together
from .scan import CELLS, inner_shares, scan

# The first panels are even, and shrink towards the start and each switch, where transients begin.
EVEN_PANELS, GRADING = 8, 4.0 ** -np.arange(1, 9)
# As a share of the window: a panel this narrow holds a jump, and is not split.
NARROWEST = 1e-9
# The break around a simulated root of g reaches min(ROOT_ERROR·(error of g) / |g′|, WIDEST_BREAK·
# (width of its panel)) to each side. A jump that lies outside the break is found by splitting.
ROOT_ERROR, WIDEST_BREAK = 10, 1e-3
# The slopes beside a break are differences over at least this share of the window.
SLOPE_STEP = 1e-7
# Two slopes, or a sensitivity and its series, that differ by this share show a kink.
KINK = 0.02


class _Breaks(NamedTuple):
    """The short spans that hold a jump or a kink each."""

    low: Vector
    high: Vector
    # Whether an input switches there that the parameters move, and one that they do not.
    moves: Mask
    stays: Mask

    @classmethod
    def around(cls, times: Vector, reach: Vector | float, moves: bool, stays: bool) -> "_Breaks":
        flags = (np.full(len(times), each) for each in (moves, stays))
        return cls(times - reach, times + reach, *flags)


def resolve(
    curve: TimeCourse, first: float, last: float, interest: Callable[[Panels], float]
) -> Pending[Panels]:
    """The curve in a window. `interest` gives the size of the values that must be exact."""
    narrowest = NARROWEST * max(last - first, 1e-3 * abs(first), 1e-3 * abs(last))
    grid = np.r_[first, first + (last - first) * inner_shares(CELLS), last]
    roots, probes = yield from scan(curve, grid, narrowest)
    fixed, moving = (each[(first <= each) & (each <= last)] for each in curve.timeline[2:])
    breaks = [
        _Breaks.around(fixed, narrowest, moves=False, stays=True),
        _Breaks.around(moving, narrowest, moves=True, stays=False),
        _Breaks.around(roots, narrowest, moves=False, stays=False),
    ]
    even = np.linspace(first, last, EVEN_PANELS + 1)
    graded = np.add.outer(np.r_[first, fixed, moving], (even[1] - first) * GRADING)
    edges = np.union1d(even, graded[graded < last])
    layout = _layout(edges, np.zeros(len(edges) - 1), breaks, narrowest)
    for switching in curve.switchings:
        if switching.is_simulated:
            panels, found = yield from _roots(curve, switching, layout, probes, narrowest)
            ends = panels.times[panels.is_break][:, [0, -1]].T
            breaks += [found, _Breaks(ends[0], ends[1], *np.zeros(ends.shape, bool))]
            layout = _layout(np.append(panels.times[:, 0], last), panels.depth, breaks, narrowest)
    return (yield from refine(curve, layout, probes, narrowest, interest))


def _layout(edges: Vector, depth: Vector, breaks: list[_Breaks], narrowest: float) -> PanelLayout:
    """The panels between some edges, with one more for each group of breaks that touch."""
    low, high, moves, stays = (np.concatenate(each) for each in zip(*breaks, strict=True))
    if not len(low):
        return PanelLayout(edges[:-1], edges[1:], depth, *np.zeros((2, len(depth)), bool))
    order = np.argsort(low)
    low, high = low[order], np.maximum.accumulate(high[order])
    starts = np.flatnonzero(np.r_[True, low[1:] > high[:-1] + narrowest])
    low, high = low[starts], np.maximum.reduceat(high, starts)
    moves, stays = (np.logical_or.reduceat(each[order], starts) for each in (moves, stays))

    def holding(times: Vector, margin: float) -> tuple[Mask, Mask]:
        """Whether a break holds each time, and whether a fixed one does."""
        nearest = low.searchsorted(times + margin) - 1
        is_held = (nearest >= 0) & (times < high[nearest] + margin)
        return is_held, is_held & (stays & ~moves)[nearest]

    cuts = np.r_[edges[[0, -1]], edges[~holding(edges, narrowest)[0]], low, high]
    cuts = np.unique(cuts.clip(edges[0], edges[-1]))
    middles = (cuts[:-1] + cuts[1:]) / 2
    depth = depth[(edges.searchsorted(middles) - 1).clip(min=0)]
    return PanelLayout(cuts[:-1], cuts[1:], depth, *holding(middles, 0.0))


def _roots(
    curve: TimeCourse, switching: Switching, layout: PanelLayout, probes: Vector, narrowest: float
) -> Pending[tuple[Panels, _Breaks]]:
    """A simulated switching function, and a break around each root of its series."""
    level = abs(float((yield from switching.level(np.zeros(0), False)).value))
    panels = yield from refine(curve.of(switching), layout, probes, narrowest, lambda _: level)
    lowest, highest = panels.may_reach()
    roots, reaches = [], []
    for panel in np.flatnonzero((lowest < 0) & (highest > 0) & ~panels.is_break).tolist():
        places, values = panels.outline(panel)
        noise = curve.tolerance * max(level, panels.floor, abs(values).max())
        is_clear = np.maximum(abs(values[:-1]), abs(values[1:])) > noise
        for before in np.flatnonzero(np.diff(values > 0) & is_clear).tolist():
            place = panels.root(panel, 0.0, *places[before : before + 2])
            reach = np.divide(ROOT_ERROR * noise, abs(panels.rate(panel, place)))
            roots.append(panels.time_at(panel, place))
            reaches.append(max(min(reach, WIDEST_BREAK * panels.widths[panel]), narrowest))
    return panels, _Breaks.around(np.array(roots), np.array(reaches), moves=False, stays=False)


def jumps(curve: TimeCourse, panels: Panels) -> list[int]:
    """The breaks at which the curve jumps, unless they are known to stand still."""
    least = JUMP * curve.tolerance * abs(panels.values).max()
    # Two solves may put a jump on different sides of an edge.
    if (abs(panels.values[1:, 0] - panels.values[:-1, -1]) > least).any():
        raise MovingBreakError
    is_jump = np.ptp(panels.values, axis=1) > least
    return np.flatnonzero(panels.is_break & ~panels.is_fixed & is_jump).tolist()


def motion(curve: TimeCourse, panels: Panels, chosen: Sequence[int]) -> Pending[Matrix]:
    """The gradient of each chosen break's time, which is −∇g / g′ at a root of the function g.

    Raises `MovingBreakError` unless the smooth switching functions with a root there agree on it.
    """
    first, last = panels.times[0, 0], panels.times[-1, -1]
    left, right = panels.times[chosen][:, [0, -1]].T
    step = np.maximum(right - left, SLOPE_STEP * (last - first))
    times = np.stack([left - step, left, right, right + step]).clip(first, last)
    sampled = yield from together([curve.of(each).sample(times, True) for each in curve.switchings])
    found: list[list[Vector]] = [[] for _ in chosen]
    for switching, (values, gradient) in zip(curve.switchings, sampled, strict=True):
        before, across, after = (
            (values[j] - values[i]) / (times[j] - times[i]) for i, j in ((0, 1), (0, 3), (2, 3))
        )
        is_smooth = abs(before - across) + abs(after - across) < KINK * abs(across)
        reach = right - left + switching.is_simulated * curve.tolerance * (last - first)
        slopes = gradient[1:3].mean(axis=0) if isinstance(gradient, np.ndarray) else 0 * left
        for row in np.flatnonzero(is_smooth & (abs(values[1:3].mean(axis=0) / across) < reach)):
            found[row].append(np.atleast_1d(-slopes[row] / across[row]))
    for rivals in found:
        if not rivals or any(
            abs(each - rivals[0]).max() > KINK * abs(each).max() for each in rivals
        ):
            raise MovingBreakError
    return np.array(np.broadcast_arrays(*(rivals[0] for rivals in found)))
