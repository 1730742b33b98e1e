"""The products that exact scalings leave as they are, and what the scalings add to a rank.

A product Π θⱼ^eⱼ is invariant under the scalings V if V e = 0. With one member of each scaling as
a reference, every other member has one such product with the references.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..likelihood.likelihood import Likelihood, Purpose
from ..likelihood.projection import AGREEMENT, powers_of_means
from ..likelihood.terms import TermLikelihood
from ..rank import Combination, Rank, RedundantGroup
from ..vocabulary import Structural
from .scalings import linked

# The choices of references that are compared. The preferred ones come first.
MOST_CHOICES = 500


def product_of(exponents: Matrix) -> Combination:
    """With its numerator first."""
    members = [*np.flatnonzero(exponents > 0).tolist(), *np.flatnonzero(exponents < 0).tolist()]
    return Combination(True, {index: float(exponents[index]) for index in members})


def multipliers(likelihood: Likelihood, x: Vector) -> list[int]:
    """The parameters that only multiply some rows' means at x, whatever they do to σ."""
    if not isinstance(likelihood, TermLikelihood):
        return []
    if (point := likelihood.at(Purpose.REFINE).evaluate(x, True)).failure:
        return []
    mean, _, d_mean = point.source.simulation[:3]
    powers = powers_of_means(likelihood.box, x, mean, d_mean, likelihood.data.log_base)
    is_one = abs(powers - 1) < AGREEMENT
    return np.flatnonzero(is_one.any(axis=0) & (is_one | ~(abs(powers) > 0)).all(axis=0)).tolist()


def invariants(powers: Matrix, factors: Collection[int]) -> list[RedundantGroup]:
    """Each group of members, with its invariants of the smallest exponents and their references.

    Several invariants share one of the `factors` if they can, which only multiply the model. So an
    oral dose gives CL / F and V / F, and not CL / V and F / V.
    """
    groups = []
    for members in linked(powers):
        own = powers[powers[:, members].any(axis=1)]
        shared = factors if len(members) > len(own) + 1 else ()
        preferred = sorted(members, key=lambda index: (index not in shared, -index))
        independent: list[int] = []
        for index in preferred:
            independent += [index] * _are_independent(own, [*independent, index])
        choices = [independent, *map(list, islice(combinations(preferred, len(own)), MOST_CHOICES))]
        options = [(_exponents(own, members, c), c) for c in choices if _are_independent(own, c)]
        exponents, references = min(options, key=lambda option: abs(option[0]).sum())
        groups.append(RedundantGroup(members, list(map(product_of, exponents)), sorted(references)))
    return groups


def _are_independent(powers: Matrix, columns: list[int]) -> bool:
    return bool(np.linalg.matrix_rank(powers[:, columns]) == len(columns))


def _exponents(powers: Matrix, members: list[int], references: list[int]) -> Matrix:
    """A row of whole numbers for each other member, by Cramer's rule."""
    square, others = powers[:, references], [i for i in members if i not in references]
    rows = np.eye(powers.shape[1])[others]
    rows[:, references] = -np.linalg.solve(square, powers[:, others]).T
    whole = np.rint(rows * abs(np.linalg.det(square))).astype(int)
    return whole / np.gcd.reduce(whole, axis=1, keepdims=True)


def with_scalings(rank: Rank, powers: Matrix, factors: Collection[int]) -> Rank:
    """The rank with what the scalings prove, whatever the derivatives at its points have shown."""
    verdicts, groups, spots = list(rank.verdicts), list(rank.groups), dict(rank.blind_spots)
    for scaled in invariants(powers, factors):
        for index in scaled.members:
            verdicts[index] = Structural.IN_COMBINATION
            spots.pop(index, None)
        met = [group for group in groups if set(group.members) & set(scaled.members)]
        members = sorted({*scaled.members, *(index for group in met for index in group.members)})
        known = next((group for group in met if group.members == members), None)
        nullity = round(float(np.sum(rank.best.null_shares[members] ** 2)))
        # Where more is redundant than the scalings explain, an invariant need not be determined.
        if members == scaled.members and nullity <= len(scaled.to_fix):
            # Several invariants share their references, so those are the ones to fix.
            is_alike = known and len(known.to_fix) == len(scaled.to_fix) == len(members) - 1
            group = scaled._replace(to_fix=known.to_fix) if known and is_alike else scaled
        else:
            group = known or RedundantGroup(members, [], [])
        groups = [*(each for each in groups if each not in met), group]
    groups.sort(key=lambda group: group.members)
    return replace(rank, verdicts=verdicts, groups=groups, blind_spots=spots)
