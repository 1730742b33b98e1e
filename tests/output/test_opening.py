"""The opening of the page, its findings and its cards."""

import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from output import linear
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.export.remarks import own_lines
from pypesto_identifiability.export.steps import next_steps
from pypesto_identifiability.export.topics import topics
from pypesto_identifiability.export.trust import assurances
from pypesto_identifiability.records.context import SearchInfo

OPEN = {"verdict": "practically_non_identifiable"}


def changed(result, problem=(), **fields):
    fields["problem"] = dict(result.problem) | dict(problem)
    return type(result).model_validate(dict(result) | fields)


def searched(result, **fields):
    search = {"proposals": 40, "quiet": 30, "starts": 9, "reached_fit": 4, "budget_spent": False}
    return changed(result, search=SearchInfo(**search | fields, pool=[[]]))


def held_by_one_bound(count):
    """The last parameter's upper bound sets the lower end of all the others."""
    names = [f"p{i}" for i in range(count + 1)]
    about = {"side": "lower", "value": 1.6, "parameters": names[-1:]}
    said = {"notes": [{"code": "box_crossing", "values": about}]}
    said["advice"] = [{"code": "widen_bounds", "values": about}]
    found = {
        name: linear.profile(name, names, 0.95, 10, "box", **OPEN, **said) for name in names[:-1]
    }
    for profile in found.values():
        profile["lower"]["witness"][names[-1]] = 10
    return searched(changed(linear.profiles(names), {"source": "p.yaml"}, parameters=found))


def page_of(report, folder):
    report.save(folder, formats=[])
    return BeautifulSoup((folder / "report.html").read_text("utf-8"), "html.parser")


def test_a_finding_about_many_is_said_once(tmp_path):
    result = held_by_one_bound(7)
    report = pid.Report.of(result)
    page = page_of(report, tmp_path)
    for text in (page.main.get_text(), str(report), str(result)):
        assert " ".join(text.split()).lower().count("widen") == 1
    (topic,) = topics(report)
    assert len(topic.members) == 7
    assert [li.text for li in page.select("#parameter-1 li")] == [
        "On the lower side, the interval ends at 1.6 only because p7 reaches a bound. "
        "Such a side counts as open."
    ]
    assert len(page.select('.card a[href="#finding-1"]')) == 7


def test_the_bound_that_binds_is_the_one_to_widen():
    first, *_ = next_steps(pid.Report.of(held_by_one_bound(2)), Path("out"))
    assert first.command == (
        "pypesto-ident analyze p.yaml --bounds p2=0.1:1000 --threshold chi2 --parameters p0,p1 "
        "--from-result out -o out_wider"
    )


@pytest.mark.parametrize(
    ("search", "state"),
    [
        ({}, "good"),
        ({"budget_spent": True}, "doubtful"),
        ({"reached_fit": 1}, "doubtful"),
        (None, "unknown"),
    ],
)
def test_a_search_is_trusted_only_if_it_settled_and_is_else_the_first_step(search, state):
    result = changed(linear.profiles(level=0.9), {"source": "p.yaml"})
    report = pid.Report.of(result if search is None else searched(result, **search))
    assert [each.state for each in assurances(report) if each.subject == "The search"] == [state]
    longer = "pypesto-ident analyze p.yaml --threshold chi2 --level 0.9 --budget 4 -o out"
    assert (next_steps(report, Path("out"))[0].command == longer) == (state == "doubtful")


def only_predictions(**fields):
    result = linear.profiles(level=0.68, predictions=["peak"])
    return changed(result, {"source": "p.yaml"}, parameters={}, **fields)


def test_a_later_prediction_does_not_change_the_threshold_of_the_steps():
    verdicts = changed(linear.profiles(level=0.9), {"source": "p.yaml"})
    steps = next_steps(pid.Report.of(only_predictions(), verdicts), Path("out"))
    levels = [step.command for step in steps if "--level" in step.command]
    assert levels
    assert all("--level 0.9 " in command for command in levels)


