"""A set that spans many decades keeps its small pieces, whatever scale is declared."""

import numpy as np
import pytest
from scipy import optimize
from small_problems import CHI2, T

import pypesto_identifiability as pid

HOURS = np.array([1.5, 3, 4, 6, 8, 12, 18, 24])


def plasma(ka, ke, volume):
    return 300 / volume * ka / (ka - ke) * (np.exp(-ke * HOURS) - np.exp(-ka * HOURS))


DATA = plasma(3, 0.1, 30) + np.random.default_rng(0).normal(0, 0.3, len(HOURS))
START = {"ka": 3, "ke": 0.1, "V": 30}


def profile(rate, start):
    def residuals(logs):
        return (plasma(rate, *np.exp(logs)) - DATA) / 0.3

    return optimize.least_squares(residuals, np.log(start)).cost


def ends():
    """Absorption may be any faster, and its twin is slow and well determined."""
    fast, slow = [0.1, 30], [3, 1]
    ceiling = optimize.minimize_scalar(profile, bounds=(2, 6), args=(fast,)).fun + T
    return [
        optimize.brentq(lambda rate, start=start: profile(rate, start) - ceiling, *span)
        for span, start in (((0.05, 0.094), slow), ((0.094, 0.15), slow), ((1, 3), fast))
    ]


def problem_of(bounds):
    return pid.model_problem(lambda p: plasma(*p), DATA, bounds, 0.3)


@pytest.mark.parametrize("lowest", [0, 1e-3])
@pytest.mark.parametrize("highest", [1e2, 1e4, 1e6])
def test_a_parameter(lowest, highest):
    problem = problem_of({"ka": (lowest, highest), "ke": (1e-3, 100), "V": (1e-5, 1e3)})
    found = pid.parameter_profile(problem, START, threshold=CHI2).parameters["ka"]
    assert np.ravel(found.pieces) == pytest.approx([*ends(), highest], rel=2e-3)


def test_a_prediction():
    problem = problem_of({"ka": (1e-3, 1e4), "ke": (1e-3, 100), "V": (1e-5, 1e3)})
    rate = pid.Prediction(lambda p: p["ka"], label="rate")
    found = pid.prediction_profile(problem, START, rate, threshold=CHI2).predictions["rate"]
    assert np.ravel(found.pieces) == pytest.approx([*ends(), 1e4], rel=2e-3)
