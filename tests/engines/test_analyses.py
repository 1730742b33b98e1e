"""Whole analyses, on several engines and across a crash."""

import multiprocessing
import os
import signal

import numpy as np
import pypesto
import pytest
from engines import jobs
from pypesto.engine import MultiProcessEngine, MultiThreadEngine

import pypesto_identifiability as pid

CHI2 = pid.Threshold.chi_square(0.95)


def numbers(problem, result, threshold=CHI2, **settings):
    profiles = pid.parameter_profile(problem, result, threshold=threshold, **settings)
    return profiles.model_dump(mode="json")["parameters"]


@pytest.mark.parametrize("name", ["school", "two_doses"])
def test_all_engines_give_the_same_profiles(name, request):
    problem = request.getfixturevalue(name)
    result = pid.fit(problem, n_starts=2, seed=0)
    expected = numbers(problem, result)
    assert any(each["lower"]["status"] == "crossed" for each in expected.values())
    engines = [MultiThreadEngine(2), pid.ProcessEngine(2, "fork")]
    if name == "school":
        engines.append(MultiProcessEngine(1, "spawn"))
    for engine in engines:
        assert numbers(problem, result, engine=engine) == expected


def test_a_run_killed_halfway_resumes_to_the_same_profiles(tmp_path):
    times = np.arange(1.0, 7.0)
    data = np.array([6.3, 3.5, 2.4, 1.2, 0.9, 0.4])
    log, fuse = tmp_path / "log", tmp_path / "fuse"

    def objective(x):
        jobs.note(log, "call")
        if fuse.exists() and log.stat().st_size > int(fuse.read_text()):
            os.kill(os.getpid(), signal.SIGKILL)
        return 0.5 * np.sum(((x[0] * np.exp(-x[1] * times) - data) / 0.2) ** 2)

    problem = pypesto.Problem(pypesto.Objective(objective), [1, 0], [30, 3], x_names=["a", "k"])

    def run(**settings):
        log.write_text("")
        return numbers(problem, {"a": 10.0, "k": 0.5}, **settings), log.stat().st_size

    unbroken, whole_cost = run()
    fuse.write_text(str(whole_cost * 2 // 3))
    doomed = multiprocessing.get_context("fork").Process(
        target=run, kwargs={"checkpoint": tmp_path / "saved"}
    )
    doomed.start()
    doomed.join()
    assert doomed.exitcode == -signal.SIGKILL
    fuse.unlink()

    resumed, remaining_cost = run(checkpoint=tmp_path / "saved")
    assert resumed == unbroken
    assert 0 < remaining_cost < whole_cost * 3 // 4


def test_a_bootstrap_analysis_is_the_same_on_workers_and_from_a_checkpoint(school, tmp_path):
    result = pid.fit(school, n_starts=2, seed=0)
    threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(replicates=39), 0.9)

    def analyze(**settings):
        return numbers(school, result, threshold, parameters=["beta"], **settings)

    expected = analyze()
    assert analyze(engine=pid.ProcessEngine(2), checkpoint=tmp_path) == expected
    saved = set(tmp_path.iterdir())
    assert analyze(checkpoint=tmp_path) == expected
    assert set(tmp_path.iterdir()) == saved != set()
    with pytest.raises(pid.InputError, match="seed"):
        analyze(checkpoint=tmp_path, seed=1)
