"""Every command that a report suggests runs, and is on the problem that the report is of."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.api import monitor
from pypesto_identifiability.cli import commands
from pypesto_identifiability.export.commands import Commands
from pypesto_identifiability.export.steps import next_steps
from pypesto_identifiability.records.identity import is_result_of

PROBLEM = "petab_examples/two_doses/problem.yaml"
ROWS = "observableId\texperimentId\ttime\tmeasurement\tdatasetId\nconcentration\tlow\t5\t3.1\ta,b\n"
# The example's bounds, and others that reach past them.
BOUNDS = {
    "k_abs": [(1, 50), (1, 500), (4, np.inf)],
    "k_elim": [(0.01, 0.9), (0.01, 0.26), (0.1, 3)],
    "k_unused": [(0.1, 10), (-5, 1 / 3)],
    "sigma": [(0.05, 5), (0.45, 7)],
}
SOLVER = {"rtol": 1e-7, "atol": 1e-11, "solver_steps": 20_000, "max_step": 2.0}


def some(rng, items, chance):
    return [each for each in items if rng.random() < chance]


def changed(problem, rng):
    """A variant with changes of any kind, each of which the problem allows."""
    changes = {"fix": {}, "free": {}, "bounds": {}}
    for index, name in enumerate(problem.x_names):
        pair = BOUNDS[name][rng.integers(len(BOUNDS[name]))]
        is_fixed = index in problem.x_fixed_indices
        match rng.integers(5):
            case 0:
                changes["free" if is_fixed else "bounds"][name] = pair
            case 1 if name != "k_elim":
                changes["bounds"][name] = pair
                changes["fix"][name] = pair[1] if np.isfinite(pair[1]) else 1e3
            case 2 if name != "k_elim":
                changes["fix"][name] = min(problem.ub_full[index], 1e3)
    done = [change.name for change in getattr(getattr(problem, "lineage", None), "changes", ())]
    return pid.variant(
        problem,
        **changes,
        drop=some(rng, {"high"} - set(done), 0.3),
        add=some(rng, [Path("-more.tsv").absolute(), "-more.tsv"], 0.15),
        known_limits=some(rng, BOUNDS, 0.2),
    )


def drawn_problem(seed):
    """A chain of variants, as a script or a reduction makes them, with some solver settings."""
    rng = np.random.default_rng(seed)
    Path("-more.tsv").write_text(ROWS)
    problem = pid.load_petab(PROBLEM, **dict(some(rng, SOLVER.items(), 0.3)))
    for _ in range(rng.integers(1, 4)):
        problem = changed(problem, rng)
    return problem


def called(command, problem, report):
    return eval(command, {"pid": pid, "problem": problem, "report": report})


@pytest.fixture
def typed(run):
    """Runs a command as a shell would split it."""

    def command(line, *more):
        words = shlex.split(line)
        assert words.pop(0) == "pypesto-ident"
        status, said = run(words + [*more] * (words[0] != "report"))
        assert status == 0, f"{line}\n{said}"

    return command


@pytest.mark.parametrize("seed", range(12))
def test_the_flags_make_the_same_problem(typed, monkeypatch, seed):
    problem, loaded = drawn_problem(seed), []
    report = pid.Report.of(pid.structural_rank(problem, points=0))
    to = Commands(report, Path("out"))
    kinds = [each.kind for each in report.problem.changes if each.kind in ("add", "drop")]
    assert to.in_shell == (kinds == sorted(kinds, reverse=True))
    if to.in_shell:
        monkeypatch.setattr(
            commands, "add_to_report", lambda flags, *_, **__: loaded.append(flags.load_problem())
        )
        typed(to.run("analyze"))
        again = pid.structural_rank(loaded[0], points=0)
        assert again.problem.hash == report.problem.hash
        assert again.provenance.settings == report.ranks[0].provenance.settings


@pytest.mark.parametrize(
    ("seed", "threshold"),
    [
        (100, CHI2),
        (101, pid.Threshold.beale(0.9)),
        (102, pid.Threshold.bootstrap_calibrated(pid.WildBootstrap(replicates=19), 0.9)),
    ],
)
def test_every_step_runs(typed, seed, threshold):
    problem = drawn_problem(seed)
    options = pid.TraceOptions(budget=0)
    report = pid.analyze(problem, threshold=threshold, n_starts=0, options=options, rank=False)
    report.save("out", formats=[])
    for step in next_steps(report, Path("out"), most=None):
        quick = ["--starts", "0"] * ("--threshold" in step.command)
        quick += ["--replicates", "19"] * ("bootstrap" in step.command)
        quick += ["--times", "2"] * (" band " in step.command)
        if step.command.startswith("pypesto-ident"):
            typed(step.command, "--n-procs", "1", *quick)
        elif step.command:
            called(step.command, problem, report)
    assert not list(Path().glob("*/earlier"))


@pytest.mark.parametrize(
    "changes",
    [{}, {"bounds": {"c": (0.1, 50)}, "fix": {"c": 50}}, {"known_limits": "a", "fix": {"c": 1}}],
)
def test_every_call_on_a_function_runs(changes):
    times = np.linspace(0, 2, 8)
    data = 3 * np.exp(-times) + np.random.default_rng(1).normal(0, 0.1, 8)
    bounds = {"a": (0.01, 10), "k": (0.1, 1.05), "c": (0.1, 10)}
    whole = pid.model_problem(lambda p: p[0] * p[2] * np.exp(-p[1] * times), data, bounds, 0.1)
    problem, options = pid.variant(whole, **changes), pid.TraceOptions(budget=0.1)
    report = pid.analyze(problem, threshold=CHI2, n_starts=2, options=options, rank=False)
    *steps, _ = next_steps(report, Path("out"), most=None)
    assert len(steps) >= 2
    for step in (step for step in steps if step.command):
        assert called(step.command, problem, report).to_dict()


@pytest.mark.parametrize(
    ("max_steps", "title"), [(2, "Follow the profiles further"), (99, "Try wider bounds")]
)
def test_a_call_keeps_the_options_the_seed_and_the_parameters(max_steps, title):
    problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0.1, 1.1), "b": (0.1, 5)}, 0.1)
    options = pid.TraceOptions(budget=2, points=5, max_steps=max_steps)
    report = pid.analyze(problem, threshold=CHI2, parameters=["a"], options=options, seed=3)
    steps = {step.title: step.command for step in next_steps(report, Path("out"), most=None)}
    [again] = called(steps[title], problem, report).profiles
    kept = [again.provenance.settings[name] for name in ("budget", "points")]
    assert (list(again.parameters), kept, again.provenance.seed) == (["a"], [2, 5], 3)


def test_a_value_that_only_the_moved_bounds_allow(typed):
    changes = "--bounds k_abs=1:500 --fix k_abs=500"
    typed(f"pypesto-ident rank {PROBLEM} {changes} --n-procs 1 -o out")
    first = next_steps(pid.Report.load("out"), Path("out"))[0]
    typed(first.command, "--starts", "0", "--budget", "0", "--n-procs", "1")
    report = pid.Report.load("out")
    assert (report.problem.fixed_values, len(report.profiles)) == ({"k_abs": 500}, 1)
    assert not Path("out/earlier").exists()


def test_a_data_set_with_a_comma_is_dropped_whole(typed):
    table = Path(PROBLEM).with_name("measurements.tsv")
    header, *rows = table.read_text().splitlines()
    rows = [f"{row}\t{'a,b' if number < 3 else 'c'}" for number, row in enumerate(rows)]
    table.write_text("\n".join([f"{header}\tdatasetId", *rows]))
    problem = pid.variant(pid.load_petab(PROBLEM), drop="a,b")
    report = pid.Report.of(pid.structural_rank(problem, points=0))
    typed(Commands(report, Path("out")).run("rank", threshold=""), "--n-procs", "1")
    [rank] = pid.Report.load("out").ranks
    assert is_result_of(rank, read_problem(problem).describe())


def test_a_stopped_prediction_is_finished_by_the_suggested_command(typed, monkeypatch):
    formula = "--formula 'log(2) / k_elim' --threshold chi2 --starts 0 --budget 0.1 --n-procs 1"
    told = monitor.Monitor.check

    def stop_at_the_first_result(self):
        if self.deadline < np.inf and (so_far := self.provisional()) and so_far.predictions:
            self.deadline = 0
        told(self)

    monkeypatch.setattr(monitor.Monitor, "check", stop_at_the_first_result)
    typed(f"pypesto-ident predict {PROBLEM} {formula} --time-limit=1h --fresh -o out")
    steps = next_steps(pid.Report.load("out"), Path("out"))
    [command] = [step.command for step in steps if step.title == "Let the run finish"]
    typed(command)
    report = pid.Report.load("out")
    assert (report.provisional, list(report.predictions)) == (False, ["log(2) / k_elim"])
    assert not Path("out/.resume").exists()
