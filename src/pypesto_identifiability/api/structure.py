"""Recording with the profiles what `compare` will need to know of the model."""

from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from ..adapters.pypesto.objective import ObjectiveLikelihood, VectorLayout
from ..adapters.pypesto.problem import as_black_box, parts_of
from ..core.errors import InputError
from ..core.inference import Inference
from ..core.likelihood.box import LOG_BASES, Box, Vector
from ..core.likelihood.terms import TermLikelihood
from ..core.model_choice import CLEAR_EFFECT
from ..core.structure import effect, linear_parameters, noise_rows
from ..core.vocabulary import Structural, Verdict
from ..records.context import Cost
from ..records.structure import Structure
from ..results import ProfileResult
from .context import Context
from .rank import rank_around
from .run import Run


def with_structure(run: Run, inference: Inference, profiles: ProfileResult) -> ProfileResult:
    """The result with its `structure`. With priors there is no test, and so no need of it."""
    context = run.context
    if context.estimation.has_priors:
        return profiles
    ids, terms = inference.ids, inference.statistic.likelihood
    # What the profiles have shown costs no more simulations.
    identifiable = {
        name for name, each in profiles.verdicts.items() if each == Verdict.IDENTIFIABLE
    }
    identifiable |= {ids[index] for index in inference.left_out if len(inference.left_out) == 1}
    structure, cost = _from_rank(run, inference.fit.x, is_full=identifiable == set(ids))
    structure["effects"] = _effects_of_estimated(inference, identifiable)
    structure["effects"] |= _effects_of_fixed(context, inference)
    if isinstance(terms, TermLikelihood):
        noise = np.flatnonzero(inference.noise_parameters).tolist()
        rows = noise_rows(terms, inference.fit, noise)
        structure["noise"] = {ids[index]: each for index, each in zip(noise, rows, strict=True)}
        if context.estimation.amici is None:
            structure["linear"] = list(
                compress(ids, linear_parameters(terms, inference.fit.local.point))
            )
    cost += profiles.cost + run.take_cost()
    return profiles.model_copy(update={"structure": Structure(**structure), "cost": cost})


def _from_rank(run: Run, fit: Vector, is_full: bool) -> tuple[dict[str, Any], Cost]:
    """The fields that the rank gives, whether or not the report is to show it."""
    ids, cost = run.context.estimation.ids, Cost()
    if is_full:
        return {"verdicts": dict.fromkeys(ids, Structural.IDENTIFIABLE), "n_redundant": 0}, cost
    with suppress(InputError):
        rank = rank_around(run, fit)
        return dict(Structure.of_rank(rank)), rank.cost
    return {}, cost


def _effects_of_estimated(inference: Inference, identifiable: set[str]) -> dict[str, float]:
    likelihood, fit = inference.statistic.likelihood, inference.fit

    def rise(x: Vector) -> float:
        return likelihood.evaluate(x).value - fit.objective

    return {
        name: CLEAR_EFFECT
        if name in identifiable or index in inference.left_out
        else effect(rise, inference.box, fit.x, index)
        for index, name in enumerate(inference.ids)
    }


def _effects_of_fixed(context: Context, inference: Inference) -> dict[str, float]:
    """Fixing a peak's height at 0 and its position anywhere leaves that position undefined too."""
    estimation, problem = context.estimation, context.problem
    x, fixed = estimation.layout.full(inference.fit.x), np.array(problem.x_fixed_indices, int)
    bases = np.array([LOG_BASES[scale] for scale in problem.x_scales])
    box = Box(np.array(problem.lb_full, float), np.array(problem.ub_full, float), bases)
    is_variant = any(change.kind == "fix" for change in estimation.lineage.changes)
    is_off = ((x <= box.lower) | (x >= box.upper) | (box.linear(x) == 0))[fixed].any()
    # The values that a user's own objective has been told to keep are left alone.
    if len(fixed) < 2 or not (is_variant or (is_off and estimation.terms)):
        return {}
    every = list(range(len(x)))
    objective = as_black_box(list(parts_of(problem.objective)), VectorLayout(x, every), box)
    assert isinstance(objective, ObjectiveLikelihood)
    for part in objective.objectives:
        # These are copies. An AMICI objective reads no value that its problem has fixed.
        part.update_from_problem(len(x), every, [], [])
    objective.meter = estimation.likelihood.meter
    at_fit, statistic = objective.evaluate(x).value, inference.statistic

    def rise(moved: Vector) -> float:
        change = objective.evaluate(moved).value - at_fit
        if statistic.squares is None:
            return change
        # The problem's objective is the sum of squares S or S/2, and the statistic n/2 · log S.
        share = (
            change
            * (1 if statistic.is_plain else 2)
            / statistic.sum_of_squares(inference.fit.objective)
        )
        return float(share * len(statistic.squares.data) / 2)

    movable = (index for index in fixed.tolist() if box.lower[index] < box.upper[index])
    if not np.isfinite(at_fit):
        return {}
    return {str(problem.x_names[index]): effect(rise, box, x, index) for index in movable}
