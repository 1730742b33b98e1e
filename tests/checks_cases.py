"""Seeded data sets of right and of wrong models, for the tests and the study of `check_fit`."""

import numpy as np

import pypesto_identifiability as pid

TIMES = np.linspace(0, 8, 24)
BOUNDS = {"a": (1e-2, 1e4), "k": (1e-3, 20)}
TRUTH = {"a": 10.0, "k": 0.5}


def decay(data, times=TIMES, amount=10.0, has_times=False, **noise):
    """One exponential, and the values from which to fit it."""

    def jacobian(x):
        shape = np.exp(-x[1] * times)
        return np.c_[shape, -x[0] * times * shape]

    problem = pid.model_problem(
        lambda x: x[0] * np.exp(-x[1] * times),
        data,
        BOUNDS,
        jacobian=jacobian,
        scales=dict.fromkeys(BOUNDS, "log10"),
        times=times if has_times else None,
        **noise,
    )
    guess = {"a": amount, "k": 0.5, "sigma": 0.3, "size": 5.0}
    return problem, {name: guess[name] for name in problem.x_names}


def curve(times=TIMES):
    return TRUTH["a"] * np.exp(-TRUTH["k"] * times)


def right(rng, sigma):
    return decay(curve() + 0.3 * rng.normal(size=24), sigma=sigma)


def short(rng, sigma):
    times = np.linspace(0, 8, 8)
    return decay(curve(times) + 0.3 * rng.normal(size=8), times, sigma=sigma)


def few(rng, sigma, spare):
    """So many more rows than the curve has parameters."""
    times = np.linspace(0, 8, 2 + spare)
    return decay(curve(times) + 0.3 * rng.normal(size=len(times)), times, sigma=sigma)


def few_of_a_cubic(rng, sigma, spare):
    """The same for a model that is linear in its four parameters."""
    design = np.vander(np.linspace(-1, 1, 4 + spare), 4)
    data = design.sum(axis=1) + 0.3 * rng.normal(size=len(design))
    bounds = dict.fromkeys("abcd", (-50, 50))
    problem = pid.model_problem(lambda x: design @ x, data, bounds, sigma, lambda _: design)
    return problem, dict.fromkeys(problem.x_names, 0.3)


def many_series(rng, sigma):
    """Twelve series of four times in duplicate."""
    times, series = np.tile(np.repeat([0.5, 1, 3, 6], 2), 12), np.repeat(np.arange(12), 8)
    return decay(curve(times) + 0.3 * rng.normal(size=96), times, sigma=sigma, series=series)


def subjects(rng, sigma, spread=0.25):
    """Eight series of eight times, whose amounts differ by about a quarter."""
    times, series = np.tile(np.linspace(0, 4, 8), 8), np.repeat(np.arange(8), 8)
    mean = curve(times) * np.exp(spread * rng.normal(size=8))[series]
    return decay(mean + 0.3 * rng.normal(size=64), times, sigma=sigma, series=series)


def second_exponential(rng, sigma):
    """A fast and a slow phase, which the best single exponential misses in three long runs."""
    mean = 6 * np.exp(-2 * TIMES) + 4 * np.exp(-0.2 * TIMES)
    return decay(mean + 0.3 * rng.normal(size=24), sigma=sigma)


def proportional_noise(rng, sigma):
    """10 % of values that fall 55-fold."""
    return decay(curve() * (1 + 0.1 * rng.normal(size=24)), sigma=sigma)


def outlier(rng, sigma):
    """One datum, any but the first, is 8 σ off."""
    data = curve() + 0.3 * rng.normal(size=24)
    data[rng.integers(1, 24)] += 2.4 * rng.choice([-1, 1])
    return decay(data, sigma=sigma)


def laplace(rng, sigma):
    return decay(curve() + 0.3 * rng.laplace(size=24), sigma=sigma, distribution="laplace")


def poisson(rng, _=None):
    """Expected counts from 10 down to 0.18."""
    return decay(rng.poisson(curve()), distribution="poisson")


def overdispersed(rng, distribution="negative_binomial"):
    """Expected counts from 300 down to 5.5, of size 4."""
    counts = rng.poisson(rng.gamma(4, 30 * curve() / 4))
    return decay(counts, amount=300.0, distribution=distribution)


def censored(rng, sigma):
    """About a third of the values lie below the limit of 0.7."""
    values = curve() * np.exp(0.3 * rng.normal(size=24))
    return decay(np.maximum(values, 0.7), sigma=sigma, transformation="log", censored=values < 0.7)
