"""A problem that has been read once, and the one test of whether a fit is of that problem."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pypesto

from ...records.context import Analysis, ProblemInfo
from ...records.identity import is_result_of
from ...records.report import ReportRecord
from ..variants.plain import plain_problem
from .fits import estimated_in, is_same_objective, read_starts
from .problem import EstimationProblem, read_problem


@dataclass(frozen=True)
class LoadedProblem:
    """A pyPESTO problem beside its reading. It serves one run, which may tighten its solver."""

    problem: pypesto.Problem
    estimation: EstimationProblem
    # The answers of `owns`, which cost simulations. Holding a fit keeps its id from being reused.
    _owned: dict[int, tuple[object, bool]] = field(default_factory=dict, repr=False)

    @cached_property
    def info(self) -> ProblemInfo:
        """Its description and its hash."""
        return self.estimation.describe()

    def owns(self, fit: object) -> bool:
        """Whether a fit is of this very problem, and not of a variant or an edited form of it."""
        if isinstance(fit, ReportRecord):
            return all(map(self.owns, fit.analyses))
        if id(fit) not in self._owned:
            self._owned[id(fit)] = fit, self._test(fit)
        return self._owned[id(fit)][1]

    def _test(self, fit: object) -> bool:
        estimation = self.estimation
        if isinstance(fit, Analysis):
            return is_result_of(fit, self.info)
        if isinstance(fit, Mapping):
            return fit.keys() >= set(estimation.ids)
        if estimated_in(fit, self.problem) != set(estimation.ids):
            return False
        best = read_starts(self.problem, fit)[0]
        value = estimation.statistic.own_objective(estimation.likelihood.evaluate(best.x).value)
        return is_same_objective(best.objective, float(value))


def load_problem(
    problem: pypesto.Problem, fits: Sequence[object], simulation_seconds: float
) -> LoadedProblem:
    """Read a problem. Its model is first tried at the `fits`, where it is likely to simulate."""
    problem = plain_problem(problem)
    near = [read_starts(problem, fit)[0].x for fit in fits]
    return LoadedProblem(problem, read_problem(problem, near, simulation_seconds))
