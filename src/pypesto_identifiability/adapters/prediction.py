"""`Prediction`: what a user asks to have predicted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from math import inf, isfinite, isnan
from numbers import Real

from ..core.errors import InputError

ParameterFunction = Callable[[Mapping[str, float]], float]


@dataclass(frozen=True)
class Prediction:
    """A quantity that follows from the parameters.

    output: the id of an observable or a state, a sum of them ("S + I" or ["S", "I"]), or a
        function of a mapping from each parameter's id to its value in linear units.
    time: when to read the output; `math.inf` is the steady state.
    condition: a condition (PEtab v1) or experiment (v2); needed if there are several.
    window: subtracts the output's value that much earlier.
    factor: a number, or the id of a parameter, that multiplies the result.
    placeholders: numbers or parameter ids, for an observable not measured in the condition.
    validation: adds the noise of one new measurement, whose size `sigma` gives where the
        problem does not.
    """

    output: str | Sequence[str] | ParameterFunction
    time: float | None = None
    _: KW_ONLY
    label: str | None = None
    condition: str | None = None
    window: float | None = None
    factor: float | str = 1.0
    placeholders: Mapping[str, float | str] = field(default_factory=dict)
    validation: bool = False
    sigma: float | None = None

    def __post_init__(self) -> None:
        if callable(self.output):
            given = (self.time, self.condition, self.window, self.placeholders or None)
            if any(each is not None for each in given):
                raise InputError(
                    "A function of the parameters takes no time, condition, window or placeholders."
                )
        elif not all(self.ids):
            raise InputError(f"A prediction needs an id or a sum of ids, not {self.output!r}.")
        elif not isinstance(self.time, Real) or isnan(self.time):
            raise InputError(
                f"The prediction of {' + '.join(self.ids)} needs a time (inf for the steady "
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
    def ids(self) -> list[str]:
        """The observables and states that are added up."""
        if callable(self.output):
            return []
        parts = self.output.split("+") if isinstance(self.output, str) else self.output
        return (
            [str(part).strip() for part in parts] if isinstance(parts, Sequence) and parts else [""]
        )

    @property
    def name(self) -> str:
        """The label, or one that says what is predicted."""
        if self.label is not None:
            return str(self.label)
        text = (
            " + ".join(self.ids) or getattr(self.output, "__name__", "").strip("<>") or "function"
        )
        if self.factor != 1:
            text = f"{self.factor} × ({text})"
        if self.time is not None:
            text += " at steady state" if self.time == inf else f" at {self.time:.12g}"
        text += f" over {self.window:g}" if self.window else ""
        text += f" in {self.condition}" if self.condition else ""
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
