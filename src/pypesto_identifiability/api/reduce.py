"""`reduce`: step by step to a model that the data determine and do not reject."""

from collections.abc import Iterable, Sequence
from typing import Unpack

import pypesto

from ..adapters.prediction import Prediction, prediction_list
from ..adapters.pypesto.fits import Given
from ..adapters.variants.plain import plain_problem
from ..adapters.variants.space import space_of
from ..comparisons import Reduction
from ..core.errors import TimeLimitReached, unknown_id
from ..core.reduction import Ground, Move, moves
from ..core.thresholds.asymptotic import Threshold
from ..records.reduction import Hindrance, Open, ReductionRecord, Step
from ..records.undetermined import open_because, partners, undetermined
from ..results import Report
from .compare import compare
from .fit import Multistart
from .reduction_stages import Stage, Stages
from .session import Settings


def reduce(
    problem: pypesto.Problem,
    result: Given | Multistart | None = None,
    *,
    threshold: Threshold,
    protect: Iterable[str] = (),
    watch: Prediction | Sequence[Prediction] = (),
    n_starts: int = 20,
    **settings: Unpack[Settings],
) -> Reduction:
    """Fix what the data do not determine, while the fit stays within the threshold of the full one.

    result: a fit, or the report of `analyze`, whose profiles then serve; by default a multistart.
    protect: the ids of parameters that are never fixed.
    watch: predictions to follow through the steps, and to profile in both models.
    n_starts: the size of that multistart, and of the reduced model's.
    """
    problem = plain_problem(problem)
    stages = Stages(problem, threshold, prediction_list(watch, "watch"), n_starts, settings)
    protected = {protect} if isinstance(protect, str) else set(protect)
    for name in sorted(protected - set(problem.x_names), key=str):
        raise unknown_id("parameter", name, problem.x_names)
    try:
        full = stages.full(Multistart(n_starts) if result is None else result)
        while True:
            walk = _Walk(stages, full, protected)
            if (better := walk.run()) is None:
                return walk.result()
            full = better
    except TimeLimitReached as stop:
        # Those profiles would be of some model on the way.
        stop.result = None
        raise


class _Walk:
    """One way down from a fit of the full model."""

    def __init__(self, stages: Stages, full: Stage, protected: set[str]) -> None:
        self.stages, self.full, self.now, self.protected = stages, full, full, protected
        self.steps: list[Step] = []
        self.threshold = full.threshold
        # What was tried in vain. More fixed values can only make it cost more.
        self.refused: dict[tuple[str, float], Open] = {}

    def run(self) -> Stage | None:
        """Take every step there is. Returns the full model anew if a better fit of it turns up."""
        lowest = self.full.objective
        while True:
            if not any(map(self._take, self._moves())):
                if self.now.is_thorough:
                    return None
                self.now = self.stages.thorough(self.now.problem, self.now.report)
            if self.stages.is_better(self.now.objective, lowest):
                lowest, again = self.now.objective, self.stages.full_again(self.now)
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
        after = self.stages.fixing(before, move.name, move.value, ceiling)
        if not isinstance(after, Stage):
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
        full, now = self.stages.with_predictions(self.full, self.now)
        reports = {"full": full, "reduced": now}
        bootstrap = self.stages.threshold.bootstrap
        if bootstrap and self.steps:
            settings = self.stages.settings("test", self.now.problem)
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
            cost=self.stages.cost,
        )
