"""Formulas of a v1 observable table that SymPy would not read as PEtab means them."""

import numpy as np
import pytest
from sbml_problems import sbml, write_problem

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.likelihood import Purpose

TIMES = np.array([0.5, 1.0, 2.0, 3.0])
# By observable: its formula and that of its noise, and their closed forms from A, s and the time.
OBSERVABLES = {
    "late": ("s * piecewise(A, time > 1, 0)", "0.1", lambda a, s, t: (s * a * (t > 1), 0.1)),
    "floored": (
        "piecewise(s * A, A > 0.5, 0.5)",
        "s",
        lambda a, s, t: (np.where(a > 0.5, s * a, 0.5), s),
    ),
    "between": (
        "piecewise(A, time >= 1 && time < 3, 0)",
        "0.1",
        lambda a, s, t: (a * (t >= 1) * (t < 3), 0.1),
    ),
    "once": ("piecewise(A, time == 2, s)", "0.1", lambda a, s, t: (np.where(t == 2, a, s), 0.1)),
    "binary": (
        "log2(4 * A + 1)",
        "0.1 * log2(4 * A + 1)",
        lambda a, s, t: np.outer([1, 0.1], np.log2(4 * a + 1)),
    ),
    "angle": (
        "arctan(A)",
        "piecewise(s, time < 2, 1)",
        lambda a, s, t: (np.arctan(a), np.where(t < 2, s, 1)),
    ),
    "plain": ("s * A", "0.1", lambda a, s, t: (s * a, 0.1)),
}


def closed_forms(x, labels):
    """The rows' values, and then their σ."""
    k, s = x
    found = [
        np.ravel(np.broadcast_arrays(*OBSERVABLES[name][2](np.exp(-k * time), s, time)))
        for name, time in zip(labels.observables, labels.times, strict=True)
    ]
    return np.transpose(found)


def test_conditions_and_petabs_own_functions(tmp_path):
    path = write_problem(
        tmp_path,
        sbml(
            compartments={"cell": 1},
            species={"A": ("cell", "concentration", 1, False)},
            parameters={"k": 0.4},
            initial={},
            reactions=[],
            rates={"A": "-k * A"},
        ),
        condition=["conditionId", "only"],
        observable=[
            "observableId|observableFormula|noiseFormula",
            *(f"{name}|{formula}|{noise}" for name, (formula, noise, _) in OBSERVABLES.items()),
        ],
        measurement=[
            "observableId|simulationConditionId|time|measurement",
            *(f"{name}|only|{time}|0.5" for name in OBSERVABLES for time in TIMES),
        ],
        parameter=[
            "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate",
            "k|lin|0.1|1|0.4|1",
            "s|lin|1|3|2|1",
        ],
    )
    simulator, x = read_problem(pid.load_petab(path)).amici, np.array([0.4, 2.0])
    simulator.choose_shortcuts()
    values, sigma = closed_forms(x, simulator.labels)
    up, down = (
        np.dstack([closed_forms(x + move, simulator.labels) for move in step * np.eye(2)])
        for step in (1e-6, -1e-6)
    )
    d_values, d_sigma = (up - down) / 2e-6
    for purpose in (Purpose.REPORT, Purpose.REFINE):
        found = simulator.simulate(x, True, purpose)
        expected = values, sigma, d_values, d_sigma / sigma[:, None]
        for ours, theirs in zip(found[:4], expected, strict=True):
            assert ours == pytest.approx(theirs, abs=1e-5)
