"""The stages that lead from a fit to the boundary of a region.

They are: calibrate the threshold if a bootstrap sets it, measure the solver's error, search for
other optima or profile each parameter, and trace the curves. A better fit starts them again.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..errors import InputError
from ..evidence import RECALIBRATE, calibrations, joint_target
from ..inference import Inference
from ..likelihood.box import Matrix
from ..optimize.fit import unevaluated
from ..optimize.quadratic_model import with_derivatives
from ..profile.intervals import END_TOLERANCE, Quantity
from ..search.rounds import Search
from ..thresholds.calibration import Calibrated
from ..thresholds.replicates import HeldQuantity
from ..workspace import Runner
from .fisher import marginal_covariance, whitening
from .level import BelowFit, Goal, measure_noise, pinned
from .outline import RegionOutline, trace_planar
from .plane import JUMPS
from .solid import check_cloud, trace_solid
from .spans import Span, spans_of

# The default tolerances, as fractions of the threshold: for a curve with no refits, and otherwise.
FINE_TOLERANCE, COARSE_TOLERANCE = 1e-5, 1e-3
# Each better fit that a boundary turns up has it traced again.
RESTARTS = 8
# A tolerance is at least this many times the solver's error.
ABOVE_NOISE = 20
# Each other optimum is a valley in which every point of a projection is refitted.
MAX_OPTIMA = 8


class RegionTracer:
    """Traces the region of some parameters."""

    def __init__(
        self,
        inference: Inference,
        coordinates: Sequence[int],
        fix_others: bool,
        tolerance: float | None,
    ) -> None:
        self.inference, self.coordinates = inference, tuple(coordinates)
        self.box = inference.runner.workspace.likelihood.box
        self.others = ~self.box.pinned
        self.others[list(coordinates)] = False
        self.kind: Literal["joint", "projection", "slice"] = (
            "joint" if not self.others.any() else "slice" if fix_others else "projection"
        )
        plain = len(coordinates) == 2 and self.kind != "projection"
        self.tolerance = tolerance or (FINE_TOLERANCE if plain else COARSE_TOLERANCE)
        self.may_loosen = plain and tolerance is None
        self.calibrated: Calibrated | None = None
        self.noise = 0.0
        inference.search.settle_fit()
        self.covariance = self._covariance()
        self._calibrated_at = np.inf
        self.degrees = len(coordinates) if self.kind == "projection" else inference.region_degrees

    def trace(self, levels: Sequence[float]) -> list[tuple[Goal, RegionOutline]]:
        inference = self.inference
        for _ in range(RESTARTS):
            before = inference.fit
            try:
                return self._trace(levels)
            except BelowFit as found:
                inference.search.add_points(found.x[None])
            inference.search.notice_better_fit()
            if inference.fit is before:
                break
            self.covariance = self._covariance()
        reason = "points that fit better than the fit kept turning up"
        return [(goal, RegionOutline.failed(goal, reason)) for goal in self._goals(levels)]

    def _covariance(self) -> Matrix:
        inference, local = self.inference, self.inference.fit.local
        if inference.runner.workspace.likelihood.has_tolerances:
            # The error of loose sensitivities would fill the gap in a singular matrix.
            exact = with_derivatives(
                inference.runner.workspace.likelihood, unevaluated(inference.fit.x)
            )
            local = local if exact.point.failure else exact
        held = np.flatnonzero(self.others).tolist() if self.kind == "slice" else []
        covariance, flat = marginal_covariance(local, self.box, self.coordinates, held)
        if flat.any():
            names = [inference.ids[index] for index in np.array(self.coordinates)[flat]]
            raise InputError(
                f"The Fisher matrix is singular in {', '.join(names)}: the data do not determine "
                f"{'them' if len(names) > 1 else 'it'} at the fit, so there is no region to "
                "trace. The profiles (parameter_profile, pypesto-ident analyze) show why, and "
                "what to fix."
            )
        return covariance

    def _trace(self, levels: Sequence[float]) -> list[tuple[Goal, RegionOutline]]:
        inference = self.inference
        if (
            inference.threshold.bootstrap
            and inference.fit.objective < self._calibrated_at - RECALIBRATE
        ):
            target = (
                HeldQuantity(self.coordinates)
                if self.kind == "projection"
                else joint_target(inference)
            )
            [self.calibrated], self._calibrated_at = (
                calibrations(inference, [target], min(levels)),
                inference.fit.objective,
            )
        search = self._search()
        self.noise = self._noise(search.runner, inference.asymptotic(self.degrees, min(levels)))
        goals = self._goals(levels)
        spans = [self._spans(search, goal) for goal in goals]
        runner, others = (
            search.runner,
            [b for b in search.pool.basins if not b.matches(search.basin)],
        )
        goals = [
            goal._replace(
                optima=tuple(b.x for b in others[:MAX_OPTIMA] if b.objective < goal.ceiling)
            )
            for goal in goals
        ]
        if len(self.coordinates) > 2:
            outlines = [self._solid(runner, *pair) for pair in zip(goals, spans, strict=True)]
        else:
            # The region must hold the optima and the ends of its parameters' profiles.
            witnesses = [
                [*goal.optima, *(x for axis in axes for span in axis for x in span.path[[0, -1]])]
                for goal, axes in zip(goals, spans, strict=True)
            ]
            outlines = trace_planar(runner, goals, witnesses, profiled=self.kind == "projection")
        for index, goal in enumerate(goals):
            if self.may_loosen and outlines[index].failure == JUMPS:
                # A solver hidden in the user's function shows its noise only now.
                goal = goal._replace(tolerance=max(goal.tolerance, COARSE_TOLERANCE * goal.rise))
                [again] = trace_planar(runner, [goal], [goal.optima], profiled=False)
                outlines[index] = outlines[index] if again.failure else again
        if self.calibrated and self.calibrated.mostly_failed:
            reason = "over a tenth of the bootstrap's replicates failed"
            outlines = [outline._replace(failure=outline.failure or reason) for outline in outlines]
        return list(zip(goals, outlines, strict=True))

    def _search(self) -> Search:
        """A slice has a search of its own, since no point off the slice is a witness for it."""
        whole = self.inference.search
        if self.kind != "slice":
            return whole
        likelihood = pinned(whole.runner.workspace.likelihood, self.others, whole.fit.x)
        runner = whole.runner.renewed(likelihood=likelihood)
        search = Search(runner, whole.fit, whole.rise, whole.precision)
        search.add_starts(likelihood.box.clip(np.array([basin.x for basin in whole.pool.basins])))
        return search

    def _goals(self, levels: Sequence[float]) -> list[Goal]:
        inference, goals = self.inference, []
        for level in levels:
            rise = inference.asymptotic(self.degrees, level)
            if self.calibrated:
                rise = inference.calibrated_rise(self.calibrated, self.degrees, level)
            finest = ABOVE_NOISE * self.noise
            tolerance = max(rise * inference.statistic.precision(rise, self.tolerance), finest)
            goals.append(Goal(inference.fit, self.coordinates, rise, tolerance, finest))
        return goals

    def _noise(self, runner: Runner, rise: float) -> float:
        fit, held = self.inference.fit, list(self.coordinates)
        # The conditional ellipsoid: it stays near the level with the others left alone.
        rest = [index for index in range(len(fit.x)) if index not in held]
        covariance, _ = marginal_covariance(fit.local, self.box, held, rest)
        axes = whitening(covariance, rise, self.box.width[held]).T / 2
        points = np.tile(fit.x, (2 * len(held) + 1, 1))
        points[1:, held] += np.vstack([axes, -axes])
        [noise] = runner.run("Noise", measure_noise, [(fit, self.box.clip(points))])
        return noise if isinstance(noise, float) else fit.noise

    def _spans(self, search: Search, goal: Goal) -> list[list[Span]]:
        """The pieces of each parameter's interval at the region's threshold, if it needs them."""
        if len(self.coordinates) > 2:
            search.precision = min(END_TOLERANCE, goal.tolerance / goal.rise) / 2
        if len(self.coordinates) > 2 or self.kind == "projection":
            search.trace(dict.fromkeys(map(Quantity, self.coordinates), goal.rise))
        else:
            search.find_optima(goal.rise)
        if search.fit is not goal.fit:
            raise BelowFit(search.fit.x)
        return [spans_of(self.box, found) for found in search.sets.values()]

    def _solid(self, runner: Runner, goal: Goal, spans: list[list[Span]]) -> RegionOutline:
        outline = trace_solid(runner, goal, spans)
        if len(self.coordinates) == 3 or outline.failure:
            return outline
        # As for the Fisher radius: the slopes of a sum of squares, at the scale it has at the fit.
        at_fit, on_level = self.inference.statistic.rate(
            np.array([goal.fit.objective, goal.ceiling])
        )
        outline = outline._replace(gradients=outline.gradients * on_level / at_fit)
        return outline._replace(failure=check_cloud(runner, goal, outline, self.covariance))
