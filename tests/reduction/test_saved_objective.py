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
