"""The rank gives no verdict where derivatives fail or are blind, and makes no false conflict."""

import numpy as np
import pypesto
import pytest
from pypesto.objective.priors import get_parameter_prior_dict
from small_problems import CHI2

import pypesto_identifiability as pid

TIMES = np.arange(40.0)
QUICK = pid.TraceOptions(budget=0)


@pytest.mark.parametrize("seed", range(3))
def test_the_time_of_a_step(seed, tmp_path):
    def model(p):
        return np.where(p[0] > TIMES, p[1], p[2])

    data = model([17.5, 1, 2]) + np.random.default_rng(seed).normal(0, 0.5, 40)
    bounds = {"when": (0, 39), "before": (-5, 5), "after": (-5, 5)}
    report = pid.analyze(pid.model_problem(model, data, bounds, 0.5), threshold=CHI2, n_starts=10)
    assert list(report.ranks[0].verdicts.values()) == [None, "identifiable", "identifiable"]
    assert report.ranks[0].blind_spots == {"when": "jump"}
    when = report.parameters["when"]
    assert "conflicting" not in (when.structural, when.practical)
    assert "The rank gives no verdict on when" in " ".join(report.view.lead)
    assert "The rank gives no verdict on when" in " ".join(report.ranks[0].view.lead)
    report.save(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "The rank gives no verdict on when" in page[: page.index("Next steps")]


def test_a_jump_withholds_the_verdict_on_a_whole_group_and_on_no_other():
    # Between two samples a later start is a smaller size. Past one it is not.
    def model(p):
        decay = p[0] * np.exp(-0.1 * (TIMES - p[1])) * (p[1] < TIMES)
        return np.append(decay, p[2] * p[3])

    bounds = {"size": (1, 10), "lag": (2.2, 8.9), "k": (0.5, 2), "s": (0.5, 2)}
    found = pid.structural_rank(pid.model_problem(model, np.zeros(41), bounds, 0.1))
    assert found.blind_spots == {"size": "jump", "lag": "jump"}
    assert [group.parameters for group in found.groups] == [["k", "s"]]


@pytest.mark.parametrize("rate", [lambda x: abs(x - 1), lambda x: np.tanh(1e3 * (x - 1))])
def test_a_kink_or_a_steep_slope_is_no_jump(rate):
    bounds = {"k": (0.5, 2), "s": (0.5, 2)}
    problem = pid.model_problem(lambda p: [rate(p[0] * p[1]) + 3 * p[0] * p[1]], [1], bounds, 0.1)
    assert set(pid.structural_rank(problem).verdicts.values()) == {"in_combination"}


def test_points_at_which_the_derivatives_fail_are_no_evidence():
    # u acts below 0.8, just where its derivative is lost.
    problem = pid.model_problem(
        lambda p: [p[0], min(p[1], 0.8)],
        [1, 0.5],
        {"k": (0, 2), "u": (0, 2)},
        0.1,
        lambda p: np.diag([1, np.nan if p[1] < 0.8 else 0]),
    )
    failed = pid.structural_rank(problem, {"k": 1, "u": 0.5})
    assert failed.verdicts == {"k": "identifiable", "u": None}
    assert failed.blind_spots == {"u": "failed"}
    assert pid.structural_rank(problem, {"k": 1, "u": 1.5}).blind_spots == {"u": "unseen"}


def test_beale_counts_a_parameter_that_only_jumps():
    def threshold(model):
        data = (TIMES > 17.5) + np.random.default_rng(0).normal(0, 0.2, 40)
        problem = pid.model_problem(model, data, {"when": (0, 39), "size": (0, 5)})
        found = pid.parameter_profile(
            problem,
            {"when": 17.5, "size": 1},
            threshold=pid.Threshold.beale(),
            parameters=["size"],
            options=QUICK,
        )
        return found.parameters["size"].threshold / found.fit.objective

    # F(1, 38) at 95 % is 4.0982.
    assert threshold(lambda p: p[1] * (p[0] < TIMES)) == pytest.approx(4.0982 / 38, rel=1e-4)


def with_prior(model, index):
    bounds = {"k": (0.1, 10), "s": (0.1, 10)}
    plain = pid.model_problem(model, [1.0], bounds, 0.05)
    prior = pypesto.objective.NegLogParameterPriors(
        [get_parameter_prior_dict(index, "normal", [1.0, 0.1])]
    )
    objective = pypesto.objective.AggregatedObjective([plain.objective, prior])
    return pypesto.Problem(objective, plain.lb, plain.ub, x_names=list(bounds))


@pytest.mark.parametrize(
    ("model", "assumed"), [(lambda p: [p[0]], "s"), (lambda p: [p[0] * p[1]], "k and s")]
)
def test_what_only_a_prior_determines_is_said_to_be_so(model, assumed):
    report = pid.analyze(with_prior(model, 1), threshold=CHI2, n_starts=2, options=QUICK)
    assert set(report.verdicts.values()) == {"identifiable"}
    assert f"Only a prior determines {assumed}." in report.view.lead
    assert "conflict" not in str(report)
    assert report.parameters["s"].practical == "determined"


def test_a_closed_ridge_has_no_such_excuse():
    bounds = {"a": (-3, 3), "b": (-3, 3)}
    problem = pid.model_problem(lambda p: [p[0] ** 2 + p[1] ** 2], [1.0], bounds, 0.05)
    a = pid.analyze(problem, threshold=CHI2, n_starts=5).parameters["a"]
    assert (a.profile.verdict, a.structural) == ("identifiable", "conflicting")
