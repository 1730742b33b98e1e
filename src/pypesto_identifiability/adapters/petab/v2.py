"""PEtab v2: an experiment is a series of periods, each of which starts with some changes.

AMICI's importer writes the periods into the SBML model as events, so they are compiled in, unless
`splitting.py` has taken them out. `_importer` is where a problem goes to it, both for a build's
name and for its sources.
"""

import contextlib
import copy
import math
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any

import libsbml
import pandas as pd
import petab.v2
import sympy
from petab.v1.math.printer import PetabStrPrinter

from ...core.errors import quoted
from .columns import V2_COLUMNS, V2_FOREIGN
from .findings import FaultError, Findings, Misreading
from .initial_values import (
    assign_initially,
    assigned_once,
    estimated_constant_states,
    overridden_assignments,
)
from .manifest import as_mapping, file_names, refuse_stray_keys, require_one_model
from .many_periods import (
    FEW_COMPILED_PERIODS,
    MAX_COMPILED_PERIODS,
    check_study_size,
    condition_table,
    experiment_table,
    linter_issues,
)
from .periods import events_at_period_starts, first_period, later_targets, lone_preequilibrations
from .reader import ListedFiles, PetabReader, Row, Tables
from .rules import check_formula_cell, check_known, check_unique, rows_of
from .splitting import can_split, obstacles, split_problem
from .tables import values_in


