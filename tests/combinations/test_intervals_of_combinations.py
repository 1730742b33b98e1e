"""What is determined of parameters that are not, against scans that share no code with ours."""

import json

import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from scipy import optimize
from small_problems import CHI2, FORMS, T, Z, assert_ends, complex_step, least_squares

import pypesto_identifiability as pid

HOURS = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 18, 24])


def noisy(model, truth, bounds, sigma, scale="log10", seed=1):
    data = model(*truth) + np.random.default_rng(seed).normal(0, sigma, len(model(*truth)))
    problem = pid.model_problem(
        lambda p: model(*p),
        data,
        bounds,
        sigma,
        lambda p: complex_step(model, p),
        scales=dict.fromkeys(bounds, scale),
    )
    return problem, lambda *p: (model(*p) - data) / sigma


def assert_scan(report, name, residuals, of_rest, starts, bounds):
    """`of_rest` gives the parameters from the combination and the rest, which SciPy refits."""
    profile = report.combinations[name].profile
    floor = np.sum(residuals(*report.fit.parameters.values()) ** 2) / 2

    def excess(value):
        def held(logs):
            return residuals(*of_rest(value, *np.exp(logs)))

        fits = (optimize.least_squares(held, np.log(x), bounds=np.log(bounds).T) for x in starts)
        return min(fit.cost for fit in fits) - floor - T

    near = profile.estimate
    assert_ends(profile, *(optimize.brentq(excess, near, near * f) for f in (0.4, 2.5)), share=3e-3)


@pytest.mark.parametrize("scale", ["lin", "log10"])
def test_an_enzyme_far_below_saturation(scale):
    substrate = np.linspace(0.1, 1, 10)
    problem, residuals = noisy(
        lambda vmax, km: vmax * substrate / (km + substrate),
        (200, 100),
        {"Vmax": (0.01, 1e5), "Km": (0.01, 1e4)},
        0.03,
        scale,
    )
    report = pid.analyze(problem, threshold=CHI2)
    assert report.symmetries == []
    assert list(report.combinations) == ["Vmax / Km"]
    found = report.combinations["Vmax / Km"]
    assert (found.exponents, found.exact) == ({"Vmax": 1, "Km": -1}, False)
    assert_scan(report, "Vmax / Km", residuals, lambda r, km: (r * km, km), [[30]], [(0.01, 1e4)])


@pytest.mark.parametrize("seed", [2, 3, 4])
@pytest.mark.parametrize("scale", ["lin", "log10"])
def test_a_ratio_is_closed_where_its_end_presses_on_a_bound_but_would_not_follow_it(scale, seed):
    substrate = np.linspace(0.1, 2, 15)

    def rate(vmax, km):
        return vmax * substrate / (km + substrate)

    def ratio(largest_vmax, largest_km):
        bounds = {"Vmax": (0.01, largest_vmax), "Km": (0.01, largest_km)}
        problem, _ = noisy(rate, (50, 100), bounds, 0.02, scale, seed)
        return pid.analyze(problem, threshold=CHI2).combinations["Vmax / Km"].profile

    tight, wide = ratio(200, 500), ratio(2e4, 5e4)
    assert tight.lower.witness["Vmax"] == pytest.approx(200)
    assert (tight.lower.status, tight.upper.status) == ("crossed", "crossed")
    assert tight.estimate - wide.lower.value < 1.5 * (tight.estimate - tight.lower.value)


def test_a_binding_that_is_over_before_the_first_sample():
    ligand, times = (each.ravel() for each in np.meshgrid([0.3, 1, 3, 10], [1, 2, 4]))

    def bound(koff, kon, total):
        rate = kon * ligand + koff
        return total * kon * ligand / rate * (1 - np.exp(-rate * times))

    bounds = {"koff": (1e-3, 1e4), "kon": (1e-3, 1e3), "total": (0.1, 10)}
    problem, residuals = noisy(bound, (100, 50, 1), bounds, 0.02)
    report = pid.analyze(problem, threshold=CHI2)
    assert list(report.combinations) == ["koff / kon"]
    starts, limits = [[3, 1], [100, 1]], [bounds["kon"], bounds["total"]]
    assert_scan(report, "koff / kon", residuals, lambda r, k, b: (r * k, k, b), starts, limits)


