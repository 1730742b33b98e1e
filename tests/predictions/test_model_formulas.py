"""Formulas of compiled models, against closed forms and independent computations."""

import copy
import json
from collections import Counter

import numpy as np
import pytest
from needs import reference_path
from scipy import linalg, optimize
from small_problems import CHI2, assert_ends, worked_example

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.predictor import make_predictor
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.api.run import StageRunner
from pypesto_identifiability.core.likelihood.likelihood import Purpose


@pytest.fixture(scope="module")
def series(load_example):
    problem = load_example("dose_series")
    return problem, pid.fit(problem, n_starts=0)


def rates(p, dose):
    on, off, uptake, back = p["k_on"] * dose, p["k_off"], p["k_int"], p["k_rec"]
    return np.array([[-on, off, back], [on, -off - uptake, 0], [0, uptake, -back]])


def states(p, dose, time, start=(1, 0, 0)):
    return linalg.expm(rates(p, dose) * time) @ start


def top_time(p, dose):
    return optimize.brentq(lambda t: (rates(p, dose) @ states(p, dose, t))[1], 0, 10, xtol=1e-14)


def half_dose(p):
    """At steady state the signal is a hyperbola in the dose."""
    constant = (p["k_off"] + p["k_int"]) / (p["k_on"] * (1 + p["k_int"] / p["k_rec"]))
    return constant * 1000 / (2 * constant + 1000)


def fold_change(p):
    return states(p, 10, 5)[1] / states(p, 1, 5)[1]


def area(p, dose, end):
    bordered = np.block([[rates(p, dose), np.zeros((3, 1))], [np.array([[0, 1, 0, 0]])]])
    return linalg.expm(bordered * end)[3, 0]


def test_the_boarding_schools_formulas(shared, load_example):
    expected = worked_example(shared, "boarding_school")
    predictions = list(map(pid.Prediction, expected["formulas"]))
    found = pid.prediction_profile(
        load_example("boarding_school"), expected["fit"], predictions, threshold=CHI2
    )
    for formula, ends in expected["formulas"].items():
        assert found.intervals[formula] == pytest.approx(ends, abs=0.003 * np.ptp(ends))


def test_an_ec50_and_a_fold_change(series):
    truths = {
        "ec50(signal, dose, 0, 1000, inf)": half_dose,
        "at(signal, 5, dose_10) / at(signal, 5, dose_1)": fold_change,
    }
    twins = [pid.Prediction(truth, label=formula) for formula, truth in truths.items()]
    found, expected = (
        pid.prediction_profile(*series, each, threshold=CHI2)
        for each in (list(map(pid.Prediction, truths)), twins)
    )
    for formula in truths:
        assert_ends(found.predictions[formula], *expected.intervals[formula])


