"""Reductions of PEtab problems, their files, and the commands."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import petab.v1
import petab.v2
import pytest
from pypesto.petab import PetabImporter
from small_problems import CHI2, T

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab import build
from pypesto_identifiability.cli import main


def by_pypesto_alone(folder, like):
    """pyPESTO's import of a saved v1 problem, on the model of `like` in place of a new build."""
    tables = petab.v1.Problem.from_yaml(folder / "problem.yaml")
    importer = PetabImporter(tables, output_folder=str(folder / "unused"))
    objective = importer.create_objective_creator().create_objective(
        model=like.objective.amici_model.clone()
    )
    return importer.create_problem(objective), np.array(tables.x_nominal_free_scaled)


def test_boehm_ends_with_seven_of_seven_and_no_build(load_benchmark, monkeypatch, tmp_path):
    problem = load_benchmark("Boehm")
    monkeypatch.setattr(build, "ensure_build", lambda *_: pytest.fail("a build"))
    reduction = pid.reduce(
        problem, threshold=CHI2, n_starts=2, options=pid.TraceOptions(budget=0.1)
    )
    assert reduction.fixed == {"k_exp_hetero": 0, "k_imp_homo": 1e5}
    assert list(reduction.report.verdicts.values()) == ["identifiable"] * 7
    assert reduction.cost.gradient_calls <= 3 * reduction.full.cost.gradient_calls
    assert reduction.comparison.models["reduced"].p_value == 1
    reduction.save(tmp_path)
    theirs, nominal = by_pypesto_alone(tmp_path, problem)
    assert theirs.dim == 7
    assert theirs.objective(nominal) == pytest.approx(reduction.report.fit.objective, abs=1e-3)
    assert abs(theirs.objective(nominal) - reduction.full.fit.objective) < T


def test_a_saved_variant_has_its_rows_and_no_unused_parameter(load_benchmark, tmp_path):
    problem = load_benchmark("Boehm")
    fewer = pid.variant(problem, drop="rSTAT5A_rel", bounds={"k_phos": (10, 1e6)})
    options = pid.TraceOptions(budget=0)
    reduction = pid.reduce(
        fewer, threshold=CHI2, n_starts=0, options=options, protect=fewer.x_names
    )
    reduction.save(tmp_path)
    theirs, nominal = by_pypesto_alone(tmp_path, problem)
    assert "sd_rSTAT5A_rel" not in theirs.x_names
    assert theirs.ub_full[theirs.x_names.index("k_phos")] == 6
    assert theirs.objective(nominal) == pytest.approx(reduction.report.fit.objective, abs=1e-3)


def test_a_saved_v2_problem_is_valid_and_keeps_a_users_edit(load_example, tmp_path):
    reduction = pid.reduce(load_example("two_doses"), threshold=CHI2, n_starts=2)
    assert reduction.steps[0].ground == "no_effect"
    reduction.save(tmp_path)
    saved = petab.v2.Problem.from_yaml(tmp_path / "problem.yaml")
    assert not saved.validate().has_errors()
    assert saved.get_x_nominal_dict() == pytest.approx(
        reduction.fixed | reduction.report.fit.parameters
    )
    assert saved.x_free_ids == list(reduction.report.problem.parameters)
    reduction.save(tmp_path)
    with (tmp_path / "parameters.tsv").open("a") as table:
        table.write("\n")
    with pytest.raises(pid.InputError, match=r"would replace .*parameters\.tsv"):
        reduction.save(tmp_path)


@pytest.fixture
def run(monkeypatch, capsys, tmp_path, examples):
    monkeypatch.chdir(tmp_path)

    def command(line):
        words = [
            str(examples / "product_ridge/problem.yaml") if w == "RIDGE" else w
            for w in line.split()
        ]
        quick = ["--threshold", "chi2", "--starts", "2", "--n-procs", "1"] * ("RIDGE" in line)
        monkeypatch.setattr(sys, "argv", ["pypesto-ident", *words, *quick])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, " ".join("".join(capsys.readouterr()).split())

    return command


def test_the_commands_go_through_the_whole_loop(run):
    assert run("analyze RIDGE -o full")[0] == 0
    status, text = run(
        "analyze RIDGE --fix s=1.25 --bounds k1=0.1:2 --from-result full/report.h5 -o fixed"
    )
    assert (status, "s fixed at 1.25" in text) == (0, True)
    for name in ("report.html", "intervals.md", "intervals.tsv"):
        assert "s fixed at 1.25" in Path("fixed", name).read_text()
    assert "s fixed at 1.25" in Path("fixed/intervals.tex").read_text()
    assert json.loads(Path("fixed/report.json").read_text())["problem"]["fixed_values"] == {
        "s": 1.25
    }

    status, text = run("reduce RIDGE --from-result full --protect k1 -o reduced")
    assert (status, "With s fixed, the data determine 1 of 2 parameters" in text) == (0, True)
    assert "k1 now stands for k1 * s." in text
    assert [path.name for path in Path("reduced").rglob("*.yaml")] == ["problem.yaml"]
    assert not Path("reduced/.resume").exists()
    assert "Parameters side by side" in Path("reduced/report.html").read_text()
    assert pid.Report.load("reduced").reduction.fixed == {"s": 1}

    status, text = run("compare full reduced fixed -o compared")
    assert (status, "reduced fixes only what is redundant" in text) == (0, True)
    models = pd.read_csv("compared/comparison_models.tsv", sep="\t", index_col="model")
    assert models.aic["full"] - models.aic["reduced"] == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("analyze RIDGE --fix s -o out", "--fix takes ID=VALUE"),
        ("analyze RIDGE --fix s=1,5 -o out", "--fix takes ID=VALUE"),
        ("analyze RIDGE --fix s=1 --fix s=2 -o out", "names s twice"),
        ("band RIDGE --fix s=1,k3=2 -o out", "no parameter 'k3'"),
        ("region RIDGE --bounds s=2 -o out", "--bounds takes ID=LOW:HIGH"),
        ("reduce RIDGE --drop B -o out", "no measurement is left"),
        ("reduce RIDGE --add rows.tsv -o out", "rows.tsv: the file is missing"),
        ("reduce RIDGE --protect k3 -o out", "no parameter 'k3'"),
        ("reduce RIDGE -o mine", "would replace"),
        ("compare mine -o out", "two or more"),
        ("compare mine other -o out", "Cannot read the report"),
    ],
)
def test_bad_input_exits_2_with_its_cause(run, line, cause):
    Path("mine").mkdir()
    Path("mine/model.xml").write_text("<sbml/>")
    status, text = run(line)
    assert (status, cause in text) == (2, True)
    assert not Path("out").exists()


def test_saved_censored_rows_keep_pypestos_spelling_and_gain_no_column(examples, tmp_path):
    folder = Path(shutil.copytree(examples / "two_doses", tmp_path / "doses"))
    rows = pd.read_csv(folder / "measurements.tsv", sep="\t")
    is_low = rows.measurement < 0.5
    rows.loc[is_low, ["measurementType", "censoringBounds"]] = "left-censored", 0.5
    rows.to_csv(folder / "measurements.tsv", sep="\t", index=False)
    problem, options = pid.load_petab(folder / "problem.yaml"), pid.TraceOptions(budget=0)
    reduction = pid.reduce(problem, threshold=CHI2, n_starts=0, options=options)
    reduction.save(tmp_path / "small", formats=[])
    saved = pd.read_csv(tmp_path / "small/measurements.tsv", sep="\t")
    assert saved.measurementType.dropna().tolist() == ["left-censored"] * 2
    assert not pid.check_petab(tmp_path / "small/problem.yaml").remarks
