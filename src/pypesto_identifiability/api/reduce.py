"""`reduce`: step by step to a model that the data determine and do not reject."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Unpack

import pypesto

from ..adapters.prediction import Prediction, prediction_list
from ..adapters.predictor import make_predictor
from ..adapters.variants.space import space_of
from ..comparisons import Reduction
from ..core.errors import TimeLimitReached, unknown_id
from ..core.reduction import Ground, Move, moves
from ..core.thresholds.asymptotic import Threshold
from ..records.reduction import Hindrance, Open, ReductionRecord, Step
from ..records.undetermined import open_because, partners, undetermined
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
        `steps` and `fixed` say what was done, and `open` what is still not determined. `problem` is
        the reduced problem, `report` its report, and `comparison` its test against the full model.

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
        # Those profiles would be of some model on the way.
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
    # What was tried in vain. More fixed values can only make it cost more.
    refused: dict[tuple[str, float], Open] = field(default_factory=dict)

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
        if self.now.problem.dim == 1:
            return []
        nominal = {name: each.nominal for name, each in space_of(self.full.problem).items()}
        candidates = undetermined(self.now.report, nominal)
        found = moves(
            {name: each for name, each in candidates.items() if name not in self.protected}
        )
        return [move for move in found if move[:2] not in self.refused]

    def _take(self, move: Move) -> bool:
        before, own = self.now, self.full.report.parameters[move.name].profile
        assert own is not None
        # A bootstrap gives each parameter a threshold of its own.
        threshold = max(own.threshold, self.threshold) if self.steps else own.threshold
        ceiling = move.ceiling(before.statistic, threshold)
        after = self.analyses.fixing(before, move.name, move.value, ceiling)
        if not isinstance(after, Submodel):
            if ceiling == threshold:
                hindrance = Hindrance.FAILED if after is None else Hindrance.REJECTED
                self.refused[move[:2]] = Open(
                    hindrance=hindrance, value=move.value, statistic=after
                )
            return False
        self.now, self.threshold = after, threshold
        self.steps.append(
            Step(
                parameter=move.name,
                value=move.value,
                ground=move.ground,
                partners=partners(before.report, move.name) * (move.ground is Ground.REDUNDANT),
                rise=after.statistic - before.statistic,
                statistic=after.statistic,
                predictions=after.watched,
            )
        )
        return True

    def result(self) -> Reduction:
        full, now = self.analyses.with_predictions(self.full, self.now)
        reports = {"full": full, "reduced": now}
        bootstrap = self.analyses.threshold.bootstrap
        if bootstrap and self.steps:
            settings = self.analyses.settings_for("test", self.now.problem)
            comparison = compare(
                reports, problem=self.full.problem, bootstrap=bootstrap, **settings
            )
        else:
            comparison = compare(reports)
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
            comparison=comparison,
        )
        leading = now.profiles[0].model_copy(update={"reduction": record})
        return Reduction(
            **dict(record),
            problem=self.now.problem,
            report=Report.of(leading, *now.sections[1:]),
            full=full,
            cost=self.analyses.cost,
        )
