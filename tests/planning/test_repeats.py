"""One idea for several subjects is shown once."""

import pandas as pd
import pytest
from small_problems import CHI2

import pypesto_identifiability as pid

FIT = {"k_abs": 7, "k_elim": 0.25, "k_unused": 1, "sigma": 0.5}


def planned(examples, stretch):
    """With the times of the low dose stretched by a factor."""
    folder = examples / "two_doses"
    problem = pid.load_petab(folder / "problem.yaml")
    rows = pd.read_csv(folder / "measurements.tsv", sep="\t").query("experimentId == 'low'")
    moved = pid.variant(problem, drop="low", add=rows.assign(time=rows.time * stretch))
    return pid.plan_experiments(moved, FIT, targets=["k_abs"], n=2, threshold=CHI2)


def test_subjects_with_nearly_the_same_times_share_each_idea(examples):
    plan = planned(examples, 1.04)
    assert (len(plan.ranking), len(plan.ideas)) == (24, 12)
    for best, names in plan.ideas.items():
        assert len({name.rpartition(" at ")[2] for name in names}) == 1
        assert best == min(names, key=plan.scores.get)
    table = plan.view.tables[0]
    assert [row[1] for row in table.rows] == list(plan.ideas) == plan.leading(12)
    repeat = plan.ideas[plan.ranking[0]][1]
    assert table.rows[0][-1] == f"low ({plan.scores[repeat]:.3f})"
    assert len(plan.to_dataframe()) == 24

    both = plan.model_copy(update={"best_set": [plan.ranking[0], repeat]})
    time = repeat.rpartition(" at ")[2]
    assert f"concentration at {time} in each of high and low." in " ".join(str(both).split())


def test_a_series_on_another_time_scale_keeps_its_own_times(examples):
    plan = planned(examples, 2)
    assert {"concentration in low at time 36", "concentration in high at time 18"} < {*plan.ranking}


def test_a_function_has_no_states_and_no_repeats():
    problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    plan = pid.plan_experiments(problem, {"a": 1, "b": 2}, threshold=CHI2)
    assert list(plan.ideas) == plan.ranking
    assert "Also in" not in str(plan)
    with pytest.raises(pid.InputError, match="Only an AMICI model has states"):
        pid.plan_experiments(problem, {"a": 1, "b": 2}, threshold=CHI2, states=True)
