"""A region's whole boundary, put together from its planar sections. Each is a task of its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..tasks import TaskFailure
from ..workspace import Runner
from .containment import Indices
from .level import BelowFit, Goal
from .section import Section, SectionTask, trace_section

# The points of a curve that stands alone.
CURVE_POINTS = 1024
# The points that look for holes and further pieces: fewer where each takes a refit.
PROBES, PROFILED_PROBES = 128, 16


class RegionOutline(NamedTuple):
    # Rows hold the region's parameters, on their scales.
    points: Matrix
    curve_starts: Indices
    # In linear units.
    area: float
    pieces: int
    level_error: float
    closure_error: float
    limited_by: tuple[int, ...]
    failure: str | None
    gradients: Matrix
    triangles: Indices | None = None

    @classmethod
    def of(
        cls, goal: Goal, sections: Sequence[Section], area: float, pieces: int
    ) -> "RegionOutline":
        curves = [curve for section in sections for curve in section.curves]
        nothing = np.empty((0, len(goal.coordinates)))
        return cls(
            np.vstack([nothing, *curves]),
            np.cumsum([0, *map(len, curves)])[:-1],
            area,
            pieces,
            max((section.level_error for section in sections), default=0.0),
            max((section.closure_error for section in sections), default=0.0),
            tuple(sorted({index for section in sections for index in section.limited_by})),
            next((section.failure for section in sections if section.failure), None),
            np.vstack([nothing, *(rows for section in sections for rows in section.gradients)]),
        )

    @classmethod
    def failed(cls, goal: Goal, reason: str) -> "RegionOutline":
        return cls.of(goal, [Section([], [], failure=reason)], 0.0, 0)


def trace_sections(runner: Runner, cuts: Sequence[SectionTask]) -> list[Section]:
    """Raises `BelowFit`."""
    sections = [
        Section([], [], failure=found.reason) if isinstance(found, TaskFailure) else found
        for found in runner.run("Region", trace_section, cuts)
    ]
    for section in sections:
        if section.better is not None:
            raise BelowFit(section.better)
    return sections


def trace_planar(
    runner: Runner, goals: Sequence[Goal], witnesses: Sequence[Sequence[Vector]], profiled: bool
) -> list[RegionOutline]:
    """Regions of two parameters, each of which must hold its witnesses."""
    probes = PROFILED_PROBES if profiled else PROBES
    cuts = [
        SectionTask(goal, (0, 1), goal.fit.x, CURVE_POINTS, probes, tuple(known))
        for goal, known in zip(goals, witnesses, strict=True)
    ]
    return [
        RegionOutline.of(goal, [section], section.area, section.pieces)
        if section.curves or section.failure
        else RegionOutline.failed(goal, "the threshold is lost in the objective's noise")
        for goal, section in zip(goals, trace_sections(runner, cuts), strict=True)
    ]
