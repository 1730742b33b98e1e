"""An oral dose with an unknown F has a scaling and a twin, and PEtab v2 makes its scales linear."""

import shlex

import numpy as np
import pandas as pd
import pytest
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.export.steps import next_steps

MODEL = """
depot' = -ka * depot
central' = F * ka * depot - CL / V * central
Cp := central / V
ka = 1; CL = 4; V = 40; F = 0.8
"""
HOURS = np.array([0.5, 1, 2, 4, 8, 11.5, 23.5, 37, 38, 42, 48, 60])
BOUNDS = {"ka": (0.01, 100), "F": (0.008, 80), "CL": (0.04, 400), "V": (0.4, 4000)}


def plasma(ka, f, cl, v):
    since = np.maximum(HOURS[:, None] - [0, 12, 24, 36], 0)
    return 100 * f * ka / (v * ka - cl) * (np.exp(-cl / v * since) - np.exp(-ka * since)).sum(1)


DATA = plasma(0.8, 0.7, 5, 45) * np.random.default_rng(0).lognormal(0, 0.1, len(HOURS))


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oral")
    (folder / "model.ant").write_text(MODEL)
    doses = pd.DataFrame([{"TIME": 0, "AMT": 100, "II": 12, "ADDL": 3}])
    table = pd.concat([doses, pd.DataFrame({"TIME": HOURS, "DV": DATA})])
    table.to_csv(folder / "data.csv", index=False)
    settings = {"observables": {"DV": "Cp"}, "dose_into": "depot", "noise": "log", "quiet": True}
    written = pid.init_petab(folder / "model.ant", folder / "data.csv", folder / "out", **settings)
    return pid.load_petab(written)


@pytest.fixture(scope="module")
def report(problem):
    return pid.analyze(problem, threshold=CHI2)


@pytest.mark.parametrize("seed", range(4))
def test_logarithms_of_the_solvers_noise_do_not_break_the_scaling(problem, seed):
    rank = pid.structural_rank(problem, seed=seed)
    assert (rank.symmetries, rank.local_symmetries) == ([{"F": 1, "CL": 1, "V": 1}], [])


def test_the_members_reach_as_far_as_either_fit_takes_them(report):
    [twin] = report.twins
    least = min(each["CL"] / each["V"] for each in (twin.parameters, report.fit.parameters))
    assert report.parameters["F"].profile.lower.status == "bound"
    assert report.parameters["CL"].profile.lower.reached < 0.7 * least


def test_no_sample_of_plasma_is_advised_for_a_member(report):
    assert [report.parameters[name].profile.measure_next for name in ("F", "CL", "V")] == [[]] * 3


def test_nor_does_a_plan_expect_one_to_close_a_side(problem, report):
    plan = pid.plan_experiments(problem, report, targets=["ka", "V"], n=1, threshold=CHI2)
    assert (plan.best_for("ka"), plan.best_for("V")) == (None, None)


def test_failed_starts_count_too(report):
    assert np.isnan(report.fit.starts).any()
    assert report.profiles[0].search.starts >= report.fit.starts.size


def test_a_next_step_chooses_the_twin(report, tmp_path):
    [twin] = report.twins
    [step] = [each for each in next_steps(report, tmp_path) if "two fits" in each.title]
    words = shlex.split(step.command)
    name, _, span = words[words.index("--bounds") + 1].partition("=")
    low, high = map(float, span.split(":"))
    assert low < twin.parameters[name] < high
    assert not low < report.fit.parameters[name] < high


def test_a_reduction_fixes_f_at_its_nominal_value(problem, report):
    assert pid.reduce(problem, report, threshold=CHI2).fixed == {"F": 0.8}


@pytest.mark.parametrize("sigma", [0.1, "estimate", "proportional", "combined"])
def test_the_ratios_share_f_under_any_noise(sigma):
    problem = pid.model_problem(lambda p: plasma(*p), DATA, BOUNDS, sigma)
    report = pid.analyze(problem, threshold=CHI2)
    assert [name for name, each in report.combinations.items() if each.exact] == ["CL / F", "V / F"]
    assert report.ranks[0].groups[0].to_fix == ["F"]
