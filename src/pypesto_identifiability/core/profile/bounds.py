"""What the bounds of the other parameters cost at a point of a profile."""

from collections.abc import Sequence

import numpy as np

from ..likelihood.box import Mask, Vector
from ..optimize.gauss_newton import open_damping
from ..optimize.quadratic_model import QuadraticModel

# A bound that costs this share of the threshold makes a crossing the box's doing.
COSTLY_SHARE = 0.05
_DAMPING = open_damping(1e-3)


def leeway(model: QuadraticModel) -> Vector:
    """A tenth of the box, or a natural unit where the box is infinite."""
    return np.where(np.isfinite(model.box.width), model.box.width / 10, model.units)


def on_bound(model: QuadraticModel, x: Vector) -> Mask:
    nearness = np.minimum(x - model.box.lower, model.box.upper - x)
    return model.movable & (nearness <= 1e-3 * np.minimum(model.units, 10 * leeway(model)))


def bound_costs(model: QuadraticModel) -> dict[int, float]:
    """How far the objective would fall, by the local model, were each bound a little wider."""
    base = model.step(_DAMPING)
    pressed = model.movable & ((base.move <= model.low) | (base.move >= model.high))
    room, costs = leeway(model), {}
    for index in np.flatnonzero(pressed):
        low, high = model.low.copy(), model.high.copy()
        low[index] -= room[index]
        high[index] += room[index]
        costs[int(index)] = base.change - model.step(_DAMPING, low, high).change
    return costs


def cost_of_box(model: QuadraticModel) -> float:
    """How far the objective would fall, by the local model, were all bounds well out of the way."""
    room = model.movable * np.where(model.box.log_base > 0, model.units, 1e3 * leeway(model))
    freed = model.step(_DAMPING, model.low - room, model.high + room)
    return model.step(_DAMPING).change - freed.change


def held_by_bound(
    fit: QuadraticModel, index: int, path: Sequence[Vector], threshold: float
) -> bool:
    """Whether a parameter lies on one bound at the fit and all along a path.

    A fit on a ridge may touch a bound by chance. That does not count: it could leave for free.
    """
    start = fit.point.x
    inward = 1 if start[index] - fit.box.lower[index] < fit.box.upper[index] - start[index] else -1
    stays = all(
        on_bound(fit, x)[index] and abs(x[index] - start[index]) < leeway(fit)[index]
        for x in (start, *path)
    )
    if not stays:
        return False
    low, high = (np.where(fit.movable, sign * np.inf, 0.0) for sign in (-1, 1))
    # The others stay within their bounds only where they press on them, as a ridge never does.
    pressing = on_bound(fit, start) & (abs(fit.gradient) * leeway(fit) > 1e-3 * threshold)
    low[pressing], high[pressing] = fit.low[pressing], fit.high[pressing]
    low[index] = high[index] = inward * leeway(fit)[index]
    return fit.step(_DAMPING, low, high).change > 1e-3 * threshold
