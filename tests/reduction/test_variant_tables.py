"""A variant of a PEtab problem against the same edit made in its tables."""

import math
import shutil

import numpy as np
import pandas as pd
import petab.v1
import pytest
from pypesto.petab import PetabImporter

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab import build
from pypesto_identifiability.adapters.pypesto.problem import read_problem


def objective_at(problem, values):
    """By pyPESTO's own objective, which ours must equal."""
    scales = {"lin": float, "log": np.log, "log10": np.log10}
    names = [(problem.x_names[i], problem.x_scales[i]) for i in problem.x_free_indices]
    x = np.array([scales[scale](values[name]) for name, scale in names])
    estimation = read_problem(problem)
    assert estimation.black_box is None
    assert estimation.likelihood.evaluate(x).value == pytest.approx(problem.objective(x), rel=1e-7)
    return problem.objective(x)


def estimated(problem):
    return [problem.x_names[i] for i in problem.x_free_indices]


@pytest.fixture
def edited(examples, tmp_path):
    """Loads a copy of an example, each of whose named tables has gone through a function."""

    def load(name, **edits):
        folder = shutil.copytree(examples / name, tmp_path / str(len(list(tmp_path.iterdir()))))
        for table, edit in edits.items():
            path = folder / f"{table}.tsv"
            edit(pd.read_csv(path, sep="\t")).to_csv(path, sep="\t", index=False)
        return pid.load_petab(folder / "problem.yaml")

    return load


@pytest.fixture
def no_build(monkeypatch):
    """Call it, and from then on a variant must make do with the model that it has."""
    return lambda: monkeypatch.setattr(build, "ensure_build", lambda *_: pytest.fail("a build"))


RIDGE = {"k1": 0.4, "s": 1.1, "k2": 0.12}
DOSES = {"k_abs": 6.0, "k_elim": 0.3, "k_unused": 1.0, "sigma": 0.7}
BOEHM = {
    "Epo_degradation_BaF3": 0.027,
    "k_exp_hetero": 1e-4,
    "k_exp_homo": 0.006,
    "k_imp_hetero": 0.016,
    "k_imp_homo": 9e4,
    "k_phos": 1.6e4,
    "sd_pSTAT5A_rel": 3.9,
    "sd_pSTAT5B_rel": 6.6,
    "sd_rSTAT5A_rel": 3.2,
}


@pytest.mark.parametrize(
    ("name", "point", "fixed"), [("product_ridge", RIDGE, "s"), ("two_doses", DOSES, "k_elim")]
)
def test_fixing_and_freeing_again(load_example, no_build, name, point, fixed):
    problem = load_example(name)
    before = read_problem(problem).describe()
    no_build()
    smaller = pid.variant(problem, fix={fixed: 0.75})
    assert estimated(smaller) == [each for each in point if each != fixed]
    assert objective_at(smaller, point) == objective_at(problem, point | {fixed: 0.75})
    again = pid.variant(smaller, free={fixed: (0.1, 3)})
    assert objective_at(again, point) == objective_at(problem, point)
    assert [str(c) for c in again.lineage.changes] == [f"{fixed} estimated between 0.1 and 3"]
    assert read_problem(problem).describe() == before
    assert read_problem(smaller).describe().family == before.family


def test_zero_on_a_log_scale(load_benchmark, no_build):
    problem = load_benchmark("Boehm")
    no_build()
    smaller = pid.variant(problem, fix={"k_exp_homo": 0})
    limit = objective_at(problem, BOEHM | {"k_exp_homo": 1e-30})
    assert objective_at(smaller, BOEHM) == pytest.approx(limit, rel=1e-8)
    info = read_problem(smaller).describe()
    assert info.fixed_values == {"k_exp_homo": 0, "ratio": 0.693, "specC17": 0.107}


@pytest.mark.parametrize("name", ["low", "dose_10", "experiment:low"])
def test_dropping_in_v2(load_example, edited, no_build, name):
    theirs = edited("two_doses", measurements=lambda rows: rows[rows.experimentId != "low"])
    problem = load_example("two_doses")
    no_build()
    ours = pid.variant(problem, drop=[name])
    assert objective_at(ours, DOSES) == pytest.approx(objective_at(theirs, DOSES), rel=1e-9)
    assert read_problem(problem).describe().measurements == 16


