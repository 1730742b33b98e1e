import json
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
from output import linear

from pypesto_identifiability.core.errors import InputError
from pypesto_identifiability.export import document, files, interval_tables, latex, tables
from pypesto_identifiability.export.text import print_result
from pypesto_identifiability.results import Report

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/report.schema.json").read_text())


def test_the_published_schema_is_current_and_holds(saved):
    assert document.schema() == SCHEMA, (
        "run: python -m pypesto_identifiability.export.document > docs/report.schema.json"
    )
    text = (saved[1] / "report.json").read_text("utf-8")
    jsonschema.validate(json.loads(text, parse_constant=pytest.fail), SCHEMA)


@pytest.mark.parametrize("name", ["", "report.json", "report.h5"])
def test_save_load_and_save_gives_the_same_json(saved, name):
    report, folder, _ = saved
    loaded = Report.load(folder / name)
    assert loaded == report
    assert document.to_json(loaded).encode() == (folder / "report.json").read_bytes()


def test_a_stored_version_1_report_still_loads():
    report = Report.load(Path(__file__).with_name("product_ridge_v1.json"))
    assert report.parameters["k1"].structural == "in_combination"
    assert report.verdicts["k2"] == "identifiable"
    assert report.plot().axes


def _path(content):
    return next(iter(content["sections"]["profiles"][0]["parameters"].values()))["path"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda c: c.update(schema_version=2), "version 2.*Upgrade"),
        (lambda c: c.clear(), "not an identifiability report"),
        (lambda c: c.pop("sections"), "damaged: at sections"),
        (lambda c: _path(c)["values"].pop(), "damaged: the parts of the profile"),
        (lambda c: _path(c).update(values={}), "damaged: at .*path.values"),
        (lambda c: c["sections"]["bands"][0]["bands"][0]["lower"].pop(), "damaged.*band"),
        (lambda c: c["sections"]["regions"][0]["contours"][0]["boundary"].pop(), "damaged.*region"),
        (lambda c: c["sections"]["ranks"][0]["problem"].update(hash="x"), "damaged.*one problem"),
    ],
)
def test_a_damaged_report_gets_a_clear_error(tmp_path, damage, message):
    content = linear.full_report().to_dict()
    damage(content)
    (tmp_path / "report.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        Report.load(tmp_path)


@pytest.mark.parametrize("name", ["report.json", "report.h5"])
def test_a_missing_or_cut_file_gets_a_clear_error(saved, tmp_path, name):
    with pytest.raises(InputError, match=name):
        Report.load(tmp_path / name)
    (tmp_path / name).write_bytes((saved[1] / name).read_bytes()[:3000])
    with pytest.raises(InputError, match="is damaged"):
        Report.load(tmp_path / name)


def test_saving_leaves_only_its_own_files(saved):
    _, folder, paths = saved
    assert set(folder.iterdir()) == {*paths, folder / "notes.txt", folder / ".lock"}
    assert (folder / "notes.txt").read_text() == "mine"
    assert {path.stat().st_mode for path in paths} == {(folder / "notes.txt").stat().st_mode}


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = files.write(tmp_path / "report.json", "old")

    def interrupted():
        with files.replacing(path) as draft:
            draft.write_text("ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_rank_alone_saves_in_any_known_format(tmp_path):
    report = Report.of(linear.rank())
    with pytest.raises(InputError, match="jpg"):
        report.save(tmp_path, formats="jpg")
    assert not list(tmp_path.iterdir())
    report.save(tmp_path, formats=["svg", "PDF"])
    assert (tmp_path / "rank.pdf").read_bytes().startswith(b"%PDF")
    assert b"<svg" in (tmp_path / "rank.svg").read_bytes()
    assert Report.load(tmp_path) == report
    with pytest.raises(InputError, match="Cannot write"):
        report.save(tmp_path / "rank.pdf")


def test_names_stay_text(saved, hostile_names, capsys):
    report, folder, _ = saved
    frame = pd.read_csv(folder / "intervals.tsv", sep="\t")
    assert frame.id.tolist()[:3] == [hostile_names[0], "'=1+1", hostile_names[2]]
    assert frame.upper[1] == pytest.approx(2.391993)
    code = (folder / "intervals.tex").read_text("ascii")
    assert r"\_a\_b\$\%\textbackslash{}x\${[}/b]\textbar{} & $2$" in code
    assert r"| \<script\>alert(1)\</script\> |" in (folder / "intervals.md").read_text("utf-8")
    for result in [report, *report.sections]:
        print_result(result.view)
        assert hostile_names[0] in capsys.readouterr().out
        assert "&lt;script&gt;" in result._repr_html_()
        assert "<script" not in result._repr_html_()
        assert len(repr(result)) < 120
    assert hostile_names[2] in str(report)
    assert "\x1b" not in str(linear.profiles(("a\x1b[2J", "b")))


def test_tables_show_a_narrow_interval_and_a_small_number(monkeypatch):
    monkeypatch.setattr(linear, "SIGMA", 1e-6)
    cells = interval_tables.interval_cells(linear.profiles().parameters["a"])
    assert cells == ["2", "1.999998", "2.000002"]
    table = tables.Table("", ["x"], [["≤ -1.5e-5 (bound)"]], range(1))
    assert r"$\le$ $-1.5 \times 10^{-5}$ (bound)" in latex.to_latex(table)
