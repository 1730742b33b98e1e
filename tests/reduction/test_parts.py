"""A step that switches off a part of the model, and what the criteria count."""

import dosing
import numpy as np
import pypesto
import pytest
from scipy import stats
from small_problems import CHI2, T, complex_step

import pypesto_identifiability as pid

QUICK = {"threshold": CHI2, "n_starts": 3, "options": pid.TraceOptions(budget=0.1)}
T2, T3 = stats.chi2.ppf(0.95, [2, 3]) / 2


def said(result):
    return " ".join(str(result).split())


def squares_of(residuals, bounds, form="terms"):
    """½ Σ r², which may also be asked for at a 0 below the bounds."""
    if form == "terms":
        return pid.model_problem(lambda p: residuals(*p), np.zeros(3), bounds, 1.0)
    objective = pypesto.Objective(fun=lambda p: np.sum(np.square(residuals(*p))) / 2)
    return pypesto.Problem(objective, *np.transpose(list(bounds.values())), x_names=list(bounds))


def saturating(cost, form="terms", lower=0.0):
    """The part is h · k / (1 + k) beside h / 5. Without it the objective rises by `cost`."""
    size = np.sqrt(2 * cost / (1 + 1 / 25))

    def residuals(h, k, b):
        return [h * k / (1 + k) - size * 100 / 101, (h - size) / 5, 10 * (b - 1)]

    problem = squares_of(residuals, {"h": (lower, 9), "k": (0.01, 100), "b": (-3, 3)}, form)
    return problem, (size**2 * ((100 / 101) ** 2 + 1 / 25)) / 2


@pytest.mark.parametrize("form", ["terms", "values"])
@pytest.mark.parametrize("cost", [0.4, 2.6])
def test_a_part_goes_whole_under_the_threshold_of_its_size(form, cost):
    problem, rise = saturating(cost, form)
    reduction = pid.reduce(problem, **QUICK)
    [step] = reduction.steps
    assert (step.parameter, step.value, list(step.removed)) == ("h", 0, ["k"])
    assert (step.ground, step.degrees_of_freedom) == ("switches_off", 2)
    assert (reduction.statistic, reduction.threshold) == pytest.approx((rise, T2), abs=1e-3)
    assert (list(reduction.fixed), list(reduction.report.intervals)) == (["h", "k"], ["b"])
    # At the higher cost the profile of h alone rejects 0.
    assert (reduction.full.intervals["h"].lower is None) == (rise < T)
    assert "With h fixed, and k removed, the data determine 1 of 1 parameter." in said(reduction)
    full, reduced = reduction.comparison.models.values()
    assert reduced.aic - full.aic == pytest.approx(2 * rise - 4, abs=1e-2)


def test_a_part_that_the_data_need_stays_and_its_bound_counts_as_an_estimate(tmp_path):
    reduction = pid.reduce(saturating(3.4)[0], **QUICK)
    assert (reduction.fixed, reduction.threshold) == ({"k": 100}, pytest.approx(T))
    reduction.save(tmp_path, formats=[])
    stored = {"full": pid.Report.load(tmp_path / "full"), "reduced": pid.Report.load(tmp_path)}
    for comparison in (reduction.comparison, pid.compare(stored)):
        full, reduced = comparison.models.values()
        assert (reduced.n_parameters, reduced.chosen_by_data) == (2, ["k"])
        assert (reduced.aic, reduced.bic) == pytest.approx((full.aic, full.bic), abs=1e-3)
        assert "The criteria of reduced count k as estimated" in said(comparison)


def test_a_protected_parameter_keeps_its_part():
    reduction = pid.reduce(saturating(2.6)[0], **QUICK, protect=["k"])
    assert reduction.fixed.get("h") != 0
    assert list(reduction.report.intervals) == ["k", "b"]


def test_a_known_limit_above_0_switches_nothing_off():
    problem = saturating(2.6, lower=0.01)[0]
    assert "h" not in pid.reduce(pid.variant(problem, known_limits="h"), **QUICK).fixed


def test_a_fraction_switches_off_the_other_way_at_its_known_limit():
    def residuals(f, k, b):
        return [9 * (1 - f) * k / (1 + k) - 2.2, (9 * (1 - f) - 2.2) / 5, 10 * (b - 1)]

    problem = squares_of(residuals, {"f": (0, 1), "k": (0.01, 100), "b": (-3, 3)})
    [step] = pid.reduce(pid.variant(problem, known_limits="f"), **QUICK).steps
    assert (step.parameter, step.value, list(step.removed)) == ("f", 1, ["k"])
    assert step.statistic == pytest.approx(2.2**2 * 1.04 / 2, abs=1e-2)


def test_what_has_no_effect_or_hardly_any_adds_no_degree_of_freedom():
    def residuals(h, weak, idle, b):
        return [h - np.sqrt(5), 1e-3 * weak, 10 * (b - 1) + 0 * idle]

    bounds = {"h": (0, 9), "weak": (1, 2), "idle": (-3, 3), "b": (-3, 3)}
    reduction = pid.reduce(squares_of(residuals, bounds), **QUICK)
    assert (set(reduction.fixed), reduction.threshold) == ({"weak", "idle"}, pytest.approx(T))


