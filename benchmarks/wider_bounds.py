"""Does the status `box` mean that an end follows the bounds? Wider bounds show it.

Each generated problem is analysed within its bounds, on log10 and on linear scales, and once more
within bounds that are 100 times wider. The seeds from 5000 on were not used in tuning.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from closed_forms import cascade, exponentials
from page import publish
from published import CHI2
from threadpoolctl import threadpool_limits

import pypesto_identifiability as pid

WIDER, GROWTH = 100, 1.5
# The seeds of the manual's table.
FIRST, COUNT = 5000, 96
SIDES = {"lower": -1, "upper": 1}


def columns(p):
    return np.moveaxis(p[..., None], -2, 0)


def decay(rng):
    """A decay to a baseline that may be next to nothing."""
    times = np.linspace(0, rng.uniform(0.7, 5), rng.integers(8, 20))

    def model(p):
        size, rate, base = columns(p)
        return size * np.exp(-rate * times) + base

    return model, 10 ** rng.uniform([0, -0.4, -3], [1, 0.3, 0.3])


def saturation(rng):
    """Hill's curve over a baseline, at doses that may not reach its plateau."""
    doses = np.geomspace(0.02, 10 ** rng.uniform(-0.3, 1.5), rng.integers(8, 16))

    def model(p):
        base, top, half, power = columns(p)
        return base + top / (1 + np.exp(power * np.log(half / doses)))

    return model, 10 ** rng.uniform([-2, 0.3, -0.3, -0.1], [0, 1, 0.5, 0.3])


def absorption(rng):
    """An oral dose, whose absorption may be over before the first sample."""
    times = np.geomspace(rng.uniform(0.2, 2), rng.uniform(6, 24), rng.integers(7, 14))

    def model(p):
        volume, clearance, faster = columns(p)
        rate = clearance / volume
        return -(1 + rate / faster) / volume * np.exp(-rate * times) * np.expm1(-faster * times)

    return model, 10 ** rng.uniform([0, -1.2, -0.3], [0.5, -0.3, 0.8])


def growth(rng):
    """Logistic growth, which may be far from its capacity."""
    times = np.linspace(0, rng.uniform(3, 9), rng.integers(8, 16))

    def model(p):
        start, rate, capacity = columns(p)
        return 1 / (1 / capacity + (1 / start - 1 / capacity) * np.exp(-rate * times))

    return model, 10 ** rng.uniform([-1.5, -0.3, 0.3], [-0.5, 0, 1.3])


def scaled(rng):
    """A rise to a steady state, seen through an unknown scale: an exact ridge."""
    times = np.linspace(0.2, rng.uniform(1, 6), rng.integers(8, 16))

    def model(p):
        scale, supply, rate, offset = columns(p)
        return offset - scale * supply / rate * np.expm1(-rate * times)

    return model, 10 ** rng.uniform([-0.5, -0.5, -0.5, -2], [0.5, 0.5, 0.3, 0])


def polynomial(rng):
    """Its coefficients are strongly correlated, and some are negative or next to nothing."""
    count = rng.integers(3, 5)
    design = np.linspace(0, 2, rng.integers(10, 25))[:, None] ** np.arange(count)
    signs = np.where(rng.random(count) < 0.2, -1, 1)
    return (lambda p: p @ design.T), signs * 10 ** rng.uniform(-1.5, 0.7, count)


def sloppy(family):
    def made(rng):
        model, truth, _ = family(rng)
        return model, truth

    made.__name__ = family.__name__
    return made


FAMILIES = (decay, saturation, absorption, growth, scaled, polynomial)
FAMILIES += (sloppy(exponentials), sloppy(cascade))


class Case(NamedTuple):
    family: str
    model: Callable
    truth: np.ndarray
    bounds: np.ndarray
    data: np.ndarray
    sigma: float | str

    def jacobian(self, p):
        return self.model(p + 1e-30j * np.eye(len(p))).imag.T * 1e30

    def problem(self, scale, factor=1):
        """Each bound moves outward by `factor`, so none crosses 0, and 0 stays."""
        bounds = self.bounds * float(factor) ** (np.sign(self.bounds) * [-1, 1])
        pairs = {f"p{i}": tuple(pair) for i, pair in enumerate(bounds)}
        if self.sigma == "estimate":
            pairs["sigma"] = (1e-4 / factor, 1e2 * factor)
        scales = {name: scale if pair[0] > 0 else "lin" for name, pair in pairs.items()}
        return pid.model_problem(
            self.model, self.data, pairs, self.sigma, self.jacobian, scales=scales
        )


