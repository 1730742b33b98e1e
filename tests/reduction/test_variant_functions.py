"""Variants of a `model_problem` and of a plain objective."""

import numpy as np
import pypesto
import pytest
from small_problems import CHI2, Line, least_squares

import pypesto_identifiability as pid

BOUNDS = {"a": (-50, 50), "b": (-50, 50)}


@pytest.mark.parametrize("seed", range(6))
def test_any_change_of_rows_equals_the_problem_written_anew(seed):
    rng, line = np.random.default_rng(seed), Line(seed)
    series, sigma = rng.permutation(list("xyz") * 4), rng.uniform(0.3, 1, 12)
    scale = ("lin", "log10")[seed % 2]

    def problem(rows, data, sigma):
        design = line.design[rows]
        jacobian = (lambda p: design) if seed < 4 else None
        return pid.model_problem(
            lambda p: design @ p,
            data,
            BOUNDS,
            sigma,
            jacobian,
            series=series[rows],
            transformation=scale,
        )

    data, again = abs(line.data), rng.integers(12, size=3)
    added = {"row": again, "measurement": [1.5, 2.5, 3.5], "sigma": [0.2, None, 0.4]}
    ours = pid.variant(problem(np.arange(12), data, sigma), drop="y", add=added)
    kept = np.flatnonzero(series != "y")
    theirs = problem(
        np.r_[kept, again],
        np.r_[data[kept], 1.5, 2.5, 3.5],
        np.r_[sigma[kept], 0.2, sigma[again[1]], 0.4],
    )
    x = rng.uniform(0.5, 2, 2)
    for one, other in zip(ours.objective(x, (0, 1)), theirs.objective(x, (0, 1)), strict=True):
        assert one == pytest.approx(other, rel=1e-7)


def test_a_plain_objective_is_fixed_and_left_alone():
    problem = least_squares(lambda p, q: [p - 1, q - p], {"p": None, "q": None}, "gradient")
    smaller = pid.variant(problem, fix={"p": 2}, bounds={"q": (-2, 3)})
    assert (problem.dim, problem.objective(np.array([1.0, 1.0]))) == (2, 0)
    report = pid.analyze(smaller, threshold=CHI2, n_starts=2)
    assert report.intervals["q"].lower == pytest.approx(2 - 1.96, abs=2e-3)
    assert list(map(str, report.problem.changes)) == ["q bounded by -2 and 3", "p fixed at 2"]
    with pytest.raises(pid.InputError, match="need the single measurements"):
        pid.variant(problem, drop="x")


def test_a_prior_rests_while_its_parameter_is_fixed():
    prior = pypesto.objective.get_parameter_prior_dict(0, "logNormal", [0, 1], "lin")
    priors = pypesto.objective.NegLogParameterPriors([prior])
    parts = [pypesto.Objective(fun=lambda x: x @ x), priors]
    problem = pypesto.Problem(pypesto.objective.AggregatedObjective(parts), [0.1, -1], [5, 1])
    smaller = pid.variant(problem, fix={"x0": 0})
    assert smaller.objective(np.array([0.5])) == 0.25
    x = np.array([2, 0.5])
    assert pid.variant(smaller, free={"x0": (1, 3)}).objective(x) == problem.objective(x)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"drop": "data"}, "no measurement is left"),
        ({"drop": "date"}, "no series 'date'"),
        ({"add": {"row": 12, "measurement": 1}}, "0 to 11, not 12"),
        ({"add": {"row": 1, "measurement": None}}, "measurement must be a number"),
        ({"add": {"row": 1, "measurement": 1, "sigma": 1}}, "only where all σ are known"),
        ({"bounds": {"sigma": (0, 1)}}, "lower bound must be above 0"),
    ],
)
def test_bad_changes_name_their_cause(changes, cause):
    with pytest.raises(pid.InputError, match=cause):
        pid.variant(Line().problem("estimate"), **changes)
