"""A long run's time limit, and when its provisional results are due."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic

from ..core.errors import TimeLimitReached
from ..results import ProfileResult

# The least seconds between provisional results, and the most of a run's time that they may take.
INTERVAL, SHARE = 60.0, 0.03


def deadline_after(seconds: float | None) -> float:
    return monotonic() + (math.inf if seconds is None else seconds)


def seconds_until(deadline: float) -> float:
    return max(deadline - monotonic(), 0.0)


@dataclass
class Monitor:
    deadline: float
    listener: Callable[[ProfileResult], None] | None
    # Makes a result of what is known so far. Each step of an analysis sets it anew.
    provisional: Callable[[], ProfileResult | None] = field(default=lambda: None)
    next_result_at: float = field(default_factory=lambda: deadline_after(INTERVAL))
    # How many tasks this run has computed, and how many it had at its last provisional result.
    _tasks: int = 0
    _tasks_shown: int = 0
    _is_paused: bool = False

    def after_task(self) -> None:
        self._tasks += 1
        self.check()

    def check(self) -> None:
        """Stop if the time is up, and send a provisional result if one is due.

        A run ends one task first, so that repeating it gets to the end under any limit.
        """
        if self._is_paused or not self._tasks:
            return
        now = monotonic()
        if now >= self.deadline:
            raise TimeLimitReached("The time limit was reached before the work was done.")
        is_due = self.listener and now >= self.next_result_at and self._tasks > self._tasks_shown
        if is_due and self.send_provisional():
            self._tasks_shown = self._tasks
            self.next_result_at = deadline_after(max(INTERVAL, (monotonic() - now) / SHARE))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the checks to the end of the block."""
        self._is_paused = True
        yield
        self._is_paused = False
        self.check()

    def send_provisional(self) -> ProfileResult | None:
        """Give the listener what is known so far, if anything is, and return that."""
        result = self.provisional()
        if result is not None and self.listener:
            self.listener(result)
        return result
