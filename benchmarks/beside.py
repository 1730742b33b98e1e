"""The CPU time of all that a user calls, beside a git revision of this project.

Both versions run each case in turn, in a process of their own, with their models built before.
A command counts whole, with its workers. A Python call counts without its imports and set-up.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
SCRIPT = """
import shutil, sys, time, numpy as np, pypesto, pypesto_identifiability as pid
from pathlib import Path
examples, shared, out = map(Path, sys.argv[1:])
chi2, rng = pid.Threshold.chi_square(), np.random.default_rng(0)
bootstrap = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(39))

def fitted(name):
    paths = [*examples.glob(f"{{name}}/problem.yaml"), *shared.glob(f"*/{{name}}_*/*.yaml")]
    problem = pid.load_petab(paths[0])
    return problem, pid.fit(problem, 0)

def linear(size):
    design = rng.normal(size=(2 * size, size))
    data = 2 * design.sum(axis=1) + rng.normal(size=2 * size)
    bounds = {{f"p{{i}}": (0, 10) for i in range(size)}}
    return pid.model_problem(lambda x: design @ x, data, bounds, 1.0, lambda x: design)

def long_table(rows):
    folder = shutil.copytree(examples / "boarding_school", out / "long")
    header, row = (folder / "measurements.tsv").read_text().splitlines()[:2]
    cells = dict(zip(header.split("\\t"), row.split("\\t")))
    lines = ["\\t".join((cells | {{"time": str(14 * i / rows)}}).values()) for i in range(rows)]
    (folder / "measurements.tsv").write_text("\\n".join([header, *lines]))
    return folder / "problem.yaml"

# Loads the code, and compiles numba's kernels.
pid.analyze(linear(6), threshold=chi2).save(out / "first")
{setup}
started = time.process_time()
{call}
print(time.process_time() - started)
"""
BOEHM, PREDICTION = 'p, fit = fitted("Boehm")', 'pid.Prediction("pSTAT5A_rel", 30)'
CALLS = {
    "fit, Boehm": (BOEHM, "pid.fit(p, 20)"),
    "profiles, Boehm": (BOEHM, "pid.parameter_profile(p, fit, threshold=chi2)"),
    **{
        f"profiles, {author}": (
            f'p, fit = fitted("{author}")',
            "pid.parameter_profile(p, fit, threshold=chi2)",
        )
        for author in ("Bruno", "Perelson", "Rahman", "Blasi")
    },
    "prediction, Boehm": (BOEHM, f"pid.prediction_profile(p, fit, {PREDICTION}, threshold=chi2)"),
    "bands, Boehm": (
        BOEHM,
        "pid.confidence_band(p, fit, times=range(15, 241, 15), threshold=chi2)",
    ),
    "region, Boehm": (
        BOEHM,
        'pid.confidence_region(p, fit, ["k_phos", "k_imp_hetero"], threshold=chi2)',
    ),
    "bootstrap, Boehm": (BOEHM, "pid.parameter_profile(p, fit, threshold=bootstrap)"),
    "rank, Boehm": (BOEHM, "pid.structural_rank(p)"),
    "analyze, PEtab v2": ('p, _ = fitted("two_doses")', "pid.analyze(p, threshold=chi2)"),
    "analyze, model_problem of 60 parameters": ("p = linear(60)", "pid.analyze(p, threshold=chi2)"),
    "analyze, plain objective": (
        "from scipy.optimize import rosen, rosen_der\n"
        "p = pypesto.Problem(pypesto.Objective(rosen, rosen_der), [-5] * 4, [5] * 4)",
        "pid.analyze(p, threshold=chi2)",
    ),
    "load, 14,000 rows": (
        'fitted("boarding_school"); path = long_table(14_000)',
        "pid.load_petab(path)",
    ),
    "save, 300 parameters": (
        "report = pid.analyze(linear(300), threshold=chi2, n_starts=2)",
        'report.save(out / "large")',
    ),
}
COMMANDS = ["boarding_school", "Boehm", "Fiedler"]


def run(checkout, *arguments, **variables):
    """What Python prints with that checkout's code, and the CPU time of all its processes."""
    before = os.times()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(Path(checkout, "src"))} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        check=True,
    )
    return done.stdout, sum(os.times()[2:4]) - sum(before[2:4])


def check_out(revision, folder):
    """Put the sources of a git revision into a folder."""
    archive = subprocess.check_output(["git", "archive", revision, "src"], cwd=HERE)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def seconds(checkout, case, shared):
    examples = HERE / "petab_examples"
    with tempfile.TemporaryDirectory() as out:
        if case in CALLS:
            script = SCRIPT.format(setup=CALLS[case][0], call=CALLS[case][1])
            return float(run(checkout, "-c", script, examples, shared, out)[0])
        run(
            checkout, "-c", SCRIPT.format(setup=f"fitted({case!r})", call=""), examples, shared, out
        )
        [path] = [*examples.glob(f"{case}/problem.yaml"), *shared.glob(f"*/{case}_*/*.yaml")]
        command = ["analyze", path, "--threshold", "chi2", "-o", Path(out, "report")]
        return run(checkout, "-m", "pypesto_identifiability", *command)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with petab-benchmarks/")
    parser.add_argument("revision", help="such as a commit")
    parser.add_argument("--calls", nargs="*", default=[""], help="only those with these words")
    parser.add_argument("--commands", nargs="*", default=COMMANDS, help="examples or first authors")
    arguments = parser.parse_args()
    calls = [case for case in CALLS if any(word in case for word in arguments.calls)]
    with tempfile.TemporaryDirectory() as other:
        check_out(arguments.revision, other)
        print(f"| CPU s | {arguments.revision} | Now | Gain |\n|---|--:|--:|--:|")
        for case in [*calls, *arguments.commands]:
            then, now = (seconds(each, case, arguments.shared.resolve()) for each in (other, HERE))
            name = case if case in CALLS else f"command, {case}"
            print(f"| {name} | {then:.3g} | {now:.3g} | {then / now:.2g} |", flush=True)


if __name__ == "__main__":
    main()
