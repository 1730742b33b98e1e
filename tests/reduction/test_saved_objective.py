"""The PEtab files of a reduction are those of the objective that was reduced, or there are none."""

import numpy as np
import pandas as pd
import petab.v1
import pytest
from pypesto.objective import AggregatedObjective, NegLogParameterPriors
from pypesto.objective.priors import get_parameter_prior_dict
from small_problems import CHI2

import pypesto_identifiability as pid


def reduced(problem):
    return pid.reduce(problem, threshold=CHI2, n_starts=0, options=pid.TraceOptions(budget=0))


def with_prior(problem, name, kind, numbers):
    """In place of any priors that it has."""
    model = getattr(problem.objective, "_objectives", [problem.objective])[0]
    term = get_parameter_prior_dict(problem.x_names.index(name), kind, numbers)
    problem.objective = AggregatedObjective([model, NegLogParameterPriors([term])])
    return problem


def ridge(examples, prior=None):
    tables = petab.v1.Problem.from_yaml(examples / "product_ridge/problem.yaml")
    if prior:
        tables.parameter_df["objectivePriorType"] = [None, None, "normal"]
        tables.parameter_df["objectivePriorParameters"] = [None, None, prior]
    return pid.load_petab(tables)


def assert_refused(problem, folder, cause):
    reduction = reduced(problem)
    with pytest.raises(pid.InputError, match=cause):
        reduction.save(folder, formats=[])
    assert not (folder / "problem.yaml").exists()
    assert pid.Report.load(folder) == reduction.report


def test_a_prior_of_the_table_is_saved(examples, tmp_path):
    reduced(ridge(examples, "0.1;0.01")).save(tmp_path, formats=[])
    table = pd.read_csv(tmp_path / "parameters.tsv", sep="\t", index_col=0)
    assert table.objectivePriorParameters["k2"] == "0.1;0.01"


@pytest.mark.parametrize("tabled", [None, "0.1;0.01"])
def test_a_prior_of_the_users_own_is_refused(examples, tmp_path, tabled):
    problem = with_prior(ridge(examples, tabled), "k2", "normal", [0.1, 0.002])
    assert_refused(problem, tmp_path, "the prior of k2")


def test_so_is_one_in_v2(examples, tmp_path):
    problem = pid.load_petab(examples / "two_doses/problem.yaml")
    assert_refused(with_prior(problem, "k_elim", "laplace", [0.2, 0.1]), tmp_path, "of k_elim")


@pytest.mark.parametrize("what", ["measurements", "noise_scales", "order"])
def test_data_that_were_changed_in_the_objective_are_refused(examples, tmp_path, what):
    problem = ridge(examples)
    [edata] = problem.objective.edatas
    values = np.array(edata.get_measurements())
    if what == "noise_scales":
        edata.set_noise_scales(np.full(len(values), 20.0))
    else:
        values[[3, 4]] = values[[4, 3]] if what == "order" else 1.05 * values[[3, 4]]
        edata.set_measurements(values)
    assert_refused(problem, tmp_path, "no longer those of its tables")


@pytest.mark.parametrize("what", ["noise_scales", "order", "times", "start"])
def test_a_variant_refuses_to_lose_such_changes(examples, what):
    problem = ridge(examples)
    [edata] = problem.objective.edatas
    before, values = problem.objective(problem.x_guesses[0]), np.array(edata.get_measurements())
    if what == "noise_scales":
        edata.set_noise_scales(np.full(len(values), 20.0))
    elif what == "order":
        edata.set_measurements(values[::-1].copy())
    elif what == "times":
        edata.set_timepoints(2 * np.array(edata.get_timepoints()))
    else:
        edata.t_start = -1
    changed = problem.objective(problem.x_guesses[0])
    assert changed != pytest.approx(before)
    row = {"observableId": "B", "simulationConditionId": "baseline", "time": 1, "measurement": 2}
    with pytest.raises(pid.InputError, match="no longer those of its PEtab tables"):
        pid.variant(problem, add=row)
    # A change of the parameters alone keeps the objective.
    assert pid.variant(problem, known_limits="s").objective(problem.x_guesses[0]) == changed


def test_and_so_does_one_in_v2(examples):
    problem = pid.load_petab(examples / "two_doses/problem.yaml")
    before = problem.objective(problem.x_guesses[0])
    problem.objective.petab_problem.measurements[-1].measurement *= 2
    assert problem.objective(problem.x_guesses[0]) != pytest.approx(before)
    with pytest.raises(pid.InputError, match="no longer those of its PEtab tables"):
        pid.variant(problem, drop="low")


@pytest.mark.parametrize(("example", "name"), [("product_ridge", "s"), ("two_doses", "k_elim")])
def test_known_limits_are_saved_and_read_again(load_example, tmp_path, example, name):
    problem = pid.variant(load_example(example), known_limits=name)
    options = pid.TraceOptions(budget=0)
    pid.reduce(problem, threshold=CHI2, n_starts=0, options=options, protect=problem.x_names).save(
        tmp_path, formats=[]
    )
    saved = pid.load_petab(tmp_path / "problem.yaml")
    assert pid.structural_rank(saved, points=1).problem.known_limits == [name]
    assert saved.remarks == ()
