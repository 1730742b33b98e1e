"""A long run's time limit, and its provisional results."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from ..core.errors import TimeLimitReached
from ..results import ProfileResult

# The least seconds between provisional results, and the most of a run's time that they may take.
INTERVAL, SHARE = 30.0, 0.03


def deadline_after(seconds: float | None) -> float:
    return monotonic() + (math.inf if seconds is None else seconds)


def seconds_until(deadline: float) -> float:
    return max(deadline - monotonic(), 0.0)


@dataclass
class Monitor:
    deadline: float
    listener: Callable[[ProfileResult], None] | None
    # Makes a result of what is known so far. The step that traces profiles sets it.
    provisional: Callable[[], ProfileResult | None] = field(default=lambda: None)
    next_result_at: float = field(default_factory=lambda: deadline_after(INTERVAL))

    def check(self) -> None:
        """Between two tasks: stop if the time is up, and send a provisional result if it is due."""
        now = monotonic()
        if now >= self.deadline:
            raise TimeLimitReached("The time limit was reached before the work was done.")
        if self.listener and now >= self.next_result_at and self.send_provisional():
            self.next_result_at = deadline_after(max(INTERVAL, (monotonic() - now) / SHARE))

    def send_provisional(self) -> ProfileResult | None:
        """Give the listener what is known so far, if anything is, and return that."""
        result = self.provisional()
        if result is not None and self.listener:
            self.listener(result)
        return result
