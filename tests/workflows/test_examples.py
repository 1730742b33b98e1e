"""The example problems, compiled by AMICI, against SciPy."""

import copy
import shutil

import numpy as np
import pytest
from pypesto.engine import MultiProcessEngine, MultiThreadEngine
from scipy.integrate import odeint
from small_problems import CHI2, T, assert_ends, rise_by_pypesto, worked_example

import pypesto_identifiability as pid


def edited(examples, name, folder, **changes):
    """An example with some text of its tables replaced, or added to their end."""
    shutil.copytree(examples / name, folder / name)
    for table, (old, new) in changes.items():
        path = folder / name / f"{table}.tsv"
        path.write_text(path.read_text().replace(old, new) if old else path.read_text() + new)
    return pid.load_petab(folder / name / "problem.yaml")


def outbreak(p, times):
    def rates(_, y):
        return [-p["beta"] * y[0] * y[1], (p["beta"] * y[0] - p["gamma"]) * y[1]]

    start = [763 - p["I0"], p["I0"]]
    return odeint(rates, start, [0, *times], tfirst=True, rtol=1e-12, atol=1e-12, mxstep=10**5)[
        1:
    ].T


def plasma(p, dose, time):
    a, e = p["k_abs"], p["k_elim"]
    return dose * a / (a - e) * (np.exp(-e * time) - np.exp(-a * time))


@pytest.fixture(scope="module")
def school(load_example, shared):
    return load_example("boarding_school"), worked_example(shared, "boarding_school")


@pytest.fixture(scope="module")
def doses(load_example):
    problem = load_example("two_doses")
    return problem, pid.analyze(problem, threshold=CHI2, n_starts=4)


def test_boarding_school_intervals(school):
    problem, expected = school
    result = pid.fit(problem, n_starts=6, seed=1)
    assert len(result.optimize_result.list) == 6
    assert result.reached_best >= 2
    np.testing.assert_array_equal(result.optimize_result.get_by_id("0").x0, problem.x_guesses[0])
    found = pid.parameter_profile(problem, result, threshold=CHI2)
    assert found.fit.parameters == pytest.approx(expected["fit"], rel=1e-3)
    for name, ends in expected["intervals"].items():
        assert_ends(found.parameters[name], *ends)


@pytest.mark.parametrize("kind", ["pointwise", "simultaneous"])
def test_boarding_school_bands(school, kind):
    problem, expected = school
    band = pid.confidence_band(
        problem,
        expected["fit"],
        "infected",
        times=expected["times"],
        threshold=CHI2,
        simultaneous=kind == "simultaneous",
    )
    ends = np.array(expected[kind])
    assert (abs(np.column_stack([band.lower, band.upper]) - ends) <= 0.002 * np.diff(ends)).all()


def test_states_sums_windows_and_factors(school):
    problem, expected = school
    truths = [
        (pid.Prediction("S", 6), lambda p: outbreak(p, [6])[0, 0]),
        (pid.Prediction("S + infected", 20), lambda p: outbreak(p, [20]).sum()),
        (
            pid.Prediction(["S"], 6, window=2, factor=-1),
            lambda p: -np.diff(outbreak(p, [4, 6])[0])[0],
        ),
        (pid.Prediction("I", 5, factor="gamma"), lambda p: p["gamma"] * outbreak(p, [5])[1, 0]),
        (pid.Prediction("S", np.inf), lambda p: outbreak(p, [500])[0, 0]),
    ]
    before = problem.objective(problem.x_guesses[0])
    found = pid.prediction_profile(
        problem, expected["fit"], [each for each, _ in truths], threshold=CHI2
    )
    twins = [pid.Prediction(truth, label=each.name) for each, truth in truths]
    twins = pid.prediction_profile(problem, expected["fit"], twins, threshold=CHI2)
    for name, interval in twins.intervals.items():
        assert_ends(found.predictions[name], *interval)
    assert problem.objective(problem.x_guesses[0]) == before


def test_a_fixed_initial_total_is_constant(school):
    problem, expected = school
    found = pid.prediction_profile(
        problem, expected["fit"], pid.Prediction("S + I", 0, label="N"), threshold=CHI2
    )
    assert (found.verdicts["N"], found.predictions["N"].estimate) == (
        "constant",
        pytest.approx(763),
    )


