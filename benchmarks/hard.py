"""Hard and large problems, from their nominal values or a multistart to a full report."""

import argparse
import resource
import time
from collections import Counter
from pathlib import Path

from page import publish
from published import CHI2, load, reached, shortfalls, witness_error
from workers import RecordingEngine

import pypesto_identifiability as pid


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shared", type=Path, help="the folder with petab-benchmarks/ and reference/"
    )
    parser.add_argument("author", help="the problem's first author, such as Fiedler")
    parser.add_argument("--starts", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--on-two", action="store_true", help="time it again with two workers")
    parser.add_argument("--out", type=Path, default=Path("out"))
    arguments = parser.parse_args()

    problem, folder = load(arguments.shared, arguments.author), arguments.out / arguments.author

    def timed(engine):
        started = time.perf_counter()
        settings = {"n_starts": arguments.starts, "seed": arguments.seed, "engine": engine}
        return pid.analyze(problem, threshold=CHI2, **settings), time.perf_counter() - started

    report, seconds = timed(recording := RecordingEngine())
    report.save(folder)

    [profiles], cost = report.profiles, report.cost
    verdicts = Counter(map(str, profiles.verdicts.values()))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{seconds:.0f} s on the clock, {cost.solver_seconds:.0f} CPU s in the solver")
    print(f"{dict(verdicts)}; {profiles.search.proposals} proposals")
    print(f"largest error of a witness: {witness_error(problem, profiles):.1e}")
    short = shortfalls(arguments.shared, arguments.author, reached(profiles))
    row = [
        arguments.author,
        arguments.starts,
        arguments.seed,
        problem.dim,
        f"{profiles.fit.objective:.3f}",
        f"{cost.cpu_seconds:.0f}",
        cost.gradient_calls,
        f"{megabytes:.0f}",
        verdicts["inconclusive"],
        f"{100 * max(short.max(), 0):.1f}" if len(short) else "",
    ]
    titles = "Problem|Starts|Seed|Parameters|Fit|CPU s|Gradients|Peak MB|Inconclusive|Worst end, %"
    publish("hard", titles, [row], keys=3)

    simulated = [f"{recording.speed_up(cost.cpu_seconds, count):.1f}" for count in (2, 16, 64)]
    measured = ""
    if arguments.on_two:
        again, on_two = timed(pid.ProcessEngine(2))
        assert reached(again.profiles[0]) == reached(profiles)
        measured = f"{seconds / on_two:.2f}"
    titles = "Problem|Simulated: 2 workers|16|64|Measured: 2 workers"
    publish("workers", titles, [[arguments.author, *simulated, measured]])


if __name__ == "__main__":
    main()
