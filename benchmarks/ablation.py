"""What each part of the refit and of the tracer buys, on the tuning half of the suite.

With one part switched off, each instance is fitted from a few starts, and traced from its best fit
with no search. Work is in gradients, with a value as a third of one.
"""

import argparse
import json
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pypesto
from published import CHI2
from suite import TRUTH, misses, summary
from suite_instances import instances
from threadpoolctl import threadpool_limits

import pypesto_identifiability as pid
from pypesto_identifiability.core.likelihood.terms import TermLikelihood
from pypesto_identifiability.core.optimize import (
    fit,
    gauss_newton,
    quadratic_model,
    weak_directions,
)
from pypesto_identifiability.core.profile import ends, steps, tracer

STARTS = 4


def returns(owner, name, value=None):
    return patch.object(owner, name, lambda *_: value)


def without_secant(local, with_secant, curvature=quadratic_model.curvature):
    return curvature(local, False)


PARTS = {
    "nothing": [],
    "Broyden's steps": [returns(each, "can_coast", False) for each in (gauss_newton, steps)],
    "chord corrections": [patch.object(gauss_newton, "MOST_CHORDS", 0)],
    "valley floor": [returns(gauss_newton, "_valley_floor")],
    "secant term": [patch.object(quadratic_model, "curvature", without_secant)],
    "weak curvature": [patch.object(fit, "with_weak_curvature", lambda _, local: local)],
    "weak directions": [returns(each, "escape") for each in (weak_directions, ends)],
    "shoulders": [patch.object(weak_directions, "WEAK", (0, 0))],
    "saddles": [patch.object(weak_directions, "NULL_CURVATURE", -np.inf)],
    "projection": [returns(TermLikelihood, "find_factors")],
    "parabola": [returns(tracer._Walk, "_as_parabola")],
    "lower last": [returns(tracer._Walk, "_lower_last_point")],
    "skips": [
        returns(steps.ModelRule, "_skips_a_ridge", False),
        patch.object(steps, "SKIPPED", np.inf),
    ],
    "retreat": [patch.object(ends, "OVERSHOOT", 0)],
    "nearly settled": [patch.object(ends.Ends, "_nearly_settled", lambda _, state: state.settled)],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with petab-benchmarks/")
    parser.add_argument("--parts", nargs="*", default=list(PARTS))
    arguments = parser.parse_args()
    threadpool_limits(1)
    truth, tasks, counted = json.loads(TRUTH.read_text()), [], Counter()
    chosen = [each for each in instances(0) if each.kind != "twins"]
    for instance in chosen[::2]:
        with tempfile.TemporaryDirectory() as folder:
            problem = instance.task(arguments.shared, folder)[0]
        tasks.append((instance.name, problem, pid.fit(problem, STARTS).optimize_result.list[0]))

    def counting(self, x, derivatives=False, evaluate=TermLikelihood.evaluate):
        counted["work"] += 1 if derivatives else 1 / 3
        return evaluate(self, x, derivatives)

    print("| Without | Work of fits | Starts at the best | Work of tracing | Material | Short |")
    for part in arguments.parts:
        total, work = Counter(), []
        with ExitStack() as stack:
            stack.enter_context(patch.object(TermLikelihood, "evaluate", counting))
            stack.enter_context(
                patch("pypesto_identifiability.api.advice._suggestions", lambda *_, **__: {})
            )
            for each in PARTS[part]:
                stack.enter_context(each)
            for name, problem, best in tasks:
                values = np.array(pid.fit(problem, STARTS, seed=1).optimize_result.fval)
                total["best"] += int((values < truth[name]["fit"] + 0.02).sum())
                fitting, result = counted.pop("work"), pypesto_result(problem, best)
                found = pid.parameter_profile(
                    problem, result, threshold=CHI2, options=pid.TraceOptions(budget=0)
                )
                work.append([fitting, counted.pop("work")])
                total.update(misses(summary(found), truth[name]))
        fitting, tracing = np.exp(np.log(work).mean(axis=0))
        cells = [
            part,
            f"{fitting:.0f}",
            total["best"],
            f"{tracing:.0f}",
            total["material"],
            total["short"],
        ]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def pypesto_result(problem, run):
    result = pypesto.Result(problem)
    result.optimize_result.append(run)
    return result


if __name__ == "__main__":
    main()
