"""Finished tasks on disk, so that a run can go on where it stopped.

Each run appends to a log of its own, so runs never write to the same file. A line is
`checksum key JSON`, and counts only if it is whole. The first line holds the fingerprint.
"""

import hashlib
import json
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from ...core.errors import InputError
from ...core.paths import user_path
from .codec import decode, digests, encode

logger = logging.getLogger(__name__)

_SUFFIX = ".pypesto-ident-tasks"
_PART = ".pypesto-ident-part"
_FINGERPRINT = "fingerprint"

Folder: TypeAlias = str | os.PathLike[str]


class Checkpoint:
    """A folder of saved tasks, for the one problem and settings that `fingerprint` describes."""

    def __init__(self, folder: Folder, fingerprint: Mapping[str, Any]):
        self.folder = user_path(folder).absolute()
        self._fingerprint = _as_text(fingerprint)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for log in _logs(self.folder):
                key, text = next(_read(log), (None, ""))
                if key == _FINGERPRINT and text != self._fingerprint:
                    raise self.refusal(self._differences(json.loads(text)))
        except OSError as error:
            raise InputError(f"Work cannot be saved in {self.folder}: {error}") from error

    def clear(self) -> None:
        """Remove the saved tasks."""
        clear_checkpoint(self.folder)

    def journal(self) -> "Journal":
        """Begin a run."""
        return Journal(self.folder, self._fingerprint)

    def refusal(self, differences: Sequence[str]) -> InputError:
        """The error for saved work that was done for something else."""
        return InputError(
            f"{self.folder} holds the saved work of another run, which differs in: "
            f"{', '.join(differences)}. To resume it, repeat that run unchanged. To start over, "
            "use another folder, delete this one, or give the command --fresh."
        )

    def _differences(self, saved: dict[str, Any]) -> list[str]:
        now = json.loads(self._fingerprint)
        differences = []
        for name in sorted(saved.keys() | now.keys()):
            old, new = (
                json.dumps(each[name]) if name in each else "unset" for each in (saved, now)
            )
            if old != new:
                short = max(len(old), len(new)) <= 40
                differences.append(f"{name} ({old} then, {new} now)" if short else name)
        return differences


@dataclass(frozen=True)
class SharedCheckpoints:
    """A folder for the checkpoints of any runs, each in a subfolder named after its fingerprint."""

    folder: Path
    # Whether a run first discards its saved work.
    fresh: bool = False
    prefix: str = ""
    _opened: list[Path] = field(default_factory=list)

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    def open(self, fingerprint: Mapping[str, Any]) -> Checkpoint:
        subfolder = self.folder / f"{self.prefix}{_digest(_as_text(fingerprint))[:12]}"
        if self.fresh:
            clear_checkpoint(subfolder)
        self._opened.append(subfolder)
        return Checkpoint(subfolder, fingerprint)

    def clear(self) -> None:
        """Remove the checkpoints that were opened here, and the folder unless it holds others."""
        for folder in (*self._opened, self.folder):
            clear_checkpoint(folder)


def open_checkpoint(folder: Folder, fingerprint: Mapping[str, Any]) -> Checkpoint:
    if isinstance(folder, SharedCheckpoints):
        return folder.open(fingerprint)
    return Checkpoint(folder, fingerprint)


def part_of(folder: Folder, name: str) -> Folder:
    """Where one of the runs that a longer call is made of saves its work."""
    if isinstance(folder, SharedCheckpoints):
        return replace(folder, prefix=f"{folder.prefix}{name}-")
    return user_path(folder) / f"{name}{_PART}"


def clear_checkpoint(folder: Folder) -> None:
    """Remove the saved tasks of any run, and the folder if nothing else is in it."""
    path = user_path(folder)
    for part in path.glob(f"*{_PART}"):
        clear_checkpoint(part)
    for log in _logs(path):
        log.unlink(missing_ok=True)
    with suppress(OSError):
        path.rmdir()


class Journal:
    """The log of one run, and the saved results of the runs before it.

    A task's key depends on every result of the earlier stages. If one of them is different
    this time, say because it had failed, whatever was built on it is computed again.
    """

    def __init__(self, folder: Path, fingerprint: str):
        self._fingerprint = fingerprint
        self._log = folder / f"{time.time_ns()}-{uuid.uuid4().hex}{_SUFFIX}"
        self._saved = {key: text for log in _logs(folder) for key, text in _read(log)}
        self._history = _digest(fingerprint)
        self._keys: list[str] = []
        self._outcomes: list[str] = []
        self._can_write = True

    def begin(
        self, stage: str, function: Callable[..., Any], arguments: Sequence[Any]
    ) -> dict[int, Any]:
        """Enter the next stage, and return its saved results by index."""
        name = getattr(function, "__qualname__", "")
        self._history = _digest(json.dumps([self._history, self._outcomes, stage, name]))
        # The argument is a safeguard beside the index, where it has a stable spelling.
        self._keys = [
            _digest(f"{self._history} {index} {argument}")
            for index, argument in enumerate(digests(arguments))
        ]
        self._outcomes = ["failed"] * len(arguments)
        results = {}
        for index, key in enumerate(self._keys):
            if key in self._saved:
                with suppress(ValueError, TypeError):
                    results[index] = decode(json.loads(self._saved[key]))
                    self._outcomes[index] = _digest(self._saved[key])
        return results

    def save(self, index: int, result: Any) -> None:
        text = json.dumps(encode(result))
        self._outcomes[index] = _digest(text)
        if not self._can_write:
            return
        try:
            self._append(_line(self._keys[index], text))
        except OSError as error:
            # A full disk is no reason to lose the run as well.
            self._can_write = False
            logger.warning("The run goes on, but its further work is not saved: %s", error)

    def _append(self, line: bytes) -> None:
        # Another run may have cleared the folder meanwhile.
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with self._log.open("ab") as file:
            header = b"" if file.tell() else _line(_FINGERPRINT, self._fingerprint)
            file.write(header + line)


def _as_text(fingerprint: Mapping[str, Any]) -> str:
    return json.dumps(dict(fingerprint), sort_keys=True)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _line(key: str, text: str) -> bytes:
    entry = f"{key} {text}"
    return f"{_digest(entry)} {entry}\n".encode()


def _logs(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{_SUFFIX}"))


def _read(log: Path) -> Iterator[tuple[str, str]]:
    with suppress(FileNotFoundError), log.open(encoding="ascii", errors="replace") as file:
        for line in file:
            checksum, _, entry = line.rstrip("\n").partition(" ")
            if checksum == _digest(entry):
                key, _, text = entry.partition(" ")
                yield key, text
