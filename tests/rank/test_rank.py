import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import CHI2, codes, complex_step, least_squares

import pypesto_identifiability as pid

TIMES = np.linspace(0.1, 3, 12)


def problem_of(model, bounds, exact=False, **arguments):
    centre = [np.mean(pair) for pair in bounds.values()]
    jacobian = (lambda p: complex_step(model, p)) if exact else None
    return pid.model_problem(
        lambda p: model(*p), model(*centre), bounds, 0.05, jacobian, **arguments
    )


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("scale", ["lin", "log10"])
@pytest.mark.parametrize(
    ("rate", "names"),
    [
        (lambda k1, s: k1 * s, ["k1 * s"]),
        (lambda k1, s: k1 + s, ["k1 + s"]),
        (lambda k1, s: k1 / s**2, ["k1 / s^2"]),
        (lambda k1, s: k1 - 0.5 * s, ["k1 - 0.5 * s"]),
        (lambda k1, s: k1 + s**2, []),
    ],
)
def test_combinations_are_named_only_where_they_hold(rate, names, scale, exact):
    bounds = {"k1": (0.2, 0.8), "s": (0.5, 2), "c": (1, 3)}
    scales = dict.fromkeys(bounds, scale)
    problem = problem_of(
        lambda k1, s, c: c * np.exp(-rate(k1, s) * TIMES), bounds, exact, scales=scales
    )
    found = pid.structural_rank(problem)
    assert (found.rank, found.points_with_rank) == (2, found.points)
    assert found.verdicts == {"k1": "in_combination", "s": "in_combination", "c": "identifiable"}
    assert [(group.parameters, group.combinations) for group in found.groups] == [
        (["k1", "s"], names)
    ]


def test_one_scale_shared_by_two_products():
    bounds = dict.fromkeys("abs", (0.5, 2))
    found = pid.structural_rank(problem_of(lambda a, b, s: s * (a + b * TIMES), bounds))
    assert [group.combinations for group in found.groups] == [["a * s", "b * s"]]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("limits", [(0.5, 2), (1.1, 1.1001), (3, 40)])
@pytest.mark.parametrize("rate", [lambda k, c: (k * c) / c, lambda k, c: (k + 7 * c) - 7 * c])
def test_a_parameter_that_cancels_or_that_nothing_reads(rate, limits, exact):
    bounds = dict.fromkeys(["k", "cancels", "unread"], limits)
    problem = problem_of(lambda k, c, u: np.exp(-rate(k, c) * TIMES), bounds, exact)
    found = pid.structural_rank(problem, points=60)
    assert list(found.verdicts.values()) == ["identifiable", "non_identifiable", "non_identifiable"]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(1, 5))
def test_the_rank_of_a_linear_model_does_not_depend_on_units(seed, rank):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.integers(-8, 8, 5)
    design = rng.normal(size=(12, rank)) @ rng.normal(size=(rank, 5)) / units
    bounds = {f"p{i}": (unit, 2 * unit) for i, unit in enumerate(units)}
    assert pid.structural_rank(problem_of(lambda *p: design @ p, bounds)).rank == rank


def test_a_sloppy_model_is_never_called_redundant():
    bounds = {f"k{i}": (0.5 + i / 10, 0.6 + i / 10) for i in range(9)}
    found = pid.structural_rank(
        problem_of(lambda *k: np.exp(-np.outer(TIMES, k)).sum(axis=1), bounds)
    )
    assert set(found.verdicts.values()) <= {None, "identifiable"}


def test_a_plain_objective_gets_a_note_in_place_of_a_rank():
    problem = least_squares(lambda a: [a], {"a": None}, "gradient")
    with pytest.raises(pid.InputError, match="single measurements"):
        pid.structural_rank(problem)
    report = pid.analyze(problem, threshold=CHI2, n_starts=2)
    assert report.ranks == []
    assert "no_rank" in codes(report.profiles[0])


@pytest.mark.parametrize(
    ("model", "rank", "points"),
    [
        (lambda a, b, c: a + b * TIMES + c * TIMES**2, 3, 1),
        (lambda a, b, c: a * b + c * TIMES, 2, 1),
        (lambda a, b, c: a + b * TIMES, 2, 1),
        (lambda a, b, c: a * b + 0 * TIMES, 1, 1),
        # No scaling explains a sum, so the points across the box count too.
        (lambda a, b, c: a + b + c * TIMES, 2, 7),
    ],
)
def test_no_point_is_tried_that_could_add_nothing(model, rank, points):
    found = pid.structural_rank(problem_of(model, dict.fromkeys("abc", (0.5, 2))))
    assert (found.rank, found.points) == (rank, points)
    assert None not in found.verdicts.values()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model",
    [
        lambda a, b: (a + b) * TIMES + max(a - 1.7, 0),
        lambda a, b: a * TIMES + max(b - 1.7, 0),
        lambda a, b: a * TIMES + b * max(a - 1.7, 0),
    ],
)
def test_an_effect_that_shows_only_far_from_the_fit_counts(model, seed):
    problem = problem_of(model, dict.fromkeys("ab", (0.5, 2)))
    assert pid.structural_rank(problem, {"a": 0.7, "b": 0.7}, seed=seed).rank == 2


def test_a_parameter_that_cannot_be_simulated_at_its_bounds_may_still_act():
    def model(a, lag):
        return a * TIMES + np.maximum(TIMES - lag, 0) * (1 if 0.2 < lag < 90 else np.nan)

    scales = {"lag": "log10"}
    problem = problem_of(model, {"a": (0.5, 2), "lag": (0.1, 100)}, scales=scales)
    assert pid.structural_rank(problem, {"a": 1, "lag": 10}).rank == 2


def test_a_parameter_whose_sign_alone_acts_gets_no_verdict():
    problem = problem_of(lambda a, s: a * TIMES + 5 * (s > 0), {"a": (0.5, 2), "s": (-1, 1)})
    found = pid.structural_rank(problem, {"a": 1, "s": 0.5})
    assert (found.verdicts["s"], found.blind_spots) == (None, {"s": "jump"})


def test_a_rank_that_few_points_show_is_looked_for_again():
    """Each step of a's range brings one more parameter into play, and the last is 1/12 of it."""

    def model(a, *others):
        acting = np.where(a > np.array([0.3, 0.6, 0.75, 11 / 12]), others, 0)
        return np.append(a, acting)

    problem = problem_of(model, dict.fromkeys("abcde", (0.01, 1)))
    fit = dict.fromkeys("abcde", 0.1)
    ranks = [pid.structural_rank(problem, fit, seed=seed).rank for seed in range(20)]
    # One sample of six points across the box reaches that step half of the time, and three 7/8.
    assert ranks.count(5) >= 15
