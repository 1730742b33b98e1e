"""What the profile of a formula costs, on Boehm and on a larger problem."""

import argparse
from pathlib import Path

from published import CHI2, load

import pypesto_identifiability as pid

FORMULAS = {
    "Boehm": [
        "at(pSTAT5A_rel, 60)",
        "auc(pSTAT5A_rel, 0, 240)",
        "peak(pSTAT5A_rel, 0, 240)",
        "peak_time(pSTAT5A_rel, 0, 240)",
        "at(pSTAT5A_rel, 60) / at(pSTAT5B_rel, 60)",
    ],
    "Raia": [
        "at(pSTAT5, 60, model1_data2)",
        "auc(pSTAT5, 0, 120, model1_data2)",
        "peak_time(pSTAT5, 0, 120, model1_data2)",
        "ec50(pSTAT5, il13_level, 0, 80, 30)",
    ],
}


def measure(problem, fit, formulas, budget):
    """The tracing alone, and with the search for other optima and wider intervals."""
    for formula in formulas:
        for each in (0, budget) if budget else (0,):
            found = pid.prediction_profile(
                problem,
                fit,
                pid.Prediction(formula),
                threshold=CHI2,
                options=pid.TraceOptions(budget=each),
            )
            profile, cost = found.predictions[formula], found.cost
            print(
                f"{formula}, budget {each:g}: {profile.lower.reached:.5g} ({profile.lower.status}) "
                f"to {profile.upper.reached:.5g} ({profile.upper.status}); an end takes "
                f"{cost.gradient_calls / 2:.1f} gradients and {cost.objective_calls / 2:.0f} "
                f"values; {cost.cpu_seconds:.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with petab-benchmarks/")
    parser.add_argument("problem", choices=FORMULAS)
    parser.add_argument("--budget", type=float, default=1.0)
    given = parser.parse_args()
    loaded = load(given.shared, given.problem)
    measure(loaded, pid.fit(loaded, n_starts=0), FORMULAS[given.problem], given.budget)
