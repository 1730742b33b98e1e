"""What repeated doses cost: how a study scales, and three analyses of theophylline."""

import argparse
import json
import resource
import runpy
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

from beside import HERE, check_out, run
from page import publish

import pypesto_identifiability as pid

TESTS = HERE / "tests"
sys.path.append(str(TESTS))
# By its path, since it has the name of this script.
studies = SimpleNamespace(**runpy.run_path(str(TESTS / "dosing.py")))
RELEASE_0_2_0 = "10765f4"
# The fit also loads the code and compiles numba's kernels, which is not counted.
SCRIPT = """
import json, sys, time, numpy as np, pypesto_identifiability as pid
problem, chi2 = pid.load_petab(sys.argv[1]), pid.Threshold.chi_square()
fit, started = pid.fit(problem, n_starts=0), time.process_time()
found = {call}
cost, seconds = found.cost, time.process_time() - started
print(json.dumps([cost.objective_calls, cost.gradient_calls, seconds, *{ends}]))
"""
ANALYZE = SCRIPT.format(call="pid.analyze(problem, threshold=chi2)", ends="found.intervals['CL']")
BAND = SCRIPT.format(
    call="pid.confidence_band(problem, fit, 'conc', times=np.linspace(0.5, 168, 75), "
    "condition='ID_4', threshold=chi2)",
    ends="(found.bands[0].lower[-1], found.bands[0].upper[-1])",
)


def peak_script(regimen):
    peak = f"pid.Prediction('peak(conc, 0, 240)', label='peak', {regimen})"
    call = f"pid.prediction_profile(problem, fit, [{peak}], threshold=chi2)"
    return SCRIPT.format(call=call, ends="found.intervals['peak']")


def timed(function, *arguments, **keywords):
    """The result, and the CPU seconds of this process. A build runs in another."""
    started = time.process_time()
    return function(*arguments, **keywords), time.process_time() - started


def megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scale(subjects, doses, folder):
    """A row of the table. It needs a new process, whose peak of memory is then its own."""
    path = studies.write_study(folder / str(subjects), *studies.generated_study(subjects, doses))
    pid.load_petab(studies.write_study(folder / "warm", *studies.generated_study(2, 2)))
    before = megabytes()
    problem, loading = timed(pid.load_petab, path)
    memory = megabytes() - before
    _, value = timed(problem.objective, problem.x_guesses[0])
    return [subjects, doses, f"{loading:.1f}", f"{memory:.0f}", f"{value:.1f}"]


def with_new_regimen(shared, folder):
    """Release 0.2.0 takes new doses only as another experiment, here with subject 4's values."""
    path, doses = studies.theophylline(shared, folder), studies.records(shared)[0]
    weight = doses[doses.ID == 4].WT.iloc[0]
    changes = ["first|gut|200", "first|ka|ka_4", f"first|WT|{weight}", "later|gut|gut + 200"]
    periods = [f"new|{12 * k}|{'later' if k else 'first'}" for k in range(20)]
    for kind, rows in (("condition", changes), ("experiment", periods)):
        with (folder / f"{kind}.tsv").open("a") as table:
            table.writelines(row.replace("|", "\t") + "\n" for row in rows)
    return path


def analyses(shared, folder):
    """The name of each, and its script and problem for this checkout and for release 0.2.0."""
    whole = pid.init_petab(
        HERE / "petab_examples/repeated_doses/model.ant",
        shared / "data/theo_md.csv",
        folder / "whole",
        observables={"DV": "Cp"},
        bounds={"V": (10, 1000)},
        per_subject="ka",
        dose_into="gut",
        quiet=True,
    )
    yield "`analyze`, 12 subjects", (ANALYZE, whole), None
    four = studies.theophylline(shared, folder / "four")
    yield "A band of 75 times, 4 subjects", (BAND, four), (BAND, four)
    now = peak_script("condition='ID_4', doses=pid.Dose('gut', 200, every=12, count=20)")
    then = peak_script("condition='new'"), with_new_regimen(shared, folder / "new")
    yield "The peak of 20 new doses, 4 subjects", (now, four), then


def measured(checkout, script, problem):
    """Values, gradients and CPU seconds. It prints one interval, to compare between checkouts."""
    *cost, lower, upper = json.loads(run(checkout, "-c", script, problem)[0])
    print(f"{lower:.5g} to {upper:.5g}, by {checkout}")
    return cost


def publish_speed(shared, folder):
    (release := folder / "release").mkdir()
    check_out(RELEASE_0_2_0, release)
    for name, now, then in analyses(shared, folder):
        values, gradients, seconds = measured(HERE, *now)
        row = [name, values, gradients, f"{seconds:.3g}", "–", "–"]
        if then:
            before = measured(release, *then)[-1]
            row[-2:] = f"{before:.3g}", f"{before / seconds:.1f}"
        publish("dosing-speed", "Analysis|Values|Gradients|CPU s|Release 0.2.0, s|Gain", [row])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, nargs="?", help="without it, only the scaling")
    parser.add_argument("--subjects", type=int, nargs="*", default=[50, 500])
    parser.add_argument("--doses", type=int, default=100)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for subjects in given.subjects:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                row = fresh.submit(scale, subjects, given.doses, Path(folder)).result()
            titles = "Subjects|Doses each|Loading, s|Memory added, MB|One likelihood, s"
            publish("dosing-scale", titles, [row], keys=2)
        if given.shared:
            publish_speed(given.shared.resolve(), Path(folder))


if __name__ == "__main__":
    main()