class ReaderV2(PetabReader):
    version = 2
    columns = V2_COLUMNS
    foreign_columns = V2_FOREIGN
    further_columns = MappingProxyType({})
    required_tables = ("parameter", "observable", "measurement")
    simulation_columns = MappingProxyType({"experimentId": "experiment"})
    reads_sigma_from_text = True

    def listed_files(self, config: dict[str, Any]) -> ListedFiles:
        keys = {kind: f"{kind}_files" for kind in self.columns}
        refuse_stray_keys(config, ["format_version", "extensions", "model_files", *keys.values()])
        require_one_model(as_mapping(config.get("model_files"), "'model_files'"))
        [(model_id, entry)] = config["model_files"].items()
        entry = as_mapping(entry, f"the model {quoted(model_id)}")
        language = entry.get("language")
        if not isinstance(language, str) or language.lower() != "sbml":
            raise FaultError("only models with 'language: sbml' are supported.")
        tables = {kind: file_names(config, key) for kind, key in keys.items()}
        return ListedFiles(file_names(entry, "location"), model_id, tables)

    def yaml_content(self, files: ListedFiles) -> dict[str, Any]:
        models = {files.model_id: {"location": files.models[0], "language": "sbml"}}
        lists = {f"{kind}_files": names for kind, names in files.tables.items()}
        return {"format_version": "2.0.0", "model_files": models, **lists}

    def placeholders(self, observable: Row, kind: str) -> list[str]:
        return [str(name) for name in values_in(observable.get(f"{kind}Placeholders"))]

    def check_conditions(
        self, tables: Tables, model_ids: set[str], parameter_ids: set[str], findings: Findings
    ) -> None:
        check_unique(tables["condition"], ["conditionId", "targetId"], findings)
        known = model_ids | parameter_ids
        for place, row in rows_of(tables["condition"]):
            check_known(row["targetId"], model_ids, "targetId", "the model", place, findings)
            check_formula_cell(row, "targetValue", known, place, findings)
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
            check_known(name, condition_ids, "conditionId", "the condition table", place, findings)
        if not findings.faults and len(tables["experiment"]) and len(tables["condition"]):
            check_study_size(tables, findings)

    def check_meaning(self, tables: Tables, findings: Findings) -> None:
        owners: dict[str, str] = {}
        for place, row in rows_of(tables["observable"]):
            for name in (*self.placeholders(row, "observable"), *self.placeholders(row, "noise")):
                if name in owners:
                    findings.fault(
                        place,
                        f"the placeholder {name} is declared by {owners[name]} already. Rename it.",
                    )
                owners[name] = row["observableId"]

    def start_times(self, tables: Tables) -> pd.Series:
        measurements, periods = tables["measurement"], tables["experiment"]
        if periods.empty or "experimentId" not in measurements:
            return pd.Series(0.0, measurements.index)
        finite = periods[periods["time"] > -math.inf]
        first = finite["time"].groupby(finite["experimentId"]).min()
        return measurements["experimentId"].map(first).fillna(0.0)

    def condition_targets(self, tables: Tables) -> list[tuple[str, str]]:
        conditions = tables["condition"]
        return list(conditions["targetId"].items()) if "targetId" in conditions else []

    def takes_sigma_per_row(self, observables: list[Row]) -> bool:
        return True

    def simulation_groups(self, tables: Tables) -> dict[str, dict[str, pd.Series]]:
        periods = tables["experiment"]
        simulated = tables["measurement"].reindex(columns=["experimentId"])["experimentId"]
        users: dict[str, set[str]] = {name: set() for name in tables["condition"]["conditionId"]}
        for experiment, condition in periods[["experimentId", "conditionId"]].dropna().to_numpy():
            users[condition].add(experiment)
        rows_in = cache(simulated.isin)
        return {
            "experiment": {
                name: rows_in(frozenset([name])) for name in periods["experimentId"].unique()
            },
            "condition": {name: rows_in(frozenset(each)) for name, each in users.items()},
        }

    def estimate_cell(self, is_estimated: bool) -> str:
        return str(is_estimated).lower()

    def problem(self, model: Any, frames: Tables) -> petab.v2.Problem:
        frames["parameter"]["estimate"] = frames["parameter"]["estimate"].astype(bool)
        makers = {
            "parameter": petab.v2.ParameterTable.from_df,
            "observable": petab.v2.ObservableTable.from_df,
            "measurement": petab.v2.MeasurementTable.from_df,
            "condition": condition_table,
            "experiment": experiment_table,
            "mapping": petab.v2.MappingTable.from_df,
        }
        tables = {f"{kind}_tables": [make(frames[kind])] for kind, make in makers.items()}
        return petab.v2.Problem(models=[model], **tables)

    def lint(self, problem: petab.v2.Problem) -> tuple[bool, list[str]]:
        error = petab.v2.lint.ValidationIssueSeverity.ERROR
        reasons = [issue.message for issue in linter_issues(problem) if issue.level >= error]
        return bool(reasons), reasons

    def models(self, problem: petab.v2.Problem) -> list[Any]:
        return problem.models

    def exact_cells(self, problem: petab.v2.Problem, kind: str) -> dict[str, list[str]]:
        write = _Printer().doprint
        if kind == "observable":
            return {
                "observableFormula": [write(each.formula) for each in problem.observables],
                "noiseFormula": [write(each.noise_formula) for each in problem.observables],
            }
        if kind == "condition":
            changes = [change for each in problem.conditions for change in each.changes]
            return {"targetValue": [write(change.target_value) for change in changes]}
        return {}

    def measurement_types(self, problem: petab.v2.Problem) -> set[Any]:
        return {getattr(row, "measurementType", None) for row in problem.measurements}

    def with_measurements(self, problem: petab.v2.Problem, kept: Any) -> petab.v2.Problem:
        rows = problem.measurement_tables[0].elements
        rows[:] = [row for row, stays in zip(rows, kept, strict=True) if stays]
        return problem

    def misreadings(self, problem: petab.v2.Problem) -> Iterator[Misreading]:
        yield from overridden_assignments(problem)
        yield from assigned_once(problem, set_by_periods=later_targets(problem))
        yield from lone_preequilibrations(problem)
        yield from events_at_period_starts(problem)
        estimated = set(problem.x_free_ids)
        set_to_estimates = {
            change.target_id
            for condition in problem.conditions
            for change in condition.changes
            if estimated.intersection(map(str, change.target_value.free_symbols))
        }
        yield from estimated_constant_states(problem, set_to_estimates)

    def after_mending(self, problem: petab.v2.Problem) -> None:
        """AMICI needs none in this version."""

    def editable_copy(self, problem: petab.v2.Problem) -> petab.v2.Problem:
        return copy.deepcopy(problem)

    def set_by_constants(
        self, problem: petab.v2.Problem, constants: dict[str, str], by_period: bool
    ) -> None:
        if not by_period:
            for name, constant in constants.items():
                assign_initially(problem.model.sbml_model, name, libsbml.parseL3Formula(constant))
            return
        for experiment in problem.experiments:
            if period := first_period(experiment):
                changes = problem.get_changes_for_period(period)
                values = {each.target_id: each.target_value for each in changes} | constants
                period.condition_ids = [f"{experiment.id}_as_set"]
                problem.add_condition(period.condition_ids[0], **values)

    def check_build_size(self, problem: petab.v2.Problem, findings: Findings) -> None:
        count = sum(
            bool(p.condition_ids) for e in problem.experiments for p in e.sorted_periods[1:]
        )
        if count <= FEW_COMPILED_PERIODS or not (reason := next(obstacles(problem), None)):
            return
        cause = f"{reason}, so each of {count} periods is compiled into the model"
        if count > MAX_COMPILED_PERIODS:
            findings.fault("the experiment table", f"{cause}. The limit is {MAX_COMPILED_PERIODS}.")
        else:
            findings.remark("the experiment table", f"{cause}, which is slow")

    def compiled_part(self, problem: petab.v2.Problem) -> petab.v2.Problem:
        return split_problem(problem).core if can_split(problem) else problem

    def compiled_content(self, problem: petab.v2.Problem) -> list[Any]:
        converted = _importer(problem, module_name="model").petab_problem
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

    def rename_observables(self, problem: petab.v2.Problem, rename: Callable[[Any], Any]) -> None:
        for observable in problem.observables:
            observable.name = rename(observable.name)

    def write_sources(self, problem: petab.v2.Problem, name: str, folder: Path) -> None:
        importer = _importer(problem, module_name=name, output_dir=folder, compile_=False)
        # The only public way to the sources ends by importing the module, which is not built yet.
        with contextlib.suppress(ImportError):
            importer.import_module(force_import=True)


def _importer(problem: petab.v2.Problem, **options: Any) -> Any:
    from amici.importers.petab import PetabImporter

    return PetabImporter(problem, validate=False, **options)


class _Printer(PetabStrPrinter):
    """petab's own writes some formulas with another meaning, such as x ^ 1/2 for a root."""

    def _print_Pow(self, power: sympy.Pow, **_: Any) -> str:
        if power.exp is sympy.S.Half:
            return f"sqrt({self._print(power.base)})"
        return f"(({self._print(power.base)}) ^ ({self._print(power.exp)}))"

    def _print_Float(self, number: sympy.Float) -> str:
        return repr(float(number))

    def _print_Exp1(self, _: Any) -> str:
        return "exp(1)"

    def _print_And(self, test: sympy.And) -> str:
        return "(" + " && ".join(f"({self._print(each)})" for each in test.args) + ")"

    def _print_Or(self, test: sympy.Or) -> str:
        return "(" + " || ".join(f"({self._print(each)})" for each in test.args) + ")"

    def _print_Not(self, test: sympy.Not) -> str:
        return f"!({self._print(test.args[0])})"

    def _print_Relational(self, test: Any) -> str:
        return f"({self._print(test.lhs)}) {test.rel_op} ({self._print(test.rhs)})"
