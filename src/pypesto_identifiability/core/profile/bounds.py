"""What the bounds of the parameters cost at a point, whatever scales the user has declared."""

from dataclasses import replace

import numpy as np

from ..likelihood.box import Mask, Vector, linear_per_scaled, to_scaled
from ..likelihood.likelihood import Evaluation, Kinks
from ..optimize.gauss_newton import open_damping
from ..optimize.quadratic_model import Local, QuadraticModel

DAMPING = open_damping(1e-3)


def rescaled(model: QuadraticModel, log_base: Vector) -> QuadraticModel:
    """The model that the same point would have on other scales."""
    point, box = model.point, model.box
    linear = box.linear(point.x)
    x, lower, upper = (
        np.where(log_base == box.log_base, each, to_scaled(box.linear(each), log_base))
        for each in (point.x, box.lower, box.upper)
    )
    chain = linear_per_scaled(linear, log_base) / linear_per_scaled(linear, box.log_base)
    gradient, hessian = model.gradient * chain, model.hessian * np.outer(chain, chain)
    if point.fisher is None:
        # A true Hessian, unlike a Fisher matrix, has a term for the bend of a scale.
        hessian = hessian + np.diag(gradient * (log_base - box.log_base * chain))
    kinks = point.kinks and Kinks(point.kinks.residuals, point.kinks.jacobian * chain)
    return QuadraticModel(
        Local(Evaluation(x, point.value, gradient, hessian, kinks=kinks)),
        replace(box, lower=lower, upper=upper, log_base=log_base),
        np.flatnonzero(~model.movable).tolist(),
    )


def in_linear_units(model: QuadraticModel) -> QuadraticModel:
    return rescaled(model, np.zeros(len(model.box)))


def by_decades(model: QuadraticModel) -> QuadraticModel:
    """On the log10 scale wherever the bounds are positive."""
    return rescaled(model, model.box.natural_log_base)


def leeway(model: QuadraticModel) -> Vector:
    """A tenth of the box, or a natural unit where the box is infinite."""
    return np.where(np.isfinite(model.box.width), model.box.width / 10, model.units)


def on_bound(model: QuadraticModel, x: Vector) -> Mask:
    nearness = np.minimum(x - model.box.lower, model.box.upper - x)
    return model.movable & (nearness <= 1e-3 * np.minimum(model.units, 10 * leeway(model)))


def bound_costs(model: QuadraticModel, room: Vector) -> dict[int, float]:
    """How far the objective would fall, by the local model, were one bound wider by its `room`.

    It has an entry for each parameter that presses against a bound.
    """
    base = model.step(DAMPING)
    pressed = model.movable & ((base.move <= model.low) | (base.move >= model.high))
    costs = {}
    # The model says nothing about a bound that is still far away.
    for index in np.flatnonzero(pressed & (np.minimum(-model.low, model.high) <= model.units)):
        low, high = model.low.copy(), model.high.copy()
        low[index] -= room[index]
        high[index] += room[index]
        costs[int(index)] = base.change - model.step(DAMPING, low, high).change
    return costs


def cost_of_box(model: QuadraticModel) -> float:
    """How far the objective would fall, by the local model, were all bounds well out of the way."""
    model = in_linear_units(model)
    room = model.movable * 1e3 * leeway(model)
    freed = model.step(DAMPING, model.low - room, model.high + room)
    return model.step(DAMPING).change - freed.change
