"""Carry a compiled model to a process that cannot see the folder it was built in."""

import hashlib
import sysconfig
import tempfile
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType

import amici

from ...core.errors import InputError
from ..internals.of_amici import import_time

# Known by content, since different builds often have the same name and even the same path.
_modules: dict[str, ModuleType] = {}
_unpacked: dict[ModuleType, "PackedModel"] = {}
_unpacking = threading.Lock()


@dataclass(frozen=True)
class PackedModel:
    """The three files that a model's package needs at run time."""

    name: str
    suffix: str
    package: bytes
    wrapper: bytes
    extension: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.package + self.wrapper + self.extension).hexdigest()


@cache
def pack(module: ModuleType) -> PackedModel:
    """The build that `module` runs."""
    if module in _unpacked:
        return _unpacked[module]
    name, extension = module.__name__, Path(module.extension_path)
    advice = "Restart Python and load the problem again."
    try:
        build = PackedModel(
            name=name,
            suffix=extension.name.removeprefix(f"_{name}"),
            package=extension.with_name("__init__.py").read_bytes(),
            wrapper=extension.with_name(f"{name}.py").read_bytes(),
            extension=extension.read_bytes(),
        )
    except OSError as error:
        raise InputError(
            f"The compiled model {name} cannot be sent to workers: {error}. {advice}"
        ) from error
    if _was_replaced(extension, loaded_at=import_time(module)):
        raise InputError(
            f"The compiled model in {extension.parent} changed after it was loaded, "
            f"so workers would run another model than this process. {advice}"
        )
    _modules.setdefault(build.digest, module)
    return build


def _was_replaced(extension: Path, loaded_at: float) -> bool:
    """A process keeps the code that it loaded first, whatever is in the file now."""
    status = extension.stat()
    if max(status.st_mtime, status.st_ctime) <= loaded_at:
        return False
    # A file server's clock may be ahead of ours. Linux knows if this very file is the loaded one.
    mapped = Path("/proc/self/maps")
    return not (mapped.exists() and bytes(extension.resolve()) + b"\n" in mapped.read_bytes())


def unpack(build: PackedModel) -> ModuleType:
    """The module that runs `build`, loaded once in each process."""
    digest = build.digest
    with _unpacking:
        if digest not in _modules:
            module = _load(build)
            _modules[digest], _unpacked[module] = module, build
        return _modules[digest]


def _load(build: PackedModel) -> ModuleType:
    if not build.name.isidentifier():
        raise InputError(f"{build.name!r} is not the name of a compiled model.")
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    if build.suffix != suffix:
        raise InputError(
            f"The model was compiled for {build.suffix}, and a worker needs {suffix}. "
            "Run the workers with the same Python, on the same kind of machine."
        )
    # Nobody else can write to this folder, and loaded code outlives its file.
    with tempfile.TemporaryDirectory(prefix="pypesto-ident-", ignore_cleanup_errors=True) as root:
        folder = Path(root, build.name)
        folder.mkdir()
        (folder / "__init__.py").write_bytes(build.package)
        (folder / f"{build.name}.py").write_bytes(build.wrapper)
        (folder / f"_{build.name}{suffix}").write_bytes(build.extension)
        return amici.import_model_module(build.name, root)
