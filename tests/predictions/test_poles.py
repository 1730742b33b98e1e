"""Quantities with a pole or no limit, against Fieller's intervals and other closed forms."""

import json

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from small_problems import CHI2, FORMS, Z, least_squares

import pypesto_identifiability as pid
from pypesto_identifiability.records.rays import limits

QUICK = pid.TraceOptions(budget=0)


def profiled(problem, fit, output, options=QUICK):
    asked = pid.Prediction(output, label="y")
    return pid.prediction_profile(problem, fit, asked, threshold=CHI2, options=options)


def assert_set(profile, *pieces):
    """A side that has no limit is open, and its witness is not rejected."""
    assert np.array(limits(profile)) == pytest.approx(np.array(pieces), rel=2e-3, abs=0)
    for end, edge in ((profile.lower, pieces[0][0]), (profile.upper, pieces[-1][1])):
        assert end.status == ("bound" if np.isinf(edge) else "crossed")
        assert end.statistic <= 1.001 * profile.threshold


def fieller(a, b):
    """The set of a / b, where each has the standard error 1."""
    roots = np.roots([b**2 - Z**2, -2 * a * b, a**2 - Z**2])
    if np.iscomplex(roots).any():
        return [(-np.inf, np.inf)]
    low, high = np.sort(roots)
    return [(low, high)] if abs(b) > Z else [(-np.inf, low), (high, np.inf)]


def pair(a, b, scale=1.0):
    bounds = {"a": (-100 * scale, 100 * scale), "b": (-100, 100)}
    problem = pid.model_problem(lambda p: p, [a * scale, b], bounds, np.array([scale, 1.0]))
    return problem, {"a": a * scale, "b": b}


@pytest.fixture(scope="module")
def ratio():
    return profiled(*pair(5, 1), "a / b", pid.TraceOptions())


def test_a_ratio_has_two_rays(ratio):
    assert_set(ratio.predictions["y"], (-np.inf, -5.007), (1.487, np.inf))
    assert ratio.intervals["y"] == (None, None)
    assert ratio.verdicts["y"] == "practically_non_identifiable"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("output", ["a / b", lambda p: p["a"] / p["b"]], ids=["text", "function"])
def test_with_any_objective(form, output):
    problem = least_squares(lambda a, b: [a - 5, b - 1], {"a": (-9, 9), "b": (-9, 9)}, form)
    assert_set(profiled(problem, {"a": 5, "b": 1}, output).predictions["y"], *fieller(5, 1))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(-8, 8), st.floats(-3, 0.6), st.sampled_from([-1, 1]), st.integers(-9, 9))
def test_every_ratio_has_fiellers_set(a, log_b, sign, decades):
    b, scale = sign * 10**log_b, 10.0**decades
    # Away from the borders between the three kinds of set, and from an end at 0.
    assume(all(abs(each - Z) > 0.1 for each in (abs(a), abs(b), np.hypot(a, b))) and abs(a) > 0.01)
    found = profiled(*pair(a, b, scale), "a / b").predictions["y"]
    assert_set(found, *(scale * np.array(fieller(a, b))))


RATE_ENDS = 0.1 + 0.1 * Z * np.array([-1, 1])


@pytest.mark.parametrize(
    ("output", "lowest", "pieces"),
    [
        (
            "log(2) / r",
            -1,
            [(-np.inf, np.log(2) / RATE_ENDS[0]), (np.log(2) / RATE_ENDS[1], np.inf)],
        ),
        (
            "1000 - 1 / r",
            -1,
            [(-np.inf, 1000 - 1 / RATE_ENDS[1]), (1000 - 1 / RATE_ENDS[0], np.inf)],
        ),
        (
            "1 / (r - 0.2)",
            -1,
            [(-np.inf, 1 / (RATE_ENDS[0] - 0.2)), (1 / (RATE_ENDS[1] - 0.2), np.inf)],
        ),
        ("log(2) / r", 0, [(np.log(2) / RATE_ENDS[1], np.inf)]),
        (lambda p: np.log(2) / p["r"], 0, [(np.log(2) / RATE_ENDS[1], np.inf)]),
        ("1 / r^2", -1, [(RATE_ENDS[1] ** -2, np.inf)]),
        ("log(r)", -1, [(-np.inf, np.log(RATE_ENDS[1]))]),
        ("auc(exp(-r * time), 0, inf)", -1, [(1 / RATE_ENDS[1], np.inf)]),
    ],
)
def test_functions_of_a_rate_that_may_be_zero(output, lowest, pieces):
    problem = pid.model_problem(lambda p: p, [0.1], {"r": (lowest, 1)}, 0.1)
    assert_set(profiled(problem, {"r": 0.1}, output).predictions["y"], *pieces)


