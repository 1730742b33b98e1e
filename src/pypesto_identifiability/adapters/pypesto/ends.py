"""Where the starts of a pyPESTO result ended, by the ids of its own problem."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pypesto

from ...core.errors import InputError
from ...core.likelihood.box import LOG_BASES, to_linear, to_scaled


class Value(NamedTuple):
    """A number on the scale that its problem has for it."""

    scaled: float
    scale: str = "lin"

    def on(self, scale: str) -> float:
        """−inf where a log scale does not reach it."""
        if scale == self.scale:
            return self.scaled
        linear = to_linear(np.array(self.scaled), np.array(LOG_BASES[self.scale]))
        positive = linear if scale == "lin" else np.maximum(linear, 0)
        return float(to_scaled(positive, np.array(LOG_BASES[scale])))


def inner_ids(problem: Any) -> list[str]:
    """Of a hierarchical problem, also of one that pyPESTO has read from a file."""
    return _texts(getattr(problem, "inner_x_names", ()))


def _texts(stored: Iterable[object]) -> list[str]:
    return [each.decode() if isinstance(each, bytes) else str(each) for each in stored]


def ends_of(result: pypesto.Result, problem: pypesto.Problem) -> Iterator[dict[str, Value] | None]:
    """None for a start that failed. `problem` is the result's own."""
    free = list(problem.x_free_indices)
    for run in result.optimize_result.list:
        if run.x is not None and len(run.x) not in (problem.dim_full, len(free)):
            raise InputError(
                f"The result is of another problem, and does not name its parameters: it has "
                f"{len(run.x)}, not {problem.dim_full}."
            )
        x = None if run.x is None else problem.get_full_vector(np.array(run.x, float))
        # A fixed parameter is −inf where it is 0 on a log scale.
        if x is None or not np.isfinite(x[free]).all() or not np.isfinite(run.fval):
            yield None
            continue
        end = dict(zip(problem.x_names, map(Value, x, problem.x_scales), strict=True))
        if (inner := run.get("inner_parameters")) is not None:
            # These too are on their scales.
            scales = _texts(getattr(problem, "inner_scales", ["lin"] * len(inner)))
            end.update(zip(inner_ids(problem), map(Value, inner, scales), strict=False))
        yield end
