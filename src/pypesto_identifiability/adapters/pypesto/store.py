"""Our profiles as pyPESTO's result, in memory and in its HDF5 store."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from numbers import Number
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pypesto
from numpy.typing import ArrayLike, NDArray
from pypesto.store import ProblemHDF5Reader

from ...core.errors import InputError
from ...core.vocabulary import SAME_FIT
from ...records.context import Fit, ProblemInfo, Scale
from ...records.profiles import Profile, ProfileRecord
from .ends import ends_of, inner_ids

_SCALES: tuple[Scale, ...] = ("lin", "log10", "log")
# One list of pyPESTO's profiles, with a place for each parameter.
Slots = list[pypesto.ProfilerResult | None]


def _scaled(values: ArrayLike, scale: Scale) -> NDArray[np.float64]:
    linear = np.asarray(values, dtype=float)
    if scale == "lin":
        return linear
    with np.errstate(divide="ignore", invalid="ignore"):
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
    # A report of release 0.1.0 has no ids for these.
    for (index, scaled), (name, linear) in zip(
        problem.fixed.items(), problem.fixed_values.items(), strict=False
    ):
        on = [
            s
            for s in _SCALES
            if np.isclose(_scaled(linear, s), -np.inf if scaled is None else scaled)
        ]
        names[index], scales[index] = name, [*on, "lin"][0]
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
    if theirs is not None and not _is_hierarchical_form(theirs, ours):
        _check_vectors(theirs, ours)


def _is_hierarchical_form(theirs: pypesto.Problem | None, ours: ProblemInfo) -> bool:
    if theirs is None or not (inner := inner_ids(theirs)):
        return False
    return {*inner, *(theirs.x_names[i] for i in theirs.x_free_indices)} == set(ours.parameters)


def _plain_result(given: pypesto.Result, problem: ProblemInfo) -> pypesto.Result:
    """The starts of a hierarchical fit, with their inner parameters in their places."""
    result = pypesto.Result(_placeholder_problem(problem))
    for run, end in zip(given.optimize_result.list, ends_of(given, given.problem), strict=True):
        if end is not None and end.keys() >= problem.parameters.keys():
            x = _full(problem, {name: end[name].on("lin") for name in problem.parameters})
            start = pypesto.OptimizerResult(id=run.id, x=x, fval=run.fval, time=run.time)
            start.free_indices = np.array(result.problem.x_free_indices)
            result.optimize_result.append(start)
    return result


def _check_vectors(theirs: pypesto.Problem, ours: ProblemInfo) -> None:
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
    if given is not None and _is_hierarchical_form(given.problem, problem):
        given = _plain_result(given, problem)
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


def _profile_list(result: ProfileRecord) -> Slots:
    problem = result.problem
    slots: Slots = [None] * (len(problem.parameters) + len(problem.fixed))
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


def check_file(path: Path, problem: ProblemInfo) -> None:
    """Refuse a pyPESTO result file of another problem."""
    with h5py.File(path, "r") as file:
        has_problem = "problem" in file
    if has_problem:
        _check_vectors(ProblemHDF5Reader(path).read(), problem)


def _put(file: h5py.File, place: str, fields: Mapping[str, Any]) -> None:
    """A group in pyPESTO's layout. Its own writers take no open file, and replace whole parts."""
    file.pop(place, None)
    group = file.create_group(place)
    for key, value in fields.items():
        if isinstance(value, list | np.ndarray) and np.size(value):
            array = np.asarray(value)
            # pyPESTO's own profiles have None among their exit flags.
            kinds = {"U": h5py.string_dtype(), "O": float}
            group[key] = array.astype(kinds.get(array.dtype.kind, array.dtype))
        elif isinstance(value, Number | str | np.generic):
            group.attrs[key] = value


def _same_start(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    key = "x" if one["x0"] is None or other["x0"] is None else "x0"
    ends = np.array([one["fval"], other["fval"]], float)
    same_end = np.isclose(ends[0], ends[1], rtol=1e-4, atol=0, equal_nan=True)
    return bool(same_end) and np.array_equal(one[key], other[key])


def add_fit(
    file: h5py.File, problem: ProblemInfo, fit: Fit | None, given: pypesto.Result | None
) -> None:
    """Add what `given` holds, or the fit alone, to a pyPESTO result file, which may be empty."""
    result = _fit_result(problem, fit, given)
    if given is not None or "problem" not in file:
        _put(file, "problem", vars(result.problem))
        file["problem/config"] = str(result.problem.objective.get_config())
    runs = file.require_group("optimization/results")
    stored: list[dict[str, Any]] = [
        {key: run[key][:] if key in run else None for key in ("x", "x0")}
        | {"fval": run.attrs.get("fval", np.inf)}
        for run in runs.values()
    ]
    starts = result.optimize_result.list
    if given is None and fit and any(run["fval"] <= fit.objective + SAME_FIT for run in stored):
        starts = []
    for start in starts:
        if not any(_same_start(start, other) for other in stored):
            ids = chain([str(start.id)], (f"{start.id}_{number}" for number in count(2)))
            name = next(each for each in ids if each not in runs)
            _put(file, f"{runs.name}/{name}", {**start, "id": name})
    if given is not None and not _is_hierarchical_form(given.problem, problem):
        _change_lists(file, given.profile_result.list, [])
        if isinstance(given.sample_result, pypesto.McmcPtResult):
            _put(file, "sampling/results", given.sample_result)


def add_profiles(
    file: h5py.File, results: Sequence[ProfileRecord], replaced: Sequence[ProfileRecord] = ()
) -> None:
    """Put one profile list for each result after those in a pyPESTO result file."""
    new, old = (
        [_profile_list(result) for result in some if result.parameters]
        for some in (results, replaced)
    )
    _change_lists(file, new, old)


def _content(slots: Iterable[Any]) -> tuple[bytes, ...]:
    """What tells one profile list from another, in memory or in a file."""
    return tuple(
        np.asarray(slot["fval_path"], float).tobytes() if slot and "fval_path" in slot else b""
        for slot in slots
    )


def _change_lists(file: h5py.File, new: Sequence[Slots], old: Sequence[Slots]) -> None:
    """Add the new lists that the file lacks, and remove the old ones that are not among them."""
    lists = file.require_group("profiling")
    wanted = {_content(slots): slots for slots in new}
    held: list[tuple[bytes, ...]] = []
    gone = set(map(_content, old)) - wanted.keys()
    for name in sorted(lists, key=int):
        content = _content(lists[name][slot] for slot in sorted(lists[name], key=int))
        if content in gone:
            del lists[name]
        else:
            # pyPESTO reads them by their numbers, which may have no gap.
            lists.move(name, str(len(held)))
            held.append(content)
    missing = [slots for content, slots in wanted.items() if content not in held]
    for number, slots in enumerate(missing, len(held)):
        for index, slot in enumerate(slots):
            _put(file, f"profiling/{number}/{index}", {"IsNone": slot is None, **(slot or {})})
