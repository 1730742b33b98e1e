"""Racing: a refit that only explores gives up where it will be rejected, or finds nothing new."""

from dataclasses import dataclass

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.likelihood import Evaluation
from .constants import ALLOWED_ERROR, RACING, TRUST


@dataclass(frozen=True)
class Race:
    """When an exploring refit gives up: it cannot get below `cutoff`, or finds nothing new."""

    cutoff: float = np.inf
    # A minimum that is known, and for each coordinate the distance within which nothing else lies.
    known: Vector | None = None
    radius: Vector | float = 0.0
    share: float = RACING.share
    # The least gain for which a start of a multistart goes on.
    least_gain: float = 0.0

    def tolerance(self, tolerance: float, value: float) -> float:
        """The least gain that counts, so far above the cutoff."""
        return max(tolerance, self.share * (value - self.cutoff) / TRUST.patience**2)

    def is_known(self, point: Evaluation) -> bool:
        if self.known is None or not point.value < self.cutoff + RACING.near_cutoff:
            return False
        return bool((abs(point.x - self.known) <= self.radius).all())


NO_RACE = Race()


def is_rejected(coarse: float, finer: float, cutoff: float) -> bool:
    """Whether a refit at coarse tolerances has shown that its start leads to nothing."""
    allowed = max(ALLOWED_ERROR.rejecting, RACING.share * (finer - cutoff))
    return cutoff < finer < np.inf and abs(coarse - finer) < allowed
