"""Forecasts of `plan_experiments` against simulated experiments, and what they cost.

    python benchmarks/planning.py check PROBLEM.yaml [--series] [--repeats 30]
    python benchmarks/planning.py cost PROBLEM.yaml [--budget 1]

`check` takes the best, the median and the worst candidate. It traces each one's validation profile,
draws one outcome from each of `repeats` equal shares of exp(−profile), adds it to the data, and
profiles every parameter again. None of that uses the planner. The candidates are the default ones
or, with `--series`, 100 times of the measured series.
"""

import argparse
import re
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from page import publish
from published import CHI2
from scipy.interpolate import PchipInterpolator

import pypesto_identifiability as pid
from pypesto_identifiability.api import advice


def series_candidates(fit, count=100):
    times = np.concatenate([series.times for series in fit.series])
    grid = np.geomspace(times[times > 0].min() / 10, 1.5 * np.nanmax(times), count)
    series = [fit.series[index % len(fit.series)] for index in range(count)]
    return {
        f"{each.observable} in {each.condition} at time {when:.4g}": pid.Prediction(
            each.observable, float(f"{when:.4g}"), condition=each.condition
        )
        for each, when in zip(series, grid, strict=True)
    }


def outcomes(problem, fit, prediction, count, rng):
    wide, options = pid.Threshold.chi_square(0.9999), pid.TraceOptions(points=12, budget=0.1)
    found = pid.prediction_profile(problem, fit, prediction, threshold=wide, options=options)
    path = found.predictions[prediction.name].path
    values = np.linspace(path.values[0], path.values[-1], 4000)
    shares = np.cumsum(np.exp(-PchipInterpolator(path.values, path.statistics)(values)))
    return np.interp((np.arange(count) + rng.random(count)) / count, shares / shares[-1], values)


def with_state_observables(source, sigmas, folder):
    """A copy of the problem in which these states can be measured."""
    shutil.copytree(source.parent, folder)
    table = next(folder.glob("observables*.tsv"))
    rows = [
        {"observableId": f"new_{name}", "observableFormula": name, "noiseFormula": sigma}
        for name, sigma in sigmas.items()
    ]
    both = pd.concat([pd.read_csv(table, sep="\t"), pd.DataFrame(rows)])
    both.to_csv(table, sep="\t", index=False)
    return pid.load_petab(folder / source.name)


def new_row(measurements, output, condition, when):
    """Like the rows of its series, if there is one."""
    where = "experimentId" if "experimentId" in measurements else "simulationConditionId"
    like = measurements[(measurements.observableId == output) & (measurements[where] == condition)]
    if like.empty:
        return {"observableId": f"new_{output}", where: condition, "time": when}
    return like.iloc[0].dropna().to_dict() | {"time": when}


def width(profile):
    ends = np.array([profile.lower.reached, profile.upper.reached])
    return np.ptp({"lin": np.asarray, "log": np.log, "log10": np.log10}[profile.scale](ends))


def check(source, problem, today, arguments):
    fit, rng = today.fit.parameters, np.random.default_rng(0)
    offered = series_candidates(today.fit) if arguments.series else None
    plan = pid.plan_experiments(problem, fit, offered, threshold=CHI2, n=1, states=not offered)
    places = {"best": 0, "median": len(plan.ranking) // 2, "worst": -1}
    names = {role: plan.ranking[place] for role, place in places.items()}
    parts = {
        name: re.fullmatch(r"(.+) in (.+) at time (.+)", name).groups() for name in names.values()
    }
    measured = {series.observable for series in today.fit.series}
    sigmas = {
        output: plan.candidates[name][0].sigma
        for name, (output, *_) in parts.items()
        if output not in measured
    }
    measurements = pd.read_csv(next(source.parent.glob("measurement*.tsv")), sep="\t")
    before = np.array([width(profile) for profile in today.parameters.values()])
    with tempfile.TemporaryDirectory() as folder:
        wider = with_state_observables(source, sigmas, Path(folder, "a")) if sigmas else problem
        for role, name in names.items():
            output, condition, when = parts[name]
            noise = {"validation": True, "sigma": sigmas.get(output)}
            prediction = pid.Prediction(output, float(when), condition=condition, **noise)
            row, widths, closed = new_row(measurements, output, condition, float(when)), [], []
            for value in outcomes(problem, fit, prediction, arguments.repeats, rng):
                more = pid.variant(wider, add=[row | {"measurement": value}])
                options = pid.TraceOptions(budget=arguments.budget)
                again = pid.parameter_profile(more, fit, threshold=CHI2, options=options)
                widths.append([width(profile) for profile in again.parameters.values()])
                closed.append([verdict == "identifiable" for verdict in again.verdicts.values()])
            table = pd.DataFrame(
                {
                    "forecast": [each.width_ratio for each in plan.expected[name].values()],
                    "simulated": np.mean(widths, axis=0) / before,
                    "closes": [each.closes for each in plan.expected[name].values()],
                    "closed": np.mean(closed, axis=0),
                },
                index=list(plan.targets),
            )
            miss = abs(table.simulated / table.forecast - 1)
            print(f"\n{role} of {len(plan.ranking)}: {name}\n{table.round(3)}")
            candidate = f"{role} of `--series`" if arguments.series else f"{role} default"
            means = [f"{column.mean():.3f}" for column in (table.forecast, table.simulated)]
            cells = [problem.name, candidate, *means, f"{100 * miss.max():.1f}"]
            publish(
                "forecasts", "Problem|Candidate|Forecast|Simulated|Largest error, %", [cells], 2
            )


def cost(problem, today, arguments):
    fit, advising = today.fit.parameters, []
    shared = {"threshold": CHI2, "options": pid.TraceOptions(budget=arguments.budget)}
    suggestions = advice._suggestions

    def timed(*given):
        start = time.process_time()
        found = suggestions(*given)
        advising.append(time.process_time() - start)
        return found

    advice._suggestions = timed
    offered = series_candidates(today.fit)
    seconds = [
        pid.analyze(problem, fit, **shared).cost.cpu_seconds,
        sum(advising),
        pid.plan_experiments(problem, fit, offered, **shared).cost.cpu_seconds,
        pid.plan_experiments(problem, fit, states=True, **shared).cost.cpu_seconds,
    ]
    cells = [problem.name, f"{arguments.budget:g}", *(f"{each:.3g}" for each in seconds)]
    titles = "Problem|Budget|`analyze`, s|Its advice, s|100 candidates, s|Default candidates, s"
    publish("planning-cost", titles, [cells])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["check", "cost"])
    parser.add_argument("problem", type=Path)
    parser.add_argument("--series", action="store_true")
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument("--budget", type=float, default=1.0)
    arguments = parser.parse_args()
    problem = pid.load_petab(arguments.problem)
    # This also loads what a first call would otherwise be charged for.
    options = pid.TraceOptions(budget=arguments.budget)
    today = pid.parameter_profile(
        problem, pid.fit(problem, n_starts=0), threshold=CHI2, options=options
    )
    if arguments.what == "check":
        check(arguments.problem, problem, today, arguments)
    else:
        cost(problem, today, arguments)
