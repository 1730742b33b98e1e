"""Task results as JSON, exact to the bit. Unlike a pickle, reading one runs no code."""

import base64
import dataclasses
import io
import sys
from enum import Enum
from typing import Any

import numpy as np

_PACKAGE = __name__.partition(".")[0]
_COLLECTIONS = {cls.__name__: cls for cls in (list, tuple, set, frozenset)}


def encode(value: Any) -> Any:
    """A JSON scalar as it is, and anything else as `[kind, ...]`."""
    cls = type(value)
    if value is None or cls in (bool, int, float, str):
        return value
    if cls in (list, tuple):
        return [cls.__name__, [encode(item) for item in value]]
    if cls in (set, frozenset):
        return [cls.__name__, sorted(map(encode, value), key=repr)]
    if cls is dict:
        return ["dict", [[encode(key), encode(item)] for key, item in value.items()]]
    if cls is bytes:
        return ["bytes", base64.b64encode(value).decode()]
    if cls is complex:
        return ["complex", value.real, value.imag]
    if (cls is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
        stream = io.BytesIO()
        np.save(stream, value, allow_pickle=False)
        return ["array" if cls is np.ndarray else "scalar", encode(stream.getvalue())]
    if _is_ours(cls):
        place = [cls.__module__, cls.__qualname__]
        if isinstance(value, Enum):
            return ["enum", place, encode(value.value)]
        if (names := _field_names(cls)) is not None:
            return ["record", place, {name: encode(getattr(value, name)) for name in names}]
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
        case ["array" | "scalar" as kind, content]:
            array = np.lib.format.read_array(io.BytesIO(decode(content)), allow_pickle=False)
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
