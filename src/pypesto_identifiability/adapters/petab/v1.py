"""PEtab v1: each column of the condition table sets a quantity, and placeholders have set names."""

import copy
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from types import MappingProxyType
from typing import Any

import libsbml
import pandas as pd
import petab.v1

from ..internals.generated_code import write_v1_sources
from .columns import V1_COLUMNS, V1_FOREIGN, VALUE
from .findings import FaultError, Findings, Misreading
from .first_event import add_first_event, needs_first_event
from .formulas import has_log_with_base, ids_in
from .initial_values import (
    MendableProblem,
    assign_initially,
    assigned_once,
    estimated_constant_states,
    overridden_assignments,
    overridden_in_conditions,
    preequilibrated,
)
from .long_tables import with_distinct_rows
from .manifest import as_mapping, file_names, refuse_stray_keys
from .reader import ListedFiles, PetabReader, Row, Tables
from .rules import check_known, check_unique, rows_of
from .tables import values_in

_FORMULAS = ["observableFormula", "noiseFormula"]
_COMPILED_COLUMNS = ["observableName", *_FORMULAS, "observableTransformation", "noiseDistribution"]


class ReaderV1(PetabReader):
    version = 1
    columns = V1_COLUMNS
    foreign_columns = V1_FOREIGN
    further_columns = MappingProxyType({"condition": VALUE})
    required_tables = ("parameter", "observable", "measurement", "condition")
    simulation_columns = MappingProxyType(
        {"simulationConditionId": "condition", "preequilibrationConditionId": "condition"}
    )
    reads_sigma_from_text = False

    def listed_files(self, config: dict[str, Any]) -> ListedFiles:
        refuse_stray_keys(config, ["format_version", "extensions", "problems", "parameter_file"])
        problems = config.get("problems")
        problems = [problems] if isinstance(problems, dict) else problems
        if not isinstance(problems, list) or len(problems) != 1:
            raise FaultError("'problems' must list exactly one problem.")
        lists = as_mapping(problems[0], "the entry of 'problems'")
        keys = {kind: f"{kind}_files" for kind in self.columns if kind != "parameter"}
        refuse_stray_keys(lists, [*keys.values(), "sbml_files"])
        models = file_names(lists, "sbml_files")
        tables = {kind: file_names(lists, key) for kind, key in keys.items()}
        return ListedFiles(
            models, None, tables | {"parameter": file_names(config, "parameter_file")}
        )

    def yaml_content(self, files: ListedFiles) -> dict[str, Any]:
        lists = {f"{kind}_files": names for kind, names in files.tables.items()}
        [parameters] = lists.pop("parameter_files")
        problem = {"sbml_files": files.models, **lists}
        return {"format_version": 1, "parameter_file": parameters, "problems": [problem]}

    def placeholders(self, observable: Row, kind: str) -> list[str]:
        pattern = re.compile(rf"{kind}Parameter(\d+)_{observable['observableId']}")
        names = {name for title in _FORMULAS for name in ids_in(observable[title])}
        matches = filter(None, map(pattern.fullmatch, names))
        return [match[0] for match in sorted(matches, key=lambda match: int(match[1]))]

    def check_conditions(
        self, tables: Tables, model_ids: set[str], parameter_ids: set[str], findings: Findings
    ) -> None:
        conditions = tables["condition"]
        check_unique(conditions, ["conditionId"], findings)
        formulas = tables["observable"][_FORMULAS].to_numpy().ravel()
        targets = model_ids | {name for formula in formulas for name in ids_in(formula)}
        values = model_ids | parameter_ids
        for title in conditions.columns.drop(["conditionId", "conditionName"], errors="ignore"):
            check_known(title, targets, "the column", "the model", "the condition table", findings)
            for place, cell in conditions[title].drop_duplicates().items():
                for value in values_in(cell):
                    check_known(value, values, title, "the parameter table", place, findings)

    def check_meaning(self, tables: Tables, findings: Findings) -> None:
        for place, row in rows_of(tables["observable"]):
            if any(has_log_with_base(str(row[title])) for title in _FORMULAS):
                findings.fault(
                    place,
                    "in v1, AMICI and petab disagree on which argument of log(a, b) is the base. "
                    "Write log(x) / log(base).",
                )
        for place, row in rows_of(tables["mapping"]):
            if isinstance(name := row["modelEntityId"], str) and name != row["petabEntityId"]:
                findings.fault(place, f"AMICI reads no other name for an SBML id. Use {name}.")

    def start_times(self, tables: Tables) -> pd.Series:
        return pd.Series(0.0, tables["measurement"].index)

    def condition_targets(self, tables: Tables) -> list[tuple[str, str]]:
        return [("the condition table", name) for name in tables["condition"]]

    def takes_sigma_per_row(self, observables: list[Row]) -> bool:
        """Only if every noise formula of the table is a lone id or number."""
        lone = re.compile(r"\w+|[\d.]+([eE][+-]?\d+)?")
        return all(lone.fullmatch(str(each["noiseFormula"])) for each in observables)

    def simulation_groups(self, tables: Tables) -> dict[str, dict[str, pd.Series]]:
        rows = tables["measurement"].reindex(columns=list(self.simulation_columns))
        names = tables["condition"]["conditionId"].unique()
        return {"condition": {name: rows.isin([name]).any(axis=1) for name in names}}

    def estimate_cell(self, is_estimated: bool) -> int:
        return int(is_estimated)

    def problem(self, model: Any, frames: Tables) -> MendableProblem:
        measurements, mappings = frames["measurement"], frames["mapping"]
        if "noiseParameters" in measurements:
            # AMICI reads a row's own σ only from a float. Of numbers in a column that also holds
            # ids, it would take the last for all rows.
            cells = [_lone_number(cell) for cell in measurements["noiseParameters"]]
            measurements["noiseParameters"] = pd.Series(cells, dtype=object).infer_objects()
        return MendableProblem(
            model=model,
            parameter_df=petab.v1.get_parameter_df(frames["parameter"]),
            observable_df=petab.v1.get_observable_df(frames["observable"]),
            condition_df=petab.v1.get_condition_df(frames["condition"]),
            measurement_df=measurements,
            mapping_df=None if mappings.empty else petab.v1.get_mapping_df(mappings),
        )

    def lint(self, problem: petab.v1.Problem) -> tuple[bool, list[str]]:
        judged = with_distinct_rows(problem, "observableParameters", "noiseParameters")
        # We have checked the priors, and the linter refuses valid ones, as on a log scale.
        judged.parameter_df = problem.parameter_df.filter(regex="^(?!.*Prior)")
        return petab.v1.lint_problem(judged), []

    def models(self, problem: petab.v1.Problem) -> list[Any]:
        return [problem.model]

    def exact_cells(self, problem: petab.v1.Problem, kind: str) -> dict[str, list[str]]:
        return {}

    def measurement_types(self, problem: petab.v1.Problem) -> set[Any]:
        table = problem.measurement_df
        return set() if table is None else set(table.get("measurementType", ()))

    def with_measurements(self, problem: petab.v1.Problem, kept: Any) -> petab.v1.Problem:
        problem.measurement_df = problem.measurement_df[kept].reset_index(drop=True)
        return problem

    def misreadings(self, problem: petab.v1.Problem) -> Iterator[Misreading]:
        yield from overridden_assignments(problem)
        set_again = set(problem.condition_df) if preequilibrated(problem).any() else set()
        yield from assigned_once(problem, set_again=set_again)
        yield from overridden_in_conditions(problem)
        is_estimated = problem.condition_df.isin(problem.x_free_ids).any()
        yield from estimated_constant_states(problem, set(is_estimated.index[is_estimated]))

    def after_mending(self, problem: petab.v1.Problem) -> None:
        """Where only some rows have a preequilibration, write empty text into the others.

        petab would take the gaps for overrides that vary in time.
        """
        measurements, title = problem.measurement_df, "preequilibrationConditionId"
        if preequilibrated(problem).nunique() > 1:
            measurements[title] = measurements[title].fillna("")

    def editable_copy(self, problem: petab.v1.Problem) -> MendableProblem:
        other = MendableProblem()
        other.__dict__.update(copy.deepcopy(vars(problem)))
        return other

    def set_by_constants(
        self, problem: petab.v1.Problem, constants: dict[str, str], by_period: bool
    ) -> None:
        for name, constant in constants.items():
            assign_initially(problem.model.sbml_model, name, libsbml.parseL3Formula(constant))
        problem.condition_df = problem.condition_df.drop(columns=list(constants), errors="ignore")

    def compiled_content(self, problem: petab.v1.Problem) -> list[Any]:
        """Numbers in the condition, parameter and measurement tables are all set at run time.

        The ids in those tables decide which parameters become constants and which initial values
        become parameters.
        """
        observables = problem.observable_df.reindex(columns=_COMPILED_COLUMNS)
        conditions = problem.condition_df.drop(columns="conditionName", errors="ignore")
        measurements = problem.measurement_df.reindex(
            columns=["observableParameters", "noiseParameters", "preequilibrationConditionId"]
        )
        return [
            libsbml.writeSBMLToString(problem.model.sbml_document),
            [[_text(cell) for cell in row] for row in observables.itertuples()],
            [
                [target, pd.api.types.is_string_dtype(column.dtype), _ids_in_column(column)]
                for target, column in conditions.items()
            ],
            _ids_in_column(measurements["observableParameters"]),
            _ids_in_column(measurements["noiseParameters"]),
            bool(measurements["preequilibrationConditionId"].notna().any()),
            None if problem.mapping_df is None else problem.mapping_df.to_csv(),
            *["with a first event"] * bool(needs_first_event(problem)),
        ]

    def rename_observables(self, problem: petab.v1.Problem, rename: Callable[[Any], Any]) -> None:
        if "observableName" in (table := problem.observable_df):
            table["observableName"] = table["observableName"].map(rename)

    def write_sources(self, problem: petab.v1.Problem, name: str, folder: Path) -> None:
        if needs_first_event(problem):
            add_first_event(problem.model.sbml_document)
            problem.model.sbml_model = problem.model.sbml_document.getModel()
        write_v1_sources(problem, name, folder)


def _lone_number(cell: Any) -> Any:
    values = values_in(cell)
    return values[0] if len(values) == 1 else cell


def _text(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    return cell if isinstance(cell, str) else repr(float(cell))


def _ids_in_column(column: pd.Series) -> list[str]:
    return sorted({name for cell in column.unique() for name in ids_in(cell)})
