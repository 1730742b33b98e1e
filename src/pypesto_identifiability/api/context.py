"""The arguments of one call, checked and read. Nothing here fits or profiles."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any, Self, TypeAlias

import numpy as np
import pypesto
from pypesto.optimize import Optimizer

from ..adapters.facts import facts_of
from ..adapters.pypesto.corrector import CorrectorOptimizer
from ..adapters.pypesto.fits import read_starts, valued_in
from ..adapters.pypesto.loaded import LoadedProblem, load_problem
from ..adapters.pypesto.optimizers import PypestoSolver
from ..adapters.pypesto.problem import EstimationProblem
from ..adapters.pypesto.starts import multistart_points
from ..core.errors import InputError, unknown_id
from ..core.optimize.constrained import Solver
from ..core.optimize.fit import Start
from ..core.options import TraceOptions, require_count
from ..core.thresholds.asymptotic import Threshold
from ..core.thresholds.statistic import NoiseModel, check_suitable
from ..records.context import Analysis, ProblemInfo, Provenance
from ..records.report import ReportRecord
from ..records.words import listed
from ..results import Result
from .monitor import deadline_after
from .settings import Settings, check_settings, options_of


@dataclass(frozen=True)
class Multistart:
    """In place of a result: fit the problem first, within the same call.

    All other arguments are then checked before the fit begins, and one checkpoint and one time
    limit cover both the fit and the analysis.

    Parameters
    ----------
    n_starts : int, default 20
        The number of starts, as in `fit`.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: [p[0], p[0]], [1.0, 3.0], {"mean": (0, 9)}, sigma=1.0)
    >>> chi2 = pid.Threshold.chi_square(0.95)
    >>> profiles = pid.parameter_profile(problem, pid.Multistart(5), threshold=chi2)
    >>> round(profiles.fit.parameters["mean"], 3), profiles.fit.reached_best
    (2.0, 5)
    """

    n_starts: int = 20

    def __post_init__(self) -> None:
        require_count("The number of starts", self.n_starts, 0)


FitLike: TypeAlias = pypesto.Result | Result | Mapping[str, float] | Multistart


@dataclass(frozen=True)
class Context:
    """What one call was asked for. No step of the analysis changes it."""

    loaded: LoadedProblem
    # The argument `result`, and its points: a fit's ends, or the origins of a multistart.
    given: FitLike | ReportRecord
    starts: Sequence[Start]
    # The results in `pool`, and in `given`, whose points the search goes on from.
    earlier: Sequence[Analysis]
    settings: Settings
    options: TraceOptions
    seed: int
    # None for the corrector with its defaults.
    optimizer: Solver | None
    deadline: float
    cpu_seconds_before: float
    # These are set by `with_threshold`. `noise` is None where the threshold did not need it.
    threshold: Threshold | None = None
    noise: NoiseModel | None = None
    remarks: Sequence[str] = ()

    @property
    def problem(self) -> pypesto.Problem:
        return self.loaded.problem

    @property
    def estimation(self) -> EstimationProblem:
        return self.loaded.estimation

    @cached_property
    def info(self) -> ProblemInfo:
        """The problem as the results describe it, with the remarks on this call's arguments."""
        info = self.loaded.info
        return info.model_copy(update={"remarks": [*info.remarks, *self.remarks]})

    @property
    def has_related_fit(self) -> bool:
        """Whether the given fit is of another problem, and can serve only as a start."""
        return not isinstance(self.given, Multistart) and not self.loaded.owns(self.given)

    @property
    def solver_settings(self) -> dict[str, Any]:
        """As they are now, under the names that `load_petab` takes."""
        return self.estimation.amici.error_control.settings if self.estimation.amici else {}

    @property
    def provenance(self) -> Provenance:
        optimizer = repr(self.settings["optimizer"]) if self.optimizer else "corrector"
        settings = {"optimizer": optimizer.partition(" object at ")[0], **asdict(self.options)}
        settings |= self.solver_settings
        if written := facts_of(self.problem).written:
            settings["solver_defaults"] = dict(written.solver_defaults)
        return Provenance(versions=_versions(), seed=self.seed, settings=settings)

    def with_threshold(self, threshold: Threshold) -> Self:
        """The context of an analysis. A threshold that does not suit the problem is refused."""
        if not isinstance(threshold, Threshold):
            raise InputError(
                "threshold must be a Threshold, such as Threshold.chi_square(0.95), "
                f"not {threshold!r}."
            )
        remarks = [self._related_fit_remark()] if self.has_related_fit else []
        terms, noise = self.estimation.terms, None
        if terms is not None and terms.weights is not None:
            noise = NoiseModel.constant(len(terms.box))
        elif terms is not None and threshold.kind != "chi_square":
            noise = NoiseModel.probed(terms, [each.x for each in self.starts if not each.failure])
        check_suitable(threshold, terms, noise)
        return replace(self, threshold=threshold, noise=noise, remarks=remarks)

    def positions(self, parameters: Sequence[str] | None) -> list[int] | None:
        """Where some ids are among the estimated parameters. None stands for all."""
        if parameters is None:
            return None
        ids = self.estimation.ids
        names = [parameters] if isinstance(parameters, str) else list(dict.fromkeys(parameters))
        if not names:
            raise InputError("The list of parameters is empty.")
        for name in names:
            if name in self.estimation.fixed:
                raise InputError(f"{name} is fixed. The estimated parameters: {', '.join(ids)}.")
            if name not in ids:
                raise unknown_id("estimated parameter", name, ids)
        return [ids.index(name) for name in names]

    def ids_at(self, positions: Sequence[int]) -> list[str]:
        return [self.estimation.ids[position] for position in positions]

    def _related_fit_remark(self) -> str:
        valued = valued_in(self.given, self.problem)
        if missing := [name for name in self.estimation.ids if name not in valued]:
            return (
                f"the given fit has no value for {listed(missing)}, so the problem's guess served"
            )
        return "the given fit has other parameters or another objective, so it served as a start"


