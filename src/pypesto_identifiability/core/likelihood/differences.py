"""Finite differences of second order that choose their own steps and never leave the box.

With Δ(h) = f(x + h) − f(x), the slope at x of the parabola through x, x + a and x + b is

    f′(x) ≈ (Δ(a) · b / a − Δ(b) · a / b) / (b − a)

Here b = −a gives central differences, and b = 2a serves beside a bound or a failed simulation.
"""

from collections.abc import Callable

import numpy as np

from .box import Box, Matrix, Vector
from .likelihood import SimulationError

VectorFunction = Callable[[Vector], Vector]

RELATIVE_STEP = 1e-5
# A change below this fraction of the function's size is mostly rounding.
VISIBLE_CHANGE = 1e-9


def differentiate(
    function: VectorFunction, x: Vector, centre: Vector, box: Box, size: float, stretch: float = 1
) -> tuple[Matrix, Vector]:
    """The Jacobian of `function`, which is `centre` at x and about `size` large, and the steps.

    A step starts relative to its parameter, so that units do not matter, and grows while the
    change of the function is lost in rounding. `stretch` multiplies all steps.
    """
    jacobian = np.zeros((len(centre), len(x)))
    magnitude = np.where(box.log_base > 0, 1.0, abs(x))
    span = np.where(np.isfinite(box.width) & (box.log_base == 0), box.width, 1.0)
    largest = np.minimum(1e-3 * np.maximum(np.maximum(magnitude, span), 1.0), box.width / 8)
    # Otherwise two values of `stretch` could give the same step, and seem to confirm each other.
    largest *= min(stretch, 1.7)
    steps = np.clip(stretch * RELATIVE_STEP * magnitude, 1e-12 * np.minimum(largest, 1e-3), largest)
    for index in np.flatnonzero(~box.pinned).tolist():
        while True:
            jacobian[:, index], change = column(function, x, centre, box, index, steps[index])
            if change > stretch * VISIBLE_CHANGE * size or steps[index] >= largest[index]:
                break
            steps[index] = min(steps[index] * (30 if change else 1e4), largest[index])
    return jacobian, steps


def column(
    function: VectorFunction, x: Vector, centre: Vector, box: Box, index: int, step: float
) -> tuple[Vector, float]:
    """One column of the Jacobian, and how much the function changed over its steps."""
    failure = SimulationError("the bounds leave no room for a finite difference")
    for offsets in ((step, -step), (step, 2 * step), (-step, -2 * step)):
        first, second = x.copy(), x.copy()
        first[index] += offsets[0]
        second[index] += offsets[1]
        if not all(box.lower[index] <= end[index] <= box.upper[index] for end in (first, second)):
            continue
        try:
            near, far = function(first) - centre, function(second) - centre
        except SimulationError as error:
            failure = error
            continue
        a, b = first[index] - x[index], second[index] - x[index]
        # A row that is exactly constant on one side has a jump on the other, and so no slope.
        is_step = (near == 0) | (far == (0 if a * b < 0 else near))
        slope = np.where(is_step, 0.0, (near * (b / a) - far * (a / b)) / (b - a))
        return slope, float(abs(near).max() + abs(far).max())
    raise failure


@np.errstate(all="ignore")
def updated_jacobian(jacobian: Matrix, move: Vector, change: Vector) -> Matrix:
    """Broyden's update, after which the Jacobian predicts the `change` that a move has made.

    Each row's error is spread over its parameters by their effect on it. That keeps the
    Jacobian's zeros, as Schubert's (1970) update does.
    """
    shares = jacobian**2 * move
    shares /= (shares @ move + 1e-300)[:, None]
    return jacobian + (change - jacobian @ move)[:, None] * shares
