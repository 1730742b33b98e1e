"""The problem, fit, threshold and cost that a result was computed from."""

import math
from typing import Any, ClassVar, Literal

from pydantic import JsonValue, PrivateAttr

from ..core.notes import Code
from .base import Floats, Note, Record
from .changes import Change
from .words import listed, number, percent

Scale = Literal["lin", "log", "log10"]


class ParameterInfo(Record):
    """An estimated parameter. An infinite bound is None."""

    scale: Scale
    lower_bound: float | None
    upper_bound: float | None
    # Its position in pyPESTO's full vector.
    index: int

    def is_bound(self, value: float) -> bool:
        """Whether a value in linear units lies on one of the bounds."""
        bounds = (bound for bound in (self.lower_bound, self.upper_bound) if bound is not None)
        return any(math.isclose(value, bound, rel_tol=1e-6) for bound in bounds)


class Names(Record):
    """By id, the names that the PEtab tables give. An id without one is its own label."""

    parameters: dict[str, str] = {}
    observables: dict[str, str] = {}
    conditions: dict[str, str] = {}


class ProblemInfo(Record):
    """Which problem was analysed."""

    name: str
    # Equal for the same model, data and bounds, wherever the files lie.
    hash: str
    # The values of what is given as code, at points that the box decides. None where it fails.
    probes: list[float | None] = []
    # In the process that has read the problem, an `identity.Objective`. It is never saved.
    _objective: Any = PrivateAttr(None)
    parameters: dict[str, ParameterInfo]
    # Position in pyPESTO's full vector to the value there, on pyPESTO's scale. None is 0 on a
    # log scale.
    fixed: dict[int, float | None] = {}
    measurements: int | None = None
    has_priors: bool = False
    # What the reader tidied or skipped. No part of the hash.
    remarks: list[str] = []
    # Whether the objective is a plain sum of squares, in the data's units, and not −log L.
    is_sum_of_squares: bool = False
    names: Names = Names()
    # The path of the YAML file as it was given, for the commands that a report suggests.
    source: str | None = None
    # Every fixed parameter by its id, in linear units.
    fixed_values: dict[str, float] = {}
    # How a variant differs from the problem that it was made from.
    changes: list[Change] = []
    # Equal for problems that differ only in what is fixed and in their bounds, as far as known.
    family: str | None = None
    # How many measurements are counts or censored, and so have a chance and no density.
    discrete_measurements: int = 0
    # Whether its later periods, such as doses, were given at run time and not compiled in.
    has_schedules: bool = False

    @property
    def known_limits(self) -> list[str]:
        """The parameters whose bounds the user has declared to be facts."""
        return [change.name for change in self.changes if change.kind == "known_limit"]

    @property
    def premises(self) -> list[str]:
        """What is fixed and what was changed, in a sentence each."""
        changed = {change.name for change in self.changes if change.kind != "known_limit"}
        others = [
            f"{name} = {number(value, 6)}"
            for name, value in self.fixed_values.items()
            if name not in changed
        ]
        texts = []
        if self.changes:
            changes = "; ".join(map(str, self.changes))
            texts.append(f"The results are for the problem with these changes: {changes}.")
        return texts + [f"The problem fixes {listed(others, 30)}."] * bool(others)


class Series(Record):
    """One observable in one condition: its data, and the fitted model."""

    observable: str
    condition: str
    # A steady state is NaN. A `model_problem` that was given no times has row numbers here.
    times: Floats
    # Reports of release 0.2.0 lack it, and have times wherever they have a condition.
    has_times: bool = False
    measurements: Floats
    simulations: Floats
    # On the scale of the transformation.
    sigmas: Floats
    transformation: Scale = "lin"
    # The model between the data, where it can be simulated.
    curve_times: Floats | None = None
    curve: Floats | None = None
    # By position, what each censored measurement lies between. None is an open side.
    censored: dict[int, tuple[float | None, float | None]] = {}


