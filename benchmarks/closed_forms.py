"""Closed-form models with several optima, and a multistart that shares no code with ours.

A family takes a random generator, and returns the model, the true parameters and their bounds.
A model maps parameter sets, along the last axis, to their values.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import pypesto_identifiability as pid

ITERATIONS = 80
HOURS = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 18, 24])


def columns(p):
    return (p[..., [i]] for i in range(p.shape[-1]))


def exponentials(rng, counts=(2, 3)):
    """Decays, each but the first faster than the one before by its own rate, so none can swap."""
    count = rng.integers(counts[0], counts[1] + 1)
    times = np.geomspace(0.05, 20, rng.integers(10, 20) + 3 * max(count - 3, 0))

    def model(p):
        sizes, rates = p[..., :count, None], np.cumsum(p[..., count:], axis=-1)[..., None]
        return (sizes * np.exp(-rates * times)).sum(axis=-2)

    truth = np.concatenate([rng.uniform(-0.7, 0.5, count), rng.uniform(-1.3, 0.7, count)])
    return model, 10**truth, [(1e-4, 1e3)] * (2 * count)


def cascade(rng, counts=(2, 3)):
    """The steady state of some saturating stages, over a range of doses."""
    count = rng.integers(counts[0], counts[1] + 1)
    doses = np.geomspace(0.01, 100, rng.integers(8, 14))

    def model(p):
        level, read = doses, []
        for stage in range(count):
            level = p[..., [2 * stage]] * level / (p[..., [2 * stage + 1]] + level)
            read.append(level)
        sparse = [each[..., ::4] for each in read[-2::-2]]
        return np.concatenate([read[-1] + p[..., [-1]] * read[0], *sparse], axis=-1)

    size = 2 * count + 1
    return model, 10 ** rng.uniform(-0.7, 0.7, size), [(1e-4, 1e3)] * size


def oscillator(rng):
    """A damped oscillation on a decaying baseline, sampled at a few random times."""
    times = np.sort(rng.uniform(0, 10, rng.integers(12, 24)))

    def model(p):
        size, damping, frequency, phase, base, decay = columns(p)
        wave = size * np.exp(-damping * times) * np.cos(frequency * times + phase)
        return wave + base * np.exp(-decay * times)

    truth = rng.uniform([-0.5, -1.3, -0.2, -0.5, -0.5, -1.5], [0.3, -0.2, 0.6, 0.7, 0.3, 0])
    return model, 10**truth, 10 ** np.array([[-3, -3, -1, -1, -3, -3], [2, 1, 1, 0.8, 2, 1]]).T


def oral_dose(_):
    def model(p):
        a, ka, ke = columns(p)
        return a * ka / (ka - ke) * (np.exp(-ke * HOURS) - np.exp(-ka * HOURS))

    return model, [10, 1.5, 0.2], [(1, 200), (0.1, 50), (0.01, 2)]


def oral_clearance(_):
    """The same flip-flop, in parameters of which none swaps with another."""

    def model(p):
        ka, clearance, volume = columns(p)
        ke = clearance / volume
        return 300 / volume * ka / (ka - ke) * (np.exp(-ke * HOURS) - np.exp(-ka * HOURS))

    return model, [1.5, 3, 30], [(0.05, 20), (0.1, 30), (1, 300)]


def two_decays(_):
    def model(p):
        a, k, b, slow = columns(p)
        return a * np.exp(-k * HOURS) + b * np.exp(-slow * HOURS)

    return model, [8, 1.5, 3, 0.1], [(0.1, 100), (0.05, 50), (0.1, 100), (0.001, 3)]


def hill(_):
    doses = np.geomspace(0.01, 100, 12)

    def model(p):
        low, high, half, n = columns(p)
        return low + (high - low) / (1 + (half / doses) ** n)

    return model, [1, 9, 1, 1.2], [(0, 10), (0, 100), (0.001, 1000), (-2, 10)]


def two_peaks(_):
    places = np.linspace(0, 20, 41)

    def model(p):
        a, at, width, b, later, spread = columns(p)
        first = a * np.exp(-(((places - at) / width) ** 2) / 2)
        return first + b * np.exp(-(((places - later) / spread) ** 2) / 2)

    return model, [6, 6, 1, 3, 12, 2], [(0.1, 50), (0, 14), (0.3, 5), (0.1, 50), (5, 20), (0.3, 5)]


def chain(_):
    """The last product of two steps in a row, whose rates can swap."""

    def model(p):
        size, first, second, lag = columns(p)
        times = HOURS + lag
        left = second * np.exp(-first * times) - first * np.exp(-second * times)
        return size * (1 - left / (second - first))

    return model, [10, 0.9, 0.2, 0.3], [(1, 100), (0.15, 100), (0.001, 1.5), (0, 2)]


def wave(_):
    """The sine is odd, so amplitude and frequency can change their signs together."""

    def model(p):
        size, frequency, damping, base = columns(p)
        return base + size * np.sin(frequency * HOURS) * np.exp(-damping * HOURS)

    return model, [4, 0.6, 0.1, 2], [(-5, 50), (-1, 3), (0.001, 1), (-10, 10)]


def substrate_inhibition(_):
    """Only v / Km, v · Ki and their like are seen, and the two constants can swap."""
    amounts = np.geomspace(0.02, 200, 14)

    def model(p):
        v, km, ki = columns(p)
        return v * amounts / ((km + amounts) * (1 + amounts / ki))

    return model, [10, 0.5, 15], [(1, 1000), (0.01, 30), (0.3, 1000)]


SMALL = (exponentials, cascade, oscillator)
SLOPPY = {
    "exponentials": exponentials,
    "cascade": cascade,
    "oscillator": oscillator,
    "many exponentials": partial(exponentials, counts=(4, 5)),
    "long cascade": partial(cascade, counts=(5, 7)),
}
TWINS = (oral_dose, oral_clearance, two_decays, hill, two_peaks, chain, wave, substrate_inhibition)


class ClosedForm(NamedTuple):
    model: Callable
    truth: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    data: np.ndarray
    sigma: float

    @classmethod
    def drawn(cls, family, seed):
        rng = np.random.default_rng(seed)
        model, truth, bounds = family(rng)
        exact = model(truth := np.array(truth, float))
        sigma = 0.1 if family in TWINS else abs(exact).max() * 10 ** rng.uniform(-2, -0.8)
        data = exact + sigma * rng.normal(size=len(exact))
        return cls(model, truth, *np.array(bounds, float).T, data, sigma)

    @property
    def ids(self):
        return [f"p{i}" for i in range(len(self.lower))]

    def jacobian(self, p):
        steps = 1e-30j * np.eye(p.shape[-1])
        return np.swapaxes(self.model(p[..., None, :] + steps).imag, -1, -2) * 1e30

    def problem(self, scale="log10"):
        bounds = dict(zip(self.ids, zip(self.lower, self.upper, strict=True), strict=True))
        scales = {name: scale for name in self.ids if bounds[name][0] > 0}
        return pid.model_problem(
            self.model, self.data, bounds, self.sigma, self.jacobian, scales=scales
        )

    def scaled(self, p):
        """In decades where the bounds are positive, and else in tenths of the range."""
        with np.errstate(all="ignore"):
            return np.where(self.lower > 0, np.log10(p), 10 * p / (self.upper - self.lower))

    def linear(self, x):
        return np.where(self.lower > 0, 10.0**x, x * (self.upper - self.lower) / 10)

    def random_points(self, count, rng):
        ends = self.scaled(self.lower), self.scaled(self.upper)
        return self.linear(rng.uniform(*ends, (count, len(self.lower))))

    @np.errstate(all="ignore")
    def minima(self, starts, held=None):
        """The −log L and the points that Levenberg-Marquardt reaches from all starts at once."""
        x, lower, upper = map(self.scaled, (starts, self.lower, self.upper))

        def residuals(x):
            return np.nan_to_num((self.model(self.linear(x)) - self.data) / self.sigma, nan=1e6)

        r, damping = residuals(x), np.ones(len(x))
        for _ in range(ITERATIONS):
            p = self.linear(x)
            per_x = np.where(self.lower > 0, np.log(10) * p, (self.upper - self.lower) / 10)
            jacobian = np.nan_to_num(self.jacobian(p) * per_x[:, None] / self.sigma).clip(
                -1e50, 1e50
            )
            gradient = np.einsum("sn,snp->sp", r, jacobian)
            stuck = ((x <= lower) & (gradient > 0)) | ((x >= upper) & (gradient < 0))
            stuck |= np.arange(x.shape[1]) == held
            jacobian, gradient = jacobian * ~stuck[:, None], gradient * ~stuck
            normal = np.swapaxes(jacobian, 1, 2) @ jacobian
            ridge = damping + 1e-13 * np.trace(normal, axis1=1, axis2=2)
            step = np.linalg.solve(
                normal + ridge[:, None, None] * np.eye(x.shape[1]), -gradient[..., None]
            )
            trial = np.clip(x + np.clip(step[..., 0], -1, 1), lower, upper)
            tried = residuals(trial)
            better = (tried**2).sum(axis=1) < (r**2).sum(axis=1)
            x, r = np.where(better[:, None], trial, x), np.where(better[:, None], tried, r)
            damping = np.where(better, damping / 4, damping * 5).clip(1e-9, 1e12)
        constant = len(self.data) * np.log(2 * np.pi * self.sigma**2) / 2
        return (r**2).sum(axis=1) / 2 + constant, self.linear(x)
