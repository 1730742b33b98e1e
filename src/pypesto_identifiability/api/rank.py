"""`structural_rank`."""

from contextlib import suppress
from functools import partial
from typing import Literal, Unpack

import numpy as np
import pypesto

from ..adapters.pypesto.fits import Given, read_starts
from ..core.errors import InputError
from ..core.likelihood.box import Matrix, Vector
from ..core.likelihood.terms import Data, TermLikelihood
from ..core.options import require_count
from ..core.rank import Combination, Rank, Spectrum, checked_rank, sample_points, spectrum
from ..core.workspace import Workspace
from ..records.rank import Group
from ..results import RankResult
from .fit import start_points
from .session import Session, Settings

Design = Literal["observations", "dense"]
POINTS = 12
# For a series measured only at its start or its steady state, which suggest no unit of time.
_ANY_TIME_SCALE = np.geomspace(1e-3, 1e3, 25)


def structural_rank(
    problem: pypesto.Problem,
    result: Given | None = None,
    *,
    design: Design = "observations",
    points: int = POINTS,
    **settings: Unpack[Settings],
) -> RankResult:
    """Which parameters data without noise could determine, by the rank of the sensitivities.

    result: the fit, at which the rank is also taken; by default the problem's guess.
    design: "observations" is the measurements as they are; "dense" the same observables and
        conditions at many times.
    points: how many points to draw from the box.
    """
    require_count("points", points, 0)
    near = [] if result is None else [read_starts(problem, result)[0].x]
    session = Session(problem, near, settings)
    centre = (near or start_points(session, 0))[0]
    with session.start(design=design, points=points, fit=centre.tolist()):
        return rank_around(session, centre, design, points)


def both_ranks(session: Session, centre: Vector) -> list[RankResult]:
    """The rank of the measured design and, where it falls short, the dense one, which tells why."""
    # No other point can raise a rank that is full.
    [at_fit] = _spectra(session, centre, "observations", 0)[-1]
    is_full = at_fit is not None and at_fit.rank == len(centre)
    ranks = [rank_around(session, centre, count=0 if is_full else POINTS)]
    if ranks[0].rank < len(ranks[0].verdicts) and session.estimation.amici is not None:
        # Without it the report only says less.
        with suppress(InputError):
            ranks.append(rank_around(session, centre, "dense"))
    return ranks


def rank_around(
    session: Session, centre: Vector, design: Design = "observations", count: int = POINTS
) -> RankResult:
    terms, points, spectra = _spectra(session, centre, design, count)
    ids, failed = session.estimation.ids, sum(each is None for each in spectra)
    if failed == len(points):
        raise InputError(f"The sensitivities cannot be computed at any of the {count + 1} points.")
    found = checked_rank(terms.simulator, terms.box, points, spectra)
    return RankResult(
        problem=session.info,
        provenance=session.provenance,
        design=design,
        rank=found.best.rank,
        points=len(points) - failed,
        points_with_rank=found.points_with_rank,
        points_failed=failed,
        singular_values=found.best.singular_values,
        cutoff=found.best.cutoff,
        verdicts=dict(zip(ids, found.verdicts, strict=True)),
        null_shares=dict(zip(ids, np.minimum(found.shares, 1).tolist(), strict=True)),
        groups=_groups(found, ids),
        blind_spots={ids[index]: spot for index, spot in found.blind_spots.items()},
        cost=session.take_cost(),
    )


def redundant_groups(session: Session, centre: Vector) -> list[Group]:
    """Those that `rank_around` would give; none for an objective without single measurements."""
    if session.estimation.terms is None:
        return []
    terms, points, spectra = _spectra(session, centre, "observations", POINTS)
    if not any(spectra):
        return []
    found = checked_rank(terms.simulator, terms.box, points, spectra)
    return _groups(found, session.estimation.ids)


def _spectra(
    session: Session, centre: Vector, design: Design, count: int
) -> tuple[TermLikelihood, Matrix, list[Spectrum | None]]:
    """The design, the points, and the spectrum at each, if its derivatives could be computed."""
    terms = _design(session, design)
    runner = session.runner(terms)
    points = sample_points(session.estimation.box, centre, count, runner.workspace.rng(4))
    known = session.spectra.setdefault(design, {})
    due = [x for x in points if x.tobytes() not in known]
    found = runner.run("Rank", partial(_spectrum, design == "dense"), due)
    known |= {x.tobytes(): each for x, each in zip(due, found, strict=True)}
    spectra = (known[x.tobytes()] for x in points)
    return terms, points, [each if isinstance(each, Spectrum) else None for each in spectra]


def _groups(found: Rank, ids: list[str]) -> list[Group]:
    return [
        Group(
            parameters=[ids[i] for i in members],
            combinations=[_spell(each, ids) for each in named],
            to_fix=[ids[i] for i in to_fix],
        )
        for members, named, to_fix in found.groups
    ]


def _design(session: Session, design: str) -> TermLikelihood:
    estimation = session.estimation
    if design not in ("observations", "dense"):
        raise InputError(f'design must be "observations" or "dense", not {design!r}.')
    if estimation.terms is None:
        raise InputError(
            "The rank needs the sensitivities of the single measurements, which this objective "
            "does not give. Problems from PEtab and from model_problem do."
        )
    if estimation.amici is None:
        if design == "observations":
            return estimation.terms
        raise InputError(
            'The design "dense" needs an AMICI model, which can be asked for any time.'
        )
    # The rank measures its own error. From tolerances that the profiles have tightened, that can
    # take ten times as long.
    estimation.amici.economise()
    rows = estimation.amici.as_given()
    if design == "dense":
        rows = rows.dense(max(50, 2 * len(estimation.ids)), untimed=_ANY_TIME_SCALE)
        rows.economise()
    return TermLikelihood(rows, Data.normal(np.zeros(len(rows.log_base))), estimation.box)


def _spectrum(is_dense: bool, workspace: Workspace, x: Vector) -> Spectrum | None:
    terms = workspace.likelihood
    assert isinstance(terms, TermLikelihood)
    return spectrum(terms.simulator, terms.box, x, skip_undefined=is_dense)


def _spell(combination: Combination, ids: list[str]) -> str:
    text = ""
    for index, coefficient in combination.coefficients.items():
        size, name = f"{abs(coefficient):.4g}", ids[index]
        if combination.is_product:
            sign, term = "*/"[coefficient < 0], name if size == "1" else f"{name}^{size}"
        else:
            sign, term = "+-"[coefficient < 0], name if size == "1" else f"{size} * {name}"
        text = f"{text} {sign} {term}" if text else term
    return text
