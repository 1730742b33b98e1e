"""Predictor-corrector continuation of one curve of a boundary, along the level or the box's edge.

In a plane the level set has the tangent (−∂₂J, ∂₁J). Each step predicts a node on the osculating
circle, corrects it along the normal by the secant rule, and takes one gradient there. A quintic arc
joins it to the last node. An arc that strays from the level is halved, and its error sets

    next step = step · (AIMED_ERROR · tolerance / error)^(1 / ORDER)
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import SimulationError
from .curves import along, bent, hermite, straight
from .plane import (
    JUMPS,
    LEVEL_PRECISION,
    LevelPoint,
    Plane,
    TracingError,
    angle_between,
    length,
    rotated,
)

# The most that the tangent turns over one arc, in radians.
LARGEST_TURN = 0.8
# The two positions along an arc at which it is bent onto the level, and the five that check it.
BENDS = np.array([1 / 3, 2 / 3])
CHECKS = np.array([0.5, 0.23, 0.77, 0.1, 0.9])
# As a fraction of the tolerance. At a kink between the checks, the error is up to 2.7 times theirs.
MAX_ARC_ERROR = 0.35
MAX_HALVINGS = 8
# The first step in Fisher radii, and the longest as a fraction of the distance from the fit.
FIRST_STEP, LONGEST_STEP = 0.2, 0.7
# A step that fails is multiplied by this.
SHRINKAGE = 0.4
# A step aims at this fraction of the tolerance. An arc's error grows as its length to this power.
AIMED_ERROR, ORDER = 0.15, 6
# Where a corner's other side is sought, as angles from the way back. Wedges may be thin.
_NEAR = np.array([0.01, 0.04, 0.15])
_AROUND = np.concatenate([_NEAR, np.linspace(0.4, 2 * np.pi - 0.4, 13), 2 * np.pi - _NEAR[::-1]])
# How far a point may be corrected, and an arc bent, as fractions of the step. Any more could reach
# another part of the boundary.
CORRECTION_REACH, BENDING_REACH = 0.3, 0.05
# In radians: an arc that turns by less is straight, and a step aims to turn by no more.
STRAIGHT_TURN, AIMED_TURN = 0.01, 0.7
# An earlier node closes the curve if it lies within this many steps,
CLOSING_STEPS = 1.3
# if the way there has this cosine with the tangent, and the two normals have this one,
AHEAD_COSINE, ALIGNED_COSINE = 0.7, 0.3
# and if the curve since then is longer than these multiples of that way and of `_resolution`.
LOOP_DISTANCES, LOOP_RESOLUTIONS = 3, 20
# The radii of the circles on which a corner is sought, as multiples of `_resolution`.
CORNER_RADII = np.array([2, 6, 18, 54])


class BoundaryCurve(NamedTuple):
    """Arcs that have the region on their left."""

    arcs: Matrix
    nodes: list[LevelPoint]
    # In the objective's units, and in Fisher radii.
    level_error: float
    gap: float
    # Why it is not closed.
    failure: str | None = None


class _ArcEnd(NamedTuple):
    """Where an arc ends: on the level, with a node, or else on the box's edge."""

    z: Vector
    node: LevelPoint | None
    travelled: float


def trace_curve(plane: Plane, start: Vector, on_level: bool, max_steps: int) -> BoundaryCurve:
    """The curve through a point of the level or the edge; if it breaks off, both ways from it."""
    forward = March(plane, start, 1).run(on_level, max_steps)
    if forward.failure is None:
        return forward
    backward = March(plane, start, -1).run(on_level, max_steps)
    arcs = backward.arcs[::-1, ::-1]
    if backward.failure is None:
        return backward._replace(arcs=arcs)
    error = max(forward.level_error, backward.level_error)
    nodes = backward.nodes[::-1] + forward.nodes
    return BoundaryCurve(np.concatenate([arcs, forward.arcs]), nodes, error, 0.0, forward.failure)


