"""Checks of what the tables say, each with its file and row."""

import math
import re
from collections.abc import Collection, Iterator
from typing import Any

import libsbml
import pandas as pd

from ...core.errors import quoted, suggestion
from .findings import Findings
from .formulas import check_formula, has_log_with_base, ids_in
from .sbml_math import event_targets, names_in_model, rule_targets, valueless_ids
from .tables import Tables, values_in

_CONSTANTS = {"time", "true", "false", "inf", "pi"}
_NOT_QUANTITATIVE = re.compile("ordinal|semiquantitative", re.IGNORECASE)

Row = dict[str, Any]


def check_tables(tables: Tables, version: int, model_ids: set[str], findings: Findings) -> None:
    parameter_ids = set(tables["parameter"]["parameterId"])
    model_ids = model_ids | set(tables["mapping"]["petabEntityId"])
    _check_unique(tables["parameter"], ["parameterId"], findings)
    _check_observables(tables["observable"], version, model_ids | parameter_ids, findings)
    if version == 1:
        _check_v1_conditions(tables, model_ids, parameter_ids, findings)
    else:
        _check_v2_conditions(tables, model_ids, parameter_ids, findings)
    _check_measurements(tables, version, parameter_ids, findings)
    _check_parameters_are_known(tables, model_ids, findings)
    check_meaning(tables, version, findings)


def check_meaning(tables: Tables, version: int, findings: Findings) -> None:
    """What petab's linter lets pass, and AMICI then answers with a wrong number."""
    if version == 1:
        _check_logarithms(tables["observable"], findings)
        for place, row in _rows(tables["mapping"]):
            if isinstance(name := row["modelEntityId"], str) and name != row["petabEntityId"]:
                findings.fault(place, f"AMICI reads no other name for an SBML id. Use {name}.")
    else:
        _check_placeholders_are_own(tables["observable"], findings)
    _check_times(tables, findings)


def _check_logarithms(observables: pd.DataFrame, findings: Findings) -> None:
    for place, row in _rows(observables):
        if any(has_log_with_base(str(row[t])) for t in ("observableFormula", "noiseFormula")):
            findings.fault(
                place,
                "in v1, AMICI and petab disagree on which argument of log(a, b) is the base. "
                "Write log(x) / log(base).",
            )


def _check_placeholders_are_own(observables: pd.DataFrame, findings: Findings) -> None:
    owners: dict[str, str] = {}
    for place, row in _rows(observables):
        for name in (*placeholders(row, 2, "observable"), *placeholders(row, 2, "noise")):
            if name in owners:
                findings.fault(
                    place,
                    f"the placeholder {name} is declared by {owners[name]} already. Rename it.",
                )
            owners[name] = row["observableId"]


def _check_times(tables: Tables, findings: Findings) -> None:
    measurements, periods = tables["measurement"], tables.get("experiment")
    starts = pd.Series(0.0, measurements.index)
    if periods is not None and len(periods) and "experimentId" in measurements:
        finite = periods[periods["time"] > -math.inf]
        first = finite["time"].groupby(finite["experimentId"]).min()
        starts = measurements["experimentId"].map(first).fillna(0.0)
    for place, time in measurements["time"][measurements["time"] < starts].items():
        cause = f"the time {time} lies before the start of the simulation, at {starts[place]:g}."
        findings.fault(place, cause)


def check_against_model(tables: Tables, model: libsbml.Model, findings: Findings) -> None:
    """A table must not set what the model computes, and must set what the model leaves open."""
    changing = rule_targets(model) | event_targets(model)
    for place, name in tables["parameter"]["parameterId"].items():
        if name in changing:
            findings.fault(
                place,
                f"the model sets {name} by a rule or an event, so this row would have no effect. "
                "For its initial value, add a parameter and an initial assignment.",
            )
    conditions = tables["condition"]
    targets = (
        list(conditions["targetId"].items())
        if "targetId" in conditions
        else [("the condition table", name) for name in conditions]
    )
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


def placeholders(observable: Row, version: int, kind: str) -> list[str]:
    """The ids that a measurement's observableParameters or noiseParameters fill, in order."""
    if version == 2:
        return [str(name) for name in values_in(observable.get(f"{kind}Placeholders"))]
    pattern = re.compile(rf"{kind}Parameter(\d+)_{observable['observableId']}")
    names = {*ids_in(observable["observableFormula"]), *ids_in(observable["noiseFormula"])}
    matches = filter(None, map(pattern.fullmatch, names))
    return [match[0] for match in sorted(matches, key=lambda match: int(match[1]))]


def _rows(table: pd.DataFrame) -> Iterator[tuple[str, Row]]:
    return zip(table.index, table.to_dict("records"), strict=True)


