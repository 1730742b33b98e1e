"""Published problems against reference intervals, with every witness simulated by pyPESTO alone."""

import copy
import json
from functools import cache

import numpy as np
import pytest
from needs import reference_path
from scipy import stats
from small_problems import CHI2, T, codes, rise_by_pypesto

import pypesto_identifiability as pid


@pytest.fixture(scope="module")
def analyzed(load_benchmark):
    return cache(lambda author: pid.analyze(load_benchmark(author), threshold=CHI2, n_starts=0))


@pytest.mark.parametrize("author", ["Boehm", "Bruno", "Perelson", "Rahman", "Blasi"])
def test_each_end_reaches_the_reference(author, analyzed, load_benchmark, shared):
    [file] = reference_path(shared, "intervals").glob(f"{author}_*")
    reference = json.loads(file.read_text())
    found = analyzed(author).to_dict()
    assert found["fit"]["objective"] == pytest.approx(reference["fit"]["objective"], abs=1e-3)
    rise = rise_by_pypesto(load_benchmark(author), found["fit"]["parameters"])
    for name, expected in reference["parameters"].items():
        width = expected["upper"]["reached"] - expected["lower"]["reached"]
        for side, sign in (("lower", -1), ("upper", 1)):
            end = found["parameters"][name][side]
            assert sign * (expected[side]["reached"] - end["reached"]) <= 0.002 * width
            assert end["status"] == "box" or (end["value"] is None) == (
                expected[side]["value"] is None
            )
            assert end["witness"][name] == end["reached"]
            assert rise(end["witness"]) == pytest.approx(end["statistic"], abs=1e-4)
            assert end["statistic"] <= T + 0.002
            assert end["value"] is None or end["statistic"] >= T - 0.002


def test_boehm(analyzed):
    report = analyzed("Boehm")
    open_sides = {name: (i.lower is None, i.upper is None) for name, i in report.intervals.items()}
    assert {name: sides for name, sides in open_sides.items() if any(sides)} == {
        "k_exp_hetero": (True, False),
        "k_imp_homo": (False, True),
    }
    assert list(report.verdicts.values()).count("identifiable") == 7
    assert set(report.ranks[0].verdicts.values()) == {"identifiable"}
    assert report.cost.gradient_calls <= 700
    advice = {name: [n.code for n in p.advice] for name, p in report.profiles[0].parameters.items()}
    assert "may_be_zero" in advice["k_exp_hetero"]
    assert "may_be_large" in advice["k_imp_homo"]


def test_armistead_determines_a_ratio_of_two_open_rates(load_benchmark):
    report = pid.analyze(load_benchmark("Armistead"), threshold=CHI2)
    ratio = report.combinations["k00 / k0"]
    assert not ratio.exact
    assert ratio.profile.interval == pytest.approx((2.18e-4, 2.62e-4), rel=0.01)


@pytest.mark.parametrize("author", ["Boehm", "Bruno", "Perelson", "Rahman"])
def test_no_scaling_is_invented(author, analyzed):
    assert analyzed(author).symmetries == []


def test_beale_refuses_boehms_three_sigmas(load_benchmark):
    with pytest.raises(pid.InputError, match=r"vary independently.*chi_square.*bootstrap"):
        pid.analyze(load_benchmark("Boehm"), threshold=pid.Threshold.beale())


def test_beale_reads_perelson_on_its_log_scale(load_benchmark, analyzed):
    # With one estimated σ, Beale's interval is the χ² one at a higher level.
    problem, fit = load_benchmark("Perelson"), analyzed("Perelson").fit.parameters
    beale = pid.parameter_profile(problem, fit, threshold=pid.Threshold.beale())
    level = stats.chi2.cdf(16 * np.log1p(stats.f.ppf(0.95, 1, 14) / 14), 1)
    same = pid.parameter_profile(problem, fit, threshold=pid.Threshold.chi_square(level))
    assert list(beale.intervals) == ["c", "delta"]
    for name, interval in beale.intervals.items():
        assert tuple(interval) == pytest.approx(tuple(same.intervals[name]), rel=2e-4)


def test_boehms_bootstrap_takes_few_simulations(load_benchmark, analyzed):
    threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(19))
    found = pid.parameter_profile(
        load_benchmark("Boehm"),
        analyzed("Boehm").fit.parameters,
        threshold=threshold,
        # Without the search, which the high thresholds of so few replicates prolong.
        options=pid.TraceOptions(budget=0),
    )
    assert not any("replicates_failed" in codes(profile) for profile in found.parameters.values())
    assert found.cost.gradient_calls <= 5 * 9 * 19


def test_a_refused_step_of_a_prediction_is_not_repeated(load_benchmark, analyzed):
    area, options = pid.Prediction("auc(pSTAT5A_rel, 0, 240)"), pid.TraceOptions(budget=0)
    problem, fit = load_benchmark("Boehm"), analyzed("Boehm").fit.parameters
    found = pid.prediction_profile(problem, fit, area, threshold=CHI2, options=options)
    assert list(found.verdicts.values()) == ["identifiable"]
    assert found.cost.gradient_calls <= 150


def test_boehms_bands(load_benchmark, analyzed):
    problem, fit = load_benchmark("Boehm"), analyzed("Boehm").fit.parameters
    times = np.unique(problem.objective.edatas[0].get_timepoints())
    found = pid.confidence_band(problem, fit, times=times, threshold=CHI2)
    assert (len(found.bands), len(times)) == (3, 16)
    assert found.cost.gradient_calls <= 10 * 2 * 3 * 16
    objective, rise = (
        copy.deepcopy(problem.objective),
        rise_by_pypesto(problem, found.fit.parameters),
    )
    for band in found.bands:
        column = objective.amici_model.get_observable_ids().index(band.output)
        for ends, witnesses, statuses in (
            (band.lower, band.lower_witnesses, band.lower_status),
            (band.upper, band.upper_witnesses, band.upper_status),
        ):
            assert set(statuses[1:]) == {"crossed"}
            for row, witness in list(enumerate(witnesses))[1:]:
                simulated = objective(np.log10(witness), return_dict=True)["rdatas"][0].y
                assert simulated[row, column] == pytest.approx(ends[row], rel=1e-5)
                assert rise(dict(zip(fit, witness, strict=True))) == pytest.approx(T, abs=0.003)
