"""Runs the stages of one analysis on any pyPESTO engine."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any, NoReturn, Self, TypeVar

from pypesto.engine import Engine, MultiProcessEngine, MultiThreadEngine, SingleCoreEngine

from ...core.errors import InputError
from ...core.tasks import TaskFailure
from .base import StreamingEngine, Workers
from .blas import one_blas_thread
from .checkpoint import Checkpoint
from .process import ProcessEngine
from .progress import ProgressBars
from .stock import EngineWorkers, InlineWorkers, MPIWorkers, ThreadWorkers

S = TypeVar("S")
A = TypeVar("A")
R = TypeVar("R")


class Scheduler:
    """A context manager that holds the workers, the progress bars and the saved work."""

    def __init__(
        self,
        engine: Engine | None,
        *,
        progress_bar: bool = False,
        checkpoint: Checkpoint | None = None,
        after_task: Callable[[], None] = lambda: None,
        while_waiting: Callable[[], None] = lambda: None,
    ):
        """`after_task` is called when a task that was computed, and not replayed, is saved.

        `while_waiting` is called now and then between those, if the workers can be interrupted.
        """
        if engine is not None and not isinstance(engine, Engine):
            raise InputError(
                f"engine must be a pyPESTO engine, such as ProcessEngine(), not {engine!r}."
            )
        self._engine = engine
        self._progress_bar = progress_bar
        self._checkpoint = checkpoint
        self._after_task = after_task
        self._while_waiting = while_waiting

    def __enter__(self) -> Self:
        self._journal = self._checkpoint.journal() if self._checkpoint else None
        with ExitStack() as stack:
            stack.enter_context(one_blas_thread())
            self.bars = stack.enter_context(closing(ProgressBars(self._progress_bar)))
            self._workers = stack.enter_context(closing(_workers_of(self._engine)))
            self._workers.while_waiting = self._while_waiting
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def remembered(self, name: str, value: R) -> R:
        """The value; or, in a run that resumes, the one that it had at this point."""
        if not self._journal:
            return value
        saved = self._journal.begin(name, Scheduler.remembered, [None])
        if not saved:
            self._journal.save(0, value)
        return saved.get(0, value)

    def refuse_saved_work(self, difference: str) -> NoReturn:
        """Stop, since something that was saved has turned out to be of another run."""
        assert self._checkpoint is not None
        raise self._checkpoint.refusal([difference])

    def run(
        self,
        stage: str,
        shared: S,
        function: Callable[[S, A], R],
        arguments: Sequence[A],
        weights: Sequence[float] | None = None,
        arrived: Callable[[int, R | TaskFailure], None] | None = None,
        check_saved: Callable[[R], None] = lambda saved: None,
    ) -> list[R | TaskFailure]:
        """`function(shared, argument)` for each argument, in their order; heavier ones start first.

        Workers keep the copy of `shared` that they got first, so it must not change between calls.
        An exception in `function` is raised here. `arrived` gets each index and result as it comes,
        and shows the progress in place of the stage's own row. `check_saved` gets each saved result
        before it is used, and may raise an error.
        """
        count = len(arguments)
        if weights is not None and len(weights) != count:
            raise ValueError(f"There are {len(weights)} weights for {count} tasks.")
        if count == 0:
            return []
        results: dict[int, Any] = {}

        def take(index: int, result: Any) -> None:
            results[index] = result
            if arrived:
                arrived(index, result)
            else:
                self.bars.show(stage, len(results), count)

        saved = self._journal.begin(stage, function, arguments) if self._journal else {}
        for result in saved.values():
            check_saved(result)
        self.bars.replaying = True
        if not arrived:
            self.bars.show(stage, 0, count)
        for index, result in saved.items():
            take(index, result)
        self.bars.replaying = False

        order = [index for index in range(count) if index not in results]
        if weights is not None:
            order.sort(key=weights.__getitem__, reverse=True)
        if order:
            waiting = {index: arguments[index] for index in order}
            with closing(self._workers.stream(shared, function, waiting)) as stream:
                for index, result in stream:
                    if self._journal and not isinstance(result, TaskFailure):
                        self._journal.save(index, result)
                    take(index, result)
                    self._after_task()
        if not arrived:
            self.bars.hide(stage)
        return [results[index] for index in range(count)]


def _workers_of(engine: Engine | None) -> Workers:
    """pyPESTO's engines hand over nothing before the last task ends, so only their settings are
    used. A subclass may do more than its parent, and is asked to execute the tasks itself.
    """
    cls = type(engine)
    if engine is None or cls is SingleCoreEngine:
        return InlineWorkers()
    if isinstance(engine, StreamingEngine):
        return engine.workers()
    if cls is MultiThreadEngine:
        return ThreadWorkers(engine.n_threads)
    if cls is MultiProcessEngine:
        return ProcessEngine(engine.n_procs, engine.method).workers()
    # By name, since importing it would start MPI.
    if (cls.__module__, cls.__name__) == ("pypesto.engine.mpi_pool", "MPIPoolEngine"):
        return MPIWorkers()
    return EngineWorkers(engine)
