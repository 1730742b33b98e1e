"""What release 0.2.0 wrote. It must open, whole, in every later release, and work must go on.

`report` is of the example two_doses with k_unused fixed at 1, and has every kind of section.
`reduction`, `fixed` and `comparison` are of product_ridge, and `function` is of `two_wells`.
`dosing` is of a generated study, whose periods that release compiled in.
"""

import shutil
from pathlib import Path

import dosing
import numpy as np
import pytest
from output.stored_values import assert_whole
from pypesto.store import read_result
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.comparisons import Comparison

STORED = Path(__file__).with_name("stored_0_2_0")
# The least number of values that each holds.
SIZES = {"report": 5000, "reduction": 700, "reduction/full": 1000, "fixed": 800, "function": 300}
NO_SEARCH = pid.TraceOptions(budget=0)


def two_wells():
    def residuals(p):
        return np.array([(p[0] ** 2 - 1) / 0.3, (p[0] - 1) / 1.5])

    return pid.model_problem(residuals, np.zeros(2), {"a": (-3, 3)}, sigma=1.0)


@pytest.fixture(scope="module")
def doses(load_example):
    return pid.variant(load_example("two_doses"), fix={"k_unused": 1})


@pytest.mark.parametrize(
    "path", [*(f"{name}/report.json" for name in SIZES), "report/report.h5", "reduction/report.h5"]
)
def test_every_stored_value_survives(path):
    name = path.rpartition("/")[0]
    assert_whole(pid.Report.load(STORED / path), STORED / name / "report.json", SIZES[name])


def test_the_report_has_every_section():
    report = pid.Report.load(STORED / "report")
    unfinished, formula, parameters = report.profiles
    assert (report.provisional, unfinished.provisional, report.check.adequate) == (True,) * 3
    assert formula.intervals["log(2) / k_elim"] == pytest.approx((2.60235, 3.00171), rel=1e-5)
    assert len(parameters.parameters["k_elim"].shares) == 2
    assert report.plans[0].best_set == ["early"]
    assert report.bands[0].times.tolist() == [1, 4, 8]
    assert report.regions[0].contains([[0.25, 0.5], [0.3, 0.5]]).tolist() == [True, False]
    assert report.ranks[0].rank == 3
    for section in (*report.sections, report.check):
        assert len(section.to_dataframe())
        assert str(section)


@pytest.mark.parametrize(
    ("name", "figures", "text"),
    [
        ("report", {"profiles", "residuals", "bands", "region", "rank", "plan"}, "log(2) / k_elim"),
        ("reduction", {"profiles", "reduction"}, "Parameters side by side"),
    ],
)
def test_it_renders_again_in_its_own_folder(name, figures, text, tmp_path):
    shutil.copytree(STORED / name, tmp_path, dirs_exist_ok=True)
    starts = read_result(tmp_path / "report.h5").optimize_result.fval
    paths = pid.Report.load(tmp_path).save(tmp_path)
    assert {path.stem for path in paths if path.suffix == ".png"} >= figures
    assert text in (tmp_path / "report.html").read_text("utf-8")
    for file in ("report.json", "report.h5"):
        assert_whole(pid.Report.load(tmp_path / file), STORED / name / "report.json", SIZES[name])
    assert read_result(tmp_path / "report.h5").optimize_result.fval == starts


def test_the_comparison_opens_and_renders(tmp_path):
    file = STORED / "comparison/comparison.json"
    comparison = Comparison.model_validate_json(file.read_bytes())
    assert_whole(comparison, file, 100)
    comparison.save(tmp_path)
    assert "k2 fixed at 0.1" in (tmp_path / "comparison.html").read_text("utf-8")
    saved = Comparison.model_validate_json((tmp_path / "comparison.json").read_bytes())
    assert_whole(saved, file, 100)


def test_the_stored_reports_compare_as_they_did():
    then = Comparison.model_validate_json((STORED / "comparison/comparison.json").read_bytes())
    folders = {"full": "reduction/full", "reduction": "reduction", "fixed": "fixed"}
    now = pid.compare({name: pid.Report.load(STORED / path) for name, path in folders.items()})
    assert now.parameters == then.parameters
    assert now.models["fixed"].p_value == pytest.approx(then.models["fixed"].p_value)


def test_a_new_analysis_goes_on_from_it_and_joins_it(doses, tmp_path):
    shutil.copytree(STORED / "report", tmp_path, dirs_exist_ok=True)
    stored = pid.Report.load(tmp_path)
    new = pid.parameter_profile(
        doses, stored, threshold=CHI2, parameters=["k_elim"], options=NO_SEARCH
    )
    assert new.problem.remarks == stored.problem.remarks
    assert new.search.proposals == max(each.search.proposals for each in stored.analyses) > 0
    assert new.intervals["k_elim"] == pytest.approx(stored.intervals["k_elim"], rel=1e-3)
    assert stored.merge(new).sections == [*stored.profiles, new, *stored.sections[3:]]

    pid.Report.of(new).save(tmp_path, formats=[])
    saved = pid.Report.load(tmp_path)
    assert not (tmp_path / "earlier").exists()
    assert saved.verdicts == stored.verdicts
    assert saved.sections[-4:] == stored.sections[-4:]


def test_a_new_analysis_of_a_function_keeps_the_stored_pieces():
    stored = pid.Report.load(STORED / "function")
    new = pid.parameter_profile(two_wells(), stored, threshold=CHI2, options=NO_SEARCH)
    expected = [(-1.18082, -0.72365), (0.64522, 1.25925)]
    assert np.allclose(new.parameters["a"].pieces, expected, atol=1e-3)
    assert len(stored.merge(new).profiles) == 2


def test_a_new_analysis_of_repeated_doses_joins_the_stored_one(tmp_path):
    def analysed(doses, samples):
        problem = pid.load_petab(dosing.write_study(tmp_path / "study", doses, samples))
        options = {"n_starts": 0, "parameters": ["V"], "options": NO_SEARCH, "rank": False}
        return pid.analyze(problem, threshold=CHI2, **options)

    stored, (doses, samples) = pid.Report.load(STORED / "dosing"), dosing.generated_study(2, 3)
    assert_whole(stored, STORED / "dosing/report.json", 300)
    stored.merge(analysed(doses, samples)).save(tmp_path / "out", formats=[])
    merged = pid.Report.load(tmp_path / "out")
    assert merged.verdicts == {"CL": "identifiable", "V": "identifiable"}
    assert merged.intervals["CL"] == pytest.approx((2.655, 2.966), abs=1e-3)
    with pytest.raises(pid.InputError, match="different problems"):
        stored.merge(analysed(doses.assign(AMT=doses.AMT * 1.1), samples))


def test_a_new_reduction_goes_on_from_the_stored_one(load_example, tmp_path):
    shutil.copytree(STORED / "reduction", tmp_path, dirs_exist_ok=True)
    stored, full = pid.Report.load(tmp_path), pid.Report.load(tmp_path / "full")
    reduction = pid.reduce(
        load_example("product_ridge"),
        full,
        threshold=CHI2,
        protect=["k1"],
        n_starts=0,
        options=NO_SEARCH,
    )
    assert reduction.full.profiles == full.profiles
    assert reduction.fixed == stored.reduction.fixed == {"s": 1}
    assert len(stored.merge(reduction.report).profiles) == 2
    reduction.save(tmp_path, formats=[])
    assert not list(tmp_path.rglob("earlier"))
