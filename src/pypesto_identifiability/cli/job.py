"""What the commands that simulate have in common: load, check, run, save and show."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pypesto_identifiability as pid

from ..core.errors import InputError, TimeLimitReached
from ..core.paths import user_path
from . import flags
from .parsing import parse_assignments, parse_dropped, parse_duration

if TYPE_CHECKING:
    import pypesto

    from ..records.context import ProblemInfo

# The flags that say where and how a command runs, and not what it computes.
_INCIDENTAL = {
    "problem",
    "out",
    "formats",
    "from_result",
    "n_procs",
    "scheduler",
    "mpi",
    "fresh",
    "time_limit",
}


@dataclass(kw_only=True)
class Job:
    problem: flags.Problem
    out: flags.Out
    formats: flags.Formats = None
    from_result: flags.FromResult = None
    fix: flags.Fix = None
    free: flags.Free = None
    bounds: flags.Bounds = None
    known_limit: flags.KnownLimit = None
    drop: flags.Drop = None
    add: flags.Add = None
    seed: flags.Seed = 0
    n_procs: flags.NProcs = None
    scheduler: flags.Scheduler = None
    mpi: flags.Mpi = False
    fresh: flags.Fresh = False
    time_limit: flags.TimeLimit = None
    rtol: flags.Rtol = None
    atol: flags.Atol = None
    solver_steps: flags.SolverSteps = None
    max_step: flags.MaxStep = None
    # On input other than the problem.
    remarks: list[str] = field(default_factory=list, init=False)
    # Whether the function can do more with an earlier report than start from its fit.
    takes_report: ClassVar[bool] = False

    def run(self, function: Callable[..., Any], **arguments: Any) -> None:
        """Call a function of the API, and add its result to the report in `out`."""
        from ..adapters.engines.checkpoint import clear_checkpoint
        from ..adapters.pypesto.problem import read_problem
        from .given import Given, read_given

        arguments = self._arguments() | arguments
        deadline = time.monotonic() + parse_duration(self.time_limit)
        out, engine = writable_folder(self.out), self._engine()
        problem = self._load()
        info, given = read_problem(problem).describe(), Given(self._planned_fit(), [])
        if self.from_result:
            given = read_given(self.from_result, problem, info, self.takes_report)
        fit = given.fit if given.is_own else None
        saved_work = out / ".resume" / self._name(function, problem, info, given.fit, arguments)
        if self.fresh:
            clear_checkpoint(saved_work)
        try:
            result = function(
                problem,
                given.fit,
                engine=engine,
                seed=self.seed,
                progress_bar=True,
                checkpoint=saved_work,
                pool=given.pool + ([] if self.fresh else self._earlier(out, info)),
                time_limit=max(deadline - time.monotonic(), 0.0),
                on_provisional=lambda part: _save(_with_command(part), out, self.formats, fit),
                **arguments,
            )
            self._finish(result, out, fit)
        except TimeLimitReached as stop:
            if stop.result is not None:
                print(f"{stop.result}\n\nThe provisional report is {out / 'report.html'}")
            print(f"{stop} The same command goes on from here.", file=sys.stderr)
            return
        except KeyboardInterrupt:
            print("Stopped. The same command goes on from here.", file=sys.stderr)
            sys.exit(130)
        clear_checkpoint(saved_work)
        # Unless another command still has work in it.
        with suppress(OSError):
            saved_work.parent.rmdir()

    def _load(self) -> "pypesto.Problem":
        from rich.console import Console

        changes: dict[str, Any] = {
            "fix": parse_assignments(self.fix, "--fix", 1),
            "free": parse_assignments(self.free, "--free", 2),
            "bounds": parse_assignments(self.bounds, "--bounds", 2),
            "drop": parse_dropped(self.drop),
            "add": self.add,
            "known_limits": self.known_limit,
        }
        with Console(stderr=True).status(
            "Loading the problem; a new model takes a minute to compile"
        ):
            problem = pid.load_petab(
                self.problem,
                rtol=self.rtol,
                atol=self.atol,
                solver_steps=self.solver_steps,
                max_step=self.max_step,
            )
            problem = pid.variant(problem, **changes) if any(changes.values()) else problem
        problem.remarks += tuple(self.remarks)
        return problem

    def _earlier(self, out: Path, info: "ProblemInfo") -> list[Any]:
        """The folder's results, if their search was on this problem."""
        with suppress(InputError):  # saving deals with a report that is missing or damaged
            earlier = pid.Report.load(out)
            if earlier.is_of(info):
                return earlier.analyses
        return []

    def _finish(self, result: Any, out: Path, fit: Any) -> None:
        show_and_save(result, out, self.formats, fit)

    def _name(
        self,
        function: Callable[..., Any],
        problem: "pypesto.Problem",
        info: "ProblemInfo",
        fit: Any,
        arguments: object,
    ) -> str:
        """The same for the same work, wherever it runs, so that each command resumes its own."""
        from ..adapters.pypesto.fits import read_starts

        chosen = {name: value for name, value in vars(self).items() if name not in _INCIDENTAL}
        given = (
            [start.x.tolist() for start in read_starts(problem, fit)] if self.from_result else None
        )
        what = info.hash, problem.x_guesses.tolist()
        text = repr((what, chosen, given, arguments))
        return f"{function.__name__}-{sha256(text.encode()).hexdigest()[:12]}"

    def _arguments(self) -> dict[str, Any]:
        return {}

    def _planned_fit(self) -> Any:
        return None

    def _engine(self) -> "pypesto.engine.Engine":
        if sum((self.n_procs is not None, self.scheduler is not None, self.mpi)) > 1:
            raise InputError("Give only one of --n-procs, --scheduler and --mpi.")
        if self.scheduler is not None:
            return pid.DaskEngine(self.scheduler)
        if not self.mpi:
            return pid.ProcessEngine(self.n_procs)
        try:
            from pypesto.engine.mpi_pool import MPIPoolEngine
        except (ImportError, RuntimeError) as error:
            raise InputError(
                f"--mpi needs mpi4py (the extra `mpi`) and an MPI library: {error}"
            ) from error
        return MPIPoolEngine()