@pytest.mark.parametrize(
    ("output", "lowest", "top"), [("1 / r", 1e-6, 1e6), ("1 / (r^2 + 1e-8)", -1, 1e8)]
)
def test_a_high_limit_is_no_pole(output, lowest, top):
    problem = pid.model_problem(lambda p: p, [0.1], {"r": (lowest, 1)}, 0.1)
    end = profiled(problem, {"r": 0.1}, output).predictions["y"].upper
    assert (end.status, end.reached) == ("unreachable", pytest.approx(top, rel=1e-3))


@pytest.mark.parametrize("lowest", [1e-6, 1e-12])
def test_an_endless_area_is_open_where_its_rate_is(lowest):
    times = np.linspace(0, 2, 6)
    problem = pid.model_problem(
        lambda p: p[0] * np.exp(-p[1] * times),
        5 * np.exp(-0.05 * times),
        {"c": (0.1, 100), "k": (lowest, 10)},
        0.5,
    )
    area, twin = (
        profiled(problem, {"c": 5, "k": 0.05}, each).predictions["y"]
        for each in ("auc(c * exp(-k * time), 0, inf)", "c / k")
    )
    assert area.verdict == "practically_non_identifiable"
    assert area.upper.status in ("box", "bound")
    assert area.upper.reached > 1e6
    assert area.lower.value == pytest.approx(twin.lower.value, rel=1e-3)


def test_a_time_that_may_lie_past_its_window_is_open():
    problem = pid.model_problem(lambda p: p, [0.1], {"r": (0, 1)}, 0.1)
    found = profiled(problem, {"r": 0.1}, "time_to(exp(-r * time), 0.5, 0, 100)").predictions["y"]
    assert found.lower.value == pytest.approx(np.log(2) / RATE_ENDS[1], rel=1e-3)
    assert (found.upper.status, found.upper.reached) == ("unreachable", pytest.approx(100, 5e-3))


def test_a_simulated_endless_area_is_open_where_its_rate_is(load_example):
    bounds = {"k_elim": (1e-6, 0.9), "sigma": (1, 99)}
    problem = pid.variant(load_example("two_doses"), bounds=bounds, fix={"sigma": 50})
    asked = pid.Prediction("auc(plasma, 0, inf, high)", label="y")
    fit = {"k_abs": 7, "k_elim": 0.25, "k_unused": 1}
    found = pid.prediction_profile(problem, fit, asked, threshold=CHI2, options=QUICK)
    assert found.verdicts["y"] == "practically_non_identifiable"
    assert found.predictions["y"].upper.reached == pytest.approx(20 / 1e-6, rel=1e-3)


def test_a_simulated_denominator(load_example):
    problem = load_example("two_doses")
    asked = [
        pid.Prediction(formula, 4, condition="high", label=formula)
        for formula in ("plasma", "1 / (plasma - 7.7)")
    ]
    found = pid.prediction_profile(
        problem, pid.fit(problem, 0), asked, threshold=CHI2, options=QUICK
    )
    low, high = 1 / (np.array(found.intervals["plasma"]) - 7.7)
    assert low < 0 < high
    assert_set(found.predictions["1 / (plasma - 7.7)"], (-np.inf, low), (high, np.inf))


def test_a_band_through_a_pole_is_open_and_can_be_seen():
    formula = "a / (b + time)"
    band = pid.confidence_band(*pair(5, 1), formula, times=[0, 3, 9], threshold=CHI2, options=QUICK)
    assert band.bands[0].lower_status == ["bound", "crossed", "crossed"]
    assert (band.lower[1], band.upper[1]) == pytest.approx(fieller(5, 4)[0], rel=2e-3)
    assert np.ptp(band.plot().axes[0].get_ylim()) < 20


def test_the_rays_are_shown_and_stored(ratio, tmp_path):
    assert "up to -5.007 and from 1.487 up" in str(ratio)
    assert "no limit" in str(ratio)
    low, high = ratio.plot().axes[0].get_xlim()
    assert -100 < low < -5.007
    assert 5 < high < 100
    pid.Report.of(ratio).save(tmp_path)
    stored = json.loads((tmp_path / "report.json").read_text(), parse_constant=pytest.fail)
    (far_below, below), (above, far_above) = stored["predictions"]["y"]["pieces"]
    assert (below, above) == pytest.approx((-5.007, 1.487), abs=1e-3)
    assert min(-far_below, far_above) > 1e6
    assert "[-inf, -5.00" in (tmp_path / "intervals.tsv").read_text()
    assert "up to -5.007 and from 1.487 up" in (tmp_path / "report.html").read_text()
    assert pid.Report.load(tmp_path).predictions["y"].profile == ratio.predictions["y"]


def test_a_prediction_keeps_the_gap_between_two_wells():
    def residuals(a, b):
        return [(a**2 - 1) / 0.3, (a - 1) / 1.5, (b - a) / 0.1]

    problem = least_squares(residuals, {"a": None, "b": None}, "terms")
    found = profiled(problem, pid.fit(problem, seed=0), "2 * a", pid.TraceOptions())
    assert_set(found.predictions["y"], (-2.3616, -1.4473), (1.2904, 2.5185))
