"""The points at which the rank is taken, in rounds, until more of them could add nothing.

No point has a rank above n − k, for n parameters with k exact scalings, among which a parameter
without effect counts as one. So one point that reaches this ceiling proves the rank, and ends the
search. Otherwise the points across the box all count, since a model may change its form anywhere.
Those near the centre only make up for points at which the model is saturated.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from .blind_spots import changes_nothing
from .likelihood.box import Box, Matrix, Vector
from .likelihood.terms import TermLikelihood
from .rank import IDENTIFIABLE_BELOW, Rank, Spectrum, checked_rank, read_rank, sample_points

# The nearby points of one round.
NEAR_ROUND = 2
# No more of them are needed once so many points, and most of all, show the highest rank precisely.
AGREEING = 3
# If a smaller share of the points has the highest rank, the next may well have a higher one. All
# are then drawn anew, at most so many times.
RARE, REDRAWS = 1 / 2, 2
# The points beside the centre at which a parameter must show that it has no effect.
PROBES = 16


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
    """The rank from the centre and samples of `count` points; None if none has derivatives."""
    box, points, spectra = terms.box, [centre], [at_centre]
    if at_centre:
        probes = sample_points(box, centre, PROBES, rng.spawn(1)[0])
        lost = np.flatnonzero(at_centre.column_lengths <= at_centre.cutoff).tolist()
        idle = [index for index in lost if changes_nothing(terms.simulator, box, probes, index)]
        powers = np.vstack([powers, np.eye(len(centre))[idle]])
    for due in _rounds(box, centre, count, spectra, rng):
        if any(proves_rank(each, powers) for each in spectra):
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


def _rounds(
    box: Box,
    centre: Vector,
    count: int,
    spectra: Sequence[Spectrum | None],
    rng: np.random.Generator,
) -> Iterator[Matrix]:
    """The points of each round. The caller adds to `spectra` between them."""
    for _ in range(1 + REDRAWS):
        far, near = np.split(sample_points(box, centre, count, rng)[1:], [count // 2])
        pairs = np.split(near, range(NEAR_ROUND, len(near), NEAR_ROUND))
        # Nearby points are quicker to simulate. They go first if the centre is saturated.
        if not (spectra[0] and spectra[0].is_precise):
            yield pairs.pop(0)
        yield far
        for pair in pairs:
            precise = sum(each.is_precise for each in _highest(spectra))
            if precise >= AGREEING and 2 * precise > len(spectra):
                return
            yield pair
        if len(_highest(spectra)) >= RARE * sum(map(bool, spectra)):
            return


def _highest(spectra: Sequence[Spectrum | None]) -> list[Spectrum]:
    rank = max((each.rank for each in spectra if each), default=0)
    return [each for each in spectra if each and each.rank == rank]
