"""The time limit, provisional results and the progress of a run."""

import json
import re
from itertools import count

import numpy as np
import pytest

import pypesto_identifiability as pid
from pypesto_identifiability.api import monitor
from pypesto_identifiability.cli.parsing import parse_duration

CHI2 = pid.Threshold.chi_square()
TIMES = np.linspace(0, 4, 12)


def decay():
    def model(p):
        return p[0] * np.exp(-p[1] * TIMES) + p[2]

    data = model([2, 1, 0.5]) + 0.05 * np.random.default_rng(0).normal(size=len(TIMES))
    return pid.model_problem(model, data, dict.fromkeys("abc", (0.01, 10)), sigma=0.05)


@pytest.fixture
def a_second_a_task(monkeypatch):
    """Time passes only when it is looked at, which is after each task."""
    ticks = count()
    monkeypatch.setattr(monitor, "monotonic", lambda: float(next(ticks)))


def stopped_runs(problem, folder, **settings):
    """The results of calls that each get through one task, and that of the last."""
    results = []
    while True:
        try:
            arguments = {"threshold": CHI2, "n_starts": 3, "time_limit": 0, "checkpoint": folder}
            return results, pid.analyze(problem, **arguments, **settings)
        except pid.TimeLimitReached as stop:
            results.append(stop.result)


def test_a_run_that_is_stopped_after_every_task_ends_as_one_that_is_not(tmp_path):
    problem, heard = decay(), []
    stopped, finished = stopped_runs(problem, tmp_path, on_provisional=heard.append, rank=False)
    whole = pid.analyze(problem, threshold=CHI2, n_starts=3, rank=False)
    assert finished.intervals == whole.intervals
    assert not finished.provisional
    assert stopped[0] is None
    assert heard == [result for result in stopped if result is not None]
    sizes = [len(result.parameters) for result in heard]
    assert sizes == sorted(sizes)
    assert set(sizes) == {1, 2, 3}
    for result in heard:
        assert result.provisional
        assert "provisional" in str(result.notes[0]) + str(result)
        assert result.intervals.items() <= whole.intervals.items()


def test_a_provisional_result_replaces_no_finished_one_and_is_replaced_by_it(tmp_path):
    stopped, finished = stopped_runs(decay(), tmp_path / "work", rank=False)
    early = pid.Report.of(next(result for result in stopped if result is not None))
    early.save(tmp_path / "out")
    assert json.loads((tmp_path / "out/report.json").read_text())["provisional"]
    for name in ("report.html", "intervals.md", "intervals.tex"):
        assert "provisional" in (tmp_path / "out" / name).read_text().lower()
    assert early.to_dataframe().provisional.all()
    finished.save(tmp_path / "out")
    assert pid.Report.load(tmp_path / "out") == finished
    early.save(tmp_path / "out")
    assert pid.Report.load(tmp_path / "out") == finished


def test_provisional_results_come_during_a_run_and_on_an_interrupt(a_second_a_task, monkeypatch):
    monkeypatch.setattr(monitor, "INTERVAL", 1.0)
    heard = []

    def listen(result):
        heard.append(result)
        if len(heard) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pid.analyze(decay(), threshold=CHI2, on_provisional=listen)
    assert [len(result.parameters) for result in heard] == [1, 1]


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
