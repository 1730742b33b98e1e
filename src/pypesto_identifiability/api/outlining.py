"""The stages that lead from a study to the boundary of a region."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..core.errors import InputError
from ..core.likelihood.box import Matrix, Vector
from ..core.likelihood.likelihood import Accuracy
from ..core.optimize.fit import Optimum, Start, polish, unevaluated
from ..core.optimize.quadratic_model import QuadraticModel, with_derivatives
from ..core.profile.intervals import END_TOLERANCE, Quantity
from ..core.regions.fisher import marginal_covariance, whitening
from ..core.regions.level import BelowFit, Goal, measure_noise, pinned
from ..core.regions.outline import Outline, trace_planar
from ..core.regions.plane import JUMPS
from ..core.regions.solid import doubt_cloud, trace_solid
from ..core.regions.spans import spans_of
from ..core.search.rounds import Survey
from ..core.search.seeds import describe_seed, distinct, wald_interval
from ..core.thresholds.calibration import Calibrated, Target, calibrate
from ..core.workspace import Runner
from .study import Study
from .tracing import joint_target

FINE_TOLERANCE, COARSE_TOLERANCE = 1e-5, 1e-3
RESTARTS = 8
# A tolerance is at least so many times the solver's error.
ABOVE_NOISE = 20


class Outliner:
    """Traces the region of some parameters. A better fit that turns up becomes the study's."""

    def __init__(
        self, study: Study, coordinates: Sequence[int], fix_others: bool, tolerance: float | None
    ) -> None:
        self.study, self.coordinates = study, tuple(coordinates)
        self.box = study.runner.workspace.likelihood.box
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
        self.covariance = self._covariance()
        self.degrees = len(coordinates) if self.kind == "projection" else study.region_degrees

    def trace(self, levels: Sequence[float]) -> list[tuple[Goal, Outline]]:
        study = self.study
        for _ in range(RESTARTS):
            try:
                return self._trace(levels)
            except BelowFit as found:
                [better] = study.runner.run("Restart", polish, [found.x])
            if not isinstance(better, Optimum) or better.objective >= study.fit.objective:
                break
            if better.objective < study.fit.objective - 0.05:
                self.calibrated = None
            study.fit = better
            self.covariance = self._covariance()
        reason = "points that fit better than the fit kept turning up"
        return [(goal, Outline.failed(goal, reason)) for goal in self._goals(levels)]

    def _covariance(self) -> Matrix:
        study, local = self.study, self.study.fit.local
        if study.fit.accuracy is not Accuracy.OWN:
            # The error of loose sensitivities would fill the gap in a singular matrix.
            exact = with_derivatives(study.runner.workspace.likelihood, unevaluated(study.fit.x))
            local = local if exact.point.failure else exact
        held = np.flatnonzero(self.others).tolist() if self.kind == "slice" else []
        covariance, flat = marginal_covariance(local, self.box, self.coordinates, held)
        if flat.any():
            names = [study.estimation.ids[index] for index in np.array(self.coordinates)[flat]]
            raise InputError(
                f"The Fisher matrix is singular in {', '.join(names)}: the data do not determine "
                f"{'them' if len(names) > 1 else 'it'} at the fit, so there is no region to "
                "trace. The profiles (parameter_profile, pypesto-ident analyze) show why, and "
                "what to fix."
            )
        return covariance

    def _trace(self, levels: Sequence[float]) -> list[tuple[Goal, Outline]]:
        study, runner = self.study, self._runner()
        if study.threshold.bootstrap and self.calibrated is None:
            target = Target(self.coordinates) if self.kind == "projection" else joint_target(study)
            [self.calibrated] = calibrate(
                study.runner, study.fit, study.threshold.bootstrap, [target]
            )
        self.noise = self._noise(runner, study.asymptotic(self.degrees, min(levels)))
        goals = self._goals(levels)
        optima = self._optima(runner, max(goals, key=lambda goal: goal.rise))
        goals = [
            goal._replace(optima=tuple(x for x, value, _ in optima if value < goal.ceiling))
            for goal in goals
        ]
        if len(self.coordinates) > 2:
            outlines = [self._solid(runner, goal) for goal in goals]
        elif self.kind == "projection":
            witnesses = [self._witnesses(runner, goal) for goal in goals]
            outlines = trace_planar(runner, goals, witnesses, profiled=True)
        else:
            outlines = trace_planar(runner, goals, [goal.optima for goal in goals], profiled=False)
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

    def _runner(self) -> Runner:
        study = self.study
        if self.kind != "slice":
            return study.runner
        return study.session.runner(
            pinned(study.runner.workspace.likelihood, self.others, study.fit.x)
        )

    def _goals(self, levels: Sequence[float]) -> list[Goal]:
        study, goals = self.study, []
        for level in levels:
            rise = study.asymptotic(self.degrees, level)
            if self.calibrated:
                rise = study.calibrated_rise(self.calibrated, self.degrees, level)
            finest = ABOVE_NOISE * self.noise
            tolerance = max(rise * study.statistic.precision(rise, self.tolerance), finest)
            goals.append(Goal(study.fit, self.coordinates, rise, tolerance, finest))
        return goals

    def _noise(self, runner: Runner, rise: float) -> float:
        fit, held = self.study.fit, list(self.coordinates)
        # The conditional ellipsoid: it stays near the level with the others left alone.
        rest = [index for index in range(len(fit.x)) if index not in held]
        covariance, _ = marginal_covariance(fit.local, self.box, held, rest)
        axes = whitening(covariance, rise, self.box.width[held]).T / 2
        points = np.tile(fit.x, (2 * len(held) + 1, 1))
        points[1:, held] += np.vstack([axes, -axes])
        [noise] = runner.run("Noise", measure_noise, [(fit, self.box.clip(points))])
        return noise if isinstance(noise, float) else fit.noise

    def _optima(self, runner: Runner, goal: Goal) -> list[Start]:
        """The multistart's other optima that are not rejected, one of each."""
        fit, box = goal.fit, runner.workspace.likelihood.box
        starts = self.study.other_starts(goal.rise)
        # After a restart, the fit that was given is one of the others.
        starts.append(Start(self.study.points[0], self.study.given))
        model = QuadraticModel(fit.local, self.box, fisher_only=True)
        apart = []
        for start in starts:
            offset = start.x - fit.x
            if start.objective < goal.floor:
                raise BelowFit(start.x)
            # The first start is mostly the fit itself, before its polish.
            same = (
                offset @ model.information @ offset < 0.01 and abs(offset / model.units).max() < 0.1
            )
            if start.objective < goal.ceiling and not same:
                apart.append(start._replace(x=box.clip(start.x)))
        seeds = runner.run("Optima", describe_seed, [(start, fit, goal.rise) for start in apart])
        return distinct(fit.objective, wald_interval(box, fit.local, goal.rise), seeds)

    def _survey(self, runner: Runner, goal: Goal) -> Survey:
        quantities = [Quantity(index) for index in self.coordinates]
        survey = Survey(runner, goal.fit, quantities)
        survey.precision = min(END_TOLERANCE, goal.tolerance / goal.rise) / 2
        likelihood = runner.workspace.likelihood
        survey.add_optima([Start(x, likelihood.evaluate(x).value) for x in goal.optima], goal.rise)
        survey.trace(dict.fromkeys(quantities, goal.rise))
        if survey.fit.objective < goal.floor:
            raise BelowFit(survey.fit.x)
        return survey

    def _witnesses(self, runner: Runner, goal: Goal) -> list[Vector]:
        """The optima and the profiles' ends, all of which a projection must hold."""
        survey = self._survey(runner, goal)
        spans = [span for index in self.coordinates for span in spans_of(survey, index)]
        return [*goal.optima, *(x for span in spans for x in span.path[[0, -1]])]

    def _solid(self, runner: Runner, goal: Goal) -> Outline:
        survey = self._survey(runner, goal)
        outline = trace_solid(runner, goal, [spans_of(survey, index) for index in self.coordinates])
        if len(self.coordinates) == 3 or outline.failure:
            return outline
        # As for the Fisher radius: the slopes of a sum of squares, at the scale it has at the fit.
        at_fit, on_level = self.study.statistic.rate(np.array([goal.fit.objective, goal.ceiling]))
        outline = outline._replace(gradients=outline.gradients * on_level / at_fit)
        return outline._replace(failure=doubt_cloud(runner, goal, outline, self.covariance))
