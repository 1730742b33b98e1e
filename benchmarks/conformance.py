"""Run the PEtab test suite through our own evaluation path.

    python benchmarks/conformance.py SUITE

SUITE is the folder with v1.0.0/ and v2.0.0/. Each case is right, or refused with a reason. The exit
status is 1 if one is answered wrongly, or if a v1 case is refused.
"""

import copy
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import yaml

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab.check import read_petab
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.likelihood import Accuracy

GRADIENT_TOLERANCE = 1e-3


def judge(folder: Path) -> tuple[str, str]:
    path = folder / f"_{folder.name}.yaml"
    solution = yaml.safe_load((folder / f"_{folder.name}_solution.yaml").read_text())
    try:
        estimation = read_problem(pid.load_petab(path))
    except pid.InputError as error:
        return "refused", " ".join(str(error).split())
    if estimation.terms is None:
        return "wrong", "our own rows do not reproduce AMICI's likelihood"
    likelihood = copy.copy(estimation.terms)
    likelihood.prior = None
    # From the table, since the problem's guess is clipped to the bounds.
    tables = read_petab(path)[0]
    nominal = getattr(tables, "x_nominal_scaled", None) or tables.x_nominal
    x = np.array(nominal, float)[estimation.layout.free]

    value_error = abs(likelihood.evaluate(x).value + solution["llh"])
    tight, steps = likelihood.at(Accuracy.TIGHT), np.diag(1e-4 * np.maximum(abs(x), 0.1))
    differences = np.array(
        [(tight.evaluate(x + h).value - tight.evaluate(x - h).value) / (2 * h.sum()) for h in steps]
    )
    gradient_error = 0.0
    for accuracy in (Accuracy.ROUGH, Accuracy.QUICK, Accuracy.OWN):
        point = likelihood.at(accuracy).evaluate(x, derivatives=True)
        if point.failure:
            return "wrong", point.failure
        error = abs(point.gradient - differences).max() / max(abs(differences).max(), 1)
        gradient_error = max(gradient_error, error)
    right = value_error <= solution["tol_llh"] and gradient_error <= GRADIENT_TOLERANCE
    errors = f"log-likelihood off by {value_error:.1e}, gradient by {gradient_error:.1e}"
    return "right" if right else "wrong", errors


def main(suite: Path) -> int:
    counts: Counter[tuple[str, str]] = Counter()
    for folder in sorted(suite.glob("v*/[0-9]*")):
        outcome, detail = judge(folder)
        counts[folder.parent.name, outcome] += 1
        print(f"{folder.parent.name} {folder.name} {outcome}: {detail}", flush=True)
    print(
        ", ".join(f"{version}: {count} {outcome}" for (version, outcome), count in counts.items())
    )
    faults = [key for key in counts if key[1] == "wrong" or key == ("v1.0.0", "refused")]
    return int(bool(faults) or not counts)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1])))
