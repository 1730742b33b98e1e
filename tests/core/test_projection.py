"""Scales and σ that are fitted without a simulation."""

import numpy as np
import pytest

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem

TIMES = np.linspace(0, 4, 10)


@pytest.mark.parametrize("most", [100, 1.5])
@pytest.mark.parametrize("kind", ["lin", "log", "log10"])
@pytest.mark.parametrize("seed", range(5))
def test_a_scale_and_a_sigma_get_their_closed_forms_within_their_bounds(seed, kind, most):
    rng = np.random.default_rng(seed)
    data = 3 * np.exp(-0.7 * TIMES) + rng.normal(0, 0.1, 10)
    bounds = {"scale": (0.01, most), "rate": (0.1, 5)}
    problem = pid.model_problem(
        lambda p: p[0] * np.exp(-p[1] * TIMES), data, bounds, "estimate", scales={"scale": kind}
    )
    likelihood = read_problem(problem).likelihood
    x = likelihood.box.clip(rng.uniform(0.3, 1.2, 3))
    likelihood.find_factors(x)
    point = likelihood.evaluate(x)
    calls = likelihood.meter.objective_calls
    found = likelihood.projected(point, np.ones(3, bool))
    assert likelihood.meter.objective_calls == calls

    shape = np.exp(-x[1] * TIMES)
    scale = min(shape @ data / (shape @ shape), most)
    expected = [scale, x[1], np.sqrt(np.mean((scale * shape - data) ** 2))]
    np.testing.assert_allclose(likelihood.box.linear(found.x), expected, rtol=1e-9)
    assert found.value == pytest.approx(likelihood.evaluate(found.x).value)
    assert (found.x[0] == likelihood.box.upper[0]) == (scale == most)
    assert likelihood.projected(point, np.array([False, True, True])).x[0] == x[0]
