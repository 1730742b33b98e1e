"""A plane through the parameter space, in coordinates z where the Fisher ellipse is a unit circle.

    θ = centre + L z,   L Lᵀ = 2 T C

C is the two parameters' covariance. In z, one step length suits both directions, whatever the
parameters' units and correlation. The box becomes a parallelogram.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from ..likelihood.box import Box, Mask, Matrix, Vector
from ..profile.constants import LIMITS
from .level import Level

# This many Fisher radii from the centre, a region with no bound in its way counts as unbounded.
HORIZON = 1e6
UNBOUNDED = "the region is unbounded"
JUMPS = "the objective jumps across the threshold, or is too noisy for the tolerance"
# The fraction of the tolerance to which a point is put on the level.
LEVEL_PRECISION = 0.1
# The secant steps of one correction.
MAX_SECANTS = 8
# A ray's stride grows to this fraction of the way it has come.
STRIDE = 0.2


class TracingError(Exception):
    """The boundary cannot be followed further, for the reason given."""


class LevelPoint(NamedTuple):
    """A point of the level, with its outward normal and the objective's slope along that."""

    z: Vector
    normal: Vector
    slope: float
    # By all of the region's parameters, on their scales.
    gradient: Vector


def rotated(vector: Vector, angle: float) -> Vector:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([cos * vector[0] - sin * vector[1], sin * vector[0] + cos * vector[1]])


def angle_between(first: Vector, second: Vector) -> float:
    return float(np.arctan2(first[0] * second[1] - first[1] * second[0], first @ second))


def length(vector: Vector) -> float:
    return float(np.hypot(vector[0], vector[1]))


class Plane:
    """Two of the region's parameters vary, at `axes` among them. The rest stay as in `centre`."""

    def __init__(self, level: Level, centre: Vector, axes: list[int], basis: Matrix) -> None:
        self.level, self.centre, self.axes, self.basis = level, centre, axes, basis
        self.tolerance = level.goal.tolerance
        whole, chosen = level.own.box, np.array(level.held)[axes]
        self.box = box = Box(whole.lower[chosen], whole.upper[chosen], whole.log_base[chosen])
        # The edges are normals · z ≤ offsets: the two lower bounds, then the two upper ones.
        self._spread = np.hypot(*basis.T)
        unit = basis / self._spread[:, None]
        self.normals = np.vstack([-unit, unit])
        self._offsets = np.concatenate([centre[axes] - box.lower, box.upper - centre[axes]])
        self._offsets /= np.tile(self._spread, 2)
        self._excesses: dict[bytes, float] = {}

    def values(self, z: Matrix) -> Matrix:
        """The region's parameters at one point or many: exactly on a bound where they touch it."""
        pair = self.centre[self.axes] + z @ self.basis.T
        touches = self.touches(z)
        if touches.any():
            pair = np.where(touches[..., :2], self.box.lower, pair)
            pair = np.where(touches[..., 2:], self.box.upper, pair)
        values = np.empty((*z.shape[:-1], len(self.centre)))
        values[...] = self.centre
        values[..., self.axes] = self.box.clip(pair)
        return values

    def whitened(self, values: Vector) -> Vector:
        return np.linalg.solve(self.basis, (values - self.centre)[self.axes]).astype(float)

    def clearance(self, z: Matrix) -> Matrix:
        """The distance to each edge; negative beyond it."""
        return self._offsets - z @ self.normals.T

    def touches(self, z: Matrix) -> Mask:
        return self.clearance(z) <= 1e-11 * (1 + abs(z).sum(axis=-1, keepdims=True))

    def distance_to_box(self, z: Vector, direction: Vector) -> float:
        """How far a ray runs within the box."""
        rates = self.normals @ direction
        towards = rates > 1e-13
        gaps = np.where(self.touches(z), 0.0, self.clearance(z))
        return float((gaps[towards] / rates[towards]).min(initial=np.inf))

    def require_bounded(self, z: Vector) -> None:
        move = self.basis @ z
        endless = np.isinf(np.where(move < 0, self.box.lower, self.box.upper))
        decades = abs(move) * self.box.log_base / np.log(10)
        if (
            endless & ((abs(move) > HORIZON * self._spread) | (decades > LIMITS.horizon_decades))
        ).any():
            raise TracingError(UNBOUNDED)

    def excess(self, z: Vector) -> float:
        key = z.tobytes()
        if key not in self._excesses:
            self._excesses[key] = self.level.excess(self.values(z))
        return self._excesses[key]

    def is_on_level(self, z: Vector) -> bool:
        return abs(self.excess(z)) <= LEVEL_PRECISION * self.tolerance

    def node(self, z: Vector) -> LevelPoint:
        gradient = self.level.gradient(self.values(z))
        whitened = gradient[self.axes] @ self.basis
        slope = length(whitened)
        if not slope > 0:
            raise TracingError("the objective is flat on the threshold")
        return LevelPoint(z, whitened / slope, slope, gradient)

    def correct(self, z: Vector, direction: Vector, slope: float, reach: float) -> Vector:
        """Seek the level along a line by the secant rule. Ends off it at the box or `reach`."""
        low = -min(reach, self.distance_to_box(z, -direction))
        high = min(reach, self.distance_to_box(z, direction))
        here, excess = 0.0, self.excess(z)
        for _ in range(MAX_SECANTS):
            there = min(max(here - excess / slope, low), high)
            if abs(excess) <= LEVEL_PRECISION * self.tolerance or there == here:
                break
            found = self.excess(z + there * direction)
            if found * excess < 0:
                return self.crossing(lambda s: z + s * direction, here, there)
            secant = (found - excess) / (there - here)
            if secant * slope <= 0:
                break
            here, excess, slope = there, found, secant
        return z + here * direction

    def crossing(self, path: Callable[[float], Vector], first: float, second: float) -> Vector:
        """The point on the level between two points of a path that lie on either side of it."""

        def miss(at: float) -> float:
            return 0.0 if self.is_on_level(path(at)) else self.excess(path(at))

        finest = 1e-12 * abs(second - first)
        z = path(optimize.brentq(miss, first, second, xtol=finest, maxiter=60, disp=False))
        if abs(self.excess(z)) > 0.5 * self.tolerance:
            raise TracingError(JUMPS)
        return z

    def cast_ray(self, z: Vector, direction: Vector, stride: float = STRIDE) -> tuple[Vector, bool]:
        """Walk a ray to where it first crosses the level (True), or to the box (False).

        A ray that starts on the level is taken to lead into the region.
        """
        to_box, here = self.distance_to_box(z, direction), 0.0
        side = 1 if self.excess(z) > 0.5 * self.tolerance else -1

        def has_crossed(at: float) -> bool:
            point = z + at * direction
            return side * self.excess(point) < 0 and not self.is_on_level(point)

        while here < to_box:
            self.require_bounded(z + here * direction)
            there = min(here + max(stride, STRIDE * here), to_box)
            if not has_crossed(there):
                here = there
                continue
            # From the level itself, there may be a short stretch inside before the crossing.
            while not here and side * self.excess(z) <= LEVEL_PRECISION * self.tolerance:
                if there < 1e-9 or self.is_on_level(z + there / 2 * direction):
                    return z + there / 2 * direction, True
                here, there = (0.0, there / 2) if has_crossed(there / 2) else (there / 2, there)
            return self.crossing(lambda s: z + s * direction, here, there), True
        return z + to_box * direction, False
