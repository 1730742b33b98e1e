"""A progress bar for each stage."""

import time

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)

_SECONDS_BETWEEN_DRAWS = 0.05


class ProgressBars:
    """Draws on stderr from the calling thread: a drawing thread could hold a lock at a fork."""

    def __init__(self, enabled: bool):
        self._enabled = enabled
        self._rows: dict[str, TaskID] = {}
        self._totals: dict[str, int] = {}
        self._drawn_at = 0.0
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def add(self, stage: str, total: int, done: int) -> None:
        """Announce tasks. A stage that comes again extends its bar."""
        if not self._enabled:
            return
        if stage not in self._rows:
            self._progress.start()
            self._rows[stage] = self._progress.add_task(stage)
        self._totals[stage] = self._totals.get(stage, 0) + total
        self._progress.update(
            self._rows[stage], total=self._totals[stage], advance=done, refresh=True
        )

    def advance(self, stage: str) -> None:
        if not self._enabled:
            return
        self._progress.advance(self._rows[stage])
        if time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_DRAWS:
            self._progress.refresh()
            self._drawn_at = time.monotonic()

    def close(self) -> None:
        if self._rows:
            self._progress.stop()