def make_context(
    problem: pypesto.Problem | LoadedProblem, given: FitLike | ReportRecord, settings: Settings
) -> Context:
    """Check the arguments that all functions share, and read the problem and the given fit."""
    check_settings(settings)
    cpu_seconds, deadline = time.thread_time(), deadline_after(settings.get("time_limit"))
    options, seed = options_of(settings), int(settings.get("seed") or 0)
    optimizer, earlier = _solver(settings.get("optimizer"), seed), analyses_in(settings.get("pool"))
    loaded = load_once(problem, given, options)
    if isinstance(given, Multistart):
        origins = multistart_points(loaded.problem, given.n_starts, seed)
        starts = [Start(x, np.nan) for x in origins]
    else:
        starts = read_starts(loaded.problem, given)
        earlier += analyses_in(given) if isinstance(given, Analysis | ReportRecord) else []
    return Context(
        loaded, given, starts, earlier, settings, options, seed, optimizer, deadline, cpu_seconds
    )


def load_once(
    problem: pypesto.Problem | LoadedProblem, given: FitLike | ReportRecord, options: TraceOptions
) -> LoadedProblem:
    """The command and `reduce` look at the problem first, and pass on what they have read."""
    if isinstance(problem, LoadedProblem):
        return problem
    fits = [] if isinstance(given, Multistart) else [given]
    return load_problem(problem, fits, options.simulation_seconds)


def analyses_in(pool: object) -> list[Analysis]:
    if isinstance(pool, list | tuple):
        return [analysis for each in pool for analysis in analyses_in(each)]
    if not isinstance(pool, Analysis | ReportRecord | None):
        raise InputError(f"pool must be an earlier result or a report, not {type(pool).__name__}.")
    return pool.analyses if isinstance(pool, ReportRecord) else [pool] if pool else []


def _solver(optimizer: Optimizer | None, seed: int) -> Solver | None:
    if optimizer is None:
        return None
    if not isinstance(optimizer, CorrectorOptimizer):
        return PypestoSolver(optimizer, seed)
    return None if repr(optimizer) == repr(CorrectorOptimizer()) else optimizer.solver()


@cache
def _versions() -> dict[str, str]:
    names = ("pypesto-identifiability", "pypesto", "amici", "petab", "fides", "numpy", "scipy")
    return {name: version(name) for name in names}