def generate(seed):
    """A third of the bounds are tight, and a few of those exclude the truth."""
    rng, family = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
    model, truth = family(rng)
    shape = (len(truth), 2)
    tight, loose = rng.uniform(-0.05, 0.7, shape), rng.uniform(1, 3, shape)
    decades = np.where(rng.random(shape) < 1 / 3, tight, loose)
    decades[:, 1] = np.maximum(decades[:, 1], 0.1 - decades[:, 0])
    bounds = truth[:, None] * 10 ** (decades * [-1, 1])
    if family in (decay, polynomial):
        # Their last parameter makes sense at 0, and beyond.
        bounds[-1, 0] *= rng.choice([1, 0, -1])
    exact = model(truth)
    sigma = abs(exact).max() * 10 ** rng.uniform(-2.2, -1)
    data = exact + sigma * rng.normal(size=len(exact))
    is_estimated = rng.random() < 0.25 and len(data) > 2 * len(truth) + 3
    return Case(
        family.__name__, model, truth, np.sort(bounds), data, "estimate" if is_estimated else sigma
    )


def profiled(problem):
    """The JSON entry of each parameter, and the fit."""
    found = pid.parameter_profile(problem, pid.fit(problem, 10), threshold=CHI2).to_dict()
    return {"fit": found["fit"]["parameters"], "parameters": found["parameters"]}


def widened(seed, folder):
    """The experiment's result. In a folder it is kept, so that two releases meet one judge."""
    path = folder and folder / f"{seed}.json"
    if path and path.exists():
        return json.loads(path.read_text())
    found = profiled(generate(seed).problem("log10", WIDER))
    if path:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(found))
    return found


def is_touched(case, found):
    """Whether a witness has a parameter on a bound."""
    ends = [entry[side] for entry in found["parameters"].values() for side in SIDES]
    points = np.array([list(end["witness"].values())[: len(case.bounds)] for end in ends])
    return np.isclose(points[..., None], case.bounds, rtol=1e-4).any()


def follows(end, wide_end, sign, estimate, wide_estimate, by_decades):
    """Whether the end opens, or its distance grows by over a half, linearly or by decades."""
    if wide_end["status"] == "bound":
        return True
    values = np.array([end["reached"], estimate, wide_end["reached"], wide_estimate])
    scales = [values, np.sign(values) * np.log(abs(values))] if by_decades else [values]
    return any(
        sign * (far - centre) > GROWTH * sign * (near - fit) for near, fit, far, centre in scales
    )


def judge(seed, folder):
    """Counts of the closed ends and of both kinds of error, and of the scales' disagreements."""
    case, counts = generate(seed), Counter()
    found = profiled(case.problem("log10"))
    if not is_touched(case, found):
        return counts
    linear, wide = profiled(case.problem("lin")), widened(seed, folder)
    counts["problems"] = 1
    for (name, entry), pair in zip(
        found["parameters"].items(), [*case.bounds, (1, 1)], strict=False
    ):
        other, estimate = linear["parameters"][name], found["fit"][name]
        counts["verdicts"] += 1
        counts["verdicts that differ by scale"] += entry["verdict"] != other["verdict"]
        for side, sign in SIDES.items():
            end, wide_end = entry[side], wide["parameters"][name][side]
            if end["value"] is None:
                continue
            counts["closed ends that differ by scale"] += end["status"] != other[side]["status"]
            if wide_end["status"] not in ("crossed", "box", "bound"):
                counts["closed ends without a judgement"] += 1
                continue
            truth, moving = (
                follows(end, wide_end, sign, estimate, centre, np.prod(pair) > 0)
                for centre in (estimate, wide["fit"][name])
            )
            is_box = end["status"] == "box"
            counts["closed ends"] += 1
            counts["follow"] += truth
            counts["box, but stays"] += is_box and not truth
            counts["crossed, but follows"] += truth and not is_box
            counts["errors if measured from the new estimate"] += is_box != moving
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=FIRST, help="the first seed")
    parser.add_argument("--count", type=int, default=COUNT)
    parser.add_argument("--keep", type=Path, help="a folder for the results in the wider bounds")
    arguments = parser.parse_args()
    threadpool_limits(1)
    total = Counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        total.update(counts := judge(seed, arguments.keep))
        if faults := {
            key: int(n) for key, n in counts.items() if n and ("but" in key or "scale" in key)
        }:
            print(seed, generate(seed).family, faults, flush=True)
    print({key: int(count) for key, count in total.items()})
    errors = total["box, but stays"] + total["crossed, but follows"]
    moved = total["errors if measured from the new estimate"]
    ends, differing = total["closed ends"], total["verdicts that differ by scale"]
    rows = [
        ["Problems in which a witness touches a bound", total["problems"]],
        ["Closed ends", ends],
        ["Ends that follow the bounds", total["follow"]],
        ["`box`, but the end stays", total["box, but stays"]],
        ["`crossed`, but the end follows", total["crossed, but follows"]],
        ["Agreement, %", f"{100 - 100 * errors / ends:.1f}"],
        [
            "Agreement if distances count from the new estimate, %",
            f"{100 - 100 * moved / ends:.1f}",
        ],
        [
            "Verdicts that differ between linear and log10 scales",
            f"{differing} of {total['verdicts']}",
        ],
        ["Statuses that differ between those scales", total["closed ends that differ by scale"]],
    ]
    is_default = (arguments.first, arguments.count) == (FIRST, COUNT)
    publish("wider-bounds" if is_default else None, "Count|Result", rows)


if __name__ == "__main__":
    main()
