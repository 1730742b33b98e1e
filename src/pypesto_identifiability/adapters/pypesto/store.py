"""Our profiles as pyPESTO's result, in memory and in its HDF5 store."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np
import pypesto
from numpy.typing import ArrayLike, NDArray
from pypesto.store import ProblemHDF5Reader, read_result, write_result

from ...core.errors import InputError
from ...records.context import Fit, ProblemInfo, Scale
from ...records.profiles import Profile, ProfileRecord


def _scaled(values: ArrayLike, scale: Scale) -> NDArray[np.float64]:
    linear = np.asarray(values, dtype=float)
    if scale == "lin":
        return linear
    with np.errstate(divide="ignore"):
        return np.log(linear) if scale == "log" else np.log10(linear)


def _full(
    problem: ProblemInfo, values: Mapping[str, ArrayLike], shape: tuple[int, ...] = ()
) -> NDArray[np.float64]:
    """pyPESTO's full, scaled vector, or one such column for each point of a path."""
    x = np.full((len(problem.parameters) + len(problem.fixed), *shape), np.nan)
    for index, value in problem.fixed.items():
        x[index] = -np.inf if value is None else value
    for name, linear in values.items():
        info = problem.parameters[name]
        x[info.index] = _scaled(linear, info.scale)
    return x


def _bounds(problem: ProblemInfo) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    lower, upper = {}, {}
    for name, info in problem.parameters.items():
        floor = -np.inf if info.scale == "lin" else 0.0
        lower[name] = floor if info.lower_bound is None else info.lower_bound
        upper[name] = np.inf if info.upper_bound is None else info.upper_bound
    return _full(problem, lower), _full(problem, upper)


def _placeholder_problem(problem: ProblemInfo) -> pypesto.Problem:
    lower, upper = _bounds(problem)
    names = [f"(fixed {index})" for index in range(lower.size)]
    scales = ["lin"] * lower.size
    for name, info in problem.parameters.items():
        names[info.index], scales[info.index] = name, info.scale
    return pypesto.Problem(
        pypesto.Objective(),
        lower,
        upper,
        x_fixed_indices=list(problem.fixed),
        x_fixed_vals=lower[list(problem.fixed)],
        x_names=names,
        x_scales=scales,
    )


def check_problem(theirs: pypesto.Problem | None, ours: ProblemInfo) -> None:
    """Refuse a pyPESTO problem in whose vectors our profiles would be misread."""
    if theirs is None:
        return
    lower, upper = _bounds(ours)
    mismatch = f"The pyPESTO result is not of the problem {ours.name!r}"
    if theirs.dim_full != lower.size:
        raise InputError(f"{mismatch}: it has {theirs.dim_full} parameters, not {lower.size}.")
    for name, info in ours.parameters.items():
        i = info.index
        if theirs.x_names[i] != name:
            raise InputError(f"{mismatch}: it has {theirs.x_names[i]!r} in place of {name!r}.")
        box = [theirs.lb_full[i], theirs.ub_full[i]]
        if theirs.x_scales[i] != info.scale or not np.allclose(box, [lower[i], upper[i]]):
            raise InputError(f"{mismatch}: it gives {name!r} another scale or other bounds.")


def _fit_result(
    problem: ProblemInfo, fit: Fit | None, given: pypesto.Result | None
) -> pypesto.Result:
    """A new result with the problem and the starts of `given`, or else with stand-ins."""
    theirs = None if given is None else given.problem
    check_problem(theirs, problem)
    result = pypesto.Result(problem=theirs or _placeholder_problem(problem))
    if given is not None and len(given.optimize_result):
        # Copies, so that appending to or sorting the new result leaves the user's alone.
        for start in given.optimize_result.list:
            result.optimize_result.list.append(pypesto.OptimizerResult())
            result.optimize_result.list[-1].update(start)
    elif fit is not None:
        x = _full(problem, fit.parameters)
        start = pypesto.OptimizerResult(id="0", x=x, fval=fit.objective, time=0.0)
        start.free_indices = np.array(result.problem.x_free_indices)
        result.optimize_result.append(start)
    return result


def _likelihood_ratios(
    objectives: NDArray[np.float64], result: ProfileRecord
) -> NDArray[np.float64]:
    """Each point's likelihood as a share of the fit's."""
    best, rows = result.fit.objective, result.problem.measurements
    if result.problem.is_sum_of_squares and rows:
        # Under normal noise whose σ is profiled out, which leaves no trace of the data's units.
        return np.divide(best, objectives, out=np.ones_like(objectives), where=objectives > 0) ** (
            rows / 2
        )
    return np.exp(best - objectives)


def _profiler_result(name: str, profile: Profile, result: ProfileRecord) -> pypesto.ProfilerResult:
    path = profile.path
    return pypesto.ProfilerResult(
        x_path=_full(result.problem, path.parameters | {name: path.values}, path.values.shape),
        fval_path=path.objectives,
        ratio_path=_likelihood_ratios(path.objectives, result),
        message=str(profile.verdict),
    )


def _profile_list(result: ProfileRecord) -> list[pypesto.ProfilerResult | None]:
    problem = result.problem
    slots: list[pypesto.ProfilerResult | None]
    slots = [None] * (len(problem.parameters) + len(problem.fixed))
    for name, profile in result.parameters.items():
        slots[problem.parameters[name].index] = _profiler_result(name, profile, result)
    return slots


def to_pypesto(profiles: ProfileRecord, result: pypesto.Result | None = None) -> pypesto.Result:
    """A new result for `pypesto.visualize.profiles` and `pypesto.store.write_result`."""
    if not profiles.parameters:
        raise InputError(
            "pyPESTO's result holds profiles of parameters only, and these are of predictions. "
            "Use plot(), to_dataframe() or Report.of(result).save(folder)."
        )
    converted = _fit_result(profiles.problem, profiles.fit, result)
    converted.profile_result.list.append(_profile_list(profiles))
    return converted


def write_fit(
    path: Path, problem: ProblemInfo, fit: Fit | None, given: pypesto.Result | None
) -> None:
    """Start a pyPESTO result file with all that `given` holds, or with the fit alone."""
    result = _fit_result(problem, fit, given)
    if given is not None:
        result.profile_result, result.sample_result = given.profile_result, given.sample_result
    sampled = isinstance(result.sample_result, pypesto.McmcPtResult)
    write_result(result, path, optimize=True, profile=True, sample=sampled)


def append_profiles(path: Path, problem: ProblemInfo, results: Sequence[ProfileRecord]) -> None:
    """Add one profile list for each result to a pyPESTO result file, after those it has."""
    with h5py.File(path, "r") as file:
        has_problem, has_profiles = "problem" in file, "profiling" in file
    if has_problem:
        check_problem(ProblemHDF5Reader(path).read(), problem)
    lists = [_profile_list(result) for result in results if result.parameters]
    if lists:
        stored = (
            read_result(path, problem=False, profile=True) if has_profiles else pypesto.Result()
        )
        stored.profile_result.list += lists
        write_result(stored, path, overwrite=True, problem=False, profile=True)