def test_an_unfinished_prediction_is_finished_by_its_own_command():
    verdicts = changed(linear.profiles(level=0.9), {"source": "p.yaml"})
    stopped, typed = only_predictions(provisional=True), "predict p.yaml --formula k --level 0.68"
    provenance = stopped.provenance.model_copy(update={"command": typed.split()})
    stopped = stopped.model_copy(update={"provenance": provenance})
    first, *_ = next_steps(pid.Report.of(verdicts, stopped), Path("out"))
    assert first.command == f"pypesto-ident {typed} -o out"


def test_the_tally_says_once_that_something_is_fixed():
    fixed = changed(linear.profiles(), {"changes": [{"kind": "fix", "name": "z", "value": 1}]})
    assert str(pid.Report.of(fixed)).lower().count("given what") == 1


def test_a_search_without_proposals_counts_none_as_quiet():
    text = " ".join(str(searched(linear.profiles(), proposals=0, quiet=0)).split())
    assert "tested no trial point. 4 of 9 starts" in text


@pytest.mark.parametrize("path", ["a b/it's $(x) `y`;*.yaml", "-p.yaml", '<b>"\n é'])
def test_a_shell_gets_the_paths_as_they_are(path, tmp_path):
    result = searched(changed(linear.profiles(), {"source": path}), budget_spent=True)
    page = page_of(pid.Report.of(result), folder := tmp_path / "o u't")
    commands = [code.text for code in page.select(".steps code")]
    assert len(commands) == 3
    printed = subprocess.check_output(["sh", "-c", r"printf '%s\0' " + commands[0]], text=True)
    words = printed.split("\0")[:-1]
    assert words == shlex.split(commands[0])
    assert (Path(words[2]), Path(words[-1])) == (Path(path), folder)
    assert not words[2].startswith("-")


def test_a_misfit_stands_above_all_else(tmp_path):
    times = np.linspace(0, 5, 40)
    data = np.exp(-times) + np.random.default_rng(0).normal(0, 0.01, 40)
    line = pid.model_problem(
        lambda p: p[0] + p[1] * times, data, {"a": (-9, 9), "b": (-9, 9)}, 0.01
    )
    page = page_of(pid.analyze(line, threshold=CHI2, n_starts=2), tmp_path)
    assert "do not describe the data" in page.select_one("#opening > :first-child").text
    assert page.select_one(".steps b").text == "Revise the model or its noise."


def test_the_finite_bound_of_a_half_open_range_can_be_widened(tmp_path):
    problem = pid.model_problem(lambda p: [p[0], p[0]], [1.0, 1.1], {"k": (1, np.inf)}, 0.1)
    report = pid.analyze(problem, {"k": 1.05}, threshold=CHI2)
    steps = {step.title: step.command for step in next_steps(report, tmp_path)}
    wider = eval(steps["Try wider bounds"], {"pid": pid, "problem": problem, "report": report})
    reach = 1.959964 * 0.1 / np.sqrt(2)
    assert wider.intervals["k"] == pytest.approx((1.05 - reach, 1.05 + reach), rel=1e-3)


def test_the_steps_for_a_python_model_run_and_its_ridge_is_said_once(tmp_path):
    times = np.linspace(0, 3, 12)
    data = 2 * np.exp(-times) + np.random.default_rng(1).normal(0, 0.05, 12)
    bounds = {"a": (0.5, 4), "b": (0.5, 4), "k": (0.1, 1.02), "c": (-1, 1)}
    problem = pid.model_problem(
        lambda p: p[0] * p[1] * np.exp(-p[2] * times) + p[3], data, bounds, 0.05
    )
    report = pid.analyze(problem, threshold=CHI2, n_starts=3)
    assert next((each.title, each.members) for each in topics(report)) == (
        "Identifiable only in combination",
        ["a", "b"],
    )
    assert all(len(own_lines(finding)) <= 3 for finding in report.parameters.values())
    steps = {step.title: step.command for step in next_steps(report, tmp_path)}
    scope = {"pid": pid, "problem": problem, "report": report}
    assert report.verdicts["k"] == "practically_non_identifiable"
    assert eval(steps["Try wider bounds"], scope).verdicts["k"] == "identifiable"
    assert len(eval(steps["Reduce the model"], scope).fixed.keys() & {"a", "b"}) == 1
