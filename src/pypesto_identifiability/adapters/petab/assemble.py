"""From checked tables to petab's own problem, judged by petab's linter."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

import libsbml
import pandas as pd
import petab.v1
import petab.v2
from petab.v1.models.sbml_model import SbmlModel

from .findings import FaultError
from .manifest import Manifest
from .tables import Tables, values_in


def assemble(manifest: Manifest, document: libsbml.SBMLDocument, tables: Tables) -> Any:
    """A `petab.v1.Problem` or a `petab.v2.Problem`."""
    model = SbmlModel(sbml_document=document, model_id=manifest.model_id)
    frames = {kind: table.reset_index(drop=True) for kind, table in tables.items()}
    # Without this column, pyPESTO takes a hierarchical problem in its plain form.
    frames["parameter"] = frames["parameter"].drop(columns="parameterType", errors="ignore")
    return _v1_problem(model, frames) if manifest.version == 1 else _v2_problem(model, frames)


def blank_missing_preequilibrations(problem: petab.v1.Problem) -> None:
    """Where only some rows have one, petab takes the gaps for overrides that vary in time.

    Empty text avoids that, but the linter takes it for an id, so this comes after the linter.
    """
    measurements, title = problem.measurement_df, "preequilibrationConditionId"
    if title not in measurements or measurements[title].notna().nunique() == 1:
        return
    if states := list(filter(problem.model.is_state_variable, problem.condition_df)):
        raise FaultError(
            f"only some rows have a {title}, and AMICI cannot combine that with initial values in "
            f"the condition table ({', '.join(states)}). Set them through parameters and SBML "
            "initial assignments, or use PEtab v2."
        )
    measurements[title] = measurements[title].fillna("")


def set_compartments_by_parameters(problem: petab.v1.Problem) -> None:
    """AMICI takes no compartment size from a v1 condition table, but a parameter that sets it."""
    model, conditions = problem.model.sbml_model, problem.condition_df
    for name in [name for name in conditions if model.getCompartment(name)]:
        compartment, gaps = model.getCompartment(name), conditions[name].isna()
        computed = model.getInitialAssignment(name) or not compartment.isSetSize()
        if not compartment.getConstant() or (gaps.any() and computed):
            raise FaultError(
                f"AMICI can set the size of the compartment {name} only if it is constant, and "
                "each condition or else the model gives a number for it. Use PEtab v2."
            )
        parameter = model.createParameter()
        parameter.setId(f"{name}_size")
        while sum(each.getId() == parameter.getId() for each in model.getListOfAllElements()) > 1:
            parameter.setId(f"{parameter.getId()}_")
        parameter.setConstant(True)
        parameter.setValue(compartment.getSize() if compartment.isSetSize() else 1.0)
        assignment = model.getInitialAssignment(name) or model.createInitialAssignment()
        assignment.setSymbol(name)
        assignment.setMath(libsbml.parseL3Formula(parameter.getId()))
        conditions[parameter.getId()] = conditions.pop(name).fillna(parameter.getValue())


def linter_faults(problem: Any) -> list[str]:
    with captured_errors() as logged:
        if isinstance(problem, petab.v2.Problem):
            error = petab.v2.lint.ValidationIssueSeverity.ERROR
            reasons = [issue.message for issue in problem.validate() if issue.level >= error]
            failed = bool(reasons)
        else:
            reasons, failed = [], petab.v1.lint_problem(problem)
    if not failed:
        return []
    reasons = [record.getMessage() for record in logged] + reasons
    return [" ".join(reason.split()) for reason in reasons if reason != "Not OK"] or ["Not OK."]


@contextmanager
def captured_errors() -> Iterator[list[logging.LogRecord]]:
    """Keep the stack's logs and warnings from the user's screen, and yield the logged errors."""
    handler = BufferingHandler(capacity=10**9)
    handler.setLevel(logging.ERROR)
    # AMICI sets its logger up only if nobody has made it before.
    names = logging.root.manager.loggerDict.keys() & {"petab", "pypesto.petab", "amici"}
    loggers = [logging.getLogger(name) for name in names]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [handler], False
    try:
        with warnings.catch_warnings(action="ignore"):
            yield handler.buffer
    finally:
        for logger, (handlers, propagate) in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = handlers, propagate


def _v1_problem(model: SbmlModel, frames: Tables) -> petab.v1.Problem:
    parameters, measurements = frames["parameter"], frames["measurement"]
    if "nominalValue" not in parameters:
        parameters["nominalValue"] = float("nan")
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
