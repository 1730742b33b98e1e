"""What each part of the search, the refit and the tracer buys, on the tuning half of the suite.

`search` runs default analyses of the closed forms with one part of the search switched off. `refit`
fits from a few starts and traces from a given fit, with no search, on the small sloppy closed forms
and the cheapest ODE instances. Counts of simulations are geometric means over the instances.
"""

import argparse
import json
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from closed_forms import SMALL
from page import publish
from published import CHI2
from suite import TRUTH, misses, pooled, summary
from suite_instances import instances
from threadpoolctl import threadpool_limits

import pypesto_identifiability as pid
from pypesto_identifiability.api import advice
from pypesto_identifiability.core.likelihood.terms import TermLikelihood
from pypesto_identifiability.core.optimize import (
    gauss_newton,
    quadratic_model,
    value_steps,
    weak_directions,
)
from pypesto_identifiability.core.profile import predictor_corrector, tracer
from pypesto_identifiability.core.search import ledger, proposals, rounds
from pypesto_identifiability.core.search.proposals import Kind, Proposer

STARTS = 4


def returns(owner, name, value=None):
    return patch.object(owner, name, lambda *_, **__: value)


def changed(module, name, **fields):
    return patch.object(module, name, replace(getattr(module, name), **fields))


def without_kind(*kinds):
    """The other kinds take their turns."""
    turns = ((proposals, "FOR_FIT"), (ledger, "FOR_ENDS"))
    return [
        patch.object(module, name, [each for each in getattr(module, name) if each not in kinds])
        for module, name in turns
    ]


def without_secant(local, with_secant, curvature=quadratic_model.curvature):
    return curvature(local, False)


SEARCH = {
    "Nothing": [],
    "All proposals": [
        returns(rounds.Search, each, False) for each in ("_propose", "_propose_for_fit")
    ],
    "Fresh starts": without_kind(Kind.FRESH),
    "Hops": without_kind(Kind.HOP),
    "Crosses": without_kind(Kind.CROSS),
    "Swaps": [returns(Proposer, each, []) for each in ("exchanges", "reflections")],
    "Halfway points": [returns(Proposer, "leaps", [])],
    "Starts from other branches": [changed(proposals, "PROPOSING", branches=0)],
    "The prior for a rare fit": [changed(ledger, "STOPPING", when_rare=0.0)],
}
# The two of each pair can stand in for one another.
SEARCH["Hops and crosses"] = without_kind(Kind.HOP, Kind.CROSS)
SEARCH["Swaps and halfway points"] = SEARCH["Swaps"] + SEARCH["Halfway points"]
REFIT = {
    "Nothing": [],
    "Broyden's steps": [
        returns(each, "broyden_pays", False) for each in (gauss_newton, predictor_corrector)
    ],
    "Chord steps": [returns(value_steps, "_chord")],
    "The secant term": [patch.object(quadratic_model, "curvature", without_secant)],
    "Weak directions": [returns(weak_directions, "escape")],
    "Variable projection": [returns(TermLikelihood, "find_factors")],
    "One step for a parabola": [returns(tracer, "parabola_points", [])],
}


@contextmanager
def counting(patches):
    """Yields a function that gives the gradients and values since its last call."""
    counts, evaluate = Counter(), TermLikelihood.evaluate

    def counted(self, x, derivatives=False):
        counts[bool(derivatives)] += 1
        return evaluate(self, x, derivatives)

    with ExitStack() as stack:
        stack.enter_context(patch.object(TermLikelihood, "evaluate", counted))
        for each in (returns(advice, "_suggestions", {}), *patches):
            stack.enter_context(each)
        yield lambda: [counts.pop(True, 1), counts.pop(False, 1)]


def means(counts):
    return np.exp(np.log(counts).mean(axis=0)).round().astype(int).tolist()


def search_row(tasks, patches):
    total, work = Counter(), []
    with counting(patches) as spent:
        for kind, truth, problem, given in tasks:
            found = pid.parameter_profile(problem, given or pid.Multistart(20), threshold=CHI2)
            run = summary(found)
            counts = misses(run, pooled(truth, run["witnesses"], run["fit"]))
            total[kind] += bool(counts["fits"] or counts["material"])
            total["short"] += int(counts["short"])
            work.append(spent())
    return [total["twins"], total["sloppy"], total["short"], means(work)[0]]


def refit_row(tasks, patches):
    at_best, work = 0, []
    with counting(patches) as spent:
        for _, truth, problem, given in tasks:
            values = np.array(pid.fit(problem, STARTS, seed=1).optimize_result.fval)
            at_best, fitting = at_best + int((values < truth["fit"] + 0.02).sum()), spent()
            pid.parameter_profile(
                problem, given, threshold=CHI2, options=pid.TraceOptions(budget=0)
            )
            work.append(fitting + spent())
    return [at_best, *means(work)]


def tasks_of(chosen, shared):
    truths = json.loads(TRUTH.read_text())
    for each in chosen:
        with tempfile.TemporaryDirectory() as folder:
            yield each.kind, truths[each.name], *each.task(shared, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with petab-benchmarks/")
    parser.add_argument("what", choices=["search", "refit"])
    arguments = parser.parse_args()
    threadpool_limits(1)
    small = tuple(family.__name__ for family in SMALL)
    chosen = [each for each in instances(0) if each.name.startswith(small)]
    if arguments.what == "search":
        chosen += [each for each in instances(0) if each.name.endswith("log10, from a fit")]
        tasks = list(tasks_of(chosen, arguments.shared))
        titles = "Without|Twins missed|Sloppy ones missed|Ends over 1 % short|Gradients"
        for part, patches in SEARCH.items():
            publish("search-parts", titles, [[part, *search_row(tasks, patches)]])
        return
    chosen += [e for e in instances(0) if e.name.startswith(("Bertozzi", "Bruno", "Boehm"))][::3]
    tasks = [
        (kind, truth, problem, pid.fit(problem, STARTS))
        for kind, truth, problem, _ in tasks_of(chosen, arguments.shared)
    ]
    titles = "Without|Starts at the best fit|Fit: gradients|values|Tracing: gradients|values"
    for part, patches in REFIT.items():
        publish("refit-parts", titles, [[part, *refit_row(tasks, patches)]])


if __name__ == "__main__":
    main()
