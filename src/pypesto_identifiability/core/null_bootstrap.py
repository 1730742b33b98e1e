"""The bootstrap test of a nested model: both models are fitted to data drawn from the smaller.

    p = (1 + replicates whose statistic is at least that of the data) / (1 + replicates)

Where the smaller leaves a parameter undefined, such as the position of a peak of no height, the
statistic is a maximum over that parameter (Davies 1977). A replicate that is searched less than the
data were gives too small a statistic, and so the test too small a p-value.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .likelihood.box import Matrix, Vector
from .likelihood.terms import TermLikelihood
from .optimize.constants import RACING
from .optimize.fit import Optimum, Start, multistart, optimize_start
from .optimize.gauss_newton import open_damping
from .optimize.quadratic_model import Local, QuadraticModel
from .optimize.racing import Race
from .tasks import TaskFailure
from .thresholds.bootstrap import Bootstrap
from .thresholds.calibration import FIT_TOLERANCE, fitted_rows
from .vocabulary import SAME_FIT
from .workspace import Runner, Workspace

# Data resolve nothing finer than their rows, so a scan has SCAN_PER_ROW · rows · undefined
# parameters points, within these limits.
SCAN_PER_ROW, MIN_SCAN, MAX_SCAN = 2, 100, 1000
# The scan is cut into 10 stretches. A replicate is refitted from the best points of its best 3.
STRETCHES, REFITTED = 10, 3


class NullFits(NamedTuple):
    """Data drawn from the nested model, one replicate a row, and that model's fit to each."""

    data: Matrix
    fits: list[Start]


class _FitTask(NamedTuple):
    data: Vector
    starts: Sequence[Vector]
    # An objective that is low enough: no lower one would change the test.
    enough: float = -np.inf


def fit_null(
    runner: Runner, fit: Optimum, bootstrap: Bootstrap, fresh: Sequence[Vector]
) -> NullFits:
    """`runner` and `fit` are the nested model's, and `fresh` the starts of its multistart."""
    fitted = fitted_rows(_terms(runner.workspace), fit)
    data = np.array(
        [bootstrap.draw(fitted, runner.workspace.rng(1, n)) for n in range(bootstrap.replicates)]
    )
    starts = [fit.x, *fresh] if _has_competing_optimum(multistart(runner, fresh), fit) else [fit.x]
    return NullFits(data, _fit_all(runner, [_FitTask(values, starts) for values in data]))


def bootstrap_p_value(
    runner: Runner,
    fit: Optimum,
    null: NullFits,
    rise: float,
    nested: Vector,
    undefined: Sequence[int],
    fresh: Sequence[Vector],
) -> float | None:
    """How often the replicates give as large a `rise` as the data. None if too many fits fail.

    `runner` and `fit` are the full model's. `nested` is the point of its box that is nearest to the
    nested fit, with the `undefined` coordinates. `fresh` are the starts of its multistart.
    """
    starts = [[nested, fit.x] for _ in null.fits]
    if undefined:
        starts = [[*best, nested] for best in _scan(runner, fit, null.data, undefined)]
    # Without such signs one descent finds the optimum, and further starts would only cost time.
    if undefined or _needs_search(multistart(runner, [nested, *fresh]), fit):
        starts = [[*own, *fresh] for own in starts]
    tasks = [
        _FitTask(values, own, found.objective - rise + FIT_TOLERANCE)
        for values, own, found in zip(null.data, starts, null.fits, strict=True)
        if not found.failure
    ]
    as_large = [
        found.objective <= task.enough
        for task, found in zip(tasks, _fit_all(runner, tasks), strict=True)
        if not found.failure
    ]
    if 10 * len(as_large) < 9 * len(null.fits):
        return None
    return (sum(as_large) + 1) / (len(as_large) + 1)


def _terms(workspace: Workspace) -> TermLikelihood:
    assert isinstance(workspace.likelihood, TermLikelihood)
    return workspace.likelihood


def _has_competing_optimum(ends: Sequence[Start], fit: Optimum) -> bool:
    """Whether another optimum is so near the fit's that other data could prefer it."""
    return any(SAME_FIT < abs(end.objective - fit.objective) < RACING.margin for end in ends)


def _needs_search(ends: Sequence[Start], fit: Optimum) -> bool:
    """The first of the `ends` is that of the descent from the nested fit."""
    return ends[0].objective > fit.objective + SAME_FIT or _has_competing_optimum(ends, fit)


def _fit_all(runner: Runner, tasks: Sequence[_FitTask]) -> list[Start]:
    return [
        Start(task.starts[0], np.inf, found.reason) if isinstance(found, TaskFailure) else found
        for task, found in zip(tasks, runner.run("Bootstrap", _best_fit, tasks), strict=True)
    ]


def _best_fit(workspace: Workspace, task: _FitTask) -> Start:
    workspace = replace(workspace, likelihood=_terms(workspace).on_data(task.data))
    best = Start(task.starts[0], np.inf, "no start could be simulated")
    for x in task.starts:
        # A start may give up where it cannot beat the best so far, or get low enough.
        race = Race(best.objective if task.enough == -np.inf else task.enough)
        best = min(best, optimize_start(workspace, (x, race)), key=lambda each: each.objective)
        if best.objective <= task.enough:
            break
    return best


def _scan(
    runner: Runner, fit: Optimum, data: Matrix, undefined: Sequence[int]
) -> list[list[Vector]]:
    """Each replicate's most promising starts across the range of the undefined parameters."""
    box, moved = runner.workspace.likelihood.box, list(undefined)
    count = int(np.clip(SCAN_PER_ROW * data.shape[1] * len(moved), MIN_SCAN, MAX_SCAN))
    points = np.tile(fit.x, (count, 1))
    points[:, moved] = box.finite(fit.x).latin_hypercube(count, runner.workspace.rng(17))[:, moved]
    stretches = np.array_split(points[points[:, moved[0]].argsort()], STRETCHES)
    found = runner.run("Scan", _scan_stretch, [(stretch, moved, data) for stretch in stretches])
    done = [each for each in found if not isinstance(each, TaskFailure)]
    return [
        [x[n] for values, x in sorted(done, key=lambda each: each[0][n])[:REFITTED]]
        for n in range(len(data))
    ]


def _scan_stretch(
    workspace: Workspace, task: tuple[Matrix, list[int], Matrix]
) -> tuple[Vector, Matrix]:
    """Each replicate's lowest objective, and its point, by one Gauss-Newton step of the others.

    A simulation does not depend on the data, so one at each point serves all replicates.
    """
    (points, held, data), terms = task, _terms(workspace)
    replicates, box = [terms.on_data(values) for values in data], terms.box
    lowest, best = np.full(len(data), np.inf), np.tile(points[0], (len(data), 1))
    # By the linearised model, a parameter on a log scale is 0 after this move.
    to_zero = np.divide(-1, box.log_base, out=np.full(len(box), -np.inf), where=box.log_base > 0)
    for x in points:
        if (simulated := terms.evaluate(x, derivatives=True)).failure:
            continue
        for number, replicate in enumerate(replicates):
            if (point := replicate.reassemble(simulated)).failure:
                continue
            model = QuadraticModel(Local(point), box, held, fisher_only=True)
            step = model.step(open_damping(FIT_TOLERANCE), low=np.maximum(model.low, to_zero))
            if (value := point.value + step.change) < lowest[number]:
                lowest[number], best[number] = value, model.destination(step.move)
    return lowest, best
