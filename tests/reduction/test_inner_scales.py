"""pyPESTO stores the inner parameters of a hierarchical fit on their scales."""

import numpy as np
import pandas as pd
import petab.v1
import pypesto.optimize
import pytest
from pypesto.petab import PetabImporter
from pypesto.store import read_result, write_result
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.fits import load_fit, read_starts


def scaled_ridge(examples, scale, most):
    """product_ridge with its data in other units, which an inner scaling makes up for."""
    tables = petab.v1.Problem.from_yaml(examples / "product_ridge/problem.yaml")
    tables.observable_df["observableFormula"] = (
        "observableParameter1_B * state_B + observableParameter2_B"
    )
    tables.observable_df["noiseFormula"] = "noiseParameter1_B"
    tables.measurement_df["measurement"] *= 5000
    tables.measurement_df["observableParameters"] = "gain;shift"
    tables.measurement_df["noiseParameters"] = "noise"
    inner = {
        "parameterType": ["scaling", "offset", "sigma"],
        "parameterScale": [scale, "lin", "lin"],
        "lowerBound": [1 / most, -most, 0],
        "upperBound": most,
    }
    rows = pd.DataFrame(inner, pd.Index(["gain", "shift", "noise"], name="parameterId"))
    tables.parameter_df = pd.concat(
        [tables.parameter_df, rows.assign(nominalValue=1.0, estimate=1)]
    )
    return tables


@pytest.mark.parametrize("scale", ["log10", "log", "lin"])
def test_an_inner_scaling_is_read_on_its_scale(examples, tmp_path, scale):
    built = pid.load_petab(scaled_ridge(examples, scale, 1e8)).objective.amici_object_builder
    tables = scaled_ridge(examples, scale, np.inf)
    tables.parameter_df.loc["gain", ["lowerBound", "upperBound"]] = 1e-8, 1e8
    problem = PetabImporter(
        tables, output_folder=built.output_folder, model_name=built.model_name, hierarchical=True
    ).create_problem(x_guesses=[[0.4, 1, 0.1]])
    optimizer = pypesto.optimize.ScipyOptimizer(options={"maxiter": 2})
    result = pypesto.optimize.minimize(problem, optimizer, n_starts=1, progress_bar=False)
    plain, claimed = pid.variant(problem), result.optimize_result.fval[0]

    write_result(result, str(tmp_path / "fit.h5"), problem=True, optimize=True)
    for given in (result, load_fit(tmp_path / "fit.h5")):
        [start] = read_starts(problem, given)
        assert plain.objective(start.x) == pytest.approx(claimed, abs=1e-3)

    options = pid.TraceOptions(budget=0)
    found = pid.parameter_profile(
        problem, result, threshold=CHI2, parameters=["k2"], options=options
    )
    assert not [remark for remark in found.problem.remarks if "served as a start" in remark]
    assert found.fit.parameters["gain"] == pytest.approx(5000, rel=0.2)
    pid.Report.of(found).save(tmp_path, result, formats=[])
    for converted in (found.to_pypesto(result), read_result(tmp_path / "report.h5")):
        assert plain.objective(converted.optimize_result.x[0]) == pytest.approx(claimed, abs=1e-3)
