"""Criteria and tests of nested linear models against their closed forms."""

import json

import numpy as np
import pandas as pd
import pypesto
import pytest
from scipy import stats
from small_problems import CHI2, least_squares

import pypesto_identifiability as pid

BEALE = pid.Threshold.beale(0.95)


class Polynomial:
    def __init__(self, seed, count=14, truth=(1, 2, 0.2, 0)):
        self.design = np.linspace(-2, 2, count)[:, None] ** np.arange(len(truth))
        self.data = self.design @ truth + np.random.default_rng(seed).normal(0, 0.5, count)

    def problem(self, sigma, size=4, **arguments):
        design, bounds = self.design[:, :size], dict.fromkeys("abcd"[:size], (-20, 20))
        return pid.model_problem(
            lambda p: design @ p, self.data, bounds, sigma, lambda _: design, **arguments
        )

    def squares(self, size):
        return np.linalg.lstsq(self.design[:, :size], self.data)[1][0]


def analyzed(problem, threshold=CHI2, **more):
    return pid.analyze(problem, threshold=threshold, n_starts=2, **more)


def compared(problem, fix, threshold=CHI2, /, **more):
    reports = [analyzed(each, threshold) for each in (problem, pid.variant(problem, fix=fix))]
    return pid.compare(dict(zip(("full", "small"), reports, strict=True)), **more)


@pytest.mark.parametrize(
    ("sigma", "threshold"),
    [(0.5, CHI2), ("estimate", CHI2), (None, BEALE), ("estimate", BEALE), (3.0, BEALE)],
)
@pytest.mark.parametrize("seed", range(2))
def test_nested_linear_models_equal_the_closed_forms(sigma, threshold, seed):
    case, n = Polynomial(seed), 14
    fixed = "cd"[seed:]
    q, models = len(fixed), compared(case.problem(sigma), dict.fromkeys(fixed, 0), threshold).models
    is_known, squares = (
        isinstance(sigma, float),
        {"full": case.squares(4), "small": case.squares(4 - q)},
    )
    for name, size in (("full", 4), ("small", 4 - q)):
        variance, k = (sigma**2, size) if is_known else (squares[name] / n, size + 1)
        deviance = n * np.log(2 * np.pi * variance) + squares[name] / variance
        expected = deviance + 2 * k, deviance + 2 * k * n / (n - k - 1), deviance + k * np.log(n)
        model = models[name]
        assert (model.aic, model.aicc, model.bic) == pytest.approx(expected, abs=1e-6)
    gain = squares["small"] - squares["full"]
    if threshold is BEALE or not is_known:
        p_value = stats.f.sf(gain / q / (squares["full"] / (n - 4)), q, n - 4)
    else:
        p_value = stats.chi2.sf(gain / sigma**2, q)
    assert models["small"].p_value == pytest.approx(p_value, rel=1e-5)
    assert (models["small"].degrees_of_freedom, models["full"].p_value) == (q, None)


def test_with_many_data_an_estimated_sigma_keeps_chi_square():
    case = Polynomial(0, count=100)
    small = compared(case.problem("estimate"), {"d": 0}).models["small"]
    p_value = stats.chi2.sf(100 * np.log(case.squares(3) / case.squares(4)), 1)
    assert (small.test, small.p_value) == ("chi_square", pytest.approx(p_value, rel=1e-5))


def test_a_sum_of_squares_of_logs_has_the_likelihood_of_the_data_themselves():
    case, logs = Polynomial(0, truth=(9, 1)), {"transformation": "log10", "start": {"a": 9, "b": 1}}
    reports = {
        "plain": analyzed(case.problem(None, 2, **logs), BEALE),
        "noisy": analyzed(case.problem("estimate", 2, **logs)),
    }
    models = pid.compare(reports).models
    assert models["plain"].aic == pytest.approx(models["noisy"].aic, abs=1e-6)


@pytest.fixture(scope="module")
def relatives():
    case = Polynomial(1)
    full = case.problem(0.5)
    problems = {
        "full": full,
        "no d": pid.variant(full, fix={"d": 0}),
        "no c": pid.variant(full, fix={"c": 0}),
        "d outside": pid.variant(full, fix={"d": 30}, bounds={"d": (0, 40)}),
        "narrow": pid.variant(full, bounds={"d": (-1, 1)}),
        "more data": pid.variant(full, fix={"d": 0}, add={"row": 0, "measurement": -2}),
        "other function": case.problem(0.5, 3),
    }
    return {name: analyzed(problem) for name, problem in problems.items()}


@pytest.mark.parametrize(
    ("first", "other", "why"),
    [
        ("no d", "full", "Put the larger model first"),
        ("no d", "no c", "not nested in"),
        ("full", "d outside", "not nested in"),
        ("full", "narrow", "as many parameters"),
        ("full", "more data", "it was fitted to other data than full"),
        ("full", "other function", "not known to be full with some parameters fixed"),
    ],
)
def test_it_says_why_there_is_no_test(relatives, first, other, why):
    comparison = pid.compare({name: relatives[name] for name in (first, other)})
    assert comparison.models[other].p_value is None
    assert why in " ".join(str(comparison).split())
    entry = comparison.parameters["a"][other]
    assert (entry.lower.reached, entry.upper.reached) == relatives[other].intervals["a"]


