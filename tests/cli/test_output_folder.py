"""No command costs the user a result."""

import resource
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from output import linear
from pypesto.store import read_result

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.engines.checkpoint import Journal

SCHOOL = "petab_examples/boarding_school/problem.yaml"
QUICK = "--starts 0 --n-procs 1 -o out"
ANALYZE = f"analyze {SCHOOL} --threshold chi2 --no-rank {QUICK}"
PREDICT = f"predict {SCHOOL} --threshold chi2 --observable infected --times 20 {QUICK}"


def start(line, **options):
    command = [sys.executable, "-m", "pypesto_identifiability", *line.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **options)


def test_another_threshold_or_problem_erases_nothing(run):
    flags = "--threshold bootstrap --bootstrap residual --replicates 19 --seed 3"
    assert run(f"analyze {SCHOOL} {flags} {QUICK}")[0] == 0
    [bootstrap] = pid.Report.load("out").profiles
    assert (bootstrap.threshold_rule.bootstrap["kind"], bootstrap.provenance.seed) == (
        "residual",
        3,
    )
    assert len(bootstrap.parameters["gamma"].calibration.rises) == 19

    status, text = run(f"{ANALYZE} --parameters beta")
    assert (status, "beta" in text, "bootstrap" in text, "gamma" in text) == (0, True, False, False)
    both = pid.Report.load("out")
    assert [list(both.profiles[0].parameters), both.profiles[1]] == [["beta"], bootstrap]
    assert len(both.ranks) == 1

    measurements = Path(SCHOOL).with_name("measurements.tsv")
    measurements.write_text(measurements.read_text().replace("221", "150"))
    status, text = run(f"rank {SCHOOL} -o out --n-procs 1")
    assert (status, "before a change. It has moved to out/earlier." in text) == (0, True)
    assert pid.Report.load("out/earlier") == both
    assert Path("out/earlier/calibration.png").exists()
    assert [path.name for path in Path("out").glob("*.png")] == ["rank.png"]

    edited = pid.Report.load("out")
    status, text = run("rank petab_examples/product_ridge/problem.yaml -o out --n-procs 1")
    assert (status, "another problem, 'boarding_school'" in text) == (0, True)
    assert (pid.Report.load("out/earlier"), pid.Report.load("out/earlier_2")) == (both, edited)


def test_the_starts_stay_and_a_band_is_not_doubled(run):
    assert run(ANALYZE.replace("--starts 0", "--starts 5"))[0] == 0
    band = f"band {SCHOOL} --threshold chi2 --times 3,6 {QUICK}"
    assert [run(line)[0] for line in (PREDICT, band, band)] == [0, 0, 0]
    assert len(read_result("out/report.h5").optimize_result) == 5
    assert pid.Report.load("out").fit.starts.size == 5
    assert pd.read_csv("out/bands.tsv", sep="\t").time.tolist() == [3, 6]


def test_two_commands_at_once(run):
    commands = [start(line) for line in (ANALYZE, PREDICT)]
    for command in commands:
        errors = command.communicate()[1]
        assert command.returncode == 0, errors
    assert list(pid.Report.load("out").intervals) == ["I0", "beta", "gamma", "infected at 20"]
    assert not Path("out/.resume").exists()


@pytest.fixture
def tasks(monkeypatch):
    """The tasks that commands compute. The third is followed by Ctrl-C if `stop` is in the list."""
    done, save = [], Journal.save

    def counting(journal, index, result):
        save(journal, index, result)
        done.append(index)
        if done[0] == "stop" and len(done) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(Journal, "save", counting)
    return done


def test_a_stopped_command_keeps_its_work_while_another_runs(run, tasks):
    assert run(ANALYZE.replace("-o out", "-o unbroken"))[0] == 0
    whole, tasks[:] = len(tasks), ["stop"]
    assert run(ANALYZE)[0] == 130
    assert run(f"{PREDICT} --fresh")[0] == 0
    tasks.clear()
    assert run(ANALYZE)[0] == 0
    assert len(tasks) == whole - 3
    assert not Path("out/.resume").exists()


@pytest.mark.parametrize(("most_bytes", "name"), [(70_000, "report.h5"), (5_000, "report.json")])
def test_a_full_disk_costs_neither_the_table_nor_the_work(run, tasks, most_bytes, name):
    line = f"{ANALYZE} --parameters gamma".replace("--starts 0", "--starts 30")
    assert run(f"rank {SCHOOL} -o out --n-procs 1")[0] == 0
    limit = (most_bytes, most_bytes)
    command = start(line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    table, errors = command.communicate()
    assert (command.returncode, "0.4288" in table, "Traceback" in errors) == (2, True, False), (
        errors
    )
    assert f"{name}: File too large" in errors.splitlines()[-1]
    assert not list(Path("out").glob(".*.part"))

    tasks.clear()
    assert run(line)[0] == 0
    assert len(pid.Report.load("out/report.h5").sections) == 2
    assert list(pid.Report.load("out").intervals) == ["gamma"]
    assert not tasks or name == "report.json"


def test_a_time_limit_leaves_a_report_and_keeps_a_finished_one(run):
    line = f"{ANALYZE} --starts 3 --no-combinations"
    status, printed = run(f"{line} --time-limit 0")
    early = pid.Report.load("out")
    assert (status, early.provisional, bool(early.check.tests)) == (0, True, True)
    assert "from 1 of 3 starts" in " ".join(printed.split())
    assert set(early.verdicts.values()) == {"inconclusive"}
    run(line)
    finished = pid.Report.load("out")
    problem, chi2 = pid.load_petab(SCHOOL), pid.Threshold.chi_square()
    whole = pid.analyze(problem, threshold=chi2, n_starts=3, rank=False, combinations=False)
    assert (finished.provisional, finished.intervals) == (False, whole.intervals)
    assert len(read_result("out/report.h5", optimize=True).optimize_result) == 3
    assert "not saved" in run(f"{line} --time-limit 0")[1]
    assert pid.Report.load("out") == finished


def test_merging_into_a_folder_replaces_nothing(run):
    ranks = [linear.rank(), linear.rank(first=None)]
    for folder, rank in zip(("other", "out"), ranks, strict=True):
        pid.Report.of(rank).save(folder, formats=[])
    assert run("report other -o out")[0] == 0
    assert pid.Report.load("out").ranks == ranks
