"""The arguments and flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..adapters.petab.other_files import require_problem_file


class ThresholdName(StrEnum):
    CHI2 = "chi2"
    BEALE = "beale"
    BOOTSTRAP = "bootstrap"


class BootstrapName(StrEnum):
    PARAMETRIC = "parametric"
    RESIDUAL = "residual"
    WILD = "wild"


class FigureFormat(StrEnum):
    PNG = "png"
    SVG = "svg"
    PDF = "pdf"


class DesignName(StrEnum):
    OBSERVATIONS = "observations"
    DENSE = "dense"


def _in_panel(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, case_sensitive=False, **more)


# The callback speaks before any complaint about a lacking flag.
Problem = Annotated[
    Path,
    Argument(
        metavar="PROBLEM.yaml", help="A PEtab problem, v1 or v2.", callback=require_problem_file
    ),
]
Out = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder for the report.")]
Formats = Annotated[
    list[FigureFormat] | None,
    Option("--format", case_sensitive=False, help="Figure format; png by default. Repeatable."),
]
Parameters = Annotated[
    str | None, Option(metavar="ID,ID", help="Parameter ids; by default all estimated ones.")
]

Fix = Annotated[
    list[str] | None,
    _in_panel("Changes", "Fix a parameter at a value. Repeatable.", metavar="ID=VALUE"),
]
Free = Annotated[
    list[str] | None,
    _in_panel(
        "Changes",
        "Estimate a fixed parameter within these bounds. Repeatable.",
        metavar="ID=LOW:HIGH",
    ),
]
Bounds = Annotated[
    list[str] | None,
    _in_panel("Changes", "Give a parameter other bounds. Repeatable.", metavar="ID=LOW:HIGH"),
]
KnownLimit = Annotated[
    list[str] | None,
    _in_panel(
        "Changes",
        "This parameter's bounds are facts, so an interval that ends because of them counts as "
        "closed. Repeatable.",
        metavar="ID",
    ),
]
Drop = Annotated[
    list[str] | None,
    _in_panel(
        "Changes",
        "Leave out a data set, observable or condition, or a row such as row:17. Repeatable.",
        metavar="ID",
    ),
]
Add = Annotated[
    list[Path] | None,
    _in_panel("Changes", "Add the measurements in this table. Repeatable.", metavar="ROWS.tsv"),
]

Threshold = Annotated[
    ThresholdName,
    _in_panel(
        "Threshold",
        "What you assume about the noise: chi2 if σ is known or the data are many, beale if one σ "
        "is unknown, and bootstrap otherwise.",
    ),
]
Level = Annotated[float, _in_panel("Threshold", "The confidence level.")]
Bootstrap = Annotated[
    BootstrapName | None, _in_panel("Threshold", "How to draw new data; parametric by default.")
]
Replicates = Annotated[
    int | None, _in_panel("Threshold", "How many data sets to draw; 199 by default.")
]
BlockLength = Annotated[
    int | None, _in_panel("Threshold", "For the residual bootstrap: draw blocks of this many rows.")
]

Starts = Annotated[
    int,
    _in_panel("Fit", "How many starts to fit from. With 0, only the nominal values are refined."),
]
FromResult = Annotated[
    Path | None,
    _in_panel(
        "Fit",
        "Start from this fit or report, which may be of a related problem.",
        metavar="FIT.h5|DIR",
    ),
]
Challenges = Annotated[
    int, _in_panel("Fit", "Test each end of an interval from at least this many random starts.")
]
Budget = Annotated[
    float, _in_panel("Fit", "How long to search for better fits and wider intervals: 2 doubles it.")
]
Points = Annotated[
    int, _in_panel("Fit", "Points on each side of a parabolic profile. More give smoother plots.")
]
MaxSteps = Annotated[int, _in_panel("Fit", "The most points on one side of a profile.")]

Seed = Annotated[int, _in_panel("Run", "The seed of all random numbers.")]
NProcs = Annotated[int | None, _in_panel("Run", "Worker processes; by default one per core.")]
Scheduler = Annotated[
    str | None, _in_panel("Run", "Run on this Dask scheduler.", metavar="ADDRESS")
]
Mpi = Annotated[bool, _in_panel("Run", "Run on pyPESTO's MPI engine.", "--mpi")]
Fresh = Annotated[
    bool,
    _in_panel(
        "Run", "Start over: use no unfinished work and no earlier result in the folder.", "--fresh"
    ),
]
TimeLimit = Annotated[
    str | None,
    _in_panel(
        "Run",
        "Stop with a provisional report after this time, such as 90s, 30m or 2h.",
        metavar="TIME",
    ),
]

Rtol = Annotated[float | None, _in_panel("Solver", "The relative tolerance; 1e-8 by default.")]
Atol = Annotated[
    float | None,
    _in_panel("Solver", "The absolute tolerance; by default chosen from the sizes of the states."),
]
MaxStep = Annotated[
    float | None, _in_panel("Solver", "The longest step in time; by default chosen for the model.")
]
SolverSteps = Annotated[
    int | None, _in_panel("Solver", "The most steps of one simulation; 10000 by default.")
]

Observable = Annotated[
    list[str] | None,
    Option(metavar="ID", help='An observable, a state, or a sum such as "S + I". Repeatable.'),
]
Formula = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help='A formula such as "log(2) / k" or "auc(A, 0, 24)". Repeatable.'),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="ID=VALUE", help="Change the condition, as in dose=10. Repeatable."),
]
Doses = Annotated[
    list[str] | None,
    Option(
        "--dose",
        metavar="STATE=AMOUNT",
        help="A dose in place of the condition's own, with any of start, every, count and "
        "duration, as in gut=200,every=12,count=14. Repeatable. none gives no doses.",
    ),
]
Times = Annotated[
    str | None,
    Option(
        "--times",
        "--time",
        metavar="T,T",
        help="Times, or FIRST:LAST:COUNT. inf is the steady state.",
    ),
]
Condition = Annotated[str | None, Option(metavar="ID", help="A condition (v1) or experiment (v2).")]
Validation = Annotated[bool, Option("--validation", help="Add the noise of one new measurement.")]
Sigma = Annotated[
    float | None, Option(help="The σ for --validation, where the problem does not give it.")
]
Placeholder = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=VALUE",
        help="Fill a placeholder of an observable that the condition does not measure. Repeatable.",
    ),
]
