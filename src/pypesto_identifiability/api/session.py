"""One call of the API: its problem, settings, workers and running cost."""

import math
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from functools import cache, cached_property, partial
from importlib.metadata import version
from typing import Any, Self, TypedDict, TypeVar

import numpy as np
import pypesto
from pypesto.engine import Engine
from pypesto.optimize import Optimizer

from ..adapters.engines.checkpoint import Checkpoint, other_work
from ..adapters.engines.scheduler import Scheduler
from ..adapters.pypesto.corrector import CorrectorOptimizer
from ..adapters.pypesto.identity import is_found_by
from ..adapters.pypesto.optimizers import PypestoSolver, rescuers
from ..adapters.pypesto.problem import read_problem
from ..adapters.variants.plain import plain_problem
from ..core.errors import InputError
from ..core.likelihood.box import Matrix, Vector, to_scaled
from ..core.likelihood.likelihood import Functions, Likelihood
from ..core.optimize.constrained import Solver
from ..core.optimize.fit import Start
from ..core.options import TraceOptions, require_count
from ..core.tasks import TaskFailure
from ..core.workspace import Workspace
from ..records.context import Analysis, Cost, ProblemInfo, Provenance
from ..records.identity import is_result_of
from ..records.report import ReportRecord, known_points
from .watch import Watch

A = TypeVar("A")
R = TypeVar("R")


class Settings(TypedDict, total=False):
    """The keywords that all public functions share.

    optimizer: any pyPESTO optimizer for the refits; by default our corrector.
    engine: any pyPESTO engine; by default one core.
    seed: decides every random draw.
    options: a `TraceOptions`.
    progress_bar: whether to show progress on standard error.
    checkpoint: a folder in which finished tasks are saved, and from which the same call resumes.
    pool: an earlier result or report, or a list of them, from whose points the search goes on.
    time_limit: the seconds after which the call stops with `TimeLimitReached`.
    on_provisional: gets the profiles that are traced so far, now and then and on an early stop.
    """

    optimizer: Optimizer | None
    engine: Engine | None
    seed: int
    options: TraceOptions | None
    progress_bar: bool
    checkpoint: str | os.PathLike[str] | None
    pool: Analysis | ReportRecord | Sequence[Analysis | ReportRecord] | None
    time_limit: float | None
    on_provisional: Callable[[Any], None] | None


