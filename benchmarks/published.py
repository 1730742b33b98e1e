"""What the benchmarks need of the published problems: loading them, and judging their ends."""

import copy
import json
from pathlib import Path

import numpy as np

import pypesto_identifiability as pid

CHI2 = pid.Threshold.chi_square(0.95)


def load(shared: Path, author: str):
    return pid.load_petab(next(shared.glob(f"petab-benchmarks/{author}_*/*.yaml")))


def shortfalls(shared: Path, author: str, ends: dict[str, tuple[float, float]]) -> np.ndarray:
    """How far each end stops short of the reference, if there is one, as a share of its width."""
    shares = []
    for path in shared.glob(f"reference/intervals/{author}_*.json"):
        reference = json.loads(path.read_text())["parameters"]
        for name, (lower, upper) in ends.items():
            low, high = (reference[name][side]["reached"] for side in ("lower", "upper"))
            shares += [(lower - low) / (high - low), (high - upper) / (high - low)]
    return np.array(shares)


def reached(profiles) -> dict[str, tuple[float, float]]:
    return {name: (p.lower.reached, p.upper.reached) for name, p in profiles.parameters.items()}


def witness_error(problem, profiles) -> float:
    """The most that a witness's statistic differs from what pyPESTO's own objective gives."""
    objective = copy.deepcopy(problem.objective)
    scales = {"lin": float, "log": np.log, "log10": np.log10}

    def value(point):
        free = problem.x_free_indices
        return objective([scales[problem.x_scales[i]](point[problem.x_names[i]]) for i in free])

    floor = value(profiles.fit.parameters)
    ends = [end for each in profiles.parameters.values() for end in (each.lower, each.upper)]
    return max(abs(value(end.witness) - floor - end.statistic) for end in ends)
