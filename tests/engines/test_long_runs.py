"""The time limit, provisional results and the progress of a run."""

import json
import multiprocessing
import re
import time
from itertools import count, pairwise

import numpy as np
import pytest

import pypesto_identifiability as pid
from pypesto_identifiability.api import monitor
from pypesto_identifiability.cli.parsing import parse_duration
from pypesto_identifiability.export.steps import next_steps
from pypesto_identifiability.records.update import updated

CHI2 = pid.Threshold.chi_square()
CALIBRATED = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(replicates=19))
TIMES = np.linspace(0, 4, 12)


def decay():
    def model(p):
        return p[0] * np.exp(-p[1] * TIMES) + p[2]

    data = model([2, 1, 0.5]) + 0.05 * np.random.default_rng(0).normal(size=len(TIMES))
    return pid.model_problem(model, data, dict.fromkeys("abc", (0.01, 10)), sigma=0.05)


@pytest.fixture
def a_second_a_look(monkeypatch):
    """Time passes only when it is looked at, and a provisional result is due each second."""
    ticks = count()
    monkeypatch.setattr(monitor, "INTERVAL", 1.0)
    monkeypatch.setattr(monitor, "monotonic", lambda: float(next(ticks)))


def stopped_runs(problem, folder, function=pid.analyze, **settings):
    """The results of calls that each get through one task, and that of the last."""
    results, arguments = [], {"threshold": CHI2, "time_limit": 0, "checkpoint": folder} | settings
    while True:
        try:
            return results, function(problem, **arguments)
        except pid.TimeLimitReached as stop:
            results.append(stop.result)


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    """The last result of each kind of provisional note, every result, and the finished one."""
    heard = []
    stopped, finished = stopped_runs(
        decay(), tmp_path_factory.mktemp("work"), n_starts=3, on_provisional=heard.append
    )
    assert heard == stopped
    return {result.notes[-1].code: result for result in stopped}, stopped, finished


def test_a_run_that_is_stopped_after_every_task_ends_as_one_that_is_not(stages):
    finished, whole = stages[2], pid.analyze(decay(), threshold=CHI2, n_starts=3)
    assert not finished.provisional
    assert finished.profiles[0].parameters == whole.profiles[0].parameters
    assert (finished.fit, finished.check) == (whole.fit, whole.check)


def test_every_stop_gives_a_fit_its_check_and_every_parameter(stages):
    by_note, stopped, _ = stages
    assert list(by_note) == ["provisional_fit", "provisional", "provisional_extras"]
    assert "from 1 of 3 starts" in str(stopped[0].notes[-1])
    problem = decay()
    for result in stopped:
        assert result.provisional
        assert result.check.tests
        assert set(result.verdicts) == set(pid.Report.of(result).intervals) == set("abc")
        at_fit = problem.objective(np.array(list(result.fit.parameters.values())))
        assert result.fit.objective == pytest.approx(at_fit)
    # The results come side by side, and not only once a profile is whole.
    untraced = [
        sum(note.code == "not_traced" for each in result.parameters.values() for note in each.notes)
        + 2 * len(result.pending)
        for result in stopped
    ]
    assert list(dict.fromkeys(untraced)) == [6, 5, 4, 3, 2, 1, 0]


def test_no_end_is_claimed_before_the_search_is_done(stages):
    _, stopped, finished = stages
    for result in stopped:
        if result.notes[-1].code == "provisional_extras":
            assert (result.intervals, result.verdicts) == (finished.intervals, finished.verdicts)
            continue
        assert set(result.verdicts.values()) == {"inconclusive"}
        assert set(result.intervals.values()) == {(None, None)}
        for name, profile in result.parameters.items():
            assert profile.lower.status == profile.upper.status == "unsettled"
            lower, upper = finished.intervals[name]
            assert lower <= profile.lower.reached <= profile.upper.reached <= upper


@pytest.mark.parametrize("index", [0, "one side"])
def test_every_file_of_an_early_report_says_why_and_how_to_go_on(stages, index, tmp_path):
    early = next(each for each in stages[1] if index == 0 or each.parameters)
    pid.Report.of(early).save(tmp_path, formats=[])
    stored = json.loads((tmp_path / "report.json").read_text())
    assert (stored["provisional"], stored["check"]["tests"]) == (True, early.check.tests)
    for name in "abc":
        entry = stored["parameters"][name]
        assert (entry["verdict"], entry["provisional"]) == ("inconclusive", True)
        assert entry["estimate"] == pytest.approx(early.fit.parameters[name])
        said = [*entry["notes"], *(reason["text"] for reason in entry["practical_reasons"])]
        assert "run the same command again" in " ".join(said)
    for name in ("report.html", "intervals.md", "intervals.tex"):
        assert "inconclusive, provisional" in (tmp_path / name).read_text()
    for frame in (early.to_dataframe(), pid.Report.load(tmp_path).to_dataframe()):
        assert frame.verdict.tolist() == ["inconclusive"] * 3
        assert frame.provisional.all()
    assert str(early).count("inconclusive") == 3
    assert [step.title for step in next_steps(pid.Report.of(early), tmp_path)] == [
        "Let the run finish"
    ]
    assert pid.compare({"early": pid.Report.of(early), "late": stages[2]}).provisional == ["early"]