def test_a_model_may_be_declared_nested(relatives):
    models = pid.compare(relatives, nested=["other function"]).models
    assert models["other function"].p_value == pytest.approx(models["no d"].p_value)


def test_a_special_case_may_fit_better_only_past_the_bound_that_holds_the_fit():
    bounds = {"k": (1, 9), "b": (0, 9)}
    pressed = pid.model_problem(lambda p: p, [-3, 1], bounds, 1.0)
    assert compared(pressed, {"k": 0}).models["small"].p_value == 1
    apart = pid.model_problem(lambda p: [*p, 9 * (p[0] > 0)], [3, 1, 0], bounds, 1.0)
    small = compared(apart, {"k": 0}).models["small"]
    assert (small.p_value, small.no_test) == (None, "fits_better")


def test_a_plain_objective_has_a_test_and_aic_only():
    problem = least_squares(lambda p, q: [p - 1, q], {"p": None, "q": None}, "gradient")
    small = compared(problem, {"p": 0}).models["small"]
    assert (small.p_value, small.aic, small.bic) == pytest.approx((stats.chi2.sf(1, 1), 3, None))


def test_priors_leave_no_criteria():
    prior = pypesto.objective.get_parameter_prior_dict(0, "normal", [0, 1], "lin")
    parts = [
        pypesto.Objective(fun=lambda x: x @ x),
        pypesto.objective.NegLogParameterPriors([prior]),
    ]
    problem = pypesto.Problem(pypesto.objective.AggregatedObjective(parts), [-5, -5], [5, 5])
    small = compared(problem, {"x1": 1}).models["small"]
    assert (small.aic, small.p_value, small.no_test) == (None, None, "priors")


def test_a_redundant_parameter_takes_no_degree_of_freedom():
    case = Polynomial(0, truth=(1, 2))
    bounds = {"a": (-9, 9), "b": (0.1, 10), "s": (0.1, 10)}
    problem = pid.model_problem(lambda p: case.design @ [p[0], p[1] * p[2]], case.data, bounds, 0.5)
    assert compared(problem, {"s": 1}).models["small"].p_value == 1
    assert compared(problem, {"s": 1, "a": 0.9}).models["small"].degrees_of_freedom == 1


@pytest.mark.parametrize("scale", ["lin", "log10"])
def test_on_a_boundary_the_bootstrap_halves_the_p_value(scale):
    """Under the null the estimate is 0 half of the time (Self and Liang 1987)."""
    bounds = {"k": (0 if scale == "lin" else 1e-5, 100), "b": (-9, 9)}
    problem = pid.model_problem(lambda p: p, [1.0, 0.0], bounds, 1.0, scales={"k": scale})
    plain = compared(problem, {"k": 0})
    assert plain.models["small"].on_boundary == ["k"]
    assert "on a boundary" in str(plain)
    bootstrap = pid.ParametricBootstrap(replicates=399)
    small = compared(problem, {"k": 0}, problem=problem, bootstrap=bootstrap).models["small"]
    # Three standard errors.
    assert (small.test, small.p_value) == ("bootstrap", pytest.approx(stats.norm.sf(1), abs=0.055))


def test_the_files_hold_the_numbers_and_keep_names_as_text(relatives, tmp_path):
    name = "=<b>$x$ & 50%"
    comparison = pid.compare({"full": relatives["full"], name: relatives["no d"]})
    comparison.save(tmp_path, formats=["png", "svg"])
    page = (tmp_path / "comparison.html").read_text()
    assert "<b>$x$" not in page
    assert "&lt;b&gt;$x$" in page
    table = pd.read_csv(tmp_path / "comparison.tsv", sep="\t").set_index(["id", "model"])
    assert table.loc[("d", f"'{name}"), "verdict"] == "fixed"
    assert table.loc[("a", "full"), "lower"] == pytest.approx(
        relatives["full"].intervals["a"].lower
    )
    assert json.loads((tmp_path / "comparison.json").read_text()) == comparison.to_dict()
    assert len(comparison.plot().axes) == 4


@pytest.mark.parametrize(
    ("change", "more", "cause"),
    [
        (lambda r: [r["full"], r["no d"]], {}, "two or more reports by name"),
        (lambda r: {"a": r["full"], "b": 1}, {}, "A report takes"),
        (dict, {"nested": ["nod"]}, "Did you mean 'no d'"),
        (dict, {"bootstrap": pid.ParametricBootstrap()}, "needs both"),
    ],
)
def test_bad_arguments(relatives, change, more, cause):
    with pytest.raises(pid.InputError, match=cause):
        pid.compare(change(relatives), **more)
