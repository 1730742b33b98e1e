"""Progress on standard error: how much is done, and how long the rest will take."""

import time
from dataclasses import dataclass
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

# Seconds between drawings on a terminal, and between lines in a log.
_BETWEEN_DRAWS, _BETWEEN_LINES = 0.05, 60.0


@dataclass
class _Row:
    task: TaskID
    # When the pace began to be measured, and how much was done by then.
    since: float
    done: int


class ProgressBars:
    """Draws from the calling thread: a drawing thread could hold a lock at a fork."""

    def __init__(self, enabled: bool):
        self._enabled, self._drawn_at = enabled, time.monotonic()
        self._rows: dict[str, _Row] = {}
        # Whether results come from saved work, which says nothing about the pace.
        self.replaying = False
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[text]}", markup=False),
            console=Console(stderr=True),
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def show(self, name: str, done: int, total: int, is_estimate: bool = False) -> None:
        """Set a row. An estimated total is not shown, since it changes."""
        if not self._enabled:
            return
        now, console = time.monotonic(), self._progress.console
        if name not in self._rows:
            self._progress.start()
            self._rows[name] = _Row(self._progress.add_task(name, text=""), now, done)
        row = self._rows[name]
        if self.replaying or done < row.done:
            row.since, row.done = now, done
        text = f"{done} done" if is_estimate else f"{done}/{total}"
        if row.done < done < total:
            left = (now - row.since) * (total - done) / (done - row.done)
            text += f", about {timedelta(seconds=round(left))} left"
        self._progress.update(row.task, completed=done, total=total, text=text)
        if now - self._drawn_at > (_BETWEEN_DRAWS if console.is_terminal else _BETWEEN_LINES):
            self._drawn_at = now
            self._progress.refresh()
            if not console.is_terminal:
                console.out(f"{name}: {text}")

    def hide(self, name: str) -> None:
        if row := self._rows.pop(name, None):
            self._progress.remove_task(row.task)

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()
