"""The dose of a half-maximal response (EC50).

For a response r and the doses `low` and `high`, it is the lowest root d of

    r(d) = (r(low) + r(high)) / 2.

The root is bracketed by decades from below, and then found in log d by Brent's method (Brent 1973,
Algorithms for Minimization without Derivatives). By the implicit function theorem,

    ∇d = −(∇r(d) − (∇r(low) + ∇r(high)) / 2) / r′(d),

with r′ from a finite difference.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import optimize

from ..likelihood.likelihood import SimulationError
from .curve import MovingBreakError
from .dual import Dual

# The doses that are tried from below, so as to find the lowest of several, are this factor apart.
DOSE_RATIO = 10.0
# From a dose of 0, the first is high / DOSE_RATIO^(k·STEPS_BELOW_HIGHEST), with the least k up to
# MAX_RESTARTS at which the response is under halfway.
STEPS_BELOW_HIGHEST, MAX_RESTARTS = 4, 8
# AMICI has no sensitivities by a constant. The step of the difference, in the dose's logarithm.
DOSE_STEP = 5e-3
# A response that changes by fewer of its errors than this has no halfway point.
LEAST_CHANGE = 1e3
# A response that makes this share of its change within those steps is a switch, and has no slope.
SWITCH = 0.1


def half_maximal_dose(
    name: str,
    response: Callable[[float, bool], Dual],
    low: Dual,
    high: Dual,
    error: float,
    derivatives: bool,
) -> Dual:
    """The lowest dose whose response is halfway between those at `low` and at `high`.

    `error` is the response's relative error.
    """
    if not 0 <= low.value < high.value < np.inf:
        raise SimulationError(
            f"the doses for {name} run from {low.value:.6g} to {high.value:.6g}, and must be "
            "finite, rising and not below 0"
        )
    if np.any(low.gradient) or np.any(high.gradient):
        raise MovingBreakError
    bottom, top = (response(float(dose.value), derivatives) for dose in (low, high))
    change = top.value - bottom.value
    if abs(change) <= LEAST_CHANGE * error * max(abs(top.value), abs(bottom.value)):
        raise SimulationError(
            f"{name} is the same at the doses {low.value:.6g} and {high.value:.6g}, so it has no "
            "halfway point"
        )
    known = {np.log(high.value): 0.5} | ({np.log(low.value): -0.5} if low.value else {})

    @cache
    def excess(log_dose: float) -> float:
        if log_dose in known:
            return known[log_dose]
        return float((response(float(np.exp(log_dose)), False).value - bottom.value) / change - 0.5)

    step, end = np.log(DOSE_RATIO), np.log(high.value)
    starts = end - step * STEPS_BELOW_HIGHEST * np.arange(1, MAX_RESTARTS + 1)
    below = np.log(low.value) if low.value else next((u for u in starts if excess(u) < 0), None)
    if below is None:
        raise SimulationError(f"{name} jumps past its halfway point at the dose 0")
    while excess(above := min(below + step, end)) < 0:
        below = above
    root = optimize.brentq(excess, below, above, xtol=max(error, 1e-14))
    dose = float(np.exp(root))
    if not derivatives:
        return Dual(dose)
    # Inside the range, where the model is known to hold.
    before, after = root - DOSE_STEP, min(root + DOSE_STEP, end)
    before = max(before, np.log(low.value)) if low.value else before
    lower, upper = excess(before), excess(after)
    if upper - lower > SWITCH:
        raise MovingBreakError
    slope = change * (upper - lower) / (after - before)
    miss = response(dose, True).gradient - (bottom.gradient + top.gradient) / 2
    return Dual(dose, -dose * miss / slope)
