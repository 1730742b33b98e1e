"""What `reduce` fixes in published problems, what that costs, and pyPESTO's fit of what it saves.

python benchmarks/reduction.py Boehm Rahman [--budget 0.1] [--reference] [--refit] [--out DIR]
"""

import argparse
import json
import tempfile
from pathlib import Path

from page import publish

import pypesto_identifiability as pid


def refitted(folder):
    """By pyPESTO alone, with a build of its own, from the saved nominal values."""
    import petab.v1
    from pypesto.optimize import FidesOptimizer, minimize
    from pypesto.petab import PetabImporter

    tables = petab.v1.Problem.from_yaml(folder / "problem.yaml")
    with tempfile.TemporaryDirectory() as build:
        importer = PetabImporter(tables, output_folder=f"{build}/model", model_name=folder.name)
        problem = importer.create_problem(x_guesses=[tables.x_nominal_scaled], verbose=False)
        found = minimize(problem, FidesOptimizer(verbose=40), n_starts=1, progress_bar=False)
    return found.optimize_result.fval[0]


def spent(cost):
    return (
        f"{cost.cpu_seconds:.1f} s, {cost.gradient_calls} gradients, {cost.objective_calls} values"
    )


def measure(author, asked):
    path = next(asked.shared.glob(f"petab-benchmarks/{author}_*/*.yaml"))
    problem, fit = pid.load_petab(path), None
    if asked.reference:
        known = next(asked.shared.glob(f"reference/intervals/{author}*.json"))
        fit = json.loads(known.read_text())["fit"]["parameters"]
    options = pid.TraceOptions(budget=asked.budget)
    reduction = pid.reduce(problem, fit, threshold=pid.Threshold.chi_square(), options=options)
    print(reduction, f"\nanalyze: {spent(reduction.full.cost)}\nreduce: {spent(reduction.cost)}")
    reduction.save(folder := asked.out / author)
    verdicts = list(reduction.report.verdicts.values())
    cells = [
        author,
        f"{asked.budget:g}",
        len(reduction.fixed),
        f"{verdicts.count('identifiable')} of {len(verdicts)}",
        f"{reduction.statistic:.3g}",
        f"{reduction.full.cost.cpu_seconds:.3g}",
        f"{reduction.cost.cpu_seconds:.3g}",
        f"{refitted(folder) - reduction.full.fit.objective:.3g}" if asked.refit else "",
    ]
    titles = "Problem|Budget|Fixed|Determined|Rise|`analyze`, s|`reduce`, s|Rise by pyPESTO"
    publish("reduction", titles, [cells])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with petab-benchmarks/")
    parser.add_argument("authors", nargs="+")
    parser.add_argument("--budget", type=float, default=1.0)
    parser.add_argument("--reference", action="store_true", help="start from the reference fit")
    parser.add_argument("--refit", action="store_true", help="compiles each saved problem")
    parser.add_argument("--out", type=Path, default=Path("reductions"))
    asked = parser.parse_args()
    for author in asked.authors:
        measure(author, asked)