class Fit(Record):
    """The optimum from which every statistic is measured.

    Attributes
    ----------
    objective : float
        The objective there.
    parameters : dict of str to float
        The estimates, in linear units.
    starts : numpy.ndarray or None
        The final objective of each start of a multistart, best first. NaN where it failed.
    reached_best : int or None
        How many of those starts reached this fit.
    series : list
        The `measurements` and `simulations` of each observable in each condition.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
    >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
    >>> round(profiles.fit.parameters["b"], 2)
    2.0
    """

    objective: float
    parameters: dict[str, float]
    starts: Floats | None = None
    reached_best: int | None = None
    series: list[Series] = []
    # The origins and the ends of a multistart that the analysis ran itself. It is never saved.
    _multistart: Any = PrivateAttr(None)


class ThresholdInfo(Record):
    """What was assumed about the noise."""

    kind: Literal["chi_square", "beale", "bootstrap_calibrated"]
    level: float
    # What the statistic is a rise of.
    statistic: Literal["negative_log_likelihood", "negative_log_posterior", "sum_of_squares"]
    # The bootstrap's `kind` (parametric, residual or wild), `replicates` and other settings.
    bootstrap: dict[str, JsonValue] | None = None


class Calibration(Record):
    """The bootstrap behind one threshold."""

    rises: Floats
    # The quantile of the rises, and what χ² (Beale, for a sum of squares) gives in its place.
    threshold: float
    asymptotic: float
    degrees_of_freedom: int
    monte_carlo_error: float
    # Replicate number to the reason.
    failed: dict[int, str] = {}
    not_converged: list[int] = []
    # For a parameter, its estimate in each replicate that gave a rise.
    estimates: Floats | None = None


class Cost(Record):
    """What a result took to compute, over all workers.

    Attributes
    ----------
    objective_calls, gradient_calls : int
        The simulations without sensitivities, and those with them.
    cpu_seconds : float
        The CPU time.
    solver_seconds : float
        The part of it that was spent inside the model or its solver.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
    >>> profiles = pid.parameter_profile(problem, fit, threshold=chi2)
    >>> profiles.cost.objective_calls > 0
    True
    """

    objective_calls: int = 0
    gradient_calls: int = 0
    cpu_seconds: float = 0.0
    solver_seconds: float = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(**{name: value + getattr(other, name) for name, value in self})


class Provenance(Record):
    """What it takes to repeat a run."""

    versions: dict[str, str]
    seed: int
    settings: dict[str, JsonValue] = {}
    # The arguments of the command, for a result that it has not finished.
    command: list[str] = []


class SearchInfo(Record):
    """How hard the search has tried for a better fit and for wider intervals."""

    # The proposals in all, those of a search that this one continued included, and how many in a
    # row at the end changed nothing.
    proposals: int
    quiet: int
    # The starts from scratch, the multistart's and the search's, and how many reached the fit.
    starts: int
    reached_fit: int
    # Whether it was the budget that ended the search, and not the evidence.
    budget_spent: bool
    # What a later search starts from, beside the witnesses: one column per estimated parameter.
    pool: Floats
    # The estimated chance that one more proposal would change something.
    chance_of_change: float | None = None


class Analysis(Record):
    """The fields that every result of a fit and a threshold has."""

    noun: ClassVar[str]

    schema_version: Literal[1] = 1
    problem: ProblemInfo
    provenance: Provenance
    fit: Fit
    threshold_rule: ThresholdInfo
    # None in a result of release 0.1.0.
    search: SearchInfo | None = None
    # Whether it is from a run that had not finished. Its ends and verdicts may still change.
    provisional: bool = False
    cost: Cost
    notes: list[Note] = []

    @property
    def is_fit_alone(self) -> bool:
        """Whether it is from an unfinished run that had its fit, but no interval yet."""
        return any(note.code is Code.PROVISIONAL_FIT for note in self.notes)


def method_name(rule: ThresholdInfo) -> str:
    """The kind of threshold, in a word or two."""
    if rule.kind == "bootstrap_calibrated":
        return f"{(rule.bootstrap or {}).get('kind', '')} bootstrap".strip()
    return "χ²" if rule.kind == "chi_square" else "Beale"


def rule_name(rule: ThresholdInfo) -> str:
    """The level and the kind of threshold."""
    return f"{percent(rule.level)}, {method_name(rule)}"
