"""The analyses of a reduction: the full model's, a quick one after each step, and the last."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import cast

import numpy as np
import pypesto

from ..adapters.engines.checkpoint import part_of
from ..adapters.prediction import Prediction
from ..adapters.predictor import make_predictor
from ..adapters.pypesto.loaded import LoadedProblem
from ..adapters.variants.priors import prior_terms_of_fixed
from ..adapters.variants.variant import variant
from ..core.errors import InputError
from ..core.inference import Inference
from ..core.likelihood.box import to_scaled
from ..core.model_parts import PartFinder
from ..core.reduction import Switches
from ..core.search.trials import predictions
from ..core.thresholds.asymptotic import Threshold
from ..core.vocabulary import SAME_FIT, Structural
from ..records.context import Analysis, Cost
from ..records.undetermined import limits, not_determined
from ..results import Report, Result
from .analyze import analyze_fit
from .context import Context, FitLike, Multistart, make_context
from .fit import find_fit
from .monitor import seconds_until
from .profiles import prediction_profile, profile_parameters
from .rank import rank_around
from .result_fields import threshold_record
from .run import Run, start_run
from .settings import Settings, options_of


@dataclass(frozen=True)
class Submodel:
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
    # The ways to switch off a part that has an undetermined parameter.
    switches: Switches


@dataclass
class SubmodelAnalyses:
    """Analyses the submodels of `problem`, which share one pool, one deadline and one account."""

    problem: pypesto.Problem
    threshold: Threshold
    watch: Sequence[Prediction]
    multistart: Multistart
    settings: Settings
    deadline: float
    pool: list[Analysis]
    cost: Cost = field(default_factory=Cost)
    _runs: int = field(default=0, init=False)
    # That of the full model, from which all rises are measured. `full` sets it.
    _full: Inference = field(init=False)

    def settings_for(self, purpose: str, problem: pypesto.Problem) -> Settings:
        """The user's, with the time that is left and a checkpoint of this analysis's own."""
        self._runs += 1
        settings = self.settings.copy()
        settings.update({"time_limit": seconds_until(self.deadline), "on_provisional": None})
        settings["pool"] = cast(list[Result], self.pool)
        if (folder := settings.get("checkpoint")) is not None:
            key = repr((purpose, problem.x_fixed_indices, problem.x_fixed_vals)).encode()
            settings["checkpoint"] = part_of(folder, f"{self._runs}-{sha256(key).hexdigest()[:8]}")
        return settings

    def full(self, problem: pypesto.Problem | LoadedProblem, given: FitLike) -> Submodel:
        with self._fitted(problem, given) as (run, inference):
            self._full = inference
            inference.search.notice_better_fit()
            if isinstance(given, Report) and _is_complete(given, run.context, inference):
                # Its predictions and the like would have nothing beside them in the reduced model.
                report = Report.of(*(p for p in given.profiles if p.parameters), *given.ranks)
                full = self._submodel(run, inference, report, is_thorough=True)
            else:
                full = self._analysed(run, inference)
        self.pool = [*self.pool, *full.report.analyses]
        return full

    def full_again(self, reduced: Submodel) -> Submodel | None:
        """None unless the reduced fit leads to a better one. It may lie at 0, outside the box."""
        with self._fitted(self.problem, reduced.report, thorough=False) as (_, inference):
            if not is_lower(inference.fit.objective, self._full.fit.objective):
                return None
        return self.full(self.problem, reduced.report)

    def threshold_factor(self, degrees: int) -> float:
        """The threshold for so many degrees of freedom, over that for one."""
        full = self._full
        return full.reported(full.asymptotic(degrees)) / full.reported(full.asymptotic())

    def fixing(
        self, before: Submodel, values: Mapping[str, float], ceiling: float
    ) -> Submodel | float | None:
        """The next model; or its statistic, if that is over `ceiling`; or None, if it has none."""
        rest = [name for name in not_determined(before.report) if name not in values]
        problem, is_fitted = variant(before.problem, fix=values), False
        try:
            with self._fitted(problem, before.report, thorough=False) as (run, inference):
                is_fitted = True
                if not (statistic := self._statistic(run.context, inference)) <= ceiling:
                    return statistic if math.isfinite(statistic) else None
                problem.set_x_guesses([run.context.estimation.layout.full(inference.fit.x)])
                if rest:
                    return self._quick(run, inference, rest, before.report)
        except InputError:
            if is_fitted:
                raise
            return None
        return self.thorough(problem, before.report)

    def thorough(self, problem: pypesto.Problem, before: Report) -> Submodel:
        """As `analyze` does it, from a multistart whose first start is the fit so far."""
        self.pool = [*self.pool, *before.analyses]
        with self._fitted(problem, self.multistart) as (run, inference):
            return self._analysed(run, inference)

    def with_predictions(self, full: Submodel, reduced: Submodel) -> tuple[Report, Report]:
        """The reports of both, each with its profiles of the watched predictions."""
        self.pool = [*self.pool, *reduced.report.analyses]
        first = self._predicted(full)
        return first, first if reduced is full else self._predicted(reduced)

    @contextmanager
    def _fitted(
        self, problem: pypesto.Problem | LoadedProblem, given: FitLike, thorough: bool = True
    ) -> Iterator[tuple[Run, Inference]]:
        plain = problem.problem if isinstance(problem, LoadedProblem) else problem
        settings, threshold = self.settings_for(f"thorough={thorough}", plain), self.threshold
        if not thorough:
            # The pool has the witnesses of every side that is open, and a fit checks each step.
            settings["options"] = replace(options_of(settings), budget=0, challenges=0)
            has_squares = self._full.statistic.squares is not None
            threshold = (Threshold.beale if has_squares else Threshold.chi_square)(threshold.level)
        context = make_context(problem, given, settings).with_threshold(threshold)
        with start_run(context, "reduce") as run:
            try:
                yield run, find_fit(run)
            finally:
                self.cost += run.take_cost()

    def _analysed(self, run: Run, inference: Inference) -> Submodel:
        report = analyze_fit(run, inference)
        self.cost += report.cost
        return self._submodel(run, inference, report, is_thorough=True)

    def _quick(
        self, run: Run, inference: Inference, names: Sequence[str], before: Report
    ) -> Submodel:
        chosen = run.context.positions(names)
        report = Report.of(profile_parameters(run, inference, chosen, brief=True))
        if any(rank.rank < len(rank.verdicts) for rank in before.ranks):
            report = report.merge(rank_around(run, inference.fit.x))
        self.cost += report.cost
        return self._submodel(run, inference, report, is_thorough=False)

    def _objective(self, context: Context, inference: Inference) -> float:
        return inference.fit.objective + prior_terms_of_fixed(context.problem, self.problem)

    def _statistic(self, context: Context, inference: Inference) -> float:
        return self._full.reported(self._objective(context, inference) - self._full.fit.objective)

    def _submodel(
        self, run: Run, inference: Inference, report: Report, is_thorough: bool
    ) -> Submodel:
        context, values = run.context, np.empty(0)
        if self.watch:
            predictor = make_predictor(context.estimation, self.watch)
            workspace = replace(inference.runner.workspace, functions=predictor)
            x = np.pad(inference.fit.x, (0, int(bool(predictor.noises))))
            [values] = predictions(workspace, (x[None], range(len(self.watch))))
        return Submodel(
            context.problem,
            report,
            self._objective(context, inference),
            self._statistic(context, inference),
            inference.reported(inference.asymptotic()),
            is_thorough,
            {
                each.name: float(value) if np.isfinite(value) else None
                for each, value in zip(self.watch, values, strict=True)
            },
            _switches(run, inference, report),
        )

    def _predicted(self, model: Submodel) -> Report:
        if not self.watch:
            return model.report
        settings = self.settings_for("predictions", model.problem)
        found = prediction_profile(
            model.problem, model.report, self.watch, threshold=self.threshold, **settings
        )
        self.cost += found.cost
        return Report.of(*model.report.profiles[:1], found, model.report)


def is_lower(objective: float, other: float) -> bool:
    return objective < other - SAME_FIT


def _switches(run: Run, inference: Inference, report: Report) -> Switches:
    ids, findings = inference.ids, report.parameters
    # What has no effect anyway belongs to no part.
    acting = [
        index
        for index, name in enumerate(ids)
        if name not in findings or findings[name].structural != Structural.NON_IDENTIFIABLE
    ]
    still_open = not_determined(report)
    undetermined = [index for index in acting if ids[index] in still_open]
    if not undetermined:
        return {}
    finder, found = PartFinder(inference.statistic.likelihood, inference.fit), {}
    for index in (index for index in inference.testable if index in acting):
        for limit in limits(report, ids[index]):
            run.monitor.check()
            scaled = float(to_scaled(np.array(limit), inference.box.log_base[index]))
            # Most limits switch off nothing, and the undetermined parameters suffice to show it.
            if index in undetermined or finder.switched_off(index, scaled, undetermined):
                found[ids[index], limit] = finder.switched_off(index, scaled, acting)
    return {key: [ids[index] for index in part] for key, part in found.items() if part}


def _is_complete(report: Report, context: Context, inference: Inference) -> bool:
    """Whether a report is what `analyze` would give."""
    rule, profiled = threshold_record(context), report.parameters
    found = [profiled.get(name) for name in context.ids_at(inference.testable)]
    leading = [each.profiles[0].result for each in found if each and each.profiles]
    return (
        context.loaded.owns(report)
        and len(leading) == len(found)
        and all(each.threshold_rule == rule and not each.provisional for each in leading)
        and not any(map(report.is_outdated, leading))
        and inference.gain <= SAME_FIT
    )
