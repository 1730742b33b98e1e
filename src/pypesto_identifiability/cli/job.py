"""What the commands that simulate have in common: load, check, run, save and show."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pypesto_identifiability as pid

from ..core.errors import InputError
from . import flags

if TYPE_CHECKING:
    import pypesto

    from ..results import Result


@dataclass(kw_only=True)
class Job:
    problem: flags.Problem
    out: flags.Out
    formats: flags.Formats = None
    from_result: flags.FromResult = None
    seed: flags.Seed = 0
    n_procs: flags.NProcs = None
    scheduler: flags.Scheduler = None
    mpi: flags.Mpi = False
    fresh: flags.Fresh = False
    rtol: flags.Rtol = None
    atol: flags.Atol = None
    solver_steps: flags.SolverSteps = None

    def run(self, function: Callable[..., Any], replaces: bool = False, **arguments: Any) -> None:
        """Call a function of the API, and add its result to the report in `out`.

        A result that `replaces` takes the place of the parameter profiles and ranks there.
        """
        from rich.console import Console

        from ..adapters.engines.checkpoint import clear_checkpoint
        from ..adapters.pypesto.fits import load_fit

        arguments = self._arguments() | arguments
        out, engine = self.out.expanduser(), self._engine()
        _require_writable(out)
        with Console(stderr=True).status(
            "Loading the problem; a new model takes a minute to compile"
        ):
            problem = pid.load_petab(
                self.problem, rtol=self.rtol, atol=self.atol, solver_steps=self.solver_steps
            )
        kept = _kept_sections(out, problem, replaces)
        fit = load_fit(problem, self.from_result) if self.from_result else self._planned_fit()
        saved_work = out / ".resume"
        if self.fresh:
            clear_checkpoint(saved_work)
        try:
            result = function(
                problem,
                fit,
                engine=engine,
                seed=self.seed,
                progress_bar=True,
                checkpoint=saved_work,
                **arguments,
            )
        except KeyboardInterrupt:
            print("Stopped. The same command goes on from here.", file=sys.stderr)
            sys.exit(130)
        report = pid.Report.of(result, *kept)
        save_and_show(report, result, out, self.formats, getattr(fit, "result", fit))
        clear_checkpoint(saved_work)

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

    def _arguments(self) -> dict[str, Any]:
        options = pid.TraceOptions(max_steps=self.max_steps, challenges=self.challenges)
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


def save_and_show(
    report: "pid.Report",
    shown: "Result",
    out: Path,
    formats: Sequence[str] | None,
    fit: "pypesto.Result | None" = None,
) -> None:
    from ..export.text import print_result

    report.save(out, fit, formats=[str(each) for each in formats or ["png"]])
    print_result(shown)
    print(f"\nThe report is {out / 'report.html'}")


def _require_writable(out: Path) -> None:
    """Find out now, not after the work, and without leaving a folder behind."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        reason = error.strerror if nearest.is_dir() else f"{nearest} is a file"
        raise InputError(f"The output folder {out} cannot be written: {reason}.") from error


def _kept_sections(out: Path, problem: "pypesto.Problem", replaces: bool) -> list[Any]:
    """What the report in `out` holds that the new one must keep."""
    from ..adapters.pypesto.problem import read_problem

    if not (out / "report.json").exists():
        return []
    earlier = pid.Report.load(out)
    added = [
        *(each for each in earlier.profiles if each.predictions),
        *earlier.bands,
        *earlier.regions,
    ]
    if earlier.problem.hash == read_problem(problem).describe().hash:
        return added if replaces else earlier.sections
    if replaces and not added:
        return []
    raise InputError(
        f"{out} holds results on another problem, {earlier.problem.name!r}, or on this one before "
        "it was changed. Choose another folder, or delete its report.json."
    )
