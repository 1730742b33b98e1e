"""Experiments with parameters of their own are searched one group at a time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sbml_problems import sbml, write_problem
from scipy.optimize import minimize_scalar
from small_problems import CHI2, Z, assert_ends

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.groups import groups_of
from pypesto_identifiability.core.likelihood.likelihood import Purpose

TIMES, SIGMA, DAMPING = np.array([0.4, 0.9, 1.5, 2.3, 3.0]), 0.05, 0.2
FREQUENCIES = np.linspace(1.0, 4.0, 8)
CELLS = range(len(FREQUENCIES))


def swing(frequency, damping=DAMPING):
    return np.exp(-damping * TIMES) * np.cos(frequency * TIMES)


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    """Each cell swings at its own frequency, and each frequency has false optima."""
    model = sbml(
        compartments={"cell": 1},
        species={name: ("cell", "concentration", name == "u", False) for name in "uv"},
        parameters={"frequency": 1, "damping": 1},
        initial={},
        rates={"u": "-damping * u - frequency * v", "v": "frequency * u - damping * v"},
    )
    path = write_problem(
        tmp_path_factory.mktemp("cells"),
        model,
        condition=["conditionId|frequency", *(f"cell{n}|frequency{n}" for n in CELLS)],
        observable=["observableId|observableFormula|noiseFormula", f"signal|u|{SIGMA}"],
        measurement=[
            "observableId|simulationConditionId|time|measurement",
            *(
                f"signal|cell{n}|{time}|{value}"
                for n in CELLS
                for time, value in zip(TIMES, swing(FREQUENCIES[n]), strict=True)
            ),
        ],
        parameter=[
            "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate",
            "damping|log10|0.01|1|0.2|1",
            *(f"frequency{n}|lin|0.5|12|11|1" for n in CELLS),
        ],
    )
    return pid.load_petab(path)


@pytest.fixture(scope="module")
def estimation(problem):
    found = read_problem(problem)
    found.amici.choose_shortcuts()
    return found


def test_each_cell_is_a_group(estimation):
    groups, ids = groups_of(estimation.likelihood), np.array(estimation.ids)
    assert sorted(ids[group.local].item() for group in groups) == [f"frequency{n}" for n in CELLS]
    assert sorted(np.concatenate([group.rows for group in groups])) == list(range(40))
    assert [group.cost for group in groups] == pytest.approx([1 / 8] * 8)


@given(st.integers(0, 2**32 - 1))
@settings(max_examples=15, deadline=None, derandomize=True)
def test_a_group_has_all_that_its_parameters_change(estimation, seed):
    whole, rng = estimation.likelihood.at(Purpose.REFINE), np.random.default_rng(seed)
    x, other = estimation.box.latin_hypercube(2, rng)
    group = groups_of(whole)[rng.integers(8)]
    part, moved = group.part_of(whole).at(Purpose.REFINE), np.where(group.local, other, x)
    of_whole, of_part = ([each.evaluate(p, True) for p in (x, moved)] for each in (whole, part))
    assert of_part[1].value - of_part[0].value == pytest.approx(
        of_whole[1].value - of_whole[0].value
    )
    assert of_part[1].gradient[group.local] == pytest.approx(of_whole[1].gradient[group.local])


@pytest.mark.parametrize("seed", range(3))
def test_the_fit_is_found_from_a_false_optimum_in_every_cell(problem, seed):
    report = pid.analyze(problem, threshold=CHI2, parameters=["frequency3"], n_starts=0, seed=seed)
    [found] = report.profiles
    assert [found.fit.parameters[f"frequency{n}"] for n in CELLS] == pytest.approx(
        FREQUENCIES, abs=1e-3
    )

    def rise(end):
        def misfit(damping, frequency, truth):
            return np.sum((swing(frequency, damping) - swing(truth)) ** 2) / (2 * SIGMA**2)

        def at(damping):
            others = (
                minimize_scalar(lambda f, t=t: misfit(damping, f, t), (t - 0.01, t + 0.01)).fun
                for t in np.delete(FREQUENCIES, 3)
            )
            return misfit(damping, end, FREQUENCIES[3]) + sum(others)

        return minimize_scalar(at, (0.19, 0.21)).fun

    interval = found.intervals["frequency3"]
    assert [rise(interval.lower), rise(interval.upper)] == pytest.approx([1.9207] * 2, abs=5e-3)


def test_workers_sweep_as_one_process_does(problem):
    alone, shared = (
        pid.analyze(problem, threshold=CHI2, parameters=["damping"], n_starts=0, engine=engine)
        for engine in (None, pid.ProcessEngine(2))
    )
    assert alone.profiles[0].intervals == shared.profiles[0].intervals
    assert alone.cost.gradient_calls == shared.cost.gradient_calls


def test_a_model_without_states_has_groups_too(tmp_path):
    model = sbml(
        compartments={"cell": 1},
        species={},
        parameters={"rate": 1, "level": 1},
        initial={},
        rules={"level": "rate * time"},
    )
    path = write_problem(
        tmp_path,
        model,
        condition=["conditionId|rate", "slow|rate1", "fast|rate2"],
        observable=["observableId|observableFormula|noiseFormula", "signal|level|0.1"],
        measurement=[
            "observableId|simulationConditionId|time|measurement",
            "signal|slow|1|1",
            "signal|fast|1|2",
        ],
        parameter=[
            "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate",
            *(f"rate{n}|lin|0|5|1|1" for n in (1, 2)),
        ],
    )
    problem = pid.load_petab(path)
    assert len(groups_of(read_problem(problem).likelihood)) == 2
    found = pid.parameter_profile(problem, {"rate1": 1, "rate2": 2}, threshold=CHI2)
    assert_ends(found.parameters["rate2"], 2 - Z / 10, 2 + Z / 10)
