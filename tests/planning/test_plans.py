"""Plans of compiled models, their input, and their way into a report."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pypesto_identifiability as pid

CHI2 = pid.Threshold.chi_square(0.95)
FIT = {"k_abs": 7, "k_elim": 0.25, "k_unused": 1, "sigma": 0.5}
AWKWARD = "=<b>early</b> $x_1"


def sample(time, **more):
    return pid.Prediction("concentration", time, condition="high", **more)


@pytest.fixture(scope="module")
def doses(load_example):
    return load_example("two_doses")


def planned(doses, candidates=None, **more):
    more = {"targets": ["k_abs", "k_elim"], "threshold": CHI2} | more
    return pid.plan_experiments(doses, FIT, candidates, **more)


@pytest.fixture(scope="module")
def plan(doses):
    return planned(doses, {AWKWARD: [sample(0.1), sample(0.2)], "late": sample(4)})


def test_the_defaults_are_new_times_of_what_was_measured(doses):
    plan = planned(doses, n=1)
    assert {name.split(" in ")[0] for name in plan.ranking} == {"concentration"}
    assert "state_noise" not in [note.code for note in plan.notes]


def test_unmeasured_states_come_on_request(doses):
    plan = planned(doses, n=2, states=True)
    assert {name.split(" at ")[0] for name in plan.ranking} == {
        f"{output} in {dose}" for output in ("concentration", "gut") for dose in ("low", "high")
    }
    assert plan.ranking[0].startswith("concentration in high at time 0.")
    assert plan.candidates["gut in low at time 0"][0].sigma == pytest.approx(2)
    assert "state_noise" in [note.code for note in plan.notes]
    assert np.mean([e.width_ratio for e in plan.expected_together.values()]) < min(
        plan.scores.values()
    )
    # The same measurement, asked for by name, takes another way through the model.
    named = planned(doses, [sample(0.05)])
    for target, expected in plan.expected["concentration in high at time 0.05"].items():
        ratio = named.expected[named.ranking[0]][target].width_ratio
        assert ratio == pytest.approx(expected.width_ratio, rel=0.03)


def test_more_candidates_cost_no_more_simulations(doses, plan):
    many = planned(doses, [sample(time) for time in np.geomspace(0.05, 15, 60)], n=1)
    assert many.cost.gradient_calls < 1.2 * plan.cost.gradient_calls


def test_the_forecast_of_a_prediction_is_what_profiling_gives(doses):
    target = pid.Prediction("plasma", 10, condition="low")
    plan = planned(doses, {"tail": [sample(10)] * 4}, targets=[target])
    [new] = {each.value for each in plan.candidates["tail"]}
    sigma = plan.fit.parameters["sigma"]
    rows = [
        {"observableId": "concentration", "experimentId": "high", "time": 10, "measurement": value}
        for value in new + sigma * np.array([1, -1, 1, -1])
    ]
    found = pid.prediction_profile(pid.variant(doses, add=rows), FIT, target, threshold=CHI2)
    lower, upper = found.intervals[target.name]
    expected = plan.expected["tail"][target.name]
    assert expected.width_ratio < 0.9
    assert expected.width == pytest.approx(upper - lower, rel=0.03)


def test_a_noise_parameter_on_a_ridge_is_not_closed_by_more_of_the_same(examples, tmp_path):
    folder = shutil.copytree(examples / "product_ridge", tmp_path / "ridge")
    (folder / "observables.tsv").write_text(
        "observableId\tobservableFormula\tnoiseFormula\nB\tstate_B\tnoise * s\n"
    )
    with (folder / "parameters.tsv").open("a") as table:
        table.write("noise\tlog10\t0.1\t1000\t10\t1\n")
    problem, fit = (
        pid.load_petab(folder / "problem.yaml"),
        {"k1": 0.4, "s": 1, "k2": 0.1, "noise": 10},
    )
    again = {"again": [pid.Prediction("B", 10)] * 8}
    plan = pid.plan_experiments(problem, fit, again, targets=["s"], threshold=CHI2)
    assert plan.expected["again"]["s"].width_ratio == pytest.approx(1, abs=0.02)
    assert plan.helpful == []


def test_a_new_dose_is_a_candidate(doses):
    # The model is linear in the dose, so twice as much halves the noise.
    def late(dose, sigma):
        more = {"set": {"gut": dose}, "validation": True, "sigma": sigma}
        return pid.Prediction("plasma", 6, condition="low", **more)

    candidates = {"more": late(80, 0.5), "finer": late(40, 0.25), "neither": late(40, 0.5)}
    scores = planned(doses, candidates, targets=[pid.Prediction("log(2) / k_elim")]).scores
    assert scores["more"] == pytest.approx(scores["finer"], rel=1e-3)
    assert scores["more"] < scores["neither"] - 0.1


def test_a_table_is_read_as_people_save_it(doses, plan, tmp_path):
    table = tmp_path / "candidates.csv"
    lines = ["My plan", "", "Candidate;Observable;Time;Condition;Sigma"]
    lines += [";gut;0,2;low;1", ";gut;0,2;low;0,5"]
    lines += [f"{AWKWARD};concentration;{time};high;" for time in ("0,1", "0,2")]
    lines += [";;;;", "late;concentration;4;high;"]
    table.write_text("\r\n".join(lines), encoding="utf-8-sig")
    found = planned(doses, table)
    assert [len(rows) for rows in found.candidates.values()] == [1, 1, 2, 1]
    assert [rows[0].sigma for rows in found.candidates.values()][:2] == [1, 0.5]
    for name in plan.ranking:
        assert found.scores[name] == pytest.approx(plan.scores[name], abs=0.01)
    assert any("semicolons" in remark for remark in found.problem.remarks)
    table.write_text("\n".join([*lines, "Late;concentration;5;high;"]))
    with pytest.raises(pid.InputError, match="'late' and 'Late' look like one"):
        planned(doses, table)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"candidates": {}}, "no candidates"),
        ({"candidates": {"a": []}}, "must be a Prediction"),
        ({"candidates": {"a": "plasma"}}, "must be a Prediction"),
        ({"candidates": [sample(1), sample(1)]}, "2 candidates are called"),
        ({"candidates": [pid.Prediction("gut", 1, condition="low")]}, "Give its sigma"),
        ({"candidates": [pid.Prediction(lambda p: np.nan, validation=True, sigma=1)]}, "no value"),
        ({"candidates": "nowhere.tsv"}, "nowhere.tsv"),
        ({"targets": []}, "targets must be"),
        ({"targets": ["k_ab"]}, "Did you mean 'k_abs'"),
        ({"targets": [sample(1, validation=True)]}, "drop validation"),
        ({"targets": [pid.Prediction("gut", 0, condition="low")]}, "No parameter changes"),
        ({"targets": ["sigma"], "threshold": pid.Threshold.beale()}, "noise parameter"),
        ({"candidates": [sample(1)], "states": True}, "cannot go with your own"),
        ({"n": 0}, "n must be"),
    ],
)
def test_bad_input_is_named(doses, arguments, cause):
    with pytest.raises(pid.InputError, match=cause):
        planned(doses, **arguments)


def test_a_candidate_that_exists_only_in_places_spares_the_others(doses, plan):
    partial = pid.Prediction(lambda p: np.sqrt(20 - p["k_abs"]), validation=True, sigma=1)
    found = planned(doses, {"partial": partial, "late": sample(4)})
    assert found.scores["late"] == pytest.approx(plan.scores["late"], abs=0.01)
    assert [n.values for n in found.notes if n.code == "candidate_patched"] == [
        {"names": ["partial"]}
    ]


def test_workers_and_a_checkpoint_give_the_same_plan(doses, plan, tmp_path):
    candidates = {AWKWARD: [sample(0.1), sample(0.2)], "late": sample(4)}
    for engine in (pid.ProcessEngine(2), None):
        found = planned(doses, candidates, engine=engine, checkpoint=tmp_path)
        assert found.expected == plan.expected


def test_a_plan_is_saved_merged_and_replaced(doses, plan, tmp_path):
    pid.Report.of(plan).save(tmp_path)
    for source in (tmp_path, tmp_path / "report.h5"):
        assert pid.Report.load(source).plans == [plan]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Next experiments" in page
    assert "<b>early" not in page
    assert (tmp_path / "plan.png").exists()
    table = pd.read_csv(tmp_path / "plan.tsv", sep="\t")
    assert list(table["candidate"]) == ["'" + AWKWARD] * 2 + ["late"] * 2
    assert table["width_ratio"][0] == pytest.approx(plan.expected[AWKWARD]["k_abs"].width_ratio)

    # The same names for other measurements are another question.
    other = planned(doses, {AWKWARD: sample(0.3), "late": sample(4)})
    again = plan.model_copy(update={"notes": []})
    pid.Report.of(other, again).save(tmp_path)
    assert pid.Report.load(tmp_path).plans == [other, again]
    assert pid.Report.of(plan).merge(pid.Report.of(other, plan)).plans == [plan, other]

    document = json.loads((tmp_path / "report.json").read_text("utf-8"))
    document["sections"]["plans"][0]["ranking"].append("unknown")
    (tmp_path / "report.json").write_text(json.dumps(document))
    with pytest.raises(pid.InputError, match="damaged"):
        pid.Report.load(tmp_path)


def test_the_figure_shows_each_ratio(plan):
    [ax] = plan.plot(axes=Figure()).axes
    assert [label.get_text() for label in ax.get_yticklabels()][1:] == plan.ranking
    assert ax.texts[-1].get_text() == f"{plan.expected['late']['k_elim'].width_ratio:.2f}"


def test_moving_an_end_that_only_the_bounds_set_is_no_help():
    """The data give a·b = 2 ± 0.5, so a reaches from the least product / 2 to the largest / 0.5."""
    bounds = {"a": (0.01, 100), "b": (0.5, 2)}
    problem = pid.model_problem(lambda p: [p[0] * p[1]] * 4, [2.0] * 4, bounds, 0.5)
    candidates = {
        "product": pid.Prediction("a * b", validation=True, sigma=0.02),
        "factor": pid.Prediction("b", validation=True, sigma=0.02),
    }
    plan = pid.plan_experiments(
        problem, {"a": 2, "b": 1}, candidates, threshold=CHI2, targets=["a"], n=1
    )
    product, factor = (plan.expected[name]["a"] for name in candidates)
    after, before = ((2 + half) / 0.5 - (2 - half) / 2 for half in (1.96 * 0.02, 1.96 * 0.25))
    assert product.width_ratio == pytest.approx(after / before, abs=0.03)
    assert (product.helps, factor.helps) == (False, True)
