"""How often the points of a profile's curve lie above a branch that the search has missed.

On generated closed-form problems, an independent multistart tries to lower one curve's points.
"""

import argparse

import numpy as np
from closed_forms import SMALL, ClosedForm
from published import CHI2
from threadpoolctl import threadpool_limits

import pypesto_identifiability as pid

STARTS = 96


def high_points(form, found, rng):
    """How many points of a random parameter's curve are over 3 % of T too high, and of how many."""
    index = rng.integers(len(form.ids))
    profile = found.parameters[form.ids[index]]
    objectives, optima = form.minima(form.random_points(4 * STARTS, rng))
    good = optima[np.argsort(objectives)[: STARTS // 3]]
    starts = np.vstack([good, form.random_points(STARTS - len(good), rng)])
    rows = np.arange(STARTS) % len(profile.path.values)
    starts[:, index] = profile.path.values[rows]
    excess = profile.path.statistics[rows] + found.fit.objective - form.minima(starts, index)[0]
    return len(set(rows[excess > 0.03 * profile.threshold])), len(set(rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=60)
    threadpool_limits(1)
    total = np.zeros(2, int)
    for seed in range(5000, 5000 + parser.parse_args().count):
        form = ClosedForm.drawn(SMALL[seed % len(SMALL)], seed)
        [found] = pid.analyze(form.problem(), threshold=CHI2, rank=False).profiles
        total += high_points(form, found, np.random.default_rng(seed))
    print(f"{total[0]} of {total[1]} points are over 3 % of the threshold too high.")


if __name__ == "__main__":
    main()