@dataclass(kw_only=True)
class Analysis(Job):
    """A job that stands on a fit and a threshold."""

    threshold: flags.Threshold
    level: flags.Level = 0.95
    bootstrap: flags.Bootstrap = None
    replicates: flags.Replicates = None
    block_length: flags.BlockLength = None
    starts: flags.Starts = 20
    challenges: flags.Challenges = 0
    max_steps: flags.MaxSteps = 200
    budget: flags.Budget = 1.0
    points: flags.Points = 3

    def _arguments(self) -> dict[str, Any]:
        options = pid.TraceOptions(
            max_steps=self.max_steps,
            challenges=self.challenges,
            budget=self.budget,
            points=self.points,
        )
        return {"threshold": self._threshold(), "options": options}

    def _planned_fit(self) -> Any:
        from ..api.fit import Multistart

        return Multistart(self.starts)

    def _threshold(self) -> "pid.Threshold":
        given = {"replicates": self.replicates, "block_length": self.block_length}
        settings: dict[str, Any] = {
            name: value for name, value in given.items() if value is not None
        }
        if self.threshold != "bootstrap":
            if settings or self.bootstrap:
                raise InputError(
                    "--bootstrap, --replicates and --block-length go with --threshold bootstrap."
                )
            return (pid.Threshold.beale if self.threshold == "beale" else pid.Threshold.chi_square)(
                self.level
            )
        if self.block_length is not None and self.bootstrap != "residual":
            raise InputError("--block-length goes with --bootstrap residual.")
        kinds = {"residual": pid.ResidualBootstrap, "wild": pid.WildBootstrap}
        bootstrap = kinds.get(self.bootstrap or "", pid.ParametricBootstrap)(**settings)
        return pid.Threshold.bootstrap_calibrated(bootstrap, self.level)


def _with_command(unfinished: Any) -> Any:
    """So that the report can say how to go on."""
    provenance = unfinished.provenance.model_copy(update={"command": sys.argv[1:]})
    return unfinished.model_copy(update={"provenance": provenance})


def _save(result: Any, out: Path, formats: Sequence[str] | None, fit: Any) -> None:
    formats = [str(each) for each in formats or ["png"]]
    pid.Report.of(result).save(out, getattr(fit, "result", fit), formats=formats)


def show_and_save(result: Any, out: Path, formats: Sequence[str] | None, fit: Any = None) -> None:
    """Neither a full disk nor a closed pipe keeps the result from the other."""
    from ..export.text import print_result

    try:
        print_result(result.view)
        sys.stdout.flush()
    finally:
        _save(result, out, formats, fit)
    print(f"\nThe report is {out / 'report.html'}")


def writable_folder(given: Path) -> Path:
    """Find out now, not after the work, and without leaving a folder behind."""
    out = user_path(given)
    nearest = next(folder for folder in (out, *out.absolute().parents) if os.path.lexists(folder))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        reason = error.strerror if nearest.is_dir() else f"{nearest} is no folder"
        raise InputError(f"The output folder {out} cannot be written: {reason}.") from error
    return out
