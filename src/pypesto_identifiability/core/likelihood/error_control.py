"""What a simulation is for, and the one object that turns a purpose into solver settings."""

from collections.abc import Callable
from enum import Enum

from .box import Vector

# The slack of a purpose that is served by the very solve that is reported, with no shortcut.
PLAIN = -1


class Purpose(Enum):
    """What a simulation is for. Callers name this, and never a tolerance."""

    # To tell a start that leads somewhere from one that does not.
    EXPLORE = "explore"
    # To follow a profile.
    TRACE = "trace"
    # To decide a close call: the values are those of a report, and the derivatives cheaper.
    REFINE = "refine"
    # For a number in a result. It is what pyPESTO's objective gives at the stated settings.
    REPORT = "report"
    # To check such a number independently: with tighter tolerances and short steps.
    VERIFY = "verify"

    # Every solve looks a purpose up, and `Enum` hashes in Python.
    __hash__ = object.__hash__


# Some numbers that simulations for a purpose give, each divided by the error that it may have.
Probe = Callable[[Purpose], Vector]


class ErrorControl:
    """The precision of one model's solver. `optimize/precision.py` alone changes it.

    The slack of a purpose is the number of decades by which the states' relative tolerance is
    looser than that of a report.
    """

    # Whether the model has a trigger, pulse or input that could hide within one step.
    may_step_over = False

    def __init__(self) -> None:
        self.slack = {Purpose.EXPLORE: 4, Purpose.TRACE: 2, Purpose.REFINE: 0}

    @property
    def tolerances(self) -> tuple[float, float]:
        """The relative and the absolute tolerance of a report."""
        return 0.0, 0.0

    def slack_of(self, purpose: Purpose) -> int:
        return self.slack.get(purpose, PLAIN)

    def shorten_steps(self, probe: Probe) -> bool:
        """Limit the steps if the probe shows that they pass over something, and say whether."""
        return False

    def tighten(self, probe: Probe) -> bool:
        """Bring reports closer to the verifying solve. False where nothing is left to tighten."""
        return False
