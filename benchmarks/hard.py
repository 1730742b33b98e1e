"""Hard and large problems, from their nominal values or a multistart to a full report."""

import argparse
import resource
import time
from collections import Counter
from pathlib import Path

from page import publish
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
    verdicts = Counter(map(str, profiles.verdicts.values()))
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    megabytes = max(resource.getrusage(each).ru_maxrss for each in whose) / 1024
    print(f"{seconds:.0f} s on the clock, {cost.solver_seconds:.0f} CPU s in the solver")
    print(f"{dict(verdicts)}; {profiles.search.proposals} proposals")
    print(f"largest error of a witness: {witness_error(problem, profiles):.1e}")
    short = shortfalls(arguments.shared, arguments.author, reached(profiles))
    row = [
        arguments.author,
        f"{len(ids)} of {problem.dim}",
        arguments.starts,
        arguments.seed,
        f"{profiles.fit.objective:.3f}",
        f"{cost.cpu_seconds:.0f}",
        cost.gradient_calls,
        f"{megabytes:.0f}",
        verdicts["inconclusive"],
        f"{100 * max(short.max(), 0):.1f}" if len(short) else "",
    ]
    titles = "Problem|Profiled|Starts|Seed|Fit|CPU s|Gradients|Peak MB|Inconclusive|Worst end, %"
    publish("hard", titles, [row], keys=4)


if __name__ == "__main__":
    main()
