"""Following one curve of a region's boundary: along the level, and along the box's edge."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import SimulationError
from .curves import along, bent, hermite, straight
from .plane import AIM, JUMPS, Node, Plane, Stuck, angle_between, length, turned

# The most that the tangent turns over one arc, in radians.
LARGEST_TURN = 0.8
# Values at two points bend an arc onto the level. Five more check it. Wherever a kink lies
# between them, the error is at most 2.7 times what they show.
BENDS = np.array([1 / 3, 2 / 3])
CHECKS = np.array([0.5, 0.23, 0.77, 0.1, 0.9])
PASS = 0.35
MOST_HALVINGS = 8
# In Fisher radii: the first step, and the longest as a share of the distance from the fit.
FIRST_STEP, LONGEST_STEP = 0.2, 0.7
# A refused step shrinks to this share. Others aim at this share of the tolerance, which an arc's
# error meets at this order in its length.
SHRINKAGE, AIMED_ERROR, ORDER = 0.4, 0.15, 6
# Where a corner's other side is sought, as angles from the way back. Wedges may be thin.
_NEAR = np.array([0.01, 0.04, 0.15])
_AROUND = np.concatenate([_NEAR, np.linspace(0.4, 2 * np.pi - 0.4, 13), 2 * np.pi - _NEAR[::-1]])
# How far a point may be corrected, and an arc bent, as shares of the step. Further lies another
# part of the boundary.
CORRECTION_REACH, BENDING_REACH = 0.3, 0.05
# An arc that turns by less is straight, and a step aims to turn by no more than the second.
STRAIGHT, AIMED_TURN = 0.01, 0.7
# A node closes the curve if it lies within so many steps, and the cosines of the way there and of
# the two normals are at least these.
CLOSING_STEPS, AHEAD, ALIGNED = 1.3, 0.7, 0.3
# The curve has looped once it has run so many times that distance, and times the finest one.
LOOP_DISTANCES, LOOP_FINEST = 3, 20
# A corner is sought on circles of so many finest distances.
CORNER_RADII = np.array([2, 6, 18, 54])


class Curve(NamedTuple):
    """Arcs that have the region on their left."""

    arcs: Matrix
    nodes: list[Node]
    # In the objective's units, and in Fisher radii.
    level_error: float
    gap: float
    # Why it is not closed.
    failure: str | None = None


class _Stop(NamedTuple):
    """Where an arc ends: on the level, with a node, or else on the box's edge."""

    z: Vector
    node: Node | None
    travelled: float


def trace_curve(plane: Plane, start: Vector, on_level: bool, most_steps: int) -> Curve:
    """The curve through a point of the level or the edge; if it breaks off, both ways from it."""
    forward = March(plane, start, 1).run(on_level, most_steps)
    if forward.failure is None:
        return forward
    backward = March(plane, start, -1).run(on_level, most_steps)
    arcs = backward.arcs[::-1, ::-1]
    if backward.failure is None:
        return backward._replace(arcs=arcs)
    error = max(forward.level_error, backward.level_error)
    nodes = backward.nodes[::-1] + forward.nodes
    return Curve(np.concatenate([arcs, forward.arcs]), nodes, error, 0.0, forward.failure)


