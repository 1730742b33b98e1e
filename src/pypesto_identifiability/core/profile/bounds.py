"""What the bounds of the other parameters cost at a point of a profile."""

import numpy as np

from ..likelihood.box import Mask, Vector
from ..optimize.gauss_newton import open_damping
from ..optimize.quadratic_model import QuadraticModel

# A bound that costs this share of the threshold more at an end than at the fit has set that end.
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
    # The model says nothing about a bound that is still far away.
    for index in np.flatnonzero(pressed & (np.minimum(-model.low, model.high) <= model.units)):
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


def costly_bounds(
    end: QuadraticModel, fit: QuadraticModel, threshold: float
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The parameters whose bounds have made the rise, and those that cost at the fit as well.

    Neither depends on the path, nor on whether a fit on a ridge happens to touch a bound, if
    the models are Fisher's: a secant term remembers the way that it has come.
    """
    least = COSTLY_SHARE * threshold
    costs = {index: cost for index, cost in bound_costs(end).items() if cost > least}
    at_fit = bound_costs(fit) if costs else {}
    limiting = tuple(index for index, cost in costs.items() if cost - at_fit.get(index, 0) > least)
    return limiting, tuple(index for index in costs if index not in limiting)
