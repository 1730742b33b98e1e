"""A region's boundary in one plane, with its holes and separate pieces.

The objective is evaluated at the plane's lowest point, at known witnesses, and at quasi-random
probes around each curve. Where the curves so far put such a point on the wrong side, rays from it
find a new curve to trace. A plane's depth is how far its lowest point lies below the level.
"""

import zlib
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import Purpose, SimulationError
from ..optimize.constrained import Holds, refit
from ..optimize.fit import unevaluated
from ..optimize.quadratic_model import with_derivatives
from ..workspace import Workspace
from .containment import in_curves
from .curves import distance, polygon, signed_area
from .fisher import marginal_covariance, whitening
from .level import BelowFit, Goal, Level
from .march import BoundaryCurve, trace_curve
from .plane import Plane, TracingError, rotated

MAX_CURVES = 12
# The polygon that gives the area: its sides cut off a fraction of about 7/count².
AREA_POINTS = 8192
# Rays leave at angles that no symmetry of a problem is likely to single out.
_RAYS = 0.3 + np.pi * np.array([0, 1, 0.5, 1.5, 0.25, 1.25, 0.75, 1.75])
# Multiples of these two, modulo 1, cover the unit square evenly however many are taken.
_PLASTIC = 1 / 1.324717957244746 ** np.array([1, 2])
# A curve's tolerance is at most this fraction of its plane's depth.
DEPTH_FRACTION = 5e-3
# A plane that is no deeper than this many tolerances only grazes the region, and gets no curve.
GRAZING = 20
# A third of the probes cover a box this many times as wide as the curve.
PROBE_WIDENING = 1.6
# A ray's stride in Fisher radii: to the first curve, and to small ones beside it.
FIRST_STRIDE, FINE_STRIDE = 0.3, 0.03


class SectionTask(NamedTuple):
    """One task: a plane, in which two of the region's parameters vary."""

    goal: Goal
    # Positions among the region's parameters.
    axes: tuple[int, int]
    # A parameter set in the plane, at or near its lowest point.
    start: Vector
    # The points that each curve gets, or 0 for its nodes alone.
    points: int
    # How many points look for holes and further pieces.
    probes: int
    # Parameter sets in the plane that are known not to be rejected.
    witnesses: tuple[Vector, ...] = ()


class Section(NamedTuple):
    # Rows hold the region's parameters, on their scales. A closed curve ends on its first point.
    curves: list[Matrix]
    # At each point, where a cut asks for the nodes alone.
    gradients: list[Matrix]
    # In linear units.
    area: float = 0.0
    pieces: int = 0
    level_error: float = 0.0
    closure_error: float = 0.0
    limited_by: tuple[int, ...] = ()
    failure: str | None = None
    # A parameter set that fits better than the fit.
    better: Vector | None = None


def trace_section(workspace: Workspace, cut: SectionTask) -> Section:
    try:
        return _SectionTracer(workspace, cut).run()
    except BelowFit as found:
        return Section([], [], better=found.x)
    except SimulationError as error:
        return Section([], [], failure=f"a simulation failed: {error}")


