"""Reports that release 0.1.0 wrote. They must open, whole, in every later release."""

import shutil
from pathlib import Path

import pytest
from output import stored_values
from pypesto.store import read_result

import pypesto_identifiability as pid

STORED = Path(__file__).with_name("stored_v1")


def assert_whole(report):
    stored_values.assert_whole(report, STORED / "report.json", 4000)


@pytest.mark.parametrize("name", ["report.json", "report.h5"])
def test_every_stored_value_survives(name):
    assert_whole(pid.Report.load(STORED / name))


def test_its_sections_have_their_methods():
    report = pid.Report.load(STORED)
    parameters, predictions = report.profiles
    assert len(parameters.parameters["gamma"].calibration.rises) == 19
    assert len(parameters.to_pypesto().profile_result.list[0]) == 3
    assert predictions.intervals["day 20"].upper == pytest.approx(2.72, abs=0.01)
    assert report.bands[0].times.tolist() == [3, 6, 9]
    assert report.regions[0].contains([[0.00231, 0.458], [0.003, 0.458]]).tolist() == [True, False]
    assert report.ranks[0].rank == 3
    for section in report.sections:
        assert len(section.to_dataframe())
        assert repr(section).startswith(f"<{type(section).__name__}: ")


def test_it_renders_again_in_its_own_folder(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    stems = {path.stem for path in pid.Report.load(tmp_path).save(tmp_path)}
    assert stems >= {"profiles", "paths", "calibration", "bands", "region", "rank", "waterfall"}
    assert "day 20" in (tmp_path / "report.html").read_text("utf-8")
    assert_whole(pid.Report.load(tmp_path / "report.json"))
    assert_whole(pid.Report.load(tmp_path / "report.h5"))
    stored = read_result(tmp_path / "report.h5")
    assert (len(stored.optimize_result), len(stored.profile_result.list)) == (3, 1)


def test_it_merges_with_a_result_of_today(load_example):
    stored = pid.Report.load(STORED)
    dense = pid.structural_rank(load_example("boarding_school"), design="dense", points=2)
    merged = stored.merge(dense)
    assert merged.ranks == [*stored.ranks, dense]
    assert merged.intervals == stored.intervals
