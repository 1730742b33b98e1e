"""Several models side by side."""

from enum import StrEnum
from typing import Literal

from ..core.vocabulary import Status
from .base import Record
from .context import Scale


class Obstacle(StrEnum):
    """Why a model has no test against the first."""

    OTHER_DATA = "other_data"
    OTHER_KIND = "other_kind"
    UNKNOWN_DATA = "unknown_data"
    PRIORS = "priors"
    NO_FIT = "no_fit"
    NOT_NESTED = "not_nested"
    UNKNOWN_NESTING = "unknown_nesting"
    LARGER = "larger"
    SAME_PARAMETERS = "same_parameters"
    FITS_BETTER = "fits_better"
    BOOTSTRAP_FAILED = "bootstrap_failed"
    UNDEFINED = "undefined"
    MAYBE_UNDEFINED = "maybe_undefined"
    UNKNOWN_DEGREES = "unknown_degrees"
    NO_RESIDUALS = "no_residuals"
    FIXED_NOISE = "fixed_noise"


class Model(Record):
    """One model's fit, its information criteria, and its test against the first model."""

    problem: str
    # How it differs from the problem that it was made from, in words.
    changes: list[str] = []
    # The threshold's level and kind, for each that its profiles have.
    thresholds: list[str] = []
    provisional: bool = False
    objective: float | None
    n_parameters: int
    n_measurements: int | None
    # How many of the parameters the structural rank finds redundant.
    n_redundant: int = 0
    # The parameters that a reduction has fixed at values which the data chose. The criteria count
    # them as estimated.
    chosen_by_data: list[str] = []
    # None with priors. For a plain sum of squares, σ is estimated and counts as a parameter.
    log_likelihood: float | None = None
    aic: float | None = None
    aicc: float | None = None
    bic: float | None = None

    # Twice the loss in log-likelihood against the first model, where it is nested in that.
    statistic: float | None = None
    degrees_of_freedom: int | None = None
    p_value: float | None = None
    test: Literal["chi_square", "f", "fixed_noise", "bootstrap"] | None = None
    # The parameters that it fixes on or beyond a bound of the first model.
    on_boundary: list[str] = []
    # The parameters of the first model that it leaves undefined or, by `no_test`, may leave so.
    undefined: list[str] = []
    no_test: Obstacle | None = None


class ModelEnd(Record):
    """The outermost value that is not rejected, and why the interval ends there."""

    reached: float
    status: Status


class ModelEntry(Record):
    """One quantity in one model. A parameter that is fixed or not profiled has only its value."""

    estimate: float | None
    verdict: str
    scale: Scale = "lin"
    lower: ModelEnd | None = None
    upper: ModelEnd | None = None
    pieces: list[tuple[float, float]] = []

    @property
    def is_fixed(self) -> bool:
        return self.verdict == "fixed"


class ComparisonRecord(Record):
    """Several models' fits, intervals and verdicts, by the models' names."""

    schema_version: Literal[1] = 1
    models: dict[str, Model]
    # By the quantity, and then by the model.
    parameters: dict[str, dict[str, ModelEntry]]
    predictions: dict[str, dict[str, ModelEntry]] = {}
    # PEtab's names of the parameters, by id.
    names: dict[str, str] = {}

    @property
    def provisional(self) -> list[str]:
        """The models whose report is from a run that had not finished."""
        return [name for name, model in self.models.items() if model.provisional]
