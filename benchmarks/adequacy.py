"""The false alarms and the power of `check_fit`, and the coverage of intervals from small counts.

The data sets are those of tests/checks_cases.py: one exponential, mostly at 24 times.
"""

import argparse
import sys
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from page import publish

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
NAMES = {
    cases.right: "Normal noise",
    cases.short: "Only 8 times",
    cases.many_series: "12 short series",
    cases.laplace: "Laplace noise",
    cases.censored: "A third censored",
    cases.poisson: "Poisson counts",
    cases.overdispersed: "Negative binomial counts",
    cases.second_exponential: "A missing second exponential",
    cases.proportional_noise: "Proportional noise taken as constant",
    cases.outlier: "An outlier of 8 σ",
    cases.subjects: "Subjects that differ",
}


def alarms(rows, count):
    rates = defaultdict(lambda: ["", ""])
    for number, (case, argument) in enumerate(rows):
        named = Counter()
        for seed in range(count):
            check = pid.check_fit(*case(np.random.default_rng([number, seed]), argument), seed=seed)
            named.update(str(misfit.fault) for misfit in leading_misfits(check)[:1])
        name = "Overdispersed counts taken as Poisson" if argument == "poisson" else NAMES[case]
        is_estimated = argument in ("estimate", "negative_binomial")
        rates[name][is_estimated] = f"{100 * named.total() / count:.1f}"
        print(f"{name}, {argument}: {dict(named.most_common())}", flush=True)
    titles = "Data|Data sets|Noise known, %|Noise estimated, %"
    publish("alarms", titles, [[name, count, *pair] for name, pair in rates.items()])


def few_data(count):
    """The false alarms with 1 to 10 more rows than the curve has parameters."""
    models, rows = {cases.few: "Exponential", cases.few_of_a_cubic: "Cubic"}, []
    for number, (case, sigma) in enumerate(product(models, BOTH)):
        rates = {}
        for spare in range(1, 11):
            verdicts = Counter(
                pid.check_fit(
                    *case(np.random.default_rng([number, spare, seed]), sigma, spare), seed=seed
                ).adequate
                for seed in range(count)
            )
            if verdicts[None] < count:
                rates[spare] = round(100 * verdicts[False] / count, 1)
        noise = "estimated" if sigma == "estimate" else "known"
        print(f"{models[case]}, σ {noise}, in % by n − p: {rates}", flush=True)
        rows.append([models[case], noise, count, min(rates.values()), max(rates.values())])
    publish("few-data", "Model|σ|Data sets|Lowest, %|Highest, %", rows, keys=2)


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
    rows = []
    for name, hits in covered.items():
        error = np.sqrt(hits * (count - hits) / count**3)
        rows.append([name, count, f"{100 * hits / count:.1f} ± {100 * error:.1f}"])
    publish("count-coverage", "Threshold|Data sets|Coverage, %", rows)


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
