"""What all records share: they are frozen, hold linear units, and write strict JSON."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, WithJsonSchema

from ..core.notes import Code, NoteValue
from .catalogue import message_of
from .messages import Message, fill


def _frozen_array(values: Any, dtype: type) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.array(values, dtype=dtype)
    except (TypeError, OverflowError) as error:
        raise ValueError("expected an array of numbers") from error
    if array.ndim == 0:
        raise ValueError("expected an array")
    array.flags.writeable = False
    return array


def _with_nulls(array: NDArray[np.float64]) -> list[Any]:
    if np.isfinite(array).all():
        return array.tolist()
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()


# NaN stands for "no value", and is null in JSON.
Floats = Annotated[
    NDArray[np.float64],
    PlainValidator(lambda values: _frozen_array(values, np.float64)),
    PlainSerializer(_with_nulls),
    WithJsonSchema({"type": "array"}),
]
Integers = Annotated[
    NDArray[np.int64],
    PlainValidator(lambda values: _frozen_array(values, np.int64)),
    PlainSerializer(np.ndarray.tolist),
    WithJsonSchema({"type": "array"}),
]
Flags = Annotated[
    NDArray[np.bool_],
    PlainValidator(lambda values: _frozen_array(values, np.bool_)),
    PlainSerializer(np.ndarray.tolist),
    WithJsonSchema({"type": "array"}),
]


class Record(BaseModel):
    """A frozen, validated set of fields."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def __eq__(self, other: object) -> bool:
        # Dumped, arrays are lists and NaN is None, so both compare as a reader expects.
        if not isinstance(other, Record) or vars(self).keys() != vars(other).keys():
            return NotImplemented
        return self is other or self.model_dump() == other.model_dump()


class Note(Record):
    """Something the reader should know, as a code with its numbers."""

    code: Code
    values: dict[str, NoteValue] = {}

    @property
    def message(self) -> Message:
        """Its entry in the catalogue."""
        return message_of(self.code, self.values)

    def text(self, digits: int = 4) -> str:
        """The finding and its remedy, with numbers to so many digits."""
        return fill(self.message.text, (), self.values, digits)

    def __str__(self) -> str:
        return self.text()
