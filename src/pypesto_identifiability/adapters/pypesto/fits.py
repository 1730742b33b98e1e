"""Between pyPESTO's results and our starts. The fit of a related problem is matched by id."""

import os
from collections.abc import Collection, Mapping, Sequence
from itertools import compress

import numpy as np
import pypesto
from pypesto.store import read_result

from ...core.errors import InputError, unknown_id
from ...core.likelihood.box import Box, Vector
from ...core.optimize.fit import Start
from ...core.paths import user_path
from ...records.context import Analysis
from ...records.report import ReportRecord
from ..facts import facts_of
from ..model import numbers, scaled_point
from ..variants.plain import plain_problem
from .ends import Value, ends_of, inner_ids
from .problem import free_ids, guesses, middle, read_space


def read_starts(problem: pypesto.Problem, result: object) -> list[Start]:
    """Where the starts of a fit ended, best first, with the objectives that the fit claims.

    The problem's guess stands in for a value that the fit lacks.
    """
    problem = plain_problem(problem)
    box, layout, scales = read_space(problem)
    ids, guess = free_ids(problem), [*guesses(problem, box), middle(box)][0]

    def start(end: Mapping[str, Value] | None, objective: float) -> Start:
        if end is None:
            return Start(np.full(len(box), np.nan), np.inf, "the start failed")
        _require_common(end.keys(), problem)
        x = box.clip(
            np.array(
                [
                    end[name].on(scales[index]) if name in end else np.nan
                    for name, index in zip(ids, layout.free, strict=True)
                ]
            )
        )
        return Start(np.where(np.isfinite(x), x, guess), objective)

    if isinstance(result, Mapping):
        return [start(_typed(result, problem, box), np.nan)]
    if isinstance(result, Analysis | ReportRecord):
        if result.fit is None:
            raise InputError("The report holds no fit, only the structural rank.")
        values = {**result.problem.fixed_values, **result.fit.parameters}
        return [start({name: Value(value) for name, value in values.items()}, np.nan)]
    if not isinstance(result, pypesto.Result):
        raise InputError(
            "result must be a pypesto.Result, a report, or a mapping from each parameter's id to "
            f"its value, not {type(result).__name__}."
        )
    ends, runs = ends_of(result, result.problem or problem), result.optimize_result.list
    starts = [start(end, run.fval) for end, run in zip(ends, runs, strict=True)]
    if all(each.failure for each in starts):
        raise InputError("The result holds no successful start. Fit the problem first.")
    return sorted(starts, key=lambda each: each.objective)


def _typed(values: Mapping[str, float], problem: pypesto.Problem, box: Box) -> dict[str, Value]:
    """People type these. A misspelt id or a value out of bounds is more likely a slip."""
    ids = free_ids(problem)
    _require_common(values.keys(), problem)
    for name in sorted(values.keys() - set(problem.x_names), key=str):
        if set(ids) - values.keys() or str(name).lower() in map(str.lower, ids):
            raise unknown_id("parameter", name, ids)
    moved = {change.name for change in facts_of(problem).lineage.changes}
    checked = np.array([name in values and name not in moved for name in ids])
    part = Box(box.lower[checked], box.upper[checked], box.log_base[checked])
    scaled_point(values, list(compress(ids, checked)), part, "fit")
    linear = numbers(list(values.values()), "The fit").tolist()
    return dict(zip(values, map(Value, linear), strict=True))


def _require_common(names: Collection[str], problem: pypesto.Problem) -> None:
    if set(problem.x_names).isdisjoint(names):
        raise InputError(
            "The result is of another problem, with no parameter in common: it has "
            f"{', '.join(map(str, names)) or 'none'}, and this one {', '.join(problem.x_names)}."
        )


def estimated_in(result: pypesto.Result, problem: pypesto.Problem) -> set[str]:
    """The ids of the parameters that a fit has estimated."""
    return {*free_ids(result.problem or problem), *inner_ids(result.problem)}


def valued_in(result: object, problem: pypesto.Problem) -> set[str]:
    """The ids of the parameters for which a fit has a value, estimated or fixed."""
    if isinstance(result, Mapping):
        return set(result)
    if isinstance(result, Analysis | ReportRecord):
        return {*result.problem.parameters, *result.problem.fixed_values}
    assert isinstance(result, pypesto.Result)
    return {*(result.problem or problem).x_names, *inner_ids(result.problem)}


def is_same_objective(claimed: float, value: float) -> bool:
    """Whether a fit's objective is this problem's, but for the tolerances of its solver."""
    return bool(np.isclose(value, claimed, rtol=1e-4, atol=0.01))


def load_fit(path: str | os.PathLike[str]) -> pypesto.Result:
    """A fit from pyPESTO's HDF5 file."""
    path = user_path(path)
    if not path.is_file():
        raise InputError(f"The result file {path} does not exist.")
    try:
        return read_result(os.fspath(path), problem=True, optimize=True)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a result file of pyPESTO with a fit: {error}") from error


def make_result(
    problem: pypesto.Problem, origins: Sequence[Vector], starts: Sequence[Start]
) -> pypesto.Result:
    result = pypesto.Result(problem)
    for number, (origin, start) in enumerate(zip(origins, starts, strict=True)):
        run = pypesto.OptimizerResult(
            id=str(number),
            x=start.x,
            x0=origin,
            fval=start.objective,
            exitflag=-1 if start.failure else 0 if start.interruption else 1,
            message=start.failure
            or (f"Stopped early: {start.interruption}." if start.interruption else "Finished."),
            optimizer="pypesto_identifiability.fit",
        )
        run.update_to_full(problem)
        result.optimize_result.append(run, sort=False)
    result.optimize_result.sort()
    return result
