"""A second fit that is as good is named, and a second point of a ridge is not."""

import re

import numpy as np
import pytest
from search.test_twins import MODELS
from small_problems import CHI2, Z, complex_step, least_squares

import pypesto_identifiability as pid

# What swaps, what changes its sign, and what else changes.
EXPECTED = {
    "an oral dose": ([["ka", "ke"]], [], ["a"]),
    "two decays": ([["a", "b"], ["k", "m"]], [], []),
    "a Hill curve": ([["low", "high"]], ["n"], []),
    "a clearance, where no two values swap": ([], [], ["ka", "volume"]),
}


def problem_of(name, scale="log10"):
    model, table, _ = MODELS[name]
    truth = {key: row[0] for key, row in table.items()}
    return truth, pid.model_problem(
        lambda p: model(*p),
        model(*truth.values()) + np.random.default_rng(0).normal(0, 0.1, 12),
        {key: row[1:] for key, row in table.items()},
        0.1,
        lambda p: complex_step(model, p),
        scales={key: scale for key, row in table.items() if row[1] > 0},
    )


@pytest.mark.parametrize("start", ["starts", "a fit"])
@pytest.mark.parametrize("scale", ["lin", "log10"])
@pytest.mark.parametrize("name", MODELS)
def test_the_twin_is_named_with_a_bound_between_the_two(name, scale, start):
    truth, problem = problem_of(name, scale)
    report = pid.analyze(problem, truth if start == "a fit" else None, threshold=CHI2, rank=False)
    [twin], fit = report.twins, report.fit.parameters
    assert list(twin.parameters.values()) == pytest.approx(MODELS[name][2](*fit.values()), rel=1e-3)
    assert (twin.swapped, twin.reflected, twin.changed) == EXPECTED[name]
    assert (fit[twin.bound_on] - twin.bound) * (twin.parameters[twin.bound_on] - twin.bound) < 0


def test_the_report_says_so_at_the_top_and_the_bound_chooses(tmp_path):
    truth, problem = problem_of("an oral dose")
    report = pid.analyze(problem, truth, threshold=CHI2)
    [twin], said = report.twins, "Another fit is as good, in which ka and ke swap their values"
    assert said in " ".join(str(report).split()).partition("Estimate")[0]
    assert said in " ".join(str(report.profiles[0]).split())
    report.save(tmp_path, formats=[])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index(said) < page.index("Next steps")
    assert pid.Report.load(tmp_path).twins == [twin]
    assert report.to_dict()["twins"][0]["swapped"] == [["ka", "ke"]]

    assert twin.bound_on == "ka"
    chosen = pid.variant(problem, bounds={"ka": (twin.bound, 50)})
    assert pid.analyze(chosen, threshold=CHI2).twins == []


def test_a_parameter_that_is_the_same_in_both_still_shows_the_twin():
    truth, problem = problem_of("a Hill curve")
    [twin] = pid.parameter_profile(problem, truth, threshold=CHI2, parameters=["half"]).twins
    assert twin.swapped == [["low", "high"]]


def test_twins_whose_intervals_overlap():
    problem = least_squares(lambda a: [a**2 - 1], {"a": None}, "terms")
    found = pid.parameter_profile(problem, pid.Multistart(10), threshold=CHI2)
    assert len(found.parameters["a"].pieces) == 1
    assert [(twin.reflected, twin.bound) for twin in found.twins] == [(["a"], 0)]


@pytest.mark.parametrize("parameters", [None, ["a"]])
@pytest.mark.parametrize(
    ("residuals", "box"),
    [
        pytest.param(lambda a, b: [(a**2 + b**2 - 1) / 0.05], (-3, 3), id="a ring"),
        pytest.param(lambda a, b: [(a + b - 1) / 0.05], (-3, 3), id="a line"),
        pytest.param(lambda a, b: [(a * b - 1) / 0.05], (0.01, 100), id="a scaling"),
        pytest.param(lambda a, b: [a - 1, np.exp(-b)], (0, 100), id="a plateau"),
        pytest.param(lambda a, b: [(a**2 - 1) / 0.3, (a - 1) / 1.5, b], (-3, 3), id="a worse well"),
    ],
)
def test_no_twin(residuals, box, parameters):
    problem = least_squares(residuals, {"a": box, "b": box}, "terms")
    found = pid.parameter_profile(
        problem, pid.Multistart(10), threshold=CHI2, parameters=parameters
    )
    assert found.twins == []


def test_two_separate_ridges_are_one_twin():
    bounds = {"k": (0.1, 10), "s": (0.1, 10), "u": None}
    problem = least_squares(lambda k, s, u: [(k * s - 2) / 0.1, (u**2 - 1) / 0.1], bounds, "terms")
    [twin] = pid.parameter_profile(problem, pid.Multistart(20), threshold=CHI2).twins
    assert (twin.swapped, twin.reflected, twin.changed) == ([], ["u"], [])


def test_a_positive_parameter_with_an_error_of_decades_does_not_change_its_sign():
    def model(p):
        u = np.log10(p[0])
        return [(u + 3) * (u - 3) ** 2 / 5, (u + 3) * (u - 3) / 20]

    problem = pid.model_problem(model, [0, 0], {"k": (1e-5, 1e5)}, 1.0)
    [twin] = pid.parameter_profile(problem, {"k": 1e-3}, threshold=CHI2).twins
    assert (twin.reflected, twin.changed) == ([], ["k"])


def test_narrow_pieces_far_apart_are_told_with_their_widths():
    bounds = {"a": (0, 10), "b": (0, 10)}
    problem = pid.model_problem(lambda p: [p[0] + p[1], p[0] * p[1]], [7, 6], bounds, 1e-4)
    report = pid.analyze(problem, {"a": 1, "b": 6}, threshold=CHI2, rank=False)
    told = re.search(r"The pieces are (\S+) to (\S+) and (\S+) to (\S+)\.", str(report))
    widths = np.diff(np.array(told.groups(), float).reshape(2, 2)).ravel()
    # The rows of the inverse Jacobian are (-1, 1) / 5 at a = 1, and (6, -1) / 5 at a = 6.
    assert widths == pytest.approx(2 * Z * 1e-4 * np.sqrt([2, 37]) / 5, rel=0.02)
