"""The fit and the pool of a related problem as a start."""

import numpy as np
import pytest
from small_problems import CHI2, Line, Z, assert_ends

import pypesto_identifiability as pid

LINE = Line()
FULL = LINE.problem(0.5)


def assert_slope_given_intercept(report, a):
    t = LINE.times
    slope, error = t @ (LINE.data - a) / (t @ t), 0.5 / np.sqrt(t @ t)
    assert_ends(report.parameters["b"].profile, slope - Z * error, slope + Z * error)


@pytest.mark.parametrize("form", ["result", "report", "profiles", "mapping"])
def test_each_form_of_a_fit_starts_a_variant_and_back(form):
    def fit_of(problem):
        report = pid.analyze(problem, threshold=CHI2, n_starts=3)
        forms = {"report": report, "profiles": report.profiles[0], "mapping": report.fit.parameters}
        return forms.get(form) or pid.fit(problem, 3)

    smaller = pid.variant(FULL, fix={"a": -4})
    report = pid.analyze(smaller, fit_of(FULL), threshold=CHI2)
    assert_slope_given_intercept(report, -4)
    back = pid.analyze(FULL, fit_of(smaller), threshold=CHI2)
    assert back.fit.parameters == pytest.approx(LINE.fit, rel=1e-5)
    assert any("the given fit has" in remark for remark in back.problem.remarks)
    # The relative's multistart is no evidence on this problem.
    assert back.fit.starts is None


def test_an_edited_problem_is_matched_by_id_and_scale():
    bounds = {"c": (-1, 1), "b": (0.01, 100), "a": (-9, 9)}
    edited = pid.model_problem(
        lambda p: np.polyval(p, LINE.times), LINE.data, bounds, 0.5, scales={"b": "log10"}
    )
    profiles = pid.parameter_profile(FULL, pid.fit(edited, 3), threshold=CHI2)
    assert profiles.fit.parameters == pytest.approx(LINE.fit, rel=1e-5)


def test_the_objectives_of_other_data_are_not_believed():
    profiles = pid.parameter_profile(FULL, pid.fit(Line(seed=5).problem(0.5), 4), threshold=CHI2)
    assert profiles.fit.parameters == pytest.approx(LINE.fit, rel=1e-5)
    assert profiles.fit.starts is None
    assert pid.parameter_profile(FULL, pid.fit(FULL, 4), threshold=CHI2).fit.reached_best == 4


def test_the_pool_brings_a_relatives_second_optimum():
    """Two narrow wells. Fixing c makes the one better that the relative's fit is not in."""

    def model(p):
        wells = np.exp(-(((p[0] - np.array([-7.0, 7.0])) / 0.05) ** 2))
        return [10 - 10 * wells.sum(), p[1] - 3 * wells[1], 0.5 * wells[1]]

    problem = pid.model_problem(model, np.zeros(3), {"x": (-10, 10), "c": (-5, 5)}, 1.0)
    quick = {"threshold": CHI2, "options": pid.TraceOptions(budget=0)}
    second = pid.parameter_profile(
        pid.variant(problem, bounds={"x": (6, 8)}), {"x": 7, "c": 3}, **quick
    )
    full = pid.parameter_profile(problem, {"x": -7, "c": 0}, pool=second, **quick)
    assert full.fit.parameters["x"] == pytest.approx(-7, abs=0.01)
    fixed = pid.parameter_profile(pid.variant(problem, fix={"c": 3}), full, **quick)
    assert fixed.fit.parameters["x"] == pytest.approx(7, abs=0.01)
    assert fixed.fit.objective - full.fit.objective == pytest.approx(0.125, abs=2e-3)


def test_a_fit_outside_moved_bounds_is_moved_in():
    narrower = pid.variant(FULL, bounds={"a": (5, 6)})
    assert pid.parameter_profile(narrower, LINE.fit, threshold=CHI2).fit.parameters["a"] == 5
