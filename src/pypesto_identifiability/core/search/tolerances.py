"""The check that the ODE solver's tolerances do not show in an answer."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..likelihood.likelihood import Purpose
from ..optimize.fit import Optimum
from ..optimize.precision import resolve_predictions, step_error, tighten
from ..profile.constants import TOLERANCE
from ..profile.ends import INEXACT
from ..profile.intervals import Edge, Stop
from ..tasks import TaskFailure
from ..vocabulary import Status
from ..workspace import Runner, in_batches
from .confidence_set import ConfidenceSet
from .constants import SEARCH_LIMITS
from .pool import Pool
from .resolution import UNRESOLVED, is_unresolved, verified_predictions
from .trials import objectives

# The remedy is chosen at the fit and so many doubtful witnesses. All are then checked again.
MOST_PROBED = 4


def refits_limited_by_solver_noise(sets: Sequence[ConfidenceSet]) -> bool:
    """If so, that the proposals have found nothing is no evidence."""
    return sum(each.noisy_sides for each in sets) > SEARCH_LIMITS.most_noisy_sides


class ToleranceCheck:
    """Evaluates each witness once more, at tighter tolerances."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._checked: set[int] = set()
        # The verified predictions, by the pool's row and their position.
        self._predictions: dict[tuple[int, int], float] = {}

    def tighten(
        self, runner: Runner, fit: Optimum, rise: float, sets: Sequence[ConfidenceSet]
    ) -> bool:
        """Put those tolerances in force if they change the fit or an end, and say whether.

        Where they cannot be, the ends that they change fail.
        """
        likelihood = runner.workspace.likelihood
        if not likelihood.has_tolerances:
            return False
        if self._steps_over(runner, sets):
            self._checked, self._predictions = set(), {}
            return True
        doubtful = self._doubtful(runner, fit, sets)
        if not doubtful and abs(fit.tight_error) <= TOLERANCE.solver * rise / 2:
            return False
        at = [fit.x, *(edge.point.x for _, edge in doubtful[:MOST_PROBED])]
        # In so narrow a valley, a tighter solver makes each refit take minutes.
        if refits_limited_by_solver_noise(sets) or not tighten(
            likelihood, at, TOLERANCE.solver * rise / 2
        ):
            for each, edge in doubtful:
                each.restate(edge, Stop(Status.FAILED, reason=INEXACT))
            return False
        self._checked, self._predictions = set(), {}
        return True

    def fail_unresolved_ends(self, runner: Runner, sets: Sequence[ConfidenceSet]) -> None:
        """Let each end of a prediction fail whose value the verifying solve does not confirm."""
        ends = [(each, each.frontier(direction)) for each in sets for direction in (-1, 1)]
        for each, edge, verified in self._verified_predictions(runner, ends):
            if is_unresolved(each, edge, abs(verified - edge.point.value)):
                each.restate(edge, Stop(Status.FAILED, reason=UNRESOLVED))

    def _verified_predictions(
        self, runner: Runner, edges: Iterable[tuple[ConfidenceSet, Edge]]
    ) -> list[tuple[ConfidenceSet, Edge, float]]:
        """Those edges that end a simulated prediction, each with its verified value."""
        if not runner.workspace.likelihood.has_tolerances:
            return []
        ends = [(each, edge) for each, edge in edges if edge.stop and each.quantity.is_prediction]
        keys = [(self._row(edge), each.quantity.position) for each, edge in ends]
        due: dict[int, list[int]] = {}
        for row, position in sorted({*keys} - self._predictions.keys()):
            due.setdefault(row, []).append(position)
        tasks = [(self.pool.x[row].copy(), which) for row, which in due.items()]
        found = runner.run("Tolerances", verified_predictions, tasks)
        for (row, which), values in zip(due.items(), found, strict=True):
            values = np.full(len(which), np.nan) if isinstance(values, TaskFailure) else values
            self._predictions.update(zip([(row, each) for each in which], values, strict=True))
        return [(*end, self._predictions[key]) for end, key in zip(ends, keys, strict=True)]

    def _steps_over(self, runner: Runner, sets: Sequence[ConfidenceSet]) -> bool:
        """Whether a prediction's new witnesses have made the steps shorter."""
        likelihood, functions = runner.workspace.likelihood, runner.workspace.functions
        if not (functions and likelihood.error_control and likelihood.error_control.may_step_over):
            return False
        new = [(each, edge) for each, edge in _ends(sets) if self._row(edge) not in self._checked]
        tasks = [
            (edge.point.x, [position])
            for each, edge, verified in self._verified_predictions(runner, new)
            for position in [each.quantity.position]
            if abs(verified - edge.point.value) > step_error(functions.errors(position), verified)
        ]
        return resolve_predictions(likelihood, functions, tasks)

    def _row(self, edge: Edge) -> int:
        return self.pool.add(edge.point.x, edge.point.objective)

    def _doubtful(
        self, runner: Runner, fit: Optimum, sets: Sequence[ConfidenceSet]
    ) -> list[tuple[ConfidenceSet, Edge]]:
        edges = _ends(sets)
        rows = [self._row(edge) for _, edge in edges]
        due = sorted({*rows} - self._checked)
        tight = in_batches(
            runner, "Tolerances", objectives, self.pool.x[due], Purpose.VERIFY, np.inf
        )
        self._checked.update(due)
        statistics = dict(zip(due, tight - fit.objective - fit.tight_error, strict=True))
        return [
            (each, edge)
            for (each, edge), row in zip(edges, rows, strict=True)
            if np.isfinite(statistics.get(row, np.inf)) and _differs(each, edge, statistics[row])
        ]


def _ends(sets: Sequence[ConfidenceSet]) -> list[tuple[ConfidenceSet, Edge]]:
    return [(each, edge) for each in sets for piece in each.pieces for edge in piece if edge.stop]


def _differs(confidence_set: ConfidenceSet, edge: Edge, statistic: float) -> bool:
    """Whether another statistic at an edge would change what the edge says."""
    assert edge.stop is not None
    threshold = confidence_set.threshold
    if edge.stop.status.has_value and not edge.stop.jumped:
        ours = edge.point.objective - confidence_set.side.fit.objective
        return abs(statistic - ours) > TOLERANCE.solver * threshold
    return statistic > (1 + TOLERANCE.solver) * threshold
