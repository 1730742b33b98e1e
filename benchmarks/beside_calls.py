"""The Python calls that `beside.py` times, in whichever version is on the path.

It reads the names of cases, one a line, and prints each one's CPU time without its set-up.
"""

import logging
import shutil
import sys
import tempfile
import time
import warnings
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path

import numpy as np
import pypesto
from scipy.optimize import rosen, rosen_der

import pypesto_identifiability as pid

EXAMPLES = Path(__file__).resolve().parents[1] / "petab_examples"
CHI2 = pid.Threshold.chi_square()
# With the search, any analysis of Raia takes minutes.
NO_SEARCH = pid.TraceOptions(budget=0)
OF_RAIA = ["pSTAT5_dephosphorylation", "STAT5_phosphorylation", "pRec_intern"]


def path_of(name, shared):
    """An example, or a published problem by its first author."""
    return [*EXAMPLES.glob(f"{name}/problem.yaml"), *shared.glob(f"*/{name}_*/*.yaml")][0]


@cache
def fitted(name, shared):
    problem = pid.load_petab(path_of(name, shared))
    return problem, pid.fit(problem, 0)


def linear(size):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(2 * size, size))
    data = 2 * design.sum(axis=1) + rng.normal(size=2 * size)
    bounds = {f"p{i}": (0, 10) for i in range(size)}
    return pid.model_problem(lambda x: design @ x, data, bounds, 1.0, lambda x: design)


def long_table(rows, out):
    folder = shutil.copytree(EXAMPLES / "boarding_school", out / "long")
    header, row = (folder / "measurements.tsv").read_text().splitlines()[:2]
    cells = dict(zip(header.split("\t"), row.split("\t"), strict=True))
    lines = ["\t".join((cells | {"time": str(14 * i / rows)}).values()) for i in range(rows)]
    (folder / "measurements.tsv").write_text("\n".join([header, *lines]))
    return folder / "problem.yaml"


def bootstrap(replicates, level):
    return pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(replicates), level)


def candidates(observables, times, condition):
    """The default ones differ between the versions."""
    return [
        pid.Prediction(observable, float(each), condition=condition, validation=True)
        for observable in observables
        for each in times
    ]


def cases(shared, out):
    """By name, functions that set a case up and return the call to time."""

    def from_fit(name, function, *arguments, threshold=CHI2, **keywords):
        call = partial(function, threshold=threshold, **keywords)
        return lambda: partial(call, *fitted(name, shared), *arguments)

    def analysis(problem):
        return partial(pid.analyze, problem, threshold=CHI2)

    def load():
        fitted("boarding_school", shared)
        return partial(pid.load_petab, long_table(14_000, out))

    boehm, raia = partial(from_fit, "Boehm"), partial(from_fit, "Raia", options=NO_SEARCH)
    times, few = range(15, 241, 15), [10, 20, 40, 60, 90, 120]
    of_boehm = candidates(["pSTAT5A_rel", "pSTAT5B_rel", "rSTAT5A_rel"], times, "model1_data1")
    of_raia = candidates(["observable_pSTAT5", "observable_pJAK2"], few, "model1_data2")
    return {
        "Fit, Boehm": lambda: partial(pid.fit, fitted("Boehm", shared)[0], 20),
        **{
            f"Profiles, {author}": from_fit(author, pid.parameter_profile)
            for author in ("Boehm", "Bruno", "Perelson", "Rahman", "Blasi")
        },
        "Prediction, Boehm": boehm(pid.prediction_profile, pid.Prediction("pSTAT5A_rel", 30)),
        "Bands, Boehm": boehm(pid.confidence_band, times=times),
        "Band, Raia": raia(
            pid.confidence_band, "observable_pSTAT5", times=few, condition="model1_data2"
        ),
        "Region, Boehm": boehm(pid.confidence_region, ["k_phos", "k_imp_hetero"]),
        "Bootstrap, Boehm": boehm(pid.parameter_profile, threshold=bootstrap(39, 0.95)),
        "Bootstrap, Raia": raia(
            pid.parameter_profile, threshold=bootstrap(9, 0.8), parameters=OF_RAIA
        ),
        "Plan, Boehm": boehm(pid.plan_experiments, of_boehm),
        "Plan, Raia": raia(pid.plan_experiments, of_raia, targets=OF_RAIA),
        "Reduction, Boehm": boehm(pid.reduce),
        "Rank, Boehm": lambda: partial(pid.structural_rank, fitted("Boehm", shared)[0]),
        "Analysis, PEtab v2": lambda: analysis(fitted("two_doses", shared)[0]),
        "Analysis with combinations": lambda: analysis(fitted("product_ridge", shared)[0]),
        "Analysis, a function of 60 parameters": lambda: analysis(linear(60)),
        "Analysis, a plain objective": lambda: analysis(
            pypesto.Problem(pypesto.Objective(rosen, rosen_der), [-5] * 4, [5] * 4)
        ),
        "Loading, 14,000 rows": load,
        "Saving, 300 parameters": lambda: partial(
            pid.analyze(linear(300), threshold=CHI2, n_starts=2).save, out / "large"
        ),
    }


def seconds(line, shared, known):
    """Any other line than a case's name is that of a problem to build."""
    if line not in known:
        pid.load_petab(path_of(line, shared))
        return 0.0
    call = known[line]()
    started = time.process_time()
    call()
    return time.process_time() - started


def main():
    logging.disable()
    warnings.simplefilter("ignore")
    shared, answers = Path(sys.argv[1]), sys.stdout
    with tempfile.TemporaryDirectory() as out, redirect_stdout(sys.stderr):
        known = cases(shared, Path(out))
        # This imports what is imported late, and compiles numba's kernels.
        pid.analyze(linear(6), threshold=CHI2).save(Path(out, "first"))
        print("|".join(known), file=answers, flush=True)
        for line in sys.stdin:
            print(seconds(line.strip(), shared, known), file=answers, flush=True)


if __name__ == "__main__":
    main()
