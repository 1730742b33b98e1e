"""`check_fit`. benchmarks/adequacy.py measures the same rates on more data sets."""

import checks_cases as cases
import numpy as np
import pypesto
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypesto.objective import AggregatedObjective, NegLogParameterPriors
from pypesto.objective.priors import get_parameter_prior_dict
from scipy import stats
from small_problems import CHI2, least_squares

import pypesto_identifiability as pid
from pypesto_identifiability.records.diagnosis import leading_misfits


def checks(case, argument, count):
    return [pid.check_fit(*case(np.random.default_rng(seed), argument)) for seed in range(count)]


def leading(check):
    return [(str(misfit.fault), misfit.observable) for misfit in leading_misfits(check)]


@pytest.mark.parametrize(
    ("case", "argument"),
    [
        (cases.right, 0.3),
        (cases.short, "estimate"),
        (cases.short, None),
        (cases.laplace, "estimate"),
        (cases.poisson, None),
        (cases.overdispersed, "negative_binomial"),
        (cases.censored, "estimate"),
    ],
)
def test_a_right_model_has_uniform_p_values(case, argument):
    found = checks(case, argument, 40)
    assert stats.kstest([check.p_value for check in found], "uniform").pvalue > 0.01
    assert all(check.adequate == (check.p_value > 0.05) for check in found)


@pytest.mark.parametrize("sigma", [0.3, "estimate"])
@pytest.mark.parametrize(
    ("case", "faults"),
    [
        (cases.second_exponential, {"trend", "runs"}),
        (cases.proportional_noise, {"spread"}),
        (cases.outlier, {"outlier"}),
    ],
)
def test_a_plain_fault_is_found_and_mostly_named(case, faults, sigma):
    found = checks(case, sigma, 10)
    assert not any(check.adequate for check in found)
    assert sum(leading(check)[0][0] in faults for check in found) >= 7


def test_an_outlier_is_placed_and_the_pattern_that_it_causes_is_not_reported():
    times, series = np.tile(cases.TIMES, 2), ["left"] * 24 + ["right"] * 24
    data = cases.curve(times) + 0.1 * np.random.default_rng(0).normal(size=48)
    data[25] -= 4
    check = pid.check_fit(*cases.decay(data, times, sigma=0.1, series=series))
    assert [(m.fault, m.observable, m.time) for m in check.misfits] == [("outlier", "right", 25)]
    assert "right at row 25" in str(check).replace("\n", " ")
    assert check.to_dataframe()["residual"].idxmin() == 25


def test_a_sigma_that_is_too_small_is_no_pattern_and_one_too_large_no_misfit():
    small, large = (pid.check_fit(*cases.right(np.random.default_rng(1), s)) for s in (0.1, 1.5))
    assert [misfit.fault for misfit in small.misfits] == ["excess"]
    residuals = small.series[0].residuals
    assert small.misfits[0].size == pytest.approx(np.sqrt(residuals @ residuals / 22), rel=1e-3)
    assert large.adequate
    assert large.overstated == {"data": pytest.approx(small.misfits[0].size / 15, rel=1e-3)}


def test_replicates_show_a_lack_of_fit_that_has_no_smooth_shape():
    rng, times = np.random.default_rng(2), np.tile(np.arange(8.0), 3)
    data = cases.curve(times) + 0.5 * (-1) ** times + 0.1 * rng.normal(size=24)
    assert (
        leading(pid.check_fit(*cases.decay(data, times, sigma="estimate")))[0][0] == "lack_of_fit"
    )


def test_rows_in_any_order_show_a_wrong_curve():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 40)
    data = x**2 + 0.5 * rng.normal(size=40)
    problem = pid.model_problem(lambda p: p[0] + p[1] * x, data, {"a": (-9, 9), "b": (0, 9)})
    assert leading(pid.check_fit(problem, {"a": 0, "b": 1})) == [("curvature", "data")]


def test_poisson_is_refuted_by_overdispersed_counts():
    check = pid.check_fit(*cases.overdispersed(np.random.default_rng(0), "poisson"))
    assert not check.adequate
    assert "negative binomial" in " ".join(str(check).split())


