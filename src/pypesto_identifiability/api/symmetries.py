"""The exact scalings of a call's problem, which its profiles and its ranks share."""

import copy

import numpy as np
from pypesto.objective import NegLogParameterPriors, NegLogPriors

from ..adapters.pypesto.objective import ObjectiveLikelihood
from ..core.combinations.finder import find_scalings
from ..core.inference import Inference
from ..core.likelihood.box import Matrix, Vector
from ..core.likelihood.likelihood import Likelihood
from ..core.likelihood.terms import TermLikelihood
from ..core.notes import Code
from ..core.profile.flatness import may_be_flat
from ..core.workspace import Workspace
from ..records.base import Note
from .result_fields import note
from .run import Run


def scalings_of(run: Run, likelihood: Likelihood, centre: Vector, design: str) -> Matrix:
    """The powers of the scalings, one in each row. A call looks once for each design."""
    if design not in run.scalings:
        [found] = run.runner(likelihood).run("Scalings", _find, [centre])
        run.scalings[design] = found if isinstance(found, np.ndarray) else _none(centre)
    return run.scalings[design]


def adopt_scalings(run: Run, inference: Inference) -> tuple[Matrix, list[Note]]:
    """Give the search the scalings of its objective.

    Returns those of the data, and a note if a prior leaves fewer.
    """
    context, fit, search = run.context, inference.fit, inference.search
    own, has_priors = context.estimation.likelihood, context.estimation.has_priors
    # The curvature at the fit can rule them out at no cost, unless it is learnt or is a prior's.
    is_telling = fit.local.point.fisher is not None and not has_priors
    if len(fit.x) < 2 or (
        is_telling and may_be_flat(fit, inference.statistic.likelihood).sum() < 2
    ):
        return _none(fit.x), []
    of_data = kept = scalings_of(run, _without_priors(own), fit.x, "observations")
    if has_priors and len(of_data):
        kept = scalings_of(run, own, fit.x, "posterior")
    # A sum of squares holds the noise parameters, and does not read them.
    if (traced := kept * ~inference.box.pinned).any():
        search.runner = search.runner.renewed(scalings=traced)
    is_pinned = [np.linalg.matrix_rank(np.vstack([kept, row])) > len(kept) for row in of_data]
    pinned = context.ids_at(np.flatnonzero(of_data[is_pinned].any(axis=0)).tolist())
    return of_data, [note(Code.SCALING_PINNED, parameters=pinned)] if pinned else []


def by_id(powers: Matrix, ids: list[str]) -> list[dict[str, int]]:
    return [{ids[index]: int(row[index]) for index in np.flatnonzero(row)} for row in powers]


def _find(workspace: Workspace, centre: Vector) -> Matrix:
    return find_scalings(workspace.likelihood, centre, workspace.rng(7))


def _none(centre: Vector) -> Matrix:
    return np.zeros((0, len(centre)))


def _without_priors(likelihood: Likelihood) -> Likelihood:
    data = copy.copy(likelihood)
    if isinstance(data, TermLikelihood):
        data.prior = None
    elif isinstance(data, ObjectiveLikelihood):
        priors = NegLogParameterPriors | NegLogPriors
        parts = [part for part in data.objectives if not isinstance(part, priors)]
        data.objectives = parts or data.objectives
    return data
