"""Ids that are valid in SBML, and that AMICI 1.0 also uses in its generated code."""

import numpy as np
import pytest
from sbml_problems import sbml, write_problem

import pypesto_identifiability as pid

TIMES = np.array([0.5, 1.5, 3.0, 4.0])


def closed_form(x):
    state = x[0] * np.exp(-x[1] * TIMES)
    return np.sum((state - 1) ** 2 + np.log(2 * np.pi)) / 2


def test_parameters_named_like_arguments_of_the_generated_code(tmp_path):
    model = sbml(
        compartments={"cell": 1},
        species={"X": ("cell", "concentration", 1, False)},
        parameters={"x0": 1, "xdot": 1},
        initial={"X": "x0"},
        reactions=[("X", None, "xdot * X")],
    )
    path = write_problem(
        tmp_path,
        model,
        parameter=[
            "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate",
            "x0|lin|1|10|5|1",
            "xdot|lin|0.1|1|0.5|1",
        ],
        observable=["observableId|observableFormula|noiseFormula", "amount|X|1"],
        condition=["conditionId", "only"],
        measurement=[
            "observableId|simulationConditionId|time|measurement",
            *(f"amount|only|{time}|1" for time in TIMES),
        ],
    )
    problem, x = pid.load_petab(path), np.array([5, 0.5])
    value, gradient = problem.objective(x, sensi_orders=(0, 1))
    assert value == pytest.approx(closed_form(x), rel=1e-6)
    slopes = [(closed_form(x + step) - closed_form(x - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    assert gradient == pytest.approx(slopes, rel=1e-4)
    best = pid.fit(problem, 0).optimize_result[0]
    assert best.fval == pytest.approx(closed_form(best.x), rel=1e-6)
