"""How often each threshold's interval holds the true value, over seeded data sets.

The model is the difference model of commol's guide: ten noisy values of B, two parameters. The last
row uses the compiled boarding-school example. Every interval comes from `parameter_profile`.
"""

import argparse
import copy
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from numba import njit
from page import publish

import pypesto_identifiability as pid

TRUTH = {"k1": 0.4, "k2": 0.1}
REPLICATES = 39
SCHOOL_TRUTH = {"I0": 0.6, "beta": 0.0023, "gamma": 0.46}
BOOTSTRAPS = {
    "parametric": pid.ParametricBootstrap,
    "residual": pid.ResidualBootstrap,
    "wild": pid.WildBootstrap,
}
# The noise, the σ that the problem is given, and the threshold.
ROWS = [
    ("normal", 10.0, "χ²"),
    ("normal", "estimate", "χ²"),
    ("normal", None, "Beale"),
    ("normal", 10.0, "parametric"),
    ("normal", None, "parametric"),
    ("normal", None, "residual"),
    ("normal", None, "wild"),
    ("skewed", None, "Beale"),
    ("skewed", None, "residual"),
    ("school", 15.0, "parametric"),
]


@njit
def guide(k):
    """B at every fourth step, then its derivatives by k1 and k2."""
    a, b = np.array([990.0, 0, 0]), np.array([10.0, 0, 0])
    values = np.empty((10, 3))
    for step in range(1, 41):
        infected, recovered = k[0] * (a * b[0] + a[0] * b) / 1000, k[1] * b
        infected[0] /= 2
        infected[1] += a[0] * b[0] / 1000
        recovered[2] += b[0]
        a, b = a - infected, b + infected - recovered
        if step % 4 == 0:
            values[step // 4 - 1] = b
    return values


@cache
def school():
    problem = pid.load_petab(
        Path(__file__).parents[1] / "petab_examples/boarding_school/problem.yaml"
    )
    truth = problem.objective(np.log10(list(SCHOOL_TRUTH.values())), return_dict=True)
    return copy.deepcopy(problem), truth["rdatas"][0].y.ravel()


def data_set(noise, sigma, seed):
    """A problem with fresh data, its true parameters, and the one that is profiled."""
    rng = np.random.default_rng([2026, seed])
    if noise == "school":
        problem, mean = school()
        problem.objective.edatas[0].set_measurements(mean + rng.normal(0, sigma, len(mean)))
        return problem, SCHOOL_TRUTH, "beta"
    errors = rng.normal(size=10) if noise == "normal" else rng.exponential(size=10) - 1
    data = guide(np.array(list(TRUTH.values())))[:, 0] + 10 * errors
    bounds = dict.fromkeys(TRUTH, (0, 1))
    problem = pid.model_problem(
        lambda k: guide(k)[:, 0], data, bounds, sigma, lambda k: guide(k)[:, 1:]
    )
    return problem, TRUTH | ({"sigma": 10} if sigma == "estimate" else {}), "k1"


def outcome(noise, sigma, name, replicates, seed):
    problem, truth, parameter = data_set(noise, sigma, seed)
    if name in BOOTSTRAPS:
        threshold = pid.Threshold.bootstrap_calibrated(BOOTSTRAPS[name](replicates))
    else:
        threshold = pid.Threshold.beale() if name == "Beale" else pid.Threshold.chi_square()
    found = pid.parameter_profile(
        problem, truth, threshold=threshold, parameters=[parameter], seed=seed
    )
    if found.verdicts[parameter] != "identifiable":
        return "undecided"
    lower, upper = found.intervals[parameter]
    return "covered" if lower <= truth[parameter] <= upper else "missed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=1000)
    parser.add_argument("--compiled-data-sets", type=int, default=300)
    parser.add_argument("--replicates", type=int, default=REPLICATES)
    parser.add_argument("--rows", type=int, nargs="*", default=range(len(ROWS)))
    parser.add_argument("--n-procs", type=int)
    arguments = parser.parse_args()
    table = "coverage" if arguments.replicates == REPLICATES else None
    titles = "Noise|σ|Threshold|Data sets|Coverage, %|Undecided"
    with ProcessPoolExecutor(arguments.n_procs) as pool:
        for noise, sigma, name in (ROWS[row] for row in arguments.rows):
            count = arguments.compiled_data_sets if noise == "school" else arguments.data_sets
            task = partial(outcome, noise, sigma, name, arguments.replicates)
            counts = Counter(pool.map(task, range(count), chunksize=25))
            share = counts["covered"] / count
            error = np.sqrt(share * (1 - share) / count)
            given = {None: "not given", "estimate": "estimated"}.get(sigma, "known")
            kind = "normal, compiled model" if noise == "school" else noise
            coverage = f"{100 * share:.1f} ± {100 * error:.1f}"
            publish(table, titles, [[kind, given, name, count, coverage, counts["undecided"]]], 3)


if __name__ == "__main__":
    main()
