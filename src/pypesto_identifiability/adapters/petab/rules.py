"""Checks of what the tables say, each with its file and row."""

import math
import re
from collections.abc import Collection, Iterator
from typing import Any

import libsbml
import pandas as pd

from ...core.errors import quoted, suggestion
from .findings import Findings
from .formulas import check_formula, ids_in
from .reader import PetabReader, Row, Tables
from .sbml_math import event_targets, names_in_model, rule_targets, valueless_ids
from .tables import values_in

_CONSTANTS = {"time", "true", "false", "inf", "pi"}
_NOT_QUANTITATIVE = re.compile("ordinal|semiquantitative", re.IGNORECASE)


def check_tables(
    tables: Tables, reader: PetabReader, model_ids: set[str], findings: Findings
) -> None:
    parameter_ids = set(tables["parameter"]["parameterId"])
    model_ids = model_ids | set(tables["mapping"]["petabEntityId"])
    check_unique(tables["parameter"], ["parameterId"], findings)
    _check_observables(tables["observable"], reader, model_ids | parameter_ids, findings)
    reader.check_conditions(tables, model_ids, parameter_ids, findings)
    _check_measurements(tables, reader, parameter_ids, findings)
    _check_parameters_are_known(tables, model_ids, findings)
    check_meaning(tables, reader, findings)


def check_meaning(tables: Tables, reader: PetabReader, findings: Findings) -> None:
    """What petab's linter lets pass, and AMICI then answers with a wrong number."""
    reader.check_meaning(tables, findings)
    _check_times(tables, reader, findings)


def _check_times(tables: Tables, reader: PetabReader, findings: Findings) -> None:
    times, starts = tables["measurement"]["time"], reader.start_times(tables)
    for place, time in times[times < starts].items():
        cause = f"the time {time} lies before the start of the simulation, at {starts[place]:g}."
        findings.fault(place, cause)


def check_against_model(
    tables: Tables, reader: PetabReader, model: libsbml.Model, findings: Findings
) -> None:
    """A table must not set what the model computes, and must set what the model leaves open."""
    changing = rule_targets(model) | event_targets(model)
    for place, name in tables["parameter"]["parameterId"].items():
        if name in changing:
            findings.fault(
                place,
                f"the model sets {name} by a rule or an event, so this row would have no effect. "
                "For its initial value, add a parameter and an initial assignment.",
            )
    targets = reader.condition_targets(tables)
    for place, name in targets:
        if model.getAssignmentRuleByVariable(name):
            findings.fault(
                place, f"the model computes {name} by a rule, so no condition can set it."
            )
    given = {*tables["parameter"]["parameterId"], *(name for _, name in targets)}
    formulas = tables["observable"][["observableFormula", "noiseFormula"]].to_numpy().ravel()
    if open_ids := valueless_ids(model) - given:
        used = names_in_model(model).union(*map(ids_in, formulas))
        for name in sorted(open_ids & used):
            findings.fault("the model", f"{name} has no value, here or in a table.")


def rows_of(table: pd.DataFrame) -> Iterator[tuple[str, Row]]:
    return zip(table.index, table.to_dict("records"), strict=True)


def check_unique(table: pd.DataFrame, titles: list[str], findings: Findings) -> None:
    first: dict[tuple[str, ...], str] = {}
    for place, *ids in table[titles].itertuples():
        if first.setdefault(tuple(ids), place) != place:
            findings.fault(place, f"{' with '.join(ids)} is in {first[tuple(ids)]} already.")


def check_known(
    name: Any, known: Collection[str], title: str, home: str, place: str, findings: Findings
) -> None:
    if isinstance(name, str) and name not in known:
        findings.fault(place, f"{title} {quoted(name)} is not in {home}.{suggestion(name, known)}")


def check_formula_cell(
    row: Row, title: str, known: Collection[str], place: str, findings: Findings
) -> None:
    if not isinstance(row[title], str):
        return
    with findings.at(f"{place}, {title}"):
        check_formula(row[title])
        for name in ids_in(row[title]):
            if name.lower() not in _CONSTANTS:
                home = "the model or the parameter table"
                check_known(name, known, f"in {title},", home, place, findings)


