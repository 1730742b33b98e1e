"""Compiled problems against likelihoods computed with SciPy alone."""

import json
import logging
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from amici._installation.amici import DoubleVector
from needs import reference_path
from scipy.integrate import solve_ivp
from scipy.optimize import minimize_scalar
from scipy.stats import norm

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.internals.of_amici import as_array
from pypesto_identifiability.adapters.petab.check import check_petab
from pypesto_identifiability.adapters.petab.examples import copy_example, list_examples
from pypesto_identifiability.adapters.petab.load import load_petab
from pypesto_identifiability.core.errors import InputError


def infected(times, start, beta, gamma, total=763):
    def rates(_, y):
        return [-beta * y[0] * y[1], beta * y[0] * y[1] - gamma * y[1]]

    span = (0, max(times))
    solution = solve_ivp(
        rates, span, [total - start, start], dense_output=True, rtol=1e-11, atol=1e-11
    )
    return solution.sol(times)[1]


def plasma(data, k_abs, k_elim):
    dose, time = data["experimentId"].map({"low": 10, "high": 20}), data["time"]
    return dose * k_abs / (k_abs - k_elim) * (np.exp(-k_elim * time) - np.exp(-k_abs * time))


def data_of(folder):
    return pd.read_csv(folder / "measurements.tsv", sep="\t")


def objective_of(data, model, sigma):
    return pytest.approx(-norm.logpdf(data["measurement"], model, sigma).sum(), rel=1e-6)


def test_v1_loads_quietly_and_writes_nothing_outside_the_cache(school, monkeypatch, capfd, caplog):
    monkeypatch.chdir(school.folder)
    before = sorted(school.folder.iterdir())
    with caplog.at_level(logging.WARNING):
        problem = load_petab("problem.yaml")
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")
    assert sorted(school.folder.iterdir()) == before
    assert problem.name == school.folder.name
    assert problem.x_scales == ["log10"] * 3
    assert not problem.objective.guess_steadystate
    np.testing.assert_allclose(10**problem.x_guesses, [[1, 0.002, 0.5]])
    data = problem.objective.amici_object_builder.petab_problem.measurement_df
    expected = objective_of(data, infected(data["time"], 1, 0.002, 0.5), 15)
    assert problem.objective(problem.x_guesses[0]) == expected
    assert pickle.loads(pickle.dumps(problem)).objective(problem.x_guesses[0]) == expected


def test_a_shared_build_takes_each_problems_own_data_and_guess(school):
    load_petab(school.yaml)
    school.replace("measurements.tsv", "\t6\t291", "\t6.5\t250")
    school.replace("parameters.tsv", "0.01\t10\t0.5", "0.01\t1\t")
    problem = load_petab(school.yaml)
    np.testing.assert_allclose(10**problem.x_guesses, [[1, 0.002, 0.1]])
    data = data_of(school.folder)
    expected = objective_of(data, infected(data["time"], 1, 0.002, 0.1), 15)
    assert problem.objective(problem.x_guesses[0]) == expected


def test_v2(doses, capfd, caplog):
    doses.replace("parameters.tsv", "1\t50\t5", "1\t50\t70")
    doses.replace("parameters.tsv", "0.1\t10\t1", "1\t3\t")
    with caplog.at_level(logging.WARNING):
        problem = load_petab(doses.yaml)
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")
    assert problem.x_scales == ["lin"] * 4
    assert problem.x_guesses.tolist() == [[50, 0.25, 2, 0.5]]
    data = data_of(doses.folder)
    assert problem.objective(problem.x_guesses[0]) == objective_of(
        data, plasma(data, 50, 0.25), 0.5
    )


def test_product_ridge(examples):
    problem = load_petab(examples / "product_ridge" / "problem.yaml")
    data = data_of(examples / "product_ridge")
    expected = objective_of(data, infected(data["time"], 10, 0.4 / 1000, 0.1, total=1000), 10)
    for k1, s in [(0.4, 1), (0.25, 1.6)]:
        assert problem.objective(np.array([k1, s, 0.1])) == expected


