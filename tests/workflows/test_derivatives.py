"""A user's wrong derivative is named, and a right one passes however rough its function is."""

import numpy as np
import pypesto
import pytest
from scipy.integrate import solve_ivp

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem

TIMES = np.linspace(0, 4, 12)
BEST = np.array([3.0, 0.7])
BOUNDS = {"size": (0.1, 10), "rate": (0.01, 5)}


def decay(p):
    return p[0] * np.exp(-p[1] * TIMES)


def jacobian(p):
    return np.column_stack([decay(p) / p[0], -TIMES * decay(p)])


DATA = decay(BEST) + 0.1 * np.cos(7 * TIMES)
FAULTS = {
    "a factor missing": (lambda p: jacobian(p) / [1, p[0]], "rate"),
    "swapped": (lambda p: jacobian(p)[:, ::-1], "size, rate"),
    "the wrong sign": (lambda p: jacobian(p) * [-1, 1], "size"),
    "left at zero": (lambda p: jacobian(p) * [1, 0], "rate"),
}


def objective_problem(function, gradient, start=None):
    lower, upper = np.transpose(list(BOUNDS.values()))
    objective = pypesto.Objective(fun=function, grad=gradient)
    return pypesto.Problem(objective, lower, upper, x_names=list(BOUNDS), x_guesses=start)


@pytest.mark.parametrize("scale", ["lin", "log10"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_jacobian(fault, scale):
    wrong, names = FAULTS[fault]
    problem = pid.model_problem(decay, DATA, BOUNDS, "estimate", wrong, scales={"rate": scale})
    with pytest.raises(pid.InputError, match=f"The jacobian is wrong for {names}\\."):
        pid.fit(problem, 1)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_gradient_is_seen_from_the_optimum(fault):
    wrong, names = FAULTS[fault]
    problem = objective_problem(
        lambda p: np.sum((decay(p) - decay(BEST)) ** 2) / 0.02,
        lambda p: (decay(p) - decay(BEST)) @ wrong(p) / 0.01,
    )
    with pytest.raises(pid.InputError, match=f"gradient is wrong for {names}\\."):
        pid.parameter_profile(
            problem, dict(zip(BOUNDS, BEST, strict=True)), threshold=pid.Threshold.chi_square()
        )


def loosely_solved(p):
    """A stiff system whose slow part is the decay."""
    rates = np.array([[-p[1], 0], [1e4, -1e4]])
    found = solve_ivp(
        lambda _, y: rates @ y, (0, 4), [p[0], p[0]], "LSODA", TIMES, rtol=1e-2, atol=1e-3
    )
    return found.y[1]


@pytest.mark.parametrize("seed", range(10))
def test_no_false_alarm(seed):
    rng = np.random.default_rng(seed)
    start = BEST * rng.uniform(0.3, 3, 2)
    models = [
        lambda p: decay(p.astype(np.float32)).astype(np.float32),
        lambda p: decay(p).round(2),
        lambda p: decay(p) * (1 + 10 ** -rng.uniform(1, 6) * rng.normal(size=len(TIMES))),
        loosely_solved,
    ]
    problems = [
        objective_problem(
            lambda p: abs(decay(p) - DATA).sum(),
            lambda p: np.sign(decay(p) - DATA) @ jacobian(p),
            [start],
        )
    ]
    for model in models:
        guess = dict(zip(BOUNDS, start, strict=True))
        problems += [
            pid.model_problem(model, DATA, BOUNDS, 0.1, jacobian, start=guess),
            objective_problem(
                lambda p, model=model: np.sum((model(p) - DATA) ** 2),
                lambda p: 2 * (decay(p) - DATA) @ jacobian(p),
                [start],
            ),
        ]
    assert all(read_problem(problem).likelihood.has_gradient for problem in problems)


def test_a_right_jacobian_costs_two_values_for_each_parameter():
    calls = []
    read_problem(
        pid.model_problem(lambda p: calls.append(p) or decay(p), DATA, BOUNDS, 1, jacobian)
    )
    assert len(calls) == 1 + 2 * len(BOUNDS)
