"""The starts of a multistart: guesses, and random ones that follow PEtab's priors for them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pypesto
from pypesto.startpoint import CheckedStartpoints

from ...core.errors import InputError
from ...core.likelihood.box import Box, Matrix, Vector
from ..internals.of_pypesto import petab_problem_of_starts
from ..petab.findings import FaultError
from .problem import free_ids, guesses, read_space

if TYPE_CHECKING:
    from ..petab.priors import Prior


class PriorStartpoints(CheckedStartpoints):
    """For pyPESTO's own multistart: draws from the priors by id, and else across the bounds."""

    def __init__(self, priors: Mapping[str, "Prior"]) -> None:
        super().__init__()
        self.priors = priors

    def __call__(self, n_starts: int, problem: pypesto.Problem) -> Matrix:
        self._ids, self._log_base = free_ids(problem), read_space(problem)[0].log_base
        return super().__call__(n_starts, problem)

    def sample(self, n_starts: int, lb: Any, ub: Any, priors: Any = None) -> Matrix:
        # pyPESTO's users seed NumPy's global generator.
        rng, box = np.random.default_rng(np.random.randint(2**31)), Box(lb, ub, self._log_base)
        points = box.finite(box.clip(np.zeros(len(box)))).random_starts(n_starts, rng)
        return _redrawn(points, self.priors, self._ids, box, rng)


def multistart_points(problem: pypesto.Problem, n_starts: int, seed: int) -> list[Vector]:
    """The problem's guesses, and random points up to `n_starts`. There is always at least one."""
    box = read_space(problem)[0]
    points = guesses(problem, box)
    initial = Box(box.clip(problem.lb_init), box.clip(problem.ub_init), box.log_base)
    initial = initial.finite(points[0] if points else initial.clip(np.zeros(len(box))))
    rng = np.random.default_rng([seed, 0])
    drawn = initial.random_starts(max(n_starts - len(points), 0), rng)
    points += list(following_priors(problem, drawn, rng))
    return points or [(initial.lower + initial.upper) / 2]


def following_priors(problem: pypesto.Problem, points: Matrix, rng: np.random.Generator) -> Matrix:
    """Random points of the box, with the parameters that have a prior for it drawn anew."""
    method, box = problem.startpoint_method, read_space(problem)[0]
    if isinstance(method, PriorStartpoints):
        priors = method.priors
    elif (tables := petab_problem_of_starts(method)) is not None:
        priors = start_priors(tables)
    else:
        return points
    initial = Box(box.clip(problem.lb_init), box.clip(problem.ub_init), box.log_base)
    return _redrawn(points, priors, free_ids(problem), initial, rng)


def start_priors(petab_problem: Any) -> dict[str, "Prior"]:
    """The initialization priors. Without one, the objective's serves where a bound is open."""
    from ..petab.frames import frame_of
    from ..petab.priors import INITIALIZATION, OBJECTIVE, prior_of

    found, estimated = {}, set(petab_problem.x_free_ids)
    for row in frame_of(petab_problem, "parameter").to_dict("records"):
        if (name := row["parameterId"]) not in estimated:
            continue
        is_open = np.isinf(row["upperBound"] - row["lowerBound"])
        try:
            if prior := prior_of(row, INITIALIZATION) or (is_open and prior_of(row, OBJECTIVE)):
                found[name] = prior
        except FaultError as fault:
            raise InputError(f"In the parameter table, {name} {fault}") from fault
    return found


def _redrawn(
    points: Matrix,
    priors: Mapping[str, "Prior"],
    ids: Sequence[str],
    box: Box,
    rng: np.random.Generator,
) -> Matrix:
    points, count = points.copy(), len(points)
    for index, name in enumerate(ids):
        if name in priors and count:
            shares = (rng.permutation(count) + rng.random(count)) / count
            drawn = priors[name].quantiles(shares, box.lower[index], box.upper[index])
            points[:, index] = np.where(np.isfinite(drawn), drawn, points[:, index])
    return points
