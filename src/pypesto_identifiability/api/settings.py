"""The keywords that the public functions share: their types, defaults and documentation."""

import inspect
import math
import os
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, TypedDict, TypeVar, cast

from pypesto.engine import Engine
from pypesto.optimize import Optimizer

from ..core.errors import InputError
from ..core.options import TraceOptions, require_count
from ..results import ProfileResult, Result
from ..results.docstrings import fill_docstring

F = TypeVar("F", bound=Callable[..., Any])


class Settings(TypedDict, total=False):
    optimizer: Optimizer | None
    engine: Engine | None
    seed: int
    options: TraceOptions | None
    progress_bar: bool
    checkpoint: str | os.PathLike[str] | None
    pool: Result | Sequence[Result] | None
    time_limit: float | None
    on_provisional: Callable[[ProfileResult], None] | None


# All others are None.
_DEFAULTS = {"seed": 0, "progress_bar": False}

_SHARED_TEXT = {
    "problem": """\
problem : pypesto.Problem
    From `load_petab`, `model_problem` or `variant`, or any other pyPESTO problem. It is not
    changed.""",
    "result": """\
result : pypesto.Result, Result, mapping or Multistart
    The fit to start from: a pyPESTO result, an earlier result or report of this package, or a
    mapping from each parameter's id to its value in linear units. It may be of a related problem,
    and is not changed. `Multistart(n)` fits the problem first.""",
    "threshold": """\
threshold : Threshold
    How far the objective may rise before a value is rejected, such as
    `Threshold.chi_square(0.95)`. It has no default, since it states what you assume about the
    noise.""",
    "settings": """\
optimizer : pypesto.optimize.Optimizer, optional
    Does the fits and refits. By default the package's own, `CorrectorOptimizer()`.
engine : pypesto.engine.Engine, optional
    Where the tasks run, such as `ProcessEngine()` for all cores. By default on one core. The
    numbers are the same on every engine.
seed : int, default 0
    Decides every random draw.
options : TraceOptions, optional
    How profiles are traced, and how long the search goes on.
progress_bar : bool, default False
    Whether to show the progress on standard error.
checkpoint : str or path, optional
    A folder in which each finished task is saved. The same call resumes from it.
pool : Result or list of Result, optional
    Earlier results or reports, from whose parameter sets the search goes on.
time_limit : float, optional
    The seconds after which the call stops and raises `TimeLimitReached`.
on_provisional : callable, optional
    Is called with the fit and the profiles so far: now and then, and on an early stop.""",
    "line_problem": """\
>>> import numpy as np
>>> import pypesto_identifiability as pid
>>> t, data = np.arange(5.0), [1.1, 2.9, 5.2, 6.8, 9.0]
>>> bounds = {"a": (-10, 10), "b": (-10, 10)}
>>> problem = pid.model_problem(lambda p: p[0] + p[1] * t, data, bounds, sigma=0.2)""",
}


def public_function(function: F) -> F:
    """Show the shared keywords in a function's signature, and the shared text in its docstring.

    >>> import inspect
    >>> import pypesto_identifiability as pid
    >>> inspect.signature(pid.fit).parameters["seed"]
    <Parameter "seed: int = 0">
    """
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    shared = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind
        )
        for name, kind in Settings.__annotations__.items()
    ]
    cast(Any, function).__signature__ = signature.replace(parameters=own + shared)
    fill_docstring(function, _SHARED_TEXT)
    return function


def check_settings(settings: Settings) -> None:
    """Refuse an unknown keyword, and a value that no later step would explain."""
    for name in settings.keys() - Settings.__annotations__.keys():
        hint = f" Pass options=TraceOptions({name}=...)." * hasattr(TraceOptions, name)
        raise TypeError(f"There is no keyword {name!r}.{hint}")
    limit = settings.get("time_limit")
    if limit is not None and not (isinstance(limit, Real) and limit >= 0):
        raise InputError(f"The time limit must be at least 0 seconds, not {limit!r}.")
    if not isinstance(options := options_of(settings), TraceOptions):
        raise InputError(f"options must be a TraceOptions, not {options!r}.")
    require_count("seed", settings.get("seed") or 0, 0, math.inf)


def options_of(settings: Settings) -> TraceOptions:
    return settings.get("options") or TraceOptions()
