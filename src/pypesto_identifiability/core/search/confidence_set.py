"""One quantity's confidence set, as far as it is traced, and the sides that are still to do."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..combinations.scalings import reaches
from ..likelihood.box import Box, Matrix, Vector, to_linear
from ..profile.intervals import (
    CURVE_TOLERANCE,
    END_TOLERANCE,
    Edge,
    Margin,
    Piece,
    Point,
    Quantity,
    Stop,
    Trace,
    envelope,
    interpolate,
    pieces,
    proven_apart,
    unexplained_rise,
)
from ..profile.side import Side
from ..vocabulary import BLIND, BLURRED, Status
from .constants import SEARCH_LIMITS, STOPPING
from .pool import Pool, Rows

# The least share of its width that gives a set its margin: of a parameter, and of a prediction,
# whose margin is then the solver's relative error.
_RESOLVED = (float(np.spacing(1.0)), 1e-5)


class ConfidenceSet:
    def __init__(self, quantity: Quantity, log_base: float) -> None:
        self.quantity, self.log_base = quantity, log_base
        self.traces: list[Trace] = []
        # The quantity at each point of the pool.
        self.values: Vector = np.empty(0)
        self._pieces: list[Piece] = []
        self._curve: list[Point] = []
        self._tried: set[tuple[int, float, float]] = set()

    def measure_from(self, side: Side) -> None:
        """Take the fit, the estimate and the threshold from `side`, and drop what they reject."""
        self.side, self.estimate, self.threshold = side, side.origin, side.threshold
        self.ceiling = side.fit.objective + side.threshold
        limits = (self.ceiling, END_TOLERANCE * self.threshold)
        self.replace_traces([cut for trace in self.traces if (cut := trace.under(*limits))])
        if not any(np.array_equal(trace.points[0].x, side.fit.x) for trace in self.traces):
            self.add(Trace(0, (side.first_point,)))

    def evaluate_again(self, pool: Pool) -> None:
        """Keep each trace as far as the pool's new objectives bear it out, and none of its ends.

        A prediction's values have changed with them, so nothing of it is kept.
        """
        shift = pool.objective_at(self.side.fit.x) - self.side.fit.objective
        kept = []
        for trace in [] if self.quantity.is_prediction else self.traces:
            points = []
            for point in trace.points:
                objective = pool.objective_at(point.x)
                if not abs(objective - point.objective - shift) <= CURVE_TOLERANCE * self.threshold:
                    break
                points.append(point._replace(objective=objective, parts=None))
            kept += [Trace(trace.direction, tuple(points))] if points else []
        self.values, self._tried = np.empty(0), set()
        self.replace_traces(kept)

    def add(self, trace: Trace) -> None:
        self.replace_traces([*self.traces, trace])

    def replace_traces(self, traces: list[Trace]) -> None:
        self.traces, self._pieces, self._curve = traces, [], []

    @property
    def width(self) -> float:
        """The range of the values. Where that has no limit, the scale of the finite ends."""
        stops = [Edge(trace.points[-1], trace.stop) for trace in self.traces if trace.stop]
        if not any(edge.is_unbounded for edge in stops):
            return float(np.ptp([point.value for trace in self.traces for point in trace.points]))
        ends = [edge.point for edge in stops if not edge.is_unbounded]
        # The estimate may lie next to the pole, so an end's slope says more than its distance.
        scales = [
            min(abs(end.value - self.estimate), 2 * self.threshold / (abs(end.slope) or np.nan))
            for end in ends
        ]
        return float(max([np.ptp([end.value for end in ends] or 0.0), *scales]))

    @property
    def margin(self) -> Margin:
        """A set that spans decades is told apart by decades, on a linear scale too.

        But it is resolved no finer than its steepest end. A parabola's width is 4 T / |slope|.
        """
        width = self.width
        if self.log_base:
            return Margin(width, min(width, 1 / self.log_base))
        sizes = [
            4 * self.threshold / abs(end.slope)
            if abs(end.slope) > 0 and not trace.stop.jumped
            else abs(end.value)
            for trace in self.traces
            if trace.stop and trace.stop.status.has_value
            for end in trace.points[-1:]
        ]
        least = _RESOLVED[self.quantity.is_prediction] * width
        return Margin(max(min([width, *sizes]), least), width)

    def _other_scale(self, values: Vector) -> tuple[Vector, Vector]:
        """Values and their derivatives on the scale that is not declared: linear, or by decades."""
        if self.log_base:
            linear = to_linear(values, np.array(self.log_base))
            return linear, linear * self.log_base
        finest = self.margin.finest or 1.0
        return np.arcsinh(values / finest), 1 / np.hypot(values, finest)

    @property
    def pieces(self) -> list[Piece]:
        self._pieces = self._pieces or pieces(self.traces, self.margin)
        return self._pieces

    @property
    def curve(self) -> list[Point]:
        self._curve = self._curve or envelope(self.traces, CURVE_TOLERANCE * self.threshold)
        return self._curve

    @property
    def is_closed(self) -> bool:
        """Whether the data have set both ends."""
        stops = (self.end(direction).stop for direction in (-1, 1))
        return all(stop and stop.status is Status.CROSSED for stop in stops)

    @property
    def is_rugged(self) -> bool:
        stops = [edge.stop for piece in self.pieces for edge in piece if edge.stop]
        jumps = any(stop.jumped for stop in stops)
        return jumps or len(proven_apart(self.pieces)) > 1

    def end(self, direction: int) -> Edge:
        return self.pieces[-(direction > 0)].edge(direction)

    def frontier(self, direction: int) -> Edge:
        """The edge that the search pushes: the end or, past a pole, the last finite edge."""
        if not (end := self.end(direction)).is_unbounded:
            return end
        edges = (piece.edge(direction) for piece in proven_apart(self.pieces)[::-direction])
        return next((edge for edge in edges if not edge.is_unbounded), end)

    def can_move(self, direction: int) -> bool:
        stop = self.frontier(direction).stop
        return bool(stop and stop.status is not Status.BOUND) and not self._side_abandoned(
            direction
        )

    def further(self, direction: int) -> Rows:
        """The pool's points, rejected or not, at which the quantity lies noticeably past an end."""
        return np.flatnonzero(direction * (self.values - self.beyond(direction)) > 0)

    def is_stepped(self, direction: int) -> bool:
        """Whether a side has run out of slope to follow, though further values exist."""
        stop = self.end(direction).stop
        return bool(stop and stop.status is Status.UNREACHABLE and len(self.further(direction)))

    def irregularity(self, direction: int) -> int:
        """How many signs an end shows that its profile is no parabola."""
        point, stop = self.frontier(direction)
        # At the end of a parabola, slope times distance is twice the rise.
        steepness = abs(point.slope * (point.value - self.estimate)) / (2 * self.threshold)
        is_crossed = bool(stop and stop.status is Status.CROSSED)
        return (not is_crossed) + sum(not 1 / f < steepness < f for f in STOPPING.irregular_factors)

    def beyond(self, direction: int) -> float:
        """The nearest value that would be a noticeable change of an end, on either scale."""
        ends = np.array([self.frontier(d).point.value for d in (-direction, direction)])
        other, slopes = self._other_scale(ends)
        scaled = STOPPING.noticeable_share * min(self.width, float(np.ptp(other) / slopes[1]))
        return float(ends[1] + direction * max(scaled, 2 * float(self.margin.at(ends[1]))))

    def uncovered(self, pool: Pool) -> Rows:
        """The pool's points that are not rejected and lie outside the pieces, nearest first."""
        lows, highs = np.array([[edge.point.value for edge in piece] for piece in self.pieces]).T
        rows = pool.below(self.ceiling + END_TOLERANCE * self.threshold)
        values = self.values[rows]
        outside = np.maximum(lows - values[:, None], values[:, None] - highs).min(axis=1)
        # Where a profile is shallow, a point a hair above the threshold lies well beyond the end.
        outside[(pool.objectives[rows] > self.ceiling) & (outside < self.width / 10)] = 0
        for direction in (-1, 1):
            point, stop = self.end(direction)
            if stop and stop.status is Status.BOUND:  # or the horizon of an infinite one
                outside[direction * (values - point.value) > 0] = 0.0
        order = np.argsort(outside, kind="stable")
        return rows[order[outside[order] > self.margin.at(values[order])]]

    def new_witnesses(self, pool: Pool) -> list[int]:
        """For each stretch outside the pieces, the point there that is furthest out."""
        rows, lows = self.uncovered(pool), [piece.lower.point.value for piece in self.pieces]
        stretches = np.searchsorted(lows, self.values[rows])
        return list(dict(zip(stretches, rows.tolist(), strict=True)).values())

    def share_of_width(self, first: float, second: float) -> float:
        """How many widths of the interval lie between them, on either scale; 0 if negligible."""
        values = np.array([first, second, *(self.frontier(d).point.value for d in (-1, 1))])
        scales = (values, self._other_scale(values)[0])
        share = max(np.ptp(each[:2]) / (np.ptp(each[2:]) or np.inf) for each in scales)
        return float(share) if share > STOPPING.noticeable_share / 2 else 0.0

    def point(self, pool: Pool, row: int) -> Point:
        return Point(float(self.values[row]), float(pool.objectives[row]), pool.x[row].copy())

    def sides_from_fit(self) -> Iterator[Side]:
        """Those that do not reach their bound already."""
        for direction in (-1, 1):
            outer = self.end(direction).stop
            if not (outer and outer.status is Status.BOUND):
                yield replace(self.side, direction=direction)

    def open_sides(self) -> Iterator[Side]:
        """A side from each edge that no trace has ended on."""
        for direction in (-1, 1):
            side, ordered = replace(self.side, direction=direction), self.pieces[::direction]
            for piece, following in zip(ordered, [*ordered[1:], None], strict=True):
                point, stop = piece.edge(direction)
                is_abandoned = self._side_abandoned(1 if point.value > self.estimate else -1)
                if stop or is_abandoned or not self._is_new(point, direction):
                    continue
                until = following.edge(-direction).point.value if following else None
                at_fit = np.array_equal(point.x, side.fit.x)
                yield replace(side, start=None if at_fit else point, until=until)

    def sides_into_gaps(self) -> Iterator[Side]:
        """From each inner edge that has not been tried, until just beyond it."""
        for pair in pairwise(proven_apart(self.pieces)):
            gap = pair[1].lower.point.value - pair[0].upper.point.value
            for piece, direction in zip(pair, (1, -1), strict=True):
                point, margin = piece.edge(direction).point, self.margin
                own = min(piece.upper.point.value - piece.lower.point.value, gap)
                step = max(STOPPING.noticeable_share * own, 2 * float(margin.at(point.value)))
                if step < gap and self._is_new(point, 4 * direction):
                    until = point.value + direction * step
                    yield replace(self.side, direction=direction, start=point, until=until)

    def sides_along(self, scalings: Matrix, box: Box, pool: Pool) -> Iterator[Side]:
        """For a member of scalings: sides from the points that those take furthest past an end."""
        rows = pool.below(self.ceiling + END_TOLERANCE * self.threshold / 2)
        for direction in filter(self.can_move, (-1, 1)):
            values = reaches(scalings, box, pool.x[rows], self.quantity.position, direction)
            gains = direction * (values - self.beyond(direction))
            if gains.max() > 0:
                point = self.point(pool, rows[gains.argmax()])
                if self._is_new(point, 3 * direction):
                    yield replace(self.side, direction=direction, start=point)

    def lower_branches(self, pool: Pool) -> Iterator[Side]:
        """Sides that bring the curve down: from points of the pool below it, and towards points
        that lie higher than the slopes of their neighbours explain.
        """
        if any(map(self._side_abandoned, (-1, 1))):
            return
        curve, tolerance = self.curve, CURVE_TOLERANCE * self.threshold
        starts = []
        for first, second in pairwise(curve):
            same_piece = any(
                p.lower.point.value <= first.value < p.upper.point.value for p in self.pieces
            )
            if same_piece and abs(rise := unexplained_rise(first, second)) > tolerance:
                starts.append((first, 1) if rise > 0 else (second, -1))
        rows = pool.below(self.ceiling)
        depths = interpolate(curve, self.values[rows]) - pool.objectives[rows]
        deep = np.flatnonzero(np.isfinite(depths) & (depths > tolerance))
        deep = deep[np.argsort(depths[deep], kind="stable")]
        for row in dict(
            zip(self.values[rows[deep]] > self.estimate, rows[deep], strict=True)
        ).values():
            starts += [(self.point(pool, row), direction) for direction in (-1, 1)]
        for point, direction in starts:
            if self._is_new(point, 2 * direction):
                yield replace(self.side, direction=direction, start=point, known=tuple(curve))

    @property
    def noisy_sides(self) -> int:
        stops = [self.end(direction).stop for direction in (-1, 1)]
        return sum(stop.reason == BLURRED for stop in stops if stop)

    def conclude(self, unsettled: Collection[int], is_noisy: bool) -> None:
        """Say of each end what only the whole search can tell. `unsettled` are directions."""
        for direction in (-1, 1):
            edge = self.frontier(direction)
            if edge.stop is None or edge.stop.status is Status.BOUND or edge.stop.status.gave_up:
                continue
            if is_noisy:
                self.restate(edge, Stop(Status.FAILED, reason=BLIND))
            elif direction in unsettled:
                self.restate(edge, Stop(Status.UNSETTLED))
            elif self.is_stepped(direction):
                # The data reject the further values.
                self.restate(edge, Stop(Status.CROSSED, jumped=True))

    def restate(self, edge: Edge, stop: Stop) -> None:
        """Give the traces that end on `edge` another reason for it."""
        margin = self.margin.at(edge.point.value)
        self.replace_traces(
            [
                replace(trace, stop=stop)
                if trace.stop and abs(trace.points[-1].value - edge.point.value) <= margin
                else trace
                for trace in self.traces
            ]
        )

    def _is_new(self, point: Point, direction: int) -> bool:
        count = len(self._tried)
        self._tried.add((direction, point.value, self.ceiling))
        return len(self._tried) > count

    def _side_abandoned(self, direction: int) -> bool:
        stops = [t.stop for t in self.traces if t.stop and t.direction == direction]
        return sum(stop.status.gave_up for stop in stops) >= SEARCH_LIMITS.most_given_up