def test_an_oral_dose_gives_clearance_and_volume_over_the_bioavailability():
    def oral(f, ka, cl, v):
        return 300 * f / v * ka / (ka - cl / v) * (np.exp(-cl / v * HOURS) - np.exp(-ka * HOURS))

    bounds = {"F": (0.05, 1), "ka": (0.6, 20), "CL": (0.01, 100), "V": (0.1, 1000)}
    problem, residuals = noisy(oral, (0.7, 1.5, 3, 30), bounds, 0.1)
    report = pid.analyze(problem, threshold=CHI2)
    assert report.symmetries == [{"F": 1, "CL": 1, "V": 1}]
    assert list(report.combinations) == report.ranks[0].groups[0].combinations
    assert {name: each.exact for name, each in report.combinations.items()} == {
        "CL / F": True,
        "V / F": True,
    }
    ka = bounds["ka"]
    assert_scan(
        report, "CL / F", residuals, lambda c, k, v: (1, k, c, v), [[2, 40]], [ka, (1, 1e3)]
    )
    assert_scan(
        report, "V / F", residuals, lambda v, k, c: (1, k, c, v), [[2, 4]], [ka, (0.1, 1e2)]
    )


def test_a_product_of_three_in_practice():
    def residuals(a, b, c):
        return [np.log(a * b / c) / 0.05, np.log(a) / 20, np.log(b) / 20]

    problem = least_squares(residuals, dict.fromkeys("abc", (0.01, 100)), "hessian")
    report = pid.analyze(problem, dict.fromkeys("abc", 1), threshold=CHI2)
    assert list(report.combinations) == ["a * b / c"]
    assert_ends(report.combinations["a * b / c"].profile, np.exp(-0.05 * Z), np.exp(0.05 * Z))


def test_open_parameters_that_are_merely_unrelated_change_nothing():
    def model(a, b, c):
        return np.r_[np.exp(-a * HOURS), HOURS / (b + HOURS), c * HOURS]

    problem, _ = noisy(model, (100, 1e-3, 1e-5), dict.fromkeys("abc", (1e-6, 1e3)), 0.05)
    found, plain = (pid.analyze(problem, threshold=CHI2, combinations=on) for on in (True, False))
    assert set(found.verdicts.values()) == {"practically_non_identifiable"}
    assert found.combinations == {}
    assert found.profiles[0].parameters == plain.profiles[0].parameters
    assert found.cost.gradient_calls == plain.cost.gradient_calls


def test_an_invariant_that_stays_open_is_not_reported():
    problem = least_squares(lambda k, s: [k * s], dict.fromkeys("ks", (0.01, 10)), "terms")
    report = pid.analyze(problem, threshold=CHI2, n_starts=3)
    assert (report.symmetries, report.combinations) == ([{"k": 1, "s": -1}], {})


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("box", [(0.5, 2), (0.99, 1.01), (-3, 3)])
def test_a_product_under_any_objective_and_box(form, box):
    bounds = {"k": (0.2, 0.8) if box[0] > 0 else box, "s": box}
    problem = least_squares(lambda k, s: [(k * s - 0.4) / 0.003], bounds, form)
    report = pid.analyze(problem, {"k": 0.4, "s": 1}, threshold=CHI2)
    assert_ends(report.combinations["k * s"].profile, 0.4 - 0.003 * Z, 0.4 + 0.003 * Z)
    assert list(report.intervals) == ["k", "s"]
    assert report.twins == []


def test_a_sum():
    bounds = dict.fromkeys("ks", (0, 0.3))
    problem = least_squares(lambda k, s: [(k + s - 0.4) / 0.003], bounds, "terms")
    report = pid.analyze(problem, threshold=CHI2, n_starts=3)
    found = report.combinations["k + s"]
    assert (found.exponents, found.weights, found.exact) == ({}, {"k": 1, "s": 1}, True)
    assert_ends(found.profile, 0.4 - 0.003 * Z, 0.4 + 0.003 * Z)
    assert len(report.plot_combinations(axes=Figure()).axes) == 1


