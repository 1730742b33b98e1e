"""A shortcut for a side that is nearly a parabola: one step to the threshold, and one gradient.

The points on the way lie on x(t) = θ̂ + t d + t² b, which leaves the fit along the predicted
step d and ends in the refitted point. They are simulated without derivatives, and must agree with
the cubic through the two ends and their slopes.
"""

from dataclasses import replace

import numpy as np

from ..optimize.quadratic_model import moved
from .constants import PREDICTOR, TOLERANCE
from .continuation import State
from .predictor_corrector import ModelRule


def parabola_points(rule: ModelRule, fit: State) -> list[State]:
    """The points after the fit, or none if the side is not nearly a parabola."""
    course, reach, likelihood = rule.course, rule.first_reach(fit), rule.constraint.likelihood
    forecast = rule.aim(fit, course.ceiling, reach, reach)
    if forecast.rise < (1 - TOLERANCE.way) * course.threshold:
        return []
    model, origin = rule.constraint.subproblem(fit).model(), fit.local.point.x
    move, tolerance = forecast.step.move, TOLERANCE.way * course.threshold
    trial = likelihood.projected(likelihood.evaluate(model.destination(move)), model.movable)
    if not abs((height := course.height(trial.value)) - 1) < PREDICTOR.parabola:
        return []
    # That value shows how far along the curve the threshold lies.
    move, bend = move / height, (trial.x - origin - move) / height**2
    point = likelihood.evaluate(likelihood.box.clip(origin + move + bend), derivatives=True)
    if point.failure:
        return []
    start = moved(likelihood, fit.local, point, model.units)
    end = rule.constraint.refit(start, fit.holds, rule.solver, tolerance)
    if not abs(course.height(end.objective) - 1) < PREDICTOR.parabola / 2:
        return []
    gap = end.value - fit.value
    rise, first, last = end.objective - fit.objective, fit.slope * gap, end.slope * gap
    second, third = 3 * rise - 2 * first - last, first + last - 2 * rise
    way = []
    for t in np.arange(1, rule.points) / rule.points:
        x = origin + t * move + t**2 * (end.local.point.x - origin - move)
        point = likelihood.evaluate(likelihood.box.clip(x))
        cubic = fit.objective + t * (first + t * (second + t * third))
        if not abs(point.value - cubic) < tolerance / 2:
            return []
        value, slope = (
            rule.constraint.value_at(point),
            (first + t * (2 * second + 3 * t * third)) / gap,
        )
        way.append(State(replace(fit.local, point=point), value, slope, fit.holds))
    return [*way, end]
