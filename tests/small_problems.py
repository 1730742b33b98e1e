"""Small problems with known answers, in each form that a user may hand over."""

import copy
import json

import numpy as np
import pypesto
import pytest
from needs import reference_path

import pypesto_identifiability as pid

CHI2 = pid.Threshold.chi_square(0.95)
T = 1.920729410347062
Z = 1.959963984540054
FORMS = ["values", "gradient", "hessian", "terms"]


def complex_step(function, x):
    """The Jacobian, exact to rounding."""
    steps = x + 1e-30j * np.eye(len(x))
    return np.array([np.imag(function(*point)) / 1e-30 for point in steps]).T


def least_squares(residuals, bounds, form, **problem_arguments):
    """½ Σ r² as a pyPESTO problem. Bounds that are None are [-3, 3]."""
    bounds = {name: pair or (-3, 3) for name, pair in bounds.items()}
    lower, upper = np.array(list(bounds.values()), float).T

    def vector(x):
        if (x < lower).any() or (x > upper).any():
            # Not an Exception, which would pass for a failed simulation.
            pytest.fail(f"{x} is outside the bounds")
        return np.array(residuals(*x), float)

    def jacobian(x):
        return complex_step(residuals, x)

    if form == "terms":
        count = len(residuals(*np.clip(0.0, lower, upper)))
        return pid.model_problem(vector, np.zeros(count), bounds, sigma=1.0)
    objective = pypesto.Objective(
        fun=lambda x: vector(x) @ vector(x) / 2,
        grad=None if form == "values" else lambda x: vector(x) @ jacobian(x),
        hess=(lambda x: jacobian(x).T @ jacobian(x)) if form == "hessian" else None,
    )
    return pypesto.Problem(objective, lower, upper, x_names=list(bounds), **problem_arguments)


def assert_ends(profile, lower, upper, share=1e-3):
    """Both ends, to a share of the width, each with a witness at the threshold."""
    width = upper - lower
    assert abs(profile.lower.value - lower) <= share * width
    assert abs(profile.upper.value - upper) <= share * width
    for end in (profile.lower, profile.upper):
        assert abs(end.statistic / profile.threshold - 1) <= 1e-3


def codes(result):
    return [str(note.code) for note in result.notes]


def worked_example(shared, name):
    return json.loads(reference_path(shared, "worked-examples.json").read_text())[name]


def guide_states(k1, k2, steps):
    """A, B and C of the guide's difference model after each step, from step 0."""
    a, b, c = 990.0, 10.0, 0.0
    states = [(a, b, c)]
    for _ in range(steps):
        infected, recovered = k1 * a * b / 1000, k2 * b
        a, b, c = a - infected, b + infected - recovered, c + recovered
        states.append((a, b, c))
    return np.array(states)


def guide_problem(shared, sigma):
    guide = worked_example(shared, "guide")
    return pid.model_problem(
        lambda k: guide_states(*k, 40)[guide["steps"], 1],
        guide["data"],
        {"k1": (0, 1), "k2": (0, 1)},
        sigma=sigma,
    )


class Line:
    """A straight line through noisy data, for which everything has a closed form."""

    def __init__(self, seed=0, count=12, sigma=0.5):
        self.times = np.linspace(0, 5, count)
        self.design = np.column_stack([np.ones(count), self.times])
        self.data = self.design @ [1.0, 2.0] + np.random.default_rng(seed).normal(0, sigma, count)
        self.estimate = np.linalg.lstsq(self.design, self.data)[0]
        self.fit = dict(zip("ab", self.estimate, strict=True))
        self.squares = np.sum((self.data - self.design @ self.estimate) ** 2)
        self.unit_covariance = np.linalg.inv(self.design.T @ self.design)

    def problem(self, sigma, **arguments):
        bounds = {"a": (-50, 50), "b": (-50, 50)}
        design = self.design
        return pid.model_problem(
            lambda p: design @ p, self.data, bounds, sigma, lambda p: design, **arguments
        )

    def unit_error(self, weights):
        """The standard error of weights · (a, b), for σ = 1."""
        return np.sqrt(np.asarray(weights) @ self.unit_covariance @ weights)


def rise_by_pypesto(problem, fit):
    """A function that gives a witness's statistic, from the problem's own objective."""
    objective = copy.deepcopy(problem.objective)
    scales = {"lin": float, "log": np.log, "log10": np.log10}

    def value(point):
        free = problem.x_free_indices
        return objective([scales[problem.x_scales[i]](point[problem.x_names[i]]) for i in free])

    return lambda witness: value(witness) - value(fit)


def write_tables(folder, tables):
    """PEtab tables, from rows whose cells are separated by spaces."""
    for name, rows in tables.items():
        (folder / f"{name}.tsv").write_text("\n".join(rows).replace(" ", "\t"))


def products_problem(powers):
    """Each row of `powers` is one combination that the data determine."""
    basis = np.linspace(0.5, 4, 12)[:, None] ** np.arange(len(powers))

    def model(p):
        return basis @ np.prod(p**powers, axis=1)

    bounds = {f"p{i}": (0.1, 10) for i in range(powers.shape[1])}
    return pid.model_problem(
        model, model(np.ones(len(bounds))), bounds, 0.01, scales=dict.fromkeys(bounds, "log")
    )
