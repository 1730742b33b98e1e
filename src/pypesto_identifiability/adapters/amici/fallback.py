"""Derivatives where the sensitivity equations fail although the states do not.

They fail for a root or a power of a state that is 0, whose outputs are smooth all the same, and
they may fail at one tolerance only.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np

from ...core.likelihood.box import Vector
from ...core.likelihood.differences import differentiate
from ...core.likelihood.likelihood import Purpose, SimulationError
from .runner import AmiciRunner, Experiment, Outputs

T = TypeVar("T")

# The solver's error is far above rounding, so differences take steps this many times longer.
DIFFERENCE_STRETCH = 30


def or_else(
    simulate: Callable[[], T],
    has_derivatives: Callable[[T], bool],
    fallback: Callable[[], T],
    purpose: Purpose,
) -> T:
    """A simulation with sensitivities, or the fallback if it fails or they are not finite.

    An exploring solve that fails is not worth the fallback's cost, and raises `SimulationError`.
    """
    try:
        found = simulate()
    except SimulationError:
        if purpose is Purpose.EXPLORE:
            raise
        return fallback()
    return found if has_derivatives(found) else fallback()


def recovered(
    runner: AmiciRunner,
    experiment: Experiment,
    times: Vector,
    x: Vector,
    failed: Purpose,
    has_derivatives: Callable[[Outputs], bool],
    with_states: bool = False,
) -> Outputs:
    """The outputs with the sensitivities at a report's tolerances, and else with differences."""
    if failed is not Purpose.REPORT:
        with suppress(SimulationError):
            found = runner.run(experiment, times, x, True, Purpose.REPORT, with_states)
            if has_derivatives(found):
                return found

    def run(x: Vector) -> Outputs:
        return runner.run(experiment, times, x, False, Purpose.REPORT, with_states)

    def flat(outputs: Outputs) -> Vector:
        return np.nan_to_num(np.hstack(outputs[:2]), posinf=0.0, neginf=0.0).ravel()

    found = run(x)
    box, centre = runner.box.pin(~np.isin(np.arange(len(x)), experiment.sources), x), flat(found)
    slopes = differentiate(
        lambda x: flat(run(x)), x, centre, box, abs(centre).max(), DIFFERENCE_STRETCH
    )[0].reshape(len(times), -1, len(x))
    return Outputs(*found[:2], *np.split(slopes, [found.values.shape[1]], axis=1))
