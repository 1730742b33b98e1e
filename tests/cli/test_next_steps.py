"""The commands that a report suggests do what it says, on the problem that it is of."""

import shlex
from pathlib import Path

import pypesto_identifiability as pid
from pypesto_identifiability.export.steps import next_steps


def test_each_step_runs_and_keeps_the_changes_to_the_problem(run):
    changes = "--fix sigma=0.5 --bounds k_elim=0.01:0.26"
    problem = "petab_examples/two_doses/problem.yaml"
    assert (
        run(f"analyze {problem} {changes} --threshold chi2 --budget 0.2 --n-procs 1 -o out")[0] == 0
    )
    first = pid.Report.load("out")
    steps = {step.title: step.command for step in next_steps(first, Path("out"), most=None)}
    assert list(steps)[:3] == ["Try wider bounds", "Reduce the model", "Plan the next experiment"]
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
