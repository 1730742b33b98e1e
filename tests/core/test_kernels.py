"""The numba kernels against SciPy, and against their own source run by Python."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from pypesto_identifiability.core import kernels
from pypesto_identifiability.core.likelihood.box import Box
from pypesto_identifiability.core.likelihood.differences import differentiate
from pypesto_identifiability.core.likelihood.likelihood import Meter
from pypesto_identifiability.core.likelihood.terms import Data, Simulation, TermLikelihood
from pypesto_identifiability.core.optimize.quadratic_model import Local, QuadraticModel

seeded = settings(max_examples=40, deadline=None, derandomize=True)
SEEDS = st.integers(0, 10_000)


@seeded
@given(SEEDS, st.integers(1, 8))
def test_the_box_step_is_bounded_least_squares(seed, size):
    rng = np.random.default_rng(seed)
    design, data = (
        rng.normal(size=(size + 2, size)) * 10.0 ** rng.integers(-2, 3, size),
        rng.normal(size=size + 2),
    )
    low = rng.choice([-np.inf, -0.3, 0.0, 0.1], size)
    high = np.maximum(low, 0) + rng.choice([0.2, np.inf], size)
    arguments = (design.T @ design, -design.T @ data, low, high)
    step, convex = kernels.box_minimum(*arguments)
    expected = optimize.lsq_linear(design, data, (low, high), method="bvls", tol=1e-14)
    assert convex
    assert ((low <= step) & (step <= high)).all()
    assert np.sum((design @ step - data) ** 2) / 2 <= expected.cost + 1e-9
    np.testing.assert_allclose(step, kernels.box_minimum.py_func(*arguments)[0], atol=1e-9)


def test_a_saddle_is_reported():
    assert not kernels.box_minimum(np.diag([1.0, -1.0]), np.ones(2), -np.ones(2), np.ones(2))[1]


@seeded
@given(SEEDS, st.sampled_from([0.0, 0.05, np.inf]))
def test_a_secant_update_is_symmetric_and_maps_the_move_to_the_turn(seed, safe_cosine):
    rng = np.random.default_rng(seed)
    half, (move, turn) = rng.normal(size=(4, 4)), rng.normal(size=(2, 4))
    updated = kernels.secant_update(half + half.T, move, turn, rng.uniform(0.1, 9, 4), safe_cosine)
    np.testing.assert_array_equal(updated, updated.T)
    np.testing.assert_allclose(updated @ move, turn, atol=1e-9)
    assert np.linalg.matrix_rank(updated - half - half.T, 1e-8) <= 1 + (safe_cosine > 0)


def test_a_move_to_a_bound_ends_exactly_on_it():
    x, lower, upper = np.array([0.7, 0.1, 0.2]), np.full(3, 0.1), np.full(3, 0.9) / 0.7
    move = np.array([lower[0] - x[0], 9.0, 0.25])
    assert x[0] + move[0] != lower[0]
    assert kernels.destination(x, move, lower, upper).tolist() == [lower[0], upper[1], 0.45]


class Linear:
    """The mean and log σ are linear in x, so the known curvature is the whole Hessian."""

    error_control = None

    def __init__(self, rng, noise_slope):
        self.meter = Meter()
        self.by_mean, self.by_noise = rng.normal(size=(9, 3)), noise_slope * rng.normal(size=(9, 3))

    def simulate(self, x, derivatives, accuracy):
        return Simulation(self.by_mean @ x, np.exp(self.by_noise @ x), self.by_mean, self.by_noise)


def linear_terms(rng, laplace, noise_slope=0.3, log_base=0.0):
    box = Box(np.full(3, -9.0), np.full(3, 9.0), np.zeros(3))
    data = Data(rng.normal(size=9), np.array(laplace), np.full(9, log_base), np.zeros(9, int))
    return TermLikelihood(Linear(rng, noise_slope), data, box)


@seeded
@given(SEEDS)
def test_terms_give_the_density_and_its_derivatives(seed):
    rng = np.random.default_rng(seed)
    terms, x = linear_terms(rng, rng.random(9) < 0.5, log_base=1.0), rng.normal(size=3)
    point = terms.evaluate(x, derivatives=True)
    mean, sigma, *_ = point.source.simulation
    measured = np.exp(terms.data.values)
    densities = np.where(
        terms.data.laplace,
        stats.loglaplace.logpdf(measured, 1 / sigma, scale=np.exp(mean)),
        stats.lognorm.logpdf(measured, sigma, scale=np.exp(mean)),
    )
    assert point.value == pytest.approx(-densities.sum())
    slopes = optimize.approx_fprime(x, lambda x: terms.evaluate(x).value)
    np.testing.assert_allclose(point.gradient, slopes, rtol=1e-4, atol=1e-4)
    hessian = optimize.approx_fprime(x, lambda x: terms.evaluate(x, True).gradient)
    np.testing.assert_allclose(point.fisher + point.beyond_fisher, hessian, rtol=1e-4, atol=1e-3)
    assert np.linalg.eigvalsh(point.fisher).min() > -1e-9


@seeded
@given(SEEDS)
def test_a_step_with_laplace_terms_solves_their_linear_programme(seed):
    terms = linear_terms(np.random.default_rng(seed), [True] * 9, noise_slope=0)
    design, data = terms.simulator.by_mean, terms.data.values
    step = QuadraticModel(Local(terms.evaluate(np.zeros(3), True)), terms.box).step(1e-9)
    best = optimize.linprog(
        np.r_[np.zeros(3), np.ones(18)],
        A_eq=np.hstack([design, np.eye(9), -np.eye(9)]),
        b_eq=data,
        bounds=[(-9, 9)] * 3 + [(0, None)] * 18,
    )
    assert abs(design @ step.move - data).sum() == pytest.approx(best.fun, abs=1e-4)
    assert step.change == pytest.approx(best.fun - abs(data).sum(), abs=1e-4)


@seeded
@given(st.integers(-12, 12), st.sampled_from([0.0, 1e-13, 0.3, 1.0]))
def test_differences_suit_any_units_and_stay_in_the_box(exponent, place):
    unit = 10.0**exponent
    box, x = Box(np.zeros(1), np.array([unit]), np.zeros(1)), np.array([place * unit])

    def function(x):
        assert 0 <= x[0] <= unit
        return np.exp(x / unit)

    slope = differentiate(function, x, function(x), box, 1.0)[0].item()
    assert slope * unit == pytest.approx(
        np.exp(place), rel=1e-2 if exponent < -2 and place < 0.1 else 1e-5
    )
