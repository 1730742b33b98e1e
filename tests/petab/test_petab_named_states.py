"""A v1 condition that sets a state to a parameter's id, and parameters that only tables have."""

import numpy as np
import pytest
from sbml_problems import sbml, write_problem

import pypesto_identifiability as pid

TIMES = np.array([0.0, 1.0, 3.0])
# By preequilibration and condition, where X starts. None is its steady state, inflow / k.
STARTS = {
    ("rest", "by_table"): "dose",
    ("rest", "by_model"): "stock",
    ("rest", "estimated"): "x0",
    ("rest", "number"): 7.0,
    ("rest", "left"): None,
    ("by_table", "left"): None,
}


def written(folder, starts):
    """X′ = inflow − k·X. `dose`, `x0`, `gain` and `noise` are in no model, and `stock` is."""
    model = sbml(
        compartments={"cell": 1},
        species={"X": ("cell", "concentration", 1, False)},
        parameters={"inflow": 2, "k": 1, "stock": 9},
        initial={},
        reactions=[(None, "X", "inflow"), ("X", None, "k * X")],
    )
    cells = {condition: start or "" for (_, condition), start in STARTS.items()} | {"rest": ""}
    table = {"k|log10|0.1|10|0.5|1", "dose|log10|1|100|20|0", "stock|lin|0|10|3|0"}
    table |= {"gain|lin|0|10|2|0", "noise|lin|0.1|10|0.5|0", "x0|log10|0.1|100|6|1"}
    return write_problem(
        folder,
        model,
        parameter=[
            "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate",
            *sorted(table),
        ],
        observable=["observableId|observableFormula|noiseFormula", "y|gain * X|noise"],
        condition=["conditionId|X", *(f"{n}|{cell}" for n, cell in cells.items())],
        measurement=[
            "observableId|preequilibrationConditionId|simulationConditionId|time|measurement",
            *(f"y|{before}|{name}|{time}|10" for before, name in starts for time in TIMES),
        ],
    )


def closed_form(starts, **values):
    values = {"k": 0.5, "dose": 20, "stock": 3, "x0": 6} | values
    steady = 2 / values["k"]
    first = np.array([values.get(start, start) or steady for start in starts.values()])
    curves = steady + (first[:, None] - steady) * np.exp(-values["k"] * TIMES)
    return np.sum(((2 * curves - 10) / 0.5) ** 2 + np.log(2 * np.pi * 0.5**2)) / 2


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    return pid.load_petab(written(tmp_path_factory.mktemp("named"), STARTS))


def test_each_condition_starts_at_its_parameter(problem):
    x, step = np.log10([0.5, 6]), 1e-6 * np.eye(2)

    def expected(x):
        return closed_form(STARTS, k=10 ** x[0], x0=10 ** x[1])

    value, gradient = problem.objective(x, sensi_orders=(0, 1))
    assert value == pytest.approx(expected(x), rel=1e-6)
    slopes = [(expected(x + each) - expected(x - each)) / 2e-6 for each in step]
    assert gradient == pytest.approx(slopes, rel=1e-4)


@pytest.mark.parametrize("fix", [{}, {"dose": 50, "stock": 8}])
def test_our_own_solves_agree_and_follow_a_changed_value(problem, fix):
    best = pid.fit(pid.variant(problem, fix=fix), 0).optimize_result[0]
    k, x0 = (10 ** best.x[problem.x_names.index(name)] for name in ("k", "x0"))
    assert best.fval == pytest.approx(closed_form(STARTS, k=k, x0=x0, **fix), rel=1e-6)
    for factor in (0.99, 1.01):
        assert closed_form(STARTS, k=k, x0=factor * x0, **fix) > best.fval


def test_a_fixed_parameter_outside_the_model_gets_no_remark(problem):
    assert [remark for remark in problem.remarks if "initial value of X" not in remark] == []


def test_with_rows_that_have_no_preequilibration(tmp_path):
    starts = {("rest", "by_table"): "dose", ("", "by_model"): "stock", ("", "number"): 7.0}
    problem = pid.load_petab(written(tmp_path, starts))
    assert problem.objective(np.log10([0.5, 6])) == pytest.approx(closed_form(starts), rel=1e-6)
