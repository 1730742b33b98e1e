"""Models with a second fit that is exactly as good, which each interval must take in."""

import numpy as np
import pytest
from small_problems import CHI2, complex_step

import pypesto_identifiability as pid

HOURS = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 18, 24])
DOSES = np.geomspace(0.01, 100, 12)


def oral(a, ka, ke):
    return a * ka / (ka - ke) * (np.exp(-ke * HOURS) - np.exp(-ka * HOURS))


# The model, each parameter's truth and bounds, and the twin of a fit.
MODELS = {
    "an oral dose": (
        oral,
        {"a": (10, 1, 200), "ka": (1.5, 0.1, 50), "ke": (0.2, 0.01, 2)},
        lambda a, ka, ke: (a * ka / ke, ke, ka),
    ),
    "two decays": (
        lambda a, k, b, m: a * np.exp(-k * HOURS) + b * np.exp(-m * HOURS),
        {"a": (8, 0.1, 100), "k": (1.5, 0.05, 50), "b": (3, 0.1, 100), "m": (0.1, 0.001, 3)},
        lambda a, k, b, m: (b, m, a, k),
    ),
    "a Hill curve": (
        lambda low, high, half, n: low + (high - low) / (1 + (half / DOSES) ** n),
        {"low": (1, 0, 10), "high": (9, 0, 100), "half": (1, 0.001, 1000), "n": (1.2, -2, 10)},
        lambda low, high, half, n: (high, low, half, -n),
    ),
    "a clearance, where no two values swap": (
        lambda ka, clearance, volume: oral(300 / volume, ka, clearance / volume),
        {"ka": (1.5, 0.05, 20), "clearance": (3, 0.1, 30), "volume": (30, 1, 300)},
        lambda ka, clearance, volume: (clearance / volume, clearance, clearance / ka),
    ),
}


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("start", ["starts", "a fit"])
@pytest.mark.parametrize("scale", ["lin", "log10"])
@pytest.mark.parametrize("name", MODELS)
def test_the_twin_is_not_rejected(name, scale, start, seed):
    model, table, twin_of = MODELS[name]
    truth = {key: row[0] for key, row in table.items()}
    problem = pid.model_problem(
        lambda p: model(*p),
        model(*truth.values()) + np.random.default_rng(seed).normal(0, 0.1, 12),
        {key: row[1:] for key, row in table.items()},
        0.1,
        lambda p: complex_step(model, p),
        scales={key: scale for key, row in table.items() if row[1] > 0},
    )
    given = truth if start == "a fit" else None
    [found] = pid.analyze(problem, given, threshold=CHI2, rank=False, seed=seed).profiles
    for key, value in zip(table, twin_of(*found.fit.parameters.values()), strict=True):
        assert any(low <= value <= high for low, high in found.parameters[key].pieces), key


def test_starts_go_by_decades_whatever_the_scale():
    def starts(scale):
        problem = pid.model_problem(lambda p: p, [1], {"k": (0.1, 50)}, 1.0, scales={"k": scale})
        return np.sort([run.x0[0] for run in pid.fit(problem, 20).optimize_result.list])

    assert starts("lin") == pytest.approx(10 ** starts("log10"))
