"""Profiles of parameters and predictions."""

from ..core.vocabulary import Status, Structural, Verdict
from .base import Floats, Note, Record
from .context import Analysis, Calibration, Scale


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
    """A measurement that would tell the values along a profile apart."""

    observable: str
    condition: str
    # None for a steady state. For a `model_problem`, the row to measure again.
    time: float | None
    # The spread of the simulations along the profile, in standard deviations of the noise.
    score: float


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
    calibration: Calibration | None = None
    notes: list[Note] = []
    advice: list[Note] = []
    # Best first.
    measure_next: list[Suggestion] = []


class Precision(Record):
    """How small a rise can be told from numerical error, in the statistic's units."""

    tolerance: float
    optimizer_tolerance: float
    noise_floor: float
    evaluation_floor: float
    refit_error: float


class ProfileResult(Analysis):
    """The profiles of one call of `parameter_profile` or `prediction_profile`."""

    precision: Precision
    parameters: dict[str, Profile] = {}
    predictions: dict[str, Profile] = {}
