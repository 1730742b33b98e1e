"""`structural_rank`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple, Unpack, cast

import numpy as np
import pypesto

from ..adapters.pypesto.problem import EstimationProblem
from ..core.combinations.invariants import multipliers, with_scalings
from ..core.errors import InputError
from ..core.inference import best_first
from ..core.likelihood.box import Matrix, Vector
from ..core.likelihood.terms import Data, TermLikelihood
from ..core.notes import Code
from ..core.options import require_count
from ..core.rank import Combination, Rank, Spectrum, sensitivities, spectrum
from ..core.rank_search import proves_rank, search_rank
from ..core.workspace import Workspace
from ..records.base import Note
from ..records.forms import Form
from ..records.rank import Group
from ..results import RankResult
from .context import FitLike, Multistart, make_context
from .fit import given_or_fitted
from .result_fields import note
from .run import Run, start_run
from .settings import Settings, public_function
from .symmetries import scalings_of, symmetry_fields

if TYPE_CHECKING:
    from ..adapters.amici.simulator import AmiciSimulator

Design = Literal["observations", "dense"]
POINTS = 12
# For a series measured only at its start or its steady state, which suggest no unit of time.
_ANY_TIME_SCALE = np.geomspace(1e-3, 1e3, 25)


@public_function
def structural_rank(
    problem: pypesto.Problem,
    result: FitLike | None = None,
    *,
    design: Design = "observations",
    points: int = POINTS,
    **settings: Unpack[Settings],
) -> RankResult:
    """Find the parameters that even data without noise could not determine.

    The sensitivity matrix has a row for each measurement fᵢ and a column for each parameter θⱼ:

        Sᵢⱼ = ∂fᵢ / ∂θⱼ

    If its rank falls short of the number of parameters at every point tried, some change of the
    parameters leaves all measurements as they are. The test needs no fit. It is numerical and
    local, so it does not see two separate parameter sets that give the same measurements.

    Parameters
    ----------
    $problem
    result : pypesto.Result, Result, mapping or Multistart, optional
        A fit, as in `parameter_profile`, at which the rank is also taken. By default the problem's
        guess serves.
    design : {"observations", "dense"}, default "observations"
        The measurements as they are, or the same observables and conditions at many times. The
        second needs an AMICI model.
    points : int, default 12
        How many more points to draw from within the bounds, where they are needed.
    $settings

    Returns
    -------
    RankResult
        `rank`, each parameter's entry in `verdicts`, and the `groups` of parameters that make up
        for each other, with the combinations that the data do determine. `symmetries` has the exact
        scalings.

    Notes
    -----
    The search ends at any point whose rank is full, or falls short only by the exact scalings
    and by parameters that change nothing when they are moved far at 17 points.

    Half of the points span the bounds. The others lie around the fit, since wide bounds saturate a
    model almost everywhere, and are left out once most points agree. If under half of the points
    have the highest rank, as many are drawn again, at most twice.

    Each matrix is computed at two accuracies, and its rows and columns are scaled to length 1. A
    singular value counts if it is ten times the difference of the two. A deficient rank needs a
    thousandfold drop at the cut. A parameter is identifiable if its share of the null space is
    below 0.05.

    Derivatives can prove an effect, but not its absence, so each parameter that seems redundant is
    also moved by finite steps. The result's `blind_spots` names those that get no verdict:

    - `failed`: there are no derivatives at the fit, or at most of the points.
    - `jump`: the simulations jump as the parameter moves. Its whole group gets no verdict.
    - `unseen`: its derivatives are 0, but a finite step changes the simulations.

    The dense design ends at the last measured time. An experiment that is measured only at its
    start or its steady state gets times from 0.001 to 1000.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> bounds = {"k": (0.1, 10), "s": (0.1, 10)}
    >>> problem = pid.model_problem(lambda p: [p[0] * p[1], 2 * p[0] * p[1]], [1.0, 2.1], bounds)
    >>> found = pid.structural_rank(problem)
    >>> found.rank, found.groups[0].combinations
    (1, ['k * s'])
    >>> found.symmetries
    [{'k': 1, 's': -1}]
    """
    require_count("points", points, 0)
    context = make_context(problem, Multistart(0) if result is None else result, settings)
    with start_run(context, "structural_rank", design=design, points=points) as run:
        starts = context.starts if result is None else best_first(given_or_fitted(run))
        return rank_around(run, starts[0].x, design, points)


class Ranks(NamedTuple):
    """The ranks of a report, or else the note on why it has none."""

    results: Sequence[RankResult] = ()
    notes: Sequence[Note] = ()


def take_ranks(run: Run, centre: Vector) -> Ranks:
    """The rank of the measured design and, where it falls short, the dense one, which tells why."""
    try:
        ranks = [rank_around(run, centre)]
    except InputError as error:
        return Ranks(notes=[note(Code.NO_RANK, reason=str(error))])
    if ranks[0].rank < len(ranks[0].verdicts) and run.context.estimation.amici is not None:
        # Without it the report only says less.
        with suppress(InputError):
            ranks.append(rank_around(run, centre, "dense"))
    return Ranks(ranks)


def rank_around(
    run: Run, centre: Vector, design: Design = "observations", count: int = POINTS
) -> RankResult:
    if (found := _rank(run, centre, design, count)) is None:
        raise InputError(f"The sensitivities cannot be computed at any of the {count + 1} points.")
    ids, scalings = run.context.estimation.ids, run.scalings[design]
    return RankResult(
        problem=run.context.info,
        provenance=run.context.provenance,
        design=design,
        rank=min(found.best.rank, len(ids) - len(scalings.powers)),
        points=found.points,
        points_with_rank=found.points_with_rank,
        points_failed=found.points_failed,
        singular_values=found.best.singular_values,
        cutoff=found.best.cutoff,
        verdicts=dict(zip(ids, found.verdicts, strict=True)),
        null_shares=dict(zip(ids, np.minimum(found.shares, 1).tolist(), strict=True)),
        groups=_groups(found, ids),
        **symmetry_fields(scalings, ids),
        blind_spots={ids[index]: spot for index, spot in found.blind_spots.items()},
        cost=run.take_cost(),
    )


def redundant_groups(run: Run, centre: Vector) -> list[Group]:
    """Those that `rank_around` would give; none for an objective without single measurements."""
    found = _measured_rank(run, centre)
    return _groups(found, run.context.estimation.ids) if found else []


def named_combinations(run: Run, centre: Vector) -> list[Combination]:
    """The combinations of those groups."""
    found = _measured_rank(run, centre)
    return [each for group in found.groups for each in group.combinations] if found else []


def _measured_rank(run: Run, centre: Vector) -> Rank | None:
    return _rank(run, centre, "observations", POINTS) if run.context.estimation.terms else None


def _rank(run: Run, centre: Vector, design: Design, count: int) -> Rank | None:
    """With what the exact scalings prove. A call takes it once for each design."""
    if design in run.ranks:
        return run.ranks[design]
    estimation = run.context.estimation
    terms = _design(estimation, design)

    def spectra_at(points: Matrix) -> list[Spectrum | None]:
        # For the centre alone, checking the shortcuts would cost more than they save.
        if design == "dense":
            cast("AmiciSimulator", terms.simulator).choose_shortcuts()
        found = run.runner(terms).run("Rank", partial(_spectrum, design == "dense"), list(points))
        return [each if isinstance(each, Spectrum) else None for each in found]

    is_fresh = design not in run.scalings
    powers = scalings_of(run, terms, centre, design, only_if_deficient=True).powers
    first = run.spectra[design]
    # The scalings may have been looked for at an earlier fit. A proof holds wherever it was found.
    if not (is_fresh or proves_rank(first, powers) or (first and np.array_equal(first.x, centre))):
        [first] = spectra_at(centre[None])
    rng = run.runner(terms).workspace.rng(4)
    found = search_rank(terms, centre, first, powers, count, spectra_at, rng)
    if found and len(powers):
        found = with_scalings(found, powers, multipliers(estimation.likelihood, centre))
    run.ranks[design] = found
    return found


def _groups(found: Rank, ids: list[str]) -> list[Group]:
    return [
        Group(
            parameters=[ids[i] for i in members],
            combinations=[str(form_of(each, ids)) for each in named],
            forms=[form_of(each, ids) for each in named],
            to_fix=[ids[i] for i in to_fix],
        )
        for members, named, to_fix in found.groups
    ]


def _design(estimation: EstimationProblem, design: str) -> TermLikelihood:
    if design not in ("observations", "dense"):
        raise InputError(f'design must be "observations" or "dense", not {design!r}.')
    if estimation.terms is None:
        raise InputError(
            "The rank needs the sensitivities of the single measurements, which this objective "
            "does not give. Problems from PEtab and from model_problem do."
        )
    if estimation.amici is None:
        if design == "observations":
            return TermLikelihood(estimation.terms.simulator, estimation.terms.data, estimation.box)
        raise InputError(
            'The design "dense" needs an AMICI model, which can be asked for any time.'
        )
    # The rank measures its own error. From tolerances that the profiles have tightened, that can
    # take ten times as long.
    estimation.amici.choose_shortcuts()
    rows = estimation.amici.as_given()
    if design == "dense":
        rows = rows.dense(max(50, 2 * len(estimation.ids)), untimed=_ANY_TIME_SCALE)
    return TermLikelihood(rows, Data.normal(np.zeros(len(rows.log_base))), estimation.box)


def _spectrum(is_dense: bool, workspace: Workspace, x: Vector) -> Spectrum | None:
    terms = workspace.likelihood
    assert isinstance(terms, TermLikelihood)
    return spectrum(sensitivities(terms.simulator, terms.box, x, is_dense), terms.box)


def form_of(combination: Combination, ids: list[str]) -> Form:
    coefficients = {ids[index]: each for index, each in combination.coefficients.items()}
    return Form(is_product=combination.is_product, coefficients=coefficients)
