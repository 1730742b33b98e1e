import numpy as np
import pypesto.ensemble
import pytest
from small_problems import CHI2, Line, T

import pypesto_identifiability as pid


def test_the_ensemble_has_only_points_that_are_not_rejected_and_spans_each_interval():
    # Two optima, of which the second is rejected and yet in the pool.
    problem = pid.model_problem(
        lambda p: [3 * (np.log10(p[0]) ** 2 - 1), np.log10(p[0]) - 1, p[1] - np.log10(p[0]), p[2]],
        [0, 0.5, 0, 0],
        {"k": (0.01, 100), "b": (-9, 9), "c": (-9, 9)},
        1.0,
        scales={"k": "log10"},
    )
    problem = pid.variant(problem, fix={"c": 0})
    report = pid.analyze(problem, threshold=CHI2)
    ensemble = report.to_ensemble()
    assert isinstance(ensemble, pypesto.ensemble.Ensemble)
    assert (ensemble.x_names, ensemble.upper_bound.tolist()) == (["k", "b"], [2, 9])
    rises = [problem.objective(x) - report.fit.objective for x in ensemble.x_vectors.T]
    assert max(rises) == pytest.approx(T, rel=2e-3)
    for row, name in zip(ensemble.x_vectors, ensemble.x_names, strict=True):
        ends = np.array([row.min(), row.max()])
        assert (10**ends if name == "k" else ends) == pytest.approx(report.intervals[name])
    assert ensemble.compute_summary()["mean"].shape == (2,)


def test_a_rank_alone_has_no_points():
    with pytest.raises(pid.InputError, match="no profiles"):
        pid.Report.of(pid.structural_rank(Line().problem(0.5))).to_ensemble()
