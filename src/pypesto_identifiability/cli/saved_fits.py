"""The fit that `--from-result` reads, and the starts that a command writes into report.h5."""

import os
from contextlib import suppress
from pathlib import Path

import pypesto

from ..adapters.pypesto.fits import load_fit, make_result
from ..adapters.pypesto.loaded import LoadedProblem, load_problem
from ..adapters.pypesto.store import check_problem
from ..core.errors import InputError
from ..core.options import TraceOptions
from ..core.paths import user_path
from ..export.hdf5 import holds_report
from ..results import Report


def load_with_fit(
    problem: pypesto.Problem, path: Path | None, prefer_report: bool
) -> tuple[LoadedProblem, pypesto.Result | Report | None, list[Report]]:
    """The problem as read, the fit at `path`, and a report for the pool if that file has one too.

    `path` is pyPESTO's result file, or a report's folder, JSON or HDF5 file. Of a file that holds
    both, the starts are taken unless `prefer_report` is set, or they are of a related problem.
    """
    seconds = TraceOptions().simulation_seconds
    if path is None:
        return load_problem(problem, [], seconds), None, []
    path = user_path(path)
    if os.path.isfile(path / "report.h5"):
        path /= "report.h5"
    has_starts = not (os.path.isdir(path) or path.suffix == ".json")
    report = Report.load(path) if not has_starts or holds_report(path) else None
    if report is None or (has_starts and report.fit is None):
        starts = load_fit(path)
        return load_problem(problem, [starts], seconds), starts, []
    loaded = load_problem(problem, [report], seconds)
    if has_starts and not prefer_report and loaded.owns(report):
        return loaded, load_fit(path), [report]
    return loaded, report, []


def starts_to_store(report: Report, loaded: LoadedProblem, given: object) -> pypesto.Result | None:
    """The multistart that the command has run, or else the given one if it is of this problem."""
    if isinstance(given, pypesto.Result) and loaded.owns(given):
        # With other scales or bounds, its vectors would be misread in this problem's file.
        with suppress(InputError):
            check_problem(given.problem, loaded.info)
            return given
    multistart = report.fit and report.fit._multistart
    return make_result(loaded.problem, *multistart) if multistart else None
