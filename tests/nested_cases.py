"""Seeded data sets on which a nested model is true, for the tests and the study of `compare`."""

import numpy as np

import pypesto_identifiability as pid

PEAK_TIMES, TIMES = np.linspace(0, 20, 60), np.linspace(0, 8, 16)
POSITIONS = np.linspace(0, 20, 801)


def peak_shape(when):
    return np.exp(-0.5 * ((PEAK_TIMES - when) / 0.3) ** 2)


def peak(data, sigma=0.1, height=(-5, 5), **more):
    """A baseline with a narrow peak, whose position a height of 0 leaves undefined."""

    def jacobian(x):
        shape = peak_shape(x[2])
        return np.c_[np.ones(60), shape, x[1] * shape * (PEAK_TIMES - x[2]) / 0.09]

    bounds = {"base": (-5, 5), "height": height, "when": (0, 20)}
    return pid.model_problem(
        lambda x: x[0] + x[1] * peak_shape(x[2]), data, bounds, sigma, jacobian, **more
    )


def peak_scores(data):
    """At 801 positions, the least-squares height of a peak, and its z-score at σ = 1."""
    shapes = peak_shape(POSITIONS[:, None])
    shapes -= shapes.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(shapes, axis=1, keepdims=True)
    return shapes / lengths**2 @ data, shapes / lengths @ data


def best_peak(data, is_positive=False):
    """The global fit, by a scan of the closed form."""
    heights, scores = peak_scores(data)
    best = (scores if is_positive else abs(scores)).argmax()
    return {"base": data.mean(), "height": heights[best], "when": POSITIONS[best]}


def pure_noise(rng):
    return 1 + 0.1 * rng.normal(size=60)


def decay(data, sigma, base=(-5, 5), **more):
    """a · exp(−k t) + c."""

    def jacobian(x):
        shape = np.exp(-x[1] * TIMES)
        return np.c_[shape, -x[0] * TIMES * shape, np.ones(len(TIMES))]

    bounds = {"a": (1, 100), "k": (0.05, 5), "c": base}
    return pid.model_problem(
        lambda x: x[0] * np.exp(-x[1] * TIMES) + x[2], data, bounds, sigma, jacobian, **more
    )


def product(data, sigma):
    """a · b · exp(−k t) + c, of which the data determine only a · b."""

    def jacobian(x):
        shape = np.exp(-x[2] * TIMES)
        return np.c_[x[1] * shape, x[0] * shape, -x[0] * x[1] * TIMES * shape, np.ones(len(TIMES))]

    bounds = {"a": (1, 100), "b": (0.1, 10), "k": (0.05, 5), "c": (-5, 5)}
    return pid.model_problem(
        lambda x: x[0] * x[1] * np.exp(-x[2] * TIMES) + x[3], data, bounds, sigma, jacobian
    )


def decayed(rng, base=0.0):
    return 10 * np.exp(-0.7 * TIMES) + base + 0.2 * rng.normal(size=len(TIMES))
