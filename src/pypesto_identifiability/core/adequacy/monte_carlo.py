"""One verdict from many tests, by Westfall and Young's (1993) correction.

    p = the fraction of sets of residuals, simulated for a right model, with a finding as rare

A finding's rarity is its rank among the highest scores that its kind of fault has in those sets. So
each kind gets the same share of the false alarms, however many series there are. Only noise is
simulated, and never the model.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..likelihood.box import Matrix, Vector
from .faults import Fault
from .residuals import Indices, Residuals
from .statistics import Layout, evaluate, groups, plan_tests, studentized

# How often a right model is called a misfit.
FALSE_ALARMS = 0.05
# The sets of simulated residuals number BUDGET / rows, within these limits.
MIN_DRAWS, MAX_DRAWS, BUDGET = 199, 1999, 4_000_000
# A statistic that varies less among them is fixed by the fit, as an estimated σ fixes a size.
CONSTANT = 1e-4
# A given σ is called too large if the residuals are below this ratio to it, with this p-value.
SMALL_RATIO, SMALL_P_VALUE = 0.7, 1e-3


class TestOutcome(NamedTuple):
    """What one test found."""

    fault: Fault
    rows: Indices
    # Corrected for all tests.
    p_value: float
    # The statistic's distance from its mean under a right model, in standard deviations.
    score: float

    @property
    def fails(self) -> bool:
        return self.p_value <= FALSE_ALARMS


class NullDistribution:
    """The tests that can fail on these rows, and what they give if the model is right."""

    def __init__(self, residuals: Residuals, layout: Layout, rng: np.random.Generator) -> None:
        tests, batch = plan_tests(residuals, layout), max(BUDGET // len(residuals.values), 1)
        draws = int(np.clip(batch, MIN_DRAWS, MAX_DRAWS))
        found = np.hstack(
            [
                evaluate(tests, layout, residuals.drawn(min(batch, draws - done), rng))
                for done in range(0, draws, batch)
            ]
        )
        varies = found.std(axis=1) > CONSTANT
        self.layout, self.tests, self.drawn = layout, list(compress(tests, varies)), found[varies]

    def outcomes(self, column: Matrix) -> list[TestOutcome]:
        """Of one column of residuals, in the order of the tests."""
        found = np.hstack([evaluate(self.tests, self.layout, column), self.drawn])
        scores = (found - self.drawn.mean(axis=1)[:, None]) / self.drawn.std(axis=1)[:, None]
        observed, rarest = np.empty(len(scores)), np.full(scores.shape[1], -np.inf)
        for fault in {test.fault for test in self.tests}:
            own = np.array([test.fault is fault for test in self.tests])
            highest = scores[own].max(axis=0)
            ordered = np.sort(highest)
            observed[own] = _rarity(ordered, scores[own, 0])
            rarest = np.maximum(rarest, _rarity(ordered, highest))
        # The fraction of all columns that have a finding as rare.
        p_values = (rarest >= observed[:, None]).mean(axis=1)
        return [
            TestOutcome(test.fault, test.rows, float(p_value), float(score))
            for test, p_value, score in zip(self.tests, p_values, scores[:, 0], strict=True)
        ]


def run_tests(
    residuals: Residuals, layout: Layout, rng: np.random.Generator
) -> tuple[list[TestOutcome], list[TestOutcome]]:
    """Every outcome, and the failures, the strongest first, less those that outliers explain."""
    null = NullDistribution(residuals, layout, rng)
    outcomes = null.outcomes(residuals.observed())
    suspects = {
        worst_row(residuals, each.rows): place
        for place, each in enumerate(outcomes)
        if each.fails and each.fault is Fault.OUTLIER
    }
    # An outlier drags the fit, and so leaves patterns and lesser outliers in the other rows.
    sizes, again = studentized(residuals.observed(), residuals.freedom)[:, 0], outcomes
    rows: list[int] = []
    for row in sorted(suspects, key=lambda row: -sizes[row]):
        if again[suspects[row]].fails:
            rows.append(row)
            again = null.outcomes(residuals.observed(without=rows))
    outliers = [outcomes[suspects[row]] for row in rows]
    others = [
        first._replace(score=second.score)
        for first, second in zip(outcomes, again, strict=True)
        if first.fails and second.fails and first.fault is not Fault.OUTLIER
    ]
    return outcomes, sorted([*outliers, *others], key=lambda each: -each.score)


def _rarity(ordered: Vector, scores: Vector) -> Vector:
    """The rank among one fault's highest scores. The score itself breaks ties between faults."""
    return np.searchsorted(ordered, scores) + np.arctan(scores) / np.pi


def size_ratio(residuals: Residuals, rows: Indices) -> float:
    """How many times larger some residuals are than their noise model says."""
    return float(np.sqrt((residuals.values[rows] ** 2).sum() / residuals.freedom[rows].sum()))


def worst_row(residuals: Residuals, rows: Indices) -> int:
    """The row that the test for an outlier has picked."""
    return int(rows[studentized(residuals.observed()[rows], residuals.freedom[rows]).argmax()])


def outlier_size(residuals: Residuals, row: int) -> float:
    """How far a datum lies from a fit of the others, in standard deviations of that distance."""
    return float(residuals.observed()[row, 0] / np.sqrt(residuals.freedom[row]))


def spread_ratio(residuals: Residuals, layout: Layout, rows: Indices) -> float:
    """The size of the residuals at the higher half of the values, over that at the lower."""
    ranks = stats.rankdata(layout.value[rows])
    sizes = studentized(residuals.observed()[rows], residuals.freedom[rows])[:, 0]
    low, high = (sizes[side * (ranks - ranks.mean()) > 0].mean() for side in (-1, 1))
    return float(high / max(low, 1e-6 * high))


def overstated(residuals: Residuals, layout: Layout) -> list[Indices]:
    """The rows of each observable whose residuals are clearly smaller than its given σ."""
    freedom, observables = residuals.freedom, groups(layout.observable)
    given = np.ones(len(freedom), bool)
    for rows in residuals.estimated:
        given[rows] = False
    return [
        rows
        for rows in observables
        if given[rows].all()
        and (degrees := freedom[rows].sum()) >= 1
        and (ratio := size_ratio(residuals, rows)) < SMALL_RATIO
        and stats.chi2.cdf(degrees * ratio**2, degrees) < SMALL_P_VALUE / len(observables)
    ]
