"""The bootstrap of the command `compare`, for which it loads the first report's problem again."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from .flags import ThresholdName
from .inputs import AnalysisFlags

if TYPE_CHECKING:
    from ..records.report import ReportRecord

_SOLVER = ("rtol", "atol", "solver_steps", "max_step")


def bootstrap_arguments(
    report: "ReportRecord", problem: Path | None, **flags: Any
) -> dict[str, Any]:
    """Those of `pid.compare`. The problem gets the changes and solver settings of the report.

    `problem` stands in for the path in the report.
    """
    from ..records.changes import PYTHON_TABLE

    source, changes = problem or report.problem.source, report.problem.changes
    if source is None or any(change.name == PYTHON_TABLE for change in changes):
        raise InputError(
            "A bootstrap needs the first report's problem, which was made in Python. Give its "
            "PEtab files with --problem, or call compare in Python."
        )
    if problem is None and not Path(source).is_file():
        raise InputError(
            f"A bootstrap needs the first report's problem, which is no longer at {source}. "
            "Give it with --problem."
        )
    for change in changes:
        low = -math.inf if change.lower is None else change.lower
        high = math.inf if change.upper is None else change.upper
        value = {
            "fix": f"{change.name}={change.value!r}",
            "free": f"{change.name}={low!r}:{high!r}",
            "bounds": f"{change.name}={low!r}:{high!r}",
            "add": Path(change.name),
        }.get(change.kind, change.name)
        if change.kind != "unused":
            flags.setdefault(change.kind, []).append(value)
    settings = report.sections[0].provenance.settings
    # What the loader has chosen by itself, it is to choose again.
    chosen: Any = settings.get("solver_defaults", {})
    solver: dict[str, Any] = {
        name: settings.get(name) for name in _SOLVER if settings.get(name) != chosen.get(name)
    }
    # The lowest level, since a p-value needs no quantile.
    given = AnalysisFlags(
        problem=Path(source), threshold=ThresholdName.BOOTSTRAP, level=0.5, **solver, **flags
    )
    return {
        "bootstrap": given.make_threshold().bootstrap,
        "engine": given.engine(),
        "problem": given.load_problem(),
        "seed": given.seed,
        "progress_bar": True,
    }
