"""The analyses of a reduction: the full model's, a quick one after each step, and the last."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np
import pypesto

from ..adapters.engines.checkpoint import part_of
from ..adapters.prediction import Prediction
from ..adapters.predictor import make_predictor
from ..adapters.pypesto.fits import Given
from ..adapters.pypesto.problem import read_problem
from ..adapters.variants.priors import resting_terms
from ..adapters.variants.variant import variant
from ..core.errors import InputError
from ..core.options import TraceOptions, require_count
from ..core.search.trials import predictions
from ..core.thresholds.asymptotic import Threshold
from ..core.vocabulary import SAME_FIT
from ..records.context import Cost
from ..records.report import ReportRecord
from ..records.undetermined import not_determined
from ..results import Report
from .analyze import report_on
from .fit import Multistart
from .profiles import open_session, positions, prediction_profile, profile_parameters
from .rank import rank_around
from .session import Settings, analyses_in
from .study import Study
from .watch import Watch


@dataclass(frozen=True)
class Stage:
    """A model on the way, and what its profiles say."""

    problem: pypesto.Problem
    report: Report
    # As it is traced, and with the priors of the parameters that the steps have fixed.
    objective: float
    # How far that lies above the full model's, and the asymptotic threshold, as both are reported.
    statistic: float
    threshold: float
    # Whether all its parameters were profiled, with the search that the user asked for.
    is_thorough: bool
    watched: dict[str, float | None]


class Stages:
    def __init__(
        self,
        problem: pypesto.Problem,
        threshold: Threshold,
        watch: Sequence[Prediction],
        n_starts: int,
        settings: Settings,
    ) -> None:
        # Bad arguments are refused before any work.
        Watch(limit := settings.get("time_limit"), None)
        require_count("The number of starts", n_starts, 0)
        estimation = read_problem(problem, check=False)
        if watch:
            make_predictor(estimation, watch)
        self.problem, self.threshold, self.watch, self._settings = (
            problem,
            threshold,
            watch,
            settings,
        )
        self._deadline = time.monotonic() + (math.inf if limit is None else limit)
        self._pool = analyses_in(settings.get("pool"))
        self._n_starts, self._count, self.cost = n_starts, 0, Cost()

    def settings(self, purpose: str, problem: pypesto.Problem) -> Settings:
        """The user's, with the time that is left and a checkpoint of this analysis's own."""
        self._count += 1
        left = max(self._deadline - time.monotonic(), 0.0)
        settings: Settings = {**self._settings, "time_limit": left, "on_provisional": None}
        if (folder := settings.get("checkpoint")) is not None:
            key = repr((purpose, problem.x_fixed_indices, problem.x_fixed_vals)).encode()
            settings["checkpoint"] = part_of(folder, f"{self._count}-{sha256(key).hexdigest()[:8]}")
        return settings | {"pool": self._pool}

    @contextmanager
    def _study(
        self, problem: pypesto.Problem, result: Given | Multistart, thorough: bool = True
    ) -> Iterator[Study]:
        settings, threshold = self.settings(f"thorough={thorough}", problem), self.threshold
        if not thorough:
            # The pool has the witnesses of every side that is open, and a fit checks each step.
            options = settings.get("options") or TraceOptions()
            settings["options"] = replace(options, budget=0, challenges=0)
            has_squares = self._full.statistic.squares is not None
            threshold = (Threshold.beale if has_squares else Threshold.chi_square)(threshold.level)
        session, starts, noise = open_session(problem, result, threshold, settings)
        with session.start(threshold=threshold):
            try:
                yield Study(session, starts, threshold, noise)
            finally:
                self.cost += session.take_cost()

    def full(self, result: Given | Multistart) -> Stage:
        with self._study(self.problem, result) as study:
            self._full = study
            study.search.notice_better_fit()
            if isinstance(result, ReportRecord) and self._serves(result, study):
                # Its predictions and the like would have nothing beside them in the reduced model.
                profiles = (each for each in result.profiles if each.parameters)
                stage = self._stage(study, Report.of(*profiles, *result.ranks), True)
            else:
                stage = self._analysed(study)
        self._pool = [*self._pool, *stage.report.analyses]
        return stage

    def _serves(self, report: ReportRecord, study: Study) -> bool:
        """Whether a report is what `analyze` would give."""
        rule, profiled = study.threshold_rule, report.parameters
        found = [profiled.get(study.ids[index]) for index in study.readable]
        leading = [each.profiles[0].result for each in found if each and each.profiles]
        return (
            study.session.owns(report)
            and len(leading) == len(found)
            and all(each.threshold_rule == rule and not each.provisional for each in leading)
            and not any(map(report.is_outdated, leading))
            and study.gain <= SAME_FIT
        )

    def full_again(self, reduced: Stage) -> Stage | None:
        """None unless the reduced fit leads to a better one. It may lie at 0, outside the box."""
        with self._study(self.problem, reduced.report, thorough=False) as study:
            if not self.is_better(study.fit.objective, self._full.fit.objective):
                return None
        return self.full(reduced.report)

    @staticmethod
    def is_better(objective: float, other: float) -> bool:
        return objective < other - SAME_FIT

    def fixing(self, stage: Stage, name: str, value: float, ceiling: float) -> Stage | float | None:
        """The next stage; or its statistic, if that is over `ceiling`; or None, if it has none."""
        rest = [other for other in not_determined(stage.report) if other != name]
        problem, is_fitted = variant(stage.problem, fix={name: value}), False
        try:
            with self._study(problem, stage.report, thorough=False) as study:
                is_fitted = True
                if not (statistic := self._statistic(study)) <= ceiling:
                    return statistic if math.isfinite(statistic) else None
                problem.set_x_guesses([study.estimation.layout.full(study.fit.x)])
                if rest:
                    return self._quick(study, rest, stage.report)
        except InputError:
            if is_fitted:
                raise
            return None
        return self.thorough(problem, stage.report)

    def thorough(self, problem: pypesto.Problem, before: Report) -> Stage:
        """As `analyze` does it, from a multistart whose first start is the fit so far."""
        self._pool = [*self._pool, *before.analyses]
        with self._study(problem, Multistart(self._n_starts)) as study:
            return self._analysed(study)

    def _analysed(self, study: Study) -> Stage:
        report = report_on(study, None, rank=True)
        self.cost += report.cost
        return self._stage(study, report, True)

    def _quick(self, study: Study, names: Sequence[str], before: Report) -> Stage:
        report = Report.of(
            profile_parameters(study, positions(study.estimation, names), brief=True)
        )
        if any(rank.rank < len(rank.verdicts) for rank in before.ranks):
            report = report.merge(rank_around(study.session, study.fit.x))
        self.cost += report.cost
        return self._stage(study, report, False)

    def _objective(self, study: Study) -> float:
        return study.fit.objective + resting_terms(study.session.problem, self.problem)

    def _statistic(self, study: Study) -> float:
        return self._full.reported(self._objective(study) - self._full.fit.objective)

    def _stage(self, study: Study, report: Report, is_thorough: bool) -> Stage:
        values = np.empty(0)
        if self.watch:
            predictor = make_predictor(study.estimation, self.watch)
            workspace = replace(study.runner.workspace, functions=predictor)
            x = np.pad(study.fit.x, (0, int(bool(predictor.noises))))
            [values] = predictions(workspace, (x[None], range(len(self.watch))))
        return Stage(
            study.session.problem,
            report,
            self._objective(study),
            self._statistic(study),
            study.reported(study.asymptotic()),
            is_thorough,
            {
                each.name: float(value) if np.isfinite(value) else None
                for each, value in zip(self.watch, values, strict=True)
            },
        )

    def with_predictions(self, full: Stage, reduced: Stage) -> tuple[Report, Report]:
        """The reports of both, each with its profiles of the watched predictions."""
        self._pool = [*self._pool, *reduced.report.analyses]
        first = self._predicted(full)
        return first, first if reduced is full else self._predicted(reduced)

    def _predicted(self, stage: Stage) -> Report:
        if not self.watch:
            return stage.report
        settings = self.settings("predictions", stage.problem)
        found = prediction_profile(
            stage.problem, stage.report, self.watch, threshold=self.threshold, **settings
        )
        self.cost += found.cost
        return Report.of(*stage.report.profiles[:1], found, stage.report)
