"""A valley across which a solver's error is as large as the valley is wide."""

import numpy as np
import pytest
from small_problems import CHI2, Z

import pypesto_identifiability as pid

WIDTH = 1e-9


def profile_of_a(blur, seed):
    def residuals(p):
        a, b = p
        error = np.random.default_rng([seed, *p.view(np.uint64)]).normal()
        return [a, (b - 1) / WIDTH + (blur * error if a > 0.5 else 0)]

    bounds, jacobian = {"a": (-3, 3), "b": (0.1, 10)}, np.diag([1, 1 / WIDTH])
    problem = pid.model_problem(
        residuals, [0, 0], bounds, 1.0, lambda _: jacobian, scales={"b": "log10"}
    )
    return pid.parameter_profile(problem, {"a": 0, "b": 1}, threshold=CHI2, parameters=["a"])


@pytest.mark.parametrize("seed", range(6))
def test_a_blurred_valley_gives_no_end(seed):
    found = profile_of_a(1.0, seed)
    a = found.parameters["a"]
    assert a.lower.value == pytest.approx(-Z, abs=2e-3)
    assert (a.upper.status, a.verdict) == ("failed", "inconclusive")
    assert "narrower than" in a.model_dump_json()


def test_a_valley_that_is_only_narrow_gives_its_end():
    assert profile_of_a(0.0, 0).intervals["a"].upper == pytest.approx(Z, abs=2e-3)
