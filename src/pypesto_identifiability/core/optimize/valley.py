"""Finding the floor of a valley that is too narrow, and too bent, for a linear correction."""

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.likelihood import Evaluation, Likelihood
from .quadratic_model import RAZOR_CURVATURE, QuadraticModel

# A valley is narrow when a step is so many of its widths long.
NARROW = 300


def stiff_direction(model: QuadraticModel, x: Vector) -> Vector | None:
    """The way across the valley, one width long, if the move to x dwarfs that width."""
    fisher, units, box = model.point.fisher, model.units, model.box
    free = model.movable & (x > box.lower) & (x < box.upper)
    length = (((x - model.point.x) / units) ** 2).sum()
    if fisher is None or (fisher.diagonal() * units**2)[free].sum() * length < NARROW**2:
        return None
    values, vectors = np.linalg.eigh((fisher * np.outer(units, units))[np.ix_(free, free)])
    # Where several directions are about as stiff, no one line leads to the floor.
    if len(values) > 1 and values[-1] < 100 * values[-2]:
        return None
    direction = np.zeros(len(x))
    direction[free] = vectors[:, -1] * units[free] / np.sqrt(values[-1])
    return direction


def is_narrow(model: QuadraticModel) -> bool:
    fisher = model.point.fisher
    return fisher is not None and (fisher.diagonal() * model.units**2).max() >= RAZOR_CURVATURE


def is_unresolved(likelihood: Likelihood, model: QuadraticModel, tolerance: float) -> bool:
    """Whether the solver's error blurs the valley: moves far below its width change the value."""
    point = model.point
    if point.fisher is None or not is_narrow(model):
        return False
    index, nudge = (point.fisher.diagonal() * model.units**2).argmax(), np.zeros(len(point.x))
    nudge[index] = 1e-3 / np.sqrt(point.fisher[index, index])
    nearby = [model.box.clip(point.x + k * nudge) for k in (-2, -1, 1, 2)]
    values = [likelihood.evaluate(x).value - model.gradient @ (x - point.x) for x in nearby]
    return not (np.isfinite(values).all() and np.ptp(values) <= tolerance)


@np.errstate(all="ignore")
def recentre(
    likelihood: Likelihood, model: QuadraticModel, trial: Evaluation, slack: float
) -> Evaluation:
    """Search across the valley from `trial`, without derivatives, and return the lowest point.

    The frozen gradient says on which wall a point lies, and how far up. The walls may be far from
    straight, and one may end in failed simulations, as beside a blow-up of the model.
    """
    across = stiff_direction(model, trial.x)
    if across is None:
        return trial
    seen = [trial]

    def height(point: Evaluation) -> float:
        gradient = None if point.failure else likelihood.frozen_gradient(model.point, point)
        return np.nan if gradient is None else float(gradient @ across)

    def visit(offset: float) -> float:
        seen.append(likelihood.evaluate(model.box.clip(trial.x + offset * across)))
        return height(seen[-1])

    span = np.linalg.norm((trial.x - model.point.x) / model.units) / np.linalg.norm(
        across / model.units
    )
    known, beyond = [(0.0, height(trial))], np.inf
    for offset in span * np.array([-0.02, 0.02, -0.2, 0.2]) if trial.failure else ():
        known, beyond = [(offset, visit(offset))], 0.0
        if np.isfinite(known[0][1]):
            break
    # In these terms the search goes forward, from below the floor, and has not passed `beyond`.
    sign = -np.sign(known[0][1])
    known = [(sign * offset, sign * level) for offset, level in known]
    if not np.isfinite(sign) or known[0][0] >= beyond:
        return min(seen, key=lambda point: point.value)
    above = np.nan
    for _ in range(24):
        offset, level = known[-1]
        if min(level**2, above**2) < slack / 2 or offset > span:
            break
        guess = (
            offset + max(-level, 1e-3 * span)
            if len(known) == 1
            else _next_offset(known, beyond, above)
        )
        guess = guess if offset < guess < beyond else (offset + min(beyond, offset + span)) / 2
        level = sign * visit(sign * guess)
        if level < 0:
            known.append((guess, level))
        else:
            beyond, above = guess, level
    return min(seen, key=lambda point: point.value)


def _next_offset(known: list[tuple[float, float]], beyond: float, above: float) -> float:
    """Where to look for the floor, from the points below it and the nearest one past it."""
    (before, low), (offset, level) = known[-2:]
    if np.isfinite(above):
        return offset + (beyond - offset) * np.clip(level / (level - above), 0.2, 0.9)
    if level <= low:
        return offset + 3 * (offset - before)
    run = (offset - before) / (level - low)
    if len(known) == 2:
        return offset + run * min(-level, 0.15)
    # A wall that steepens is taken to be a logarithm, with its pole just past the floor.
    earlier_run = (before - known[-3][0]) / max(low - known[-3][1], 1e-300)
    rate = np.log(earlier_run / run) / ((level - known[-3][1]) / 2)
    if not rate * -level > 0.1:
        return offset + run * min(-level, 1.0)
    to_pole = (offset - before) / np.expm1(min(rate * (level - low), 50))
    return offset + to_pole * min(-np.expm1(rate * level), 0.85)
