"""Saving into a folder that already holds results."""

import multiprocessing
import shutil

import numpy as np
import pypesto
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from output import linear
from pypesto.store import read_result, write_result
from small_problems import CHI2, Line

import pypesto_identifiability as pid
from pypesto_identifiability.records.update import updated
from pypesto_identifiability.results import Report


def only(names, level=0.95, run=0, **context):
    """Profiles of some parameters. The seed tells which run made them."""
    found = linear.profiles(level=level, **context)
    chosen = {name: found.parameters[name] for name in names}
    provenance = found.provenance.model_copy(update={"seed": run})
    return found.model_copy(update={"parameters": chosen, "provenance": provenance})


def after(*results):
    report = Report.of(results[0])
    for result in results[1:]:
        report = Report.of(updated(report, Report.of(result)))
    return report


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.lists(
        st.tuples(st.sets(st.sampled_from("abc"), min_size=1), st.sampled_from([0.9, 0.95])),
        min_size=1,
        max_size=6,
    )
)
def test_each_quantity_and_threshold_keeps_its_last_result(runs):
    report = after(*(only(names, level, run) for run, (names, level) in enumerate(runs)))
    last = {(name, level): run for run, (names, level) in enumerate(runs) for name in names}
    held = [
        ((name, result.threshold_rule.level), result.provenance.seed)
        for result in report.profiles
        for name in result.parameters
    ]
    assert sorted(held) == sorted(last.items())


def test_a_result_from_a_worse_fit_replaces_none_from_a_better():
    best, worse, again = only("a"), only("a", objective=12), only("a", run=1, objective=12)
    assert after(best, worse, again).profiles == [again, best]
    assert after(worse, best).profiles == [best]


def test_bands_regions_and_ranks_are_replaced_by_their_like():
    both, one = linear.bands(conditions="xy"), linear.bands(conditions="y")
    assert [[b.condition for b in r.bands] for r in after(both, one).bands] == [["y"], ["x"]]
    later = one.bands[0].model_copy(update={"times": one.times + 0.5})
    for change in ({"bands": [later]}, {"kind": "simultaneous"}, {"given": "σ = 2"}):
        assert len(after(one, one.model_copy(update=change)).bands) == 2

    turned = linear.region(ids=("c", "a"))
    outer = turned.model_copy(update={"contours": turned.contours[:1]})
    regions = after(linear.region(ids=("a", "b")), linear.region(), outer).regions
    assert [[c.level for c in r.contours] for r in regions] == [[0.95], [0.68], [0.95, 0.68]]

    new, dense = linear.rank(first=None), linear.rank(design="dense")
    assert after(linear.rank(), dense, new).ranks == [new, dense]


def test_a_label_used_for_something_else_loses_no_prediction():
    line = Line()

    def predict(factor):
        asked = pid.Prediction(lambda p: p["b"], label="slope", factor=factor)
        return pid.prediction_profile(line.problem(0.5), line.fit, asked, threshold=CHI2)

    once, twice = predict(1), predict(2)
    assert after(once, twice).intervals == {
        "slope": twice.intervals["slope"],
        "slope [lambda]": once.intervals["slope"],
    }
    assert list(after(once, twice, once).intervals) == ["slope", "slope [2 × (lambda)]"]


def test_pypestos_file_follows_the_report_and_keeps_the_users_part(tmp_path):
    mine = linear.profiles(level=0.5).to_pypesto()
    mine.optimize_result.append(pypesto.OptimizerResult(id="mine", x=np.ones(4), fval=99.0))
    Report.of(only("abc")).save(tmp_path, mine, formats=[])
    other = only("a").to_pypesto()
    other.profile_result.list.clear()
    other.optimize_result.list[0].update(x=np.zeros(4), fval=50.0)
    for _ in range(2):
        Report.of(only("b", run=1)).save(tmp_path, other, formats=[])
    stored = read_result(tmp_path / "report.h5")
    assert stored.optimize_result.fval == [10, 50, 99]
    filled = [[i for i, slot in enumerate(slots) if slot] for slots in stored.profile_result.list]
    assert filled == [[1, 2, 3], [2], [1, 3]]
    assert Report.load(tmp_path / "report.h5") == Report.load(tmp_path)


def test_only_our_own_stale_files_go_and_every_format_stays_current(tmp_path):
    whole = linear.region()
    levels = [whole.model_copy(update={"contours": [contour]}) for contour in whole.contours]
    Report.of(*levels).save(tmp_path, formats=["svg", "pdf", "png"])
    Figure().savefig(tmp_path / "profiles.png")
    (tmp_path / "rank.tsv").write_text("mine")
    assert len(list(tmp_path.glob("region_2.*"))) == 4
    before = (tmp_path / "region.svg").read_bytes()
    Report.of(whole).save(tmp_path)
    assert not list(tmp_path.glob("region_2.*"))
    assert (tmp_path / "region.svg").read_bytes() != before
    assert all((tmp_path / name).exists() for name in ("profiles.png", "rank.tsv", "region.pdf"))


@pytest.mark.parametrize("name", ["report.json", "report.h5"])
def test_a_file_that_is_no_report_moves_aside(tmp_path, name, caplog):
    write_result(only("a").to_pypesto(), tmp_path / name)
    content = (tmp_path / name).read_bytes()
    Report.of(linear.rank()).save(tmp_path, formats=[])
    assert (tmp_path / "earlier" / name).read_bytes() == content
    assert "has moved" in caplog.text


@pytest.mark.parametrize("mishap", ["report.json is deleted", "report.h5 is cut"])
def test_either_stored_file_is_enough(saved, tmp_path, mishap):
    shutil.copytree(saved[1], tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.png"))
    if "json" in mishap:
        (tmp_path / "report.json").unlink()
    else:
        (tmp_path / "report.h5").write_bytes(b"cut")
    Report.of(*saved[0].ranks).save(tmp_path, formats=[])
    assert Report.load(tmp_path / "report.h5") == saved[0]


def test_runs_that_save_at_one_moment_keep_each_others_results(tmp_path):
    context = multiprocessing.get_context("fork")
    together = context.Barrier(3)

    def save(name):
        together.wait()
        Report.of(only(name)).save(tmp_path, formats=[])

    runs = [context.Process(target=save, args=[name]) for name in "abc"]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert [run.exitcode for run in runs] == [0, 0, 0]
    assert list(Report.load(tmp_path).intervals) == list("abc")
    assert len(read_result(tmp_path / "report.h5").profile_result.list) == 3
