"""The range [a, b] of one parameter across a region, and the planes that cut it.

A plane is named by its turn t between 0 and 1, and lies at

    v = (a + b) / 2 − (b − a) / 2 · cos(π t)

Even turns give Chebyshev nodes, which crowd at the ends, where the sections shrink fastest. An end
at which the region shrinks to a point is a pole.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Box, Matrix, Vector, linear_per_scaled, to_linear
from ..likelihood.likelihood import Purpose
from ..optimize.constrained import Holds, refit
from ..optimize.fit import unevaluated
from ..optimize.quadratic_model import with_derivatives
from ..profile.intervals import Margin, Piece, Point, Quantity, envelope, pieces, proven_apart
from ..profile.side import Side
from ..profile.tracer import trace_side
from ..search.confidence_set import ConfidenceSet
from ..vocabulary import Status
from ..workspace import Workspace
from .level import Goal, pinned
from .plane import UNBOUNDED
from .section import GRAZING


class Span(NamedTuple):
    """One piece of a parameter's profile interval."""

    position: int
    # The profile's parameter sets, from end to end.
    path: Matrix
    # Whether the region ends in a face there, and not in a point.
    caps: tuple[bool, ...]
    failure: str | None

    @classmethod
    def of(cls, box: Box, position: int, piece: Piece, points: Sequence[Point]) -> "Span":
        low, high = piece.lower.point, piece.upper.point
        path = [low, *(point for point in points if low.value < point.value < high.value), high]
        failure, caps = None, []
        for (_, stop), bound in zip(piece, (box.lower, box.upper), strict=True):
            if stop is None or stop.status in (Status.MAX_STEPS, Status.UNSETTLED):
                failure = "a profile did not reach its end"
            elif stop.status is Status.FAILED:
                failure = f"a simulation failed: {stop.reason}"
            elif stop.status is Status.BOUND and np.isinf(bound[position]):
                failure = UNBOUNDED
            caps.append(bool(stop and (stop.jumped or stop.status is Status.BOUND)))
        return cls(position, np.array([point.x for point in path]), tuple(caps), failure)

    @property
    def ends(self) -> Vector:
        return self.path[[0, -1], self.position]

    def value(self, turn: float) -> float:
        """The parameter's value at a turn."""
        return float(np.interp(-np.cos(np.pi * turn), (-1, 1), self.ends))

    def turn(self, value: float) -> float:
        return float(np.arccos(-np.interp(value, self.ends, (-1, 1))) / np.pi)

    def is_pole(self, turn: float) -> bool:
        return turn in (0, 1) and not self.caps[int(turn)]

    def start(self, turn: float) -> Vector:
        """A parameter set near the profile's point there."""
        value, known = self.value(turn), self.path[:, self.position]
        x = np.array([np.interp(value, known, column) for column in self.path.T])
        x[self.position] = value
        return x

    def quadrature(self, box: Box, count: int) -> dict[float, float]:
        """Clenshaw-Curtis weights in linear units, by turn, for an even count of intervals."""
        turns, waves = np.arange(count + 1) / count, np.arange(1, count // 2 + 1)
        fractions = np.where(2 * waves == count, 1, 2) / (4 * waves**2 - 1)
        weights = (1 - np.cos(2 * np.pi * np.outer(turns, waves)) @ fractions) / count
        weights[[0, -1]] /= 2
        base = np.array(box.log_base[self.position])
        linear = to_linear(np.array([self.value(turn) for turn in turns]), base)
        weights *= np.ptp(self.ends) * linear_per_scaled(linear, base)
        return dict(zip(turns.tolist(), weights.tolist(), strict=True))


def spans_of(box: Box, found: ConfidenceSet) -> list[Span]:
    position = found.quantity.position
    return [Span.of(box, position, piece, found.curve) for piece in proven_apart(found.pieces)]


def trace_span(workspace: Workspace, task: tuple[Goal, int, Vector]) -> Span | str | None:
    """The range of one of the region's parameters, with those before it as they are in x.

    None where the region has no room there, and the reason where that cannot be told.
    """
    goal, axis, x = task
    held = np.isin(np.arange(len(x)), goal.coordinates[:axis])
    own = pinned(workspace.likelihood, held, x)
    likelihood, position = own.at(Purpose.TRACE), goal.coordinates[axis]
    start = with_derivatives(likelihood, unevaluated(x))
    local = refit(likelihood, Holds(), start, workspace.verifier(), goal.tolerance / 10).local
    point = local.point if local.point.failure else own.evaluate(local.point.x)
    if point.failure:
        return f"a simulation failed: {point.failure}"
    depth = goal.ceiling - point.value
    if depth < max(goal.tolerance, GRAZING * goal.finest):
        return None
    centre = replace(goal.fit, local=local, objective=point.value)
    traces = [
        trace_side(
            replace(workspace, likelihood=own),
            Side(Quantity(position), direction, centre, point.x[position], depth),
        )
        for direction in (-1, 1)
    ]
    piece = proven_apart(pieces(traces, Margin(0.0, 0.0)))[0]
    return Span.of(own.box, position, piece, envelope(traces, 0.05 * depth))
