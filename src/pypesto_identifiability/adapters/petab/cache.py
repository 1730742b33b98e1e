"""The folder of compiled models.

A build is made in a scratch folder and renamed when it is whole, so a folder with a build's name
is complete. We only ever remove what we wrote: our marker and entries that carry the build's hash,
in folders that carry it too.
"""

import contextlib
import os
import re
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from ...core.errors import InputError
from ...core.paths import user_path

CACHE_VARIABLE = "PYPESTO_IDENT_CACHE"
MARKER = ".pypesto-ident-build"
_OUR_NAME = re.compile(r"model_[0-9a-f]{24}(\.tmp-[0-9a-f]{8})?")


@dataclass(frozen=True)
class Build:
    """A compiled model, or what an interrupted or running build has written so far."""

    folder: Path
    problem: str
    size_bytes: int
    built: datetime
    complete: bool


def cache_folder() -> Path:
    """Where the builds are kept. The folder need not exist yet."""
    if chosen := os.environ.get(CACHE_VARIABLE):
        return user_path(chosen).absolute()
    return platformdirs.user_cache_path("pypesto-identifiability")


def list_builds() -> list[Build]:
    """Our builds, oldest first."""
    builds = []
    for folder in _our_folders("model_*"):
        try:
            builds.append(_describe(folder))
        except FileNotFoundError:
            continue  # another process has just finished or removed it
    return sorted(builds, key=lambda build: build.built)


def clear_cache() -> list[Build]:
    """Remove our builds, except those being made right now, and return the removed ones."""
    removed = []
    for build in list_builds():
        try:
            with _lock(build.folder.stem).acquire(timeout=0):
                _remove(build.folder)
        except Timeout:
            continue
        except OSError as error:
            raise _unusable(error) from error
        removed.append(build)
    return removed


def ensure_build(name: str, problem: str, make: Callable[[Path], None]) -> Path:
    """The folder of the build `name`.

    If there is none, `make` writes it into a new folder, in entries whose names start with `name`.
    """
    folder = cache_folder() / name
    if _is_whole(folder):
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _lock(name):
            if _is_whole(folder):
                return folder
            for leftover in _our_folders(f"{name}*"):
                _remove(leftover)
            # The compiler of a killed run may still be writing, so never reuse its folder.
            scratch = folder.with_suffix(f".tmp-{uuid.uuid4().hex[:8]}")
            scratch.mkdir()
            try:
                (scratch / MARKER).write_text(problem, encoding="utf-8", errors="replace")
                make(scratch)
                scratch.rename(folder)
            finally:
                _remove(scratch)
    except OSError as error:
        raise _unusable(error) from error
    return folder


def _is_whole(folder: Path) -> bool:
    # Programs that clean caches delete single files.
    name = folder.name
    needed = [MARKER, f"{name}/__init__.py", f"{name}/{name}.py", f"{name}/_{name}.*"]
    return all(any(folder.glob(pattern)) for pattern in needed)


def _lock(name: str) -> FileLock:
    return FileLock(cache_folder() / f".{name}.lock")


def _our_folders(pattern: str) -> list[Path]:
    return [
        folder
        for folder in cache_folder().glob(pattern)
        if _OUR_NAME.fullmatch(folder.name) and not folder.is_symlink() and _our_entries(folder)
    ]


def _our_entries(folder: Path) -> list[Path]:
    return [*folder.glob(f"{folder.stem}*/"), *folder.glob(MARKER)]


def _describe(folder: Path) -> Build:
    marker = folder / MARKER
    return Build(
        folder=folder,
        problem=marker.read_text(encoding="utf-8", errors="replace") if marker.exists() else "",
        size_bytes=sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()),
        built=datetime.fromtimestamp(folder.stat().st_mtime).astimezone(),
        complete=_is_whole(folder),
    )


def _remove(folder: Path) -> None:
    (folder / MARKER).unlink(missing_ok=True)
    for entry in _our_entries(folder):
        shutil.rmtree(entry, ignore_errors=True)
    with contextlib.suppress(OSError):  # gone, or it holds something that is not ours
        folder.rmdir()


def _unusable(error: OSError) -> InputError:
    return InputError(
        f"The model cache {cache_folder()} cannot be used: {error}. "
        f"Set {CACHE_VARIABLE} to a folder that you can write to."
    )