class Session:
    def __init__(
        self, problem: pypesto.Problem, near: Sequence[Vector], settings: Settings
    ) -> None:
        for name in settings.keys() - Settings.__annotations__.keys():
            hint = f" Pass options=TraceOptions({name}=...)." * hasattr(TraceOptions, name)
            raise TypeError(f"There is no keyword {name!r}.{hint}")
        self._started = time.thread_time()
        self.watch = Watch(settings.get("time_limit"), settings.get("on_provisional"))
        self.problem = problem = plain_problem(problem)
        self.settings = settings
        self.options = settings.get("options") or TraceOptions()
        if not isinstance(self.options, TraceOptions):
            raise InputError(f"options must be a TraceOptions, not {self.options!r}.")
        require_count("seed", settings.get("seed") or 0, 0, math.inf)
        self.seed = int(settings.get("seed") or 0)
        optimizer = settings.get("optimizer")
        self.optimizer: Solver | None = None
        if not isinstance(optimizer, CorrectorOptimizer | None):
            self.optimizer = PypestoSolver(optimizer, self.seed)
        elif optimizer is not None and repr(optimizer) != repr(CorrectorOptimizer()):
            self.optimizer = optimizer.solver()
        self.earlier = analyses_in(settings.get("pool"))
        # More points for the pool, on the parameters' scales.
        self.known: list[Vector] = []
        self.estimation = read_problem(problem, near, self.options.simulation_seconds)
        # What, beside the problem and the settings, decides the results.
        self.job: dict[str, object] = {}
        # By design and point: the advice and the rank both read them.
        self.spectra: dict[str, dict[bytes, object]] = {}
        self.pending_fit: Callable[[], list[Start]] | None = None
        # By its id, each earlier result that was looked at, and whether it is of this problem.
        self._owned: dict[int, tuple[Analysis, bool]] = {}
        self._of_tasks = Cost()
        self._reported = Cost()

    @cached_property
    def info(self) -> ProblemInfo:
        return self.estimation.describe()

    def remark(self, text: str) -> None:
        """Say something about the input in each result."""
        self.estimation = replace(self.estimation, remarks=(*self.estimation.remarks, text))
        vars(self).pop("info", None)

    def owns(self, result: Analysis | ReportRecord) -> bool:
        """Whether an earlier result is of this very problem, and not of a relative or an edit."""
        if isinstance(result, ReportRecord):
            return all(map(self.owns, result.analyses))
        if id(result) not in self._owned:
            self._owned[id(result)] = result, is_result_of(result, self.info)
        return self._owned[id(result)][1]

    def confirm(self, what: str, text: str) -> None:
        """Refuse saved work that had another text for this, such as other values of a function."""
        if self.scheduler.remembered(what, text) != text:
            raise other_work(self.settings["checkpoint"], [what])

    def earlier_points(self, fit: Vector) -> Matrix:
        """The points of the earlier results, within the box. `fit` has the values they lack."""
        ids, box, values = self.estimation.ids, self.estimation.box, self.estimation.by_id(fit)
        linear = [
            known_points(each, ids, values | each.problem.fixed_values, paths=self.owns(each))
            for each in self.earlier
        ]
        # A value at or below 0 lies under the box of a log scale.
        scaled = [to_scaled(np.where(box.log_base, x.clip(0), x), box.log_base) for x in linear]
        points = box.clip(np.vstack([np.empty((0, len(box))), *scaled, *self.known]))
        return np.unique(points[np.isfinite(points).all(axis=1)], axis=0)

    @property
    def solver_settings(self) -> dict[str, Any]:
        """As they are now, under the names that `load_petab` takes."""
        return self.estimation.amici.error_control.settings if self.estimation.amici else {}

    @property
    def provenance(self) -> Provenance:
        optimizer = repr(self.settings["optimizer"]) if self.optimizer else "corrector"
        settings = {"optimizer": optimizer.partition(" object at ")[0], **asdict(self.options)}
        settings |= self.solver_settings
        if written := getattr(self.problem, "written", None):
            settings["solver_defaults"] = dict(written.solver_defaults)
        return Provenance(versions=_versions(), seed=self.seed, settings=settings)

    def start(self, **job: object) -> Self:
        """Ready the workers. `job` is whatever else decides the results."""
        folder, checkpoint = self.settings.get("checkpoint"), None
        if folder is not None:
            provenance = self.provenance
            fingerprint: Mapping[str, Any] = {
                "problem": [self.info.hash, *(each and f"{each:.7g}" for each in self.info.probes)],
                "seed": self.seed,
                "versions": provenance.versions,
                **provenance.settings,
                **{name: repr(value) for name, value in (self.job | job).items()},
            }
            checkpoint = Checkpoint(folder, fingerprint)
        self.scheduler = Scheduler(
            self.settings.get("engine"),
            progress_bar=bool(self.settings.get("progress_bar")),
            checkpoint=checkpoint,
            after_task=self.watch.look,
        )
        return self

    def __enter__(self) -> Self:
        self.scheduler.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.scheduler.__exit__(kind, error, traceback)
        self.watch.ended_by(error)

    def runner(self, likelihood: Likelihood, functions: Functions | None = None) -> "StageRunner":
        if amici := self.estimation.amici:
            amici.economise()
        work = amici.work if amici else 0.0
        solvers = (self.optimizer, rescuers(likelihood))
        workspace = Workspace(likelihood, functions, *solvers, self.options, self.seed, work=work)
        return StageRunner(self, workspace)

    def charge(self, tallies: Sequence["_Tally"]) -> None:
        here = _thread()
        self._of_tasks += Cost(
            objective_calls=sum(tally[0] for tally in tallies),
            gradient_calls=sum(tally[1] for tally in tallies),
            solver_seconds=sum(tally[2] for tally in tallies),
            cpu_seconds=sum(tally[3] for tally in tallies if tally[4] != here),
        )

    def take_cost(self, provisional: bool = False) -> Cost:
        """What has been spent since the last result that was not provisional."""
        own = Cost(
            **asdict(self.estimation.likelihood.meter),
            cpu_seconds=time.thread_time() - self._started,
        )
        total, before = own + self._of_tasks, self._reported
        self._reported = before if provisional else total
        return Cost(**{name: value - getattr(before, name) for name, value in total})


