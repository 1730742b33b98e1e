"""An outlier is named so that it can be dropped, and subjects that differ are said to."""

import shutil

import checks_cases as cases
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pypesto_identifiability as pid
from pypesto_identifiability.records.diagnosis import leading_misfits

DOSES = {"k_abs": 6.0, "k_elim": 0.3, "k_unused": 1.0, "sigma": 0.7}


def words(check):
    return " ".join(str(check).split())


@pytest.fixture
def folder(examples, tmp_path):
    return shutil.copytree(examples / "two_doses", tmp_path / "problem")


def spoilt_lines(folder):
    """The header, and the measurements in reverse, of which the fourth is far too high."""
    table = pd.read_csv(folder / "measurements.tsv", sep="\t")[::-1]
    table.iloc[3, table.columns.get_loc("measurement")] += 9
    return table.to_csv(sep="\t", index=False).splitlines()


def test_an_outlier_has_the_row_that_a_spreadsheet_shows_and_can_be_dropped(folder):
    header, *rows = spoilt_lines(folder)
    lines = ["# plasma", header, *rows[:2], "", *rows[2:]]
    (folder / "measurements.tsv").write_text("\n".join(lines))
    problem = pid.load_petab(folder / "problem.yaml")
    check = pid.check_fit(problem, DOSES)
    assert check.outlier_ids == [f"row:{lines.index(rows[3]) + 1}"] == ["row:7"]
    assert "in row 7 " in words(check)
    assert "--drop row:7" in words(check)
    # A row keeps its number when others are gone.
    assert pid.check_fit(pid.variant(problem, drop="row:3"), DOSES).outlier_ids == ["row:7"]
    for row in (1, 2, 5, 99):
        with pytest.raises(pid.InputError, match="first is row:3, and the last row:19"):
            pid.variant(problem, drop=f"row:{row}")

    without = pid.variant(problem, drop=["row:7"])
    (folder / "measurements.tsv").write_text("\n".join([header, *rows[:3], *rows[4:]]))
    x = np.array([DOSES[name] for name in problem.x_names])
    edited = pid.load_petab(folder / "problem.yaml")
    assert without.objective(x) == pytest.approx(edited.objective(x), rel=1e-9)


def test_among_several_tables_a_row_is_named_with_its_own(folder):
    header, *rows = spoilt_lines(folder)
    (folder / "measurements.tsv").write_text("\n".join([header, *rows[8:]]))
    (folder / "more.tsv").write_text("\n".join([header, *rows[:8]]))
    yaml = folder / "problem.yaml"
    text = yaml.read_text().replace("measurements.tsv]", "measurements.tsv, more.tsv]")
    yaml.write_text(text.replace("- measurements.tsv", "[measurements.tsv, more.tsv]"))
    problem = pid.load_petab(yaml)
    check = pid.check_fit(problem, DOSES)
    assert check.outlier_ids == ["row:more.tsv:5"]
    assert "row 5 of more.tsv" in words(check)
    assert pid.check_fit(pid.variant(problem, drop=check.outlier_ids), DOSES).adequate
    with pytest.raises(pid.InputError, match=r"first is row:measurements\.tsv:2"):
        pid.variant(problem, drop="row:5")


@pytest.mark.parametrize("has_times", [False, True])
def test_the_outlier_of_a_python_model_is_dropped_by_its_number(has_times):
    data = cases.curve() + 0.3 * np.random.default_rng(0).normal(size=24)
    data[15] += 4
    problem, guess = cases.decay(data, sigma=0.3, has_times=has_times)
    check = pid.check_fit(problem, guess)
    assert ("at time 5.21739, in row 15" if has_times else "at row 15") in words(check)
    after = pid.check_fit(pid.variant(problem, drop=check.outlier_ids), guess)
    assert after.adequate
    assert after.series[0].times.tolist() == pytest.approx(
        np.delete(cases.TIMES, 15) if has_times else np.arange(23)
    )


def checks(case, count, **settings):
    rngs = map(np.random.default_rng, range(count))
    return [pid.check_fit(*case(rng, "estimate", **settings)) for rng in rngs]


def test_subjects_that_differ_are_not_taken_for_a_missing_process():
    for check in checks(cases.subjects, 8):
        assert "subjects differ" in words(check)
        assert "--per-subject" in words(check)
        assert "model lacks" not in words(check)


def test_subjects_that_are_alike_have_uniform_p_values():
    p_values = [check.p_value for check in checks(cases.subjects, 30, spread=0)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


@pytest.mark.parametrize("fault", ["in every subject", "in one subject"])
def test_a_wrong_shape_or_one_stray_series_is_not_put_down_to_the_subjects(fault):
    times, series = np.tile(np.linspace(0, 8, 8), 6), np.repeat(np.arange(6), 8)
    mean = {
        "in every subject": 6 * np.exp(-2 * times) + 4 * np.exp(-0.2 * times),
        "in one subject": cases.curve(times) + 1.5 * (series == 2),
    }[fault]
    data = mean + 0.2 * np.random.default_rng(0).normal(size=48)
    check = pid.check_fit(*cases.decay(data, times, sigma=0.2, series=series))
    assert not check.adequate
    assert "offsets" not in [misfit.fault for misfit in leading_misfits(check)]
