"""Which points beside the fit are worth tracing from."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Box, Vector
from ..optimize.constrained import Corrector, Holds, refit
from ..optimize.fit import Optimum, Start, unevaluated
from ..optimize.quadratic_model import Local, QuadraticModel
from ..optimize.valley import is_narrow
from ..profile.intervals import Point, Quantity, Trace
from ..tasks import TaskFailure
from ..workspace import Workspace

MOST_SEEDS = 8


class WaldIntervals(NamedTuple):
    """Each parameter's interval by the curvature alone; infinite where that is flat."""

    lower: Vector
    upper: Vector

    def matches(self, other: "WaldIntervals") -> bool:
        """Whether both describe one optimum, or two points of one ridge."""
        closed = np.isfinite(self.lower)
        if not np.array_equal(closed, np.isfinite(other.lower)):
            return False
        ours, theirs = np.array(self)[:, closed], np.array(other)[:, closed]
        return bool((abs(ours - theirs) <= 0.05 * (ours[1] - ours[0])).all())


def wald_interval(box: Box, local: Local, threshold: float) -> WaldIntervals:
    model = QuadraticModel(local, box, fisher_only=True)
    half = np.sqrt(2 * threshold * model.covariance(1e-6).diagonal())
    # Where the damping matters, it and not the objective set the width.
    flat = half > 1.5 * np.sqrt(2 * threshold * model.covariance(1e-1).diagonal())
    half[flat] = np.inf
    return WaldIntervals(local.point.x - half, local.point.x + half)


def describe_seed(
    workspace: Workspace, task: tuple[Start, Optimum, float]
) -> tuple[Start, WaldIntervals] | None:
    start, fit, threshold = task
    # An optimizer that stopped early has not found an optimum of its own.
    likelihood, solver = workspace.likelihood.at(fit.accuracy), Corrector(60, thorough=True)
    local = refit(likelihood, Holds(), unevaluated(start.x), solver, 1e-3).local
    if local.point.failure:
        return None
    return Start(local.point.x, local.point.value), wald_interval(
        workspace.likelihood.box, local, threshold
    )


def distinct(
    objective: float,
    known: WaldIntervals,
    seeds: Sequence[tuple[Start, WaldIntervals] | TaskFailure | None],
) -> list[Start]:
    """The best starts that differ from the fit and each other, in objective or in shape."""
    kept, starts = [(objective, known)], []
    described = [seed for seed in seeds if isinstance(seed, tuple)]
    for start, shape in sorted(described, key=lambda seed: seed[0].objective):
        if not any(abs(start.objective - f) < 0.02 and other.matches(shape) for f, other in kept):
            kept.append((start.objective, shape))
            starts.append(start)
    return starts[:MOST_SEEDS]


def plateau_edges(
    box: Box, fit: Optimum, traces: Mapping[Quantity, Sequence[Trace]], threshold: float
) -> list[Point]:
    """Points that fit about as well as the fit and lie decades from it, where ends are in doubt.

    They are if several parameters have such plateaus, since a profile then has branches; and in
    a very narrow valley, where rounding hides the derivatives that lead off a plateau.
    """
    model, level = (
        QuadraticModel(fit.local, box, fisher_only=True),
        fit.objective + 0.15 * threshold,
    )
    furthest: dict[Quantity, tuple[float, Point]] = {}
    for quantity, own in traces.items():
        if quantity.is_prediction or not box.log_base[quantity.position]:
            continue
        for trace in (trace for trace in own if np.array_equal(trace.points[0].x, fit.x)):
            low = takewhile(lambda point: point.objective <= level, trace.points)
            *_, edge = trace.points[0], *low
            decades = abs(edge.value - trace.points[0].value) / model.units[quantity.position]
            if decades > furthest.get(quantity, (2, None))[0]:
                furthest[quantity] = (decades, edge)
    edges = [edge for _, edge in sorted(furthest.values(), key=lambda pair: -pair[0])]
    return edges[:MOST_SEEDS] if len(edges) > 2 or is_narrow(model) else []
