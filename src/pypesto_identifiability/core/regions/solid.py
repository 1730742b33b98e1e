"""Regions of three parameters and more, from families of planar curves.

    volume = ∫ area(v) dv

The planes lie at Chebyshev nodes v between the profile ends of one parameter, and the integral is
by Clenshaw-Curtis quadrature. For three parameters the curves are stitched into a mesh. For more
the families are nested, and the boundary is a cloud of points with their gradients.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from ..likelihood.box import Mask, Matrix, Vector
from ..workspace import Runner
from .containment import Indices, in_mesh, in_solid
from .level import Goal, read_level
from .mesh import stitch
from .outline import RegionOutline, trace_sections
from .section import Section, SectionTask
from .spans import Span, trace_span

RING_POINTS = 128
MIN_PLANES, MAX_PLANES = 32, 256
# How far from the level a facet's middle may lie, as a fraction of the threshold.
FACET_ERROR = 0.02
FACETS_CHECKED = 12
REFINEMENTS = 5
# The random points at which the boundary's verdict is compared with the objective.
SPOT_CHECKS = 256
# Within these fractions of the threshold from the level, a mesh and a cloud may misjudge one.
MESH_MARGIN, CLOUD_MARGIN = 0.15, 0.3
# The fractions of its profile intervals by which a mesh and a cloud may fall short.
MESH_SHORTFALL, CLOUD_SHORTFALL = 0.02, 0.15
# Beyond three parameters, the intervals between the planes on each nested axis.
NESTED_PLANES = {4: 12, 5: 8, 6: 6}
_BRANCHES = "the region branches, or has a hole, along each of its parameters"
_MISSED = "the region is too bent for its planes, or they missed a part of it"
# The planes that show whether a region branches along a parameter.
FIRST_PLANES = 9
# A plane whose turn (see `spans`) is this near 0 or 1 may miss the region.
POLAR_MARGIN = 0.1
# The points that look for holes in a plane of a mesh, and of a cloud.
MESH_PROBES, CLOUD_PROBES = 8, 4


def trace_solid(runner: Runner, goal: Goal, spans: Sequence[Sequence[Span]]) -> RegionOutline:
    """The region whose profile intervals are `spans`, one list per parameter."""
    if failure := next((span.failure for each in spans for span in each if span.failure), None):
        return RegionOutline.failed(goal, failure)
    if len(spans) > 3:
        return _nested(runner, goal, spans)
    # A bent region may be cut in two along one parameter, and stay whole along another.
    for axis in sorted(range(3), key=lambda axis: -len(spans[axis])):
        outline = _swept(runner, goal, spans, axis)
        if outline.failure not in (_BRANCHES, _MISSED):
            break
    return outline


def _swept(runner: Runner, goal: Goal, spans: Sequence[Sequence[Span]], axis: int) -> RegionOutline:
    # Planes through the other profiles' ends give the mesh the region's full extent.
    others = [span for each in spans if each is not spans[axis] for span in each]
    witnesses = [*goal.optima, *(x for span in others for x in span.path[[0, -1]])]
    sweeps = [_Sweep(runner, goal, axis, span, witnesses) for span in spans[axis]]
    sections = [section for sweep in sweeps for section in sweep.rings()]
    outline = RegionOutline.of(goal, sections, sum(sweep.volume for sweep in sweeps), len(sweeps))
    failure = outline.failure or next((sweep.failure for sweep in sweeps if sweep.failure), None)
    if failure or not _reaches(outline.points, spans, MESH_SHORTFALL):
        return outline._replace(failure=failure or _MISSED)
    firsts = np.cumsum([0, *(len(sweep.vertices()) for sweep in sweeps)])
    meshes = [np.vstack(sweep.strips) + first for sweep, first in zip(sweeps, firsts, strict=False)]
    # All triangles face outward, whichever axis was swept.
    triangles = np.vstack(meshes)[:, :: -1 if axis == 1 else 1].copy()
    failure = _spot_check(
        runner, goal, outline, lambda x: in_mesh(x, outline.points, triangles), MESH_MARGIN
    )
    return outline._replace(triangles=triangles, failure=failure)


def _reaches(points: Matrix, spans: Sequence[Sequence[Span]], shortfall: float) -> bool:
    """Whether the points extend as far as the profiles do."""
    ends = np.array([(each[0].ends[0], each[-1].ends[1]) for each in spans]).T
    short = np.maximum(
        points.min(0, initial=np.inf) - ends[0], ends[1] - points.max(0, initial=-np.inf)
    )
    return bool((short <= shortfall * (ends[1] - ends[0])).all())


class _Sweep:
    """One piece of a region of three parameters, cut by planes across one of them."""

    def __init__(
        self, runner: Runner, goal: Goal, axis: int, span: Span, witnesses: Sequence[Vector]
    ) -> None:
        self.runner, self.goal, self.span = runner, goal, span
        self.box = runner.workspace.likelihood.box
        self.axes = ((1, 2), (0, 2), (0, 1))[axis]
        varied = np.array(goal.coordinates)[list(self.axes)]
        self.bounds = np.array([self.box.lower[varied], self.box.upper[varied]])
        self.sections: dict[float, Section] = {}
        self.witnesses: dict[float, list[Vector]] = {}
        for x in witnesses:
            if span.ends[0] < x[span.position] < span.ends[1]:
                self.witnesses.setdefault(round(span.turn(x[span.position]), 9), []).append(x)
        self.failure: str | None = None
        self.strips: list[Indices] = []
        # The largest error of a facet, by the turns of the planes on either side.
        self.errors: dict[tuple[float, float], float] = {}
        self._cut(np.linspace(0, 1, FIRST_PLANES).tolist())
        self.volume, count = 0.0, MIN_PLANES
        while not self.failure and count <= MAX_PLANES:
            self.volume = self._volume(count)
            self._mesh()
            change = abs(self.volume - self._volume(count // 2))
            if change <= 2 * self.volume * goal.tolerance / goal.rise:
                break
            count *= 2

    def rings(self) -> list[Section]:
        return [self.sections[turn] for turn in self._turns()]

    def vertices(self) -> Matrix:
        return RegionOutline.of(self.goal, self.rings(), 0.0, 0).points

    def _turns(self) -> list[float]:
        return sorted(turn for turn, each in self.sections.items() if each.curves or each.failure)

    def _cut(self, turns: Sequence[float]) -> None:
        span, cuts = self.span, {}
        for turn in sorted(set(turns) - self.sections.keys()):
            if span.is_pole(turn):
                pole = span.start(turn)[list(self.goal.coordinates)]
                self.sections[turn] = Section([pole[None]], [])
                continue
            known = tuple(self.witnesses.get(turn, ()))
            cuts[turn] = SectionTask(
                self.goal, self.axes, span.start(turn), RING_POINTS, MESH_PROBES, known
            )
        for turn, section in zip(
            cuts, trace_sections(self.runner, list(cuts.values())), strict=True
        ):
            self.sections[turn] = section
            if section.failure or len(section.curves) > 1:
                self.failure = self.failure or section.failure or _BRANCHES
            elif not section.curves and POLAR_MARGIN < turn < 1 - POLAR_MARGIN:
                self.failure = self.failure or _MISSED

    def _volume(self, count: int) -> float:
        weights = self.span.quadrature(self.box, count)
        self._cut([*weights, *self.witnesses])
        return sum(weight * self.sections[turn].area for turn, weight in weights.items())

    def _mesh(self) -> None:
        """Stitch the curves together, with further planes where the facets leave the region."""
        for _ in range(REFINEMENTS + 1):
            if self.failure:
                return
            rings = [ring.curves[0][:, self.axes] for ring in self.rings()]
            self.strips = stitch(rings, self.bounds)
            gaps = list(pairwise(self._turns()))
            self._check_facets(dict(zip(gaps, self.strips[1:-1], strict=True)))
            faces = [(ring[:, None] == self.bounds).any(axis=0) for ring in rings]
            coarse = [
                (low + high) / 2
                for (low, high), pair in zip(gaps, pairwise(faces), strict=True)
                if self.errors[low, high] > FACET_ERROR * self.goal.rise + self.goal.tolerance
                # Where the region meets a further bound, facets cut off a sliver.
                or (high - low > 2 / MAX_PLANES and not np.array_equal(*pair))
            ]
            if not coarse:
                return
            self._cut(coarse)
        self.failure = self.failure or _MISSED

    def _check_facets(self, strips: dict[tuple[float, float], Indices]) -> None:
        vertices, middles = self.vertices(), {}
        on_box = (vertices[:, None, self.axes] == self.bounds).any(axis=(1, 2))
        for gap in sorted(strips.keys() - self.errors.keys()):
            facets = strips[gap][~on_box[strips[gap]].any(axis=1)]
            middles[gap] = vertices[facets[:: max(len(facets) // FACETS_CHECKED, 1)]].mean(axis=1)
        found = read_level(self.runner, self.goal, list(middles.values()))
        for gap, excesses in zip(middles, found, strict=True):
            self.errors[gap] = np.nanmax(abs(excesses), initial=0.0)


def _nested(runner: Runner, goal: Goal, spans: Sequence[Sequence[Span]]) -> RegionOutline:
    """Fix one parameter after another at its nodes, until two are left for a curve."""
    box, size = runner.workspace.likelihood.box, len(spans)
    branches = [(span, 1.0) for span in spans[0]]
    for axis in range(1, size - 1):
        nodes = [
            (span.start(turn), weight * fraction)
            for span, weight in branches
            for turn, fraction in span.quadrature(box, NESTED_PLANES[size]).items()
            if not span.is_pole(turn)
        ]
        if axis == size - 2:
            break
        branches = []
        found = runner.run("Spans", trace_span, [(goal, axis, x) for x, _ in nodes])
        for span, (_, weight) in zip(found, nodes, strict=True):
            failure = span.failure if isinstance(span, Span) else span
            if failure:
                return RegionOutline.failed(
                    goal, failure if isinstance(failure, str) else failure.reason
                )
            branches += [(span, weight)] if isinstance(span, Span) else []
    sections = trace_sections(
        runner, [SectionTask(goal, (size - 2, size - 1), x, 0, CLOUD_PROBES) for x, _ in nodes]
    )
    volume = sum(each.area * weight for each, (_, weight) in zip(sections, nodes, strict=True))
    outline = RegionOutline.of(goal, sections, volume, len(spans[0]))
    if outline.failure or _reaches(outline.points, spans, CLOUD_SHORTFALL):
        return outline
    return outline._replace(failure=_MISSED)


def check_cloud(
    runner: Runner, goal: Goal, outline: RegionOutline, covariance: Matrix
) -> str | None:
    """Why the curves of a nested region do not settle which points are in it, if they do not."""
    contains = partial(
        in_solid, boundary=outline.points, gradients=outline.gradients, covariance=covariance
    )
    return _spot_check(runner, goal, outline, contains, CLOUD_MARGIN)


def _spot_check(
    runner: Runner,
    goal: Goal,
    outline: RegionOutline,
    contains: Callable[[Matrix], Mask],
    margin: float,
) -> str | None:
    """Set `contains` against the objective, at random points on chords through the region."""
    box, held = runner.workspace.likelihood.box, list(goal.coordinates)
    rng = runner.workspace.rng(5)
    ends = outline.points[rng.integers(len(outline.points), size=(2, SPOT_CHECKS))]
    points = ends[0] + rng.uniform(-0.2, 0.5, (SPOT_CHECKS, 1)) * (ends[1] - ends[0])
    points = points[((box.lower[held] < points) & (points < box.upper[held])).all(axis=1)]
    excess = np.concatenate(read_level(runner, goal, np.array_split(points, 8)))
    inside = contains(points)
    if np.isnan(excess[inside]).any():
        return "a simulation failed within the region"
    return (
        _MISSED if ((inside != (excess < 0)) & (abs(excess) > margin * goal.rise)).any() else None
    )
