"""Advice says only what the evidence shows."""

import numpy as np
import pytest
from small_problems import CHI2

import pypesto_identifiability as pid

QUICK = pid.TraceOptions(budget=0)
TIMES = np.linspace(0.5, 4, 8)


def advice(profile):
    return {str(note.code): note.values for note in profile.advice}


def companions(profile):
    named = advice(profile).get("moves_with", {})
    return {*named.get("together", ()), *named.get("opposite", ())}


@pytest.mark.parametrize("scale", ["lin", "log10"])
@pytest.mark.parametrize("seed", range(3))
def test_nothing_moves_with_another_ridge(seed, scale):
    """Both ridges are in one curve and share its σ, so no block of the problem stands alone."""

    def model(p):
        return p[0] * p[1] * np.exp(-p[2] / p[3] * TIMES)

    data = model(np.ones(4)) + np.random.default_rng(seed).normal(0, 0.01, len(TIMES))
    bounds = {"a": (0.01, 100), "b": (0.1, 10), "c": (0.01, 100), "d": (0.1, 10)}
    problem = pid.model_problem(
        model, data, bounds, "estimate", scales=dict.fromkeys(bounds, scale)
    )
    found = pid.analyze(problem, threshold=CHI2, n_starts=5, seed=seed, rank=False).profiles[0]
    assert [companions(found.parameters[name]) for name in "abcd"] == [{"b"}, {"a"}, {"d"}, {"c"}]


def test_the_regions_of_bertozzi_do_not_move_together(load_benchmark):
    problem = load_benchmark("Bertozzi")
    report = pid.analyze(problem, threshold=CHI2, n_starts=0, rank=False, options=QUICK)
    named = {name: companions(each) for name, each in report.profiles[0].parameters.items()}
    assert all(other[-2:] == name[-2:] for name, others in named.items() for other in others)
    assert "gamma_NY" in named["R0_NY"]


def test_a_parameter_is_not_both_perhaps_zero_and_perhaps_very_large():
    bounds = {"k": (0.1, 10), "V": (1e-3, 1e3)}
    problem = pid.model_problem(lambda p: [p[0], 0.01 / (1 + p[1])], [1, 0.005], bounds, 0.1)
    report = pid.analyze(problem, threshold=CHI2, n_starts=2, options=QUICK)
    said = advice(report.parameters["V"].profile)
    assert said["any_value"] == {"lower": 1e-3, "upper": 1e3}
    assert not said.keys() & {"may_be_zero", "may_be_large"}


def test_a_large_volume_is_no_instantaneous_step_and_a_known_limit_gets_no_advice():
    problem = pid.model_problem(lambda p: [1 / p[0]], [0.0], {"V": (0.1, 1e4)}, 0.1)
    report = pid.analyze(problem, threshold=CHI2, n_starts=2, options=QUICK)
    profile = report.parameters["V"].profile
    assert "may_be_large" in advice(profile)
    assert "instantaneous" not in " ".join(map(str, [report, *profile.advice]))
    known = pid.parameter_profile(pid.variant(problem, known_limits="V"), report, threshold=CHI2)
    assert not advice(known.parameters["V"]).keys() & {"may_be_large", "widen_bounds"}
