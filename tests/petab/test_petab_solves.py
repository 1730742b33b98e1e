"""Shared solves and dropped sensitivities give the rows that pyPESTO's own simulation gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sbml_problems import sbml, write_problem

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab.branching import Branching
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.likelihood import Purpose

ESTIMATED = ["on", "off", "boost", "made", "total", "gel1", "gel2", "base", "sd"]


def receptor(uptake):
    """A conserved receptor, which a drug activates, and a product that only it makes."""
    return sbml(
        compartments={"cell": 2},
        species=dict.fromkeys("RAP", ("cell", "concentration", 0, False)),
        parameters=dict.fromkeys(["on", "off", "boost", "made", "total", "drug"], 1),
        initial={"R": "total"},
        reactions=[("R", "A", f"(on + {uptake}) * R"), ("A", "R", "off * A")],
        rates={"P": "made * A - P"},
    )


@pytest.fixture(scope="module")
def estimation(tmp_path_factory):
    rows = [
        f"{observable}|rest|{condition}|{time}|0.5|{overrides}"
        for observable, condition, times, overrides in [
            ("active", "blot1", (0, 1, 4), "gel1;base"),
            ("active", "blot2", (0.5, 1, 1, 9), "gel2;0.25"),
            ("product", "blot2", (2, 3), ""),
            ("active", "control", (1, 2), "gel1;base"),
            ("product", "strong", (1, 5), ""),
        ]
        for time in times
    ]
    path = write_problem(
        tmp_path_factory.mktemp("receptor"),
        receptor("boost * drug"),
        condition=["conditionId|drug", "rest|0", "control|0", "blot1|1", "blot2|1", "strong|3"],
        observable=[
            "observableId|observableFormula|noiseFormula|observableTransformation",
            "active|observableParameter1_active * A / total + observableParameter2_active|sd|log10",
            "product|P * (1 + drug * time)|sd * (0.1 + P)|lin",
        ],
        measurement=[
            "observableId|preequilibrationConditionId|simulationConditionId|time|measurement"
            "|observableParameters",
            *rows,
        ],
        parameter=[
            "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate",
            *(f"{name}|{'lin' if name == 'gel2' else 'log10'}|0.1|10|1|1" for name in ESTIMATED),
        ],
    )
    found = read_problem(pid.load_petab(path))
    found.amici.choose_shortcuts()
    return found


def test_what_is_left_to_solve(estimation):
    simulator, ids = estimation.amici, estimation.amici.runner.parameter_ids
    names = [block.experiment.name.partition("+")[0] for block in simulator.blocks]
    solves = {frozenset(names[n] for n in each.blocks): each for each in simulator._fewest}
    assert set(map(tuple, map(sorted, solves))) == {("blot1", "blot2"), ("control",), ("strong",)}
    # No drug is there to boost, and the product is not measured.
    assert {ids[slot] for slot in solves[frozenset({"control"})].experiment.idle} >= {
        "boost",
        "made",
    }
    assert not solves[frozenset({"strong"})].experiment.idle - simulator.runner.output_slots
    shared = filter(None, (each.pre_equilibration for each in solves.values()))
    assert len(set(map(id, shared))) == 1


@given(st.integers(0, 2**32 - 1), st.sampled_from([Purpose.REFINE, Purpose.VERIFY]))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_the_rows_are_those_of_separate_solves(estimation, seed, purpose):
    [x] = estimation.box.latin_hypercube(1, np.random.default_rng(seed))
    plain = estimation.amici.simulate(x, True, Purpose.REPORT)
    for derivatives in (True, False):
        short = estimation.amici.simulate(x, derivatives, purpose)
        for ours, theirs in zip(short[: 2 + 2 * derivatives], plain, strict=False):
            np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=2e-4)


@pytest.mark.parametrize("derivatives", [False, True])
def test_a_solve_for_a_prediction_serves_the_rows_and_changes_none(estimation, derivatives):
    simulator, times = estimation.amici, np.array([0.7, 20.0])
    [x] = estimation.box.latin_hypercube(1, np.random.default_rng(1))
    alone = simulator.simulate(x, derivatives, Purpose.REFINE)
    for block in simulator.blocks:
        simulator.run_ahead(block.experiment, times, x, derivatives, Purpose.REFINE, True)
        # The second call must not find the prediction's times still set.
        for _ in range(2):
            found = simulator.simulate(x, derivatives, Purpose.REFINE)
            for ours, theirs in zip(found[: 2 + 2 * derivatives], alone, strict=False):
                np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=2e-4)


@pytest.mark.parametrize(
    ("uptake", "deciding"),
    [
        ("boost * drug^2 / ln(2 + total)", set()),
        ("piecewise(boost, time > drug, 0)", {"drug", "<time>"}),
        ("boost * max(0, drug - made)", {"drug", "made"}),
        ("boost * (1 + tanh(100 * (time - made)))", {"made", "<time>"}),
        ("boost * drug^made", {"made"}),
    ],
)
def test_what_could_switch_a_parameter_off(uptake, deciding):
    assert Branching.of(receptor(uptake)).names == deciding


def test_a_parameter_in_a_dead_zone_keeps_its_sensitivity(tmp_path):
    """Around the guess the drug lies under its threshold, and `boost` does nothing."""
    nominal = {"on": 1, "off": 1, "boost": 1, "made": 1000, "total": 1}
    path = write_problem(
        tmp_path,
        receptor("boost * max(0, drug - made)"),
        condition=["conditionId|drug", "low|1", "high|2"],
        observable=["observableId|observableFormula|noiseFormula", "active|A|0.1"],
        measurement=[
            "observableId|simulationConditionId|time|measurement",
            *(f"active|{condition}|1|0.5" for condition in ("low", "high")),
        ],
        parameter=[
            "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate",
            *(f"{name}|log10|0.1|1000|{value}|1" for name, value in nominal.items()),
        ],
    )
    found = read_problem(pid.load_petab(path))
    found.amici.choose_shortcuts()
    x = np.log10([0.5 if name == "made" else 1 for name in found.ids])
    short, plain = (
        found.amici.simulate(x, True, each) for each in (Purpose.REFINE, Purpose.REPORT)
    )
    assert plain.d_mean[:, found.ids.index("boost")].all()
    np.testing.assert_allclose(short.d_mean, plain.d_mean, rtol=1e-3, atol=1e-6)
