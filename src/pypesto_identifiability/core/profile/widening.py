"""Would an end follow the bounds, if they were wider?

The experiment is to widen the bounds 100 times, and to see whether the end's distance from the
estimate grows by over a half. Nothing may be simulated outside the bounds, so it is made on the
quadratic models at the end and at the fit, in linear units. `benchmarks/wider_bounds.py` sets it
against the real one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..kernels import damped_step
from ..likelihood.box import Matrix, Vector, linear_per_scaled, to_linear
from ..likelihood.likelihood import Likelihood
from ..likelihood.terms import Rows
from ..optimize.quadratic_model import Local, QuadraticModel
from .bounds import DAMPING, bound_costs, in_linear_units, leeway
from .constants import WIDENING
from .intervals import END_TOLERANCE
from .side import Side


class Restraint(NamedTuple):
    """The parameters whose bounds an end follows, and the others whose bounds cost something."""

    limited_by: tuple[int, ...]
    confined_by: tuple[int, ...]


def rooms(model: QuadraticModel, powers: Vector | float = 1.0) -> Matrix:
    """How far the widening moves each lower and each upper bound of a model in linear units.

    A bound b moves to b / 100 or to 100 b, so none crosses 0. If the simulations depend on the
    parameter as on its power λ, the second counts in the model as a move of |b| (100^λ − 1) / λ.
    """
    box = model.box
    bounds = np.array([box.lower, box.upper])
    powers = np.where((box.lower < 0) & (box.upper > 0), 1.0, np.where(powers, powers, 1e-9))
    is_outer = bounds * [[-1], [1]] > 0
    factors = np.where(is_outer, (WIDENING.wider**powers - 1) / powers, 1 - 1 / WIDENING.wider)
    # At a fold of the simulations, a model would run to any bound, however far away.
    is_near = abs(bounds - model.point.x) <= np.maximum(abs(model.point.x), leeway(model))
    return np.where(is_near & model.movable & ~box.is_known, abs(bounds), 0.0) * factors


def costly_bounds(here: QuadraticModel, fit: QuadraticModel, threshold: float) -> tuple[int, ...]:
    """The parameters whose widening would gain clearly more at a point than at the fit."""
    costs, at_fit = (_costs(model, rooms(model)) for model in map(in_linear_units, (here, fit)))
    least = WIDENING.costly * threshold
    return tuple(index for index, cost in costs.items() if cost - at_fit.get(index, 0) > least)


def restraint(likelihood: Likelihood, side: Side, near: Local, value: float) -> Restraint:
    """What the bounds do to the end at `value`, from a point `near` it that has derivatives.

    The models are Fisher's where there is one: a secant term remembers the way that it has come.
    """
    declared = QuadraticModel(near, likelihood.box, fisher_only=True)
    end, least = _End(declared, side, value), END_TOLERANCE * side.threshold
    here, there = end.held(0.0), end.held(end.shift)
    if not (end.shift and _costs(here, rooms(here))):
        return Restraint((), ())

    declared_fit = QuadraticModel(side.fit.local, likelihood.box, fisher_only=True)
    fit = in_linear_units(declared_fit)
    room = rooms(here, _powers(likelihood, declared, here))
    fit_room = rooms(fit, _powers(likelihood, declared_fit, fit))
    # A better fit lowers the threshold's level as well.
    lowered = _gain(fit, fit_room)
    rise, gain = _least(there) - _least(here), _gain(there, room)
    moves_on = rise > 0 and gain > max(rise + lowered, least)
    is_ridge = _gain(here, room) - lowered > WIDENING.ridge_share * side.threshold
    limited: tuple[int, ...] = ()
    if moves_on or is_ridge:
        limited = _chief(_costs(here, room), _costs(fit, fit_room), least)
        limited = limited or _chief(_costs(there, room), {}, least)
    # A known limit has no room, but its cost is worth a remark all the same.
    costs = _costs(here, np.where(room, room, leeway(here)))
    costly = (index for index, cost in costs.items() if cost > WIDENING.costly * side.threshold)
    return Restraint(limited, tuple(index for index in costly if index not in limited))


def limits_of_reach(likelihood: Likelihood, side: Side, last: Local) -> tuple[int, ...]:
    """The parameters whose bounds keep a prediction from going much further than at `last`."""
    assert last.point.reading is not None
    declared = QuadraticModel(last, likelihood.box, fisher_only=True)
    end = _End(declared, side, last.point.reading.value)
    model, push = end.model, side.direction * end.slope
    is_stopped = np.where(push > 0, model.high, -model.low) <= 0.1 * abs(model.point.x)
    # Its own size is as far as the slope by a parameter holds.
    room = np.where(push > 0, *rooms(model, -1.0)[::-1])
    reaches = np.where(is_stopped, abs(push) * room, 0.0)
    return _chief(dict(enumerate(reaches)), {}, 0.0) if reaches.sum() > abs(end.shift) else ()


class _End:
    """The model beside an end in linear units, with the `shift` that would make it follow."""

    def __init__(self, declared: QuadraticModel, side: Side, value: float) -> None:
        self.model, point, box = in_linear_units(declared), declared.point, declared.box
        linear, origin, self.index = self.model.point.x, side.origin, None
        limits = -np.inf, np.inf
        if side.quantity.is_prediction:
            assert point.reading is not None
            self.slope = np.asarray(point.reading.gradient) / linear_per_scaled(
                linear, box.log_base
            )
            self.offset = value - point.reading.value
        else:
            self.index = index = side.quantity.position
            origin, value = to_linear(np.array([origin, value]), box.log_base[index])
            self.offset = value - linear[index]
            limits = self.model.box.lower[index], self.model.box.upper[index]
        distance = WIDENING.growth * abs(value - origin)
        is_signed = side.quantity.is_log or (self.index is not None and limits[0] < 0 < limits[1])
        if not is_signed and 0 < value * origin < origin**2 and side.direction * value < 0:
            # On the way to 0 the distance grows sooner by decades.
            distance = min(
                distance,
                abs(value) * min(1 - (value / origin) ** WIDENING.growth, WIDENING.longest_share),
            )
        self.shift = side.direction * distance

    def held(self, shift: float) -> QuadraticModel:
        """The model of the other parameters, with the quantity so far beyond the end."""
        model, move = self.model, self.offset + shift
        point, held = model.point, np.flatnonzero(~model.movable).tolist()
        if self.index is not None:
            moved = QuadraticModel(Local(point), model.box, [*held, self.index])
            moved.low[self.index] = moved.high[self.index] = move
            return moved
        width = END_TOLERANCE * abs(self.shift) or 1.0
        moved = QuadraticModel(Local(point), model.box, held)
        slope, miss = self.slope / width, move / width
        moved.point = replace(point, value=point.value + miss**2 / 2)
        moved.gradient = model.gradient - miss * slope
        moved.hessian = model.hessian + np.outer(slope, slope)
        return moved


def _least(model: QuadraticModel, room: Matrix | None = None) -> float:
    below, above = (0.0, 0.0) if room is None else room
    return model.point.value + model.step(DAMPING, model.low - below, model.high + above).change


def _gain(model: QuadraticModel, room: Matrix) -> float:
    return _least(model) - _least(model, room)


def _costs(model: QuadraticModel, room: Matrix) -> dict[int, float]:
    """What its room would gain, for each parameter that is on a bound and presses against it."""
    below, above = model.point.x - model.box.lower, model.box.upper - model.point.x
    is_on = np.minimum(below, above) <= WIDENING.touching * np.minimum(
        model.units, 10 * leeway(model)
    )
    if not (is_on & model.movable).any():
        return {}
    costs = bound_costs(model, np.where(below < above, room[0], room[1]))
    return {index: cost for index, cost in costs.items() if is_on[index]}


def _chief(costs: dict[int, float], at_fit: dict[int, float], least: float) -> tuple[int, ...]:
    """Those that cost more than at the fit, unless it is little beside what another does."""
    excess = {index: cost - at_fit.get(index, 0.0) for index, cost in costs.items()}
    least = max(least, WIDENING.costly * max(excess.values(), default=0.0))
    return tuple(index for index, cost in excess.items() if cost > least)


def _powers(likelihood: Likelihood, declared: QuadraticModel, model: QuadraticModel) -> Vector:
    """How the simulations depend on each parameter that presses away from 0, from −1 to 1.

    An amplitude has the power 1, and a rate so fast that it hardly matters has −1. Halving the
    parameter tells them apart. An amplitude saturates too if it drags a saturation constant along,
    so it is halved again with the others following as `model`, in linear units, would have them.
    Without single measurements the model is taken at its word.
    """
    box, linear = model.box, model.point.x
    powers = np.ones(len(box))
    if not isinstance(declared.point.source, Rows):
        return powers
    pressed = [index for index, cost in _costs(model, rooms(model)).items() if cost > 0]
    reach = np.where(model.movable & (model.low < 0) & (model.high > 0), np.inf, 0.0)
    reach[pressed] = 0.0
    for index in pressed:
        size, lower, upper = linear[index], box.lower[index], box.upper[index]
        half = np.clip(size / 2, lower, upper)
        if half == size or (upper - size < size - lower) != (size > 0):
            continue
        step, alone = np.log(half / size), linear * (np.arange(len(box)) == index)
        powers[index] = _power_along(likelihood, declared, alone, step)
        if powers[index] > -1 and reach.any():
            limits = alone - reach, alone + reach
            path, *_ = damped_step(model.information, 0 * alone, model.weights, DAMPING, *limits)
            powers[index] = min(powers[index], _power_along(likelihood, declared, path, step))
    return powers


@np.errstate(all="ignore")
def _power_along(likelihood: Likelihood, model: QuadraticModel, path: Vector, step: float) -> float:
    """From one simulation `step` along a path: each θ's change per unit of one log θ."""
    box, rows = model.box, model.point.source
    linear = box.linear(model.point.x)
    by_decades, straight = linear * np.exp(path / linear * step), linear + path * np.expm1(step)
    moved = box.scaled(np.where(box.natural_log_base > 0, by_decades, straight))
    if (there := likelihood.evaluate(box.clip(np.where(path, moved, model.point.x)))).failure:
        return 1.0
    slopes = rows.simulation.d_mean / linear_per_scaled(linear, box.log_base)
    tangent = slopes @ path * step / rows.sigma
    secant = (there.source.simulation.mean - rows.simulation.mean) / rows.sigma
    # For a power λ, the secant is about exp(λ · step / 2) times the tangent.
    power = 2 * np.log(np.nansum(secant * tangent) / np.nansum(tangent**2)) / step
    return float(np.clip(np.nan_to_num(power, nan=1.0), -1, 1))
