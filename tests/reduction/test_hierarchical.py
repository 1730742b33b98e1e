"""A hierarchical problem from pyPESTO's own importer, against its plain form."""

import numpy as np
import pandas as pd
import petab.v1
import pypesto
import pypesto.optimize
import pytest
from pypesto.petab import PetabImporter
from pypesto.store import write_result
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab import build
from pypesto_identifiability.adapters.pypesto.fits import load_fit, read_starts


@pytest.fixture(scope="module")
def boehm(shared, load_benchmark):
    """With its three σ as inner parameters, unbounded as pyPESTO wants them, and its fit."""
    tables = petab.v1.Problem.from_yaml(next(shared.glob("petab-benchmarks/Boehm*/*.yaml")))
    tables.parameter_df = tables.parameter_df.astype({"upperBound": float})
    inner = tables.parameter_df.index.str.startswith("sd_")
    tables.parameter_df["parameterType"] = np.where(inner, "sigma", None)
    tables.parameter_df.loc[inner, ["parameterScale", "lowerBound", "upperBound"]] = (
        "lin",
        0,
        np.inf,
    )
    built = load_benchmark("Boehm").objective.amici_object_builder
    importer = PetabImporter(
        tables, output_folder=built.output_folder, model_name=built.model_name, hierarchical=True
    )
    guess = np.array(tables.x_nominal_scaled)[~inner]
    problem = importer.create_problem(x_guesses=[guess])
    optimizer = pypesto.optimize.ScipyOptimizer(options={"maxiter": 3})
    return problem, pypesto.optimize.minimize(problem, optimizer, n_starts=1, progress_bar=False)


def test_it_has_the_intervals_of_the_plain_problem(boehm, load_benchmark, monkeypatch, tmp_path):
    problem, result = boehm
    asked = {
        "threshold": CHI2,
        "parameters": ["k_exp_homo", "sd_pSTAT5A_rel"],
        "options": pid.TraceOptions(budget=0.1),
    }
    plain = pid.parameter_profile(load_benchmark("Boehm"), result, **asked)
    monkeypatch.setattr(build, "ensure_build", lambda *_: pytest.fail("a build"))
    found = pid.parameter_profile(problem, result, **asked)
    assert found.fit.objective == pytest.approx(138.222, abs=1e-3)
    for name, interval in plain.intervals.items():
        assert found.intervals[name] == pytest.approx(interval, rel=3e-3)
    assert (problem.dim, found.problem.parameters["sd_pSTAT5A_rel"].upper_bound) == (6, None)
    converted = found.to_pypesto(result)
    assert len(converted.optimize_result.x[0]) == converted.problem.dim_full == 11
    pid.Report.of(found).save(tmp_path, result)


def test_the_inner_parameters_come_from_a_stored_result(boehm, tmp_path):
    problem, result = boehm
    write_result(result, str(tmp_path / "fit.h5"), problem=True, optimize=True)
    [start] = read_starts(problem, load_fit(tmp_path / "fit.h5"))
    assert pid.variant(problem).objective(start.x) == pytest.approx(
        result.optimize_result.fval[0], abs=1e-4
    )


def test_what_the_user_has_fixed_stays_fixed(boehm):
    problem = boehm[0]
    problem.fix_parameters(0, -1.5)
    try:
        fit = pid.fit(problem, 2)
    finally:
        problem.unfix_parameters(0)
    assert (fit.problem.dim, fit.optimize_result.x[0][0]) == (8, -1.5)


def test_an_inner_parameter_may_be_unbounded_on_a_log_scale(shared):
    tables = petab.v1.Problem.from_yaml(next(shared.glob("petab-benchmarks/Boehm*/*.yaml")))
    tables.parameter_df = tables.parameter_df.astype({"upperBound": float})
    tables.parameter_df["parameterType"] = None
    tables.parameter_df.loc["sd_pSTAT5A_rel", ["parameterType", "lowerBound", "upperBound"]] = (
        "sigma",
        0,
        np.inf,
    )
    assert any("so its scale is lin" in remark for remark in pid.load_petab(tables).remarks)


def test_an_unbounded_scaling_and_offset_have_the_intervals_of_wide_bounds(examples):
    def tables_with(most):
        tables = petab.v1.Problem.from_yaml(examples / "product_ridge/problem.yaml")
        tables.observable_df["observableFormula"] = (
            "observableParameter1_B * state_B + observableParameter2_B"
        )
        tables.observable_df["noiseFormula"] = "noiseParameter1_B"
        tables.measurement_df["observableParameters"] = "gain;shift"
        tables.measurement_df["noiseParameters"] = "noise"
        inner = {
            "parameterType": ["scaling", "offset", "sigma"],
            "lowerBound": [-most, -most, 0],
            "upperBound": most,
        }
        rows = pd.DataFrame(inner, pd.Index(["gain", "shift", "noise"], name="parameterId"))
        rows = rows.assign(parameterScale="lin", nominalValue=1.0, estimate=1)
        tables.parameter_df = pd.concat([tables.parameter_df, rows])
        return tables

    wide = pid.load_petab(tables_with(1e3))
    built = wide.objective.amici_object_builder
    problem = PetabImporter(
        tables_with(np.inf),
        output_folder=built.output_folder,
        model_name=built.model_name,
        hierarchical=True,
    ).create_problem()
    asked = {"threshold": CHI2, "parameters": ["k2", "gain", "shift", "noise"], "rank": False}
    expected, found = (pid.analyze(each, **asked).intervals for each in (wide, problem))
    for name, (lower, upper) in expected.items():
        assert found[name] == pytest.approx((lower, upper), abs=2e-3 * (upper - lower))
