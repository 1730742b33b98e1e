"""Hard and large problems, from their nominal values or a multistart to a full report."""

import argparse
import resource
import time
from collections import Counter
from pathlib import Path

from published import CHI2, load, reached, shortfalls, witness_error

import pypesto_identifiability as pid


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shared", type=Path, help="the folder with petab-benchmarks/ and reference/"
    )
    parser.add_argument("author", help="the problem's first author, such as Fiedler")
    parser.add_argument("--first", type=int, help="profile only the first so many parameters")
    parser.add_argument("--starts", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--n-procs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("out"))
    arguments = parser.parse_args()

    problem, folder = load(arguments.shared, arguments.author), arguments.out / arguments.author
    ids = [problem.x_names[index] for index in problem.x_free_indices][: arguments.first]
    started = time.perf_counter()
    report = pid.analyze(
        problem,
        threshold=CHI2,
        parameters=ids,
        n_starts=arguments.starts,
        seed=arguments.seed,
        engine=pid.ProcessEngine(arguments.n_procs),
    )
    seconds = time.perf_counter() - started
    report.save(folder)

    [profiles], cost = report.profiles, report.cost
    sides = Counter(
        str(end.status) for p in profiles.parameters.values() for end in (p.lower, p.upper)
    )
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"{arguments.author}: {len(ids)} of {problem.dim} parameters")
    print(f"  {seconds:.1f} s wall, {cost.cpu_seconds:.0f} s CPU")
    print(f"  {cost.solver_seconds:.0f} s in the solver; fit at {profiles.fit.objective:.4f}")
    print(f"  {cost.gradient_calls} simulations with gradients, {cost.objective_calls} without")
    print(f"  {profiles.cost.cpu_seconds / (2 * len(ids)):.1f} s CPU per end, fit included")
    print(f"  largest worker: {megabytes:.0f} MB")
    print(f"  verdicts: {dict(Counter(map(str, profiles.verdicts.values())))}")
    print(f"  sides: {dict(sides)}")
    print(f"  largest error of a witness: {witness_error(problem, profiles):.1e}")
    if len(short := shortfalls(arguments.shared, arguments.author, reached(profiles))):
        print(f"  worst end: {100 * short.max():.2f} % of the width short of the reference")
        print(f"  ends over 1 % short: {sum(short > 0.01)}, over 1 % wider: {sum(short < -0.01)}")


if __name__ == "__main__":
    main()
