"""The commands that a report suggests do what it says, on the problem that it is of."""

import shlex
from pathlib import Path

import pandas as pd
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.export.commands import Commands
from pypesto_identifiability.export.steps import next_steps


def test_each_step_runs_and_keeps_the_changes_to_the_problem(run):
    changes = "--fix sigma=0.5 --bounds k_elim=0.01:0.26"
    problem = "petab_examples/two_doses/problem.yaml"
    assert (
        run(f"analyze {problem} {changes} --threshold chi2 --budget 0.2 --n-procs 1 -o out")[0] == 0
    )
    first = pid.Report.load("out")
    steps = {step.title: step.command for step in next_steps(first, Path("out"), most=None)}
    assert list(steps)[:3] == ["Try wider bounds", "Plan the next experiment", "Reduce the model"]
    for command in steps.values():
        _, verb, *flags = shlex.split(command)
        quick = {"report": "", "band": "--n-procs 1 --times 2"}.get(verb, "--n-procs 1")
        status, said = run(" ".join([verb, *flags, quick]))
        assert status == 0, said

    last, wider = pid.Report.load("out"), pid.Report.load("out_wider")
    assert last.problem.hash == first.problem.hash
    assert (len(last.plans), len(last.bands)) == (1, 1)
    assert Path("out/profiles.pdf").is_file()
    assert (first.intervals["k_elim"].upper, wider.verdicts["k_elim"]) == (None, "identifiable")
    for report in (wider, pid.Report.load("out_reduced")):
        assert report.problem.fixed_values["sigma"] == 0.5
    assert "Plan the next experiment" not in [s.title for s in next_steps(last, Path("out"), None)]


def test_too_few_times_lead_to_a_plan_that_determines_the_parameters(run):
    folder = Path("petab_examples/two_doses")
    rows = pd.read_csv(folder / "measurements.tsv", sep="\t").query("time == 2")
    whole = pid.load_petab(folder / "problem.yaml")
    rows.to_csv("one_time.tsv", sep="\t", index=False)
    problem = pid.variant(
        whole, fix={"sigma": 0.5, "k_unused": 1}, drop=["low", "high"], add="one_time.tsv"
    )
    report = pid.analyze(problem, threshold=CHI2, n_starts=4)
    assert {each.cause for each in report.parameters.values()} == {"sampling"}
    report.save("out", formats=[])
    steps = {step.title: step.command for step in next_steps(report, Path("out"))}
    assert list(steps).index("Plan the next experiment") < list(steps).index("Reduce the model")
    status, said = run(steps["Plan the next experiment"].partition(" ")[2] + " --n-procs 1")
    assert status == 0, said
    assert "Do the next experiment" in Path("out/report.html").read_text("utf-8")


def test_a_misfit_gets_no_command_that_would_only_repeat_the_analysis(run):
    problem = pid.variant(
        pid.load_petab("petab_examples/two_doses/problem.yaml"), fix={"sigma": 0.05}
    )
    options = pid.TraceOptions(budget=0)
    report = pid.analyze(problem, threshold=CHI2, n_starts=2, options=options, rank=False)
    steps = {step.title: step.command for step in next_steps(report, Path("out"), most=None)}
    assert steps["Revise the model or its noise"] == ""
    same = Commands(report, Path("out")).run("analyze").removesuffix("out")
    assert not [each for each in steps.values() if each.startswith(f"{same}out_")]
    report.save("out", formats=[])
    assert "<code></code>" not in Path("out/report.html").read_text("utf-8")


def test_the_step_for_an_outlier_leaves_it_out(run):
    table = Path("petab_examples/two_doses/measurements.tsv")
    table.write_text(table.read_text().replace("\t5.11", "\t51.1"))
    quick = "--starts 2 --budget 0 --n-procs 1"
    assert run(f"analyze {table.with_name('problem.yaml')} --threshold chi2 {quick} -o out")[0] == 0
    steps = next_steps(pid.Report.load("out"), Path("out"))
    [command] = [step.command for step in steps if step.title == "Check one point"]
    status, said = run(f"{command.partition(' ')[2]} {quick}")
    assert status == 0, said
    after = pid.Report.load("out_dropped")
    assert (after.problem.measurements, after.check.adequate) == (15, True)