@dataclass(frozen=True)
class StageRunner:
    session: Session
    workspace: Workspace

    def renewed(self, **changes: Any) -> "StageRunner":
        return StageRunner(self.session, replace(self.workspace, **changes))

    def run(
        self,
        stage: str,
        function: Callable[[Workspace, A], R],
        arguments: Sequence[A],
        weights: Sequence[float] | None = None,
        arrived: Callable[[int, R | TaskFailure], None] | None = None,
    ) -> list[R | TaskFailure]:
        if not arguments:
            return []
        task: Callable[[Workspace, A], tuple[R, _Tally]] = partial(_metered, function)
        relay: Any = arrived and (lambda index, each: arrived(index, _unmetered(each)))
        scheduler = self.session.scheduler
        found = scheduler.run(stage, self.workspace, task, arguments, weights, relay, self._vet)
        self.session.charge([each[1] for each in found if not isinstance(each, TaskFailure)])
        return [_unmetered(each) for each in found]

    def _vet(self, saved: tuple[Any, "_Tally"]) -> None:
        session = self.session
        if not (
            session.estimation.is_known_by_text or is_found_by(self.workspace.likelihood, saved[0])
        ):
            raise other_work(session.settings["checkpoint"], ["problem"])

    def show(self, name: str, done: int, total: int, is_estimate: bool = False) -> None:
        self.session.scheduler.bars.show(name, done, total, is_estimate)


# The meter's three counts, the CPU time, and the thread that spent it.
_Tally = tuple[int, int, float, float, tuple[int, int]]


def _metered(
    function: Callable[[Workspace, A], R], workspace: Workspace, argument: A
) -> tuple[R, _Tally]:
    """Run a task, and take what it cost off the meter, which may be a worker's copy."""
    meter, started = workspace.likelihood.meter, time.thread_time()
    before = astuple(meter)
    meter.objective_calls, meter.gradient_calls, meter.solver_seconds = 0, 0, 0.0
    result = function(workspace, argument)
    spent = (meter.objective_calls, meter.gradient_calls, meter.solver_seconds)
    meter.objective_calls, meter.gradient_calls, meter.solver_seconds = before
    return result, (*spent, time.thread_time() - started, _thread())


def _unmetered(found: Any) -> Any:
    return found if isinstance(found, TaskFailure) else found[0]


def analyses_in(pool: object) -> list[Analysis]:
    if isinstance(pool, list | tuple):
        return [analysis for each in pool for analysis in analyses_in(each)]
    if not isinstance(pool, Analysis | ReportRecord | None):
        raise InputError(f"pool must be an earlier result or a report, not {type(pool).__name__}.")
    return pool.analyses if isinstance(pool, ReportRecord) else [pool] if pool else []


def _thread() -> tuple[int, int]:
    return os.getpid(), threading.get_ident()


@cache
def _versions() -> dict[str, str]:
    names = ("pypesto-identifiability", "pypesto", "amici", "petab", "fides", "numpy", "scipy")
    return {name: version(name) for name in names}
