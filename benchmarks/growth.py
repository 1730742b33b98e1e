"""How the CPU time of each analysis grows with ten times the rows, conditions or parameters.

The problems are generated: an epidemic, which is one compiled model with growing tables, and a
linear model in Python. In each, the data leave one parameter open, so that there is advice to give
and something to reduce. The analyses start from the true values and make no search.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from page import publish
from published import CHI2
from scipy.integrate import odeint

import pypesto_identifiability as pid

EXAMPLE = Path(__file__).resolve().parents[1] / "petab_examples" / "boarding_school"
SETTINGS = {"threshold": CHI2, "options": pid.TraceOptions(budget=0)}
TITLES = "Model|Rows|Conditions|Parameters|`analyze`|Rank|Plan|`reduce`|`compare`|`save`"


def epidemic(folder, rows, conditions, parameters):
    """Schools of several sizes. The rows take turns among the gains, and the background is 0."""
    shutil.copytree(EXAMPLE, folder)
    times, sizes = np.linspace(1, 14, rows // conditions), np.linspace(600, 900, conditions)
    names = [f"school_{index}" for index in range(conditions)]
    gains = [f"gain_{index}" for index in range(parameters - 4)]

    def rates(state, _):
        infections = 0.002 * state[0] * state[1]
        return [-infections, infections - 0.5 * state[1]]

    infected = np.concatenate([odeint(rates, [size - 1, 1], [0, *times])[1:, 1] for size in sizes])
    truth = {"I0": 1, "beta": 0.002, "gamma": 0.5, "background": 1e-3} | dict.fromkeys(gains, 1)
    tables = {
        "conditions": {"conditionId": names, "N": sizes},
        "observables": {
            "observableId": ["infected"],
            "observableFormula": "observableParameter1_infected * I + background",
            "noiseFormula": 5,
        },
        "measurements": {
            "observableId": "infected",
            "simulationConditionId": np.repeat(names, len(times)),
            "time": np.tile(times, conditions),
            "measurement": infected + 5 * noise(rows),
            "observableParameters": np.resize(gains, rows),
        },
        "parameters": {
            "parameterId": list(truth),
            "parameterScale": "log10",
            "lowerBound": 1e-5,
            "upperBound": 100,
            "nominalValue": list(truth.values()),
            "estimate": 1,
        },
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    return pid.load_petab(folder / "problem.yaml"), truth


def linear(_folder, rows, _conditions, parameters):
    """Only the product of the last two parameters acts."""
    design = np.random.default_rng(1).normal(size=(rows, parameters - 1))
    truth = {f"p{index}": 2.0 for index in range(parameters)}

    def model(p):
        return design @ np.append(p[:-2], p[-2] * p[-1])

    def jacobian(p):
        return np.column_stack([design[:, :-1], np.outer(design[:, -1], p[:-3:-1])])

    data = model(np.full(parameters, 2.0)) + noise(rows)
    return pid.model_problem(model, data, dict.fromkeys(truth, (0.1, 10)), 1.0, jacobian), truth


def noise(rows):
    """Standard normal, and a little too low on the whole, as no background could explain."""
    draws = np.random.default_rng(0).normal(size=rows)
    return draws - draws.mean() - rows**-0.5


CASES = [
    (epidemic, 200, 2, 6),
    (epidemic, 2000, 2, 6),
    (epidemic, 2000, 20, 6),
    (epidemic, 2000, 2, 60),
    (linear, 200, 1, 6),
    (linear, 2000, 1, 6),
    (linear, 2000, 1, 60),
]


def seconds(problem, truth, folder) -> Iterator[float]:
    """Of each analysis in `TITLES`."""
    results = []
    for call in (
        partial(pid.analyze, problem, truth, **SETTINGS),
        partial(pid.structural_rank, problem, truth),
        partial(pid.plan_experiments, problem, truth, targets=list(truth)[:3], **SETTINGS),
        partial(pid.reduce, problem, truth, **SETTINGS),
        lambda: pid.compare({"full": results[0], "reduced": results[3].report}),
        lambda: results[0].save(folder),
    ):
        start = time.process_time()
        results.append(call())
        yield time.process_time() - start


def measure(make, *size):
    with tempfile.TemporaryDirectory() as folder:
        problem, truth = make(Path(folder, "problem"), *size)
        found = list(seconds(problem, truth, Path(folder, "report")))
    return [make.__name__, *size, *(f"{each:.2g}" if each < 10 else round(each) for each in found)]


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    # This loads what a first call would otherwise be charged for.
    measure(linear, 20, 1, 3)
    publish("growth", TITLES, [measure(*case) for case in CASES], keys=4)
