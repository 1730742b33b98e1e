"""The settings of the tracer."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from .errors import InputError

# Each start, replicate or point is drawn and kept in memory, so more is a slip of the hand.
MOST_COUNT = 100_000


@dataclass(frozen=True)
class TraceOptions:
    """How profiles are traced.

    step: "model" aims each step with derivatives (the fast path), "raue" is the adaptive step
        of Raue et al. (2009), and "auto" takes the first wherever derivatives exist.
    max_steps: the most points on one side, after which it ends as `max_steps`.
    points: how many points the fast path aims to put on a side that rises like a parabola.
    challenges: the least number of refits from random starts at each closed end.
    simulation_seconds: the CPU time after which one AMICI simulation counts as failed; with
        sensitivities, for each 20 parameters.
    budget: scales how long the search goes on for a better fit and for wider intervals.
    """

    step: Literal["auto", "model", "raue"] = "auto"
    max_steps: int = 200
    points: int = 3
    challenges: int = 0
    simulation_seconds: float = 20.0
    budget: float = 1.0

    def __post_init__(self) -> None:
        if self.step not in ("auto", "model", "raue"):
            raise InputError(f'step must be "auto", "model" or "raue", not {self.step!r}.')
        require_count("max_steps", self.max_steps, 1, math.inf)
        require_count("points", self.points, 1)
        require_count("challenges", self.challenges, 0)
        if not (isinstance(self.budget, Real) and 0 <= self.budget < math.inf):
            raise InputError(f"budget must be a number of at least 0, not {self.budget!r}.")
        if not self.simulation_seconds > 0:
            raise InputError(f"simulation_seconds must be above 0, not {self.simulation_seconds}.")


def require_count(name: str, value: object, least: int, most: float = MOST_COUNT) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if int(value) > most:
        raise InputError(f"{name} can be at most {most:,}, not {int(value):,}.")