def test_a_new_count_on_day_20_is_mostly_noise(school):
    problem, expected = school
    prediction = pid.Prediction("infected", 20, validation=True, label="count")
    found = pid.prediction_profile(
        problem, expected["fit"], prediction, threshold=CHI2
    ).predictions["count"]
    half = 1.959964 * np.hypot(15, np.diff(expected["pointwise"][3])[0] / 3.92)
    assert_ends(found, found.estimate - half, found.estimate + half)


@pytest.mark.parametrize(
    ("prediction", "cause"),
    [
        (pid.Prediction("Infected", 1), "Did you mean 'infected'.*infected, S, I"),
        (pid.Prediction("I", 1, condition="school"), "no condition 'school'.*outbreak"),
        (pid.Prediction("I", 1, window=2), "before the start"),
        (pid.Prediction("S", 1, validation=True), "Give its sigma"),
        (pid.Prediction("infected", 1, placeholders={"scale": 1}), "no placeholder"),
    ],
)
def test_unknown_ids_list_the_choices(school, prediction, cause):
    with pytest.raises(pid.InputError, match=cause):
        pid.prediction_profile(school[0], school[1]["fit"], prediction, threshold=CHI2)


def test_product_ridge(load_example):
    problem = load_example("product_ridge")
    report = pid.analyze(problem, threshold=CHI2)
    found, profiles = report.to_dict()["parameters"], report.profiles[0].parameters
    for name, partner in (("k1", "s"), ("s", "k1")):
        assert found[name]["verdict"] == "structurally_non_identifiable"
        assert found[name]["structural"] == profiles[name].structural == "in_combination"
        assert found[name]["compensated_by"] == [partner]
        advice = {note.code: note.values for note in profiles[name].advice}
        assert advice["moves_with"] == {"together": [], "opposite": [partner]}
        assert (profiles[name].measure_next, "no_measurement_helps" in advice) == ([], True)
        assert advice["fix_one_of"]["parameters"] == [name, partner]
    assert found["k2"]["verdict"] == found["k2"]["structural"] == "identifiable"
    for rank in (report.ranks[0], pid.structural_rank(problem, design="dense")):
        assert [group.combinations for group in rank.groups] == [["k1 * s"]]
    product = pid.Prediction(lambda p: p["k1"] * p["s"], label="k1·s")
    assert pid.prediction_profile(
        problem, report.fit.parameters, product, threshold=CHI2
    ).verdicts == {"k1·s": "identifiable"}


def test_petab_v2(doses):
    problem, report = doses
    found = report.to_dict()["parameters"]
    assert {name: (entry["verdict"], entry["structural"]) for name, entry in found.items()} == {
        "k_abs": ("practically_non_identifiable", "identifiable"),
        "k_elim": ("identifiable", "identifiable"),
        "k_unused": ("structurally_non_identifiable", "non_identifiable"),
        "sigma": ("identifiable", "identifiable"),
    }
    rise = rise_by_pypesto(problem, report.fit.parameters)
    assert rise(found["k_abs"]["lower"]["witness"]) == pytest.approx(T, abs=0.002)


def test_a_prediction_in_an_experiment(doses):
    problem, report = doses
    with pytest.raises(pid.InputError, match=r"needs a condition.*high, low"):
        pid.prediction_profile(
            problem, report.fit.parameters, pid.Prediction("plasma", 1), threshold=CHI2
        )
    predictions = [
        pid.Prediction("concentration", 30, condition="high", label="model"),
        pid.Prediction(lambda p: plasma(p, 20, 30), label="formula"),
    ]
    found = pid.prediction_profile(problem, report.fit.parameters, predictions, threshold=CHI2)
    assert_ends(found.predictions["model"], *found.intervals["formula"])


