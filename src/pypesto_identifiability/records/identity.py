"""Whether results are of one problem, and of one fit.

Equal hashes do not settle that for a model that is code, which is hashed by a few of its values:
two models may both have saturated there. So wherever the model is at hand, it must also give the
stored objective at the stored fit and witnesses, where it responds to the data.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Protocol

import numpy as np

from ..core.vocabulary import SAME_FIT
from .context import Analysis, ProblemInfo
from .profiles import ProfileRecord
from .rank import RankRecord

# Estimated parameters in linear units, and the objective that a result has stored for them.
Claim = tuple[Mapping[str, float], float]
# The relative difference in a probe that rounding on another machine may cause.
_PROBE_TOLERANCE = 1e-7


class Objective(Protocol):
    """A problem's objective, in the process that has read the problem."""

    def gives(self, claims: Sequence[Claim]) -> bool:
        """Whether it has these values, to within what could move an end."""
        ...


def same_value(objective: float) -> float:
    """The difference within which two values are one. Those of unknown units may all be small."""
    return min(SAME_FIT, max(1e-3 * abs(objective), 1e-6))


def is_better(one: Analysis, other: Analysis) -> bool:
    """Whether the first result stands on a clearly better fit than the second."""
    best, rows = one.fit.objective, one.problem.measurements
    if one.problem.is_sum_of_squares and rows:
        # Its log-likelihood is −n/2 · log S, whatever the data's units.
        return other.fit.objective > best * math.exp(2 * SAME_FIT / rows)
    return other.fit.objective > best + same_value(best)


def is_result_of(result: Analysis | RankRecord, problem: ProblemInfo) -> bool:
    """Whether a result, which may be from a file, is of a problem that has just been read."""
    objective: Objective | None = problem._objective
    is_other_reader = _reader(result) != version("petab")
    return _are_described_alike(result.problem, problem, is_other_reader) and (
        objective is None or objective.gives(list(_claims(result)))
    )


def odd_pair(
    groups: Sequence[Sequence[Analysis | RankRecord]],
) -> tuple[ProblemInfo, ProblemInfo] | None:
    """Two problems that differ, among groups of results that are each of one problem."""
    known, group = max(
        ((result, group) for group in groups for result in group),
        key=lambda pair: (pair[0].problem._objective is not None, bool(pair[0].problem.probes)),
    )
    for other in (result for others in groups if others is not group for result in others):
        one, two = known.problem, other.problem
        if one is not two and (
            not _are_described_alike(one, two, _reader(known) != _reader(other))
            or _contradicts(known, other)
            or _contradicts(other, known)
        ):
            return one, two
    return None


def _reader(result: Analysis | RankRecord) -> str | None:
    return result.provenance.versions.get("petab")


def _are_described_alike(one: ProblemInfo, other: ProblemInfo, is_other_reader: bool) -> bool:
    are_probed = bool(one.probes and other.probes)
    if are_probed:
        ours, theirs = (np.array(each.probes, float) for each in (one, other))
        if ours.shape != theirs.shape or not np.allclose(
            ours, theirs, rtol=_PROBE_TOLERANCE, atol=0, equal_nan=True
        ):
            return False
    if one.hash == other.hash:
        return True
    # The hash has the model into which petab writes the experiments, in a way that changes with
    # its releases, and that schedules do without. The family has the files as they are, but for
    # the parameter table.
    fields = ("family", "parameters", "fixed_values", "measurements", "has_priors")
    return (
        (is_other_reader or one.has_schedules != other.has_schedules)
        and one.family not in (None, one.hash)
        and all(getattr(one, name) == getattr(other, name) for name in fields)
        and set(one.known_limits) == set(other.known_limits)
        and (are_probed or not one.has_priors)
    )


def _contradicts(judge: Analysis | RankRecord, other: Analysis | RankRecord) -> bool:
    objective: Objective | None = judge.problem._objective
    if objective is None or objective.gives(list(_claims(other))):
        return False
    # A function may read variables that have changed since. It then speaks for neither result.
    return objective.gives(list(_claims(judge)))


def _claims(result: Analysis | RankRecord) -> Iterator[Claim]:
    if isinstance(result, Analysis):
        yield result.fit.parameters, result.fit.objective
    # A prediction's objective may have the term of a new measurement, so parameters only.
    for profile in result.parameters.values() if isinstance(result, ProfileRecord) else ():
        for end, place in ((profile.lower, 0), (profile.upper, -1)):
            if not end.status.gave_up:
                yield end.witness, float(profile.path.objectives[place])
