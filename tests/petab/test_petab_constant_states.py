"""AMICI takes a state whose rate is 0 out of the equations. Its start still has a derivative."""

import numpy as np
import pytest
from sbml_problems import sbml, write_problem

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.likelihood import Purpose

TIMES = np.array([1.0, 2.0, 4.0])


V1 = {
    "condition": ["conditionId|cofactor", "only|c0"],
    "measurement": ["observableId|simulationConditionId|measurement|time"],
    "parameter": ["parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate"]
    + [f"{name}|lin|0|2|0.5|1" for name in ("e0", "c0")],
}
V2 = {
    "experiment": ["experimentId|time|conditionId", "only|0|"],
    "measurement": ["observableId|experimentId|measurement|time"],
    "parameter": ["parameterId|lowerBound|upperBound|nominalValue|estimate"]
    + [f"{name}|0|2|0.5|true" for name in ("e0", "c0")],
}


@pytest.mark.parametrize(
    ("tables", "initial"), [(V1, {}), (V2, {"cofactor": "c0"})], ids=["v1", "v2"]
)
def test_an_estimated_start_of_a_constant_state_has_its_derivative(tables, initial, tmp_path):
    # The enzyme is in no reaction, and the cofactor has a rate rule of 0.
    model = sbml(
        compartments={"cell": 1},
        species=dict.fromkeys(("substrate", "enzyme", "cofactor"), ("cell", "amount", 1, True)),
        parameters={"e0": 1, "c0": 1},
        initial={"enzyme": "e0"} | initial,
        rates={"cofactor": "0", "substrate": "-enzyme * cofactor^2 * substrate"},
    )
    tables = tables | {
        "observable": [
            "observableId|observableFormula|noiseFormula",
            "left|substrate + enzyme|0.1",
        ],
        "measurement": tables["measurement"] + [f"left|only|1|{time}" for time in TIMES],
    }
    path = write_problem(tmp_path, model, **tables)
    problem = pid.load_petab(path)
    e0, c0 = x = np.array([0.7, 0.9])
    left = np.exp(-e0 * c0**2 * TIMES)
    slopes = np.array([1 - c0**2 * TIMES * left, -2 * e0 * c0 * TIMES * left])
    gradient = pytest.approx(slopes @ (left + e0 - 1) / 0.01, rel=1e-2)
    assert problem.objective.get_grad(x) == gradient
    assert read_problem(problem).likelihood.at(Purpose.TRACE).evaluate(x, True).gradient == gradient
