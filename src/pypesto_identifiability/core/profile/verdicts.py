"""Reading the evidence: pure functions from ends, flatness and resets to verdicts."""

from typing import NamedTuple

from ..notes import Code
from ..vocabulary import Status, Structural, Verdict
from .flatness import Flatness


class ErrorLevels(NamedTuple):
    """How exactly the objective and its minima are known."""

    optimizer: float
    noise: float

    @property
    def tolerance(self) -> float:
        """The smallest rise that is not numerical error."""
        return max(self.optimizer, self.noise)

    @property
    def evaluation_floor(self) -> float:
        """How far two evaluations of the same model can differ."""
        return 2 * self.noise


class FlatnessCause(NamedTuple):
    """Why a profile is flat, with the codes of the notes that say so."""

    verdict: Structural | None
    compensated_by: tuple[int, ...]
    codes: tuple[Code, ...]


def verdict(
    lower: Status, upper: Status, flat: bool, threshold: float, precision: ErrorLevels
) -> Verdict:
    if threshold <= precision.tolerance or lower.gave_up or upper.gave_up:
        return Verdict.INCONCLUSIVE
    if flat:
        return Verdict.STRUCTURALLY_NON_IDENTIFIABLE
    if lower is upper is Status.CROSSED:
        return Verdict.IDENTIFIABLE
    return Verdict.PRACTICALLY_NON_IDENTIFIABLE


def structure(
    flatness: Flatness, threshold: float, precision: ErrorLevels, noise_parameters: frozenset[int]
) -> FlatnessCause:
    if flatness.scaled_with:
        return FlatnessCause(Structural.IN_COMBINATION, flatness.scaled_with, (Code.COMPENSATED,))
    resets = flatness.resets
    if resets is None:
        return FlatnessCause(None, (), ())
    if resets.largest_change <= precision.evaluation_floor:
        # A parameter on its bound may be what has switched this one off.
        if resets.others_on_bound:
            return FlatnessCause(None, (), (Code.FLAT_BESIDE_BOUND,))
        return FlatnessCause(Structural.NON_IDENTIFIABLE, (), (Code.NO_EFFECT,))
    if resets.largest_rise <= min(threshold, 1e3 * precision.tolerance):
        return FlatnessCause(None, (), (Code.FLAT_UNEXPLAINED,))
    named = tuple(index for index in resets.compensating if index not in noise_parameters)
    codes = [Code.COMPENSATED] if named else []
    unexplained = resets.rise_of_rest > max(precision.evaluation_floor, 2 * precision.tolerance)
    if unexplained or len(named) < max(len(resets.compensating), 1):
        codes.append(Code.COMPENSATION_INCOMPLETE)
    return FlatnessCause(Structural.IN_COMBINATION, named, tuple(codes))
