"""The groups of flags that commands share, and the arguments of the API that they stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pypesto_identifiability as pid

from ..core.errors import InputError
from . import flags
from .parsing import parse_assignments, parse_dropped

if TYPE_CHECKING:
    import pypesto


@dataclass(frozen=True, kw_only=True)
class ProblemFlags:
    """Those of every command that simulates."""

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

    def load_problem(self, remarks: Sequence[str] = ()) -> "pypesto.Problem":
        """With its changes, and with the `remarks` on the command's other input."""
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
        problem.remarks += tuple(remarks)
        return problem

    def engine(self) -> "pypesto.engine.Engine":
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

    def analysis_keywords(self) -> dict[str, Any]:
        return {}

    def default_fit(self) -> "pid.Multistart | None":
        """What the function gets without --from-result."""
        return None


@dataclass(frozen=True, kw_only=True)
class AnalysisFlags(ProblemFlags):
    """Those of every command that stands on a fit and a threshold."""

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

    def analysis_keywords(self) -> dict[str, Any]:
        options = pid.TraceOptions(
            max_steps=self.max_steps,
            challenges=self.challenges,
            budget=self.budget,
            points=self.points,
        )
        return {"threshold": self.make_threshold(), "options": options}

    def default_fit(self) -> "pid.Multistart":
        return pid.Multistart(self.starts)

    def make_threshold(self) -> "pid.Threshold":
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