TRUTHS = [
    (pid.Prediction("log(2) / k_int"), lambda p: np.log(2) / p["k_int"]),
    (pid.Prediction("k_on * dose", condition="dose_3"), lambda p: 3 * p["k_on"]),
    (pid.Prediction("surface", 4, set={"dose": 7}), lambda p: states(p, 7, 4)[:2].sum()),
    (pid.Prediction("binding", 4, set={"dose": 7}), lambda p: 7 * p["k_on"] * states(p, 7, 4)[0]),
    (pid.Prediction("auc(signal, 0, 30, dose_3)"), lambda p: p["scale"] * area(p, 3, 30)),
    (
        pid.Prediction("auc(uptake, 0, time)", 9, set={"dose": 2}),
        lambda p: p["k_int"] * area(p, 2, 9),
    ),
    (pid.Prediction("peak_time(signal, 0, 60, dose_10)"), lambda p: top_time(p, 10)),
    (pid.Prediction("peak(active, 0, 60, dose_10)"), lambda p: states(p, 10, top_time(p, 10))[1]),
    (pid.Prediction("trough(free, 0, 3, dose_1)"), lambda p: states(p, 1, 3)[0]),
    (
        pid.Prediction("time_to(internal, 0.2, 0, 60, dose_3)"),
        lambda p: optimize.brentq(lambda t: states(p, 3, t)[2] - 0.2, 0, 60, xtol=1e-14),
    ),
    (pid.Prediction("ec50(active, dose, 0, 1000, inf)"), half_dose),
    (
        pid.Prediction("ec50(active, dose, 0, 30, 2)"),
        lambda p: optimize.brentq(lambda d: 2 * states(p, d, 2)[1] - states(p, 30, 2)[1], 0, 30),
    ),
    (pid.Prediction("active / at(active, 5, dose_1)", 5, set={"dose": 10}), fold_change),
    (
        pid.Prediction("signal", 6, set={"dose": 2, "internal": 4, "k_int": 0, "k_rec": "k_off"}),
        lambda p: p["scale"] * states(p | {"k_int": 0, "k_rec": p["k_off"]}, 2, 6, (1, 0, 4))[1],
    ),
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("purpose", [Purpose.REPORT, Purpose.REFINE])
def test_values_and_gradients_against_the_matrix_exponential(series, seed, purpose):
    estimation = read_problem(series[0])
    x = series[0].x_guesses[0] + np.random.default_rng(seed).uniform(-0.15, 0.15, 5)
    before = estimation.likelihood.evaluate(x, True)
    predictor = make_predictor(estimation, [each for each, _ in TRUTHS])
    values, slopes = predictor.evaluate(x, range(len(TRUTHS)), True, purpose)
    for value, slope, (prediction, truth) in zip(values, slopes, TRUTHS, strict=True):
        up, down = ([truth(estimation.by_id(y)) for y in x + h * np.eye(5)] for h in (1e-5, -1e-5))
        # AMICI's test of a steady state is a hundred times looser than its steps.
        share = 1e-4 if "inf" in prediction.name else 3e-6
        assert value == pytest.approx(truth(estimation.by_id(x)), rel=share), prediction.name
        assert slope == pytest.approx(np.subtract(up, down) / 2e-5, abs=20 * share * value), (
            prediction.name
        )
    after = estimation.likelihood.evaluate(x, True)
    assert (after.value, *after.gradient) == (before.value, *before.gradient)


def test_the_time_above_a_level_moves_with_its_crossings(series):
    def truth(x):
        p = estimation.by_id(x)
        top = top_time(p, 10)
        rise, fall = (
            optimize.brentq(lambda t: states(p, 10, t)[1] - 0.4, *ends)
            for ends in ((0, top), (top, 60))
        )
        return fall - rise

    estimation, x = read_problem(series[0]), series[0].x_guesses[0]
    predictor = make_predictor(estimation, [pid.Prediction("auc(active > 0.4, 0, 60, dose_10)")])
    values, slopes = predictor.evaluate(x, [0], True, Purpose.REFINE)
    assert values[0] == pytest.approx(truth(x), rel=1e-6)
    assert slopes[0] == pytest.approx(optimize.approx_fprime(x, truth, 1e-6), rel=1e-3, abs=1e-3)


def test_no_grid_shows_in_a_peak_time(series):
    estimation = read_problem(series[0])
    predictor = make_predictor(estimation, [pid.Prediction("peak_time(signal, 0, 1000, dose_10)")])
    for shift in np.linspace(0, 0.5, 40):
        x = series[0].x_guesses[0] + [shift, 0, 0, 0, 0]
        found = predictor.evaluate(x, [0], False, Purpose.REPORT)[0]
        assert found == pytest.approx(top_time(estimation.by_id(x), 10), rel=1e-5)


def test_many_predictions_share_one_solve_for_each_condition(series, monkeypatch):
    estimation, solves = read_problem(series[0]), []
    runner = estimation.amici.runner
    run = runner.run
    monkeypatch.setattr(runner, "run", lambda *given: solves.append(given[3]) or run(*given))
    formulas = ["signal", "active / surface", "at(free, time / 2)", "auc(free, 0, time)"]
    predictions = [
        pid.Prediction(formula, time, condition=condition)
        for formula in formulas
        for time in range(1, 11)
        for condition in ("dose_1", "dose_3")
    ]
    predictor, x = make_predictor(estimation, predictions), series[0].x_guesses[0]
    predictor.evaluate(x, range(60), True, Purpose.REPORT)
    assert solves == [True, True]
    predictor.evaluate(x, range(80), True, Purpose.REPORT)
    assert sum(solves) == 4


def test_a_ratio_that_the_model_fixes_is_constant(load_example):
    problem = load_example("two_doses")
    ratios = [f"{f}(plasma, 0, 24, high) / {f}(plasma, 0, 24, low)" for f in ("auc", "peak_time")]
    found = pid.prediction_profile(
        problem, pid.fit(problem, 0), list(map(pid.Prediction, ratios)), threshold=CHI2
    )
    assert list(found.verdicts.values()) == ["constant", "constant"]
    assert [each.estimate for each in found.predictions.values()] == pytest.approx([2, 1], rel=1e-5)


@pytest.mark.parametrize(
    ("prediction", "cause"),
    [
        (pid.Prediction("auc(activ, 0, 1, dose_1)"), "Did you mean 'active'"),
        (pid.Prediction("auc(active, 0, 1, dose_5)"), "no condition 'dose_5'"),
        (pid.Prediction("auc(active, 0, 1)"), "needs a condition.*dose_0_1"),
        (pid.Prediction("dose * k_on"), "needs a condition"),
        (pid.Prediction("active / free", condition="dose_1"), "needs a time"),
        (pid.Prediction("active", 1, set={"Dose": 1}), "Did you mean 'dose'"),
        (pid.Prediction("active", 1, set={"surface": 1}), "no parameter or initial value"),
        (pid.Prediction("active", 1, set={"dose": "k_on"}), "a number only"),
        (pid.Prediction("at(active, 1, dose_1)", set={"dose": 2}), "would change nothing"),
        (pid.Prediction("ec50(active, doze, 0, 1, 5)"), "Did you mean 'dose'"),
        (pid.Prediction("auc(active, -1, 1, dose_1)"), "at the fit.*before the start"),
        (pid.Prediction("time_to(active, 2, 0, 60, dose_1)"), "at the fit.*never passes 2"),
    ],
)
def test_what_cannot_be_predicted(series, prediction, cause):
    with pytest.raises(pid.InputError, match=cause):
        pid.prediction_profile(*series, prediction, threshold=CHI2)


def test_a_band_over_the_dose(series, tmp_path):
    doses, over = [0, 0.5, 3, 100], {"over": "dose", "threshold": CHI2}
    found = pid.confidence_band(*series, "signal", values=doses, time=5, **over)
    twin = pid.confidence_band(
        *series, lambda p, dose: p["scale"] * states(p, dose, 5)[1], values=doses, **over
    )
    for edge in ("lower", "upper"):
        assert (
            abs(getattr(found, edge) - getattr(twin, edge)) <= 0.003 * (twin.upper - twin.lower)
        ).all()
    [band] = found.bands
    assert (band.title, band.values.tolist()) == ("signal at time 5", doses)
    assert sorted(each.times.item() for each in band.data) == [0.1, 0.3, 1, 3, 10, 30]
    ax = found.plot().axes[0]
    assert (ax.get_xlabel(), ax.get_xscale()) == ("dose (0 drawn at 0.01)", "log")
    assert found.to_dataframe().value.tolist() == doses
    pid.Report.of(found).save(tmp_path)
    assert pid.Report.load(tmp_path).bands[0].bands == found.bands


def test_a_changed_condition_in_another_process(series):
    predictions = [pid.Prediction("peak(signal, 0, 9)", set={"dose": 5, "free": 2})]
    here, there = (
        pid.prediction_profile(*series, predictions, threshold=CHI2, engine=engine).intervals
        for engine in (None, pid.ProcessEngine(2))
    )
    assert here == there


def test_boehms_default_times_follow_its_curves(shared, load_benchmark):
    problem = load_benchmark("Boehm")
    reference = next(reference_path(shared, "intervals").glob("Boehm*.json"))
    fit = json.loads(reference.read_text())["fit"]["parameters"]
    found = pid.confidence_band(problem, fit, "pSTAT5A_rel", threshold=CHI2)
    objective = copy.deepcopy(problem.objective)
    assert set(objective.edatas[0].get_timepoints()) <= set(found.times)
    fine = np.linspace(0, 240, 2000)
    dense = objective.set_custom_timepoints(timepoints_global=fine)
    x = np.log10(list(found.fit.parameters.values()))
    column = objective.amici_model.get_observable_ids().index("pSTAT5A_rel")
    curve = dense(x, return_dict=True)["rdatas"][0].y[:, column]
    assert abs(np.interp(fine, found.times, found.bands[0].estimate) - curve).max() < 0.01 * np.ptp(
        curve
    )


def test_rules_and_fluxes_are_amicis(load_benchmark):
    problem = load_benchmark("Boehm")
    x, objective = problem.x_guesses[0], copy.deepcopy(problem.objective)
    simulated, names = (
        objective(x, return_dict=True)["rdatas"][0],
        objective.amici_model.get_expression_ids(),
    )
    columns = [i for i, name in enumerate(names) if name.startswith(("flux_", "BaF3"))]
    predictions = [pid.Prediction(names[i], simulated.ts[10]) for i in columns]
    found = make_predictor(read_problem(problem), predictions).evaluate(
        x, range(len(columns)), False, Purpose.REPORT
    )
    assert len(columns) == 10
    assert found[0] == pytest.approx(simulated.w[10, columns], rel=1e-5)


@pytest.mark.parametrize(
    "formula",
    ["auc(#, 0, 240)", "peak(#, 0, 240)", "peak_time(#, 0, 240)", "at(# / pSTAT5B_rel, 60)"],
)
def test_an_end_of_boehms_takes_few_gradients(load_benchmark, monkeypatch, formula):
    problem, run, traced = load_benchmark("Boehm"), StageRunner.run, Counter()

    def counted(self, stage, *arguments, **more):
        before = self.owner.task_cost.gradient_calls
        found = run(self, stage, *arguments, **more)
        traced[stage] += self.owner.task_cost.gradient_calls - before
        return found

    fit, asked = pid.fit(problem, 0), pid.Prediction(formula.replace("#", "pSTAT5A_rel"))
    monkeypatch.setattr(StageRunner, "run", counted)
    found = pid.prediction_profile(problem, fit, asked, threshold=CHI2)
    assert found.verdicts[asked.name] == "identifiable"
    assert 0 < traced["Profiles"] <= 2 * 15
