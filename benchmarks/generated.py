"""Generated sloppy problems, whose ends are judged by a heavy multistart that shares no code.

An end is short if the judge finds a parameter set that is not rejected over 1 % of the interval's
width beyond it. The seeds from 5000 on were not used in tuning.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import pypesto_identifiability as pid

CHI2 = pid.Threshold.chi_square(0.95)
T = 1.920729410347062
STARTS, ITERATIONS = 96, 80


class Generated(NamedTuple):
    """`model` maps parameter sets, along the last axis, to their values. Bounds are in decades."""

    name: str
    model: Callable
    lower: np.ndarray
    upper: np.ndarray
    data: np.ndarray
    sigma: np.ndarray

    def jacobian(self, p):
        steps = 1e-30j * np.eye(p.shape[-1])
        return np.swapaxes(self.model(p[..., None, :] + steps).imag, -1, -2) * 1e30

    def problem(self):
        ids = [f"p{i}" for i in range(len(self.lower))]
        bounds = dict(zip(ids, zip(10**self.lower, 10**self.upper, strict=True), strict=True))
        scales = dict.fromkeys(ids, "log10")
        return pid.model_problem(
            self.model, self.data, bounds, self.sigma, self.jacobian, scales=scales
        )


def exponentials(rng):
    """Two or three decays, each but the first fed at its own rate, so none can swap with it."""
    count, times = rng.integers(2, 4), np.geomspace(0.05, 20, rng.integers(10, 20))

    def model(p):
        sizes, rates = p[..., :count, None], np.cumsum(p[..., count:], axis=-1)[..., None]
        return (sizes * np.exp(-rates * times)).sum(axis=-2)

    truth = np.concatenate([rng.uniform(-0.7, 0.5, count), rng.uniform(-1.3, 0.7, count)])
    return model, truth, np.full(2 * count, -4.0), np.full(2 * count, 3.0)


def cascade(rng):
    """The steady state of two or three saturating stages, over a range of doses."""
    count, doses = rng.integers(2, 4), np.geomspace(0.01, 100, rng.integers(8, 14))

    def model(p):
        level, read = doses, []
        for stage in range(count):
            level = p[..., [2 * stage]] * level / (p[..., [2 * stage + 1]] + level)
            read.append(level)
        return np.concatenate([read[-1] + p[..., [-1]] * read[0], read[-2][..., ::4]], axis=-1)

    size = 2 * count + 1
    return model, rng.uniform(-0.7, 0.7, size), np.full(size, -4.0), np.full(size, 3.0)


def oscillator(rng):
    """A damped oscillation on a decaying baseline, sampled at a few random times."""
    times = np.sort(rng.uniform(0, 10, rng.integers(12, 24)))

    def model(p):
        size, damping, frequency, phase, base, decay = (p[..., [i]] for i in range(6))
        wave = size * np.exp(-damping * times) * np.cos(frequency * times + phase)
        return wave + base * np.exp(-decay * times)

    truth = rng.uniform([-0.5, -1.3, -0.2, -0.5, -0.5, -1.5], [0.3, -0.2, 0.6, 0.7, 0.3, 0])
    return model, truth, np.array([-3, -3, -1, -1, -3, -3.0]), np.array([2, 1, 1, 0.8, 2, 1])


def generate(seed):
    rng, family = np.random.default_rng(seed), (exponentials, cascade, oscillator)[seed % 3]
    model, truth, lower, upper = family(rng)
    exact = model(10**truth)
    sigma = np.full(len(exact), abs(exact).max() * 10 ** rng.uniform(-2, -0.8))
    data = exact + sigma * rng.normal(size=len(exact))
    return Generated(family.__name__, model, lower, upper, data, sigma)


def minima(case, x, held=None):
    """The objectives that Levenberg-Marquardt reaches from all rows of x at once."""

    def residuals(x):
        return (case.model(10**x) - case.data) / case.sigma

    r, damping = residuals(x), np.ones(len(x))
    for _ in range(ITERATIONS):
        jacobian = case.jacobian(10**x) * (np.log(10) * 10**x)[:, None] / case.sigma[:, None]
        gradient = np.einsum("sn,snp->sp", r, jacobian)
        stuck = ((x <= case.lower) & (gradient > 0)) | ((x >= case.upper) & (gradient < 0))
        stuck |= np.arange(x.shape[1]) == held
        jacobian, gradient = jacobian * ~stuck[:, None], gradient * ~stuck
        normal = np.swapaxes(jacobian, 1, 2) @ jacobian
        ridge = damping + 1e-13 * np.trace(normal, axis1=1, axis2=2)
        step = np.linalg.solve(
            normal + ridge[:, None, None] * np.eye(x.shape[1]), -gradient[..., None]
        )
        trial = np.clip(x + np.clip(step[..., 0], -1, 1), case.lower, case.upper)
        tried = residuals(trial)
        better = (tried**2).sum(axis=1) < (r**2).sum(axis=1)
        x, r = np.where(better[:, None], trial, x), np.where(better[:, None], tried, r)
        damping = np.where(better, damping / 4, damping * 5).clip(1e-9, 1e12)
    return (r**2).sum(axis=1) / 2, x


def judge(case, found, rng):
    """Counts of the ends and stored points, and of those that the judge can improve on."""
    size, counts = len(case.lower), Counter()
    constant = np.log(2 * np.pi * case.sigma**2).sum() / 2
    objectives, optima = minima(case, rng.uniform(case.lower, case.upper, (4 * STARTS, size)))
    best = min(objectives.min(), found.fit.objective - constant)
    counts["fits missed"] += found.fit.objective - constant > best + 0.02
    good = optima[np.argsort(objectives)[: STARTS // 3]]

    def starts():
        return np.vstack([good, rng.uniform(case.lower, case.upper, (STARTS - len(good), size))])

    for index, profile in enumerate(found.parameters.values()):
        width = profile.upper.reached - profile.lower.reached
        for sign, end, bound in ((-1, profile.lower, case.lower), (1, profile.upper, case.upper)):
            counts["ends"] += 1
            counts["unfinished"] += end.status.gave_up
            beyond = end.reached + sign * 0.01 * width
            if end.status.gave_up or sign * (10 ** bound[index] - beyond) <= 0:
                continue
            # Half of the starts just beyond the end, and half anywhere up to the bound.
            x, shares = starts(), rng.random(STARTS) * (np.arange(STARTS) % 2)
            x[:, index] = np.log10(beyond) + shares * (bound[index] - np.log10(beyond))
            passed = (sign * (10 ** optima[:, index] - beyond) > 0) & (objectives < best + T)
            counts["short"] += bool(passed.any() or minima(case, x, index)[0].min() < best + T)
        if index == rng.integers(size) or size == 1:
            x = starts()
            rows = np.arange(STARTS) % len(profile.path.values)
            x[:, index] = np.log10(profile.path.values)[rows]
            excess = profile.path.statistics[rows] - (minima(case, x, index)[0] - best)
            counts["points"] += len(set(rows))
            counts["points 3 % high"] += len(set(rows[excess > 0.03 * T]))
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=5000, help="the first seed")
    parser.add_argument("--count", type=int, default=200)
    arguments = parser.parse_args()
    threadpool_limits(1)
    total = Counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        case, started = generate(seed), time.process_time()
        [found] = pid.analyze(case.problem(), threshold=CHI2, rank=False).profiles
        seconds = time.process_time() - started
        counts = judge(case, found, np.random.default_rng(seed))
        total.update(counts, gradients=found.cost.gradient_calls, seconds=seconds)
        if any(counts[key] for key in ("short", "unfinished", "fits missed", "points 3 % high")):
            print(seed, case.name, dict(+counts), flush=True)
    print({key: round(count) for key, count in total.items()})


if __name__ == "__main__":
    main()
