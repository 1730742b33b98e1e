"""Random problems with closed forms."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import CHI2, FORMS, Z, assert_ends, least_squares

import pypesto_identifiability as pid


@settings(max_examples=24, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(1, 4), st.sampled_from(FORMS), st.booleans())
def test_intervals_follow_any_units_and_any_monotone_map(seed, size, form, bent):
    rng = np.random.default_rng(seed)
    design, units = 3 * rng.normal(size=(size + 3, size)), 10.0 ** rng.integers(-6, 7, size)
    centre = rng.normal(size=size)
    forward, back = (np.exp, np.log) if bent else (np.array, np.array)
    lower, upper = (units * forward(centre + reach) for reach in (-6, 6))
    ids = [f"p{i}" for i in range(size)]
    bounds = dict(zip(ids, zip(lower, upper, strict=True), strict=True))
    problem = least_squares(lambda *x: design @ (back(x / units) - centre), bounds, form)
    start = dict(zip(ids, units * forward(centre + 0.3), strict=True))
    found = pid.parameter_profile(problem, start, threshold=CHI2)
    half = Z * np.sqrt(np.linalg.inv(design.T @ design).diagonal())
    for i, name in enumerate(ids):
        assert_ends(
            found.parameters[name], *(units[i] * forward(centre[i] + s * half[i]) for s in (-1, 1))
        )


def test_a_narrow_valley_beside_a_blow_up():
    # The floor runs 1e-6 from a bent line, past which nothing can be simulated.
    def model(p):
        gap = p[0] ** 2 / 4 - p[1] + 0.1
        return [p[0], np.log10(gap) + 6 if gap > 0 else np.nan]

    def jacobian(p):
        gap = p[0] ** 2 / 4 - p[1] + 0.1
        return [[1, 0], np.array([p[0] / 2, -1]) / (gap * np.log(10))]

    problem = pid.model_problem(model, [0, 0], {"a": (-5, 5), "b": (-5, 5)}, 1.0, jacobian)
    found = pid.parameter_profile(
        problem, {"a": 0, "b": 0.1 - 1e-6}, threshold=CHI2, parameters=["a"]
    )
    assert_ends(found.parameters["a"], -Z, Z)


def test_a_rate_comes_back_from_its_plateau():
    # At the fit k is off. Only a large k, seven decades away, lets a go below −1.
    def model(p):
        return [p[0] + p[1], (p[1] + 0.5) / 2]

    problem = pid.model_problem(
        model, [0, 0], {"a": (-20, 20), "k": (1e-8, 1e3)}, 1.0, scales={"k": "log10"}
    )
    found = pid.parameter_profile(problem, {"a": 0, "k": 1e-8}, threshold=CHI2, parameters=["a"])
    assert_ends(found.parameters["a"], 0.5 - np.sqrt(5 * (Z**2 + 0.0625)), Z)
