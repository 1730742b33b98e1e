"""What the scheduler asks of an engine."""

import abc
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import Any

from pypesto.engine import Engine, Task

from ...core.tasks import TaskFailure
from .progress import ProgressBars

Function = Callable[[Any, Any], Any]
Stream = Generator[tuple[int, Any], None, None]


class Workers(abc.ABC):
    """The workers of one scheduler. They last from stage to stage."""

    # Workers that can be stopped within a task call this while they wait. It may raise an error.
    while_waiting: Callable[[], None] = staticmethod(lambda: None)

    @abc.abstractmethod
    def stream(self, shared: Any, function: Function, arguments: Mapping[int, Any]) -> Stream:
        """Start `function(shared, argument)` in the mapping's order; yield `(key, result)`s."""

    def close(self) -> None:  # noqa: B027
        """Release the workers, without waiting for tasks."""


class StreamingEngine(Engine):
    """A pyPESTO engine that can also hand over each result as it arrives."""

    @abc.abstractmethod
    def workers(self) -> Workers:
        """Fresh workers, for the caller to close."""

    def execute(self, tasks: list[Task], progress_bar: bool | None = None) -> list[Any]:
        """Run pyPESTO's tasks, and return their results in order."""
        results: list[Any] = [None] * len(tasks)
        with (
            closing(ProgressBars(bool(progress_bar))) as bars,
            closing(self.workers()) as workers,
            closing(workers.stream(None, _execute, dict(enumerate(tasks)))) as stream,
        ):
            bars.show("Tasks", 0, len(tasks))
            for done, (index, result) in enumerate(stream, 1):
                if isinstance(result, TaskFailure):
                    raise RuntimeError(f"Task {index} could not finish: {result.reason}.")
                results[index] = result
                bars.show("Tasks", done, len(tasks))
        return results


def _execute(shared: None, task: Task) -> Any:
    return task.execute()
