"""Random problems with triggers, timed inputs, doses and powers of 0, against libroadrunner."""

from functools import cache

import numpy as np
import pytest
import roadrunner
from sbml_problems import sbml, write_problem
from scipy.stats import norm

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.likelihood import Purpose

TIMES = np.array([0.0, 1.3, 9.7, 21.1, 47.3, 70.9])
DOSE_TIMES = [8.0, 16.0, 24.0, 48.0]
OBSERVED = {"A": "A", "B": "B", "hill": "C^n / (0.3 + C^n)"}
# What a condition turns on. None of it acts in a pre-equilibration but the timed inputs.
FEATURES = ["window", "periodic", "fading", "switched", "bump"]
NOMINAL = {"k1": 0.3, "kb": 0.05, "dose": 3, "supply": 1.5, "at": 6, "n": 1.3}
MODEL = sbml(
    compartments={"cell": 1},
    species={},
    parameters=dict.fromkeys(["A", "B", "C", "clock", "running", *FEATURES], 0) | NOMINAL,
    initial={},
    rates={
        "A": "0.2 + fading * supply * exp(-time / 3) + piecewise(switched * supply, time < 2, 0)"
        " + bump * supply * exp(-((time - 40) / 0.2)^2) - k1 * A",
        "B": "k1 * A * (0.5 + C^2.5) - kb * B",
        "C": "running * k1 * (1 - C)",
        "clock": "running * 0.5",
    },
    events=[
        ("clock > at && clock < at + 0.05 && window > 0.5", {"B": "B + dose"}),
        ("sin(2 * pi * (time - 1) / 11) > 0.99 && periodic > 0.5", {"A": "A + dose"}),
    ],
)


@cache
def compiled():
    return roadrunner.RoadRunner(MODEL)


def reference(table, before, after, doses):
    """The observed values, with short steps. `doses` are times at which A gets one."""
    simulator = compiled()
    simulator.resetAll()
    solver = simulator.integrator
    solver.relative_tolerance, solver.absolute_tolerance = 1e-11, 1e-13
    solver.maximum_num_steps = 10**6
    for name, value in (table | (before or {})).items():
        simulator[name] = value
    if before:
        solver.maximum_time_step = 1
        simulator.simulate(0, 1500, 2)
    solver.maximum_time_step = 0.02
    for name, value in after.items():
        simulator[name] = value
    now, found = 0.0, []
    for time in sorted({*TIMES, *doses}):
        if time > now:
            simulator.simulate(now, now := time, 2)
        simulator["A"] += table["dose"] * (time in doses)
        power = max(simulator["C"], 0) ** table["n"]
        found += [[simulator["A"], simulator["B"], power / (0.3 + power)]] * (time in TIMES)
    return found


def random_conditions(rng):
    """A pre-equilibration, and three conditions of which the first has every feature."""
    before = dict.fromkeys([*FEATURES, "running"], 0.0)
    before |= {name: float(rng.integers(2)) for name in ("fading", "switched")}
    chosen = np.vstack([np.ones(len(FEATURES)), rng.integers(2, size=(2, len(FEATURES)))])
    return before, [dict(zip(FEATURES, row.tolist(), strict=True), running=1.0) for row in chosen]


def design(version, before, conditions):
    """The first two experiments share the pre-equilibration. In v2 the last two get doses."""
    named = {"before": before} | {f"c{i}": each for i, each in enumerate(conditions)}
    if version == 1:
        rows = ["|".join([c, *(str(each[t]) for t in before)]) for c, each in named.items()]
        tables = {"condition": ["|".join(["conditionId", *before]), *rows]}
        return (
            tables,
            "simulationConditionId|preequilibrationConditionId",
            "c0|before c1|before c2|",
        )
    rows = [f"{c}|{target}|{value}" for c, each in named.items() for target, value in each.items()]
    periods = ["e0|-inf|before", "e1|-inf|before", *(f"e{i}|0|c{i}" for i in range(3))]
    periods += [f"e{i}|{time}|again" for i in (1, 2) for time in DOSE_TIMES]
    tables = {
        "condition": ["conditionId|targetId|targetValue", *rows, "again|A|A + dose"],
        "experiment": ["experimentId|time|conditionId", *sorted(periods, key=lambda row: row[:2])],
    }
    return tables, "experimentId", "e0 e1 e2"


# The numbers of v1 need no new build, so it has more seeds.
@pytest.mark.parametrize(("version", "seed"), [*((1, seed) for seed in range(8)), (2, 8)])
def test_every_way_of_evaluating_agrees(tmp_path, version, seed):
    rng = np.random.default_rng(seed)
    table = {name: round(value * rng.uniform(0.5, 2), 3) for name, value in NOMINAL.items()}
    before, conditions = random_conditions(rng)

    def expected(table):
        return np.array(
            [
                reference(
                    table, before if i < 2 else None, each, DOSE_TIMES * (version == 2 and i > 0)
                )
                for i, each in enumerate(conditions)
            ]
        )

    truth = expected(table)
    data = (truth + 0.1 * rng.normal(size=truth.shape)).round(3)
    tables, titles, cells = design(version, before, conditions)
    scale = {1: "|log10", 2: ""}[version]
    path = write_problem(
        tmp_path,
        MODEL,
        **tables,
        parameter=[
            "parameterId|lowerBound|upperBound|nominalValue|estimate"
            + "|parameterScale" * bool(scale),
            *(f"{name}|{value / 2}|{value * 2}|{value}|1{scale}" for name, value in table.items()),
        ],
        observable=[
            "observableId|observableFormula|noiseFormula",
            *(f"seen_{name}|{formula}|0.1" for name, formula in OBSERVED.items()),
        ],
        measurement=[
            f"observableId|{titles}|time|measurement",
            *(
                f"seen_{list(OBSERVED)[k]}|{cells.split()[i]}|{TIMES[j]}|{value}"
                for (i, j, k), value in np.ndenumerate(data)
            ),
        ],
    )
    problem = pid.load_petab(path)
    x, estimation = problem.x_guesses[0], read_problem(problem)
    estimation.amici.choose_shortcuts()

    def by_reference(x):
        return -norm.logpdf(data, expected(estimation.by_id(x)), 0.1).sum()

    steps = 1e-4 * np.diag(np.ones(len(x)) if version == 1 else x)
    slopes = np.array([by_reference(x + step) - by_reference(x - step) for step in steps]) / 2e-4
    value, size = by_reference(x), abs(slopes).max()
    assert problem.objective(x) == pytest.approx(value, abs=5e-3)
    if table["n"] > 1:
        assert steps @ problem.objective.get_grad(x) / 1e-4 == pytest.approx(slopes, abs=size / 200)
    for purpose in Purpose:
        likelihood, looser = estimation.likelihood.at(purpose), 20 ** (purpose is Purpose.EXPLORE)
        assert likelihood.evaluate(x).value == pytest.approx(value, abs=0.02 * looser)
        share = 0.005 if purpose in (Purpose.REPORT, Purpose.VERIFY) else max(0.02, looser / 100)
        gradient = likelihood.evaluate(x, derivatives=True).gradient
        assert steps @ gradient / 1e-4 == pytest.approx(slopes, abs=share * size)
