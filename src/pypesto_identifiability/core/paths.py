"""A path as a user gives it."""

import os
from contextlib import suppress
from pathlib import Path

from .errors import InputError, quoted

# In bytes, on the common file systems.
_LONGEST_NAME = 255
# Python makes a path's folders by recursion.
_DEEPEST = 200


def user_path(path: str | os.PathLike[str]) -> Path:
    """The path with `~` expanded, unless the system cannot even look for it."""
    try:
        expanded = Path(path).expanduser()
    except RuntimeError:
        raise InputError(
            f"The path {quoted(str(path))} starts with the home folder of a user who is not known. "
            "For a name that starts with ~, put ./ before it."
        ) from None
    except TypeError:
        raise InputError(f"A path must be text or a Path, not {path!r}.") from None
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            expanded.stat()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"The path {quoted(str(path))} cannot be used: {reason}.") from None
    # The system's search stops at the first part that is missing.
    sizes = [len(os.fsencode(part)) for part in expanded.parts]
    if max(sizes, default=0) > _LONGEST_NAME or len(sizes) > _DEEPEST:
        raise InputError(f"The path {quoted(str(path))} cannot be used: File name too long.")
    return expanded
