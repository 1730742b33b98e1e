"""The exact scalings of published problems, from their nominal values, under several seeds."""

import argparse
import time
from pathlib import Path

import numpy as np
from published import load

from pypesto_identifiability.adapters.pypesto.problem import guesses, read_problem
from pypesto_identifiability.api.symmetries import symmetry_fields
from pypesto_identifiability.core.combinations.finder import find_scalings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with petab-benchmarks/")
    parser.add_argument("authors", nargs="+", help="each problem's first author, such as Raia")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()

    for author in arguments.authors:
        problem = load(arguments.shared, author)
        estimation = read_problem(problem)
        estimation.amici.choose_shortcuts()
        likelihood, [centre, *_] = estimation.likelihood, guesses(problem, estimation.box)
        for seed in range(arguments.seeds):
            started, gradients = time.process_time(), likelihood.meter.gradient_calls
            found = find_scalings(likelihood, centre, np.random.default_rng([seed, 7]))
            seconds = time.process_time() - started
            cost = f"{seconds:.1f} s, {likelihood.meter.gradient_calls - gradients} gradients"
            print(author, seed, cost, symmetry_fields(found, estimation.ids), flush=True)


if __name__ == "__main__":
    main()
