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
    """How profiles are traced, and how hard the search tries. Pass it as `options`.

    Parameters
    ----------
    step : {"auto", "model", "raue"}, default "auto"
        "model" aims each step with derivatives, and is the faster. "raue" is the adaptive step of
        Raue et al. (2009), which needs none. "auto" takes the first wherever derivatives exist.
    max_steps : int, default 200
        The most points on one side of a profile. A side that needs more ends as `max_steps`.
    points : int, default 3
        How many points the step "model" puts on a side that rises like a parabola. More give a
        smoother plot, and the same ends.
    challenges : int, default 0
        The least number of refits from random starts at each closed end, any of which may show that
        the interval reaches further.
    simulation_seconds : float, default 20
        The CPU time after which one AMICI simulation counts as failed. With sensitivities, it is
        that much for each 20 parameters.
    budget : float, default 1
        Scales how long the search for a better fit and for wider intervals goes on. With 0, a
        second optimum is easily missed.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> data = [4.1, 5.6, 4.8, 5.3, 4.4, 5.9, 5.0, 4.9]
    >>> problem = pid.model_problem(lambda p: [p[0]] * 8, data, {"mean": (0, 10)}, sigma=0.6)
    >>> chi2, options = pid.Threshold.chi_square(0.95), pid.TraceOptions(points=10, budget=2)
    >>> found = pid.parameter_profile(problem, {"mean": 5}, threshold=chi2, options=options)
    >>> len(found.parameters["mean"].path.values) > 20
    True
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
