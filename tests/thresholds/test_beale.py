import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from small_problems import (
    CHI2,
    Line,
    assert_ends,
    codes,
    guide_problem,
    least_squares,
    worked_example,
)

import pypesto_identifiability as pid

BEALE = pid.Threshold.beale(0.95)


def test_predictions_have_no_note_on_the_noise_parameters():
    line = Line()
    given = line.problem("estimate"), {**line.fit, "sigma": 0.5}
    profile = pid.prediction_profile(*given, pid.Prediction("a + b"), threshold=BEALE)
    band = pid.confidence_band(*given, "a + b * time", times=[1, 2], threshold=BEALE)
    assert "noise_parameters_left_out" not in [*codes(profile), *codes(band)]


@pytest.mark.parametrize("sigma", [None, 10.0, "estimate"])
def test_the_guide_example(shared, sigma):
    guide, problem = worked_example(shared, "guide"), guide_problem(shared, sigma)
    found = pid.parameter_profile(problem, pid.fit(problem, 5), threshold=BEALE)
    assert found.parameters["k1"].threshold == pytest.approx(1762.62, abs=0.01)
    assert_ends(found.parameters["k1"], *guide["beale_k1"], share=2e-4)
    assert list(found.parameters) == ["k1", "k2"]
    assert ("noise_parameters_left_out" in codes(found)) == (sigma == "estimate")
    x = [found.fit.parameters[name] for name in ("k1", "k2")]
    x += [np.log10(found.fit.parameters["sigma"])] if sigma == "estimate" else []
    assert found.fit.objective == pytest.approx(problem.objective(x))
    if sigma is None:
        assert found.fit.objective == pytest.approx(guide["sum_of_squares"])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(3, 30), st.sampled_from([1e-6, 0.5]), st.floats(0.5, 0.99))
def test_a_linear_model_gives_the_t_interval(seed, count, sigma, level):
    line = Line(seed, count, sigma)
    found = pid.parameter_profile(
        line.problem(None), line.fit, threshold=pid.Threshold.beale(level)
    )
    spread = stats.t.ppf((1 + level) / 2, count - 2) * np.sqrt(line.squares / (count - 2))
    for name, weights in (("a", (1, 0)), ("b", (0, 1))):
        half = spread * line.unit_error(weights)
        assert_ends(found.parameters[name], line.fit[name] - half, line.fit[name] + half)


def test_known_weights_give_the_weighted_t_interval():
    line = Line()
    sigma = np.linspace(0.2, 2, 12)
    design, data = line.design / sigma[:, None], line.data / sigma
    estimate, [squares] = np.linalg.lstsq(design, data)[:2]
    half = stats.t.ppf(0.975, 10) * np.sqrt(squares / 10 * np.linalg.inv(design.T @ design)[1, 1])
    found = pid.parameter_profile(line.problem(sigma), line.fit, threshold=BEALE).parameters["b"]
    assert_ends(found, estimate[1] - half, estimate[1] + half)
    assert found.threshold == pytest.approx(squares * stats.f.ppf(0.95, 1, 10) / 10)


def test_redundant_parameters_count_once():
    line = Line()
    bounds = {"a": (-5, 5), "k": (0.5, 4), "s": (0.5, 4)}
    problem = pid.model_problem(lambda p: p[0] + p[1] * p[2] * line.times, line.data, bounds)
    found = pid.parameter_profile(problem, {"a": 1, "k": 1, "s": 2}, threshold=BEALE)
    assert found.parameters["a"].threshold == pytest.approx(
        line.squares * stats.f.ppf(0.95, 1, 10) / 10
    )
    assert found.verdicts["k"] == "structurally_non_identifiable"


def test_data_without_noise_decide_nothing():
    line = Line(sigma=0)
    found = pid.parameter_profile(line.problem(None), line.fit, threshold=BEALE)
    assert set(found.verdicts.values()) == {"inconclusive"}
    assert "below_tolerance" in codes(found.parameters["a"])


def test_as_many_parameters_as_data():
    line = Line(count=2)
    with pytest.raises(pid.InputError, match="leave nothing"):
        pid.parameter_profile(line.problem(None), line.fit, threshold=BEALE)


def test_chi_square_refuses_a_sum_of_squares_before_any_work():
    calls = []
    problem = pid.model_problem(lambda p: calls.append(p) or [p[0]] * 3, [1, 2, 3], {"a": (0, 5)})
    with pytest.raises(pid.InputError, match=r"no σ.*Threshold\.beale.*bootstrap_calibrated"):
        pid.analyze(problem, threshold=CHI2)
    assert not calls


@pytest.mark.parametrize(
    "threshold", [BEALE, pid.Threshold.bootstrap_calibrated(pid.WildBootstrap())]
)
def test_a_plain_objective_has_no_data_terms(threshold):
    problem = least_squares(lambda a: [a], {"a": None}, "gradient")
    with pytest.raises(pid.InputError, match=r"single measurements.*Threshold\.chi_square"):
        pid.parameter_profile(problem, {"a": 0}, threshold=threshold)


def test_a_noise_parameter_has_no_beale_interval():
    line = Line()
    with pytest.raises(pid.InputError, match="noise parameter sigma"):
        pid.parameter_profile(
            line.problem("estimate"), line.fit | {"sigma": 1}, threshold=BEALE, parameters=["sigma"]
        )


def test_chi_square_with_an_estimated_sigma_has_its_closed_form_and_a_note():
    line = Line()
    found = pid.parameter_profile(line.problem("estimate"), line.fit | {"sigma": 1}, threshold=CHI2)
    half = np.sqrt(line.squares * np.expm1(stats.chi2.ppf(0.95, 1) / 12)) * line.unit_error((0, 1))
    assert_ends(found.parameters["b"], line.fit["b"] - half, line.fit["b"] + half)
    assert "few_data_for_chi_square" in codes(found)


@pytest.mark.parametrize("level", [0, 1, 95, float("nan"), "0.95"])
def test_a_level_must_be_a_probability(level):
    with pytest.raises(pid.InputError, match="between 0 and 1"):
        pid.Threshold.chi_square(level)
