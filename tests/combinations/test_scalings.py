"""Exact scalings: all are found, none is invented, and the profiles follow them."""

import numpy as np
import pypesto
import pytest
from pypesto.objective import AggregatedObjective, NegLogParameterPriors
from pypesto.objective.priors import get_parameter_prior_dict
from scipy.linalg import null_space
from small_problems import CHI2, FORMS, Z, assert_ends, codes, complex_step, least_squares

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.combinations.finder import find_scalings

TIMES = np.linspace(0.2, 4, 10)
# How a term of a generated model reads its product z. Two of them saturate.
TERMS = [
    lambda z, t: np.exp(-z * t),
    lambda z, t: t / (z + t),
    lambda z, t: np.log(z) * np.sin(t),
    lambda z, t: np.sqrt(z + t),
]


def generated(seed):
    """A model that reads its parameters only through products, and a basis of its scalings.

    Every fourth has one scaling broken by 1e-4, through one more term or through an exponent.
    """
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 9)
    count = size - rng.integers(0, min(size, 4))
    # Each product has a parameter of its own, and each of the others is in one product or more.
    shared = rng.choice([-2, -1, -1, 0, 0, 0, 1, 1, 2], (count, size - count))
    shared[rng.integers(count, size=size - count), range(size - count)] = rng.choice([-1, 1])
    exponents = np.c_[np.diag(rng.choice([1, 1, 1, 2], count)), shared].astype(float)
    exponents = exponents[:, rng.permutation(size)]
    terms, rates = rng.choice(TERMS, count), rng.uniform(0.3, 3, count)
    mixing, planted = rng.normal(size=(3, count)), null_space(exponents)
    member, extra = abs(planted).sum(axis=1).argmax(), 0.0
    if seed % 4 == 3 and planted.size:
        if seed % 8 == 3 or size - count > 1:
            extra, planted = 1e-4, null_space(np.vstack([exponents, np.eye(size)[member]]))
        else:
            exponents[abs(exponents[:, member]).argmax(), member] *= 1 + 1e-4
            planted = planted[:, :0]

    def model(*p):
        products = np.exp(exponents @ np.log(p))
        parts = [f(z, rate * TIMES) for f, z, rate in zip(terms, products, rates, strict=True)]
        return (mixing @ parts).ravel() * (1 + extra * np.log(p[member]))

    decades = rng.uniform(0.5, 2.5, size)
    bounds = {f"p{i}": (10**-each, 10**each) for i, each in enumerate(decades)}
    data = model(*np.ones(size))
    if seed % 3 == 2:
        return least_squares(lambda *p: model(*p) - data, bounds, "gradient"), planted
    jacobian = (lambda p: complex_step(model, p)) if seed % 3 else None
    scales = {name: rng.choice(["lin", "log", "log10"]) for name in bounds}
    return pid.model_problem(
        lambda p: model(*p), data, bounds, 0.1, jacobian, scales=scales
    ), planted


def scalings(problem, seed=0, centre=None):
    likelihood = read_problem(problem, check=False).likelihood
    centre = likelihood.box.scaled(np.ones(problem.dim) if centre is None else np.array(centre))
    return find_scalings(likelihood, centre, np.random.default_rng(seed)).powers


def test_200_generated_models_give_their_planted_scalings_and_no_other():
    wrong, counts = [], []
    for seed in range(200):
        problem, planted = generated(seed)
        found = scalings(problem, seed)
        is_planted = np.allclose(found @ planted @ planted.T, found)
        wrong += [(seed, is_planted)] * (len(found) != planted.shape[1] or not is_planted)
        counts.append(planted.shape[1])
    assert wrong == []
    assert min(np.bincount(counts)) >= 10


