"""A PEtab problem that we write into a folder. A file that a user wrote or edited is never lost."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from ..core.errors import InputError
from .files import write, writing

YAML = "problem.yaml"
_KINDS = ("parameter", "observable", "measurement", "condition", "experiment", "mapping")
NAMES = (YAML, "model.xml", *(f"{kind}s.tsv" for kind in _KINDS))
# Opens the YAML file, before the checksums of its own text and of the other files.
_SIGNATURE = b"# Written by pypesto-identifiability:"


def _checksum(content: bytes) -> bytes:
    return sha256(content).hexdigest()[:8].encode()


def require_room(folder: Path) -> None:
    """Refuse a folder in which a problem's files are not ours, or not as we wrote them."""
    with writing(folder):
        found = {name: (folder / name).read_bytes() for name in NAMES if (folder / name).exists()}
    first, _, rest = found.get(YAML, b"").partition(b"\n")
    ours = first.removeprefix(_SIGNATURE).split() if first.startswith(_SIGNATURE) else []
    for name, content in found.items():
        if _checksum(rest if name == YAML else content) not in ours:
            raise InputError(
                f"The reduced problem would replace {folder / name}, which no reduction has "
                "written, or which was edited since. Save it in another folder."
            )


def write_problem(folder: Path, files: Mapping[str, str]) -> list[Path]:
    """In place of any problem that we wrote there before."""
    require_room(folder)
    contents = {name: text.encode() for name, text in files.items()}
    head = b" ".join([_SIGNATURE, *map(_checksum, contents.values())])
    with writing(folder):
        for name in reversed(NAMES):
            (folder / name).unlink(missing_ok=True)
    # The YAML file comes first and goes last, so that what an interruption leaves is known as ours.
    first = write(folder / YAML, head + b"\n" + contents.pop(YAML))
    return [first, *(write(folder / name, content) for name, content in contents.items())]
