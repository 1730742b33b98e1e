"""What all records share: they are frozen, hold linear units, and write strict JSON."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, WithJsonSchema

from ..core.notes import Code, NoteValue

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from rich.console import RenderableType

# Where a plot goes: one axes for each panel, an empty figure to lay out, or a new pyplot figure.
Target: TypeAlias = "Axes | Sequence[Axes] | NDArray[Any] | Figure | None"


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

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def __eq__(self, other: object) -> bool:
        # Dumped, arrays are lists and NaN is None, so both compare as a reader expects.
        if not isinstance(other, Record) or type(other) is not type(self):
            return NotImplemented
        return self is other or self.model_dump() == other.model_dump()


class Note(Record):
    """Something the reader should know, as a code with its numbers."""

    code: Code
    values: dict[str, NoteValue] = {}

    def __str__(self) -> str:
        from ..export.sentences import sentence

        return sentence(self)


class Result(Record):
    """A record that a user gets back. It shows itself in a terminal and in a notebook."""

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values."""
        return self.model_dump(mode="json")

    def to_dataframe(self) -> "DataFrame":
        """The result as a table, in linear units."""
        from ..export.frames import to_dataframe

        return to_dataframe(self)

    def __repr__(self) -> str:
        from ..export.views import caption

        return f"<{type(self).__name__}: {caption(self)}>"

    def __str__(self) -> str:
        from ..export.text import to_text

        return to_text(self)

    def __rich__(self) -> "RenderableType":
        from ..export.text import to_rich

        return to_rich(self)

    def _repr_html_(self) -> str:
        from ..export.html import notebook_html

        return notebook_html(self)
