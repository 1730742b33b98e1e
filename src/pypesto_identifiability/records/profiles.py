"""Profiles of parameters and predictions."""

from typing import Literal, NamedTuple, TypeVar

from ..core.vocabulary import Status, Structural, Verdict
from .adequacy import FitCheck
from .base import Floats, Note, Record
from .context import Analysis, Calibration, Scale
from .reduction import ReductionRecord
from .structure import Structure
from .words import digits_between

T = TypeVar("T")


def by_name(parameters: dict[str, T], predictions: dict[str, T]) -> dict[str, T]:
    """Both in one mapping, where no prediction hides a parameter of the same name."""
    return parameters | {
        f"{label} (prediction)" if label in parameters else label: item
        for label, item in predictions.items()
    }


class Interval(NamedTuple):
    """The outer ends of a confidence set, None on an open side."""

    lower: float | None
    upper: float | None


class End(Record):
    """One outer end of a confidence set."""

    status: Status
    # None unless the status is `crossed` or `box`.
    value: float | None
    # The outermost value not rejected, its statistic, and every estimated parameter there.
    reached: float
    statistic: float
    witness: dict[str, float]
    limited_by: list[str] = []


class Path(Record):
    """The refits along a profile, by ascending value."""

    values: Floats
    statistics: Floats
    # The problem's own objective at each point.
    objectives: Floats
    # d statistic / d value, NaN where unknown. A held prediction's multiplier is minus this.
    slopes: Floats
    parameters: dict[str, Floats]
    # The values at which no simulation succeeded.
    failed: Floats


class Suggestion(Record):
    """One more measurement, and what it is expected to do to a parameter's interval."""

    observable: str
    condition: str
    # None for a steady state. For a `model_problem`, the row to measure again.
    time: float | None
    # The spread of the simulations along the profile, in standard deviations of the noise.
    score: float
    # The side that it helps, the chance that it closes that side if open, and the expected width
    # over today's. None in a result of release 0.1.0.
    side: Literal["lower", "upper", "both"] | None = None
    closes: float | None = None
    width_ratio: float | None = None


class Profile(Record):
    """The profile of one parameter or prediction, and what it says."""

    verdict: Verdict
    threshold: float
    estimate: float
    scale: Scale
    # Each piece's lowest and highest value not rejected; on an open side, the value reached.
    pieces: list[tuple[float, float]]
    # None unless the profile is flat and the resets explain why.
    structural: Structural | None = None
    compensated_by: list[str] = []
    lower: End
    upper: End
    path: Path
    # Each data set's part of `path.statistics`, the largest first. Empty for an objective that
    # does not give its single measurements.
    shares: dict[str, Floats] = {}
    calibration: Calibration | None = None
    notes: list[Note] = []
    advice: list[Note] = []
    # Best first.
    measure_next: list[Suggestion] = []

    @property
    def interval(self) -> Interval:
        """The outer ends, None on an open side."""
        return Interval(self.lower.value, self.upper.value)

    @property
    def multipliers(self) -> Floats:
        """The Lagrange multiplier of the held value at each point of the path."""
        return -self.path.slopes


class Precision(Record):
    """How small a rise can be told from numerical error, in the statistic's units."""

    tolerance: float
    optimizer_tolerance: float
    noise_floor: float
    evaluation_floor: float
    refit_error: float


class ProfileRecord(Analysis):
    """The profiles of one call of `parameter_profile` or `prediction_profile`."""

    noun = "profile"

    precision: Precision
    parameters: dict[str, Profile] = {}
    predictions: dict[str, Profile] = {}
    # What each prediction is, whatever its label says.
    definitions: dict[str, str] = {}
    # Only with the profiles that a reduction ends on.
    reduction: ReductionRecord | None = None
    # The tests of the residuals, which `analyze` makes.
    check: FitCheck | None = None
    # With the profiles of parameters: what a test against another model needs to know.
    structure: Structure | None = None

    @property
    def profiles(self) -> dict[str, Profile]:
        """Every profile, of parameters and predictions alike."""
        return by_name(self.parameters, self.predictions)

    @property
    def intervals(self) -> dict[str, Interval]:
        """The outer ends of each confidence set."""
        return {name: profile.interval for name, profile in self.profiles.items()}

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """What the shape of each profile says."""
        return {name: profile.verdict for name, profile in self.profiles.items()}


class Traced(NamedTuple):
    """A profile, with its name and the result that it stands on."""

    name: str
    profile: Profile
    result: ProfileRecord
    is_parameter: bool

    def __repr__(self) -> str:
        return f"<Traced: {self.name}, {self.profile.verdict}, {self.profile.interval}>"


def traced(result: ProfileRecord) -> list[Traced]:
    """The profiles of a result, parameters first."""
    return [Traced(*item, result, True) for item in result.parameters.items()] + [
        Traced(*item, result, False) for item in result.predictions.items()
    ]


def digits_of(profile: Profile) -> int:
    """The digits that tell a profile's ends apart."""
    return digits_between(profile.lower.reached, profile.upper.reached)