def _check_observables(
    observables: pd.DataFrame, reader: PetabReader, known: set[str], findings: Findings
) -> None:
    check_unique(observables, ["observableId"], findings)
    known = known | set(observables["observableId"])
    for place, row in rows_of(observables):
        own = {*reader.placeholders(row, "observable"), *reader.placeholders(row, "noise")}
        for title in ("observableFormula", "noiseFormula"):
            check_formula_cell(row, title, known | own, place, findings)
        if not ids_in(sigma := row["noiseFormula"]) and re.fullmatch(
            r"-[\d.eE+-]+|\+?[0.]+", str(sigma)
        ):
            findings.fault(place, f"noiseFormula must be above 0, not {sigma}.")


def _check_measurements(
    tables: Tables, reader: PetabReader, parameter_ids: set[str], findings: Findings
) -> None:
    measurements = tables["measurement"]
    if measurements.empty:
        findings.fault("the measurement table", "there are no data below the header.")
    homes = {"observableId": "observable", **reader.simulation_columns}
    for title, kind in homes.items():
        known = set(tables[kind][f"{kind}Id"])
        for place, name in measurements.get(title, pd.Series()).drop_duplicates().items():
            check_known(name, known, title, f"the {kind} table", place, findings)
    for title in ("observableParameters", "noiseParameters"):
        for place, cell in measurements.get(title, pd.Series()).drop_duplicates().items():
            for value in values_in(cell):
                check_known(value, parameter_ids, title, "the parameter table", place, findings)
    observables = {
        row["observableId"]: row
        | {kind: reader.placeholders(row, kind) for kind in ("observable", "noise")}
        for _, row in rows_of(tables["observable"])
    }
    for place, row in rows_of(measurements):
        if row["observableId"] in observables:
            for cause in _measurement_faults(row, observables[row["observableId"]]):
                findings.fault(place, cause)


def _measurement_faults(row: Row, observable: Row) -> Iterator[str]:
    name, value = row["observableId"], row["measurement"]
    if not math.isfinite(value):
        yield f"the measurement must be finite, not {value}."
    noise = f"{observable.get('observableTransformation')} {observable.get('noiseDistribution')}"
    if "log" in noise and value <= 0:
        yield f"{name} is compared on a log scale, so its measurement must be above 0, not {value}."
    if _NOT_QUANTITATIVE.search(str(row.get("measurementType"))):
        yield (
            f"{row['measurementType']} data need hierarchical optimization, whose inner parameters "
            "cannot be profiled. Remove these rows, or give them values and a noise model."
        )
    for kind in ("observable", "noise"):
        values = values_in(row.get(f"{kind}Parameters"))
        if len(values) != len(observable[kind]):
            yield (
                f"{name} needs {len(observable[kind])} {kind}Parameters, with ';' between them, "
                f"and the row has {len(values)}."
            )
        elif not all(isinstance(value, str) or math.isfinite(value) for value in values):
            yield f"the {kind}Parameters must be finite."
        elif kind == "noise" and observable[kind] == [observable["noiseFormula"]]:
            sigma = values[0]
            if not isinstance(sigma, str) and sigma <= 0:
                yield f"noiseParameters must be above 0, not {sigma}."


def ids_in_tables(tables: Tables) -> set[str]:
    """The ids that formulas, overrides and conditions name."""
    cells = {
        cell
        for kind in ("observable", "measurement", "condition")
        for title, column in tables[kind].items()
        if kind == "condition" or title.endswith(("Formula", "Parameters"))
        for cell in column.unique()
    }
    return {name for cell in cells for name in ids_in(cell)}


def _check_parameters_are_known(tables: Tables, model_ids: set[str], findings: Findings) -> None:
    known = model_ids | ids_in_tables(tables)
    for place, name in tables["parameter"]["parameterId"].items():
        check_known(name, known, "parameterId", "the model or any other table", place, findings)