def _check_unique(table: pd.DataFrame, titles: list[str], findings: Findings) -> None:
    first: dict[tuple[str, ...], str] = {}
    for place, *ids in table[titles].itertuples():
        if first.setdefault(tuple(ids), place) != place:
            findings.fault(place, f"{' with '.join(ids)} is in {first[tuple(ids)]} already.")


def _check_known(
    name: Any, known: Collection[str], title: str, home: str, place: str, findings: Findings
) -> None:
    if isinstance(name, str) and name not in known:
        findings.fault(place, f"{title} {quoted(name)} is not in {home}.{suggestion(name, known)}")


def _check_formula(
    row: Row, title: str, known: Collection[str], place: str, findings: Findings
) -> None:
    if not isinstance(row[title], str):
        return
    with findings.at(f"{place}, {title}"):
        check_formula(row[title])
        for name in ids_in(row[title]):
            if name.lower() not in _CONSTANTS:
                home = "the model or the parameter table"
                _check_known(name, known, f"in {title},", home, place, findings)


def _check_observables(
    observables: pd.DataFrame, version: int, known: set[str], findings: Findings
) -> None:
    _check_unique(observables, ["observableId"], findings)
    known = known | set(observables["observableId"])
    for place, row in _rows(observables):
        own = {*placeholders(row, version, "observable"), *placeholders(row, version, "noise")}
        for title in ("observableFormula", "noiseFormula"):
            _check_formula(row, title, known | own, place, findings)
        if not ids_in(sigma := row["noiseFormula"]) and re.fullmatch(
            r"-[\d.eE+-]+|\+?[0.]+", str(sigma)
        ):
            findings.fault(place, f"noiseFormula must be above 0, not {sigma}.")


def _check_v1_conditions(
    tables: Tables, model_ids: set[str], parameter_ids: set[str], findings: Findings
) -> None:
    conditions = tables["condition"]
    _check_unique(conditions, ["conditionId"], findings)
    formulas = tables["observable"][["observableFormula", "noiseFormula"]].to_numpy().ravel()
    targets = model_ids | {name for formula in formulas for name in ids_in(formula)}
    values = model_ids | parameter_ids
    for title in conditions.columns.drop(["conditionId", "conditionName"], errors="ignore"):
        _check_known(title, targets, "the column", "the model", "the condition table", findings)
        for place, cell in conditions[title].drop_duplicates().items():
            for value in values_in(cell):
                _check_known(value, values, title, "the parameter table", place, findings)


def _check_v2_conditions(
    tables: Tables, model_ids: set[str], parameter_ids: set[str], findings: Findings
) -> None:
    _check_unique(tables["condition"], ["conditionId", "targetId"], findings)
    known = model_ids | parameter_ids
    for place, row in _rows(tables["condition"]):
        _check_known(row["targetId"], model_ids, "targetId", "the model", place, findings)
        _check_formula(row, "targetValue", known, place, findings)
        if str(row["targetValue"]).lstrip("+-") == "inf":
            findings.fault(place, "the targetValue must be finite.")
    condition_ids = set(tables["condition"]["conditionId"])
    used = tables["measurement"].get("experimentId", pd.Series()).notna()
    if len(tables["experiment"]) and len(tables["measurement"]) and not used.any():
        cause = "no row has an experimentId, so none of the experiments would be simulated."
        findings.fault("the measurement table", cause)
    elif len(tables["experiment"]) and not used.all():
        findings.remark(used.idxmin(), "rows with no experimentId use the model as it is")
    for place, name in tables["experiment"]["conditionId"].items():
        _check_known(name, condition_ids, "conditionId", "the condition table", place, findings)


def _check_measurements(
    tables: Tables, version: int, parameter_ids: set[str], findings: Findings
) -> None:
    measurements = tables["measurement"]
    if measurements.empty:
        findings.fault("the measurement table", "there are no data below the header.")
    homes = {"observableId": "observable"} | (
        {"simulationConditionId": "condition", "preequilibrationConditionId": "condition"}
        if version == 1
        else {"experimentId": "experiment"}
    )
    for title, kind in homes.items():
        known = set(tables[kind][f"{kind}Id"])
        for place, name in measurements.get(title, pd.Series()).drop_duplicates().items():
            _check_known(name, known, title, f"the {kind} table", place, findings)
    for title in ("observableParameters", "noiseParameters"):
        for place, cell in measurements.get(title, pd.Series()).drop_duplicates().items():
            for value in values_in(cell):
                _check_known(value, parameter_ids, title, "the parameter table", place, findings)
    observables = {
        row["observableId"]: row
        | {kind: placeholders(row, version, kind) for kind in ("observable", "noise")}
        for _, row in _rows(tables["observable"])
    }
    for place, row in _rows(measurements):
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
        _check_known(name, known, "parameterId", "the model or any other table", place, findings)
