"""Between pyPESTO's results and our starts."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pypesto
from pypesto.store import read_result

from ...core.errors import InputError, unknown_id
from ...core.likelihood.box import LOG_BASES, Vector, to_linear
from ...core.optimize.fit import Start
from ...core.paths import user_path
from ..model import scaled_point
from .problem import read_space

Given: TypeAlias = pypesto.Result | Mapping[str, float]


def read_starts(problem: pypesto.Problem, result: Given) -> list[Start]:
    """Where the starts of a fit ended, best first, with the objectives that the fit claims."""
    box, layout, scales = read_space(problem)
    ids = [problem.x_names[index] for index in layout.free]
    if isinstance(result, Mapping):
        for name in result.keys() - set(problem.x_names):
            raise unknown_id("parameter", name, ids)
        fixed = to_linear(layout.template, np.array([LOG_BASES[scale] for scale in scales]))
        for name, value in zip(problem.x_names, fixed, strict=True):
            if name not in ids and not np.isclose(
                result.get(name, value), value, rtol=1e-6, atol=0
            ):
                raise InputError(
                    f"The fit has {name} = {result[name]}, but it is fixed at {value:g}."
                )
        return [Start(scaled_point(result, ids, box, "fit"), np.nan)]
    if not isinstance(result, pypesto.Result):
        raise InputError(
            "result must be a pypesto.Result, or a mapping from each parameter's id to its value, "
            f"not {type(result).__name__}."
        )
    names = list(getattr(result.problem, "x_names", None) or problem.x_names)
    if names != list(problem.x_names):
        raise InputError(
            f"The result is of another problem: its parameters are {', '.join(names)}, "
            f"and this problem's are {', '.join(problem.x_names)}."
        )
    starts = []
    for run in result.optimize_result.list:
        x = None if run.x is None else np.array(run.x, float)
        if x is not None and len(x) not in (problem.dim_full, len(box)):
            raise InputError(
                f"The result is of another problem: it has {len(x)} parameters, "
                f"not {problem.dim_full}."
            )
        # A fixed parameter is −inf where it is 0 on a log scale.
        x = x[layout.free] if x is not None and len(x) > len(box) else x
        if x is None or not np.isfinite(x).all() or not np.isfinite(run.fval):
            starts.append(Start(np.full(len(box), np.nan), np.inf, "the start failed"))
        else:
            starts.append(Start(box.clip(x), run.fval))
    if all(start.failure for start in starts):
        raise InputError("The result holds no successful start. Fit the problem first.")
    return sorted(starts, key=lambda start: start.objective)


def load_fit(problem: pypesto.Problem, path: str | os.PathLike[str]) -> pypesto.Result:
    """A fit from pyPESTO's HDF5 file, unless it is of another problem."""
    path = user_path(path)
    if not path.is_file():
        raise InputError(f"The result file {path} does not exist.")
    try:
        result = read_result(os.fspath(path), problem=True, optimize=True)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a result file of pyPESTO with a fit: {error}") from error
    best = read_starts(problem, result)[0]
    value = float(problem.objective(best.x))
    if not np.isclose(value, best.objective, rtol=1e-4, atol=0.01):
        raise InputError(
            f"{path} is a fit of another problem: its best objective is {best.objective:.6g}, "
            f"and this problem has {value:.6g} there. Fit this problem again."
        )
    return result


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
            exitflag=-1 if start.failure else 1,
            message=start.failure or "Finished.",
            optimizer="pypesto_identifiability.fit",
        )
        run.update_to_full(problem)
        result.optimize_result.append(run, sort=False)
    result.optimize_result.sort()
    return result
