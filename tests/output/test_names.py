"""PEtab's names as labels, and the sizes and words of the figures."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from output import linear
from PIL import Image
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.export.markup import runs, to_html
from pypesto_identifiability.export.plots.canvas import typeset
from pypesto_identifiability.export.plots.labels import distinct, length, short


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (r"\sigma_{pErk,1}", "σ<sub>pErk,1</sub>"),
        (r"$k_1^{\mathrm{on}}$", "k<sub>1</sub><sup>on</sup>"),
        ("Ca²⁺ k₁₀", "Ca<sup>2+</sup> k<sub>10</sub>"),
        ("{k10}", "k10"),
        ("k_{02->03}", "k<sub>02-&gt;03</sub>"),
        ("scaling_{pS6}_tot", "scaling<sub>pS6</sub>_tot"),
        # Ids, and TeX that is broken or does more, stay as they are.
        *((name, name) for name in ("k_1", "a_{b", r"\frac{a}{b}", "$5", "{}")),
    ],
)
def test_how_a_name_is_read(name, expected):
    assert to_html(name) == expected


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from([*"ab_^{}$\\%#~&<' ₁²", "_{", "^{x}", r"\phi", "_{a b}"]), max_size=9)
)
def test_no_name_breaks_a_figure_or_the_page(parts):
    name = "".join(parts)
    figure = Figure(figsize=(0.2, 0.2))
    figure.text(0, 0, "").set(**typeset(short(name, 6)))
    figure.text(0, 0, "").set(**typeset(name))
    FigureCanvasAgg(figure).draw()
    assert to_html(name).count("<") == 2 * sum(run.level != 0 for run in runs(name))


def test_the_names_of_the_tables_reach_figures_page_and_latex(examples, tmp_path):
    folder = shutil.copytree(examples / "boarding_school", tmp_path / "school")
    given = {"parameter": ["", r"\beta_{SI}", "k₁"], "observable": ["boys in bed"]}
    for kind, names in given.items():
        table = pd.read_csv(folder / f"{kind}s.tsv", sep="\t", dtype=str)
        table.assign(**{f"{kind}Name": names}).to_csv(
            folder / f"{kind}s.tsv", sep="\t", index=False
        )
    report = pid.analyze(pid.load_petab(folder / "problem.yaml"), threshold=CHI2, n_starts=0)
    report.save(tmp_path, formats=["svg"])
    labels = [ax.get_xlabel() for ax in report.profiles[0].plot(axes=Figure()).axes]
    assert labels == ["I0", r"β$_{\text{SI}}$", r"k$_{\text{1}}$"]
    for stem in ("fit", "residuals"):
        assert "<!-- boys in bed -->" in (tmp_path / f"{stem}.svg").read_text("utf-8")
    assert "β<sub>SI</sub>" in (tmp_path / "report.html").read_text("utf-8")
    assert r"k\textsubscript{1} &" in (tmp_path / "intervals.tex").read_text("ascii")
    assert list(report.intervals) == ["I0", "beta", "gamma"]


def test_a_saved_profile_has_the_verdict_of_its_row(tmp_path):
    found = linear.profiles(verdict="practically_non_identifiable", lower="bound")
    pid.Report.of(found).save(tmp_path, formats=["svg"])
    figure = (tmp_path / "profiles.svg").read_text("utf-8")
    assert "| poorly determined |" in (tmp_path / "intervals.md").read_text("utf-8")
    assert [figure.count(f"<!-- {word}determined -->") for word in ("poorly ", "")] == [1, 2]
    assert "identifiable" not in figure


def test_every_figure_has_the_width_of_a_journals_columns(saved):
    report, folder, _ = saved
    images = [Image.open(path) for path in folder.glob("*.png")]
    assert {round(image.info["dpi"][0]) for image in images} == {300}
    assert {image.width for image in images} <= {1020, 1410, 2100}
    for result in (report, *report.sections):
        figure = result.plot(axes=Figure())
        assert {text.get_size() for text in figure.findobj(Text) if text.get_text()} <= {7, 8}


def test_long_names_in_a_key_stay_apart():
    names = [f"observable_CISRNA_fold{letter} in model1_data3" for letter in "AB"]
    assert distinct(names, 19) == ["…foldA", "…foldB"]
    assert distinct(["k_on", "k_off"], 19) == ["k_on", "k_off"]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.text("ab_ ", max_size=50), min_size=2, max_size=6, unique=True))
def test_different_names_never_get_one_label(middles):
    names = [f"{'phospho' * 3}{middle}{'relative' * 3}" for middle in middles]
    labels = distinct([*names, "short"], 19)
    assert len(set(labels)) == len(labels)
    assert max(map(length, labels)) <= 19


def test_observables_that_differ_in_the_middle_keep_that_part(tmp_path):
    # The last shares no word with the others, so that none can be dropped from all.
    names = [f"total_phosphorylated_{kind}_relative_to_control" for kind in ("MEK", "ERK")] + ["y"]
    assert short(names[0], 26) == short(names[1], 26)
    data = np.random.default_rng(0).normal(1, 0.1, 18)
    problem = pid.model_problem(
        lambda p: np.full(18, p[0]), data, {"a": (0, 5)}, 0.1, series=np.repeat(names, 6).tolist()
    )
    pid.analyze(problem, {"a": 1}, threshold=CHI2, rank=False).save(tmp_path, formats=["svg"])
    for stem in ("fit", "residuals", "shares"):
        figure = (tmp_path / f"{stem}.svg").read_text("utf-8")
        assert all(f"_{kind}_" in figure for kind in ("MEK", "ERK"))
