"""Rows marked censored in pyPESTO's columns, on the compiled examples."""

import copy
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from small_problems import CHI2, T

import pypesto_identifiability as pid


def marked(copied, limits):
    """Censor the rows by their values, and return the table as it was."""
    table = pd.read_csv(copied.folder / "measurements.tsv", sep="\t")
    written = table.astype({"measurement": object}).assign(measurementType="", censoringBounds="")
    for kind, (low, high, bounds) in limits.items():
        rows = table["measurement"].between(low, high)
        written.loc[rows, ["measurement", "measurementType", "censoringBounds"]] = "", kind, bounds
    # The order of the rows must not matter.
    written[::-1].to_csv(copied.folder / "measurements.tsv", sep="\t", index=False)
    return table


@pytest.fixture
def drug(doses):
    limits = {
        "left-censored": (0, 2, "2"),
        "interval-censored": (2, 3, "2;3"),
        "Right censored": (17, 99, "17"),
    }
    table = marked(doses, limits)
    times, seen = table["time"].to_numpy(), table["measurement"].to_numpy()
    dose = np.where(table["experimentId"] == "low", 10, 20)

    def objective(absorption, elimination, sigma):
        shape = np.exp(-elimination * times) - np.exp(-absorption * times)
        law = stats.norm(dose * absorption / (absorption - elimination) * shape, sigma)
        chances = [law.cdf(2), law.cdf(3) - law.cdf(2), law.sf(17)]
        return -np.log(np.select([seen < 2, seen < 3, seen > 17], chances, law.pdf(seen))).sum()

    return pid.load_petab(doses.yaml), objective


def test_pypesto_sees_the_censored_likelihood(drug):
    problem, objective = drug
    x = np.array([6, 0.27, 1, 0.6])
    slopes = optimize.approx_fprime(x[[0, 1, 3]], lambda x: objective(*x))
    for each in (problem, copy.deepcopy(problem), pickle.loads(pickle.dumps(problem))):
        value, gradient = each.objective(x, sensi_orders=(0, 1))
        assert value == pytest.approx(objective(6, 0.27, 0.6), abs=1e-4)
        assert gradient == pytest.approx(np.insert(slopes, 2, 0), rel=1e-3, abs=1e-4)
    whole = problem.objective(x, return_dict=True)
    assert whole["fval"] == pytest.approx(value, abs=1e-4)
    assert len(whole["rdatas"]) == 2
    problem.fix_parameters([0], [9.0])
    assert problem.objective(x[1:]) == pytest.approx(objective(9, 0.27, 0.6), abs=1e-4)


def test_intervals_match_a_scan_of_the_closed_form(drug):
    problem, objective = drug
    report = pid.analyze(problem, threshold=CHI2, n_starts=0, parameters=["k_elim"])

    def lowest(elimination):
        return optimize.minimize(
            lambda x: objective(x[0], elimination, x[1]), [7, 0.5], bounds=[(1, 50), (0.2, 5)]
        ).fun

    best = optimize.minimize_scalar(lowest, bounds=(0.2, 0.3)).fun
    assert [lowest(end) - best for end in report.intervals["k_elim"]] == pytest.approx([T, T], 3e-3)
    assert "black_box" not in [note.code for note in report.profiles[0].notes]
    assert report.check.adequate
    assert report.ranks[0].rank == 3
    with pytest.raises(pid.InputError, match="some measurements are censored"):
        pid.analyze(problem, threshold=pid.Threshold.beale(), n_starts=0)


def test_version_1_with_a_bootstrap_and_a_variant(load_example, school):
    table = marked(school, {"left-censored": (0, 10, "10")})
    problem, plain = pid.load_petab(school.yaml), load_example("boarding_school")
    x, seen = problem.x_guesses[0], table["measurement"].to_numpy()
    [simulated] = plain.objective(x, return_dict=True)["rdatas"]
    law = stats.norm(simulated.y.ravel(), simulated.sigmay.ravel())
    expected = -np.where(seen <= 10, law.logcdf(10), law.logpdf(seen)).sum()
    assert problem.objective(x) == pytest.approx(expected, abs=1e-3)

    row = table[-1:].assign(measurement="BLQ", measurementType="left-censored", censoringBounds=20)
    more = pid.variant(problem, add=row).objective(x)
    assert more == pytest.approx(expected - law.logcdf(20)[-1], abs=1e-3)

    bootstrap = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(39))
    report = pid.analyze(problem, threshold=bootstrap, n_starts=0, parameters=["gamma"], rank=False)
    assert report.verdicts["gamma"] == "identifiable"
    assert not report.profiles[0].parameters["gamma"].calibration.failed


def test_another_side_is_another_problem(school):
    hashes = set()
    for kind in ("left-censored", "right-censored"):
        shutil.copy(school.folder / "measurements.tsv", school.folder / "kept.tsv")
        marked(school, {kind: (0, 10, "10")})
        hashes.add(pid.structural_rank(pid.load_petab(school.yaml), points=0).problem.hash)
        shutil.copy(school.folder / "kept.tsv", school.folder / "measurements.tsv")
    assert len(hashes) == 2


@pytest.mark.parametrize(
    ("kind", "bounds", "message"),
    [
        ("left-censored", "", "needs one number in censoringBounds"),
        ("left-censored", "0;5", "needs one number"),
        ("right-censored", "beta", "needs one number"),
        ("interval-censored", "5", "needs two numbers"),
        ("interval-censored", "5;2", "not 5.0 to 2.0"),
        ("censored", "5", "must be left-censored, right-censored or interval-censored"),
        ("", "5", "needs the measurementType"),
    ],
)
def test_a_doubtful_row_is_refused(school, kind, bounds, message):
    school.replace("measurements.tsv", "ment\n", "ment\tmeasurementType\tcensoringBounds\n")
    school.replace("measurements.tsv", "\t1\t3\n", f"\t1\t3\t{kind}\t{bounds}\n")
    assert message in school.refusal()
    assert "row 2" in school.refusal()
