"""The steps from a model to a smaller one."""

from enum import StrEnum

from ..core.notes import Code
from ..core.reduction import Ground
from .base import Record
from .catalogue import FLAT, NO_EFFECT, NOTES
from .comparison import ComparisonRecord
from .messages import Message
from .words import counted, listed, number

_BY_FIXING = Message("the fixed values, and not the data alone, determine {it}.")

_GROUNDS = {
    Ground.NO_EFFECT: f"{NO_EFFECT.says()} Any value gives the same fit.",
    Ground.REDUNDANT: (
        "The data determine only a combination of it with {partners}. The value is an arbitrary "
        "choice, and their estimates depend on it."
    ),
    Ground.SWITCHES_OFF: (
        "This switches off a part of the model, which the data do not need. It removes {removed} "
        "too, and is judged with {degrees} of freedom."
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
    """One parameter fixed, with any that it switches off. `reason` says why, in words."""

    parameter: str
    value: float
    ground: Ground
    # The parameters that compensate for a redundant one.
    partners: list[str] = []
    # The parameters that it leaves without an effect, and the arbitrary values that they keep.
    removed: dict[str, float] = {}
    degrees_of_freedom: int = 1
    # The rise of the fit in this step, and since the full model's fit.
    rise: float
    statistic: float
    # The value of each watched prediction at the fit after the step.
    predictions: dict[str, float | None] = {}

    @property
    def reason(self) -> str:
        return _GROUNDS[self.ground].format(
            partners=listed(self.partners) or "other parameters",
            removed=listed(list(self.removed), 30),
            degrees=counted(self.degrees_of_freedom, "degree"),
        )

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
    # By id, what a parameter estimates now that its partners are fixed, in the full model's terms.
    stands_for: dict[str, str] = {}

    @property
    def fixed(self) -> dict[str, float]:
        """The values that the steps have fixed, in their order, those of removed parts too."""
        return {
            name: value
            for step in self.steps
            for name, value in {step.parameter: step.value, **step.removed}.items()
        }

    @property
    def chosen_by_data(self) -> list[str]:
        """The fixed parameters whose values the data chose. They still count in AIC and BIC."""
        return [step.parameter for step in self.steps if step.ground.is_chosen_by_data]

    @property
    def determined_by_fixing(self) -> list[str]:
        """The parameters that are determined in the reduced model, and not in the full one."""
        full = self._determined("full")
        return [name for name in self._determined("reduced") if name not in full]

    @property
    def headline(self) -> list[str]:
        """What the data determine, what only the fixing does, and what that now stands for."""
        rows, by_fixing = self.comparison.parameters.values(), self.determined_by_fixing
        profiled = sum(bool(row["reduced"].lower) for row in rows if "reduced" in row)
        count = len(self._determined("reduced")) - len(by_fixing)
        # A model with priors has no maximum of the likelihood.
        priors = " and priors" * (self.comparison.models["full"].log_likelihood is None)
        tally = f"data{priors} determine {count} of {counted(profiled, 'parameter')}."
        if not self.steps:
            return [f"Nothing was fixed. The {tally}"]
        changes = f"{listed([step.parameter for step in self.steps], 8)} fixed"
        if removed := [name for step in self.steps for name in step.removed]:
            changes += f", and {listed(removed, 8)} removed"
        left = f"the {tally}" if profiled else "only the noise is estimated."
        texts = [f"With {changes}, {left}"]
        texts += [_BY_FIXING.says(*by_fixing)] if by_fixing else []
        if self.stands_for:
            meanings = [f"{name} now stands for {text}" for name, text in self.stands_for.items()]
            texts.append(f"In terms of the full model, {'; '.join(meanings)}.")
        return texts

    def _determined(self, model: str) -> list[str]:
        rows = self.comparison.parameters.items()
        return [name for name, row in rows if model in row and row[model].verdict == "determined"]
