"""The CPU time of a short command and of saving a large report, beside another checkout.

python benchmarks/overhead.py OTHER_CHECKOUT [REPORT_FOLDER]

Without a folder, the other checkout first analyses a linear model of 300 parameters.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
SCHOOL = HERE / "petab_examples/boarding_school/problem.yaml"
ANALYZE = """
import sys, numpy as np, pypesto_identifiability as pid
rng = np.random.default_rng(0)
design = rng.normal(size=(600, 300))
data = 2 * design.sum(axis=1) + rng.normal(size=600)
bounds = {f"p{i}": (0, 10) for i in range(300)}
problem = pid.model_problem(lambda x: design @ x, data, bounds, 1.0, lambda x: design)
pid.analyze(problem, threshold=pid.Threshold.chi_square(), n_starts=2).save(sys.argv[1])
"""
SAVE = """
import sys, time, pypesto, pypesto_identifiability as pid
report, started = pid.Report.load(sys.argv[1]), time.process_time()
report.save(sys.argv[2])
print(time.process_time() - started)
"""


def run(checkout, *arguments):
    """What Python prints with that checkout's code, and the CPU time of all its processes."""
    before = os.times()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(Path(checkout, "src"))},
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout, sum(os.times()[2:4]) - sum(before[2:4])


def short_command(checkout):
    with tempfile.TemporaryDirectory() as out:
        command = ["analyze", SCHOOL, "--threshold", "chi2", "-o", out]
        return run(checkout, "-m", "pypesto_identifiability", *command)[1]


def main(other, report=None):
    checkouts = {"other": other, "this": HERE}
    # The first round fills the caches.
    rounds = [[short_command(checkout) for checkout in checkouts.values()] for _ in range(6)][1:]
    for name, seconds in zip(checkouts, zip(*rounds, strict=True), strict=True):
        print(f"{name}: the boarding school takes {statistics.median(seconds):.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        if report is None:
            run(other, "-c", ANALYZE, report := Path(scratch, "report"))
        for name, checkout in checkouts.items():
            out = Path(scratch, name)
            seconds = float(run(checkout, "-c", SAVE, report, out)[0])
            sizes = {
                kind: round(sum(path.stat().st_size for path in out.glob(f"*.{kind}")) / 1e6, 1)
                for kind in ("json", "h5", "html", "png")
            }
            print(f"{name}: saving takes {seconds:.1f} s, and writes these MB: {sizes}")


if __name__ == "__main__":
    main(*sys.argv[1:])
