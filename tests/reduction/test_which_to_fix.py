"""How many members of a redundant group must be fixed, and which."""

import numpy as np
import pytest
from small_problems import CHI2, least_squares, products_problem

import pypesto_identifiability as pid


@pytest.mark.parametrize("seed", range(8))
def test_the_named_choice_leaves_the_others_identifiable(seed):
    rng = np.random.default_rng(seed)
    powers = rng.integers(-1, 3, (rng.integers(1, 4), 5))
    powers[0, ~powers.any(axis=0)] = 1
    problem = products_problem(powers)
    chosen = [name for group in pid.structural_rank(problem).groups for name in group.to_fix]
    left = [i for i in range(5) if f"p{i}" not in chosen]
    assert len(left) == np.linalg.matrix_rank(powers) == np.linalg.matrix_rank(powers[:, left])


def advice_on(problem, name):
    report = pid.analyze(problem, threshold=CHI2, n_starts=2)
    return " ".join(map(str, report.parameters[name].profile.advice)), " ".join(str(report).split())


def test_the_advice_says_how_many():
    own, shown = advice_on(products_problem(np.array([[1, 1, 1]])), "p0")
    assert "Fix 2 of p0, p1 and p2" in own
    assert "Fix 2 of them, such as" in shown


def test_without_a_rank_it_promises_no_number():
    problem = least_squares(lambda a, b, c: [9 * (a + b + c)], dict.fromkeys("abc"), "hessian")
    assert "Fix at least one of them" in advice_on(problem, "a")[1]
