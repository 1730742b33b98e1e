"""The name of a build: a hash of what AMICI compiles in, and of the programs that do it."""

import hashlib
import json
import os
import sysconfig
from importlib import metadata
from typing import Any

import libsbml
import pandas as pd
import petab.v2

from .first_event import needs_first_event
from .formulas import ids_in

# Variables that change the code which AMICI writes, or how it is compiled.
_BUILD_VARIABLES = (
    "AMICI_CXXFLAGS",
    "AMICI_EXPERIMENTAL_SBML_NONCONST_CLS",
    "AMICI_EXTRACT_CSE",
    "AMICI_LDFLAGS",
    "ENABLE_AMICI_DEBUGGING",
    "GITHUB_ACTIONS",
)
_OBSERVABLE_COLUMNS = (
    "observableName",
    "observableFormula",
    "noiseFormula",
    "observableTransformation",
    "noiseDistribution",
)


def build_name(problem: Any) -> str:
    """The name of the compiled module of a PEtab problem, and of its folder in the cache."""
    content = (
        _v2_content(problem) if isinstance(problem, petab.v2.Problem) else _v1_content(problem)
    )
    text = json.dumps([_tools(), sorted(problem.x_free_ids), content])
    return "model_" + hashlib.sha256(text.encode()).hexdigest()[:24]


def _tools() -> list[Any]:
    versions = [metadata.version(name) for name in ("amici", "petab", "python-libsbml", "sympy")]
    # AMICI is compiled at installation, and a model links to that very build.
    binaries = [
        file.hash.value
        for file in metadata.files("amici") or []
        if file.name.startswith("_amici.") and file.hash
    ]
    variables = [os.environ.get(name) for name in _BUILD_VARIABLES]
    return [versions, binaries, variables, sysconfig.get_config_var("EXT_SUFFIX")]


def _v1_content(problem: Any) -> list[Any]:
    """Numbers in the condition, parameter and measurement tables are all set at run time.

    The ids in those tables decide which parameters become constants and which initial values
    become parameters.
    """
    observables = problem.observable_df.reindex(columns=_OBSERVABLE_COLUMNS)
    conditions = problem.condition_df.drop(columns="conditionName", errors="ignore")
    measurements = problem.measurement_df.reindex(
        columns=["observableParameters", "noiseParameters", "preequilibrationConditionId"]
    )
    return [
        libsbml.writeSBMLToString(problem.model.sbml_document),
        [[_text(cell) for cell in row] for row in observables.itertuples()],
        [
            [target, pd.api.types.is_string_dtype(column.dtype), _ids_in(column)]
            for target, column in conditions.items()
        ],
        _ids_in(measurements["observableParameters"]),
        _ids_in(measurements["noiseParameters"]),
        bool(measurements["preequilibrationConditionId"].notna().any()),
        None if problem.mapping_df is None else problem.mapping_df.to_csv(),
        *["with a first event"] * bool(needs_first_event(problem)),
    ]


def _v2_content(problem: Any) -> list[Any]:
    """AMICI first writes the conditions and experiments into the SBML model, so hash that one."""
    from amici.importers.petab import PetabImporter

    converted = PetabImporter(problem, module_name="model", validate=False).petab_problem
    # Parameters that only the tables know are added in an order that differs from run to run.
    model = converted.model.sbml_model
    for name in sorted(problem.x_ids):
        if model.getParameter(name) and not problem.model.has_entity_with_id(name):
            model.getListOfParameters().append(model.removeParameter(name))
    return [
        libsbml.writeSBMLToString(converted.model.sbml_document),
        converted.observable_df.to_csv(),
        sorted(converted.get_output_parameters()),
        sorted({change.target_id for each in converted.conditions for change in each.changes}),
        [[each.petab_id, each.model_id] for each in converted.mappings],
    ]


def _text(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    return cell if isinstance(cell, str) else repr(float(cell))


def _ids_in(column: pd.Series) -> list[str]:
    return sorted({name for cell in column.unique() for name in ids_in(cell)})