def test_the_suggested_measurement_helps_more_than_a_usual_one(doses, examples, tmp_path):

    _, report = doses
    profile, fit = report.profiles[0].parameters["k_abs"], report.fit.parameters

    def width_with(folder, condition, time):
        value = plasma(fit, {"low": 10, "high": 20}[condition], time)
        row = f"concentration\t{condition}\t{time}\t{value}\n"
        more = edited(examples, "two_doses", tmp_path / folder, measurements=("", row))
        found = pid.parameter_profile(more, fit, threshold=CHI2, parameters=["k_abs"]).parameters[
            "k_abs"
        ]
        return found.upper.reached - found.lower.reached

    top = profile.measure_next[0]
    assert (top.side, top.closes > 0.5, top.width_ratio < 0.3) == ("upper", True, True)
    assert "closes the upper side" in report.to_dict()["parameters"]["k_abs"]["advice"][-1]
    usual = width_with("usual", "high", 3)
    assert width_with("top", top.condition, top.time) < usual / 5


@pytest.mark.parametrize("name", ["boarding_school", "two_doses"])
def test_workers_fit_the_resampled_data(load_example, name):

    problem, parameter = (
        load_example(name),
        {"boarding_school": "gamma", "two_doses": "k_elim"}[name],
    )
    result, threshold = (
        pid.fit(problem, 0),
        pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(39)),
    )
    found = [
        pid.parameter_profile(
            problem, result, threshold=threshold, parameters=[parameter], engine=engine, seed=5
        )
        for engine in (None, MultiThreadEngine(3), MultiProcessEngine(2))
    ]
    profile = found[0].parameters[parameter]
    assert all(other.parameters[parameter] == profile for other in found[1:])
    # On the original data every replicate would return the fit.
    usual = pid.parameter_profile(problem, result, threshold=CHI2).intervals[parameter]
    assert np.std(profile.calibration.estimates) == pytest.approx(
        (usual.upper - usual.lower) / 3.92, rel=0.4
    )


def test_changed_measurements_and_fixed_parameters_are_respected(school):
    problem = copy.deepcopy(school[0])
    edata = problem.objective.edatas[0]
    edata.set_measurements(0.9 * np.array(edata.get_measurements()))
    problem.fix_parameters(0, np.log10(0.5))
    found = pid.parameter_profile(problem, pid.fit(problem, 0), threshold=CHI2)
    assert list(found.parameters) == ["beta", "gamma"]
    rise = rise_by_pypesto(problem, found.fit.parameters)
    assert rise(found.parameters["gamma"].upper.witness) == pytest.approx(T, abs=0.002)


def test_a_value_below_the_solvers_tolerance_is_no_constant(school):
    late = pid.Prediction("infected", np.inf, label="late")
    found = pid.prediction_profile(school[0], school[1]["fit"], late, threshold=CHI2)
    assert found.verdicts["late"] == "inconclusive"
    assert found.predictions["late"].estimate == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_the_verdicts_on_a_ridge_do_not_depend_on_the_seed(seed, load_example):
    report = pid.analyze(load_example("product_ridge"), threshold=CHI2, seed=seed, rank=False)
    assert report.verdicts == {
        "k1": "structurally_non_identifiable",
        "s": "structurally_non_identifiable",
        "k2": "identifiable",
    }


def test_a_proposal_that_stops_without_derivatives_at_the_edge_of_the_known_minimum(examples):
    """One of these comes back by a loose solve, and just misses by the finer one."""
    problem = copy.deepcopy(pid.load_petab(examples / "boarding_school" / "problem.yaml"))
    truth = {"I0": 0.6, "beta": 0.0023, "gamma": 0.46}
    [solved] = problem.objective(np.log10(list(truth.values())), return_dict=True)["rdatas"]
    noise = np.random.default_rng([2026, 8]).normal(0, 15.0, solved.y.size)
    problem.objective.edatas[0].set_measurements(solved.y.ravel() + noise)
    found = pid.parameter_profile(problem, truth, threshold=CHI2, parameters=["beta"], seed=8)
    assert found.verdicts["beta"] == "identifiable"
    rise, profile = rise_by_pypesto(problem, found.fit.parameters), found.parameters["beta"]
    assert [rise(end.witness) for end in (profile.lower, profile.upper)] == pytest.approx(
        [T, T], abs=0.004
    )
