"""Partial separability (Griewank and Toint 1982): parameters that only a few experiments read.

    J(θ) = Σₖ Jₖ(θ_common, θₖ)

With the common parameters held, each θₖ can be refitted by simulating its group k alone.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from .box import Mask
from .likelihood import Likelihood
from .terms import Simulator, TermLikelihood


class ExperimentGroup(NamedTuple):
    """Some experiments with parameters of their own, which can be refitted on those alone."""

    # The parameters that no other experiment reads, and those that set the states of all of these.
    local: Mask
    common: Mask
    rows: NDArray[np.int64]
    simulator: Simulator
    # Its fractions of a gradient's cost, and of the parameters that set any states.
    cost: float
    weight: float

    def part_of(self, whole: Likelihood) -> Likelihood:
        """The likelihood of the group's rows."""
        assert isinstance(whole, TermLikelihood)
        data = whole.data.at(self.rows, np.empty(0))
        weights = None if whole.weights is None else whole.weights[self.rows]
        return TermLikelihood(self.simulator, data, whole.box, whole.prior, weights)


@runtime_checkable
class Grouped(Protocol):
    """A simulator that knows which experiments read which parameters."""

    def groups(self) -> Sequence[ExperimentGroup]: ...


def groups_of(likelihood: Likelihood) -> Sequence[ExperimentGroup]:
    if isinstance(likelihood, TermLikelihood) and isinstance(likelihood.simulator, Grouped):
        return likelihood.simulator.groups()
    return ()
