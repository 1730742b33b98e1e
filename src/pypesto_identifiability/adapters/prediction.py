"""`Prediction`: what a user asks to have predicted."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from math import inf, isfinite, isnan
from numbers import Real
from typing import Any

from ..core.errors import InputError
from .doses import Dose, dose_tuple, doses_in_words
from .formulas.syntax import parse_formula

ParameterFunction = Callable[[Mapping[str, float]], float]


@dataclass(frozen=True)
class Prediction:
    """A quantity that follows from the parameters, such as a state at a time or a half-life.

    Give it to `prediction_profile` for its confidence interval. With `validation=True` it is a
    new measurement, as `plan_experiments` takes them for candidates.

    Parameters
    ----------
    output
        A formula in PEtab's math, such as "A / (A + B)" or "log(2) / k". It may name `time` and
        the parameters and, in a PEtab problem, states, observables, compartments, the variables
        of assignment rules, and reactions, which stand for their flux. A comparison is 1 or 0.
        These functions read a whole curve f, and take a condition as an optional last argument:

        - `at(f, t)`: the value at the time t.
        - `auc(f, t0, t1)`: the area from t0 to t1, which may be `inf`.
        - `peak(f, t0, t1)`, `trough(f, t0, t1)`: the highest and the lowest value.
        - `peak_time(f, t0, t1)`: when f is highest.
        - `time_to(f, level, t0, t1)`: when f first reaches the level.
        - `ec50(f, dose, low, high, t)`: the value of `dose`, an id, at which f at the time t is
          halfway between its values at `low` and at `high`.

        In place of a formula it may be a list of ids to add up, or a Python function of a
        mapping from each parameter's id to its value in linear units.
    time
        When to read the output, if it changes in time. `math.inf` is the steady state.
    label
        Its name in the results; by default the formula with its time, condition, changes and doses.
    condition
        A condition in PEtab v1, or an experiment in v2. "a+b" is `a` after a pre-equilibration
        in `b`. It is needed if the output differs between the measured ones.
    set
        Changes to that condition, as in {"dose": 10}: for the ids of parameters and initial
        values, numbers or the ids of other parameters.
    doses
        A list of `Dose`, in place of the condition's own doses; an empty one gives none. Its own
        are its changes of these states and of any that its periods add to, also at its start,
        and its infusions. All else stays, such as a subject's weight and own parameters.
    window
        Subtracts the output's value that much earlier, as for the new cases of one day.
    factor
        A number, or the id of a parameter, that multiplies the result.
    placeholders
        A number or a parameter's id for each placeholder of an observable that is not measured
        in the condition.
    validation
        Whether to add the noise of one new measurement.
    sigma
        The standard deviation of that noise, where the problem does not give it.

    Examples
    --------
    >>> import math
    >>> import pypesto_identifiability as pid
    >>> pid.Prediction("active / surface", time=math.inf, condition="dose_3").name
    'active / surface at steady state in dose_3'
    >>> pid.Prediction("peak(signal, 0, 60)", set={"dose": 100}).name
    'peak(signal, 0, 60) with dose = 100'

    The half-life of a rate that is measured once, as 0.5 ± 0.05:

    >>> problem = pid.model_problem(lambda p: p, [0.5], bounds={"k": (0.1, 1)}, sigma=0.05)
    >>> half_life = pid.Prediction("log(2) / k", label="half-life")
    >>> profiles = pid.prediction_profile(
    ...     problem, {"k": 0.5}, half_life, threshold=pid.Threshold.chi_square(0.95)
    ... )
    >>> interval = profiles.intervals["half-life"]
    >>> print(f"{interval.lower:.2f} to {interval.upper:.2f}")
    1.16 to 1.72
    """

    output: str | Sequence[str] | Callable[[Mapping[str, float]], float]
    time: float | None = None
    _: KW_ONLY
    label: str | None = None
    condition: str | None = None
    set: Mapping[str, float | str] = field(default_factory=dict)
    doses: Sequence[Dose] | None = None
    window: float | None = None
    factor: float | str = 1.0
    placeholders: Mapping[str, float | str] = field(default_factory=dict)
    validation: bool = False
    sigma: float | None = None

    def __post_init__(self) -> None:
        check_changes(self.set)
        object.__setattr__(self, "doses", dose_tuple(self.doses))
        if callable(self.output):
            given = (self.time, self.condition, self.window, self.set or self.placeholders or None)
            if any(each is not None for each in (*given, self.doses)):
                raise InputError(
                    "A function of the parameters takes no time, condition, set, doses, window or "
                    "placeholders."
                )
        elif not (isinstance(self.output, Sequence) and self.formula):
            raise InputError(f"A prediction needs a formula or a function, not {self.output!r}.")
        else:
            parse_formula(self.formula)
        is_untimed = self.time is None and self.window is None
        if not is_untimed and (not isinstance(self.time, Real) or isnan(self.time)):
            raise InputError(
                f"The prediction of {self.formula} needs a time (inf for the steady "
                f"state), not {self.time!r}."
            )
        for name in ("window", "sigma"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < inf):
                raise InputError(f"A prediction's {name} must be a number above 0, not {value!r}.")
        if self.window is not None and self.time == inf:
            raise InputError("A steady state has no window.")
        if not (
            isinstance(self.factor, str)
            or (isinstance(self.factor, Real) and isfinite(self.factor))
        ):
            raise InputError(f"A factor must be a number or a parameter's id, not {self.factor!r}.")
        if self.sigma is not None and not self.validation:
            raise InputError(
                "A prediction's sigma is the noise of a new measurement: set validation."
            )

    @property
    def formula(self) -> str:
        """The output as text; empty for a function."""
        if callable(self.output):
            return ""
        text = self.output if isinstance(self.output, str) else " + ".join(map(str, self.output))
        parts = [part.strip() for part in text.split("+")]
        return " + ".join(parts) if all(map(str.isidentifier, parts)) else " ".join(text.split())

    @property
    def name(self) -> str:
        """The label, or one that says what is predicted."""
        if self.label is not None:
            return str(self.label)
        text = self.formula or getattr(self.output, "__name__", "").strip("<>") or "function"
        if self.factor != 1:
            text = f"{self.factor} × ({text})"
        text += "" if self.time is None else f" {time_in_words(self.time)}"
        text += f" over {self.window:g}" if self.window else ""
        text += f" in {self.condition}" if self.condition else ""
        text += f" {changes_in_words(self.set)}" if self.set else ""
        text += "" if self.doses is None else f" {doses_in_words(self.doses)}"
        return f"new measurement of {text}" if self.validation else text

    @property
    def given(self) -> str:
        """The σ and the placeholders, which no name shows."""
        values = dict(sorted(self.placeholders.items())) | ({"σ": self.sigma} if self.sigma else {})
        return ", ".join(f"{name} = {value}" for name, value in values.items())

    @property
    def definition(self) -> str:
        """All that says what is predicted, whatever the label."""
        return ", ".join(filter(None, [replace(self, label=None).name, self.given]))


def time_in_words(time: float, lead: str = "at") -> str:
    return "at steady state" if time == inf else f"{lead} {time:.12g}"


def changes_in_words(changes: Mapping[str, float | str]) -> str:
    values = {name: v if isinstance(v, str) else f"{v:.12g}" for name, v in changes.items()}
    return "with " + ", ".join(f"{name} = {value}" for name, value in sorted(values.items()))


def check_changes(changes: object) -> None:
    if not isinstance(changes, Mapping):
        raise InputError(f'set takes values by id, as in {{"dose": 10}}, not {changes!r}.')
    for name, value in changes.items():
        if not (isinstance(name, str) and name.isidentifier() and name != "time"):
            raise InputError(f"{name!r} is not the id of anything that can be set.")
        if not (isinstance(value, str) or (isinstance(value, Real) and isfinite(value))):
            raise InputError(f"{name} must be set to a number or a parameter's id, not {value!r}.")


def prediction_list(given: Any, keyword: str, least: int = 0) -> list[Prediction]:
    """An argument that is one prediction or several, as a list."""
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    found: list[Any] = list(given) if is_several else [given]
    if len(found) < least or not all(isinstance(each, Prediction) for each in found):
        raise InputError(
            f"{keyword} must be one Prediction or a list of them, "
            'such as Prediction("log(2) / k") for a formula.'
        )
    return found
