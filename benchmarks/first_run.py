"""The wait before a first result: the CPU time of whole commands, beside release 0.2.0.

Each version gets a copy of its sources and a model cache of its own, so yours is left alone.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import median

from beside import HERE, RELEASE, check_out, run
from page import publish

PROBLEM = HERE / "petab_examples/boarding_school/problem.yaml"
ANALYZE = ["analyze", PROBLEM, "--threshold", "chi2", "--n-procs", "2", "-o", "OUT"]
# In this order, each with its command and whether it builds the model.
CASES = {
    "`analyze`, first after installing": (ANALYZE, True),
    "`analyze`, first of a model": (ANALYZE, True),
    "`analyze`, warm": (ANALYZE, False),
    "`check`": (["check", PROBLEM], False),
}
WARM_RUNS = 3


def seconds(checkout, command, builds):
    models, out = checkout / "models", checkout / "out"
    for folder in (out, models) if builds else (out,):
        shutil.rmtree(folder, ignore_errors=True)
    words = [out if word == "OUT" else word for word in command]
    caches = {"PYPESTO_IDENT_CACHE": str(models), "NUMBA_CACHE_DIR": str(checkout / "kernels")}
    return run(checkout, "-m", "pypesto_identifiability", *words, **caches)[1]


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as old, tempfile.TemporaryDirectory() as new:
        checkouts = [Path(old), Path(new)]
        check_out(RELEASE, old)
        shutil.copytree(HERE / "src", Path(new, "src"))
        for checkout in checkouts:
            # As pip does when it installs.
            run(checkout, "-m", "compileall", "-q", checkout / "src")
        rows = []
        for name, (command, builds) in CASES.items():
            turns = [
                [seconds(checkout, command, builds) for checkout in checkouts]
                for _ in range(1 if builds else WARM_RUNS)
            ]
            then, now = map(median, zip(*turns, strict=True))
            rows.append([name, f"{then:.1f}", f"{now:.1f}", f"{then / now:.1f}"])
    publish("first-run", "Command|0.2.0, CPU s|Now, CPU s|Ratio", rows)


if __name__ == "__main__":
    main()
