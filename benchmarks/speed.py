"""Our profiles beside pyPESTO's, from the same fit, on one core.

pyPESTO's profiler runs with its default options under Fides and under L-BFGS-B. The two share the
core, and the one that needs less CPU time counts.
"""

import argparse
import gc
import logging
import multiprocessing
import os
import resource
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pypesto.profile
from matplotlib.figure import Figure
from page import publish
from published import CHI2, load, reached, shortfalls
from pypesto.objective import AmiciObjective
from pypesto.optimize import FidesOptimizer, ScipyOptimizer
from threadpoolctl import threadpool_limits

import pypesto_identifiability as pid

AUTHORS = ["Boehm", "Bruno", "Perelson", "Rahman", "Blasi", "Bertozzi", "Armistead"]
OPTIMIZERS = {"Fides": FidesOptimizer(verbose=logging.ERROR), "L-BFGS-B": ScipyOptimizer()}
# Each tool first profiles one parameter untimed, pyPESTO for at most so many seconds.
WARM_UP = 3.0


class Overtaken(BaseException):
    """The other optimizer has finished in less time."""


def ours(problem, fit, indices, _is_overtaken):
    names = [problem.x_names[index] for index in indices]
    found = pid.parameter_profile(problem, fit, threshold=CHI2, parameters=names)
    cost = found.cost
    counts = {"values": cost.objective_calls, "gradients": cost.gradient_calls}
    return {"tool": "ours", "ends": reached(found), "solver": cost.solver_seconds, **counts}


def theirs(name):
    simulate = AmiciObjective.call_unprocessed

    def profile(problem, fit, indices, is_overtaken):
        counts = {"values": 0, "gradients": 0}

        def counted(self, x, sensi_orders, mode, return_dict=False, **more):
            if is_overtaken():
                raise Overtaken
            counts["gradients" if any(sensi_orders) else "values"] += 1
            return simulate(self, x, sensi_orders, mode, return_dict, **more)

        AmiciObjective.call_unprocessed = counted
        result = pypesto.profile.parameter_profile(
            problem, fit, OPTIMIZERS[name], profile_index=indices, progress_bar=False
        )
        ratio, ends = pypesto.profile.chi2_quantile_to_ratio(0.95), {}
        for index in indices:
            path = result.profile_result.list[-1][index]
            limits = np.array(
                pypesto.profile.calculate_approximate_ci(path.x_path[index], path.ratio_path, ratio)
            )
            ends[problem.x_names[index]] = (
                10**limits if problem.x_scales[index] == "log10" else limits
            )
        return {"tool": name, "ends": ends, **counts}

    return profile


def fastest(contestants, problem, fit):
    """Each runs in a process of its own, so that its time and memory are its own."""
    context = multiprocessing.get_context("fork")
    best_time, results = context.Value("d", np.inf), context.SimpleQueue()

    def run(contestant):
        logging.disable(logging.CRITICAL)
        warnings.simplefilter("ignore")
        indices, warm = problem.x_free_indices, time.process_time() + WARM_UP
        # A forked process copies each page that it first writes to, which costs either tool 0.1 s.
        with suppress(Overtaken):
            contestant(problem, fit, indices[:1], lambda: time.process_time() > warm)
        started = time.process_time()
        try:
            found = contestant(
                problem, fit, indices, lambda: time.process_time() - started > best_time.value
            )
        except Overtaken:
            return
        seconds = time.process_time() - started
        best_time.value = min(best_time.value, seconds)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        results.put(found | {"seconds": seconds, "megabytes": megabytes})

    # Or each would pay for copying the pages that the garbage collector touches.
    gc.freeze()
    processes = [context.Process(target=run, args=[each]) for each in contestants]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    finished = []
    while not results.empty():
        finished.append(results.get())
    return min(finished, key=lambda found: found["seconds"])


def draw(times, path):
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(times))
    for column, (label, colour) in enumerate(
        [("pyPESTO", "#999999"), ("pypesto-identifiability", "#0072b2")]
    ):
        seconds = [pair[column] for pair in times.values()]
        bars = axes.barh(rows + 0.38 * column - 0.19, seconds, 0.38, label=label, color=colour)
        axes.bar_label(bars, [f"{each:.3g} s" for each in seconds], padding=3, fontsize=8)
    axes.set(
        xscale="log", xlabel="CPU time for all profiles, s", yticks=rows, yticklabels=list(times)
    )
    axes.invert_yaxis()
    axes.margins(x=0.12)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shared", type=Path, help="the folder with petab-benchmarks/ and reference/"
    )
    parser.add_argument("--problems", nargs="*", default=AUTHORS)
    parser.add_argument(
        "--figure", type=Path, default=Path(__file__).parents[1] / "docs/images/speed.png"
    )
    arguments = parser.parse_args()
    threadpool_limits(1)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    titles = "Problem|Optimizer|pyPESTO, s|Ours, s|Ratio|pyPESTO's error, %|Our error, %"
    times = {}
    for author in arguments.problems:
        problem = load(arguments.shared, author)
        fit = pid.fit(problem, n_starts=0)
        best = fit.optimize_result.list[0]
        best.grad = problem.get_full_vector(
            problem.objective.get_grad(best.x[problem.x_free_indices])
        )
        pair = [fastest(map(theirs, OPTIMIZERS), problem, fit), fastest([ours], problem, fit)]
        times[author] = [found["seconds"] for found in pair]
        for found in pair:
            print(author, {key: value for key, value in found.items() if key != "ends"})
        errors = [abs(shortfalls(arguments.shared, author, each["ends"])).max() for each in pair]
        cells = [
            author,
            pair[0]["tool"],
            *(f"{seconds:.3g}" for seconds in times[author]),
            f"{times[author][0] / times[author][1]:.1f}",
            *(f"{100 * error:.3f}" for error in errors),
        ]
        publish("speed", titles, [cells])
    # The mean and the figure are of all problems.
    if set(times) == set(AUTHORS):
        mean = np.exp(np.mean([np.log(slow / quick) for slow, quick in times.values()]))
        publish("speed", titles, [["Geometric mean", "", "", "", f"{mean:.1f}", "", ""]])
        draw(times, arguments.figure)


if __name__ == "__main__":
    main()