class March:
    """Predicts by the curvature, corrects with values alone, and checks each arc from within.

    The region lies to the left for a `sense` of 1, and to the right for −1.
    """

    def __init__(self, plane: Plane, start: Vector, sense: int) -> None:
        self.plane, self.sense = plane, sense
        self.arc_ends = [_ArcEnd(start, None, 0.0)]
        self.arcs: list[Matrix] = []
        self.step, self.curvature = FIRST_STEP, float(sense)
        self.level_error = self.gap = 0.0
        # The arc end on which the curve has closed. What came before it was only the way there.
        self.closed_at: int | None = None

    def run(self, on_level: bool, max_steps: int) -> BoundaryCurve:
        failure = None
        try:
            if on_level:
                self.arc_ends[0] = self.arc_ends[0]._replace(
                    node=self.plane.node(self.arc_ends[0].z)
                )
            while self.closed_at is None:
                if len(self.arcs) >= max_steps:
                    raise TracingError(f"a curve did not close within {max_steps} steps")
                self.plane.require_bounded(self.arc_ends[-1].z)
                if self._leaves_box(self.arc_ends[-1]):
                    self._follow_edge()
                if self.closed_at is None:
                    self._follow_level()
        except TracingError as error:
            failure = str(error)
        except SimulationError as error:
            failure = f"a simulation failed: {error}"
        first = self.closed_at or 0
        nodes = [arc_end.node for arc_end in self.arc_ends[first:] if arc_end.node]
        arcs = np.array(self.arcs[first:]).reshape(-1, 6, 2)
        return BoundaryCurve(arcs, nodes, self.level_error, self.gap, failure)

    def _tangent(self, normal: Vector) -> Vector:
        return self.sense * np.array([-normal[1], normal[0]])

    def _resolution(self, node: LevelPoint) -> float:
        """The distance below which the tolerance hides the level's shape."""
        return max(2 * self.plane.tolerance / node.slope, 1e-9 * (1 + length(node.z)))

    def _add(self, arc: Matrix, node: LevelPoint | None) -> None:
        self.arcs.append(arc)
        self.arc_ends.append(
            _ArcEnd(arc[-1], node, self.arc_ends[-1].travelled + length(arc[-1] - arc[0]))
        )

    def _leaves_box(self, arc_end: _ArcEnd) -> bool:
        if arc_end.node is None:
            return True
        outward = self.plane.normals @ self._tangent(arc_end.node.normal) > 0
        return bool((self.plane.touches(arc_end.z) & outward).any())

    def _follow_edge(self) -> None:
        """Walk the box's edge, round its corners, until the level turns inward."""
        plane = self.plane
        while True:
            here = self.arc_ends[-1].z
            ways = [self._tangent(normal) for normal in plane.normals[plane.touches(here)]]
            end, on_level = plane.cast_ray(
                here, max(ways, key=lambda way: plane.distance_to_box(here, way))
            )
            self._add(straight(here, end), plane.node(end) if on_level else None)
            if on_level:
                self.step = min(max(self.step, 0.01), FIRST_STEP)
                return
            for index, arc_end in enumerate(self.arc_ends[:-2]):
                if arc_end.node is None and np.array_equal(
                    plane.values(arc_end.z), plane.values(end)
                ):
                    self.closed_at = index
                    return

    def _follow_level(self) -> None:
        """Add at least one arc."""
        here, count = self.arc_ends[-1].node, len(self.arcs)
        assert here is not None
        while len(self.arcs) == count and self.closed_at is None:
            if self.step < self._resolution(here):
                return self._turn_corner(here)
            tried = self.step
            try:
                if not self._close(here) and len(self.arcs) == count:
                    ahead = self._next(here)
                    if ahead is not None:
                        self._join(ahead)
            except (SimulationError, TracingError):
                # A shorter step may get by. If none does, the search for a corner reports it.
                pass
            if len(self.arcs) == count:
                self.step = SHRINKAGE * tried
        return None

    def _predict(self, here: LevelPoint, step: float) -> tuple[Vector, Vector]:
        """The point one step ahead on the osculating circle, and the normal there."""
        turn = float(np.clip(self.curvature * step, -LARGEST_TURN, LARGEST_TURN))
        target = here.z + step * rotated(self._tangent(here.normal), turn / 2)
        return target, rotated(here.normal, turn)

    def _next(self, here: LevelPoint) -> LevelPoint | None:
        """The node a step ahead, or where the level meets the box before that."""
        plane = self.plane
        z, normal = self._predict(here, self.step)
        to_box = plane.distance_to_box(here.z, (z - here.z) / self.step)
        if to_box > self.step:
            z = plane.correct(z, normal, here.slope, CORRECTION_REACH * self.step)
        elif to_box > 0:
            z = here.z + (z - here.z) * to_box / self.step
        else:
            return None
        if not plane.is_on_level(z) and plane.touches(z).any():
            edge = self._tangent(plane.normals[np.argmax(plane.touches(z))])
            slope = here.slope * (float(normal @ edge) or 1.0)
            z = plane.correct(z, edge, slope, 0.5 * self.step)
        return self._node(z) if length(z - here.z) > 0 else None

    def _node(self, z: Vector) -> LevelPoint | None:
        on_level = abs(self.plane.excess(z)) <= 2 * LEVEL_PRECISION * self.plane.tolerance
        return self.plane.node(z) if on_level else None

    def _join(self, target: LevelPoint) -> bool:
        """Add arcs up to a node, halving each that leaves the level. Those that pass are kept."""
        plane, pending = self.plane, [target]
        while pending:
            start, end = self.arc_ends[-1].node, pending[-1]
            assert start is not None
            chord, leaving = end.z - start.z, self._tangent(start.normal)
            arriving = self._tangent(end.normal)
            turns = angle_between(leaving, chord), angle_between(chord, arriving)
            if max(map(abs, turns)) > LARGEST_TURN:
                return False
            arc = self._onto_level(hermite(start.z, leaving, end.z, arriving), start, end)
            slope = max(start.slope, end.slope)
            if arc is None:
                return False
            error = self._check(arc)
            if error <= MAX_ARC_ERROR * plane.tolerance:
                self._add(arc, pending.pop())
                self._adapt(length(chord), turns, error)
                continue
            if len(pending) > MAX_HALVINGS or length(chord) < self._resolution(start):
                return False
            across = rotated(chord, -self.sense * np.pi / 2) / length(chord)
            middle = along(arc, np.array(0.5))
            halfway = self._node(plane.correct(middle, across, slope, 0.2 * length(chord)))
            if halfway is None:
                return False
            pending.append(halfway)
        return True

    def _onto_level(self, arc: Matrix, start: LevelPoint, end: LevelPoint) -> Matrix | None:
        """The arc bent by a Newton step at two points, or None where it leaves the box."""
        plane, chord = self.plane, end.z - start.z
        slopes = start.slope + BENDS * (end.slope - start.slope)
        turn = angle_between(start.normal, end.normal)
        normals = np.array([rotated(start.normal, fraction * turn) for fraction in BENDS])
        shifts = -np.array([plane.excess(z) for z in along(arc, BENDS)]) / slopes
        if abs(shifts).max() < BENDING_REACH * length(chord):
            arc = bent(arc, BENDS, shifts[:, None] * normals)
        outside = -plane.clearance(along(arc, np.linspace(0, 1, 33))).min()
        return None if outside * slopes.max() > LEVEL_PRECISION * plane.tolerance else arc

    def _check(self, arc: Matrix) -> float:
        """The arc's largest error, or the first that fails it."""
        error = 0.0
        for z in along(arc, CHECKS):
            error = max(error, abs(self.plane.excess(z)))
            if error > MAX_ARC_ERROR * self.plane.tolerance:
                break
        return error

    def _adapt(self, span: float, turns: tuple[float, float], error: float) -> None:
        self.level_error = max(self.level_error, error)
        # The curvature at the arc's end, which the skew between its two turns reveals.
        self.curvature = (4 * turns[1] - 2 * turns[0]) / span
        growth = (AIMED_ERROR / max(error / self.plane.tolerance, 1e-4)) ** (1 / ORDER)
        # On an arc that hardly turns, the error is the solver's noise: no reason for short steps.
        growth = 2.0 if max(map(abs, turns)) < STRAIGHT_TURN else growth
        longest = LONGEST_STEP * max(1.0, length(self.arc_ends[-1].z))
        self.step = min(
            span * min(growth, 2.0), longest, AIMED_TURN / max(abs(self.curvature), 1e-300)
        )
        node = self.arc_ends[-1].node
        assert node is not None
        self.step = max(self.step, self._resolution(node))

    def _close(self, here: LevelPoint) -> bool:
        """Join the nearest earlier node that lies just ahead, if the level does lead there."""
        resolution, travelled = self._resolution(here), self.arc_ends[-1].travelled
        offsets = np.array([arc_end.z for arc_end in self.arc_ends]) - here.z
        distances, ahead = np.hypot(*offsets.T), offsets @ self._tangent(here.normal)
        near = (distances < resolution) | (
            (distances < CLOSING_STEPS * self.step) & (ahead > AHEAD_COSINE * distances)
        )
        for index in sorted(np.flatnonzero(near), key=lambda index: distances[index]):
            _, node, then = self.arc_ends[index]
            looped = travelled - then > max(
                LOOP_DISTANCES * distances[index], LOOP_RESOLUTIONS * resolution
            )
            if node is None or not looped or node.normal @ here.normal < ALIGNED_COSINE:
                continue
            gap = self._gap(here, node)
            if gap * node.slope > self.plane.tolerance:
                continue
            if distances[index] < resolution:
                self._add(straight(here.z, node.z), node)
            elif not self._join(node):
                return False
            self.closed_at, self.gap = int(index), gap
            return True
        return False

    def _gap(self, here: LevelPoint, node: LevelPoint) -> float:
        """How far from an earlier node the march would pass, left to itself."""
        span = length(node.z - here.z)
        offset = float((self._predict(here, span)[0] - node.z) @ node.normal)
        z = node.z + offset * node.normal
        z = z if self.plane.clearance(z).min() > 0 else node.z
        z = self.plane.correct(z, node.normal, node.slope, abs(offset) + CORRECTION_REACH * span)
        return length(z - node.z)

    def _turn_corner(self, here: LevelPoint) -> None:
        """Where no step succeeds, find the boundary on a small circle around the last node."""
        for radius in self._resolution(here) * CORNER_RADII:
            if found := self._on_circle(here, radius):
                self._add(straight(here.z, found[0]), found[1])
                self.step, self.curvature = 4 * radius, 0.0
                return
        raise TracingError(JUMPS)

    def _on_circle(
        self, here: LevelPoint, radius: float
    ) -> tuple[Vector, LevelPoint | None] | None:
        """Going round from the way back, where the region ends: at the level, or at the box."""
        plane, back = self.plane, -self._tangent(here.normal)

        def around(angle: float) -> Vector:
            way = rotated(back, -self.sense * angle)
            return here.z + min(radius, plane.distance_to_box(here.z, way)) * way

        def excess(angle: float) -> float:
            return plane.excess(around(angle))

        values, clearly = (
            np.array(list(map(excess, _AROUND))),
            -2 * LEVEL_PRECISION * plane.tolerance,
        )
        inside = _AROUND[np.argmax(values < clearly)]
        if values.min() >= clearly:
            # The tip of a thin valley: the region slips between the angles.
            lowest = _AROUND[values.argmin()]
            limits = (lowest - 0.5, lowest + 0.5)
            inside = optimize.minimize_scalar(excess, bounds=limits, options={"xatol": 1e-7}).x
            if excess(inside) >= clearly:
                return None
        for angle in inside + _AROUND:
            if excess(angle) > 0:
                z = plane.crossing(around, inside, angle)
                return z, plane.node(z)
            if plane.touches(around(angle)).any():
                return around(angle), None
            inside = angle
        return None
