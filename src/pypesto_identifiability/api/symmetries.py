"""The exact scalings of a call's problem, which its profiles and its ranks share."""

import copy
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from pypesto.objective import NegLogParameterPriors, NegLogPriors

from ..adapters.pypesto.objective import ObjectiveLikelihood
from ..core.combinations.finder import Scalings, find_scalings
from ..core.inference import Inference
from ..core.likelihood.box import Vector
from ..core.likelihood.likelihood import Likelihood
from ..core.likelihood.terms import TermLikelihood
from ..core.notes import Code
from ..core.profile.flatness import may_be_flat
from ..core.rank import COUPLING, Spectrum, sensitivities, spectrum
from ..core.tasks import TaskFailure
from ..core.workspace import Workspace
from ..records.base import Note
from .result_fields import note
from .run import Run


def scalings_of(
    run: Run, likelihood: Likelihood, centre: Vector, design: str, only_if_deficient: bool = False
) -> Scalings:
    """A call looks for them once for each design. That leaves the spectrum at the centre."""
    if design not in run.scalings:
        task = partial(_find, design == "dense", only_if_deficient)
        [found] = run.runner(likelihood).run("Scalings", task, [centre])
        none = (Scalings.none(len(centre)), None)
        run.scalings[design], run.spectra[design] = (
            none if isinstance(found, TaskFailure) else found
        )
    return run.scalings[design]


def adopt_scalings(run: Run, inference: Inference) -> tuple[Scalings, list[Note]]:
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
        return Scalings.none(len(fit.x)), []
    found = scalings_of(run, _without_priors(own), fit.x, "observations")
    of_data = kept = found.powers
    if has_priors and len(of_data):
        kept = scalings_of(run, own, fit.x, "posterior").powers
    # A sum of squares holds the noise parameters, and does not read them.
    if (traced := kept * ~inference.box.pinned).any():
        search.runner = search.runner.renewed(scalings=traced)
    is_pinned = [np.linalg.matrix_rank(np.vstack([kept, row])) > len(kept) for row in of_data]
    pinned = context.ids_at(np.flatnonzero(of_data[is_pinned].any(axis=0)).tolist())
    return found, [note(Code.SCALING_PINNED, parameters=pinned)] if pinned else []


def symmetry_fields(scalings: Scalings, ids: list[str]) -> dict[str, Any]:
    """As a rank and a result of profiles have them."""
    named = [{ids[i]: int(row[i]) for i in np.flatnonzero(row)} for row in scalings.powers]
    return {"symmetries": named, "local_symmetries": list(compress(named, scalings.is_local))}


def _find(
    is_dense: bool, only_if_deficient: bool, workspace: Workspace, centre: Vector
) -> tuple[Scalings, Spectrum | None]:
    """The two solves at the centre serve both the scalings and the rank."""
    likelihood, box, known = workspace.likelihood, workspace.likelihood.box, None
    if isinstance(likelihood, TermLikelihood) and likelihood.prior is None:
        known = sensitivities(likelihood.simulator, box, centre, skip_undefined=is_dense)
    found = spectrum(known, box)
    # A scaling has two members or more in the null space.
    if only_if_deficient and found and (found.null_shares > COUPLING).sum() < 2:
        return Scalings.none(len(centre)), found
    return find_scalings(likelihood, centre, workspace.rng(7), known), found


def _without_priors(likelihood: Likelihood) -> Likelihood:
    data = copy.copy(likelihood)
    if isinstance(data, TermLikelihood):
        data.prior = None
    elif isinstance(data, ObjectiveLikelihood):
        priors = NegLogParameterPriors | NegLogPriors
        parts = [part for part in data.objectives if not isinstance(part, priors)]
        data.objectives = parts or data.objectives
    return data
