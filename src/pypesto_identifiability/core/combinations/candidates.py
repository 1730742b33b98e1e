"""The combinations that the data determine: candidates, and the profiles that decide on them.

Beside the exact ones, a candidate is a product of open parameters, with exponents ±1, whose range
over the points that are not rejected is far narrower than that of each member. The pool shows only
a part of any range. So a candidate counts once its own profile has closed on both sides.

Eisenberg and Hayashi (2014), Math. Biosci. 256, 116–126, read combinations from profiles too.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from math import log

import numpy as np

from ..likelihood.box import Matrix
from ..profile.intervals import Quantity
from ..rank import Combination
from ..search.rounds import Search
from .constants import SHORTLIST
from .functions import CombinationFunctions
from .invariants import product_of


def trace_combinations(
    search: Search, exact: Callable[[], Sequence[Combination]]
) -> dict[Quantity, Combination]:
    """Run the parameters' search, add the candidates whose profiles close, and return those.

    They are an independent set: the `exact` ones first, and then the simplest. Those that are known
    before the proposals share in them. `search.go_on` must follow, for the others.
    """
    tried: list[Combination] = []

    def untried_exact() -> list[Combination]:
        return [each for each in exact() if each not in tried and _can_be_traced(search, each)]

    search.resume()
    closed = _add_if_closed(search, tried, untried_exact())
    search.go_on()
    due = untried_exact()
    most = len(tried) + len(due) + SHORTLIST.most_tried
    for _ in range(SHORTLIST.rounds):
        standing = [each for quantity, each in closed.items() if search.sets[quantity].is_closed]
        new = _new_products(search, [*standing, *due], tried)
        late = _add_if_closed(search, tried, [*due, *islice(new, most - len(tried) - len(due))])
        for quantity in late:
            search.ledger.doubt(quantity)
        closed, due = closed | late, []
    return closed


def open_parameters(search: Search) -> list[int]:
    return [q.position for q, s in search.sets.items() if not (q.is_prediction or s.is_closed)]


def _add_if_closed(
    search: Search, tried: list[Combination], due: Sequence[Combination]
) -> dict[Quantity, Combination]:
    """Trace some candidates without proposals, and keep those that close. All join `tried`."""
    if not due:
        return {}
    tried += due
    functions = CombinationFunctions(search.box, tuple(tried))
    added = [functions.quantity(index) for index in range(len(tried) - len(due), len(tried))]
    search.runner = search.runner.renewed(functions=functions)
    search.take_on(dict.fromkeys(added, search.rise))
    for advance in (search.trace_from_fit, search.resume):
        advance()
        search.drop([q for q in added if q in search.sets and not search.sets[q].is_closed])
    return {quantity: tried[quantity.position] for quantity in added if quantity in search.sets}


def _new_products(
    search: Search, standing: Sequence[Combination], tried: Sequence[Combination]
) -> Iterator[Combination]:
    """The narrow products that do not follow from the `standing` ones, or from each other."""
    size = len(search.box)
    basis, known = ([_exponents(c, size) for c in cs if c.is_product] for cs in (standing, tried))
    for exponents in _narrow_in_pool(search):
        # One that has stayed open still stands for all that would follow from it.
        if np.linalg.matrix_rank(np.array([*basis, exponents])) > len(basis):
            basis.append(exponents)
            if not any(np.array_equal(s * exponents, e) for e in known for s in (1, -1)):
                yield product_of(exponents)


def _can_be_traced(search: Search, combination: Combination) -> bool:
    members = list(combination.coefficients)
    is_asked = any(Quantity(index) in search.sets for index in members)
    is_void = combination.is_product and not search.box.linear(search.fit.x)[members].all()
    return is_asked and not is_void and not search.box.pinned[members].any()


def _exponents(product: Combination, size: int) -> Matrix:
    return np.array([product.coefficients.get(index, 0.0) for index in range(size)])


def _narrow_in_pool(search: Search) -> Iterator[Matrix]:
    """The narrow products of the open parameters that keep their signs."""
    rows = search.pool.below(search.fit.objective + search.rise)
    linear = search.box.linear(search.pool.x[rows])
    keeps_sign = (np.sign(linear) * np.sign(linear[0]) > 0).all(axis=0)
    varies = np.isfinite(linear).all(axis=0) & (np.ptp(linear, axis=0) > 0)
    members = sorted(i for i in open_parameters(search) if keeps_sign[i] and varies[i])
    for own in narrow_products(np.log(abs(linear[:, members]))):
        exponents = np.zeros(len(search.box))
        exponents[members] = own
        yield exponents


def narrow_products(logs: Matrix) -> Iterator[Matrix]:
    """The exponents of the narrow products of some columns: the simplest first, then the narrowest.

    The variance of a product's logarithm follows from the covariances. It chooses the products
    whose range is measured, and which then get one more member.
    """
    count, spans = logs.shape[1], np.ptp(logs, axis=0)
    if count < 2:
        return
    covariance, products = np.cov(logs, rowvar=False), np.eye(count)
    variances = covariance.diagonal()
    for _ in range(1, min(SHORTLIST.most_members, count)):
        pulls = products @ covariance
        extended = (pulls * products).sum(axis=1, keepdims=True) + variances - 2 * abs(pulls)
        least = np.minimum(np.where(products, variances, np.inf).min(axis=1)[:, None], variances)
        scores = np.where(products, np.inf, extended / least).ravel()
        best = np.argsort(scores, kind="stable")[: SHORTLIST.beam]
        rows, added = np.divmod(best[np.isfinite(scores[best])], count)
        products = products[rows] - np.copysign(1, pulls[rows, added, None]) * np.eye(count)[added]
        leading = products[np.arange(len(products)), (products != 0).argmax(axis=1)]
        products = np.unique(products * leading[:, None] + 0.0, axis=0)
        ranges = np.ptp(logs @ products.T, axis=0)
        shares = ranges / np.where(products, spans, np.inf).min(axis=1)
        is_narrow = (shares < SHORTLIST.narrower) & (ranges < SHORTLIST.most_decades * log(10))
        yield from products[is_narrow][np.argsort(ranges[is_narrow], kind="stable")]
