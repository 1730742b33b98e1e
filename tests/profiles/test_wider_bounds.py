"""An end is `box` if it follows the bounds, whatever the scales, and never for a known limit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from small_problems import CHI2, FORMS, T, assert_ends, codes, least_squares

import pypesto_identifiability as pid

QUICK = pid.TraceOptions(budget=0)
TIMES = np.linspace(0, 5, 20)
SCALES = ["lin", "log10"]


def profiled(problem, fit):
    return pid.parameter_profile(problem, fit, threshold=CHI2, options=QUICK)


def statuses(profile):
    return profile.lower.status, profile.upper.status


@pytest.mark.parametrize("seed", range(4))
def test_a_baseline_of_next_to_nothing_opens_no_interval_on_either_scale(seed):
    data = 2 * np.exp(-0.7 * TIMES) + np.random.default_rng(seed).normal(0, 0.05, len(TIMES))
    bounds = {"a": (0.01, 100), "k": (0.01, 100), "c": (1e-5, 10)}
    for scale in SCALES:
        problem = pid.model_problem(
            lambda p: p[0] * np.exp(-p[1] * TIMES) + p[2],
            data,
            bounds,
            0.05,
            scales=dict.fromkeys(bounds, scale),
        )
        found = profiled(problem, {"a": 2, "k": 0.7, "c": 0.01})
        assert found.verdicts["a"] == found.verdicts["k"] == "identifiable"


@pytest.mark.parametrize("seed", range(3))
def test_a_coefficient_of_zero_opens_no_interval(seed):
    design = np.linspace(0, 2, 30)[:, None] ** np.arange(4)
    data = design @ [1, 2, 3, 0] + np.random.default_rng(seed).normal(0, 0.05, 30)
    problem = pid.model_problem(lambda p: design @ p, data, dict.fromkeys("abcd", (0, 100)), 0.05)
    report = pid.analyze(problem, threshold=CHI2, n_starts=2, options=QUICK)
    assert [report.verdicts[name] for name in "abc"] == ["identifiable"] * 3
    assert "determine 3 of the 4" in str(report)
    assert "Widen" not in str(report)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from(SCALES))
def test_in_a_linear_model_the_rule_is_the_experiment(seed, scale):
    rng = np.random.default_rng(seed)
    design = 30 * (rng.normal(size=(8, 1)) + 0.2 * rng.normal(size=(8, 3)))
    data = design @ np.ones(3) + rng.normal(size=8)
    lower, upper = 1 - rng.uniform(0.01, 0.3, 3), 1 + rng.uniform(0.01, 0.3, 3)
    bounds = dict(zip("abc", zip(lower, upper, strict=True), strict=True))
    scales = dict.fromkeys(bounds, scale)
    problem = pid.model_problem(lambda p: design @ p, data, bounds, 1.0, scales=scales)
    best = lsq_linear(design, data, (lower / 100, upper * 100))
    errors = np.sqrt(2 * T * np.linalg.inv(design.T @ design).diagonal())
    found = profiled(problem, dict.fromkeys(bounds, 1))
    for centre, error, profile in zip(best.x, errors, found.parameters.values(), strict=True):
        for sign, end in ((-1, profile.lower), (1, profile.upper)):
            if end.value is not None and centre > 2 * error:
                growth = (centre + sign * error - profile.estimate) / (end.value - profile.estimate)
                # Between these, the distances in linear units and by decades may disagree.
                assert 1.3 < growth < 1.6 or (end.status == "box") == (growth > 1.5)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("effect", "status"), [(lambda u: 0.1 * u, "box"), (lambda u: 0.2 - 0.1 / u, "crossed")]
)
def test_an_effect_that_saturates_gains_little_from_a_wider_bound(effect, status, scale):
    # At u = 1 both have the same value and slope. Only the first can make up for any k.
    problem = pid.model_problem(
        lambda p: [p[0] - effect(p[1]), p[0] / 100],
        [0, 0],
        {"k": (-50, 50), "u": (0.2, 1)},
        [0.5, 1],
        scales={"u": scale},
    )
    assert profiled(problem, {"k": 0, "u": 0.6}).parameters["k"].upper.status == status


@pytest.fixture(params=FORMS)
def ridge(request):
    bounds = {"k": (0.2, 0.8), "s": (0.8, 1.25)}
    return least_squares(lambda k, s: [(k * s - 0.4) / 0.003], bounds, request.param)


def test_a_known_limit_opens_no_other_interval(ridge):
    found = profiled(pid.variant(ridge, known_limits=["s"]), {"k": 0.4, "s": 1})
    k = found.parameters["k"]
    assert (statuses(k), k.verdict) == (("crossed", "crossed"), "identifiable")
    assert_ends(k, 0.315296, 0.507350)
    said = "On the upper side, the interval depends on the known limits of s."
    assert said in map(str, k.notes)
    assert statuses(found.parameters["s"]) == ("bound", "bound")
    assert found.problem.hash != profiled(ridge, {"k": 0.4, "s": 1}).problem.hash


def test_known_limits_outlast_later_changes_and_make_no_conflict(tmp_path):
    bounds = {"u": (0, 1), "k": (0.2, 0.8), "s": (0.5, 2)}
    problem = pid.model_problem(lambda p: [p[1] * p[2], p[0]], [0.4, 0.5], bounds, 0.003)
    known = pid.variant(problem, known_limits="s")
    known = pid.variant(known, fix={"u": 0.5}, bounds={"s": (0.8, 1.25)}, known_limits=["s"])
    pid.analyze(known, threshold=CHI2, n_starts=2).save(tmp_path)
    report = pid.Report.load(tmp_path)
    k = report.parameters["k"]
    assert (k.structural, k.practical, k.assumption) == ("in_combination", "determined", "limits")
    assert " ".join(report.problem.premises).count("bounds of s taken as known limits") == 1


@pytest.mark.parametrize(("given", "message"), [(["z"], "z"), (3, "takes a list of ids")])
def test_known_limits_must_name_parameters(given, message):
    problem = least_squares(lambda a: [a], {"a": None}, "terms")
    with pytest.raises(pid.InputError, match=message):
        pid.variant(problem, known_limits=given)


@pytest.mark.parametrize("scale", SCALES)
def test_predictions_follow_the_bounds_as_parameters_do(scale):
    bounds = {"k": (0.01, 10), "s": (0.8, 1.25), "u": (1e-3, 1e3)}
    problem = pid.model_problem(
        lambda p: [p[0] * p[1]], [0.4], bounds, 0.003, scales=dict.fromkeys(bounds, scale)
    )
    asked = [pid.Prediction(text) for text in ("2 * k", "k * s", "u", "1 / (1 + u)")]

    def predicted(problem):
        fit = {"k": 0.4, "s": 1, "u": 1}
        found = pid.prediction_profile(problem, fit, asked, threshold=CHI2, options=QUICK)
        return found.predictions.values()

    twice, product, alone, fraction = predicted(problem)
    assert (statuses(twice), twice.lower.limited_by) == (("box", "box"), ["s"])
    assert statuses(product) == ("crossed", "crossed")
    assert alone.lower.limited_by == alone.upper.limited_by == ["u"]
    # Wider bounds take it a hundred times nearer to 0, but never past 1.
    assert (fraction.lower.limited_by, fraction.upper.limited_by) == (["u"], [])
    assert codes(fraction)[-2:] == ["reach_of_bounds", "unreachable"]
    twice, _, alone, _ = predicted(pid.variant(problem, known_limits=["s", "u"]))
    assert (statuses(twice), alone.lower.limited_by) == (("crossed", "crossed"), [])


def test_armistead(load_benchmark):
    problem = load_benchmark("Armistead")
    fit = pid.fit(problem, 0)
    found = profiled(problem, fit)
    determined = {name for name, verdict in found.verdicts.items() if verdict == "identifiable"}
    assert determined == {"alpha_cer", *(name for name in found.verdicts if name[:3] == "sd_")}
    assert found.parameters["k_d"].upper.status == "box"
    ratio = pid.prediction_profile(
        problem, fit, pid.Prediction("k1 / k2"), threshold=CHI2, options=QUICK, pool=found
    )
    assert ratio.predictions["k1 / k2"].lower.limited_by == ["k1", "k2"]
    assert "limit of the model" not in str(ratio)


@pytest.mark.parametrize("scale", SCALES)
def test_a_plateau_beside_a_ridge_is_no_ridge(scale):
    # The data reject a large u, whatever a and b do along their own ridge.
    bounds = {"u": (0.01, 10), "a": (0.1, 10), "b": (0.1, 10)}
    problem = pid.model_problem(
        lambda p: [0.003 * max(p[0] - 1, 0) ** 2, p[1] * p[2]],
        [0, 1],
        bounds,
        0.1,
        scales=dict.fromkeys(bounds, scale),
    )
    found = pid.analyze(problem, threshold=CHI2, n_starts=5, rank=False)
    assert found.verdicts["u"] == "practically_non_identifiable"
    assert found.verdicts["a"] == "structurally_non_identifiable"