def test_dropping_an_observable_fixes_its_noise(load_benchmark, no_build):
    problem = load_benchmark("Boehm")
    no_build()
    names = ["pSTAT5A_rel", "pSTAT5B_rel", "rSTAT5A_rel"]
    one, others = pid.variant(problem, drop=names[1:]), pid.variant(problem, drop=names[0])
    total = objective_at(one, BOEHM) + objective_at(others, BOEHM)
    assert total == pytest.approx(objective_at(problem, BOEHM), rel=1e-7)
    assert set(BOEHM) - set(estimated(others)) == {"sd_pSTAT5A_rel"}
    row = {"observableId": names[0], "simulationConditionId": "model1_data1", "time": 3}
    back = pid.variant(others, add=[row | {"measurement": 70, "noiseParameters": "sd_pSTAT5A_rel"}])
    assert estimated(back) == list(BOEHM)
    assert [change.kind for change in back.lineage.changes] == ["drop", "add"]


def test_added_rows_take_the_noise_of_their_like(load_benchmark, no_build):
    problem = load_benchmark("Boehm")
    no_build()
    row = {"observableId": "pSTAT5A_rel", "simulationConditionId": "model1_data1", "time": 0}
    more = pid.variant(problem, add=row | {"measurement": 2.0})
    # Nothing is phosphorylated at the start.
    term = 0.5 * (2 / 3.9) ** 2 + math.log(3.9) + 0.5 * math.log(2 * math.pi)
    assert objective_at(more, BOEHM) - objective_at(problem, BOEHM) == pytest.approx(term, 1e-6)
    assert any("noiseParameters is sd_pSTAT5A_rel" in remark for remark in more.remarks)


@pytest.mark.parametrize(
    ("name", "point", "place"),
    [
        ("product_ridge", RIDGE, {"observableId": "B", "simulationConditionId": "baseline"}),
        ("two_doses", DOSES, {"observableId": "concentration", "experimentId": "high"}),
    ],
)
def test_adding_rows(load_example, edited, no_build, tmp_path, name, point, place):
    rows = pd.DataFrame([place | {"time": t, "measurement": 3.5} for t in (4, 4, 50.5)])
    theirs = objective_at(edited(name, measurements=lambda old: pd.concat([old, rows])), point)
    problem = load_example(name)
    no_build()
    saved = tmp_path / "as a spreadsheet saves it.csv"
    text = rows.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    saved.write_text(f"New data\n\n{text}\n", encoding="utf-16")
    in_two = pid.variant(pid.variant(problem, add=rows[:1]), add=rows[1:])
    for ours in (pid.variant(problem, add=rows), pid.variant(problem, add=saved), in_two):
        assert objective_at(ours, point) == pytest.approx(theirs, rel=1e-9)


def test_priors_follow_the_table(edited, no_build):
    def with_priors(table):
        return table.assign(
            objectivePriorType=["normal", "uniform", "logNormal"],
            objectivePriorParameters=["0.5;0.1", None, "-2;1"],
        )

    problem = edited("product_ridge", parameters=with_priors)
    wider = edited("product_ridge", parameters=lambda t: with_priors(t).replace({2.0: 5.0}))
    no_build()
    ours = pid.variant(problem, bounds={"s": (0.5, 5)})
    point = RIDGE | {"s": 3}
    assert objective_at(ours, point) == pytest.approx(objective_at(wider, point), rel=1e-12)
    smaller = pid.variant(problem, fix={"k1": 0.4})
    prior = 0.5 + math.log(0.1) + 0.5 * math.log(2 * math.pi)
    assert objective_at(problem, RIDGE) - objective_at(smaller, RIDGE) == pytest.approx(prior)
    again = pid.variant(smaller, free={"k1": (0.2, 0.8)})
    assert objective_at(again, RIDGE) == pytest.approx(objective_at(problem, RIDGE), rel=1e-12)


