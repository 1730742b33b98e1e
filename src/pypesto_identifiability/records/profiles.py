"""Profiles of parameters and predictions."""

from typing import Literal, NamedTuple, TypeVar

from ..core.vocabulary import Status, Structural, Verdict
from .adequacy import FitCheck
from .base import Floats, Note, Record
from .context import Analysis, Calibration, Scale
from .forms import Form
from .reduction import ReductionRecord
from .structure import Structure
from .twins import Twin
from .words import digits_between

T = TypeVar("T")


def by_name(parameters: dict[str, T], predictions: dict[str, T]) -> dict[str, T]:
    """Both in one mapping, where no prediction hides a parameter of the same name."""
    return parameters | {
        f"{label} (prediction)" if label in parameters else label: item
        for label, item in predictions.items()
    }


class Interval(NamedTuple):
    """The outer ends of a confidence interval, in linear units.

    Attributes
    ----------
    lower, upper : float or None
        None if the profile does not cross the threshold on that side. A number may still be set by
        the bounds of other parameters, and not by the data: see `End.status`.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
    >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
    >>> lower, upper = profiles.intervals["a"]
    >>> round(lower, 2), round(upper, 2)
    (0.8, 1.2)
    """

    lower: float | None
    upper: float | None


class End(Record):
    """One outer end of a confidence interval.

    Attributes
    ----------
    status : Status
        Why the interval ends here. Only "crossed" is a confidence limit that the data set.
    value : float or None
        Where the profile crosses the threshold. None unless the status is "crossed" or "box".
    reached : float
        The outermost value that the data do not reject. The interval goes at least so far.
    statistic : float
        How far the objective at `reached` lies above the fit's.
    witness : dict of str to float
        Every estimated parameter at `reached`, with which to verify the end.
    limited_by : list of str
        The other parameters whose bounds set this end.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
    >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
    >>> end = profiles.parameters["a"].upper
    >>> end.status == "crossed", round(end.value, 2), round(end.statistic, 2)
    (True, 1.2, 1.92)
    """

    status: Status
    value: float | None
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
    """The profile likelihood of one parameter or prediction, and what it says.

    Attributes
    ----------
    estimate : float
        The value at the fit. All values are in linear units.
    interval : Interval
        The two outer ends as numbers.
    lower, upper : End
        Each end with its status.
    pieces : list of (float, float)
        The separate parts of the confidence set. An open side has the last value that was reached.
    verdict : Verdict
        What the shape of the profile says.
    threshold : float
        How far the objective may rise above the fit's.
    structural : str or None
        Why a flat profile is flat: "in_combination", or "non_identifiable" if it has no effect.
    compensated_by : list of str
        The parameters that compensate for it along a flat profile.
    path
        The refits: their `values`, `statistics`, `objectives`, `slopes` and `parameters`.
    multipliers : numpy.ndarray
        The Lagrange multiplier of the held value at each refit, which is minus the slope.
    shares : dict of str to numpy.ndarray
        Each data set's part of `path.statistics`, the largest first. Empty for an objective that
        does not give its single measurements.
    calibration
        The bootstrap behind the threshold, if there was one.
    notes, advice : list
        What to know and what to do. `str` gives each as a sentence.
    measure_next : list
        The single measurements that are expected to narrow the interval most, best first.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
    >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
    >>> profile = profiles.parameters["a"]
    >>> round(profile.estimate, 2), len(profile.pieces), round(profile.threshold, 2)
    (1.0, 1, 1.92)
    """

    verdict: Verdict
    threshold: float
    estimate: float
    scale: Scale
    pieces: list[tuple[float, float]]
    structural: Structural | None = None
    compensated_by: list[str] = []
    lower: End
    upper: End
    path: Path
    shares: dict[str, Floats] = {}
    calibration: Calibration | None = None
    notes: list[Note] = []
    advice: list[Note] = []
    measure_next: list[Suggestion] = []

    @property
    def interval(self) -> Interval:
        """The outer ends, None on an open side."""
        return Interval(self.lower.value, self.upper.value)

    @property
    def multipliers(self) -> Floats:
        """The Lagrange multiplier of the held value at each point of the path."""
        return -self.path.slopes


class CombinationProfile(Profile):
    """The profile of a product of powers, or of a weighted sum, of parameters."""

    # A product has exponents, and a sum has weights.
    exponents: dict[str, int | float] = {}
    weights: dict[str, int | float] = {}
    # Whether its members are structurally not identifiable, and not only with these data.
    exact: bool

    @property
    def form(self) -> Form:
        return Form(is_product=bool(self.exponents), coefficients=self.exponents or self.weights)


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

    # None in a provisional result.
    precision: Precision | None = None
    parameters: dict[str, Profile] = {}
    predictions: dict[str, Profile] = {}
    # In a provisional result, the parameters that were asked for and have no profile yet.
    pending: list[str] = []
    # With the profiles of parameters: the exact scalings, as in a rank, and the other fits that are
    # as good. `analyze` adds the combinations whose profiles close, by their formulas.
    symmetries: list[dict[str, int]] = []
    local_symmetries: list[dict[str, int]] = []
    twins: list[Twin] = []
    combinations: dict[str, CombinationProfile] = {}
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
    def every_profile(self) -> list[Profile]:
        """Those and the combinations' too: all whose points are witnesses."""
        return [*self.profiles.values(), *self.combinations.values()]

    @property
    def intervals(self) -> dict[str, Interval]:
        """The outer ends of each confidence set."""
        known = {name: profile.interval for name, profile in self.profiles.items()}
        return known | dict.fromkeys(self.pending, Interval(None, None))

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """What the shape of each profile says."""
        known = {name: profile.verdict for name, profile in self.profiles.items()}
        return known | dict.fromkeys(self.pending, Verdict.INCONCLUSIVE)


class NamedProfile(NamedTuple):
    """A profile, with its name and the result that it belongs to."""

    name: str
    profile: Profile
    result: ProfileRecord
    is_parameter: bool

    def __repr__(self) -> str:
        return f"<NamedProfile: {self.name}, {self.profile.verdict}, {self.profile.interval}>"


def named_profiles(result: ProfileRecord) -> list[NamedProfile]:
    """The profiles of a result, parameters first."""
    return [NamedProfile(*item, result, True) for item in result.parameters.items()] + [
        NamedProfile(*item, result, False) for item in result.predictions.items()
    ]


def combination_profiles(result: ProfileRecord) -> list[NamedProfile]:
    """Those of its combinations."""
    return [NamedProfile(*item, result, False) for item in result.combinations.items()]


def digits_of(profile: Profile) -> int:
    """The digits that tell a profile's ends apart."""
    return digits_between(profile.lower.reached, profile.upper.reached)
