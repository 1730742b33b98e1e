"""The false alarms and the power of `check_fit`, and the coverage of intervals from small counts.

The data sets are those of tests/checks_cases.py: one exponential, mostly at 24 times.
"""

import argparse
import sys
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np

import pypesto_identifiability as pid
from pypesto_identifiability.records.diagnosis import leading_misfits

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import checks_cases as cases

BOTH = (0.3, "estimate")
RIGHT = [
    *((case, sigma) for case in (cases.right, cases.short, cases.many_series) for sigma in BOTH),
    (cases.laplace, "estimate"),
    (cases.censored, "estimate"),
    (cases.poisson, None),
    (cases.overdispersed, "negative_binomial"),
]
FAULTS = (cases.second_exponential, cases.proportional_noise, cases.outlier)
WRONG = [*((case, sigma) for case in FAULTS for sigma in BOTH), (cases.overdispersed, "poisson")]
WRONG += [(cases.subjects, sigma) for sigma in BOTH]


def alarms(rows, count):
    for number, (case, argument) in enumerate(rows):
        named = Counter()
        for seed in range(count):
            check = pid.check_fit(*case(np.random.default_rng([number, seed]), argument), seed=seed)
            named.update(str(misfit.fault) for misfit in leading_misfits(check)[:1])
        share = f"{100 * named.total() / count:.1f} %"
        print(
            f"{case.__name__:20}{argument!s:19}{share:>8}  {dict(named.most_common())}", flush=True
        )


def few_data(count):
    """The false alarms with 1 to 10 more rows than the curve has parameters."""
    print(f"{'n − p':27}", *(f"{spare:5}" for spare in range(1, 11)))
    for number, (case, sigma) in enumerate(product((cases.few, cases.few_of_a_cubic), BOTH)):
        cells = []
        for spare in range(1, 11):
            verdicts = Counter(
                pid.check_fit(
                    *case(np.random.default_rng([number, spare, seed]), sigma, spare), seed=seed
                ).adequate
                for seed in range(count)
            )
            cells.append(
                "none" if verdicts[None] == count else f"{100 * verdicts[False] / count:.1f}"
            )
        print(f"{case.__name__:17}{sigma!s:10}", *(f"{cell:>5}" for cell in cells), flush=True)


def coverage(count):
    """Of the rate of decay, from eight Poisson counts with means from 4 down to 0.12."""
    times, covered = np.arange(8.0), Counter()
    thresholds = {
        "χ²": pid.Threshold.chi_square(),
        "bootstrap": pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(39)),
    }
    for seed in range(count):
        counts = np.random.default_rng([2026, seed]).poisson(0.4 * cases.curve(times))
        problem, guess = cases.decay(counts, times, amount=4.0, distribution="poisson")
        for name, threshold in thresholds.items():
            found = pid.parameter_profile(
                problem, guess, threshold=threshold, parameters=["k"], seed=seed
            ).parameters["k"]
            covered[name] += any(low <= cases.TRUTH["k"] <= high for low, high in found.pieces)
    for name, hits in covered.items():
        error = np.sqrt(hits * (count - hits) / count**3)
        print(f"{name:10}{100 * hits / count:.1f} ± {100 * error:.1f} % of {count}")


if __name__ == "__main__":
    studies = {
        "false-alarms": lambda count: alarms(RIGHT, count),
        "few-data": few_data,
        "power": lambda count: alarms(WRONG, count),
        "coverage": coverage,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--data-sets", type=int, default=500)
    arguments = parser.parse_args()
    studies[arguments.study](arguments.data_sets)
