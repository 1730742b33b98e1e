"""What repeated doses cost: how a study scales, and three analyses of theophylline."""

import argparse
import resource
import runpy
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from page import publish

import pypesto_identifiability as pid

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.append(str(TESTS))
# By its path, since it has the name of this script.
studies = SimpleNamespace(**runpy.run_path(str(TESTS / "dosing.py")))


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


def analyses(shared, folder):
    chi2 = pid.Threshold.chi_square(0.95)
    whole = pid.load_petab(studies.all_of_theophylline(shared, folder / "whole"))
    yield "`analyze`, 12 subjects", pid.analyze(whole, threshold=chi2)
    problem = pid.load_petab(studies.theophylline(shared, folder / "four"))
    fit, times = pid.fit(problem, n_starts=0), np.linspace(0.5, 168, 75)
    band = pid.confidence_band(problem, fit, "conc", times=times, condition="ID_4", threshold=chi2)
    yield "A band of 75 times, 4 subjects", band
    doses = [pid.Dose("gut", 200, every=12, count=20)]
    peak = pid.Prediction("peak(conc, 0, 240)", condition="ID_4", doses=doses)
    found = pid.prediction_profile(problem, fit, peak, threshold=chi2)
    yield "The peak of 20 new doses, 4 subjects", found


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
        for name, result in analyses(given.shared, Path(folder)) if given.shared else ():
            cost = result.cost
            seconds = [f"{each:.0f}" for each in (cost.cpu_seconds, cost.solver_seconds)]
            row = [name, cost.objective_calls, cost.gradient_calls, *seconds]
            publish("dosing-speed", "Analysis|Values|Gradients|CPU s|In the solver, s", [row])


if __name__ == "__main__":
    main()
