"""Parameters that are idle at the fit, and widen other intervals once they come into play."""

import numpy as np
import pypesto
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq, lsq_linear
from small_problems import CHI2, T, Z, assert_ends, complex_step

import pypesto_identifiability as pid


@pytest.mark.parametrize("lowest", [1e-3, 1e-6, 1e-10, 1e-25])
@pytest.mark.parametrize("width", [1.0, 1e-9], ids=["wide valley", "narrow valley"])
def test_an_idle_parameter_comes_into_play(width, lowest):
    def residuals(a, b, k):
        return np.array([a - k, k, (b - 1) / width])

    problem = pid.model_problem(
        lambda p: residuals(*p),
        [0, 0, 0],
        {"a": (-5, 5), "b": (0.1, 10), "k": (lowest, 10)},
        1.0,
        lambda p: complex_step(residuals, p),
        scales={"b": "log10", "k": "log10"},
    )
    found = pid.parameter_profile(problem, {"a": lowest, "b": 1, "k": lowest}, threshold=CHI2)
    assert_ends(found.parameters["a"], -Z + lowest, Z * np.sqrt(2))


@pytest.mark.parametrize("form", ["jacobian", "differences", "objective"])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10_000))
def test_a_linear_model_on_log_scales_has_the_ends_of_bounded_least_squares(form, seed):
    rng, names = np.random.default_rng(seed), list("abcd")
    design = (rng.normal(size=(7, 4)) + rng.normal(size=(7, 1))) * 10 ** rng.uniform(0, 1.5, 4)
    data = design @ [1, 0, 0, 0.5] + rng.normal(size=7)
    lower, upper = 10.0 ** -rng.integers(3, 16, 4), np.full(4, 1e3)
    if form == "objective":
        objective = pypesto.Objective(fun=lambda x: np.sum((design @ 10**x - data) ** 2) / 2)
        box = np.log10([lower, upper])
        problem = pypesto.Problem(objective, *box, x_names=names, x_scales=["log10"] * 4)
    else:
        problem = pid.model_problem(
            lambda p: design @ p,
            data,
            dict(zip(names, zip(lower, upper, strict=True), strict=True)),
            1.0,
            (lambda _: design) if form == "jacobian" else None,
            scales=dict.fromkeys(names, "log10"),
        )
    best = lsq_linear(design, data, (lower, upper), method="bvls")

    def excess(a):
        rest = data - a * design[:, 0]
        held = lsq_linear(design[:, 1:], rest, (lower[1:], upper[1:]), method="bvls")
        return held.cost - best.cost - T

    low, high = (b if excess(b) < 0 else brentq(excess, best.x[0], b) for b in (lower[0], upper[0]))
    fit = dict(zip(names, np.clip(best.x, lower, upper), strict=True))
    a = pid.parameter_profile(problem, fit, threshold=CHI2, parameters=["a"]).parameters["a"]
    assert [a.lower.reached, a.upper.reached] == pytest.approx([low, high], abs=2e-3 * (high - low))
