"""From checked tables to petab's own problem, judged by petab's linter."""

from typing import Any

import libsbml
import pandas as pd
import petab.v1
import petab.v2
from petab.v1.models.sbml_model import SbmlModel

from .censored_rows import respelled
from .long_tables import with_distinct_rows
from .manifest import Manifest
from .messages import captured
from .tables import Tables, values_in


def assemble(manifest: Manifest, document: libsbml.SBMLDocument, tables: Tables) -> Any:
    """A `petab.v1.Problem` or a `petab.v2.Problem`."""
    model = SbmlModel(sbml_document=document, model_id=manifest.model_id)
    frames = {kind: table.reset_index(drop=True) for kind, table in tables.items()}
    # Without this column, pyPESTO takes a hierarchical problem in its plain form.
    frames["parameter"] = frames["parameter"].drop(columns="parameterType", errors="ignore")
    frames["measurement"] = respelled(frames["measurement"])
    return _v1_problem(model, frames) if manifest.version == 1 else _v2_problem(model, frames)


def blank_missing_preequilibrations(problem: petab.v1.Problem) -> None:
    """Where only some rows have one, petab takes the gaps for overrides that vary in time.

    Empty text avoids that, but the linter takes it for an id, so this comes after the linter.
    """
    measurements, title = problem.measurement_df, "preequilibrationConditionId"
    if title not in measurements or measurements[title].notna().nunique() == 1:
        return
    measurements[title] = measurements[title].fillna("")


def linter_faults(problem: Any) -> list[str]:
    with captured() as said:
        if isinstance(problem, petab.v2.Problem):
            error = petab.v2.lint.ValidationIssueSeverity.ERROR
            reasons = [issue.message for issue in problem.validate() if issue.level >= error]
            failed = bool(reasons)
        else:
            # We have checked the priors, and the linter refuses valid ones, as on a log scale.
            judged = with_distinct_rows(problem, "observableParameters", "noiseParameters")
            judged.parameter_df = problem.parameter_df.filter(regex="^(?!.*Prior)")
            reasons, failed = [], petab.v1.lint_problem(judged)
    if not failed:
        return []
    reasons = said.errors + reasons
    return [" ".join(reason.split()) for reason in reasons if reason != "Not OK"] or ["Not OK."]


def _v1_problem(model: SbmlModel, frames: Tables) -> petab.v1.Problem:
    parameters, measurements = frames["parameter"], frames["measurement"]
    if "noiseParameters" in measurements:
        # AMICI reads a row's own σ only from a float. Of numbers in a column that also holds ids,
        # it would take the last for all rows.
        cells = [_lone_number(cell) for cell in measurements["noiseParameters"]]
        measurements["noiseParameters"] = pd.Series(cells, dtype=object).infer_objects()
    return petab.v1.Problem(
        model=model,
        parameter_df=petab.v1.get_parameter_df(parameters),
        observable_df=petab.v1.get_observable_df(frames["observable"]),
        condition_df=petab.v1.get_condition_df(frames["condition"]),
        measurement_df=measurements,
        mapping_df=None if frames["mapping"].empty else petab.v1.get_mapping_df(frames["mapping"]),
    )


def _lone_number(cell: Any) -> Any:
    values = values_in(cell)
    return values[0] if len(values) == 1 else cell


def _v2_problem(model: SbmlModel, frames: Tables) -> petab.v2.Problem:
    frames["parameter"]["estimate"] = frames["parameter"]["estimate"].astype(bool)
    classes = {
        "parameter": petab.v2.ParameterTable,
        "observable": petab.v2.ObservableTable,
        "measurement": petab.v2.MeasurementTable,
        "condition": petab.v2.ConditionTable,
        "experiment": petab.v2.ExperimentTable,
        "mapping": petab.v2.MappingTable,
    }
    tables = {f"{kind}_tables": [each.from_df(frames[kind])] for kind, each in classes.items()}
    return petab.v2.Problem(models=[model], **tables)
