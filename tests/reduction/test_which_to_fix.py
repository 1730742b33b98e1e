"""How many members of a redundant group must be fixed, and which."""

import numpy as np
import pytest

import pypesto_identifiability as pid

TIMES = np.linspace(0.5, 4, 12)


def products_problem(powers):
    """Each row of `powers` is one combination that the data determine."""
    basis = TIMES[:, None] ** np.arange(len(powers))

    def model(p):
        return basis @ np.prod(p**powers, axis=1)

    bounds = {f"p{i}": (0.1, 10) for i in range(powers.shape[1])}
    return pid.model_problem(
        model, model(np.ones(len(bounds))), bounds, 0.01, scales=dict.fromkeys(bounds, "log")
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_named_choice_leaves_the_others_identifiable(seed):
    rng = np.random.default_rng(seed)
    powers = rng.integers(-1, 3, (rng.integers(1, 4), 5))
    powers[0, ~powers.any(axis=0)] = 1
    problem = products_problem(powers)
    chosen = [name for group in pid.structural_rank(problem).groups for name in group.to_fix]
    left = [i for i in range(5) if f"p{i}" not in chosen]
    assert len(left) == np.linalg.matrix_rank(powers) == np.linalg.matrix_rank(powers[:, left])