def test_a_provisional_result_replaces_no_finished_one_and_is_replaced_by_it(stages):
    by_note, stopped, finished = stages
    reports = [pid.Report.of(result) for result in (stopped[0], *by_note.values())]
    for early in reports:
        assert updated(early, finished) == updated(finished, early) == finished
    for early, later in pairwise(reports):
        assert updated(early, later) == later
    assert updated(reports[2], reports[0]) == reports[2]
    assert updated(reports[0], pid.Report.of(*finished.ranks)).fit == stopped[0].fit


def test_a_misfit_is_not_blamed_on_the_model_while_a_better_fit_may_follow(tmp_path):
    problem = pid.model_problem(lambda p: p[0] + 0 * TIMES, TIMES, {"a": (0, 5)}, sigma=0.05)
    stopped, finished = stopped_runs(problem, tmp_path, n_starts=2, rank=False)
    early, late = (" ".join(str(each).split()) for each in (pid.Report.of(stopped[0]), finished))
    assert "but a better one may" in early
    for blame in ("do not describe the data", "the model lacks"):
        assert (blame in early, blame in late) == (False, True)


def test_a_given_point_is_polished_before_it_is_shown():
    problem = decay()
    with pytest.raises(pid.TimeLimitReached) as stop:
        pid.parameter_profile(
            problem, dict.fromkeys("abc", 3.0), threshold=CHI2, parameters=["b"], time_limit=0
        )
    best = pid.fit(problem, 3).optimize_result.fval[0]
    assert stop.value.result.fit.objective == pytest.approx(best, abs=0.01)
    assert stop.value.result.verdicts == {"b": "inconclusive"}


@pytest.mark.parametrize(
    ("function", "settings"),
    [
        (pid.confidence_region, {"parameters": ["a", "b"]}),
        (pid.parameter_profile, {"parameters": ["a"], "threshold": CALIBRATED}),
    ],
)
def test_a_region_or_a_bootstrap_shows_the_fit_alone(function, settings, monkeypatch):
    monkeypatch.setattr(monitor, "INTERVAL", 0.0)
    monkeypatch.setattr(monitor, "SHARE", np.inf)
    heard, arguments = [], {"threshold": CHI2, "options": pid.TraceOptions(budget=0)} | settings
    function(decay(), {"a": 2, "b": 1, "c": 0.5}, on_provisional=heard.append, **arguments)
    early = [result for result in heard if result.notes[-1].code != "provisional_extras"]
    assert len(early) > 1
    assert all(result.is_fit_alone and not result.parameters for result in early)


def test_a_prediction_is_unsettled_until_its_search_is_done(tmp_path):
    asked = {"result": {"a": 2, "b": 1, "c": 0.5}, "predictions": [pid.Prediction("a + c")]}
    stopped, finished = stopped_runs(decay(), tmp_path, pid.prediction_profile, **asked)
    assert {result.verdicts.get("a + c") for result in stopped} == {None, "inconclusive"}
    assert finished.intervals == pid.prediction_profile(decay(), threshold=CHI2, **asked).intervals


def test_the_limit_ends_a_task_that_would_never_end(tmp_path, a_second_a_look):
    def model(p):
        while (tmp_path / "hang").exists() and multiprocessing.parent_process():
            time.sleep(0.05)
        return [p[0], p[0]]

    def hang(result):
        (tmp_path / "hang").touch()

    problem = pid.model_problem(model, [1.0, 1.2], {"a": (0, 5)}, sigma=0.1)
    settings = {"engine": pid.ProcessEngine(1), "time_limit": 8, "on_provisional": hang}
    with pytest.raises(pid.TimeLimitReached) as stop:
        pid.analyze(problem, threshold=CHI2, **settings)
    assert stop.value.result.fit.parameters["a"] == pytest.approx(1.1, abs=0.01)
    assert not multiprocessing.active_children()


def test_provisional_results_come_during_a_run_and_on_an_interrupt(a_second_a_look):
    heard = []

    def listen(result):
        heard.append(result)
        if len(heard) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pid.analyze(decay(), threshold=CHI2, on_provisional=listen)
    assert [result.pending for result in heard] == [["a", "b", "c"]] * 2


def test_the_progress_counts_starts_and_parameters(capsys):
    pid.analyze(decay(), threshold=CHI2, n_starts=7, progress_bar=True)
    printed = capsys.readouterr().err
    assert re.search(r"Starts .* 7/7", printed)
    assert re.search(r"Parameters .* 3/3", printed)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("0.5", 0.5), ("90s", 90), ("30m", 1800), ("1.5H", 5400), ("1:30:00", 5400)],
)
def test_a_time_limit_as_people_type_it(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["soon", "-5", "", "nan", "1e99h"])
def test_a_time_limit_that_is_none_is_refused(text):
    with pytest.raises(pid.InputError, match="--time-limit"):
        parse_duration(text)