def test_the_absorption_rate_of_two_doses_is_one_sided(examples):
    data = data_of(examples / "two_doses")

    def profile(k_abs):
        def squares(k_elim):
            return ((plasma(data, k_abs, k_elim) - data["measurement"]) ** 2).sum()

        return len(data) / 2 * np.log(minimize_scalar(squares, bounds=(0.01, 0.9)).fun)

    rates = np.array([1, 3, 4.9, 5.2, 6, 7.2, 10, 20, 50, 1e6])
    rise = np.array([profile(rate) for rate in rates])
    assert list(rise - rise.min() < 1.92) == list(rates > 5)


def test_what_amici_refuses_or_misreads_in_v1(school):
    """Overrides that vary in time, a lone noise number, ids it reserves, and a name with quotes."""
    school.replace("parameters.tsv", "gamma", "k\tlin\t0\t1\t0.1\t1\ngamma")
    school.table(
        "observables.tsv",
        "observableId|observableName|observableFormula|noiseFormula",
        'scaled|5" \\ gel|observableParameter1_scaled * I|k * I + 1',
        "y||I|noiseParameter1_y * I",
    )
    school.table(
        "measurements.tsv",
        "observableId|simulationConditionId|time|measurement|observableParameters|noiseParameters",
        "scaled|outbreak|4|70|2|",
        "y|outbreak|5|100||0.2",
        "scaled|outbreak|6|90|gamma|",
        "y|outbreak|7|200||0.3",
        "scaled|outbreak|8|400|2|",
    )
    problem = load_petab(school.yaml)
    data = data_of(school.folder)
    state = infected(data["time"], 1, 0.002, 0.5)
    model, sigma = state * [2, 1, 0.5, 1, 2], state * [0.1, 0.2, 0.1, 0.3, 0.1] + [1, 0, 1, 0, 1]
    assert problem.objective(problem.x_guesses[0]) == objective_of(data, model, sigma)
    tables = problem.objective.amici_object_builder.petab_problem
    originals = tables.observable_df.loc[tables.measurement_df["observableId"]]
    assert list(originals["originalObservableId"]) == list(data["observableId"])


def test_a_lone_noise_number_goes_through_the_noise_formula_in_v2(doses):
    columns = "observableId|observableFormula|noiseFormula|noisePlaceholders"
    doses.table("observables.tsv", columns, "concentration|plasma|sigma * factor|factor")
    columns = "observableId|experimentId|time|measurement|noiseParameters"
    doses.table("measurements.tsv", columns, "concentration|low|1|8|2", "concentration|low|2|6|3")
    problem = doses.read()
    sigmas = [problem[row.observable_id].noise_formula for row in problem.measurements]
    assert [float(each.subs(dict.fromkeys(each.free_symbols, 0.5))) for each in sigmas] == [1, 1.5]
    assert [row.noise_parameters for row in problem.measurements] == [[], []]


def test_each_row_keeps_its_own_sigma_in_a_column_that_also_holds_ids(school):
    school.table(
        "observables.tsv",
        "observableId|observableFormula|noiseFormula",
        "a|I|noiseParameter1_a",
        "b|S|noiseParameter1_b",
    )
    columns = "observableId|simulationConditionId|time|measurement|noiseParameters"
    rows = ["a|outbreak|1|3|2", "a|outbreak|2|8|4", "b|outbreak|1|700|gamma"]
    school.table("measurements.tsv", columns, *rows)
    measurements = school.read().measurement_df
    assert list(measurements["observableId"]) == ["a", "a", "b"]
    assert list(measurements["noiseParameters"]) == [2.0, 4.0, "gamma"]


def test_supernovae(shared, tmp_path):
    path = copy_example("supernovae", tmp_path)
    (tmp_path / "measurements.tsv").unlink(missing_ok=True)
    with pytest.raises(InputError, match=r"measurements.tsv: the file is missing.*make_measure"):
        check_petab(path)
    script = tmp_path / "make_measurements.py"
    subprocess.run([sys.executable, script, shared / "data" / "union2.1.txt"], check=True)
    reference = json.loads(reference_path(shared, "worked-examples.json").read_text())["supernovae"]
    problem = load_petab(path)
    best = np.array([reference["fit"][name] for name in problem.x_names])
    constant = np.log(2 * np.pi * data_of(tmp_path)["noiseParameters"] ** 2).sum()
    assert 2 * problem.objective(best) - constant == pytest.approx(reference["chi2"], abs=1e-3)


