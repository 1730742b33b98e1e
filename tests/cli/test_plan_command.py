from pathlib import Path

import pypesto_identifiability as pid

COMMAND = (
    "plan petab_examples/two_doses/problem.yaml --threshold chi2 --starts 0 --n-procs 1 -o out"
)


def test_a_plan_from_tables(run):
    Path("new.tsv").write_text(
        "candidate\tobservable\ttime\tcondition\n"
        "late\tconcentration\t9\thigh\nearly\tconcentration\t0.1\thigh\n"
    )
    Path("wanted.tsv").write_text("observable\ttime\tcondition\tlabel\ngut\t0.2\tlow\tleft\n")
    status, text = run(f"{COMMAND} --candidates new.tsv --targets k_abs --target-table wanted.tsv")
    assert status == 0
    assert "the best is early" in text
    [plan] = pid.Report.load("out").plans
    assert (plan.ranking, list(plan.targets)) == (["early", "late"], ["k_abs", "left"])


def test_a_misspelt_column_is_named(run):
    Path("new.tsv").write_text("candidat\tobservable\ttime\nearly\tconcentration\t0.1\n")
    status, text = run(f"{COMMAND} --candidates new.tsv")
    assert (status, "Did you mean 'candidate'" in text) == (2, True)