def test_a_prior_that_holds_the_fit_away_from_the_data_shows():
    problem, guess = cases.right(np.random.default_rng(1), 0.3)
    prior = NegLogParameterPriors([get_parameter_prior_dict(1, "normal", [1.0, 0.001], "log10")])
    objective = AggregatedObjective([problem.objective, prior])
    held = pypesto.Problem(
        objective, problem.lb, problem.ub, x_names=problem.x_names, x_scales=problem.x_scales
    )
    assert pid.check_fit(problem, guess).adequate
    assert not pid.check_fit(held, guess | {"k": 1.0}).adequate


@pytest.mark.parametrize("sigma", [0.3, "estimate", None])
def test_data_without_noise_raise_no_alarm(sigma):
    assert pid.check_fit(*cases.decay(cases.curve(), sigma=sigma)).adequate


def test_a_fit_that_leaves_no_residuals_has_no_verdict():
    check = pid.check_fit(*cases.decay([9.0, 4.0], np.array([0.0, 2.0]), sigma=0.3))
    assert (check.adequate, check.p_value, check.tests) == (None, None, 0)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.sampled_from([1e-2, 1e2]))
def test_the_verdict_does_not_depend_on_the_units(seed, unit):
    data = cases.curve() + 0.3 * np.random.default_rng(seed).normal(size=24)
    one, other = (
        pid.check_fit(*cases.decay(f * data, amount=10 * f, sigma=0.3 * f)) for f in (1, unit)
    )
    assert other.p_value == pytest.approx(one.p_value, abs=2e-3)


def test_an_objective_without_rows_is_refused_and_analyze_goes_on():
    problem = least_squares(lambda a: [a - 1], {"a": None}, "gradient")
    with pytest.raises(pid.InputError, match="needs the single measurements"):
        pid.check_fit(problem, {"a": 0})
    assert pid.analyze(problem, {"a": 0}, threshold=CHI2).check is None


def test_a_report_opens_with_the_misfit_and_keeps_it(tmp_path):
    data = 6 * np.exp(-2 * cases.TIMES) + 4 * np.exp(-0.2 * cases.TIMES)
    problem, guess = cases.decay(data, sigma=0.1, series=["<plasma>"] * 24)
    report = pid.analyze(problem, guess, threshold=CHI2)
    assert report.check.p_value == pid.check_fit(problem, guess).p_value
    text = " ".join(str(report).split())
    assert text.index("do not describe the data") < text.index("<plasma>") < text.index("Estimate")
    report.save(tmp_path)
    assert pid.Report.load(tmp_path).check == report.check
    assert str(report.check) == str(pid.check_fit(problem, guess))
    assert len(report.check.plot().axes) == 3
    assert "problem" not in report.to_dict()["check"]
    opening = (tmp_path / "report.html").read_text(encoding="utf-8").partition("<nav")[0]
    assert "do not describe the data" in opening
    assert "&lt;plasma&gt;" in opening


def test_the_plot_has_three_panels_of_every_residual(load_example):
    problem = load_example("two_doses")
    check = pid.check_fit(problem, pid.fit(problem, 0))
    assert check.adequate
    assert {series.condition for series in check.series} == {"low", "high"}
    residuals = np.sort(check.to_dataframe()["residual"])
    assert np.mean(residuals**2) == pytest.approx(1, abs=1e-2)
    axes = check.plot().axes
    assert len(axes) == 3
    for ax in axes:
        assert np.sort(ax.lines[-1].get_ydata()) == pytest.approx(residuals)


def test_an_observable_that_its_overrides_split_is_checked_as_one(load_benchmark):
    problem = load_benchmark("Fiedler")
    nominal = 10 ** problem.x_guesses[0]
    ids = problem.get_reduced_vector(problem.x_names)
    check = pid.check_fit(problem, dict(zip(ids, nominal, strict=True)))
    assert {series.observable for series in check.series} == {"pErk", "pMek"}
    assert sum(series.residuals.size for series in check.series) == 72
