"""The steps from a model to a smaller one."""

from enum import StrEnum

from ..core.notes import Code
from ..core.reduction import Ground
from .base import Record
from .catalogue import FLAT, NO_EFFECT, NOTES
from .comparison import ComparisonRecord
from .words import listed, number

_GROUNDS = {
    Ground.NO_EFFECT: f"{NO_EFFECT.says()} Any value gives the same fit.",
    Ground.REDUNDANT: (
        "The data determine only a combination of it with {partners}. The value is an arbitrary "
        "choice, and their estimates depend on it."
    ),
    Ground.ZERO: "The data do not reject 0, so the model does not need it.",
    Ground.LARGE: (
        "Its profile levels off towards the upper bound. If it is a rate, that step may be "
        "instantaneous."
    ),
    Ground.LOWER_BOUND: "The data do not reject its lower bound.",
    Ground.UPPER_BOUND: "The data do not reject its upper bound.",
    Ground.FLAT: FLAT.says(),
}


class Step(Record):
    """One parameter fixed. `reason` says why, in words."""

    parameter: str
    value: float
    ground: Ground
    # The parameters that compensate for a redundant one.
    partners: list[str] = []
    # The rise of the fit in this step, and since the full model's fit.
    rise: float
    statistic: float
    # The value of each watched prediction at the fit after the step.
    predictions: dict[str, float | None] = {}

    @property
    def reason(self) -> str:
        return _GROUNDS[self.ground].format(partners=listed(self.partners) or "other parameters")

    def __str__(self) -> str:
        return f"Fix {self.parameter} at {number(self.value, 6)}. {self.reason}"


class Hindrance(StrEnum):
    """Why a parameter that the data do not determine is still estimated."""

    PROTECTED = "protected"
    REJECTED = "rejected"
    FAILED = "failed"
    OTHER_BOUNDS = "other_bounds"
    INCONCLUSIVE = "inconclusive"
    LAST = "last"


_HINDRANCES = {
    Hindrance.PROTECTED: "It is protected, so it was not fixed.",
    Hindrance.REJECTED: (
        "Fixing it at {value} would raise the objective by {statistic} over the full model's, "
        "which is more than the threshold."
    ),
    Hindrance.FAILED: "With it fixed at {value}, the model could not be simulated.",
    Hindrance.INCONCLUSIVE: "Its profile is inconclusive, or conflicts with the rank.",
    Hindrance.LAST: "It is the last estimated parameter, so it was not fixed.",
}


class Open(Record):
    """A parameter that stays undetermined. `str` says why."""

    hindrance: Hindrance
    # The cheapest value that was tried, and how far above the full model's fit it ended.
    value: float | None = None
    statistic: float | None = None
    # The parameters whose bounds end its interval.
    parameters: list[str] = []

    def __str__(self) -> str:
        if self.hindrance == Hindrance.OTHER_BOUNDS:
            return NOTES[Code.BOX_CROSSING].in_full(parameters=self.parameters)
        return _HINDRANCES[self.hindrance].format(
            value=number(self.value or 0.0, 6), statistic=number(self.statistic or 0.0)
        )


class ReductionRecord(Record):
    """What a reduction fixed and what stays open, with the full model beside the reduced one."""

    steps: list[Step]
    open: dict[str, Open]
    # How far the reduced fit lies above the full one, and how far it may.
    statistic: float
    threshold: float
    # Of the models "full" and "reduced".
    comparison: ComparisonRecord

    @property
    def fixed(self) -> dict[str, float]:
        """The values that the steps have fixed, in their order."""
        return {step.parameter: step.value for step in self.steps}