class March:
    """Predicts by the curvature, corrects with values alone, and checks each arc from within.

    The region lies to the left for a `sense` of 1, and to the right for −1.
    """

    def __init__(self, plane: Plane, start: Vector, sense: int) -> None:
        self.plane, self.sense = plane, sense
        self.stops = [_Stop(start, None, 0.0)]
        self.arcs: list[Matrix] = []
        self.step, self.curvature = FIRST_STEP, float(sense)
        self.level_error = self.gap = 0.0
        # The stop on which the curve has closed. What came before it was only the way there.
        self.closed_at: int | None = None

    def run(self, on_level: bool, most_steps: int) -> Curve:
        failure = None
        try:
            if on_level:
                self.stops[0] = self.stops[0]._replace(node=self.plane.node(self.stops[0].z))
            while self.closed_at is None:
                if len(self.arcs) >= most_steps:
                    raise Stuck(f"a curve did not close within {most_steps} steps")
                self.plane.require_bounded(self.stops[-1].z)
                if self._leaves_box(self.stops[-1]):
                    self._follow_edge()
                if self.closed_at is None:
                    self._follow_level()
        except Stuck as error:
            failure = str(error)
        except SimulationError as error:
            failure = f"a simulation failed: {error}"
        first = self.closed_at or 0
        nodes = [stop.node for stop in self.stops[first:] if stop.node]
        arcs = np.array(self.arcs[first:]).reshape(-1, 6, 2)
        return Curve(arcs, nodes, self.level_error, self.gap, failure)

    def _tangent(self, normal: Vector) -> Vector:
        return self.sense * np.array([-normal[1], normal[0]])

    def _finest(self, node: Node) -> float:
        """The distance below which the tolerance hides the level's shape."""
        return max(2 * self.plane.tolerance / node.slope, 1e-9 * (1 + length(node.z)))

    def _add(self, arc: Matrix, node: Node | None) -> None:
        self.arcs.append(arc)
        self.stops.append(_Stop(arc[-1], node, self.stops[-1].travelled + length(arc[-1] - arc[0])))

    def _leaves_box(self, stop: _Stop) -> bool:
        if stop.node is None:
            return True
        outward = self.plane.normals @ self._tangent(stop.node.normal) > 0
        return bool((self.plane.touches(stop.z) & outward).any())

    def _follow_edge(self) -> None:
        """Walk the box's edge, round its corners, until the level turns inward."""
        plane = self.plane
        while True:
            here = self.stops[-1].z
            ways = [self._tangent(normal) for normal in plane.normals[plane.touches(here)]]
            end, on_level = plane.cast(here, max(ways, key=lambda way: plane.room(here, way)))
            self._add(straight(here, end), plane.node(end) if on_level else None)
            if on_level:
                self.step = min(max(self.step, 0.01), FIRST_STEP)
                return
            for index, stop in enumerate(self.stops[:-2]):
                if stop.node is None and np.array_equal(plane.values(stop.z), plane.values(end)):
                    self.closed_at = index
                    return

    def _follow_level(self) -> None:
        """Add at least one arc."""
        here, count = self.stops[-1].node, len(self.arcs)
        assert here is not None
        while len(self.arcs) == count and self.closed_at is None:
            if self.step < self._finest(here):
                return self._turn_corner(here)
            tried = self.step
            try:
                if not self._close(here) and len(self.arcs) == count:
                    ahead = self._next(here)
                    if ahead is not None:
                        self._join(ahead)
            except (SimulationError, Stuck):
                # A shorter step may get by. If none does, the search for a corner reports it.
                pass
            if len(self.arcs) == count:
                self.step = SHRINKAGE * tried
        return None

    def _predict(self, here: Node, step: float) -> tuple[Vector, Vector]:
        """A point so far ahead on the osculating circle, and the normal there."""
        turn = float(np.clip(self.curvature * step, -LARGEST_TURN, LARGEST_TURN))
        target = here.z + step * turned(self._tangent(here.normal), turn / 2)
        return target, turned(here.normal, turn)

    def _next(self, here: Node) -> Node | None:
        """The node a step ahead, or where the level meets the box before that."""
        plane = self.plane
        z, normal = self._predict(here, self.step)
        room = plane.room(here.z, (z - here.z) / self.step)
        if room > self.step:
            z = plane.correct(z, normal, here.slope, CORRECTION_REACH * self.step)
        elif room > 0:
            z = here.z + (z - here.z) * room / self.step
        else:
            return None
        if not plane.is_on_level(z) and plane.touches(z).any():
            edge = self._tangent(plane.normals[np.argmax(plane.touches(z))])
            slope = here.slope * (float(normal @ edge) or 1.0)
            z = plane.correct(z, edge, slope, 0.5 * self.step)
        return self._node(z) if length(z - here.z) > 0 else None

    def _node(self, z: Vector) -> Node | None:
        on_level = abs(self.plane.excess(z)) <= 2 * AIM * self.plane.tolerance
        return self.plane.node(z) if on_level else None

    def _join(self, target: Node) -> bool:
        """Add arcs up to a node, halving each that leaves the level. Those that pass are kept."""
        plane, pending = self.plane, [target]
        while pending:
            start, end = self.stops[-1].node, pending[-1]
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
            if error <= PASS * plane.tolerance:
                self._add(arc, pending.pop())
                self._adapt(length(chord), turns, error)
                continue
            if len(pending) > MOST_HALVINGS or length(chord) < self._finest(start):
                return False
            across = turned(chord, -self.sense * np.pi / 2) / length(chord)
            middle = along(arc, np.array(0.5))
            halfway = self._node(plane.correct(middle, across, slope, 0.2 * length(chord)))
            if halfway is None:
                return False
            pending.append(halfway)
        return True

    def _onto_level(self, arc: Matrix, start: Node, end: Node) -> Matrix | None:
        """The arc bent by a Newton step at two points, or None where it leaves the box."""
        plane, chord = self.plane, end.z - start.z
        slopes = start.slope + BENDS * (end.slope - start.slope)
        turn = angle_between(start.normal, end.normal)
        normals = np.array([turned(start.normal, share * turn) for share in BENDS])
        shifts = -np.array([plane.excess(z) for z in along(arc, BENDS)]) / slopes
        if abs(shifts).max() < BENDING_REACH * length(chord):
            arc = bent(arc, BENDS, shifts[:, None] * normals)
        outside = -plane.clearance(along(arc, np.linspace(0, 1, 33))).min()
        return None if outside * slopes.max() > AIM * plane.tolerance else arc

    def _check(self, arc: Matrix) -> float:
        """The arc's largest error, or the first that fails it."""
        error = 0.0
        for z in along(arc, CHECKS):
            error = max(error, abs(self.plane.excess(z)))
            if error > PASS * self.plane.tolerance:
                break
        return error

    def _adapt(self, span: float, turns: tuple[float, float], error: float) -> None:
        self.level_error = max(self.level_error, error)
        # The curvature at the arc's end, which the skew between its two turns reveals.
        self.curvature = (4 * turns[1] - 2 * turns[0]) / span
        growth = (AIMED_ERROR / max(error / self.plane.tolerance, 1e-4)) ** (1 / ORDER)
        # On an arc that hardly turns, the error is the solver's noise: no reason for short steps.
        growth = 2.0 if max(map(abs, turns)) < STRAIGHT else growth
        longest = LONGEST_STEP * max(1.0, length(self.stops[-1].z))
        self.step = min(
            span * min(growth, 2.0), longest, AIMED_TURN / max(abs(self.curvature), 1e-300)
        )
        node = self.stops[-1].node
        assert node is not None
        self.step = max(self.step, self._finest(node))

    def _close(self, here: Node) -> bool:
        """Join the nearest earlier node that lies just ahead, if the level does lead there."""
        finest, travelled = self._finest(here), self.stops[-1].travelled
        offsets = np.array([stop.z for stop in self.stops]) - here.z
        distances, ahead = np.hypot(*offsets.T), offsets @ self._tangent(here.normal)
        near = (distances < finest) | (
            (distances < CLOSING_STEPS * self.step) & (ahead > AHEAD * distances)
        )
        for index in sorted(np.flatnonzero(near), key=lambda index: distances[index]):
            _, node, then = self.stops[index]
            looped = travelled - then > max(LOOP_DISTANCES * distances[index], LOOP_FINEST * finest)
            if node is None or not looped or node.normal @ here.normal < ALIGNED:
                continue
            gap = self._gap(here, node)
            if gap * node.slope > self.plane.tolerance:
                continue
            if distances[index] < finest:
                self._add(straight(here.z, node.z), node)
            elif not self._join(node):
                return False
            self.closed_at, self.gap = int(index), gap
            return True
        return False

    def _gap(self, here: Node, node: Node) -> float:
        """How far from an earlier node the march would pass, left to itself."""
        span = length(node.z - here.z)
        offset = float((self._predict(here, span)[0] - node.z) @ node.normal)
        z = node.z + offset * node.normal
        z = z if self.plane.clearance(z).min() > 0 else node.z
        z = self.plane.correct(z, node.normal, node.slope, abs(offset) + CORRECTION_REACH * span)
        return length(z - node.z)

    def _turn_corner(self, here: Node) -> None:
        """Where no step succeeds, find the boundary on a small circle around the last node."""
        for radius in self._finest(here) * CORNER_RADII:
            if found := self._on_circle(here, radius):
                self._add(straight(here.z, found[0]), found[1])
                self.step, self.curvature = 4 * radius, 0.0
                return
        raise Stuck(JUMPS)

    def _on_circle(self, here: Node, radius: float) -> tuple[Vector, Node | None] | None:
        """Going round from the way back, where the region ends: at the level, or at the box."""
        plane, back = self.plane, -self._tangent(here.normal)

        def around(angle: float) -> Vector:
            way = turned(back, -self.sense * angle)
            return here.z + min(radius, plane.room(here.z, way)) * way

        def excess(angle: float) -> float:
            return plane.excess(around(angle))

        values, clearly = np.array(list(map(excess, _AROUND))), -2 * AIM * plane.tolerance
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
