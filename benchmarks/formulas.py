"""What the profile of a formula costs, on Boehm and on a larger problem."""

import argparse
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from page import publish
from published import CHI2, load

import pypesto_identifiability as pid
from pypesto_identifiability.api.run import StageRunner

FORMULAS = {
    "Boehm": {
        "at": "at(pSTAT5A_rel, 60)",
        "auc": "auc(pSTAT5A_rel, 0, 240)",
        "peak": "peak(pSTAT5A_rel, 0, 240)",
        "peak_time": "peak_time(pSTAT5A_rel, 0, 240)",
        "ratio": "at(pSTAT5A_rel, 60) / at(pSTAT5B_rel, 60)",
    },
    "Raia": {
        "at": "at(observable_pSTAT5, 60, model1_data2)",
        "auc": "auc(observable_pSTAT5, 0, 120, model1_data2)",
        "ec50": "ec50(pSTAT5, il13_level, 0, 80, 30)",
    },
}
# The search's budget with which the manual's table is measured.
BUDGETS = {"Boehm": 1.0, "Raia": 0.0}


def measure(problem, fit, formula, budget):
    """The tracing, and the whole call with its search for other optima and wider intervals."""
    run, traced = StageRunner.run, Counter()

    def counted(self, stage, *arguments, **more):
        before, started = self.owner.task_cost.gradient_calls, time.process_time()
        found = run(self, stage, *arguments, **more)
        if stage == "Profiles":
            traced["gradient_calls"] += self.owner.task_cost.gradient_calls - before
            traced["cpu_seconds"] += time.process_time() - started
        return found

    with patch.object(StageRunner, "run", counted):
        options = pid.TraceOptions(budget=budget)
        found = pid.prediction_profile(
            problem, fit, pid.Prediction(formula), threshold=CHI2, options=options
        )
    ends = found.predictions[formula].lower, found.predictions[formula].upper
    print(f"{formula}:", " to ".join(f"{end.reached:.5g} ({end.status})" for end in ends))
    return [
        f"{traced['gradient_calls'] / 2:.1f}",
        f"{traced['cpu_seconds']:.2f}",
        f"{found.cost.cpu_seconds:.1f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with petab-benchmarks/")
    parser.add_argument("problem", choices=FORMULAS)
    parser.add_argument("--budget", type=float, default=1.0)
    given = parser.parse_args()
    loaded = load(given.shared, given.problem)
    best = pid.fit(loaded, n_starts=0)
    rows = [
        [given.problem, name, *measure(loaded, best, formula, given.budget)]
        for name, formula in FORMULAS[given.problem].items()
    ]
    table = "formulas" if given.budget == BUDGETS[given.problem] else None
    publish(table, "Problem|Formula|Gradients per end|Tracing, s|Whole call, s", rows, keys=2)