def test_the_size_of_a_part_leaves_out_what_is_redundant():
    def residuals(h, k, s, b):
        share = k * s / (1 + k * s)
        return [h * share - 2.6, (h - 2.6) / 5, 10 * (b - 1)]

    bounds = {"h": (0, 9), "k": (0.1, 100), "s": (0.1, 100), "b": (-3, 3)}
    assert T2 < 2.6**2 * 1.04 / 2 < T3
    reduction = pid.reduce(squares_of(residuals, bounds), **QUICK)
    assert "h" not in reduction.fixed


def test_beale_takes_the_f_law_of_the_parts_size():
    times = np.linspace(0, 4, 14)
    data = 1 + np.tile([0.1, -0.1], 7)
    bounds = {"h": (0, 9), "k": (0.5, 20), "b": (-9, 9)}
    problem = pid.model_problem(lambda p: p[0] * np.exp(-p[1] * times) + p[2], data, bounds)
    reduction = pid.reduce(problem, **QUICK | {"threshold": pid.Threshold.beale()})
    assert list(reduction.steps[0].removed) == ["k"]
    expected = reduction.full.fit.objective * 2 / 11 * stats.f.ppf(0.95, 2, 11)
    assert reduction.threshold == pytest.approx(expected, rel=1e-4)


def test_under_beale_the_whole_model_may_go_and_leave_only_the_noise():
    times, data = np.linspace(0, 4, 14), np.tile([-0.1, 0.1], 7)
    bounds = {"h": (0, 9), "k": (0.5, 20)}
    problem = pid.model_problem(lambda p: p[0] * np.exp(-p[1] * times), data, bounds, "estimate")
    reduction = pid.reduce(problem, threshold=pid.Threshold.beale(), n_starts=3)
    assert reduction.fixed["h"] == 0
    assert reduction.report.fit.parameters == pytest.approx({"sigma": 0.1}, rel=1e-3)
    assert "With h fixed, and k removed, only the noise is estimated." in said(reduction)


def two_compartments(shared):
    """Theophylline with a peripheral compartment, as a sum of exponentials for each dose."""
    doses, samples = dosing.records(shared)
    subject = np.searchsorted(dosing.SUBJECTS, samples.ID)
    times, amounts = (doses[key].to_numpy().reshape(4, -1)[subject] for key in ("TIME", "AMT"))
    since = np.maximum(samples.TIME.to_numpy()[:, None] - times, 0)
    weight, measured = samples.WT.to_numpy() / 70, samples.DV.to_numpy()

    def objective(*p):
        (clearance, volume, flow, peripheral, s_add, s_prop), ka = p[4:], np.array(p[:4])[subject]
        k10, k12, k21 = clearance / volume, flow / volume, flow / peripheral
        total = k10 + k12 + k21
        fast = (total + np.sqrt(total**2 - 4 * k10 * k21)) / 2
        slow, central = k10 * k21 / fast, 0
        for rate, other in ((fast, slow), (slow, fast)):
            bateman = np.exp(-rate * since) - np.exp(-ka[:, None] * since)
            central += (k21 - rate) / (other - rate) * ka / (ka - rate) * (bateman * amounts).sum(1)
        mean = central / (volume * weight)
        variance = s_add**2 + (s_prop * mean) ** 2
        return np.sum((mean - measured) ** 2 / variance + np.log(2 * np.pi * variance)) / 2

    bounds = {f"ka_{each}": (0.1, 20) for each in dosing.SUBJECTS}
    bounds |= {"CL": (0.1, 30), "V": (3, 300), "Q": (0.001, 100), "V2": (0.1, 1000)}
    bounds |= {"s_add": (0.01, 10), "s_prop": (0.001, 1)}
    return pypesto.Problem(
        pypesto.Objective(
            fun=lambda x: objective(*10**x),
            grad=lambda x: complex_step(objective, 10**x) * 10**x * np.log(10),
        ),
        *np.log10(list(bounds.values())).T,
        x_names=list(bounds),
        x_scales=["log10"] * len(bounds),
        x_guesses=np.log10([[1.5, 1.5, 1.5, 1.5, 3, 30, 1, 50, 1, 0.1]]),
    )


def test_theophylline_loses_its_second_compartment(shared):
    reduction = pid.reduce(two_compartments(shared), **QUICK)
    first = reduction.steps[0]
    assert (first.parameter, first.value, list(first.removed)) == ("Q", 0, ["V2"])
    assert reduction.report.fit.objective == pytest.approx(125.929, abs=0.01)
    assert reduction.report.intervals["CL"] == pytest.approx((2.7578, 3.2261), rel=0.01)
    assert reduction.determined_by_fixing == ["CL"]
