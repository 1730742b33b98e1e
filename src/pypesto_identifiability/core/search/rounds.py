"""Rounds of tracing, until every point that is not rejected lies within the pieces found."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import Accuracy, SimulationError
from ..optimize.fit import Optimum, Start, polish
from ..optimize.quadratic_model import QuadraticModel
from ..profile.intervals import END_TOLERANCE, Piece, Point, Quantity, Stop, Trace, pieces
from ..profile.side import Side
from ..profile.tracer import trace_side
from ..tasks import TaskFailure
from ..vocabulary import Status
from ..workspace import Runner, Workspace
from .challenge import challenge_end, challenges
from .seeds import describe_seed, distinct, plateau_edges, wald_interval

ROUNDS = 40
# From how many plateaus an end is traced again, until one of them leads further.
RETRACES = 2


class Survey:
    """The evidence on some quantities, and the best fit seen while gathering it."""

    def __init__(self, runner: Runner, fit: Optimum, quantities: Sequence[Quantity]) -> None:
        self.runner, self.fit = runner, fit
        self.box = runner.workspace.likelihood.box
        self.traces: dict[Quantity, list[Trace]] = {quantity: [] for quantity in quantities}
        self.thresholds: Mapping[Quantity, float] = {}
        self.precision = END_TOLERANCE / 2
        self.estimates: dict[Quantity, float] = {}
        # A point below the fit that turned up when no round was left to restart from it.
        self.unused_gain = 0.0
        # Every parameter set seen, by its bytes: objective, parameters and predictions.
        self._seen: dict[bytes, tuple[float, Vector]] = {}
        self._predictions: dict[bytes, Vector] = {}
        self._spent: set[bytes] = set()
        self._tried: set[tuple[Quantity, int, float, float]] = set()
        self._optima: list[Start] = []
        self._challenged: set[bytes] = set()
        self._branched: set[tuple[Quantity, int]] = set()
        self._new_fit = True

    def add_optima(self, starts: Sequence[Start], threshold: float) -> None:
        """Have each distinct optimum that is not rejected traced from, and count the others."""
        inside = [start for start in starts if start.objective <= self.fit.objective + threshold]
        for start in inside:
            self.witness(start.x, start.objective)
        units = QuadraticModel(self.fit.local, self.box).units
        apart = [start for start in inside if abs((start.x - self.fit.x) / units).max() > 1e-5]
        seeds = self.runner.run(
            "Optima", describe_seed, [(start, self.fit, threshold) for start in apart]
        )
        known = wald_interval(self.box, self.fit.local, threshold)
        self._optima = distinct(self.fit.objective, known, seeds)
        for seed in seeds:
            if isinstance(seed, tuple):
                self.witness(seed[0].x, seed[0].objective)

    def witness(self, x: Vector, objective: float) -> None:
        self._seen.setdefault(x.tobytes(), (objective, x))

    def add(self, quantity: Quantity, trace: Trace) -> None:
        self.traces[quantity].append(trace)
        for point in trace.points:
            self.witness(point.x, point.objective)

    def trace(
        self,
        thresholds: Mapping[Quantity, float],
        head_start: Callable[["Survey"], None] | None = None,
    ) -> None:
        """Bring every quantity's evidence up to its threshold, reusing what still stands.

        `head_start` may add the traces from the fit, if it knows a cheaper way to them.
        """
        self.thresholds = thresholds
        if head_start:
            self._restart()
            self._read_predictions()
            head_start(self)
            self._new_fit = False
        for _ in range(ROUNDS):
            self._restart()
            self._read_predictions()
            self._discard_rejected()
            sides = [side for quantity in self.traces for side in self._plan(quantity)]
            self._optima, self._new_fit = [], False
            if not (sides or self._retrace() or self._challenge()):
                return
            for side, trace in zip(sides, self._run(sides), strict=True):
                self.add(side.quantity, trace)
        self.unused_gain = self._gain()[0]
        self._read_predictions()
        for quantity in self.traces:
            self._cover_witnesses(quantity)

    def pieces(self, quantity: Quantity) -> list[Piece]:
        return pieces(self.traces[quantity], self.margin(quantity))

    def margin(self, quantity: Quantity) -> float:
        """The distance within which two values are the same end."""
        values = [point.value for trace in self.traces[quantity] for point in trace.points]
        span = max(values) - min(values)
        log_base = 0.0 if quantity.is_prediction else self.box.log_base[quantity.position]
        return 1e-3 * (min(span, 1 / log_base) if log_base else span)

    def side(self, quantity: Quantity, direction: int) -> Side:
        threshold = self.thresholds[quantity]
        return Side(
            quantity, direction, self.fit, self.estimates[quantity], threshold, self.precision
        )

    def _run(self, sides: Sequence[Side]) -> list[Trace]:
        if not sides:
            return []
        # The flattest directions take longest, and should start first.
        model = QuadraticModel(self.fit.local, self.box)
        flatness = model.covariance(0.01).diagonal() / model.units**2
        weights = [0 if s.quantity.is_prediction else flatness[s.quantity.position] for s in sides]
        return [
            lost_side(side, found) if isinstance(found, TaskFailure) else found
            for side, found in zip(
                sides, self.runner.run("Profiles", trace_side, sides, weights), strict=True
            )
        ]

    def _gain(self) -> tuple[float, Vector]:
        """How far the best point seen lies below the fit, if that could move an end."""
        objective, x = min(
            (seen for key, seen in self._seen.items() if key not in self._spent),
            key=lambda seen: seen[0],
            default=(np.inf, self.fit.x),
        )
        gain = self.fit.objective - objective
        matters = gain > max(self.precision * min(self.thresholds.values()), 2 * self.fit.noise)
        return (gain if matters else 0.0), x

    def _restart(self) -> None:
        gain, x = self._gain()
        if not gain:
            return
        self._spent.update(
            key for key, seen in self._seen.items() if seen[0] < self.fit.objective - gain / 2
        )
        [better] = self.runner.run("Restart", polish, [x])
        if not isinstance(better, Optimum) or better.objective >= self.fit.objective:
            return
        threshold = max(self.thresholds.values())
        before, after = (
            wald_interval(self.box, fit.local, threshold) for fit in (self.fit, better)
        )
        self._new_fit |= not before.matches(after) or gain > 0.05 * threshold
        self.fit = better

    def _read_predictions(self) -> None:
        self.witness(self.fit.x, self.fit.objective)
        which = [quantity.position for quantity in self.traces if quantity.is_prediction]
        unread = [key for key in self._seen if key not in self._predictions] if which else []
        batches = [unread[first : first + 32] for first in range(0, len(unread), 32)]
        tasks = [(np.array([self._seen[key][1] for key in batch]), which) for batch in batches]
        for batch, rows in zip(
            batches, self.runner.run("Predictions", predict, tasks), strict=True
        ):
            for row, key in enumerate(batch):
                values = np.full(max(which) + 1, np.nan)
                values[which] = np.nan if isinstance(rows, TaskFailure) else rows[row]
                self._predictions[key] = values
        for quantity in self.traces:
            self.estimates[quantity] = self._value(quantity, self.fit.x.tobytes())
            if np.isnan(self.estimates[quantity]):
                raise InputError("A prediction cannot be computed at the best fit that was found.")

    def _value(self, quantity: Quantity, key: bytes) -> float:
        values = self._predictions[key] if quantity.is_prediction else self._seen[key][1]
        return float(values[quantity.position])

    def _discard_rejected(self) -> None:
        for quantity, traces in self.traces.items():
            threshold = self.thresholds[quantity]
            limits = (self.fit.objective + threshold, END_TOLERANCE * threshold)
            traces[:] = filter(None, (trace.under(*limits) for trace in traces))
            if not any(np.array_equal(trace.points[0].x, self.fit.x) for trace in traces):
                traces.append(
                    Trace(0, (Point(self.estimates[quantity], self.fit.objective, self.fit.x),))
                )

    def _cover_witnesses(self, quantity: Quantity) -> None:
        """Add, for each stretch outside the pieces, the point there that is furthest out."""
        found, margin = self.pieces(quantity), self.margin(quantity)
        ceiling = self.fit.objective + (1 + END_TOLERANCE) * self.thresholds[quantity]
        lows = np.array([piece.lower.point.value for piece in found])
        highs = np.array([piece.upper.point.value for piece in found])
        values = np.array([self._value(quantity, key) for key in self._seen])
        objectives, points = zip(*self._seen.values(), strict=True)
        outside = np.maximum(lows - values[:, None], values[:, None] - highs).min(axis=1)
        candidates = np.flatnonzero((np.array(objectives) <= ceiling) & (outside > margin))
        for direction, (point, stop) in ((-1, found[0].lower), (1, found[-1].upper)):
            if stop and stop.status is Status.BOUND:  # or the horizon of an infinite one
                candidates = candidates[direction * (values[candidates] - point.value) < 0]
        by_distance = candidates[np.argsort(outside[candidates], kind="stable")]
        furthest = dict(zip(np.searchsorted(lows, values[by_distance]), by_distance, strict=True))
        for i in furthest.values():
            self.traces[quantity].append(Trace(0, (Point(values[i], objectives[i], points[i]),)))

    def _plan(self, quantity: Quantity) -> Iterator[Side]:
        first_round = len(self.traces[quantity]) == 1 and not self.traces[quantity][0].direction
        if not first_round:
            self._cover_witnesses(quantity)
        found = self.pieces(quantity)
        ceiling = self.fit.objective + self.thresholds[quantity]
        seeds: list[Point | None] = [None] if self._new_fit else []
        for start in self._optima:
            value = self._value(quantity, start.x.tobytes())
            if start.objective <= ceiling and np.isfinite(value):
                seeds.append(Point(value, start.objective, start.x))
        for direction in (-1, 1):
            side = self.side(quantity, direction)
            ordered = found[::direction]
            outer = ordered[-1].edge(direction).stop
            if not outer or outer.status is not Status.BOUND:
                yield from (replace(side, start=seed) for seed in seeds)
            for piece, following in zip(ordered, [*ordered[1:], None], strict=True):
                point, stop = piece.edge(direction)
                attempt = (quantity, direction, point.value, ceiling)
                at_fit = np.array_equal(point.x, self.fit.x)
                if stop or attempt in self._tried or (at_fit and None in seeds):
                    continue
                if self._hopeless(quantity, 1 if point.value > self.estimates[quantity] else -1):
                    continue
                self._tried.add(attempt)
                until = following.edge(-direction).point.value if following else None
                yield replace(side, start=None if at_fit else point, until=until)

    def _hopeless(self, quantity: Quantity, direction: int) -> bool:
        """Sides that give up hand each other ever further witnesses, and would never finish."""
        stops = [t.stop for t in self.traces[quantity] if t.stop and t.direction == direction]
        return sum(stop.status.gave_up for stop in stops) >= 2

    def _closed_ends(self) -> Iterator[tuple[Side, Point, Status]]:
        for quantity in self.traces:
            found = self.pieces(quantity)
            for direction, (point, stop) in ((-1, found[0].lower), (1, found[-1].upper)):
                if stop and stop.status.has_value:
                    yield self.side(quantity, direction), point, stop.status

    def _retrace(self) -> bool:
        """Trace to each closed end again from the plateaus' edges. True if any was left to try."""
        edges = plateau_edges(self.box, self.fit, self.traces, max(self.thresholds.values()))
        sides, ends = [], []
        for side, end, _ in self._closed_ends() if edges else ():
            branched = (side.quantity, side.direction) in self._branched
            ceiling = self.fit.objective + side.threshold
            for edge in edges if branched else edges[:RETRACES]:
                value = self._value(side.quantity, edge.x.tobytes())
                attempt = (side.quantity, side.direction, value, ceiling)
                if attempt not in self._tried and edge.objective < ceiling and np.isfinite(value):
                    self._tried.add(attempt)
                    sides.append(replace(side, start=Point(value, edge.objective, edge.x)))
                    ends.append(end.value)
        for side, value, trace in zip(sides, ends, self._run(sides), strict=True):
            gain = side.direction * (trace.points[-1].value - value)
            if gain > 10 * self.margin(side.quantity):
                self._branched.add((side.quantity, side.direction))
            # A trace with no stop has found a better fit.
            if gain > self.margin(side.quantity) or trace.stop is None:
                self.add(side.quantity, trace)
        return bool(sides)

    def _challenge(self) -> bool:
        """Refit each closed end from other starts. True if there was one left to challenge."""
        ends = []
        for side, point, status in self._closed_ends():
            if point.x.tobytes() not in self._challenged:
                self._challenged.add(point.x.tobytes())
                ends.append((replace(side, start=point), status))
        tasks = list(challenges(self.runner.workspace, ends))
        outcomes = self.runner.run("Challenges", challenge_end, tasks)
        for task, traces in zip(tasks, outcomes, strict=True):
            for trace in [] if isinstance(traces, TaskFailure) else traces:
                self.add(task.side.quantity, trace)
        return bool(tasks)


def lost_side(side: Side, failure: TaskFailure) -> Trace:
    return Trace(side.direction, (side.first_point,), Stop(Status.FAILED, reason=failure.reason))


def predict(workspace: Workspace, task: tuple[Matrix, Sequence[int]]) -> Matrix:
    """Some predictions at some points; NaN for those that cannot be computed."""
    points, which = task
    functions = workspace.functions
    assert functions is not None

    def read(x: Vector, which: Sequence[int]) -> Vector:
        try:
            return functions.evaluate(x, which, False, Accuracy.OWN)[0]
        except SimulationError:
            if len(which) == 1:
                return np.array([np.nan])
            return np.concatenate(
                [read(x, which[: len(which) // 2]), read(x, which[len(which) // 2 :])]
            )

    return np.array([read(x, which) for x in points])
