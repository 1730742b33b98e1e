"""Task results as JSON, exact to the bit. Unlike a pickle, reading one runs no code."""

import base64
import dataclasses
import hashlib
import sys
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, Literal

import numpy as np

_PACKAGE = __name__.partition(".")[0]
_JSON_SCALARS = {type(None), bool, int, float, str}
_COLLECTIONS = {cls.__name__: cls for cls in (list, tuple, set, frozenset)}


def encode(value: Any) -> Any:
    """A JSON scalar as it is, and anything else as `[kind, ...]`."""
    return _encoded(value, encode)


def digests(values: Iterable[Any]) -> list[str]:
    """A hash of what `encode` makes of each value, or "" if it makes nothing of it.

    A part that several values share, such as a fit with its Jacobian, is read only once.
    """
    # Holding a part keeps its id from being reused.
    known: dict[int, tuple[Any, str]] = {}

    def shortened(part: Any) -> Any:
        if type(part) in _JSON_SCALARS:
            return part
        if id(part) not in known:
            content = part if type(part) is bytes else repr(_encoded(part, shortened)).encode()
            known[id(part)] = part, hashlib.blake2b(content, digest_size=16).hexdigest()
        return known[id(part)][1]

    def whole(value: Any) -> str:
        try:
            return shortened([value])
        except TypeError:
            return ""

    return list(map(whole, values))


def _encoded(value: Any, inner: Callable[[Any], Any]) -> Any:
    """With `inner` of each of its parts."""
    cls = type(value)
    if cls in _JSON_SCALARS:
        return value
    if cls in (list, tuple):
        return [cls.__name__, [inner(item) for item in value]]
    if cls in (set, frozenset):
        return [cls.__name__, sorted(map(inner, value), key=repr)]
    if cls is dict:
        return ["dict", [[inner(key), inner(item)] for key, item in value.items()]]
    if cls is bytes:
        return ["bytes", base64.b64encode(value).decode()]
    if cls is complex:
        return ["complex", value.real, value.imag]
    if (cls is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind not in "OV":
        # The order in memory decides how a product of matrices is rounded.
        array = np.asarray(value)
        order: Literal["C", "F"] = "F" if np.isfortran(array) else "C"
        layout = [array.dtype.str, list(array.shape), order]
        return ["array" if cls is np.ndarray else "scalar", layout, inner(array.tobytes(order))]
    if _is_ours(cls):
        place = [cls.__module__, cls.__qualname__]
        if isinstance(value, Enum):
            return ["enum", place, inner(value.value)]
        if (names := _field_names(cls)) is not None:
            return ["record", place, {name: inner(getattr(value, name)) for name in names}]
    raise TypeError(f"A checkpoint cannot hold a {cls.__module__}.{cls.__qualname__}.")


def decode(data: Any) -> Any:
    """The inverse of `encode`. Raises ValueError for what `encode` cannot have written."""
    match data:
        case None | bool() | int() | float() | str():
            return data
        case [str(kind), list(items)] if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](map(decode, items))
        case ["dict", list(pairs)]:
            return {decode(key): decode(item) for key, item in pairs}
        case ["bytes", str(text)]:
            return base64.b64decode(text)
        case ["complex", float(real), float(imaginary)]:
            return complex(real, imaginary)
        case ["array" | "scalar" as kind, [str(dtype), list(shape), order], content]:
            # NumPy makes no array of Python objects from bytes.
            array = np.frombuffer(decode(content), dtype).reshape(shape, order=order).copy(order)
            return array if kind == "array" else array[()]
        case ["enum", place, value] if issubclass(cls := _find(*place), Enum):
            return cls(decode(value))
        case ["record", place, dict(fields)] if _field_names(cls := _find(*place)) == list(fields):
            return _record(cls, {name: decode(item) for name, item in fields.items()})
    raise ValueError("This is not a saved result.")


def _is_ours(cls: object) -> bool:
    return isinstance(cls, type) and cls.__module__.partition(".")[0] == _PACKAGE


def _field_names(cls: type) -> list[str] | None:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return list(cls._fields)
    return None


def _find(module: str, name: str) -> type:
    # A file must not choose what is imported.
    cls = vars(sys.modules[module]).get(name) if module in sys.modules else None
    if cls is None or not _is_ours(cls):
        raise ValueError(f"{module}.{name} is not a result type.")
    return cls


def _record(cls: type, fields: dict[str, Any]) -> Any:
    if issubclass(cls, tuple):
        return tuple.__new__(cls, fields.values())
    record: Any = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record
