"""Merging, saving and going on never narrow an interval that a stored witness supports."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from small_problems import CHI2, Z, codes

import pypesto_identifiability as pid
from pypesto_identifiability.records.update import updated

NO_SEARCH = pid.TraceOptions(budget=0)
PIECES = [(-1.18082, -0.72365), (0.64522, 1.25925)]


def problem_of(residuals, names, scale="lin", sigma=1.0):
    count = len(residuals(*np.ones(len(names))))
    bounds = dict.fromkeys(names, (-3, 3) if scale == "lin" else (1e-3, 1e3))
    return pid.model_problem(
        lambda p: np.array(residuals(*(p if scale == "lin" else np.log10(p)))),
        np.zeros(count),
        bounds,
        sigma=sigma,
        scales=dict.fromkeys(names, scale),
    )


def wells(scale="lin"):
    """The second well, at a = −1, is a little higher. b follows a."""
    return problem_of(lambda a, b: [(a**2 - 1) / 0.3, (a - 1) / 1.5, (b - a) / 0.1], "ab", scale)


def quick(problem, at, threshold=CHI2, **more):
    """From one point and with no search, which leaves other wells unseen."""
    fit = dict.fromkeys(problem.x_names, at) if np.isscalar(at) else at
    return pid.parameter_profile(problem, fit, threshold=threshold, options=NO_SEARCH, **more)


def saved(*results):
    report = pid.Report.of(results[0])
    for result in results[1:]:
        report = pid.Report.of(updated(report, pid.Report.of(result)))
    return report


@pytest.fixture(scope="module")
def thorough():
    return pid.analyze(wells(), threshold=CHI2, rank=False).profiles[0]


@pytest.mark.parametrize("join", [pid.Report.of, saved])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("scale", ["lin", "log10"])
def test_a_quick_run_erases_no_piece(join, order, scale):
    both = pid.analyze(wells(scale), threshold=CHI2, rank=False).profiles[0]
    one = quick(wells(scale), 1 if scale == "lin" else 10)
    assert len(one.parameters["a"].pieces) == 1
    report = join(*[both, one][::order])
    [found] = report.parameters["a"].profiles
    expected = PIECES if scale == "lin" else np.power(10, PIECES)
    assert np.allclose(found.profile.pieces, expected, rtol=2e-3)
    assert report.intervals == both.intervals


def test_every_file_of_the_folder_has_both_pieces(thorough, tmp_path):
    for result in (thorough, quick(wells(), 1)):
        pid.Report.of(result).save(tmp_path, formats=[])
    entry = json.loads((tmp_path / "report.json").read_text())["parameters"]["a"]
    assert np.allclose(entry["pieces"], PIECES, atol=1e-3)
    table = pd.read_csv(tmp_path / "intervals.tsv", sep="\t")
    assert table.lower.tolist() == pytest.approx(
        [each.lower for each in thorough.intervals.values()]
    )
    assert pid.Report.load(tmp_path / "report.h5").intervals == thorough.intervals


def test_two_runs_in_twin_wells_give_both(tmp_path):
    problem = problem_of(lambda a, b: [(a**2 - 1) / 0.3, b - a], "ab")
    for at in (1, -1):
        pid.Report.of(quick(problem, at)).save(tmp_path, formats=[])
    report = pid.Report.load(tmp_path)
    inner, outer = np.sqrt(1 - 0.3 * Z), np.sqrt(1 + 0.3 * Z)
    a, b = (report.parameters[name].profile for name in "ab")
    assert np.allclose(a.pieces, [(-outer, -inner), (inner, outer)], atol=1e-3)
    assert (a.verdict, codes(a), len(b.pieces)) == ("identifiable", ["pieces"], 1)
    assert (a.lower.witness["a"], a.upper.witness["a"]) == a.interval
    assert b.path.values[[0, -1]].tolist() == [b.lower.reached, b.upper.reached]
    assert len(report.to_dataframe()) == 2


@pytest.mark.parametrize("join", [pid.Report.of, saved])
@pytest.mark.parametrize("source", ["another parameter", "another level", "a worse fit", "a band"])
def test_any_stored_witness_takes_the_verdict_from_a_profile_that_missed_it(join, source):
    problem = wells()
    fit = pid.fit(problem)
    if source == "another parameter":
        other = pid.parameter_profile(problem, fit, threshold=CHI2, parameters=["b"])
    elif source == "another level":
        other = pid.parameter_profile(problem, fit, threshold=pid.Threshold.chi_square(0.9))
    elif source == "a worse fit":
        other = quick(problem, -1)
    else:
        other = pid.confidence_band(
            problem, fit, lambda p, t: p["b"] * t, times=[1], threshold=CHI2
        )
    missed = quick(problem, 1, parameters=["a"])
    report = join(other, missed)
    [found] = (
        item.profile for item in report.parameters["a"].profiles if item.result.cost == missed.cost
    )
    assert (found.verdict, found.lower.status, found.lower.value) == (
        "inconclusive",
        "unsettled",
        None,
    )
    assert PIECES[0][0] - 1e-3 <= found.lower.reached == found.pieces[0][0] < -0.9
    rise = problem.objective(list(found.lower.witness.values())) - missed.fit.objective
    assert rise == pytest.approx(found.lower.statistic, abs=5e-3)
    assert "outreached" in codes(found)

    mended = saved(report, quick(problem, 1, parameters=["a"], pool=report))
    assert np.allclose(mended.parameters["a"].profile.pieces, PIECES, atol=1e-3)
    assert all(item.profile.verdict == "identifiable" for item in mended.parameters["a"].profiles)


def test_the_page_says_that_a_witness_was_missed(tmp_path):
    for at in (-1, 1):
        pid.Report.of(quick(wells(), at)).save(tmp_path, formats=[])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "The profile missed a value" in page
    assert "The profiles of a and b missed a value" in page
    assert pid.Report.load(tmp_path).verdicts == dict.fromkeys("ab", "inconclusive")


def test_the_rays_of_a_ratio_are_neither_joined_nor_doubled():
    problem = pid.model_problem(lambda p: p, [5, 1], {"a": (-20, 20), "b": (-20, 20)}, sigma=1.0)
    ratio = pid.Prediction("a / b")
    first, second = (
        pid.prediction_profile(problem, fit, ratio, threshold=CHI2, options=NO_SEARCH, seed=seed)
        for seed, fit in enumerate([{"a": 5, "b": 1}, {"a": 4, "b": 2}])
    )
    assert saved(first, second).profiles == [second]
    for item in pid.Report.of(first, second).predictions["a / b"].profiles:
        (_, below), (above, _) = item.profile.pieces
        assert (below, above) == pytest.approx((-5.007, 1.487), abs=2e-3)


def test_a_sum_of_squares_keeps_its_pieces():
    times, beale = np.linspace(0, 1, 8), pid.Threshold.beale(0.95)
    data = times + np.random.default_rng(0).normal(0, 0.05, 8)
    for sigma in (None, "estimate"):
        problem = pid.model_problem(lambda p: p[0] ** 2 * times, data, {"a": (-3, 3)}, sigma=sigma)
        runs = [quick(problem, {"a": at}, beale) for at in (1, -1)]
        lower, upper = runs[0].intervals["a"]
        pieces = saved(*runs).parameters["a"].profile.pieces
        assert np.allclose(pieces, [(-upper, -lower), (lower, upper)], rtol=1e-3)


def test_predictions_bands_and_regions_keep_what_a_quick_run_misses():
    problem = wells()

    def results(fit, **more):
        asked = {"threshold": CHI2, **more}
        return pid.Report.of(
            pid.prediction_profile(problem, fit, pid.Prediction("2 * a"), **asked),
            pid.confidence_band(problem, fit, lambda p, t: p["a"] * t, times=[1, 2], **asked),
            pid.confidence_region(problem, fit, ["a", "b"], **asked),
        )

    old, new = results(pid.fit(problem)), results({"a": 1, "b": 1}, options=NO_SEARCH)
    assert new.bands[0].lower.min() > 0 < new.intervals["2 * a"].lower
    report = saved(old, new)
    assert report.intervals["2 * a"] == pytest.approx(
        (2 * PIECES[0][0], 2 * PIECES[1][1]), abs=2e-3
    )
    [band] = report.bands
    assert band.lower == pytest.approx([PIECES[0][0], 2 * PIECES[0][0]], abs=2e-3)
    assert band.bands[0].lower_witnesses[:, 0] == pytest.approx(PIECES[0][0], abs=2e-3)
    assert any(region.contains([[-0.95, -0.95]])[0] for region in report.regions)


def test_a_finished_run_keeps_the_witness_of_a_provisional_one(thorough):
    unfinished = thorough.model_copy(update={"provisional": True})
    for runs in ((unfinished, quick(wells(), 1)), (quick(wells(), 1), unfinished)):
        assert saved(*runs).intervals == thorough.intervals
    assert saved(unfinished, thorough).profiles == [thorough]


@pytest.mark.parametrize("excess", [-5e-4, 0, 5e-4, 2e-3])
def test_going_on_keeps_an_end_whose_witness_is_at_the_threshold(excess):
    """The other branch, at b = −1, reaches a little further, and only the witness leads to it."""
    problem = problem_of(lambda a, b: [(b**2 - 1) / 0.1, a / (1 - 0.04 * np.tanh(9 * b))], "ab")
    level = 2 * norm.cdf(Z * np.sqrt(1 + excess)) - 1
    first = quick(problem, {"a": 0, "b": -1}, pid.Threshold.chi_square(level), parameters=["a"])
    ends = first.parameters["a"]
    assert ends.upper.value == pytest.approx(1.04 * Z, rel=2e-3)
    # As in a problem of many parameters, the few points that a result keeps of its pool miss it.
    here = quick(problem, {"a": 0, "b": 1}, parameters=["a"])
    earlier = here.model_copy(update={"parameters": {"a": ends}})
    again = quick(problem, {"a": 0, "b": 1}, parameters=["a"], pool=earlier)
    assert again.intervals["a"] == pytest.approx((-1.04 * Z, 1.04 * Z), rel=1e-3)


@cache
def in_well(well, names, level):
    """Three wells, of which the outer ones are a little higher."""
    problem = problem_of(lambda a, b: [np.sin(2 * a) / 0.2, a / 4, (b - a / 2) / 0.1], "ab")
    at = {"a": well * np.pi / 2, "b": well * np.pi / 4}
    return quick(problem, at, pid.Threshold.chi_square(level), parameters=list(names))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.integers(-1, 1), st.sampled_from(["a", "b", "ab"]), st.sampled_from([0.9, 0.95])
        ),
        min_size=2,
        max_size=4,
    )
)
def test_a_merge_holds_every_stored_point_that_is_not_rejected(runs):
    results = [in_well(*run) for run in runs]
    for report in (pid.Report.of(*results), saved(*results)):
        paths = [each.path for result in report.profiles for each in result.parameters.values()]
        for name, finding in report.parameters.items():
            for item in finding.profiles:
                if report.is_outdated(item.result):
                    continue
                ceiling = item.result.fit.objective + 0.97 * item.profile.threshold
                lows, highs = np.array(item.profile.pieces).T
                for path in paths:
                    values = path.parameters[name][path.objectives <= ceiling, None]
                    assert ((lows - 1e-3 <= values) & (values <= highs + 1e-3)).any(axis=1).all()