@pytest.mark.parametrize(("power", "value"), [(1, 2), (2, 2), (3, -2)])
def test_the_figure_of_a_product_has_each_branch_and_no_line_across_its_pole(power, value):
    bounds = dict.fromkeys("ks", (-10, 10))
    problem = least_squares(lambda k, s: [(k * s**power - value) / 0.1], bounds, "terms")
    report = pid.analyze(problem, threshold=CHI2, n_starts=10)
    [axes] = report.plot_combinations(axes=Figure()).axes
    *ends, points, _ = (line.get_xydata() for line in axes.lines)
    drawn = np.vstack([line[np.isfinite(line[:, 1])] for line in ends])
    assert abs(drawn[:, 0] * drawn[:, 1] ** power - value) == pytest.approx(0.1 * Z, rel=0.01)
    assert {*map(tuple, np.sign(drawn))} == {*map(tuple, np.sign(points))}
    assert not any((line[:-1, 1] * line[1:, 1] < 0).any() for line in ends)


def ridge(sigma=0.1):
    times = np.arange(1.0, 9)
    data = 2 * times + np.random.default_rng(0).normal(0, 0.1, 8)
    bounds = dict.fromkeys("ks", (0.1, 10))
    return pid.model_problem(lambda p: p[0] / p[1] * times, data, bounds, sigma)


@pytest.mark.parametrize(
    "threshold",
    [pid.Threshold.beale(), pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(39))],
    ids=["beale", "bootstrap"],
)
def test_other_thresholds_give_what_the_prediction_gets(threshold):
    problem, fit = ridge("estimate"), {"k": 2, "s": 1, "sigma": 0.1}
    ours = pid.analyze(problem, fit, threshold=threshold).combinations["k / s"].profile
    asked = pid.prediction_profile(problem, fit, pid.Prediction("k / s"), threshold=threshold)
    assert_ends(ours, *asked.intervals["k / s"], share=0.02)


@pytest.fixture(scope="module")
def report():
    return pid.analyze(ridge(), threshold=CHI2, n_starts=3)


def test_every_form_of_the_report_has_it(report, tmp_path):
    lower, upper = report.combinations["k / s"].profile.interval
    said = f"not k and s, but their ratio: k / s ranges from {lower:.4g} to {upper:.4g}."
    assert said in " ".join(str(report).split()).partition("Estimate")[0]
    assert "combinations.png" in [path.name for path in report.save(tmp_path)]
    page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
    assert said in page.select_one("#opening").text
    assert "k / s" in page.select_one("#combination-1").text
    for kind in ("tsv", "md", "tex"):
        assert "k / s" in (tmp_path / f"intervals.{kind}").read_text("utf-8")
    entry = json.loads((tmp_path / "report.json").read_text("utf-8"))["combinations"]["k / s"]
    assert (entry["exponents"], entry["exact"]) == ({"k": 1, "s": -1}, True)
    assert (entry["verdict"], entry["upper"]["value"]) == ("identifiable", upper)
    witness = entry["upper"]["witness"]
    assert witness["k"] / witness["s"] == pytest.approx(upper)
    for file in ("report.json", "report.h5"):
        assert pid.Report.load(tmp_path / file) == report


def test_it_outlives_later_profiles_and_is_replaced_by_its_like(report, tmp_path):
    report.save(tmp_path, formats=[])
    pid.Report.of(pid.parameter_profile(ridge(), report, threshold=CHI2)).save(tmp_path, formats=[])
    assert list(pid.Report.load(tmp_path).combinations) == ["k / s"]
    pid.analyze(ridge(), threshold=CHI2, n_starts=3, seed=1).save(tmp_path, formats=[])
    assert len(pid.Report.load(tmp_path).profiles) == 1


def test_a_witness_of_another_result_withdraws_it():
    def residuals(k, s, u):
        return [(u**2 - 1) / 0.1, (k * s - 3 - 2 * u) / 0.05]

    problem = least_squares(residuals, {"k": (0.01, 100), "s": (0.5, 2), "u": None}, "terms")
    blind = {"threshold": CHI2, "options": pid.TraceOptions(budget=0)}
    one = pid.analyze(problem, {"k": 5, "s": 1, "u": 1}, **blind)
    other = pid.parameter_profile(problem, {"k": 1, "s": 1, "u": -1}, parameters=["u"], **blind)
    assert len(one.combinations["k * s"].profile.pieces) == 1
    assert one.merge(other).combinations == {}
    both = pid.analyze(problem, one.merge(other), **blind)
    assert len(both.combinations["k * s"].profile.pieces) == 2