class _SectionTracer:
    def __init__(self, workspace: Workspace, cut: SectionTask) -> None:
        goal, box, axes = cut.goal, workspace.likelihood.box, list(cut.axes)
        self.cut, self.max_steps = cut, 10 * workspace.options.max_steps
        varied = [goal.coordinates[axis] for axis in axes]
        held = tuple(index for index in goal.coordinates if index not in varied)
        local, likelihood = goal.fit.local, workspace.likelihood.at(Purpose.TRACE)
        if held:
            start = with_derivatives(likelihood, unevaluated(cut.start))
            solver = workspace.verifier()
            local = refit(likelihood, Holds(held), start, solver, goal.tolerance / 10).local
        if local.point.failure:
            raise SimulationError(local.point.failure)
        self.depth = max(goal.ceiling - local.point.value, goal.tolerance / 2)
        # Near a solid's ends, a curve is small, and needs a tolerance to match.
        tolerance = max(min(goal.tolerance, DEPTH_FRACTION * self.depth), goal.finest)
        level = Level(workspace, goal._replace(tolerance=tolerance), [local.point.x, *goal.optima])
        covariance, _ = marginal_covariance(local, box, varied, held)
        basis = whitening(covariance, self.depth, box.width[varied])
        self.plane = Plane(level, local.point.x[level.held], axes, basis)
        self.seeds = [np.zeros(2), *(self.plane.whitened(x[level.held]) for x in cut.witnesses)]
        self.curves: list[BoundaryCurve] = []
        self.outlines: list[Matrix] = []
        self.failure: str | None = None

    def run(self) -> Section:
        plane = self.plane
        if plane.excess(self.seeds[0]) > -GRAZING * plane.tolerance:
            return Section([], [])
        for seed in self.seeds:
            self._trace_around(seed)
        # This list grows with each curve that a probe leads to.
        for outline in self.outlines:
            for probe in self._probes(outline):
                self._trace_around(probe)
        return self._section()

    def _probes(self, outline: Matrix) -> Matrix:
        """Points in and around a curve."""
        low, high = outline.min(axis=0), outline.max(axis=0)
        # Each plane of a family starts elsewhere in the sequence.
        counts = (
            zlib.crc32(self.plane.centre.tobytes()) % 1000 + np.arange(self.cut.probes)[:, None]
        )
        fractions = (counts * _PLASTIC) % 1 - 0.5
        points = (low + high) / 2 + np.where(counts % 3, 1.0, PROBE_WIDENING) * fractions * (
            high - low
        )
        return points[self.plane.clearance(points).min(axis=1) > 0]

    def _is_explained(self, z: Vector) -> bool:
        """Whether the curves put a point on the side of the level where it lies."""
        start = np.zeros(1, np.int64)
        inside = sum(in_curves(z[None], outline, start)[0] for outline in self.outlines) % 2 == 1
        try:
            excess = self.plane.excess(z)
        except SimulationError:
            if inside:
                raise
            return True
        unclear = abs(excess) <= 2 * self.plane.tolerance
        return inside == (excess < 0) or unclear or self._is_traced(z)

    def _is_traced(self, z: Vector) -> bool:
        margin = 1e-5 + 2 * self.plane.tolerance / self.depth
        return any(distance(outline, z) <= margin for outline in self.outlines)

    def _trace_around(self, z: Vector) -> None:
        """Cast rays from a point, and trace what they meet, until the curves explain it."""
        if self.failure:
            return
        reason = "the boundary has parts that could not be traced"
        for angle in _RAYS:
            try:
                if self._is_explained(z):
                    return
                stride = FINE_STRIDE if self.curves else FIRST_STRIDE
                start, on_level = self.plane.cast_ray(
                    z, rotated(np.array([1.0, 0.0]), angle), stride
                )
            except TracingError as error:
                reason = str(error)
                continue
            except SimulationError as error:
                reason = f"a simulation failed: {error}"
                continue
            outside = not on_level and self.plane.excess(start) > 0
            if outside or self._is_traced(start) or len(self.curves) == MAX_CURVES:
                continue
            curve = trace_curve(self.plane, start, on_level, self.max_steps)
            self.failure = curve.failure
            if len(curve.arcs) and not self._is_traced(curve.arcs[len(curve.arcs) // 2, 0]):
                self.curves.append(curve)
                self.outlines.append(polygon(curve.arcs, AREA_POINTS))
            if self.failure:
                return
        self.failure = reason

    def _section(self) -> Section:
        plane, count = self.plane, self.cut.points
        areas = [
            signed_area(plane.box.linear(plane.values(outline)[:, plane.axes]))
            for outline in self.outlines
        ]
        curves, gradients = [], []
        for curve in self.curves:
            if count or not curve.nodes:
                points = plane.values(polygon(curve.arcs, count))
                gradients.append(np.zeros_like(points[: 0 if count else None]))
            else:
                nodes = curve.nodes if curve.failure else [*curve.nodes, curve.nodes[0]]
                points = plane.values(np.array([node.z for node in nodes]))
                gradients.append(np.array([node.gradient for node in nodes]))
            curves.append(points if curve.failure else np.vstack([points[:-1], points[0]]))
        sizes = [np.ptp(outline, axis=0).max() for outline in self.outlines]
        return Section(
            curves,
            gradients,
            sum(areas),
            sum(area > 0 for area in areas),
            max((curve.level_error for curve in self.curves), default=0.0),
            max((c.gap / size for c, size in zip(self.curves, sizes, strict=True)), default=0.0),
            tuple(sorted(plane.level.limited_by)),
            self.failure,
        )
