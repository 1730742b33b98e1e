"""The data and the noise of a `model_problem`, checked."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError, suggestion
from ..core.likelihood.box import Vector, to_scaled
from ..core.likelihood.censoring import Censoring, scaled_limits
from ..core.likelihood.data import Data
from .arrays import log_base_of, numbers, require_layout

Distribution = Literal["normal", "laplace", "poisson", "negative_binomial"]
Censored: TypeAlias = Iterable[Literal["left", "right"] | bool | tuple[float, float] | None]

SIGMA, SIZE = "sigma", "size"
# The constant and the proportional part of σ = √(sigma_add² + (sigma_prop · model)²).
ADDITIVE, PROPORTIONAL = "sigma_add", "sigma_prop"
PROPORTIONAL_BOUNDS, PROPORTIONAL_GUESS = (1e-6, 100.0), 0.2
# From a spread of thirty times the mean to one that no counts can tell from Poisson's.
SIZE_BOUNDS, SIZE_GUESS = (1e-3, 1e8), 10.0


class NoiseParameter(NamedTuple):
    name: str
    bounds: tuple[float, float]
    guess: float


class DataNoise(NamedTuple):
    """As in `PythonModel`, and the parameters to add for what is estimated."""

    sigma: Vector | None
    is_plain: bool = False
    size: float = np.inf
    parameters: tuple[NoiseParameter, ...] = ()


def distribution_named(name: object) -> Distribution:
    known: tuple[Distribution, ...] = get_args(Distribution)
    for each in known:
        if re.sub("[- ]", "_", str(name).lower()) == each:
            return each
    raise InputError(
        f"distribution must be one of {', '.join(known)}, not {name!r}."
        + suggestion(str(name), known)
    )


def read_data(
    given: ArrayLike,
    transformation: str,
    series: Sequence[str] | None,
    distribution: Distribution,
    censored: Censored | None,
) -> tuple[Data, list[str], tuple[int, ...]]:
    """The rows, the names of their series, and the shape in which they were given."""
    table = numbers(given, "The data")
    linear, base = table.ravel(), log_base_of(transformation, "The transformation")
    if not len(linear):
        raise InputError("There are no data.")
    if series is not None and len(series) != len(linear):
        raise InputError(f"There are {len(series)} series names for {len(linear)} data.")
    labels = ["data"] * len(linear) if series is None else [str(name) for name in series]
    names, indices = np.unique(labels, return_inverse=True)
    bases = np.full(len(linear), base)
    data = Data(
        to_scaled(linear, bases), np.full(len(linear), distribution == "laplace"), bases, indices
    )
    if limits := None if censored is None else _censoring(censored, data, table):
        data = replace(data, values=limits.stand_ins, censoring=limits)
    if not np.isfinite(data.values).all():
        row = int(np.flatnonzero(~np.isfinite(data.values))[0])
        value = "masked or NaN" if np.isnan(linear[row]) else linear[row]
        need = "above 0" if base else "finite"
        raise InputError(f"Datum {row} is {value}, but must be {need}. Leave it out.")
    if distribution == "poisson" or distribution == "negative_binomial":
        _require_counts(data)
        data = replace(data, counts=distribution)
    return data, names.tolist(), table.shape


def _require_counts(data: Data) -> None:
    if data.log_base.any():
        raise InputError("Counts take no transformation: the model gives their expected values.")
    if data.censoring:
        raise InputError("Counts cannot be censored. Only normal and Laplace noise can.")
    for row in np.flatnonzero((data.values < 0) | (data.values % 1 != 0))[:1]:
        raise InputError(
            f"Datum {row} is {data.values[row]}, but a count is a whole number from 0 on. Give the "
            "counts as they were taken, with no scaling or smoothing."
        )


def _censoring(censored: Censored, data: Data, table: Vector) -> Censoring | None:
    if isinstance(censored, str) or not isinstance(censored, Iterable):
        raise InputError(f"censored takes one entry for each datum, not {censored!r}.")
    entries: list[Any] = list(censored)
    if table.ndim > 1 and np.array(entries, object).shape[: table.ndim] == table.shape:
        entries = [np.array(entries, object)[place] for place in np.ndindex(table.shape)]
    if len(entries) != len(data):
        raise InputError(f"censored has {len(entries)} entries for {len(data)} data.")
    limits = np.array([data.values, data.values])
    for row, (entry, datum) in enumerate(zip(entries, table.ravel(), strict=True)):
        if (pair := _limits(entry, datum, row)) is None:
            continue
        limits[:, row] = low, high = scaled_limits(pair, data.log_base[row])
        if not (low < high and np.isfinite([low, high]).any()):
            raise InputError(
                f"Datum {row} is censored to between {pair[0]} and {pair[1]}, which is no range"
                f"{' on a log scale' if data.log_base[row] else ''}. With left or right, the datum "
                "itself is the limit."
            )
    if not (limits[0] < limits[1]).any():
        return None
    return Censoring.seen_in(limits[0], limits[1], data.series)


def _limits(entry: Any, datum: float, row: int) -> tuple[float, float] | None:
    if isinstance(entry, bool | np.bool_):
        entry = "left" if entry else None
    if isinstance(entry, str):
        side = re.sub("[-_ ]?censored$", "", entry.strip().lower())
        if side in ("left", "right"):
            return (-np.inf, datum) if side == "left" else (datum, np.inf)
    elif np.shape(entry) == (2,):
        low, high = numbers(entry, f"The range of datum {row}")
        return low, high
    # An empty cell of a data frame is NaN.
    if entry is None or (isinstance(entry, str | float) and str(entry) in ("", "nan")):
        return None
    raise InputError(
        f'censored has {entry!r} for datum {row}. Give "left" or True, "right", a pair of '
        "numbers, or None or False."
    )


def read_noise(data: Data, shape: tuple[int, ...], sigma: Any, size: Any) -> DataNoise:
    if size is not None and data.counts != "negative_binomial":
        raise InputError('size belongs to distribution="negative_binomial".')
    if data.counts:
        if sigma is not None:
            raise InputError("Counts take no sigma: their noise follows from their mean.")
        return _count_noise(data, size)
    if isinstance(sigma, str):
        return DataNoise(None, parameters=_sigma_parameters(data, sigma))
    if sigma is None and (data.laplace.any() or data.censoring):
        raise InputError(
            'Laplace noise and censored data have no sum of squares. Give sigma, or "estimate".'
        )
    return DataNoise(_sigma(1.0 if sigma is None else sigma, shape), is_plain=sigma is None)


def _sigma_parameters(data: Data, kind: str) -> tuple[NoiseParameter, ...]:
    spread = float(np.std(data.values) or abs(data.values).max() or 1)
    constant = NoiseParameter(SIGMA, (1e-9 * spread, 1e3 * spread), spread)
    proportional = NoiseParameter(PROPORTIONAL, PROPORTIONAL_BOUNDS, PROPORTIONAL_GUESS)
    kinds = {
        "estimate": (constant,),
        "proportional": (proportional,),
        "combined": (constant._replace(name=ADDITIVE, guess=0.1 * spread), proportional),
    }
    if kind not in kinds:
        raise InputError(
            'sigma must be a number, one per datum, "estimate", "proportional", "combined" or '
            f"None, not {kind!r}.{suggestion(kind, kinds)}"
        )
    if kind != "estimate" and data.log_base.any():
        raise InputError(
            f'sigma="{kind}" needs transformation="lin". On a log scale, the noise of '
            'sigma="estimate" grows with the value already.'
        )
    return kinds[kind]


def read_times(given: ArrayLike, shape: tuple[int, ...]) -> Vector:
    times, count = numbers(given, "times"), int(np.prod(shape))
    require_layout(times, shape, "The times")
    if times.size != count or not np.isfinite(times).all():
        raise InputError(f"times must hold one finite number for each of the {count} data.")
    return times.ravel()


def _count_noise(data: Data, size: Any) -> DataNoise:
    if data.counts == "poisson":
        return DataNoise(np.ones(len(data)))
    if size is None or (isinstance(size, str) and size == "estimate"):
        return DataNoise(None, parameters=(NoiseParameter(SIZE, SIZE_BOUNDS, SIZE_GUESS),))
    if not (isinstance(size, Real) and float(size) > 0):
        raise InputError(f'size must be a number above 0, or "estimate", not {size!r}.')
    return DataNoise(np.ones(len(data)), size=float(size))


def _sigma(sigma: ArrayLike, shape: tuple[int, ...]) -> Vector:
    given, count = numbers(sigma, "sigma"), int(np.prod(shape))
    require_layout(given, shape, "The sigmas")
    values = given.ravel()
    if len(values) not in (1, count) or not (np.isfinite(values) & (values > 0)).all():
        raise InputError(f"sigma must be one number above 0, or one for each of the {count} data.")
    return np.broadcast_to(values, count).copy()
