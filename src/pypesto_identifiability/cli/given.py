"""What `--from-result` gives a command."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import pypesto

import pypesto_identifiability as pid

from ..adapters.pypesto.fits import estimated_in, holds, load_fit, read_starts
from ..adapters.pypesto.store import check_problem
from ..core.errors import InputError
from ..core.paths import user_path
from ..export.hdf5 import holds_report
from ..records.context import Analysis, ProblemInfo


class Given(NamedTuple):
    # A pyPESTO result, a report, a multistart that is yet to be made, or None.
    fit: Any
    pool: list[Analysis]
    # Whether `fit` is of this very problem, so that its starts go into the new report.h5.
    is_own: bool = True


def read_given(path: Path, problem: pypesto.Problem, info: ProblemInfo, as_report: bool) -> Given:
    """From pyPESTO's result file, or from a report's folder, JSON or HDF5 file.

    Of a file that holds both, the starts are taken unless `as_report`, or they are a relative's.
    """
    path = user_path(path)
    if os.path.isfile(path / "report.h5"):
        path /= "report.h5"
    if os.path.isdir(path) or path.suffix == ".json":
        return Given(pid.Report.load(path), [], False)
    report = pid.Report.load(path) if holds_report(path) else None
    if report and report.fit and (as_report or not report.is_of(info)):
        return Given(report, [], False)
    result = load_fit(path)
    return Given(result, report.analyses if report else [], _is_own(result, problem, info))


def _is_own(result: pypesto.Result, problem: pypesto.Problem, info: ProblemInfo) -> bool:
    best = read_starts(problem, result)[0]
    try:
        check_problem(result.problem, info)
    except InputError:
        return False
    same = estimated_in(result, problem) == info.parameters.keys()
    return same and holds(best.objective, float(problem.objective(best.x)))