def test_examples_are_listed_and_never_overwrite(tmp_path):
    names = [example.name for example in list_examples()]
    assert names[:4] == ["boarding_school", "dose_series", "product_ridge", "repeated_doses"]
    assert names[4:] == ["supernovae", "two_doses"]
    assert check_petab(copy_example("two_doses", tmp_path / "new" / "folder")).n_estimated == 4
    (tmp_path / "parameters.tsv").write_text("mine")
    with pytest.raises(InputError, match=r"already holds parameters\.tsv"):
        copy_example("two_doses", tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["new", "parameters.tsv"]
    assert (tmp_path / "parameters.tsv").read_text() == "mine"
    with pytest.raises(InputError, match="Did you mean 'two_doses'"):
        copy_example("two_dose", tmp_path)


def test_more_output_times_than_the_solver_has_steps(school):
    times = np.linspace(0.01, 14, 1400)
    values = infected(times, 0.6, 0.0023, 0.46)
    rows = [f"infected|outbreak|{t:.6f}|{y:.6f}" for t, y in zip(times, values, strict=True)]
    school.table("measurements.tsv", "observableId|simulationConditionId|time|measurement", *rows)
    best = pid.fit(load_petab(school.yaml, solver_steps=1000), 0).optimize_result.x[0]
    np.testing.assert_allclose(10**best, [0.6, 0.0023, 0.46], rtol=1e-3)


def test_the_solvers_settings_take_effect_and_its_reason_is_given(school):
    problem = load_petab(school.yaml, rtol=1e-6, atol=1e-9)
    settings = pid.structural_rank(problem, points=1).provenance.settings
    assert (settings["rtol"], settings["atol"], settings["solver_steps"]) == (1e-6, 1e-9, 10_000)
    with pytest.raises(InputError, match=r"TOO_MUCH_WORK in outbreak.*--solver-steps"):
        pid.fit(load_petab(school.yaml, solver_steps=1), 0)
    for bad in ({"rtol": 0}, {"rtol": np.nan}, {"atol": -1}, {"solver_steps": 0.5}):
        with pytest.raises(InputError, match="must"):
            load_petab(school.yaml, **bad)


def test_every_result_says_what_the_reader_tidied(school, load_example, tmp_path):
    school.write("measurements.tsv", school.text("measurements.tsv").replace("\t", ";"))
    rank = pid.structural_rank(load_petab(school.yaml), points=1)
    clean = pid.structural_rank(load_example("boarding_school"), points=1)
    assert rank.problem.hash == clean.problem.hash
    pid.Report.of(clean, rank).save(tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    for text in (str(rank), str(pid.Report.load(tmp_path / "out")), page):
        assert "measurements.tsv: the columns are separated by semicolons" in text


def test_a_prediction_in_an_unmeasured_condition_logs_nothing(school, capfd, caplog):
    school.write("conditions.tsv", school.text("conditions.tsv") + "again\n")
    asked = [pid.Prediction("infected", 5, condition="again")]
    fit = {"I0": 0.6, "beta": 0.0023, "gamma": 0.46}
    pid.prediction_profile(
        load_petab(school.yaml), fit, asked, threshold=pid.Threshold.chi_square()
    )
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


@pytest.mark.parametrize("author", ["Blasi", "Bruno", "Fiedler"])
def test_measurements_lie_as_amici_lays_them_out(load_benchmark, author):
    objective = load_benchmark(author).objective
    theirs = objective.amici_object_builder.create_edatas(objective.amici_model)
    for one, other in zip(objective.edatas, theirs, strict=True):
        for read in ("get_timepoints", "get_measurements", "get_noise_scales"):
            np.testing.assert_array_equal(getattr(one, read)(), getattr(other, read)())


@pytest.mark.parametrize("count", [0, 1, 1000])
def test_amicis_vectors_are_read_whole(count):
    numbers = np.random.default_rng(count).normal(size=count)
    np.testing.assert_array_equal(as_array(DoubleVector(numbers.tolist())), numbers)
