"""The arguments and flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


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


def _in(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, case_sensitive=False, **more)


Problem = Annotated[Path, Argument(metavar="PROBLEM.yaml", help="A PEtab problem, v1 or v2.")]
Out = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder for the report.")]
Formats = Annotated[
    list[FigureFormat] | None,
    Option(
        "--format", case_sensitive=False, help="The figures' format, png unless given. Repeatable."
    ),
]
Parameters = Annotated[str | None, Option(metavar="ID,ID", help="By default all estimated ones.")]

Fix = Annotated[
    list[str] | None, _in("Changes", "Fix a parameter. Repeatable.", metavar="ID=VALUE")
]
Free = Annotated[
    list[str] | None, _in("Changes", "Estimate a fixed one. Repeatable.", metavar="ID=LOW:HIGH")
]
Bounds = Annotated[
    list[str] | None, _in("Changes", "Move its bounds. Repeatable.", metavar="ID=LOW:HIGH")
]
KnownLimit = Annotated[
    list[str] | None,
    _in("Changes", "Its bounds are facts, and open no other interval. Repeatable.", metavar="ID"),
]
Drop = Annotated[
    list[str] | None,
    _in("Changes", "Leave out a data set, observable or condition. Repeatable.", metavar="ID"),
]
Add = Annotated[
    list[Path] | None, _in("Changes", "Add measurement rows. Repeatable.", metavar="ROWS.tsv")
]

Threshold = Annotated[ThresholdName, _in("Threshold", "What you assume about the noise.")]
Level = Annotated[float, _in("Threshold", "The confidence level.")]
Bootstrap = Annotated[
    BootstrapName | None, _in("Threshold", "The bootstrap's kind, parametric unless given.")
]
Replicates = Annotated[int | None, _in("Threshold", "The bootstrap's size, 199 unless given.")]
BlockLength = Annotated[int | None, _in("Threshold", "For the residual bootstrap: rows per block.")]

Starts = Annotated[int, _in("Fit", "The multistart's size. 0 only polishes the nominal values.")]
FromResult = Annotated[
    Path | None,
    _in("Fit", "Start from this fit or report, also a related problem's.", metavar="FIT.h5|DIR"),
]
Challenges = Annotated[
    int, _in("Fit", "Refit each closed end from at least so many random starts.")
]
Budget = Annotated[float, _in("Fit", "Scales the search for better fits and wider intervals.")]
Points = Annotated[int, _in("Fit", "The points on a side of a profile that is a parabola.")]
MaxSteps = Annotated[int, _in("Fit", "The most points on one side of a profile.")]

Seed = Annotated[int, _in("Run", "Decides every random draw.")]
NProcs = Annotated[int | None, _in("Run", "Worker processes; by default one per core.")]
Scheduler = Annotated[str | None, _in("Run", "Run on this Dask scheduler.", metavar="ADDRESS")]
Mpi = Annotated[bool, _in("Run", "Run on pyPESTO's MPI engine.", "--mpi")]
Fresh = Annotated[bool, _in("Run", "Use no saved work, and not the folder's pool.", "--fresh")]
TimeLimit = Annotated[
    str | None,
    _in("Run", "Stop with a provisional report after 90 (seconds), 30m or 2h.", metavar="TIME"),
]

Rtol = Annotated[float | None, _in("Solver", "The relative tolerance, 1e-8 unless given.")]
Atol = Annotated[
    float | None,
    _in("Solver", "The absolute tolerance. Unless given, it follows the states' sizes."),
]
MaxStep = Annotated[
    float | None, _in("Solver", "The longest step in time. Unless given, as the model needs.")
]
SolverSteps = Annotated[
    int | None, _in("Solver", "The most steps of one simulation, 10000 unless given.")
]

Observable = Annotated[
    list[str] | None,
    Option(metavar="ID", help='An observable, a state, or a sum such as "S + I". Repeatable.'),
]
Formula = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help='Such as "log(2) / k" or "auc(A, 0, 24)". Repeatable.'),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="ID=VALUE", help="Change the condition, as in dose=10. Repeatable."),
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
Sigma = Annotated[float | None, Option(help="That noise's σ, where the problem does not give it.")]
Placeholder = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=VALUE", help="For an observable not measured in the condition. Repeatable."
    ),
]
