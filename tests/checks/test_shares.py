"""The data sets' shares of a profile."""

import shutil

import numpy as np
import pandas as pd
import pypesto
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypesto.objective import AggregatedObjective, NegLogParameterPriors
from pypesto.objective.priors import get_parameter_prior_dict
from scipy import stats
from small_problems import CHI2, codes, least_squares

import pypesto_identifiability as pid
from pypesto_identifiability.records.shares import share_sentence


def level(data, series, **noise):
    return pid.model_problem(
        lambda x: np.full(len(data), x[0]), data, {"a": (1e-3, 99)}, series=series, **noise
    )


def profile_of(problem, threshold=CHI2):
    guess = dict.fromkeys(problem.x_names, 1.0)
    return pid.parameter_profile(problem, guess, threshold=threshold).parameters["a"]


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.sampled_from(["known", "estimated", "squares", "counts"]))
def test_each_share_is_the_rise_of_its_own_terms(seed, kind):
    rng = np.random.default_rng(seed)
    data, series = rng.poisson(20, 9), np.array(list("xyz") * 3)
    noise = {"known": {"sigma": 4}, "estimated": {"sigma": "estimate"}, "squares": {}}
    problem = level(data, series, **noise.get(kind, {"distribution": "poisson"}))
    profile = profile_of(problem, pid.Threshold.beale() if kind == "squares" else CHI2)
    path = profile.path
    mean, sigma = path.values[:, None], path.parameters.get("sigma", np.array([4]))[:, None]
    terms = {"squares": (data - mean) ** 2, "counts": -stats.poisson.logpmf(data, mean)}.get(
        kind, -stats.norm.logpdf(data, mean, sigma)
    )
    rises = terms - terms[path.statistics.argmin()]
    assert set(profile.shares) == set("xyz")
    for name, share in profile.shares.items():
        assert share == pytest.approx(rises[:, series == name].sum(1), abs=1e-4 * profile.threshold)
    assert sum(profile.shares.values()) == pytest.approx(path.statistics, abs=1e-12)


def test_shares_cost_one_value_at_the_fit_and_no_gradient():
    def run(series):
        problem = level([9, 10, 12], series, sigma=1, jacobian=lambda x: np.ones(3))
        return pid.parameter_profile(problem, {"a": 1}, threshold=CHI2)

    whole, split = run(None), run(list("xyz"))
    assert split.cost.gradient_calls == whole.cost.gradient_calls > 0
    assert split.cost.objective_calls == whole.cost.objective_calls + 1
    assert whole.parameters["a"].shares["data"] == pytest.approx(
        whole.parameters["a"].path.statistics
    )


def test_the_sentence_names_the_data_set_that_an_end_rests_on():
    profile = profile_of(level([10, 10], ["rough", "fine"], sigma=[1, 0.1]))
    assert share_sentence(profile) == "Both ends are set mainly by one data set, fine."
    profile = profile_of(level([10, 12], ["low", "high"], sigma=1))
    assert share_sentence(profile) == (
        "The lower end is set mainly by one data set, high; "
        "the upper end is set mainly by one data set, low."
    )


def test_an_end_that_only_the_prior_sets_says_so():
    # The data exclude small values alone.
    model = pid.model_problem(lambda x: np.exp(-x), [0.0], {"a": (0, 99)}, 0.05, series=["prior"])
    prior = NegLogParameterPriors([get_parameter_prior_dict(0, "normal", [5.0, 6.0])])
    problem = pypesto.Problem(
        AggregatedObjective([model.objective, prior]), model.lb, model.ub, x_names=["a"]
    )
    report = pid.analyze(problem, {"a": 5}, threshold=CHI2)
    profile = report.profiles[0].parameters["a"]
    expected = ((profile.path.values - 5) ** 2 - (profile.estimate - 5) ** 2) / 72
    assert profile.shares["prior"] == pytest.approx(expected, abs=1e-5)
    assert [(note.code, note.values) for note in profile.notes] == [
        ("set_by_prior", {"side": "upper"})
    ]
    assert share_sentence(profile) == "The lower end is set mainly by one data set, prior (data)."
    assert "On the upper side, the prior ends the interval" in str(report)


def test_hundreds_of_data_sets_keep_the_record_small():
    sigma = np.linspace(1, 2, 400)
    profile = profile_of(level(np.full(400, 10), [f"s{i}" for i in range(400)], sigma=sigma))
    assert list(profile.shares) == [*(f"s{i}" for i in range(50)), "other data sets"]
    assert sum(profile.shares.values()) == pytest.approx(profile.path.statistics, abs=1e-12)
    assert share_sentence(profile) == "Both ends are set mainly by many data sets together."
    assert len(profile.model_dump_json(include={"shares"})) < 14 * 51 * profile.path.values.size


def test_a_new_measurement_has_its_share_of_a_validation_profile():
    new = pid.Prediction(lambda p: p["a"], label="next", validation=True)
    found = pid.prediction_profile(level([9, 10, 11], None, sigma=1), {"a": 9}, new, threshold=CHI2)
    profile = found.predictions["next"]
    # Its variance is 1, and the estimate's a third.
    assert profile.shares["new measurement"] == pytest.approx(
        0.75 * profile.path.statistics, abs=5e-3
    )


def test_an_objective_without_rows_has_no_shares():
    problem = least_squares(lambda a: [a - 1], {"a": None}, "gradient")
    found = pid.parameter_profile(problem, {"a": 0}, threshold=CHI2)
    assert found.parameters["a"].shares == {}
    assert "set_by_prior" not in codes(found.parameters["a"])
    with pytest.raises(pid.InputError, match="no shares"):
        found.plot_shares()


@pytest.mark.parametrize(
    ("example", "name", "unnamed"),
    [("two_doses", "k_elim", "concentration in high"), ("product_ridge", "k2", "B in baseline")],
)
def test_petab_rows_go_by_their_dataset_id(examples, tmp_path, example, name, unnamed):
    folder = shutil.copytree(examples / example, tmp_path / example)
    table = pd.read_csv(folder / "measurements.tsv", sep="\t")
    # Two replicates of the last row, in data sets of their own, one before it and one after.
    last = table[-1:]
    above, below = (
        last.assign(measurement=last["measurement"] + shift, datasetId=label)
        for shift, label in ((0.5, "above"), (-0.5, "below"))
    )
    pd.concat([above, table, below]).to_csv(folder / "measurements.tsv", sep="\t", index=False)
    problem = pid.load_petab(folder / "problem.yaml")
    found = pid.parameter_profile(problem, pid.fit(problem, 0), threshold=CHI2, parameters=[name])
    shares = found.parameters[name].shares
    assert {"above", "below", unnamed} <= shares.keys()
    # A faster decay lowers the last value, which the higher replicate resists more.
    assert shares["above"][-1] > shares["below"][-1]
    assert shares["above"][0] < shares["below"][0]
    [ax] = found.plot_shares().axes
    assert {"above", "below"} <= {text.get_text() for text in ax.get_legend().get_texts()}