def problem_of(model, bounds, **arguments):
    data = model(*[np.sqrt(low * high) if low > 0 else high / 2 for low, high in bounds.values()])
    return pid.model_problem(lambda p: model(*p), data, bounds, 0.05, **arguments)


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(lambda a, b, c: c * TIMES, id="nothing reads them"),
        pytest.param(lambda a, b, c: c * TIMES + np.exp(-1e4 * a * b), id="saturated everywhere"),
        pytest.param(lambda a, b, c: c * TIMES + a / (1e4 * b + TIMES), id="nearly a ratio"),
        pytest.param(lambda a, b, c: c * TIMES + a * b + max(a - 9.5, 0), id="broken at the edge"),
        pytest.param(lambda a, b, c: c * TIMES + a + b, id="a sum"),
        pytest.param(lambda a, b, c: c * TIMES + a * b**np.pi, id="no whole powers"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_what_only_looks_like_a_scaling(model, seed):
    assert not len(scalings(problem_of(model, dict.fromkeys("abc", (0.1, 10))), seed))


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_scaling_that_breaks_elsewhere_in_the_box_is_marked(is_broken):
    def model(a, b, c):
        return c * TIMES + a * b + is_broken * b * (c > 5)

    bounds = dict.fromkeys("abc", (0.1, 10))
    report = pid.analyze(problem_of(model, bounds), dict.fromkeys("abc", 1), threshold=CHI2)
    assert report.symmetries == report.ranks[0].symmetries == [{"a": 1, "b": -1}]
    assert report.local_symmetries == report.symmetries * is_broken
    assert report.combinations["a * b"].exact != is_broken
    for result in (report, report.ranks[0]):
        assert ("not everywhere" in " ".join(str(result).split())) == is_broken


def test_a_small_observable_beside_a_large_one_breaks_a_scaling():
    def model(a, b):
        return np.array([1e6 * a * b, 1e-12 * a])

    assert not len(scalings(problem_of(model, dict.fromkeys("ab", (0.1, 10)))))


def test_a_near_scaling_hides_no_exact_one_that_shares_its_members():
    def model(a, b, c):
        return a * c / (1e5 * b + TIMES)

    assert scalings(problem_of(model, dict.fromkeys("abc", (0.1, 10)))).tolist() == [[1, 0, -1]]


def test_the_rank_names_the_invariants_with_the_smallest_exponents():
    def model(a, b, c, d):
        return a * c**2 + b / c * TIMES + np.exp(-d * TIMES)

    rank = pid.structural_rank(problem_of(model, dict.fromkeys("abcd", (0.1, 10))))
    assert rank.symmetries == [{"a": 2, "b": -1, "c": -1}]
    assert rank.groups[0].combinations == ["a * c^2", "b / c"]
    assert "multiplying a by λ^2, b by 1/λ and c by 1/λ" in " ".join(str(rank).split())


def test_the_example_has_its_scaling(load_example):
    for seed in range(5):
        rank = pid.structural_rank(load_example("product_ridge"), seed=seed)
        assert rank.symmetries == [{"k1": 1, "s": -1}]


@pytest.mark.parametrize("form", FORMS)
def test_a_ridge_over_many_decades_needs_no_refit(form):
    bounds = {"k": (1e-6, 1e6), "s": (1e-7, 1e7)}
    problem = least_squares(lambda k, s: [(k * s - 0.4) / 0.003], bounds, form)
    options = pid.TraceOptions(budget=0)
    found = pid.parameter_profile(
        problem, {"k": 0.4, "s": 1}, threshold=CHI2, parameters=["k"], options=options
    )
    k = found.parameters["k"]
    assert found.symmetries == [{"k": 1, "s": -1}]
    assert (k.verdict, k.compensated_by) == ("structurally_non_identifiable", ["s"])
    assert [(end.status, end.reached) for end in (k.lower, k.upper)] == [
        ("bound", 1e-6),
        ("bound", 1e6),
    ]
    assert k.path.parameters["k"] * k.path.parameters["s"] == pytest.approx(0.4, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_scalings_end_where_all_partners_are_on_their_bounds(seed):
    bounds = {"a": (1e-6, 1e6), "b": (0.5, 2), "c": (0.1, 5)}
    problem = least_squares(lambda a, b, c: [(a * b / c - 3) / 0.1], bounds, "terms")
    found = pid.parameter_profile(problem, pid.Multistart(3), threshold=CHI2, seed=seed)
    a = found.parameters["a"]
    assert set(found.verdicts.values()) == {"structurally_non_identifiable"}
    assert a.compensated_by == a.lower.limited_by == a.upper.limited_by == ["b", "c"]
    assert a.interval == pytest.approx(((3 - 0.1 * Z) / 20, (3 + 0.1 * Z) * 10), rel=1e-3)


def test_the_scaling_of_a_second_optimum_widens_a_member():
    def residuals(k, s, u):
        return [(u**2 - 1) / 0.1, (k * s - 3 - 2 * u) / 0.05]

    problem = least_squares(residuals, {"k": (0.01, 100), "s": (0.5, 2), "u": None}, "terms")
    found = pid.parameter_profile(problem, pid.Multistart(10), threshold=CHI2).parameters["k"]
    assert found.lower.reached < 0.5 < 10 < found.upper.reached
    assert (found.lower.status, found.upper.status) == ("box", "box")


@pytest.mark.parametrize("top", [1.0, np.inf])
def test_a_ratio_whose_members_may_fall_to_zero_together(top):
    bounds = dict.fromkeys("ks", (0, top))
    problem = pid.model_problem(lambda p: [p[0] / p[1]], [0.4], bounds, 0.01)
    report = pid.analyze(problem, {"k": 0.2, "s": 0.5}, threshold=CHI2)
    assert set(report.verdicts.values()) == {"structurally_non_identifiable"}
    assert report.parameters["k"].profile.lower.status == "bound"
    assert_ends(report.combinations["k / s"].profile, 0.4 - 0.01 * Z, 0.4 + 0.01 * Z)


@pytest.mark.parametrize("form", ["gradient", "terms"])
@pytest.mark.parametrize(("index", "pinned"), [(1, True), (2, False)])
def test_a_prior_may_pin_a_scaling_of_the_data(form, index, pinned):
    bounds = dict.fromkeys("ksc", (0.1, 10))
    plain = least_squares(lambda k, s, c: [(k * s - 2) / 0.05, c - 1], bounds, form)
    prior = NegLogParameterPriors([get_parameter_prior_dict(index, "normal", [1, 0.1])])
    objective = AggregatedObjective([plain.objective, prior])
    problem = pypesto.Problem(objective, plain.lb, plain.ub, x_names=list(bounds))
    report = pid.analyze(problem, {"k": 2, "s": 1, "c": 1}, threshold=CHI2)
    assert report.symmetries == [{"k": 1, "s": -1}]
    assert ("scaling_pinned" in codes(report.profiles[0])) == pinned
    assert ("only the prior sets" in " ".join(str(report).split())) == pinned
    assert report.verdicts["k"] == ("identifiable" if pinned else "structurally_non_identifiable")
    assert_ends(report.combinations["k * s"].profile, 2 - 0.05 * Z, 2 + 0.05 * Z)
