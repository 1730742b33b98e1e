"""Simultaneous bands from the region's boundary."""

import numpy as np
import pytest
from scipy import stats
from small_problems import CHI2, Line, least_squares

import pypesto_identifiability as pid

TIMES = np.array([0.0, 2.5, 8.0])


def band_of(problem, fit, output, method="region", threshold=CHI2, times=TIMES):
    return pid.confidence_band(
        problem, fit, output, times=times, threshold=threshold, simultaneous=True, method=method
    )


def straight(p, t):
    return p["a"] + p["b"] * t


def assert_band(result, line, factor):
    """Working and Hotelling's band: so many standard errors around the fitted line."""
    half = factor * np.array([line.unit_error([1, t]) for t in TIMES])
    centre = straight(line.fit, TIMES)
    [band] = result.bands
    assert (centre - band.lower) / half == pytest.approx(np.ones(3), abs=2e-3)
    assert (band.upper - centre) / half == pytest.approx(np.ones(3), abs=2e-3)
    assert set(band.lower_status + band.upper_status) == {"crossed"}


@pytest.mark.parametrize("method", ["region", "profiles"])
def test_a_line_and_its_nonlinear_reparametrisation_have_one_band(method):
    line, factor = Line(), 0.5 * np.sqrt(stats.chi2.ppf(0.95, 2))
    result = band_of(line.problem(0.5), line.fit, straight, method)
    assert result.method == method
    assert_band(result, line, factor)

    def warped(p, t):
        return np.sinh(p["u"]) + p["v"] ** 2 + np.exp(p["v"]) * t

    problem = pid.model_problem(
        lambda p: warped({"u": p[0], "v": p[1]}, line.times),
        line.data,
        {"u": (-5, 5), "v": (-3, 3)},
        0.5,
    )
    assert_band(band_of(problem, {"u": 0, "v": 0.5}, warped, method), line, factor)


def test_beale_and_the_bootstrap():
    line = Line()
    beale = band_of(line.problem(None), line.fit, straight, threshold=pid.Threshold.beale())
    assert_band(beale, line, np.sqrt(line.squares / 10 * 2 * stats.f.ppf(0.95, 2, 10)))
    threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(replicates=39))
    ours, profiled = (
        band_of(line.problem(0.5), line.fit, straight, method, threshold)
        for method in ("region", "profiles")
    )
    assert_band(ours, line, 0.5 * np.sqrt(2 * profiled.bands[0].thresholds[0]))


def test_an_output_that_peaks_inside_the_region():
    problem = least_squares(lambda a, b: [a, b], {"a": None, "b": None}, "terms")

    def hill(p, t):
        return t * np.exp(-((p["a"] - 1) ** 2) - (p["b"] - 0.5) ** 2)

    [band] = band_of(problem, {"a": 0, "b": 0}, hill).bands
    assert band.upper == pytest.approx(TIMES, rel=1e-3)


def test_a_clipped_region_gives_the_ends_and_statuses_of_the_profiles():
    problem = least_squares(lambda a, b: [a, b], {"a": (-1, 3), "b": None}, "terms")
    ours, profiled = (
        band_of(problem, {"a": 0, "b": 0}, straight, method, times=[0.3, 8]).bands[0]
        for method in ("region", "profiles")
    )
    assert ours.lower == pytest.approx(profiled.lower, rel=2e-3)
    assert ours.upper == pytest.approx(profiled.upper, rel=2e-3)
    assert ours.lower_status == profiled.lower_status == ["box", "crossed"]


def test_auto_takes_the_region_for_many_times(examples):
    problem = pid.load_petab(examples / "boarding_school" / "problem.yaml")
    problem.fix_parameters([0], [np.log10(0.614)])
    fit, times = {"beta": 0.0023, "gamma": 0.46}, np.linspace(1, 20, 101)
    many, few = (band_of(problem, fit, "infected", "auto", times=t) for t in (times, times[::25]))
    assert (many.method, few.method) == ("region", "profiles")
    width = few.bands[0].upper - few.bands[0].lower
    assert (abs(many.bands[0].lower[::25] - few.bands[0].lower) <= 1e-3 * width).all()
    assert (abs(many.bands[0].upper[::25] - few.bands[0].upper) <= 1e-3 * width).all()


def test_a_region_that_cannot_give_the_band_says_so():
    ridge = least_squares(lambda a, b: [a + b, 0 * a], {"a": None, "b": None}, "terms")
    with pytest.raises(pid.InputError, match=r'singular in a, b.*"profiles"'):
        band_of(ridge, {"a": 0, "b": 0}, straight)
    with pytest.raises(pid.InputError, match="only simultaneous"):
        pid.confidence_band(ridge, {"a": 0, "b": 0}, straight, threshold=CHI2, method="region")
    with pytest.raises(pid.InputError, match="method must be"):
        band_of(ridge, {"a": 0, "b": 0}, straight, "boundary")
