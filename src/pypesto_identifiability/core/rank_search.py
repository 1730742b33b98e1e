"""The points at which the rank is taken, in rounds, until more of them could add nothing.

No point has a rank above n − k, for n parameters with k exact scalings. So one point that reaches
this ceiling proves the rank, and ends the search. Otherwise the points across the box all count,
since a model may change its form anywhere. Those nearby only make up for points at which the model
is saturated, and are drawn around the highest rank so far.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .likelihood.box import Matrix, Vector
from .likelihood.terms import TermLikelihood
from .rank import IDENTIFIABLE_BELOW, Rank, Spectrum, checked_rank, points_near, read_rank

# The nearby points of one round.
NEAR_ROUND = 2
# No more of them are needed once so many points, and most of all, show the highest rank precisely.
AGREEING = 3


def proves_rank(found: Spectrum | None, powers: Matrix) -> bool:
    """Whether the scalings with these powers are all that is redundant at a point."""
    if found is None or found.rank < len(found.x) - len(powers):
        return False
    return bool((found.null_shares[~powers.any(axis=0)] < IDENTIFIABLE_BELOW).all())


def search_rank(
    terms: TermLikelihood,
    centre: Vector,
    at_centre: Spectrum | None,
    powers: Matrix,
    count: int,
    spectra_at: Callable[[Matrix], list[Spectrum | None]],
    rng: np.random.Generator,
) -> Rank | None:
    """The rank from the centre and up to `count` more points; None if none has derivatives."""
    box, points, spectra = terms.box, [centre], [at_centre]
    far, near_left = box.finite(centre).latin_hypercube(count // 2, rng), count - count // 2
    while not any(proves_rank(each, powers) for each in spectra):
        known = [each for each in spectra if each]
        # Nearby points are quicker to simulate. They go first if the centre is saturated.
        if len(far) and (len(points) > 1 or (at_centre and at_centre.is_precise)):
            due, far = far, far[:0]
        elif near_left and not _agree(known):
            best = max(known, key=lambda each: each.rank).x if known else centre
            due = points_near(box, best, min(NEAR_ROUND, near_left), rng)
            near_left -= len(due)
        else:
            break
        points.extend(due)
        spectra.extend(spectra_at(due))

    if proofs := [each for each in spectra if each and proves_rank(each, powers)]:
        found = read_rank(proofs, box)
        # The scalings give the groups, and rough directions could only confuse them.
        found = found if found.best.is_precise else replace(found, groups=[])
    elif any(spectra):
        found = checked_rank(terms.simulator, box, np.array(points), spectra)
    else:
        return None
    failed = sum(each is None for each in spectra)
    return replace(found, points=len(spectra) - failed, points_failed=failed)


def _agree(spectra: Sequence[Spectrum]) -> bool:
    rank = max((each.rank for each in spectra), default=0)
    precise = sum(each.rank == rank and each.is_precise for each in spectra)
    return precise >= AGREEING and 2 * precise > len(spectra)
