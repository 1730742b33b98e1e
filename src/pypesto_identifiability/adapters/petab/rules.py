"""Checks of what the tables say, each with its file and row."""

import math
import re
from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from ...core.errors import quoted, suggestion
from .findings import Findings
from .formulas import check_formula, ids_in
from .tables import Tables, values_in

# The priors that pyPESTO can add to an objective.
_USABLE_PRIORS = {"uniform", "normal", "laplace", "logNormal", "log-normal"}
_USABLE_PRIORS |= {"parameterScaleUniform", "parameterScaleNormal", "parameterScaleLaplace"}
_PRIOR_COLUMNS = {
    "objectivePriorType": "objectivePriorParameters",
    "initializationPriorType": "initializationPriorParameters",
    "priorDistribution": "priorParameters",
}
_CONSTANTS = {"time", "true", "false", "inf", "pi"}
_NOT_QUANTITATIVE = re.compile("ordinal|censored|semiquantitative", re.IGNORECASE)

Row = dict[str, Any]


def check_tables(tables: Tables, version: int, model_ids: set[str], findings: Findings) -> None:
    parameter_ids = set(tables["parameter"]["parameterId"])
    model_ids = model_ids | set(tables["mapping"]["petabEntityId"])
    _check_parameters(tables["parameter"], version, findings)
    _check_observables(tables["observable"], version, model_ids | parameter_ids, findings)
    if version == 1:
        _check_v1_conditions(tables, model_ids, parameter_ids, findings)
    else:
        _check_v2_conditions(tables, model_ids, parameter_ids, findings)
    _check_measurements(tables, version, parameter_ids, findings)
    _check_parameters_are_known(tables, model_ids, findings)


def check_not_computed(parameters: pd.DataFrame, computed: set[str], findings: Findings) -> None:
    for place, name in parameters["parameterId"].items():
        if name in computed:
            findings.fault(
                place,
                f"the model sets {name} by a rule, an event or an initial assignment, so this row "
                "would have no effect. Remove the row or the assignment.",
            )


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


def _check_parameters(parameters: pd.DataFrame, version: int, findings: Findings) -> None:
    _check_unique(parameters, ["parameterId"], findings)
    for place, row in _rows(parameters):
        name, lower, upper = row["parameterId"], row["lowerBound"], row["upperBound"]
        causes = list(_bound_faults(row) if row["estimate"] else _fixed_faults(row))
        nominal = row.get("nominalValue", math.nan)
        if row["estimate"] and not causes and (nominal < lower or nominal > upper):
            outside = f"has the nominal value {nominal}, outside its bounds [{lower}, {upper}]"
            if version == 1:
                causes.append(f"{outside}.")
            else:  # valid in v2, whose own test suite has such a case
                findings.remark(place, f"{name} {outside}, so the nearer bound is the guess")
        for cause in (*causes, *_prior_faults(row)):
            findings.fault(place, f"{name} {cause}")
    if not parameters["estimate"].any():
        findings.fault("the parameter table", "nothing is estimated. Set 'estimate' in some rows.")


def _bound_faults(row: Row) -> Iterator[str]:
    lower, upper, scale = row["lowerBound"], row["upperBound"], row.get("parameterScale")
    if not (math.isfinite(lower) and math.isfinite(upper)):
        hierarchical = isinstance(row.get("parameterType"), str)
        why = ", since a hierarchical problem is profiled in its plain form" if hierarchical else ""
        yield f"is estimated and needs two finite bounds{why}. They may be wide."
    elif lower == upper:
        yield f"has equal bounds ({lower}). To fix it, switch 'estimate' off."
    elif lower > upper:
        yield f"has reversed bounds: the lower is {lower} and the upper {upper}."
    elif scale in ("log", "log10") and lower <= 0:
        yield f"has the scale {scale}, so its lower bound must be above 0, not {lower}."


def _fixed_faults(row: Row) -> Iterator[str]:
    nominal = row.get("nominalValue", math.nan)
    if not math.isfinite(nominal):
        yield "is not estimated, so it needs a finite nominalValue."
    elif row.get("parameterScale") in ("log", "log10") and nominal < 0:
        yield f"is fixed at {nominal}, so its scale must be lin."


def _prior_faults(row: Row) -> Iterator[str]:
    for type_column, values_column in _PRIOR_COLUMNS.items():
        prior = row.get(type_column)
        if not isinstance(prior, str) or not row["estimate"]:
            continue
        values = values_in(row.get(values_column))
        if type_column != "initializationPriorType" and prior not in _USABLE_PRIORS:
            yield f"has a prior of type {prior}, which pyPESTO does not support."
        elif prior == "parameterScaleUniform" and not values:
            continue
        elif len(values) != 2 or any(isinstance(value, str) for value in values):
            yield f"needs two numbers in {values_column}, with ';' between them."
        elif "uniform" not in prior.lower() and float(values[1]) <= 0:
            yield f"needs a width above 0 in {values_column}."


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
            for cause in _measurement_faults(row, observables[row["observableId"]], version):
                findings.fault(place, cause)


def _measurement_faults(row: Row, observable: Row, version: int) -> Iterator[str]:
    name, value, time = row["observableId"], row["measurement"], row["time"]
    if not math.isfinite(value):
        yield f"the measurement must be finite, not {value}."
    noise = f"{observable.get('observableTransformation')} {observable.get('noiseDistribution')}"
    if "log" in noise and value <= 0:
        yield f"{name} is compared on a log scale, so its measurement must be above 0, not {value}."
    if time == -math.inf or (version == 1 and time < 0):
        yield f"the time {time} lies before the start of the simulation."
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


def _check_parameters_are_known(tables: Tables, model_ids: set[str], findings: Findings) -> None:
    cells = {
        cell
        for kind in ("observable", "measurement", "condition")
        for title, column in tables[kind].items()
        if kind == "condition" or title.endswith(("Formula", "Parameters"))
        for cell in column.unique()
    }
    known = model_ids | {name for cell in cells for name in ids_in(cell)}
    for place, name in tables["parameter"]["parameterId"].items():
        _check_known(name, known, "parameterId", "the model or any other table", place, findings)
