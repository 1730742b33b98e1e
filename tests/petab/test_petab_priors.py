"""Bounds, priors and starts, as the parameter table means them."""

import numpy as np
import petab.v1
import pytest
from pypesto.petab import PetabImporter
from scipy import stats
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab.build import compiled_model
from pypesto_identifiability.adapters.petab.priors import OBJECTIVE, prior_of

HEADER = "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate"
OTHERS = ["beta|log10|1e-5|0.1|0.002|1", "gamma|log10|0.01|10|0.5|1"]


def with_row(school, row, kind="objective"):
    school.table("parameters.tsv", f"{HEADER}|{kind}PriorType|{kind}PriorParameters", row, *OTHERS)
    return school.yaml


def imported_by_pypesto(school):
    folder = compiled_model(school.read(), "boarding_school")
    tables = petab.v1.Problem.from_yaml(str(school.yaml))
    return PetabImporter(
        tables, output_folder=str(folder), model_name=folder.name, validate_petab=False
    ).create_problem()


@pytest.mark.parametrize(
    ("cells", "support"),
    [
        ("0.003|100|0.1|1|parameterScaleUniform|-1.3;-0.7", (10**-1.3, 10**-0.7)),
        ("0.003|100|0.1|1|uniform|0.05;0.2", (0.05, 0.2)),
        ("0.005|100|0.1|1|uniform|0.005;100", (0.005, 100)),
        ("0.003|100|0.1|1|uniform|", (0.003, 100)),
    ],
)
def test_a_uniform_prior_bounds_its_parameter_and_is_flat_inside(
    school, load_example, cells, support
):
    problem = pid.load_petab(with_row(school, f"I0|log10|{cells}"))
    np.testing.assert_allclose(10 ** np.array([problem.lb[0], problem.ub[0]]), support)
    plain = load_example("boarding_school").objective
    points = np.linspace([problem.lb[0], -2.6, -0.3], [problem.ub[0], -2.6, -0.3], 4)
    assert np.ptp([problem.objective(x) - plain(x) for x in points]) < 1e-9
    found = pid.parameter_profile(problem, pid.fit(problem, 0), threshold=CHI2, parameters=["I0"])
    upper = found.parameters["I0"].upper
    assert upper.status == ("bound" if support[1] < 1 else "crossed")
    if not cells.endswith("|"):
        with pytest.raises(pid.InputError, match=r"uniform prior of I0 bounds it\n.*load_petab"):
            pid.fit(imported_by_pypesto(school), 0)


def test_a_nominal_value_outside_the_bounds_and_open_bounds(school):
    problem = pid.load_petab(with_row(school, "I0|log10|0.01|0.1|5|1"))
    assert 10 ** problem.x_guesses[0, 0] == pytest.approx(0.1)
    assert "the nearer bound is the guess" in problem.remarks[0]
    problem = pid.load_petab(with_row(school, "I0|lin|0|inf||1"))
    assert (problem.lb[0], problem.ub[0]) == (0, np.inf)
    assert pid.fit(problem, 3).optimize_result.x[0][0] == pytest.approx(0.614, abs=2e-3)


def test_equal_bounds_fix_a_parameter(school):
    with_row(school, "I0|log10|2|2|1|1")
    assert school.read().x_nominal_fixed == [2]
    assert "I0 has equal bounds, so it is fixed at 2.0" in pid.check_petab(school.yaml).remarks[0]


@pytest.mark.parametrize(
    ("prior", "of_linear"),
    [
        ("parameterScaleUniform|0;1", stats.loguniform(1, 10)),
        ("parameterScaleNormal|0.3;0.1", stats.lognorm(0.1 * np.log(10), scale=10**0.3)),
        ("normal|0;2", stats.truncnorm(0.005, 50, scale=2)),
    ],
)
def test_initialization_priors_draw_the_starts(school, prior, of_linear):
    problem = pid.load_petab(with_row(school, f"I0|log10|0.01|100|1|1|{prior}", "initialization"))
    for each in (problem, imported_by_pypesto(school)):
        each.set_x_guesses(np.empty((0, 3)))
        starts = np.sort([10 ** run.x0[0] for run in pid.fit(each, 5).optimize_result.list])
        assert list(np.floor(5 * of_linear.cdf(starts))) == [0, 1, 2, 3, 4]
    drawn = 10 ** problem.startpoint_method(200, problem)[:, 0]
    assert stats.kstest(drawn, of_linear.cdf).statistic < 0.01


@pytest.mark.parametrize("scale", ["lin", "log10"])
@pytest.mark.parametrize(
    ("name", "numbers", "distribution"),
    [
        ("cauchy", "3;5", stats.cauchy(3, 5)),
        ("chisquare", "5", stats.chi2(5)),
        ("exponential", "3", stats.expon(scale=3)),
        ("gamma", "3;5", stats.gamma(3, scale=5)),
        ("logLaplace", "0.5;2", stats.loglaplace(0.5, scale=np.exp(0.5))),
        ("logNormal", "0.5;2", stats.lognorm(2, scale=np.exp(0.5))),
        ("logUniform", "0.2;9", stats.loguniform(0.2, 9)),
        ("rayleigh", "3", stats.rayleigh(scale=3)),
    ],
)
def test_densities_and_their_derivatives(name, numbers, distribution, scale):
    row = {"objectivePriorType": name, "objectivePriorParameters": numbers, "parameterScale": scale}
    term = prior_of(row, OBJECTIVE).term(0)
    for value in (0.7, 4.0):
        x = (np.log10(value) if scale == "log10" else value) + np.array([-1e-4, 0, 1e-4])
        low, here, high = distribution.logpdf(10**x if scale == "log10" else x)
        found = [term[key](x[1]) for key in ("density_fun", "density_dx", "density_ddx")]
        expected = [here, (high - low) / 2e-4, (high - 2 * here + low) / 1e-8]
        assert found == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("uniform|200;300", "has a prior on [200, 300], which its bounds leave out"),
        ("uniform|3;2", "needs a lower and then a higher number"),
        ("normal|1", "needs two numbers"),
        ("laplace|1;0", "needs a width above 0"),
    ],
)
def test_faults_of_a_prior(school, cells, cause):
    with_row(school, f"I0|log10|0.01|100|1|1|{cells}")
    assert f"row 2: I0 {cause}" in school.refusal()


@pytest.mark.parametrize(
    ("formula", "cells", "cause"),
    [
        ("noiseParameter1_infected * I", ["0.2", "0.2"], "computes with a lone number"),
        ("noiseParameter1_infected * beta", ["gamma", "I0"], "vary within a condition"),
    ],
)
def test_overrides_that_pypestos_import_misreads(school, formula, cells, cause):
    problem = imported_by_pypesto(school)
    tables = problem.objective.amici_object_builder.petab_problem
    tables.observable_df["noiseFormula"] = formula
    numbers = [petab.v1.to_float_if_float(cell) for cell in cells]
    tables.measurement_df["noiseParameters"] = numbers * 7
    with pytest.raises(pid.InputError, match=rf"{cause}.*\n.*load_petab"):
        pid.fit(problem, 0)
