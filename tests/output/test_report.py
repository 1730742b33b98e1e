import inspect
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from output import linear
from small_problems import CHI2, Line

import pypesto_identifiability as pid
from pypesto_identifiability import comparisons, results
from pypesto_identifiability.core.errors import InputError
from pypesto_identifiability.results import Report

FLAT = {"verdict": "structurally_non_identifiable", "structural": "in_combination"}
DEFINED = r"^(?:class |(?=\w+ = ))([A-Z][a-z]\w+)\b"
OPEN = {"verdict": "practically_non_identifiable", "lower": "bound"}
GAVE_UP = {"verdict": "inconclusive", "lower": "failed"}


def test_intervals_verdicts_and_multipliers():
    result = linear.profiles(predictions=["day 20"], **OPEN)
    assert result.intervals["a"] == (None, pytest.approx(2.391993))
    assert result.intervals["day 20"].lower == pytest.approx(1.608007)
    assert result.verdicts["a"] == "practically_non_identifiable"
    assert result.parameters["b"].multipliers[-1] == pytest.approx(-1.959964 / 0.2)
    assert np.isnan(result.to_dataframe().set_index("id").lower["a"])


def test_a_prediction_does_not_hide_a_parameter_of_its_name():
    report = Report.of(linear.profiles(predictions=["a"], **OPEN))
    assert report.intervals["a"].lower is None
    assert report.verdicts["a (prediction)"] == "identifiable"


def test_band_access():
    assert linear.bands().lower.tolist() == [1.5, 3.5, 5.5, 6.5]
    two = linear.bands(conditions=("x", "y"))
    assert two["a", "y"].condition == "y"
    for ambiguous in (lambda: two.upper, lambda: two["a"], lambda: two["z"]):
        with pytest.raises(InputError, match=r"result\['a', 'y'\]"):
            ambiguous()


@pytest.mark.parametrize(
    ("changes", "rank", "structural", "practical"),
    [
        ({}, "identifiable", "identifiable", "determined"),
        ({}, None, None, "determined"),
        (OPEN, "identifiable", "identifiable", "poorly_determined"),
        (GAVE_UP, "identifiable", "identifiable", None),
        (FLAT, "in_combination", "in_combination", "poorly_determined"),
        (FLAT, None, "in_combination", "poorly_determined"),
        (FLAT, "identifiable", "conflicting", "poorly_determined"),
        ({}, "in_combination", "conflicting", "conflicting"),
    ],
)
def test_the_axes_merge(changes, rank, structural, practical):
    report = Report.of(linear.profiles(**changes), linear.rank(first=rank))
    entry = report.to_dict()["parameters"]["a"]
    assert (entry["structural"], entry["practical"]) == (structural, practical)
    if structural == "conflicting":
        assert {reason["source"] for reason in entry["structural_reasons"]} == {"rank", "profile"}


def test_two_thresholds_are_both_kept():
    report = Report.of(linear.profiles(level=0.9)).merge(linear.profiles(level=0.99, **OPEN))
    assert report.parameters["a"].practical == "conflicting"
    assert report.to_dataframe().query("id == 'b'").level.tolist() == [0.9, 0.99]
    assert report.intervals["b"].upper == pytest.approx(2 + 0.2 * 1.644854)


def test_the_better_fit_and_the_finished_profile_lead():
    worse, better = linear.profiles(objective=12.0, level=0.9), linear.profiles()
    report = Report.of(worse, better)
    assert report.intervals == better.intervals
    assert report.fit.objective == 10
    assert "objective is 2 above the best" in report.to_dict()["notes"][0]
    assert Report.of(linear.profiles(**GAVE_UP), better).verdicts["a"] == "identifiable"


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=7))
def test_merging_keeps_each_result_once(picks):
    makers = [linear.profiles, linear.rank, linear.bands, linear.region]
    makers.append(lambda: linear.profiles(level=0.9))
    report = Report.of(*(makers[i]() for i in picks))
    assert report.cost.gradient_calls == 10 * len(set(picks))
    assert report.merge(pickle.loads(pickle.dumps(report))) == report


def test_another_problem_is_refused():
    with pytest.raises(InputError, match="different problems"):
        Report.of(linear.profiles()).merge(linear.rank(("x", "y")))


def test_loading_imports_nothing_heavy(saved):
    script = (
        "import sys; from pypesto_identifiability import Report; Report.load(sys.argv[1]);"
        "print({'numba', 'amici', 'pypesto', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, saved[1]]).strip() == b"set()"


def test_a_note_recommends_beale_only_where_it_is_accepted(load_benchmark):
    def advice(problem, fit):
        found = pid.parameter_profile(problem, fit, threshold=CHI2, parameters=problem.x_names[0])
        [text] = [str(note) for note in found.notes if note.code == "few_data_for_chi_square"]
        return text

    line, boehm = Line(), load_benchmark("Boehm")
    assert "Beale" in advice(line.problem("estimate"), line.fit | {"sigma": 1})
    three_sigmas = advice(boehm, pid.fit(boehm, 0))
    assert "bootstrap" in three_sigmas
    assert not re.search("Beale|narrow|wide", three_sigmas)


@pytest.mark.parametrize("module", [results, comparisons])
def test_a_results_methods_have_full_docstrings_and_name_only_exported_types(module):
    ours = {
        name
        for path in Path(pid.__file__).parent.rglob("*.py")
        for name in re.findall(DEFINED, path.read_text("utf-8"), re.M)
    }

    def is_own(each):
        return getattr(each, "__module__", "").startswith(module.__name__)

    classes = [c for c in vars(module).values() if inspect.isclass(c) and is_own(c)]
    methods = [getattr(c, name) for c in classes for name in vars(c) if not name.startswith("_")]
    methods = [m for m in methods if inspect.isroutine(m) and is_own(m)]
    assert len(methods) > 5
    for method in methods:
        signature, text = inspect.signature(method), inspect.getdoc(method)
        assert re.search("Returns\n.*Examples\n", text, re.S), method
        for name in signature.parameters.keys() - {"self"}:
            assert re.search(rf"^\*?{name} : ", text, re.M), (method, name)
        # A dotted name is another library's.
        named = set(re.findall(r"(?<![.\w])[A-Z]\w+", str(signature)))
        assert named & ours <= set(pid.__all__), method