def test_freeing_a_constant_of_the_compiled_model(load_example, edited):
    """The table's edit compiles `s` in as a constant, and freeing it needs the example's build."""
    full = load_example("product_ridge")
    theirs = edited("product_ridge", parameters=lambda table: table[table.parameterId != "s"])
    # Each problem has chosen its own absolute tolerance.
    assert objective_at(pid.variant(full, fix={"s": 1}), RIDGE) == pytest.approx(
        objective_at(theirs, RIDGE), rel=1e-6
    )
    for ours in pid.variant(theirs, free={"s": (0.5, 2)}), pid.variant(theirs, fix={"s": 1.1}):
        assert objective_at(ours, RIDGE) == pytest.approx(objective_at(full, RIDGE), rel=1e-6)


@pytest.mark.parametrize("title", ["simulationConditionId", "observableId"])
def test_the_parts_of_a_rewritten_problem_add_up(load_benchmark, no_build, title):
    """Fiedler's overrides vary in time, so its observables are split for AMICI."""
    problem = load_benchmark("Fiedler")
    no_build()
    first, *rest = problem.written.tables["measurement"][title].unique()
    point = read_problem(problem).by_id(problem.x_guesses[0])
    parts = [pid.variant(problem, drop=names) for names in (first, rest)]
    assert sum(objective_at(part, point) for part in parts) == pytest.approx(
        objective_at(problem, point), abs=1e-4
    )
    assert all(part.dim < problem.dim for part in parts)


def test_a_problem_from_pypestos_importer_keeps_its_model(load_example, examples, no_build):
    ours = load_example("product_ridge")
    built = ours.objective.amici_object_builder
    tables = petab.v1.Problem.from_yaml(examples / "product_ridge/problem.yaml")
    theirs = PetabImporter(
        tables, output_folder=built.output_folder, model_name=built.model_name
    ).create_problem()
    no_build()
    changes = {"add": ROW, "fix": {"s": 1.5}, "bounds": {"k1": (0.3, 0.35)}}
    changed = pid.variant(theirs, **changes)
    assert objective_at(changed, RIDGE) == pytest.approx(
        objective_at(pid.variant(ours, **changes), RIDGE)
    )
    assert changed.startpoint_method(5, changed)[:, 0].max() <= 0.35
    assert len(tables.measurement_df) == 10


def test_the_solver_keeps_its_settings(examples):
    problem = pid.load_petab(examples / "two_doses/problem.yaml", rtol=1e-11)
    solver = pid.variant(problem, drop="low").objective.amici_solver
    assert solver.get_relative_tolerance() == 1e-11


ROW = {"observableId": "B", "simulationConditionId": "baseline", "time": 1, "measurement": 2}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fix": {"k11": 0.3}}, "no parameter 'k11'. Did you mean 'k1'"),
        ({"free": {"q": (0, 1)}}, "no parameter 'q'"),
        ({"bounds": {"q": (0, 1)}}, "no parameter 'q'"),
        ({"fix": {"k1": 3}}, r"k1 cannot be fixed at 3, outside its bounds \[0.2, 0.8\]"),
        ({"fix": {"k1": math.nan}}, "finite number"),
        ({"fix": ["k1"]}, "fix takes a mapping"),
        ({"fix": RIDGE}, "every parameter is fixed"),
        ({"bounds": {"k1": (2, 1)}}, "a lower and a higher number"),
        ({"fix": {"k1": 0.3}, "free": {"k1": (0, 1)}}, "cannot also be"),
        ({"drop": ["b"]}, "no dataset, observable or condition 'b'. Did you mean 'B'"),
        ({"drop": ["baseline"]}, "Without baseline no measurement is left"),
        ({"add": [ROW | {"observableId": "C"}]}, "'C' is not in the observable table"),
        ({"add": [ROW | {"simulationConditionId": "c"}]}, "'c' is not in the condition table"),
        ({"add": [ROW | {"measurement": "high"}]}, "row 2: measurement 'high' is not a number"),
        ({"add": [{"observableId": "B", "time": 1}]}, "lacks measurement"),
        ({"add": "nowhere.tsv"}, "nowhere.tsv: the file is missing"),
        ({"add": 3}, "add takes measurement rows"),
    ],
)
def test_bad_changes_name_their_cause(load_example, changes, cause):
    with pytest.raises(pid.InputError, match=cause):
        pid.variant(load_example("product_ridge"), **changes)
