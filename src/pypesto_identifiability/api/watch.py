"""A long run's time limit, and its provisional results."""

import math
from collections.abc import Callable
from numbers import Real
from time import monotonic
from typing import Any

from ..core.errors import InputError, TimeLimitReached

# The least seconds between provisional results, and the most of a run's time that they may take.
INTERVAL, SHARE = 30.0, 0.03


class Watch:
    def __init__(self, limit: float | None, listener: Callable[[Any], None] | None) -> None:
        if limit is not None and not (isinstance(limit, Real) and limit >= 0):
            raise InputError(f"The time limit must be at least 0 seconds, not {limit!r}.")
        self._deadline = monotonic() + (math.inf if limit is None else limit)
        self._listener, self._due = listener, monotonic() + INTERVAL
        # What is known so far, if anything is.
        self.provisional: Callable[[], Any] = lambda: None

    def look(self) -> None:
        """Between two tasks: stop if the time is up, and tell the listener if that is due."""
        now = monotonic()
        if now >= self._deadline:
            raise TimeLimitReached("The time limit was reached before the work was done.")
        if self._listener and now >= self._due and self._told():
            self._due = monotonic() + max(INTERVAL, (monotonic() - now) / SHARE)

    def ended_by(self, error: BaseException | None) -> None:
        if isinstance(error, TimeLimitReached):
            error.result = self._told()
        elif isinstance(error, KeyboardInterrupt) and self._listener:
            self._told()

    def _told(self) -> Any:
        result = self.provisional()
        if result is not None and self._listener:
            self._listener(result)
        return result
