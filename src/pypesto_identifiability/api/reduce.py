"""`reduce`: step by step to a model that the data determine and do not reject."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Unpack

import pypesto

from ..adapters.prediction import Prediction, prediction_list
from ..adapters.predictor import make_predictor
from ..adapters.variants.space import space_of
from ..comparisons import Comparison, Reduction
from ..core.errors import TimeLimitReached, unknown_id
from ..core.reduction import Ground, Move, moves
from ..core.thresholds.asymptotic import Threshold
from ..records.comparison import ComparisonRecord
from ..records.forms import Form
from ..records.reduction import Hindrance, Open, ReductionRecord, Step
from ..records.stand_ins import stands_for
from ..records.undetermined import exact_forms, open_because, partners, undetermined
from ..results import Report
from .compare import compare
from .context import FitLike, Multistart, analyses_in, load_once
from .monitor import deadline_after
from .settings import Settings, check_settings, options_of, public_function
from .submodels import Submodel, SubmodelAnalyses, is_lower


@public_function
def reduce(
    problem: pypesto.Problem,
    result: FitLike | None = None,
    *,
    threshold: Threshold,
    protect: Iterable[str] = (),
    watch: Prediction | Sequence[Prediction] = (),
    n_starts: int = 20,
    **settings: Unpack[Settings],
) -> Reduction:
    """Fix the parameters that the data do not determine, one by one, while the fit stays good.

    Each step fixes one parameter, fits the others again, and profiles those that are still open.
    With J the objective at a model's best fit and T the threshold, a step is kept only if

        J(reduced) − J(full) ≤ T

    so the data never reject the reduced model. Its intervals hold only given the fixed values.

    A step that switches off a part of the model, as a flow of 0 does a compartment, removes that
    part's other parameters too. T then has as many degrees of freedom as the step removes. Such a
    step is tried before any parameter is fixed on a bound.

    Parameters
    ----------
    $problem
    $result By default `Multistart(n_starts)`.
        The profiles in a report of `analyze` are used as they are.
    $threshold
    protect : list of str, optional
        The ids of parameters that are never fixed.
    watch : Prediction or list of Prediction, optional
        Predictions to follow through the steps, and to profile in both models.
    n_starts : int, default 20
        The size of the full model's multistart, and of the reduced model's.
    $settings

    Returns
    -------
    Reduction
        `steps` and `fixed` say what was done, `stands_for` what the partners of a fixed parameter
        now estimate, and `open` what is still not determined. `problem` is the reduced problem,
        `report` its report, and `comparison` its test against the full model.

    Notes
    -----
    To find the parts of the model, each parameter is tried at 0, unless its lower bound is a known
    limit or over a fifth of its value. So the model may be simulated at a 0 below the bounds, where
    it is free to fail. A part goes only if one of its parameters is undetermined, and none is
    protected. A parameter with a prior keeps an effect, and so belongs to no part.

    When no step is left, the reduced model gets a whole `analyze`, and any step that this reveals
    is taken too. If a reduced fit leads to a better fit of the full model, the reduction starts
    again from there.

    The prior of a fixed parameter still counts in the rise. With a bootstrap, T is the highest
    threshold of the fixed parameters, and the final test is a bootstrap's. The rise can be
    negative, since 0 may lie outside the bounds.

    `Reduction.save` writes the PEtab tables as they were compiled, with any known limits. If the
    objective has priors or data that its tables lack, it writes only the reports, and raises an
    `InputError`.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> bounds = {"k": (0, 10), "unused": (0, 10)}
    >>> problem = pid.model_problem(lambda p: [p[0], 2 * p[0]], [1.0, 2.1], bounds, sigma=0.1)
    >>> reduction = pid.reduce(problem, threshold=pid.Threshold.chi_square(0.95))
    >>> list(reduction.fixed), list(reduction.report.intervals)
    (['unused'], ['k'])
    """
    check_settings(settings)
    deadline, multistart = deadline_after(settings.get("time_limit")), Multistart(n_starts)
    given, watched = multistart if result is None else result, prediction_list(watch, "watch")
    loaded = load_once(problem, given, options_of(settings))
    if watched:
        # A prediction that cannot be read is refused before any work.
        make_predictor(loaded.estimation, watched)
    protected = {protect} if isinstance(protect, str) else set(protect)
    for name in sorted(protected - set(loaded.problem.x_names), key=str):
        raise unknown_id("parameter", name, loaded.problem.x_names)
    pool = analyses_in(settings.get("pool"))
    analyses = SubmodelAnalyses(
        loaded.problem, threshold, watched, multistart, settings, deadline, pool
    )
    try:
        full = analyses.full(loaded, given)
        while True:
            elimination = _Elimination(analyses, protected, full, full, full.threshold)
            if (better := elimination.run()) is None:
                return elimination.result()
            full = better
    except TimeLimitReached as stop:
        # Its profiles would be of an intermediate model, and not of the user's.
        stop.result = None
        raise


@dataclass
class _Elimination:
    """The steps from one fit of the full model to the model `now`."""

    analyses: SubmodelAnalyses
    protected: set[str]
    full: Submodel
    now: Submodel
    threshold: float
    steps: list[Step] = field(default_factory=list)
    # The moves that failed or were rejected. Fixing further parameters cannot lower their cost.
    refused: dict[tuple[str, float], Open] = field(default_factory=dict)
    # The combinations of the redundant parameters that the steps have fixed.
    forms: list[Form] = field(default_factory=list)

    def run(self) -> Submodel | None:
        """Take every step there is. Returns the full model anew if a better fit of it turns up."""
        lowest = self.full.objective
        while True:
            if not any(map(self._take, self._moves())):
                if self.now.is_thorough:
                    return None
                self.now = self.analyses.thorough(self.now.problem, self.now.report)
            if is_lower(self.now.objective, lowest):
                lowest, again = self.now.objective, self.analyses.full_again(self.now)
                if again is not None:
                    return again

    def _moves(self) -> list[Move]:
        size, profiled = self.now.problem.dim, self.full.report.verdicts
        if size == 1:
            return []
        candidates = undetermined(self.now.report, self._nominal())
        found = moves(
            {name: each for name, each in candidates.items() if name not in self.protected},
            {
                (name, limit): removed
                for (name, limit), removed in self.now.switches.items()
                if name in profiled
                and self.protected.isdisjoint({name, *removed})
                and 1 + len(removed) < size
            },
        )
        return [move for move in found if not self._is_hopeless(move)]

    def _nominal(self) -> dict[str, float]:
        return {name: each.nominal for name, each in space_of(self.full.problem).items()}

    def _is_hopeless(self, move: Move) -> bool:
        """A move that was refused gets another try only under a threshold that would allow it."""
        tried = self.refused.get(move[:2])
        return bool(tried and (tried.statistic is None or tried.statistic > self._threshold(move)))

    def _threshold(self, move: Move) -> float:
        """That of the move or of an earlier step, if higher. A bootstrap's varies by parameter."""
        own = self.full.report.parameters[move.name].profile
        assert own is not None
        threshold = own.threshold * self.analyses.threshold_factor(move.degrees)
        return max(threshold, self.threshold) if self.steps else threshold

    def _take(self, move: Move) -> bool:
        before, threshold, nominal = self.now, self._threshold(move), self._nominal()
        assert before.report.fit is not None
        # A removed parameter may have any value but 0, by which the model might divide.
        removed = {n: nominal[n] or before.report.fit.parameters[n] for n in move.removed}
        ceiling = move.ceiling(before.statistic, threshold)
        after = self.analyses.fixing(before, {move.name: move.value, **removed}, ceiling)
        if not isinstance(after, Submodel):
            if ceiling == threshold:
                hindrance = Hindrance.FAILED if after is None else Hindrance.REJECTED
                self.refused[move[:2]] = Open(
                    hindrance=hindrance, value=move.value, statistic=after
                )
            return False
        self.now, self.threshold = after, threshold
        is_redundant = move.ground is Ground.REDUNDANT
        compensating = partners(before.report, move.name) * is_redundant
        # A partner of an earlier step no longer means what it does in the full model.
        changed = {name for step in self.steps for name in step.partners}
        if is_redundant and changed.isdisjoint({move.name, *compensating}):
            self.forms += exact_forms(before.report, move.name)
        self.steps.append(
            Step(
                parameter=move.name,
                value=move.value,
                ground=move.ground,
                partners=compensating,
                removed=removed,
                degrees_of_freedom=move.degrees,
                rise=after.statistic - before.statistic,
                statistic=after.statistic,
                predictions=after.watched,
            )
        )
        return True

    def result(self) -> Reduction:
        full, now = self.analyses.with_predictions(self.full, self.now)
        steps = self.steps
        if steps:
            # The last, thorough search may have lowered the fit.
            rise = steps[-1].rise + self.now.statistic - steps[-1].statistic
            last = {"rise": rise, "statistic": self.now.statistic, "predictions": self.now.watched}
            steps = [*steps[:-1], steps[-1].model_copy(update=last)]
        record = ReductionRecord(
            steps=steps,
            open=open_because(now, self.protected, self.refused),
            statistic=self.now.statistic,
            threshold=self.threshold,
            stands_for=self._stands_for(),
            # The comparison reads the steps from the report, so it comes last.
            comparison=ComparisonRecord(models={}, parameters={}),
        )
        comparison = self._compare(full, _with_reduction(now, record))
        record = record.model_copy(update={"comparison": comparison})
        return Reduction(
            **dict(record),
            problem=self.now.problem,
            report=_with_reduction(now, record),
            full=full,
            cost=self.analyses.cost,
        )

    def _stands_for(self) -> dict[str, str]:
        arbitrary = {s.parameter: s.value for s in self.steps if s.ground is Ground.REDUNDANT}
        removed = {name for step in self.steps for name in step.removed}
        # A combination that only these data determine keeps its value too when a member is fixed.
        in_practice = [
            each.form
            for each in self.full.report.combinations.values()
            if not each.exact and removed.isdisjoint(each.form.coefficients)
        ]
        found = stands_for(self.forms, arbitrary)
        found |= stands_for(in_practice, {step.parameter: step.value for step in self.steps})
        return {name: found[name] for name in self.now.report.problem.parameters if name in found}

    def _compare(self, full: Report, reduced: Report) -> Comparison:
        reports, bootstrap = {"full": full, "reduced": reduced}, self.analyses.threshold.bootstrap
        if not (bootstrap and self.steps):
            return compare(reports)
        settings = self.analyses.settings_for("test", self.now.problem)
        return compare(reports, problem=self.full.problem, bootstrap=bootstrap, **settings)


def _with_reduction(report: Report, record: ReductionRecord) -> Report:
    leading = report.profiles[0].model_copy(update={"reduction": record})
    return Report.of(leading, *report.sections[1:])
