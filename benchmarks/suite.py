"""The search's suite: the misses and the CPU time of default analyses, beside a git revision.

The truth is the best fit and the outermost witnesses that any run, or an independent multistart,
has found. An end's shortfall is a share of the true interval's width, on the linear or the log
scale, whichever is worse. A miss is material if the fit is 0.02 too high, an end is 5 % short, a
side that reaches its bound is closed, or a side is inconclusive. Times are geometric means.
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pypesto.optimize
from page import publish
from published import CHI2
from suite_instances import instances
from threadpoolctl import threadpool_limits

import pypesto_identifiability as pid

HERE = Path(__file__).resolve().parents[1]
TRUTH = HERE / "benchmarks" / "suite_truth.json"
T = 1.920729410347062
# An end meets the threshold to 0.1 %, and a solver's error may add as much again.
CEILING = 1.002 * T
HALVES, KINDS = ["tuning", "unopened"], ["twins", "sloppy", "ODE"]
# The starts of the independent multistart: for a closed form, at each of its ends, and for an ODE.
FREE_STARTS, HELD_STARTS, FIDES_STARTS = 400, 60, 10


def analysed(problem, given, seed, budget):
    started, options = time.process_time(), pid.TraceOptions(budget=budget)
    report = pid.analyze(problem, given, threshold=CHI2, seed=seed, options=options)
    cost = {"seconds": time.process_time() - started, "gradients": report.cost.gradient_calls}
    return summary(report.profiles[0]) | cost


def summary(found):
    """What some profiles have found. A witness is its objective and its parameters."""
    ends = {name: (each.lower, each.upper) for name, each in found.parameters.items()}
    return {
        "proposals": found.search.proposals,
        "fit": found.fit.objective,
        "ends": {name: [[end.reached, end.status] for end in both] for name, both in ends.items()},
        "bounds": {n: [p.lower_bound, p.upper_bound] for n, p in found.problem.parameters.items()},
        "witnesses": [
            [found.fit.objective + end.statistic, end.witness]
            for both in ends.values()
            for end in both
        ],
    }


def independent_witnesses(instance, problem, truth):
    rng = np.random.default_rng(0)
    if (form := instance.form) is None:
        np.random.seed(0)
        optimizer = pypesto.optimize.FidesOptimizer(options={"maxiter": 100}, verbose=logging.ERROR)
        result = pypesto.optimize.minimize(problem, optimizer, FIDES_STARTS, progress_bar=False)
        scales = list(zip(problem.x_names, problem.x_scales, strict=True))
        return [
            [
                run.fval,
                {n: 10**x if s == "log10" else x for (n, s), x in zip(scales, run.x, strict=True)},
            ]
            for run in result.optimize_result.list
            if run.x is not None
        ]
    found = [form.minima(form.random_points(FREE_STARTS, rng))]
    good = found[0][1][np.argsort(found[0][0])[: HELD_STARTS // 3]]
    for index, name in enumerate(form.ids):
        ends = np.array([[end[0]] * len(form.ids) for end in truth["ends"][name]])
        ends = form.scaled(ends)[:, index]
        for end, bound in zip(
            ends, form.scaled(np.array([form.lower, form.upper]))[:, index], strict=True
        ):
            if np.isclose(end, bound):
                continue
            # From 1 % of the width beyond the end up to the bound, mostly near the end.
            x = form.scaled(np.vstack([good, form.random_points(HELD_STARTS - len(good), rng)]))
            least = min(0.011 * np.ptp(ends) / abs(bound - end), 1.0)
            x[:, index] = end + (bound - end) * least ** np.sqrt(rng.random(len(x)))
            found.append(form.minima(form.linear(x), index))
    return [
        [value, dict(zip(form.ids, point, strict=True))]
        for values, points in found
        for value, point in zip(values, points, strict=True)
    ]


def pooled(truth, witnesses, fit=np.inf):
    """The truth with these witnesses too. An end is its value and the objective of its witness."""
    fit = min(truth["fit"], fit, *(value for value, _ in witnesses))
    ends = {}
    for name, known in truth["ends"].items():
        found = [[point[name], value] for value, point in witnesses]
        inside = [each for each in (*known, *found) if each[1] <= fit + CEILING]
        ends[name] = [min(inside), max(inside)] if inside else []
    return {"fit": fit, "ends": ends}


def misses(run, truth):
    counts = Counter(fits=int(run["fit"] > truth["fit"] + 0.02))
    for name, both in run["ends"].items():
        true = np.array([end[0] for end in truth["ends"][name]] or [end[0] for end in both])
        for side, (reached, status) in enumerate(both):
            scales = [np.array, np.log][: 1 + (min(true[0], reached) > 0)]
            short = max(
                (2 * side - 1) * (f(true[side]) - f(reached)) / (np.ptp(f(true)) or 1)
                for f in scales
            )
            is_open = np.isclose(true[side], run["bounds"][name][side], rtol=1e-9, atol=0)
            is_wrong = status in ("failed", "max_steps", "unsettled") or (
                is_open and status == "crossed" and short > 1e-3
            )
            counts.update(ends=1, short=short > 0.01, material=bool(short > 0.05 or is_wrong))
    return counts


def run_all(arguments):
    """In this process, with the code that it has imported. A run is saved as soon as it ends."""
    runs = json.loads(arguments.save.read_text()) if arguments.save.exists() else {}
    for number, instance in enumerate(each for each in chosen(arguments) if each.name not in runs):
        with tempfile.TemporaryDirectory() as folder:
            problem, given = instance.task(arguments.shared, folder)
            if not number:
                analysed(problem, given, 0, 0)  # loads the code
            runs[instance.name] = analysed(problem, given, arguments.seed, arguments.budget)
        arguments.save.write_text(json.dumps(runs))
    return runs


def run_revision(arguments):
    """The same in a process that has the revision's code. Its runs are kept for the next time."""
    save = arguments.save.with_name(f"{arguments.revision}.json")
    with tempfile.TemporaryDirectory() as other:
        archive = subprocess.check_output(["git", "archive", arguments.revision, "src"], cwd=HERE)
        subprocess.run(["tar", "-x", "-C", other], input=archive, check=True)
        flags = ["--half", arguments.half, "--kinds", *arguments.kinds, "--only", arguments.only]
        subprocess.run(
            [
                sys.executable,
                __file__,
                arguments.shared,
                *flags,
                "--save",
                save,
                "--resume",
                "--quiet",
            ],
            env=os.environ | {"PYTHONPATH": str(Path(other, "src"))},
            check=True,
        )
    return json.loads(save.read_text())


