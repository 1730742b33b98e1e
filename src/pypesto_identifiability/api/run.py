"""What changes while a call runs: its workers, its checkpoint and the account of its cost."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass, field, replace
from functools import partial
from hashlib import sha256
from typing import Any, TypeVar

import numpy as np

from ..adapters.engines.checkpoint import open_checkpoint
from ..adapters.engines.scheduler import Scheduler
from ..adapters.pypesto.identity import is_found_by
from ..adapters.pypesto.optimizers import fallback_optimizers
from ..core.combinations.finder import Scalings
from ..core.errors import TimeLimitReached
from ..core.likelihood.likelihood import Functions, Likelihood
from ..core.rank import Rank, Spectrum
from ..core.tasks import TaskFailure
from ..core.workspace import Workspace
from ..records.context import Cost
from .context import Context
from .monitor import Monitor

A = TypeVar("A")
R = TypeVar("R")


@dataclass
class Run:
    """One call under way. `start_run` makes one."""

    context: Context
    scheduler: Scheduler
    monitor: Monitor
    # The ids of the parameters that a provisional result is to list, traced or not.
    to_profile: Sequence[str] = ()
    task_cost: Cost = field(default_factory=Cost)
    # The part of the cost that a result of this call already shows.
    reported_cost: Cost = field(default_factory=Cost)
    # By design, since several steps read them: the rank, the spectrum at its first point, and the
    # exact scalings.
    ranks: dict[str, Rank | None] = field(default_factory=dict)
    spectra: dict[str, Spectrum | None] = field(default_factory=dict)
    scalings: dict[str, Scalings] = field(default_factory=dict)

    def will_profile(self, chosen: Sequence[int] | None) -> None:
        self.to_profile = self.context.ids_at(chosen) if chosen else self.context.estimation.ids

    def runner(self, likelihood: Likelihood, functions: Functions | None = None) -> "StageRunner":
        """What the core needs to run tasks on a likelihood."""
        context = self.context
        if amici := context.estimation.amici:
            amici.choose_shortcuts()
        workspace = Workspace(
            likelihood,
            functions,
            context.optimizer,
            fallback_optimizers(likelihood),
            context.options,
            context.seed,
            work=amici.work if amici else 0.0,
        )
        return StageRunner(self, workspace)

    def take_cost(self, provisional: bool = False) -> Cost:
        """What has been spent since the last result. A provisional one shows all of the run."""
        own = Cost(
            **asdict(self.context.estimation.likelihood.meter),
            cpu_seconds=time.thread_time() - self.context.cpu_seconds_before,
        )
        total, before = own + self.task_cost, self.reported_cost
        if provisional:
            return total
        self.reported_cost = total
        return Cost(**{name: value - getattr(before, name) for name, value in total})


@contextmanager
def start_run(context: Context, name: str, **arguments: object) -> Iterator[Run]:
    """Start the workers and open the checkpoint, for the function `name`.

    `arguments` are those that decide its results and are not in the context.
    """
    settings, checkpoint = context.settings, None
    if (folder := settings.get("checkpoint")) is not None:
        checkpoint = open_checkpoint(folder, _fingerprint(context, name, arguments))
    monitor = Monitor(context.deadline, settings.get("on_provisional"))
    try:
        with Scheduler(
            settings.get("engine"),
            progress_bar=bool(settings.get("progress_bar")),
            checkpoint=checkpoint,
            after_task=monitor.after_task,
            while_waiting=monitor.check,
        ) as scheduler:
            yield Run(context, scheduler, monitor)
    except TimeLimitReached as stop:
        stop.result = monitor.send_provisional()
        raise
    except KeyboardInterrupt:
        if monitor.listener:
            monitor.send_provisional()
        raise


def _fingerprint(context: Context, name: str, arguments: Mapping[str, object]) -> dict[str, Any]:
    """All that decides the results of a run. Saved work serves only a run with the same."""
    info, provenance = context.info, context.provenance
    return {
        "function": name,
        "problem": [info.hash, *(each and f"{each:.7g}" for each in info.probes)],
        "starts": sha256(np.array([start.x for start in context.starts]).tobytes()).hexdigest(),
        "threshold": repr(context.threshold),
        "seed": context.seed,
        "versions": provenance.versions,
        **provenance.settings,
        **{key: repr(value) for key, value in arguments.items()},
    }


# The meter's three counts, the CPU seconds, and the process and thread that spent them. It is saved
# with each task, where a plain tuple takes less room than a named one.
_TaskCost = tuple[int, int, float, float, tuple[int, int]]


@dataclass(frozen=True)
class StageRunner:
    """The core's `Runner`: it gives tasks to the scheduler, and books what they cost."""

    owner: Run
    workspace: Workspace

    def renewed(self, **changes: Any) -> "StageRunner":
        return StageRunner(self.owner, replace(self.workspace, **changes))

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
        task: Callable[[Workspace, A], tuple[R, _TaskCost]] = partial(_with_cost, function)
        relay: Any = arrived and (lambda index, each: arrived(index, _without_cost(each)))
        found = self.owner.scheduler.run(
            stage, self.workspace, task, arguments, weights, relay, self._check_saved
        )
        costs = [each[1] for each in found if not isinstance(each, TaskFailure)]
        self.owner.task_cost += _total(costs)
        return [_without_cost(each) for each in found]

    def show(self, name: str, done: int, total: int, is_estimate: bool = False) -> None:
        self.owner.scheduler.bars.show(name, done, total, is_estimate)

    def _check_saved(self, saved: tuple[Any, _TaskCost]) -> None:
        """A model that is code may have been edited where its hash does not look."""
        is_known_by_text = self.owner.context.estimation.is_known_by_text
        if not (is_known_by_text or is_found_by(self.workspace.likelihood, saved[0])):
            self.owner.scheduler.refuse_saved_work("problem")


def _with_cost(
    function: Callable[[Workspace, A], R], workspace: Workspace, argument: A
) -> tuple[R, _TaskCost]:
    """Run a task, and take what it cost off the meter, which may be a worker's copy."""
    meter, started = workspace.likelihood.meter, time.thread_time()
    before = astuple(meter)
    meter.objective_calls, meter.gradient_calls, meter.solver_seconds = 0, 0, 0.0
    result = function(workspace, argument)
    spent = (meter.objective_calls, meter.gradient_calls, meter.solver_seconds)
    meter.objective_calls, meter.gradient_calls, meter.solver_seconds = before
    return result, (*spent, time.thread_time() - started, _this_worker())


def _without_cost(found: Any) -> Any:
    return found if isinstance(found, TaskFailure) else found[0]


def _total(costs: Sequence[_TaskCost]) -> Cost:
    total, here = Cost(), _this_worker()
    for objective_calls, gradient_calls, solver_seconds, cpu_seconds, worker in costs:
        total += Cost(
            objective_calls=objective_calls,
            gradient_calls=gradient_calls,
            solver_seconds=solver_seconds,
            # This thread's own clock already counts the tasks that it ran.
            cpu_seconds=0.0 if worker == here else cpu_seconds,
        )
    return total


def _this_worker() -> tuple[int, int]:
    return os.getpid(), threading.get_ident()
