"""How often each test of `compare` rejects a nested model that is true, at the 5 % level.

The data sets are those of tests/nested_cases.py. To save time, each model is fitted from the truth
and one parameter is profiled, without a search. The peak is fitted from its global optimum, which
a scan of the closed form gives. That is the hardest case for a bootstrap, whose replicates must
find theirs alone.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from page import publish

import pypesto_identifiability as pid

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import nested_cases as cases

CHI2, BEALE, LEVEL = pid.Threshold.chi_square(), pid.Threshold.beale(), 0.05
TRUTH = {"a": 10, "b": 1, "k": 0.7, "c": 0, "sigma": 0.2}
# With 19 replicates, p is 0.05 only if none is as large as the data's. A smaller bootstrap has the
# first of those replicates, and mostly shows already that one is.
REPLICATES = (1, 4, 19)


def analyzed(problem, start, threshold):
    ids = problem.get_reduced_vector(problem.x_names)
    return pid.parameter_profile(
        problem,
        {name: start[name] for name in ids},
        threshold=threshold,
        parameters=["base" if "base" in ids else "k"],
        options=pid.TraceOptions(budget=0),
    )


def rejections(problem, start, fixes, seed, threshold=CHI2, bootstrap=False):
    """For each nested model, its test or the reason for none, and whether that rejects."""
    full = analyzed(problem, start, threshold)
    for fix in fixes:
        reports = {"full": full, "small": analyzed(pid.variant(problem, fix=fix), start, threshold)}
        model, name = pid.compare(reports).models["small"], ", ".join(fix)
        yield (
            (name, model.test or f"none: {model.no_test}"),
            bool(model.test) and model.p_value <= LEVEL,
        )
        for count in REPLICATES if bootstrap else ():
            drawing = pid.ParametricBootstrap(count)
            model = pid.compare(reports, problem=problem, bootstrap=drawing, seed=seed).models[
                "small"
            ]
            if model.p_value > 1 / (count + 1) or count == REPLICATES[-1]:
                yield (name, model.test), model.p_value <= LEVEL
                break


def ordinary(rng, seed):
    return rejections(cases.decay(cases.decayed(rng), 0.2), TRUTH, [{"c": 0}], seed)


def estimated_sigma(rng, seed):
    fixes = [{"c": 0}, {"sigma": 0.2}, {"c": 0, "sigma": 0.2}]
    return rejections(cases.decay(cases.decayed(rng), "estimate"), TRUTH, fixes, seed)


def beale(rng, seed):
    problem = cases.decay(cases.decayed(rng), "estimate")
    return rejections(problem, TRUTH, [{"c": 0}, {"sigma": 0.2}], seed, BEALE)


def boundary(rng, seed):
    problem = cases.decay(cases.decayed(rng), 0.2, base=(0, 5))
    return rejections(problem, TRUTH, [{"c": 0}], seed, bootstrap=True)


def redundant(rng, seed):
    problem = cases.product(cases.decayed(rng), 0.2)
    return rejections(problem, TRUTH, [{"c": 0}, {"b": 1, "c": 0}], seed)


def lost_position(rng, seed):
    data = cases.pure_noise(rng)
    return rejections(
        cases.peak(data), cases.best_peak(data), [{"height": 0}], seed, bootstrap=True
    )


STUDIES = {
    each.__name__: each
    for each in (ordinary, estimated_sigma, beale, boundary, redundant, lost_position)
}
MODELS = {
    "ordinary": "Decay",
    "estimated_sigma": "Decay, σ estimated",
    "beale": "Decay, Beale",
    "boundary": "Decay, c ≥ 0",
    "redundant": "Decay, a·b for a",
    "lost_position": "Peak in pure noise",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", action="append", choices=STUDIES, help="By default all.")
    parser.add_argument("--data-sets", type=int, default=400)
    arguments = parser.parse_args()
    for study in arguments.study or STUDIES:
        tested, rejected = Counter(), Counter()
        for seed in range(arguments.data_sets):
            rng = np.random.default_rng([list(STUDIES).index(study), seed])
            for key, rejects in STUDIES[study](rng, seed):
                tested[key] += 1
                rejected[key] += rejects
        rows = []
        for (fixed, test), count in tested.items():
            if test.startswith("none"):
                print(f"{MODELS[study]}, {fixed} fixed, in {count} data sets: {test}")
            else:
                share = f"{100 * rejected[fixed, test] / count:.1f}"
                rows.append([MODELS[study], fixed, test, count, share])
        publish("null-tests", "Full model|Fixed|Test|Data sets|Rejected, %", rows, keys=3)