def chosen(arguments):
    return [
        each
        for each in instances(HALVES.index(arguments.half))
        if each.kind in arguments.kinds and arguments.only in each.name
    ]


def truths(arguments, versions):
    """The stored truth with what these runs add to it, which `--pool` stores."""
    stored = json.loads(TRUTH.read_text()) if TRUTH.exists() else {}
    for instance in chosen(arguments):
        for run in (runs[instance.name] for runs in versions.values()):
            empty = {"fit": np.inf, "ends": {name: [] for name in run["ends"]}}
            stored[instance.name] = pooled(
                stored.get(instance.name, empty), run["witnesses"], run["fit"]
            )
        if arguments.multistart:
            with tempfile.TemporaryDirectory() as folder:
                problem, _ = instance.task(arguments.shared, folder)
                found = independent_witnesses(instance, problem, stored[instance.name])
            stored[instance.name] = pooled(stored[instance.name], found)
    if arguments.pool:
        lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(stored.items())]
        TRUTH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return stored


def show(arguments, versions, truth):
    table = []
    for kind in arguments.kinds:
        names = [each.name for each in chosen(arguments) if each.kind == kind]
        for version, runs in versions.items() if names else ():
            total = Counter()
            for name in names:
                total.update(counts := misses(runs[name], truth[name]))
                total["missed"] += bool(counts["fits"] or counts["material"])
                if counts["fits"] or counts["material"] or arguments.verbose:
                    effort = {
                        key: round(runs[name][key]) for key in ("seconds", "gradients", "proposals")
                    }
                    print(f"{version}: {name}: {dict(+counts) | effort}")
            seconds = np.exp(np.mean([np.log(runs[name]["seconds"]) for name in names]))
            cells = [total[key] for key in ("fits", "ends", "material", "short", "missed")]
            table.append([arguments.half, kind, version, len(names), *cells, f"{seconds:.3g}"])
    titles = "Half|Instances|Version|Count|Fits too high|Ends|Material|Over 1 % short|Missed|CPU s"
    is_default = (arguments.seed, arguments.budget, arguments.only) == (0, 1.0, "")
    publish("suite" if is_default else None, titles, table, keys=3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with petab-benchmarks/")
    parser.add_argument("--revision", help="a commit to run beside this checkout")
    parser.add_argument("--half", choices=HALVES, default=HALVES[0])
    parser.add_argument("--kinds", nargs="*", choices=KINDS, default=KINDS)
    parser.add_argument("--only", default="", help="a part of the instances' names")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=float, default=1.0)
    parser.add_argument("--save", type=Path, default=HERE / "out" / "suite" / "now.json")
    parser.add_argument("--resume", action="store_true", help="keep the runs that are saved")
    parser.add_argument("--multistart", action="store_true", help="run the independent one too")
    parser.add_argument("--pool", action="store_true", help="add all witnesses to the truth")
    parser.add_argument("--verbose", action="store_true", help="list every instance")
    parser.add_argument("--quiet", action="store_true", help="print no table")
    arguments = parser.parse_args()
    threadpool_limits(1)
    arguments.save.parent.mkdir(parents=True, exist_ok=True)
    if not arguments.resume:
        arguments.save.unlink(missing_ok=True)
    versions = {arguments.revision: run_revision(arguments)} if arguments.revision else {}
    versions["now"] = run_all(arguments)
    if arguments.pool or not arguments.quiet:
        truth = truths(arguments, versions)
    if not arguments.quiet:
        show(arguments, versions, truth)


if __name__ == "__main__":
    main()
