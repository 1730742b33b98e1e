"""What stands in for the result of a task that could not finish."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TaskFailure:
    """A task whose worker died, and died again when the task was retried."""

    reason: str
