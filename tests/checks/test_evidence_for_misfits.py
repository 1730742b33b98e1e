"""`check_fit` claims only what it can test, in words as strong as its evidence."""

import checks_cases as cases
import numpy as np
import pytest
from scipy import stats
from small_problems import CHI2

import pypesto_identifiability as pid


def checks(spare, sigma, count):
    return [
        pid.check_fit(*cases.few(np.random.default_rng(seed), sigma, spare), seed=seed)
        for seed in range(count)
    ]


@pytest.mark.parametrize("sigma", ["estimate", None])
def test_one_spare_row_gives_sigma_and_leaves_nothing_to_test(sigma):
    for check in checks(1, sigma, 10):
        assert (check.adequate, check.p_value, check.misfits) == (None, None, [])
    assert "too few residuals" in str(check)


@pytest.mark.parametrize(("spare", "sigma"), [(1, 0.3), (2, "estimate"), (3, None)])
def test_with_few_rows_the_p_values_are_uniform(spare, sigma):
    p_values = [check.p_value for check in checks(spare, sigma, 40)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def opening(report, folder):
    report.save(folder)
    page = (folder / "report.html").read_text(encoding="utf-8")
    return [" ".join(text.split()) for text in (str(report), page)]


def with_outlier(size):
    data = cases.curve() + 0.3 * np.random.default_rng(0).normal(size=24)
    data[15] = cases.curve()[15] + 0.3 * size
    return pid.analyze(*cases.decay(data, sigma=0.3), threshold=CHI2)


def test_one_mild_outlier_is_a_point_to_check(tmp_path):
    report = with_outlier(3.8)
    assert 0.001 < report.check.p_value < 0.05
    assert "a point to check" in repr(report.check)
    for text in opening(report, tmp_path):
        assert "One point is worth checking" in text
        assert "row 15" in text
        for claim in ("do not describe", "Not adequate", "No interval holds", "Revise the model"):
            assert claim not in text


def test_a_gross_outlier_is_an_alarm(tmp_path):
    for text in opening(with_outlier(12), tmp_path):
        assert "do not describe the data" in text


def test_a_weak_pattern_is_a_hint():
    found = (
        pid.check_fit(*cases.right(np.random.default_rng(1), s)) for s in np.arange(30, 9, -1) / 100
    )
    weak = next(check for check in found if check.misfits)
    assert weak.p_value > 0.01
    assert "weak evidence of a misfit" in str(weak)
