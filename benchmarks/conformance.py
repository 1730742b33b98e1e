"""Run the PEtab test suite and the published problems through our own evaluation path.

    python benchmarks/conformance.py SHARED [PATTERN ...]

SHARED holds petab-test-suite/ and petab-benchmarks/. A pattern such as v2.0.0/002 or Liu picks
cases by their path. The exit status is 1 unless every case is right.
"""

import copy
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from page import publish
from scipy.integrate import quad

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab.check import read_petab
from pypesto_identifiability.adapters.pypesto.problem import EstimationProblem, read_problem
from pypesto_identifiability.core.likelihood.box import to_linear
from pypesto_identifiability.core.likelihood.likelihood import Purpose

GRADIENT_TOLERANCE = 1e-3
PRIOR_TOLERANCE = 1e-5
SIMULATION_TOLERANCE = 1e-4


def at_nominal_values(path: Path) -> tuple[EstimationProblem, np.ndarray]:
    estimation = read_problem(pid.load_petab(path))
    # From the table, since the problem's guess is clipped to the bounds.
    tables = read_petab(path)[0]
    with np.errstate(divide="ignore"):
        nominal = getattr(tables, "x_nominal_scaled", None) or tables.x_nominal
    return estimation, np.array(nominal, float)[estimation.layout.free]


def prior_error(estimation: EstimationProblem, x: np.ndarray, solution: dict[str, float]) -> float:
    """The suite's priors are scaled to their bounds, so scale ours by their integrals too."""
    box, prior, errors = estimation.box, estimation.terms.prior, []
    for index, name in enumerate(estimation.ids):

        def density(value: float, index: int = index) -> float:
            moved = np.where(np.arange(len(x)) == index, value, x)
            return np.exp(prior.evaluate(x).value - prior.evaluate(moved).value)

        halves = ((box.lower[index], x[index]), (x[index], box.upper[index]))
        mass = sum(quad(density, *half)[0] for half in halves)
        errors.append(abs(np.log(mass) + solution[name]))
    return max(errors)


def judge_case(path: Path) -> tuple[bool, str]:
    solution = yaml.safe_load(path.with_stem(f"{path.stem}_solution").read_text())
    estimation, x = at_nominal_values(path)
    if estimation.terms is None:
        return False, f"a black box, since {estimation.black_box}"
    likelihood = copy.copy(estimation.terms)
    likelihood.prior = None

    value_error = abs(likelihood.evaluate(x).value + solution["llh"])
    tight, steps = likelihood.at(Purpose.VERIFY), np.diag(1e-4 * np.maximum(abs(x), 0.1))
    differences = np.array(
        [(tight.evaluate(x + h).value - tight.evaluate(x - h).value) / (2 * h.sum()) for h in steps]
    )
    gradient_error = 0.0
    for purpose in (Purpose.TRACE, Purpose.REFINE, Purpose.REPORT):
        point = likelihood.at(purpose).evaluate(x, derivatives=True)
        if point.failure:
            return False, point.failure
        error = abs(point.gradient - differences).max() / max(abs(differences).max(), 1)
        gradient_error = max(gradient_error, error)
    right = value_error <= solution["tol_llh"] and gradient_error <= GRADIENT_TOLERANCE
    errors = f"log-likelihood off by {value_error:.1e}, gradient by {gradient_error:.1e}"
    if "log_prior" in solution:
        error = prior_error(estimation, x, solution["log_prior"])
        return right and error <= PRIOR_TOLERANCE, f"{errors}, log-priors by {error:.1e}"
    return right, errors


def judge_published(path: Path) -> tuple[bool, str]:
    """It passes the checks, and gives the collection's own simulation where there is one."""
    pid.check_petab(path)
    source = next(path.parent.glob("simulatedData*"), None)
    if source is None:
        return True, "passes the checks"
    estimation, x = at_nominal_values(path)
    labels, terms = estimation.labels, estimation.terms
    mean = terms.evaluate(x).source.simulation.mean
    ours = pd.DataFrame(
        {
            "observableId": [re.sub(r"__\d+$", "", name) for name in labels.observables],
            "simulationConditionId": [name.partition("+")[0] for name in labels.conditions],
            "time": labels.times,
            "simulation": to_linear(mean, terms.data.log_base),
        }
    )
    theirs = pd.read_csv(source, sep="\t")
    ours, theirs = (
        each[list(ours)].sort_values(list(ours), ignore_index=True) for each in (ours, theirs)
    )
    keys = ["observableId", "simulationConditionId"]
    if ours[keys].to_numpy().tolist() != theirs[keys].to_numpy().tolist():
        return False, f"the rows of {source.name} are not those of the measurements"
    size = theirs["simulation"].abs().groupby(theirs["observableId"]).transform("max")
    error = (abs(ours["simulation"] - theirs["simulation"]) / size).max()
    return error <= SIMULATION_TOLERANCE, f"{len(ours)} rows off by {error:.1e} of their size"


def main(shared: Path, patterns: list[str]) -> int:
    cases = [(path, judge_case) for path in sorted(shared.glob("petab-test-suite/*/*/_????.yaml"))]
    cases += [(path, judge_published) for path in sorted(shared.glob("petab-benchmarks/*/*.yaml"))]
    counts: Counter[tuple[str, str]] = Counter()
    for path, judge in cases:
        if patterns and not any(pattern in path.as_posix() for pattern in patterns):
            continue
        try:
            right, detail = judge(path)
            outcome = "right" if right else "wrong"
        except pid.InputError as error:
            outcome, detail = "refused", " ".join(str(error).split())
        group, name = path.parts[-3:-1]
        counts[group, outcome] += 1
        print(f"{group} {name} {outcome}: {detail}", flush=True)
    totals = Counter(group for group, _ in counts.elements())
    rows = [[group, f"{counts[group, 'right']} of {total}"] for group, total in totals.items()]
    publish(None if patterns else "conformance", "Cases|Right", rows)
    return int({outcome for _, outcome in counts} != {"right"})


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
